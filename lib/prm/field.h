/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Firmware commands are strings of big-endian 32-bit words. The programmer's reference manual
 * (PRM) places a field by its offset from the first, most significant bit, and by its width.
 *
 * A lower-case name in these headers is a field of Linux's mlx5_ifc.h, behind a prefix for its
 * structure: `tirc_self_lb_block` is `self_lb_block` in `struct mlx5_ifc_tirc_bits`. A test checks
 * each one against that file. The few that are not there have rdma-core's names, or DPDK's.
 */
#ifndef QPMD_PRM_FIELD_H
#define QPMD_PRM_FIELD_H

#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>

/* A field of up to 32 bits lies within one word; one of 64 fills two. */
#define PRM_FIELD(bit, width) ((bit) << 8 | (width))
#define PRM_WIDTH(field)      ((field)&0xff)
/* Where a nested structure or a byte string starts, or where a structure ends. */
#define PRM_BYTE(bit) ((bit) / 8)

static inline uint64_t prm_get(const uint8_t *base, unsigned int field)
{
	unsigned int bit = field >> 8, width = PRM_WIDTH(field);
	rte_be32_t words[2] = {0};

	memcpy(words, base + bit / 32 * 4, width == 64 ? 8 : 4);
	if (width == 64)
		return (uint64_t)rte_be_to_cpu_32(words[0]) << 32 | rte_be_to_cpu_32(words[1]);
	return rte_be_to_cpu_32(words[0]) >> (32 - bit % 32 - width) & ((1ull << width) - 1);
}

/* Sets bits and clears none. Bits of the value that do not fit are left out. */
static inline void prm_set(uint8_t *base, unsigned int field, uint64_t value)
{
	unsigned int bit = field >> 8, width = PRM_WIDTH(field);

	for (unsigned int i = 0; i < width && value >> i != 0; i++) {
		unsigned int at = bit + width - 1 - i;

		base[at / 8] |= (value >> i & 1) << (7 - at % 8);
	}
}

#endif
