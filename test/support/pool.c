/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool.h"

#include <stdlib.h>

#include "check.h"
#include "poison.h"
#include "watched.h"

enum {
	GUARD_SIZE = RTE_CACHE_LINE_SIZE
};

static uint8_t *guard_of(struct rte_mempool *pool, void *mbuf)
{
	return RTE_PTR_ADD(mbuf, sizeof(struct rte_mbuf) + rte_pktmbuf_data_room_size(pool));
}

static void set_guard(struct rte_mempool *pool, void *arg __rte_unused, void *mbuf,
		      unsigned int index __rte_unused)
{
	memset(guard_of(pool, mbuf), POISON_BYTE, GUARD_SIZE);
}

static struct rte_mempool *create(const char *name, unsigned int count, uint16_t buffer_size,
				  const char *ops, unsigned int cache_size)
{
	struct rte_pktmbuf_pool_private shape = {.mbuf_data_room_size = buffer_size};
	struct rte_mempool *pool = rte_mempool_create_empty(
		name, count, sizeof(struct rte_mbuf) + buffer_size + GUARD_SIZE, cache_size,
		sizeof(shape), SOCKET_ID_ANY, 0);

	assert_non_null(pool);
	assert_ok(rte_mempool_set_ops_byname(pool, ops, NULL));
	rte_pktmbuf_pool_init(pool, &shape);
	assert_int_equal(rte_mempool_populate_default(pool), count);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

struct rte_mempool *pool_create_watched(const char *name, unsigned int count, uint16_t buffer_size)
{
	return create(name, count, buffer_size, WATCHED_OPS, 0);
}

struct rte_mempool *pool_create(const char *name, unsigned int count, uint16_t buffer_size)
{
	struct rte_mempool *pool =
		create(name, count, buffer_size, "ring_mp_mc", RTE_MIN(count / 4, 256u));

	rte_mempool_obj_iter(pool, set_guard, NULL);
	return pool;
}

static void check_guard(struct rte_mempool *pool, void *intact, void *mbuf,
			unsigned int index __rte_unused)
{
	*(bool *)intact &= poison_holds(guard_of(pool, mbuf), GUARD_SIZE);
}

bool pool_guards_intact(struct rte_mempool *pool)
{
	bool intact = true;

	rte_mempool_obj_iter(pool, check_guard, &intact);
	return intact;
}

void assert_pool_whole(struct rte_mempool *pool)
{
	struct rte_mbuf **all = calloc(pool->size, sizeof(*all));
	unsigned int unfit = 0;

	for (unsigned int lcore = 0; lcore < RTE_MAX_LCORE && pool->cache_size != 0; lcore++)
		rte_mempool_cache_flush(&pool->local_cache[lcore], pool);
	assert_int_equal(rte_mempool_avail_count(pool), pool->size);
	assert_int_equal(rte_mempool_generic_get(pool, (void **)all, pool->size, NULL), 0);
	/* One that is there twice is met with the mark of its first visit. */
	for (unsigned int i = 0; i < pool->size; i++)
		unfit += rte_mbuf_refcnt_update(all[i], 1) != 2 || all[i]->next != NULL ||
			 all[i]->nb_segs != 1;
	for (unsigned int i = 0; i < pool->size; i++)
		rte_mbuf_refcnt_set(all[i], 1);
	rte_mempool_generic_put(pool, (void **)all, pool->size, NULL);
	free(all);
	assert_int_equal(unfit, 0);
	assert_true(pool_guards_intact(pool));
	assert_true(watched_was_left_alone(pool));
}
