/* SPDX-License-Identifier: BSD-3-Clause */
/* Raw packet and overlay QPs are a TIS, an SQ, an RQ and a TIR; an RSS QP is a TIR. */
#include "qp.h"

enum {
	HASH_IPV4 = MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4,
	HASH_IPV6 = MLX5_RX_HASH_SRC_IPV6 | MLX5_RX_HASH_DST_IPV6,
	HASH_TCP = MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP,
	HASH_UDP = MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP,
};

uint32_t hold_attribute(struct call *call, enum object_type type, uint16_t id)
{
	return call_hold_number(call, type, call_number(call, id));
}

static void release_looping(struct uobject *object)
{
	object->context->device->looping_qps--;
	device_review_loopback(object->context->device);
}

static uint32_t make_tir(struct call *call, uint8_t *in, uint32_t flags)
{
	unsigned own =
		(flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_UC ? MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST
							   : 0) |
		(flags & MLX5_QP_FLAG_TIR_ALLOW_SELF_LB_MC ? MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST
							   : 0);

	SET(create_tir_in, in, ctx.transport_domain, call->context->transport_domain);
	SET(create_tir_in, in, ctx.self_lb_block, own);
	if (own) {
		call->created->release = release_looping;
		call->device->looping_qps++;
		device_review_loopback(call->device);
	}
	return call_make(call, in, BYTES(create_tir_in));
}

static void make_send_side(struct call *call, struct qp *qp,
			   const struct mlx5_ib_create_qp *request, struct ring ring)
{
	COMMAND(tis, create_tis, CREATE_TIS);
	COMMAND(in, create_sq, CREATE_SQ);
	uint8_t *context = AT(create_sq_in, in, ctx);

	SET(create_tis_in, tis, ctx.transport_domain, call->context->transport_domain);
	SET(create_tis_in, tis, ctx.underlay_qpn, qp->underlay);
	qp->numbers.tisn = call_make(call, tis, sizeof(tis));
	ring.buffer = request->sq_buf_addr;
	ring.log_size = g_bit_storage(request->sq_wqe_count) - 1;
	ring.log_stride = __builtin_ctz(WQEBB_BYTES);
	SET(sqc, context, flush_in_error_en, 1);
	SET(sqc, context, user_index, ring.user_index);
	SET(sqc, context, cqn, hold_attribute(call, TYPE_CQ, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE));
	SET(sqc, context, allow_swp, ETH_CAP(call->device, swp));
	SET(sqc, context, tis_lst_sz, 1);
	SET(sqc, context, tis_num_0, qp->numbers.tisn);
	SET(sqc, context, wq.uar_page, request->bfreg_index);
	qp->numbers.sqn = make_queue(call, in, sizeof(in), AT(sqc, context, wq), &ring);
}

/* The flags that a WQ would need to receive as this QP does. Only a raw packet QP pads. */
static uint64_t wq_flags_of(struct call *call, const struct qp *qp)
{
	uint64_t flags = call_option(call, UVERBS_ATTR_CREATE_QP_FLAGS), wq_flags = 0;

	if (flags & IB_UVERBS_QP_CREATE_CVLAN_STRIPPING)
		wq_flags |= IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING;
	if (flags & IB_UVERBS_QP_CREATE_SCATTER_FCS)
		wq_flags |= IB_UVERBS_WQ_FLAGS_SCATTER_FCS;
	if (flags & IB_UVERBS_QP_CREATE_PCI_WRITE_END_PADDING && !qp->underlay)
		wq_flags |= IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING;
	return wq_flags;
}

static void make_receive_side(struct call *call, struct qp *qp,
			      const struct mlx5_ib_create_qp *request, struct ring ring)
{
	COMMAND(tir, create_tir, CREATE_TIR);

	ring.buffer = request->buf_addr;
	ring.log_size = g_bit_storage(request->rq_wqe_count) - 1;
	ring.log_stride = request->rq_wqe_shift;
	ring.cqn = hold_attribute(call, TYPE_CQ, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE);
	qp->numbers.rqn = make_rq(call, &ring, wq_flags_of(call, qp));
	SET(create_tir_in, tir, ctx.inline_rqn, qp->numbers.rqn);
	qp->numbers.tirn = make_tir(call, tir, request->flags);
}

static void make_raw(struct call *call, struct qp *qp, uint32_t pdn)
{
	struct mlx5_ib_create_qp request;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	expect(call, !(request.flags & MLX5_QP_FLAG_TUNNEL_OFFLOADS), EINVAL);
	struct ring ring = {.dbr = request.db_addr, .user_index = request.uidx, .pdn = pdn};

	if (request.sq_wqe_count)
		make_send_side(call, qp, &request, ring);
	if (request.rq_wqe_count)
		make_receive_side(call, qp, &request, ring);
}

/* Both verbs and firmware have a bit for the source and the next for the destination. */
static unsigned selected_fields(uint64_t fields)
{
	unsigned addresses = (fields & HASH_IPV4) | (fields & HASH_IPV6) / MLX5_RX_HASH_SRC_IPV6;
	unsigned ports = (fields & HASH_TCP) / MLX5_RX_HASH_SRC_PORT_TCP |
			 (fields & HASH_UDP) / MLX5_RX_HASH_SRC_PORT_UDP;

	return addresses | ports << MLX5_RX_HASH_FIELD_SELECT_SELECTED_FIELDS_L4_SPORT;
}

static void make_rss(struct call *call, struct qp *qp)
{
	struct mlx5_ib_create_qp_rss request;
	COMMAND(in, create_tir, CREATE_TIR);
	uint8_t *context = AT(create_tir_in, in, ctx);
	uint8_t *select = AT(tirc, context, rx_hash_field_selector_outer);
	const size_t key_size = WIDTH(tirc, rx_hash_toeplitz_key) / 8;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	uint64_t fields = request.rx_hash_fields_mask;

	expect(call, request.rx_hash_function == MLX5_RX_HASH_FUNC_TOEPLITZ, EOPNOTSUPP);
	expect(call, !(fields & MLX5_RX_HASH_INNER), EOPNOTSUPP);
	expect(call, request.rx_key_len == key_size, EINVAL);
	expect(call, !(fields & HASH_IPV4 && fields & HASH_IPV6), EINVAL);
	expect(call, !(fields & HASH_TCP && fields & HASH_UDP), EINVAL);
	SET(tirc, context, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
	SET(tirc, context, indirect_table,
	    hold_attribute(call, TYPE_TABLE, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE));
	SET(tirc, context, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	memcpy(AT(tirc, context, rx_hash_toeplitz_key), request.rx_hash_key, key_size);
	SET(rx_hash_field_select, select, l3_prot_type, !!(fields & HASH_IPV6));
	SET(rx_hash_field_select, select, l4_prot_type, !!(fields & HASH_UDP));
	SET(rx_hash_field_select, select, selected_fields, selected_fields(fields));
	qp->numbers.tirn = make_tir(call, in, request.flags);
	qp->rss = true;
}

void create_verbs_qp(struct call *call)
{
	struct qp *qp = call_create(call, TYPE_QP, sizeof(*qp));
	struct mlx5_ib_create_qp_resp *numbers = &qp->numbers;

	bool infiniband = shim.rig->settings.infiniband[call->device->port];

	qp->underlay = call_option(call, UVERBS_ATTR_CREATE_QP_SOURCE_QPN);
	expect(call,
	       call_number(call, UVERBS_ATTR_CREATE_QP_TYPE) ==
		       (infiniband ? IB_UVERBS_QPT_UD : IB_UVERBS_QPT_RAW_PACKET),
	       EOPNOTSUPP);
	expect(call, !shim.rig->no_net_raw || infiniband, EPERM);
	call_read(call, UVERBS_ATTR_CREATE_QP_CAP, &qp->cap, sizeof(qp->cap));
	uint32_t pdn = hold_attribute(call, TYPE_PD, UVERBS_ATTR_CREATE_QP_PD_HANDLE);

	if (call_attribute(call, UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE))
		make_rss(call, qp);
	else if (infiniband && !qp->underlay)
		make_ud(call, qp, pdn);
	else
		make_raw(call, qp, pdn);
	if (call->context->uid)
		numbers->comp_mask = (numbers->tirn ? MLX5_IB_CREATE_QP_RESP_MASK_TIRN : 0) |
				     (numbers->rqn ? MLX5_IB_CREATE_QP_RESP_MASK_RQN : 0) |
				     (numbers->sqn ? MLX5_IB_CREATE_QP_RESP_MASK_SQN |
							     MLX5_IB_CREATE_QP_RESP_MASK_TISN
						   : 0);
	call_return(call, UVERBS_ATTR_CREATE_QP_HANDLE, qp->object.handle);
	call_write(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &qp->cap, sizeof(qp->cap));
	CALL_WRITE(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, uint32_t,
		   qp->qpn        ? qp->qpn
		   : numbers->sqn ? numbers->sqn
				  : numbers->rqn);
	call_write(call, UVERBS_ATTR_UHW_OUT, numbers, sizeof(*numbers));
}

/* MODIFY_RQ and MODIFY_SQ have the states and the number in the same places. */
static void move(struct call *call, uint16_t opcode, uint32_t number, unsigned *state, unsigned to)
{
	COMMAND(in, modify_rq, MODIFY_RQ);

	if (!number || *state == to || (*state == MLX5_RQC_STATE_RST && to == MLX5_RQC_STATE_ERR))
		return;
	SET(modify_rq_in, in, opcode, opcode);
	SET(modify_rq_in, in, rqn, number);
	SET(modify_rq_in, in, rq_state, *state);
	SET(modify_rq_in, in, ctx.state, to);
	if (call_run(call, in, sizeof(in)))
		*state = to;
}

static bool is_transition(enum ibv_qp_state from, enum ibv_qp_state to, uint32_t mask)
{
	mask &= ~IBV_QP_STATE;
	if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
		return mask == IBV_QP_PORT;
	return !mask &&
	       (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET) ||
		(to == from + 1 && to <= IBV_QPS_RTS) || (to == from && to != IBV_QPS_RTR));
}

static void modify_raw(struct call *call, struct qp *qp, const struct ib_uverbs_modify_qp *request,
		       enum ibv_qp_state to)
{
	unsigned down = to == IBV_QPS_ERR ? MLX5_RQC_STATE_ERR : MLX5_RQC_STATE_RST;
	bool live = to != IBV_QPS_ERR && to != IBV_QPS_RESET;

	expect(call, !qp->rss, ENOSYS);
	expect(call,
	       qp->underlay ? !(request->attr_mask & ~(IBV_QP_STATE | IBV_QP_CUR_STATE))
			    : is_transition(qp->state, to, request->attr_mask),
	       EINVAL);
	move(call, OP(MODIFY_RQ), qp->numbers.rqn, &qp->rq_state, live ? MLX5_RQC_STATE_RDY : down);
	move(call, OP(MODIFY_SQ), qp->numbers.sqn, &qp->sq_state,
	     to == IBV_QPS_RTS ? MLX5_SQC_STATE_RDY : down);
}

void modify_qp(struct call *call)
{
	struct ib_uverbs_modify_qp request;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	struct qp *qp = call_find(call, TYPE_QP, request.qp_handle);

	if (!qp)
		return;
	enum ibv_qp_state to = request.attr_mask & IBV_QP_STATE ? request.qp_state : qp->state;

	expect(call, !(request.attr_mask & IBV_QP_PORT) || request.port_num == 1, EINVAL);
	if (qp->qpn)
		modify_ud(call, qp, &request, to);
	else
		modify_raw(call, qp, &request, to);
	if (!call->error)
		qp->state = to;
}

static bool has_failed(struct call *call, uint16_t opcode, uint32_t number)
{
	COMMAND(in, query_rq, QUERY_RQ);
	uint8_t out[BYTES(query_rq_out)];

	SET(query_rq_in, in, opcode, opcode);
	SET(query_rq_in, in, rqn, number);
	return number &&
	       succeeds(call,
			errno_of(device_command(call->device, in, sizeof(in), out, sizeof(out)),
				 out)) &&
	       GET(query_rq_out, out, rq_context.state) == MLX5_RQC_STATE_ERR;
}

void query_verbs_qp(struct call *call)
{
	struct ib_uverbs_query_qp request;

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	const struct qp *qp = call_find(call, TYPE_QP, request.qp_handle);

	if (!qp || !expect(call, !qp->rss, ENOSYS))
		return;
	enum ibv_qp_state state = qp->qpn ? ud_state(call, qp) : qp->state;

	if (has_failed(call, OP(QUERY_SQ), qp->numbers.sqn))
		state = qp->numbers.rqn ? IBV_QPS_SQE : IBV_QPS_ERR;
	if (has_failed(call, OP(QUERY_RQ), qp->numbers.rqn))
		state = IBV_QPS_ERR;
	CALL_WRITE(call, UVERBS_ATTR_CORE_OUT, struct ib_uverbs_query_qp_resp, .qp_state = state,
		   .cur_qp_state = state, .port_num = 1, .max_recv_wr = qp->cap.max_recv_wr,
		   .max_recv_sge = qp->cap.max_recv_sge);
}
