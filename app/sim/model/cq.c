/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues: CQEs are gathered, compressed where they can be, written and announced. */
#include "device.h"

enum {
	MAX_GATHERED = 64,
	MODIFY_PERIOD = 1 << 0,
	MODIFY_MAX_COUNT = 1 << 1,
	MODIFY_PERIOD_MODE = 1 << 4,
	VENDOR_SYNDROME_PROTECTION = 0x53, /* as seen on a real card */
};

struct cq {
	struct object object;
	struct area ring, dbr;
	unsigned log_size;
	unsigned log_stride; /* of an entry of 128 bytes, the CQE is the second half */
	uint32_t uar;
	struct eq *eq;
	uint32_t producer, consumer;
	bool ignore_overrun, overrun;
	bool armed, ever_armed, solicited_only;
	uint32_t arm_dbr;
	uint32_t events;
	bool compress;
	enum mini_cqe_format mini_format;
	unsigned gathered;
	uint8_t cqes[MAX_GATHERED][CQE_BYTES];
};

void cqe_set_error(uint8_t *cqe, enum cqe_opcode opcode, enum syndrome syndrome)
{
	SET(cqe, cqe, opcode, opcode);
	SET(cqe, cqe, timestamp, 0);
	SET(cqe, cqe, syndrome, syndrome);
	if (syndrome == SYNDROME_LOCAL_PROTECTION)
		SET(cqe, cqe, vendor_syndrome, VENDOR_SYNDROME_PROTECTION);
}

/*
 * ASSUMED: the card compares no more bits of the indexes than it needs. After a compressed session
 * net_mlx5's scalar burst keeps only 16 of the 24, and cards do not take that for an overrun.
 */
static uint32_t unread(const struct cq *cq, uint32_t consumer)
{
	return (cq->producer + cq->gathered - consumer) &
	       (UINT16_MAX | (BIT(cq->log_size + 1) - 1));
}

static bool seems_full(const struct cq *cq)
{
	return unread(cq, cq->consumer) >= BIT(cq->log_size);
}

bool cq_has_room(struct nic *nic, struct cq *cq)
{
	if (cq->ignore_overrun || !seems_full(cq))
		return true;
	dbr_peek(nic, &cq->dbr, DBR_CQ_CONSUMER, &cq->consumer);
	if (seems_full(cq))
		return false;
	count_dbr(nic);
	return true;
}

/* The entries that the driver has yet to read. Only the sources ask, so no read is counted. */
uint32_t cq_backlog(struct nic *nic, const struct cq *cq, uint32_t *consumer)
{
	dbr_peek(nic, &cq->dbr, DBR_CQ_CONSUMER, consumer);
	return unread(cq, *consumer);
}

static void overrun(struct nic *nic, struct cq *cq)
{
	uint8_t event[EQE_BYTES] = {0};

	cq->overrun = true;
	nic_violation(nic, VIOLATION_OVERRUN,
		      "CQ %#x is full: %lu entries, producer at %u, doorbell record at %u",
		      cq->object.number, BIT(cq->log_size),
		      (cq->producer + cq->gathered) & INDEX_MASK, cq->consumer);
	SET(event, event, type, EVENT_CQ_ERROR);
	SET(event, event, failed_cqn, cq->object.number);
	SET(event, event, cq_syndrome, CQ_ERROR_OVERRUN);
	eq_broadcast(nic, event);
}

/* Returns a blank CQE for the caller to fill, or NULL once the CQ has overrun. */
uint8_t *cq_add(struct nic *nic, struct cq *cq)
{
	if (!cq->overrun && !cq_has_room(nic, cq))
		overrun(nic, cq);
	if (cq->overrun)
		return NULL;
	if (cq->gathered == MAX_GATHERED)
		cq_write(nic, cq);
	if (!cq->gathered)
		g_ptr_array_add(nic->gathering, cq);
	return memset(cq->cqes[cq->gathered++], 0, CQE_BYTES);
}

static uint64_t slot_offset(const struct cq *cq, uint32_t index)
{
	return (((index & (BIT(cq->log_size) - 1)) + 1) << cq->log_stride) - CQE_BYTES;
}

static void publish(struct nic *nic, struct cq *cq, uint8_t *cqe, unsigned slots)
{
	SET(cqe, cqe, owner, cq->producer >> cq->log_size);
	area_publish(nic, &cq->ring, slot_offset(cq, cq->producer), cqe);
	cq->producer += slots;
}

/* Whether `cqe` completes the next WQE after `previous`, or the next strides of the same WQE. */
static bool follows(const uint8_t *previous, const uint8_t *cqe)
{
	uint16_t next =
		GET(cqe, previous, wqe_counter) + MAX(GET(cqe, previous, consumed_strides), 1);

	return GET(cqe, cqe, wqe_counter) == next &&
	       GET(cqe, cqe, wqe_id) == GET(cqe, previous, wqe_id) &&
	       GET(cqe, cqe, user_index) == GET(cqe, previous, user_index);
}

/* Whether `cqe` differs from the title only in what a mini CQE carries or a session gives up. */
static bool fits_title(const struct cq *cq, const uint8_t *title, const uint8_t *cqe)
{
	uint8_t rest[CQE_BYTES];

	/* A filler describes no frame. In a mini CQE, a flow tag takes the place of its flag. */
	if (GET(cqe, cqe, filler))
		return GET(cqe, title, opcode) == CQE_RECEIVED && cq->mini_format != MINI_FLOW_TAG;
	memcpy(rest, cqe, CQE_BYTES);
	COPY(cqe, rest, title, wqe_counter);
	COPY(cqe, rest, title, byte_cnt);
	COPY(cqe, rest, title, rx_hash_res);
	COPY(cqe, rest, title, checksum);
	if (GET(cqe, title, opcode) == CQE_RECEIVED) /* an error has its syndrome there */
		COPY(cqe, rest, title, timestamp);
	if (cq->mini_format == MINI_FLOW_TAG)
		COPY(cqe, rest, title, flow_tag);
	if (cq->mini_format == MINI_HEADER_TYPES)
		COPY(cqe, rest, title, hdr_type_etc);
	return !memcmp(rest, title, CQE_BYTES);
}

/* Linux and net_mlx5's vector path expect sessions of errors, but its scalar path does not. */
static bool may_compress(const struct nic *nic, const uint8_t *cqe)
{
	return GET(cqe, cqe, opcode) == CQE_RECEIVED ||
	       (GET(cqe, cqe, opcode) == CQE_RECEIVE_ERROR && nic->config.faults->compress_errors);
}

/* A session ends at the end of the ring, because net_mlx5's vector path does not wrap in one. */
static unsigned session_length(struct nic *nic, const struct cq *cq, unsigned first)
{
	const uint8_t *title = cq->cqes[first];
	unsigned to_end = BIT(cq->log_size) - cq->producer % BIT(cq->log_size);
	unsigned limit = MIN(cq->gathered - first, to_end);
	unsigned length = 1;

	if (!cq->compress || !may_compress(nic, title) || nic->config.subnet)
		return 1;
	limit = MIN(limit, CAP(nic, cqe_compression_max_num));
	while (length < limit && follows(cq->cqes[first + length - 1], cq->cqes[first + length]) &&
	       fits_title(cq, title, cq->cqes[first + length]) && !on_a_whim(nic, 12))
		length++;
	return length;
}

static void make_mini(enum mini_cqe_format format, uint8_t *mini, const uint8_t *cqe)
{
	SET(mini_cqe, mini, byte_cnt, GET(cqe, cqe, byte_cnt));
	if (format != MINI_CHECKSUM)
		SET(mini_cqe, mini, wqe_counter, GET(cqe, cqe, wqe_counter));
	switch (format) {
	case MINI_HASH:
		SET(mini_cqe, mini, rx_hash_result, GET(cqe, cqe, rx_hash_res));
		break;
	case MINI_CHECKSUM:
	case MINI_CHECKSUM_INDEX:
		SET(mini_cqe, mini, checksum, GET(cqe, cqe, checksum));
		break;
	case MINI_FLOW_TAG:
		SET(mini_cqe, mini, flow_tag_low, GET(cqe, cqe, flow_tag));
		SET(mini_cqe, mini, flow_tag_high, GET(cqe, cqe, flow_tag) >> 16);
		break;
	case MINI_HEADER_TYPES:
		SET(mini_cqe, mini, hdr_type_etc, GET(cqe, cqe, hdr_type_etc));
		break;
	}
}

/* A session takes a slot per packet. Its arrays lie in slots 1, 8, 16...; the title goes last. */
static void write_session(struct nic *nic, struct cq *cq, unsigned first, unsigned length)
{
	uint8_t *title = cq->cqes[first];

	for (unsigned done = 0; done < length; done += MINI_CQES_PER_SLOT) {
		uint8_t array[MINI_CQES_PER_SLOT][BYTES(mini_cqe)] = {0};

		for (unsigned i = 0; i < MINI_CQES_PER_SLOT && done + i < length; i++)
			make_mini(cq->mini_format, array[i], cq->cqes[first + done + i]);
		area_write(nic, &cq->ring, slot_offset(cq, cq->producer + MAX(done, 1)), array,
			   sizeof(array));
	}
	SET(cqe, title, byte_cnt, length);
	SET(cqe, title, format, CQE_FORMAT_COMPRESSED);
	publish(nic, cq, title, length);
	COUNT(nic, rx_compressed, length - GET(cqe, cq->cqes[first + length - 1], filler));
}

static void notify(struct nic *nic, struct cq *cq)
{
	uint8_t event[EQE_BYTES] = {0};

	cq->armed = false;
	cq->events++;
	SET(event, event, type, EVENT_COMPLETION);
	SET(event, event, cqn, cq->object.number);
	eq_post(nic, cq->eq, event);
}

void cq_write(struct nic *nic, struct cq *cq)
{
	unsigned count = nic_alive(nic) ? cq->gathered : 0;
	bool failure = false;

	for (unsigned i = 0, length; i < count; i += length) {
		failure |= GET(cqe, cq->cqes[i], opcode) >= CQE_SEND_ERROR;
		length = session_length(nic, cq, i);
		if (length > 1)
			write_session(nic, cq, i, length);
		else
			publish(nic, cq, cq->cqes[i], 1);
	}
	cq->gathered = 0;
	g_ptr_array_remove(nic->gathering, cq);
	/* On Ethernet only an error counts as solicited. */
	if (count && cq->armed && (failure || !cq->solicited_only))
		notify(nic, cq);
}

/*
 * A request carries the number of events that the driver has seen, and is ignored if the CQ has
 * raised more. That is no mistake, since an event may be on its way.
 */
static void arm(struct nic *nic, struct cq *cq, const uint8_t *request)
{
	cq->ever_armed = true;
	cq->arm_dbr = load32(request);
	count_uar_write(nic);
	if (GET(cq_doorbell, request, sequence) != cq->events % BIT(WIDTH(cq_doorbell, sequence)))
		return;
	cq->armed = true;
	cq->solicited_only = GET(cq_doorbell, request, solicited_only);
	if (!cq->solicited_only &&
	    (cq->producer - GET(cq_doorbell, request, consumer_index)) & INDEX_MASK)
		notify(nic, cq);
}

void cq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell)
{
	uint32_t cqn = GET(cq_doorbell, doorbell, cqn);
	struct cq *cq = object_lookup(nic, KIND_CQ, cqn);

	if (cq && cq->uar == uar)
		arm(nic, cq, doorbell);
	else
		nic_violation(nic, VIOLATION_DOORBELL, "UAR %#x has no CQ %#x", uar, cqn);
}

/*
 * Arms each CQ whose doorbell may have been overwritten, by its arm record. A first request can
 * be all zeros, like an untouched record; a spare event is better than a lost one.
 */
void cq_rearm_all(struct nic *nic, uint32_t uar)
{
	GHashTableIter iterator;
	struct cq *cq;

	g_hash_table_iter_init(&iterator, nic->objects[KIND_CQ]);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&cq)) {
		uint8_t request[BYTES(cq_doorbell)] = {0};
		uint32_t dbr;

		if (cq->uar != uar || !dbr_peek(nic, &cq->dbr, DBR_CQ_ARM, &dbr))
			continue;
		store32(request, dbr);
		if (dbr != cq->arm_dbr || !cq->ever_armed)
			arm(nic, cq, request);
	}
}

static void release_cq(struct nic *nic, struct object *object)
{
	struct cq *cq = (struct cq *)object;

	g_ptr_array_remove(nic->gathering, cq);
	area_clear(&cq->ring);
	area_clear(&cq->dbr);
}

static void set_compression(struct command *cmd, struct cq *cq, const uint8_t *context)
{
	cq->compress = GET(cqc, context, cqe_comp_en);
	cq->mini_format = GET(cqc_devx, context, mini_cqe_res_format_ext) << 2 |
			  GET(cqc, context, mini_cqe_res_format);
	REQUIRE_CAP(cmd, cq->compress, CAP, cqe_compression);
	REQUIRE_CAP(cmd, cq->compress && BIT(cq->log_stride) > CQE_BYTES, CAP, cqe_compression_128);
	REQUIRE_CAP(cmd, cq->mini_format == MINI_CHECKSUM_INDEX, CAP, mini_cqe_resp_stride_index);
	REQUIRE_CAP(cmd, cq->mini_format == MINI_FLOW_TAG, DEVX_CAP, mini_cqe_resp_flow_tag);
	REQUIRE_CAP(cmd, cq->mini_format == MINI_HEADER_TYPES, DEVX_CAP, mini_cqe_resp_l3_l4_tag);
	REQUIRE_CAP(cmd, GET(cqc, context, cqe_compression_layout), CAP, enhanced_cqe_compression);
	require_at_most(cmd, "mini_cqe_res_format", cq->mini_format, MINI_HEADER_TYPES);
}

static void place_ring(struct command *cmd, struct cq *cq, const uint8_t *context)
{
	uint64_t size = BIT_ULL(cq->log_size + cq->log_stride);
	unsigned shift = ADAPTER_PAGE_SHIFT + GET(cqc, context, log_page_size);

	if (GET(create_cq_in, cmd->in, cq_umem_valid))
		ring_from_umem(cmd, &cq->ring, GET(create_cq_in_devx, cmd->in, cq_umem_id), shift,
			       GET64(create_cq_in_devx, cmd->in, cq_umem_offset), size);
	else
		area_from_pages(cmd, &cq->ring, AT(create_cq_in, cmd->in, pas), shift,
				PAGE_64THS(GET(cqc, context, page_offset), shift), size);
	require(cmd, cq->ring.offset % CQE_BYTES == 0, VIOLATION_PARAMETER,
		"the ring is not aligned");
	area_for_dbr(cmd, &cq->dbr, GET(cqc, context, dbr_umem_valid),
		     GET(cqc_devx, context, dbr_umem_id), GET64(cqc, context, dbr_addr));
	require(cmd, !cq->ring.read_only, VIOLATION_DMA, "the ring's umem does not allow writes");
	require(cmd, cq->dbr.offset % DBR_BYTES == 0, VIOLATION_PARAMETER,
		"the doorbell record is not aligned to %d bytes", DBR_BYTES);
}

void create_cq(struct command *cmd)
{
	struct cq *cq = object_new(cmd, sizeof(*cq));
	const uint8_t *context = AT(create_cq_in, cmd->in, cq_context);

	cq->object.release = release_cq;
	cq->log_size = GET(cqc, context, log_cq_size);
	cq->log_stride = __builtin_ctz(CQE_BYTES) + GET(cqc, context, cqe_sz);
	cq->uar = GET(cqc, context, uar_page);
	cq->ignore_overrun = GET(cqc, context, oi);
	cq->eq = object_hold(cmd, &cq->object, KIND_EQ, GET(cqc, context, c_eqn_or_apu_element));
	object_find(cmd, KIND_UAR, cq->uar);
	require_at_most(cmd, "cqe_sz", GET(cqc, context, cqe_sz), MLX5_CQC_CQE_SZ_128_BYTES);
	require_at_most(cmd, "log_cq_size", cq->log_size, CAP(cmd->nic, log_max_cq_sz));
	set_compression(cmd, cq, context);
	if (!cmd->status)
		place_ring(cmd, cq, context);
}

/* Moderation is recorded, but events are never delayed: a card may also raise them early. */
void modify_cq(struct command *cmd)
{
	struct cq *cq = object_named(cmd);
	const uint8_t *wanted = AT(modify_cq_in, cmd->in, cq_context);
	uint32_t fields = GET(modify_cq_in, cmd->in, modify_field_select_resize_field_select);

	if (!cq ||
	    !REQUIRE_CAP(cmd, cmd->op_mod == MLX5_MODIFY_CQ_IN_OP_MOD_RESIZE_CQ, CAP, cq_resize))
		return;
	uint8_t *context = AT(create_cq_in, cq->object.input, cq_context);

	if (fields & MODIFY_PERIOD)
		COPY(cqc, context, wanted, cq_period);
	if (fields & MODIFY_MAX_COUNT)
		COPY(cqc, context, wanted, cq_max_count);
	if (fields & MODIFY_PERIOD_MODE)
		COPY(cqc, context, wanted, cq_period_mode);
}

void query_cq(struct command *cmd)
{
	const struct cq *cq = object_named(cmd);
	uint8_t *context = AT(query_cq_out, cmd->out, cq_context);

	if (!cq)
		return;
	query_named(cmd);
	SET(cqc, context, status, cq->overrun ? MLX5_CQC_STATUS_CQ_OVERFLOW : MLX5_CQC_STATUS_OK);
	SET(cqc, context, producer_counter, cq->producer);
	SET(cqc, context, consumer_counter, cq->consumer);
}
