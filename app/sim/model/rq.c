/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues: their commands, their buffers and their flushing. */
#include "record.h"

enum {
	WQES_PER_READ = 4
};

bool rq_has_buffer(struct nic *nic, struct rq *rq)
{
	struct wq *wq = &rq->wq;

	if (wq->consumer == wq->producer)
		rq->ever_posted |= wq_read_dbr(nic, wq, DBR_RECEIVE);
	return wq->consumer != wq->producer;
}

/* An unkind NIC reads WQEs as soon as they are posted, and not only when it runs out. */
void rq_prefetch(struct nic *nic, struct rq *rq)
{
	if (nic->config.unkind && rq->wq.state == WQ_READY)
		rq->ever_posted |= wq_read_dbr(nic, &rq->wq, DBR_RECEIVE);
}

/* Reports the next frame's WQE as a violation, and returns false. */
bool rq_reject(struct nic *nic, const struct rq *rq, const char *reason)
{
	nic_violation(nic, VIOLATION_WQE, "RQ %#x: WQE %u %s", rq->wq.object.number,
		      rq_wqe_index(rq), reason);
	return false;
}

/* Whether there is a buffer for a frame. A striding RQ may have to go on to its next WQE first. */
bool rq_make_room(struct nic *nic, struct rq *rq, size_t size)
{
	if (rq_is_striding(rq))
		strides_make_room(nic, rq, size);
	return rq_has_buffer(nic, rq);
}

/* Reads the next frame's WQE. ASSUMED: a card reads four at a time, unless they form a list. */
bool rq_fetch(struct nic *nic, const struct rq *rq, uint8_t *wqe)
{
	const struct wq *wq = &rq->wq;
	size_t together = rq->strides.linked ? 1 : MIN(WQES_PER_READ, BIT(wq->log_size));

	if (wq->consumer % together == 0 && !rq->strides.fetched)
		count_read(nic, together << wq->log_stride);
	if (!wq_fetch(nic, wq, rq_wqe_index(rq), wqe, BIT(wq->log_stride)))
		return false;
	if (nic->recorded)
		record_receive_wqe(nic, rq, wqe);
	/* The last WQE of a linked list is written again when another joins. */
	if (!rq->strides.linked && wq_has_changed(wq, wq->consumer, wqe))
		return rq_reject(nic, rq, "was written after it was posted");
	return true;
}

/* Moves past the buffer that `cqe` completes. `size` is the frame's, or zero in a flush. */
void rq_consume(struct nic *nic, struct rq *rq, uint8_t *cqe, size_t size)
{
	if (rq_is_striding(rq))
		strides_consume(nic, rq, cqe, size);
	else
		rq->wq.consumer++;
}

/* A failed queue gives back each buffer in an error CQE, as fast as its CQ is polled. */
void rq_flush(struct nic *nic, struct rq *rq)
{
	struct wq *wq = &rq->wq;

	while (wq->state == WQ_ERROR && wq->flush_in_error && rq_has_buffer(nic, rq) &&
	       cq_has_room(nic, wq->cq)) {
		uint8_t *cqe = wq_complete(nic, wq);

		if (!cqe)
			return;
		cqe_set_error(cqe, CQE_RECEIVE_ERROR, SYNDROME_FLUSHED);
		rq_consume(nic, rq, cqe, 0);
	}
}

/* A queue that is told to fail flushes at once, so that a model in lockstep needs no step. */
void rq_enter(struct nic *nic, struct rq *rq, enum wq_state state)
{
	wq_enter(nic, &rq->wq, state);
	if (state != WQ_READY)
		g_clear_pointer(&rq->lro, g_free);
	if (state == WQ_RESET)
		strides_reset(&rq->strides);
	rq_flush(nic, rq);
}

static void release_rq(struct nic *nic, struct object *object)
{
	g_free(((struct rq *)object)->lro);
	g_ptr_array_remove(nic->rqs, object);
	wq_clear(nic, (struct wq *)object);
}

static void set_counter(struct command *cmd, struct rq *rq, unsigned number)
{
	struct q_counter *counter =
		number ? object_hold(cmd, &rq->wq.object, KIND_Q_COUNTER, number) : NULL;

	if (cmd->status)
		return;
	object_drop(&rq->wq.object, rq->counter);
	rq->counter = counter;
}

static void set_type(struct command *cmd, struct rq *rq, const uint8_t *context)
{
	unsigned type = GET(wq, context, wq_type);

	require_at_most(cmd, "wq_type", type, MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ);
	require(cmd, type != MLX5_WQ_TYPE_LINKED_LIST, VIOLATION_UNMODELLED,
		"a linked list is modelled only for a striding RQ");
	if (type >= MLX5_WQ_TYPE_LINKED_LIST_STRIDING_RQ)
		strides_init(cmd, &rq->strides, context);
}

void create_rq(struct command *cmd)
{
	struct nic *nic = cmd->nic;
	struct rq *rq = object_new(cmd, sizeof(*rq));
	const uint8_t *context = AT(create_rq_in, cmd->in, ctx);
	unsigned log_stride = GET(rqc, context, wq.log_wq_stride);

	rq->wq.object.release = release_rq;
	rq->wq.user_index = GET(rqc, context, user_index);
	rq->wq.flush_in_error = GET(rqc, context, flush_in_error_en);
	rq->strip_vlan = !GET(rqc, context, vsd);
	rq->scatter_fcs = GET(rqc, context, scatter_fcs);
	rq->end_padding = GET(rqc, context, wq.end_padding_mode);
	require(cmd, GET(rqc, context, state) == WQ_RESET, VIOLATION_STATE, "an RQ starts in RST");
	require(cmd, GET(rqc, context, mem_rq_type) == MLX5_RQC_MEM_RQ_TYPE_MEMORY_RQ_INLINE,
		VIOLATION_UNMODELLED, "shared receive queues are not modelled");
	REQUIRE_CAP(cmd, rq->scatter_fcs, ETH_CAP, scatter_fcs);
	REQUIRE_CAP(cmd, rq->end_padding, CAP, end_pad);
	require_at_most(cmd, "end_padding_mode", GET(rqc, context, wq.end_padding_mode),
			MLX5_WQ_END_PAD_MODE_ALIGN);
	REQUIRE_CAP(cmd, GET(rqc, context, hairpin), CAP, hairpin);
	REQUIRE_CAP(cmd, GET(rqc, context, delay_drop_en), CAP, rq_delay_drop);
	REQUIRE_CAP(cmd, GET(rqc, context, ts_format) == MLX5_TIMESTAMP_FORMAT_REAL_TIME, CAP,
		    rq_ts_format);
	rq->wq.real_time = GET(rqc, context, ts_format) && CAP(nic, rq_ts_format);
	require(cmd,
		log_stride >= CAP(nic, log_min_stride_sz_rq) &&
			log_stride <= CAP(nic, log_max_stride_sz_rq),
		VIOLATION_CAPABILITY, "log_wq_stride cannot be %u", log_stride);
	set_type(cmd, rq, AT(rqc, context, wq));
	set_counter(cmd, rq, GET(rqc, context, counter_set_id));
	if (wq_init(cmd, &rq->wq, AT(rqc, context, wq), GET(rqc, context, cqn)))
		g_ptr_array_add(nic->rqs, rq);
}

void modify_rq(struct command *cmd)
{
	struct rq *rq = object_named(cmd);
	const uint8_t *context = AT(modify_rq_in, cmd->in, ctx);
	uint64_t fields = GET64(modify_rq_in, cmd->in, modify_bitmask);
	bool vlan = fields & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD;
	bool fcs = fields & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_SCATTER_FCS;
	bool counter = fields & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID;
	unsigned state = GET(rqc, context, state);

	REQUIRE_CAP(cmd, fcs, ETH_CAP, scatter_fcs);
	REQUIRE_CAP(cmd, counter, CAP, modify_rq_counter_set_id);
	if (!rq || !wq_may_change(cmd, &rq->wq, GET(modify_rq_in, cmd->in, rq_state), state))
		return;
	if (counter)
		set_counter(cmd, rq, GET(rqc, context, counter_set_id));
	if (cmd->status)
		return;
	if (vlan)
		rq->strip_vlan = !GET(rqc, context, vsd);
	if (fcs)
		rq->scatter_fcs = GET(rqc, context, scatter_fcs);
	if (state == WQ_READY)
		rq->failed_at = 0;
	rq_enter(cmd->nic, rq, state);
	cmd->nic->steering_changed = cmd->nic->now;
}

void query_rq(struct command *cmd)
{
	const struct rq *rq = object_named(cmd);
	uint8_t *context = AT(query_rq_out, cmd->out, rq_context);

	if (!rq)
		return;
	query_named(cmd);
	SET(rqc, context, state, rq->wq.state);
	SET(rqc, context, vsd, !rq->strip_vlan);
	SET(rqc, context, scatter_fcs, rq->scatter_fcs);
	SET(rqc, context, counter_set_id, rq->counter ? rq->counter->object.number : 0);
	SET(rqc, context, wq.hw_counter, rq->wq.consumer);
	SET(rqc, context, wq.sw_counter, rq->wq.producer);
}
