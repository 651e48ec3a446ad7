/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The InfiniBand subnet: one switch in ibsim, run by OpenSM. They speak over abstract Unix sockets
 * named after the rig's folder, and die with the launcher.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "vm.h"

#define UMAD2SIM "/usr/lib/x86_64-linux-gnu/umad2sim/libumad2sim.so"

enum {
	POLL_MILLISECONDS = 20,
	START_SECONDS = 60,

	LID_STEP = 0x10,
	EXTRA_QKEYS = 0x1000
};

static struct {
	struct rig *rig;
	char *name;
	char **environment;
	struct ibsim_port *ports[MAX_PORTS]; /* NULL for an Ethernet NIC */
	GPid fabric, manager;                /* zero while there is none */
	bool up, stopping;
	unsigned lid_offset, extra_partitions;
} subnet;

static char *write_file(const char *name, GString *text)
{
	char *path = rig_path(subnet.rig, name);
	GError *error = NULL;

	if (!g_file_set_contents(path, text->str, text->len, &error))
		die("%s; set TMPDIR to a folder with room", error->message);
	g_string_free(text, true);
	return path;
}

static char *write_fabric(void)
{
	GString *text = g_string_new("Switch 8 \"switch\"\n[1] \"manager\"[1]\n");

	for (unsigned i = 0; i < subnet.rig->settings.ports; i++)
		if (subnet.rig->settings.infiniband[i])
			g_string_append_printf(text, "[%u] \"nic%u\"[1]\n", i + 2, i);
	g_string_append(text, "\nHca 1 \"manager\"\n[1] \"switch\"[1]\n");
	/* A port's GUID is its node's, plus its number. */
	for (unsigned i = 0; i < subnet.rig->settings.ports; i++)
		if (subnet.rig->settings.infiniband[i])
			g_string_append_printf(
				text, "\ncaguid=%#018lx\nHca 1 \"nic%u\"\n[1] \"switch\"[%u]\n",
				ib_port_guid(i) - 1, i, i + 2);
	return write_file("fabric", text);
}

/* As on most fabrics, the broadcast groups are slower than the links: 2.5 against 10 Gb/s. */
static char *write_partitions(void)
{
	GString *text = g_string_new("Default=0x7fff, ipoib, mtu=4, rate=2 : ALL=full;\n"
				     "first=0x0001, ipoib, mtu=4, rate=2 : ALL=full;\n"
				     "large=0x0002, ipoib, mtu=4, rate=2 : ALL=full;\n");

	for (unsigned i = 0; i < subnet.extra_partitions; i++)
		g_string_append_printf(text, "extra%u=%#06x, ipoib, mtu=4, Q_Key=%#x : ALL=full;\n",
				       i, 3 + i, EXTRA_QKEYS + 3 + i);
	return write_file("partitions", text);
}

/* OpenSM gives each port the LID that its cache remembers. */
static void write_lids(void)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < subnet.rig->settings.ports; i++) {
		unsigned lid = FIRST_LID + subnet.lid_offset + i;

		g_string_append_printf(text, "%#018lx %#06x %#06x\n\n", ib_port_guid(i), lid, lid);
	}
	g_free(write_file("guid2lid", text));
}

static void prepare_daemon(void *unused)
{
	child_prepare(unused);
	setpgid(0, 0);
}

static GPid start(char **command, const char *package)
{
	const GSpawnFlags flags =
		G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
	GPid pid;

	if (!g_spawn_async(subnet.rig->folder, command, subnet.environment, flags, prepare_daemon,
			   NULL, &pid, NULL)) {
		fprintf(stderr, "qpmd-sim: a subnet needs %s; install the package %s\n", *command,
			package);
		exit(EXIT_NO_GUEST);
	}
	return pid;
}

static void note_manager_gone(GPid pid, int wait_status, void *unused)
{
	(void)pid, (void)wait_status, (void)unused;
	subnet.manager = 0;
	if (!subnet.stopping)
		die("OpenSM has stopped; check that opensm and libumad2sim0 are installed");
	subnet.stopping = false;
}

static void start_manager(void)
{
	g_autofree char *partitions = write_partitions();
	g_autofree char *log = rig_path(subnet.rig, "opensm.log");
	/* -d2 writes the log at once, where the launcher looks for the subnet to be up. */
	char *command[] = {
		"/usr/sbin/opensm", "-F", "/dev/null", "-d2", "-e", "-x", "-f", log, "-P",
		partitions,         NULL};

	write_lids();
	remove(log);
	subnet.environment = g_environ_setenv(subnet.environment, "LD_PRELOAD", UMAD2SIM, true);
	subnet.manager = start(command, "opensm");
	g_child_watch_add(subnet.manager, note_manager_gone, NULL);
}

static bool manager_is_done(void)
{
	g_autofree char *path = rig_path(subnet.rig, "opensm.log");
	g_autofree char *log = NULL;

	return g_file_get_contents(path, &log, NULL, NULL) && strstr(log, "SUBNET UP");
}

static void publish_ports(void)
{
	const unsigned physical = subnet.rig->settings.ports - subnet.rig->settings.virtual_ports;

	for (unsigned i = 0; i < subnet.rig->settings.ports; i++) {
		struct ib_port *state = &subnet.rig->ports[i].subnet;

		if (!subnet.ports[i])
			continue;
		ibsim_read_port(subnet.ports[i], state);
		state->is_virtual = i >= physical;
		if (state->is_virtual)
			state->lid = subnet.rig->ports[physical - 1].subnet.lid;
		state->managers++;
		state->revision++;
	}
}

static void stop_manager(enum sm_wish wish)
{
	subnet.lid_offset += wish == SM_NEW_LIDS ? LID_STEP : wish == SM_NEXT_LIDS;
	subnet.extra_partitions += wish == SM_NEW_PKEYS;
	subnet.up = false;
	subnet.stopping = true;
	kill(subnet.manager, SIGTERM);
}

/* The ports change only when a manager starts, so that is when they are read. */
static gboolean tend(void *unused)
{
	(void)unused;
	if (subnet.up && subnet.rig->sm_wish != SM_NO_WISH) {
		stop_manager(subnet.rig->sm_wish);
	} else if (!subnet.manager) {
		start_manager();
	} else if (!subnet.up && !subnet.stopping && manager_is_done()) {
		publish_ports();
		subnet.up = true;
		subnet.rig->sm_wish = SM_NO_WISH;
	}
	return G_SOURCE_CONTINUE;
}

static void pass_up(void *unused, unsigned port, const uint8_t *packet, size_t size)
{
	(void)unused;
	if (subnet.ports[port])
		ibsim_send(subnet.ports[port], packet, size);
}

static char **daemon_environment(void)
{
	g_autoptr(GStrvBuilder) all = g_strv_builder_new();
	g_autofree char *name = g_strconcat("IBSIM_SOCKNAME=", subnet.name, NULL);
	g_autofree char *cache = g_strconcat("OSM_CACHE_DIR=", subnet.rig->folder, NULL);
	g_autofree char *dumps = g_strconcat("OSM_TMP_DIR=", subnet.rig->folder, NULL);

	g_strv_builder_add_many(all, name, cache, dumps, "SIM_HOST=manager", NULL);
	return g_strv_builder_end(all);
}

static void wait_a_little(uint64_t deadline)
{
	if (monotonic_time() > deadline)
		die("the subnet did not come up; check that ibsim-utils and opensm are Debian "
		    "12's");
	g_main_context_iteration(NULL, true);
}

/* They would die with the launcher anyway, but a container's first process may reap no orphan. */
static void end_daemons(void)
{
	const GPid daemons[] = {subnet.manager, subnet.fabric};

	for (size_t i = 0; i < G_N_ELEMENTS(daemons); i++)
		if (daemons[i] && !kill(daemons[i], SIGKILL))
			waitpid(daemons[i], NULL, 0);
}

/* Returns once every port is active. */
void subnet_start(struct wire *wire)
{
	uint64_t deadline = monotonic_time() + START_SECONDS * 1000 * MILLISECOND;

	subnet.rig = wire->rig;
	subnet.name = g_path_get_basename(wire->rig->folder);
	subnet.environment = daemon_environment();
	g_autofree char *fabric = write_fabric();

	atexit(end_daemons);
	subnet.fabric =
		start((char *[]){"/usr/bin/ibsim", "-s", "-n", fabric, NULL}, "ibsim-utils");
	for (unsigned i = 0; i < wire->rig->settings.ports; i++)
		while (wire->rig->settings.infiniband[i] &&
		       !(subnet.ports[i] = ibsim_attach(subnet.name, wire, i)) &&
		       monotonic_time() < deadline)
			g_usleep(1000);
	wire->uplink = pass_up;
	g_timeout_add(POLL_MILLISECONDS, tend, NULL);
	while (!subnet.up)
		wait_a_little(deadline);
}
