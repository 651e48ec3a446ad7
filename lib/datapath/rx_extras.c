/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass over received packets: VLAN tags, marks, timestamps, chains and IPoIB. */
#include <rte_mbuf_dyn.h>

#include "datapath/rx.h"

static void set_mark(struct rte_mbuf *packet, const struct cqe *cqe)
{
	uint32_t tag = rte_be_to_cpu_32(cqe->flow_tag) & FLOW_TAG_MASK;

	if (tag == FLOW_TAG_FLAG) {
		packet->ol_flags |= RTE_MBUF_F_RX_FDIR;
	} else if (tag != FLOW_TAG_NONE) {
		packet->ol_flags |= RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
		packet->hash.fdir.hi = tag - 1;
	}
}

/* Hands a frame the spare buffers of its WQE that it ran into. */
static void chain(struct rx_ring *ring, struct rte_mbuf *packet, uint32_t index)
{
	uint32_t per_wqe = (1u << ring->log_segments) - 1;
	struct rte_mbuf **spare =
		&ring->spares[((index - ring->origin) & (ring->size - 1)) * per_wqe];
	struct rte_mbuf *last = packet;
	uint32_t left;

	packet->data_len = ring->buffer_size - ring->headroom;
	for (left = packet->pkt_len - packet->data_len; left != 0 && packet->nb_segs <= per_wqe;
	     left -= last->data_len) {
		last = last->next = *spare;
		*spare++ = NULL;
		last->data_off = 0;
		last->data_len = RTE_MIN(left, ring->buffer_size);
		last->ol_flags = ring->template.flags & RTE_MBUF_F_EXTERNAL;
		packet->nb_segs++;
	}
	packet->pkt_len -= left;
}

struct rx_tally rx_extras(struct rx_ring *ring, struct rte_mbuf **packets, uint32_t count,
			  const struct cqe *cqe, uint32_t step)
{
	const uint32_t extras = __atomic_load_n(&ring->extras, __ATOMIC_RELAXED);
	const uint32_t first_room = ring->buffer_size - ring->headroom;
	const int timestamp_offset = ring->timestamp_offset;

	if (extras & RX_VLAN)
		for (size_t i = 0; i < count; i++)
			packets[i]->vlan_tci = rte_be_to_cpu_16(cqe[i * step].vlan_tci);
	if (extras & RX_MARK)
		for (size_t i = 0; i < count; i++)
			set_mark(packets[i], &cqe[i * step]);
	if (extras & RX_TIMESTAMP)
		for (size_t i = 0; i < count; i++)
			*RTE_MBUF_DYNFIELD(packets[i], timestamp_offset, rte_mbuf_timestamp_t *) =
				rte_be_to_cpu_64(cqe[i * step].timestamp);
	if (extras & RX_CHAIN)
		for (uint32_t i = 0; i < count; i++)
			if (packets[i]->pkt_len > first_room)
				chain(ring, packets[i], ring->filled + i);
	return extras & RX_IPOIB ? rx_ipoib(ring, packets, count, cqe) : (struct rx_tally){0};
}
