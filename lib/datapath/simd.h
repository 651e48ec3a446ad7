/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The few vector operations that differ between instruction sets. A vector is LANES lanes of 16
 * bytes, and the bursts give each packet a lane. Arithmetic and logic are the compiler's own, on
 * 64-bit elements. The build sets LANES; with 0 there are no vectors.
 */
#ifndef QPMD_DATAPATH_SIMD_H
#define QPMD_DATAPATH_SIMD_H

#include "datapath/lane.h"

typedef uint8_t lane_bytes __attribute__((vector_size(16)));
typedef uint16_t lane_shorts __attribute__((vector_size(16)));
typedef uint32_t lane_words __attribute__((vector_size(16)));
typedef uint64_t vec __attribute__((vector_size(16 * LANES), may_alias, aligned(1)));
typedef int64_t signed_vec __attribute__((vector_size(16 * LANES)));

/* In a shuffle: make this byte zero. */
#define ZERO 0x80

#define VEC_FN static __rte_always_inline

#if LANES == 2 /* AVX2 */

VEC_FN vec vec_of(const lane lanes[LANES])
{
	return (vec)_mm256_set_m128i((__m128i)lanes[1], (__m128i)lanes[0]);
}

/* The other lane is zero. */
VEC_FN vec vec_first(lane l)
{
	return (vec)_mm256_zextsi128_si256((__m128i)l);
}

VEC_FN vec vec_repeat(lane l)
{
	return (vec)_mm256_broadcastsi128_si256((__m128i)l);
}

VEC_FN lane vec_lane(vec v, int i)
{
	return (lane)(i == 0 ? _mm256_castsi256_si128((__m256i)v)
			     : _mm256_extracti128_si256((__m256i)v, 1));
}

/* Word 1 of each lane comes from that lane's pointer; the rest from `v`. */
VEC_FN vec vec_set_word1(vec v, const void *const words[LANES])
{
	__m256i first = (__m256i)_mm256_broadcast_ss(words[0]);
	__m256i second = (__m256i)_mm256_broadcast_ss(words[1]);

	return (vec)_mm256_blend_epi32(_mm256_blend_epi32((__m256i)v, first, 0x02), second, 0x20);
}

/* Each lane takes the 32-bit words that `words` has bits for from b, and the others from a. */
#define vec_blend(a, b, words) ((vec)_mm256_blend_epi32((__m256i)(a), (__m256i)(b), 0x11 * (words)))

VEC_FN vec vec_shuffle(vec v, lane_bytes order)
{
	return (vec)_mm256_shuffle_epi8((__m256i)v, (__m256i)vec_repeat((lane)order));
}

/* The lesser of each unsigned 16 bits. */
VEC_FN vec vec_min16(vec a, vec b)
{
	return (vec)_mm256_min_epu16((__m256i)a, (__m256i)b);
}

VEC_FN bool vec_any(vec v)
{
	return !_mm256_testz_si256((__m256i)v, (__m256i)v);
}

/* Writes each lane of `low`, then of `high`, at that lane's pointer. */
VEC_FN void vec_scatter(void *const to[LANES], vec low, vec high)
{
	*(vec *)to[0] = (vec)_mm256_inserti128_si256((__m256i)low,
						     _mm256_castsi256_si128((__m256i)high), 1);
	*(vec *)to[1] = (vec)_mm256_permute2x128_si256((__m256i)low, (__m256i)high, 0x31);
}

/* Writes two vectors, in which `same` precedes each element of `v`. */
VEC_FN void vec_store_pairs(void *to, uint64_t same, vec v)
{
	__m256i before = _mm256_set1_epi64x(same),
		spread = _mm256_permute4x64_epi64((__m256i)v, 0xd8);

	((vec *)to)[0] = (vec)_mm256_unpacklo_epi64(before, spread);
	((vec *)to)[1] = (vec)_mm256_unpackhi_epi64(before, spread);
}

#else /* one lane: SSE4 or NEON */

VEC_FN vec vec_of(const lane lanes[LANES])
{
	return lanes[0];
}

VEC_FN vec vec_first(lane l)
{
	return l;
}

VEC_FN vec vec_repeat(lane l)
{
	return l;
}

VEC_FN lane vec_lane(vec v, int i __rte_unused)
{
	return v;
}

VEC_FN vec vec_set_word1(vec v, const void *const words[LANES])
{
	lane_words result = (lane_words)v;

	result[1] = *(const unaligned_uint32_t *)words[0];
	return (vec)result;
}

#define vec_blend(a, b, words)                                                             \
	((vec)__builtin_shufflevector((lane_words)(a), (lane_words)(b), (words)&1 ? 4 : 0, \
				      (words)&2 ? 5 : 1, (words)&4 ? 6 : 2, (words)&8 ? 7 : 3))

VEC_FN vec vec_shuffle(vec v, lane_bytes order)
{
#ifdef RTE_ARCH_ARM64
	return (vec)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)order);
#else
	return (vec)_mm_shuffle_epi8((__m128i)v, (__m128i)order);
#endif
}

VEC_FN vec vec_min16(vec a, vec b)
{
#ifdef RTE_ARCH_ARM64
	return (vec)vminq_u16((uint16x8_t)a, (uint16x8_t)b);
#else
	return (vec)_mm_min_epu16((__m128i)a, (__m128i)b);
#endif
}

VEC_FN bool vec_any(vec v)
{
	return lane_any(v, v);
}

VEC_FN void vec_scatter(void *const to[LANES], vec low, vec high)
{
	((vec *)to[0])[0] = low;
	((vec *)to[0])[1] = high;
}

VEC_FN void vec_store_pairs(void *to, uint64_t same, vec v)
{
	((vec *)to)[0] = (vec){same, v[0]};
	((vec *)to)[1] = (vec){same, v[1]};
}

#endif

/* Writes each lane `stride` bytes after the one before. */
VEC_FN void vec_store_apart(void *to, const size_t stride, vec v)
{
	if (stride == sizeof(lane)) {
		*(vec *)to = v;
		return;
	}
	for (int i = 0; i < LANES; i++)
		*(lane *)RTE_PTR_ADD(to, i * stride) = vec_lane(v, i);
}

/* The sum over all lanes of their 64-bit element `half`. */
VEC_FN uint64_t vec_sum(vec v, int half)
{
	lane sum = {0};

	for (int i = 0; i < LANES; i++)
		sum += vec_lane(v, i);
	return sum[half];
}

#endif
