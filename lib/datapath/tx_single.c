/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The send WQE of one packet, for what a multi-packet WQE cannot carry: chains, inline headers,
 * VLAN insertion and TSO. Also the memory range that both kinds of WQE work from.
 */
#include <rte_ether.h>

#include "datapath/tx_segments.h"

enum {
	MACS_SIZE = 2 * RTE_ETHER_ADDR_LEN,
	L2_SIZE = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN /* inline, it fills its segments exactly */
};

static void set_bounds(struct tx_ring *ring)
{
	const uint64_t sign = 1ull << 63, key = (uint64_t)ring->range.send_key << 32;
	bool usable = ring->range.length >= ring->max_frame;

	/* A buffer in the range's last max_frame bytes fails here, and is checked exactly instead.
	 */
	ring->bounds = (struct tx_bounds){
		.bias = {sign - (usable ? ring->range.start : UINTPTR_MAX),
			 sign - (key | RTE_ETHER_HDR_LEN)},
		.limit = {sign + (usable ? ring->range.length - ring->max_frame : 0),
			  sign + ring->max_frame - RTE_ETHER_HDR_LEN},
		.key = {0, key - (1ull << 32)},
	};
}

bool tx_find_range(struct tx_ring *ring, uintptr_t address, uint32_t length)
{
	if (!key_find(ring->keys, address, length, &ring->range))
		return false;
	set_bounds(ring);
	return true;
}

void tx_refresh(struct tx_ring *ring)
{
	ring->generation = rte_seqcount_read_begin(&ring->keys->generation);
	ring->max_frame = __atomic_load_n(ring->port_max_frame, __ATOMIC_RELAXED);
	ring->range = (struct key_range){0};
	set_bounds(ring);
}

/* How a packet is to be sent. */
struct plan {
	uint32_t length;  /* of the mbufs' data */
	uint32_t copied;  /* its first bytes, which go inline */
	uint32_t tag;     /* bytes of VLAN tag that the frame gains */
	uint32_t frames;  /* more than one with TSO */
	uint32_t buffers; /* at most this many data segments */
	bool tso, tag_inline;
};

static __rte_always_inline bool make_plan(const struct tx_ring *ring, const struct rte_mbuf *packet,
					  uint64_t flags, uint32_t min_inline, struct plan *plan)
{
	*plan = (struct plan){
		.length = chain_length(packet),
		.tag = flags & RTE_MBUF_F_TX_VLAN ? RTE_VLAN_HLEN : 0,
		.frames = 1,
		.buffers = RTE_MAX(packet->nb_segs, 1),
		.tso = flags & RTE_MBUF_F_TX_TCP_SEG,
	};
	plan->tag_inline = plan->tag != 0 && (plan->tso || !ring->vlan_in_wqe);
	if (plan->tso) {
		plan->copied = packet->l2_len + packet->l3_len + packet->l4_len;
		plan->frames = tso_frames(ring, packet, plan->length, plan->copied, plan->tag);
		return plan->frames != 0 && packet->l2_len >= RTE_ETHER_HDR_LEN;
	}
	plan->copied = min_inline;
	if (plan->tag_inline)
		plan->copied = RTE_MAX(plan->copied, (uint32_t)L2_SIZE) - plan->tag;
	plan->copied = RTE_MIN(plan->copied, plan->length);
	return plan->length >= RTE_ETHER_HDR_LEN && plan->length + plan->tag <= ring->max_frame;
}

/* The segments up to the end of the inline bytes. */
static __rte_always_inline uint32_t header_segments(const struct plan *plan)
{
	uint32_t size = offsetof(struct wqe_header, inline_start) + plan->copied +
			(plan->tag_inline ? plan->tag : 0);

	return (size + WQE_SEGMENT - 1) / WQE_SEGMENT;
}

static __rte_always_inline void write_tag(uint8_t *to, uint16_t vlan_tci)
{
	const rte_be32_t tag = rte_cpu_to_be_32((uint32_t)RTE_ETHER_TYPE_VLAN << 16 | vlan_tci);

	memcpy(to, &tag, sizeof(tag));
}

static __rte_always_inline void write_l2(struct wqe_header *wqe, const uint8_t *frame, uint32_t tag,
					 uint16_t vlan_tci)
{
	uint8_t *to = RTE_PTR_ADD(wqe, offsetof(struct wqe_header, inline_start));

	wqe->inline_size = RTE_BE16(L2_SIZE);
	memcpy(to, frame, L2_SIZE);
	if (tag != 0) {
		write_tag(to + MACS_SIZE, vlan_tci);
		memcpy(to + MACS_SIZE + RTE_VLAN_HLEN, frame + MACS_SIZE, RTE_ETHER_TYPE_LEN);
	}
}

static __rte_always_inline void write_inline(struct wqe_header *wqe, const struct plan *plan,
					     struct cursor *from, uint16_t vlan_tci)
{
	uint8_t *to = RTE_PTR_ADD(wqe, offsetof(struct wqe_header, inline_start));
	uint32_t left = plan->copied;

	/* The padding after the inline bytes must not show what the ring held before. */
	memset(RTE_PTR_ADD(wqe, (header_segments(plan) - 1) * WQE_SEGMENT), 0, WQE_SEGMENT);
	wqe->inline_size = rte_cpu_to_be_16(left + (plan->tag_inline ? plan->tag : 0));
	if (plan->tag_inline) {
		copy_out(from, to, MACS_SIZE);
		write_tag(to + MACS_SIZE, vlan_tci);
		to += MACS_SIZE + RTE_VLAN_HLEN;
		left -= MACS_SIZE;
	}
	copy_out(from, to, left);
}

static __rte_always_inline void ask_for_tag(struct wqe_header *wqe, uint16_t vlan_tci)
{
	wqe->inline_size = RTE_BE16(WQE_INSERT_VLAN);
	wqe->vlan_tci = rte_cpu_to_be_16(vlan_tci);
}

static __rte_always_inline enum outcome send_one(struct tx_ring *ring, struct rte_mbuf *packet,
						 struct wqe_header *wqe, uint64_t flags,
						 uint32_t min_inline)
{
	struct cursor from = {packet, 0};
	struct wqe_data *end;
	struct plan plan;

	if (!make_plan(ring, packet, flags, min_inline, &plan) ||
	    header_segments(&plan) + plan.buffers > WQE_MAX_SEGMENTS)
		return DROPPED;
	if (!has_room(ring, header_segments(&plan) + plan.buffers))
		return NO_ROOM;

	tx_open(wqe, plan.tso ? WQE_CHECKSUM_L3 | WQE_CHECKSUM_L4 : wqe_checksums(flags));
	if (plan.copied != 0)
		write_inline(wqe, &plan, &from, packet->vlan_tci);
	else if (plan.tag != 0)
		ask_for_tag(wqe, packet->vlan_tci);
	if (plan.tso)
		wqe->mss = rte_cpu_to_be_16(packet->tso_segsz);
	end = write_data(ring, (struct wqe_data *)wqe + header_segments(&plan), from,
			 plan.length - plan.copied);
	if (end == NULL)
		return DROPPED;

	tx_commit(ring, wqe, plan.tso ? WQE_LSO : WQE_SEND, end - (struct wqe_data *)wqe);
	keep_packet(ring, packet, plan.frames,
		    plan.length + plan.tag + (plan.frames - 1) * (plan.copied + plan.tag));
	return QUEUED;
}

/*
 * Takes the leading packets whose WQE is one block: one mbuf, no TSO, and with `inlined` the L2
 * header inline. It leaves those that suit a multi-packet WQE.
 */
static __rte_always_inline uint32_t send_small(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, struct wqe_header **last,
					       const bool inlined)
{

	const uint32_t segments = WQE_HEADER_SEGMENTS + inlined + 1, max_frame = ring->max_frame;
	const rte_be64_t control = wqe_control(0, WQE_SEND, ring->sqn, segments);
	const uint64_t offloads = ring->offloads,
		       needed = ring->multi_packet ? RTE_MBUF_F_TX_VLAN : 0;
	const struct run run = run_open(ring, count, 1);
	struct wqe_header *wqe = run.wqes;
	uint32_t index = ring->head.blocks;
	uint64_t bytes = 0;
	size_t taken;

	for (taken = 0; taken < run.most; taken++, wqe = RTE_PTR_ADD(wqe, WQE_BLOCK), index++) {
		struct rte_mbuf *packet = packets[taken];
		const uint64_t flags = packet->ol_flags & offloads;
		const uint32_t length = packet->data_len,
			       tag = flags & RTE_MBUF_F_TX_VLAN ? RTE_VLAN_HLEN : 0;
		const uintptr_t address = rte_pktmbuf_mtod(packet, uintptr_t);
		const uint32_t copied = inlined ? L2_SIZE - tag : 0;

		if (unlikely(packet->nb_segs != 1 ||
			     (flags & (needed | RTE_MBUF_F_TX_TCP_SEG)) != needed ||
			     length <= L2_SIZE || length + tag > max_frame ||
			     address - run.lowest >= run.span))
			break;
		tx_open(wqe, wqe_checksums(flags));
		wqe->control = control | wqe_control(index, 0, 0, 0);
		if (inlined)
			write_l2(wqe, (const uint8_t *)address, tag, packet->vlan_tci);
		else if (tag != 0)
			ask_for_tag(wqe, packet->vlan_tci);
		((struct wqe_data *)wqe)[segments - 1] =
			(struct wqe_data){rte_cpu_to_be_32(length - copied), run.key,
					  rte_cpu_to_be_64(address + copied)};
		run.kept[taken] = packet;
		bytes += length + tag;
	}
	return run_close(ring, taken, 1, bytes, last);
}

static __rte_noinline uint32_t send_run(struct tx_ring *ring, struct rte_mbuf **packets,
					uint32_t count, struct wqe_header **last)
{
	if (ring->min_inline == L2_SIZE)
		return send_small(ring, packets, count, last, true);
	return ring->min_inline == 0 && ring->vlan_in_wqe
		       ? send_small(ring, packets, count, last, false)
		       : 0;
}

/* The first call is the second with nothing inline, which lets the compiler leave out much. */
static __rte_always_inline enum outcome send_general(struct tx_ring *ring, struct rte_mbuf *packet,
						     struct wqe_header *wqe)
{
	const uint64_t flags = packet->ol_flags & ring->offloads;

	if (!(flags & ~TX_CHECKSUM_FLAGS) && ring->min_inline == 0)
		return send_one(ring, packet, wqe, flags & TX_CHECKSUM_FLAGS, 0);
	return send_one(ring, packet, wqe, flags, ring->min_inline);
}

static bool needs_more(const struct tx_ring *ring, const struct rte_mbuf *packet)
{
	return packet->nb_segs != 1 || packet->ol_flags & ring->offloads & RTE_MBUF_F_TX_TCP_SEG;
}

uint32_t tx_singles(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count,
		    struct wqe_header **last)
{
	uint32_t taken = needs_more(ring, packets[0]) ? 0 : send_run(ring, packets, count, last);

	if (taken != 0)
		return taken;
	do {
		struct wqe_header *wqe = tx_wqe(ring, ring->head.blocks);

		if (!settle(ring, packets[taken], wqe, send_general(ring, packets[taken], wqe),
			    last))
			break;
	} while (++taken < count && needs_more(ring, packets[taken]));
	return taken;
}
