/* SPDX-License-Identifier: BSD-3-Clause */
/* The data segments of packets that are one mbuf each, wherever in their WQEs they go. */
#ifndef QPMD_DATAPATH_TX_DESCRIBE_H
#define QPMD_DATAPATH_TX_DESCRIBE_H

#include <rte_ether.h>

#include "datapath/vector.h"

static __rte_always_inline bool is_like(const struct tx_ring *ring, const struct rte_mbuf *packet,
					const struct likeness *like)
{
	const uint64_t flags = packet->ol_flags & like->tested;

	if (unlikely(packet->nb_segs != 1) ||
	    unlikely(packet->data_len < (like->shared ? RTE_ETHER_HDR_LEN : ring->shortest)) ||
	    unlikely(packet->data_len > (like->shared ? ring->max_frame : ring->longest)))
		return false;
	return likely(flags == like->flags) || (like->shared && !(flags & ~TX_CHECKSUM_FLAGS) &&
						wqe_checksums(flags) == wqe_checksums(like->flags));
}

/* Describes and keeps the leading packets that are alike. Adds their whole lengths to `bytes`. */
static __rte_always_inline size_t describe(struct tx_ring *ring, struct wqe_data *data,
					   struct rte_mbuf **kept, struct rte_mbuf *const *packets,
					   size_t count, const struct likeness *like,
					   uint32_t *bytes)
{
	size_t taken = vector_describe(ring, data, kept, packets, count, like, bytes);

	for (; taken < count; taken++) {
		struct rte_mbuf *packet = packets[taken];
		const uint32_t length = packet->data_len;

		if (!is_like(ring, packet, like) ||
		    !tx_point(ring, &data[taken * like->stride],
			      rte_pktmbuf_mtod_offset(packet, uintptr_t, like->skip),
			      length - like->skip, like->search))
			break;
		kept[taken] = packet;
		*bytes += length;
	}
	return taken;
}

#endif
