/* SPDX-License-Identifier: BSD-3-Clause */
/* A lane is 16 bytes at any address. Scalar builds have it too. */
#ifndef QPMD_DATAPATH_LANE_H
#define QPMD_DATAPATH_LANE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>
#include <rte_vect.h>

typedef uint64_t lane __attribute__((vector_size(16), may_alias, aligned(1)));

static __rte_always_inline lane lane_at(const void *base, size_t offset)
{
	return *(const lane *)((const char *)base + offset);
}

/* Whether any of the bits in `mask` is set. */
static __rte_always_inline bool lane_any(lane l, lane mask)
{
#ifdef __SSE4_1__
	return !_mm_testz_si128((__m128i)l, (__m128i)mask);
#else
	return ((l[0] & mask[0]) | (l[1] & mask[1])) != 0;
#endif
}

#endif
