/* SPDX-License-Identifier: BSD-3-Clause */
/* Queues made by firmware commands: the same beside the kernel and under VFIO. */
#include <rte_io.h>
#include <rte_malloc.h>

#include "backend/command.h"
#include "backend/devx/rqt.h"
#include "backend/queue.h"
#include "prm/queues.h"

uint32_t devx_log_page(void)
{
	return rte_log2_u32(getpagesize() / MLX5_ADAPTER_PAGE_SIZE);
}

static int ring_allocate(struct nic *nic, struct ring_memory *ring, size_t size)
{
	ring->dbrec_offset = RTE_ALIGN(size, DBREC_SIZE);
	size = ring->dbrec_offset + DBREC_SIZE;
	ring->start = nic_allocate(nic, size, getpagesize());
	if (ring->start == NULL)
		return error_no_memory("a ring");
	return command_register_umem(nic, ring->start, size, &ring->umem);
}

static void ring_free(struct nic *nic, struct ring_memory *ring)
{
	command_unregister_umem(nic, ring->umem);
	rte_free(ring->start);
}

static int create_cq(struct nic_queue *queue)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + create_cq_in_cq_context;
	struct ring_memory *ring = &queue->cq_memory;
	struct nic *nic = queue->nic;
	int err = ring_allocate(nic, ring, sizeof(struct cqe) << queue->attr.log_cq_size);

	if (err != 0)
		return err;
	queue->rings.cq = ring->start;
	queue->rings.cq_dbrec = RTE_PTR_ADD(ring->start, ring->dbrec_offset);
	prm_set(in, create_cq_in_cq_umem_valid, 1);
	prm_set(in, create_cq_in_cq_umem_id, ring->umem->umem_id);
	prm_set(context, cqc_dbr_umem_valid, 1);
	prm_set(context, cqc_dbr_umem_id, ring->umem->umem_id);
	prm_set(context, cqc_dbr_addr, ring->dbrec_offset);
	prm_set(context, cqc_log_page_size, devx_log_page());
	prm_set(context, cqc_log_cq_size, queue->attr.log_cq_size);
	prm_set(context, cqc_cqe_comp_en, queue->attr.compress);
	prm_set(context, cqc_uar_page, nic->uar->page_id);
	prm_set(context, cqc_c_eqn_or_apu_element, queue->eqn);
	return command_create(
		nic, (struct command){MLX5_CMD_OP_CREATE_CQ, "create a CQ", COMMAND_IN(in)},
		&queue->cq_object);
}

static void set_wq_fields(const struct nic_queue *queue, uint8_t *ring)
{
	uint32_t umem = queue->wq_memory.umem->umem_id;

	if (queue->attr.log_wqe_num_of_strides != 0) {
		prm_set(ring, wq_wq_type, MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ);
		prm_set(ring, wq_log_wqe_num_of_strides,
			queue->attr.log_wqe_num_of_strides - MLX5_MPWQE_LOG_NUM_STRIDES_BASE);
		prm_set(ring, wq_log_wqe_stride_size,
			queue->attr.log_wqe_stride_size - MLX5_MPWQE_LOG_STRIDE_SZ_BASE);
	} else {
		prm_set(ring, wq_wq_type, MLX5_WQ_TYPE_CYCLIC);
	}
	if (queue->attr.end_padding)
		prm_set(ring, wq_end_padding_mode, MLX5_WQ_END_PAD_MODE_ALIGN);
	prm_set(ring, wq_pd, queue->nic->pdn);
	prm_set(ring, wq_log_wq_pg_sz, devx_log_page());
	prm_set(ring, wq_log_wq_sz, queue->attr.log_size);
	prm_set(ring, wq_log_wq_stride, queue->attr.log_stride);
	prm_set(ring, wq_wq_umem_valid, 1);
	prm_set(ring, wq_wq_umem_id, umem);
	prm_set(ring, wq_dbr_umem_valid, 1);
	prm_set(ring, wq_dbr_umem_id, umem);
	prm_set(ring, wq_dbr_addr, queue->wq_memory.dbrec_offset);
}

static void set_rqc_fields(const struct nic_queue *queue, uint8_t *context)
{
	prm_set(context, rqc_flush_in_error_en, 1);
	prm_set(context, rqc_vsd, !queue->attr.vlan_strip);
	prm_set(context, rqc_scatter_fcs, queue->attr.scatter_fcs);
	prm_set(context, rqc_counter_set_id, queue->nic->missed_counter.number);
	prm_set(context, rqc_ts_format, queue->nic->limits.rq_ts_format);
}

static void set_sqc_fields(const struct nic_queue *queue, uint8_t *context)
{
	const struct nic *nic = queue->nic;

	prm_set(context, sqc_flush_in_error_en, 1);
	prm_set(context, sqc_allow_multi_pkt_send_wqe, nic_has(nic, QPMD_CAP_MULTI_PACKET));
	prm_set(context, sqc_allow_swp, nic_has(nic, QPMD_CAP_SOFTWARE_PARSER));
	if (nic->limits.inline_by_vport)
		prm_set(context, sqc_min_wqe_inline_mode, nic->limits.inline_mode);
	prm_set(context, sqc_tis_lst_sz, 1);
	prm_set(context, sqc_tis_num_0,
		transport_domain_in_use(nic, queue->attr.domain)->tis.number);
	prm_set(context, rqc_ts_format, nic->limits.sq_ts_format);
	prm_set(context + rqc_wq, wq_uar_page, nic->uar->page_id);
}

int devx_create_rings(struct nic_queue *queue)
{
	const struct nic_queue_attr *attr = &queue->attr;
	struct ring_memory *ring = &queue->wq_memory;
	struct nic *nic = queue->nic;
	int err = 0;

	queue->eqn = nic->eqn;
	if (attr->interrupt)
		err = nic->ops->open_interrupt(nic, queue);
	if (err == 0)
		err = create_cq(queue);
	if (err == 0 && attr->interrupt)
		err = nic->ops->bind_interrupt(nic, queue);
	if (err == 0)
		err = ring_allocate(nic, ring,
				    (1ul << (attr->log_size + attr->log_stride)) +
					    (attr->send ? WQE_MAX_SIZE : 0));
	queue->rings.wq = ring->start;
	queue->rings.wq_dbrec = RTE_PTR_ADD(ring->start, ring->dbrec_offset);
	queue->rings.doorbell = nic->uar->reg_addr;
	return err;
}

static int create(struct nic_queue *queue)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + IN_CONTEXT;
	const bool send = queue->attr.send;
	int err = devx_create_rings(queue);

	if (err != 0)
		return err;
	prm_set(context, rqc_cqn, queue->cq_object.number);
	set_wq_fields(queue, context + rqc_wq);
	(send ? set_sqc_fields : set_rqc_fields)(queue, context);
	err = command_create(queue->nic,
			     (struct command){send ? MLX5_CMD_OP_CREATE_SQ : MLX5_CMD_OP_CREATE_RQ,
					      "create a work queue", COMMAND_IN(in)},
			     &queue->wq_object);
	queue->rings.number = queue->wq_object.number;
	return err;
}

static int query_state(struct nic_queue *queue, enum prm_wq_state *state)
{
	uint8_t in[PRM_HEADER_SIZE] = {0}, out[IN_CONTEXT_SIZE];
	int err;

	prm_set(in, IN_OBJECT_ID, queue->rings.number);
	err = command_query(
		queue->nic,
		(struct command){queue->attr.send ? MLX5_CMD_OP_QUERY_SQ : MLX5_CMD_OP_QUERY_RQ,
				 "read a queue's state", COMMAND_IN(in), COMMAND_OUT(out)},
		&queue->wq_object);
	*state = prm_get(out + query_rq_out_rq_context, rqc_state);
	return err;
}

/* `change` names what else to set, from the queue's attributes. */
static int modify(struct nic_queue *queue, enum prm_wq_state from, enum prm_wq_state to,
		  uint64_t change)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0};

	prm_set(in, IN_OBJECT_ID, queue->rings.number);
	prm_set(in, modify_rq_in_rq_state, from);
	prm_set(in, IN_MODIFY_BITMASK, change);
	prm_set(in + IN_CONTEXT, rqc_state, to);
	if (change & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD)
		prm_set(in + IN_CONTEXT, rqc_vsd, !queue->attr.vlan_strip);
	return command_modify(
		queue->nic,
		(struct command){queue->attr.send ? MLX5_CMD_OP_MODIFY_SQ : MLX5_CMD_OP_MODIFY_RQ,
				 "change a queue's state", COMMAND_IN(in)},
		&queue->wq_object);
}

static int start(struct nic_queue *queue)
{
	int err;

	queue->rings.wq_dbrec[queue->attr.send ? MLX5_SND_DBR : MLX5_RCV_DBR] = 0;
	err = modify(queue, MLX5_RQC_STATE_RST, MLX5_RQC_STATE_RDY, 0);
	/* The firmware takes a change of stripping only from a ready queue. */
	if (err == 0 && queue->strip_pending)
		err = modify(queue, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_RDY,
			     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD);
	queue->strip_pending &= err != 0;
	return err;
}

static int reset(struct nic_queue *queue)
{
	enum prm_wq_state state;
	int err = query_state(queue, &state);

	if (err != 0 || state == MLX5_RQC_STATE_RST)
		return err;
	err = modify(queue, state, MLX5_RQC_STATE_RST, 0);
	/* It may have failed between the two commands. */
	if (err != 0 && state == MLX5_RQC_STATE_RDY && query_state(queue, &state) == 0 &&
	    state == MLX5_RQC_STATE_ERR)
		err = modify(queue, MLX5_RQC_STATE_ERR, MLX5_RQC_STATE_RST, 0);
	return err;
}

static int flush(struct nic_queue *queue)
{
	return modify(queue, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_ERR, 0);
}

int nic_queue_set_vlan_strip(struct nic_queue *queue, bool on)
{
	const bool was = queue->attr.vlan_strip;
	enum prm_wq_state state;
	int err = on != was ? query_state(queue, &state) : 0;

	if (on == was || err != 0)
		return err;
	queue->attr.vlan_strip = on;
	if (state == MLX5_RQC_STATE_RDY)
		err = modify(queue, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_RDY,
			     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD);
	else
		queue->strip_pending = true;
	if (err != 0)
		queue->attr.vlan_strip = was;
	return err;
}

void nic_queue_arm(struct nic_queue *queue, uint32_t index)
{
	uint32_t request =
		(queue->interrupts_taken & 3) << CQ_ARM_SEQUENCE_SHIFT | (index & CQ_INDEX_MASK);

	queue->rings.cq_dbrec[MLX5_CQ_ARM_DB] = rte_cpu_to_be_32(request);
	rte_wmb();
	rte_write64_relaxed(rte_cpu_to_be_64((uint64_t)request << 32 | queue->cq_object.number),
			    RTE_PTR_ADD(queue->nic->uar->base_addr, MLX5_CQ_DOORBELL));
}

bool devx_destroy_queue(struct nic_queue *queue)
{
	struct nic *nic = queue->nic;

	command_destroy(nic, &queue->tir);
	command_destroy(nic, &queue->tunnel_tir);
	rqt_release(nic, &queue->rqt);
	if (!command_destroy(nic, &queue->wq_object) || !command_destroy(nic, &queue->cq_object))
		return false;
	if (queue->interrupt != NULL)
		nic->ops->close_interrupt(nic, queue);
	ring_free(nic, &queue->wq_memory);
	ring_free(nic, &queue->cq_memory);
	return true;
}

const struct queue_ops devx_queue_ops = {create, start, reset, devx_destroy_queue, flush};
