/* SPDX-License-Identifier: BSD-3-Clause */
/* The index over a flow table's entries, and a packet's walk through the tables. */
#include "flow.h"
#include "packet.h"

static guint hash_match(const void *key)
{
	const struct match *match = key;
	uint64_t hash = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(match->words); i++)
		hash = (hash ^ hash >> 32 ^ match->words[i]) * 0x9e3779b97f4a7c15;
	return hash >> 32;
}

static gboolean same_match(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct match));
}

GHashTable *match_table_new(void)
{
	return g_hash_table_new(hash_match, same_match);
}

struct mask_class *class_join(struct flow_table *table, const struct match *mask)
{
	struct mask_class *class = g_hash_table_lookup(table->classes, mask);

	if (!class) {
		class = g_new(struct mask_class, 1);
		*class = (struct mask_class){*mask, match_headers_needed(mask), 0,
					     match_table_new()};
		g_hash_table_insert(table->classes, &class->mask, class);
	}
	class->groups++;
	return class;
}

void class_leave(struct flow_table *table, struct mask_class *class)
{
	if (--class->groups)
		return;
	g_hash_table_remove(table->classes, &class->mask);
	g_hash_table_unref(class->entries);
	g_free(class);
}

const GSList *class_lookup(const struct mask_class *class, const struct match *value)
{
	return g_hash_table_lookup(class->entries, value);
}

static int by_index(const void *a, const void *b)
{
	return (int)((const struct flow_entry *)a)->index -
	       (int)((const struct flow_entry *)b)->index;
}

static GSList *take_peers(const struct flow_entry *entry)
{
	void *peers = NULL;

	g_hash_table_steal_extended(entry->group->class->entries, &entry->value, NULL, &peers);
	return peers;
}

static void put_peers(struct mask_class *class, GSList *peers)
{
	if (peers)
		g_hash_table_insert(class->entries, &((struct flow_entry *)peers->data)->value,
				    peers);
}

void entry_link(struct flow_entry *entry)
{
	put_peers(entry->group->class, g_slist_insert_sorted(take_peers(entry), entry, by_index));
	g_hash_table_insert(entry->group->table->entries, GUINT_TO_POINTER(entry->index), entry);
	entry->linked = true;
}

void entry_unlink(struct flow_entry *entry)
{
	put_peers(entry->group->class, g_slist_remove(take_peers(entry), entry));
	g_hash_table_remove(entry->group->table->entries, GUINT_TO_POINTER(entry->index));
	entry->linked = false;
}

/* Of the entries that match, the one with the lowest index wins. */
static const struct flow_entry *look_up(const struct flow_table *table, const struct match *headers,
					unsigned present)
{
	const struct flow_entry *best = NULL;
	const struct mask_class *class;
	GHashTableIter classes;

	g_hash_table_iter_init(&classes, table->classes);
	while (g_hash_table_iter_next(&classes, NULL, (void **)&class)) {
		struct match value;

		if (class->headers & ~present)
			continue;
		for (size_t word = 0; word < G_N_ELEMENTS(value.words); word++)
			value.words[word] = headers->words[word] & class->mask.words[word];
		const GSList *found = class_lookup(class, &value);

		if (found && (!best || by_index(found->data, best) < 0))
			best = found->data;
	}
	return best;
}

/* Notes an entry's effects, and adds the tables that it forwards to. */
static void apply(const struct flow_entry *entry, struct verdict *verdict,
		  const struct flow_table **tables, unsigned *table_count)
{
	bool forwarded = false;

	if (entry->flow_tag)
		verdict->flow_tag = entry->flow_tag;
	for (unsigned i = 0; i < entry->object.held->len; i++) {
		struct object *target = entry->object.held->pdata[i];

		forwarded |= target->kind == KIND_FLOW_TABLE;
		if (target->kind == KIND_TIR && verdict->tir_count < MAX_TARGETS)
			verdict->tirs[verdict->tir_count++] = (struct tir *)target;
		else if (target->kind == KIND_FLOW_TABLE && *table_count < MAX_TARGETS)
			tables[(*table_count)++] = (struct flow_table *)target;
		else if (target->kind == KIND_FLOW_COUNTER && verdict->counter_count < MAX_TARGETS)
			verdict->counters[verdict->counter_count++] =
				&((struct flow_counter *)target)->traffic;
	}
	verdict->matched |= !forwarded || verdict->tir_count;
}

/* Every step leads to a higher level, so the walk ends. */
void steer(const struct nic *nic, const struct flow_table *root, const struct packet *packet,
	   struct verdict *verdict)
{
	const struct flow_table *tables[MAX_TARGETS];
	unsigned table_count = 0;
	struct match headers;

	verdict->matched = false;
	verdict->flow_tag = verdict->tir_count = verdict->counter_count = 0;
	unsigned present = match_packet(&headers, packet);

	tables[table_count++] = root;
	while (table_count) {
		const struct flow_entry *entry = NULL;

		for (const struct flow_table *table = tables[--table_count]; table && !entry;
		     table = table->miss)
			if (table->level <= LAST_LOW_LEVEL || !has_quirk(nic, QUIRK_LOW_TABLES))
				entry = look_up(table, &headers, present);
		if (entry)
			apply(entry, verdict, tables, &table_count);
		if (has_quirk(nic, QUIRK_ONE_TABLE))
			table_count = MIN(table_count, 1);
	}
}
