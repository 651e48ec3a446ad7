/* SPDX-License-Identifier: BSD-3-Clause */
/* The errors that a router returns to a packet's sender. They leave the packet to the caller. */
#ifndef QPMD_IPOIB_ICMP_H
#define QPMD_IPOIB_ICMP_H

#include "datagram.h"
#include "lane.h"

void icmp_too_big(struct lane *lane, enum side from, const struct datagram *datagram, uint16_t mtu);
void icmp_expired(struct lane *lane, enum side from, const struct datagram *datagram);

#endif
