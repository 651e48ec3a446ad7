/* SPDX-License-Identifier: BSD-3-Clause */
/* The mempool driver behind pool_create_watched(). */
#ifndef QPMD_TEST_WATCHED_H
#define QPMD_TEST_WATCHED_H

#include <rte_mbuf.h>

#define WATCHED_OPS "watched"

/* False if a buffer taken since the last call had been written while it was free. */
bool watched_was_left_alone(struct rte_mempool *pool);
/* Runs the action once, as soon as the next mbuf has come back. */
void watched_on_return(struct rte_mempool *pool, void (*action)(void));

#endif
