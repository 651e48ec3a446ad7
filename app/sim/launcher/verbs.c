/* SPDX-License-Identifier: BSD-3-Clause */
/* --attach verbs: a sysfs tree of plain files, and the command with the shim preloaded. */
#include <errno.h>
#include <net/if_arp.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher.h"
#include "verbs/sysfs.h"

#define SHIM        "libqpmd-sim-verbs.so"
#define SUBFUNCTION "mlx5_core.sf.2"

struct child {
	GPid pid;
	int status;
	bool ended;
};

static char *prepare_path(const char *folder, const char *name)
{
	char *path = g_build_filename(folder, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);

	g_mkdir_with_parents(parent, 0755);
	return path;
}

__attribute__((format(printf, 3, 4))) static void put(const char *folder, const char *name,
						      const char *format, ...)
{
	g_autofree char *path = prepare_path(folder, name);
	GError *error = NULL;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, &error))
		die("%s; set TMPDIR to a folder with room", error->message);
}

static void link_to(const char *folder, const char *name, const char *target)
{
	g_autofree char *path = prepare_path(folder, name);

	if (symlink(target, path))
		die("cannot create %s: %s; set TMPDIR to a local folder", path, g_strerror(errno));
}

static void put_modalias(const char *folder, unsigned device_id)
{
	put(folder, "modalias", "pci:v%08Xd%08Xsv%08Xsd00000001bc02sc00i00\n", NIC_VENDOR,
	    device_id, NIC_VENDOR);
}

static void put_function(const char *folder, const char *address, const struct profile *profile,
			 enum function_kind kind)
{
	const unsigned id = function_device_id(profile, kind);

	put(folder, "vendor", "0x%04x\n", NIC_VENDOR);
	put(folder, "device", "0x%04x\n", id);
	put(folder, "subsystem_vendor", "0x%04x\n", NIC_VENDOR);
	put(folder, "subsystem_device", "0x0001\n");
	put(folder, "class", "0x020000\n");
	put(folder, "numa_node", "0\n");
	put(folder, "current_link_speed", "%u.0 GT/s PCIe\n", profile->gigatransfers);
	put(folder, "max_link_speed", "%u.0 GT/s PCIe\n", profile->gigatransfers);
	put(folder, "current_link_width", "%u\n", profile->lanes);
	put(folder, "max_link_width", "%u\n", profile->lanes);
	put(folder, "uevent", "DRIVER=mlx5_core\nPCI_SLOT_NAME=%s\n", address);
	put_modalias(folder, id);
	put(folder, "resource",
	    "0x0 0x0 0x0\n0x0 0x0 0x0\n0x0 0x0 0x0\n0x0 0x0 0x0\n0x0 0x0 0x0\n0x0 0x0 0x0\n");
	link_to(folder, "driver", "../../drivers/mlx5_core");
}

/* Returns its folder, which lies in its parent's. */
static char *put_subfunction(const char *sys, const char *parent, const struct profile *profile)
{
	char *folder = g_build_filename(parent, SUBFUNCTION, NULL);

	put(folder, "sfnum", "1\n");
	/* Without netlink, libibverbs can choose a provider only by a PCI ID. */
	put_modalias(folder, profile->device_id);
	put(sys, "bus/auxiliary/drivers/mlx5_core.sf/uevent", "\n");
	link_to(folder, "driver", "../../../../auxiliary/drivers/mlx5_core.sf");
	link_to(sys, "bus/auxiliary/devices/" SUBFUNCTION, folder);
	return folder;
}

/* Makes function/class/name, and the two links between it and the rest of the tree. */
static char *put_class_device(const char *sys, const char *function, const char *class,
			      const char *format, unsigned port)
{
	g_autofree char *name = g_strdup_printf("%s/%s%u", class, format, port);
	g_autofree char *entry = g_build_filename("class", name, NULL);
	char *folder = g_build_filename(function, name, NULL);

	link_to(folder, "device", function);
	link_to(sys, entry, folder);
	return folder;
}

/* Bytes in hexadecimal, with a colon after every `group` of them. */
static void put_bytes(const char *folder, const char *name, const uint8_t *bytes, size_t size,
		      size_t group)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%s%02x", i && i % group == 0 ? ":" : "", bytes[i]);
	put(folder, name, "%s\n", text->str);
}

/* With no subnet manager, the port is as OpenSM leaves a guest's. */
static void put_infiniband(struct rig *rig, unsigned port, const char *net, const char *rdma)
{
	struct ib_port *state = &rig->ports[port].subnet;
	uint8_t address[IPOIB_ADDRESS_BYTES];
	uint8_t *gid = address + sizeof(uint32_t);

	*state = (struct ib_port){.active = true,
				  .lid = FIRST_LID + port,
				  .sm_lid = 1,
				  .pkeys = {DEFAULT_PKEY, LARGE_PKEY - 1, LARGE_PKEY}};
	rig->ports[port].mtu = (rig->settings.large_mtu ? IB_MTU : IB_MTU / 2) - IPOIB_HEADER_BYTES;
	for (int i = 0; i < PKEYS; i++) {
		g_autofree char *name = g_strdup_printf("ports/1/pkeys/%d", i);

		put(rdma, name, "0x%04x\n", state->pkeys[i]);
	}
	ipoib_address(port, address);
	put_bytes(rdma, "ports/1/gids/0", gid, GID_BYTES, 2);
	put_bytes(net, "address", address, sizeof(address), 1);
	store32(address, MULTICAST_QPN);
	memcpy(gid, (uint8_t[])BROADCAST_MGID, GID_BYTES);
	put_bytes(net, "broadcast", address, sizeof(address), 1);
	put(net, "pkey", "0x%04x\n", DEFAULT_PKEY);
	put(net, "mode", "datagram\n");
	put(net, "mtu", "%d\n", rig->ports[port].mtu);
	put(net, "flags", "0x%x\n", rig->ports[port].flags);
	put(net, "type", "%d\n", ARPHRD_INFINIBAND);
}

static void put_nic(struct rig *rig, const char *sys, unsigned port)
{
	const struct profile *profile = profile_named(rig->settings.profile);
	bool infiniband = rig->settings.infiniband[port];
	g_autofree char *address = g_strdup_printf(NIC_ADDRESS_FORMAT, NIC_FIRST_SLOT + port);
	const enum function_kind kind = rig->settings.functions[port];
	g_autofree char *pci = g_build_filename(sys, "bus/pci/devices", address, NULL);
	g_autofree char *function =
		kind == FUNCTION_SF ? put_subfunction(sys, pci, profile) : g_strdup(pci);
	g_autofree char *net =
		put_class_device(sys, function, "net", link_name(&rig->settings, port), port);
	g_autofree char *rdma = put_class_device(sys, function, "infiniband", "mlx5_", port);
	g_autofree char *verbs =
		put_class_device(sys, function, "infiniband_verbs", "uverbs", port);
	uint64_t guid = htobe64(infiniband ? ib_port_guid(port) - 1 : nic_guid(port));

	put_function(pci, address, profile, kind);
	if (kind == FUNCTION_SWITCHDEV) {
		g_autofree char *representor = put_class_device(sys, function, "net", "eth0_", 0);

		put(net, "phys_port_name", "p0\n");
		put(representor, "phys_port_name", "pf0vf0\n");
	}
	if (infiniband)
		put_infiniband(rig, port, net, rdma);
	put(net, "dev_port", "0\n");
	put(rdma, "node_type", "1: CA\n");
	put_bytes(rdma, "node_guid", (uint8_t *)&guid, sizeof(guid), 2);
	put(rdma, "fw_ver", "%u.%u.%04u\n", profile->firmware[0], profile->firmware[1],
	    profile->firmware[2]);
	put(verbs, "abi_version", "1\n");
	put(verbs, "ibdev", "mlx5_%u\n", port);
	put(verbs, "dev", "%d:%u\n", UVERBS_MAJOR, UVERBS_FIRST_MINOR + port);
}

static void make_sysfs(struct rig *rig)
{
	g_autofree char *sys = rig_path(rig, "sys");
	g_autofree char *devices = rig_path(rig, "sys/bus/pci/devices");

	for (unsigned port = 0; port < rig->settings.ports; port++)
		put_nic(rig, sys, port);
	put(sys, "class/infiniband_verbs/abi_version", "6\n");
	put(sys, "bus/pci/drivers/mlx5_core/uevent", "\n");
	g_setenv("SYSFS_PATH", sys, true);
	g_setenv("SYSFS_PCI_DEVICES", devices, true);
}

/* The user's libraries stay first, as a sanitizer's must. */
static void preload_shim(const struct rig *rig)
{
	g_autofree char *shim = companion_path(SHIM);
	const char *theirs = g_getenv("LD_PRELOAD");

	/* LD_PRELOAD has no way to quote these. */
	if (strpbrk(shim, " :")) {
		link_to(rig->folder, SHIM, shim);
		g_free(shim);
		shim = rig_path(rig, SHIM);
	}
	g_autofree char *all = g_strjoin(theirs ? ":" : "", theirs ? theirs : "", shim, NULL);

	if (!theirs || !strstr(theirs, SHIM))
		g_setenv("LD_PRELOAD", all, true);
}

/* The shim enforces the limit; this lets the command's own diagnosis see it. */
static void prepare_command(void *opaque)
{
	const struct rig *rig = opaque;
	struct rlimit limit;

	child_prepare(NULL);
	if (rig->memlock != NO_MEMLOCK_LIMIT && !getrlimit(RLIMIT_MEMLOCK, &limit)) {
		limit.rlim_cur = MIN(limit.rlim_max, (rlim_t)rig->memlock);
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

/* The terminal signals the whole process group, so the command has had that one. */
static void forward_signal(int signal, bool from_terminal, void *opaque)
{
	if (!from_terminal)
		kill(((const struct child *)opaque)->pid, signal);
}

static void note_end(GPid pid, int wait_status, void *opaque)
{
	*(struct child *)opaque = (struct child){pid, exit_status_of(wait_status), true};
}

int run_on_shim(struct control *control, char **command)
{
	const GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
				  G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
	g_autoptr(GError) error = NULL;
	struct child child = {0};

	make_sysfs(control->rig);
	preload_shim(control->rig);
	g_setenv(RIG_VARIABLE, control->rig->folder, true);
	control_listen(control);
	if (!g_spawn_async(NULL, command, NULL, flags, prepare_command, control->rig, &child.pid,
			   &error))
		return spawn_failure(*command, error);
	signals_watch(forward_signal, &child);
	g_child_watch_add(child.pid, note_end, &child);
	while (!child.ended)
		g_main_context_iteration(NULL, true);
	return child.status;
}
