/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests to the kernel's routing netlink, one at a time, from the main thread. */
#ifndef QPMD_IPOIB_RTNETLINK_H
#define QPMD_IPOIB_RTNETLINK_H

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <rte_ether.h>

#include "ipoib/address.h"

enum {
	OWN_NSID = -1
};

/* An interface, as the kernel describes it. */
struct link {
	unsigned int index, flags, mtu;
	bool has_master;
	struct rte_ether_addr mac;
};

/* Opens a socket in the calling thread's network namespace. Returns NULL and sets errno. */
struct mnl_socket *rtnl_open(void);

/* Starts a request with its fixed header. The request lasts until the next one is begun. */
struct nlmsghdr *rtnl_begin(uint16_t type, uint16_t flags, const void *header, size_t size);
#define RTNL_BEGIN(type, flags, header_type, ...) \
	rtnl_begin(type, flags, &(struct header_type){__VA_ARGS__}, sizeof(struct header_type))

/*
 * Sends the request, and gives each answer to `callback`, which may be NULL. A NULL socket means
 * the sidecar's own namespace. Returns 0 or -errno.
 */
int rtnl_exchange(struct mnl_socket *netlink, const struct nlmsghdr *request, mnl_cb_t callback,
		  void *arg);

static inline uint8_t rtnl_family(const struct in6_addr *address)
{
	return address_is_v4(address) ? AF_INET : AF_INET6;
}

void rtnl_put_address(struct nlmsghdr *request, uint16_t type, const struct in6_addr *address);
/* The attribute of that type behind a fixed header of that size, or NULL. */
const struct nlattr *rtnl_attribute(const struct nlmsghdr *message, size_t header, uint16_t type);

/* Looks in the socket's namespace, or in the one that has this ID there. Returns 0 or -errno. */
int rtnl_find_link(struct mnl_socket *netlink, int nsid, const char *name, struct link *link);

#endif
