/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The per-packet work of the bursts, in vector code. Each packet gets one 16-byte lane of a vector.
 * Each function handles as many whole vectors as it can, and returns how many packets that was. Its
 * caller's scalar loop then handles the rest, which in a scalar build is all of them.
 */
#ifndef QPMD_DATAPATH_VECTOR_H
#define QPMD_DATAPATH_VECTOR_H

#include "datapath/rx/ring.h"
#include "datapath/tx/ring.h"

#if LANES == 0

#define vector_copy(...)            0
#define vector_fill_from_cqes(...)  0
#define vector_fill_minis(...)      0
#define vector_fill_from_array(...) 0
#define vector_post(...)            0
#define vector_write_dsegs(...)     0
#define vector_reusable(...)        0

/* The scalar forms of what fills one mbuf at a time. */
struct mbuf_writer {
	struct rx_template template;
	uint32_t max_length, bytes;
};

static __rte_always_inline struct mbuf_writer mbuf_writer_of(const struct rx_ring *ring)
{
	return (struct mbuf_writer){ring->template, ring->max_length};
}

static __rte_always_inline uint32_t filled_bytes(const struct mbuf_writer *with)
{
	return with->bytes;
}

static __rte_always_inline void fill_one(struct mbuf_writer *with, struct rte_mbuf *mbuf,
					 const struct rx_ptype *ptype, rte_be32_t length,
					 rte_be32_t hash)
{
	with->bytes +=
		rx_fill(mbuf, rx_fields_of(with->template, ptype), with->max_length, length, hash);
}

#else

#include "datapath/simd.h"

/* The three lanes of an mbuf that the bursts use. */
enum {
	MBUF_ADDRESS = 0, /* buf_addr */
	MBUF_REARM = 16,  /* data_off, refcnt, nb_segs, port, ol_flags */
	MBUF_FIELDS = 32, /* packet_type, pkt_len, data_len, vlan_tci, hash.rss */
	GROUP = 8,        /* packets between loop tests */
};
static_assert(offsetof(struct rte_mbuf, buf_addr) == MBUF_ADDRESS &&
		      offsetof(struct rte_mbuf, data_off) == MBUF_REARM &&
		      offsetof(struct rte_mbuf, nb_segs) == MBUF_REARM + 4 &&
		      offsetof(struct rte_mbuf, ol_flags) == MBUF_REARM + 8 &&
		      offsetof(struct rte_mbuf, packet_type) == MBUF_FIELDS &&
		      offsetof(struct rte_mbuf, pkt_len) == MBUF_FIELDS + 4 &&
		      offsetof(struct rte_mbuf, data_len) == MBUF_FIELDS + 8 &&
		      offsetof(struct rte_mbuf, hash) == MBUF_FIELDS + 12,
	      "the shuffles below spell out this layout");

#define UNROLLED _Pragma("GCC unroll 8")

VEC_FN vec mbuf_lanes(struct rte_mbuf *const *mbufs, size_t offset)
{
	lane lanes[LANES];

	UNROLLED for (int i = 0; i < LANES; i++) lanes[i] = lane_at(mbufs[i], offset);
	return vec_of(lanes);
}

VEC_FN vec cqe_lanes(const struct cqe *cqes, size_t offset)
{
	lane lanes[LANES];

	UNROLLED for (int i = 0; i < LANES; i++) lanes[i] = lane_at(&cqes[i], offset);
	return vec_of(lanes);
}

/* The lanes are those of every `step`th mbuf. */
VEC_FN void mbuf_fill(struct rte_mbuf *const *mbufs, size_t step, vec rearm, vec fields)
{
	void *to[LANES];

	UNROLLED for (size_t i = 0; i < LANES; i++) to[i] =
		RTE_PTR_ADD(mbufs[i * step], MBUF_REARM);
	vec_scatter(to, rearm, fields);
}

/* For vec_min16(): the ring's `max_length` where `others` has zeros, and no limit elsewhere. */
VEC_FN vec length_limit(const struct rx_ring *ring, lane others)
{
	return vec_repeat((lane)((lane_shorts)others | ring->max_length));
}

VEC_FN void copy_block(struct rte_mbuf **to, struct rte_mbuf *const *from, const size_t count)
{
	UNROLLED for (size_t i = 0; i < count; i += 2 * LANES) * (vec *)&to[i] =
		*(const vec *)&from[i];
}

/* Does all of them or none: its last block overlaps the one before. */
VEC_FN size_t vector_copy(struct rte_mbuf **to, struct rte_mbuf *const *from, size_t count)
{
	const size_t wide = 2 * GROUP, narrow = 2 * LANES;

	if (count >= wide) {
		for (size_t i = 0; i + wide < count; i += wide)
			copy_block(to + i, from + i, wide);
		copy_block(to + count - wide, from + count - wide, wide);
	} else if (count >= narrow) {
		for (size_t i = 0; i + narrow < count; i += narrow)
			copy_block(to + i, from + i, narrow);
		copy_block(to + count - narrow, from + count - narrow, narrow);
	}
	return count >= narrow ? count : 0;
}

/* What turns packets' {hash, struct rx_ptype, unused, length} into their mbufs' two lanes. */
struct mbuf_writer {
	vec template, most;
	vec sum; /* of the second lanes so far */
};

VEC_FN struct mbuf_writer mbuf_writer_of(const struct rx_ring *ring)
{
	return (struct mbuf_writer){vec_repeat(lane_at(&ring->template, 0)),
				    length_limit(ring, (lane){UINT32_MAX, ~(uint64_t)UINT16_MAX})};
}

VEC_FN vec rearm_from(const struct mbuf_writer *with, vec all)
{
	const lane_bytes to_rearm = {ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO,
				     4,    5,    ZERO, ZERO, ZERO, ZERO, ZERO, ZERO};

	return with->template | vec_shuffle(all, to_rearm);
}

VEC_FN vec fields_from(struct mbuf_writer *with, vec all)
{
	const lane_bytes to_fields = {6,  7,  ZERO, ZERO, 15, 14, ZERO, ZERO,
				      15, 14, ZERO, ZERO, 3,  2,  1,    0};
	const vec fields = vec_min16(vec_shuffle(all, to_fields), with->most);

	with->sum += fields;
	return fields;
}

/* The sum of the lengths. Packet types are too small to carry into them. */
VEC_FN uint32_t filled_bytes(const struct mbuf_writer *with)
{
	return vec_sum(with->sum, 0) >> 32;
}

/* Fills one mbuf, from the first lane. The others are zero. */
VEC_FN void fill_one(struct mbuf_writer *with, struct rte_mbuf *mbuf, const struct rx_ptype *ptype,
		     rte_be32_t length, rte_be32_t hash)
{
	const vec all =
		vec_first((lane)(lane_words){hash, *(const unaligned_uint32_t *)ptype, 0, length});
	lane *to = RTE_PTR_ADD(mbuf, MBUF_REARM);

	to[0] = vec_lane(rearm_from(with, all), 0);
	to[1] = vec_lane(fields_from(with, all), 0);
}

VEC_FN void fill_from_cqes_step(struct mbuf_writer *with, struct rte_mbuf *const *mbufs,
				const struct cqe *cqes)
{
	vec all = vec_blend(cqe_lanes(cqes, offsetof(struct cqe, rx_hash_res)),
			    cqe_lanes(cqes, offsetof(struct cqe, byte_cnt) - 12), 0x8);
	const void *ptypes[LANES];

	UNROLLED for (int i = 0; i < LANES; i++) ptypes[i] = rx_ptype_of(&cqes[i]);
	all = vec_set_word1(all, ptypes);
	mbuf_fill(mbufs, 1, rearm_from(with, all), fields_from(with, all));
}

VEC_FN size_t vector_fill_from_cqes(const struct rx_ring *ring, struct rte_mbuf *const *mbufs,
				    const struct cqe *cqes, size_t count, uint32_t *bytes)
{
	struct mbuf_writer with = mbuf_writer_of(ring);
	size_t i = 0;

	for (; i + GROUP <= count; i += GROUP)
		UNROLLED for (size_t j = 0; j < GROUP; j += LANES)
			fill_from_cqes_step(&with, mbufs + i + j, cqes + i + j);
	for (; i + LANES <= count; i += LANES)
		fill_from_cqes_step(&with, mbufs + i, cqes + i);
	*bytes += filled_bytes(&with);
	return i;
}

/* What fill_minis_step() needs, made once for each session. */
struct session {
	vec rearm, type, most;
};

VEC_FN struct session session_of(const struct rx_ring *ring)
{
	const uint64_t type = (uint64_t)ring->session_ptype.packet_type << 16,
		       not_length = ~(uint64_t)UINT16_MAX;

	return (struct session){
		vec_repeat(lane_at(&ring->template, 0) | (lane){0, ring->session_ptype.flags}),
		vec_repeat((lane){type, type}),
		length_limit(ring, (lane){not_length, not_length}),
	};
}

/* Two packets a lane. Returns their lengths, in the low half of each 64 bits. */
VEC_FN vec fill_minis_step(const struct session *with, struct rte_mbuf *const *mbufs,
			   const struct mini_cqe *minis)
{
	/* To two of {length, room for the packet type, hash}, and from each of those. */
	const lane_bytes swap = {7, 6, ZERO, ZERO, 3, 2, 1, 0, 15, 14, ZERO, ZERO, 11, 10, 9, 8};
	const lane_bytes first = {2, 3, ZERO, ZERO, 0, 1, ZERO, ZERO, 0, 1, ZERO, ZERO, 4, 5, 6, 7};
	const lane_bytes second = first + 8;
	const vec own = vec_min16(vec_shuffle(*(const vec *)minis, swap), with->most);

	mbuf_fill(mbufs, 2, with->rearm, vec_shuffle(own | with->type, first));
	mbuf_fill(mbufs + 1, 2, with->rearm, vec_shuffle(own | with->type, second));
	return own;
}

VEC_FN vec fill_minis_group(const struct session *with, struct rte_mbuf *const *mbufs,
			    const struct mini_cqe *minis, struct cqe *slots, const size_t count)
{
	vec sum = {0};

	UNROLLED for (size_t i = 0; i < count; i += 2 * LANES) sum +=
		fill_minis_step(with, mbufs + i, minis + i);
	UNROLLED for (size_t i = 0; i < count; i++) slots[i].op_own = OP_OWN_INVALID;
	return sum;
}

/* Fills packets from whole and half slots of a session's mini-CQEs, and invalidates theirs. */
VEC_FN size_t vector_fill_minis(const struct rx_ring *ring, struct rte_mbuf *const *mbufs,
				struct cqe *title, size_t count, uint32_t *bytes)
{
	const size_t whole = MINI_CQES_PER_SLOT, half = whole / 2;
	const struct session with = session_of(ring);
	const struct mini_cqe *minis = (const void *)(title + 1);
	struct cqe *slots = title;
	vec sum = {0};

	for (size_t left = count / whole; left != 0; left--) {
		sum += fill_minis_group(&with, mbufs, minis, slots, whole);
		mbufs += whole;
		slots += whole;
		minis = (const void *)slots;
	}
	if (count & half)
		sum += fill_minis_group(&with, mbufs, minis, slots, half);
	*bytes += (uint32_t)(vec_sum(sum, 0) + vec_sum(sum, 1));
	return RTE_ALIGN_FLOOR(count, half);
}

/* Fills packets from mini-CQEs that were copied out of the CQ. */
VEC_FN size_t vector_fill_from_array(const struct rx_ring *ring, struct rte_mbuf *const *mbufs,
				     const struct mini_cqe *minis, size_t count)
{
	const struct session with = session_of(ring);
	size_t i = 0;

	for (; i + 2 * LANES <= count; i += 2 * LANES)
		fill_minis_step(&with, mbufs + i, minis + i);
	return i;
}

/* Stores fresh mbufs in `slots` and points WQEs at them, without reading the mbufs. */
VEC_FN size_t vector_post(const struct rx_ring *ring, struct rte_mbuf **slots,
			  struct mlx5_wqe_data_seg *wqes, struct rte_mbuf *const *fresh,
			  size_t count)
{
	const lane_bytes swap = {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8};
	const uint64_t byte_count_and_lkey = ring->byte_count_and_lkey,
		       data_offset = ring->data_offset;
	size_t i = 0;

	for (; i + 2 * GROUP <= count; i += 2 * GROUP)
		UNROLLED for (size_t j = i; j < i + 2 * GROUP; j += 2 * LANES)
		{
			vec pointers = *(const vec *)&fresh[j];

			*(vec *)&slots[j] = pointers;
			vec_store_pairs(&wqes[j], byte_count_and_lkey,
					vec_shuffle(pointers + data_offset, swap));
		}
	return i;
}

/* What write_dsegs_step() needs, made once for each batch. */
struct dseg_writer {
	vec bias, limit, lkey, care;
	vec other_bias, other_limit, other_lkey;
	const struct batch_key *key;
	bool tests_flags;
};

/* The top 16 flags stay in place. The next 8, which name a tunnel, go above the length. */
VEC_FN uint64_t flags_in_lane(uint64_t flags)
{
	return (flags & UINT64_MAX << 48) | (flags >> 16 & 0xff000000);
}

/*
 * Writes data segments. Adds the lengths to `sum`, and sets bits in `bad` if a packet does not fit.
 */
VEC_FN void write_dsegs_step(const struct dseg_writer *with, struct mlx5_wqe_data_seg *dsegs,
			     struct rte_mbuf *const *packets, vec *sum, vec *bad)
{
	/* To {data_off, 0, data_len, nb_segs}, with flags as flags_in_lane() places them. */
	const lane_bytes with_flags = {0, 1, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO,
				       8, 9, ZERO, 13,   4,    5,    14,   15};
	const lane_bytes without = {0, 1, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO,
				    8, 9, ZERO, ZERO, 4,    5,    ZERO, ZERO};
	const lane_bytes to_dseg = {11, 10, 9, 8, 15, 14, 13, 12, 7, 6, 5, 4, 3, 2, 1, 0};
	const uint64_t skip = with->key->skip;
	vec own = vec_shuffle(
		vec_blend(mbuf_lanes(packets, MBUF_REARM), mbuf_lanes(packets, MBUF_FIELDS), 0x4),
		with->tests_flags ? with_flags : without);
	const lane_bytes address_to_lkey = {ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO,
					    0,    1,    2,    3,    4,    5,    6,    7};
	vec dseg, misfit;

	if (with->tests_flags)
		own &= with->care;
	/* A chain, or other flags than expected, spoil the lkey or the length, and so fail. */
	dseg = own + vec_blend(mbuf_lanes(packets, MBUF_ADDRESS), with->lkey, 0xc);
	misfit = (vec)((signed_vec)(dseg + with->bias) > (signed_vec)with->limit);
	if (with->key->two_ranges) {
		const vec new_lkey = vec_shuffle(misfit, address_to_lkey) & with->other_lkey;

		misfit &= (vec)((signed_vec)(dseg + with->other_bias) >
				(signed_vec)with->other_limit);
		dseg += new_lkey;
	}
	*bad |= misfit;
	*sum += own;
	if (skip != 0)
		dseg += vec_repeat((lane){skip, -skip});
	vec_store_apart(dsegs, with->key->stride * sizeof(*dsegs), vec_shuffle(dseg, to_dseg));
}

VEC_FN bool write_dsegs_group(const struct dseg_writer *with, struct mlx5_wqe_data_seg *dsegs,
			      struct rte_mbuf **slots, struct rte_mbuf *const *packets,
			      const size_t count, vec *sum)
{
	vec own = {0}, bad = {0};

	UNROLLED for (size_t i = 0; i < count; i += LANES)
		write_dsegs_step(with, dsegs + i * with->key->stride, packets + i, &own, &bad);
	copy_block(slots, packets, count);
	if (unlikely(vec_any(bad)))
		return false;
	*sum += own;
	return true;
}

/*
 * Writes data segments, and stores the mbufs in `slots`. Stops at the first group of packets in
 * which one is outside the ring's bounds, or does not have exactly the key's flags.
 */
VEC_FN size_t vector_write_dsegs(const struct tx_ring *ring, struct mlx5_wqe_data_seg *dsegs,
				 struct rte_mbuf **slots, struct rte_mbuf *const *packets,
				 size_t count, const struct batch_key *key, uint32_t *bytes)
{
	const uint64_t flags = flags_in_lane(key->flags);
	/* Taken from both `bias` and `limit`, this raises the minimum length to the key's. */
	const lane longer = {0, RTE_MAX(key->shortest, ring->shortest) - ring->shortest};
	const struct dseg_writer with = {
		.bias = vec_repeat(lane_at(ring->bounds.bias, 0) - longer),
		.limit = vec_repeat(lane_at(ring->bounds.limit, 0) - longer),
		.lkey = vec_repeat(lane_at(ring->bounds.lkey, 0) - (lane){0, flags}),
		.care = vec_repeat((lane){UINT64_MAX,
					  flags_in_lane(key->tested) | ~flags_in_lane(UINT64_MAX)}),
		.other_bias = vec_repeat(lane_at(ring->other_bounds.bias, 0) - longer),
		.other_limit = vec_repeat(lane_at(ring->other_bounds.limit, 0) - longer),
		.other_lkey = vec_repeat(lane_at(ring->other_bounds.lkey, 0)),
		.key = key,
		.tests_flags = !__builtin_constant_p(key->tested) || key->tested != 0,
	};
	const size_t stride = key->stride;
	vec sum = {0};
	size_t i = 0;

	if (unlikely(key->shortest > ring->longest))
		return 0;
	while (i + GROUP <= count &&
	       write_dsegs_group(&with, dsegs + i * stride, slots + i, packets + i, GROUP, &sum))
		i += GROUP;
	while (i + 2 * LANES <= count && write_dsegs_group(&with, dsegs + i * stride, slots + i,
							   packets + i, 2 * LANES, &sum))
		i += 2 * LANES;
	*bytes += (uint32_t)(vec_sum(sum, 1) - i * flags);
	return i;
}

/* Stops at the first group with an mbuf that cannot go straight back into `pool`. */
VEC_FN size_t vector_reusable(struct rte_mbuf *const *mbufs, size_t count,
			      const struct rte_mempool *pool)
{
	const uint64_t one_reference_one_segment = 1ull << 16 | 1ull << 32;
	const vec care = vec_repeat((lane){one_reference_one_segment * UINT16_MAX,
					   RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL});
	const vec want = vec_repeat((lane){one_reference_one_segment, 0});
	const vec want_pool = vec_repeat((lane){0, (uintptr_t)pool});
	size_t i = 0;

	for (; i + GROUP <= count; i += GROUP) {
		vec odd = {0}, foreign = {0};

		UNROLLED for (size_t j = i; j < i + GROUP; j += LANES)
		{
			odd |= mbuf_lanes(mbufs + j, MBUF_REARM) ^ want;
			foreign |= mbuf_lanes(mbufs + j, offsetof(struct rte_mbuf, pool) - 8) ^
				   want_pool;
		}
		if (unlikely(vec_any((odd & care) | vec_blend((vec){0}, foreign, 0xc))))
			break;
	}
	return i;
}

#endif

static __rte_always_inline void copy_pointers(struct rte_mbuf **to, struct rte_mbuf *const *from,
					      size_t count)
{
	for (size_t i = vector_copy(to, from, count); i < count; i++)
		to[i] = from[i];
}

/* Fills an mbuf from each uncompressed CQE, and returns the sum of their lengths. */
static __rte_always_inline uint32_t fill_from_cqes(const struct rx_ring *ring,
						   struct rte_mbuf *const *mbufs,
						   const struct cqe *cqes, size_t count)
{
	uint32_t bytes = 0;

	for (size_t i = vector_fill_from_cqes(ring, mbufs, cqes, count, &bytes); i < count; i++)
		bytes += rx_fill_from_cqe(mbufs[i], ring->template, ring->max_length, &cqes[i]);
	return bytes;
}

static __rte_always_inline void copy_from_ring(struct rte_mbuf **to, struct rte_mbuf *const *ring,
					       uint32_t size, uint32_t index, uint32_t count)
{
	if (likely((index & (size - 1)) + count <= size))
		copy_pointers(to, &ring[index & (size - 1)], count);
	else
		for (uint32_t i = 0; i < count; i++)
			to[i] = ring[(index + i) & (size - 1)];
}

#endif
