/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run is packets that get a WQE each. What it may use of the ring is worked out once, and the
 * ring is told once, so that the loop which fills it has little to keep.
 */
#ifndef QPMD_DATAPATH_TX_RUN_H
#define QPMD_DATAPATH_TX_RUN_H

#include "datapath/bursts.h"
#include "datapath/tx.h"

/* Takes the leading packets that suit it and fit, and returns how many: maybe none. */
typedef uint32_t run_fn(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count);

/* In the files of those names. */
run_fn BURST_NAME(tx_inline), BURST_NAME(tx_small), BURST_NAME(tx_single), BURST_NAME(tx_ipoib_run);

struct run {
	void *first, *next; /* WQEs */
	struct rte_mbuf **kept;
	size_t most;      /* packets */
	uint64_t control; /* of the next WQE, in the CPU's byte order and without its segments */
};

/* For WQEs of at least `blocks_each`. A run ends with the ring, so its index never wraps. */
static __rte_always_inline struct run run_open(const struct tx_ring *ring, uint32_t count,
					       uint32_t opcode, uint32_t blocks_each)
{
	const uint32_t slot = ring->head.packets & (ring->size - 1),
		       block = ring->head.blocks & (ring->size - 1);
	const uint32_t blocks =
		RTE_MIN((uint32_t)RTE_MAX(tx_free_blocks(ring), 0), ring->size - block);
	const uint32_t slots = RTE_MIN(tx_free_slots(ring), ring->size - slot);

	return (struct run){
		.first = tx_wqe(ring, block),
		.next = tx_wqe(ring, block),
		.kept = &ring->mbufs[slot],
		.most = RTE_MIN(RTE_MIN(count, slots), blocks / blocks_each),
		.control = rte_be_to_cpu_64(wqe_control(ring->head.blocks, opcode, ring->sqn, 0)),
	};
}

/* Finishes the next WQE. */
static __rte_always_inline void run_advance(struct run *run, size_t segments)
{
	const size_t size = RTE_ALIGN_CEIL(segments * WQE_SEGMENT, WQE_BLOCK);

	((struct wqe_header *)run->next)->control = rte_cpu_to_be_64(run->control + segments);
	run->control += (uint64_t)size << (WQE_INDEX_SHIFT - WQE_LOG_BLOCK);
	run->next = RTE_PTR_ADD(run->next, size);
}

/* Makes the finished WQEs part of the ring. Returns `packets`. */
static __rte_always_inline uint32_t run_close(struct tx_ring *ring, const struct run *run,
					      void *last, uint32_t packets, uint64_t bytes)
{
	if (packets != 0)
		ring->last = last;
	ring->head.packets += packets;
	ring->head.blocks += RTE_PTR_DIFF(run->next, run->first) / WQE_BLOCK;
	ring->packets += packets;
	ring->bytes += bytes;
	return packets;
}

#endif
