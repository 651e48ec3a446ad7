/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded calls in any order, legal or not, against a simple reference; and long runs of traffic. */
#include <rte_random.h>

#include "device.h"

enum {
	QUEUES = 4,
	RULES = 6,
	PRIORITIES = 2,
	BURST = 32
};

/* Rule i matches EtherType ARP if i is odd, and all frames if even. Rules 0 and 4 are twins. */
static struct world {
	struct qpmd_txq *txq;
	struct qpmd_rxq *queues[QUEUES];
	bool running[QUEUES];
	struct qpmd_rss *rss;
	unsigned int hashed, unhashed; /* its two queues */
	struct rule {
		struct qpmd_flow *flow;
		unsigned int queue; /* QUEUES for the spreader */
	} rules[RULES];
} world;

static unsigned int priority_of(unsigned int rule)
{
	return rule % (2 * PRIORITIES) ^ 1;
}

static bool in_use(unsigned int queue)
{
	bool used = world.rss != NULL && (world.hashed == queue || world.unhashed == queue);

	for (unsigned int i = 0; i < RULES; i++)
		used |= world.rules[i].flow != NULL && world.rules[i].queue == queue;
	return used;
}

static void toggle_queue(unsigned int queue)
{
	const bool busy = in_use(queue);

	if (world.queues[queue] == NULL) {
		assert_ok(qpmd_create_rxq(device,
					  &(struct qpmd_rxq_attr){pool, 1 + rte_rand_max(RING)},
					  &world.queues[queue]));
		world.running[queue] = false;
		return;
	}
	assert_int_equal(qpmd_destroy_rxq(world.queues[queue]), busy ? -EBUSY : 0);
	if (!busy)
		world.queues[queue] = NULL;
}

static void start_or_stop(unsigned int queue)
{
	if (world.queues[queue] == NULL)
		return;
	world.running[queue] = rte_rand_max(4) != 0;
	assert_ok((world.running[queue] ? qpmd_start_rxq : qpmd_stop_rxq)(world.queues[queue]));
}

static void change_spreader(unsigned int hashed)
{
	const unsigned int unhashed = rte_rand_max(QUEUES);
	const bool valid = world.queues[hashed] != NULL && world.queues[unhashed] != NULL,
		   busy = in_use(QUEUES);
	struct qpmd_rss_attr attr;

	if (rte_rand_max(4) == 0) {
		assert_int_equal(qpmd_destroy_rss(world.rss), busy ? -EBUSY : 0);
		world.rss = busy ? world.rss : NULL;
		return;
	}
	qpmd_init_rss_attr(&attr, &world.queues[hashed], 1);
	attr.default_queue = world.queues[unhashed];
	assert_int_equal(world.rss == NULL ? qpmd_create_rss(device, &attr, &world.rss)
					   : qpmd_modify_rss(world.rss, &attr),
			 valid ? 0 : -EINVAL);
	if (valid) {
		world.hashed = hashed;
		world.unhashed = unhashed;
	}
}

static void toggle_rule(unsigned int index)
{
	const unsigned int queue = rte_rand_max(QUEUES + 1), twin = index ^ 2 * PRIORITIES;
	const struct qpmd_match match = {.value.ether_type = RTE_ETHER_TYPE_ARP,
					 .mask.ether_type = index % 2 * UINT16_MAX,
					 .priority = priority_of(index)};
	const struct qpmd_target target = {queue < QUEUES ? world.queues[queue] : NULL,
					   queue < QUEUES ? NULL : world.rss};
	struct rule *rule = &world.rules[index];
	int expected = 0;

	if (rule->flow != NULL) {
		assert_ok(qpmd_destroy_flow(rule->flow));
		rule->flow = NULL;
		return;
	}
	if (target.queue == NULL && target.rss == NULL)
		expected = -EINVAL;
	else if (twin < RULES && world.rules[twin].flow != NULL)
		expected = -EEXIST;
	assert_int_equal(qpmd_create_flow(device, &match, &target, &rule->flow), expected);
	rule->queue = queue;
}

/* Sends a frame if the reference says where it arrives. Returns whether it did. */
static bool check_traffic(uint32_t serial)
{
	const struct frame frame = {.arp = rte_rand_max(2), .serial = serial};
	unsigned int best = RULES, queue;

	for (unsigned int i = 0; i < RULES; i++)
		if (world.rules[i].flow != NULL && (i % 2 == 0 || frame.arp) &&
		    (best == RULES || priority_of(i) < priority_of(best)))
			best = i;
	if (best == RULES)
		return false;
	queue = world.rules[best].queue;
	if (queue == QUEUES)
		queue = frame.arp ? world.unhashed : world.hashed;
	if (!world.running[queue])
		return false;
	send_frame(world.txq, &frame);
	await_frame(&world.queues[queue], 1, &frame);
	return true;
}

TEST(sequence_of_random_calls_follows_the_reference)
{
	const uint64_t steps = check_count(400, 100000);
	uint64_t frames = 0;

	world = (struct world){0};
	assert_ok(qpmd_create_txq(device, &(struct qpmd_txq_attr){RING}, &world.txq));
	assert_ok(qpmd_start_txq(world.txq));
	for (uint64_t step = 0; step < steps; step++) {
		static void (*const by_queue[])(unsigned int) = {toggle_queue, start_or_stop,
								 start_or_stop, change_spreader};

		if (rte_rand_max(4) == 0)
			toggle_rule(rte_rand_max(RULES));
		else
			by_queue[rte_rand_max(RTE_DIM(by_queue))](rte_rand_max(QUEUES));
		if (rte_rand_max(50) == 0) {
			assert_ok(qpmd_stop_txq(world.txq));
			assert_ok(qpmd_start_txq(world.txq));
		}
		frames += check_traffic(step);
	}
	assert_in_range(frames, steps / 10, steps);
}

/* The same packets go round and round. With $QPMD_LONG every counter of the rings wraps. */
TEST(sequence_of_many_packets_stays_in_order)
{
	const uint64_t total = check_count(70000, 3 << 24), circling = RING / 2;
	struct qpmd_target target = {0};
	struct qpmd_flow *flow;
	struct qpmd_txq *txq;

	assert_ok(qpmd_create_rxq(device, &(struct qpmd_rxq_attr){pool, 4 * RING}, &target.queue));
	assert_ok(qpmd_create_txq(device, &(struct qpmd_txq_attr){4 * RING, .fast_free = true},
				  &txq));
	assert_ok(qpmd_create_flow(
		device,
		&(struct qpmd_match){.value.dst_mac = nic_mac, .mask.dst_mac = broadcast_mac},
		&target, &flow));
	assert_ok(qpmd_start_rxq(target.queue));
	assert_ok(qpmd_start_txq(txq));
	for (uint32_t i = 0; i < circling; i++)
		send_frame(txq, &(struct frame){.length = 60 + i, .serial = i});
	for (uint64_t seen = 0; seen < total;) {
		struct rte_mbuf *packets[BURST];
		uint16_t count, sent = 0;

		assert_soon((count = qpmd_rx_burst(target.queue, packets,
						   1 + rte_rand_max(BURST))) != 0);
		for (uint16_t i = 0; i < count; i++, seen++) {
			assert_int_equal(frame_serial(packets[i]), seen % circling);
			assert_int_equal(packets[i]->pkt_len, 60 + seen % circling);
		}
		assert_soon((sent += qpmd_tx_burst(txq, packets + sent, count - sent)) == count);
	}
}

static const struct CMUnitTest tests[] = {
	DEVICE_TEST(sequence_of_random_calls_follows_the_reference),
	DEVICE_TEST(sequence_of_many_packets_stays_in_order),
};
const struct suite sequence_suite = {tests, RTE_DIM(tests)};
