/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a memory key for every buffer that a burst may meet, ahead of the burst. */
#ifndef QPMD_CORE_MEMORY_H
#define QPMD_CORE_MEMORY_H

#include "core/device.h"

/* Registers EAL's memory and the mempools, and follows both from then on. */
int memory_start(struct qpmd_device *device);
/* Accepts a device on which memory_start() failed, or never ran. */
void memory_stop(struct qpmd_device *device);

/*
 * Makes sure of a key for each buffer of a pool. If every buffer lies right behind its mbuf and one
 * range covers them all, that is `whole`; otherwise its length is 0.
 */
int memory_cover_pool(struct qpmd_device *device, struct rte_mempool *pool,
		      struct key_range *whole);

/* Send rings learn of it as they do of a change of keys, at no further cost to a burst. */
void memory_set_max_frame(struct qpmd_device *device, uint32_t max_frame);

#endif
