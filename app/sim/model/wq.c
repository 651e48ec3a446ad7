/* SPDX-License-Identifier: BSD-3-Clause */
/* The work queue inside every RQ and SQ: its ring, its doorbell record and its states. */
#include "device.h"

static const char *state_name(unsigned state)
{
	return state == WQ_RESET   ? "RST"
	       : state == WQ_READY ? "RDY"
	       : state == WQ_ERROR ? "ERR"
				   : "?";
}

static void place_ring(struct command *cmd, struct wq *wq, const uint8_t *context)
{
	uint64_t size = BIT_ULL(wq->log_size + wq->log_stride);
	unsigned shift = ADAPTER_PAGE_SHIFT + GET(wq, context, log_wq_pg_sz);

	wq->in_umem = GET(wq, context, wq_umem_valid);
	if (wq->in_umem)
		ring_from_umem(cmd, &wq->ring, GET(wq_devx, context, wq_umem_id), shift,
			       GET64(wq_devx, context, wq_umem_offset), size);
	else
		area_from_pages(cmd, &wq->ring, AT(wq, context, pas), shift,
				PAGE_64THS(GET(wq, context, page_offset), shift), size);
	require(cmd, wq->ring.offset % WQEBB_BYTES == 0, VIOLATION_PARAMETER,
		"the ring is not aligned");
	area_for_dbr(cmd, &wq->dbr, GET(wq, context, dbr_umem_valid),
		     GET(wq_devx, context, dbr_umem_id), GET64(wq, context, dbr_addr));
}

bool wq_init(struct command *cmd, struct wq *wq, const uint8_t *context, uint32_t cqn)
{
	wq->log_size = GET(wq, context, log_wq_sz);
	wq->log_stride = GET(wq, context, log_wq_stride);
	wq->cq = object_hold(cmd, &wq->object, KIND_CQ, cqn);
	if (cmd->uid || GET(wq, context, pd)) /* the RQ with which mlx5e drops packets has none */
		wq->pd = object_hold(cmd, &wq->object, KIND_PD, GET(wq, context, pd));
	REQUIRE_CAP(cmd, GET(wq, context, wq_signature), CAP, wq_signature);
	if (require_at_most(cmd, "log_wq_sz", wq->log_size, CAP(cmd->nic, log_max_wq_sz)))
		place_ring(cmd, wq, context);
	return !cmd->status;
}

void wq_clear(struct nic *nic, struct wq *wq)
{
	if (wq->cq)
		cq_write(nic, wq->cq);
	area_clear(&wq->ring);
	area_clear(&wq->dbr);
	g_free(wq->digests);
}

/*
 * A queue can fail at any moment, so a driver may still believe it ready: mlx5_ib resets a failed
 * queue from RDY. It also takes one from RST to RST.
 */
bool wq_may_change(struct command *cmd, const struct wq *wq, unsigned from, unsigned to)
{
	bool unaware = from == WQ_READY && wq->state == WQ_ERROR;
	bool allowed = to == WQ_RESET || (to == WQ_READY && from != WQ_ERROR) ||
		       (to == WQ_ERROR && from == WQ_READY);

	if (unaware && to == WQ_READY)
		cmd->status = STATUS_BAD_RESOURCE_STATE;
	require(cmd, from == wq->state || unaware, VIOLATION_STATE, "%s %#x is in %s, not %s",
		kind_name(wq->object.kind), wq->object.number, state_name(wq->state),
		state_name(from));
	return require(cmd, allowed, VIOLATION_STATE, "there is no way from %s to %s",
		       state_name(from), state_name(to));
}

/* No completion of the old state may appear once the command has returned. */
void wq_enter(struct nic *nic, struct wq *wq, enum wq_state state)
{
	cq_write(nic, wq->cq);
	wq->state = state;
	if (state == WQ_RESET)
		wq->producer = wq->consumer = 0;
}

static uint32_t entry_digest(const struct wq *wq, const uint8_t *entry)
{
	return digest_add(0, entry, BIT(wq->log_stride));
}

/* A card may read an entry as soon as it is posted, so an unkind one looks then as well. */
static void take_digests(struct nic *nic, struct wq *wq, uint16_t end)
{
	uint8_t entry[RECEIVE_WQE_MAX_BYTES];

	if (!wq->digests)
		wq->digests = g_new0(struct digests, BIT(wq->log_size));
	for (uint16_t index = wq->producer; (int16_t)(index - end) < 0; index++)
		if (wq_fetch(nic, wq, index, entry, BIT(wq->log_stride)))
			*wq_digests(wq, index) = (struct digests){.entry = entry_digest(wq, entry)};
}

/* Whether `entry` differs from what was posted at `index`. Only an unkind NIC knows. */
bool wq_has_changed(const struct wq *wq, uint16_t index, const uint8_t *entry)
{
	return wq->digests && wq_digests(wq, index)->entry != entry_digest(wq, entry);
}

/* Takes the producer index from the doorbell record. Returns whether it has moved. */
bool wq_read_dbr(struct nic *nic, struct wq *wq, unsigned offset)
{
	uint32_t dbr;

	if (!dbr_peek(nic, &wq->dbr, offset, &dbr) || (uint16_t)dbr == wq->producer)
		return false;
	count_dbr(nic);
	if ((uint16_t)(dbr - wq->consumer) <= BIT(wq->log_size)) {
		if (nic->config.unkind)
			take_digests(nic, wq, dbr);
		wq->producer = dbr;
		return true;
	}
	/* A failed queue's record may be reset before the queue is. */
	if (wq->state == WQ_READY)
		nic_violation(nic, VIOLATION_OVERRUN,
			      "%s %#x has %lu entries, but its record says %u with the NIC at %u",
			      kind_name(wq->object.kind), wq->object.number, BIT(wq->log_size),
			      (uint16_t)dbr, wq->consumer);
	wq->state = WQ_ERROR;
	return false;
}

/* Reads from the entry at `index` onwards, around the end of the ring if need be. Not counted. */
bool wq_fetch(struct nic *nic, const struct wq *wq, uint16_t index, void *to, size_t size)
{
	uint64_t offset = (index & (BIT(wq->log_size) - 1)) << wq->log_stride;
	size_t first = MIN(size, wq->ring.size - offset);

	return area_peek(nic, &wq->ring, offset, to, first) &&
	       (first == size || area_peek(nic, &wq->ring, 0, (uint8_t *)to + first, size - first));
}

/* The syndrome that this WQE is to fail with, if any. */
enum syndrome wq_injected(struct queue_fault *fault)
{
	if (!fault->syndrome)
		return SYNDROME_NONE;
	if (fault->passes) {
		fault->passes--;
		return SYNDROME_NONE;
	}
	if (!fault->repeats)
		return atomic_exchange(&fault->syndrome, 0);
	fault->repeats--;
	return fault->syndrome;
}

/* Starts the CQE of the WQE at the consumer index; NULL if the CQ has overrun. */
uint8_t *wq_complete(struct nic *nic, const struct wq *wq)
{
	uint8_t *cqe = cq_add(nic, wq->cq);

	if (cqe) {
		SET(cqe, cqe, user_index, wq->user_index);
		SET(cqe, cqe, queue_number, wq->object.number);
		SET(cqe, cqe, wqe_counter, wq->consumer);
		SET(cqe, cqe, timestamp, wq->real_time ? real_time(nic) : nic->clock);
	}
	return cqe;
}
