/* SPDX-License-Identifier: BSD-3-Clause */
/* Walking a packet's chain to write the WQE of that one packet, on Ethernet and on InfiniBand. */
#ifndef QPMD_DATAPATH_TX_SEGMENTS_H
#define QPMD_DATAPATH_TX_SEGMENTS_H

#include "datapath/tx.h"

enum {
	MAX_TSO_HEADER = 192
};

enum outcome {
	QUEUED,
	CONSUMED,
	DROPPED,
	NO_ROOM
};

/*
 * The free part of a ring up to its ends, for WQEs of one size and packets of one mbuf. It is
 * worked out once, so that the loop which fills it keeps all in registers.
 */
struct run {
	void *wqes;
	struct rte_mbuf **kept;
	size_t most;
	uintptr_t lowest, span; /* where a packet of any length may start */
	rte_be32_t key;
};

static __rte_always_inline struct run run_open(const struct tx_ring *ring, uint32_t count,
					       uint32_t blocks_each)
{
	const uint32_t slot = ring->head.packets & (ring->size - 1),
		       block = ring->head.blocks & (ring->size - 1);
	const uint32_t blocks =
		RTE_MIN((uint32_t)RTE_MAX(tx_free_blocks(ring), 0), ring->size - block);
	const uint32_t slots = RTE_MIN(tx_free_slots(ring), ring->size - slot);

	return (struct run){tx_wqe(ring, block),
			    &ring->mbufs[slot],
			    RTE_MIN(RTE_MIN(count, slots), blocks / blocks_each),
			    ring->range.start,
			    ring->range.length -
				    RTE_MIN(ring->range.length, (uint64_t)ring->max_frame),
			    rte_cpu_to_be_32(ring->range.send_key)};
}

static __rte_always_inline uint32_t run_close(struct tx_ring *ring, uint32_t packets,
					      uint32_t blocks_each, uint64_t bytes,
					      struct wqe_header **last)
{
	ring->head = (struct tx_mark){ring->head.packets + packets,
				      ring->head.blocks + packets * blocks_each};
	ring->packets += packets;
	ring->bytes += bytes;
	if (packets != 0)
		*last = tx_wqe(ring, ring->head.blocks - blocks_each);
	return packets;
}

/* The bytes in its mbufs; 0 if it has fewer of them than it says. */
static __rte_always_inline uint32_t chain_length(const struct rte_mbuf *packet)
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

/*
 * The frames that TSO cuts a packet into, each `extra` bytes longer than its headers and payload; 0
 * if it cannot be done.
 */
static inline uint32_t tso_frames(const struct tx_ring *ring, const struct rte_mbuf *packet,
				  uint32_t length, uint32_t header, uint32_t extra)
{
	const uint32_t mss = packet->tso_segsz;

	if (mss == 0 || packet->l4_len == 0 || header > MAX_TSO_HEADER || length <= header ||
	    length > ring->max_tso ||
	    header + extra + RTE_MIN(mss, length - header) > ring->max_frame ||
	    packet->ol_flags & RTE_MBUF_F_TX_TUNNEL_MASK)
		return 0;
	return (length - header + mss - 1) / mss;
}

static __rte_always_inline bool has_room(const struct tx_ring *ring, uint32_t segments)
{
	return tx_free_slots(ring) != 0 && tx_free_blocks(ring) >= (int32_t)wqe_blocks(segments);
}

static __rte_always_inline void keep_packet(struct tx_ring *ring, struct rte_mbuf *packet,
					    uint32_t frames, uint32_t bytes)
{
	ring->mbufs[ring->head.packets++ & (ring->size - 1)] = packet;
	if (packet->nb_segs != 1)
		ring->fast_free = false;
	ring->packets += frames;
	ring->bytes += bytes;
}

/* Where in its chain the rest of a packet starts. */
struct cursor {
	const struct rte_mbuf *mbuf;
	uint32_t offset;
};

static __rte_always_inline void copy_out(struct cursor *from, uint8_t *to, uint32_t count)
{
	while (unlikely(count > from->mbuf->data_len - from->offset)) {
		uint32_t part = from->mbuf->data_len - from->offset;

		memcpy(to, rte_pktmbuf_mtod_offset(from->mbuf, void *, from->offset), part);
		*from = (struct cursor){from->mbuf->next, 0};
		to += part;
		count -= part;
	}
	rte_memcpy(to, rte_pktmbuf_mtod_offset(from->mbuf, void *, from->offset), count);
	from->offset += count;
}

/* Returns the end of the data segments, or NULL if a buffer has no key. */
static __rte_always_inline struct wqe_data *write_data(struct tx_ring *ring, struct wqe_data *data,
						       struct cursor from, uint32_t left)
{
	for (; left != 0; from = (struct cursor){from.mbuf->next, 0}) {
		uintptr_t address = rte_pktmbuf_mtod_offset(from.mbuf, uintptr_t, from.offset);
		uint32_t length = from.mbuf->data_len - from.offset;

		if (length == 0)
			continue;
		if (unlikely(!key_covers(&ring->range, address, length)) &&
		    !tx_find_range(ring, address, length))
			return NULL;
		*data++ = (struct wqe_data){rte_cpu_to_be_32(length),
					    rte_cpu_to_be_32(ring->range.send_key),
					    rte_cpu_to_be_64(address)};
		left -= length;
		if (left == 0)
			break; /* without touching the mbuf's second cache line */
	}
	return data;
}

/* Finishes with a packet that was offered to `wqe`. False if it was not taken. */
static __rte_always_inline bool settle(struct tx_ring *ring, struct rte_mbuf *packet,
				       struct wqe_header *wqe, enum outcome outcome,
				       struct wqe_header **last)
{
	if (outcome == QUEUED) {
		*last = wqe;
	} else if (outcome != NO_ROOM) {
		ring->errors += outcome == DROPPED;
		rte_pktmbuf_free(packet);
	}
	return outcome != NO_ROOM;
}

#endif
