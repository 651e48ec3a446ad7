/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The send burst. Built for each instruction set. The usual burst, one report to collect and one
 * multi-packet WQE to write, calls nothing; all else leaves for the general functions.
 */
#include <rte_ether.h>

#include "datapath/bursts.h"
#include "datapath/vector.h"

static __rte_always_inline bool all_reusable(struct rte_mbuf *const *mbufs, size_t count,
					     const struct rte_mempool *pool)
{
	for (size_t i = vector_reusable(mbufs, count, pool); i < count; i++)
		if (mbufs[i]->pool != pool || !RTE_MBUF_DIRECT(mbufs[i]) ||
		    mbufs[i]->nb_segs != 1 || rte_mbuf_refcnt_read(mbufs[i]) != 1)
			return false;
	return true;
}

/* Frees the packets of the next report straight into the mempool cache, if they can all go there.
 */
static __rte_always_inline bool reap_into_cache(struct tx_ring *ring)
{
	const uint32_t first = ring->tail.packets & (ring->size - 1),
		       count = ring->due.packets - ring->tail.packets;
	struct rte_mempool_cache *cache = ring->access.cache;
	struct rte_mbuf **mbufs = &ring->mbufs[first];
	uint32_t cached;

	if (unlikely(tx_next_status(ring) != CQE_SENT || ring->cq_next == ring->cq_asked ||
		     first + count > ring->size ||
		     !pool_access_holds(&ring->access, mbufs[0]->pool)))
		return false;
	cached = cache->len;
	if (unlikely(cached + count > cache->size) ||
	    (!ring->fast_free && unlikely(!all_reusable(mbufs, count, ring->access.pool))))
		return false;
	cache->len = cached + count;
	copy_pointers((struct rte_mbuf **)&cache->objs[cached], mbufs, count);
	ring->tail = ring->due;
	tx_await(ring, ring->cq_next + 1);
	return true;
}

/*
 * Writes the data segment of a packet that can share a WQE asking for `checksums`. Only with
 * `search` may it lie in another range of memory than the last.
 */
static __rte_always_inline bool describe(struct tx_ring *ring, struct wqe_data *data,
					 const struct rte_mbuf *packet, uint64_t offloads,
					 uint8_t checksums, const bool search)
{
	const uintptr_t address = rte_pktmbuf_mtod(packet, uintptr_t);
	const uint64_t flags = packet->ol_flags & offloads;
	const uint32_t length = packet->data_len;

	if (packet->nb_segs != 1 || flags & ~TX_CHECKSUM_FLAGS ||
	    wqe_checksums(flags) != checksums || length < RTE_ETHER_HDR_LEN ||
	    length > ring->max_frame)
		return false;
	if (unlikely(!key_covers(&ring->range, address, length)) &&
	    !(search && tx_find_range(ring, address, length)))
		return false;
	data->length = rte_cpu_to_be_32(length);
	data->key = rte_cpu_to_be_32(ring->range.send_key);
	data->address = rte_cpu_to_be_64(address);
	return true;
}

/* The packets that the next multi-packet WQE has room for. */
static __rte_always_inline int32_t wqe_room(const struct tx_ring *ring)
{
	return RTE_MIN((int32_t)RTE_MIN(tx_free_slots(ring), (uint32_t)TX_BATCH),
		       tx_free_blocks(ring) * (WQE_BLOCK / WQE_SEGMENT) - WQE_HEADER_SEGMENTS);
}

/* A multi-packet WQE that is written, but not yet part of the ring. */
struct draft {
	struct wqe_header *wqe;
	uint32_t packets, bytes;
};

/* Takes as many of the leading packets as can share a WQE; maybe none. */
static __rte_always_inline struct draft draft_wqe(struct tx_ring *ring, struct rte_mbuf **packets,
						  size_t count, const bool with_offloads,
						  const bool search)
{
	const uint64_t offloads = with_offloads ? ring->offloads : 0,
		       flags = packets[0]->ol_flags & offloads;
	struct rte_mbuf **kept = &ring->mbufs[ring->head.packets & (ring->size - 1)];
	struct wqe_header *wqe = tx_wqe(ring, ring->head.blocks);
	struct wqe_data *data = (struct wqe_data *)(wqe + 1);
	uint32_t bytes = 0;
	size_t taken;

	if (flags & ~TX_CHECKSUM_FLAGS)
		return (struct draft){wqe};
	tx_open(wqe, wqe_checksums(flags));
	taken = vector_describe(ring, data, kept, packets, count, with_offloads, flags, &bytes);
	for (; taken < count &&
	       describe(ring, &data[taken], packets[taken], offloads, wqe_checksums(flags), search);
	     taken++) {
		kept[taken] = packets[taken];
		bytes += packets[taken]->data_len;
	}
	return (struct draft){wqe, taken, bytes};
}

static __rte_always_inline void commit(struct tx_ring *ring, struct draft draft)
{
	const uint32_t end = (ring->head.packets & (ring->size - 1)) + draft.packets;

	for (uint32_t slot = ring->size; unlikely(slot < end); slot++)
		ring->mbufs[slot - ring->size] = ring->mbufs[slot];
	ring->head.packets += draft.packets;
	ring->packets += draft.packets;
	ring->bytes += draft.bytes;
	tx_commit(ring, draft.wqe, WQE_MULTI_PACKET, WQE_HEADER_SEGMENTS + draft.packets);
}

static __rte_always_inline void finish(struct tx_ring *ring, struct wqe_header *last)
{
	if (ring->head.packets - ring->asked >= TX_BATCH)
		tx_request_report(ring, last);
	tx_ring_doorbell(ring, last);
}

static __rte_noinline uint16_t send_any(struct tx_ring *ring, struct rte_mbuf **packets,
					uint32_t count)
{
	struct wqe_header *last = NULL;
	uint32_t sent = 0;

	if (unlikely(rte_seqcount_read_retry(&ring->keys->generation, ring->generation)))
		tx_refresh(ring);
	while (sent < count) {
		const int32_t most =
			ring->multi_packet ? RTE_MIN(wqe_room(ring), (int32_t)(count - sent)) : 0;
		struct draft draft = {0};

		if (most > 0)
			draft = draft_wqe(ring, packets + sent, most, true, true);
		if (draft.packets != 0) {
			commit(ring, draft);
			last = draft.wqe;
		} else {
			draft.packets = (ring->link != NULL ? tx_datagrams : tx_singles)(
				ring, packets + sent, count - sent, &last);
			if (draft.packets == 0)
				break;
		}
		sent += draft.packets;
	}
	if (last != NULL)
		finish(ring, last);
	else if (sent < count && ring->cq_next == ring->cq_asked)
		tx_ask(ring); /* full of large WQEs, too few to have asked for a report */
	return sent;
}

static __rte_noinline uint16_t send_usual(struct tx_ring *ring, struct rte_mbuf **packets,
					  uint32_t count)
{
	struct draft draft;

	if (unlikely(!ring->multi_packet || ring->offloads != 0 ||
		     (int32_t)count > wqe_room(ring) ||
		     rte_seqcount_read_retry(&ring->keys->generation, ring->generation)))
		return send_any(ring, packets, count);
	draft = draft_wqe(ring, packets, count, false, false);
	if (unlikely(draft.packets != count))
		return send_any(ring, packets, count);
	commit(ring, draft);
	finish(ring, draft.wqe);
	return count;
}

static __rte_noinline uint16_t reap_any_and_send(struct tx_ring *ring, struct rte_mbuf **packets,
						 uint32_t count)
{
	return tx_reap(ring) && count != 0 ? send_usual(ring, packets, count) : 0;
}

uint16_t BURST_NAME(tx_burst)(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct tx_ring *ring = queue;

	if (unlikely(ring_mode(&ring->mode) != RING_RUNNING))
		return tx_not_running(ring);
	while (cqe_is_new(tx_next_status(ring)))
		if (unlikely(!reap_into_cache(ring)))
			return reap_any_and_send(ring, packets, count);
	return count != 0 ? send_usual(ring, packets, count) : 0;
}
