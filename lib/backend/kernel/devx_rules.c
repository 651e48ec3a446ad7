/* SPDX-License-Identifier: BSD-3-Clause */
/* Rules in the kernel's flow tables, ahead of its netdev's. They end with the process. */
#include "backend/command.h"
#include "backend/devx/table.h"
#include "backend/kernel/kernel.h"
#include "prm/steering.h"

void raw_rule_init(struct raw_rule *raw, const struct nic *nic, const struct qpmd_match *match)
{
	*raw = (struct raw_rule){.key.priority = match->priority};
	raw->key.mask.match.match_sz = raw->value.match.match_sz = MATCH_SIZE;
	raw->key.criteria = rule_encode(nic, match, (uint8_t *)raw->key.mask.match.match_buf,
					(uint8_t *)raw->value.match.match_buf);
}

void raw_rule_add_action(struct raw_rule *raw, struct mlx5dv_flow_action_attr action)
{
	raw->actions[raw->action_count++] = action;
}

int kernel_rule_outcome(const struct nic *nic, const struct nic_entry *entry)
{
	const int code = command_traced(nic, "create a flow rule", entry->flow == NULL ? errno : 0);

	return entry->flow != NULL ? 0 : error_from_system(code, "create a flow rule");
}

int raw_rule_install(struct nic *nic, struct raw_rule *raw, struct nic_entry *entry)
{
	entry->matcher = matcher_get(nic, &raw->key);
	if (entry->matcher != NULL)
		entry->flow = mlx5dv_create_flow(entry->matcher->handle, &raw->value.match,
						 raw->action_count, raw->actions);
	return kernel_rule_outcome(nic, entry);
}

void raw_rule_add_actions(struct raw_rule *raw, const struct nic_rule *rule)
{
	const struct object *to = rule->to.tir != NULL ? rule->to.tir : rule->to.table;

	if (to != NULL)
		raw_rule_add_action(raw, (struct mlx5dv_flow_action_attr){
						 MLX5DV_FLOW_ACTION_DEST_DEVX, .obj = to->handle});
	else
		raw_rule_add_action(
			raw, (struct mlx5dv_flow_action_attr){.type = MLX5DV_FLOW_ACTION_DROP});
	if (rule->tag != 0)
		raw_rule_add_action(raw, (struct mlx5dv_flow_action_attr){MLX5DV_FLOW_ACTION_TAG,
									  .tag_value = rule->tag});
	if (rule->counter != NULL)
		raw_rule_add_action(
			raw, (struct mlx5dv_flow_action_attr){MLX5DV_FLOW_ACTION_COUNTERS_DEVX,
							      .obj = rule->counter->handle});
}

static int add_raw_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	struct raw_rule raw;

	raw_rule_init(&raw, nic, rule->match);
	raw_rule_add_actions(&raw, rule);
	return raw_rule_install(nic, &raw, entry);
}

/*
 * The kernel keeps all rules for multicast MAC addresses in one table, last and in no order. So
 * there such a rule only leads to our own table, where a second entry has the right priority,
 * and can have several destinations. A rule that must be ordered against those goes the same way.
 *
 * ASSUMED: when two programs take the same group, one entry may lead to both their tables. To
 * confirm, run two and send them a broadcast.
 */
static int add_group_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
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
		return verbs_add_rule(nic, rule,
				      (struct ibv_flow_attr){.priority = rule->match->priority},
				      entry);
	return rule->in_own_table || rte_is_multicast_ether_addr(&rule->match->value.dst_mac)
		       ? add_group_rule(nic, rule, entry)
		       : add_raw_rule(nic, rule, entry);
}
