/* SPDX-License-Identifier: BSD-3-Clause */
/* The RSS actions of rules. Rules with equal actions share one RSS context. */
#include <netinet/in.h>
#include <search.h>
#include <stdlib.h>

#include "flow/shared.h"
#include "rss.h"

struct shared_rss {
	struct rss_config rss_config; /* first, as the key of the index */
	struct qpmd_rss *rss;
	LIST_ENTRY(shared_rss) link;
};

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct rss_config, fixed));
}

/* Whether two different RSS contexts would have a queue in common. */
static bool compete(const struct rss_config *a, const struct rss_config *b)
{
	bool in_a[RTE_MAX_QUEUES_PER_PORT] = {0}, common = false;

	for (size_t i = 0; i < RTE_DIM(a->table); i++)
		in_a[a->table[i]] = true;
	in_a[a->default_queue] = true;
	for (size_t i = 0; i < RTE_DIM(b->table); i++)
		common |= in_a[b->table[i]];
	return common && compare(a, b) != 0;
}

static int check_software_rss(const struct port *port, const struct rss_config *rss_config,
			      struct rte_flow_error *error)
{
	bool taken = port->rss != NULL && compete(&port->rss_config, rss_config);
	const struct shared_rss *shared;

	LIST_FOREACH(shared, &port->rule_rss_contexts, link)
		taken |= compete(&shared->rss_config, rss_config);
	return taken ? flow_refuse(error, EBUSY, RTE_FLOW_ERROR_TYPE_ACTION_CONF, NULL,
				   "without DevX a queue has one RSS setting: repeat the one that "
				   "it has, or use other queues")
		     : 0;
}

/* The RSS types that apply to some packet with these headers. */
static uint64_t hashable(const struct qpmd_fields *value, const struct qpmd_fields *mask)
{
	const uint64_t v4 =
		RSS_IPV4_ADDRESSES | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	uint64_t types = RSS_FUNCTIONS & ~RSS_MODIFIERS;

	if (mask->ip_version != 0)
		types &= value->ip_version == 4 ? v4 : ~v4;
	if ((value->protocol ^ IPPROTO_TCP) & mask->protocol)
		types &= ~RTE_ETH_RSS_TCP;
	if ((value->protocol ^ IPPROTO_UDP) & mask->protocol)
		types &= ~RTE_ETH_RSS_UDP;
	return (value->protocol ^ IPPROTO_ESP) & mask->protocol ? types : types | RTE_ETH_RSS_ESP;
}

int rule_rss_check(const struct port *port, const struct pattern *pattern,
		   const struct rss_config *rss_config, struct rte_flow_error *error)
{
	/* The matches differ only in their tags. */
	const struct qpmd_match *match = pattern->matches;
	const uint64_t types = rss_config->inner ? hashable(&match->inner_value, &match->inner_mask)
						 : hashable(&match->value, &match->mask);

	if (rss_config->inner && match->tunnel == QPMD_TUNNEL_NONE)
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_ACTION_CONF, NULL,
				   "action RSS of level 2 needs a tunnel in the pattern");
	/* With one queue there is nothing to spread. */
	if (!(types & rss_config->hash_functions) && rss_config->table[0] != rss_config->table[1])
		return flow_refuse(
			error, EINVAL, RTE_FLOW_ERROR_TYPE_ACTION_CONF, NULL,
			"action RSS would spread nothing: give it a type that the pattern allows");
	return port->caps.flags & QPMD_CAP_DEVX ? 0 : check_software_rss(port, rss_config, error);
}

static int add(struct rte_eth_dev *dev, const struct rss_config *rss_config,
	       struct shared_rss **result, struct rte_flow_error *error)
{
	struct shared_rss *shared = *result = malloc(sizeof(*shared));
	struct port *port = port_of(dev);

	if (shared == NULL)
		return flow_no_memory(error);
	*shared = (struct shared_rss){*rss_config};
	shared->rss_config.fixed = true;
	LIST_INSERT_HEAD(&port->rule_rss_contexts, shared, link);
	if (tsearch(shared, &port->rule_rss_index, compare) == NULL)
		return flow_no_memory(error);
	return flow_pass_on(error, rss_create_context(dev, &shared->rss_config, &shared->rss));
}

int rule_rss_get(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		 struct shared_rss **shared, struct qpmd_rss **rss, struct rte_flow_error *error)
{
	const struct port *port = port_of(dev);
	struct shared_rss **found = tfind(rss_config, &port->rule_rss_index, compare);
	int err = 0;

	/* Without DevX a queue has only one RSS context. */
	if (!(port->caps.flags & QPMD_CAP_DEVX) && port->rss != NULL &&
	    compare(&port->rss_config, rss_config) == 0) {
		*rss = port->rss;
		return 0;
	}
	if (found != NULL)
		*shared = *found;
	else
		err = add(dev, rss_config, shared, error);
	if (*shared != NULL)
		*rss = (*shared)->rss;
	return err;
}

void rule_rss_put(struct port *port, struct shared_rss *shared)
{
	/* The library refuses while flows lead to it. */
	if (shared == NULL || qpmd_destroy_rss(shared->rss) != 0)
		return;
	tdelete(shared, &port->rule_rss_index, compare);
	LIST_REMOVE(shared, link);
	free(shared);
}
