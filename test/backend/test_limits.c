/* SPDX-License-Identifier: BSD-3-Clause */
/* Each documented limit can be reached, and one more is refused before the NIC is asked. */
#include "firmware.h"
#include "pool.h"

static uint8_t fail_test(enum prm_opcode opcode, const uint8_t *in __rte_unused)
{
	fail_msg("command %#x was given past the limit", opcode);
	return 0;
}

#define assert_past_limit(call, code, text)                       \
	do {                                                      \
		firmware.on_create = fail_test;                   \
		assert_int_equal(call, -(code));                  \
		assert_non_null(strstr(qpmd_last_error(), text)); \
		firmware.on_create = NULL;                        \
	} while (0)

TEST(limit_of_queues)
{
	const struct qpmd_txq_attr tx = {.descriptors = 1};
	const struct qpmd_rxq_attr rx = small_rxq();
	struct qpmd_rxq *rxq;
	struct qpmd_txq *txq;

	device_open(NULL);
	for (int i = 0; i < QPMD_MAX_QUEUES; i++) {
		rxq = new_rxq();
		assert_ok(qpmd_create_txq(device, &tx, &txq));
	}
	assert_past_limit(qpmd_create_rxq(device, &rx, &rxq), ENOSPC, "1024 receive queues");
	assert_past_limit(qpmd_create_txq(device, &tx, &txq), ENOSPC, "1024 send queues");
	assert_ok(qpmd_destroy_rxq(rxq));
	new_rxq();
}

static int drop_address(uint32_t address, unsigned int priority, struct qpmd_flow **flow)
{
	const struct qpmd_match match = {{.dst_ip.v4 = rte_cpu_to_be_32(address), .ip_version = 4},
					 {.dst_ip.v4 = UINT32_MAX, .ip_version = 1},
					 priority};

	return qpmd_create_flow(device, &match, &(struct qpmd_target){.drop = true}, flow);
}

TEST(limit_of_rules)
{
	struct qpmd_flow *flow;

	device_open(NULL);
	for (uint32_t i = 0; i < QPMD_MAX_FLOWS; i++)
		assert_ok(drop_address(i, 0, &flow));
	assert_past_limit(drop_address(QPMD_MAX_FLOWS, 0, &flow), ENOSPC, "16384 rules");
	assert_ok(qpmd_destroy_flow(flow));
	assert_ok(drop_address(QPMD_MAX_FLOWS, 0, &flow));
	assert_ok(drop_address(0, 1, &flow));
}

TEST(limit_of_listeners)
{
	const struct qpmd_match group = {{.dst_mac = {{1}}}, {.dst_mac = {{1}}}};
	struct qpmd_target target = {0};
	struct qpmd_flow *flow;

	device_open(NULL);
	for (int i = 0; i < QPMD_MAX_LISTENERS; i++) {
		target.queue = new_rxq();
		assert_ok(qpmd_create_flow(device, &group, &target, &flow));
	}
	target.queue = new_rxq();
	assert_past_limit(qpmd_create_flow(device, &group, &target, &flow), ENOSPC, "8 listeners");
}

TEST(limit_of_received_segments)
{
	const uint16_t buffer = 256;
	const uint16_t mtu =
		QPMD_MAX_RX_SEGMENTS * buffer - RTE_PKTMBUF_HEADROOM - QPMD_FRAME_OVERHEAD;
	const struct qpmd_rxq_attr attr = {
		.pool = pool_create("small", 64, buffer), .descriptors = 256, .scatter = true};
	struct qpmd_rxq *rxq;

	device_open(NULL);
	assert_ok(qpmd_set_mtu(device, mtu));
	assert_ok(qpmd_create_rxq(device, &attr, &rxq));
	assert_ok(qpmd_set_mtu(device, mtu + 1));
	assert_past_limit(qpmd_create_rxq(device, &attr, &rxq), EINVAL, "use larger mbufs");
}

static const struct CMUnitTest tests[] = {
	FIRMWARE_TEST(limit_of_queues),
	FIRMWARE_TEST(limit_of_rules),
	FIRMWARE_TEST(limit_of_listeners),
	FIRMWARE_TEST(limit_of_received_segments),
};
const struct suite limits_suite = {tests, RTE_DIM(tests)};
