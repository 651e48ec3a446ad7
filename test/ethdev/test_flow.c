/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow. */
#include <rte_flow.h>

#include "port.h"

#define ITEM(kind, ...)                                \
	{                                              \
		RTE_FLOW_ITEM_TYPE_##kind, __VA_ARGS__ \
	}
/* An item whose spec is also its mask. */
#define BITS(kind, type, ...)                                         \
	ITEM(kind, &(struct rte_flow_item_##type){__VA_ARGS__}, NULL, \
	     &(struct rte_flow_item_##type){__VA_ARGS__})
#define PATTERN(...) ((const struct rte_flow_item[]){__VA_ARGS__, ITEM(END)})
#define ACTION(kind, ...)                                \
	{                                                \
		RTE_FLOW_ACTION_TYPE_##kind, __VA_ARGS__ \
	}
#define ACTIONS(...) ((const struct rte_flow_action[]){__VA_ARGS__, ACTION(END)})
#define QUEUE(index) ACTION(QUEUE, &(struct rte_flow_action_queue){index})
#define ANY_UDP      PATTERN(ITEM(ETH), ITEM(IPV4), ITEM(UDP))

static struct rte_flow_error error;

static struct rte_flow *try_rule(uint32_t priority, const struct rte_flow_item *pattern,
				 const struct rte_flow_action *actions)
{
	return rte_flow_create(PORT, &(struct rte_flow_attr){.priority = priority, .ingress = 1},
			       pattern, actions, &error);
}

static struct rte_flow *rule(uint32_t priority, const struct rte_flow_item *pattern,
			     const struct rte_flow_action *actions)
{
	struct rte_flow *flow = try_rule(priority, pattern, actions);

	if (flow == NULL && strstr(error.message, "this firmware") != NULL)
		skip();
	if (flow == NULL)
		fail_msg("%s", error.message);
	return flow;
}

/* Without RSS, so that all that no rule takes goes to queue 0. */
static void start(void)
{
	if (rte_flow_flush(PORT, NULL) == -ENOSYS)
		skip();
	port_start((struct setup){.queues = 4});
}

static void check_pattern(const struct rte_flow_item *pattern, struct frame taken,
			  struct frame left)
{
	struct rte_flow *flow = try_rule(0, pattern, ACTIONS(QUEUE(2)));

	if (flow == NULL) {
		assert_non_null(strstr(error.message, "this device cannot match"));
		return;
	}
	assert_int_equal(port_echo(taken).queue, 2);
	assert_int_equal(port_echo(left).queue, 0);
	assert_ok(rte_flow_destroy(PORT, flow, NULL));
	assert_int_equal(port_echo(taken).queue, 0);
}

TEST(flow_matches_each_field)
{
	const struct rte_flow_item_ipv4 net = {.hdr.dst_addr = RTE_BE32(RTE_IPV4(10, 1, 2, 9))},
					prefix = {.hdr.dst_addr = RTE_BE32(0xffffff00)};
	const struct rte_flow_item_ipv4 first = {.hdr.fragment_offset = RTE_BE16(1)},
					last = {.hdr.fragment_offset = RTE_BE16(0x3fff)};
	const struct rte_flow_item_udp port = {.hdr.dst_port = RTE_BE16(53)},
				       whole_port = {.hdr.dst_port = UINT16_MAX};

	start();
	check_pattern(PATTERN(BITS(ETH, eth, .type = RTE_BE16(0x0806))),
		      (struct frame){.arp = true}, (struct frame){0});
	check_pattern(PATTERN(BITS(ETH, eth, .has_vlan = 1)), (struct frame){.vlan = 1},
		      (struct frame){0});
	check_pattern(PATTERN(ITEM(ETH),
			      ITEM(VLAN, &(struct rte_flow_item_vlan){.tci = RTE_BE16(7)}),
			      ITEM(IPV4)),
		      (struct frame){.vlan = 0x2007}, (struct frame){.vlan = 8});
	check_pattern(PATTERN(ITEM(IPV4, &net, NULL, &prefix)),
		      (struct frame){.dst = {10, 1, 2, 3}}, (struct frame){.dst = {10, 1, 3, 3}});
	check_pattern(PATTERN(BITS(IPV4, ipv4, .hdr.type_of_service = 0x84)),
		      (struct frame){.tos = 0x84}, (struct frame){.tos = 0x80});
	check_pattern(PATTERN(BITS(IPV4, ipv4, .hdr.time_to_live = 3)), (struct frame){.ttl = 3},
		      (struct frame){.ttl = 2});
	check_pattern(PATTERN(ITEM(IPV4, &first, &last, &last)), (struct frame){.fragment = true},
		      (struct frame){0});
	check_pattern(PATTERN(ITEM(ETH), ITEM(VOID), ITEM(IPV6)), (struct frame){.v6 = true},
		      (struct frame){0});
	check_pattern(PATTERN(BITS(IPV6, ipv6, .hdr.vtc_flow = RTE_BE32(0x41 << 20))),
		      (struct frame){.v6 = true, .tos = 0x41},
		      (struct frame){.v6 = true, .tos = 1});
	check_pattern(PATTERN(ITEM(IPV4), ITEM(UDP, &port, NULL, &whole_port)),
		      (struct frame){.dst_port = 53},
		      (struct frame){.dst_port = 53, .protocol = IPPROTO_TCP});
	check_pattern(
		PATTERN(ITEM(IPV6),
			BITS(TCP, tcp, .hdr = {.src_port = RTE_BE16(0x100), .tcp_flags = 2})),
		(struct frame){
			.v6 = true, .protocol = IPPROTO_TCP, .src_port = 0x100, .tcp_flags = 2},
		(struct frame){.v6 = true, .protocol = IPPROTO_TCP, .src_port = 0x100});
}

TEST(flow_matches_an_ipv6_address)
{
	struct rte_flow_item_ipv6 host = {0};

	start();
	((uint8_t *)&host.hdr.src_addr)[15] = 9;
	check_pattern(PATTERN(ITEM(IPV6, &host)), (struct frame){.v6 = true, .src[15] = 9},
		      (struct frame){.v6 = true, .src[14] = 9});
}

TEST(flow_priority_wins_and_then_depth)
{
	start();
	rule(1, PATTERN(ITEM(IPV4)), ACTIONS(QUEUE(1)));
	rule(1, ANY_UDP, ACTIONS(QUEUE(2)));
	rule(4, PATTERN(ITEM(IPV4), ITEM(TCP)), ACTIONS(QUEUE(3)));
	assert_int_equal(port_echo((struct frame){0}).queue, 2);
	assert_int_equal(port_echo((struct frame){.protocol = IPPROTO_TCP}).queue, 1);
	rule(0, PATTERN(ITEM(IPV4)), ACTIONS(QUEUE(3)));
	assert_int_equal(port_echo((struct frame){0}).queue, 3);
	assert_ok(rte_flow_flush(PORT, NULL));
	assert_int_equal(port_echo((struct frame){0}).queue, 0);
}

/* The kernel keeps rules for multicast addresses in no order, and after all others. */
TEST(flow_multicast_rules_keep_their_priority)
{
	const struct frame frame = {.to = {{1, 0, 0x5e, 0, 0, 1}}};

	start();
	assert_ok(rte_eth_promiscuous_enable(PORT));
	rule(2, PATTERN(BITS(ETH, eth, .dst = {{1}})), ACTIONS(QUEUE(1)));
	assert_int_equal(port_echo(frame).queue, 1);
	rule(1, PATTERN(BITS(ETH, eth, .dst = frame.to)), ACTIONS(QUEUE(2)));
	rule(0, PATTERN(BITS(ETH, eth, .dst = frame.to)), ACTIONS(QUEUE(3)));
	assert_int_equal(port_echo(frame).queue, 3);
}

TEST(flow_ignores_the_padding_of_a_mask)
{
	struct rte_flow_item_eth mask;
	const struct rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_ETH, &mask, .mask = &mask},
						{RTE_FLOW_ITEM_TYPE_END}};

	memset(&mask, UINT8_MAX, sizeof(mask));
	memset(&mask.hdr, 0, sizeof(mask.hdr));
	mask.has_vlan = mask.reserved = 0;
	start();
	rule(0, pattern, ACTIONS(QUEUE(1)));
	assert_int_equal(port_echo((struct frame){0}).queue, 1);
}

static struct rte_flow_query_count count_of(struct rte_flow *flow, bool reset)
{
	struct rte_flow_query_count count = {.reset = reset};

	assert_ok(rte_flow_query(PORT, flow, ACTIONS(ACTION(COUNT)), &count, NULL));
	assert_true(count.hits_set && count.bytes_set);
	return count;
}

TEST(flow_drops_and_counts)
{
	struct rte_flow *flow;

	start();
	flow = rule(0, ANY_UDP, ACTIONS(ACTION(COUNT), ACTION(DROP)));
	assert_int_equal(port_route((struct frame){.length = 100}), NOWHERE);
	assert_int_equal(port_route((struct frame){.length = 100}), NOWHERE);
	assert_int_equal(port_route((struct frame){.protocol = IPPROTO_TCP}), 0);
	assert_int_equal(count_of(flow, false).hits, 2);
	assert_in_range(count_of(flow, true).bytes, 200, 208);
	assert_int_equal(count_of(flow, false).hits, 0);
}

TEST(flow_marks_and_spreads)
{
	const uint64_t marked = RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
	const uint8_t key[40] = {0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
				 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
	const uint16_t queues[] = {3, 1};
	const struct rte_flow_action_rss rss = {.types = RTE_ETH_RSS_UDP,
						.key_len = sizeof(key),
						.queue_num = 2,
						.key = key,
						.queue = queues};
	const struct arrival *arrivals;
	struct frame frames[60];

	start();
	rule(0, ANY_UDP,
	     ACTIONS(ACTION(MARK, &(struct rte_flow_action_mark){0}), ACTION(RSS, &rss)));
	rule(0, PATTERN(ITEM(IPV6), ITEM(UDP)),
	     ACTIONS(ACTION(MARK, &(struct rte_flow_action_mark){0xffffef}), ACTION(RSS, &rss)));
	rule(0, PATTERN(ITEM(IPV4), ITEM(TCP)), ACTIONS(ACTION(FLAG), QUEUE(2)));
	for (uint32_t i = 0; i < RTE_DIM(frames); i++)
		frames[i] = frame_random(i);
	port_send_frames(frames, RTE_DIM(frames));
	arrivals = port_receive(RTE_DIM(frames));
	for (uint32_t i = 0; i < RTE_DIM(frames); i++) {
		const struct rte_mbuf *packet = arrivals[i].packet;

		if (frames[i].protocol == IPPROTO_TCP) {
			assert_int_equal(packet->ol_flags & marked,
					 frames[i].v6 ? 0 : RTE_MBUF_F_RX_FDIR);
			continue;
		}
		assert_int_equal(packet->ol_flags & marked, marked);
		assert_int_equal(packet->hash.fdir.hi, frames[i].v6 ? 0xffffef : 0);
		assert_int_equal(packet->hash.rss, frame_hash(&frames[i], key, 0xf));
		assert_int_equal(arrivals[i].queue, queues[packet->hash.rss % 2]);
	}
}

TEST(flow_isolation_leaves_only_the_rules)
{
	start();
	assert_ok(rte_eth_promiscuous_enable(PORT));
	assert_ok(rte_flow_isolate(PORT, true, NULL));
	rule(0,
	     PATTERN(ITEM(ETH, &(struct rte_flow_item_eth){.type = RTE_BE16(0x0806)}, NULL,
			  &(struct rte_flow_item_eth){.type = UINT16_MAX})),
	     ACTIONS(QUEUE(1)));
	assert_int_equal(port_route((struct frame){0}), NOWHERE);
	assert_ok(rte_flow_isolate(PORT, false, NULL));
	assert_int_equal(port_route((struct frame){0}), 0);
}

static void assert_refused(const struct rte_flow_item *pattern,
			   const struct rte_flow_action *actions, const char *text)
{
	assert_true(rte_flow_validate(PORT, &(struct rte_flow_attr){.ingress = 1}, pattern, actions,
				      &error) < 0);
	assert_null(try_rule(0, pattern, actions));
	if (strstr(error.message, text) == NULL)
		fail_msg("expected \"%s\" in \"%s\"", text, error.message);
}

TEST(flow_errors_name_what_is_wrong)
{
	const struct rte_flow_item_udp low = {.hdr.dst_port = RTE_BE16(1)},
				       high = {.hdr.dst_port = RTE_BE16(9)};

	start();
	assert_refused(PATTERN(ITEM(IPV4), ITEM(UDP), ITEM(VXLAN)), ACTIONS(QUEUE(0)),
		       "item VXLAN is not supported");
	assert_refused(PATTERN(ITEM(ETH), ITEM(UDP)), ACTIONS(QUEUE(0)),
		       "item UDP is out of place");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(UDP, &low, &high)), ACTIONS(QUEUE(0)),
		       "item UDP has a range");
	assert_refused(PATTERN(BITS(IPV4, ipv4, .hdr.packet_id = 1)), ACTIONS(QUEUE(0)),
		       "item IPV4 masks a field");
	assert_refused(PATTERN(BITS(IPV4, ipv4, .hdr.next_proto_id = 6), ITEM(UDP)),
		       ACTIONS(QUEUE(0)), "item UDP contradicts");
	assert_refused(PATTERN(BITS(ETH, eth, .type = RTE_BE16(0x0806)), ITEM(IPV4)),
		       ACTIONS(QUEUE(0)), "must agree with the IP version");
	assert_refused(ANY_UDP, ACTIONS(ACTION(JUMP)), "action JUMP is not supported");
	assert_refused(ANY_UDP, ACTIONS(QUEUE(4)), "action QUEUE names a queue");
	assert_refused(ANY_UDP, ACTIONS(QUEUE(1), ACTION(DROP)), "exactly one of");
	assert_refused(ANY_UDP,
		       ACTIONS(ACTION(MARK, &(struct rte_flow_action_mark){0xfffff0}), QUEUE(0)),
		       "action MARK needs an id");
	assert_null(try_rule(5, ANY_UDP, ACTIONS(QUEUE(0))));
	rule(0, ANY_UDP, ACTIONS(QUEUE(1)));
	assert_null(try_rule(0, ANY_UDP, ACTIONS(QUEUE(2))));
	assert_int_equal(rte_errno, EEXIST);
	assert_int_equal(port_route((struct frame){0}), 1);
}

TEST(flow_a_stop_removes_the_rules)
{
	struct rte_flow *stale;

	start();
	stale = rule(0, ANY_UDP, ACTIONS(QUEUE(1)));
	assert_ok(rte_eth_dev_stop(PORT));
	assert_null(try_rule(0, ANY_UDP, ACTIONS(QUEUE(1))));
	assert_ok(rte_eth_dev_start(PORT));
	assert_int_equal(port_echo((struct frame){0}).queue, 0);
	rule(0, ANY_UDP, ACTIONS(QUEUE(2)));
	assert_ok(rte_flow_destroy(PORT, stale, NULL));
	assert_int_equal(port_echo((struct frame){0}).queue, 2);
}

TEST(flow_many_rules)
{
	const uint32_t count = check_count(400, 16384);
	const struct rte_flow_item_udp mask = {.hdr.dst_port = UINT16_MAX};
	struct rte_flow_item_udp port = {0};
	const struct rte_flow_item *pattern = PATTERN(ITEM(IPV4), ITEM(UDP, &port, NULL, &mask));

	start();
	for (uint32_t i = 0; i < count; i++) {
		port.hdr.dst_port = rte_cpu_to_be_16(i);
		rule(0, pattern, ACTIONS(QUEUE(1 + i % 3)));
	}
	for (uint32_t i = 0; i < count; i += count / 20)
		assert_int_equal(port_echo((struct frame){.dst_port = i}).queue, 1 + i % 3);
	assert_int_equal(port_echo((struct frame){.dst_port = count}).queue, 0);
	port.hdr.dst_port = rte_cpu_to_be_16(count);
	assert_int_equal(try_rule(0, pattern, ACTIONS(QUEUE(1))) == NULL, count == 16384);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(flow_matches_each_field),
	PORT_TEST(flow_matches_an_ipv6_address),
	PORT_TEST(flow_priority_wins_and_then_depth),
	PORT_TEST(flow_multicast_rules_keep_their_priority),
	PORT_TEST(flow_ignores_the_padding_of_a_mask),
	PORT_TEST(flow_drops_and_counts),
	PORT_TEST(flow_marks_and_spreads),
	PORT_TEST(flow_isolation_leaves_only_the_rules),
	PORT_TEST(flow_errors_name_what_is_wrong),
	PORT_TEST(flow_a_stop_removes_the_rules),
	PORT_TEST(flow_many_rules),
};
const struct suite flow_suite = {tests, RTE_DIM(tests)};
