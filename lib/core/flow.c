/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/flow.h"

#include <search.h>
#include <stdlib.h>

#include "core/flow_counter.h"
#include "core/qp.h"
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

/* An rte_flow rule for a VLAN is a flow for each TPID, and should count as one. */
static unsigned int *count_of(struct qpmd_device *device, const struct qpmd_match *match)
{
	return &device->flow_count[match->priority]
				  [(match->value.tagged & QPMD_TAG_MASK) == QPMD_TAG_8021AD];
}

int flow_check_room(struct qpmd_device *device, const struct qpmd_match *match)
{
	if (match->group != 0 || *count_of(device, match) < QPMD_MAX_FLOWS)
		return 0;
	return FAIL(ENOSPC, "a priority of group 0 holds %d rules: put the rest in another group",
		    QPMD_MAX_FLOWS);
}

/*
 * Counts a flow (1), or stops counting it (-1), among the users of its target. Queues read flow
 * tags only while some flow sets a mark.
 */
static void count_use(struct qpmd_flow *flow, int change)
{
	struct qpmd_device *device = flow->device;
	const bool marked = device->marking_flows != 0;
	struct qpmd_rxq *rxq;

	if (flow->match.group == 0)
		*count_of(device, &flow->match) += change;
	if (flow->target.queue != NULL)
		flow->target.queue->base.users += change;
	if (flow->target.queue != NULL && flow->tunnel != QPMD_TUNNEL_NONE)
		rxq_add_tunnel(flow->target.queue, flow->tunnel, change);
	if (flow->target.rss != NULL)
		rss_add_flow(flow->target.rss, flow->tunnel, change);
	if (flow->target.marking != QPMD_MARK_NONE)
		device->marking_flows += change;
	if (marked != (device->marking_flows != 0))
		LIST_FOREACH(rxq, &device->rxqs, link)
			rxq_set_offload(rxq, RX_OFFLOAD_MARK, !marked);
}

static int destination(const struct qpmd_flow *flow, struct destination *to)
{
	const struct qpmd_target *target = &flow->target;

	*to = (struct destination){0};
	if (target->queue != NULL)
		return nic_queue_destination(&target->queue->base.nic,
					     flow->tunnel != QPMD_TUNNEL_NONE, to);
	if (target->jump != 0)
		return nic_group_destination(flow->device->nic, target->jump, to);
	return target->rss != NULL ? rss_destination(target->rss, &flow->match, to) : 0;
}

static bool is_listener(const struct qpmd_flow *flow)
{
	return flow != NULL && !flow->standby;
}

/* The rule that leads to the target of `flow`, and to those of the listeners behind it. */
static int make_rule(struct qpmd_flow *flow, struct nic_rule *rule)
{
	const struct qpmd_target *target = &flow->target;
	struct destination copy;
	int err = 0;

	*rule = (struct nic_rule){
		&flow->match, .counter = target->counter != NULL ? &target->counter->object : NULL,
		.in_own_table = flow->device->flows_in_own_table};
	if (target->marking != QPMD_MARK_NONE)
		rule->tag = target->marking == QPMD_MARK_ID ? target->mark + 1 : FLOW_TAG_FLAG;
	for (const struct qpmd_flow *duplicate = flow->duplicate;
	     is_listener(duplicate) && err == 0; duplicate = duplicate->duplicate) {
		err = destination(duplicate, &copy);
		rule->copies[rule->copy_count++] = copy.tir;
	}
	return err != 0 ? err : destination(flow, &rule->to);
}

/* Makes a group's entry lead to the listeners from `first` on. */
static int redirect(struct nic_entry *entry, struct qpmd_flow *first)
{
	struct nic_rule rule;
	int err = make_rule(first, &rule);

	return err != 0 ? err : nic_redirect_rule(&rule, entry);
}

static int hand_over(struct qpmd_flow *from, struct qpmd_flow *to)
{
	struct nic_rule rule;
	int err = make_rule(to, &rule);

	return err != 0 ? err : flow_replace_rule(to->device, &rule, &from->rules, &to->rules);
}

/*
 * The kernel tries a multicast rule after all others, so a rule of a lower priority would take its
 * frames. From the first such flow on, the kernel's rules therefore all lead to our own table, and
 * that decides. Until then a flow is spared the second entry.
 */
static int keep_priorities(struct qpmd_device *device, const struct qpmd_match *match)
{
	struct qpmd_flow *flow;
	int err = 0;

	if (device->flows_in_own_table || !nic_has(device->nic, QPMD_CAP_DEVX) ||
	    match->priority == FILTER_PRIORITY || !match_loses_priority(device->nic, match))
		return 0;
	device->flows_in_own_table = true;
	LIST_FOREACH(flow, &device->flows, link)
		if (err == 0 &&
		    (flow->rules.is_interim || nic_rule_bypasses_own_table(&flow->rules.exact)))
			err = hand_over(flow, flow);
	device->flows_in_own_table = err == 0;
	return err;
}

static int install(struct qpmd_flow *flow, struct qpmd_flow *first)
{
	struct qpmd_device *device = flow->device;
	struct nic *nic = device->nic;
	struct nic_rule rule;
	int err = keep_priorities(device, &flow->match);

	if (err == 0 && flow->target.count)
		err = qpmd_create_counter(device, NULL, &flow->target.counter);
	if (flow->target.counter != NULL)
		flow->target.counter->users++;
	if (err == 0)
		err = make_rule(flow, &rule);
	if (err == 0 && link_of(device)->init_flow != NULL)
		err = link_of(device)->init_flow(flow, &rule.to);
	if (err != 0 || (flow != first && flow->standby))
		return err;
	return flow != first && nic_has(nic, QPMD_CAP_DEVX)
		       ? redirect(&first->rules.exact, first)
		       : link_of(device)->add_rule(device, &rule, &flow->rules.exact);
}

static bool only_queues(const struct qpmd_target *target)
{
	return target->queue != NULL && !target->count && target->counter == NULL &&
	       target->marking == QPMD_MARK_NONE;
}

/*
 * Whether `flow` may listen beside the flows that have its match, of which `duplicate` is the
 * first.
 */
static int check_duplicates(const struct qpmd_flow *flow, const struct qpmd_flow *duplicate)
{
	bool shares = is_listener(duplicate) && flow->match.group == 0 &&
		      link_of(flow->device)->is_multicast(&flow->match) &&
		      only_queues(&flow->target);
	unsigned int listeners = 1;

	for (; is_listener(duplicate); duplicate = duplicate->duplicate, listeners++)
		shares &= only_queues(&duplicate->target) &&
			  duplicate->target.queue != flow->target.queue;
	if (!shares)
		return FAIL(EEXIST, "a flow has this match and priority already: destroy it, or "
				    "use another priority");
	return listeners > QPMD_MAX_LISTENERS
		       ? FAIL(ENOSPC, "a group has %d listeners already: use fewer",
			      QPMD_MAX_LISTENERS)
		       : 0;
}

static void link_duplicate(struct qpmd_flow *first, struct qpmd_flow *flow)
{
	struct qpmd_flow *before = first;

	while (flow->standby ? before->duplicate != NULL : is_listener(before->duplicate))
		before = before->duplicate;
	flow->duplicate = before->duplicate;
	before->duplicate = flow;
}

static int add(const struct qpmd_flow *wanted, struct qpmd_flow **result)
{
	struct qpmd_device *device = wanted->device;
	struct qpmd_flow *flow, **first = NULL;
	int err = flow_check_room(device, &wanted->match);

	if (err != 0)
		return err;
	flow = malloc(sizeof(*flow));
	if (flow != NULL) {
		*flow = *wanted;
		first = tsearch(flow, &device->flow_index, compare);
	}
	if (first == NULL)
		err = error_from_system(ENOMEM, "create a flow");
	else if (*first != flow && !flow->standby)
		err = check_duplicates(flow, *first);
	if (first == NULL || err != 0) {
		free(flow);
		return err;
	}
	if (*first != flow)
		link_duplicate(*first, flow);
	LIST_INSERT_HEAD(&device->flows, flow, link);
	count_use(flow, 1);
	err = install(flow, *first);
	if (err != 0) {
		flow_release(flow);
		return err;
	}
	*result = flow;
	return 0;
}

int flow_add(struct qpmd_device *device, const struct qpmd_match *match,
	     const struct qpmd_target *target, struct qpmd_flow **result)
{
	return add(&(struct qpmd_flow){*match, *target, .device = device}, result);
}

/* The pointer to a flow, in the index or in the duplicate before it. */
static struct qpmd_flow **link_to(const struct qpmd_flow *flow)
{
	struct qpmd_flow **at = tfind(flow, &flow->device->flow_index, compare);

	while (*at != flow)
		at = &(*at)->duplicate;
	return at;
}

/* Makes the NIC serve the duplicates of a flow without it. Changes nothing if it fails. */
static int withdraw(struct qpmd_flow *flow)
{
	struct qpmd_flow *first = flow_find(flow->device, &flow->match), **at;
	int err;

	if (flow == first && !is_listener(flow->duplicate))
		return flow->duplicate != NULL ? hand_over(flow, flow->duplicate) : 0;
	if (flow->standby || !nic_has(flow->device->nic, QPMD_CAP_DEVX))
		return 0;
	if (flow == first)
		return redirect(&flow->rules.exact, flow->duplicate);
	at = link_to(flow);
	*at = flow->duplicate;
	err = redirect(&first->rules.exact, first);
	*at = flow;
	return err;
}

/* Takes a flow out of the index, where its duplicates stay. */
static void unlist(struct qpmd_flow *flow)
{
	const bool is_first = flow_find(flow->device, &flow->match) == flow;

	if (is_first && flow->duplicate == NULL) {
		tdelete(flow, &flow->device->flow_index, compare);
		return;
	}
	*link_to(flow) = flow->duplicate;
	if (is_first && is_listener(flow->duplicate) && nic_has(flow->device->nic, QPMD_CAP_DEVX)) {
		flow->duplicate->rules = flow->rules;
		flow->rules = (struct flow_rules){0};
	}
}

void flow_release(struct qpmd_flow *flow)
{
	unlist(flow);
	flow_remove_rules(flow->device->nic, &flow->rules);
	if (link_of(flow->device)->release_flow != NULL)
		link_of(flow->device)->release_flow(flow);
	if (flow->target.counter != NULL)
		flow->target.counter->users--;
	if (flow->target.count)
		qpmd_destroy_counter(flow->target.counter);
	count_use(flow, -1);
	LIST_REMOVE(flow, link);
	free(flow);
}

static int check_fate(const struct qpmd_device *device, const struct qpmd_match *match,
		      const struct qpmd_target *target)
{
	const int fates = (target->queue != NULL) + (target->rss != NULL) + target->drop +
			  (target->jump != 0);

	if (target->qp != NULL && fates == 0)
		return qp_refuse_flow(target->qp);
	if (fates != 1)
		return FAIL(EINVAL,
			    "a flow needs exactly one of a queue, an RSS context, drop and jump");
	if ((target->queue != NULL && target->queue->base.device != device) ||
	    (target->rss != NULL && target->rss->device != device) ||
	    (target->counter != NULL && target->counter->device != device))
		return FAIL(EINVAL, "a flow's target must belong to its device");
	if (target->jump != 0 &&
	    (target->jump <= match->group || target->jump > device->caps.max_group))
		return FAIL(
			ENOTSUP,
			"a flow of group %u cannot jump to group %u: choose a higher one, of at "
			"most %u",
			match->group, target->jump, device->caps.max_group);
	return 0;
}

static int check_effects(const struct qpmd_device *device, const struct qpmd_target *target)
{
	const bool marks = target->marking != QPMD_MARK_NONE;

	if (target->count && target->counter != NULL)
		return FAIL(EINVAL, "a flow can have only one counter: leave `count` out");
	if (target->marking > QPMD_MARK_ID ||
	    (target->marking == QPMD_MARK_ID && target->mark > QPMD_MAX_MARK))
		return FAIL(EINVAL, "a mark is at most %#x", QPMD_MAX_MARK);
	if (marks && !link_of(device)->can_mark)
		return FAIL(ENOTSUP,
			    "this port's completions have no room for a mark: leave it out");
	if (marks && target->drop)
		return FAIL(EINVAL, "a dropped packet cannot carry a mark: leave one out");
	if (((marks || target->drop) && !(device->caps.flags & QPMD_CAP_DEVX)) ||
	    (target->count && !(device->caps.flags & QPMD_CAP_COUNT)))
		return FAIL(ENOTSUP, "this device cannot drop, mark or count: that needs DevX");
	return 0;
}

static int create(struct qpmd_device *device, const struct qpmd_match *match,
		  const struct qpmd_target *target, bool standby, struct qpmd_flow **flow)
{
	struct qpmd_flow wanted = {
		.target = *target, .device = device, .tunnel = match->tunnel, .standby = standby};
	int err = match_normalise(device, match, &wanted.match);

	if (err == 0)
		err = check_fate(device, match, target);
	if (err == 0)
		err = check_effects(device, target);
	if (err == 0 && device->error_state == NIC_EVENT_REMOVED)
		err = FAIL(EIO, "the device or its interface is gone: close it");
	return err != 0 ? err : add(&wanted, flow);
}

int qpmd_create_flow(struct qpmd_device *device, const struct qpmd_match *match,
		     const struct qpmd_target *target, struct qpmd_flow **flow)
{
	CONTROL_CALL(device);
	return create(device, match, target, false, flow);
}

int qpmd_create_standby_flow(struct qpmd_device *device, const struct qpmd_match *match,
			     const struct qpmd_target *target, struct qpmd_flow **flow)
{
	CONTROL_CALL(device);
	return create(device, match, target, true, flow);
}

int qpmd_query_flow(struct qpmd_flow *flow, uint64_t *packets, uint64_t *bytes)
{
	CONTROL_CALL(flow->device);
	if (!flow->target.count)
		return FAIL(EINVAL, "the flow does not count: ask for that when creating it");
	return nic_query_counter(flow->device->nic, &flow->target.counter->object, packets, bytes);
}

int qpmd_destroy_flow(struct qpmd_flow *flow)
{
	if (flow == NULL)
		return 0;
	CONTROL_CALL(flow->device);
	const int err = flow->device->error_state == NIC_EVENT_REMOVED ? 0 : withdraw(flow);

	/* A dead device must still let itself be taken down. */
	if (err != 0 && !health_has_failed(flow->device))
		return err;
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
