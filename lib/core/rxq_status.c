/* SPDX-License-Identifier: BSD-3-Clause */
/* What a receive queue holds and has done, and the ways to wait for it. */
#include <rte_power_intrinsics.h>

#include "core/queue.h"

void qpmd_query_rxq(const struct qpmd_rxq *rxq, struct qpmd_queue_info *info)
{
	const struct rx_ring *ring = &rxq->ring;
	const struct soft_rss_queue *queue = &rxq->soft_rss;
	const struct nic_queue_attr *hardware = &rxq->base.nic.attr;
	const uint64_t bytes = rxq->attr.keep_fcs ? ring->bytes_without_fcs : ring->bytes;

	*info = (struct qpmd_queue_info){
		.max_frame = rxq_max_frame(rxq),
		.scattered = ring->log_segments != 0 || (ring->striding && rxq->attr.scatter),
		.stats = {ring->packets + queue->packets, bytes + queue->bytes,
			  ring->errors + queue->errors, ring->no_mbufs + queue->no_mbufs,
			  ring->failures + queue->failures},
		.segments = rxq->attr.segments,
	};
	snprintf(info->mode, sizeof(info->mode), "%s%s%s%s%s%s%s%s", bursts_name(burst_lanes),
		 hardware->compress ? ", compressed CQEs" : "",
		 hardware->end_padding ? ", end padding" : "", info->scattered ? ", scatter" : "",
		 ring->segments != NULL ? ", buffer split" : "",
		 hardware->scatter_fcs ? ", FCS" : "", hardware->lro.max_frame != 0 ? ", LRO" : "",
		 rxq->soft_rss.rss != NULL ? ", software RSS" : "");
	if (ring->striding)
		snprintf(strchr(info->mode, '\0'), sizeof(info->mode) - strlen(info->mode),
			 ", striding RQ with %u strides of %u bytes in each WQE",
			 1u << hardware->log_wqe_num_of_strides,
			 1u << hardware->log_wqe_stride_size);
}

uint32_t qpmd_rxq_size(const struct qpmd_rxq *rxq)
{
	return rxq->ring.size << rxq->ring.log_segments;
}

uint32_t qpmd_rxq_ready(struct qpmd_rxq *rxq)
{
	const struct link_ops *link = link_of(rxq->base.device);

	if (ring_state(&rxq->ring.state) != RING_RUNNING)
		return 0;
	if (rxq->soft_rss.rss != NULL)
		soft_rss_distribute(rxq->soft_rss.rss);
	return rx_ready(&rxq->ring) + (link->rxq_pending != NULL ? link->rxq_pending(rxq) : 0) +
	       (rxq->soft_rss.backlog != NULL ? rte_ring_count(rxq->soft_rss.backlog) : 0);
}

uint32_t qpmd_rxq_posted(const struct qpmd_rxq *rxq)
{
	return rx_distance(&rxq->ring, __atomic_load_n(&rxq->ring.next, __ATOMIC_ACQUIRE),
			   &rxq->ring.posted);
}

int qpmd_rxq_fd(const struct qpmd_rxq *rxq)
{
	return in_secondary() ? -1 : rxq->interrupt_fd;
}

static int no_interrupt(void)
{
	return FAIL(ENOTSUP,
		    "the queue has no interrupt in this process: ask for one when creating it");
}

int qpmd_arm_rxq(struct qpmd_rxq *rxq)
{
	if (qpmd_rxq_fd(rxq) < 0)
		return no_interrupt();
	nic_queue_arm(&rxq->base.nic, rxq->ring.next);
	if (link_of(rxq->base.device)->arm_rxq != NULL)
		link_of(rxq->base.device)->arm_rxq(rxq, true);
	return 0;
}

int qpmd_disarm_rxq(struct qpmd_rxq *rxq)
{
	if (qpmd_rxq_fd(rxq) < 0)
		return no_interrupt();
	nic_queue_disarm(&rxq->base.nic);
	if (link_of(rxq->base.device)->arm_rxq != NULL)
		link_of(rxq->base.device)->arm_rxq(rxq, false);
	return 0;
}

/* What rte_power_monitor_cond::opaque holds. */
enum {
	MONITOR_OWNER_BIT, /* that of a new CQE */
	MONITOR_HAS_WORK
};

/* Returns -1 to stay awake. */
static int check_cqe(const uint64_t op_own, const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	return opaque[MONITOR_HAS_WORK] || cqe_is_new(op_own ^ opaque[MONITOR_OWNER_BIT]) ? -1 : 0;
}

int qpmd_rxq_monitor(const struct qpmd_rxq *rxq, struct rte_power_monitor_cond *condition)
{
	const struct rx_ring *ring = &rxq->ring;
	const enum ring_state state = ring_state(&ring->state);

	/* Software RSS and IPoIB also deliver packets that have no CQE in this queue. */
	if (!(rxq->base.device->caps.flags & QPMD_CAP_MONITOR))
		return FAIL(
			ENOTSUP,
			"only an Ethernet port with DevX has an address to monitor: poll instead");
	*condition = (struct rte_power_monitor_cond){
		.addr = &rx_cqe(ring, ring->next)->op_own,
		.size = sizeof(ring->cq->op_own),
		.fn = check_cqe,
		.opaque[MONITOR_OWNER_BIT] = ring->next >> ring->log_size & MLX5_CQE_OWNER_MASK,
		/* The rest of a session, a recovery or a ring without buffers brings no new CQE. */
		.opaque[MONITOR_HAS_WORK] = state != RING_STOPPED &&
					    (state != RING_RUNNING || ring->filled != ring->next ||
					     ring->posted == ring->next),
	};
	return 0;
}
