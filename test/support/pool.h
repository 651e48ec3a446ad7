/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools with a guard behind each buffer, since ASan sees no overrun within EAL's memory. */
#ifndef QPMD_TEST_POOL_H
#define QPMD_TEST_POOL_H

#include <rte_mbuf.h>

struct rte_mempool *pool_create(const char *name, unsigned int count, uint16_t buffer_size);
/*
 * Has no cache, and poisons each buffer while it is free. ASan knows of that and of the guards, so
 * this pool is never freed.
 */
struct rte_mempool *pool_create_watched(const char *name, unsigned int count, uint16_t buffer_size);

bool pool_guards_intact(struct rte_mempool *pool);

/* Every mbuf is back, exactly once and as a free mbuf must be, and no guard is touched. */
void assert_pool_whole(struct rte_mempool *pool);

#endif
