/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A multi-packet WQE that holds short packets themselves. Copying them costs cycles, and saves the
 * NIC a read for each. Built for each instruction set.
 */
#include <qpmd/queue.h>

#include "datapath/tx_describe.h"
#include "datapath/tx_run.h"

static_assert(sizeof(struct wqe_header) + sizeof(rte_be32_t) + QPMD_MAX_INLINE <= WQE_MAX_SIZE,
	      "a WQE holds at least one");

static __rte_always_inline void copy_packet(struct wqe_data *data, uint32_t segments,
					    const void *frame, uint32_t length)
{
	/* The padding must not show what the ring held before. */
	memset(&data[segments - 1], 0, WQE_SEGMENT);
	data->length = rte_cpu_to_be_32(WQE_DATA_INLINE | length);
	rte_memcpy(&data->length + 1, frame, length);
}

uint32_t BURST_NAME(tx_inline)(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count)
{
	const struct likeness like = {.tested = ring->offloads,
				      .flags = packets[0]->ol_flags & ring->offloads,
				      .shared = true};
	const uint32_t max_inline = ring->max_inline;
	struct run run = run_open(ring, RTE_MIN(count, (uint32_t)TX_BATCH), WQE_MULTI_PACKET, 1);
	struct wqe_data *const first = run.first, *data = first + WQE_HEADER_SEGMENTS;
	const struct wqe_data *end =
		first + RTE_MIN(tx_free_blocks(ring) * (WQE_BLOCK / WQE_SEGMENT), WQE_MAX_SEGMENTS);
	uint64_t bytes = 0;
	size_t taken;

	for (taken = 0; taken < run.most && is_like(ring, packets[taken], &like); taken++) {
		struct rte_mbuf *packet = packets[taken];
		const void *frame = rte_pktmbuf_mtod(packet, const void *);
		const uint32_t length = packet->data_len,
			       segments = length <= max_inline ? wqe_inline_segments(length) : 1;

		if (data + segments > end)
			break;
		if (length <= max_inline)
			copy_packet(data, segments, frame, length);
		else if (!tx_point(ring, data, (uintptr_t)frame, length, true))
			break;
		data += segments;
		run.kept[taken] = packet;
		bytes += length;
	}
	if (taken == 0)
		return 0;
	tx_open(run.first, wqe_checksums(like.flags));
	run_advance(&run, data - first);
	tx_wrap(ring, run.next);
	return run_close(ring, &run, first, taken, bytes);
}
