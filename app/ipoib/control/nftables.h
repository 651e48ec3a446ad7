/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An nftables table that drops the datagrams to claimed ports that the kernel has reassembled. The
 * peer has their fragments by then. The table belongs to a netlink socket, and ends with it.
 */
#ifndef QPMD_IPOIB_NFTABLES_H
#define QPMD_IPOIB_NFTABLES_H

#include "ipoib/address.h"

struct nftables;

/* Returns NULL and sets errno if CAP_NET_ADMIN, Linux 5.12 or a netfilter module is missing. */
struct nftables *nftables_create(unsigned int ifindex);
/* Accepts NULL. */
void nftables_destroy(struct nftables *table);

/*
 * Adds a range of ports to those that it drops, or removes one. A NULL address stands for any.
 * Returns 0 or -errno.
 */
int nftables_put_ports(struct nftables *table, uint8_t protocol, const struct in6_addr *address,
		       unsigned int first, unsigned int last, bool drop);

#endif
