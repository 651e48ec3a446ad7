/* SPDX-License-Identifier: BSD-3-Clause */
/* The function's life, its clock and its UAR pages. */
#include "record.h"

const char *violation_name(enum violation kind)
{
	static const char *const names[VIOLATIONS] = {
		[VIOLATION_UNKNOWN_COMMAND] = "unknown-command",
		[VIOLATION_RESERVED_BIT] = "reserved-bit",
		[VIOLATION_CAPABILITY] = "capability",
		[VIOLATION_PARAMETER] = "parameter",
		[VIOLATION_OBJECT] = "object",
		[VIOLATION_STATE] = "state",
		[VIOLATION_DMA] = "dma",
		[VIOLATION_OVERRUN] = "overrun",
		[VIOLATION_DOORBELL] = "doorbell",
		[VIOLATION_WQE] = "wqe",
		[VIOLATION_INLINE] = "inline",
		[VIOLATION_LEAK] = "leak",
		[VIOLATION_UNMODELLED] = "unmodelled",
		[VIOLATION_KERNEL] = "kernel",
	};

	return names[kind];
}

void nic_violation(struct nic *nic, enum violation kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	nic->config.host.violation(nic->config.host.opaque, kind, text);
	g_free(text);
}

struct nic *nic_new(const struct nic_config *config)
{
	struct nic *nic = g_new0(struct nic, 1);

	nic->config = *config;
	if (config->unkind)
		nic->whim = g_rand_new_with_seed(config->seed + config->index);
	if (config->host.record)
		nic->recorded = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						      (GDestroyNotify)g_hash_table_unref);
	for (int kind = 0; kind < KINDS; kind++)
		nic->objects[kind] = g_hash_table_new(NULL, NULL);
	nic->pages = g_array_new(false, false, sizeof(uint64_t));
	nic->sqs = g_ptr_array_new();
	nic->rqs = g_ptr_array_new();
	nic->qps = g_ptr_array_new();
	nic->gathering = g_ptr_array_new();
	nic_reset(nic);
	return nic;
}

void nic_reset(struct nic *nic)
{
	nic->epoch++;
	objects_free_all(nic);
	hca_reset(nic);
	port_reset(nic);
}

void nic_free(struct nic *nic)
{
	objects_free_all(nic);
	port_clear(&nic->port);
	for (int kind = 0; kind < KINDS; kind++)
		g_hash_table_unref(nic->objects[kind]);
	g_array_unref(nic->pages);
	g_ptr_array_unref(nic->sqs);
	g_ptr_array_unref(nic->rqs);
	g_ptr_array_unref(nic->qps);
	g_ptr_array_unref(nic->gathering);
	if (nic->whim)
		g_rand_free(nic->whim);
	if (nic->recorded)
		g_hash_table_unref(nic->recorded);
	g_free(nic->memos);
	g_free(nic);
}

const struct nic_config *nic_config(const struct nic *nic)
{
	return &nic->config;
}

void nic_set_time(struct nic *nic, uint64_t now)
{
	nic->now = now;
	nic->clock = (unsigned __int128)now * CAP(nic, device_frequency_khz) / MILLISECOND;
}

uint64_t nic_clock(const struct nic *nic)
{
	return nic->clock;
}

void nic_uar_write(struct nic *nic, uint32_t uar, unsigned offset, const uint8_t *value)
{
	nic->lost_doorbells |= !nic_alive(nic);
	if (!nic_alive(nic))
		return;
	record_doorbell(nic, offset, value);
	if (!object_lookup(nic, KIND_UAR, uar))
		nic_violation(nic, VIOLATION_DOORBELL, "store to UAR %#x, which is free", uar);
	else if (offset >= UAR_SEND)
		sq_doorbell(nic, uar, value);
	else if (offset == UAR_CQ_ARM)
		cq_doorbell(nic, uar, value);
	else if (offset == UAR_EQ_ARM || offset == UAR_EQ_UPDATE)
		eq_doorbell(nic, uar, value, offset == UAR_EQ_ARM);
	else
		nic_violation(nic, VIOLATION_DOORBELL, "a UAR has no register at %#x", offset);
}

void nic_uar_sample(struct nic *nic, uint32_t uar, unsigned offset, const uint8_t *value)
{
	nic_uar_write(nic, uar, offset, value);
	if (!nic_alive(nic))
		return;
	if (offset == UAR_CQ_ARM)
		cq_rearm_all(nic, uar);
	else
		sq_ring_all(nic, uar);
}

bool nic_work(struct nic *nic)
{
	bool worked = false;

	if (!nic_alive(nic))
		return false;
	port_watch(nic);
	for (unsigned i = 0; i < nic->sqs->len; i++)
		worked |= sq_work(nic, nic->sqs->pdata[(nic->first_sq + i) % nic->sqs->len]);
	/* Where reads are scarce, the SQs take turns. */
	nic->first_sq += worked && !may_read(nic);
	nic_prefetch(nic);
	for (unsigned i = 0; i < nic->rqs->len; i++)
		rq_flush(nic, nic->rqs->pdata[i]);
	return worked;
}

void nic_prefetch(struct nic *nic)
{
	for (unsigned i = 0; i < nic->rqs->len && nic_alive(nic); i++)
		rq_prefetch(nic, nic->rqs->pdata[i]);
}

uint64_t nic_rq_dbr(const struct nic *nic, unsigned index)
{
	if (index >= nic->rqs->len)
		return 0;
	return area_address(&((const struct wq *)nic->rqs->pdata[index])->dbr, DBR_RECEIVE);
}

/* In the order in which the CQs got their first entry. Writing one takes it off the list. */
void nic_complete(struct nic *nic)
{
	for (unsigned i = 0; i < nic->rqs->len; i++)
		lro_end_pass(nic, nic->rqs->pdata[i]);
	for (unsigned i = 0; i < nic->gathering->len;) {
		if (on_a_whim(nic, 2))
			i++;
		else
			cq_write(nic, nic->gathering->pdata[i]);
	}
}

bool nic_busy(const struct nic *nic)
{
	for (unsigned i = 0; i < nic->sqs->len && nic_alive(nic); i++) {
		const struct wq *wq = nic->sqs->pdata[i];

		if (wq->state == WQ_READY && wq->consumer != wq->producer)
			return true;
	}
	for (unsigned i = 0; i < nic->rqs->len; i++)
		if (((const struct rq *)nic->rqs->pdata[i])->lro)
			return true;
	return nic->gathering->len > 0;
}

bool nic_has_rules(const struct nic *nic)
{
	if (nic->config.subnet) /* a UD QP receives without any */
		return nic->rqs->len > 0;
	return nic->root && g_hash_table_size(nic->objects[KIND_FLOW_ENTRY]) > 0;
}

bool nic_listens(struct nic *nic, bool kernel_too)
{
	if (!nic_alive(nic) || !nic_has_rules(nic) || !port_is_up(nic))
		return false;
	for (unsigned i = 0; i < nic->rqs->len; i++) {
		struct rq *rq = nic->rqs->pdata[i];

		if (rq->wq.state == WQ_READY && (kernel_too || !wq_is_kernels(&rq->wq)) &&
		    (rq->ever_posted || rq_has_buffer(nic, rq)))
			return true;
	}
	return false;
}

uint64_t nic_steering_age(const struct nic *nic)
{
	return nic->now - nic->steering_changed;
}
