/* SPDX-License-Identifier: BSD-3-Clause */
/* The sizes and the memory of a receive queue's striding RQ. */
#include "datapath/rx/striding.h"

#include <rte_alarm.h>
#include <rte_malloc.h>

#include "core/memory.h"
#include "core/queue.h"

enum {
	DEFAULT_LOG_STRIDE_SIZE = 11,
	DEFAULT_LOG_STRIDES = 6,
	MIN_LOG_BUFFER_SIZE = 14, /* as net_mlx5 assumes. It holds a frame of any MTU */
	RETIRE_US = 100000
};

int striding_choose_sizes(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
			  struct nic_queue_attr *sizes)
{
	const struct qpmd_striding *asked = &attr->striding;
	const int log_stride_size =
		asked->log_stride_size != 0 ? asked->log_stride_size : DEFAULT_LOG_STRIDE_SIZE;
	const int least = RTE_MAX((int)nic_limits(device->nic)->min_log_strides,
				  MIN_LOG_BUFFER_SIZE - log_stride_size),
		  most = RTE_MIN(QPMD_MAX_LOG_STRIDES,
				 (int)rte_log2_u32(device->caps.max_descriptors) - 1);
	/*
	 * A buffer is posted again only when all of it is used, so a ring should have four or more.
	 */
	const int usual = RTE_MIN(DEFAULT_LOG_STRIDES, (int)rte_log2_u32(attr->descriptors) - 2),
		  log_strides =
			  asked->log_strides != 0 ? asked->log_strides : RTE_MAX(usual, least);
	int err;

	if (log_stride_size < QPMD_MIN_LOG_STRIDE_SIZE ||
	    log_stride_size > QPMD_MAX_LOG_STRIDE_SIZE)
		return FAIL(EINVAL, "a stride cannot have 2^%d bytes: choose a log2 from %d to %d",
			    log_stride_size, QPMD_MIN_LOG_STRIDE_SIZE, QPMD_MAX_LOG_STRIDE_SIZE);
	if (log_strides < least || log_strides > most)
		return FAIL(
			EINVAL,
			"on this card a buffer cannot have 2^%d strides of %u bytes: choose a log2 "
			"from %d to %d for their number",
			log_strides, 1u << log_stride_size, least, most);
	sizes->log_wqe_num_of_strides = log_strides;
	err = queue_log_size(device, attr->descriptors, 2u << sizes->log_wqe_num_of_strides,
			     &sizes->log_cq_size);
	sizes->log_size = sizes->log_cq_size - log_strides;
	sizes->log_stride = rte_log2_u32(sizeof(struct mlx5_wqe_mprq));
	sizes->log_wqe_stride_size = log_stride_size;
	sizes->lro.max_frame = RTE_MIN(sizes->lro.max_frame, 1u << (log_strides + log_stride_size));
	return err;
}

int striding_create(struct qpmd_rxq *rxq)
{
	const struct nic_queue_attr *sizes = &rxq->base.nic.attr;
	const uint32_t wqes = 1u << sizes->log_size;
	const size_t size =
		striding_size(wqes, sizes->log_wqe_num_of_strides, sizes->log_wqe_stride_size);
	struct nic *nic = rxq->base.device->nic;
	struct striding_rq *rq = nic_allocate(nic, size, RTE_CACHE_LINE_SIZE);
	int err;

	if (rq == NULL)
		return FAIL(
			ENOMEM,
			"no room for the %zu KiB of a striding RQ: give EAL more memory, or use "
			"fewer descriptors or smaller strides",
			size >> 10);
	striding_init(rq, wqes, sizes->log_wqe_num_of_strides, sizes->log_wqe_stride_size);
	rq->max_copy = rxq->attr.striding.max_copy + rxq_fcs_size(&rxq->attr);
	rq->may_chain = rxq->attr.scatter;
	rxq->ring.striding_rq = rq;
	rxq->ring.striding = true;
	/* For sending the attached mbufs. Those may outlive the MR below, so it cannot serve. */
	memory_register_heap(rq, size);
	err = mr_register(nic, rq, size, &rxq->striding_mr);
	rq->lkey = rte_cpu_to_be_32(rxq->striding_mr.lkey);
	return err;
}

/* Frees the buffers as soon as no mbuf is attached, even if the device is closed by then. */
static void retire(void *rq)
{
	if (striding_in_use(rq))
		rte_eal_alarm_set(RETIRE_US, retire, rq);
	else
		rte_free(rq);
}

void striding_release(struct qpmd_rxq *rxq)
{
	if (!rxq->ring.striding)
		return;
	mr_unregister(rxq->base.device->nic, &rxq->striding_mr);
	retire(rxq->ring.striding_rq);
}
