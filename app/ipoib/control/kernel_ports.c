/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel_ports.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

#include "interface.h"
#include "ipoib/error.h"
#include "ipoib/forward/fragment_reader.h"
#include "ipoib/forward/packet_socket.h"
#include "nftables.h"

#define PORT_RANGE_FILE "/proc/sys/net/ipv4/ip_local_port_range"

enum {
	WANTED_FILES = 1 << 19, /* systemd's default */
	SPARE_FILES = 32        /* left for clients, and for opening the peer again */
};

/* A socket for each IP version, since a host service may have the port in only one. */
struct kernel_port {
	int sockets[2]; /* for IPv6 and IPv4; -errno or -1 if there is none */
};

static struct {
	char interface[IF_NAMESIZE];
	unsigned int ifindex;
	bool dry_run;
	port_test *is_claimed;
	struct nftables *table; /* NULL without port claims, or without nftables */
	int table_error;
	unsigned long first_ephemeral, last_ephemeral;
	unsigned int claims;
} kernel;

static int range_watch = -1;

/* If the range cannot be read, any port may be in it. */
static void read_ephemeral_range(void)
{
	FILE *file = fopen(PORT_RANGE_FILE, "re");
	char line[32], *rest;

	kernel.first_ephemeral = 1;
	kernel.last_ephemeral = UINT16_MAX;
	if (file == NULL)
		return;
	if (fgets(line, sizeof(line), file) != NULL) {
		kernel.first_ephemeral = strtoul(line, &rest, 10);
		kernel.last_ephemeral = strtoul(rest, NULL, 10);
	}
	fclose(file);
}

/* procfs drops a watch when it evicts the file's inode, so the file is never closed. */
int kernel_ports_watch(void)
{
	if (range_watch < 0 && open(PORT_RANGE_FILE, O_RDONLY | O_CLOEXEC) >= 0) {
		range_watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
		inotify_add_watch(range_watch, PORT_RANGE_FILE, IN_MODIFY);
	}
	return range_watch;
}

/*
 * A TCP socket that does not listen lets a later service share its port. UDP's must not, since an
 * outgoing socket with SO_REUSEADDR could then get the port too.
 */
static int bind_port(int fd, const struct sidecar_claim *claim, uint16_t port, bool v4)
{
	static const struct sock_filter nothing[] = {FILTER_REJECT};
	const struct sockaddr_in address4 = {AF_INET, htons(port), {address_v4(&claim->address)}};
	const struct sockaddr_in6 address6 = {AF_INET6, htons(port), .sin6_addr = claim->address};
	int err = claim->protocol == IPPROTO_TCP
			  ? socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1)
			  : socket_set_filter(fd, nothing, RTE_DIM(nothing));

	/* The host need not have the claim's address. This option serves IPv6 too. */
	if (err == 0)
		err = socket_set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
	if (err == 0 && !v4)
		err = socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	if (err != 0)
		return err;
	if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, kernel.interface, IF_NAMESIZE) != 0 ||
	    (v4 ? bind(fd, (const void *)&address4, sizeof(address4))
		: bind(fd, (const void *)&address6, sizeof(address6))) != 0)
		return -errno;
	return 0;
}

/* Returns the socket, or -errno. */
static int open_bound_socket(const struct sidecar_claim *claim, uint16_t port, bool v4)
{
	const int type = claim->protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
	const int fd = socket(v4 ? AF_INET : AF_INET6, type | SOCK_CLOEXEC, 0);
	struct rlimit files = {0};
	int err;

	if (fd < 0)
		return -errno;
	getrlimit(RLIMIT_NOFILE, &files);
	err = (rlim_t)fd + SPARE_FILES > files.rlim_cur ? -EMFILE : bind_port(fd, claim, port, v4);
	if (err == 0)
		return fd;
	close(fd);
	return err;
}

static void close_sockets(struct kernel_port *port)
{
	for (size_t i = 0; i < RTE_DIM(port->sockets); i++) {
		if (port->sockets[i] >= 0)
			close(port->sockets[i]);
		port->sockets[i] = -1;
	}
}

/*
 * A bound socket would block a service that starts later, so a port is only bound where necessary:
 * if it is in the ephemeral range, or if it is UDP and there is no nftables table. In the second
 * case the socket stops the kernel from sending "port unreachable".
 */
static bool needs_sockets(const struct sidecar_claim *claim, uint16_t port,
			  const struct claim_list *claims)
{
	if (claim_has_address(claim) && claim_list_has_port(claims, claim->protocol, NULL, port))
		return false; /* that claim's sockets serve every address */
	return (port >= kernel.first_ephemeral && port <= kernel.last_ephemeral) ||
	       (claim->protocol == IPPROTO_UDP && kernel.table == NULL);
}

/* Returns 0, or -errno for a socket that is needed and missing. */
static int update_port(const struct sidecar_claim *claim, uint16_t number,
		       const struct claim_list *claims)
{
	struct kernel_port *port = &claim->kernel_ports[number - claim->first_port];
	int err = 0;

	if (!needs_sockets(claim, number, claims)) {
		close_sockets(port);
		return 0;
	}
	for (int v4 = 1; v4 >= 0; v4--) {
		if (port->sockets[v4] >= 0 || !claim_has_version(claim, v4))
			continue;
		port->sockets[v4] = open_bound_socket(claim, number, v4);
		if (port->sockets[v4] < 0 && port->sockets[v4] != -EAFNOSUPPORT)
			err = port->sockets[v4];
	}
	/* The claim that this one replaces has the port, until the next tick. */
	if (err == -EADDRINUSE && kernel.is_claimed(claim->protocol, &claim->address, number))
		return 0;
	return err;
}

/* A port that the host already uses is no error: the kernel cannot pick it as ephemeral. */
static bool is_harmless(int err)
{
	return err == 0 || err == -EADDRINUSE || err == -EACCES;
}

/* Stops at the first serious error, and otherwise returns the last harmless one. */
static int update_sockets(const struct sidecar_claim *claim, const struct claim_list *claims)
{
	int result = 0;

	for (unsigned int port = claim->first_port; port <= claim->last_port && is_harmless(result);
	     port++) {
		const int err = update_port(claim, port, claims);

		result = err != 0 ? err : result;
	}
	return result;
}

void kernel_ports_tick(const struct claim_list *claims)
{
	char events[4 * sizeof(struct inotify_event)];

	while (read(range_watch, events, sizeof(events)) > 0)
		continue;
	if (kernel.claims == 0)
		return;
	read_ephemeral_range();
	for (unsigned int i = 0; i < claims->count; i++)
		if (claims->at[i].kernel_ports != NULL)
			update_sockets(&claims->at[i], claims);
}

static void set_active(bool active)
{
	fragment_reader_enable(active && !kernel.dry_run);
	nftables_destroy(kernel.table);
	kernel.table = active ? nftables_create(kernel.ifindex) : NULL;
	kernel.table_error = errno;
	read_ephemeral_range();
}

static const struct in6_addr *address_of(const struct sidecar_claim *claim)
{
	return claim_has_address(claim) ? &claim->address : NULL;
}

static int put_in_table(const struct sidecar_claim *claim, unsigned int first, unsigned int last,
			bool drop)
{
	if (kernel.table == NULL || kernel.dry_run)
		return 0;
	return nftables_put_ports(kernel.table, claim->protocol, address_of(claim), first, last,
				  drop);
}

bool kernel_ports_add(struct sidecar_claim *claim, const struct claim_list *claims)
{
	const size_t size = (claim->last_port - claim->first_port + 1) * sizeof(struct kernel_port);
	int err, table_err;

	if (!claim_has_ports(claim) || kernel.ifindex == 0)
		return true;
	claim->kernel_ports = malloc(size);
	if (claim->kernel_ports == NULL)
		return set_error("cannot claim %s: out of memory", claim->name);
	memset(claim->kernel_ports, -1, size);
	if (kernel.claims++ == 0)
		set_active(true);
	table_err = put_in_table(claim, claim->first_port, claim->last_port, true);
	err = table_err != 0 ? table_err : update_sockets(claim, claims);
	if (table_err != 0 || !is_harmless(err))
		return set_error("cannot claim %s in the kernel: %s%s", claim->name, strerror(-err),
				 err == -EMFILE ? "; raise `ulimit -Hn`, or claim fewer ports"
						: "");
	if (err != 0 && claim->protocol == IPPROTO_UDP && kernel.table == NULL && !kernel.dry_run)
		warnx("the kernel gets a copy of each fragmented datagram to %s, since the sidecar "
		      "can neither bind that port (%s) nor use nftables (%s): grant CAP_NET_ADMIN, "
		      "on Linux 5.12 or later",
		      claim->name, strerror(-err), strerror(kernel.table_error));
	return true;
}

void kernel_ports_remove(struct sidecar_claim *claim, const struct claim_list *kept)
{
	unsigned int first = claim->first_port;

	if (claim->kernel_ports == NULL)
		return;
	/* The table loses each run of ports between those that stay claimed. */
	for (unsigned int port = first; port <= claim->last_port; port++) {
		close_sockets(&claim->kernel_ports[port - claim->first_port]);
		if (claim_list_has_port(kept, claim->protocol, address_of(claim), port)) {
			put_in_table(claim, first, port - 1, false);
			first = port + 1;
		}
	}
	put_in_table(claim, first, claim->last_port, false);
	free(claim->kernel_ports);
	claim->kernel_ports = NULL;
	if (--kernel.claims == 0)
		set_active(false);
}

/* Each port may need two sockets. Raising the hard limit needs CAP_SYS_RESOURCE. */
static void raise_file_limit(void)
{
	struct rlimit files = {0};

	if (getrlimit(RLIMIT_NOFILE, &files) != 0 ||
	    (files.rlim_max < WANTED_FILES &&
	     setrlimit(RLIMIT_NOFILE, &(struct rlimit){WANTED_FILES, WANTED_FILES}) == 0))
		return;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* An interface that the kernel does not list has no sockets to protect, and gets no fragments. */
bool kernel_ports_open(const char *interface, const struct port_config *config)
{
	const unsigned int opened = if_nametoindex(interface);

	raise_file_limit();
	snprintf(kernel.interface, sizeof(kernel.interface), "%s", interface);
	kernel.ifindex = interface_index(interface) == opened ? opened : 0;
	kernel.dry_run = config->dry_run;
	kernel.is_claimed = config->is_claimed_port;
	return kernel.ifindex == 0 || fragment_reader_start(config, kernel.ifindex);
}

void kernel_ports_close(void)
{
	nftables_destroy(kernel.table);
	kernel.table = NULL;
	fragment_reader_stop();
}
