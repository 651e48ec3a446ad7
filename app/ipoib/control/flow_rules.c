/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow_rules.h"

#include <stdlib.h>

#include <rte_flow.h>

#include "ipoib/error.h"

struct pattern {
	struct rte_flow_item items[4];
	struct rte_flow_item_ipv4 v4[2]; /* value and mask */
	struct rte_flow_item_ipv6 v6[2];
	struct rte_flow_item_udp udp[2];
	struct rte_flow_item_tcp tcp[2];
};

#define ITEM(type, pair) \
	((struct rte_flow_item){RTE_FLOW_ITEM_TYPE_##type, .spec = &(pair)[0], .mask = &(pair)[1]})

static void build_pattern(struct pattern *pattern, const struct sidecar_claim *claim, bool v4,
			  unsigned int port)
{
	const uint16_t port_mask = ~(claim_port_block(claim, port) - 1);
	struct in6_addr mask;

	memset(&mask, 0xff, sizeof(mask));
	mask = address_prefix(mask, claim->bits);
	*pattern = (struct pattern){
		.items = {{RTE_FLOW_ITEM_TYPE_ETH}},
		.v4 = {{.hdr.dst_addr = address_v4(&claim->address)},
		       {.hdr.dst_addr = address_v4(&mask)}},
		.udp = {{.hdr.dst_port = htons(port)}, {.hdr.dst_port = htons(port_mask)}},
		.tcp = {{.hdr.dst_port = htons(port)}, {.hdr.dst_port = htons(port_mask)}},
	};
	memcpy(&pattern->v6[0].hdr.dst_addr, &claim->address, sizeof(claim->address));
	memcpy(&pattern->v6[1].hdr.dst_addr, &mask, sizeof(mask));
	pattern->items[1] = v4 ? ITEM(IPV4, pattern->v4) : ITEM(IPV6, pattern->v6);
	if (claim_has_ports(claim))
		pattern->items[2] = claim->protocol == IPPROTO_UDP ? ITEM(UDP, pattern->udp)
								   : ITEM(TCP, pattern->tcp);
}

/* A NIC might match the port in a first fragment, and so separate it from the other fragments. */
static void exclude_fragments(struct pattern *pattern)
{
	pattern->v4[1].hdr.fragment_offset =
		RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
	pattern->v6[1].has_frag_ext = 1;
}

/* The rule takes the block of ports that starts at `port`. */
static bool create_rule(const struct port_config *config, const struct sidecar_claim *claim,
			bool v4, unsigned int port, struct rte_flow **flow)
{
	uint16_t queues[MAX_QUEUES];
	const struct rte_flow_action_rss rss = {
		.types = RSS_TYPES, .queue_num = config->queues, .queue = queues};
	const struct rte_flow_action actions[] = {
		{config->has_flow_counters ? RTE_FLOW_ACTION_TYPE_COUNT
					   : RTE_FLOW_ACTION_TYPE_VOID},
		{RTE_FLOW_ACTION_TYPE_RSS, &rss},
		{RTE_FLOW_ACTION_TYPE_END},
	};
	const struct rte_flow_attr attr = {.priority = claim->kind, .ingress = 1};
	struct rte_flow_error error = {0};
	struct pattern pattern;

	for (uint16_t i = 0; i < config->queues; i++)
		queues[i] = i;
	build_pattern(&pattern, claim, v4, port);
	if (claim_has_ports(claim) && config->matches_fragments)
		exclude_fragments(&pattern);
	if (!config->dry_run)
		*flow = rte_flow_create(config->port[FABRIC], &attr, pattern.items, actions,
					&error);
	else if (rte_flow_validate(config->port[FABRIC], &attr, pattern.items, actions, &error) ==
		 0)
		return true;
	return *flow != NULL || set_error("cannot claim %s: %s", claim->name, error.message);
}

void flow_rules_remove(const struct port_config *config, struct sidecar_claim *claim)
{
	for (size_t i = 0; claim->flows != NULL && i < claim_rule_count(claim); i++)
		if (claim->flows[i] != NULL)
			rte_flow_destroy(config->port[FABRIC], claim->flows[i], NULL);
	free(claim->flows);
	claim->flows = NULL;
}

bool flow_rules_install(const struct port_config *config, struct sidecar_claim *claim)
{
	unsigned int count = 0;

	claim->flows = calloc(claim_rule_count(claim), sizeof(struct rte_flow *));
	if (claim->flows == NULL)
		return set_error("cannot claim %s: out of memory", claim->name);
	for (unsigned int port = claim->first_port; port <= claim->last_port;
	     port += claim_port_block(claim, port))
		for (int v4 = 1; v4 >= 0; v4--)
			if (claim_has_version(claim, v4) &&
			    !create_rule(config, claim, v4, port, &claim->flows[count++]))
				return false;
	return true;
}

bool flow_rules_count(const struct port_config *config, const struct sidecar_claim *claim,
		      uint64_t *packets, uint64_t *bytes)
{
	const struct rte_flow_action action = {RTE_FLOW_ACTION_TYPE_COUNT};

	*packets = *bytes = 0;
	for (size_t i = 0; i < claim_rule_count(claim) && config->has_flow_counters; i++) {
		struct rte_flow_query_count count = {0};

		if (rte_flow_query(config->port[FABRIC], claim->flows[i], &action, &count, NULL) !=
		    0)
			return false;
		*packets += count.hits;
		*bytes += count.bytes;
	}
	return config->has_flow_counters;
}
