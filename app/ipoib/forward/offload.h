/* SPDX-License-Identifier: BSD-3-Clause */
/* Passes checksum and segmentation work between the NIC and a virtio peer. */
#ifndef QPMD_IPOIB_OFFLOAD_H
#define QPMD_IPOIB_OFFLOAD_H

#include "datagram.h"
#include "port_config.h"

/* Whether the packet stands for several TCP segments. */
static inline bool offload_is_merged(const struct datagram *datagram)
{
	return datagram->packet->ol_flags & RTE_MBUF_F_RX_LRO;
}

/* The length of the longest IP packet that will be sent for it. */
uint32_t offload_wire_length(const struct datagram *datagram);

/* Translates one port's Rx offload flags into Tx offload requests for the other port. */
void offload_translate(const struct datagram *datagram, enum side to);

/*
 * A quicker form for an IP packet to the peer, which has at least an IPv6 header's length. Returns
 * false, and changes nothing, if the packet has options, extension headers or the like.
 */
bool offload_translate_plain(struct rte_mbuf *packet);

/* Completes an IPv4 packet's TCP or UDP checksum in software, if the peer left it partial. */
void offload_finish(const struct datagram *datagram);

#endif
