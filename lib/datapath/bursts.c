/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/bursts.h"

#include <rte_cpuflags.h>
#include <rte_vect.h>

#include "datapath/ring.h"

static const struct burst_set scalar = {"Scalar", rx_burst_0, tx_burst_0};

const struct burst_set *bursts_in_use = &scalar;

static const struct burst_set *widest(void)
{
	const uint16_t limit = rte_vect_get_max_simd_bitwidth();

#ifdef RTE_ARCH_X86
	static const struct burst_set narrow = {"Vector SSE", rx_burst_1, tx_burst_1};
	static const struct burst_set wide = {"Vector AVX2", rx_burst_2, tx_burst_2};

	if (limit >= RTE_VECT_SIMD_256 && rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) > 0 &&
	    rte_cpu_get_flag_enabled(RTE_CPUFLAG_BMI2) > 0 &&
	    rte_cpu_get_flag_enabled(RTE_CPUFLAG_MOVBE) > 0)
		return &wide;
#else
	static const struct burst_set narrow = {"Vector NEON", rx_burst_1, tx_burst_1};
#endif
	return limit >= RTE_VECT_SIMD_128 ? &narrow : &scalar;
}

void bursts_choose(void)
{
	bursts_in_use = widest();
}
