/* SPDX-License-Identifier: BSD-3-Clause */
/* Random frames with tags, options, extension headers, fragments and tunnels, from rte_rand(). */
#ifndef QPMD_TEST_RANDOM_FRAME_H
#define QPMD_TEST_RANDOM_FRAME_H

#include <stdbool.h>

#include <rte_common.h>
#include <rte_random.h>

enum {
	FRAME_SIZE = 288
};

#define PICK(...)                                                \
	({                                                       \
		static const uint16_t choices[] = {__VA_ARGS__}; \
		choices[rte_rand_max(RTE_DIM(choices))];         \
	})

static inline bool one_in(unsigned int n)
{
	return rte_rand_max(n) == 0;
}

void random_frame(uint8_t frame[FRAME_SIZE], uint32_t serial);

#endif
