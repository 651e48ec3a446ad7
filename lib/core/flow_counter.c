/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/flow_counter.h"

#include <stdlib.h>

#include <rte_cycles.h>

enum {
	WHEEL_SECONDS = 64,
	READINGS_PER_TIMEOUT = 8,
	POLLS_PER_SECOND = 200 /* a poll reads counters for at most so small a part of a second */
};

TAILQ_HEAD(counter_queue, qpmd_counter);

/* A timer wheel. Each slot has the counters that are to be read in one second. */
struct ageing {
	struct counter_queue slots[WHEEL_SECONDS], aged;
	uint64_t second; /* whose slot is being read. It lags if the firmware is too slow */
	unsigned int aged_count;
};

static uint64_t seconds_since(uint64_t cycles)
{
	return (rte_get_timer_cycles() - cycles) / rte_get_timer_hz();
}

static void move_to(struct qpmd_counter *counter, struct counter_queue *queue)
{
	struct ageing *ageing = counter->device->ageing;

	if (counter->queue != NULL)
		TAILQ_REMOVE(counter->queue, counter, ageing_link);
	ageing->aged_count += (queue == &ageing->aged) - (counter->queue == &ageing->aged);
	counter->queue = queue;
	if (queue != NULL)
		TAILQ_INSERT_TAIL(queue, counter, ageing_link);
}

static void schedule(struct qpmd_counter *counter)
{
	struct ageing *ageing = counter->device->ageing;
	const uint64_t timeout = counter->attr.timeout,
		       left = timeout - RTE_MIN(seconds_since(counter->active_at), timeout),
		       wanted = RTE_MIN(timeout / READINGS_PER_TIMEOUT, left);
	const uint64_t wait = RTE_MAX(RTE_MIN(wanted, (uint64_t)WHEEL_SECONDS - 1), (uint64_t)1);

	move_to(counter, &ageing->slots[(ageing->second + wait) % WHEEL_SECONDS]);
}

static int read_counter(struct qpmd_counter *counter, struct qpmd_counter_state *state)
{
	const struct ageing *ageing = counter->device->ageing;
	int err;

	*state = (struct qpmd_counter_state){0};
	err = nic_query_counter(counter->device->nic, &counter->object, &state->packets,
				&state->bytes);
	if (err != 0 || counter->queue == NULL)
		return err;
	if (state->packets != counter->packets)
		counter->active_at = rte_get_timer_cycles();
	counter->packets = state->packets;
	state->idle_seconds = seconds_since(counter->active_at);
	state->aged = counter->queue == &ageing->aged;
	return 0;
}

static void check_age(struct qpmd_counter *counter)
{
	struct qpmd_device *device = counter->device;
	struct qpmd_counter_state state;

	if (read_counter(counter, &state) != 0 || state.idle_seconds < counter->attr.timeout) {
		schedule(counter);
		return;
	}
	move_to(counter, &device->ageing->aged);
	device->events |= 1u << QPMD_EVENT_AGED;
}

void flow_counters_age(struct qpmd_device *device)
{
	const uint64_t end = rte_get_timer_cycles() + rte_get_timer_hz() / POLLS_PER_SECOND;
	struct ageing *ageing = device->ageing;

	while (ageing != NULL && rte_get_timer_cycles() < end) {
		struct qpmd_counter *due =
			TAILQ_FIRST(&ageing->slots[ageing->second % WHEEL_SECONDS]);

		if (due != NULL)
			check_age(due);
		else if (ageing->second < seconds_since(0))
			ageing->second++;
		else
			return;
	}
}

static int start_ageing(struct qpmd_counter *counter)
{
	struct ageing *ageing = counter->device->ageing;

	if (ageing == NULL) {
		ageing = counter->device->ageing = calloc(1, sizeof(*ageing));
		if (ageing == NULL)
			return error_from_system(ENOMEM, "create a flow counter");
		for (size_t i = 0; i < WHEEL_SECONDS; i++)
			TAILQ_INIT(&ageing->slots[i]);
		TAILQ_INIT(&ageing->aged);
		ageing->second = seconds_since(0);
	}
	counter->active_at = rte_get_timer_cycles();
	schedule(counter);
	return 0;
}

static void release(struct qpmd_counter *counter)
{
	if (counter->queue != NULL)
		move_to(counter, NULL);
	nic_destroy_counter(counter->device->nic, &counter->object);
	LIST_REMOVE(counter, link);
	free(counter);
}

int qpmd_create_counter(struct qpmd_device *device, const struct qpmd_counter_attr *attr,
			struct qpmd_counter **result)
{
	CONTROL_CALL(device);
	struct qpmd_counter *counter;
	int err;

	if (!(device->caps.flags & QPMD_CAP_COUNT))
		return FAIL(ENOTSUP, "this device has no flow counters: do without");
	if (attr != NULL && attr->timeout > QPMD_MAX_TIMEOUT)
		return FAIL(EINVAL, "a timeout is at most %d seconds", QPMD_MAX_TIMEOUT);
	counter = calloc(1, sizeof(*counter));
	if (counter == NULL)
		return error_from_system(ENOMEM, "create a flow counter");
	counter->device = device;
	if (attr != NULL)
		counter->attr = *attr;
	LIST_INSERT_HEAD(&device->flow_counters, counter, link);
	err = nic_create_counter(device->nic, &counter->object);
	if (err == 0 && counter->attr.timeout != 0)
		err = start_ageing(counter);
	if (err != 0) {
		release(counter);
		return err;
	}
	*result = counter;
	return 0;
}

int qpmd_query_counter(struct qpmd_counter *counter, struct qpmd_counter_state *state)
{
	CONTROL_CALL(counter->device);
	return read_counter(counter, state);
}

int qpmd_destroy_counter(struct qpmd_counter *counter)
{
	if (counter == NULL)
		return 0;
	CONTROL_CALL(counter->device);
	if (counter->users != 0)
		return FAIL(EBUSY, "the counter belongs to a flow: destroy that first");
	release(counter);
	return 0;
}

int qpmd_list_aged(struct qpmd_device *device, void **contexts, unsigned int max)
{
	CONTROL_CALL(device);
	const struct qpmd_counter *counter;

	if (device->ageing == NULL)
		return 0;
	for (counter = TAILQ_FIRST(&device->ageing->aged); counter != NULL && max != 0; max--) {
		*contexts++ = counter->attr.context;
		counter = TAILQ_NEXT(counter, ageing_link);
	}
	return device->ageing->aged_count;
}

void flow_counters_close(struct qpmd_device *device)
{
	for (struct qpmd_counter *counter = LIST_FIRST(&device->flow_counters), *next;
	     counter != NULL; counter = next) {
		next = LIST_NEXT(counter, link);
		release(counter);
	}
	free(device->ageing);
}
