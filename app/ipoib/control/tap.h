/* SPDX-License-Identifier: BSD-3-Clause */
/* The tap interface that a net_tap or virtio-user peer has made. It may be in any namespace. */
#ifndef QPMD_IPOIB_TAP_H
#define QPMD_IPOIB_TAP_H

#include "rtnetlink.h"

/* Finds the started port's interface, and sets the MTU of both. Returns 0 or -errno. */
int tap_attach(uint16_t port, uint16_t mtu);
/* Call it before the port is closed. */
void tap_detach(void);

/* Gives the interface's present name. False if there is none, or if it has been deleted. */
bool tap_name(char name[IF_NAMESIZE]);

/* Whether the interface is in the namespace that rtnl_find_link() would search. */
bool tap_find(struct mnl_socket *netlink, int nsid, struct link *link);

/* Whether the kernel would take packets from the interface. If not, it sets the error. */
bool tap_is_ready(void);

#endif
