/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/flow.h"

#include <search.h>
#include <stdlib.h>

#include "backend/command.h"
#include "core/rss.h"

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct qpmd_match));
}

struct qpmd_flow *flow_find(const struct qpmd_device *device, const struct qpmd_match *match)
{
	struct qpmd_flow **found = tfind(match, &device->flow_index, compare);

	return found != NULL ? *found : NULL;
}

/* Takes (1) or lets go of (-1) what a flow needs. Queues look for marks only while a flow sets any.
 */
static void hold(struct qpmd_flow *flow, int change)
{
	struct qpmd_device *device = flow->device;
	const bool marked = device->marking_flows != 0;
	struct qpmd_rxq *rxq;

	device->flow_count[flow->match.priority] += change;
	if (flow->target.queue != NULL)
		flow->target.queue->base.users += change;
	if (flow->target.rss != NULL)
		flow->target.rss->users += change;
	if (flow->target.marking != QPMD_MARK_NONE)
		device->marking_flows += change;
	if (marked != (device->marking_flows != 0))
		LIST_FOREACH(rxq, &device->rxqs, link)
			rxq_set_extra(rxq, RX_MARK, !marked);
}

static int install(struct qpmd_flow *flow)
{
	const struct qpmd_target *target = &flow->target;
	struct nic_rule rule = {.match = &flow->match,
				.counter = target->count ? &flow->counter : NULL};
	struct nic *nic = flow->device->nic;
	int err = target->count ? nic_create_counter(nic, &flow->counter) : 0;

	if (target->marking != QPMD_MARK_NONE)
		rule.tag = target->marking == QPMD_MARK_ID ? target->mark + 1 : FLOW_TAG_FLAG;
	if (err == 0 && target->queue != NULL)
		err = nic_queue_destination(&target->queue->base.nic, &rule.to);
	if (err == 0 && target->rss != NULL)
		err = rss_destination(target->rss, &rule.to);
	return err != 0 ? err : nic->ops->add_rule(nic, &rule, &flow->entry);
}

int flow_add(struct qpmd_device *device, const struct qpmd_match *match,
	     const struct qpmd_target *target, struct qpmd_flow **result)
{
	struct qpmd_flow *flow;
	int err;

	if (device->flow_count[match->priority] == QPMD_MAX_FLOWS)
		return FAIL(ENOSPC,
			    "a priority holds %d rules: use fewer, or spread them over priorities",
			    QPMD_MAX_FLOWS);
	flow = malloc(sizeof(*flow));
	if (flow != NULL)
		*flow = (struct qpmd_flow){*match, *target, .device = device};
	if (flow == NULL || tsearch(flow, &device->flow_index, compare) == NULL) {
		free(flow);
		return error_from_system(ENOMEM, "create a flow");
	}
	LIST_INSERT_HEAD(&device->flows, flow, link);
	hold(flow, 1);
	err = install(flow);
	if (err != 0) {
		flow_release(flow);
		return err;
	}
	*result = flow;
	return 0;
}

void flow_release(struct qpmd_flow *flow)
{
	nic_remove_rule(flow->device->nic, &flow->entry);
	command_destroy(flow->device->nic, &flow->counter);
	hold(flow, -1);
	LIST_REMOVE(flow, link);
	tdelete(flow, &flow->device->flow_index, compare);
	free(flow);
}

static int check_target(const struct qpmd_device *device, const struct qpmd_target *target)
{
	const bool marks = target->marking != QPMD_MARK_NONE;

	if ((target->queue != NULL) + (target->rss != NULL) + target->drop != 1)
		return FAIL(EINVAL, "a flow needs exactly one of a queue, a spreader and drop");
	if (!target->drop &&
	    (target->queue != NULL ? target->queue->base.device : target->rss->device) != device)
		return FAIL(EINVAL, "a flow's target must belong to its device");
	if (target->marking > QPMD_MARK_ID ||
	    (target->marking == QPMD_MARK_ID && target->mark > QPMD_MAX_MARK))
		return FAIL(EINVAL, "a mark is at most %#x", QPMD_MAX_MARK);
	if (marks && target->drop)
		return FAIL(EINVAL, "a dropped packet cannot carry a mark: leave one out");
	if (((marks || target->drop) && !(device->caps.flags & QPMD_CAP_DEVX)) ||
	    (target->count && !(device->caps.flags & QPMD_CAP_COUNT)))
		return FAIL(ENOTSUP, "this device cannot drop, mark or count: that needs DevX");
	return 0;
}

int qpmd_create_flow(struct qpmd_device *device, const struct qpmd_match *match,
		     const struct qpmd_target *target, struct qpmd_flow **flow)
{
	CONTROL_CALL(device);
	struct qpmd_match normal;
	int err = match_normalise(device, match, &normal);

	if (err == 0)
		err = check_target(device, target);
	if (err != 0)
		return err;
	/* The kernel would deliver such packets twice. */
	if (flow_find(device, &normal) != NULL)
		return FAIL(EEXIST, "a flow has this match and priority already: destroy it, or "
				    "use another priority");
	return flow_add(device, &normal, target, flow);
}

int qpmd_query_flow(struct qpmd_flow *flow, uint64_t *packets, uint64_t *bytes)
{
	CONTROL_CALL(flow->device);
	if (!flow->target.count)
		return FAIL(EINVAL, "the flow does not count: ask for that when creating it");
	return nic_query_counter(flow->device->nic, &flow->counter, packets, bytes);
}

int qpmd_destroy_flow(struct qpmd_flow *flow)
{
	if (flow == NULL)
		return 0;
	CONTROL_CALL(flow->device);
	flow_release(flow);
	return 0;
}

void flow_close(struct qpmd_device *device)
{
	for (struct qpmd_flow *flow = LIST_FIRST(&device->flows), *next; flow != NULL;
	     flow = next) {
		next = LIST_NEXT(flow, link);
		flow_release(flow);
	}
	/* The port forgets the filter's addresses when it is closed. */
	free(device->filter);
}
