/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow's calls. As with net_mlx5, rules exist only while the port runs. */
#include "flow.h"

#include <search.h>
#include <stdlib.h>

enum {
	PRIORITIES = QPMD_FLOW_PRIORITIES / LAYERS
};

/* Rules with equal RSS actions share one of these. */
struct shared_spreader {
	LIST_ENTRY(shared_spreader) link;
	struct spreading spreading;
	struct qpmd_rss *rss;
};

/* A handle is a serial number, so one that a stop has outdated can do no harm. */
struct rule {
	uintptr_t handle;
	struct qpmd_flow *flow;
	struct shared_spreader *spreader;
	uint64_t packets_base, bytes_base;
};

int flow_refuse(struct rte_flow_error *error, int code, enum rte_flow_error_type type,
		const void *cause, const char *format, ...)
{
	static __thread char message[320];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	rte_flow_error_set(error, code, type, cause, message);
	return -code;
}

const char *flow_name(enum rte_flow_conv_op what, int type)
{
	const char *name = NULL;

	rte_flow_conv(what, &name, sizeof(name), (void *)(uintptr_t)type, NULL);
	return name != NULL ? name : "of an unknown type";
}

static int pass_on(struct rte_flow_error *error, int err)
{
	return err != 0 ? flow_refuse(error, -err, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, "%s",
				      qpmd_last_error())
			: 0;
}

static int check_attr(const struct rte_flow_attr *attr, struct rte_flow_error *error)
{
	if (attr == NULL || !attr->ingress || attr->egress || attr->transfer)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR, attr,
				   "only ingress rules are supported, without transfer");
	if (attr->group != 0)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr,
				   "only group 0 is supported: order rules by priority");
	if (attr->priority >= PRIORITIES)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
				   "priorities go from 0 to %d", PRIORITIES - 1);
	return 0;
}

/* A rule that takes a group on InfiniBand joins it. */
static bool names_many_groups(const struct qpmd_match *match)
{
	const uint8_t *mask = match->mask.dst_ip.v6, first = match->value.dst_ip.v6[0] & mask[0];
	const bool v4 = match->value.ip_version == 4;
	uint8_t whole = UINT8_MAX;

	for (size_t i = 0; i < (v4 ? sizeof(rte_be32_t) : sizeof(union qpmd_ip)); i++)
		whole &= mask[i];
	return (v4 ? first >> 4 == 0xe : first == 0xff) && whole != UINT8_MAX;
}

static int read_rule(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
		     const struct rte_flow_item *items, const struct rte_flow_action *actions,
		     struct qpmd_match *match, struct fate *fate, struct rte_flow_error *error)
{
	int err = check_attr(attr, error);

	if (err == 0)
		err = flow_read_pattern(items, match, error);
	if (err == 0)
		err = flow_read_actions(dev, actions, fate, error);
	if (err != 0)
		return err;
	if (is_ipoib(dev) && !fate->target.drop && names_many_groups(match))
		return flow_refuse(
			error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM_MASK, items,
			"each group is joined by its whole address: use a rule for each");
	match->priority += attr->priority * LAYERS;
	return 0;
}

static int validate(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
		    const struct rte_flow_item items[], const struct rte_flow_action actions[],
		    struct rte_flow_error *error)
{
	struct qpmd_match match;
	struct fate fate;
	const int err = read_rule(dev, attr, items, actions, &match, &fate, error);

	return err != 0 ? err : pass_on(error, qpmd_check_match(port_of(dev)->device, &match));
}

static bool spreads_alike(const struct spreading *a, const struct spreading *b)
{
	return a->hash_functions == b->hash_functions &&
	       memcmp(a->key, b->key, sizeof(a->key)) == 0 &&
	       memcmp(a->table, b->table, sizeof(a->table)) == 0;
}

static int share_spreader(struct rte_eth_dev *dev, const struct spreading *spreading,
			  struct shared_spreader **result, struct rte_flow_error *error)
{
	struct shared_spreader *shared;
	int err;

	LIST_FOREACH(*result, &port_of(dev)->rule_spreaders, link)
		if (spreads_alike(&(*result)->spreading, spreading))
			return 0;
	shared = malloc(sizeof(*shared));
	if (shared == NULL)
		return flow_refuse(error, ENOMEM, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL,
				   "no memory for a rule");
	shared->spreading = *spreading;
	err = pass_on(error, spreading_create(dev, spreading, &shared->rss));
	if (err != 0) {
		free(shared);
		return err;
	}
	LIST_INSERT_HEAD(&port_of(dev)->rule_spreaders, shared, link);
	*result = shared;
	return 0;
}

static void release(void *arg)
{
	struct rule *rule = arg;

	qpmd_destroy_flow(rule->flow);
	/* The library refuses while other rules lead to it. */
	if (rule->spreader != NULL && qpmd_destroy_rss(rule->spreader->rss) == 0) {
		LIST_REMOVE(rule->spreader, link);
		free(rule->spreader);
	}
	free(rule);
}

static int compare(const void *a, const void *b)
{
	const struct rule *first = a, *second = b;

	return (first->handle > second->handle) - (first->handle < second->handle);
}

static int install(struct rte_eth_dev *dev, struct rule *rule, const struct qpmd_match *match,
		   struct fate *fate, struct rte_flow_error *error)
{
	struct port *port = port_of(dev);
	/* Without DevX a queue has only one spreader. */
	const bool borrows = fate->spreads && port->rss != NULL &&
			     !(port->caps.flags & QPMD_CAP_DEVX) &&
			     spreads_alike(&port->spreading, &fate->spreading);
	int err = fate->spreads && !borrows
			  ? share_spreader(dev, &fate->spreading, &rule->spreader, error)
			  : 0;

	if (err != 0)
		return err;
	if (fate->spreads)
		fate->target.rss = borrows ? port->rss : rule->spreader->rss;
	rule->handle = ++port->last_rule;
	err = pass_on(error, qpmd_create_flow(port->device, match, &fate->target, &rule->flow));
	if (err == 0 && tsearch(rule, &port->rules, compare) == NULL)
		return flow_refuse(error, ENOMEM, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL,
				   "no memory for a rule");
	return err;
}

static struct rte_flow *create(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
			       const struct rte_flow_item items[],
			       const struct rte_flow_action actions[], struct rte_flow_error *error)
{
	struct qpmd_match match;
	struct rule *rule;
	struct fate fate;

	if (!port_of(dev)->running) {
		flow_refuse(error, ENODEV, RTE_FLOW_ERROR_TYPE_STATE, NULL,
			    "the port is stopped: start it first");
		return NULL;
	}
	if (read_rule(dev, attr, items, actions, &match, &fate, error) != 0)
		return NULL;
	rule = calloc(1, sizeof(*rule));
	if (rule == NULL) {
		flow_refuse(error, ENOMEM, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL,
			    "no memory for a rule");
		return NULL;
	}
	if (install(dev, rule, &match, &fate, error) != 0) {
		release(rule);
		return NULL;
	}
	return (struct rte_flow *)rule->handle;
}

static struct rule *find(struct rte_eth_dev *dev, const struct rte_flow *handle)
{
	struct rule **found =
		tfind(&(struct rule){.handle = (uintptr_t)handle}, &port_of(dev)->rules, compare);

	return found != NULL ? *found : NULL;
}

static int destroy(struct rte_eth_dev *dev, struct rte_flow *handle,
		   struct rte_flow_error *error __rte_unused)
{
	struct rule *rule = find(dev, handle);

	if (rule != NULL) {
		tdelete(rule, &port_of(dev)->rules, compare);
		release(rule);
	}
	return 0;
}

void flow_remove_all(struct rte_eth_dev *dev)
{
	tdestroy(port_of(dev)->rules, release);
	port_of(dev)->rules = NULL;
}

static int flush(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	flow_remove_all(dev);
	return 0;
}

static int query(struct rte_eth_dev *dev, struct rte_flow *handle,
		 const struct rte_flow_action *action, void *data, struct rte_flow_error *error)
{
	struct rte_flow_query_count *count = data;
	struct rule *rule = find(dev, handle);
	uint64_t packets, bytes;
	int err;

	if (rule == NULL)
		return flow_refuse(error, ENOENT, RTE_FLOW_ERROR_TYPE_HANDLE, handle,
				   "there is no such rule: a stop removes them all");
	if (action->type != RTE_FLOW_ACTION_TYPE_COUNT)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action,
				   "only COUNT can be queried");
	err = pass_on(error, qpmd_query_flow(rule->flow, &packets, &bytes));
	if (err != 0)
		return err;
	count->hits_set = count->bytes_set = 1;
	count->hits = packets - rule->packets_base;
	count->bytes = bytes - rule->bytes_base;
	if (count->reset) {
		rule->packets_base = packets;
		rule->bytes_base = bytes;
	}
	return 0;
}

static int isolate(struct rte_eth_dev *dev, int on, struct rte_flow_error *error)
{
	return pass_on(error, filter_isolate(dev, on));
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
	};

	*ops = port_of(dev)->caps.flags & (QPMD_CAP_DEVX | QPMD_CAP_INFINIBAND) ? &own : NULL;
	return 0;
}
