/* SPDX-License-Identifier: BSD-3-Clause */
/* A striding RQ. A WQE has one buffer of equal strides, and a frame takes as many as it needs. */
#include "device.h"

enum {
	SHIFT_BYTES = 2,
	/* net_mlx5 makes no smaller buffer unless a card allows it. Any frame fits in one. */
	MIN_LOG_BUFFER_BYTES = 14,
	/* The largest power of two in the 14 bits that net_mlx5 reads of a CQE's count. */
	MAX_CONSUMED_STRIDES = 1 << 13,
};

/* The field is signed, and counts from the least number that every card allows. */
static unsigned log_count_of(const uint8_t *context)
{
	const unsigned range = BIT(WIDTH(wq, log_wqe_num_of_strides));
	unsigned log_count = MIN_LOG_STRIDES + GET(wq, context, log_wqe_num_of_strides);

	return log_count > MAX_LOG_STRIDES ? log_count - range : log_count;
}

void strides_init(struct command *cmd, struct strides *strides, const uint8_t *context)
{
	*strides = (struct strides){
		.log_count = log_count_of(context),
		.log_size = MIN_LOG_STRIDE_BYTES + GET(wq, context, log_wqe_stride_size),
		.shift = GET(wq, context, two_byte_shift_en) ? SHIFT_BYTES : 0,
		.linked = GET(wq, context, wq_type) == MLX5_WQ_TYPE_LINKED_LIST_STRIDING_RQ,
	};
	REQUIRE_CAP(cmd, true, CAP, striding_rq);
	REQUIRE_CAP(cmd, strides->log_count < MIN_LOG_STRIDES, CAP, ext_stride_num_range);
	require(cmd, strides->log_count >= MIN_LOG_STRIDES_EXTENDED, VIOLATION_CAPABILITY,
		"a WQE has %lu strides; the least is %lu", BIT(strides->log_count),
		BIT(MIN_LOG_STRIDES_EXTENDED));
	require(cmd, strides->log_count + strides->log_size >= MIN_LOG_BUFFER_BYTES,
		VIOLATION_CAPABILITY, "a WQE's strides have %lu bytes in all; the least is %lu",
		BIT(strides->log_count + strides->log_size), BIT(MIN_LOG_BUFFER_BYTES));
	require(cmd, BIT(GET(wq, context, log_wq_stride)) >= BYTES(striding_wqe),
		VIOLATION_PARAMETER, "a striding RQ's WQE has at least %zu bytes",
		BYTES(striding_wqe));
}

void strides_reset(struct strides *strides)
{
	strides->head = 0;
	strides->used = 0;
	strides->fetched = false;
}

static uint32_t strides_left(const struct strides *strides)
{
	return BIT(strides->log_count) - strides->used;
}

static uint32_t strides_for(const struct strides *strides, size_t size)
{
	return DIV_ROUND_UP(strides->shift + size, BIT(strides->log_size));
}

/* Makes `segment` describe the rest of the WQE's buffer, from where the next frame starts. */
bool strides_locate(struct nic *nic, struct rq *rq, const uint8_t *wqe, uint8_t *segment)
{
	struct strides *strides = &rq->strides;
	const uint8_t *data = AT(striding_wqe, wqe, data);
	size_t size = BIT(strides->log_count + strides->log_size);
	size_t offset = ((size_t)strides->used << strides->log_size) + strides->shift;

	if (strides->fetched && memcmp(strides->segment, data, DS_BYTES) != 0)
		return rq_reject(nic, rq, "was changed before all its strides were consumed");
	if (data_segment_room(data) < size)
		return rq_reject(nic, rq, "has a buffer that is too small for its strides");
	if (strides->linked && GET(striding_wqe, wqe, next_wqe_index) >= BIT(rq->wq.log_size))
		return rq_reject(nic, rq, "has a next_wqe_index beyond the ring");
	strides->fetched = true;
	memcpy(strides->segment, data, DS_BYTES);
	memcpy(segment, data, DS_BYTES);
	SET(data_segment, segment, address, GET64(data_segment, data, address) + offset);
	SET(data_segment, segment, byte_count, size - offset);
	return true;
}

static void finish_wqe(struct nic *nic, struct rq *rq)
{
	uint8_t wqe[BYTES(striding_wqe)];

	if (rq->strides.linked && wq_fetch(nic, &rq->wq, rq->strides.head, wqe, sizeof(wqe)))
		rq->strides.head = GET(striding_wqe, wqe, next_wqe_index);
	rq->strides.used = 0;
	rq->strides.fetched = false;
	rq->wq.consumer++;
}

/*
 * Takes the strides of a frame of `size` bytes, and notes them in its CQE. Without a frame it takes
 * the rest of the WQE. ASSUMED: a frame that fails has its length and its strides like any other.
 * net_mlx5's vector burst would otherwise take the error for a filler, and never recover.
 */
void strides_consume(struct nic *nic, struct rq *rq, uint8_t *cqe, size_t size)
{
	struct strides *strides = &rq->strides;
	uint32_t count = size ? strides_for(strides, size)
			      : MIN(strides_left(strides), MAX_CONSUMED_STRIDES);

	SET(cqe, cqe, wqe_id, rq_wqe_index(rq));
	SET(cqe, cqe, wqe_counter, strides->used);
	SET(cqe, cqe, byte_cnt, size);
	SET(cqe, cqe, consumed_strides, count);
	strides->used += count;
	if (!strides_left(strides))
		finish_wqe(nic, rq);
}

/* Whether a frame fits in the WQE that is being filled. Any other kind of RQ has no such limit. */
bool strides_have_room(const struct rq *rq, size_t size)
{
	return !rq_is_striding(rq) || strides_for(&rq->strides, size) <= strides_left(&rq->strides);
}

/* A frame never spans two WQEs. If it does not fit in this one, a filler CQE takes what is left. */
void strides_make_room(struct nic *nic, struct rq *rq, size_t size)
{
	if (strides_have_room(rq, size))
		return;
	uint8_t *cqe = wq_complete(nic, &rq->wq);

	if (!cqe)
		return;
	SET(cqe, cqe, opcode, CQE_RECEIVED);
	strides_consume(nic, rq, cqe, 0);
	SET(cqe, cqe, filler, 1);
	COUNT(nic, rx_fillers, 1);
}
