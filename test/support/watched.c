/* SPDX-License-Identifier: BSD-3-Clause */
/* A mempool driver that poisons each buffer while it is free. */
#include "watched.h"

#include <rte_malloc.h>
#include <rte_spinlock.h>

#include "poison.h"

struct shelf {
	rte_spinlock_t lock;
	void (*on_return)(void);
	bool intact;
	uint32_t first, count;
	void *mbufs[];
};

static void *buffer_of(void *mbuf)
{
	return RTE_PTR_ADD(mbuf, sizeof(struct rte_mbuf));
}

static size_t room_of(const struct rte_mempool *pool)
{
	return rte_pktmbuf_data_room_size((struct rte_mempool *)pool);
}

static int shelf_create(struct rte_mempool *pool)
{
	struct shelf *shelf = rte_zmalloc(NULL, sizeof(*shelf) + pool->size * sizeof(void *), 0);

	pool->pool_data = shelf;
	if (shelf == NULL)
		return -ENOMEM;
	shelf->intact = true;
	return 0;
}

static int shelf_put(struct rte_mempool *pool, void *const *mbufs, unsigned int count)
{
	struct shelf *shelf = pool->pool_data;
	void (*on_return)(void) = shelf->on_return;

	rte_spinlock_lock(&shelf->lock);
	RTE_VERIFY(shelf->count + count <= pool->size);
	for (unsigned int i = 0; i < count; i++) {
		poison(buffer_of(mbufs[i]), pool->elt_size - sizeof(struct rte_mbuf));
		shelf->mbufs[(shelf->first + shelf->count++) % pool->size] = mbufs[i];
	}
	shelf->on_return = NULL;
	rte_spinlock_unlock(&shelf->lock);
	if (on_return != NULL)
		on_return();
	return 0;
}

/* The oldest first, so that each stays poisoned for as long as it can. */
static int shelf_get(struct rte_mempool *pool, void **mbufs, unsigned int count)
{
	struct shelf *shelf = pool->pool_data;
	bool enough;

	rte_spinlock_lock(&shelf->lock);
	enough = count <= shelf->count;
	for (unsigned int i = 0; enough && i < count; i++, shelf->count--) {
		mbufs[i] = shelf->mbufs[shelf->first];
		shelf->first = (shelf->first + 1) % pool->size;
		shelf->intact &= poison_holds(buffer_of(mbufs[i]), room_of(pool));
		poison_lift(buffer_of(mbufs[i]), room_of(pool));
	}
	rte_spinlock_unlock(&shelf->lock);
	return enough ? 0 : -ENOBUFS;
}

static unsigned int shelf_count(const struct rte_mempool *pool)
{
	return ((const struct shelf *)pool->pool_data)->count;
}

static void shelf_free(struct rte_mempool *pool)
{
	rte_free(pool->pool_data);
}

static const struct rte_mempool_ops ops = {WATCHED_OPS, shelf_create, shelf_free,
					   shelf_put,   shelf_get,    shelf_count};
RTE_MEMPOOL_REGISTER_OPS(ops)

static struct shelf *shelf_of(const struct rte_mempool *pool)
{
	return rte_mempool_get_ops(pool->ops_index)->enqueue == shelf_put ? pool->pool_data : NULL;
}

bool watched_was_left_alone(struct rte_mempool *pool)
{
	struct shelf *shelf = shelf_of(pool);
	const bool intact = shelf == NULL || shelf->intact;

	if (shelf != NULL)
		shelf->intact = true;
	return intact;
}

void watched_on_return(struct rte_mempool *pool, void (*action)(void))
{
	shelf_of(pool)->on_return = action;
}
