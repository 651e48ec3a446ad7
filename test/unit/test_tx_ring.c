/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Ethernet send bursts of every instruction set against seeded packets, with no device. A
 * reader of WQEs lags behind, so that every kind of run meets a full ring and the ring's end.
 */
#include <stdlib.h>

#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>

#include "core/link.h"
#include "datapath/tx/ring.h"
#include "rings.h"

enum {
	MAX_SIZE = 512,
	MAX_BURST = 70,
	MAX_FRAME = 600,
	MAX_PACKET = 1500, /* with TSO */
	HEADERS = 54,
	SQN = 0x1234,
	FIRST_KEY = 0x500,
	POOLS = 5,
	SMALL_POOL = POOLS - 2,
	KEYLESS_POOL = POOLS - 1,
	COPY_KEY = FIRST_KEY - 1,
	COPY_AREA = 8192,
	MAX_CQ_SIZE = 2 * MAX_SIZE,
	PENDING = 1024
};

static const struct card {
	bool multi_packet, wqe_vlan_insert;
	uint32_t min_inline, max_inline, max_inline_send;
} cards[] = {
	{true, true},
	{true, false},
	{true, true, 0, 100},
	{true, true, 0, 20, 400},
	{true, false, 0, 400, 100},
	{false, true},
	{false, true, 0, 0, 100},
	{false, false, L2_SIZE},
	{false, false, L2_SIZE, 0, 400},
	{false, false, 42},
	{false, true, QPMD_MAX_INLINE_HEADER, 0, 60},
};

struct frame {
	uint8_t bytes[MAX_PACKET + RTE_VLAN_HLEN];
	uint32_t length;
	uint16_t mss;
	uint8_t checksums;
};

static struct bench {
	struct tx_ring ring;
	uint8_t wq[MAX_SIZE * MLX5_SEND_WQE_BB + WQE_MAX_SIZE] __rte_cache_aligned;
	struct cqe cq[MAX_CQ_SIZE];
	struct tx_comp_request asked[MAX_CQ_SIZE];
	uint8_t copy_area[COPY_AREA];
	struct rte_mbuf *mbufs[MAX_SIZE + TX_BATCH];
	rte_be32_t wq_dbrec[2], cq_dbrec[2];
	rte_be64_t doorbell;

	/* The NIC's side. */
	uint16_t read;
	uint32_t reports, given, checked;
	struct frame expected[PENDING];
	uint64_t frames, bytes, errors;
} bench;

static struct rte_mempool *pools[POOLS];
static struct mr_table keys;

static int by_start(const void *a, const void *b)
{
	return ((const struct mr_range *)a)->start < ((const struct mr_range *)b)->start ? -1 : 1;
}

static void create_pools(void)
{
	static const char *const names[] = {"first", "second", "third", "small", "keyless"};

	for (uint32_t i = 0; i < POOLS; i++)
		pools[i] = rte_mempool_create(
			names[i], i == SMALL_POOL ? TX_POOL_RESERVE : 6000,
			sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + MAX_PACKET,
			i == 0 ? 200 : 20, sizeof(struct rte_pktmbuf_pool_private),
			rte_pktmbuf_pool_init, NULL, rte_pktmbuf_init, NULL, SOCKET_ID_ANY,
			RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	for (; keys.count < KEYLESS_POOL; keys.count++) {
		const struct rte_mempool_memhdr *memory =
			STAILQ_FIRST(&pools[keys.count]->mem_list);

		keys.ranges[keys.count] = (struct mr_range){(uintptr_t)memory->addr, memory->len};
	}
	qsort(keys.ranges, keys.count, sizeof(*keys.ranges), by_start);
	for (uint32_t i = 0; i < keys.count; i++)
		keys.ranges[i].tx_lkey = FIRST_KEY + i;
}

static void start(const struct card *card, uint32_t size, uint64_t offloads)
{
	const uint32_t comp_interval = tx_comp_interval(
		size, rte_rand_max(2) == 0 ? 0 : rte_rand_max(TX_MAX_COMP_INTERVAL));
	static const uint32_t max_frame = MAX_FRAME;

	if (pools[0] == NULL)
		create_pools();
	memset(&bench, 0, sizeof(bench));
	memset(bench.wq, 0xaa, sizeof(bench.wq));
	bench.ring = (struct tx_ring){
		.size = size,
		.max_packets = size == MAX_SIZE && card->max_inline_send != 0 ? size / 4 : size,
		.comp_interval = comp_interval,
		.cq_log_size = tx_cq_log_size(size, comp_interval),
		.copy_area = {(uintptr_t)bench.copy_area, COPY_AREA, .tx_lkey = COPY_KEY},
		.wq = bench.wq,
		.cq = bench.cq,
		.requests = bench.asked,
		.mbufs = bench.mbufs,
		.wq_dbrec = bench.wq_dbrec,
		.cq_dbrec = bench.cq_dbrec,
		.doorbell = (uintptr_t)&bench.doorbell,
		.sqn = SQN,
		.mr_table = &keys,
		.max_frame_source = &max_frame,
		.offloads = offloads,
		.shortest = L2_SIZE + 1,
		.length_margin = offloads & RTE_MBUF_F_TX_VLAN ? -RTE_VLAN_HLEN : 0,
		.max_tso = MAX_PACKET,
		.multi_packet = card->multi_packet,
		.wqe_vlan_insert = card->wqe_vlan_insert,
		.min_inline = card->min_inline,
		.max_inline = card->max_inline,
		.max_inline_send = card->max_inline_send,
	};
	tx_init(&bench.ring);
}

static void append(struct frame *frame, const void *bytes, uint32_t length)
{
	assert_in_range(frame->length + length, 0, sizeof(frame->bytes));
	memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

static void insert_tag(struct frame *frame, uint16_t tci)
{
	const uint8_t tag[] = {0x81, 0x00, tci >> 8, tci};

	memmove(frame->bytes + 16, frame->bytes + 12, frame->length - 12);
	memcpy(frame->bytes + 12, tag, sizeof(tag));
	frame->length += sizeof(tag);
}

/* Returns the next segment. Up to there, what follows the bytes must be zero. */
static const struct mlx5_wqe_data_seg *read_inline(struct frame *frame, const uint8_t *bytes,
						   uint32_t length)
{
	append(frame, bytes, length);
	for (bytes += length; (uintptr_t)bytes % MLX5_SEND_WQE_DS != 0; bytes++)
		assert_int_equal(*bytes, 0);
	return (const void *)bytes;
}

static const struct mlx5_wqe_data_seg *read_data(struct frame *frame,
						 const struct mlx5_wqe_data_seg *data)
{
	const uint32_t length = rte_be_to_cpu_32(data->byte_count),
		       key = rte_be_to_cpu_32(data->lkey);
	const uintptr_t address = rte_be_to_cpu_64(data->addr);

	if (length & MLX5_INLINE_SEG)
		return read_inline(frame, (const uint8_t *)&data->lkey, length & ~MLX5_INLINE_SEG);
	assert_in_range(key, COPY_KEY, FIRST_KEY + keys.count - 1);
	assert_true(length != 0 && mr_covers(key == COPY_KEY ? &bench.ring.copy_area
							     : &keys.ranges[key - FIRST_KEY],
					     address, length));
	append(frame, (const void *)address, length);
	return data + 1;
}

static void check_frame(const struct frame *frame, const struct send_wqe *wqe)
{
	const struct frame *expected = &bench.expected[bench.checked++ % PENDING];

	assert_int_equal(frame->length, expected->length);
	assert_memory_equal(frame->bytes, expected->bytes, frame->length);
	assert_int_equal(wqe->cs_flags, expected->checksums);
	assert_int_equal(rte_be_to_cpu_16(wqe->mss), expected->mss);
	assert_int_equal(wqe->opcode == MLX5_OPCODE_TSO, expected->mss != 0);
}

static void read_single(const struct send_wqe *wqe, const struct mlx5_wqe_data_seg *end)
{
	const uint32_t inlined = rte_be_to_cpu_16(wqe->inline_hdr_sz) & ~MLX5_ETH_WQE_INSERT_VLAN;
	const struct mlx5_wqe_data_seg *data = (const void *)(wqe + 1);
	struct frame frame;

	frame.length = 0;
	if (inlined != 0)
		data = read_inline(&frame,
				   RTE_PTR_ADD(wqe, offsetof(struct send_wqe, inline_hdr_start)),
				   inlined);
	while (data < end)
		data = read_data(&frame, data);
	assert_true(inlined >= (wqe->opcode == MLX5_OPCODE_TSO
					? HEADERS
					: RTE_MIN(bench.ring.min_inline, frame.length)));
	if (wqe->inline_hdr_sz & RTE_BE16(MLX5_ETH_WQE_INSERT_VLAN)) {
		assert_true(bench.ring.wqe_vlan_insert && inlined == 0);
		insert_tag(&frame, rte_be_to_cpu_16(wqe->vlan_tci));
	}
	check_frame(&frame, wqe);
}

static void report(void)
{
	const uint32_t size = 1u << bench.ring.cq_log_size;

	/* One slot stays free for an error. */
	assert_in_range(bench.reports - rte_be_to_cpu_32(bench.cq_dbrec[MLX5_CQ_SET_CI]), 0,
			size - 2);
	bench.cq[bench.reports % size].op_own =
		OP_OWN_REQ | (bench.reports / size & MLX5_CQE_OWNER_MASK);
	bench.reports++;
}

/* It is read as the NIC does, round the ring's end. */
static void read_wqe(void)
{
	uint8_t copy[WQE_MAX_SIZE] __rte_cache_aligned = {0};
	const struct send_wqe *wqe = (const void *)copy;
	const uint32_t segments = tx_wqe(&bench.ring, bench.read)->ds;
	const struct mlx5_wqe_data_seg *data = (const void *)(wqe + 1),
				       *end = (const struct mlx5_wqe_data_seg *)copy + segments;
	struct frame frame;

	assert_in_range(segments, 1, WQE_MAX_DS);
	for (size_t i = 0; i < wqe_wqebbs(segments); i++)
		memcpy(&copy[i * MLX5_SEND_WQE_BB], tx_wqe(&bench.ring, bench.read + i),
		       MLX5_SEND_WQE_BB);
	assert_int_equal(wqe->ctrl, wqe_ctrl(bench.read, wqe->opcode, SQN, segments));
	bench.read += wqe_wqebbs(segments);
	if (wqe->opcode == MLX5_OPCODE_SEND || wqe->opcode == MLX5_OPCODE_TSO)
		read_single(wqe, end);
	while (wqe->opcode == MLX5_OPCODE_ENHANCED_MPSW && data < end) {
		assert_true(bench.ring.multi_packet);
		frame.length = 0;
		data = read_data(&frame, data);
		check_frame(&frame, wqe);
	}
	if (wqe->fm_ce_se == MLX5_WQE_CTRL_CQ_UPDATE)
		report();
}

static void read_some(uint64_t most)
{
	while (most-- != 0 && bench.read != rte_be_to_cpu_32(bench.wq_dbrec[MLX5_SND_DBR]))
		read_wqe();
}

/* What a stretch of packets has in common. */
enum habit {
	CHAINED = 1,
	TAGGED = 2,
	SUMMED = 4,
	SEGMENTED = 8,
	SHORT = 16,
	ANY_POOL = 32,
	SHARED = 64,
	TWO_POOLS = 128,
	INTERLEAVED = 256, /* each packet has only some of the habits that decide its kind of WQE */
	HABITS = 512
};

static struct rte_mbuf *allocate(unsigned int habits)
{
	const size_t choice = habits & ANY_POOL ? POOLS : habits & TWO_POOLS ? 2 : 1;
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pools[rte_rand_max(choice)]);

	return mbuf != NULL ? mbuf : rte_pktmbuf_alloc(pools[0]); /* the small pool may be empty */
}

static struct rte_mbuf *split(const struct frame *frame, unsigned int habits)
{
	const size_t parts = habits & CHAINED ? 2 + rte_rand_max(3) : 1;
	struct rte_mbuf *packet = NULL;

	for (uint32_t i = 0, at = 0; i < parts; i++) {
		struct rte_mbuf *mbuf = allocate(habits);
		const uint32_t left = frame->length - at,
			       cuts[] = {0, HEADERS, rte_rand_max(left + 1), left / 2};
		const uint32_t length =
			i + 1 == parts ? left : RTE_MIN(left, cuts[rte_rand_max(RTE_DIM(cuts))]);

		assert_non_null(mbuf);
		mbuf->data_off -= rte_rand_max(4);
		memcpy(rte_pktmbuf_append(mbuf, length), frame->bytes + at, length);
		at += length;
		if (packet == NULL)
			packet = mbuf;
		else
			assert_ok(rte_pktmbuf_chain(packet, mbuf));
	}
	return packet;
}

/* A clone is all that is left of its original. */
static struct rte_mbuf *shared(struct rte_mbuf *packet)
{
	struct rte_mbuf *clone = rte_pktmbuf_clone(packet, pools[0]);

	rte_pktmbuf_free(packet);
	return clone;
}

static void ask_for_offloads(struct rte_mbuf *packet, struct frame *frame, unsigned int habits)
{
	if (habits & SUMMED) {
		packet->ol_flags |= rte_rand_max(20) == 0
					    ? RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_UDP_CKSUM
					    : RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM;
		frame->checksums = MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM;
	}
	if (habits & SEGMENTED) {
		frame->mss = rte_rand_max(16) == 0 ? 100 + rte_rand_max(400) : 300;
		frame->checksums = MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM;
		packet->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
		packet->tx_offload = rte_mbuf_tx_offload(14, 20, 20, frame->mss, 0, 0, 0);
	}
	if (habits & TAGGED) {
		packet->ol_flags |= RTE_MBUF_F_TX_VLAN;
		packet->vlan_tci = rte_rand();
		if (frame->length >= RTE_ETHER_HDR_LEN)
			insert_tag(frame, packet->vlan_tci);
	}
}

/* Sets only the fields that TSO checks. */
static void make_tcp(uint8_t *frame)
{
	uint8_t *ip = frame + RTE_ETHER_HDR_LEN;

	memcpy(ip - RTE_ETHER_TYPE_LEN, (uint8_t[]){0x08, 0x00, RTE_IPV4_VHL_DEF}, 3);
	memset(ip + offsetof(struct rte_ipv4_hdr, fragment_offset), 0, sizeof(rte_be16_t));
	ip[offsetof(struct rte_ipv4_hdr, next_proto_id)] = IPPROTO_TCP;
	ip[sizeof(struct rte_ipv4_hdr) + offsetof(struct rte_tcp_hdr, data_off)] = 0x50;
}

/* Some are too short or too long. Those get a frame of length 0, and the others are accounted. */
static struct rte_mbuf *random_packet(struct frame *frame, unsigned int habits)
{
	const uint32_t length = habits & SHORT       ? 12 + rte_rand_max(100)
				: habits & SEGMENTED ? MAX_PACKET - rte_rand_max(1000)
						     : MAX_FRAME + 2 - rte_rand_max(300);
	const uint64_t serial = rte_rand();
	struct rte_mbuf *packet;
	uint32_t frames = 1;

	*frame = (struct frame){.length = length};
	for (uint32_t i = 0; i < length; i++)
		frame->bytes[i] = (serial >> i % 8 * 8) + i;
	if (habits & SEGMENTED)
		make_tcp(frame->bytes);
	packet = split(frame, habits);
	if (habits & SHARED)
		packet = shared(packet);
	ask_for_offloads(packet, frame, habits);
	if (frame->mss != 0 ? length <= HEADERS
			    : length < RTE_ETHER_HDR_LEN || frame->length > MAX_FRAME) {
		frame->length = 0;
		return packet;
	}
	if (frame->mss != 0)
		frames = (length - HEADERS + frame->mss - 1) / frame->mss;
	bench.frames += frames;
	bench.bytes += frame->length + (frames - 1) * (frame->length - length + HEADERS);
	return packet;
}

static void send_some(burst_fn *burst, unsigned int allowed)
{
	const uint16_t count = rte_rand_max(MAX_BURST + 1);
	struct rte_mbuf *packets[MAX_BURST];
	static unsigned int habits;

	for (uint16_t i = 0; i < count; i++) {
		struct frame *frame = &bench.expected[bench.given % PENDING];

		if (rte_rand_max(25) == 0) {
			habits = rte_rand_max(HABITS);
			habits &= rte_rand_max(HABITS);
		}
		packets[i] = random_packet(
			frame, habits & allowed &
				       ~(habits & INTERLEAVED ? rte_rand() & (CHAINED | TAGGED |
									      SUMMED | SEGMENTED)
							      : 0));
		bench.given += frame->length != 0;
		bench.errors += frame->length == 0;
	}
	/* A ring that is full must come free again once the NIC has read all that it was given. */
	for (uint16_t sent = 0, refusals = 0; sent < count;) {
		const uint16_t taken = burst(&bench.ring, packets + sent, count - sent);

		refusals = taken != 0 ? 0 : refusals + 1;
		assert_in_range(refusals, 0, 3);
		read_some(taken != 0 ? rte_rand_max(20) : UINT64_MAX);
		assert_in_range(tx_free_slots(&bench.ring), 0, bench.ring.max_packets);
		sent += taken;
	}
}

static void check_ring(burst_fn *burst, const struct card *card, uint32_t size, bool offloads)
{
	start(card, size,
	      offloads ? TX_CHECKSUM_FLAGS | RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_TCP_SEG : 0);
	while (bench.given < check_count(4000, 100000))
		send_some(burst,
			  offloads ? UINT32_MAX : CHAINED | SHORT | ANY_POOL | TWO_POOLS | SHARED);
	read_some(UINT64_MAX);
	assert_int_equal(bench.checked, bench.given);
	assert_int_equal(bench.ring.packets, bench.frames);
	assert_int_equal(bench.ring.bytes, bench.bytes);
	assert_int_equal(bench.ring.errors, bench.errors);
	assert_in_range(bench.ring.copies, 1, bench.given / 2);
	tx_reclaim(&bench.ring);
	for (size_t i = 0; i < RTE_DIM(pools); i++)
		assert_int_equal(rte_mempool_in_use_count(pools[i]), 0);
}

static void check_random_packets(burst_fn *burst)
{
	rte_srand(1);
	for (const struct card *card = cards; card < cards + RTE_DIM(cards); card++)
		for (int offloads = 0; offloads < 2; offloads++) {
			check_ring(burst, card, TX_MIN_SIZE, offloads);
			check_ring(burst, card, MAX_SIZE, offloads);
		}
}

TEST(random_packets_scalar)
{
	check_random_packets(ethernet_tx_burst_0);
}

TEST(random_packets_one_lane)
{
	check_random_packets(ethernet_tx_burst_1);
}

TEST(random_packets_widest)
{
	check_random_packets(ethernet_link_ops.tx_burst[bursts_widest()]);
}

/* As when a pool is freed, and one without a cache is made at its address. */
TEST(a_cache_is_not_used_once_its_pool_has_none)
{
	const struct rte_mempool_cache *cache;
	uint32_t cached = 0, cache_size;

	start(&cards[0], MAX_SIZE, 0);
	cache = rte_mempool_default_cache(pools[0], rte_lcore_id());
	cache_size = pools[0]->cache_size;
	for (int round = 0; round < 20; round++) {
		if (round == 10) {
			pools[0]->cache_size = 0;
			cached = cache->len;
		}
		send_some(ethernet_tx_burst_1, 0);
		read_some(UINT64_MAX);
	}
	tx_reclaim(&bench.ring);
	pools[0]->cache_size = cache_size;
	assert_int_equal(cache->len, cached);
}

/* Whatever WQE it needs, a frame is held only if it is longer than the limit for that WQE. */
TEST(a_frame_is_inline_and_freed_at_once_up_to_the_limit)
{
	rte_srand(2);
	for (const struct card *card = cards; card < cards + RTE_DIM(cards); card++) {
		start(card, MAX_SIZE, TX_CHECKSUM_FLAGS | RTE_MBUF_F_TX_VLAN);
		for (int round = 0; round < 2000; round++) {
			const unsigned int habits =
				rte_rand() & (CHAINED | TAGGED | SUMMED | SHORT);
			const uint32_t limit = card->multi_packet && !(habits & (CHAINED | TAGGED))
						       ? card->max_inline
						       : card->max_inline_send,
				       before = bench.ring.head.packets;
			struct frame *frame = &bench.expected[bench.given % PENDING];
			struct rte_mbuf *packet = random_packet(frame, habits);

			bench.given += frame->length != 0;
			assert_int_equal(ethernet_tx_burst_1(&bench.ring, &packet, 1), 1);
			assert_int_equal(bench.ring.head.packets - before, frame->length > limit);
			if (bench.ring.head.packets == bench.ring.tail.packets)
				assert_int_equal(rte_mempool_in_use_count(pools[0]), 0);
			read_some(UINT64_MAX);
		}
		tx_reclaim(&bench.ring);
	}
}

static const struct CMUnitTest tests[] = {
	cmocka_unit_test(a_frame_is_inline_and_freed_at_once_up_to_the_limit),
	cmocka_unit_test(random_packets_scalar),
	cmocka_unit_test(random_packets_one_lane),
	cmocka_unit_test(random_packets_widest),
	cmocka_unit_test(a_cache_is_not_used_once_its_pool_has_none),
};

const struct suite tx_ring_suite = {tests, RTE_DIM(tests)};
