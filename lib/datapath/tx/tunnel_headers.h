/* SPDX-License-Identifier: BSD-3-Clause */
/* The tunnels that an mbuf's flags can name, and how to recognise them in a frame. */
#ifndef QPMD_DATAPATH_TX_TUNNEL_HEADERS_H
#define QPMD_DATAPATH_TX_TUNNEL_HEADERS_H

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
	lane checked; /* behind the outer IP header, the bits that decide whether it is parsed */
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
	GRE_OPTIONS = GRE_HAS_CHECKSUM | GRE_HAS_KEY | GRE_HAS_SEQUENCE,
	GRE_PROTOCOL = offsetof(struct rte_gre_hdr, proto),
	GENEVE_PROTOCOL = offsetof(struct rte_geneve_hdr, proto),
	GPE_PROTOCOL = offsetof(struct rte_vxlan_gpe_hdr, proto)
};

static __rte_always_inline uint32_t gre_size(const uint8_t *gre)
{
	return sizeof(struct rte_gre_hdr) +
	       __builtin_popcount(load_be16(gre) & GRE_OPTIONS) * sizeof(rte_be32_t);
}

static __rte_always_inline uint32_t geneve_option_words(const uint8_t *udp)
{
	return udp[sizeof(struct rte_udp_hdr)] & GENEVE_OPTION_LENGTH >> CHAR_BIT;
}

static __rte_always_inline bool is_ethernet_or_ip(uint16_t ether_type)
{
	return ether_type == RTE_ETHER_TYPE_TEB || ether_type == RTE_ETHER_TYPE_IPV4 ||
	       ether_type == RTE_ETHER_TYPE_IPV6;
}

/* Whether `l4`, behind the outer IP header, has a tunnel's port and a payload that cards parse. */
static __rte_always_inline bool has_header(const struct tx_tunnel *tunnel,
					   const uint8_t l4[TUNNEL_START])
{
	const uint8_t *header = l4 + sizeof(struct rte_udp_hdr);

	if (tunnel->port != 0 && unlikely(load_be16(l4 + PORT_OFFSET) != tunnel->port))
		return false;
	switch (tunnel->type) {
	case QPMD_TUNNEL_GRE:
		return is_ethernet_or_ip(load_be16(l4 + GRE_PROTOCOL));
	case QPMD_TUNNEL_GENEVE:
		return is_ethernet_or_ip(load_be16(header + GENEVE_PROTOCOL));
	case QPMD_TUNNEL_VXLAN_GPE:
		return header[GPE_PROTOCOL] >= RTE_VXLAN_GPE_TYPE_IPV4 &&
		       header[GPE_PROTOCOL] <= RTE_VXLAN_GPE_TYPE_ETH;
	default:
		return true;
	}
}

/* The tunnel behind an IP header, if some card parses it, or else NULL. */
static inline const struct tx_tunnel *tunnel_at(int protocol, const uint8_t l4[TUNNEL_START])
{
	if (protocol == IPPROTO_IPV6)
		protocol = IPPROTO_IPIP;
	for (size_t i = 0; i < RTE_DIM(tx_tunnels); i++)
		if (tx_tunnels[i].protocol == protocol && tx_tunnels[i].type != QPMD_TUNNEL_NONE &&
		    has_header(&tx_tunnels[i], l4))
			return &tx_tunnels[i];
	return NULL;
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

/* What follows the outer IP header, by the frame alone. */
struct outer_l4 {
	int protocol;
	uint32_t offset;
	const uint8_t *header; /* NULL if it can be no tunnel */
};

static inline struct outer_l4 read_outer_l4(const struct rte_mbuf *packet,
					    uint8_t copy[TUNNEL_START])
{
	struct rte_net_hdr_lens lengths = {0};
	struct outer_l4 l4 = {outer_protocol(packet, &lengths)};

	l4.offset = lengths.l2_len + lengths.l3_len;
	if (l4.protocol != IPPROTO_NONE)
		l4.header = rte_pktmbuf_read(packet, l4.offset, TUNNEL_START, copy);
	return l4;
}

#endif
