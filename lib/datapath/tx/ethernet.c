/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ethernet's send burst. It has four kinds of WQE, from the quickest to the most general:
 *
 *   send_empw()          one eMPW that points to up to 32 packets
 *   send_empw_inline()   eMPWs that hold short packets themselves; see inline.h
 *   send_one_wqebb()     a WQE of one WQEBB for each packet: for VLAN insertion, or without eMPW
 *   send_general()       a WQE of any size for each packet: for chains, TSO and all the rest
 *
 * On the fast paths, send_as_one_empw() writes a whole burst as one eMPW. send_tunnel_batch() uses
 * the same four kinds for packets with offloads in a tunnel. tso.h has a quicker loop for runs of
 * like TSO packets, and interleaved.h has loops for bursts in which kinds alternate.
 */
#include "datapath/tx/interleaved.h"

/* How many packets the next eMPW has room for. */
static __rte_always_inline int32_t empw_room(const struct tx_ring *ring, uint32_t free_slots)
{
	return RTE_MIN((int32_t)RTE_MIN(free_slots, (uint32_t)TX_BATCH),
		       tx_free_wqebbs(ring) * DS_PER_WQEBB - SEND_WQE_HEADER_DS);
}

/* An eMPW that is written, but not yet added to the ring. */
struct empw {
	struct send_wqe *wqe;
	uint32_t packets, bytes;
};

/* Takes as many of the leading packets as can share a WQE, which may be none. */
static __rte_always_inline struct empw write_empw(struct tx_ring *ring, struct rte_mbuf **packets,
						  size_t count, uint64_t offloads,
						  uint32_t shortest, const bool search)
{
	const struct batch_key key = {offloads,
				      packets[0]->ol_flags & offloads,
				      .shortest = shortest,
				      .stride = 1,
				      .empw = true,
				      .search = search};
	struct empw empw = {tx_wqe(ring, ring->head.wqebbs)};

	tx_init_wqe(empw.wqe, wqe_cs_flags(key.flags));
	empw.packets = write_dsegs(ring, (struct mlx5_wqe_data_seg *)(empw.wqe + 1),
				   &ring->mbufs[ring->head.packets & (ring->size - 1)], packets,
				   count, &key, &empw.bytes);
	return empw;
}

static __rte_always_inline void commit_empw(struct tx_ring *ring, struct empw empw)
{
	tx_hold(ring, empw.packets);
	ring->packets += empw.packets;
	ring->bytes += empw.bytes;
	tx_commit(ring, empw.wqe, MLX5_OPCODE_ENHANCED_MPSW, SEND_WQE_HEADER_DS + empw.packets);
}

static __rte_noinline uint32_t send_empw(struct tx_ring *ring, struct rte_mbuf **packets,
					 uint32_t count)
{
	const int32_t most = RTE_MIN(empw_room(ring, tx_free_slots(ring)), (int32_t)count);
	const struct empw empw = most > 0 ? write_empw(ring, packets, most, ring->offloads, 0, true)
					  : (struct empw){0};

	if (empw.packets != 0) {
		commit_empw(ring, empw);
		ring->last = empw.wqe;
	}
	return empw.packets;
}

/* For a ring that inlines. The vector code is quicker, but can only point to packets. */
static __rte_always_inline uint32_t send_empw_by_length(struct tx_ring *ring,
							struct rte_mbuf **packets, uint32_t count)
{
	if (all_too_long(ring, packets, count) &&
	    likely((packets[0]->ol_flags & ring->offloads & ~TX_CHECKSUM_FLAGS) == ring->tunnel))
		return send_empw(ring, packets, count);
	return send_empw_inline(ring, packets, count);
}

static __rte_always_inline bool must_leave_fast_path(const struct tx_ring *ring, uint32_t count)
{
	const uint32_t held = ring->head.packets - ring->tail.packets;

	return unlikely((int32_t)count > empw_room(ring, ring->size - held)) ||
	       unlikely(rte_seqcount_read_retry(&ring->mr_table->generation, ring->generation));
}

/*
 * It calls no function, unless the burst turns out not to fit one eMPW. The caller has checked that
 * the NIC parses the first packet's `tunnel`, if there is one. The eMPW's vector code checks that
 * the others are long enough to be compared with it.
 */
static __rte_always_inline uint16_t send_as_one_empw(struct tx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count,
						     const uint64_t offloads,
						     const struct tx_tunnel *tunnel)
{
	const uint64_t flags = packets[0]->ol_flags & offloads;
	const size_t l4 = tunnel != NULL ? outer_l4_offset(packets[0]) : 0;
	struct empw empw;

	if (must_leave_fast_path(ring, count))
		return send_in_batches(ring, packets, count);
	empw = write_empw(ring, packets, count, offloads, tunnel != NULL ? l4 + TUNNEL_START : 0,
			  false);
	if (unlikely(empw.packets != count))
		return send_in_batches(ring, packets, count);
	if (tunnel != NULL) {
		if (unlikely(!all_like_first(tunnel, packets, count, l4)))
			return send_in_batches(ring, packets, count);
		empw.wqe->cs_flags = tunnel_cs_flags(flags);
	}
	commit_empw(ring, empw);
	finish_burst(ring, empw.wqe, false);
	return count;
}

static __rte_noinline uint16_t send_fast(struct tx_ring *ring, struct rte_mbuf **packets,
					 uint32_t count)
{
	return send_as_one_empw(ring, packets, count, 0, NULL);
}

static __rte_noinline uint16_t send_checksums_fast(struct tx_ring *ring, struct rte_mbuf **packets,
						   uint32_t count)
{
	return send_as_one_empw(ring, packets, count, ring->offloads, NULL);
}

static __rte_noinline uint16_t send_tunnel_fast(struct tx_ring *ring, struct rte_mbuf **packets,
						uint32_t count)
{
	const struct tx_tunnel *named = tx_tunnel_of(packets[0]->ol_flags);

	return likely(parses_as_named(ring, named, packets[0]))
		       ? send_as_one_empw(ring, packets, count, ring->offloads, named)
		       : send_in_batches(ring, packets, count);
}

/*
 * A VLAN tag takes the room of four inline bytes, so the data segment then starts that much sooner.
 */
static __rte_always_inline void inline_l2_header(struct send_wqe *wqe,
						 const struct rte_mbuf *packet, bool tagged)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
	uint8_t *to = begin_inline_header(wqe, L2_SIZE);
	struct mlx5_wqe_data_seg *dseg = (struct mlx5_wqe_data_seg *)(to + L2_SIZE);

	memcpy(to, frame, L2_SIZE);
	if (!tagged)
		return;
	write_vlan_tag(to + MACS_SIZE, packet->vlan_tci);
	memcpy(to + MACS_SIZE + RTE_VLAN_HLEN, frame + MACS_SIZE, RTE_ETHER_TYPE_LEN);
	dseg->byte_count = rte_cpu_to_be_32(packet->data_len - RTE_ETHER_HDR_LEN);
	dseg->addr = rte_cpu_to_be_64((uintptr_t)frame + RTE_ETHER_HDR_LEN);
}

/*
 * With `inlined`, each WQE holds the L2 header and any VLAN tag. With `all_tagged`, the batch takes
 * only packets that need a tag.
 */
static __rte_always_inline uint32_t write_one_wqebb_each(struct tx_ring *ring,
							 struct rte_mbuf **packets, uint32_t count,
							 const bool inlined, const bool all_tagged)
{
	const uint32_t ds_before_data = SEND_WQE_HEADER_DS + inlined;
	const uint64_t offloads = ring->offloads,
		       tag_flag = all_tagged || !inlined ? RTE_MBUF_F_TX_VLAN : 0;
	const struct batch_key key = {
		.tested = offloads & (RTE_MBUF_F_TX_TCP_SEG | TX_TUNNEL_FLAGS | tag_flag),
		.flags = ring->tunnel | (all_tagged ? RTE_MBUF_F_TX_VLAN : 0),
		.skip = inlined ? L2_SIZE : 0,
		.stride = DS_PER_WQEBB,
		.search = true,
	};
	struct wqe_batch batch = batch_begin(ring, count, MLX5_OPCODE_SEND, 1);
	uint32_t bytes = 0;
	const size_t taken =
		write_dsegs(ring, (struct mlx5_wqe_data_seg *)batch.first + ds_before_data,
			    batch.mbufs, packets, batch.max_packets, &key, &bytes);

	for (size_t i = 0; i < taken; i++) {
		const struct rte_mbuf *packet = packets[i];
		const uint64_t flags = packet->ol_flags & offloads;
		const bool tagged = all_tagged || (inlined && flags & RTE_MBUF_F_TX_VLAN);

		tx_init_wqe(batch.next, wqe_cs_flags(flags));
		if (inlined)
			inline_l2_header(batch.next, packet, tagged);
		else if (tagged)
			let_nic_insert_vlan(batch.next, packet->vlan_tci);
		if (tagged)
			bytes += RTE_VLAN_HLEN;
		batch_advance(&batch, ds_before_data + 1);
	}
	return batch_end(ring, &batch, RTE_PTR_SUB(batch.next, MLX5_SEND_WQE_BB), taken, bytes);
}

static __rte_noinline uint32_t send_one_wqebb(struct tx_ring *ring, struct rte_mbuf **packets,
					      uint32_t count)
{
	const bool inlined = needs_inline_header(ring, ring->offloads);

	if (ring->min_inline > L2_SIZE)
		return 0;
	if (packets[0]->ol_flags & ring->offloads & RTE_MBUF_F_TX_VLAN &&
	    (ring->multi_packet || !inlined))
		return inlined ? write_one_wqebb_each(ring, packets, count, true, true)
			       : write_one_wqebb_each(ring, packets, count, false, true);
	return inlined ? write_one_wqebb_each(ring, packets, count, true, false)
		       : write_one_wqebb_each(ring, packets, count, false, false);
}

/*
 * Whether a packet belongs in a batch of this form, rather than in another or on a quicker path.
 * The slow path always takes its first packet, if only to drop it.
 */
static __rte_always_inline bool suits_form(const struct tx_ring *ring,
					   const struct rte_mbuf *packet, uint64_t flags,
					   uint64_t tunnel, bool first, const struct wqe_form form)
{
	if (unlikely((flags & (RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN | TX_TUNNEL_FLAGS)) !=
		     (tunnel | (form.tso ? RTE_MBUF_F_TX_TCP_SEG : 0) |
		      (form.tagged ? RTE_MBUF_F_TX_VLAN : 0))))
		return false;
	if (form.two_mbufs)
		return packet->nb_segs == 2;
	if (form.tso || (form.slow_path && first))
		return true;
	if (packet->nb_segs == 1)
		return form.inline_short && (form.tagged || !ring->multi_packet);
	/* Only the slow path can copy a short chain. */
	return form.slow_path || !form.inline_short || packet->pkt_len > ring->max_inline_send;
}

/* Takes the leading packets that suit this form of WQE. */
static __rte_always_inline uint32_t write_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, const struct wqe_form form)
{
	const uint64_t offloads = ring->offloads,
		       tunnel = form.tso && !form.tunnel_tso ? 0 : ring->tunnel;
	struct wqe_batch batch =
		batch_begin(ring, form.inline_short ? RTE_MIN(count, (uint32_t)TX_BATCH) : count,
			    form.tso ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND, 1);
	const void *sq_end = tx_sq_end(ring), *limit = tx_free_end(ring);
	struct rte_mbuf *inlined[TX_BATCH];
	struct written written = {NO_ROOM};
	uint64_t bytes = 0;
	uint32_t mbufs = 0;
	size_t taken = 0, inlined_count = 0;

	for (; taken < batch.max_packets && (form.two_mbufs || likely(batch.next < sq_end));
	     taken++) {
		struct rte_mbuf *packet = packets[taken];
		const uint64_t flags = packet->ol_flags & offloads;
		uint32_t whole;

		if (unlikely(!suits_form(ring, packet, flags, tunnel, taken == 0, form)))
			break;
		whole = form.inline_short ? length_to_inline(ring, packet, form) : 0;
		written = whole != 0
				  ? write_inline_wqe(batch.next, limit, packet, whole, flags, form)
				  : write_wqe(ring, batch.next, limit, packet, flags, form);
		if (unlikely(written.outcome != QUEUED))
			break;
		if (whole != 0)
			inlined[inlined_count++] = packet;
		else
			batch.mbufs[taken - inlined_count] = packet;
		mbufs += form.two_mbufs ? 2 : packet->nb_segs;
		if (form.tso)
			ring->packets += written.frames - 1;
		bytes += written.bytes;
		ring->last = batch.next;
		batch_advance(&batch, written.ds);
	}
	if (taken == 0)
		return form.slow_path ? tx_finish_packet(ring, packets[0], written.outcome) : 0;
	tx_count_chains(ring, taken, mbufs);
	tx_wrap(ring, batch.next);
	free_inlined(ring, inlined, inlined_count);
	ring->packets += inlined_count;
	return inlined_count + batch_end(ring, &batch, ring->last, taken - inlined_count, bytes);
}

static __rte_noinline uint32_t write_slow_path_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, uint64_t flags, bool may_inline,
						    bool inline_header)
{
	const bool tso = flags & RTE_MBUF_F_TX_TCP_SEG;

	return write_wqes(ring, packets, count,
			  (struct wqe_form){tso || inline_header, tso, flags & RTE_MBUF_F_TX_VLAN,
					    true, .inline_short = may_inline && !tso,
					    .tunnel_tso = tso && ring->tunnel != 0});
}

static __rte_always_inline uint32_t write_tso_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						   uint32_t count, const bool tunnel)
{
	const uint32_t taken = write_tso_run(ring, packets, count, tunnel);

	return taken != 0 ? taken
			  : write_wqes(ring, packets, count,
				       (struct wqe_form){true, true, .tunnel_tso = tunnel});
}

static __rte_noinline uint32_t write_plain_tso_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count)
{
	return write_tso_wqes(ring, packets, count, false);
}

/* Each form that is common enough gets a loop of its own. */
static __rte_always_inline uint32_t write_send_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, uint64_t flags,
						    const bool inline_short)
{
	const struct wqe_form inlined = {true, .inline_short = inline_short},
			      by_pointer = {.inline_short = inline_short};

	return needs_inline_header(ring, flags)
		       ? WRITE_BY_TAG(write_wqes, inlined, flags, ring, packets, count)
		       : WRITE_BY_TAG(write_wqes, by_pointer, flags, ring, packets, count);
}

static __rte_noinline uint32_t write_chain_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						uint32_t count, uint64_t flags)
{
	return write_send_wqes(ring, packets, count, flags, false);
}

/* A header and a payload are the usual chain, and their WQE is one WQEBB. */
static __rte_noinline uint32_t write_pair_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, uint64_t flags)
{
	return WRITE_BY_TAG(write_wqes, (struct wqe_form){.two_mbufs = true}, flags, ring, packets,
			    count);
}

static __rte_noinline uint32_t write_inline_wqes(struct tx_ring *ring, struct rte_mbuf **packets,
						 uint32_t count, uint64_t flags)
{
	return write_send_wqes(ring, packets, count, flags, true);
}

static __rte_noinline uint32_t send_general(struct tx_ring *ring, struct rte_mbuf **packets,
					    uint32_t count, bool may_inline)
{
	const uint64_t flags = packets[0]->ol_flags & ring->offloads;
	uint32_t taken;

	if (flags & RTE_MBUF_F_TX_TCP_SEG)
		taken = write_plain_tso_wqes(ring, packets, count);
	else if (may_inline)
		taken = write_inline_wqes(ring, packets, count, flags);
	else if (packets[0]->nb_segs == 2 && !needs_inline_header(ring, ring->offloads))
		taken = write_pair_wqes(ring, packets, count, flags);
	else
		taken = write_chain_wqes(ring, packets, count, flags);
	return taken != 0 ? taken
			  : write_slow_path_wqes(ring, packets, count, flags, may_inline,
						 needs_inline_header(ring, ring->offloads));
}

static __rte_always_inline uint32_t send_batch(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, uint64_t flags, bool may_inline)
{
	const bool single = packets[0]->nb_segs == 1 && !(flags & RTE_MBUF_F_TX_TCP_SEG),
		   empw = single && ring->multi_packet && !(flags & RTE_MBUF_F_TX_VLAN),
		   inline_send = may_inline && !empw && ring->max_inline_send != 0;
	uint32_t taken = 0;

	if (empw)
		taken = may_inline && ring->max_inline != 0
				? send_empw_by_length(ring, packets, count)
				: send_empw(ring, packets, count);
	else if (single && !inline_send)
		taken = send_one_wqebb(ring, packets, count);
	return taken != 0 ? taken : send_general(ring, packets, count, inline_send);
}

static __rte_noinline uint32_t send_tunnel_tso(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, uint64_t flags)
{
	const uint32_t taken = write_tso_wqes(ring, packets, count, true);

	return taken != 0 ? taken : write_slow_path_wqes(ring, packets, count, flags, false, true);
}

/* Writes the WQEs of packets without a tunnel, and then corrects those. */
static __rte_always_inline uint32_t send_tunnel_checksums(struct tx_ring *ring,
							  struct rte_mbuf **packets, uint32_t count,
							  uint64_t flags, bool may_inline)
{
	const uint32_t first = ring->head.wqebbs,
		       tag_size = flags & RTE_MBUF_F_TX_VLAN ? RTE_VLAN_HLEN : 0;
	uint32_t alike = count_parsed(ring, packets, count), sent = 0, taken;
	struct swp swp = {0};

	if (unlikely(alike == 0)) {
		const bool needs_swp = wqe_cs_flags(flags) != 0;

		if (needs_swp &&
		    !(ring->software_parser && swp_from_mbuf(&swp, packets[0], tag_size)))
			return tx_finish_packet(ring, packets[0], DROPPED);
		alike = count_same_swp(ring, packets, count, needs_swp);
	}
	do {
		flags = packets[sent]->ol_flags & ring->offloads;
		/* Linux and net_mlx5 disagree on whether offsets count a tag that the NIC adds. */
		taken = unlikely(swp.offsets.inner_l3 != 0) && tag_size != 0
				? write_slow_path_wqes(ring, packets + sent, alike - sent, flags,
						       false, true)
				: send_batch(ring, packets + sent, alike - sent, flags, may_inline);
		sent += taken;
	} while (sent < alike && taken != 0 && is_in_tunnel_batch(ring, packets[sent]));
	move_checksums_inwards(ring, first, swp);
	return sent;
}

static __rte_noinline uint32_t send_tunnel_batch(struct tx_ring *ring, struct rte_mbuf **packets,
						 uint32_t count, bool may_inline)
{
	const uint64_t flags = packets[0]->ol_flags & ring->offloads;
	uint32_t taken;

	ring->tunnel = flags & TX_TUNNEL_FLAGS;
	taken = flags & RTE_MBUF_F_TX_TCP_SEG
			? send_tunnel_tso(ring, packets, count, flags)
			: send_tunnel_checksums(ring, packets, count, flags, may_inline);
	ring->tunnel = 0;
	return taken;
}

static __rte_always_inline uint32_t link_send_batch(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, bool may_inline)
{
	const uint64_t flags = packets[0]->ol_flags & ring->offloads;
	uint32_t taken;

	if (may_inline && stands_alone(ring, packets, count) &&
	    (taken = send_interleaved(ring, packets, count)) != 0)
		return taken;
	taken = unlikely(flags & TX_TUNNEL_FLAGS)
			? send_tunnel_batch(ring, packets, count, may_inline)
			: send_batch(ring, packets, count, flags, may_inline);
	if (likely(taken == count) || taken == 0 || taken >= SHORT_BATCH || !may_inline)
		return taken;
	return taken + send_interleaved(ring, packets + taken, count - taken);
}

/* Like send_fast(), for a ring that inlines. */
static __rte_noinline uint16_t send_inline_fast(struct tx_ring *ring, struct rte_mbuf **packets,
						uint32_t count)
{
	uint32_t taken;

	if (unlikely(rte_seqcount_read_retry(&ring->mr_table->generation, ring->generation)) ||
	    unlikely((taken = send_empw_by_length(ring, packets, count)) == 0))
		return send_in_batches(ring, packets, count);
	if (unlikely(taken != count))
		return send_rest_in_batches(ring, packets, count, taken);
	finish_burst(ring, ring->last, sq_is_filling(ring));
	return count;
}

static __rte_always_inline uint16_t link_send_burst(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count)
{
	if (ring->fast_path == TX_FAST_PLAIN)
		return send_fast(ring, packets, count);
	if (ring->fast_path == TX_FAST_CHECKSUMS && packets[0]->nb_segs == 1 &&
	    !(packets[0]->ol_flags & RTE_MBUF_F_TX_TCP_SEG))
		return packets[0]->ol_flags & ring->offloads & TX_TUNNEL_FLAGS
			       ? send_tunnel_fast(ring, packets, count)
			       : send_checksums_fast(ring, packets, count);
	return ring->max_inline != 0 ? send_inline_fast(ring, packets, count)
				     : send_in_batches(ring, packets, count);
}

uint16_t BURST_NAME(ethernet_tx_burst)(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count);
}
