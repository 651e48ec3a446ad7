/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow table of our own. The NIC searches its entries in the order of their indexes, so each
 * priority gets an equal share of them. Entries with the same mask form groups of adjacent indexes.
 */
#ifndef QPMD_BACKEND_DEVX_TABLE_H
#define QPMD_BACKEND_DEVX_TABLE_H

#include "backend/rule.h"

/*
 * An entry may only lead to a table of a higher level, and only up to level 63 to several
 * destinations. The kernel's tables for such rules lie below these.
 *
 * ASSUMED: DevX can create tables at these levels. To confirm, receive through an RSS context.
 */
enum {
	TABLE_LEVEL_RULES = 63,
	TABLE_LEVEL_TTC = 64
};

struct table_shape {
	uint32_t level, log_size, priorities;
	uint32_t first_group_size; /* each further group of a mask is four times the last */
};

int table_create(struct nic *nic, const struct table_shape *shape, struct table **result);
/* It must be empty. Accepts NULL. */
void table_destroy(struct table *table);
const struct object *table_object(const struct table *table);

int table_add(struct table *table, const struct nic_rule *rule, struct nic_entry *entry);
/* Accepts an entry that is in no table. */
void table_remove(struct nic *nic, struct nic_entry *entry);

#endif
