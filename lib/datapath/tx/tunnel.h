/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checksums and TSO in a tunnel. The NIC finds the inner headers of the tunnels that it knows. For
 * any other, the WQE gives their offsets to the NIC's software parser (SWP).
 */
#ifndef QPMD_DATAPATH_TX_TUNNEL_H
#define QPMD_DATAPATH_TX_TUNNEL_H

#include "datapath/tx/nested.h"
#include "datapath/tx/parsed_tunnels.h"

/* Where an mbuf says that its headers start, in a frame that has gained `tag_size` bytes. */
struct header_offsets {
	uint32_t outer_l3, outer_l4, inner_l3, inner_l4;
};

static __rte_always_inline struct header_offsets header_offsets(const struct rte_mbuf *packet,
								uint32_t tag_size)
{
	const uint32_t outer_l3 = packet->outer_l2_len + tag_size,
		       outer_l4 = outer_l3 + packet->outer_l3_len,
		       inner_l3 = outer_l4 + packet->l2_len;

	return (struct header_offsets){outer_l3, outer_l4, inner_l3, inner_l3 + packet->l3_len};
}

/* All zero if the software parser is not needed. */
struct swp {
	struct swp_offsets offsets;
	uint8_t flags;
};

/* `flags` are MLX5_ETH_WQE_SWP_*. Returns whether the offsets fit into a WQE. */
static __rte_always_inline bool swp_set(struct swp *swp, struct header_offsets at, uint8_t flags)
{
	*swp = (struct swp){{flags & MLX5_ETH_WQE_SWP_OUTER_L4_UDP ? at.outer_l4 / 2 : 0,
			     at.outer_l3 / 2, at.inner_l4 / 2, at.inner_l3 / 2},
			    flags};
	return ((at.outer_l3 | at.outer_l4 | at.inner_l3 | at.inner_l4) & ~(2u * UINT8_MAX)) == 0;
}

/* The first byte of an IP header at offset `at`, or 0 if the packet ends before that. */
static __rte_always_inline uint8_t ip_start(const struct rte_mbuf *packet, uint32_t at)
{
	uint8_t copy;
	const uint8_t *first = likely(at < packet->data_len)
				       ? rte_pktmbuf_mtod_offset(packet, const uint8_t *, at)
			       : is_whole_chain(packet) ? rte_pktmbuf_read(packet, at, 1, &copy)
							: NULL;

	return first != NULL ? *first : 0;
}

/* DPDK requires the flag for this only together with an outer checksum. */
static __rte_always_inline uint8_t outer_ip_version(const struct rte_mbuf *packet)
{
	return ip_start(packet, packet->outer_l2_len) >> 4;
}

/* Whether the IP header at `at` has the mbuf's version, and for L4 checksums its `l3_len`. */
static __rte_always_inline bool has_inner_ip(const struct rte_mbuf *packet, uint32_t at)
{
	const uint64_t flags = packet->ol_flags;
	const uint8_t first = ip_start(packet, at);

	if (first >> 4 != (flags & RTE_MBUF_F_TX_IPV6 ? 6 : 4))
		return false;
	if (!(flags & RTE_MBUF_F_TX_L4_MASK))
		return true;
	return flags & RTE_MBUF_F_TX_IPV6 ? packet->l3_len >= sizeof(struct rte_ipv6_hdr)
					  : packet->l3_len == (first & RTE_IPV4_HDR_IHL_MASK) *
								      RTE_IPV4_IHL_MULTIPLIER;
}

/* For checksums, by the mbuf's flags and lengths. Returns whether those can be right. */
static inline bool swp_from_mbuf(struct swp *swp, const struct rte_mbuf *packet, uint32_t tag_size)
{
	const uint64_t flags = packet->ol_flags, l4 = flags & RTE_MBUF_F_TX_L4_MASK;
	const uint8_t outer = outer_ip_version(packet);
	struct header_offsets at = header_offsets(packet, tag_size);

	if (packet->outer_l2_len < RTE_ETHER_HDR_LEN || (outer != 4 && outer != 6) ||
	    packet->outer_l3_len < ip_header_size(outer) ||
	    !has_inner_ip(packet, at.inner_l3 - tag_size) || packet_is_nested(packet))
		return false;
	if (l4 == 0)
		at.inner_l4 = 0;
	return swp_set(swp, at,
		       (outer == 6 ? MLX5_ETH_WQE_SWP_OUTER_L3_IPV6 : 0) |
			       (tx_tunnel_of(flags)->protocol == IPPROTO_UDP
					? MLX5_ETH_WQE_SWP_OUTER_L4_UDP
					: 0) |
			       (flags & RTE_MBUF_F_TX_IPV6 ? MLX5_ETH_WQE_SWP_INNER_L3_IPV6 : 0) |
			       (l4 == RTE_MBUF_F_TX_UDP_CKSUM ? MLX5_ETH_WQE_SWP_INNER_L4_UDP : 0));
}

/*
 * How many of the leading packets have the first one's flags and lengths. With `needs_swp`, they
 * also give swp_from_mbuf() the same result.
 */
static inline uint32_t count_same_swp(const struct tx_ring *ring, struct rte_mbuf *const *packets,
				      uint32_t count, bool needs_swp)
{
	const uint64_t lengths =
		rte_mbuf_tx_offload(RTE_LEN2MASK(RTE_MBUF_L2_LEN_BITS, uint64_t),
				    RTE_LEN2MASK(RTE_MBUF_L3_LEN_BITS, uint64_t), 0, 0,
				    RTE_LEN2MASK(RTE_MBUF_OUTL3_LEN_BITS, uint64_t),
				    RTE_LEN2MASK(RTE_MBUF_OUTL2_LEN_BITS, uint64_t), 0);
	const struct header_offsets at = header_offsets(packets[0], 0);
	const uint8_t outer = outer_ip_version(packets[0]);
	uint32_t same = 1;

	for (count = RTE_MIN(count, (uint32_t)TX_BATCH); same < count; same++) {
		const struct rte_mbuf *packet = packets[same];

		if ((packet->ol_flags ^ packets[0]->ol_flags) & ring->offloads ||
		    (packet->tx_offload ^ packets[0]->tx_offload) & lengths)
			break;
		if (needs_swp &&
		    (packet->data_len <= at.inner_l3 ||
		     *rte_pktmbuf_mtod_offset(packet, const uint8_t *, at.outer_l3) >> 4 != outer ||
		     !has_inner_ip(packet, at.inner_l3) || packet_is_nested(packet)))
			break;
	}
	return same;
}

/* As net_mlx5 does, ask the software parser for no header checksum where it is told of IPv6. */
static __rte_always_inline uint8_t swp_cs_mask(uint8_t swp_flags)
{
	return ~((swp_flags & MLX5_ETH_WQE_SWP_OUTER_L3_IPV6 ? MLX5_ETH_WQE_L3_CSUM : 0) |
		 (swp_flags & MLX5_ETH_WQE_SWP_INNER_L3_IPV6 ? MLX5_ETH_WQE_L3_INNER_CSUM : 0));
}

/* Turns `cs_flags` for a plain packet into those for the inner headers of a tunnel. */
static __rte_always_inline uint8_t inner_cs_flags(uint8_t plain, uint64_t ol_flags)
{
	return plain / (MLX5_ETH_WQE_L3_CSUM / MLX5_ETH_WQE_L3_INNER_CSUM) |
	       (ol_flags & RTE_MBUF_F_TX_OUTER_IP_CKSUM ? MLX5_ETH_WQE_L3_CSUM : 0);
}

static __rte_always_inline uint8_t tunnel_cs_flags(uint64_t ol_flags)
{
	return inner_cs_flags(wqe_cs_flags(ol_flags), ol_flags);
}

/* Makes the checksums of the WQEs from WQEBB `first` on apply to the inner headers. */
static inline void move_checksums_inwards(struct tx_ring *ring, uint32_t first, struct swp swp)
{
	const uint64_t tunnel = ring->tunnel;

	while (first != ring->head.wqebbs) {
		struct send_wqe *wqe = tx_wqe(ring, first);

		wqe->cs_flags = inner_cs_flags(wqe->cs_flags, tunnel) & swp_cs_mask(swp.flags);
		wqe->swp_offsets = swp.offsets;
		wqe->swp_flags = swp.flags;
		first += wqe_wqebbs(wqe->ds);
	}
}

/*
 * Finishes a TSO WQE for the headers in `frame`. Returns false unless the mbuf's lengths agree with
 * those. It also refuses GTP-U, whose own length field the NIC would not correct.
 */
static __rte_always_inline bool finish_tunnel_tso(const struct tx_ring *ring, struct send_wqe *wqe,
						  const struct rte_mbuf *packet,
						  const uint8_t *frame, uint32_t tag_size)
{
	const struct header_offsets at = header_offsets(packet, tag_size);
	const int protocol = protocol_behind(frame + at.outer_l3, packet->outer_l3_len);
	struct swp swp;

	if (!has_ip_at(frame, at.outer_l3) || unlikely(protocol == NOT_IP) ||
	    unlikely(tx_tunnel_of(ring->tunnel)->type == QPMD_TUNNEL_GTPU) ||
	    !has_tcp_headers(packet, frame + at.inner_l3))
		return false;
	wqe->cs_flags =
		MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L3_INNER_CSUM | MLX5_ETH_WQE_L4_INNER_CSUM;
	if (unlikely(!ring->software_parser))
		return nic_finds_inner_ip(ring, protocol, frame + at.outer_l4, packet->l2_len);
	if (may_be_nested(protocol, packet->l2_len) &&
	    is_nested(protocol, frame + at.outer_l4, packet->l2_len))
		return false;
	if (unlikely(!swp_set(
		    &swp, at,
		    (frame[at.outer_l3] >> 4 == 6 ? MLX5_ETH_WQE_SWP_OUTER_L3_IPV6 : 0) |
			    (protocol == IPPROTO_UDP ? MLX5_ETH_WQE_SWP_OUTER_L4_UDP : 0) |
			    (frame[at.inner_l3] >> 4 == 6 ? MLX5_ETH_WQE_SWP_INNER_L3_IPV6 : 0))))
		return false;
	wqe->cs_flags &= swp_cs_mask(swp.flags);
	wqe->swp_offsets = swp.offsets;
	wqe->swp_flags = swp.flags;
	return true;
}

#endif
