/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts from which each link type builds its send WQEs. */
#ifndef QPMD_DATAPATH_TX_WQE_H
#define QPMD_DATAPATH_TX_WQE_H

#include <qpmd/queue.h>

#include "datapath/tx/ring.h"

static __rte_always_inline bool tx_range_covers(const struct tx_range *range, uintptr_t address,
						uint32_t length)
{
	return likely(address >= range->lowest) && likely(address + length <= range->highest);
}

static __rte_always_inline struct mlx5_wqe_data_seg dseg_in(const struct tx_range *range,
							    uintptr_t address, uint32_t length)
{
	return (struct mlx5_wqe_data_seg){rte_cpu_to_be_32(length), range->lkey,
					  rte_cpu_to_be_64(address)};
}

/* Where write_dseg() looks for an lkey. */
enum lkey_search {
	IN_LAST_RANGE,
	IN_TWO_RANGES,
	IN_MR_TABLE
};

/* Writes one data segment. False if it finds no lkey. */
static __rte_always_inline bool write_dseg(struct tx_ring *ring, struct mlx5_wqe_data_seg *dseg,
					   uintptr_t address, uint32_t length,
					   const enum lkey_search search)
{
	const bool in_last = tx_range_covers(&ring->range, address, length);

	if (unlikely(!in_last) && search != IN_LAST_RANGE &&
	    tx_range_covers(&ring->other_range, address, length)) {
		*dseg = dseg_in(&ring->other_range, address, length);
		return true;
	}
	if (unlikely(!in_last) && (search != IN_MR_TABLE || !tx_find_range(ring, address, length)))
		return false;
	*dseg = dseg_in(&ring->range, address, length);
	return true;
}

/*
 * A batch of WQEs that is being written. How much of the ring it may use is worked out at its
 * start, and the ring is updated at its end, so that the loop in between has little to keep in
 * registers.
 */
struct wqe_batch {
	void *first, *next; /* WQEs */
	struct rte_mbuf **mbufs;
	size_t max_packets;
	uint64_t ctrl; /* of the next WQE, in the CPU's byte order and without `ds` */
};

/* A batch whose caller keeps track of the room in the ring, and of the mbufs. */
static __rte_always_inline struct wqe_batch wqes_at_head(const struct tx_ring *ring,
							 uint32_t opcode)
{
	void *const first = tx_wqe(ring, ring->head.wqebbs);

	return (struct wqe_batch){
		first, first,
		.ctrl = rte_be_to_cpu_64(wqe_ctrl(ring->head.wqebbs, opcode, ring->sqn, 0))};
}

/* For WQEs of at least `wqebbs_each`. A batch stops at the SQ's end, so its index never wraps. */
static __rte_always_inline struct wqe_batch batch_begin(const struct tx_ring *ring, uint32_t count,
							uint32_t opcode, uint32_t wqebbs_each)
{
	const uint32_t slot = ring->head.packets & (ring->size - 1),
		       wqebb = ring->head.wqebbs & (ring->size - 1);
	const uint32_t wqebbs =
		RTE_MIN((uint32_t)RTE_MAX(tx_free_wqebbs(ring), 0), ring->size - wqebb);
	const uint32_t slots = RTE_MIN(tx_free_slots(ring), ring->size - slot);
	struct wqe_batch batch = wqes_at_head(ring, opcode);

	batch.mbufs = &ring->mbufs[slot];
	batch.max_packets = RTE_MIN(RTE_MIN(count, slots), wqebbs / wqebbs_each);
	return batch;
}

/* Writes the control segment of the next WQE, and moves past that WQE. */
static __rte_always_inline void batch_advance(struct wqe_batch *batch, size_t ds)
{
	const size_t size = RTE_ALIGN_CEIL(ds * MLX5_SEND_WQE_DS, MLX5_SEND_WQE_BB);

	((struct send_wqe *)batch->next)->ctrl = rte_cpu_to_be_64(batch->ctrl + ds);
	batch->ctrl += (uint64_t)size << (WQE_INDEX_SHIFT - MLX5_SEND_WQE_SHIFT);
	batch->next = RTE_PTR_ADD(batch->next, size);
}

/* Adds the finished WQEs to the ring. Returns `packets`. */
static __rte_always_inline uint32_t batch_end(struct tx_ring *ring, const struct wqe_batch *batch,
					      void *last, uint32_t packets, uint64_t bytes)
{
	if (packets != 0)
		ring->last = last;
	ring->head.packets += packets;
	ring->head.wqebbs += RTE_PTR_DIFF(batch->next, batch->first) / MLX5_SEND_WQE_BB;
	ring->packets += packets;
	ring->bytes += bytes;
	return packets;
}

/* The `ds` of a WQE up to the end of its inline header. */
static __rte_always_inline uint32_t header_ds(uint32_t inline_hdr_sz)
{
	return wqe_ds(offsetof(struct send_wqe, inline_hdr_start) + inline_hdr_sz);
}

static __rte_always_inline uint8_t *inline_bytes(struct send_wqe *wqe)
{
	return RTE_PTR_ADD(wqe, offsetof(struct send_wqe, inline_hdr_start));
}

/* Sets the size of the inline header, and returns where its bytes go. */
static __rte_always_inline uint8_t *begin_inline_header(struct send_wqe *wqe, uint32_t size)
{
	wqe->inline_hdr_sz = rte_cpu_to_be_16(size);
	return inline_bytes(wqe);
}

/* The bytes in a chain of mbufs, or 0 if the chain is shorter than its `nb_segs`. */
static inline uint32_t chain_length(const struct rte_mbuf *packet)
{
	uint32_t length = packet->data_len;

	for (uint32_t left = packet->nb_segs; left > 1; left--) {
		packet = packet->next;
		if (packet == NULL)
			return 0;
		length += packet->data_len;
	}
	return length;
}

/* DPDK's functions that read a packet trust its `pkt_len`, and so need a whole chain. */
static inline bool is_whole_chain(const struct rte_mbuf *packet)
{
	return chain_length(packet) == packet->pkt_len;
}

/*
 * The longest payload that TSO can cut into frames behind this packet's headers, or 0 if it cannot.
 * Each frame is `extra` bytes longer than its headers and payload.
 */
static __rte_always_inline uint32_t tso_max_payload(const struct tx_ring *ring,
						    const struct rte_mbuf *packet, uint32_t header,
						    uint32_t extra)
{
	const int32_t in_frame = ring->max_frame - header - extra, in_wqe = ring->max_tso - header;

	if (unlikely(packet->tso_segsz == 0) || unlikely(packet->l4_len == 0) ||
	    unlikely(header > QPMD_MAX_TSO_HEADER))
		return 0;
	return RTE_MAX(likely(packet->tso_segsz <= in_frame) ? in_wqe : RTE_MIN(in_frame, in_wqe),
		       0);
}

/* The payload must not be empty. */
static __rte_always_inline uint32_t frames_after_first(uint32_t payload, uint32_t mss)
{
	return (payload - 1) / mss;
}

/* The number of frames into which TSO will cut a packet, or 0 if it cannot. */
static __rte_always_inline uint32_t tso_frames(const struct tx_ring *ring,
					       const struct rte_mbuf *packet, uint32_t length,
					       uint32_t header, uint32_t extra, bool tunnel)
{
	if (unlikely(length - header - 1 >= tso_max_payload(ring, packet, header, extra)) ||
	    (!tunnel && unlikely(packet->ol_flags & RTE_MBUF_F_TX_TUNNEL_MASK)))
		return 0;
	return 1 + frames_after_first(length - header, packet->tso_segsz);
}

/* Where in its chain the rest of a packet starts. */
struct cursor {
	const struct rte_mbuf *mbuf;
	uint32_t offset;
	uint32_t more; /* mbufs after this one; more than any WQE holds if nb_segs is 0 */
};

static __rte_always_inline struct cursor cursor_at(const struct rte_mbuf *packet, uint32_t offset)
{
	return (struct cursor){packet, offset, (uint16_t)(packet->nb_segs - 1)};
}

static __rte_always_inline struct cursor cursor_next(const struct cursor *from)
{
	return (struct cursor){from->mbuf->next, 0, from->more - 1};
}

/* Copies bytes and moves the cursor. Unless they are `spanning`, they must all be in one mbuf. */
static __rte_always_inline void copy_from_chain(struct cursor *from, uint8_t *to, uint32_t count,
						const bool spanning)
{
	while (spanning && unlikely(count > from->mbuf->data_len - from->offset)) {
		uint32_t part = from->mbuf->data_len - from->offset;

		memcpy(to, rte_pktmbuf_mtod_offset(from->mbuf, void *, from->offset), part);
		*from = cursor_next(from);
		to += part;
		count -= part;
	}
	if (!spanning && likely(count >= COPY_CHUNK))
		copy_in_chunks(to, rte_pktmbuf_mtod_offset(from->mbuf, uint8_t *, from->offset),
			       count, COPY_CHUNK);
	else
		rte_memcpy(to, rte_pktmbuf_mtod_offset(from->mbuf, void *, from->offset), count);
	from->offset += count;
}

#define WHOLE_CHAIN UINT32_MAX

/* The step of write_chain_dsegs() for one mbuf, which may be empty. */
static __rte_always_inline bool write_mbuf_dseg(struct tx_ring *ring,
						struct mlx5_wqe_data_seg **dseg,
						const struct cursor *from, const uint32_t limit,
						uint32_t *length, const bool search)
{
	const uintptr_t address = rte_pktmbuf_mtod_offset(from->mbuf, uintptr_t, from->offset);
	uint32_t size = from->mbuf->data_len - from->offset;

	if (limit != WHOLE_CHAIN)
		size = RTE_MIN(size, limit - *length);
	*length += size;
	return unlikely(size == 0) ||
	       write_dseg(ring, (*dseg)++, address, size, search ? IN_MR_TABLE : IN_TWO_RANGES);
}

/*
 * Writes the data segments for the rest of a packet, and adds their bytes to `length` until that is
 * `limit`. Returns their end, or NULL if a buffer has no lkey or the chain is too short.
 */
static __rte_always_inline struct mlx5_wqe_data_seg *
write_chain_dsegs(struct tx_ring *ring, struct mlx5_wqe_data_seg *dseg, struct cursor from,
		  const uint32_t limit, uint32_t *length, const bool search)
{
	/* Testing `more` first leaves the second cache line of the last mbuf untouched. */
	while (from.more != 0) {
		if (!write_mbuf_dseg(ring, &dseg, &from, limit, length, search))
			return NULL;
		from = cursor_next(&from);
		if (unlikely(from.mbuf == NULL))
			return NULL;
	}
	return write_mbuf_dseg(ring, &dseg, &from, limit, length, search) ? dseg : NULL;
}

/*
 * Fast free cannot handle chains, so a queue turns it off when it sends one. Every mbuf of a chain
 * counts towards the next completion request.
 */
static __rte_always_inline void tx_count_chains(struct tx_ring *ring, uint32_t packets,
						uint32_t mbufs)
{
	if (mbufs == packets)
		return;
	__atomic_store_n(&ring->fast_free, false, __ATOMIC_RELAXED);
	ring->request_comp_at -= mbufs - packets;
	ring->chain_length = (mbufs - 1) / packets + 1;
}

enum tx_outcome {
	QUEUED,
	CONSUMED, /* the link type has handled it without a WQE */
	DROPPED,
	NO_ROOM
};

/*
 * Counts and frees a packet as its outcome requires. Returns 1, or 0 if the packet was not taken,
 * because there was no room or because it must be copied first.
 */
static inline uint32_t tx_finish_packet(struct tx_ring *ring, struct rte_mbuf *packet,
					enum tx_outcome outcome)
{
	if (outcome == DROPPED && tx_must_copy(ring, packet))
		return 0;
	ring->errors += outcome == DROPPED;
	if (outcome == DROPPED || outcome == CONSUMED)
		rte_pktmbuf_free(packet);
	return outcome != NO_ROOM;
}

#endif
