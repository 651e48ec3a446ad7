/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which packets the NIC's own parser sees as tunnels. The mbuf's flags alone do not tell, because
 * the NIC knows a UDP tunnel only by its standard port, and parses only Ethernet and IP in a
 * tunnel. In any other packet it would leave the inner checksums as they are.
 */
#ifndef QPMD_DATAPATH_TX_PARSED_TUNNELS_H
#define QPMD_DATAPATH_TX_PARSED_TUNNELS_H

#include "datapath/tx/tunnel_headers.h"

enum {
	SHORT_GENEVE_OPTIONS = 14 /* in words of four bytes */
};

static inline bool nic_knows(const struct tx_ring *ring, const struct tx_tunnel *tunnel)
{
	return ring->parsed_tunnels & 1u << tunnel->type;
}

static __rte_always_inline bool parses_options(const struct tx_ring *ring,
					       const struct tx_tunnel *tunnel,
					       const uint8_t l4[TUNNEL_START])
{
	return tunnel->type != QPMD_TUNNEL_GENEVE || ring->long_geneve_options ||
	       geneve_option_words(l4) <= SHORT_GENEVE_OPTIONS;
}

/* Like tunnel_at(), if this NIC parses the tunnel, and the batch names either that one or none. */
static inline const struct tx_tunnel *parsed_tunnel(const struct tx_ring *ring, int protocol,
						    const uint8_t l4[TUNNEL_START])
{
	const struct tx_tunnel *tunnel = tunnel_at(protocol, l4),
			       *named = tx_tunnel_of(ring->tunnel);

	if (tunnel == NULL || !nic_knows(ring, tunnel) || !parses_options(ring, tunnel, l4))
		return NULL;
	return named == tunnel || named == tx_tunnel_of(0) ? tunnel : NULL;
}

/*
 * Whether the NIC's own parser gets through VXLAN or GRE to an IP header. `l4` follows the
 * outer IP header, and the inner one is `size` bytes on.
 */
static inline bool nic_finds_inner_ip(const struct tx_ring *ring, int protocol, const uint8_t *l4,
				      uint32_t size)
{
	const struct tx_tunnel *tunnel = parsed_tunnel(ring, protocol, l4);
	const uint16_t gre_protocol = load_be16(l4 + GRE_PROTOCOL);

	if (tunnel == NULL)
		return false;
	if (tunnel->type == QPMD_TUNNEL_VXLAN)
		return has_ip_at(l4 + RTE_ETHER_VXLAN_HLEN, size - RTE_ETHER_VXLAN_HLEN);
	if (tunnel->type != QPMD_TUNNEL_GRE || load_be16(l4) & ~GRE_OPTIONS)
		return false;
	return gre_protocol == RTE_ETHER_TYPE_TEB
		       ? has_ip_at(l4 + gre_size(l4), size - gre_size(l4))
		       : size == gre_size(l4) && gre_protocol == ip_ether_type(l4[size] >> 4);
}

typedef uint16_t odd_uint16 __attribute__((aligned(1), may_alias));

/* Both outer lengths, in one load. */
static __rte_always_inline uint16_t outer_lengths(const struct rte_mbuf *packet)
{
	static_assert(RTE_MBUF_OUTL3_LEN_OFS == 40 &&
			      RTE_MBUF_OUTL2_LEN_OFS + RTE_MBUF_OUTL2_LEN_BITS == 56,
		      "they fill two bytes");
	return *(const odd_uint16 *)((const uint8_t *)&packet->tx_offload +
				     RTE_MBUF_OUTL3_LEN_OFS / CHAR_BIT);
}

static __rte_always_inline size_t outer_l4_offset(const struct rte_mbuf *packet)
{
	return packet->outer_l2_len + packet->outer_l3_len;
}

/* Whether the NIC parses a packet, if its flags and outer lengths are right. */
static __rte_always_inline bool parses_as_named(const struct tx_ring *ring,
						const struct tx_tunnel *named,
						const struct rte_mbuf *packet)
{
	const size_t offset = outer_l4_offset(packet);
	const uint8_t *l4 = rte_pktmbuf_mtod_offset(packet, const uint8_t *, offset);

	if (unlikely(!nic_knows(ring, named)))
		return false;
	return unlikely(named->type == QPMD_TUNNEL_IP) ||
	       (likely(packet->data_len >= offset + TUNNEL_START) && has_header(named, l4) &&
		parses_options(ring, named, l4));
}

static __rte_always_inline lane tunnel_lane(const struct rte_mbuf *packet, size_t l4)
{
	return lane_at(rte_pktmbuf_mtod(packet, const void *), l4);
}

/*
 * How many of the leading packets have the first one's outer lengths, and its `checked` bits from
 * offset `l4` on. The first packet must have those bits in its first mbuf.
 */
static __rte_noinline size_t count_like_first(const struct tx_tunnel *tunnel,
					      struct rte_mbuf *const *packets, size_t count,
					      size_t l4)
{
	const uint16_t lengths = outer_lengths(packets[0]), end = l4 + TUNNEL_START;
	size_t i = 1;

	if (unlikely(tunnel->type == QPMD_TUNNEL_IP))
		return count;
	for (const lane first = tunnel_lane(packets[0], l4), checked = tunnel->checked; i < count;
	     i++)
		if (unlikely(outer_lengths(packets[i]) != lengths) ||
		    unlikely(packets[i]->data_len < end) ||
		    unlikely(lane_any(tunnel_lane(packets[i], l4) ^ first, checked)))
			break;
	return i;
}

/* Quicker than count_like_first(), for packets that are known to be long enough. */
static __rte_always_inline bool all_like_first(const struct tx_tunnel *tunnel,
					       struct rte_mbuf *const *packets, size_t count,
					       size_t l4)
{
	const uint16_t lengths = outer_lengths(packets[0]);
	const lane first = tunnel_lane(packets[0], l4);
	lane difference = {0};

	for (size_t i = 1; i < count; i++) {
		if (unlikely(outer_lengths(packets[i]) != lengths))
			return false;
		difference |= tunnel_lane(packets[i], l4) ^ first;
	}
	return !lane_any(difference, tunnel->checked);
}

static __rte_always_inline size_t count_parsed_as_named(const struct tx_ring *ring,
							const struct tx_tunnel *named,
							struct rte_mbuf *const *packets,
							size_t count)
{
	if (unlikely(!parses_as_named(ring, named, packets[0])))
		return 0;
	return count == 1 ? 1
			  : count_like_first(named, packets, count, outer_l4_offset(packets[0]));
}

/* Reads the first frame's own headers, for mbufs that lack the tunnel's name or outer lengths. */
static __rte_noinline size_t count_parsed_by_frame(const struct tx_ring *ring,
						   struct rte_mbuf *const *packets, size_t count)
{
	uint8_t copy[TUNNEL_START];
	const struct outer_l4 l4 = read_outer_l4(packets[0], copy);
	const struct tx_tunnel *tunnel =
		l4.header != NULL ? parsed_tunnel(ring, l4.protocol, l4.header) : NULL;

	if (tunnel == NULL)
		return 0;
	/* Only a port or the flags can tell that the next packets are in the same tunnel. */
	if (tunnel->port == 0 && TX_TUNNEL_INDEX(ring->tunnel) == 0)
		return 1;
	return packets[0]->data_len >= l4.offset + TUNNEL_START
		       ? count_like_first(tunnel, packets, count, l4.offset)
		       : 1;
}

/* Whether a packet has the tunnel flags of the batch, and no TSO. */
static __rte_always_inline bool is_in_tunnel_batch(const struct tx_ring *ring,
						   const struct rte_mbuf *packet)
{
	return (packet->ol_flags & ring->offloads & (TX_TUNNEL_FLAGS | RTE_MBUF_F_TX_TCP_SEG)) ==
	       ring->tunnel;
}

/* How many of the leading packets of a tunnel's batch the NIC parses. */
static __rte_always_inline uint32_t count_parsed(const struct tx_ring *ring,
						 struct rte_mbuf *const *packets, uint32_t count)
{
	const struct tx_tunnel *named = tx_tunnel_of(ring->tunnel);
	size_t parsed = 0, more;

	if (TX_TUNNEL_INDEX(ring->tunnel) != 0 && !nic_knows(ring, named))
		return 0;
	do {
		more = count_parsed_as_named(ring, named, packets + parsed, count - parsed);
		if (unlikely(more == 0))
			more = count_parsed_by_frame(ring, packets + parsed, count - parsed);
		parsed += more;
	} while (unlikely(parsed < count) && more != 0 &&
		 is_in_tunnel_batch(ring, packets[parsed]));
	return parsed;
}

#endif
