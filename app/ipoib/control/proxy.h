/* SPDX-License-Identifier: BSD-3-Clause */
/* The proxy neighbours, by which the kernel answers ARP and ND for claimed addresses. */
#ifndef QPMD_IPOIB_PROXY_H
#define QPMD_IPOIB_PROXY_H

#include "claim.h"

bool proxy_exists(unsigned int ifindex, const struct in6_addr *address);

/*
 * Linux deletes proxy neighbours when their link goes down. This restores the claimed ones. Call it
 * each second.
 */
void proxy_restore_tick(const char *interface, const struct claim_list *claims);

#endif
