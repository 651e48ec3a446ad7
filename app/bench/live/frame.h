/* SPDX-License-Identifier: BSD-3-Clause */
/* The generator's frames, and what their numbers tell of loss and order. */
#ifndef QPMD_LIVE_FRAME_H
#define QPMD_LIVE_FRAME_H

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

enum {
	FRAME_PORT = 7000,
	FRAME_MAGIC = 0x7162,
	ORDER_WINDOW = 64
};

/* It fits the shortest frame. The rest of a longer one is padding. */
struct frame {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	rte_be16_t magic;
	rte_le16_t trial, flow;
	rte_le32_t number;  /* within the flow, from 0 */
	rte_le64_t sent_at; /* by the generator's TSC */
} __attribute__((packed, aligned(2)));

/* From and to the addresses that RFC 2544 sets aside. `size` is without the FCS. */
static inline struct frame frame_build(const struct rte_ether_hdr *ether, uint16_t size,
				       uint16_t trial, uint16_t flow)
{
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(size - sizeof(*ether)),
		.time_to_live = IPDEFTTL,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = rte_cpu_to_be_32(RTE_IPV4(198u, 18, 0, 0) + flow),
		.dst_addr = RTE_BE32(RTE_IPV4(198u, 19, 0, 1)),
	};

	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	return (struct frame){*ether,
			      ip,
			      {RTE_BE16(FRAME_PORT), RTE_BE16(FRAME_PORT),
			       rte_cpu_to_be_16(size - offsetof(struct frame, udp))},
			      RTE_BE16(FRAME_MAGIC),
			      rte_cpu_to_le_16(trial),
			      rte_cpu_to_le_16(flow)};
}

/* NULL unless the packet is a generator's, and whole. */
static inline struct frame *frame_of(const struct rte_mbuf *packet)
{
	struct frame *frame = rte_pktmbuf_mtod(packet, struct frame *);

	return packet->data_len >= sizeof(*frame) && frame->magic == RTE_BE16(FRAME_MAGIC) &&
			       frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
			       frame->ip.next_proto_id == IPPROTO_UDP &&
			       frame->udp.dst_port == RTE_BE16(FRAME_PORT) &&
			       packet->pkt_len >= sizeof(frame->ether) +
							  rte_be_to_cpu_16(frame->ip.total_length)
		       ? frame
		       : NULL;
}

/* Swapping changes no checksum. */
static inline void frame_turn_round(struct frame *frame)
{
	const struct rte_ether_addr mac = frame->ether.src_addr;
	const rte_be32_t ip = frame->ip.src_addr;

	frame->ether.src_addr = frame->ether.dst_addr;
	frame->ether.dst_addr = mac;
	frame->ip.src_addr = frame->ip.dst_addr;
	frame->ip.dst_addr = ip;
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
static inline void order_note(struct order *order, struct flow *flow, const struct frame *frame)
{
	const uint32_t number = rte_le_to_cpu_32(frame->number);
	uint64_t growth, bit;
	int64_t ahead;

	if (unlikely(flow->span == 0 || flow->trial != frame->trial))
		*flow = (struct flow){.highest = number - 1, .trial = frame->trial};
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
