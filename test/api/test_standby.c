/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows with the same match. A frame is sent after each command, to see every step of a change. */
#include "device.h"
#include "failing.h"

enum {
	QUEUES = 3,
	PRIORITY = 1
};

static const struct rte_ether_addr group = {{1, 0, 0x5e, 0, 0, 1}};
static struct qpmd_rxq *queues[QUEUES];
static struct qpmd_txq *txq;
static struct frame probe;

/* A frame that always goes to that queue. */
static struct frame marker_for(unsigned int queue)
{
	return (struct frame){.to = {{2, 9, 9, 9, 9, queue}}, .arp = true, .serial = UINT32_MAX};
}

/*
 * The queues that a probe reaches, a bit for each. CQs are not ordered among themselves, so each
 * queue gets a marker of its own behind the probe.
 */
static unsigned int reached(void)
{
	unsigned int found = 0;

	probe.serial++;
	send_frame(txq, &probe);
	for (unsigned int i = 0; i < QUEUES; i++) {
		const struct frame marker = marker_for(i);

		send_frame(txq, &marker);
	}
	for (unsigned int i = 0; i < QUEUES; i++) {
		const struct frame marker = marker_for(i);
		struct rte_mbuf *packet;

		assert_soon(qpmd_rx_burst(queues[i], &packet, 1) == 1);
		if (frame_serial(packet) != marker.serial) {
			assert_frame(packet, &probe);
			await_frame(&queues[i], 1, &marker);
			found |= 1u << i;
		}
		rte_pktmbuf_free(packet);
	}
	return found;
}

static __thread bool probing;
static unsigned int probes, strays;

/* It counts, since a failed assertion would leave the library with its lock held. */
static void after_command(const char *line __rte_unused)
{
	if (!probing)
		return;
	probes++;
	strays += !rte_is_power_of_2(reached());
}

static void set_up(bool no_devx, struct rte_ether_addr to)
{
	device_reopen(&(struct qpmd_options){.no_devx = no_devx, .trace = after_command});
	for (unsigned int i = 0; i < QUEUES; i++) {
		const struct qpmd_match marker = {{.dst_mac = marker_for(i).to},
						  {.dst_mac = broadcast_mac}};
		struct qpmd_flow *flow;

		assert_ok(qpmd_create_rxq(device, &(struct qpmd_rxq_attr){pool, RING}, &queues[i]));
		assert_ok(qpmd_start_rxq(queues[i]));
		assert_ok(
			qpmd_create_flow(device, &marker, &(struct qpmd_target){queues[i]}, &flow));
	}
	assert_ok(qpmd_create_txq(device, &(struct qpmd_txq_attr){RING}, &txq));
	assert_ok(qpmd_start_txq(txq));
	probe = (struct frame){.to = to};
}

static struct qpmd_match match_of_probe(void)
{
	return (struct qpmd_match){{.dst_mac = probe.to}, {.dst_mac = broadcast_mac}, PRIORITY};
}

static struct qpmd_flow *stand_by(const struct qpmd_match *match, unsigned int queue)
{
	struct qpmd_flow *flow;

	assert_ok(qpmd_create_standby_flow(device, match, &(struct qpmd_target){queues[queue]},
					   &flow));
	return flow;
}

static void check_hand_over(const struct qpmd_match *match)
{
	struct qpmd_flow *flows[QUEUES];

	flows[0] = stand_by(match, 0);
	probes = strays = 0;
	probing = true;
	for (unsigned int i = 1; i < QUEUES; i++)
		flows[i] = stand_by(match, i);
	for (unsigned int i = 0; i < QUEUES; i++) {
		assert_int_equal(reached(), 1u << i);
		probing = i != QUEUES - 1;
		assert_ok(qpmd_destroy_flow(flows[i]));
	}
	assert_int_equal(reached(), 0);
	assert_int_equal(strays, 0);
	assert_in_range(probes, QUEUES, UINT_MAX);
}

static void check_hand_overs(bool no_devx)
{
	const struct rte_ether_addr targets[] = {nic_mac, group};

	set_up(no_devx, nic_mac);
	for (size_t i = 0; i < RTE_DIM(targets); i++) {
		struct qpmd_match match;

		probe.to = targets[i];
		match = match_of_probe();
		check_hand_over(&match);
		match.value.src_mac.addr_bytes[0] = 6;
		match.mask.src_mac.addr_bytes[0] = UINT8_MAX;
		check_hand_over(&match);
	}
}

TEST(standby_flows_take_over_with_no_gap_and_no_copy)
{
	check_hand_overs(false);
}

TEST(standby_flows_take_over_without_devx)
{
	check_hand_overs(true);
}

TEST(standby_flows_wait_for_every_listener)
{
	struct qpmd_flow *listeners[2], *standby, *refused;
	struct qpmd_match match;

	set_up(false, group);
	match = match_of_probe();
	assert_ok(
		qpmd_create_flow(device, &match, &(struct qpmd_target){queues[0]}, &listeners[0]));
	standby = stand_by(&match, 2);
	assert_ok(
		qpmd_create_flow(device, &match, &(struct qpmd_target){queues[1]}, &listeners[1]));
	assert_int_equal(reached(), 0x3);
	assert_ok(qpmd_destroy_flow(listeners[0]));
	assert_int_equal(reached(), 0x2);
	assert_ok(qpmd_destroy_flow(listeners[1]));
	assert_int_equal(reached(), 0x4);
	assert_refused(qpmd_create_flow(device, &match, &(struct qpmd_target){queues[0]}, &refused),
		       EEXIST, "has this match");
	assert_ok(qpmd_destroy_flow(standby));
}

/* Destroys a flow while the Nth call fails. Returns whether there was an Nth call. */
static bool destroy_failing(struct qpmd_flow *flow, unsigned int n, unsigned int before,
			    unsigned int after)
{
	bool struck;
	int err;

	failing_start(FAILING_CALL, n);
	err = qpmd_destroy_flow(flow);
	struck = failing_stop() != NULL;
	if (err != 0) {
		assert_true(struck);
		assert_int_equal(reached(), before);
		assert_ok(qpmd_destroy_flow(flow));
	}
	assert_int_equal(reached(), after);
	return struck;
}

TEST(standby_a_failed_destroy_says_so_and_changes_nothing)
{
	struct qpmd_flow *flows[QUEUES];
	struct qpmd_match match;
	bool struck = true;

	set_up(false, group);
	match = match_of_probe();
	for (unsigned int gone = 0; gone < 2; gone++) {
		for (unsigned int i = 0; i < 2; i++)
			assert_ok(qpmd_create_flow(device, &match, &(struct qpmd_target){queues[i]},
						   &flows[i]));
		assert_true(destroy_failing(flows[gone], 1, 0x3, 1u << !gone));
		assert_ok(qpmd_destroy_flow(flows[!gone]));
	}
	for (unsigned int n = 1; struck; n++) {
		for (unsigned int i = 0; i < QUEUES; i++)
			flows[i] = stand_by(&match, i);
		struck = destroy_failing(flows[0], n, 0x1, 0x2);
		destroy_failing(flows[1], 1, 0x2, 0x4);
		assert_ok(qpmd_destroy_flow(flows[2]));
		assert_int_equal(reached(), 0);
	}
}

/* As in a program that was written before `reserved`, and sets each field that it knows. */
#define LAST(array) (array)[RTE_DIM(array) - 1]

TEST(standby_and_duplicates_ignore_the_reserved_members)
{
	struct qpmd_match match = {{.dst_mac = nic_mac}, {.dst_mac = broadcast_mac}, PRIORITY};
	struct qpmd_target target;
	struct qpmd_flow *flow;

	set_up(false, nic_mac);
	target = (struct qpmd_target){queues[1]};
	LAST(target.reserved) = UINT64_MAX;
	for (int garbage = 1; garbage <= 2; garbage++) {
		LAST(match.value.reserved) = LAST(match.reserved) = garbage;
		LAST(match.mask.reserved) = UINT32_MAX;
		assert_int_equal(qpmd_create_flow(device, &match, &target, &flow),
				 garbage == 1 ? 0 : -EEXIST);
	}
	assert_int_equal(reached(), 1u << 1);
}

static const struct CMUnitTest tests[] = {
	DEVICE_TEST(standby_and_duplicates_ignore_the_reserved_members),
	DEVICE_TEST(standby_flows_take_over_with_no_gap_and_no_copy),
	DEVICE_TEST(standby_flows_take_over_without_devx),
	DEVICE_TEST(standby_flows_wait_for_every_listener),
	DEVICE_TEST(standby_a_failed_destroy_says_so_and_changes_nothing),
};
const struct suite standby_suite = {tests, RTE_DIM(tests)};
