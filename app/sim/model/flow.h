/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive flow tables, as the commands build them and the packets walk them. */
#pragma once

#include "device.h"

struct flow_table {
	struct object object;
	unsigned level, log_size;
	struct flow_table *miss;
	GTree *groups;       /* by their ranges of indexes */
	GHashTable *classes; /* by mask */
	GHashTable *entries; /* by flow index */
};

/* The groups of a table that have the same mask share one, so a lookup costs a hash per mask. */
struct mask_class {
	struct match mask;
	unsigned headers; /* that a packet needs, as bits of enum header */
	unsigned groups;
	GHashTable *entries; /* from a value to the entries that have it, lowest index first */
};

struct flow_group {
	struct object object;
	struct flow_table *table;
	struct mask_class *class;
	uint32_t first, last;
};

/* Its destinations and counters are the objects that it holds, after its group. */
struct flow_entry {
	struct object object;
	struct flow_group *group;
	bool linked;
	uint32_t index;
	uint32_t flow_tag;
	struct match value;
};

struct flow_counter {
	struct object object;
	struct traffic traffic;
};

GHashTable *match_table_new(void);
struct mask_class *class_join(struct flow_table *table, const struct match *mask);
void class_leave(struct flow_table *table, struct mask_class *class);
const GSList *class_lookup(const struct mask_class *class, const struct match *value);
void entry_link(struct flow_entry *entry);
void entry_unlink(struct flow_entry *entry);
