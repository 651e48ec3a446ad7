/* SPDX-License-Identifier: BSD-3-Clause */
/* A network namespace. An open one cannot end, so it is only kept open briefly. */
#ifndef QPMD_IPOIB_NETNS_H
#define QPMD_IPOIB_NETNS_H

#include "rtnetlink.h"

/* The sidecar's own namespace has neither a descriptor nor a socket. */
struct netns {
	int fd;
	struct mnl_socket *netlink;
};

#define OWN_NETNS ((struct netns){-1, NULL})

/* Takes a name of `ip netns`, or a path with a slash. An empty name is the sidecar's namespace. */
bool netns_open(const char *name, struct netns *netns);
void netns_close(const struct netns *netns);

static inline bool netns_is_own(const struct netns *netns)
{
	return netns->fd < 0;
}

/* Writes net/VERSION/conf/INTERFACE/NAME, if /proc/sys is writable and has that setting. */
void netns_set_sysctl(const struct netns *netns, bool v4, const char *interface, const char *name,
		      const char *value);

#endif
