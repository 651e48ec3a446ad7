/* SPDX-License-Identifier: BSD-3-Clause */
/* Tunnels, groups, counters and fixed RSS contexts, through libqpmd's own structures. */
#include <netinet/in.h>

#include <rte_malloc.h>

#include "device.h"

enum {
	QUEUES = 2,
	VXLAN_AT = 42,
	INNER_AT = VXLAN_AT + 8,
	INNER_LENGTH = 80,
	VNI = 7
};

static struct qpmd_rxq *queues[QUEUES];
static struct qpmd_txq *txq;

/* Every frame jumps to group 1, where only those of this match go on. */
static const struct qpmd_match in_tunnel = {
	.value.ip_version = 4,
	.mask.ip_version = UINT8_MAX,
	.group = 1,
	.tunnel = QPMD_TUNNEL_VXLAN,
	.tunnel_value.id = VNI,
	.tunnel_mask.id = 0xffffff,
};

static struct qpmd_flow *add_flow(const struct qpmd_match *match, struct qpmd_target target)
{
	struct qpmd_flow *flow;

	assert_ok(qpmd_create_flow(device, match, &target, &flow));
	return flow;
}

static void set_up(void)
{
	for (unsigned int i = 0; i < QUEUES; i++) {
		assert_ok(qpmd_create_rxq(
			device, &(struct qpmd_rxq_attr){.pool = pool, .descriptors = RING},
			&queues[i]));
		assert_ok(qpmd_start_rxq(queues[i]));
	}
	assert_ok(qpmd_create_txq(device, &(struct qpmd_txq_attr){.descriptors = RING}, &txq));
	assert_ok(qpmd_start_txq(txq));
	add_flow(&(struct qpmd_match){0}, (struct qpmd_target){.jump = 1});
}

static void send_in_tunnel(uint8_t vni, uint16_t inner_port)
{
	const struct frame outer = {.protocol = IPPROTO_UDP,
				    .dst_port = 4789,
				    .length = INNER_AT + INNER_LENGTH},
			   inner = {.protocol = IPPROTO_TCP,
				    .src_port = inner_port,
				    .length = INNER_LENGTH};
	struct rte_mbuf *packet = frame_packet(&outer, pool, 0);
	uint8_t bytes[FRAME_MAX] __rte_aligned(16);

	memcpy(rte_pktmbuf_mtod_offset(packet, void *, VXLAN_AT), (uint8_t[8]){8, [6] = vni}, 8);
	memcpy(rte_pktmbuf_mtod_offset(packet, void *, INNER_AT), bytes,
	       frame_write(&inner, bytes));
	assert_soon(qpmd_tx_burst(txq, &packet, 1) == 1);
}

/* Returns the queue on which it arrives. */
static unsigned int await_tunneled(void)
{
	unsigned int index = 0;
	struct rte_mbuf *packet;

	assert_soon(qpmd_rx_burst(queues[index ^= 1], &packet, 1) == 1);
	assert_int_equal(*rte_pktmbuf_mtod_offset(packet, uint8_t *, VXLAN_AT + 6), VNI);
	assert_int_equal(packet->packet_type & (RTE_PTYPE_TUNNEL_MASK | RTE_PTYPE_INNER_L4_MASK),
			 RTE_PTYPE_TUNNEL_VXLAN | RTE_PTYPE_INNER_L4_TCP);
	rte_pktmbuf_free(packet);
	return index;
}

TEST(tunnel_flows_are_spread_by_their_inner_headers)
{
	unsigned int reached = 0;
	struct qpmd_rss_attr attr;
	struct qpmd_match swapped = in_tunnel;
	struct qpmd_rss *rss;

	set_up();
	qpmd_init_rss_attr(&attr, queues, QUEUES);
	attr.inner = true;
	assert_ok(qpmd_create_rss(device, &attr, &rss));
	add_flow(&in_tunnel, (struct qpmd_target){.rss = rss});
	for (uint16_t port = 1; port <= 16; port++) {
		send_in_tunnel(VNI + 1, port);
		send_in_tunnel(VNI, port);
		reached |= 1u << await_tunneled();
	}
	assert_int_equal(reached, (1u << QUEUES) - 1);
	attr.inner = false;
	assert_refused(qpmd_modify_rss(rss, &attr), EINVAL, "between outer and inner");
	swapped.tunnel_value.id = rte_cpu_to_be_32(VNI);
	swapped.tunnel_mask.id = UINT32_MAX;
	assert_refused(qpmd_check_match(device, &swapped), EINVAL, "byte order");
}

static size_t heap_in_use(void)
{
	struct rte_malloc_socket_stats stats;

	assert_ok(rte_malloc_get_socket_stats(pool->mz->socket_id, &stats));
	return stats.heap_allocsz_bytes;
}

TEST(rss_a_fixed_context_is_small_and_still_reports_its_whole_table)
{
	static const unsigned int periods[] = {1, 2, 3, 7, QPMD_MAX_RSS_TABLE};
	struct qpmd_rss_attr attr, reported;
	struct qpmd_rss *rss;

	set_up();
	for (size_t i = 0; i < RTE_DIM(periods); i++) {
		const size_t before = heap_in_use();

		qpmd_init_rss_attr(&attr, queues, 1);
		attr.fixed = true;
		for (size_t entry = periods[i] - 1; entry < QPMD_MAX_RSS_TABLE; entry += periods[i])
			attr.table[entry] = queues[1];
		assert_ok(qpmd_create_rss(device, &attr, &rss));
		assert_in_range(heap_in_use() - before, 1, 1024 + periods[i] * sizeof(void *));
		qpmd_query_rss(rss, &reported);
		assert_memory_equal(&reported, &attr, sizeof(attr));
		assert_refused(qpmd_destroy_rxq(queues[1]), EBUSY, "RSS");
		assert_ok(qpmd_destroy_rss(rss));
	}
	assert_ok(qpmd_destroy_rxq(queues[1]));
}

TEST(tunnel_flows_have_counters_that_age)
{
	const struct qpmd_counter_attr attr = {.timeout = 1, .context = queues};
	struct qpmd_counter_state counted;
	struct qpmd_counter *counter;
	struct qpmd_flow *flow;
	void *aged = NULL;

	if (!(qpmd_query_device(device)->flags & QPMD_CAP_COUNT)) {
		assert_refused(qpmd_create_counter(device, &attr, &counter), ENOTSUP, "count");
		return;
	}
	set_up();
	assert_ok(qpmd_create_counter(device, &attr, &counter));
	flow = add_flow(&in_tunnel, (struct qpmd_target){.queue = queues[1], .counter = counter});
	send_in_tunnel(VNI, 1);
	assert_int_equal(await_tunneled(), 1);
	assert_soon(qpmd_list_aged(device, &aged, 1) == 1);
	assert_ptr_equal(aged, queues);
	assert_ok(qpmd_query_counter(counter, &counted));
	assert_true(counted.aged && counted.packets == 1);
	assert_refused(qpmd_destroy_counter(counter), EBUSY, "flow");
	assert_ok(qpmd_destroy_flow(flow));
	assert_ok(qpmd_destroy_counter(counter));
	assert_int_equal(qpmd_list_aged(device, NULL, 0), 0);
}

static const struct CMUnitTest tests[] = {
	DEVICE_TEST(tunnel_flows_are_spread_by_their_inner_headers),
	DEVICE_TEST(rss_a_fixed_context_is_small_and_still_reports_its_whole_table),
	DEVICE_TEST(tunnel_flows_have_counters_that_age),
};
const struct suite tunnel_suite = {tests, RTE_DIM(tests)};
