/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool.h"

#include <stdlib.h>

#include "check.h"

enum {
	GUARD_SIZE = RTE_CACHE_LINE_SIZE,
	GUARD_BYTE = 0xa5
};

static uint8_t *guard_of(struct rte_mempool *pool, void *mbuf)
{
	return RTE_PTR_ADD(mbuf, sizeof(struct rte_mbuf) + rte_pktmbuf_data_room_size(pool));
}

static void prepare(struct rte_mempool *pool, void *arg, void *mbuf, unsigned int index)
{
	rte_pktmbuf_init(pool, arg, mbuf, index);
	memset(guard_of(pool, mbuf), GUARD_BYTE, GUARD_SIZE);
}

struct rte_mempool *pool_create(const char *name, unsigned int count, uint16_t buffer_size)
{
	struct rte_pktmbuf_pool_private shape = {.mbuf_data_room_size = buffer_size};
	struct rte_mempool *pool =
		rte_mempool_create(name, count, sizeof(struct rte_mbuf) + buffer_size + GUARD_SIZE,
				   RTE_MIN(count / 4, 256u), sizeof(shape), rte_pktmbuf_pool_init,
				   &shape, prepare, NULL, SOCKET_ID_ANY, 0);

	assert_non_null(pool);
	return pool;
}

static void check_guard(struct rte_mempool *pool, void *intact, void *mbuf,
			unsigned int index __rte_unused)
{
	const uint8_t *guard = guard_of(pool, mbuf);

	*(bool *)intact &= guard[0] == GUARD_BYTE && memcmp(guard, guard + 1, GUARD_SIZE - 1) == 0;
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
}
