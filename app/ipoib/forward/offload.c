/* SPDX-License-Identifier: BSD-3-Clause */
#include "offload.h"

#include <rte_net.h>

static uint64_t checksum_state(const struct datagram *datagram)
{
	return datagram->packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;
}

/* Sets the mbuf's header lengths, which takes IPv6 extensions into account. */
static uint32_t find_transport(struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths = {0};
	const uint32_t type = rte_net_get_ptype(
		packet, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);

	packet->l2_len = lengths.l2_len;
	packet->l3_len = lengths.l3_len;
	packet->l4_len = lengths.l4_len;
	return lengths.l2_len + lengths.l3_len + lengths.l4_len <= packet->data_len
		       ? type & RTE_PTYPE_L4_MASK
		       : RTE_PTYPE_UNKNOWN;
}

static unaligned_uint16_t *checksum_field(struct rte_mbuf *packet, uint32_t transport)
{
	const size_t offset = transport == RTE_PTYPE_L4_TCP
				      ? offsetof(struct rte_tcp_hdr, cksum)
				      : offsetof(struct rte_udp_hdr, dgram_cksum);

	return rte_pktmbuf_mtod_offset(packet, unaligned_uint16_t *,
				       packet->l2_len + packet->l3_len + offset);
}

uint32_t offload_wire_length(const struct datagram *datagram)
{
	struct rte_mbuf *packet = datagram->packet;

	if (!offload_is_merged(datagram) || find_transport(packet) != RTE_PTYPE_L4_TCP)
		return datagram->length;
	return RTE_MIN(datagram->length,
		       (uint32_t)(packet->l3_len + packet->l4_len + packet->tso_segsz));
}

static uint64_t checksum_request(bool v4, uint32_t transport)
{
	return (v4 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6) |
	       (transport == RTE_PTYPE_L4_TCP ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
}

/*
 * virtio can only mark a checksum as good by passing it as partial, which means the sum of the
 * pseudo-header. DPDK cannot compute that sum if there are IPv6 extension headers.
 */
static void make_partial(struct rte_mbuf *packet, bool v4, uint32_t transport)
{
	const void *ip = rte_pktmbuf_mtod_offset(packet, void *, RTE_ETHER_HDR_LEN);

	*checksum_field(packet, transport) =
		v4 ? rte_ipv4_phdr_cksum(ip, 0) : rte_ipv6_phdr_cksum(ip, 0);
	packet->ol_flags |= checksum_request(v4, transport);
}

bool offload_translate_plain(struct rte_mbuf *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	const bool v4 = ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
	const struct rte_ipv4_hdr *ip4 = (const void *)(ether + 1);
	const struct rte_ipv6_hdr *ip6 = (const void *)(ether + 1);
	const uint8_t protocol = v4 ? ip4->next_proto_id : ip6->proto;
	const uint32_t l3_len = v4 ? sizeof(*ip4) : sizeof(*ip6);
	const uint32_t l4_len =
		protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr);

	if ((packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) != RTE_MBUF_F_RX_L4_CKSUM_GOOD)
		return true;
	if ((protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) ||
	    sizeof(*ether) + l3_len + l4_len > packet->data_len ||
	    (v4 && (ip4->version_ihl != RTE_IPV4_VHL_DEF ||
		    ip4->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG))))
		return false;
	packet->tx_offload = rte_mbuf_tx_offload(sizeof(*ether), l3_len, l4_len, 0, 0, 0, 0);
	make_partial(packet, v4, protocol == IPPROTO_TCP ? RTE_PTYPE_L4_TCP : RTE_PTYPE_L4_UDP);
	return true;
}

void offload_translate(const struct datagram *datagram, enum side to)
{
	struct rte_mbuf *packet = datagram->packet;
	uint32_t transport;

	if (checksum_state(datagram) !=
	    (to == FABRIC ? RTE_MBUF_F_RX_L4_CKSUM_NONE : RTE_MBUF_F_RX_L4_CKSUM_GOOD))
		return;
	transport = find_transport(packet);
	if (transport != RTE_PTYPE_L4_TCP && transport != RTE_PTYPE_L4_UDP)
		return;
	if (to == PEER) {
		if (packet->l3_len == datagram->header_length)
			make_partial(packet, datagram->v4 != NULL, transport);
		return;
	}
	packet->ol_flags |= checksum_request(datagram->v4 != NULL, transport);
	if (offload_is_merged(datagram))
		packet->ol_flags |=
			RTE_MBUF_F_TX_TCP_SEG | (datagram->v4 != NULL ? RTE_MBUF_F_TX_IP_CKSUM : 0);
}

void offload_finish(const struct datagram *datagram)
{
	struct rte_mbuf *packet = datagram->packet;
	uint32_t transport;

	if (checksum_state(datagram) != RTE_MBUF_F_RX_L4_CKSUM_NONE)
		return;
	transport = find_transport(packet);
	if (transport != RTE_PTYPE_L4_TCP && transport != RTE_PTYPE_L4_UDP)
		return;
	*checksum_field(packet, transport) = 0;
	*checksum_field(packet, transport) =
		rte_ipv4_udptcp_cksum_mbuf(packet, datagram->v4, packet->l2_len + packet->l3_len);
}
