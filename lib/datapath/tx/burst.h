/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The send burst, tx_burst(). It frees the mbufs that the NIC has completed, writes WQEs for the
 * new packets, and rings the doorbell. Each link type compiles it, and defines the two functions
 * that are declared first.
 */
#ifndef QPMD_DATAPATH_TX_BURST_H
#define QPMD_DATAPATH_TX_BURST_H

#include "datapath/tx/wqe.h"
#include "datapath/vector.h"

/*
 * Writes WQEs for some of the leading packets, in the quickest way that suits the first. Returns
 * how many it took, which is 0 if the ring is full or the first packet must be copied.
 */
static __rte_always_inline uint32_t link_send_batch(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, bool may_inline);
/* Sends a whole burst: by a fast path of the link's own, or else by send_in_batches(). */
static __rte_always_inline uint16_t link_send_burst(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count);

enum {
	MIXED_BATCHES = 32 /* after so many, a ring that saw two ranges tries a single one again */
};

/* Whether packets with different offload flags can still be in one eMPW. */
static __rte_always_inline bool may_share_empw(uint64_t flags, uint64_t first_flags)
{
	return !((flags ^ first_flags) & ~TX_CHECKSUM_FLAGS) &&
	       wqe_cs_flags(flags) == wqe_cs_flags(first_flags);
}

/* Whether a packet is one mbuf, and fits the key. */
static __rte_always_inline bool
fits_batch(const struct tx_ring *ring, const struct rte_mbuf *packet, const struct batch_key *key)
{
	const uint64_t flags = packet->ol_flags & key->tested;

	if (unlikely(packet->nb_segs != 1) || unlikely(packet->data_len < key->shortest) ||
	    unlikely(packet->data_len < (key->empw ? RTE_ETHER_HDR_LEN : ring->shortest)) ||
	    unlikely(packet->data_len > (key->empw ? ring->max_frame : ring->longest)))
		return false;
	return likely(flags == key->flags) || (key->empw && may_share_empw(flags, key->flags));
}

/* The packets whose data segments are written, and the sum of their lengths. */
struct progress {
	uint32_t packets, bytes;
};

/* The scalar loop of write_dsegs(), from `done` on. */
static __rte_always_inline struct progress
write_dsegs_scalar(struct tx_ring *ring, struct mlx5_wqe_data_seg *dsegs, struct rte_mbuf **slots,
		   struct rte_mbuf *const *packets, size_t count, const struct batch_key *key,
		   struct progress done, const enum lkey_search search)
{
	size_t taken = done.packets;

	for (; taken < count; taken++) {
		struct rte_mbuf *packet = packets[taken];
		const uint32_t length = packet->data_len;

		if (!fits_batch(ring, packet, key) ||
		    !write_dseg(ring, &dsegs[taken * key->stride],
				rte_pktmbuf_mtod_offset(packet, uintptr_t, key->skip),
				length - key->skip, search))
			break;
		slots[taken] = packet;
		done.bytes += length;
	}
	return (struct progress){taken, done.bytes};
}

/* Goes on with vector code that accepts two ranges of memory, as when two pools take turns. */
static __rte_noinline struct progress
write_dsegs_across_ranges(struct tx_ring *ring, struct mlx5_wqe_data_seg *dsegs,
			  struct rte_mbuf **slots, struct rte_mbuf *const *packets, size_t count,
			  struct batch_key key, struct progress done)
{
	const struct rte_mbuf *first = packets[done.packets];
	const uintptr_t address = rte_pktmbuf_mtod(first, uintptr_t);

	if (ring->mixed_batches != 0 &&
	    (tx_range_covers(&ring->range, address, first->data_len) ||
	     tx_range_covers(&ring->other_range, address, first->data_len)))
		tx_expect_two_ranges(ring, ring->mixed_batches - 1);
	else if (tx_find_range(ring, address, first->data_len))
		tx_expect_two_ranges(ring, ring->other_range.highest != 0 ? MIXED_BATCHES : 0);
	else
		return done;
	key.two_ranges = true;
	done.packets += vector_write_dsegs(ring, &dsegs[(size_t)done.packets * key.stride],
					   &slots[done.packets], &packets[done.packets],
					   count - done.packets, &key, &done.bytes);
	return write_dsegs_scalar(ring, dsegs, slots, packets, count, &key, done, IN_MR_TABLE);
}

/*
 * Writes a data segment for each of the leading packets that fit the key, and stores its mbuf in
 * `slots`. Returns their number, and adds their lengths to `bytes`.
 */
static __rte_always_inline size_t write_dsegs(struct tx_ring *ring, struct mlx5_wqe_data_seg *dsegs,
					      struct rte_mbuf **slots,
					      struct rte_mbuf *const *packets, size_t count,
					      const struct batch_key *key, uint32_t *bytes)
{
	struct progress done = {0, *bytes};

	if (!key->search || likely(ring->mixed_batches == 0)) {
		done.packets =
			vector_write_dsegs(ring, dsegs, slots, packets, count, key, &done.bytes);
		done = write_dsegs_scalar(ring, dsegs, slots, packets, count, key, done,
					  IN_LAST_RANGE);
	}
	if (key->search && unlikely(done.packets < count) &&
	    fits_batch(ring, packets[done.packets], key))
		done = write_dsegs_across_ranges(ring, dsegs, slots, packets, count, *key, done);
	*bytes = done.bytes;
	return done.packets;
}

static __rte_always_inline bool sq_is_filling(const struct tx_ring *ring)
{
	return ring->head.wqebbs - ring->requested_wqebbs >= ring->comp_wqebbs;
}

/* Requests a completion if one is due, or if `sq_filling` says so, and rings the doorbell. */
static __rte_always_inline void finish_burst(struct tx_ring *ring, struct send_wqe *last,
					     bool sq_filling)
{
	if ((sq_filling || tx_overdue(ring) >= 0) && likely(tx_may_request_comp(ring)))
		tx_request_comp(ring, last);
	tx_ring_doorbell(ring, last);
}

/* Copies the leading packets that need it, and sends the copies. */
static __rte_noinline uint32_t send_copies(struct tx_ring *ring, struct rte_mbuf **packets,
					   uint32_t count)
{
	struct tx_copies copies;
	uint32_t sent = 0, taken = 1;

	tx_copy_in(ring, packets, count, &copies);
	/* They must not go inline, since that frees their mbufs, which belong to no pool. */
	while (sent < copies.count && taken != 0)
		sent += taken =
			link_send_batch(ring, copies.packets + sent, copies.count - sent, false);
	tx_copy_finish(ring, packets, &copies, sent);
	return sent;
}

/*
 * Sends the packets from number `sent` on. With `protect_pools` it also copies the packets that
 * would drain their pools.
 */
static __rte_always_inline uint16_t send_batches(struct tx_ring *ring, struct rte_mbuf **packets,
						 uint32_t count, uint32_t sent,
						 const bool protect_pools)
{
	uint32_t taken;

	if (unlikely(rte_seqcount_read_retry(&ring->mr_table->generation, ring->generation)))
		tx_refresh(ring);
	if (sent == 0)
		ring->last = NULL;
	do {
		const uint32_t in_place =
			protect_pools ? tx_count_holdable(ring, packets + sent, count - sent)
				      : count - sent;

		taken = !protect_pools || in_place != 0
				? link_send_batch(ring, packets + sent, in_place, true)
				: 0;
		if (unlikely(taken == 0))
			taken = send_copies(ring, packets + sent, count - sent);
		sent += taken;
	} while (sent < count && taken != 0);
	if (ring->last != NULL)
		finish_burst(ring, ring->last, sq_is_filling(ring));
	else if (sent < count && ring->cq_ci == ring->cq_pi)
		tx_post_nop(
			ring); /* a few large WQEs fill the SQ, and none requested a completion */
	return sent;
}

/* Finishes a burst whose first `sent` packets have their WQEs. */
static __rte_noinline uint16_t send_rest_in_batches(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, uint32_t sent)
{
	return send_batches(ring, packets, count, sent, false);
}

/* Sends any packets, one batch after another. */
static __rte_always_inline uint16_t send_in_batches(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count)
{
	return send_rest_in_batches(ring, packets, count, 0);
}

/* Whether all of them are single, direct, unshared mbufs of `pool`. */
static __rte_always_inline bool all_reusable(struct rte_mbuf *const *mbufs, size_t count,
					     const struct rte_mempool *pool)
{
	for (size_t i = vector_reusable(mbufs, count, pool); i < count; i++)
		if (mbufs[i]->pool != pool || !RTE_MBUF_DIRECT(mbufs[i]) ||
		    mbufs[i]->nb_segs != 1 || rte_mbuf_refcnt_read(mbufs[i]) != 1)
			return false;
	return true;
}

static __rte_noinline uint16_t send_protecting_pools(struct tx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count)
{
	const struct rte_mempool *pool = packets[0]->pool;

	/* Usually the small pool is not the one that these packets come from. */
	if (all_reusable(packets, count, pool) &&
	    pool->size > ring->head.packets - ring->tail.packets + count + TX_POOL_RESERVE)
		return link_send_burst(ring, packets, count);
	return send_batches(ring, packets, count, 0, true);
}

static __rte_always_inline uint16_t send_packets(struct tx_ring *ring, struct rte_mbuf **packets,
						 uint32_t count)
{
	if (count == 0)
		return tx_idle(ring);
	if (tx_may_drain_a_pool(ring, count))
		return send_protecting_pools(ring, packets, count);
	return link_send_burst(ring, packets, count);
}

/* Frees one or more mbufs straight into the lcore's mempool cache, if all can go there. */
static __rte_always_inline bool free_into_cache(struct tx_ring *ring, struct rte_mbuf *const *mbufs,
						uint32_t count, const bool fast_free)
{
	struct rte_mempool_cache *cache = ring->access.cache;
	uint32_t cached;

	/* Packets from two ranges of memory are nearly always of two pools. */
	if ((!fast_free && unlikely(ring->mixed_batches != 0)) ||
	    unlikely(!pool_access_serves(&ring->access, mbufs[0]->pool)))
		return false;
	cached = cache->len;
	if (unlikely(cached + count > pool_cache_limit(cache)) ||
	    (!fast_free && unlikely(!all_reusable(mbufs, count, mbufs[0]->pool))))
		return false;
	cache->len = cached + count;
	copy_pointers((struct rte_mbuf **)&cache->objs[cached], mbufs, count);
	return true;
}

/* Handles the next CQE, if it completes some mbufs that lie in one piece and suit the cache. */
static __rte_always_inline bool complete_into_cache(struct tx_ring *ring, const bool fast_free)
{
	const uint32_t first = ring->tail.packets & (ring->size - 1),
		       count = ring->next_tail.packets - ring->tail.packets;

	if (unlikely(tx_next_op_own(ring) != OP_OWN_REQ || ring->cq_ci == ring->cq_pi ||
		     count - 1 >= ring->size - first || ring->sparse ||
		     !free_into_cache(ring, &ring->mbufs[first], count, fast_free)))
		return false;
	ring->tail = ring->next_tail;
	tx_set_cq_ci(ring, ring->cq_ci + 1);
	return true;
}

static __rte_noinline uint16_t complete_slowly_and_send(struct tx_ring *ring,
							struct rte_mbuf **packets, uint32_t count)
{
	return tx_poll_cq(ring) ? send_packets(ring, packets, count) : 0;
}

static __rte_always_inline uint16_t complete_and_send(struct tx_ring *ring,
						      struct rte_mbuf **packets, uint32_t count,
						      const bool fast_free)
{
	do
		if (unlikely(!complete_into_cache(ring, fast_free)))
			return complete_slowly_and_send(ring, packets, count);
	while (cqe_is_new(tx_next_op_own(ring)));
	return send_packets(ring, packets, count);
}

static __rte_noinline uint16_t complete_checked_and_send(struct tx_ring *ring,
							 struct rte_mbuf **packets, uint32_t count)
{
	return complete_and_send(ring, packets, count, false);
}

static __rte_noinline uint16_t complete_fast_free_and_send(struct tx_ring *ring,
							   struct rte_mbuf **packets,
							   uint32_t count)
{
	return complete_and_send(ring, packets, count, true);
}

/* Each step ends in a tail call to the next, so that none saves registers for another's sake. */
static __rte_always_inline uint16_t tx_burst(struct tx_ring *ring, struct rte_mbuf **packets,
					     uint16_t count)
{
	if (unlikely(ring_state(&ring->state) != RING_RUNNING))
		return tx_not_running(ring);
	if (!cqe_is_new(tx_next_op_own(ring)))
		return send_packets(ring, packets, count);
	return ring->fast_free ? complete_fast_free_and_send(ring, packets, count)
			       : complete_checked_and_send(ring, packets, count);
}

#endif
