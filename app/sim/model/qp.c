/* SPDX-License-Identifier: BSD-3-Clause */
#include "qp.h"

enum {
	ANY_STATE = -1
};

#define STATE(name) MLX5_QPC_STATE_##name

static void release_qp(struct nic *nic, struct object *object)
{
	struct qp *qp = (struct qp *)object;

	g_ptr_array_remove(nic->qps, qp);
	g_ptr_array_remove(nic->sqs, &qp->sq);
	g_ptr_array_remove(nic->rqs, &qp->rq);
	wq_clear(nic, &qp->sq.wq);
	wq_clear(nic, &qp->rq.wq);
	g_array_unref(qp->groups);
}

/* One buffer holds the receive queue and then the send queue; they share a doorbell record. */
static void place_queue(struct command *cmd, struct wq *wq, const uint8_t *context, uint64_t offset,
			uint32_t cqn)
{
	struct object *qp = cmd->created;
	uint64_t size = BIT_ULL(wq->log_size + wq->log_stride);
	unsigned shift = ADAPTER_PAGE_SHIFT + GET(qpc, context, log_page_size);

	wq->object.kind = KIND_QP;
	wq->flush_in_error = true;
	wq->user_index = GET(qpc, context, user_index);
	wq->cq = object_hold(cmd, qp, KIND_CQ, cqn);
	if (GET(qpc, context, st) != MLX5_QPC_ST_REG_UMR)
		wq->pd = object_hold(cmd, qp, KIND_PD, GET(qpc, context, pd));
	if (GET(create_qp_in, cmd->in, wq_umem_valid))
		ring_from_umem(cmd, &wq->ring, GET(create_qp_in_devx, cmd->in, wq_umem_id), shift,
			       GET64(create_qp_in_devx, cmd->in, wq_umem_offset) + offset, size);
	else
		area_from_pages(cmd, &wq->ring, AT(create_qp_in, cmd->in, pas), shift,
				PAGE_64THS(GET(qpc, context, page_offset), shift) + offset, size);
	area_for_dbr(cmd, &wq->dbr, GET(qpc, context, dbr_umem_valid),
		     GET(qpc_devx, context, dbr_umem_id), GET64(qpc, context, dbr_addr));
}

static void place_queues(struct command *cmd, struct qp *qp, const uint8_t *context)
{
	struct wq *send = &qp->sq.wq, *receive = &qp->rq.wq;
	unsigned type = GET(qpc, context, rq_type);

	qp->receives = type == RQ_OWN;
	qp->sends = !GET(qpc, context, no_sq);
	receive->log_size = GET(qpc, context, log_rq_size);
	receive->log_stride = __builtin_ctz(DS_BYTES) + GET(qpc, context, log_rq_stride);
	send->log_size = GET(qpc, context, log_sq_size);
	send->log_stride = __builtin_ctz(WQEBB_BYTES);
	qp->sq.uar = GET(qpc, context, uar_page);
	require(cmd, type == RQ_OWN || type == RQ_NONE, VIOLATION_UNMODELLED,
		"shared receive queues are not modelled");
	require_at_most(cmd, "the receive stride", BIT(receive->log_stride), RECEIVE_WQE_MAX_BYTES);
	if (qp->receives && !cmd->status)
		place_queue(cmd, receive, context, 0, GET(qpc, context, cqn_rcv));
	if (qp->sends && object_find(cmd, KIND_UAR, qp->sq.uar))
		place_queue(cmd, send, context, receive->ring.size, GET(qpc, context, cqn_snd));
}

void create_qp(struct command *cmd)
{
	struct nic *nic = cmd->nic;
	struct qp *qp = object_new(cmd, sizeof(*qp));
	const uint8_t *context = AT(create_qp_in, cmd->in, qpc);

	qp->sq.wq.object.release = release_qp;
	qp->groups = g_array_new(false, false, GID_BYTES);
	qp->service = GET(qpc, context, st);
	qp->offload = GET(qpc, context, ulp_stateless_offload_mode);
	qp->deth_sqpn = GET(qpc, context, deth_sqpn);
	qp->block_own_multicast = GET(qpc, context, block_lb_mc);
	cmd->wanted_number = GET(create_qp_in, cmd->in, input_qpn);
	require(cmd,
		qp->service == MLX5_QPC_ST_REG_UMR ||
			(nic->config.subnet &&
			 (qp->service == MLX5_QPC_ST_UD || qp->service == MLX5_QPC_ST_QP0 ||
			  qp->service == MLX5_QPC_ST_QP1)),
		VIOLATION_UNMODELLED, "of the RDMA transports only InfiniBand's UD is modelled");
	REQUIRE_CAP(cmd, qp->offload == OFFLOAD_UNDERLAY, CAP, ipoib_enhanced_offloads);
	REQUIRE_CAP(cmd, qp->offload == OFFLOAD_BASIC, CAP, ipoib_basic_offloads);
	if (qp->offload != OFFLOAD_UNDERLAY)
		place_queues(cmd, qp, context);
	if (cmd->status)
		return;
	g_ptr_array_add(nic->qps, qp);
	if (qp->sends)
		g_ptr_array_add(nic->sqs, &qp->sq);
	if (qp->receives)
		g_ptr_array_add(nic->rqs, &qp->rq);
}

/* A queue that fails takes the QP with it: to SQER if it sends, to ERR if it receives. */
static unsigned state_of(const struct qp *qp)
{
	if (qp->rq.wq.state == WQ_ERROR)
		return STATE(ERR);
	return qp->sq.wq.state == WQ_ERROR && qp->state == STATE(RTS) ? STATE(SQER) : qp->state;
}

static void enter(struct nic *nic, struct qp *qp, unsigned state)
{
	enum wq_state down = state == STATE(ERR) ? WQ_ERROR : WQ_RESET;

	qp->state = state;
	qp->rq.wq.object.number = qp_number(qp);
	qp->rq.failed_at = 0;
	if (qp->sends && state != STATE(RTS))
		sq_finish(nic, &qp->sq);
	if (qp->sends)
		wq_enter(nic, &qp->sq.wq, state == STATE(RTS) ? WQ_READY : down);
	if (qp->receives)
		rq_enter(nic, &qp->rq,
			 state == STATE(RTR) || state == STATE(RTS) ? WQ_READY : down);
	nic->steering_changed = nic->now;
}

static void take_keys(struct command *cmd, struct qp *qp)
{
	const uint8_t *context = AT(rst2init_qp_in, cmd->in, qpc);
	uint32_t options = cmd->opcode == OP(RST2INIT_QP)
				   ? UINT32_MAX
				   : GET(rst2init_qp_in, cmd->in, opt_param_mask);
	unsigned index = GET(qpc, context, primary_address_path.pkey_index);

	if (options & OPTION_PKEY_INDEX && require_at_most(cmd, "pkey_index", index, PKEYS - 1))
		qp->pkey_index = index;
	if (options & OPTION_QKEY)
		qp->qkey = GET(qpc, context, q_key);
}

void move_qp(struct command *cmd)
{
	static const struct move {
		uint16_t opcode;
		int from, to;
	} moves[] = {
		{OP(RST2INIT_QP), STATE(RST), STATE(INIT)},
		{OP(INIT2INIT_QP), STATE(INIT), STATE(INIT)},
		{OP(INIT2RTR_QP), STATE(INIT), STATE(RTR)},
		{OP(RTR2RTS_QP), STATE(RTR), STATE(RTS)},
		{OP(RTS2RTS_QP), STATE(RTS), STATE(RTS)},
		{OP(SQERR2RTS_QP), STATE(SQER), STATE(RTS)},
		{OP(2ERR_QP), ANY_STATE, STATE(ERR)},
		{OP(2RST_QP), ANY_STATE, STATE(RST)},
	};
	struct qp *qp = object_named(cmd);
	const struct move *move = moves;

	while (move->opcode != cmd->opcode)
		move++;
	if (!qp || !require(cmd, move->from == ANY_STATE || move->from == (int)state_of(qp),
			    VIOLATION_STATE, "QP %#x is in state %u", qp_number(qp), state_of(qp)))
		return;
	if (move->from != ANY_STATE)
		take_keys(cmd, qp);
	if (!cmd->status)
		enter(cmd->nic, qp, move->to);
}

void query_qp(struct command *cmd)
{
	const struct qp *qp = object_named(cmd);
	uint8_t *context = AT(query_qp_out, cmd->out, qpc);

	if (!qp)
		return;
	query_named(cmd);
	SET(qpc, context, state, state_of(qp));
	SET(qpc, context, q_key, qp->qkey);
	SET(qpc, context, primary_address_path.pkey_index, qp->pkey_index);
	SET(qpc, context, primary_address_path.vhca_port_num, 1);
}

bool qp_is_attached(const struct qp *qp, const uint8_t *mgid, unsigned *position)
{
	for (*position = 0; *position < qp->groups->len; ++*position)
		if (!memcmp(qp->groups->data + (size_t)*position * GID_BYTES, mgid, GID_BYTES))
			return true;
	return false;
}

/* Attaching twice is attaching once. ib_ipoib may detach what it has not attached. */
void change_group(struct command *cmd)
{
	struct qp *qp = object_named(cmd);
	const uint8_t *mgid = AT(attach_to_mcg_in, cmd->in, multicast_gid);
	unsigned position;

	if (!qp || !require(cmd, mgid[0] == UINT8_MAX, VIOLATION_PARAMETER,
			    "the GID is not a multicast one"))
		return;
	bool attached = qp_is_attached(qp, mgid, &position);

	if (cmd->opcode == OP(ATTACH_TO_MCG) && !attached)
		g_array_append_vals(qp->groups, mgid, 1);
	else if (cmd->opcode == OP(DETACH_FROM_MCG) && attached)
		g_array_remove_index_fast(qp->groups, position);
	else if (cmd->opcode == OP(DETACH_FROM_MCG))
		cmd->status = STATUS_BAD_PARAMETER;
}

static struct qp *find_underlay(struct command *cmd, uint32_t qpn)
{
	struct qp *qp = object_find(cmd, KIND_QP, qpn);

	return qp && require(cmd, qp->offload == OFFLOAD_UNDERLAY, VIOLATION_PARAMETER,
			     "QP %#x is not an underlay", qpn)
		       ? qp
		       : NULL;
}

/* The first TIS of an underlay is its maker's; any other is an overlay's, which may be refused. */
void underlay_add_tis(struct command *cmd, uint32_t qpn)
{
	struct qp *qp = find_underlay(cmd, qpn);
	enum refusal refusal = cmd->nic->config.faults->refuse_overlay;

	if (!qp)
		return;
	if ((refusal != REFUSE_NONE && cmd->uid) || (refusal == REFUSE_ALL && qp->has_tis))
		cmd->status = STATUS_BAD_PARAMETER;
	else
		qp->has_tis = true;
}

void underlay_set_root(struct command *cmd, uint32_t qpn, uint32_t table)
{
	struct qp *qp = find_underlay(cmd, qpn);

	if (qp)
		qp->root = table;
}
