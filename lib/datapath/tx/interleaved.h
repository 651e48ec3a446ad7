/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loops for a burst in which kinds of packet alternate, as a TCP stack's TSO packets and ACKs
 * do. They write the same WQEs as the loops for each kind, but those take too long to start and to
 * finish for a batch of one or two packets.
 */
#ifndef QPMD_DATAPATH_TX_INTERLEAVED_H
#define QPMD_DATAPATH_TX_INTERLEAVED_H

#include "datapath/tx/general.h"
#include "datapath/tx/inline.h"

enum {
	SHORT_BATCH = 4 /* after a batch of fewer packets, these loops take over */
};

/* The burst's first TSO packet in a tunnel. Others are compared with it instead of parsed. */
struct known_tso {
	uint64_t flags; /* those that the ring obeys, or 0 until there is such a packet */
	struct header_pattern pattern;
	struct tso_layout layout;
};

static __rte_noinline void learn_tso(const struct tx_ring *ring, const struct rte_mbuf *packet,
				     uint64_t flags, struct known_tso *known)
{
	if (!find_layout(ring, packet, &known->layout, true))
		return;
	known->flags = flags;
	known->pattern = header_pattern_of(ring, packet, true);
}

/* Its outcome is NO_ROOM unless the packet has the known one's layout. */
static __rte_always_inline struct written write_known_tso(struct tx_ring *ring,
							  struct send_wqe *wqe, const void *limit,
							  const struct rte_mbuf *packet,
							  const struct known_tso *known)
{
	const struct tso_layout *layout = &known->layout;
	const size_t nb_segs = 1 + cursor_at(packet, 0).more,
		     size = layout->dsegs + nb_segs * MLX5_SEND_WQE_DS;
	uint32_t payload = 0, frames;
	const void *end;

	if (unlikely(!matches_pattern(packet, &known->pattern, true, false)) ||
	    unlikely(size > WQE_MAX_SIZE) || unlikely(RTE_PTR_ADD(wqe, size) > limit))
		return (struct written){NO_ROOM};
	end = write_by_layout(ring, wqe, packet, nb_segs, layout, &payload, COPY_CHUNK, false);
	if (unlikely(end == NULL))
		return (struct written){NO_ROOM};
	frames = 1 + frames_after_first(payload, packet->tso_segsz);
	return (struct written){QUEUED, frames, payload + frames * layout->header,
				RTE_PTR_DIFF(end, wqe) / MLX5_SEND_WQE_DS};
}

static __rte_always_inline struct written write_tso_wqe(struct tx_ring *ring, struct send_wqe *wqe,
							const void *limit,
							const struct rte_mbuf *packet,
							uint64_t flags, struct known_tso *known)
{
	struct written written = {NO_ROOM};

	if (unlikely(flags & RTE_MBUF_F_TX_VLAN))
		return written;
	if (!(flags & TX_TUNNEL_FLAGS))
		return write_wqe(ring, wqe, limit, packet, flags, (struct wqe_form){true, true});
	ring->tunnel = flags & TX_TUNNEL_FLAGS;
	if (unlikely(known->flags == 0))
		learn_tso(ring, packet, flags, known);
	if (likely(flags == known->flags))
		written = write_known_tso(ring, wqe, limit, packet, known);
	return likely(written.outcome == QUEUED)
		       ? written
		       : write_wqe(ring, wqe, limit, packet, flags,
				   (struct wqe_form){true, true, .tunnel_tso = true});
}

/* For a packet that cannot share an eMPW. It does not take one that must go inline. */
static __rte_always_inline struct written write_send_wqe(struct tx_ring *ring, struct send_wqe *wqe,
							 const void *limit,
							 const struct rte_mbuf *packet,
							 uint64_t flags)
{
	if (packet->pkt_len <= ring->max_inline_send)
		return (struct written){NO_ROOM};
	return needs_inline_header(ring, flags)
		       ? WRITE_BY_TAG(write_wqe, (struct wqe_form){true}, flags, ring, wqe, limit,
				      packet, flags)
		       : WRITE_BY_TAG(write_wqe, (struct wqe_form){0}, flags, ring, wqe, limit,
				      packet, flags);
}

/*
 * Corrects the WQE of packets without TSO, if they are in a tunnel. False if the NIC might not
 * parse them.
 */
static __rte_always_inline bool finish_checksums(const struct tx_ring *ring, struct send_wqe *wqe,
						 struct rte_mbuf *const *packets, size_t count,
						 uint64_t flags)
{
	if (likely(!(flags & TX_TUNNEL_FLAGS)))
		return true;
	wqe->cs_flags = tunnel_cs_flags(flags);
	return likely(count_parsed_as_named(ring, tx_tunnel_of(flags), packets, count) == count);
}

/* Writes an eMPW for the next packets, and moves `batch` past them. Returns its `ds`, or 0. */
static __rte_always_inline size_t write_short_empw(struct tx_ring *ring, struct send_wqe *wqe,
						   const uint8_t *limit, struct inline_batch *batch,
						   uint64_t flags)
{
	struct inline_batch after = *batch;
	const uint8_t *end = fill_empw(ring, &after, (uint8_t *)(wqe + 1),
				       RTE_MIN((const uint8_t *)wqe + WQE_MAX_SIZE, limit),
				       ring->offloads, flags);

	if (unlikely(after.next == batch->next))
		return 0;
	tx_init_wqe(wqe, wqe_cs_flags(flags));
	if (!finish_checksums(ring, wqe, batch->next, after.next - batch->next, flags))
		return 0;
	*batch = after;
	return RTE_PTR_DIFF(end, wqe) / MLX5_SEND_WQE_DS;
}

/* Stops at a packet that is bad or of a rare form, and leaves that to the other loops. */
static __rte_noinline uint32_t send_any_interleaved(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count)
{
	const uint8_t *const sq_end = tx_sq_end(ring), *const limit = tx_free_end(ring);
	struct wqe_batch wqes = wqes_at_head(ring, 0);
	struct rte_mbuf **places[TX_BATCH];
	struct inline_batch batch = inline_batch_begin(ring, packets, count, places);
	uint32_t more_mbufs = 0;
	struct known_tso known;

	known.flags = 0;
	while (batch.next < batch.end && likely((uint8_t *)wqes.next < sq_end)) {
		const struct rte_mbuf *packet = *batch.next;
		const uint64_t flags = packet->ol_flags & ring->offloads;
		const bool tso = flags & RTE_MBUF_F_TX_TCP_SEG;
		struct send_wqe *const wqe = wqes.next;
		struct written written;

		if (!tso && packet->nb_segs == 1 && !(flags & RTE_MBUF_F_TX_VLAN) &&
		    ring->multi_packet) {
			written.ds = write_short_empw(ring, wqe, limit, &batch, flags);
			if (unlikely(written.ds == 0))
				break;
			batch_advance(&wqes, written.ds);
			wqe->opcode = MLX5_OPCODE_ENHANCED_MPSW;
		} else {
			written = tso ? write_tso_wqe(ring, wqe, limit, packet, flags, &known)
				      : write_send_wqe(ring, wqe, limit, packet, flags);
			if (unlikely(written.outcome != QUEUED) ||
			    (!tso && !finish_checksums(ring, wqe, batch.next, 1, flags)))
				break;
			*batch.places++ = batch.next++;
			batch.bytes += written.bytes;
			ring->packets += written.frames - 1;
			more_mbufs += packet->nb_segs - 1;
			batch_advance(&wqes, written.ds);
			wqe->opcode = tso ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND;
		}
		ring->last = wqe;
	}
	ring->tunnel = 0;
	count = batch.next - packets;
	tx_count_chains(ring, count, count + more_mbufs);
	return inline_batch_end(ring, &wqes, &batch, packets, places);
}

/* Writes the data segment of a packet, if that is one mbuf of a usual length. */
static __rte_always_inline bool point_to(struct tx_ring *ring, struct mlx5_wqe_data_seg *dseg,
					 const struct rte_mbuf *packet)
{
	return fits_batch(ring, packet, &(struct batch_key){0}) &&
	       likely(write_dseg(ring, dseg, rte_pktmbuf_mtod(packet, uintptr_t), packet->data_len,
				 IN_LAST_RANGE));
}

/* How far send_small_interleaved() has got. */
struct small_batch {
	struct wqe_batch wqes;
	struct rte_mbuf **next, **end;
	uint32_t bytes, chains;
};

/* Completes the next WQE, unless the NIC might not parse its packets. */
static __rte_always_inline bool add_small_wqe(struct tx_ring *ring, struct small_batch *batch,
					      uint64_t flags, uint8_t opcode, size_t ds,
					      size_t packets, uint32_t bytes)
{
	struct send_wqe *const wqe = batch->wqes.next;

	if (!finish_checksums(ring, wqe, batch->next, packets, flags))
		return false;
	batch_advance(&batch->wqes, ds);
	if (opcode != MLX5_OPCODE_ENHANCED_MPSW)
		wqe->opcode = opcode;
	ring->last = wqe;
	batch->next += packets;
	batch->bytes += bytes;
	return true;
}

/* Takes the next packet, if that is one mbuf and needs a tag. */
static __rte_always_inline void take_tagged(struct tx_ring *ring, struct small_batch *batch)
{
	const struct rte_mbuf *packet = *batch->next;
	const uint64_t flags = packet->ol_flags & ring->offloads;
	struct send_wqe *const wqe = batch->wqes.next;

	if ((flags & (RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN)) != RTE_MBUF_F_TX_VLAN ||
	    !point_to(ring, (struct mlx5_wqe_data_seg *)(wqe + 1), packet))
		return;
	tx_init_wqe(wqe, wqe_cs_flags(flags));
	let_nic_insert_vlan(wqe, packet->vlan_tci);
	add_small_wqe(ring, batch, flags, MLX5_OPCODE_SEND, SEND_WQE_HEADER_DS + 1, 1,
		      packet->data_len + RTE_VLAN_HLEN);
}

/* Takes the next packet, which is a chain of two mbufs, unless it has a `refused` flag. */
static __rte_always_inline void take_pair(struct tx_ring *ring, struct small_batch *batch,
					  uint64_t refused)
{
	const struct rte_mbuf *packet = *batch->next;
	const uint64_t flags = packet->ol_flags & ring->offloads;
	struct written written;

	if (unlikely(flags & refused))
		return;
	written = WRITE_BY_TAG(write_wqe, (struct wqe_form){.two_mbufs = true}, flags, ring,
			       batch->wqes.next, NULL, packet, flags);
	if (likely(written.outcome == QUEUED))
		batch->chains += add_small_wqe(ring, batch, flags, MLX5_OPCODE_SEND, written.ds, 1,
					       written.bytes);
}

/* Takes as many of the next packets as can share an eMPW, which may be none. */
static __rte_always_inline void take_untagged(struct tx_ring *ring, struct small_batch *batch)
{
	const struct rte_mbuf *packet = *batch->next;
	const uint64_t flags = packet->ol_flags & ring->offloads;
	struct send_wqe *const wqe = batch->wqes.next;
	struct mlx5_wqe_data_seg *dseg = (struct mlx5_wqe_data_seg *)(wqe + 1);
	struct rte_mbuf **after = batch->next + 1;
	uint32_t bytes = packet->data_len;

	if (flags & (RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN) || !point_to(ring, dseg, packet))
		return;
	tx_init_wqe(wqe, wqe_cs_flags(flags));
	while (after < batch->end && may_share_empw((*after)->ol_flags & ring->offloads, flags) &&
	       point_to(ring, ++dseg, *after))
		bytes += (*after++)->data_len;
	add_small_wqe(ring, batch, flags, MLX5_OPCODE_ENHANCED_MPSW,
		      SEND_WQE_HEADER_DS + (after - batch->next), after - batch->next, bytes);
}

/*
 * A quicker loop, for packets of one or two mbufs without TSO, on a ring that inlines nothing. Each
 * turn tries for a packet with a WQE of its own, and then for an eMPW. With one branch that chooses
 * between the two, the loop takes up to twice as long, depending on its address.
 */
static __rte_noinline uint32_t send_small_interleaved(struct tx_ring *ring,
						      struct rte_mbuf **packets, uint32_t count)
{
	const bool nic_tags = !needs_inline_header(ring, RTE_MBUF_F_TX_VLAN);
	struct small_batch batch = {
		batch_begin(ring, RTE_MIN(count, (uint32_t)TX_BATCH), MLX5_OPCODE_ENHANCED_MPSW, 1),
		packets};

	batch.end = packets + batch.wqes.max_packets;
	for (struct rte_mbuf **before = NULL; batch.next != before && batch.next < batch.end;) {
		before = batch.next;
		if ((*batch.next)->nb_segs == 2)
			take_pair(ring, &batch,
				  RTE_MBUF_F_TX_TCP_SEG | (nic_tags ? 0 : RTE_MBUF_F_TX_VLAN));
		else if (nic_tags)
			take_tagged(ring, &batch);
		if (batch.next < batch.end)
			take_untagged(ring, &batch);
	}
	count = batch.next - packets;
	copy_pointers(batch.wqes.mbufs, packets, count);
	tx_count_chains(ring, count, count + batch.chains);
	return batch_end(ring, &batch.wqes, ring->last, count, batch.bytes);
}

/* Whether the first packet would be a batch by itself. */
static __rte_always_inline bool stands_alone(const struct tx_ring *ring,
					     struct rte_mbuf *const *packets, uint32_t count)
{
	const struct rte_mbuf *first = packets[0], *second = packets[count > 1];
	const uint64_t differing =
		(first->ol_flags ^ second->ol_flags) & ring->offloads & ~TX_CHECKSUM_FLAGS;

	/* Without eMPW, one batch takes packets both with and without a tag. */
	if (unlikely(differing != 0))
		return ring->multi_packet || differing != RTE_MBUF_F_TX_VLAN;
	return unlikely((first->nb_segs == 1) != (second->nb_segs == 1)) &&
	       !(first->ol_flags & RTE_MBUF_F_TX_TCP_SEG);
}

/* Chooses the loop by the first two packets. */
static __rte_always_inline uint32_t send_interleaved(struct tx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count)
{
	const struct rte_mbuf *first = packets[0], *second = packets[count > 1];
	const bool small = first->nb_segs <= 2 && second->nb_segs <= 2 &&
			   !((first->ol_flags | second->ol_flags) & RTE_MBUF_F_TX_TCP_SEG),
		   by_pointer = ring->multi_packet && ring->max_inline == 0 &&
				ring->max_inline_send == 0;
	const uint32_t taken =
		small && by_pointer ? send_small_interleaved(ring, packets, count) : 0;

	return taken == count ? taken
			      : taken + send_any_interleaved(ring, packets + taken, count - taken);
}

#endif
