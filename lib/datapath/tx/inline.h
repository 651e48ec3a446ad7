/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * eMPWs that hold short packets inline. Copying a packet into its WQE costs cycles, and saves the
 * NIC a read over PCIe. Its mbuf is freed at once, and takes no slot in the ring. Longer packets
 * share those WQEs, each with a data segment as usual.
 */
#ifndef QPMD_DATAPATH_TX_INLINE_H
#define QPMD_DATAPATH_TX_INLINE_H

#include "datapath/tx/burst.h"

static_assert(sizeof(struct send_wqe) + sizeof(rte_be32_t) + QPMD_MAX_INLINE <= WQE_MAX_SIZE,
	      "a WQE holds at least one inline packet");

static __rte_noinline void free_inlined_slowly(struct tx_ring *ring, struct rte_mbuf *const *mbufs,
					       uint32_t count)
{
	struct rte_mbuf *own[TX_BATCH];

	copy_pointers(own, mbufs, count);
	tx_free(ring, own, count);
}

/* Frees the mbufs of up to TX_BATCH packets that went inline. */
static __rte_always_inline void free_inlined(struct tx_ring *ring, struct rte_mbuf *const *mbufs,
					     uint32_t count)
{
	if (likely(count != 0) && unlikely(!free_into_cache(ring, mbufs, count, ring->fast_free)))
		free_inlined_slowly(ring, mbufs, count);
}

/*
 * Of packets that were sent, holds those whose places in `packets` are listed in rising order, and
 * frees the others, which went inline.
 */
static __rte_noinline void hold_or_free(struct tx_ring *ring, struct rte_mbuf *const *packets,
					size_t count, struct rte_mbuf **const *places, size_t held)
{
	struct rte_mbuf *inlined[TX_BATCH],
		**slots = &ring->mbufs[ring->head.packets & (ring->size - 1)];

	if (held == count) {
		copy_pointers(slots, packets, count);
		tx_hold(ring, count);
		return;
	}
	copy_pointers(inlined, packets, count);
	for (size_t i = held; i-- > 0;) {
		slots[i] = *places[i];
		inlined[places[i] - packets] = inlined[--count];
	}
	tx_hold(ring, held);
	free_inlined(ring, inlined, count);
}

/* How far a batch has got. */
struct inline_batch {
	struct rte_mbuf **next, **end; /* the packets */
	uint64_t bytes;
	struct rte_mbuf ***places; /* where to list the next packet that goes by pointer */
};

/* The size of a data segment that holds so many bytes inline. */
static __rte_always_inline size_t inline_size(size_t length)
{
	return RTE_ALIGN_CEIL(sizeof(rte_be32_t) + length, MLX5_SEND_WQE_DS);
}

static __rte_always_inline void inline_packet(uint8_t *dseg, uint8_t *end,
					      const struct rte_mbuf *packet, size_t length,
					      const size_t chunk, const bool two_chunks)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);

	/* The padding must not show what the SQ held before. */
	memset(end - MLX5_SEND_WQE_DS, 0, MLX5_SEND_WQE_DS);
	*(rte_be32_t *)dseg = rte_cpu_to_be_32(MLX5_INLINE_SEG + length);
	if (two_chunks && length > 2 * chunk)
		__builtin_unreachable();
	copy_in_chunks(dseg + sizeof(rte_be32_t), frame, length, chunk);
}

/* Whether a packet is one mbuf, and suits an eMPW that was begun for these offload flags. */
static __rte_always_inline bool suits_empw(const struct rte_mbuf *packet, const uint64_t offloads,
					   uint64_t flags)
{
	return likely(packet->nb_segs == 1) && (likely((packet->ol_flags & offloads) == flags) ||
						may_share_empw(packet->ol_flags & offloads, flags));
}

/*
 * The highest packet rates come with minimum-size frames, which all have the same length. This
 * takes the leading packets of that length, whose sizes it need work out only once. It moves
 * `*dseg` past them, and returns whether the WQE can take more.
 */
static __rte_always_inline bool inline_same_length(struct inline_batch *batch, uint8_t **dseg,
						   const uint8_t *limit, size_t length,
						   const uint64_t offloads, uint64_t flags)
{
	const size_t size = inline_size(length);
	const uint8_t *last = RTE_MIN(limit - size, (const uint8_t *)*dseg +
							    (batch->end - batch->next - 1) * size);
	struct rte_mbuf **const first = batch->next;

	for (; *dseg <= last; *dseg += size, batch->next++) {
		const struct rte_mbuf *packet = *batch->next;

		if (unlikely(packet->data_len != (uint16_t)length) ||
		    !suits_empw(packet, offloads, flags))
			break;
		inline_packet(*dseg, *dseg + size, packet, length, COPY_CHUNK, true);
	}
	batch->bytes += (batch->next - first) * length;
	return *dseg <= last;
}

/* Writes the data segments of one eMPW from `dseg` on, and returns their end. */
static __rte_always_inline uint8_t *fill_empw(struct tx_ring *ring, struct inline_batch *batch,
					      uint8_t *dseg, const uint8_t *limit,
					      const uint64_t offloads, uint64_t flags)
{
	const size_t two_chunk_lengths = ring->two_chunk_lengths,
		     first_length = widened((*batch->next)->data_len);

	if (likely(first_length - COPY_CHUNK < two_chunk_lengths) &&
	    likely(!inline_same_length(batch, &dseg, limit, first_length, offloads, flags)))
		return dseg;
	do {
		const struct rte_mbuf *packet = *batch->next;
		const size_t length = widened(packet->data_len);
		uint8_t *end = dseg + inline_size(length);

		if (!suits_empw(packet, offloads, flags))
			break;
		if (likely(length - COPY_CHUNK < two_chunk_lengths)) {
			if (unlikely(end > limit))
				break;
			inline_packet(dseg, end, packet, length, COPY_CHUNK, true);
		} else if (length - COPY_CHUNK < ring->chunked_lengths) {
			if (unlikely(end > limit))
				break;
			inline_packet(dseg, end, packet, length, COPY_CHUNK, false);
		} else if (unlikely(length < RTE_ETHER_HDR_LEN) ||
			   unlikely(length > ring->max_frame)) {
			break;
		} else if (likely(length > ring->max_inline)) {
			end = dseg + MLX5_SEND_WQE_DS;
			if (unlikely(end > limit) ||
			    !write_dseg(ring, (struct mlx5_wqe_data_seg *)dseg,
					rte_pktmbuf_mtod(packet, uintptr_t), length, IN_TWO_RANGES))
				break;
			*batch->places++ = batch->next;
		} else {
			if (end > limit)
				break;
			inline_packet(dseg, end, packet, length, sizeof(uint64_t), false);
		}
		batch->bytes += length;
		dseg = end;
	} while (++batch->next < batch->end);
	return dseg;
}

static __rte_always_inline struct inline_batch
inline_batch_begin(const struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count,
		   struct rte_mbuf **places[TX_BATCH])
{
	return (struct inline_batch){
		.places = places,
		.next = packets,
		.end = packets + RTE_MIN(RTE_MIN(count, (uint32_t)TX_BATCH), tx_free_slots(ring)),
	};
}

/* Adds the finished WQEs to the ring, and returns the number of their packets. */
static __rte_always_inline uint32_t inline_batch_end(struct tx_ring *ring,
						     const struct wqe_batch *wqes,
						     const struct inline_batch *batch,
						     struct rte_mbuf **packets,
						     struct rte_mbuf **const *places)
{
	const uint32_t count = batch->next - packets;

	tx_wrap(ring, wqes->next);
	batch_end(ring, wqes, NULL, 0, batch->bytes);
	ring->packets += count;
	if (batch->places != places)
		hold_or_free(ring, packets, count, places, batch->places - places);
	else
		free_inlined(ring, packets, count);
	return count;
}

/* Takes the leading packets that are one mbuf each, in as many eMPWs as they need. */
static __rte_always_inline uint32_t write_inline_empws(struct tx_ring *ring,
						       struct rte_mbuf **packets, uint32_t count,
						       const uint64_t offloads)
{
	const uint8_t *const sq_end = tx_sq_end(ring), *const limit = tx_free_end(ring);
	struct wqe_batch wqes = wqes_at_head(ring, MLX5_OPCODE_ENHANCED_MPSW);
	struct rte_mbuf **places[TX_BATCH];
	struct inline_batch batch = inline_batch_begin(ring, packets, count, places);

	while (batch.next < batch.end && likely((uint8_t *)wqes.next < sq_end)) {
		const uint64_t flags = (*batch.next)->ol_flags & offloads;
		uint8_t *const wqe = wqes.next, *end;

		if (unlikely((flags & ~TX_CHECKSUM_FLAGS) != (ring->tunnel & offloads)))
			break;
		end = fill_empw(ring, &batch, wqe + sizeof(struct send_wqe),
				RTE_MIN((const uint8_t *)wqe + WQE_MAX_SIZE, limit), offloads,
				flags);
		if (unlikely(end == wqe + sizeof(struct send_wqe)))
			break;
		tx_init_wqe(wqes.next, wqe_cs_flags(flags));
		ring->last = wqes.next;
		batch_advance(&wqes, RTE_PTR_DIFF(end, wqe) / MLX5_SEND_WQE_DS);
	}
	return inline_batch_end(ring, &wqes, &batch, packets, places);
}

static __rte_noinline uint32_t write_plain_inline_empws(struct tx_ring *ring,
							struct rte_mbuf **packets, uint32_t count)
{
	return write_inline_empws(ring, packets, count, 0);
}

static __rte_noinline uint32_t write_offloaded_inline_empws(struct tx_ring *ring,
							    struct rte_mbuf **packets,
							    uint32_t count)
{
	return write_inline_empws(ring, packets, count, ring->offloads);
}

static __rte_always_inline uint32_t send_empw_inline(struct tx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count)
{
	return ring->offloads == 0 ? write_plain_inline_empws(ring, packets, count)
				   : write_offloaded_inline_empws(ring, packets, count);
}

/* Whether none of the packets that the next eMPW could take is short enough to go inline. */
static __rte_always_inline bool all_too_long(const struct tx_ring *ring,
					     struct rte_mbuf *const *packets, uint32_t count)
{
	const uint16_t max_inline = ring->max_inline;

	if (likely(packets[0]->data_len <= max_inline))
		return false;
	for (size_t i = RTE_MIN(count, (uint32_t)TX_BATCH) - 1; i > 0; i--)
		if (packets[i]->data_len <= max_inline)
			return false;
	return true;
}

#endif
