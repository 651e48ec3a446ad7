/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The QPs of the general services interface under VFIO: QP 1 receives, and UD QPs send as it.
 *
 * ASSUMED: they may lie in a umem, and need not name the XRC domain, SRQ and queue counter that
 * Linux gives every QP. To confirm, query the subnet administrator.
 */
#include "backend/command.h"
#include "backend/queue.h"
#include "ipoib/backend/underlay.h"
#include "prm/qp.h"

enum {
	LOG_MTU_BASE = 7, /* IBV_MTU_256 is 1 */
	MLX5_IB_ACK_REQ_FREQ = 8
};

static int modify(struct nic *nic, const struct object *qp, enum prm_opcode opcode, uint8_t *in,
		  size_t size)
{
	prm_set(in, IN_OBJECT_ID, qp->number);
	return command_modify(nic, (struct command){opcode, "change a QP's state", in, size}, qp);
}

int devx_qp_start(struct nic *nic, const struct object *qp, const uint8_t *common,
		  uint16_t pkey_index, uint32_t qkey)
{
	static const enum prm_opcode steps[] = {MLX5_CMD_OP_RST2INIT_QP, MLX5_CMD_OP_INIT2RTR_QP,
						MLX5_CMD_OP_RTR2RTS_QP};
	int err = 0;

	for (size_t i = 0; i < RTE_DIM(steps) && err == 0; i++) {
		uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + create_qp_in_qpc;

		if (common != NULL)
			memcpy(context, common, QP_CONTEXT_SIZE);
		if (steps[i] == MLX5_CMD_OP_RST2INIT_QP) {
			prm_set(context, qpc_pm_state, MLX5_QP_PM_MIGRATED);
			prm_set(context, qpc_rlky, common != NULL); /* Linux: not on an underlay */
			prm_set(context, qpc_pkey_index, pkey_index);
			prm_set(context, qpc_vhca_port_num, 1);
			prm_set(context, qpc_q_key, qkey);
		}
		err = modify(nic, qp, steps[i], in, sizeof(in));
	}
	return err;
}

/* What the kernel repeats at each change of such a QP's state. */
static void set_common_fields(const struct nic_queue *queue, uint8_t *context)
{
	prm_set(context, qpc_st, queue->attr.send ? MLX5_QP_ST_UD : MLX5_QP_ST_QP1);
	prm_set(context, qpc_pm_state, MLX5_QP_PM_MIGRATED);
	prm_set(context, qpc_pd, queue->nic->pdn);
	prm_set(context, qpc_cqn_snd, queue->cq_object.number);
	prm_set(context, qpc_cqn_rcv, queue->cq_object.number);
	prm_set(context, qpc_deth_sqpn, queue->attr.send);
}

static int create(struct nic_queue *queue)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + create_qp_in_qpc;
	const bool send = queue->attr.send;
	struct nic *nic = queue->nic;
	int err = devx_create_rings(queue);

	if (err != 0)
		return err;
	prm_set(in, create_qp_in_wq_umem_valid, 1);
	prm_set(in, create_qp_in_wq_umem_id, queue->wq_memory.umem->umem_id);
	prm_set(context, qpc_dbr_umem_valid, 1);
	prm_set(context, qpc_dbr_umem_id, queue->wq_memory.umem->umem_id);
	prm_set(context, qpc_dbr_addr, queue->wq_memory.dbrec_offset);
	set_common_fields(queue, context);
	prm_set(context, qpc_rlky, 1);
	prm_set(context, qpc_fre, 1);
	prm_set(context, qpc_ts_format, nic->limits.rq_ts_format);
	prm_set(context, qpc_uar_page, nic->uar->page_id);
	prm_set(context, qpc_log_page_size, devx_log_page());
	prm_set(context, send ? qpc_log_sq_size : qpc_log_rq_size, queue->attr.log_size);
	prm_set(context, qpc_no_sq, !send);
	prm_set(context, qpc_rq_type, send ? MLX5_ZERO_LEN_RQ : 0);
	err = command_create(
		nic,
		(struct command){MLX5_CMD_OP_CREATE_QP, "create a QP for MADs", COMMAND_IN(in)},
		&queue->wq_object);
	queue->rings.number = queue->wq_object.number;
	return err;
}

static int start(struct nic_queue *queue)
{
	const enum ibv_mtu mtu = queue->attr.send ? IBV_MTU_4096 : IBV_MTU_256;
	uint8_t common[QP_CONTEXT_SIZE] = {0};

	set_common_fields(queue, common);
	prm_set(common, qpc_mtu, mtu);
	prm_set(common, qpc_log_msg_max, LOG_MTU_BASE + mtu);
	prm_set(common, qpc_log_ack_req_freq, MLX5_IB_ACK_REQ_FREQ);
	prm_set(common, qpc_vhca_port_num, !queue->attr.send);
	queue->rings.wq_dbrec[queue->attr.send ? MLX5_SND_DBR : MLX5_RCV_DBR] = 0;
	return devx_qp_start(queue->nic, &queue->wq_object, common, queue->attr.ud.pkey_index,
			     GSI_QKEY);
}

static int reset(struct nic_queue *queue)
{
	uint8_t in[PRM_HEADER_SIZE] = {0};

	return modify(queue->nic, &queue->wq_object, MLX5_CMD_OP_2RST_QP, in, sizeof(in));
}

const struct queue_ops gsi_queue_ops = {create, start, reset, devx_destroy_queue};
