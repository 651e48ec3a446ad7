/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving sent packets back to their pools: chains, clones and mixed pools too. */
#include "datapath/tx.h"

/* The free end of a pool's cache, which is told only when this moves to another pool or ends. */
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
	/* A lone mbuf's second cache line is left alone. */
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
static uint32_t free_into_caches(struct pool_access access, struct rte_mbuf **packets,
				 uint32_t count)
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
		rte_pktmbuf_free_bulk(packets + freed, count - freed);
}
