/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of libc that the shim takes over. All else about the process is real. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "shim.h"

/* Defines the symbol under a C name of its own, whatever libc's headers make of the real one. */
#define HOOK(type, function, ...)                                    \
	EXPORT type hook_##function(__VA_ARGS__) __asm__(#function); \
	type hook_##function(__VA_ARGS__)

#define NEXT(function)                                                         \
	({                                                                     \
		static void *_Atomic cache;                                    \
		(__typeof__(hook_##function) *)next_symbol(&cache, #function); \
	})

static void *next_symbol(void *_Atomic *cache, const char *name)
{
	if (!atomic_load(cache))
		atomic_store(cache, dlsym(RTLD_NEXT, name));
	return atomic_load(cache);
}

static int fail_with(int error)
{
	if (error)
		errno = error;
	return error ? -1 : 0;
}

/* The port whose device file has this path, or -1. */
static int port_at(const char *path)
{
	static const char prefix[] = "/dev/infiniband/uverbs";

	if (!path || !g_str_has_prefix(path, prefix))
		return -1;
	path += strlen(prefix);
	return g_ascii_isdigit(path[0]) && !path[1] ? netdev_numbered(FIRST_IFINDEX + path[0] - '0')
						    : -1;
}

static bool is_removed(unsigned port)
{
	return shim.rig->ports[port].faults.health == HEALTH_REMOVED;
}

static int open_device(unsigned port)
{
	if (is_removed(port))
		return fail_with(ENOENT);
	shim_lock();
	int fd = context_open(port);

	shim_unlock();
	return fd;
}

HOOK(int, open, const char *path, int flags, ...)
{
	int port = port_at(path);
	va_list arguments;

	va_start(arguments, flags);
	mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return port < 0 ? NEXT(open)(path, flags, mode) : open_device(port);
}

/* libibverbs checks that the file is the character device that sysfs names. */
static int describe_device(unsigned port, struct stat *status)
{
	*status = (struct stat){.st_mode = S_IFCHR | 0666,
				.st_rdev = makedev(UVERBS_MAJOR, UVERBS_FIRST_MINOR + port)};
	return 0;
}

HOOK(int, stat, const char *restrict path, struct stat *restrict status)
{
	int port = port_at(path);

	if (port < 0)
		return NEXT(stat)(path, status);
	return is_removed(port) ? fail_with(ENOENT) : describe_device(port, status);
}

HOOK(int, access, const char *path, int mode)
{
	int port = port_at(path);

	return port < 0 ? NEXT(access)(path, mode) : fail_with(is_removed(port) ? ENOENT : 0);
}

static int port_behind(int fd)
{
	if (!shim.open_contexts)
		return -1;
	shim_lock();
	const struct context *context = context_of(fd);
	int port = context ? (int)context->device->port : -1;

	shim_unlock();
	return port;
}

HOOK(int, fstat, int fd, struct stat *status)
{
	int port = port_behind(fd);

	return port < 0 ? NEXT(fstat)(fd, status) : describe_device(port, status);
}

/* What fstat() was before glibc 2.33, and still is under TSan. */
EXPORT int hook_fxstat(int version, int fd, struct stat *status) __asm__("__fxstat");
int hook_fxstat(int version, int fd, struct stat *status)
{
	int port = port_behind(fd);

	(void)version;
	return port < 0 ? NEXT(fstat)(fd, status) : describe_device(port, status);
}

HOOK(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapped = NEXT(mmap)(address, size, protection, flags, fd, offset);

	if (mapped == MAP_FAILED || fd < 0 || !shim.open_contexts)
		return mapped;
	shim_lock();
	struct context *context = context_of(fd);

	if (context)
		trap_mapping(context, mapped, offset);
	shim_unlock();
	return mapped;
}

/* With 64-bit pointers the large-file calls are the same calls. */
__asm__(".globl open64, stat64, fstat64, __fxstat64\n"
	".set __fxstat64, __fxstat\n"
	".set open64, open\n"
	".set stat64, stat\n"
	".set fstat64, fstat\n");

HOOK(int, dup, int fd)
{
	int copy = NEXT(dup)(fd);

	if (copy < 0 || !shim.open_contexts)
		return copy;
	shim_lock();
	struct context *context = context_of(fd);

	if (context)
		g_array_append_val(context->fds, copy);
	shim_unlock();
	return copy;
}

HOOK(int, close, int fd)
{
	if (shim.open_contexts) {
		shim_lock();
		struct context *context = context_of(fd);

		if (context)
			context_close(context, fd);
		else
			channel_closed(fd);
		shim_unlock();
	}
	return NEXT(close)(fd);
}

HOOK(int, munmap, void *address, size_t size)
{
	if (shim.open_contexts) {
		shim_lock();
		memory_unmapping((uintptr_t)address, size);
		shim_unlock();
	}
	return NEXT(munmap)(address, size);
}

static int verbs_ioctl(int fd, void *header)
{
	shim_lock();
	struct context *context = context_of(fd);
	int error = context ? call_serve(context, header) : ENOTTY;

	shim_unlock();
	return fail_with(error);
}

/* The host may have an eth0 too, and programs that read its routes go on to ask for its address. */
static bool names_interface(unsigned long request)
{
	if (request == SIOCGIFADDR || request == SIOCGIFNETMASK || request == SIOCGIFBRDADDR)
		return false;
	return (request >= SIOCGIFFLAGS && request <= SIOCGIFINDEX) || request == SIOCETHTOOL;
}

HOOK(int, ioctl, int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	if (request == RDMA_VERBS_IOCTL && shim.open_contexts)
		return verbs_ioctl(fd, argument);
	int port = names_interface(request) && argument ? netdev_named(argument) : -1;

	if (port >= 0)
		return fail_with(netdev_ioctl(port, request, argument));
	return NEXT(ioctl)(fd, request, argument);
}

HOOK(int, socket, int domain, int type, int protocol)
{
	/* If this answered, libibverbs would list the host's devices and ignore the rig's sysfs. */
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA && shim_rig())
		return fail_with(EPROTONOSUPPORT);
	if (domain != AF_PACKET || !shim_rig())
		return NEXT(socket)(domain, type, protocol);
	if (shim.rig->no_net_raw)
		return fail_with(EPERM);
	int fd = NEXT(socket)(domain, type, protocol);

	/* One that receives nothing can only hold memberships, for which any socket will do. */
	if (fd < 0 && errno == EPERM && !protocol)
		fd = NEXT(socket)(AF_UNIX, SOCK_DGRAM | (type & (SOCK_CLOEXEC | SOCK_NONBLOCK)), 0);
	return fd;
}

/* A membership counts only while this process has the device open. */
HOOK(int, setsockopt, int fd, int level, int name, const void *value, socklen_t size)
{
	bool membership = level == SOL_PACKET && size >= sizeof(struct packet_mreq) &&
			  (name == PACKET_ADD_MEMBERSHIP || name == PACKET_DROP_MEMBERSHIP);
	int port =
		membership ? netdev_numbered(((const struct packet_mreq *)value)->mr_ifindex) : -1;

	if (port < 0)
		return NEXT(setsockopt)(fd, level, name, value, size);
	if (is_removed(port))
		return fail_with(ENODEV);
	shim_lock();
	if (shim.devices[port])
		addresses_change(shim.devices[port], value, name == PACKET_ADD_MEMBERSHIP);
	shim_unlock();
	return 0;
}

HOOK(unsigned, if_nametoindex, const char *name)
{
	int port = netdev_named(name);

	return port < 0 ? NEXT(if_nametoindex)(name) : (unsigned)(FIRST_IFINDEX + port);
}

HOOK(char *, if_indextoname, unsigned ifindex, char name[IF_NAMESIZE])
{
	int port = netdev_numbered(ifindex);

	return port < 0 ? NEXT(if_indextoname)(ifindex, name) : netdev_name(port, name);
}
