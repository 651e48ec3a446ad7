/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow's groups, indirect actions and ageing, and its further kinds of RSS. */
#include <stdlib.h>

#include <rte_cycles.h>

#include "rules.h"

#define JUMP(group)      ACTION(JUMP, &(struct rte_flow_action_jump){group})
#define INDIRECT(handle) ACTION(INDIRECT, handle)
#define UDP_PORT(port)                                                                         \
	PATTERN(ITEM(IPV4),                                                                    \
		ITEM(UDP, &(struct rte_flow_item_udp){.hdr.dst_port = rte_cpu_to_be_16(port)}, \
		     NULL, &(struct rte_flow_item_udp){.hdr.dst_port = UINT16_MAX}))

static const struct rte_flow_attr in_group_2 = {.group = 2, .ingress = 1};

TEST(flow_groups_are_reached_by_a_jump_and_keep_its_mark)
{
	struct rte_flow *jump;
	struct arrival arrival;

	rules_start();
	rule_with(in_group_2, UDP_PORT(1), ACTIONS(QUEUE(1)));
	rule_with(in_group_2, UDP_PORT(2), ACTIONS(JUMP(100)));
	rule_with((struct rte_flow_attr){100, 4, .ingress = 1}, PATTERN(ITEM(ETH)),
		  ACTIONS(QUEUE(2)));
	assert_int_equal(port_echo((struct frame){.dst_port = 1}).queue, 0);
	jump = rule(0, ANY_UDP, ACTIONS(MARK(9), JUMP(2)));
	assert_int_equal(port_echo((struct frame){.dst_port = 1}).queue, 1);
	arrival = port_echo((struct frame){.dst_port = 2});
	assert_int_equal(arrival.queue, 2);
	assert_int_equal(arrival.packet->hash.fdir.hi, 9);
	assert_false(port_takes((struct frame){.dst_port = 3}));
	assert_ok(rte_flow_destroy(PORT, jump, NULL));
	assert_int_equal(port_echo((struct frame){.dst_port = 2}).queue, 0);

	assert_null(try_rule_with(in_group_2, ANY_UDP, ACTIONS(JUMP(2))));
	assert_non_null(strstr(rule_error.message, "cannot jump back"));
	assert_null(try_rule_with((struct rte_flow_attr){1000, .ingress = 1}, ANY_UDP,
				  ACTIONS(QUEUE(0))));
	assert_non_null(strstr(rule_error.message, "no group 1000"));
}

/* Every other rule has a mask of its own. The ConnectX-4 Lx has room for only 4,096 entries. */
TEST(flow_a_group_holds_many_rules_and_masks)
{
	const bool large = getenv("SYSFS_PATH") != NULL &&
			   info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO;
	const uint32_t count = check_count(200, large ? 200000 : 1000);
	struct rte_flow_item_ipv4 spec = {0}, mask = {.hdr.src_addr = UINT32_MAX};
	const struct rte_flow_item *pattern = PATTERN(ITEM(IPV4, &spec, NULL, &mask));

	rules_start();
	rule(0, ANY_UDP, ACTIONS(JUMP(2)));
	for (uint32_t i = 0; i < count; i++) {
		spec.hdr.src_addr = rte_cpu_to_be_32(i);
		mask.hdr.dst_addr = rte_cpu_to_be_32(i % 2 * i);
		rule_with(in_group_2, pattern, ACTIONS(QUEUE(1 + i % 3)));
	}
	for (uint32_t i = 1; i < count; i += count / 20 + 1)
		assert_int_equal(
			port_echo((struct frame){.src = {i >> 24, i >> 16, i >> 8, i}, .dst = {1}})
				.queue,
			1 + i % 3);
}

/* test/sim/stock_forms.py runs this on net_mlx5 too, since testpmd cannot write the rule. */
TEST(flow_takes_the_o_bit_of_geneve)
{
	rules_start();
	assert_non_null(rule(0,
			     PATTERN(ITEM(ETH), ITEM(IPV4), ITEM(UDP),
				     BITS(GENEVE, geneve, .ver_opt_len_o_c_rsvd0 = RTE_BE16(0x80))),
			     ACTIONS(QUEUE(1))));
}

static struct rte_flow_action_handle *indirect(const struct rte_flow_action *action)
{
	struct rte_flow_action_handle *handle = rte_flow_action_handle_create(
		PORT, &(struct rte_flow_indir_action_conf){.ingress = 1}, action, &rule_error);

	if (handle == NULL)
		skip_or_fail();
	return handle;
}

#define RSS_TO(index)   \
	ACTIONS(ACTION( \
		RSS, &(struct rte_flow_action_rss){.queue_num = 1, .queue = (uint16_t[]){index}}))

TEST(flow_an_indirect_rss_action_changes_all_its_rules_and_outlasts_a_stop)
{
	struct rte_flow_action_handle *handle;

	rules_start();
	handle = indirect(RSS_TO(1));
	for (uint16_t queue = 1; queue <= 2; queue++) {
		rule(0, UDP_PORT(1), ACTIONS(INDIRECT(handle)));
		rule(0, UDP_PORT(2), ACTIONS(INDIRECT(handle)));
		assert_int_equal(port_echo((struct frame){.dst_port = 1}).queue, queue);
		assert_ok(rte_flow_action_handle_update(PORT, handle, RSS_TO(queue + 1), NULL));
		assert_int_equal(port_echo((struct frame){.dst_port = 1}).queue, queue + 1);
		assert_int_equal(port_echo((struct frame){.dst_port = 2}).queue, queue + 1);
		assert_int_equal(rte_flow_action_handle_destroy(PORT, handle, NULL), -EBUSY);
		assert_ok(rte_eth_dev_stop(PORT));
		port_start((struct setup){.queues = 4});
	}
	assert_ok(rte_eth_dev_stop(PORT));
	port_start((struct setup){.queues = 2});
	assert_refused(ANY_UDP, ACTIONS(INDIRECT(handle)), "names a queue");
	assert_ok(rte_flow_action_handle_destroy(PORT, handle, NULL));
	assert_int_equal(rte_flow_action_handle_destroy(PORT, handle, NULL), -ENOENT);
	assert_refused(ANY_UDP, ACTIONS(INDIRECT(handle)), "action INDIRECT has a handle");
}

TEST(flow_counts_several_rules_in_an_indirect_action)
{
	struct rte_flow_query_count count = {.reset = 1};
	struct rte_flow_action_handle *handle;

	rules_start();
	handle = indirect(ACTIONS(ACTION(COUNT)));
	rule(0, UDP_PORT(1), ACTIONS(INDIRECT(handle), QUEUE(1)));
	rule(0, UDP_PORT(2), ACTIONS(JUMP(2)));
	rule_with(in_group_2, ANY_UDP, ACTIONS(INDIRECT(handle), QUEUE(2)));
	for (uint16_t port = 1; port <= 3; port++)
		port_echo((struct frame){.dst_port = port});
	assert_refused(ANY_UDP, ACTIONS(INDIRECT(handle), ACTION(COUNT), QUEUE(1)), "one counter");
	assert_ok(rte_flow_flush(PORT, NULL));
	assert_ok(rte_flow_action_handle_query(PORT, handle, &count, NULL));
	assert_int_equal(count.hits, 2);
	assert_ok(rte_flow_action_handle_query(PORT, handle, &count, NULL));
	assert_int_equal(count.hits, 0);
	assert_ok(rte_flow_action_handle_destroy(PORT, handle, NULL));
}

static int count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused,
		       void *count, void *result __rte_unused)
{
	++*(_Atomic int *)count;
	return 0;
}

static bool has_aged(struct rte_flow *flow)
{
	struct rte_flow_query_age age;

	assert_ok(rte_flow_query(PORT, flow, ACTIONS(ACTION(AGE)), &age, NULL));
	return age.aged;
}

#define AGE(seconds, ...) \
	ACTION(AGE, &(struct rte_flow_action_age){.timeout = (seconds), __VA_ARGS__})

TEST(flow_counts_down_to_the_age_of_idle_rules)
{
	static _Atomic int events;
	struct rte_flow *idle, *busy, *patient;
	void *contexts[3];
	uint64_t last_frame;

	rules_start();
	idle = rule(0, UDP_PORT(1), ACTIONS(AGE(1), QUEUE(1)));
	busy = rule(0, UDP_PORT(2), ACTIONS(AGE(3, .context = contexts), ACTION(COUNT), QUEUE(2)));
	patient = rule(0, UDP_PORT(3), ACTIONS(AGE(100000), QUEUE(3)));
	assert_ok(rte_eth_dev_callback_register(PORT, RTE_ETH_EVENT_FLOW_AGED, count_event,
						(void *)&events));
	do {
		last_frame = rte_get_timer_cycles();
		port_echo((struct frame){.dst_port = 2});
	} while (!has_aged(idle));
	assert_soon(has_aged(busy) && events != 0);
	assert_true(rte_get_timer_cycles() - last_frame >= 3 * rte_get_timer_hz());
	assert_false(has_aged(patient));
	assert_int_equal(port_echo((struct frame){.dst_port = 1}).queue, 1);
	assert_int_equal(rte_flow_get_aged_flows(PORT, NULL, 0, NULL), 2);
	assert_int_equal(rte_flow_get_aged_flows(PORT, contexts, 1, NULL), 1);
	assert_ptr_equal(contexts[0], idle);
	assert_ok(rte_flow_destroy(PORT, idle, NULL));
	assert_int_equal(rte_flow_get_aged_flows(PORT, contexts, 3, NULL), 1);
	assert_ptr_equal(contexts[0], contexts);
	assert_soon(rte_eth_dev_callback_unregister(PORT, RTE_ETH_EVENT_FLOW_AGED, count_event,
						    (void *)&events) == 0);
}

static struct frame reversed(struct frame frame)
{
	struct frame answer = frame;

	memcpy(answer.src, frame.dst, sizeof(frame.dst));
	memcpy(answer.dst, frame.src, sizeof(frame.src));
	answer.src_port = frame.dst_port;
	answer.dst_port = frame.src_port;
	return answer;
}

TEST(flow_symmetric_rss_keeps_both_directions_together)
{
	struct rte_flow_action_rss rss = {RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ,
					  .types = ALL_RSS, .queue_num = 4,
					  .queue = (uint16_t[]){0, 1, 2, 3}};
	unsigned int queues = 0;

	rules_start();
	rule(0, PATTERN(ITEM(ETH)), ACTIONS(ACTION(RSS, &rss)));
	for (uint32_t i = 0; i < 60; i++) {
		const struct frame frame = frame_random(i);
		const uint32_t hash = port_echo(frame).packet->hash.rss;
		const struct arrival answer = port_echo(reversed(frame));

		assert_int_equal(answer.packet->hash.rss, hash);
		queues |= 1u << answer.queue;
	}
	assert_int_equal(queues, 0xf);
	rss.types |= RTE_ETH_RSS_L3_SRC_ONLY;
	assert_refused(ANY_UDP, ACTIONS(ACTION(RSS, &rss)), "cannot be symmetric");
}

/* A rule that can meet only one type of packet leads straight to its TIR. Others need a table. */
TEST(flow_rules_of_one_rss_action_each_hash_their_own_types)
{
	uint8_t key[40] = {0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e,
			   0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43};
	const struct rte_flow_action_rss rss = {.types = RTE_ETH_RSS_UDP,
						.key_len = sizeof(key),
						.queue_num = 2,
						.key = key,
						.queue = (uint16_t[]){3, 1}};
	struct frame frame = {.src = {1}, .dst_port = 1};
	struct rte_flow *narrow;

	rules_start();
	narrow = rule(0, UDP_PORT(1), ACTIONS(ACTION(RSS, &rss)));
	assert_int_equal(port_echo(frame).packet->hash.rss, frame_hash(&frame, key, 0xf));
	rule(1, PATTERN(ITEM(IPV6)), ACTIONS(ACTION(RSS, &rss)));
	assert_ok(rte_flow_destroy(PORT, narrow, NULL));
	assert_int_equal(port_echo(frame).queue, 0);
	frame.v6 = true;
	assert_int_equal(port_echo(frame).packet->hash.rss, frame_hash(&frame, key, 0xf));
	frame.fragment = true;
	assert_int_equal(port_echo(frame).packet->hash.rss, 0);
	assert_int_equal(port_echo(frame).queue, 3);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(flow_groups_are_reached_by_a_jump_and_keep_its_mark),
	PORT_TEST(flow_a_group_holds_many_rules_and_masks),
	PORT_TEST(flow_takes_the_o_bit_of_geneve),
	PORT_TEST(flow_an_indirect_rss_action_changes_all_its_rules_and_outlasts_a_stop),
	PORT_TEST(flow_counts_several_rules_in_an_indirect_action),
	PORT_TEST(flow_counts_down_to_the_age_of_idle_rules),
	PORT_TEST(flow_symmetric_rss_keeps_both_directions_together),
	PORT_TEST(flow_rules_of_one_rss_action_each_hash_their_own_types),
};
const struct suite shared_flow_suite = {tests, RTE_DIM(tests)};
