/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that build flow tables, groups, entries and counters. */
#include "flow.h"

#define ACTION(name)         MLX5_FLOW_CONTEXT_ACTION_##name
#define SELECTS(mask, field) GET(fte_match_param, mask, field)

enum {
	TABLE_NIC_RECEIVE = 0,
	ROOT_DISCONNECT = 1,
	ENTRY_MODIFY = 1
};

/* Every command here has the table's type and number where destroy_flow_table_in has them. */
static bool require_receive_table(struct command *cmd)
{
	return require(cmd, GET(destroy_flow_table_in, cmd->in, table_type) == TABLE_NIC_RECEIVE,
		       VIOLATION_CAPABILITY, "only NIC receive tables are supported");
}

static struct flow_table *named_table(struct command *cmd)
{
	if (!require_receive_table(cmd))
		return NULL;
	return object_find(cmd, KIND_FLOW_TABLE, GET(destroy_flow_table_in, cmd->in, table_id));
}

static bool require_higher(struct command *cmd, const struct flow_table *from,
			   const struct flow_table *to)
{
	return to && require(cmd, to->level > from->level, VIOLATION_PARAMETER,
			     "a table of level %u cannot lead to one of level %u", from->level,
			     to->level);
}

static void set_miss(struct command *cmd, struct flow_table *table, const uint8_t *context)
{
	unsigned action = GET(flow_table_context, context, table_miss_action);
	uint32_t number = GET(flow_table_context, context, table_miss_id);
	bool forward = action == MLX5_FLOW_TABLE_MISS_ACTION_FWD;

	if (!require_at_most(cmd, "table_miss_action", action, MLX5_FLOW_TABLE_MISS_ACTION_FWD) ||
	    (forward && !require_higher(cmd, table, object_find(cmd, KIND_FLOW_TABLE, number))))
		return;
	object_drop(&table->object, table->miss);
	table->miss = forward ? object_hold(cmd, &table->object, KIND_FLOW_TABLE, number) : NULL;
	cmd->nic->steering_changed = cmd->nic->now;
}

static void release_table(struct nic *nic, struct object *object)
{
	struct flow_table *table = (struct flow_table *)object;

	if (nic->root == table)
		nic->root = NULL;
	g_tree_unref(table->groups);
	g_hash_table_unref(table->classes);
	g_hash_table_unref(table->entries);
}

/* Groups that overlap count as equal. */
static int by_range(const void *a, const void *b)
{
	const struct flow_group *first = a, *second = b;

	return (first->first > second->last) - (first->last < second->first);
}

void create_flow_table(struct command *cmd)
{
	struct flow_table *table = object_new(cmd, sizeof(*table));
	const uint8_t *context = AT(create_flow_table_in, cmd->in, flow_table_context);

	table->object.release = release_table;
	table->level = GET(flow_table_context, context, level);
	table->log_size = GET(flow_table_context, context, log_size);
	table->groups = g_tree_new(by_range);
	table->classes = match_table_new();
	table->entries = g_hash_table_new(NULL, NULL);
	require_receive_table(cmd);
	require_at_most(cmd, "log_size", table->log_size, FLOW_CAP(cmd->nic, log_max_ft_size));
	REQUIRE_CAP(cmd, GET(flow_table_context, context, reformat_en), FLOW_CAP, reformat);
	REQUIRE_CAP(cmd, GET(flow_table_context, context, decap_en), FLOW_CAP, decap);
	REQUIRE_CAP(cmd, GET(flow_table_context, context, sw_owner), FLOW_CAP, sw_owner);
	set_miss(cmd, table, context);
}

void modify_flow_table(struct command *cmd)
{
	struct flow_table *table = named_table(cmd);

	if (table && GET(modify_flow_table_in, cmd->in, modify_field_select) &
			     MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID)
		set_miss(cmd, table, AT(modify_flow_table_in, cmd->in, flow_table_context));
}

void destroy_flow_table(struct command *cmd)
{
	object_destroy(cmd, (struct object *)named_table(cmd));
}

void set_flow_table_root(struct command *cmd)
{
	struct flow_table *table = cmd->op_mod == ROOT_DISCONNECT ? NULL : named_table(cmd);

	if (!require_receive_table(cmd))
		return;
	if (cmd->nic->config.subnet)
		underlay_set_root(cmd, GET(set_flow_table_root_in, cmd->in, underlay_qpn),
				  table ? table->object.number : 0);
	else
		cmd->nic->root = table;
	cmd->nic->steering_changed = cmd->nic->now;
}

static void require_free_range(struct command *cmd, const struct flow_group *group)
{
	const struct flow_group *other = g_tree_lookup(group->table->groups, group);

	require(cmd, group->first <= group->last && group->last < BIT(group->table->log_size),
		VIOLATION_PARAMETER, "indexes %u to %u do not fit the table", group->first,
		group->last);
	require(cmd, !other, VIOLATION_PARAMETER, "indexes %u to %u overlap group %#x",
		group->first, group->last, other ? other->object.number : 0);
}

/* Each part of an fte_match_param has a bit in match_criteria_enable, in the same order. */
static void require_criteria(struct command *cmd, const uint8_t *mask)
{
	const size_t size = BYTES(fte_match_set_lyr_2_4);
	unsigned enabled = GET(create_flow_group_in, cmd->in, match_criteria_enable);

	for (size_t part = 0; part < BYTES(fte_match_param) / size; part++)
		require(cmd, enabled & BIT(part) || is_zero(mask + part * size, size),
			VIOLATION_PARAMETER,
			"the mask has fields that match_criteria_enable leaves out");
}

static void require_mask(struct command *cmd, const uint8_t *mask)
{
	require(cmd, match_is_modelled(mask), VIOLATION_CAPABILITY,
		"the mask has a field that is not in ft_field_support");
	require(cmd, !(match_headers_needed(mask) & ~match_headers_parsed(cmd->nic)),
		VIOLATION_CAPABILITY,
		"the mask has a field of a header that the card cannot parse");
	require_criteria(cmd, mask);
	REQUIRE_CAP(cmd, SELECTS(mask, misc_parameters.bth_dst_qp), FLOW_CAP,
		    ft_field_support.bth_dst_qp);
	/* net_mlx5 matches on ip_version whatever the capability says, so that one passes. */
	REQUIRE_CAP(cmd,
		    SELECTS(mask, outer_headers.ttl_hoplimit) ||
			    SELECTS(mask, inner_headers.ttl_hoplimit),
		    FLOW_CAP, ft_field_support.outer_ipv4_ttl);
}

static void release_group(struct nic *nic, struct object *object)
{
	struct flow_group *group = (struct flow_group *)object;

	(void)nic;
	if (!group->class)
		return;
	g_tree_remove(group->table->groups, group);
	class_leave(group->table, group->class);
}

void create_flow_group(struct command *cmd)
{
	struct flow_group *group = object_new(cmd, sizeof(*group));
	const uint8_t *criteria = AT(create_flow_group_in, cmd->in, match_criteria);
	struct match mask;

	group->object.release = release_group;
	group->first = GET(create_flow_group_in, cmd->in, start_flow_index);
	group->last = GET(create_flow_group_in, cmd->in, end_flow_index);
	require_receive_table(cmd);
	require_mask(cmd, criteria);
	group->table = object_hold(cmd, &group->object, KIND_FLOW_TABLE,
				   GET(create_flow_group_in, cmd->in, table_id));
	if (group->table)
		require_free_range(cmd, group);
	if (!group->table || cmd->status)
		return;
	memcpy(&mask, criteria, sizeof(mask));
	match_widen_mask(&mask);
	group->class = class_join(group->table, &mask);
	g_tree_insert(group->table->groups, group, group);
}

void destroy_flow_group(struct command *cmd)
{
	const struct flow_table *table = named_table(cmd);
	struct flow_group *group =
		object_find(cmd, KIND_FLOW_GROUP, GET(destroy_flow_group_in, cmd->in, group_id));

	if (group &&
	    require(cmd, group->table == table, VIOLATION_OBJECT, "the group is in another table"))
		object_destroy(cmd, &group->object);
}

static void hold_destination(struct command *cmd, struct flow_entry *entry, const uint8_t *target)
{
	unsigned type = GET(dest_format_struct, target, destination_type);
	uint32_t number = GET(dest_format_struct, target, destination_id);

	if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TIR)
		object_hold(cmd, &entry->object, KIND_TIR, number);
	else if (require(cmd, type == MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE,
			 VIOLATION_PARAMETER, "a receive table has no destination type %u", type))
		require_higher(cmd, entry->group->table,
			       object_hold(cmd, &entry->object, KIND_FLOW_TABLE, number));
}

static void hold_targets(struct command *cmd, struct flow_entry *entry, const uint8_t *context)
{
	unsigned action = GET(flow_context, context, action);
	unsigned fate = action & ~ACTION(COUNT);
	size_t destinations = GET(flow_context, context, destination_list_size);
	size_t counters = GET(flow_context, context, flow_counter_list_size);
	const uint8_t *target = AT(flow_context, context, destination);

	require(cmd,
		fate == ACTION(FWD_DEST) || fate == ACTION(DROP) || fate == ACTION(ALLOW) ||
			action == ACTION(COUNT),
		VIOLATION_CAPABILITY, "action %#x is not supported", action);
	require(cmd,
		!destinations == (fate != ACTION(FWD_DEST)) &&
			!counters == !(action & ACTION(COUNT)),
		VIOLATION_PARAMETER, "the lists do not fit action %#x", action);
	require(cmd, destinations <= 1 || entry->group->table->level <= MLX5_FT_MAX_MULTIPATH_LEVEL,
		VIOLATION_CAPABILITY, "several destinations need a table of level %d or less",
		MLX5_FT_MAX_MULTIPATH_LEVEL);
	require(cmd, destinations <= MAX_TARGETS, VIOLATION_UNMODELLED,
		"more than %d destinations are not modelled", MAX_TARGETS);
	require_at_most(cmd, "flow_counter_list_size", counters,
			BIT(FLOW_CAP(cmd->nic, log_max_flow_counter)));
	require_input(cmd, target, (destinations + counters) * BYTES(dest_format_struct));
	for (size_t i = 0; i < destinations + counters && !cmd->status; i++) {
		if (i < destinations)
			hold_destination(cmd, entry, target);
		else
			object_hold(cmd, &entry->object, KIND_FLOW_COUNTER,
				    GET(flow_counter_list, target, flow_counter_id));
		target += BYTES(dest_format_struct);
	}
}

static void require_place(struct command *cmd, const struct flow_entry *entry,
			  const struct flow_entry *old)
{
	const struct flow_group *group = entry->group;
	uint64_t stray = 0;

	require(cmd, entry->index >= group->first && entry->index <= group->last,
		VIOLATION_PARAMETER, "index %u is outside the group", entry->index);
	require(cmd, !old == (cmd->op_mod != ENTRY_MODIFY), VIOLATION_STATE, "index %u is %s",
		entry->index, old ? "in use" : "not in use");
	for (size_t i = 0; i < G_N_ELEMENTS(entry->value.words); i++)
		stray |= entry->value.words[i] & ~group->class->mask.words[i];
	require(cmd, !stray, VIOLATION_PARAMETER, "the value has bits outside the group's mask");
	/* ASSUMED: a group is a hash table, so it cannot hold a value twice. Linux never tries. */
	for (const GSList *peer = class_lookup(group->class, &entry->value); peer;
	     peer = peer->next)
		require(cmd, peer->data == old || ((struct flow_entry *)peer->data)->group != group,
			VIOLATION_PARAMETER, "the group already has an entry with this value");
}

static void release_entry(struct nic *nic, struct object *object)
{
	struct flow_entry *entry = (struct flow_entry *)object;

	if (entry->linked)
		entry_unlink(entry);
	nic->steering_changed = nic->now;
}

/* Linux sends the whole entry when it modifies one, so a new entry replaces the old. */
void set_fte(struct command *cmd)
{
	struct flow_entry *entry = object_new(cmd, sizeof(*entry));
	const struct flow_table *table = named_table(cmd);
	const uint8_t *context = AT(set_fte_in, cmd->in, flow_context);

	entry->object.release = release_entry;
	entry->index = GET(set_fte_in, cmd->in, flow_index);
	entry->flow_tag = GET(flow_context, context, flow_tag);
	memcpy(&entry->value, AT(flow_context, context, match_value), sizeof(entry->value));
	entry->group = object_hold(cmd, &entry->object, KIND_FLOW_GROUP,
				   GET(flow_context, context, group_id));
	if (!table || !entry->group ||
	    !require(cmd, entry->group->table == table, VIOLATION_OBJECT,
		     "the group is in another table"))
		return;
	struct flow_entry *old =
		g_hash_table_lookup(table->entries, GUINT_TO_POINTER(entry->index));

	require_place(cmd, entry, old);
	hold_targets(cmd, entry, context);
	if (cmd->status)
		return;
	if (old)
		object_free(cmd->nic, &old->object);
	entry_link(entry);
	cmd->nic->steering_changed = cmd->nic->now;
}

void delete_fte(struct command *cmd)
{
	const struct flow_table *table = named_table(cmd);
	uint32_t index = GET(delete_fte_in, cmd->in, flow_index);
	struct object *entry =
		table ? g_hash_table_lookup(table->entries, GUINT_TO_POINTER(index)) : NULL;

	if (require(cmd, entry, VIOLATION_OBJECT, "index %u is not in use", index))
		object_destroy(cmd, entry);
}

void alloc_flow_counter(struct command *cmd)
{
	REQUIRE_CAP(cmd, true, FLOW_CAP, flow_counter);
	if (REQUIRE_CAP(cmd, GET(alloc_flow_counter_in, cmd->in, flow_counter_bulk), CAP,
			flow_counter_bulk_alloc))
		object_new(cmd, sizeof(struct flow_counter));
}

/* Linux asks for a range of counters at once, which may have gaps. */
void query_flow_counter(struct command *cmd)
{
	uint32_t first = GET(query_flow_counter_in, cmd->in, flow_counter_id);
	size_t range = GET(query_flow_counter_in, cmd->in, num_of_counters), count = MAX(range, 1);
	uint8_t *answer = AT(query_flow_counter_out, cmd->out, flow_statistics);

	require_at_most(cmd, "num_of_counters", range,
			BIT(CAP(cmd->nic, log_max_flow_counter_bulk)));
	if (!range)
		object_find(cmd, KIND_FLOW_COUNTER, first);
	if (!require(cmd, answer - cmd->out + count * BYTES(traffic_counter) <= cmd->out_size,
		     VIOLATION_PARAMETER, "the output has no room for the counter"))
		return;
	for (size_t i = 0; i < count; i++, answer += BYTES(traffic_counter)) {
		struct flow_counter *counter =
			object_lookup(cmd->nic, KIND_FLOW_COUNTER, first + i);

		if (!counter)
			continue;
		SET(traffic_counter, answer, packets, counter->traffic.packets);
		SET(traffic_counter, answer, octets, counter->traffic.octets);
		if (GET(query_flow_counter_in, cmd->in, clear))
			counter->traffic = (struct traffic){0};
	}
}
