/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/keys.h"

bool key_find(const struct key_table *table, uintptr_t address, uint64_t length,
	      struct key_range *range)
{
	struct key_range best;
	uint32_t generation;

	do {
		generation = rte_seqcount_read_begin(&table->generation);
		best = (struct key_range){0};
		for (uint32_t i = 0; i < table->count; i++)
			if (table->ranges[i].length > best.length &&
			    key_covers(&table->ranges[i], address, length))
				best = table->ranges[i];
	} while (rte_seqcount_read_retry(&table->generation, generation));
	if (best.length != 0)
		*range = best;
	return best.length != 0;
}
