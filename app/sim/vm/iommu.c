/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The model's DMA bypasses QEMU, so it walks the guest's VT-d tables by itself: legacy mode, bus 0,
 * and no cache, so an unmapped page faults at once.
 */
#include "vm.h"

#define ROOT_TABLE_REGISTER 0xfed90020
#define ADDRESS_MASK        0x000ffffffffff000ULL

enum {
	PRESENT = 1 << 0,
	READABLE = 1 << 0,
	WRITABLE = 1 << 1,
	LARGE_PAGE = 1 << 7,
	TRANSLATION_TYPE = 3 << 2,
	PASS_THROUGH = 2 << 2,
	ADDRESS_WIDTH = 7, /* 1 for three levels, 2 for four */
	FUNCTIONS_PER_SLOT = 8,
	PAGE_BITS = 12,
	LEVEL_BITS = 9,
};

static uint64_t entry_at(const struct iommu *iommu, uint64_t table, unsigned index)
{
	const _Atomic uint64_t *entries = transport_memory(iommu->transport, table & ADDRESS_MASK);

	return entries ? entries[index] : 0;
}

bool iommu_translate(struct iommu *iommu, unsigned slot, uint64_t *address, bool write)
{
	/* The kernel sets it once, before any driver runs. */
	if (!iommu->root)
		iommu->root = transport_read_register(iommu->transport, ROOT_TABLE_REGISTER);
	uint64_t contexts = entry_at(iommu, iommu->root, 0);
	unsigned context = 2 * slot * FUNCTIONS_PER_SLOT;
	uint64_t entry = entry_at(iommu, contexts, context);
	unsigned levels = 2 + (entry_at(iommu, contexts, context + 1) & ADDRESS_WIDTH);

	if (!(contexts & entry & PRESENT))
		return false;
	if ((entry & TRANSLATION_TYPE) == PASS_THROUGH)
		return true;
	for (unsigned shift = PAGE_BITS + (levels - 1) * LEVEL_BITS;; shift -= LEVEL_BITS) {
		entry = entry_at(iommu, entry, (*address >> shift) % (1 << LEVEL_BITS));
		if (!(entry & (write ? WRITABLE : READABLE)))
			return false;
		if (shift == PAGE_BITS || entry & LARGE_PAGE) {
			*address = (entry & ADDRESS_MASK) + *address % (1ULL << shift);
			return true;
		}
	}
}
