/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts values of any size in bins that are at most 1/128 of their value wide. */
#ifndef QPMD_LIVE_HISTOGRAM_H
#define QPMD_LIVE_HISTOGRAM_H

#include <math.h>

#include <rte_bitops.h>
#include <rte_common.h>

enum {
	HISTOGRAM_BITS = 7, /* kept below a value's highest */
	HISTOGRAM_BINS = (64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS
};

struct histogram {
	uint64_t count, least, most;
	uint64_t bins[HISTOGRAM_BINS];
};

static inline void histogram_widen(struct histogram *histogram, uint64_t least, uint64_t most,
				   uint64_t count)
{
	histogram->least = histogram->count == 0 ? least : RTE_MIN(histogram->least, least);
	histogram->most = RTE_MAX(histogram->most, most);
	histogram->count += count;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value, uint64_t count)
{
	const unsigned int dropped = rte_fls_u64(value >> (HISTOGRAM_BITS + 1));

	if (count == 0)
		return;
	histogram->bins[(dropped << HISTOGRAM_BITS) + (value >> dropped)] += count;
	histogram_widen(histogram, value, value, count);
}

static inline void histogram_merge(struct histogram *sum, const struct histogram *part)
{
	if (part->count == 0)
		return;
	for (unsigned int bin = 0; bin < HISTOGRAM_BINS; bin++)
		sum->bins[bin] += part->bins[bin];
	histogram_widen(sum, part->least, part->most, part->count);
}

/* A value that this share of all do not exceed: the top of its bin, so never too low. */
static inline uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
	const uint64_t rank = ceil(share * histogram->count);
	unsigned int bin = 0, dropped;

	if (rank == 0)
		return histogram->least;
	for (uint64_t below = histogram->bins[0]; below < rank;)
		below += histogram->bins[++bin];
	dropped = RTE_MAX(bin >> HISTOGRAM_BITS, 1u) - 1;
	return RTE_MIN(((uint64_t)(bin + 1 - (dropped << HISTOGRAM_BITS)) << dropped) - 1,
		       histogram->most);
}

#endif
