/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path: decides what becomes of any one frame. */
#ifndef QPMD_IPOIB_RELAY_H
#define QPMD_IPOIB_RELAY_H

#include "lane.h"

/* Takes the packet. What it sends waits in the lane's outlets. */
void relay(struct lane *lane, enum side from, struct rte_mbuf *packet);

#endif
