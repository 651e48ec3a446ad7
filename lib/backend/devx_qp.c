/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs of the general services interface under VFIO: QP 1 receives, and UD QPs send as it. */
#include "backend/command.h"
#include "backend/queue.h"
#include "backend/subnet.h"
#include "prm/qp.h"

enum {
	LOG_MTU_BASE = 7 /* IBV_MTU_256 is 1 */
};

static int modify(struct nic *nic, const struct object *qp, enum prm_opcode opcode, uint8_t *in,
		  size_t size)
{
	prm_set(in, IN_NUMBER, qp->number);
	return command_modify(nic, (struct command){opcode, "change a QP's state", in, size}, qp);
}

int devx_qp_start(struct nic *nic, const struct object *qp, const uint8_t *common,
		  uint16_t pkey_index, uint32_t qkey)
{
	static const enum prm_opcode steps[] = {OP_RST2INIT_QP, OP_INIT2RTR_QP, OP_RTR2RTS_QP};
	int err = 0;

	for (size_t i = 0; i < RTE_DIM(steps) && err == 0; i++) {
		uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + QP_IN_CONTEXT;

		if (common != NULL)
			memcpy(context, common, QP_CONTEXT_SIZE);
		if (steps[i] == OP_RST2INIT_QP) {
			prm_set(context, QPC_MIGRATION, MIGRATED);
			prm_set(context, QPC_PKEY_INDEX, pkey_index);
			prm_set(context, QPC_PORT, 1);
			prm_set(context, QPC_QKEY, qkey);
		}
		err = modify(nic, qp, steps[i], in, sizeof(in));
	}
	return err;
}

/* What the kernel repeats at each change of such a QP's state. */
static void describe(const struct nic_queue *queue, uint8_t *context)
{
	prm_set(context, QPC_SERVICE, queue->attr.send ? SERVICE_UD : SERVICE_QP1);
	prm_set(context, QPC_MIGRATION, MIGRATED);
	prm_set(context, QPC_PD, queue->nic->pdn);
	prm_set(context, QPC_SEND_CQN, queue->cq_object.number);
	prm_set(context, QPC_RECEIVE_CQN, queue->cq_object.number);
	prm_set(context, QPC_SOURCE_QPN, queue->attr.send);
}

static int create(struct nic_queue *queue)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + QP_IN_CONTEXT;
	const bool send = queue->attr.send;
	struct nic *nic = queue->nic;
	int err = devx_create_rings(queue);

	if (err != 0)
		return err;
	prm_set(in, CREATE_QP_UMEM_VALID, 1);
	prm_set(in, CREATE_QP_UMEM, queue->wq_memory.umem->umem_id);
	prm_set(context, QPC_RECORD_UMEM_VALID, 1);
	prm_set(context, QPC_RECORD_UMEM, queue->wq_memory.umem->umem_id);
	prm_set(context, QPC_RECORD_OFFSET, queue->wq_memory.record_offset);
	describe(queue, context);
	prm_set(context, QPC_TS_FORMAT, nic->limits.rq_ts_format);
	prm_set(context, QPC_UAR, nic->uar->page_id);
	prm_set(context, QPC_LOG_PAGE, devx_log_page());
	prm_set(context, send ? QPC_LOG_SQ_SIZE : QPC_LOG_RQ_SIZE, queue->attr.log_size);
	prm_set(context, QPC_NO_SQ, !send);
	prm_set(context, QPC_RQ_TYPE, send ? RQ_TYPE_NONE : 0);
	err = command_create(nic,
			     (struct command){OP_CREATE_QP, "create a QP for MADs", COMMAND_IN(in)},
			     &queue->wq_object);
	queue->number = queue->wq_object.number;
	return err;
}

static int start(struct nic_queue *queue)
{
	const enum ibv_mtu mtu = queue->attr.send ? IBV_MTU_4096 : IBV_MTU_256;
	uint8_t common[QP_CONTEXT_SIZE] = {0};

	describe(queue, common);
	prm_set(common, QPC_MTU, mtu);
	prm_set(common, QPC_LOG_MAX_MESSAGE, LOG_MTU_BASE + mtu);
	queue->wq_record[queue->attr.send ? RECORD_SQ : RECORD_RQ] = 0;
	return devx_qp_start(queue->nic, &queue->wq_object, common, queue->attr.pkey_index,
			     GSI_QKEY);
}

static int reset(struct nic_queue *queue)
{
	uint8_t in[PRM_HEADER_SIZE] = {0};

	return modify(queue->nic, &queue->wq_object, OP_2RST_QP, in, sizeof(in));
}

const struct queue_ops gsi_queue_ops = {create, start, reset, devx_destroy_queue};
