/* SPDX-License-Identifier: BSD-3-Clause */
/* Verbs CQs, WQs and indirection tables. */
#include <infiniband/verbs.h>

#include "shim.h"

struct wq {
	struct uobject object;
	uint32_t rqn;
	enum ibv_wq_state state;
};

unsigned page_64ths(struct call *call, uint64_t address, unsigned width)
{
	unsigned offset = address % ADAPTER_PAGE, unit = ADAPTER_PAGE / 64;

	expect(call, offset % unit == 0 && offset / unit < BIT(width), EINVAL);
	return offset / unit;
}

static enum mini_cqe_format mini_format(uint8_t requested)
{
	if (requested == MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX)
		return MINI_CHECKSUM_INDEX;
	return requested == MLX5_IB_CQE_RES_FORMAT_CSUM ? MINI_CHECKSUM : MINI_HASH;
}

void create_verbs_cq(struct call *call)
{
	const struct uobject *cq = call_create(call, TYPE_CQ, sizeof(*cq));
	unsigned log_size = g_bit_storage(call_number(call, UVERBS_ATTR_CREATE_CQ_CQE));
	struct mlx5_ib_create_cq request;
	COMMAND(in, create_cq, CREATE_CQ);
	uint8_t *context = AT(create_cq_in, in, cq_context);

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	expect(call, log_size <= CAP(call->device, log_max_cq_sz), EINVAL);
	expect(call, request.flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX, EINVAL);
	expect(call, !request.cqe_comp_en || request.cqe_size == CQE_BYTES, EOPNOTSUPP);
	expect(call,
	       mini_format(request.cqe_comp_res_format) != MINI_CHECKSUM_INDEX ||
		       CAP(call->device, mini_cqe_resp_stride_index),
	       EOPNOTSUPP);
	expect(call, !call_option(call, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR), EINVAL);
	SET(cqc, context, log_cq_size, log_size);
	SET(cqc, context, cqe_sz, request.cqe_size > CQE_BYTES);
	SET(cqc, context, uar_page, request.uar_page_index);
	SET(cqc, context, c_eqn_or_apu_element, call->device->eqn);
	SET(cqc, context, dbr_addr, request.db_addr);
	SET(cqc, context, page_offset, page_64ths(call, request.buf_addr, WIDTH(cqc, page_offset)));
	SET(cqc, context, cqe_comp_en, request.cqe_comp_en);
	SET(cqc, context, mini_cqe_res_format, mini_format(request.cqe_comp_res_format));
	SET(cqc, context, oi,
	    !!(call_option(call, UVERBS_ATTR_CREATE_CQ_FLAGS) & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN));
	pin(call, request.db_addr, DBR_BYTES);
	uint32_t cqn = make_on_pages(call, in, sizeof(in), request.buf_addr,
				     (uint64_t)request.cqe_size << log_size, ADAPTER_PAGE_SHIFT);

	if (call_attribute(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL))
		subscribe_completions(call, call_number(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL),
				      call_number(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE));
	call_return(call, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->handle);
	CALL_WRITE(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, uint32_t, BIT(log_size) - 1);
	CALL_WRITE(call, UVERBS_ATTR_UHW_OUT, struct mlx5_ib_create_cq_resp, .cqn = cqn);
}

static bool in_range(uint32_t value, uint32_t least, uint32_t most)
{
	return value >= least && value <= most;
}

static void describe_strides(struct call *call, uint8_t *wq,
			     const struct mlx5_ib_create_wq *request)
{
	struct mlx5_ib_striding_rq_caps caps = striding_rq_caps(call->device);
	uint32_t log_size = request->single_stride_log_num_of_bytes;
	uint32_t log_count = request->single_wqe_log_num_of_strides;

	expect(call,
	       in_range(log_size, caps.min_single_stride_log_num_of_bytes,
			caps.max_single_stride_log_num_of_bytes),
	       EINVAL);
	expect(call,
	       in_range(log_count, caps.min_single_wqe_log_num_of_strides,
			caps.max_single_wqe_log_num_of_strides),
	       EINVAL);
	SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ);
	SET(wq, wq, log_wqe_stride_size, log_size - MIN_LOG_STRIDE_BYTES);
	SET(wq, wq, log_wqe_num_of_strides, log_count - MIN_LOG_STRIDES);
	SET(wq, wq, two_byte_shift_en, !!request->two_byte_shift_en);
}

/* Completes and runs a CREATE_RQ or CREATE_SQ, whose work queue is at `wq`. */
uint32_t make_queue(struct call *call, uint8_t *in, size_t size, uint8_t *wq,
		    const struct ring *ring)
{
	expect(call, ring->log_size <= CAP(call->device, log_max_wq_sz), EINVAL);
	SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
	if (ring->striding)
		describe_strides(call, wq, ring->striding);
	SET(wq, wq, pd, ring->pdn);
	SET(wq, wq, dbr_addr, ring->dbr);
	SET(wq, wq, log_wq_sz, ring->log_size);
	SET(wq, wq, log_wq_stride, ring->log_stride);
	SET(wq, wq, page_offset, page_64ths(call, ring->buffer, WIDTH(wq, page_offset)));
	pin(call, ring->dbr, DBR_BYTES);
	return make_on_pages(call, in, size, ring->buffer,
			     BIT_ULL(ring->log_size + ring->log_stride), ADAPTER_PAGE_SHIFT);
}

uint32_t make_rq(struct call *call, const struct ring *ring, uint64_t wq_flags)
{
	bool scatter_fcs = wq_flags & IB_UVERBS_WQ_FLAGS_SCATTER_FCS;
	COMMAND(in, create_rq, CREATE_RQ);
	uint8_t *context = AT(create_rq_in, in, ctx);

	expect(call, !scatter_fcs || ETH_CAP(call->device, scatter_fcs), EOPNOTSUPP);
	SET(rqc, context, vsd, !(wq_flags & IB_UVERBS_WQ_FLAGS_CVLAN_STRIPPING));
	SET(rqc, context, scatter_fcs, scatter_fcs);
	if (wq_flags & IB_UVERBS_WQ_FLAGS_PCI_WRITE_END_PADDING)
		SET(rqc, context, wq.end_padding_mode, MLX5_WQ_END_PAD_MODE_ALIGN);
	SET(rqc, context, flush_in_error_en, 1);
	SET(rqc, context, user_index, ring->user_index);
	SET(rqc, context, cqn, ring->cqn);
	return make_queue(call, in, sizeof(in), AT(rqc, context, wq), ring);
}

void create_wq(struct call *call)
{
	struct wq *wq = call_create(call, TYPE_WQ, sizeof(*wq));
	uint64_t flags = call_option(call, UVERBS_ATTR_CREATE_WQ_FLAGS);
	struct mlx5_ib_create_wq request;

	call_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
	expect(call, !shim.rig->settings.infiniband[call->device->port], EOPNOTSUPP);
	expect(call, !(request.comp_mask & ~MLX5_IB_CREATE_WQ_STRIDING_RQ), EOPNOTSUPP);
	expect(call, !(flags & IB_UVERBS_WQ_FLAGS_DELAY_DROP), EOPNOTSUPP);
	struct ring ring = {
		.striding = request.comp_mask ? &request : NULL,
		.buffer = request.buf_addr,
		.dbr = request.db_addr,
		.log_size = g_bit_storage(request.rq_wqe_count) - 1,
		.log_stride = request.rq_wqe_shift,
		.user_index = request.user_index,
		.pdn = call_hold_number(call, TYPE_PD,
					call_number(call, UVERBS_ATTR_CREATE_WQ_PD_HANDLE)),
		.cqn = call_hold_number(call, TYPE_CQ,
					call_number(call, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE)),
	};

	wq->rqn = make_rq(call, &ring, flags);
	call_return(call, UVERBS_ATTR_CREATE_WQ_HANDLE, wq->object.handle);
	CALL_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, uint32_t, wq->rqn);
	CALL_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, uint32_t,
		   call_option(call, UVERBS_ATTR_CREATE_WQ_MAX_WR));
	CALL_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, uint32_t,
		   call_option(call, UVERBS_ATTR_CREATE_WQ_MAX_SGE));
}

static unsigned firmware_state(enum ibv_wq_state state)
{
	return state == IBV_WQS_ERR ? MLX5_RQC_STATE_ERR : state;
}

void modify_wq(struct call *call)
{
	struct ib_uverbs_ex_modify_wq request;
	COMMAND(in, modify_rq, MODIFY_RQ);

	call_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	struct wq *wq = call_find(call, TYPE_WQ, request.wq_handle);

	if (!wq)
		return;
	unsigned from =
		request.attr_mask & IBV_WQ_ATTR_CURR_STATE ? request.curr_wq_state : wq->state;
	unsigned to = request.attr_mask & IBV_WQ_ATTR_STATE ? request.wq_state : from;

	SET(modify_rq_in, in, rqn, wq->rqn);
	SET(modify_rq_in, in, rq_state, firmware_state(from));
	SET(modify_rq_in, in, ctx.state, firmware_state(to));
	if (request.attr_mask & IBV_WQ_ATTR_FLAGS &&
	    request.flags_mask & IBV_WQ_FLAGS_CVLAN_STRIPPING) {
		SET(modify_rq_in, in, modify_bitmask, MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD);
		SET(modify_rq_in, in, ctx.vsd, !(request.flags & IBV_WQ_FLAGS_CVLAN_STRIPPING));
	}
	if (call_run(call, in, sizeof(in)))
		wq->state = to;
}

void create_table(struct call *call)
{
	const struct uobject *table = call_create(call, TYPE_TABLE, sizeof(*table));
	size_t given;
	const struct ib_uverbs_ex_create_rwq_ind_table *request =
		call_data(call, UVERBS_ATTR_CORE_IN, &given);

	if (!expect(call, given > sizeof(*request), EINVAL) ||
	    !expect(call, request->log_ind_tbl_size <= CAP(call->device, log_max_rqt_size), EINVAL))
		return;
	size_t count = BIT(request->log_ind_tbl_size);
	size_t size = BYTES(create_rqt_in) + count * BYTES(rq_num);
	g_autofree uint8_t *in = g_malloc0(size);

	expect(call, given >= sizeof(*request) + count * sizeof(uint32_t), EINVAL);
	SET(create_rqt_in, in, opcode, OP(CREATE_RQT));
	SET(create_rqt_in, in, rqt_context.rqt_max_size, count);
	SET(create_rqt_in, in, rqt_context.rqt_actual_size, count);
	for (size_t i = 0; i < count && !call->error; i++)
		SET(rq_num, in + BYTES(create_rqt_in) + i * BYTES(rq_num), rq_num,
		    call_hold_number(call, TYPE_WQ, request->wq_handles[i]));
	uint32_t rqtn = call_make(call, in, size);

	CALL_WRITE(call, UVERBS_ATTR_CORE_OUT, struct ib_uverbs_ex_create_rwq_ind_table_resp,
		   .response_length = sizeof(struct ib_uverbs_ex_create_rwq_ind_table_resp),
		   .ind_tbl_handle = table->handle, .ind_tbl_num = rqtn);
}
