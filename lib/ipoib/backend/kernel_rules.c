/* SPDX-License-Identifier: BSD-3-Clause */
/* Rules that take packets from the QP of the kernel's IPoIB netdev. */
#include <netinet/icmp6.h>

#include "backend/devx/table.h"
#include "backend/kernel/kernel.h"
#include "ipoib/backend/underlay.h"
#include "prm/steering.h"

bool match_is_ip_multicast(const struct qpmd_match *match)
{
	return ip_is_multicast(match->value.ip_version, &match->value.dst_ip);
}

bool match_covers_icmpv6(const struct qpmd_match *match)
{
	return match->value.ip_version != 4 &&
	       match->value.protocol == (IPPROTO_ICMPV6 & match->mask.protocol);
}

static void raw_also_match(struct raw_rule *raw, unsigned int criteria, unsigned int field,
			   uint32_t value, uint32_t mask)
{
	raw->key.criteria |= criteria;
	prm_set((uint8_t *)raw->value.match.match_buf, field, value);
	prm_set((uint8_t *)raw->key.mask.match.match_buf, field, mask);
}

/* Where the NIC cannot tell the types of ICMPv6 apart, the kernel keeps them all. */
static int leave_nd_to_kernel(struct underlay *underlay)
{
	static const uint8_t types[ND_RULES][2] = {
		{ND_ROUTER_SOLICIT, 0xff}, {ND_ROUTER_ADVERT, 0xfe}, {ND_NEIGHBOR_ADVERT, 0xfe}};
	const struct qpmd_match icmpv6 = {.value = {.ip_version = 6, .protocol = IPPROTO_ICMPV6},
					  .mask = {.ip_version = UINT8_MAX, .protocol = UINT8_MAX}};
	struct nic_entry *entries = underlay->nd_rules;
	struct nic *nic = underlay->nic;
	struct raw_rule raw;
	int err = 0;

	for (size_t i = 0; i < (nic->limits.match_icmpv6 ? ND_RULES : 1) && err == 0; i++) {
		if (entries[i].flow != NULL)
			continue;
		raw_rule_init(&raw, nic, &icmpv6);
		if (nic->limits.match_icmpv6)
			raw_also_match(&raw, MLX5_MATCH_MISC_PARAMETERS_3, match_icmpv6_type,
				       types[i][0], types[i][1]);
		raw_rule_add_action(&raw, (struct mlx5dv_flow_action_attr){
						  .type = MLX5DV_FLOW_ACTION_DEFAULT_MISS});
		err = raw_rule_install(nic, &raw, &entries[i]);
		if (err != 0)
			nic_remove_rule(nic, &entries[i]);
	}
	if (err == -ENOTSUP)
		return FAIL(ENOTSUP, "this card cannot pass neighbour discovery on to the kernel: "
				     "match IPv6 only together with TCP or UDP");
	return err;
}

/*
 * ASSUMED: on InfiniBand such a rule may lead from the netdev's QP to queues that DevX made. Other
 * drivers only do that through verbs. To confirm, receive a claimed packet, as rx_probe_devx()
 * does.
 */
static int add_unicast_rule(struct underlay *underlay, const struct nic_rule *rule,
			    struct nic_entry *entry)
{
	struct raw_rule raw;

	raw_rule_init(&raw, underlay->nic, rule->match);
	/* There is no MAC filter to leave room for, and leave_nd_to_kernel() has priority 0. */
	raw.key.priority += !rule->first;
	raw_also_match(&raw, MLX5_MATCH_MISC_PARAMETERS, match_bth_dst_qp, underlay->qpn, QPN_MASK);
	raw_rule_add_actions(&raw, rule);
	return raw_rule_install(underlay->nic, &raw, entry);
}

/*
 * ASSUMED: a multicast packet is matched by its own QP number, so a rule for a group cannot name
 * the underlay, and meets that group's packets of every partition. To confirm, claim a group on a
 * child.
 *
 * So the rule must take nothing away. Linux merges rules that have the same match into one entry
 * with all their destinations, as it does for IBV_FLOW_ATTR_FLAGS_DONT_TRAP. Here one destination
 * is the kernel's own tables. The match is the address alone, at one priority, so that every
 * program that wants the group shares the entry; our table applies the rest of the match.
 */
static int share_group(struct nic *nic, const struct qpmd_match *match, struct table *table,
		       struct nic_entry *entry)
{
	const struct qpmd_match group = {
		.value = {.dst_ip = match->value.dst_ip, .ip_version = match->value.ip_version},
		.mask = {.dst_ip = match->mask.dst_ip, .ip_version = UINT8_MAX},
		.priority = QPMD_FLOW_PRIORITIES};
	struct mlx5dv_flow_action_attr to_table = {.type = MLX5DV_FLOW_ACTION_DEST_DEVX};
	struct raw_rule raw;
	int err;

	/* A prefix, which only a drop rule can have, would hide the entries of other programs. */
	if (!ip_mask_is_full(group.value.ip_version, group.mask.dst_ip.v6))
		return 0;
	raw_rule_init(&raw, nic, &group);
	raw_rule_add_action(
		&raw, (struct mlx5dv_flow_action_attr){.type = MLX5DV_FLOW_ACTION_DEFAULT_MISS});
	err = raw_rule_install(nic, &raw, entry);
	if (err != 0)
		return err;
	entry->kernel_copy = entry->flow;
	to_table.obj = table_object(table)->handle;
	entry->flow = mlx5dv_create_flow(entry->matcher->handle, &raw.value.match, 1, &to_table);
	return kernel_rule_outcome(nic, entry);
}

/* The rule itself is an entry of our own table, and the kernel's entry leads there. */
static int add_through_own_table(struct underlay *underlay, const struct nic_rule *rule,
				 struct nic_entry *entry)
{
	struct table *table;
	int err = nic_rule_table(underlay->nic, &table);

	if (err == 0)
		err = table_add(table, rule, entry);
	return err != 0 ? err : share_group(underlay->nic, rule->match, table, entry);
}

static int add_verbs_rule(struct underlay *underlay, const struct nic_rule *rule,
			  struct nic_entry *entry)
{
	struct ibv_flow_attr attr = {.priority = rule->match->priority};

	/*
	 * A rule for a group meets every partition's packets, so it passes them on to the next
	 * table. Only one entry of a table matches a packet, so each partition has its own table.
	 * Those that are left share the last, where Linux merges equal rules into one entry.
	 */
	if (match_is_ip_multicast(rule->match)) {
		attr.flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
		attr.priority = RTE_MIN(underlay->pkey_index, (uint16_t)LAST_KERNEL_PRIORITY);
	}
	return verbs_add_rule(underlay->nic, rule, attr, entry);
}

int kernel_underlay_add_rule(struct underlay *underlay, const struct nic_rule *rule,
			     struct nic_entry *entry)
{
	int err;

	/* A UD QP gets what is addressed to it, with no rule. */
	if (underlay->mode == QPMD_IPOIB_UD)
		return 0;
	if (rule->to.qp != NULL)
		return add_verbs_rule(underlay, rule, entry);
	err = match_covers_icmpv6(rule->match) ? leave_nd_to_kernel(underlay) : 0;
	if (err != 0)
		return err;
	return match_is_ip_multicast(rule->match) ? add_through_own_table(underlay, rule, entry)
						  : add_unicast_rule(underlay, rule, entry);
}
