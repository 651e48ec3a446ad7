/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A send ring outside the fast path: its ranges of memory, completions, errors, and freeing mbufs.
 */
#include "datapath/tx/ring.h"

uintptr_t tx_doorbell_shift[MAX_DEVICES];
uint8_t tx_cs_flags[];

/* IPv6 has no header checksum, so it asks for one as Linux does, and can share a WQE with IPv4. */
static uint8_t cs_flags_for(uint64_t flags)
{
	if (!(flags & RTE_MBUF_F_TX_L4_MASK))
		return flags & RTE_MBUF_F_TX_IP_CKSUM ? MLX5_ETH_WQE_L3_CSUM : 0;
	return flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_IPV6)
		       ? MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM
		       : MLX5_ETH_WQE_L4_CSUM;
}

RTE_INIT(fill_tx_cs_flags)
{
	for (uint64_t i = 0; i < RTE_DIM(tx_cs_flags); i++)
		tx_cs_flags[i] = cs_flags_for(i << TX_CHECKSUM_SHIFT);
}

/* A buffer in the range's last bytes fails the bounds, and is checked exactly instead. */
static struct tx_bounds bounds_of(const struct tx_ring *ring, const struct tx_range *range,
				  uint64_t lkey)
{
	const uint64_t sign = 1ull << 63, length = range->highest - range->lowest;
	const bool usable = length >= ring->longest;

	return (struct tx_bounds){
		.bias = {sign - (usable ? range->lowest : UINTPTR_MAX),
			 sign - (lkey | ring->shortest)},
		.limit = {sign + (usable ? length - ring->longest : 0),
			  sign + ring->longest - ring->shortest},
	};
}

static void use_ranges(struct tx_ring *ring, struct tx_range last, struct tx_range other)
{
	const uint64_t lkey = (uint64_t)rte_be_to_cpu_32(last.lkey) << 32;

	ring->range = last;
	ring->bounds = bounds_of(ring, &last, lkey);
	ring->bounds.lkey[1] = lkey - (1ull << 32);
	ring->other_range = other;
	ring->other_bounds = bounds_of(ring, &other, lkey);
	ring->other_bounds.lkey[1] = ((uint64_t)rte_be_to_cpu_32(other.lkey) << 32) - lkey;
}

bool tx_find_range(struct tx_ring *ring, uintptr_t address, uint32_t length)
{
	struct mr_range found = ring->copy_area;

	if (!mr_covers(&found, address, length) &&
	    !mr_lookup(ring->mr_table, address, length, &found))
		return false;
	use_ranges(ring,
		   (struct tx_range){found.start, found.start + found.length,
				     rte_cpu_to_be_32(found.tx_lkey)},
		   ring->range);
	return true;
}

void tx_expect_two_ranges(struct tx_ring *ring, uint8_t batches)
{
	ring->mixed_batches = batches;
	if (batches != 0 || !ring->multi_packet || ring->max_inline != 0 ||
	    ring->max_packets != ring->size || ring->offloads & RTE_MBUF_F_TX_VLAN)
		ring->fast_path = TX_NOT_FAST;
	else
		ring->fast_path = ring->offloads == 0 ? TX_FAST_PLAIN : TX_FAST_CHECKSUMS;
}

void tx_refresh(struct tx_ring *ring)
{
	ring->generation = rte_seqcount_read_begin(&ring->mr_table->generation);
	ring->max_frame = __atomic_load_n(ring->max_frame_source, __ATOMIC_RELAXED);
	ring->longest = ring->max_frame + ring->length_margin;
	ring->chunked_lengths =
		chunked_lengths(RTE_MIN((uint32_t)ring->max_inline, ring->max_frame));
	ring->two_chunk_lengths =
		RTE_MIN((uint32_t)ring->chunked_lengths, chunked_lengths(2 * COPY_CHUNK));
	use_ranges(ring, (struct tx_range){0}, (struct tx_range){0});
	tx_expect_two_ranges(ring, 0);
}

/*
 * Drivers read ethdev's threshold in two ways: as the most mbufs to hold, or as the fewest free
 * descriptors to keep. This honours both.
 */
uint32_t tx_comp_interval(uint32_t packets, uint32_t threshold)
{
	const uint32_t usual =
		packets / 8 >= TX_MAX_COMP_INTERVAL ? TX_MAX_COMP_INTERVAL : TX_BATCH;

	if (threshold == 0)
		return usual;
	return threshold < packets ? RTE_MIN(usual, RTE_MIN(threshold, packets - threshold)) : 1;
}

uint32_t tx_cq_log_size(uint32_t wqebbs, uint32_t comp_interval)
{
	return rte_log2_u32(2 * wqebbs / RTE_MIN(comp_interval, (uint32_t)TX_BATCH));
}

uint32_t tx_log_inline_wqebbs(uint32_t length)
{
	return rte_log2_u32(wqe_wqebbs(SEND_WQE_HEADER_DS + wqe_inline_ds(length)));
}

static void make_empty(struct tx_ring *ring)
{
	ring->head = ring->tail = (struct tx_position){0};
	ring->request_comp_at = ring->comp_interval;
	ring->requested_wqebbs = ring->copy_head = ring->copy_tail = 0;
	ring->sparse = false;
	ring->chain_length = 1;
}

void tx_init(struct tx_ring *ring)
{
	for (uint32_t i = 0; i < 1u << ring->cq_log_size; i++)
		ring->cq[i].op_own = OP_OWN_INVALID | MLX5_CQE_OWNER_MASK;
	/*
	 * Where packets can take many WQEBBs, most of the SQ must be free for a full ring of them.
	 */
	ring->comp_wqebbs = ring->size / (ring->size > 2 * ring->max_packets ? 4 : 2);
	make_empty(ring);
	tx_set_cq_ci(ring, 0);
	tx_refresh(ring);
}

bool tx_post_nop(struct tx_ring *ring)
{
	struct send_wqe *nop = tx_wqe(ring, ring->head.wqebbs);

	if (ring->requested_wqebbs == ring->head.wqebbs || !tx_may_request_comp(ring))
		return false;
	tx_init_wqe(nop, 0);
	tx_commit(ring, nop, MLX5_OPCODE_NOP, 1);
	tx_request_comp(ring, nop);
	tx_ring_doorbell(ring, nop);
	return true;
}

/* A sender that has paused may be waiting for mbufs. It gets back what net_mlx5 would not hold. */
uint16_t tx_idle(struct tx_ring *ring)
{
	if (tx_overdue(ring) >= RTE_MIN(TX_BATCH - ring->comp_interval, 0))
		tx_post_nop(ring);
	return 0;
}

void tx_free_packets(struct tx_ring *ring)
{
	for (uint32_t i = ring->tail.packets; i != ring->head.packets; i++)
		rte_pktmbuf_free(ring->mbufs[i & (ring->size - 1)]);
	make_empty(ring);
}

void tx_reclaim(struct tx_ring *ring)
{
	tx_free_packets(ring);
	while (cqe_is_new(tx_next_op_own(ring)))
		tx_set_cq_ci(ring, ring->cq_ci + 1);
	ring->cq_pi = ring->cq_ci;
}

uint16_t tx_not_running(struct tx_ring *ring)
{
	if (ring_change_state(&ring->state, RING_RECOVERED, RING_RUNNING))
		tx_reclaim(ring);
	return 0;
}

static uint32_t packets_in(const struct send_wqe *wqe)
{
	const struct mlx5_wqe_data_seg *all = (const struct mlx5_wqe_data_seg *)wqe;
	uint32_t packets = 0;

	if (wqe->opcode != MLX5_OPCODE_ENHANCED_MPSW)
		return wqe->opcode != MLX5_OPCODE_NOP;
	/* The part that tx_wrap() moved is still here too, so the WQE is in one piece. */
	for (uint32_t at = SEND_WQE_HEADER_DS; at < wqe->ds; packets++) {
		const uint32_t length = rte_be_to_cpu_32(all[at].byte_count);

		at += length & MLX5_INLINE_SEG ? wqe_inline_ds(length & ~MLX5_INLINE_SEG) : 1;
	}
	return packets;
}

/* The packets in the WQEs from `wqebb` on. */
static uint32_t packets_from(const struct tx_ring *ring, uint16_t wqebb)
{
	uint32_t packets = 0;
	bool reached = false;

	for (uint32_t at = ring->tail.wqebbs; at != ring->head.wqebbs;) {
		const struct send_wqe *wqe = tx_wqe(ring, at);

		reached |= (uint16_t)at == wqebb;
		if (reached)
			packets += packets_in(wqe);
		at += wqe_wqebbs(wqe->ds);
	}
	return packets;
}

static void fail(struct tx_ring *ring)
{
	const struct cqe *cqe = &ring->cq[ring->cq_ci & ((1u << ring->cq_log_size) - 1)];

	rte_io_rmb();
	ring->errors += packets_from(ring, rte_be_to_cpu_16(cqe->wqe_counter));
	ring->failures++;
	ring_change_state(&ring->state, RING_RUNNING, RING_FAILED);
}

/* The free end of a mempool cache. The cache's length is updated only by stack_close(). */
struct stack {
	struct pool_access access;
	void **top, **limit;
};

static __rte_always_inline void stack_open(struct stack *stack)
{
	struct rte_mempool_cache *cache = stack->access.cache;

	stack->top = cache != NULL ? &cache->objs[cache->len] : NULL;
	stack->limit = cache != NULL ? &cache->objs[pool_cache_limit(cache)] : NULL;
}

static __rte_always_inline void stack_close(const struct stack *stack)
{
	if (stack->access.cache != NULL)
		stack->access.cache->len = stack->top - stack->access.cache->objs;
}

/* Takes an mbuf that nothing else refers to, if its pool's cache has room. */
static __rte_always_inline bool stack_push(struct stack *stack, struct rte_mbuf *mbuf)
{
	if (unlikely(!RTE_MBUF_DIRECT(mbuf)) || unlikely(rte_mbuf_refcnt_read(mbuf) != 1))
		return false;
	if (unlikely(mbuf->pool != stack->access.pool)) {
		stack_close(stack);
		pool_access_turn(&stack->access, mbuf->pool);
		stack_open(stack);
	}
	if (unlikely(stack->top >= stack->limit))
		return false;
	*stack->top++ = mbuf;
	return true;
}

/* Returns what is left of the packet, or NULL. */
static __rte_always_inline struct rte_mbuf *push_packet(struct stack *stack, struct rte_mbuf *mbuf)
{
	/* This avoids reading `next`, which is in the mbuf's second cache line. */
	if (mbuf->nb_segs == 1)
		return stack_push(stack, mbuf) ? NULL : mbuf;
	while (likely(stack_push(stack, mbuf))) {
		struct rte_mbuf *next = mbuf->next;

		mbuf->nb_segs = 1;
		if (next == NULL)
			return NULL;
		mbuf->next = NULL;
		mbuf = next;
	}
	return mbuf;
}

/* Returns how many packets it freed. Of the next one it may leave only the end, in its place. */
static __rte_always_inline uint32_t free_into_caches(struct pool_access access,
						     struct rte_mbuf **packets, uint32_t count)
{
	struct stack stack = {access};
	size_t freed;

	stack_open(&stack);
	for (freed = 0; freed < count; freed++) {
		struct rte_mbuf *rest = push_packet(&stack, packets[freed]);

		if (unlikely(rest != NULL)) {
			packets[freed] = rest;
			break;
		}
	}
	stack_close(&stack);
	return freed;
}

/* References to one external buffer, whose mbufs have been detached from it. */
struct references {
	struct rte_mbuf_ext_shared_info *shinfo;
	void *address;
	uint32_t count;
};

static void drop_references(struct references held)
{
	if (held.count != 0 && rte_mbuf_ext_refcnt_update(held.shinfo, (int16_t)-held.count) == 0)
		held.shinfo->free_cb(held.address, held.shinfo->fcb_opaque);
}

/*
 * Does what rte_pktmbuf_detach_extbuf() does, for the unshared packets of the first one's pool.
 * Neighbours often have the same buffer, as from a striding RQ, and then share one atomic update.
 */
static void detach_external_buffers(struct rte_mbuf *const *packets, uint32_t count)
{
	struct rte_mempool *pool = packets[0]->pool;
	const size_t offset = sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(pool);
	const uint16_t room = rte_pktmbuf_data_room_size(pool);
	struct references held = {0};

	if (rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF)
		return;
	for (size_t i = 0; i < RTE_MIN(count, (uint32_t)INT16_MAX); i++) {
		struct rte_mbuf *mbuf = packets[i];

		if (!RTE_MBUF_HAS_EXTBUF(mbuf) || mbuf->pool != pool ||
		    rte_mbuf_refcnt_read(mbuf) != 1)
			continue;
		if (unlikely(mbuf->shinfo != held.shinfo)) {
			drop_references(held);
			held = (struct references){mbuf->shinfo};
		}
		held.address = mbuf->buf_addr;
		held.count++;
		mbuf->buf_addr = RTE_PTR_ADD(mbuf, offset);
		rte_mbuf_iova_set(mbuf, rte_mempool_virt2iova(mbuf) + offset);
		mbuf->buf_len = room;
		mbuf->data_off = RTE_MIN((uint16_t)RTE_PKTMBUF_HEADROOM, room);
		mbuf->data_len = 0;
		/* The flag goes last, since pool_layout.c may be reading. */
		rte_atomic_thread_fence(__ATOMIC_RELEASE);
		mbuf->ol_flags = 0;
	}
	drop_references(held);
}

static __rte_noinline void free_others(struct tx_ring *ring, struct rte_mbuf **packets,
				       uint32_t count)
{
	uint32_t freed = 0;

	if (RTE_MBUF_HAS_EXTBUF(packets[0])) {
		detach_external_buffers(packets, count);
		freed = free_into_caches(ring->access, packets, count);
	}
	rte_pktmbuf_free_bulk(packets + freed, count - freed);
}

void tx_free(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count)
{
	uint32_t freed;

	pool_access_renew(&ring->access, packets[0]->pool);
	if (ring->fast_free) {
		rte_mempool_put_bulk(packets[0]->pool, (void **)packets, count);
		return;
	}
	freed = free_into_caches(ring->access, packets, count);
	if (freed < count)
		free_others(ring, packets + freed, count - freed);
}

static void free_slots(struct tx_ring *ring, struct rte_mbuf **slots, uint32_t count)
{
	uint32_t held = ring->sparse ? 0 : count;

	for (uint32_t i = held; i < count; i++)
		if (slots[i] != NULL)
			slots[held++] = slots[i];
	if (held != 0)
		tx_free(ring, slots, held);
}

bool tx_poll_cq(struct tx_ring *ring)
{
	while (tx_next_op_own(ring) == OP_OWN_REQ && ring->cq_ci != ring->cq_pi) {
		for (uint32_t at = ring->tail.packets, count; at != ring->next_tail.packets;
		     at += count) {
			count = RTE_MIN(ring->next_tail.packets - at,
					ring->size - (at & (ring->size - 1)));
			free_slots(ring, &ring->mbufs[at & (ring->size - 1)], count);
		}
		ring->tail = ring->next_tail;
		ring->copy_tail =
			ring->requests[ring->cq_ci & ((1u << ring->cq_log_size) - 1)].copy_head;
		ring->sparse = ring->copy_tail != ring->copy_head;
		tx_set_cq_ci(ring, ring->cq_ci + 1);
	}
	/* A completion that has only just arrived is for the next call. */
	if (!cqe_is_new(tx_next_op_own(ring)) ||
	    (tx_next_op_own(ring) == OP_OWN_REQ && ring->cq_ci != ring->cq_pi))
		return true;
	fail(ring);
	return false;
}

uint32_t tx_in_flight(const struct tx_ring *ring)
{
	const uint32_t mask = (1u << ring->cq_log_size) - 1;
	uint32_t sent = ring->tail.packets;

	for (uint32_t i = ring->cq_ci;
	     i != ring->cq_pi &&
	     cqe_op_own(&ring->cq[i & mask], i, ring->cq_log_size) == OP_OWN_REQ;
	     i++)
		sent = ring->requests[i & mask].head.packets;
	return ring->head.packets - sent;
}
