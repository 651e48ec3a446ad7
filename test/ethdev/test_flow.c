/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow. */
#include <rte_flow.h>

#include "overlap.h"
#include "rules.h"

static void check_pattern(const struct rte_flow_item *pattern, struct frame taken,
			  struct frame left)
{
	struct rte_flow *flow = rule(0, pattern, ACTIONS(QUEUE(2)));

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

	rules_start();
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

TEST(flow_matches_the_ttl)
{
	rules_start();
	check_pattern(PATTERN(BITS(IPV4, ipv4, .hdr.time_to_live = 3)), (struct frame){.ttl = 3},
		      (struct frame){.ttl = 2});
}

TEST(flow_an_ether_type_is_the_one_on_the_wire)
{
	const struct rte_flow_item_eth arp = {.type = RTE_BE16(RTE_ETHER_TYPE_ARP)},
				       type = {.type = UINT16_MAX};
	const struct rte_flow_item_vlan vlan = {.tci = RTE_BE16(40), .inner_type = arp.type},
					whole = {.tci = UINT16_MAX, .inner_type = UINT16_MAX};

	rules_start();
	rule(0, PATTERN(ITEM(ETH, &arp, NULL, &type)), ACTIONS(QUEUE(1)));
	rule(0, PATTERN(ITEM(ETH), ITEM(VLAN, &vlan, NULL, &whole)), ACTIONS(QUEUE(2)));
	assert_int_equal(port_echo((struct frame){.arp = true}).queue, 1);
	for (int service = 0; service < 2; service++) {
		assert_int_equal(
			port_echo((struct frame){.arp = true, .vlan = 40, .service_tag = service})
				.queue,
			2);
		assert_int_equal(
			port_echo((struct frame){.arp = true, .vlan = 41, .service_tag = service})
				.queue,
			0);
	}
}

TEST(flow_matches_an_ipv6_address)
{
	struct rte_flow_item_ipv6 host = {0};

	rules_start();
	((uint8_t *)&host.hdr.src_addr)[15] = 9;
	check_pattern(PATTERN(ITEM(IPV6, &host)), (struct frame){.v6 = true, .src[15] = 9},
		      (struct frame){.v6 = true, .src[14] = 9});
}

TEST(flow_priority_wins_and_then_depth)
{
	rules_start();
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

	rules_start();
	assert_ok(rte_eth_promiscuous_enable(PORT));
	rule(2, PATTERN(BITS(ETH, eth, .dst = {{1}})), ACTIONS(QUEUE(1)));
	assert_int_equal(port_echo(frame).queue, 1);
	rule(1, PATTERN(BITS(ETH, eth, .dst = frame.to)), ACTIONS(QUEUE(2)));
	rule(0, PATTERN(BITS(ETH, eth, .dst = frame.to)), ACTIONS(QUEUE(3)));
	assert_int_equal(port_echo(frame).queue, 3);
}

TEST(flow_multicast_rules_win_over_lower_priorities)
{
	const struct frame frame = {.to = {{1, 0x80, 0xc2, 0, 0, 2}}},
			   to_group = {.dst = {224, 0, 0, 5}};

	rules_start();
	rule(2, PATTERN(ITEM(ETH)), ACTIONS(QUEUE(1)));
	rule(1, PATTERN(BITS(ETH, eth, .dst = frame.to)), ACTIONS(QUEUE(2)));
	rule(0, PATTERN(BITS(IPV4, ipv4, .hdr.dst_addr = RTE_BE32(0xe0000000))), ACTIONS(QUEUE(3)));
	assert_int_equal(port_echo(frame).queue, 2);
	assert_int_equal(port_echo(to_group).queue, 3);
	assert_int_equal(port_echo((struct frame){0}).queue, 1);
}

TEST(flow_ignores_the_padding_of_a_mask)
{
	struct rte_flow_item_eth mask;
	const struct rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_ETH, &mask, .mask = &mask},
						{RTE_FLOW_ITEM_TYPE_END}};

	memset(&mask, UINT8_MAX, sizeof(mask));
	memset(&mask.hdr, 0, sizeof(mask.hdr));
	mask.has_vlan = mask.reserved = 0;
	rules_start();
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

	rules_start();
	flow = rule(0, ANY_UDP, ACTIONS(ACTION(COUNT), ACTION(DROP)));
	assert_false(port_takes((struct frame){.length = 100}));
	assert_false(port_takes((struct frame){.length = 100}));
	assert_int_equal(port_echo((struct frame){.protocol = IPPROTO_TCP}).queue, 0);
	assert_int_equal(count_of(flow, false).hits, 2);
	assert_in_range(count_of(flow, true).bytes, 200, 208);
	assert_int_equal(count_of(flow, false).hits, 0);
}

TEST(flow_counts_both_kinds_of_tag)
{
	struct rte_flow *flow;

	rules_start();
	flow = rule(0, PATTERN(ITEM(ETH), ITEM(VLAN)), ACTIONS(ACTION(COUNT), QUEUE(1)));
	port_echo((struct frame){.vlan = 5});
	port_echo((struct frame){.vlan = 5, .service_tag = true});
	port_echo((struct frame){0});
	assert_int_equal(count_of(flow, true).hits, 2);
	assert_int_equal(count_of(flow, false).hits, 0);
}

static void check_duplicates(const struct rte_flow_item *pattern, struct frame frame)
{
	const struct rte_flow_action_rss rss = {.queue_num = 1, .queue = (uint16_t[]){3}};
	struct rte_flow *marks = rule(0, pattern, ACTIONS(MARK(7), ACTION(COUNT), QUEUE(1))),
			*unused = rule(0, pattern, ACTIONS(QUEUE(2))),
			*drops = rule(0, pattern, ACTIONS(ACTION(COUNT), ACTION(DROP))),
			*spreads = rule(0, pattern, ACTIONS(MARK(8), ACTION(RSS, &rss)));

	assert_int_equal(port_echo(frame).queue, 1);
	assert_ok(rte_flow_destroy(PORT, unused, NULL));
	assert_int_equal(port_echo(frame).packet->hash.fdir.hi, 7);
	assert_int_equal(count_of(marks, false).hits, 2);
	assert_int_equal(count_of(drops, false).hits, 0);
	assert_ok(rte_flow_destroy(PORT, marks, NULL));
	assert_false(port_takes(frame));
	assert_int_equal(count_of(drops, false).hits, 1);
	assert_ok(rte_flow_destroy(PORT, drops, NULL));
	assert_int_equal(port_echo(frame).queue, 3);
	assert_int_equal(port_echo(frame).packet->hash.fdir.hi, 8);
	assert_ok(rte_flow_destroy(PORT, spreads, NULL));
	assert_int_equal(port_echo(frame).queue, 0);
}

TEST(flow_duplicates_count_and_mark_in_the_order_of_their_age)
{
	const struct rte_ether_addr group = {{0x33, 0x33, 0, 0, 0, 1}};

	rules_start();
	check_duplicates(ANY_UDP, (struct frame){0});
	check_duplicates(PATTERN(ITEM(ETH), ITEM(VLAN)),
			 (struct frame){.vlan = 5, .service_tag = true});
	check_duplicates(PATTERN(BITS(ETH, eth, .dst = group), ITEM(IPV4)),
			 (struct frame){.to = group});
}

enum {
	MOVING_PORT = 7000
};

static struct rte_flow *moving;

/* Adds the new rule before it removes the old. */
static int move_rule(unsigned int round)
{
	struct rte_flow *old = moving;

	moving = port_steer(MOVING_PORT, 1 + round % 3, NULL);
	return moving != NULL ? rte_flow_destroy(PORT, old, NULL) : -rte_errno;
}

static struct frame moving_frame(uint32_t serial)
{
	return (struct frame){.dst_port = MOVING_PORT, .serial = serial};
}

static void check_steered(struct arrival arrival, const struct frame *frame __rte_unused)
{
	assert_in_range(arrival.queue, 1, 3);
}

TEST(flow_duplicates_take_over_under_traffic)
{
	rules_start();
	moving = port_steer(MOVING_PORT, 3, NULL);
	overlap_with_traffic(move_rule, moving_frame, check_steered);
}

/* A program may name the EtherType on either link, though InfiniBand has no tags to exclude. */
TEST(flow_an_ether_type_may_precede_ip)
{
	const struct rte_flow_item_eth ipv4 = {.type = RTE_BE16(RTE_ETHER_TYPE_IPV4)},
				       type = {.type = UINT16_MAX};

	rules_start();
	check_pattern(PATTERN(ITEM(ETH, &ipv4, NULL, &type), ITEM(IPV4), ITEM(UDP)),
		      (struct frame){0}, (struct frame){.protocol = IPPROTO_TCP});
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

	rules_start();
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
	rules_start();
	assert_ok(rte_eth_promiscuous_enable(PORT));
	assert_ok(rte_flow_isolate(PORT, true, NULL));
	rule(0,
	     PATTERN(ITEM(ETH, &(struct rte_flow_item_eth){.type = RTE_BE16(0x0806)}, NULL,
			  &(struct rte_flow_item_eth){.type = UINT16_MAX})),
	     ACTIONS(QUEUE(1)));
	assert_false(port_takes((struct frame){0}));
	assert_ok(rte_flow_isolate(PORT, false, NULL));
	assert_int_equal(port_echo((struct frame){0}).queue, 0);
}

TEST(flow_errors_name_what_is_wrong)
{
	const struct rte_flow_item_udp low = {.hdr.dst_port = RTE_BE16(1)},
				       high = {.hdr.dst_port = RTE_BE16(9)};
	const struct rte_flow_item_eth arp = {.type = RTE_BE16(RTE_ETHER_TYPE_ARP)},
				       type = {.type = UINT16_MAX};
	const struct rte_flow_item_ipv6 routing = {.hdr.proto = IPPROTO_ROUTING},
					proto = {.hdr.proto = UINT8_MAX};
	const struct rte_flow_action_rss inner = {
		.level = 2, .queue_num = 1, .queue = (uint16_t[]){0}};
	struct rte_flow_action_rss narrowed = {
		.types = RTE_ETH_RSS_L3_SRC_ONLY, .queue_num = 2, .queue = (uint16_t[]){0, 1}};

	rules_start();
	assert_refused(PATTERN(ITEM(IPV4), ITEM(SCTP)), ACTIONS(QUEUE(0)),
		       "item SCTP is not supported by qpmd");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(TCP), ITEM(VXLAN)), ACTIONS(QUEUE(0)),
		       "item VXLAN is out of place");
	assert_refused(PATTERN(ITEM(IPV6), ITEM(ICMP)), ACTIONS(QUEUE(0)),
		       "item ICMP is out of place");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(GRE), ITEM(IPV4), ITEM(GRE)), ACTIONS(QUEUE(0)),
		       "the card parses only one");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(UDP, &low), ITEM(VXLAN)), ACTIONS(QUEUE(0)),
		       "only on its standard port");
	assert_refused(PATTERN(ITEM(ETH), ITEM(UDP)), ACTIONS(QUEUE(0)),
		       "item UDP is out of place: it must follow an item IPV4 or IPV6");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(UDP), ITEM(ESP)), ACTIONS(QUEUE(0)), "ESP in UDP");
	assert_refused(PATTERN(ITEM(IPV4), ITEM(UDP, &low, &high)), ACTIONS(QUEUE(0)),
		       "item UDP has a range of dst_port");
	assert_refused(PATTERN(BITS(IPV4, ipv4, .hdr.packet_id = 1)), ACTIONS(QUEUE(0)),
		       "item IPV4 masks a field that qpmd cannot match: packet_id");
	assert_refused(PATTERN(BITS(IPV6, ipv6, .has_hop_ext = 1)), ACTIONS(QUEUE(0)),
		       "has_hop_ext");
	assert_refused(PATTERN(ITEM(IPV6, &routing, NULL, &proto)), ACTIONS(QUEUE(0)),
		       "has a proto that covers an extension header");
	assert_refused(PATTERN(BITS(IPV4, ipv4, .hdr.next_proto_id = 6), ITEM(UDP)),
		       ACTIONS(QUEUE(0)), "item UDP contradicts");
	assert_refused(PATTERN(ITEM(ETH, &arp, NULL, &type), ITEM(IPV4)), ACTIONS(QUEUE(0)),
		       "item IPV4 contradicts the type");
	assert_refused(ANY_UDP, ACTIONS(ACTION(METER)), "action METER is not supported by qpmd");
	assert_refused(ANY_UDP, ACTIONS(QUEUE(4)), "action QUEUE names a queue");
	assert_refused(ANY_UDP, ACTIONS(QUEUE(1), ACTION(DROP)), "exactly one of");
	assert_refused(ANY_UDP,
		       ACTIONS(ACTION(MARK, &(struct rte_flow_action_mark){0xfffff0}), QUEUE(0)),
		       "action MARK needs an id");
	assert_null(try_rule_with((struct rte_flow_attr){.priority = 5, .ingress = 1}, ANY_UDP,
				  ACTIONS(QUEUE(0))));
	assert_refused(ANY_UDP, ACTIONS(ACTION(RSS, &narrowed)), "would spread nothing");
	assert_refused(ANY_UDP, ACTIONS(ACTION(RSS, &inner)), "needs a tunnel");
	narrowed.types = RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_TCP;
	assert_refused(ANY_UDP, ACTIONS(ACTION(RSS, &narrowed)), "that the pattern allows");
}

/* In software a queue has only one RSS setting, which here is the port's. */
TEST(flow_validate_knows_whether_a_queue_can_have_another_rss_setting)
{
	const struct rte_flow_action_rss rss = {.queue_num = 2, .queue = (uint16_t[]){1, 2}};
	const struct rte_flow_action *actions = ACTIONS(ACTION(RSS, &rss));

	rules_start();
	if (port_spreads_in_software()) {
		assert_refused(ANY_UDP, actions, "a queue has one RSS setting");
		return;
	}
	assert_ok(rte_flow_validate(PORT, &(struct rte_flow_attr){.ingress = 1}, ANY_UDP, actions,
				    NULL));
	rule(0, ANY_UDP, actions);
	assert_in_range(port_echo((struct frame){0}).queue, 1, 2);
}

TEST(flow_a_stop_removes_the_rules)
{
	struct rte_flow *stale;

	rules_start();
	stale = rule(0, ANY_UDP, ACTIONS(QUEUE(1)));
	assert_ok(rte_eth_dev_stop(PORT));
	assert_null(
		try_rule_with((struct rte_flow_attr){.ingress = 1}, ANY_UDP, ACTIONS(QUEUE(1))));
	assert_ok(rte_eth_dev_start(PORT));
	assert_int_equal(port_echo((struct frame){0}).queue, 0);
	rule(0, ANY_UDP, ACTIONS(QUEUE(2)));
	assert_ok(rte_flow_destroy(PORT, stale, NULL));
	assert_int_equal(port_echo((struct frame){0}).queue, 2);
}

TEST(flow_many_rules)
{
	const uint32_t count = check_count(200, 16384);
	const struct rte_flow_item_udp mask = {.hdr.dst_port = UINT16_MAX};
	struct rte_flow_item_udp port = {0};
	const struct rte_flow_item *pattern =
		PATTERN(ITEM(VLAN), ITEM(IPV4), ITEM(UDP, &port, NULL, &mask));

	rules_start();
	for (uint32_t i = 0; i < count; i++) {
		port.hdr.dst_port = rte_cpu_to_be_16(i);
		rule(0, pattern, ACTIONS(QUEUE(1 + i % 3)));
	}
	for (uint32_t i = 0; i < count; i += count / 20)
		assert_int_equal(port_echo((struct frame){.vlan = 1, .dst_port = i}).queue,
				 1 + i % 3);
	assert_int_equal(port_echo((struct frame){.vlan = 1, .dst_port = count}).queue, 0);
	port.hdr.dst_port = rte_cpu_to_be_16(count);
	if (count == 16384)
		assert_refused(pattern, ACTIONS(QUEUE(1)), "holds 16384 rules");
	else
		rule(0, pattern, ACTIONS(QUEUE(1)));
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(flow_matches_each_field),
	PORT_TEST(flow_matches_an_ipv6_address),
	PORT_TEST(flow_priority_wins_and_then_depth),
	PORT_TEST(flow_multicast_rules_keep_their_priority),
	PORT_TEST(flow_ignores_the_padding_of_a_mask),
	PORT_TEST(flow_drops_and_counts),
	PORT_TEST(flow_matches_the_ttl),
	PORT_TEST(flow_an_ether_type_is_the_one_on_the_wire),
	PORT_TEST(flow_an_ether_type_may_precede_ip),
	PORT_TEST(flow_multicast_rules_win_over_lower_priorities),
	PORT_TEST(flow_counts_both_kinds_of_tag),
	PORT_TEST(flow_duplicates_count_and_mark_in_the_order_of_their_age),
	PORT_TEST(flow_duplicates_take_over_under_traffic),
	PORT_TEST(flow_marks_and_spreads),
	PORT_TEST(flow_isolation_leaves_only_the_rules),
	PORT_TEST(flow_errors_name_what_is_wrong),
	PORT_TEST(flow_validate_knows_whether_a_queue_can_have_another_rss_setting),
	PORT_TEST(flow_a_stop_removes_the_rules),
	PORT_TEST(flow_many_rules),
};
const struct suite flow_suite = {tests, RTE_DIM(tests)};
