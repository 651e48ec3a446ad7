/* SPDX-License-Identifier: BSD-3-Clause */
/* A send ring's completions outside the fast path: asking for one, errors, and reclaiming. */
#include "datapath/tx.h"

uintptr_t tx_doorbell_shift[TX_MAX_DEVICES];

void tx_init(struct tx_ring *ring)
{
	for (uint32_t i = 0; i < 1u << ring->cq_log_size; i++)
		ring->cq[i].status = CQE_INVALID | CQE_OWNER;
	tx_refresh(ring);
}

bool tx_ask(struct tx_ring *ring)
{
	struct wqe_header *nop = tx_wqe(ring, ring->head.blocks);

	/* Past a quarter of the CQ the regular reports would no longer be sure to fit. */
	if (ring->asked == ring->head.packets ||
	    ring->cq_asked - ring->cq_next >= (1u << ring->cq_log_size) / 4)
		return false;
	tx_open(nop, 0);
	tx_commit(ring, nop, WQE_NOP, 1);
	tx_request_report(ring, nop);
	tx_ring_doorbell(ring, nop);
	return true;
}

void tx_free_packets(struct tx_ring *ring)
{
	for (uint16_t i = ring->tail.packets; i != ring->head.packets; i++)
		rte_pktmbuf_free(ring->mbufs[i & (ring->size - 1)]);
	ring->head = ring->tail = (struct tx_mark){0};
	ring->asked = 0;
}

void tx_reclaim(struct tx_ring *ring)
{
	uint32_t cq_size = 1u << ring->cq_log_size;

	tx_free_packets(ring);
	while (cqe_is_new(cqe_status(&ring->cq[ring->cq_next & (cq_size - 1)], ring->cq_next,
				     ring->cq_log_size)))
		ring->cq_next++;
	ring->cq_asked = ring->cq_next;
	cq_release(ring->cq_record, ring->cq_next);
}

uint16_t tx_not_running(struct tx_ring *ring)
{
	if (ring_change_mode(&ring->mode, RING_MENDED, RING_RUNNING))
		tx_reclaim(ring);
	return 0;
}

/* The packets in the WQEs from `block` on. */
static uint32_t packets_from(const struct tx_ring *ring, uint16_t block)
{
	uint32_t packets = 0;
	bool reached = false;

	for (uint16_t at = ring->tail.blocks; at != ring->head.blocks;) {
		const struct wqe_header *wqe = tx_wqe(ring, at);

		reached |= at == block;
		if (reached && wqe->opcode == WQE_MULTI_PACKET)
			packets += wqe->segments - WQE_HEADER_SEGMENTS;
		else if (reached && wqe->opcode != WQE_NOP)
			packets++;
		at += wqe_blocks(wqe->segments);
	}
	return packets;
}

void tx_error(struct tx_ring *ring, const struct cqe *cqe)
{
	rte_io_rmb();
	ring->errors += packets_from(ring, rte_be_to_cpu_16(cqe->wqe_index));
	ring->failures++;
	ring_change_mode(&ring->mode, RING_RUNNING, RING_FAILED);
}

uint32_t tx_unreported(const struct tx_ring *ring)
{
	const uint32_t mask = (1u << ring->cq_log_size) - 1;
	uint16_t sent = ring->tail.packets;

	for (uint32_t i = ring->cq_next;
	     i != ring->cq_asked &&
	     cqe_status(&ring->cq[i & mask], i, ring->cq_log_size) == CQE_SENT;
	     i++)
		sent = ring->marks[i & mask].packets;
	return (uint16_t)(ring->head.packets - sent);
}
