/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow table of our own. The NIC searches its entries in the order of their indexes, so each
 * priority gets an equal share of them. Entries with the same mask form flow groups, each of
 * adjacent indexes.
 */
#ifndef QPMD_BACKEND_DEVX_TABLE_H
#define QPMD_BACKEND_DEVX_TABLE_H

#include "backend/rule.h"

/*
 * An entry may only lead to a table of a higher level, and only up to level 63 to several
 * destinations. So the kernel's tables come first, then our table for group 0, then one level for
 * each further group of flows, and last the TTC tables.
 *
 * ASSUMED: DevX can create tables at these levels. To confirm, receive through an RSS context.
 */
enum {
	TABLE_LEVEL_RULES = 63
};

static inline uint32_t table_level_ttc(const struct nic *nic)
{
	return TABLE_LEVEL_RULES + nic_caps(nic)->max_group + 1;
}

struct table_shape {
	uint32_t level, log_size, priorities;
};

int table_create(struct nic *nic, const struct table_shape *shape, struct table **result);
/* It must be empty. Accepts NULL. */
void table_destroy(struct table *table);
const struct object *table_object(const struct table *table);

int table_add(struct table *table, const struct nic_rule *rule, struct nic_entry *entry);
/* Accepts an entry that is in no table. */
void table_remove(struct nic *nic, struct nic_entry *entry);

#endif
