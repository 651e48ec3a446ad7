/* SPDX-License-Identifier: BSD-3-Clause */
/* The send burst. Built once for each instruction set. */
#include <rte_ether.h>

#include "datapath/bursts.h"
#include "datapath/vector.h"

static __rte_always_inline bool is_reusable(const struct rte_mbuf *mbuf,
					    const struct rte_mempool *pool)
{
	return mbuf->pool == pool && RTE_MBUF_DIRECT(mbuf) && mbuf->nb_segs == 1 &&
	       rte_mbuf_refcnt_read(mbuf) == 1;
}

static __rte_always_inline void release(const struct tx_ring *ring, struct rte_mbuf **mbufs,
					size_t count)
{
	struct rte_mempool *pool = mbufs[0]->pool;
	struct rte_mempool_cache *cache = pool_cache(pool);

	if (!ring->fast_free) {
		size_t good = vector_reusable(mbufs, count, pool);

		while (good < count && is_reusable(mbufs[good], pool))
			good++;
		if (unlikely(good < count)) {
			rte_pktmbuf_free_bulk(mbufs, count);
			return;
		}
	}
	if (likely(cache != NULL && cache->len + count <= cache->size)) {
		copy_pointers((struct rte_mbuf **)&cache->objs[cache->len], mbufs, count);
		cache->len += count;
	} else {
		rte_mempool_generic_put(pool, (void **)mbufs, count, cache);
	}
}

/* Frees what the NIC has reported as sent. Returns whether the ring still runs. */
static __rte_always_inline bool reap(struct tx_ring *ring)
{
	for (;;) {
		const uint32_t slot = ring->cq_next & ((1u << ring->cq_log_size) - 1);
		const uint8_t status =
			cqe_status(&ring->cq[slot], ring->cq_next, ring->cq_log_size);
		const struct tx_mark mark = ring->marks[slot];

		if (status != CQE_SENT) {
			if (likely(!cqe_is_new(status)))
				return true;
			tx_error(ring, &ring->cq[slot]);
			return false;
		}
		cq_release(ring->cq_record, ++ring->cq_next);
		for (uint16_t at = ring->tail.packets; at != mark.packets;) {
			uint32_t first = at & (ring->size - 1);
			uint32_t count = RTE_MIN((uint32_t)(uint16_t)(mark.packets - at),
						 ring->size - first);

			release(ring, &ring->mbufs[first], count);
			at += count;
		}
		ring->tail = mark;
	}
}

static __rte_always_inline void keep(struct tx_ring *ring, struct rte_mbuf **packets,
				     uint32_t count)
{
	const uint32_t slot = ring->head.packets & (ring->size - 1);
	const uint32_t run = RTE_MIN(count, ring->size - slot);

	copy_pointers(&ring->mbufs[slot], packets, run);
	if (unlikely(run < count))
		memcpy(ring->mbufs, packets + run, (count - run) * sizeof(*packets));
	ring->head.packets += count;
}

/* Writes the data segment of a packet that can share a WQE asking for `checksums`. */
static __rte_always_inline bool describe(struct tx_ring *ring, struct wqe_data *data,
					 const struct rte_mbuf *packet, const bool offloads,
					 uint8_t checksums)
{
	const uintptr_t address = rte_pktmbuf_mtod(packet, uintptr_t);
	const uint64_t flags = offloads ? packet->ol_flags & ring->offloads : 0;
	const uint32_t length = packet->data_len;

	if (packet->nb_segs != 1 || flags & ~TX_CHECKSUM_FLAGS ||
	    wqe_checksums(flags) != checksums || length < RTE_ETHER_HDR_LEN ||
	    length > ring->max_frame)
		return false;
	if (unlikely(!key_covers(&ring->range, address, length)) &&
	    !tx_find_range(ring, address, length))
		return false;
	data->length = rte_cpu_to_be_32(length);
	data->key = rte_cpu_to_be_32(ring->range.key);
	data->address = rte_cpu_to_be_64(address);
	return true;
}

/* Puts the leading packets in one multi-packet WQE. Returns how many; maybe none. */
static __rte_always_inline uint32_t send_together(struct tx_ring *ring, struct wqe_header *wqe,
						  struct rte_mbuf **packets, uint32_t count,
						  const bool offloads)
{
	const uint64_t flags = offloads ? packets[0]->ol_flags & ring->offloads : 0;
	const uint32_t segments = tx_free_blocks(ring) * (WQE_BLOCK / WQE_SEGMENT);
	const uint8_t checksums = wqe_checksums(flags);
	struct wqe_data *data = (struct wqe_data *)(wqe + 1);
	uint32_t bytes = 0;
	size_t taken;

	if (unlikely(segments == 0) || flags & ~TX_CHECKSUM_FLAGS)
		return 0;
	count = RTE_MIN(RTE_MIN(count, (uint32_t)TX_BATCH),
			RTE_MIN(tx_free_slots(ring), segments - WQE_HEADER_SEGMENTS));
	taken = vector_describe(ring, data, packets, count, offloads, flags, &bytes);
	for (; taken < count && describe(ring, &data[taken], packets[taken], offloads, checksums);
	     taken++)
		bytes += packets[taken]->data_len;
	if (unlikely(taken == 0))
		return 0;
	keep(ring, packets, taken);
	tx_open(wqe, checksums);
	tx_commit(ring, wqe, WQE_MULTI_PACKET, WQE_HEADER_SEGMENTS + taken);
	ring->packets += taken;
	ring->bytes += bytes;
	return taken;
}

uint16_t BURST_NAME(tx_burst)(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct tx_ring *ring = queue;
	struct wqe_header *last = NULL;
	uint32_t sent = 0;

	if (unlikely(ring_mode(&ring->mode) != RING_RUNNING))
		return tx_not_running(ring);
	if (unlikely(!reap(ring)))
		return 0;
	if (unlikely(rte_seqcount_read_retry(&ring->keys->generation, ring->generation)))
		tx_refresh(ring);

	while (sent < count) {
		struct wqe_header *wqe = tx_wqe(ring, ring->head.blocks), *single = last;
		uint32_t taken = 0;

		if (likely(ring->multi_packet))
			taken = ring->offloads == 0 ? send_together(ring, wqe, packets + sent,
								    count - sent, false)
						    : send_together(ring, wqe, packets + sent,
								    count - sent, true);
		if (unlikely(taken == 0)) {
			taken = tx_singles(ring, packets + sent, count - sent, &single);
			if (taken == 0)
				break;
			wqe = single;
		}
		last = wqe;
		sent += taken;
	}

	if (likely(last != NULL)) {
		if ((uint16_t)(ring->head.packets - ring->asked) >= TX_BATCH)
			tx_request_report(ring, last);
		tx_ring_doorbell(ring, last);
	} else if (sent < count && ring->cq_next == ring->cq_asked) {
		tx_ask(ring); /* full of large WQEs, too few to have asked for a report */
	}
	return sent;
}
