/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of memory that the NIC may touch, as the bursts read it: without a lock. */
#ifndef QPMD_DATAPATH_KEYS_H
#define QPMD_DATAPATH_KEYS_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_seqcount.h>

enum {
	KEY_TABLE_SIZE = 512
};

struct key_range {
	uintptr_t start;
	uint64_t length;
	uint32_t key;
	uint32_t send_key; /* the same, unless send queues have a context of their own */
};

/* Ranges may overlap. */
struct key_table {
	rte_seqcount_t generation; /* a copy of a range holds while this stands still */
	uint32_t count;
	struct key_range ranges[KEY_TABLE_SIZE];
};

static inline bool key_covers(const struct key_range *range, uintptr_t address, uint64_t length)
{
	return length <= range->length && address - range->start <= range->length - length;
}

/* Copies out the widest range that covers the bytes. Leaves `range` alone if there is none. */
bool key_find(const struct key_table *table, uintptr_t address, uint64_t length,
	      struct key_range *range);

#endif
