/* SPDX-License-Identifier: BSD-3-Clause */
/* The generator's frames, and what their numbers tell of loss and order. */
#ifndef QPMD_LIVE_FRAME_H
#define QPMD_LIVE_FRAME_H

#include <stdbool.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "common/ip.h"

enum {
	FRAME_MAGIC = 0x7162,
	/* This many bytes hold any frame up to the end of its stamp, or an ARP or ND message. */
	FRAME_LONGEST_START = 96,
	ORDER_WINDOW = 64
};

/* The start of the UDP payload, which just fits the shortest frame. The rest is zeros. */
struct stamp {
	rte_be16_t magic;
	rte_le16_t trial, flow;
	rte_le32_t number;  /* within the flow, from 0 */
	rte_le64_t sent_at; /* by the generator's TSC */
} __attribute__((packed, aligned(2)));

static inline unsigned int frame_link_length(bool tagged)
{
	return RTE_ETHER_HDR_LEN + (tagged ? RTE_VLAN_HLEN : 0);
}

/* The length of a frame that ends with its stamp. */
static inline unsigned int frame_least_length(bool tagged, uint8_t version)
{
	return frame_link_length(tagged) + ip_header_size(version) + sizeof(struct rte_udp_hdr) +
	       sizeof(struct stamp);
}

/* A `tci` of 0 is no tag. Returns where the payload goes. */
static inline void *frame_write_link(void *frame, const struct rte_ether_addr *to,
				     const struct rte_ether_addr *from, uint16_t tci, uint16_t type)
{
	struct rte_ether_hdr *ether = frame;
	struct rte_vlan_hdr *tag = (struct rte_vlan_hdr *)(ether + 1);

	*ether = (struct rte_ether_hdr){*to, *from,
					rte_cpu_to_be_16(tci != 0 ? RTE_ETHER_TYPE_VLAN : type)};
	if (tci == 0)
		return tag;
	*tag = (struct rte_vlan_hdr){rte_cpu_to_be_16(tci), rte_cpu_to_be_16(type)};
	return tag + 1;
}

static inline bool frame_is_tagged(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *)->ether_type ==
	       RTE_BE16(RTE_ETHER_TYPE_VLAN);
}

/* What follows the Ethernet header and any VLAN tag. */
static inline void *frame_payload(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod_offset(packet, void *, frame_link_length(frame_is_tagged(packet)));
}

static inline rte_be16_t frame_ether_type(const struct rte_mbuf *packet)
{
	return ((const rte_be16_t *)frame_payload(packet))[-1];
}

/* NULL unless the packet is a generator's, and whole. */
static inline struct stamp *frame_stamp(const struct rte_mbuf *packet)
{
	const struct rte_ipv4_hdr *ipv4 = frame_payload(packet);
	const struct rte_ipv6_hdr *ipv6 = frame_payload(packet);
	const rte_be16_t type = frame_ether_type(packet);
	struct rte_udp_hdr *udp;
	struct stamp *stamp;
	size_t offset;

	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4) && ipv4->next_proto_id == IPPROTO_UDP)
		udp = RTE_PTR_ADD(ipv4, sizeof(*ipv4));
	else if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6) && ipv6->proto == IPPROTO_UDP)
		udp = RTE_PTR_ADD(ipv6, sizeof(*ipv6));
	else
		return NULL;
	stamp = (struct stamp *)(udp + 1);
	offset = RTE_PTR_DIFF(udp, rte_pktmbuf_mtod(packet, void *));
	return packet->data_len >= offset + sizeof(*udp) + sizeof(*stamp) &&
			       stamp->magic == RTE_BE16(FRAME_MAGIC) &&
			       packet->pkt_len >= offset + rte_be_to_cpu_16(udp->dgram_len)
		       ? stamp
		       : NULL;
}

/* Exchanges the `size` bytes at `pair` with those that follow them. */
static __rte_always_inline void frame_swap(void *pair, size_t size)
{
	uint8_t first[sizeof(struct in6_addr)];

	memcpy(first, pair, size);
	memcpy(pair, RTE_PTR_ADD(pair, size), size);
	memcpy(RTE_PTR_ADD(pair, size), first, size);
}

/* Swaps the addresses and the ports of a generator's frame, which changes no checksum. */
static inline void frame_turn_round(struct rte_mbuf *packet)
{
	uint8_t *ip = frame_payload(packet);
	const bool ipv4 = frame_ether_type(packet) == RTE_BE16(RTE_ETHER_TYPE_IPV4);

	frame_swap(rte_pktmbuf_mtod(packet, void *), RTE_ETHER_ADDR_LEN);
	if (ipv4)
		frame_swap(ip + offsetof(struct rte_ipv4_hdr, src_addr), sizeof(struct in_addr));
	else
		frame_swap(ip + offsetof(struct rte_ipv6_hdr, src_addr), sizeof(struct in6_addr));
	frame_swap(ip + ip_header_size(ipv4 ? 4 : 6), sizeof(rte_be16_t));
}

/* What one queue has seen of a flow. */
struct flow {
	uint64_t seen; /* bit n: the number that is n below the highest */
	uint64_t span; /* from the lowest number to the highest; 0 before the first */
	uint32_t highest;
	uint16_t trial;
};

struct order {
	uint64_t expected; /* the sum of the spans */
	uint64_t distinct, reordered, duplicated;
};

/* A frame is reordered if a later one of its flow came first, as in RFC 4737. */
static inline void order_note(struct order *order, struct flow *flow, const struct stamp *stamp)
{
	const uint32_t number = rte_le_to_cpu_32(stamp->number);
	uint64_t growth, bit;
	int64_t ahead;

	if (unlikely(flow->span == 0 || flow->trial != stamp->trial))
		*flow = (struct flow){.highest = number - 1, .trial = stamp->trial};
	ahead = (int32_t)(number - flow->highest);
	if (likely(ahead > 0)) {
		flow->seen = (ahead < ORDER_WINDOW ? flow->seen << ahead : 0) | 1;
		flow->highest = number;
		growth = ahead;
	} else {
		bit = -ahead < ORDER_WINDOW ? UINT64_C(1) << -ahead : 0;
		if (flow->seen & bit) {
			order->duplicated++;
			return;
		}
		flow->seen |= bit;
		order->reordered++;
		growth = RTE_MAX(flow->span, (uint64_t)(1 - ahead)) - flow->span;
	}
	flow->span += growth;
	order->expected += growth;
	order->distinct++;
}

#endif
