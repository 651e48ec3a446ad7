/* SPDX-License-Identifier: BSD-3-Clause */
/* QEMU's command line, and what the guest's init script needs to know. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "vm.h"

#define MEMORY         "2G"
#define SHARE_VARIABLE "QPMD_SIM_SHARE"

/* The ends of sockets that QEMU inherits. */
static GArray *inherited;

/* Returns the folder with QEMU's link, the kernel and its initramfs; exits if there can be none. */
char *guest_prepare(const char *kernel)
{
	g_autofree char *script = companion_path("guest-prepare.sh");
	char *arguments[] = {"/bin/sh", script, (char *)kernel, NULL};
	GError *error = NULL;
	char *folder;
	int status;

	if (!g_spawn_sync(NULL, arguments, NULL, 0, child_prepare, NULL, &folder, NULL, &status,
			  &error))
		die("%s", error->message);
	if (status)
		exit(EXIT_NO_GUEST);
	return g_strchomp(folder);
}

/* Adds an option whose value ends in one end of a new socket pair, and returns the other end. */
int qemu_socket(GPtrArray *arguments, const char *option, const char *format, ...)
{
	va_list values;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		die("cannot make a socket: %s; raise ulimit -n", g_strerror(errno));
	va_start(values, format);
	g_autofree char *start = g_strdup_vprintf(format, values);
	va_end(values);
	g_ptr_array_add(arguments, (char *)option);
	g_ptr_array_add(arguments, g_strdup_printf("%s,fd=%d", start, ends[1]));
	if (!inherited)
		inherited = g_array_new(false, false, sizeof(int));
	g_array_append_val(inherited, ends[1]);
	return ends[0];
}

static void assign(GString *script, const char *name, const char *value)
{
	g_autofree char *quoted = g_shell_quote(value);

	g_string_append_printf(script, "%s=%s\n", name, quoted);
}

/* The one folder of the host's that the guest may write to; empty for none. */
static char *shared_folder(void)
{
	const char *name = g_getenv(SHARE_VARIABLE);

	if (!name || !*name)
		return g_strdup("");
	if (!g_file_test(name, G_FILE_TEST_IS_DIR))
		die("%s is not a folder; make it, or unset " SHARE_VARIABLE, name);
	return realpath(name, NULL);
}

static void add_share(GPtrArray *arguments)
{
	g_autofree char *folder = shared_folder();
	GString *option = g_string_new(folder);

	g_string_replace(option, ",", ",,", 0);
	g_string_prepend(option, "local,mount_tag=share,security_model=none,path=");
	if (*folder) {
		g_ptr_array_add(arguments, (char *)"-virtfs");
		g_ptr_array_add(arguments, option->str);
	}
	g_string_free(option, !*folder);
}

/* Shell assignments, encoded to pass as one word of the kernel's command line. */
static char *guest_settings(const struct rig *rig, const char *kernel)
{
	const unsigned first = rig->settings.attachment == ATTACH_VFIO;
	g_autoptr(GString) script = g_string_new(NULL);
	g_autoptr(GString) netdevs = g_string_new(NULL);
	g_autofree char *agent = own_path();
	g_autofree char *temporary = g_path_get_dirname(rig->folder);
	g_autofree char *share = shared_folder();

	assign(script, "agent", agent);
	assign(script, "kernel", kernel);
	assign(script, "temporary", temporary);
	assign(script, "share", share);
	assign(script, "attach", attachment_name(rig->settings.attachment));
	for (unsigned port = rig->settings.ports; port-- > first;)
		g_string_append_printf(netdevs, "%s%u ", link_name(&rig->settings, port), port);
	assign(script, "netdevs", netdevs->str);
	return g_base64_encode((uint8_t *)script->str, script->len);
}

static void add_words(GPtrArray *arguments, const char *words)
{
	g_autofree char **split = g_strsplit(words, " ", 0);

	for (char **word = split; *word; word++)
		g_ptr_array_add(arguments, *word);
}

static void add_kernel(GPtrArray *arguments, const struct rig *rig, const char *folder)
{
	g_autofree char *settings = guest_settings(rig, folder);

	add_words(arguments, "-kernel");
	g_ptr_array_add(arguments, g_build_filename(folder, "vmlinux", NULL));
	add_words(arguments, "-initrd");
	g_ptr_array_add(arguments, g_build_filename(folder, "initrd", NULL));
	/* Without IPv6 addresses the kernel sends nothing of its own accord. */
	add_words(arguments, "-append");
	g_ptr_array_add(arguments,
			g_strconcat("console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off "
				    "cryptomgr.notests "
				    "nosoftlockup init_on_alloc=0 tsc=reliable ipv6.disable_ipv6=1 "
				    "intel_iommu=on iommu=pt "
				    "qpmd_settings=",
				    settings, NULL));
}

GPtrArray *qemu_arguments(const struct rig *rig)
{
	g_autofree char *folder = guest_prepare(rig->settings.kernel);
	GPtrArray *arguments = g_ptr_array_new();

	g_ptr_array_add(arguments, g_build_filename(folder, "qemu", NULL));
	/* With a thread per vCPU, QEMU drops accesses to the proxy device as re-entrant. */
	add_words(arguments,
		  "-accel tcg,thread=single -cpu max,-la57 -smp 2 -nodefaults -no-user-config "
		  "-nic none -display none -serial stdio -no-reboot");
	add_words(arguments, "-machine q35,memory-backend=ram,sata=off -m " MEMORY
			     " -object memory-backend-memfd,id=ram,share=on,size=" MEMORY);
	if (rig->settings.attachment == ATTACH_VFIO)
		add_words(arguments, "-device intel-iommu,intremap=off");
	add_words(arguments,
		  "-virtfs "
		  "local,path=/,mount_tag=cached,security_model=none,readonly=on,multidevs=remap "
		  "-virtfs "
		  "local,path=/,mount_tag=fresh,security_model=none,readonly=on,multidevs=remap "
		  "-device virtio-serial-pci,max_ports=2 -device virtserialport,chardev=channel");
	add_share(arguments);
	add_kernel(arguments, rig, folder);
	return arguments;
}

/* QEMU's own messages join the console's. Its own group keeps the terminal's signals from it. */
static void prepare_qemu(void *unused)
{
	child_prepare(unused);
	setpgid(0, 0);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	for (unsigned i = 0; i < inherited->len; i++)
		fcntl(g_array_index(inherited, int, i), F_SETFD, 0);
}

GPid qemu_start(GPtrArray *arguments, int *output)
{
	GError *error = NULL;
	GPid pid;

	g_ptr_array_add(arguments, NULL);
	if (!g_spawn_async_with_pipes(NULL, (char **)arguments->pdata, NULL,
				      G_SPAWN_DO_NOT_REAP_CHILD, prepare_qemu, NULL, &pid, NULL,
				      output, NULL, &error))
		die("%s; install qemu-system-x86", error->message);
	for (unsigned i = 0; i < inherited->len; i++)
		close(g_array_index(inherited, int, i));
	return pid;
}
