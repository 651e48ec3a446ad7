/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/rule.h"

#include "backend/command.h"
#include "backend/devx/table.h"
#include "backend/kernel/matcher.h"
#include "common/ip.h"
#include "prm/steering.h"

enum {
	PRIORITIES = QPMD_FLOW_PRIORITIES + 1,
	LOG_GROUP_TABLE_SIZE = 22 /* the largest that Linux creates */
};

bool match_loses_priority(const struct nic *nic, const struct qpmd_match *match)
{
	/* The kernel reads an IPv6 address as an IPv4 one too, and tests the mask as well. */
	const size_t at =
		match->value.ip_version == 6 ? MATCH_DST_IPV4 - match_dst_ipv4_dst_ipv6 : 0;

	return !nic_has(nic, QPMD_CAP_VFIO) && match->group == 0 &&
	       (rte_is_multicast_ether_addr(&match->value.dst_mac) ||
		(ip_is_multicast(4, &match->value.dst_ip.v6[at]) &&
		 ip_is_multicast(4, &match->mask.dst_ip.v6[at])));
}

/* Each group of flows has a table, which is made when it is first needed. */
static int find_table(struct nic *nic, uint32_t group, struct table **result)
{
	/* A priority of group 0 holds twice QPMD_MAX_FLOWS, and flow groups are seldom full. */
	const uint32_t log_size =
		group == 0 ? rte_log2_u32(4 * PRIORITIES * QPMD_MAX_FLOWS) : LOG_GROUP_TABLE_SIZE;
	const struct table_shape shape = {TABLE_LEVEL_RULES + group,
					  RTE_MIN(log_size, (uint32_t)nic->limits.log_max_table),
					  PRIORITIES};
	struct table **table = group == 0 ? &nic->rules : &nic->groups[group];
	const int err = *table == NULL ? table_create(nic, &shape, table) : 0;

	*result = *table;
	return err;
}

int nic_rule_table(struct nic *nic, struct table **table)
{
	return find_table(nic, 0, table);
}

int nic_group_destination(struct nic *nic, uint32_t group, struct destination *to)
{
	struct table *table;
	const int err = find_table(nic, group, &table);

	if (err == 0)
		*to = (struct destination){.table = table_object(table)};
	return err;
}

int nic_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	struct table *table;
	int err;

	if (rule->match->group == 0)
		return nic->ops->add_rule(nic, rule, entry);
	err = find_table(nic, rule->match->group, &table);
	return err != 0 ? err : table_add(table, rule, entry);
}

bool nic_rule_bypasses_own_table(const struct nic_entry *entry)
{
	return entry->flow != NULL && entry->group == NULL;
}

void nic_remove_kernel_rule(struct nic *nic, struct nic_entry *entry)
{
	command_destroy_flow(nic, entry->flow);
	command_destroy_flow(nic, entry->kernel_copy);
	entry->flow = entry->kernel_copy = NULL;
}

void nic_remove_rule(struct nic *nic, struct nic_entry *entry)
{
	nic_remove_kernel_rule(nic, entry);
	matcher_put(nic, entry->matcher);
	table_remove(nic, entry);
	*entry = (struct nic_entry){0};
}

int nic_create_counter(struct nic *nic, struct object *counter)
{
	uint8_t in[PRM_HEADER_SIZE] = {0};

	return command_create(nic,
			      (struct command){MLX5_CMD_OP_ALLOC_FLOW_COUNTER,
					       "allocate a flow counter", COMMAND_IN(in)},
			      counter);
}

void nic_destroy_counter(struct nic *nic, struct object *counter)
{
	command_destroy(nic, counter);
}

int nic_query_counter(struct nic *nic, const struct object *counter, uint64_t *packets,
		      uint64_t *bytes)
{
	uint8_t in[QUERY_FLOW_COUNTER_SIZE] = {0}, out[FLOW_COUNTER_OUT_SIZE];
	int err;

	prm_set(in, query_counter_in_flow_counter_id, counter->number);
	err = command_query(nic,
			    (struct command){MLX5_CMD_OP_QUERY_FLOW_COUNTER, "read a flow counter",
					     COMMAND_IN(in), COMMAND_OUT(out)},
			    counter);
	*packets = prm_get(out, query_counter_out_packets);
	*bytes = prm_get(out, query_counter_out_octets);
	return err;
}
