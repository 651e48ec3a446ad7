/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/flow.h"

#include <search.h>
#include <stdlib.h>

#include "common/ip.h"
#include "filter.h"
#include "flow/shared.h"

enum {
	PRIORITIES = QPMD_FLOW_PRIORITIES / LAYERS
};

struct rule {
	uintptr_t handle;
	LIST_ENTRY(rule) link;
	struct shared_rss *shared_rss;
	struct indirect *indirect_rss, *indirect_counter;
	struct counter counter;
	unsigned int count;
	struct qpmd_flow *flows[]; /* one for each match of the pattern */
};

static int check_attr(const struct rte_flow_attr *attr, struct rte_flow_error *error)
{
	if (attr == NULL || !attr->ingress || attr->egress || attr->transfer)
		return flow_refuse(
			error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR, attr,
			"qpmd supports only ingress rules: set ingress, and neither egress "
			"nor transfer");
	if (attr->priority >= PRIORITIES)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
				   "qpmd's priorities go from 0 to %d", PRIORITIES - 1);
	return 0;
}

/* A rule that takes a group on InfiniBand joins it. */
static bool names_many_groups(const struct qpmd_match *match)
{
	const uint8_t *mask = match->mask.dst_ip.v6, first = match->value.dst_ip.v6[0] & mask[0];

	return ip_is_multicast(match->value.ip_version, &first) &&
	       !ip_mask_is_full(match->value.ip_version, mask);
}

static int check_ipoib(const struct qpmd_match *match, const struct actions *parsed,
		       const struct rte_flow_item *items, struct rte_flow_error *error)
{
	if (!parsed->target.drop && names_many_groups(match))
		return flow_refuse(
			error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM_MASK, items,
			"each group is joined by its whole address: use a rule for each");
	/* The port's claims have this priority, and are older than any rule. */
	if (match->priority == QPMD_FLOW_PRIORITIES - 1)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ITEM, items,
				   "on InfiniBand a rule of priority %d must name the IP version",
				   PRIORITIES - 1);
	return 0;
}

/* Makes every check, for rte_flow_validate() and rte_flow_create() alike. */
static int read_rule(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
		     const struct rte_flow_item *items, const struct rte_flow_action *actions,
		     struct pattern *pattern, struct actions *parsed, struct rte_flow_error *error)
{
	const struct port *port = port_of(dev);
	int err = check_attr(attr, error);

	if (err == 0)
		err = flow_read_pattern(&port->caps, items, pattern, error);
	if (err == 0)
		err = flow_read_actions(dev, actions, parsed, error);
	if (err == 0 && parsed->has_rss)
		err = rule_rss_check(port, pattern, &parsed->rss_config, error);
	if (err == 0 && parsed->target.jump != 0 && parsed->target.jump <= attr->group)
		err = flow_refuse(
			error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION_CONF, NULL,
			"action JUMP needs a group above %u, since the card cannot jump back",
			attr->group);
	for (unsigned int i = 0; err == 0 && i < pattern->count; i++) {
		struct qpmd_match *match = &pattern->matches[i];

		match->group = attr->group;
		match->priority += attr->priority * LAYERS;
		err = flow_pass_on(error, qpmd_check_match(port->device, match));
		if (err == 0 && is_ipoib(dev))
			err = check_ipoib(match, parsed, items, error);
	}
	return err;
}

/* A stopped port answers for the time when it runs, since programs ask before they start it. */
static int validate(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
		    const struct rte_flow_item items[], const struct rte_flow_action actions[],
		    struct rte_flow_error *error)
{
	struct pattern pattern;
	struct actions parsed;

	return read_rule(dev, attr, items, actions, &pattern, &parsed, error);
}

static void count_use(const struct rule *rule, int change)
{
	if (rule->indirect_rss != NULL)
		rule->indirect_rss->users += change;
	if (rule->indirect_counter != NULL)
		rule->indirect_counter->users += change;
}

static struct counter *counter_of(struct rule *rule)
{
	return rule->indirect_counter != NULL ? &rule->indirect_counter->counter : &rule->counter;
}

/* If a duplicate cannot take over, the rule stays, and the caller may try again. */
static int release(struct port *port, struct rule *rule)
{
	for (; rule->count != 0; rule->count--) {
		const int err = qpmd_destroy_flow(rule->flows[rule->count - 1]);

		if (err != 0)
			return err;
	}
	rule_rss_put(port, rule->shared_rss);
	qpmd_destroy_counter(rule->counter.counter);
	count_use(rule, -1);
	tdelete(rule, &port->rules, flow_compare_handles);
	LIST_REMOVE(rule, link);
	free(rule);
	return 0;
}

static int find_rss(struct rte_eth_dev *dev, struct rule *rule, const struct pattern *pattern,
		    struct actions *parsed, struct rte_flow_error *error)
{
	if (rule->indirect_rss != NULL)
		return indirect_get_rss(dev, rule->indirect_rss, &parsed->target.rss, error);
	parsed->rss_config.tunnel_offload = pattern->matches->tunnel != QPMD_TUNNEL_NONE;
	return rule_rss_get(dev, &parsed->rss_config, &rule->shared_rss, &parsed->target.rss,
			    error);
}

static int install(struct rte_eth_dev *dev, struct rule *rule, const struct pattern *pattern,
		   struct actions *parsed, struct rte_flow_error *error)
{
	struct port *port = port_of(dev);
	int err = tsearch(rule, &port->rules, flow_compare_handles) != NULL
			  ? counter_create(port, parsed, rule->handle, &rule->counter, error)
			  : flow_no_memory(error);

	if (err == 0 && parsed->has_rss)
		err = find_rss(dev, rule, pattern, parsed, error);
	if (err != 0)
		return err;
	parsed->target.counter = counter_of(rule)->counter;
	for (; rule->count < pattern->count; rule->count++) {
		err = qpmd_create_standby_flow(port->device, &pattern->matches[rule->count],
					       &parsed->target, &rule->flows[rule->count]);
		if (err != 0)
			return flow_pass_on(error, err);
	}
	return 0;
}

static struct rte_flow *create(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
			       const struct rte_flow_item items[],
			       const struct rte_flow_action actions[], struct rte_flow_error *error)
{
	struct port *port = port_of(dev);
	struct pattern pattern;
	struct rule *rule;
	struct actions parsed;

	if (!port->running) {
		flow_refuse(error, ENODEV, RTE_FLOW_ERROR_TYPE_STATE, NULL,
			    "the port is stopped: start it first");
		return NULL;
	}
	if (read_rule(dev, attr, items, actions, &pattern, &parsed, error) != 0)
		return NULL;
	rule = malloc(sizeof(*rule) + pattern.count * sizeof(struct qpmd_flow *));
	if (rule == NULL) {
		flow_no_memory(error);
		return NULL;
	}
	*rule = (struct rule){++port->last_handle, .indirect_rss = parsed.indirect_rss,
			      .indirect_counter = parsed.indirect_counter};
	count_use(rule, 1);
	LIST_INSERT_HEAD(&port->newest_rules, rule, link);
	if (install(dev, rule, &pattern, &parsed, error) != 0) {
		release(port, rule);
		return NULL;
	}
	return (struct rte_flow *)rule->handle;
}

static struct rule *find(struct rte_eth_dev *dev, const struct rte_flow *handle)
{
	struct rule **found =
		tfind(&(uintptr_t){(uintptr_t)handle}, &port_of(dev)->rules, flow_compare_handles);

	return found != NULL ? *found : NULL;
}

static int destroy(struct rte_eth_dev *dev, struct rte_flow *handle, struct rte_flow_error *error)
{
	struct rule *rule = find(dev, handle);

	return rule != NULL ? flow_pass_on(error, release(port_of(dev), rule)) : 0;
}

/* The newest goes first, so that no duplicate takes effect on the way. */
static int flush(struct rte_eth_dev *dev, struct rte_flow_error *error)
{
	struct port *port = port_of(dev);
	int err = 0;

	for (struct rule *rule = LIST_FIRST(&port->newest_rules), *next; rule != NULL && err == 0;
	     rule = next) {
		next = LIST_NEXT(rule, link);
		err = release(port, rule);
	}
	return flow_pass_on(error, err);
}

void flow_stop(struct rte_eth_dev *dev)
{
	logged(dev, flush(dev, NULL));
	indirect_stop(port_of(dev));
}

void flow_release_actions(struct rte_eth_dev *dev)
{
	indirect_remove_all(port_of(dev));
}

static int query(struct rte_eth_dev *dev, struct rte_flow *handle,
		 const struct rte_flow_action *action, void *data, struct rte_flow_error *error)
{
	struct rule *rule = find(dev, handle);

	if (rule == NULL)
		return flow_refuse(error, ENOENT, RTE_FLOW_ERROR_TYPE_HANDLE, handle,
				   "there is no such rule: a stop removes them all");
	if (action->type == RTE_FLOW_ACTION_TYPE_INDIRECT)
		return indirect_query(dev, action->conf, data, error);
	return counter_query(counter_of(rule), action->type, data, error);
}

static int get_aged_flows(struct rte_eth_dev *dev, void **contexts, uint32_t count,
			  struct rte_flow_error *error)
{
	int aged;

	if (count != 0 && contexts == NULL)
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL,
				   "there is no array for the contexts: give one, or a count of 0");
	aged = qpmd_list_aged(port_of(dev)->device, contexts, count);
	if (aged < 0)
		return flow_pass_on(error, aged);
	return count != 0 ? (int)RTE_MIN((uint32_t)aged, count) : aged;
}

static int isolate(struct rte_eth_dev *dev, int on, struct rte_flow_error *error)
{
	return flow_pass_on(error, filter_isolate(dev, on));
}

int flow_get_ops(struct rte_eth_dev *dev, const struct rte_flow_ops **ops)
{
	static const struct rte_flow_ops own = {
		.validate = validate,
		.create = create,
		.destroy = destroy,
		.flush = flush,
		.query = query,
		.isolate = isolate,
		.get_aged_flows = get_aged_flows,
		.action_handle_create = indirect_create,
		.action_handle_destroy = indirect_destroy,
		.action_handle_update = indirect_update,
		.action_handle_query = indirect_query,
	};

	*ops = port_of(dev)->caps.flags & (QPMD_CAP_DEVX | QPMD_CAP_INFINIBAND) ? &own : NULL;
	return 0;
}
