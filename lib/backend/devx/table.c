/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/devx/table.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "backend/command.h"
#include "prm/steering.h"

/* The NIC searches the flow groups one by one, so those of a mask grow quickly. */
enum {
	FIRST_GROUP_SIZE = 4,
	GROWTH = 8,
	MANY_MASKS = 1024 /* from here on, a new mask gets room for only one rule at first */
};

/* The flow groups that have one priority and mask. */
struct mask_class {
	struct class_key {
		uint32_t priority;
		uint8_t mask[MATCH_SIZE];
	} key;
	LIST_HEAD(, group) with_room;
	uint32_t groups, next_size;
};

struct group {
	TAILQ_ENTRY(group) link;
	LIST_ENTRY(group) room_link;
	struct table *table;
	struct mask_class *class;
	struct object object;
	uint32_t first, size;
	uint32_t used, freed_count;
	uint32_t freed[]; /* a stack of the unused indexes that lie below a used one, or once did */
};

/* The indexes of one priority. */
struct share {
	TAILQ_HEAD(, group) groups; /* by index */
	struct group *newest;       /* or NULL */
};

struct table {
	struct nic *nic;
	struct object object;
	uint32_t share_size, class_count;
	void *classes; /* a tsearch() tree */
	struct share shares[];
};

int table_create(struct nic *nic, const struct table_shape *shape, struct table **result)
{
	struct table *table = calloc(1, sizeof(*table) + shape->priorities * sizeof(struct share));
	uint8_t in[FT_IN_SIZE] = {0};
	int err;

	if (table == NULL)
		return error_from_system(ENOMEM, "create a flow table");
	table->nic = nic;
	table->share_size = (1u << shape->log_size) / shape->priorities;
	for (uint32_t priority = 0; priority < shape->priorities; priority++)
		TAILQ_INIT(&table->shares[priority].groups);
	prm_set(in, create_ft_in_level, shape->level);
	prm_set(in, create_ft_in_log_size, shape->log_size);
	err = command_create(nic,
			     (struct command){MLX5_CMD_OP_CREATE_FLOW_TABLE, "create a flow table",
					      COMMAND_IN(in)},
			     &table->object);
	if (err != 0) {
		free(table);
		return err;
	}
	*result = table;
	return 0;
}

void table_destroy(struct table *table)
{
	if (table != NULL)
		command_destroy(table->nic, &table->object);
	free(table);
}

const struct object *table_object(const struct table *table)
{
	return &table->object;
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct class_key));
}

static struct mask_class *find_class(struct table *table, const struct class_key *key)
{
	struct mask_class *class, **found = tfind(key, &table->classes, compare);

	if (found != NULL)
		return *found;
	class = malloc(sizeof(*class));
	if (class == NULL)
		return NULL;
	*class = (struct mask_class){
		*key, .next_size = table->class_count < MANY_MASKS ? FIRST_GROUP_SIZE : 1};
	if (tsearch(class, &table->classes, compare) != NULL) {
		table->class_count++;
		return class;
	}
	free(class);
	return NULL;
}

static void drop_class_if_empty(struct table *table, struct mask_class *class)
{
	if (class->groups != 0)
		return;
	tdelete(class, &table->classes, compare);
	table->class_count--;
	free(class);
}

/* Free indexes behind a flow group, or at the start of a share if `after` is NULL. */
struct gap {
	struct group *after;
	uint32_t first, size;
};

static struct gap gap_after(const struct table *table, uint32_t priority, struct group *after)
{
	const struct group *next = after != NULL ? TAILQ_NEXT(after, link)
						 : TAILQ_FIRST(&table->shares[priority].groups);
	const uint32_t start = priority * table->share_size,
		       first = after != NULL ? after->first + after->size : start;

	return (struct gap){after, first,
			    (next != NULL ? next->first : start + table->share_size) - first};
}

/* The gap behind the newest flow group if that is wide enough, and otherwise the widest. */
static struct gap find_gap(const struct table *table, uint32_t priority, uint32_t wanted)
{
	const struct share *share = &table->shares[priority];
	struct gap widest = gap_after(table, priority, share->newest);
	struct group *group;

	if (widest.size >= wanted)
		return widest;
	widest = gap_after(table, priority, NULL);
	TAILQ_FOREACH(group, &share->groups, link)
		if (gap_after(table, priority, group).size > widest.size)
			widest = gap_after(table, priority, group);
	return widest;
}

static void link_group(struct group *group, struct group *after)
{
	struct mask_class *class = group->class;
	struct share *share = &group->table->shares[class->key.priority];
	/* One mask must leave room for the others. */
	const uint32_t largest =
		RTE_MAX(group->table->share_size / GROWTH, (uint32_t)FIRST_GROUP_SIZE);

	if (after != NULL)
		TAILQ_INSERT_AFTER(&share->groups, after, group, link);
	else
		TAILQ_INSERT_HEAD(&share->groups, group, link);
	share->newest = group;
	LIST_INSERT_HEAD(&class->with_room, group, room_link);
	class->groups++;
	class->next_size = RTE_MIN(class->next_size * GROWTH, largest);
}

static int create_group(struct table *table, struct mask_class *class, unsigned int criteria)
{
	const struct gap gap = find_gap(table, class->key.priority, class->next_size);
	const uint32_t size = RTE_MIN(gap.size, class->next_size);
	uint8_t in[GROUP_IN_SIZE] = {0};
	struct group *group;
	int err;

	if (size == 0)
		return FAIL(
			ENOSPC,
			"the card's flow table has only %u entries for each priority: use fewer "
			"rules or masks, or spread them over priorities and groups",
			table->share_size);
	group = malloc(sizeof(*group) + size * sizeof(group->freed[0]));
	if (group == NULL)
		return error_from_system(ENOMEM, "create a flow group");
	*group = (struct group){.table = table, .class = class, .first = gap.first, .size = size};

	prm_set(in, fte_in_table_id, table->object.number);
	prm_set(in, group_in_start_flow_index, group->first);
	prm_set(in, group_in_end_flow_index, group->first + group->size - 1);
	prm_set(in, group_in_match_criteria_enable, criteria);
	memcpy(in + group_in_match_criteria, class->key.mask, MATCH_SIZE);
	err = command_create(table->nic,
			     (struct command){MLX5_CMD_OP_CREATE_FLOW_GROUP, "create a flow group",
					      COMMAND_IN(in)},
			     &group->object);
	if (err != 0)
		free(group);
	else
		link_group(group, gap.after);
	return err;
}

static void destroy_group(struct group *group)
{
	struct share *share = &group->table->shares[group->class->key.priority];

	command_destroy(group->table->nic, &group->object);
	if (share->newest == group)
		share->newest = NULL;
	TAILQ_REMOVE(&share->groups, group, link);
	LIST_REMOVE(group, room_link);
	group->class->groups--;
	drop_class_if_empty(group->table, group->class);
	free(group);
}

static void take_index(struct group *group, struct nic_entry *entry)
{
	entry->group = group;
	entry->index = group->freed_count != 0 ? group->freed[--group->freed_count]
					       : group->first + group->used;
	if (++group->used == group->size)
		LIST_REMOVE(group, room_link);
}

enum {
	FTE_MAX_SIZE = fte_in_destination + (QPMD_MAX_LISTENERS + 1) * FTE_ITEM_SIZE
};

static struct command encode_entry(const struct nic_rule *rule, const struct nic_entry *entry,
				   uint8_t in[FTE_MAX_SIZE])
{
	const struct object *to = rule->to.tir != NULL ? rule->to.tir : rule->to.table;
	const struct table *table = entry->group->table;
	uint8_t *item = in + fte_in_destination, mask[MATCH_SIZE] = {0};

	prm_set(in, fte_in_table_id, table->object.number);
	prm_set(in, fte_in_flow_index, entry->index);
	prm_set(in, fte_in_group_id, entry->group->object.number);
	prm_set(in, fte_in_flow_tag, rule->tag);
	prm_set(in, fte_in_action,
		to != NULL ? MLX5_FLOW_CONTEXT_ACTION_FWD_DEST : MLX5_FLOW_CONTEXT_ACTION_DROP);
	rule_encode(table->nic, rule->match, mask, in + fte_in_match_value);
	for (unsigned int i = 0; to != NULL && i <= rule->copy_count; i++, item += FTE_ITEM_SIZE) {
		prm_set(item, dest_destination_type,
			to == rule->to.tir ? MLX5_FLOW_DESTINATION_TYPE_TIR
					   : MLX5_FLOW_DESTINATION_TYPE_FLOW_TABLE);
		prm_set(item, dest_destination_id, (i == 0 ? to : rule->copies[i - 1])->number);
	}
	prm_set(in, fte_in_destination_list_size, (item - in - fte_in_destination) / FTE_ITEM_SIZE);
	if (rule->counter != NULL) {
		prm_set(in, fte_in_action, MLX5_FLOW_CONTEXT_ACTION_COUNT);
		prm_set(in, fte_in_flow_counter_list_size, 1);
		prm_set(item, counter_list_flow_counter_id, rule->counter->number);
		item += FTE_ITEM_SIZE;
	}
	return (struct command){MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, "set a flow table entry",
				.in = in, .in_size = item - in};
}

int table_add(struct table *table, const struct nic_rule *rule, struct nic_entry *entry)
{
	uint8_t value[MATCH_SIZE] = {0}, in[FTE_MAX_SIZE] = {0};
	struct class_key key = {rule->match->priority};
	const unsigned int criteria = rule_encode(table->nic, rule->match, key.mask, value);
	struct mask_class *class = find_class(table, &key);
	int err;

	if (class == NULL)
		return error_from_system(ENOMEM, "create a flow group");
	err = LIST_EMPTY(&class->with_room) ? create_group(table, class, criteria) : 0;
	if (err != 0) {
		drop_class_if_empty(table, class);
		return err;
	}
	take_index(LIST_FIRST(&class->with_room), entry);
	err = command_create(table->nic, encode_entry(rule, entry, in), &entry->object);
	if (err != 0)
		table_remove(table->nic, entry);
	return err;
}

int nic_redirect_rule(const struct nic_rule *rule, struct nic_entry *entry)
{
	uint8_t in[FTE_MAX_SIZE] = {0};

	prm_set(in, mbox_in_op_mod, FTE_OP_MODIFY);
	prm_set(in, fte_in_modify_enable_mask, FTE_MODIFY_DESTINATIONS);
	return command_modify(entry->group->table->nic, encode_entry(rule, entry, in),
			      &entry->object);
}

void table_remove(struct nic *nic, struct nic_entry *entry)
{
	struct group *group = entry->group;

	if (group == NULL)
		return;
	command_destroy(nic, &entry->object);
	entry->group = NULL;
	group->freed[group->freed_count++] = entry->index;
	if (group->used-- == group->size)
		LIST_INSERT_HEAD(&group->class->with_room, group, room_link);
	if (group->used == 0)
		destroy_group(group);
}
