/* SPDX-License-Identifier: BSD-3-Clause */
/* Send queues: their commands, their doorbells, and the walk over their WQEs. */
#include "device.h"

static void count_doorbell(struct nic *nic)
{
	COUNT(nic, doorbells, 1);
	count_uar_write(nic);
}

static unsigned wqebbs_of(const uint8_t *wqe)
{
	return DIV_ROUND_UP(GET(control_segment, wqe, ds) * DS_BYTES, WQEBB_BYTES);
}

/* Reads the WQEBBs that follow the first, which `wqe` holds already. */
static bool fetch_rest(struct nic *nic, const struct wq *wq, uint16_t index, uint8_t *wqe)
{
	return wq_fetch(nic, wq, index + 1, wqe + WQEBB_BYTES, (wqebbs_of(wqe) - 1) * WQEBB_BYTES);
}

static bool is_posted_whole(const struct wq *wq, uint16_t index, const uint8_t *wqe)
{
	return wqebbs_of(wqe) && wqebbs_of(wqe) <= (uint16_t)(wq->producer - index);
}

/* A card may read a packet at any time after its doorbell, so an unkind one looks at once too. */
static void digest_buffers(struct nic *nic, struct sq *sq, uint16_t index)
{
	const struct wq *wq = &sq->wq;
	uint8_t wqe[WQE_MAX_BYTES];

	for (; (int16_t)(index - wq->producer) < 0; index += wqebbs_of(wqe)) {
		if (!wq_fetch(nic, wq, index, wqe, WQEBB_BYTES) ||
		    !is_posted_whole(wq, index, wqe) || !fetch_rest(nic, wq, index, wqe))
			return;
		wq_digests(wq, index)->buffers = send_digest(nic, sq, wqe);
	}
}

static bool read_dbr(struct nic *nic, struct sq *sq)
{
	uint16_t first_new = sq->wq.producer;

	if (!wq_read_dbr(nic, &sq->wq, DBR_SEND))
		return false;
	if (sq->wq.digests && sq->wq.state == WQ_READY)
		digest_buffers(nic, sq, first_new);
	return true;
}

/*
 * A doorbell is the start of a posted WQE. That WQE may be gone, if the model found it in the
 * record while it served an earlier doorbell.
 */
static void check_doorbell(struct nic *nic, const struct wq *wq, const uint8_t *doorbell)
{
	uint16_t index = GET(control_segment, doorbell, wqe_index);
	uint8_t start[sizeof(uint64_t)];

	if ((int16_t)(index - wq->producer) >= 0)
		nic_violation(nic, VIOLATION_DOORBELL,
			      "SQ %#x was rung for WQE %u, but its record says %u",
			      wq->object.number, index, wq->producer);
	else if ((int16_t)(index - wq->consumer) >= 0 &&
		 wq_fetch(nic, wq, index, start, sizeof(start)) &&
		 load64(start) != load64(doorbell))
		nic_violation(nic, VIOLATION_DOORBELL,
			      "SQ %#x was rung with %#018lx, but WQE %u starts with %#018lx",
			      wq->object.number, load64(doorbell), index, load64(start));
}

void sq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell)
{
	uint32_t sqn = GET(control_segment, doorbell, sqn);
	struct sq *sq = object_lookup(nic, KIND_SQ, sqn);

	if (!sq)
		sq = object_lookup(nic, KIND_QP, sqn);
	count_doorbell(nic);
	if (!sq || sq->uar != uar || !sq->wq.cq) {
		nic_violation(nic, VIOLATION_DOORBELL, "UAR %#x has no SQ %#x", uar, sqn);
	} else if (sq->wq.state == WQ_RESET) {
		nic_violation(nic, VIOLATION_STATE, "SQ %#x was rung in RST", sqn);
	} else {
		read_dbr(nic, sq);
		if (sq->wq.state == WQ_READY)
			check_doorbell(nic, &sq->wq, doorbell);
	}
}

/* Takes each moved doorbell record on this UAR for a doorbell that a later one overwrote. */
void sq_ring_all(struct nic *nic, uint32_t uar)
{
	for (unsigned i = 0; i < nic->sqs->len; i++) {
		struct sq *sq = nic->sqs->pdata[i];

		if (sq->uar == uar && sq->wq.state != WQ_RESET && read_dbr(nic, sq))
			count_doorbell(nic);
	}
}

static const char *control_objection(const struct wq *wq, const uint8_t *wqe)
{
	if (GET(control_segment, wqe, sqn) != wq->object.number)
		return "names another queue";
	if (GET(control_segment, wqe, wqe_index) != wq->consumer)
		return "carries another index";
	if (!wqebbs_of(wqe))
		return "has a size of zero";
	if (!is_posted_whole(wq, wq->consumer, wqe))
		return "reaches beyond the doorbell record";
	return NULL;
}

static const char *change_objection(struct nic *nic, const struct sq *sq, const uint8_t *wqe)
{
	const struct wq *wq = &sq->wq;

	if (!wq->digests)
		return NULL;
	for (unsigned i = 0; i < wqebbs_of(wqe); i++)
		if (wq_has_changed(wq, wq->consumer + i, wqe + i * WQEBB_BYTES))
			return "was written after its doorbell";
	uint32_t before = wq_digests(wq, wq->consumer)->buffers, now = send_digest(nic, sq, wqe);

	return before && now && before != now ? "has a buffer that was written after its doorbell"
					      : NULL;
}

/* Reports the WQE at the consumer index as a violation, and returns the syndrome for its CQE. */
enum syndrome sq_reject(struct nic *nic, const struct sq *sq, enum violation kind,
			const char *reason)
{
	nic_violation(nic, kind, "SQ %#x: WQE %u %s", sq->wq.object.number, sq->wq.consumer,
		      reason);
	return SYNDROME_LOCAL_OPERATION;
}

static enum syndrome execute(struct nic *nic, struct sq *sq, uint8_t *wqe)
{
	struct wq *wq = &sq->wq;
	const char *objection = control_objection(wq, wqe);
	enum wqe_opcode opcode = GET(control_segment, wqe, opcode);

	if (objection)
		return sq_reject(nic, sq, VIOLATION_WQE, objection);
	if (!fetch_rest(nic, wq, wq->consumer, wqe))
		return SYNDROME_LOCAL_PROTECTION;
	objection = change_objection(nic, sq, wqe);
	if (objection)
		return sq_reject(nic, sq, VIOLATION_WQE, objection);
	if (opcode == WQE_UMR)
		return umr_wqe(nic, sq, wqe);
	/* A driver sends these when it sees fit, so they would make the fault's count uncertain. */
	bool spared = opcode == WQE_NOP || ib_sends_mads(sq);
	enum syndrome injected =
		spared ? SYNDROME_NONE : wq_injected(&nic->config.faults->tx_error);

	if (injected)
		return injected;
	COUNT(nic, tx_wqes, 1);
	return send_wqe(nic, sq, wqe);
}

static void complete(struct nic *nic, const struct wq *wq, const uint8_t *wqe,
		     enum syndrome syndrome)
{
	uint8_t *cqe = wq_complete(nic, wq);

	if (!cqe)
		return;
	SET(cqe, cqe, wqe_opcode, GET(control_segment, wqe, opcode));
	if (syndrome)
		cqe_set_error(cqe, CQE_SEND_ERROR, syndrome);
}

/* Executes one WQE, or flushes it if the queue has failed. Returns false if it has to wait. */
static bool advance(struct nic *nic, struct sq *sq)
{
	struct wq *wq = &sq->wq;
	uint8_t wqe[WQE_MAX_BYTES];

	if (wq->state == WQ_ERROR && (!wq->flush_in_error || !cq_has_room(nic, wq->cq)))
		return false;
	if (!wq_fetch(nic, wq, wq->consumer, wqe, WQEBB_BYTES)) {
		wq->consumer = wq->producer;
		return false;
	}
	enum completion_mode mode = GET(control_segment, wqe, completion_mode);
	unsigned wqebbs = CLAMP(wqebbs_of(wqe), 1, (uint16_t)(wq->producer - wq->consumer));

	/* ASSUMED: a card reads each WQE by itself, in whole WQEBBs. */
	count_read(nic, (size_t)wqebbs * WQEBB_BYTES);
	if (wq->state == WQ_ERROR) {
		if (mode != COMPLETE_ON_FIRST_ERROR)
			complete(nic, wq, wqe, SYNDROME_FLUSHED);
	} else {
		enum syndrome syndrome = execute(nic, sq, wqe);

		if (syndrome || mode >= COMPLETE_ALWAYS)
			complete(nic, wq, wqe, syndrome);
		if (syndrome) {
			COUNT(nic, tx_errors, 1);
			wq->state = WQ_ERROR;
		}
	}
	wq->consumer += wqebbs;
	return true;
}

bool sq_work(struct nic *nic, struct sq *sq)
{
	bool worked = false;

	while (sq->wq.consumer != sq->wq.producer && may_read(nic) &&
	       !on_a_whim(nic, worked ? 8 : 2) && advance(nic, sq))
		worked = true;
	return worked;
}

/* A card would long since have sent what was rung. What is left then was never rung. */
void sq_finish(struct nic *nic, struct sq *sq)
{
	struct wq *wq = &sq->wq;
	uint32_t dbr;

	if (!nic_alive(nic))
		return;
	while (wq->state == WQ_READY && wq->consumer != wq->producer)
		advance(nic, sq);
	if (wq->state != WQ_READY || nic->lost_doorbells ||
	    !dbr_peek(nic, &wq->dbr, DBR_SEND, &dbr))
		return;
	/*
	 * A record of zero is being readied for the next start. A process that is killed may have
	 * come as far as the record, and the kernel then takes its UAR away first.
	 */
	if (dbr && (uint16_t)dbr != wq->producer && object_lookup(nic, KIND_UAR, sq->uar))
		nic_violation(nic, VIOLATION_DOORBELL,
			      "SQ %#x: WQEs %u to %u were posted but never rung on the UAR",
			      wq->object.number, wq->producer, (uint16_t)dbr);
}

void create_tis(struct command *cmd)
{
	struct object *tis = object_new(cmd, sizeof(*tis));
	const uint8_t *context = AT(create_tis_in, cmd->in, ctx);

	object_hold(cmd, tis, KIND_TRANSPORT_DOMAIN, GET(tisc, context, transport_domain));
	if (cmd->nic->config.subnet || GET(tisc, context, underlay_qpn))
		underlay_add_tis(cmd, GET(tisc, context, underlay_qpn));
	REQUIRE_CAP(cmd, GET(tisc, context, tls_en), CAP, tls_tx);
}

void modify_tis(struct command *cmd)
{
	struct object *tis = object_named(cmd);

	if (tis && GET(modify_tis_in, cmd->in, bitmask.prio))
		SET(create_tis_in, tis->input, ctx.prio, GET(modify_tis_in, cmd->in, ctx.prio));
}

static void release_sq(struct nic *nic, struct object *object)
{
	g_ptr_array_remove(nic->sqs, object);
	wq_clear(nic, (struct wq *)object);
}

void create_sq(struct command *cmd)
{
	struct sq *sq = object_new(cmd, sizeof(*sq));
	const uint8_t *context = AT(create_sq_in, cmd->in, ctx);

	sq->wq.object.release = release_sq;
	sq->wq.user_index = GET(sqc, context, user_index);
	sq->wq.flush_in_error = GET(sqc, context, flush_in_error_en);
	sq->uar = GET(sqc, context, wq.uar_page);
	sq->reg_umr = GET(sqc, context, reg_umr);
	sq->allow_swp = GET(sqc, context, allow_swp);
	require(cmd, GET(sqc, context, wq.wq_type) == MLX5_WQ_TYPE_CYCLIC, VIOLATION_PARAMETER,
		"an SQ is cyclic");
	require(cmd, GET(sqc, context, state) == WQ_RESET, VIOLATION_STATE, "an SQ starts in RST");
	require(cmd, BIT(GET(sqc, context, wq.log_wq_stride)) == WQEBB_BYTES, VIOLATION_CAPABILITY,
		"an SQ's stride is %d bytes", WQEBB_BYTES);
	require_at_most(cmd, "tis_lst_sz", GET(sqc, context, tis_lst_sz), 1);
	REQUIRE_CAP(cmd, GET(sqc, context, hairpin), CAP, hairpin);
	REQUIRE_CAP(cmd, sq->reg_umr, ETH_CAP, reg_umr_sq);
	REQUIRE_CAP(cmd, sq->allow_swp, ETH_CAP, swp);
	REQUIRE_CAP(cmd, GET(sqc, context, ts_format) == MLX5_TIMESTAMP_FORMAT_REAL_TIME, CAP,
		    sq_ts_format);
	sq->wq.real_time = GET(sqc, context, ts_format) && CAP(cmd->nic, sq_ts_format);
	object_find(cmd, KIND_UAR, sq->uar);
	const struct object *tis =
		GET(sqc, context, tis_lst_sz)
			? object_hold(cmd, &sq->wq.object, KIND_TIS, GET(sqc, context, tis_num_0))
			: NULL;

	sq->domain = tis ? GET(create_tis_in, tis->input, ctx.transport_domain) : 0;
	sq->underlay = tis ? GET(create_tis_in, tis->input, ctx.underlay_qpn) : 0;
	if (wq_init(cmd, &sq->wq, AT(sqc, context, wq), GET(sqc, context, cqn)))
		g_ptr_array_add(cmd->nic->sqs, sq);
}

void modify_sq(struct command *cmd)
{
	struct sq *sq = object_named(cmd);
	unsigned state = GET(modify_sq_in, cmd->in, ctx.state);

	if (!sq || !REQUIRE_CAP(cmd, GET64(modify_sq_in, cmd->in, modify_bitmask), CAP, qos))
		return;
	if (state != WQ_READY)
		sq_finish(cmd->nic, sq);
	if (wq_may_change(cmd, &sq->wq, GET(modify_sq_in, cmd->in, sq_state), state))
		wq_enter(cmd->nic, &sq->wq, state);
}

void query_sq(struct command *cmd)
{
	const struct sq *sq = object_named(cmd);
	uint8_t *context = AT(query_sq_out, cmd->out, sq_context);

	if (!sq)
		return;
	query_named(cmd);
	SET(sqc, context, state, sq->wq.state);
	SET(sqc, context, wq.hw_counter, sq->wq.consumer);
	SET(sqc, context, wq.sw_counter, sq->wq.producer);
}

void destroy_sq(struct command *cmd)
{
	struct sq *sq = object_named(cmd);

	if (!sq)
		return;
	sq_finish(cmd->nic, sq);
	object_destroy(cmd, &sq->wq.object);
}
