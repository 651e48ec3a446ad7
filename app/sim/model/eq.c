/* SPDX-License-Identifier: BSD-3-Clause */
/* Event queues, and the interrupts that they raise. */
#include "device.h"

struct eq {
	struct object object;
	struct area ring;
	unsigned log_size, vector;
	uint32_t uar;
	uint32_t producer, consumer;
	uint64_t event_types;
	bool armed;
};

static void interrupt_if_due(struct nic *nic, struct eq *eq)
{
	if (!eq->armed || !((eq->producer - eq->consumer) & INDEX_MASK))
		return;
	eq->armed = false;
	COUNT(nic, interrupts, 1);
	nic->config.host.interrupt(nic->config.host.opaque, eq->vector);
}

void eq_post(struct nic *nic, struct eq *eq, uint8_t *event)
{
	uint32_t size = BIT(eq->log_size);

	if (((eq->producer - eq->consumer) & INDEX_MASK) >= size) {
		nic_violation(nic, VIOLATION_OVERRUN, "EQ %#x is full", eq->object.number);
		return;
	}
	SET(event, event, owner, eq->producer >> eq->log_size);
	area_publish(nic, &eq->ring, (uint64_t)(eq->producer++ % size) * EQE_BYTES, event);
	interrupt_if_due(nic, eq);
}

static struct eq *next_wanting(GHashTableIter *iterator, enum event_type type)
{
	struct eq *eq;

	while (g_hash_table_iter_next(iterator, NULL, (void **)&eq))
		if (eq->event_types & BIT_ULL(type))
			return eq;
	return NULL;
}

bool eq_wanted(const struct nic *nic, enum event_type type)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, nic->objects[KIND_EQ]);
	return next_wanting(&iterator, type);
}

/* Posts an event to every EQ that asked for its type. */
void eq_broadcast(struct nic *nic, uint8_t *event)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, nic->objects[KIND_EQ]);
	for (struct eq *eq; (eq = next_wanting(&iterator, GET(event, event, type)));)
		eq_post(nic, eq, event);
}

void eq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell, bool arm)
{
	uint32_t eqn = GET(eq_doorbell, doorbell, eqn);
	struct eq *eq = object_lookup(nic, KIND_EQ, eqn);

	if (!eq || eq->uar != uar) {
		nic_violation(nic, VIOLATION_DOORBELL, "UAR %#x has no EQ %#x", uar, eqn);
		return;
	}
	eq->consumer = GET(eq_doorbell, doorbell, consumer_index);
	eq->armed |= arm;
	interrupt_if_due(nic, eq);
}

static void release_eq(struct nic *nic, struct object *object)
{
	(void)nic;
	area_clear(&((struct eq *)object)->ring);
}

void create_eq(struct command *cmd)
{
	struct eq *eq = object_new(cmd, sizeof(*eq));
	const uint8_t *context = AT(create_eq_in, cmd->in, eq_context_entry);

	eq->object.release = release_eq;
	eq->log_size = GET(eqc, context, log_eq_size);
	eq->vector = GET(eqc, context, intr);
	eq->uar = GET(eqc, context, uar_page);
	eq->event_types = GET64(create_eq_in, cmd->in, event_bitmask[0]);
	object_find(cmd, KIND_UAR, eq->uar);
	require_at_most(cmd, "intr", eq->vector, NIC_VECTORS - 1);
	if (require_at_most(cmd, "log_eq_size", eq->log_size, CAP(cmd->nic, log_max_eq_sz)))
		area_from_pages(cmd, &eq->ring, AT(create_eq_in, cmd->in, pas),
				ADAPTER_PAGE_SHIFT + GET(eqc, context, log_page_size), 0,
				(uint64_t)EQE_BYTES << eq->log_size);
}
