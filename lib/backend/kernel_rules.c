/* SPDX-License-Identifier: BSD-3-Clause */
/* Rules in the kernel's flow tables, ahead of its netdev's. They end with the process. */
#include "backend/kernel.h"
#include "backend/table.h"

union parameters {
	struct mlx5dv_flow_match_parameters match;
	uint8_t with_buffer[sizeof(struct mlx5dv_flow_match_parameters) + MATCH_SIZE];
};

static size_t list_actions(const struct nic_rule *rule, struct mlx5dv_flow_action_attr actions[3])
{
	const struct object *to = rule->to.tir != NULL ? rule->to.tir : rule->to.table;
	size_t count = 0;

	if (to != NULL)
		actions[count++] = (struct mlx5dv_flow_action_attr){MLX5DV_FLOW_ACTION_DEST_DEVX,
								    .obj = to->handle};
	else
		actions[count++] =
			(struct mlx5dv_flow_action_attr){.type = MLX5DV_FLOW_ACTION_DROP};
	if (rule->tag != 0)
		actions[count++] = (struct mlx5dv_flow_action_attr){MLX5DV_FLOW_ACTION_TAG,
								    .tag_value = rule->tag};
	if (rule->counter != NULL)
		actions[count++] = (struct mlx5dv_flow_action_attr){
			MLX5DV_FLOW_ACTION_COUNTERS_DEVX, .obj = rule->counter->handle};
	return count;
}

static int add_raw_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	union parameters mask = {.with_buffer = {0}}, value = {.with_buffer = {0}};
	struct mlx5dv_flow_matcher_attr matcher = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = rule->match->priority,
		.match_criteria_enable =
			rule_encode(nic, rule->match, (uint8_t *)mask.match.match_buf,
				    (uint8_t *)value.match.match_buf),
		.match_mask = &mask.match,
	};
	struct mlx5dv_flow_action_attr actions[3];

	mask.match.match_sz = value.match.match_sz = MATCH_SIZE;
	entry->matcher = mlx5dv_create_flow_matcher(nic->context, &matcher);
	if (entry->matcher != NULL)
		entry->flow = mlx5dv_create_flow(entry->matcher, &value.match,
						 list_actions(rule, actions), actions);
	return entry->flow != NULL ? 0 : error_from_system(errno, "create a flow rule");
}

static struct ibv_flow_eth_filter ethernet_filter(const struct qpmd_fields *fields)
{
	struct ibv_flow_eth_filter filter = {.ether_type = rte_cpu_to_be_16(fields->ether_type)};

	memcpy(filter.dst_mac, &fields->dst_mac, sizeof(filter.dst_mac));
	memcpy(filter.src_mac, &fields->src_mac, sizeof(filter.src_mac));
	return filter;
}

static int add_verbs_rule(const struct nic_rule *rule, struct nic_entry *entry)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_eth ethernet;
	} flow = {
		{.size = sizeof(flow),
		 .priority = rule->match->priority,
		 .num_of_specs = 1,
		 .port = 1},
		{IBV_FLOW_SPEC_ETH, sizeof(flow.ethernet), ethernet_filter(&rule->match->value),
		 ethernet_filter(&rule->match->mask)},
	};

	entry->flow = ibv_create_flow(rule->to.qp, &flow.attr);
	return entry->flow != NULL ? 0 : error_from_system(errno, "create a flow rule");
}

/*
 * The kernel keeps all rules for multicast MAC addresses in one table, last and in no order. So
 * there such a rule only leads to our own table, where its twin has the right priority.
 */
static int add_multicast_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	struct table *table;
	int err = nic_rule_table(nic, &table);

	if (err == 0)
		err = table_add(table, rule, entry);
	if (err == 0)
		err = add_raw_rule(nic,
				   &(struct nic_rule){rule->match, .to.table = table_object(table)},
				   entry);
	return err;
}

int kernel_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	if (rule->to.qp != NULL)
		return add_verbs_rule(rule, entry);
	if (rte_is_multicast_ether_addr(&rule->match->value.dst_mac))
		return add_multicast_rule(nic, rule, entry);
	return add_raw_rule(nic, rule, entry);
}
