/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues. */
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>

#include "core/memory.h"
#include "core/queue.h"
#include "datapath/rx/split.h"

enum {
	MIN_WQES = 8,
	MIN_BACKLOG = 128
};

static uint32_t capacity(const struct qpmd_device *device, uint32_t buffer_size,
			 uint32_t log_segments)
{
	const uint32_t offset = link_of(device)->rx_frame_offset;

	return buffer_size > offset ? (buffer_size << log_segments) - offset : 0;
}

/* The longest frame that the queue takes, with mbufs of `buffer_size` bytes. */
static uint32_t queue_capacity(const struct qpmd_rxq *rxq, uint32_t buffer_size)
{
	/* A striding RQ makes chains only as it copies, so they can be of any length. */
	const bool any_chain = rxq->ring.striding && rxq->attr.scatter;
	const uint32_t bytes = rxq->ring.segments != NULL
				       ? split_capacity(&rxq->ring)
				       : capacity(rxq->base.device, buffer_size,
						  any_chain ? rte_log2_u32(QPMD_MAX_RX_SEGMENTS)
							    : rxq->ring.log_segments);

	return bytes - RTE_MIN(bytes, rxq_fcs_size(&rxq->attr));
}

static bool splits(const struct qpmd_rxq_attr *attr)
{
	return attr->segments != NULL || attr->segment_count != 0;
}

uint32_t rxq_max_frame(const struct qpmd_rxq *rxq)
{
	return queue_capacity(rxq, rxq->ring.buffers.size);
}

static int check_lro(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr)
{
	if (!(device->caps.flags & QPMD_CAP_LRO))
		return FAIL(ENOTSUP, "LRO needs Ethernet, DevX and a card that has it: do without");
	if (attr->max_lro < QPMD_MIN_LRO || attr->max_lro > QPMD_MAX_LRO)
		return FAIL(EINVAL, "LRO cannot make frames of %u bytes: ask for %d to %d",
			    attr->max_lro, QPMD_MIN_LRO, QPMD_MAX_LRO);
	if (attr->keep_fcs || splits(attr))
		return FAIL(EINVAL,
			    "a queue with LRO cannot keep the FCS or split buffers: turn one "
			    "of them off");
	if (rte_pktmbuf_data_room_size(attr->pool) < RTE_PKTMBUF_HEADROOM + LRO_MAX_HEADERS)
		return FAIL(EINVAL,
			    "LRO needs %d bytes of headers in the first mbuf: use larger mbufs",
			    LRO_MAX_HEADERS);
	return 0;
}

static int check_attr(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr)
{
	const uint32_t needs = (attr->vlan_strip ? QPMD_CAP_VLAN_STRIP : 0) |
			       (attr->timestamp ? QPMD_CAP_TIMESTAMP : 0) |
			       (attr->interrupt ? QPMD_CAP_INTERRUPT : 0);

	if (device->rxq_count == QPMD_MAX_QUEUES)
		return FAIL(ENOSPC, "the device has %d receive queues already: use fewer",
			    QPMD_MAX_QUEUES);
	if (!splits(attr) && (!rxq_pool_has_mbufs(attr->pool) ||
			      rte_pktmbuf_data_room_size(attr->pool) <= RTE_PKTMBUF_HEADROOM))
		return FAIL(EINVAL,
			    "a receive queue needs a pool of mbufs with more than %d bytes of room",
			    RTE_PKTMBUF_HEADROOM);
	if (needs & ~device->caps.flags)
		return FAIL(ENOTSUP, "the device lacks VLAN stripping, timestamps or interrupts: "
				     "ask only for what qpmd-info lists");
	if (attr->striding.enabled && !(device->caps.flags & QPMD_CAP_STRIDING))
		return FAIL(
			ENOTSUP,
			"a striding RQ needs Ethernet, DevX and a card that has one: do without");
	if (attr->end_padding && !(device->caps.flags & QPMD_CAP_END_PADDING))
		return FAIL(ENOTSUP, "the device cannot pad received packets: do without");
	if (attr->keep_fcs && !(device->caps.flags & QPMD_CAP_KEEP_FCS))
		return FAIL(ENOTSUP, "the device cannot keep the FCS: do without");
	return attr->max_lro != 0 ? check_lro(device, attr) : 0;
}

static int count_segments(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
			  uint32_t *log_segments)
{
	const uint32_t size = rte_pktmbuf_data_room_size(attr->pool);
	const uint32_t most = attr->scatter ? rte_log2_u32(QPMD_MAX_RX_SEGMENTS) : 0;
	const uint32_t needed = RTE_MAX(device->max_frame + rxq_fcs_size(attr), attr->max_lro);

	for (*log_segments = 0; *log_segments <= most; ++*log_segments)
		if (capacity(device, size, *log_segments) >= needed)
			return 0;
	if (needed == attr->max_lro)
		return FAIL(
			EINVAL,
			"LRO is to make frames of %u bytes and the mbufs of pool %s hold %u: %suse "
			"larger mbufs or lower that size",
			needed, attr->pool->name, capacity(device, size, most),
			attr->scatter ? "" : "turn scatter on, ");
	return FAIL(EINVAL,
		    "MTU %u needs %u bytes and the mbufs of pool %s hold %u: %suse larger "
		    "mbufs or lower the MTU",
		    device->max_frame - QPMD_FRAME_OVERHEAD, needed, attr->pool->name,
		    capacity(device, size, most), attr->scatter ? "" : "turn scatter on, ");
}

/* One piece of shared memory: the queue, its link's data, its mbufs, and any backlog. */
static struct qpmd_rxq *allocate(const struct qpmd_device *device, uint32_t log_size,
				 uint32_t log_segments)
{
	const uint32_t size = 1u << log_size, backlog_size = RTE_MAX(size, (uint32_t)MIN_BACKLOG);
	const size_t mbufs_offset =
		sizeof(struct qpmd_rxq) + RTE_CACHE_LINE_ROUNDUP(link_of(device)->rxq_data_size);
	const size_t backlog_offset =
		mbufs_offset + (sizeof(struct rte_mbuf *) << (log_size + log_segments));
	const bool has_backlog = rxq_burst_index(device) == RX_BURST_SOFT_RSS;
	struct qpmd_rxq *rxq = nic_allocate(
		device->nic,
		backlog_offset + (has_backlog ? rte_ring_get_memsize(backlog_size) : 0),
		RTE_CACHE_LINE_SIZE);

	if (rxq == NULL)
		return NULL;
	rxq->burst = rxq_burst_index(device);
	rxq->ring.size = size;
	rxq->ring.log_size = log_size;
	rxq->ring.log_segments = log_segments;
	rxq->ring.link_data = rxq + 1;
	rxq->ring.mbufs = RTE_PTR_ADD(rxq, mbufs_offset);
	rxq->ring.extra_mbufs = log_segments != 0 ? rxq->ring.mbufs + size : NULL;
	if (has_backlog) {
		rxq->soft_rss.backlog = RTE_PTR_ADD(rxq, backlog_offset);
		rte_ring_init(rxq->soft_rss.backlog, "qpmd", backlog_size,
			      RING_F_SP_ENQ | RING_F_SC_DEQ);
	}
	return rxq;
}

static int prepare_ring(struct qpmd_rxq *rxq)
{
	const struct qpmd_rxq_attr *attr = &rxq->attr;
	const struct nic_rings *rings = &rxq->base.nic.rings;
	const struct qpmd_device *device = rxq->base.device;
	const struct link_ops *link = link_of(device);
	struct rx_ring *ring = &rxq->ring;
	const uint16_t offset = splits(attr) ? attr->segments->offset : 0;
	const enum rx_offload chaining = splits(attr) ? RX_OFFLOAD_SPLIT : RX_OFFLOAD_SCATTER;
	uint64_t timestamp_flag = 0;
	int err;

	if (attr->timestamp &&
	    rte_mbuf_dyn_rx_timestamp_register(&ring->timestamp_offset, &timestamp_flag) != 0)
		return error_from_system(rte_errno, "add a timestamp field to the mbuf");
	ring->burst = device->link_type;
	ring->wq = rings->wq;
	ring->cq = rings->cq;
	ring->wq_dbrec = rings->wq_dbrec;
	ring->cq_dbrec = rings->cq_dbrec;
	ring->pool = attr->pool;
	ring->buffers.size = rte_pktmbuf_data_room_size(attr->pool);
	ring->headroom = link->rx_headroom + offset;
	ring->offloads = (attr->vlan_strip ? RX_OFFLOAD_VLAN : 0) |
			 (attr->timestamp ? RX_OFFLOAD_TIMESTAMP : 0) |
			 (ring->log_segments != 0 ? chaining : 0) |
			 (attr->keep_fcs ? RX_OFFLOAD_FCS : 0) |
			 (attr->max_lro != 0 ? RX_OFFLOAD_LRO : 0) |
			 (device->marking_flows != 0 ? RX_OFFLOAD_MARK : 0);
	rxq->interrupt_fd = nic_queue_fd(&rxq->base.nic);
	err = link->init_rxq != NULL ? link->init_rxq(rxq) : 0;
	rx_init(ring, attr->port_id,
		link->rx_frame_offset + offset + (ring->raw_ip ? RTE_ETHER_HDR_LEN : 0));
	ring->template.flags |= timestamp_flag;
	return err;
}

/* Also gives the number of buffers in each WQE. */
static int choose_sizes(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
			struct nic_queue_attr *sizes, uint32_t *log_segments)
{
	uint32_t log_buffers = 0;
	int err =
		(splits(attr) ? split_count_segments : count_segments)(device, attr, log_segments);

	if (err == 0 && attr->striding.enabled) {
		*log_segments = 0;
		return striding_choose_sizes(device, attr, sizes);
	}
	if (err == 0)
		err = queue_log_size(device, attr->descriptors, MIN_WQES << *log_segments,
				     &log_buffers);
	sizes->log_size = sizes->log_cq_size = log_buffers - *log_segments;
	sizes->log_stride = WQE_DS_SHIFT + *log_segments;
	return err;
}

int rxq_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_rxq_attr *attr, struct qpmd_rxq **result)
{
	struct nic_queue_attr nic_attr = {
		.domain = domain,
		/* The packets of a session would share one timestamp, and the fields for LRO. */
		.compress = device->caps.flags & QPMD_CAP_COMPRESSION && !attr->timestamp &&
			    attr->max_lro == 0,
		.vlan_strip = attr->vlan_strip,
		.interrupt = attr->interrupt,
		.end_padding = attr->end_padding,
		.scatter_fcs = attr->keep_fcs,
		.lro = {attr->max_lro, attr->lro_timeout_us != 0
					       ? attr->lro_timeout_us
					       : nic_limits(device->nic)->lro_timeout_us},
	};
	uint32_t log_segments = 0;
	struct qpmd_rxq *rxq;
	int err = check_attr(device, attr);

	if (err == 0)
		err = choose_sizes(device, attr, &nic_attr, &log_segments);
	if (err != 0)
		return err;
	rxq = allocate(device, nic_attr.log_cq_size, log_segments);
	if (rxq == NULL)
		return error_no_memory("a receive queue");
	rxq->attr = *attr;
	LIST_INSERT_HEAD(&device->rxqs, rxq, link);
	device->rxq_count++;
	err = queue_create(&rxq->base, device, &rxq->ring.state, &nic_attr);
	if (err == 0 && attr->striding.enabled)
		err = striding_create(rxq);
	if (err == 0 && splits(attr))
		err = split_create(rxq);
	if (err == 0)
		err = prepare_ring(rxq);
	if (err != 0) {
		rxq_release(rxq);
		return err;
	}
	*result = rxq;
	return 0;
}

int qpmd_create_rxq(struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
		    struct qpmd_rxq **result)
{
	CONTROL_CALL(device);
	return rxq_create(device, nic_transport_domain(device->nic), attr, result);
}

static void open_backlog(struct soft_rss_queue *queue, bool open)
{
	if (queue->rss != NULL)
		rte_spinlock_lock(&queue->rss->lock);
	queue->open = open;
	if (queue->rss != NULL)
		rte_spinlock_unlock(&queue->rss->lock);
	if (!open)
		soft_rss_discard(queue);
}

int rxq_copy_buffers(const struct qpmd_rxq *rxq, const struct rx_buffers *from,
		     struct rx_buffers *to)
{
	const size_t size = from->range_count * sizeof(*from->ranges);

	*to = *from;
	to->ranges = nic_allocate(rxq->base.device->nic, size, 0);
	if (to->ranges == NULL)
		return error_no_memory("the lkeys of a pool");
	memcpy(to->ranges, from->ranges, size);
	return 0;
}

static const struct rx_buffers *buffers_in(const struct rx_ring *ring,
					   const struct rte_mempool *pool)
{
	if (ring->pool == pool)
		return &ring->buffers;
	for (uint32_t i = 0; ring->segments != NULL && i < 1u << ring->log_segments; i++)
		if (ring->segments[i].pool == pool)
			return &ring->segments[i].buffers;
	return NULL;
}

/* Reading every mbuf of a large pool takes time, so what a running queue found is used again. */
int rxq_find_buffers(const struct qpmd_rxq *rxq, struct rte_mempool *pool,
		     struct rx_buffers *buffers)
{
	const struct qpmd_rxq *other;

	LIST_FOREACH(other, &rxq->base.device->rxqs, link) {
		const struct rx_buffers *known =
			other->base.running ? buffers_in(&other->ring, pool) : NULL;

		if (known != NULL)
			return rxq_copy_buffers(rxq, known, buffers);
	}
	return memory_register_rx_pool(rxq->base.device, pool, buffers);
}

static int check_capacity(const struct qpmd_rxq *rxq, uint32_t buffer_size)
{
	const struct qpmd_device *device = rxq->base.device;
	const uint32_t holds = queue_capacity(rxq, buffer_size);

	if (holds >= RTE_MAX(device->max_frame, rxq->attr.max_lro))
		return 0;
	if (buffer_size < rte_pktmbuf_data_room_size(rxq->ring.pool))
		return FAIL(
			EINVAL,
			"pool %s has a buffer of only %u bytes, too small for its frames: declare "
			"that as its data room, or use larger buffers",
			rxq->ring.pool->name, buffer_size);
	return FAIL(EINVAL, "the MTU now needs %u bytes and the queue holds %u: create it again",
		    device->max_frame, holds);
}

static const struct rte_mempool *emptiest_pool(const struct rx_ring *ring)
{
	const struct rte_mempool *pool = ring->pool;

	for (uint32_t i = 0; ring->segments != NULL && i < 1u << ring->log_segments; i++)
		if (rte_mempool_avail_count(ring->segments[i].pool) < rte_mempool_avail_count(pool))
			pool = ring->segments[i].pool;
	return pool;
}

int rxq_start(struct qpmd_rxq *rxq)
{
	struct rx_ring *ring = &rxq->ring;
	const uint64_t no_mbufs = ring->no_mbufs;
	const struct rte_mempool *emptiest;
	struct rx_buffers buffers = {0};
	int err;

	if (rxq->base.running)
		return 0;
	err = rxq_find_buffers(rxq, ring->pool, &buffers);
	if (err == 0 && ring->segments != NULL)
		err = split_find_buffers(rxq, &buffers);
	if (err == 0)
		err = check_capacity(rxq, buffers.size);
	if (err == 0)
		err = queue_start(&rxq->base);
	rte_free(err == 0 ? ring->buffers.ranges : buffers.ranges);
	if (err != 0)
		return err;
	rx_use_buffers(ring, buffers);
	rx_refill(ring);
	ring_set_state(&ring->state, RING_RUNNING);
	open_backlog(&rxq->soft_rss, true);
	if (ring->no_mbufs == no_mbufs)
		return 0;
	ring->no_mbufs = no_mbufs;
	emptiest = emptiest_pool(ring);
	rxq_stop(rxq);
	return FAIL(ENOMEM,
		    "pool %s has too few free mbufs for a ring of %u: enlarge it, or use fewer "
		    "descriptors",
		    emptiest->name, qpmd_rxq_size(rxq));
}

int rxq_stop(struct qpmd_rxq *rxq)
{
	bool reclaim = false;
	int err = rxq->base.running ? queue_stop(&rxq->base, &reclaim) : 0;

	if (reclaim)
		rx_reclaim(&rxq->ring);
	if (err == 0)
		open_backlog(&rxq->soft_rss, false);
	return err;
}

int qpmd_start_rxq(struct qpmd_rxq *rxq)
{
	CONTROL_CALL(rxq->base.device);
	const int err = queue_check_not_in_qp(&rxq->base);

	return err != 0 ? err : rxq_start(rxq);
}

int qpmd_stop_rxq(struct qpmd_rxq *rxq)
{
	CONTROL_CALL(rxq->base.device);
	const int err = queue_check_not_in_qp(&rxq->base);

	return err != 0 ? err : rxq_stop(rxq);
}

void rxq_release(struct qpmd_rxq *rxq)
{
	struct soft_rss *rss = rxq->soft_rss.rss;

	rxq_stop(rxq);
	open_backlog(&rxq->soft_rss, false);
	if (rss != NULL) {
		rte_spinlock_lock(&rss->lock);
		rss->full_queue = NULL;
		rte_spinlock_unlock(&rss->lock);
	}
	if (link_of(rxq->base.device)->release_rxq != NULL)
		link_of(rxq->base.device)->release_rxq(rxq);
	if (queue_destroy(&rxq->base)) {
		rx_free_buffers(&rxq->ring);
		striding_release(rxq);
	}
	LIST_REMOVE(rxq, link);
	rxq->base.device->rxq_count--;
	rte_free(rxq->ring.buffers.ranges);
	split_release(rxq);
	rte_free(rxq);
}

int qpmd_destroy_rxq(struct qpmd_rxq *rxq)
{
	if (rxq == NULL)
		return 0;
	CONTROL_CALL(rxq->base.device);
	if (rxq->base.users != 0)
		return FAIL(
			EBUSY,
			"the queue belongs to a flow, an RSS context or a QP: destroy that first");
	rxq_release(rxq);
	return 0;
}

void rxq_set_offload(struct qpmd_rxq *rxq, enum rx_offload offload, bool on)
{
	__atomic_store_n(&rxq->ring.offloads,
			 on ? rxq->ring.offloads | offload : rxq->ring.offloads & ~offload,
			 __ATOMIC_RELAXED);
}

void rxq_add_hashing(struct qpmd_rxq *rxq, int users)
{
	const uint64_t others = rxq->ring.template.flags & ~RTE_MBUF_F_RX_RSS_HASH;

	rxq->hashing_users += users;
	__atomic_store_n(&rxq->ring.template.flags,
			 others | (rxq->hashing_users != 0 ? RTE_MBUF_F_RX_RSS_HASH : 0),
			 __ATOMIC_RELAXED);
}

/* A CQE does not say which kind of tunnel it is. So that is known only if there is just one. */
void rxq_add_tunnel(struct qpmd_rxq *rxq, enum qpmd_tunnel tunnel, int users)
{
	static const uint16_t packet_types[TUNNEL_TYPES] = {
		[QPMD_TUNNEL_VXLAN] = RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_VXLAN,
		[QPMD_TUNNEL_VXLAN_GPE] = RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_VXLAN_GPE,
		[QPMD_TUNNEL_GENEVE] = RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_GENEVE,
		[QPMD_TUNNEL_GRE] = RTE_PTYPE_TUNNEL_GRE,
		[QPMD_TUNNEL_GTPU] = RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_GTPU,
		[QPMD_TUNNEL_IP] = RTE_PTYPE_TUNNEL_IP,
	};
	uint32_t in_use = 0;

	rxq->tunnel_users[tunnel] += users;
	for (unsigned int i = 0; i < TUNNEL_TYPES; i++)
		in_use |= (uint32_t)(rxq->tunnel_users[i] != 0) << i;
	/* After the last user both settings stay, since its packets may be waiting in the ring. */
	if (in_use == 0)
		return;
	__atomic_store_n(&rxq->ring.tunnel_ptype,
			 rte_is_power_of_2(in_use) ? packet_types[rte_bsf32(in_use)] : 0,
			 __ATOMIC_RELAXED);
	rxq_set_offload(rxq, RX_OFFLOAD_TUNNEL, true);
}

int qpmd_set_vlan_strip(struct qpmd_rxq *rxq, bool on)
{
	CONTROL_CALL(rxq->base.device);
	if (!(rxq->base.device->caps.flags & QPMD_CAP_VLAN_STRIP))
		return on ? FAIL(ENOTSUP, "the device cannot strip VLAN tags: do it in software")
			  : 0;
	/* Never off again: stripped frames may be waiting in the ring. */
	if (on)
		rxq_set_offload(rxq, RX_OFFLOAD_VLAN, true);
	return nic_queue_set_vlan_strip(&rxq->base.nic, on);
}
