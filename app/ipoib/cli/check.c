/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `qpmd-ipoib check`. A dry run decides whether `run` would start. The other lines explain that,
 * and warn of what would keep traffic from flowing afterwards.
 */
#include <linux/capability.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "advice.h"
#include "commands.h"
#include "ipoib/control/container.h"
#include "ipoib/control/control_socket.h"
#include "ipoib/control/eal.h"
#include "ipoib/control/interface.h"
#include "ipoib/control/ports.h"
#include "ipoib/control/sidecar.h"
#include "ipoib/error.h"

enum verdict {
	OK,
	NOTE,
	WARNING,
	PROBLEM
};

__attribute__((format(printf, 3, 4))) static void report(enum verdict verdict, const char *topic,
							 const char *format, ...)
{
	static const char *const words[] = {"ok", "note", "warning", "PROBLEM"};
	va_list args;

	printf("%-8s%-19s", words[verdict], topic);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void check_privileges(const struct settings *settings)
{
	const size_t memory = ports_memory(settings);
	const char *otherwise = geteuid() != 0 ? ", or run as root" : "";
	struct rlimit locked = {0};

	if (has_capability(CAP_NET_RAW))
		report(OK, "privileges", "CAP_NET_RAW");
	else
		report(PROBLEM, "privileges", "steering needs CAP_NET_RAW: grant it%s", otherwise);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	if (has_capability(CAP_IPC_LOCK) || locked.rlim_cur >= memory)
		report(OK, "privileges", "may lock %zu MiB", memory >> 20);
	else
		report(WARNING, "privileges",
		       "up to %zu MiB must be locked: grant CAP_IPC_LOCK, or raise `ulimit -l`",
		       memory >> 20);
	if (peer_makes_tap(settings->peer) && !has_capability(CAP_NET_ADMIN))
		report(PROBLEM, "privileges", "this peer needs CAP_NET_ADMIN: grant it%s",
		       otherwise);
	if (rte_eal_has_hugepages())
		report(OK, "hugepages", "they will be used");
	else
		report(NOTE, "hugepages",
		       "small pages will serve: for speed, have %zu hugepages of 2 MiB free "
		       "(vm.nr_hugepages), and leave --no-huge out",
		       (size_t)(memory / RTE_PGSIZE_2M + 1));
}

static void check_interface(const char *interface)
{
	char value[ATTRIBUTE_SIZE], quoted[QUOTED_NAME_SIZE];
	struct address_list owned = {0};

	shell_quote(interface, quoted);
	if (interface_read(interface, "mode", value) && strcmp(value, "connected") == 0)
		report(PROBLEM, "IPoIB mode",
		       "connected, which only plain IPoIB can be: load ib_ipoib with "
		       "ipoib_enhanced=1");
	else if (interface_read(interface, "mode", value))
		report(OK, "IPoIB mode", "%s", value);
	if (interface_read(interface, "flags", value) && !(strtoul(value, NULL, 0) & IFF_UP))
		report(PROBLEM, "interface", "it is down: run `ip link set dev %s up`", quoted);
	interface_addresses(interface, &owned);
	if (owned.count == 0)
		report(NOTE, "addresses",
		       "none, and the kernel needs one to find neighbours: run `ip address add "
		       "ADDRESS/PREFIX dev %s`",
		       quoted);
}

static void check_capabilities(const struct qpmd_caps *caps)
{
	static const struct {
		enum qpmd_capability flag;
		const char *name, *without;
	} wanted[] = {
		{QPMD_CAP_DEVX, "hardware RSS", "software spreads flows"},
		{QPMD_CAP_INTERRUPT, "interrupts", "an idle sidecar polls every 10 ms"},
		{QPMD_CAP_COUNT, "flow counters", "claims have no rates"},
		{QPMD_CAP_CHECKSUM, "checksum offload", "the peer computes checksums"},
		{QPMD_CAP_TSO, "segmentation offload", "the peer segments TCP"},
	};

	for (size_t i = 0; i < RTE_DIM(wanted); i++) {
		if (caps->flags & wanted[i].flag)
			report(OK, "capabilities", "%s", wanted[i].name);
		else
			report(NOTE, "capabilities", "no %s with this firmware and mode, so %s",
			       wanted[i].name, wanted[i].without);
	}
}

static void check_subnet(struct qpmd_device *device, const struct qpmd_ipoib_info *info)
{
	struct qpmd_port port = {0};

	if (qpmd_query_port(device, &port) != 0)
		report(WARNING, "port", "%s", qpmd_last_error());
	else if (!port.link_up)
		report(WARNING, "port",
		       "not active: check the cable, and that a subnet manager runs");
	else
		report(OK, "port", "active, LID %u, QPN 0x%06x, P_Key 0x%04x, MTU %u", info->lid,
		       info->qpn, info->pkey, qpmd_query_device(device)->max_mtu);
	/* qpmd_open() does not wait for a slow subnet administrator, but a path query does. */
	if (info->has_sa || qpmd_query_path(device, &info->gid, &(struct qpmd_path){0}) == 0)
		report(OK, "subnet manager", "answers at LID %u", info->sm_lid);
	else
		report(WARNING, "subnet manager", "%s", info->sa_problem);
}

static bool open_device(const struct settings *settings, enum qpmd_ipoib_mode mode,
			struct qpmd_device **device)
{
	const struct qpmd_options options = {.no_devx = settings->no_devx, .ipoib_mode = mode};

	return qpmd_open(settings->interface, &options, device) == 0;
}

static bool check_device(const struct settings *settings)
{
	struct qpmd_device *device = NULL;
	struct qpmd_ipoib_info info = {0};
	bool opened = open_device(settings, settings->mode, &device);

	if (!opened) {
		report(PROBLEM, "device", "%s", qpmd_last_error());
	} else if (qpmd_query_ipoib(device, &info) != 0) {
		report(PROBLEM, "device", "it is Ethernet: name an IPoIB interface, such as ib0");
		opened = false;
	} else {
		const struct qpmd_caps *caps = qpmd_query_device(device);

		report(OK, "device", "%s at %s, firmware %s; `run` will use mode %s",
		       caps->identity.rdma, caps->identity.pci, caps->firmware,
		       qpmd_ipoib_mode_name(info.mode));
		if (info.mode == QPMD_IPOIB_SPLIT && settings->mode == QPMD_IPOIB_AUTO)
			report(NOTE, "mode", "%s", QPMD_IPOIB_SPLIT_WARNING);
		check_subnet(device, &info);
		check_capabilities(caps);
	}
	qpmd_close(device);
	return opened;
}

static void check_modes(const struct settings *settings)
{
	for (enum qpmd_ipoib_mode mode = QPMD_IPOIB_OVERLAY; mode <= QPMD_IPOIB_SPLIT; mode++) {
		struct qpmd_device *device = NULL;
		char topic[32];

		snprintf(topic, sizeof(topic), "mode %s", qpmd_ipoib_mode_name(mode));
		if (open_device(settings, mode, &device))
			report(OK, topic, "works");
		else
			report(NOTE, topic, "%s", qpmd_last_error());
		qpmd_close(device);
	}
}

/* Shows how the file and the options were understood. */
static void show_settings(const struct settings *settings)
{
	static char names[MAX_CLAIMS * CLAIM_NAME_SIZE + 1];
	char *end = names;

	for (unsigned int i = 0; i < settings->claims.count; i++)
		end += sprintf(end, " %s", settings->claims.at[i].name);
	if (end != names)
		report(OK, "claims", "%s", names + 1);
	if (settings->peer[0] != '\0')
		report(NOTE, "peer", "%s, queues: %u", settings->peer, settings->queues);
}

/* A claim of a port alone takes packets to any address. */
static void check_addresses_are_claimed(const struct settings *settings)
{
	const struct address_list *list = &settings->addresses;
	char text[INET6_ADDRSTRLEN];

	for (unsigned int i = 0; i < settings->claims.count; i++)
		if (settings->claims.at[i].kind == CLAIM_PORT)
			return;
	for (unsigned int i = 0; i < list->count; i++)
		if (!claim_list_has_address(&settings->claims, &list->at[i]))
			report(WARNING, "address",
			       "no claim takes packets to %s: claim it, or correct --address",
			       address_format(&list->at[i], text));
}

/* Returns the advice, which the caller frees. */
static char *check_addresses(const struct settings *settings)
{
	const struct address_list none = {0};
	char *advice = NULL;
	size_t size;
	FILE *out = open_memstream(&advice, &size);
	unsigned int unanswered;

	exit_unless(out != NULL || set_error("out of memory"));
	unanswered = advice_write(out, settings->interface, &settings->claims,
				  settings->netns[0] == '\0' ? &settings->addresses : &none);
	fclose(out);
	if (unanswered != 0)
		report(WARNING, "ARP and ND",
		       "claimed addresses that the kernel does not answer for: %u; unless other "
		       "hosts route them here, run the commands below",
		       unanswered);
	else if (settings->claims.count != 0)
		report(OK, "ARP and ND",
		       "the kernel answers for all that is claimed in its subnets");
	return advice;
}

/* Without a peer, the question is only whether the host and the claims are fit for a sidecar. */
static bool check_run(struct settings *settings)
{
	const bool has_peer = settings->peer[0] != '\0';
	const bool starts = (!has_peer || control_is_alone(settings->interface, -1)) &&
			    container_check(settings) && sidecar_dry_run(settings);

	if (!starts)
		report(PROBLEM, "run", "%s", last_error());
	else if (peer_can_be_tried(settings->peer))
		report(OK, "run", "would start");
	else
		report(OK, "run", "would start if its peer does; %s",
		       has_peer ? "trying this one could disturb it" : "give --peer to try that");
	return starts;
}

int command_check(struct settings *settings)
{
	struct qpmd_identity identity = {0};
	char *advice;
	bool starts;

	exit_unless(qpmd_find_device(settings->interface, &identity) == 0 ||
		    set_error("%s", qpmd_last_error()));
	exit_unless(eal_start(settings, ports_memory(settings)));
	show_settings(settings);
	check_privileges(settings);
	check_interface(settings->interface);
	/* If no mode opens, each would only repeat the same cause. */
	if (check_device(settings) || settings->mode != QPMD_IPOIB_AUTO)
		check_modes(settings);
	check_addresses_are_claimed(settings);
	advice = check_addresses(settings);
	starts = check_run(settings);
	fputs(advice, stdout);
	free(advice);
	return starts ? EXIT_SUCCESS : EXIT_FAILURE;
}
