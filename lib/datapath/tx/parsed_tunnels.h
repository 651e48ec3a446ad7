/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which packets the NIC's own parser sees as tunnels. The mbuf's flags alone do not tell, because
 * the NIC knows a UDP tunnel only by its standard port. In any other packet it would leave the
 * inner checksums as they are.
 */
#ifndef QPMD_DATAPATH_TX_PARSED_TUNNELS_H
#define QPMD_DATAPATH_TX_PARSED_TUNNELS_H

#include <rte_gre.h>
#include <rte_net.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "common/tunnel.h"
#include "datapath/tx/headers.h"
#include "datapath/tx/wqe.h"

#define TX_TUNNEL_INDEX(flags) \
	(((flags)&RTE_MBUF_F_TX_TUNNEL_MASK) >> __builtin_ctzll(RTE_MBUF_F_TX_TUNNEL_MASK))
#define TX_TUNNEL(name) [TX_TUNNEL_INDEX(RTE_MBUF_F_TX_TUNNEL_##name)]

static const struct tx_tunnel {
	uint8_t type;     /* enum qpmd_tunnel */
	uint8_t protocol; /* behind the outer IP header; IPPROTO_IPIP stands for IPv6 too */
	uint16_t port;
} tx_tunnels[TX_TUNNEL_INDEX(RTE_MBUF_F_TX_TUNNEL_MASK) + 1] = {
	TX_TUNNEL(VXLAN) = {QPMD_TUNNEL_VXLAN, IPPROTO_UDP, UDP_PORT_VXLAN},
	TX_TUNNEL(VXLAN_GPE) = {QPMD_TUNNEL_VXLAN_GPE, IPPROTO_UDP, UDP_PORT_VXLAN_GPE},
	TX_TUNNEL(GENEVE) = {QPMD_TUNNEL_GENEVE, IPPROTO_UDP, UDP_PORT_GENEVE},
	TX_TUNNEL(GTP) = {QPMD_TUNNEL_GTPU, IPPROTO_UDP, UDP_PORT_GTPU},
	TX_TUNNEL(GRE) = {QPMD_TUNNEL_GRE, IPPROTO_GRE},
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
	/* To the first byte of Geneve, which gives the length of its options. */
	PORT_TO_GENEVE = sizeof(struct rte_udp_hdr) - PORT_OFFSET,
	SHORT_GENEVE_OPTIONS = 14 /* in words of four bytes */
};

static inline bool nic_knows(const struct tx_ring *ring, const struct tx_tunnel *tunnel)
{
	return ring->parsed_tunnels & 1u << tunnel->type;
}

/*
 * Whether the NIC finds the batch's tunnel behind an IP header, or any tunnel if the batch names
 * none. `port` counts only in UDP.
 */
static inline bool nic_parses(const struct tx_ring *ring, int protocol, uint16_t port)
{
	const size_t named = TX_TUNNEL_INDEX(ring->tunnel),
		     last = named != 0 ? named : RTE_DIM(tx_tunnels) - 1;

	if (protocol == IPPROTO_IPV6)
		protocol = IPPROTO_IPIP;
	for (const struct tx_tunnel *tunnel = &tx_tunnels[named]; tunnel <= &tx_tunnels[last];
	     tunnel++)
		if (nic_knows(ring, tunnel) && tunnel->protocol == protocol &&
		    (protocol != IPPROTO_UDP || tunnel->port == port))
			return true;
	return false;
}

/*
 * Whether the NIC's own parser gets through VXLAN or GRE to an IP header. `header` follows the
 * outer IP header, and the inner one is `size` bytes on.
 */
static inline bool nic_finds_inner_ip(const struct tx_ring *ring, int protocol,
				      const uint8_t *header, uint32_t size)
{
	const uint16_t gre_flags = load_be16(header),
		       gre_protocol = load_be16(header + sizeof(gre_flags)),
		       port = load_be16(header + PORT_OFFSET);
	const uint32_t gre_size =
		sizeof(struct rte_gre_hdr) + __builtin_popcount(gre_flags) * sizeof(rte_be32_t);

	if (!nic_parses(ring, protocol, port))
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

static __rte_always_inline size_t port_offset(const struct rte_mbuf *packet)
{
	return packet->outer_l2_len + packet->outer_l3_len + PORT_OFFSET;
}

/*
 * How many of the leading packets have the first one's outer lengths, and the port at `offset`.
 * With `long_enough`, the caller knows that each first mbuf reaches past the port.
 */
static __rte_always_inline size_t count_with_port(struct rte_mbuf *const *packets, size_t count,
						  size_t offset, rte_be16_t port,
						  const bool long_enough)
{
	const uint16_t lengths = outer_lengths(packets[0]), last_byte = offset + 1;
	size_t i = 0;

	while (i < count && likely(outer_lengths(packets[i]) == lengths) &&
	       (long_enough || likely(packets[i]->data_len > last_byte)) &&
	       likely(*rte_pktmbuf_mtod_offset(packets[i], const odd_uint16 *, offset) == port))
		i++;
	return i;
}

static __rte_always_inline bool parses_geneve_options(const struct tx_ring *ring,
						      uint8_t first_byte)
{
	return ring->long_geneve_options ||
	       (first_byte & GENEVE_OPTION_LENGTH >> CHAR_BIT) <= SHORT_GENEVE_OPTIONS;
}

/* How many of the leading packets have Geneve's port at `offset`, and options the NIC parses. */
static __rte_noinline size_t count_parsed_geneve(const struct tx_ring *ring,
						 struct rte_mbuf *const *packets, size_t count,
						 size_t offset)
{
	const size_t at = offset + PORT_TO_GENEVE;
	size_t i = 0;

	count = count_with_port(packets, count, offset, RTE_BE16(UDP_PORT_GENEVE), false);
	while (i < count && packets[i]->data_len > at &&
	       parses_geneve_options(ring,
				     *rte_pktmbuf_mtod_offset(packets[i], const uint8_t *, at)))
		i++;
	return i;
}

static __rte_always_inline size_t count_parsed_at(const struct tx_ring *ring,
						  struct rte_mbuf *const *packets, size_t count,
						  size_t offset, uint16_t port,
						  const bool long_enough)
{
	return unlikely(port == UDP_PORT_GENEVE)
		       ? count_parsed_geneve(ring, packets, count, offset)
		       : count_with_port(packets, count, offset, rte_cpu_to_be_16(port),
					 long_enough);
}

/* How many of the leading packets the NIC parses, if their flags and outer lengths are right. */
static __rte_always_inline size_t count_parsed_as_named(const struct tx_ring *ring,
							const struct tx_tunnel *named,
							struct rte_mbuf *const *packets,
							size_t count, const bool long_enough)
{
	if (unlikely(!nic_knows(ring, named)))
		return 0;
	if (unlikely(named->port == 0))
		return count;
	return count_parsed_at(ring, packets, count, port_offset(packets[0]), named->port,
			       long_enough);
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
	const uint32_t offset = lengths.l2_len + lengths.l3_len + PORT_OFFSET;
	uint8_t copy[PORT_TO_GENEVE + 1];
	const uint8_t *from_port;
	uint16_t port;

	if (protocol != IPPROTO_UDP)
		return nic_parses(ring, protocol, 0);
	from_port = rte_pktmbuf_read(packets[0], offset, sizeof(copy), copy);
	if (from_port == NULL)
		return 0;
	port = load_be16(from_port);
	if (!nic_parses(ring, IPPROTO_UDP, port) ||
	    (port == UDP_PORT_GENEVE && !parses_geneve_options(ring, from_port[PORT_TO_GENEVE])))
		return 0;
	/* The first packet's port may lie in a later mbuf. */
	count = count_parsed_at(ring, packets, count, offset, port, false);
	return RTE_MAX(count, (size_t)1);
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
		more = count_parsed_as_named(ring, named, packets + parsed, count - parsed, false);
		if (unlikely(more == 0))
			more = count_parsed_by_frame(ring, packets + parsed, count - parsed);
		parsed += more;
	} while (unlikely(parsed < count) && more != 0 &&
		 is_in_tunnel_batch(ring, packets[parsed]));
	return parsed;
}

#endif
