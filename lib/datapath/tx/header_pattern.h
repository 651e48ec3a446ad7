/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lengths and the header bits of a TSO packet that has been checked. Another packet that has
 * the same needs no check of its own, and comparing is quicker than parsing.
 */
#ifndef QPMD_DATAPATH_TX_HEADER_PATTERN_H
#define QPMD_DATAPATH_TX_HEADER_PATTERN_H

#include "datapath/lane.h"
#include "datapath/tx/tunnel.h"

static __rte_always_inline uint32_t tso_header_size(const struct rte_mbuf *packet, bool tunnel)
{
	return (tunnel ? packet->outer_l2_len + packet->outer_l3_len : 0) + packet->l2_len +
	       packet->l3_len + packet->l4_len;
}

/* In a `uniform` run, the MSS and `nb_segs` must be equal too. */
static __rte_always_inline bool has_lengths(const struct rte_mbuf *packet, uint64_t tx_offload,
					    uint16_t nb_segs, const bool uniform)
{
	const uint64_t mss = rte_mbuf_tx_offload(0, 0, 0, UINT16_MAX, 0, 0, 0);

	return uniform ? packet->tx_offload == tx_offload && packet->nb_segs == nb_segs
		       : ((packet->tx_offload ^ tx_offload) & ~mss) == 0;
}

/*
 * Frames are compared in the 16 bytes that start with the last VLAN tag before an IP header. Of
 * that header, protocol_behind() reads the version, length, fragment offset and protocol.
 */
#define TPID_BITS       ((lane){RTE_BE64(0xffff000000000000)})
#define ETHER_TYPE_BITS ((lane){RTE_BE64(0x00000000ffff0000)})
#define IP_BITS         ((lane){RTE_BE64(0x000000000000ff00), RTE_BE64(0x00000000ffff00ff)})

/* Of the 16 bytes behind the outer IP header, those that tell a tunnel's kind and size. */
#define UDP_TUNNEL_BITS ((lane){PORT_BITS, GENEVE_BITS | GPE_BITS})
#define GRE_BITS        ((lane){RTE_BE64(0xffffffff00000000)})

static __rte_always_inline lane ip_lane(const uint8_t *frame, size_t l3)
{
	return lane_at(frame, l3 - RTE_ETHER_TYPE_LEN - RTE_VLAN_HLEN);
}

static __rte_always_inline uint8_t tcp_data_off(const uint8_t *frame, size_t l4)
{
	return frame[l4 + offsetof(struct rte_tcp_hdr, data_off)];
}

static __rte_always_inline uint32_t first_ip_offset(const struct rte_mbuf *packet, bool tunnel)
{
	return tunnel ? packet->outer_l2_len : packet->l2_len;
}

/* Without a tunnel, the only headers count as the inner ones. */
struct header_pattern {
	uint64_t tx_offload;
	uint16_t nb_segs, size;
	struct header_offsets at;
	lane outer, inner;
	lane compared; /* the bits of the first IP header's lane */
	uint8_t data_off;
	/* Set without a software parser, and for a tunnel that may hide another. */
	bool with_tunnel;
	lane tunnel, tunnel_bits;
};

/*
 * Whether a pattern covers all that is checked in headers of these lengths. It does not with two
 * VLAN tags or IPv6 extension headers. Without a software parser, the tunnel must be VXLAN with no
 * inner tag.
 */
static __rte_always_inline bool can_be_pattern(const struct tx_ring *ring,
					       const struct rte_mbuf *packet, bool tunnel)
{
	if (unlikely(first_ip_offset(packet, tunnel) > RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN) ||
	    unlikely(packet->l3_len > sizeof(struct rte_ipv6_hdr)) ||
	    (tunnel && unlikely(packet->outer_l3_len > sizeof(struct rte_ipv6_hdr))))
		return false;
	return !tunnel || likely(ring->software_parser) ||
	       (tx_tunnel_of(ring->tunnel)->type == QPMD_TUNNEL_VXLAN &&
		packet->l2_len == RTE_ETHER_VXLAN_HLEN + RTE_ETHER_HDR_LEN);
}

static __rte_always_inline struct header_pattern
header_pattern_of(const struct tx_ring *ring, const struct rte_mbuf *packet, const bool tunnel)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
	const struct header_offsets at =
		tunnel ? header_offsets(packet, 0)
		       : (struct header_offsets){.inner_l3 = packet->l2_len,
						 .inner_l4 = packet->l2_len + packet->l3_len};
	const bool tagged = first_ip_offset(packet, tunnel) != RTE_ETHER_HDR_LEN;
	const int protocol =
		tunnel ? protocol_behind(frame + at.outer_l3, packet->outer_l3_len) : NOT_IP;

	return (struct header_pattern){
		.tx_offload = packet->tx_offload,
		.nb_segs = packet->nb_segs,
		.size = tso_header_size(packet, tunnel),
		.at = at,
		.outer = tunnel ? ip_lane(frame, at.outer_l3) : (lane){0},
		.inner = ip_lane(frame, at.inner_l3),
		.compared = (tagged ? TPID_BITS : (lane){0}) | ETHER_TYPE_BITS | IP_BITS,
		.data_off = tcp_data_off(frame, at.inner_l4),
		.with_tunnel = tunnel &&
			       (!ring->software_parser || may_be_nested(protocol, packet->l2_len)),
		.tunnel = tunnel ? lane_at(frame, at.outer_l4) : (lane){0},
		.tunnel_bits = protocol == IPPROTO_UDP ? UDP_TUNNEL_BITS : GRE_BITS,
	};
}

static __rte_always_inline bool matches_pattern(const struct rte_mbuf *packet,
						const struct header_pattern *pattern,
						const bool tunnel, const bool uniform)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
	const struct header_offsets at = pattern->at;
	lane inner, difference;

	if (unlikely(!has_lengths(packet, pattern->tx_offload, pattern->nb_segs, uniform)) ||
	    unlikely(packet->data_len < pattern->size))
		return false;
	difference = inner = ip_lane(frame, at.inner_l3) ^ pattern->inner;
	/* Not every tunnel has an EtherType before its inner IP header. */
	if (tunnel)
		difference = (ip_lane(frame, at.outer_l3) ^ pattern->outer) | (inner & IP_BITS);
	if (unlikely(lane_any(difference, pattern->compared)) ||
	    unlikely(tcp_data_off(frame, at.inner_l4) != pattern->data_off))
		return false;
	return !tunnel || likely(!pattern->with_tunnel) ||
	       (!lane_any(lane_at(frame, at.outer_l4) ^ pattern->tunnel, pattern->tunnel_bits) &&
		!lane_any(inner, ETHER_TYPE_BITS));
}

#endif
