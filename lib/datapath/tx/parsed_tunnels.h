/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which packets the NIC's own parser sees as tunnels. The mbuf's flags alone do not tell, because
 * the NIC knows a UDP tunnel only by its standard port, and parses only Ethernet and IP in a
 * tunnel. In any other packet it would leave the inner checksums as they are.
 */
#ifndef QPMD_DATAPATH_TX_PARSED_TUNNELS_H
#define QPMD_DATAPATH_TX_PARSED_TUNNELS_H

#include <rte_geneve.h>
#include <rte_gre.h>
#include <rte_net.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "common/tunnel.h"
#include "datapath/lane.h"
#include "datapath/tx/headers.h"
#include "datapath/tx/wqe.h"

#define TX_TUNNEL_INDEX(flags) \
	(((flags)&RTE_MBUF_F_TX_TUNNEL_MASK) >> __builtin_ctzll(RTE_MBUF_F_TX_TUNNEL_MASK))
#define TX_TUNNEL(name) [TX_TUNNEL_INDEX(RTE_MBUF_F_TX_TUNNEL_##name)]

#define PORT_BITS   RTE_BE64(0x0000ffff00000000) /* GRE has its protocol there */
#define GPE_BITS    RTE_BE64(0x000000ff00000000) /* the next protocol */
#define GENEVE_BITS RTE_BE64(0x3f00ffff00000000) /* the options' length, and the protocol */

static const struct tx_tunnel {
	uint8_t type;     /* enum qpmd_tunnel */
	uint8_t protocol; /* behind the outer IP header; IPPROTO_IPIP stands for IPv6 too */
	uint16_t port;
	lane checked; /* behind the outer IP header, the bits that parses_header() reads */
} tx_tunnels[TX_TUNNEL_INDEX(RTE_MBUF_F_TX_TUNNEL_MASK) + 1] = {
	TX_TUNNEL(VXLAN) = {QPMD_TUNNEL_VXLAN, IPPROTO_UDP, UDP_PORT_VXLAN, {PORT_BITS}},
	TX_TUNNEL(VXLAN_GPE) = {QPMD_TUNNEL_VXLAN_GPE,
				IPPROTO_UDP,
				UDP_PORT_VXLAN_GPE,
				{PORT_BITS, GPE_BITS}},
	TX_TUNNEL(GENEVE) = {QPMD_TUNNEL_GENEVE,
			     IPPROTO_UDP,
			     UDP_PORT_GENEVE,
			     {PORT_BITS, GENEVE_BITS}},
	TX_TUNNEL(GTP) = {QPMD_TUNNEL_GTPU, IPPROTO_UDP, UDP_PORT_GTPU, {PORT_BITS}},
	TX_TUNNEL(GRE) = {QPMD_TUNNEL_GRE, IPPROTO_GRE, 0, {PORT_BITS}},
	TX_TUNNEL(IPIP) = {QPMD_TUNNEL_IP, IPPROTO_IPIP},
	TX_TUNNEL(MPLSINUDP) = {.protocol = IPPROTO_UDP},
	TX_TUNNEL(UDP) = {.protocol = IPPROTO_UDP},
};

static inline const struct tx_tunnel *tx_tunnel_of(uint64_t flags)
{
	return &tx_tunnels[TX_TUNNEL_INDEX(flags)];
}

enum {
	PORT_OFFSET = offsetof(struct rte_udp_hdr, dst_port),
	TUNNEL_START = sizeof(lane), /* the bytes behind an outer IP header that are read */
	GRE_PROTOCOL = offsetof(struct rte_gre_hdr, proto),
	GENEVE_PROTOCOL = offsetof(struct rte_geneve_hdr, proto),
	GPE_PROTOCOL = offsetof(struct rte_vxlan_gpe_hdr, proto),
	SHORT_GENEVE_OPTIONS = 14 /* in words of four bytes */
};

static inline bool nic_knows(const struct tx_ring *ring, const struct tx_tunnel *tunnel)
{
	return ring->parsed_tunnels & 1u << tunnel->type;
}

/*
 * The tunnel that the NIC finds behind an IP header, or NULL. If the batch names a tunnel, only
 * that one counts. `port` counts only in UDP.
 */
static inline const struct tx_tunnel *parsed_tunnel(const struct tx_ring *ring, int protocol,
						    uint16_t port)
{
	const size_t named = TX_TUNNEL_INDEX(ring->tunnel),
		     last = named != 0 ? named : RTE_DIM(tx_tunnels) - 1;

	if (protocol == IPPROTO_IPV6)
		protocol = IPPROTO_IPIP;
	for (const struct tx_tunnel *tunnel = &tx_tunnels[named]; tunnel <= &tx_tunnels[last];
	     tunnel++)
		if (nic_knows(ring, tunnel) && tunnel->protocol == protocol &&
		    (protocol != IPPROTO_UDP || tunnel->port == port))
			return tunnel;
	return NULL;
}

/*
 * Whether the NIC's own parser gets through VXLAN or GRE to an IP header. `header` follows the
 * outer IP header, and the inner one is `size` bytes on.
 */
static inline bool nic_finds_inner_ip(const struct tx_ring *ring, int protocol,
				      const uint8_t *header, uint32_t size)
{
	const uint16_t gre_flags = load_be16(header),
		       gre_protocol = load_be16(header + GRE_PROTOCOL),
		       port = load_be16(header + PORT_OFFSET);
	const uint32_t gre_size =
		sizeof(struct rte_gre_hdr) + __builtin_popcount(gre_flags) * sizeof(rte_be32_t);

	if (parsed_tunnel(ring, protocol, port) == NULL)
		return false;
	if (protocol == IPPROTO_UDP)
		return port == UDP_PORT_VXLAN &&
		       has_ip_at(header + RTE_ETHER_VXLAN_HLEN, size - RTE_ETHER_VXLAN_HLEN);
	if (protocol != IPPROTO_GRE ||
	    gre_flags & ~(GRE_HAS_CHECKSUM | GRE_HAS_KEY | GRE_HAS_SEQUENCE))
		return false;
	return gre_protocol == RTE_ETHER_TYPE_TEB
		       ? has_ip_at(header + gre_size, size - gre_size)
		       : size == gre_size && gre_protocol == ip_ether_type(header[size] >> 4);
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

static __rte_always_inline bool is_ethernet_or_ip(uint16_t ether_type)
{
	return ether_type == RTE_ETHER_TYPE_TEB || ether_type == RTE_ETHER_TYPE_IPV4 ||
	       ether_type == RTE_ETHER_TYPE_IPV6;
}

/* Whether the NIC gets through a tunnel's header. `l4` follows the outer IP header. */
static __rte_always_inline bool parses_header(const struct tx_ring *ring,
					      const struct tx_tunnel *tunnel,
					      const uint8_t l4[TUNNEL_START])
{
	const uint8_t *header = l4 + sizeof(struct rte_udp_hdr);

	if (tunnel->port != 0 && unlikely(load_be16(l4 + PORT_OFFSET) != tunnel->port))
		return false;
	switch (tunnel->type) {
	case QPMD_TUNNEL_GRE:
		return is_ethernet_or_ip(load_be16(l4 + GRE_PROTOCOL));
	case QPMD_TUNNEL_GENEVE:
		return is_ethernet_or_ip(load_be16(header + GENEVE_PROTOCOL)) &&
		       (ring->long_geneve_options ||
			(header[0] & GENEVE_OPTION_LENGTH >> CHAR_BIT) <= SHORT_GENEVE_OPTIONS);
	case QPMD_TUNNEL_VXLAN_GPE:
		return header[GPE_PROTOCOL] >= RTE_VXLAN_GPE_TYPE_IPV4 &&
		       header[GPE_PROTOCOL] <= RTE_VXLAN_GPE_TYPE_ETH;
	default:
		return true;
	}
}

/* Whether the NIC parses a packet, if its flags and outer lengths are right. */
static __rte_always_inline bool parses_as_named(const struct tx_ring *ring,
						const struct tx_tunnel *named,
						const struct rte_mbuf *packet)
{
	const size_t l4 = outer_l4_offset(packet);

	return likely(nic_knows(ring, named)) &&
	       (unlikely(named->type == QPMD_TUNNEL_IP) ||
		(likely(packet->data_len >= l4 + TUNNEL_START) &&
		 parses_header(ring, named, rte_pktmbuf_mtod_offset(packet, const uint8_t *, l4))));
}

static __rte_always_inline lane tunnel_lane(const struct rte_mbuf *packet, size_t l4)
{
	return lane_at(rte_pktmbuf_mtod(packet, const void *), l4);
}

/*
 * How many of the leading packets have the first one's outer lengths, and its `checked` bits from
 * offset `l4` on. The first packet must have those bits in its first mbuf.
 */
static __rte_always_inline size_t count_like_first(const struct tx_tunnel *tunnel,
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
	return likely(parses_as_named(ring, named, packets[0]))
		       ? count_like_first(named, packets, count, outer_l4_offset(packets[0]))
		       : 0;
}

static inline int outer_protocol(const struct rte_mbuf *packet, struct rte_net_hdr_lens *lengths)
{
	const uint32_t layers = RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK;
	uint32_t tunnel;

	if (!is_whole_chain(packet))
		return IPPROTO_NONE;
	/* This comes first, because newer releases of that parser report tunnels in UDP too. */
	if ((rte_net_get_ptype(packet, lengths, layers) & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP)
		return IPPROTO_UDP;
	tunnel = rte_net_get_ptype(packet, lengths, layers | RTE_PTYPE_TUNNEL_MASK) &
		 RTE_PTYPE_TUNNEL_MASK;
	if (tunnel == RTE_PTYPE_TUNNEL_GRE || tunnel == RTE_PTYPE_TUNNEL_NVGRE)
		return IPPROTO_GRE;
	return tunnel == RTE_PTYPE_TUNNEL_IP ? IPPROTO_IPIP : IPPROTO_NONE;
}

/* Reads the first frame's own headers, for mbufs that lack the tunnel's name or outer lengths. */
static __rte_noinline size_t count_parsed_by_frame(const struct tx_ring *ring,
						   struct rte_mbuf *const *packets, size_t count)
{
	struct rte_net_hdr_lens lengths = {0};
	const int protocol = outer_protocol(packets[0], &lengths);
	const uint32_t l4 = lengths.l2_len + lengths.l3_len;
	uint8_t copy[TUNNEL_START];
	const uint8_t *header = protocol != IPPROTO_NONE
					? rte_pktmbuf_read(packets[0], l4, sizeof(copy), copy)
					: NULL;
	const struct tx_tunnel *tunnel =
		header != NULL ? parsed_tunnel(ring, protocol, load_be16(header + PORT_OFFSET))
			       : NULL;

	if (tunnel == NULL || !parses_header(ring, tunnel, header))
		return 0;
	/* Only a port or the flags can tell that the next packets are in the same tunnel. */
	if (tunnel->port == 0 && TX_TUNNEL_INDEX(ring->tunnel) == 0)
		return 1;
	return packets[0]->data_len >= l4 + TUNNEL_START
		       ? count_like_first(tunnel, packets, count, l4)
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
