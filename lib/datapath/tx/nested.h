/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tunnels within a tunnel. The software parser takes over only where the NIC's own finds no inner
 * IP header. So behind a tunnel that the NIC parses, no offload can reach a second one.
 */
#ifndef QPMD_DATAPATH_TX_NESTED_H
#define QPMD_DATAPATH_TX_NESTED_H

#include "datapath/tx/tunnel_headers.h"

/* Whether an mbuf's `l2_len` has room for the shortest tunnel and another IP header. */
static __rte_always_inline bool may_be_nested(int protocol, uint32_t l2_len)
{
	const size_t shortest = protocol == IPPROTO_UDP   ? RTE_ETHER_VXLAN_HLEN
				: protocol == IPPROTO_GRE ? sizeof(struct rte_gre_hdr)
							  : 0;

	return unlikely(l2_len >= shortest + sizeof(struct rte_ipv4_hdr));
}

/* From the outer IP header's end to the next one, without VLAN tags or GTP-U's extensions. */
static inline uint32_t tunnel_size(enum qpmd_tunnel type, const uint8_t l4[TUNNEL_START])
{
	const uint8_t *header = l4 + sizeof(struct rte_udp_hdr);
	uint32_t size = RTE_ETHER_VXLAN_HLEN;
	bool ethernet = type == QPMD_TUNNEL_VXLAN;

	if (type == QPMD_TUNNEL_IP) {
		size = 0;
	} else if (type == QPMD_TUNNEL_GRE) {
		size = gre_size(l4);
		ethernet = load_be16(l4 + GRE_PROTOCOL) == RTE_ETHER_TYPE_TEB;
	} else if (type == QPMD_TUNNEL_GENEVE) {
		size += geneve_option_words(l4) * sizeof(rte_be32_t);
		ethernet = load_be16(header + GENEVE_PROTOCOL) == RTE_ETHER_TYPE_TEB;
	} else if (type == QPMD_TUNNEL_VXLAN_GPE) {
		ethernet = header[GPE_PROTOCOL] == RTE_VXLAN_GPE_TYPE_ETH;
	}
	return size + (ethernet ? RTE_ETHER_HDR_LEN : 0);
}

/*
 * Whether `l4` starts a tunnel, and another IP header fits between that and `l2_len`. Any tunnel
 * that some card parses counts, because without DevX a card does not report them all.
 */
static __rte_noinline bool is_nested(int protocol, const uint8_t l4[TUNNEL_START], uint32_t l2_len)
{
	const struct tx_tunnel *tunnel = tunnel_at(protocol, l4);

	return tunnel != NULL &&
	       l2_len >= tunnel_size(tunnel->type, l4) + sizeof(struct rte_ipv4_hdr);
}

static __rte_noinline bool frame_is_nested(const struct rte_mbuf *packet)
{
	uint8_t copy[TUNNEL_START];
	const struct outer_l4 l4 = read_outer_l4(packet, copy);

	return l4.header != NULL && is_nested(l4.protocol, l4.header, packet->l2_len);
}

static __rte_always_inline bool packet_is_nested(const struct rte_mbuf *packet)
{
	return may_be_nested(tx_tunnel_of(packet->ol_flags)->protocol, packet->l2_len) &&
	       frame_is_nested(packet);
}

#endif
