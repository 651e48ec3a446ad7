/* SPDX-License-Identifier: BSD-3-Clause */
/* Send queues. */
#include <rte_cycles.h>
#include <rte_malloc.h>

#include "core/memory.h"
#include "core/mr_cache.h"
#include "core/queue.h"

enum {
	COMPLETION_MS = 2,
	DRAIN_MS = 100,
	DRAIN_STEP_US = 100,
	SMALL_RING = 256,
	/* It holds a burst of 32 full frames. Larger rings get twice that. */
	SMALL_COPY_AREA = 64 << 10
};

static uint64_t after_ms(unsigned int ms)
{
	return rte_get_timer_cycles() + rte_get_timer_hz() * ms / MS_PER_S;
}

static uint64_t offload_flags(const struct qpmd_device *device, const struct qpmd_txq_attr *attr)
{
	const bool tunnels = device->caps.tunnels != 0 && (attr->checksum || attr->tso);

	return (tunnels ? TX_TUNNEL_FLAGS : 0) | (attr->checksum ? TX_CHECKSUM_FLAGS : 0) |
	       (attr->tso ? RTE_MBUF_F_TX_TCP_SEG : 0) |
	       (attr->vlan_insert ? RTE_MBUF_F_TX_VLAN : 0);
}

/* A power of two. */
static uint32_t copy_area_size(const struct qpmd_device *device, const struct qpmd_txq_attr *attr,
			       uint32_t descriptors)
{
	const uint32_t size = descriptors <= SMALL_RING ? SMALL_COPY_AREA : 2 * SMALL_COPY_AREA;

	return attr->tso ? RTE_MAX(size, rte_align32pow2(nic_limits(device->nic)->max_tso)) : size;
}

static int register_copy_area(struct qpmd_txq *txq, void *copy_area, uint32_t size)
{
	const int err = mr_register(txq->base.device->nic, copy_area, size, &txq->copy_mr);

	txq->ring.copy_area = mr_range_of(
		&txq->copy_mr, (struct extent){(uintptr_t)copy_area, (uintptr_t)copy_area + size});
	return err;
}

/* An eMPW has no inline header. */
static bool uses_empw(const struct qpmd_device *device, const struct qpmd_txq_attr *attr)
{
	return device->caps.flags & QPMD_CAP_MULTI_PACKET && attr->min_inline == 0;
}

/* Replaces the inline lengths that were asked for with those that the queue will have. */
static struct qpmd_txq_attr settle_inlining(const struct qpmd_device *device,
					    struct qpmd_txq_attr attr)
{
	if (device->caps.inline_queues == 0)
		attr.min_inline = attr.max_inline = attr.max_inline_send = 0;
	if (attr.min_inline != 0)
		attr.min_inline = RTE_MAX(attr.min_inline, (uint32_t)L2_SIZE);
	attr.min_inline = RTE_MAX(attr.min_inline, device->caps.min_inline);
	if (!uses_empw(device, &attr))
		attr.max_inline = 0;
	return attr;
}

/* The SQ has room for a full ring of the longest inline packets, if the NIC allows that size. */
static uint32_t sq_log_size(const struct qpmd_device *device, const struct qpmd_txq_attr *attr,
			    uint32_t log_packets)
{
	const uint32_t with_header =
		attr->min_inline > L2_SIZE ? attr->min_inline + MLX5_SEND_WQE_DS : 0;
	const uint32_t log_wqebbs = tx_log_inline_wqebbs(
		RTE_MAX(RTE_MAX(attr->max_inline, attr->max_inline_send), with_header));

	return RTE_MIN(log_packets + log_wqebbs, rte_log2_u32(device->caps.max_descriptors)) +
	       link_of(device)->tx_log_wqebbs;
}

static int prepare_ring(struct qpmd_txq *txq)
{
	const struct qpmd_txq_attr *attr = &txq->attr;
	const struct nic_queue *queue = &txq->base.nic;
	struct qpmd_device *device = txq->base.device;
	struct tx_ring *ring = &txq->ring;
	int err;

	ring->size = 1u << queue->attr.log_size;
	ring->cq_log_size = queue->attr.log_cq_size;
	ring->sqn = queue->rings.number;
	ring->wq = queue->rings.wq;
	ring->cq = queue->rings.cq;
	ring->wq_dbrec = queue->rings.wq_dbrec;
	ring->cq_dbrec = queue->rings.cq_dbrec;
	ring->doorbell = (uintptr_t)queue->rings.doorbell;
	ring->write_combining = queue->rings.write_combining;
	ring->device = device->index;
	ring->mr_table = &device->mr_table;
	ring->max_frame_source = &device->max_frame;
	ring->shortest = L2_SIZE + 1;
	ring->length_margin = attr->vlan_insert ? -RTE_VLAN_HLEN : 0;
	ring->min_inline = attr->min_inline;
	ring->max_inline = attr->max_inline;
	ring->max_inline_send = attr->max_inline_send;
	ring->multi_packet = uses_empw(device, attr);
	ring->wqe_vlan_insert = nic_limits(device->nic)->wqe_vlan_insert;
	ring->max_tso = nic_limits(device->nic)->max_tso;
	ring->offloads = offload_flags(device, attr);
	ring->parsed_tunnels = device->caps.tunnels;
	ring->software_parser = device->caps.flags & QPMD_CAP_SOFTWARE_PARSER;
	ring->long_geneve_options = nic_limits(device->nic)->long_geneve_options;
	ring->fast_free = attr->fast_free;
	err = link_of(device)->init_txq != NULL ? link_of(device)->init_txq(txq) : 0;
	tx_init(ring);
	return err;
}

static int check_attr(const struct qpmd_device *device, const struct qpmd_txq_attr *attr)
{
	const uint32_t needs =
		(attr->checksum ? QPMD_CAP_CHECKSUM : 0) | (attr->tso ? QPMD_CAP_TSO : 0);
	const uint32_t longest = RTE_MAX(attr->max_inline, attr->max_inline_send);

	if (device->txq_count == QPMD_MAX_QUEUES)
		return FAIL(ENOSPC, "the device has %d send queues already: use fewer",
			    QPMD_MAX_QUEUES);
	if (needs & ~device->caps.flags)
		return FAIL(ENOTSUP,
			    "the device lacks checksums or TSO: ask only for what qpmd-info lists");
	if (longest > QPMD_MAX_INLINE)
		return FAIL(EINVAL, "frames of %u bytes cannot go inline: ask for at most %d",
			    longest, QPMD_MAX_INLINE);
	if (attr->min_inline > QPMD_MAX_INLINE_HEADER)
		return FAIL(EINVAL, "%u bytes of every frame cannot go inline: ask for at most %d",
			    attr->min_inline, QPMD_MAX_INLINE_HEADER);
	return 0;
}

/*
 * One piece of shared memory: the queue, its link's data, its requests, its mbufs and its copy
 * area.
 */
static struct qpmd_txq *allocate(const struct qpmd_device *device,
				 const struct nic_queue_attr *nic_attr, uint32_t copy_size,
				 void **copy_area)
{
	const size_t requests = sizeof(struct tx_comp_request) << nic_attr->log_cq_size,
		     mbufs = sizeof(struct rte_mbuf *) * ((1u << nic_attr->log_size) + TX_BATCH);
	const size_t requests_offset =
		sizeof(struct qpmd_txq) + RTE_CACHE_LINE_ROUNDUP(link_of(device)->txq_data_size);
	const size_t mbufs_offset = requests_offset + RTE_CACHE_LINE_ROUNDUP(requests);
	struct qpmd_txq *txq =
		nic_allocate(device->nic, mbufs_offset + mbufs + copy_size, RTE_CACHE_LINE_SIZE);

	if (txq != NULL) {
		txq->ring.link_data = txq + 1;
		txq->ring.requests = RTE_PTR_ADD(txq, requests_offset);
		txq->ring.mbufs = RTE_PTR_ADD(txq, mbufs_offset);
		*copy_area = RTE_PTR_ADD(txq, mbufs_offset + mbufs);
	}
	return txq;
}

int txq_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_txq_attr *attr, struct qpmd_txq **result)
{
	const struct qpmd_txq_attr settled = settle_inlining(device, *attr);
	struct nic_queue_attr nic_attr = {domain, .send = true, .log_stride = MLX5_SEND_WQE_SHIFT};
	uint32_t log_packets, comp_interval, copy_size;
	void *copy_area = NULL;
	struct qpmd_txq *txq;
	int err = queue_log_size(device, attr->descriptors, TX_MIN_SIZE, &log_packets);

	if (err == 0)
		err = check_attr(device, attr);
	if (err != 0)
		return err;
	comp_interval = tx_comp_interval(1u << log_packets, attr->free_threshold);
	copy_size = copy_area_size(device, attr, 1u << log_packets);
	nic_attr.log_size = sq_log_size(device, &settled, log_packets);
	nic_attr.log_cq_size = tx_cq_log_size(1u << nic_attr.log_size, comp_interval);
	txq = allocate(device, &nic_attr, copy_size, &copy_area);
	if (txq == NULL)
		return error_no_memory("a send queue");
	txq->attr = settled;
	txq->ring.max_packets = 1u << log_packets;
	txq->ring.comp_interval = comp_interval;
	LIST_INSERT_HEAD(&device->txqs, txq, link);
	device->txq_count++;
	err = queue_create(&txq->base, device, &txq->ring.state, &nic_attr);
	if (err == 0)
		err = register_copy_area(txq, copy_area, copy_size);
	if (err == 0)
		err = prepare_ring(txq);
	if (err != 0) {
		txq_release(txq);
		return err;
	}
	*result = txq;
	return 0;
}

int qpmd_create_txq(struct qpmd_device *device, const struct qpmd_txq_attr *attr,
		    struct qpmd_txq **result)
{
	CONTROL_CALL(device);
	return txq_create(device, nic_transport_domain(device->nic), attr, result);
}

int txq_start(struct qpmd_txq *txq)
{
	int err;

	if (txq->base.running)
		return 0;
	err = queue_start(&txq->base);
	if (err != 0)
		return err;
	memory_register_pools(txq->base.device);
	ring_set_state(&txq->ring.state, RING_RUNNING);
	return 0;
}

void qpmd_disable_fast_free(struct qpmd_txq *txq)
{
	__atomic_store_n(&txq->ring.fast_free, false, __ATOMIC_RELAXED);
}

uint32_t qpmd_txq_size(const struct qpmd_txq *txq)
{
	return txq->ring.max_packets;
}

uint32_t qpmd_txq_in_flight(const struct qpmd_txq *txq)
{
	return tx_in_flight(&txq->ring);
}

uint32_t qpmd_tx_cleanup(struct qpmd_txq *txq)
{
	struct tx_ring *ring = &txq->ring;
	const uint32_t free_before = tx_free_slots(ring), requested = ring->cq_pi;

	if (!link_may_send(ring->device))
		return 0;
	qpmd_tx_burst(txq, NULL, 0);
	/* With no backlog ahead of it, the completion is microseconds away. */
	if (ring_state(&ring->state) == RING_RUNNING &&
	    (tx_post_nop(ring) || ring->cq_pi != requested) && ring->cq_pi - ring->cq_ci == 1) {
		const uint64_t deadline = after_ms(COMPLETION_MS);

		while (ring->cq_ci != ring->cq_pi && rte_get_timer_cycles() < deadline)
			qpmd_tx_burst(txq, NULL, 0);
	}
	return tx_free_slots(ring) - free_before;
}

/* A reset discards whatever the NIC has not sent yet. */
static void drain(struct qpmd_txq *txq)
{
	const uint64_t deadline = after_ms(DRAIN_MS);

	while (txq->ring.tail.wqebbs != txq->ring.head.wqebbs &&
	       ring_state(&txq->ring.state) == RING_RUNNING && rte_get_timer_cycles() < deadline)
		if (qpmd_tx_cleanup(txq) == 0)
			rte_delay_us_sleep(DRAIN_STEP_US);
}

int txq_stop(struct qpmd_txq *txq)
{
	bool reclaim;
	int err;

	if (!txq->base.running)
		return 0;
	drain(txq);
	err = queue_stop(&txq->base, &reclaim);
	if (reclaim)
		tx_reclaim(&txq->ring);
	return err;
}

int qpmd_start_txq(struct qpmd_txq *txq)
{
	CONTROL_CALL(txq->base.device);
	const int err = queue_check_not_in_qp(&txq->base);

	return err != 0 ? err : txq_start(txq);
}

int qpmd_stop_txq(struct qpmd_txq *txq)
{
	CONTROL_CALL(txq->base.device);
	const int err = queue_check_not_in_qp(&txq->base);

	return err != 0 ? err : txq_stop(txq);
}

void txq_release(struct qpmd_txq *txq)
{
	txq_stop(txq);
	if (queue_destroy(&txq->base))
		tx_free_packets(&txq->ring);
	mr_unregister(txq->base.device->nic, &txq->copy_mr);
	if (link_of(txq->base.device)->release_txq != NULL)
		link_of(txq->base.device)->release_txq(txq);
	LIST_REMOVE(txq, link);
	txq->base.device->txq_count--;
	rte_free(txq);
}

int qpmd_destroy_txq(struct qpmd_txq *txq)
{
	if (txq == NULL)
		return 0;
	CONTROL_CALL(txq->base.device);
	if (txq->base.users != 0)
		return FAIL(EBUSY, "the queue belongs to a QP: destroy that instead");
	txq_release(txq);
	return 0;
}

void qpmd_query_txq(const struct qpmd_txq *txq, struct qpmd_queue_info *info)
{
	const struct tx_ring *ring = &txq->ring;
	const uint32_t longest = ring->multi_packet ? ring->max_inline : ring->max_inline_send;

	*info = (struct qpmd_queue_info){
		.stats = {ring->packets, ring->bytes, ring->errors, .failures = ring->failures,
			  .copies = ring->copies},
	};
	/* No vector writes a WQE that holds more than the L2 header inline. */
	snprintf(info->mode, sizeof(info->mode), "%s%s%s%s",
		 ring->min_inline <= L2_SIZE ? bursts_name(burst_lanes) : "Scalar",
		 ring->multi_packet ? ", multi-packet WQEs" : "",
		 __atomic_load_n(&ring->fast_free, __ATOMIC_RELAXED) ? ", fast free" : "",
		 ring->min_inline != 0 ? ", inline headers" : "");
	if (longest != 0)
		snprintf(strchr(info->mode, '\0'), sizeof(info->mode) - strlen(info->mode),
			 ", inline frames to %u bytes", longest);
}
