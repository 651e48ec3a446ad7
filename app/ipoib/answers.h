/* SPDX-License-Identifier: BSD-3-Clause */
/* Learns from ARP and ND, and gets the peer's questions answered. */
#ifndef QPMD_IPOIB_ANSWERS_H
#define QPMD_IPOIB_ANSWERS_H

#include "discovery.h"
#include "lane.h"

/* Takes the packet that `message` was read from. */
void answers_take(struct lane *lane, enum side from, struct rte_mbuf *packet,
		  const struct discovery *message);

#endif
