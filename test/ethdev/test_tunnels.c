/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums, UDP ports and packet types in tunnels. */
#include <rte_ip.h>
#include <rte_random.h>
#include <rte_udp.h>

#include "tunneled.h"

/* Only a port that inserts no VLAN tags has the fast path. */
#define FAST_CHECKSUMS (CHECKSUMS & ~RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

/* Runs of like packets, among which some have no tunnel but ask for checksums too. */
TEST(offload_checksums_in_any_mixture_of_tunnels)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint64_t round = check_count(20, 1000); round > 0; round--) {
		struct tunneled sent[BATCH];
		struct rte_mbuf *packets[BATCH];
		const struct arrival *arrivals;
		struct image expected;
		bool plain[BATCH];

		for (uint32_t i = 0; i < BATCH; i++) {
			sent[i] = i == 0 || rte_rand_max(round % 8 + 1) == 0 ? random_tunneled()
									     : sent[i - 1];
			sent[i].inner.serial = i;
			plain[i] = rte_rand_max(8) == 0;
			packets[i] = plain[i] ? frame_packet(&sent[i].inner, pool, 0)
					      : request(&sent[i], rte_rand_max(4) == 0 ? 200 : 0);
			if (!plain[i])
				continue;
			*rte_pktmbuf_mtod_offset(
				packets[i], uint8_t *,
				RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv4_hdr, hdr_checksum)) ^=
				!sent[i].inner.v6;
			packets[i]->ol_flags =
				sent[i].inner.v6 ? 0 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
		}
		port_send(packets, BATCH);
		arrivals = port_receive(BATCH);
		for (uint32_t i = 0; i < BATCH; i++) {
			draw(&expected, &sent[i], sent[i].vlan);
			if (plain[i])
				assert_frame(arrivals[i].packet, &sent[i].inner);
			else
				assert_image(arrivals[i].packet, &expected);
		}
	}
	assert_int_equal(port_stats().obytes, port_stats().ibytes);
}

TEST(offload_checksums_with_wrong_lengths_fail_no_queue)
{
	uint64_t sent = 0;

	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (; sent < BATCH; sent++) {
		const struct tunneled from = random_tunneled();
		struct rte_mbuf *packet = request(&from, 0);
		const uint64_t dropped = port_stats().oerrors;

		misplace_headers(packet, sent % 4, (int)rte_rand_max(600) - 40);
		port_send(&packet, 1);
		port_receive(port_stats().oerrors == dropped);
	}
	assert_int_equal(port_stats().ipackets + port_stats().oerrors, sent);
	assert_int_equal(port_xstat("tx_queue_failures"), 0);
}

TEST(offload_a_tunnel_that_the_card_lacks_never_leaves_with_wrong_checksums)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (size_t i = 0; i < RTE_DIM(tunnels); i++) {
		const struct tunneled from = {&tunnels[i]};
		struct rte_mbuf *packet = request(&from, 0);
		const uint64_t dropped = port_stats().oerrors;
		struct image expected;

		port_send(&packet, 1);
		assert_int_equal(port_stats().oerrors, dropped + !can_send(&tunnels[i]));
		draw(&expected, &from, 0);
		if (can_send(&tunnels[i]))
			assert_image(port_receive(1)->packet, &expected);
	}
}

/* Ways in which a packet is not VXLAN to the NIC. */
enum oddity {
	OTHER_PORT,           /* as when Open vSwitch's VXLAN ports differ in `dst_port` */
	OTHER_PORT_OVER_IPV6, /* at PORT_OVER_IPV4, its source address holds VXLAN's port */
	CUT_WITHIN_THE_PORT,
	ODDITIES
};

enum {
	VECTOR_BURST = 16, /* it fills whole vectors */
	SHORT_BURST = 27,  /* it fits one eMPW, and fills no whole number of vectors */
	PORT_OVER_IPV4 = RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) +
			 offsetof(struct rte_udp_hdr, dst_port)
};

static struct rte_mbuf *request_odd(enum oddity oddity, uint32_t serial, struct image *expected)
{
	const struct tunneled from = {&tunnels[oddity == CUT_WITHIN_THE_PORT ? 0 : FIRST_MISNAMED],
				      oddity == OTHER_PORT_OVER_IPV6, .inner.serial = serial};
	const rte_be16_t port = rte_cpu_to_be_16(tunnels[0].port);
	struct rte_mbuf *packet = request(&from, 0);

	draw(expected, &from, 0);
	if (oddity == OTHER_PORT_OVER_IPV6) {
		memcpy(rte_pktmbuf_mtod_offset(packet, void *, PORT_OVER_IPV4), &port,
		       sizeof(port));
		memcpy(expected->bytes + PORT_OVER_IPV4, &port, sizeof(port));
		packet->ol_flags |= RTE_MBUF_F_TX_OUTER_IP_CKSUM; /* as the others have */
	}
	if (oddity == CUT_WITHIN_THE_PORT)
		packet->pkt_len = packet->data_len = PORT_OVER_IPV4 + 1;
	return packet;
}

static void check_odd_packet(enum oddity oddity, uint32_t odd, uint32_t count)
{
	const uint32_t lost = oddity == CUT_WITHIN_THE_PORT || !can_send(&tunnels[FIRST_MISNAMED]);
	const uint64_t dropped = port_stats().oerrors;
	struct rte_mbuf *packets[BATCH];
	const struct arrival *arrivals;
	struct image usual, unusual;

	for (uint32_t i = 0; i < count; i++)
		packets[i] = i == odd ? request_odd(oddity, i, &unusual)
				      : request(&(struct tunneled){tunnels, .inner.serial = i}, 0);
	port_send(packets, count);
	assert_int_equal(port_stats().oerrors, dropped + lost);
	arrivals = port_receive(count - lost);
	for (uint32_t i = 0; i < count - lost; i++) {
		const uint32_t serial = i < odd ? i : i + lost;

		draw(&usual, &(struct tunneled){tunnels, .inner.serial = serial}, 0);
		assert_image(arrivals[i].packet, serial == odd ? &unusual : &usual);
	}
}

TEST(offload_checksums_are_right_for_one_odd_packet_anywhere_in_a_long_burst)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint32_t odd = 0; odd < BATCH; odd++)
		check_odd_packet(odd % ODDITIES, odd, BATCH);
}

TEST(offload_checksums_are_right_for_one_odd_packet_anywhere_on_the_fast_path)
{
	port_start((struct setup){.tx_offloads = FAST_CHECKSUMS});
	for (uint32_t odd = 0; odd < SHORT_BURST; odd++)
		for (enum oddity oddity = 0; oddity < ODDITIES; oddity++)
			check_odd_packet(oddity, odd, SHORT_BURST);
}

TEST(offload_checksums_are_right_for_each_pair_of_tunnels_on_the_fast_path)
{
	port_start((struct setup){.tx_offloads = FAST_CHECKSUMS});
	for (uint32_t pair = 0; pair < TUNNELS * TUNNELS; pair++) {
		const struct tunneled usual = {&tunnels[pair / TUNNELS]},
				      last = {&tunnels[pair % TUNNELS]};
		struct rte_mbuf *packets[VECTOR_BURST];
		const struct arrival *arrivals;
		struct image expected;

		if (!can_send(usual.tunnel) || !can_send(last.tunnel))
			continue;
		for (uint32_t i = 0; i < VECTOR_BURST; i++)
			packets[i] = request(i + 1 < VECTOR_BURST ? &usual : &last, 0);
		port_send(packets, VECTOR_BURST);
		arrivals = port_receive(VECTOR_BURST);
		for (uint32_t i = 0; i < VECTOR_BURST; i++) {
			draw(&expected, i + 1 < VECTOR_BURST ? &usual : &last, 0);
			assert_image(arrivals[i].packet, &expected);
		}
	}
}

/* The second burst finds its memory known, and so tries the fast path. */
TEST(offload_outer_lengths_beyond_the_mtu_let_no_long_frame_out)
{
	const struct tunneled gre = {&tunnels[1]}, too_long = {&tunnels[1], .inner.length = 1000};
	struct rte_mbuf *packets[VECTOR_BURST];

	port_start((struct setup){.mtu = 300, .tx_offloads = FAST_CHECKSUMS});
	packets[0] = request(&gre, 0);
	port_send(packets, 1);
	port_receive(1);
	for (uint32_t i = 0; i < VECTOR_BURST; i++) {
		packets[i] = request(&too_long, 0);
		packets[i]->outer_l3_len = 500;
	}
	port_send(packets, VECTOR_BURST);
	assert_int_equal(port_stats().oerrors, VECTOR_BURST);
}

/* net_mlx5 reads neither, so programs that were written for it may not set them. */
TEST(offload_checksums_in_a_standard_tunnel_need_neither_its_name_nor_the_lengths)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint32_t i = 0; i < 6 * STANDARD_TUNNELS; i++) {
		const struct tunneled from = {&tunnels[i / 6], .vlan = i % 2};
		const bool named = i % 3 == 0, has_lengths = i % 3 == 1;
		struct rte_mbuf *packet;
		struct image expected;

		/* Only DevX tells that the card parses IP in IP. */
		if (!can_send(from.tunnel) ||
		    (from.tunnel->protocol == 0 && port_spreads_in_software()))
			continue;
		packet = request(&from, i % 4 == 0 ? 36 : 0);
		packet->ol_flags &= named ? UINT64_MAX : ~RTE_MBUF_F_TX_TUNNEL_MASK;
		packet->tx_offload *= has_lengths;
		port_send(&packet, 1);
		draw(&expected, &from, from.vlan);
		assert_image(port_receive(1)->packet, &expected);
	}
}

TEST(offload_checksums_in_an_unknown_tunnel_without_lengths_are_dropped)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint32_t i = 0; i < 2; i++) {
		struct rte_mbuf *packet = request(&(struct tunneled){&tunnels[FIRST_MISNAMED]}, 0);

		packet->ol_flags &= i == 0 ? UINT64_MAX : ~RTE_MBUF_F_TX_TUNNEL_MASK;
		packet->tx_offload = 0;
		port_send(&packet, 1);
	}
	assert_int_equal(port_stats().oerrors, 2);
	assert_int_equal(port_stats().opackets, 0);
}

/* The second packet of each burst has lengths of 0, a wrong length, or other headers. */
TEST(offload_checksums_by_the_software_parser_are_right_or_the_packet_is_dropped)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint32_t i = 0;
	     i < 4 * (RTE_DIM(tunnels) - FIRST_MISNAMED) && can_send(&tunnels[FIRST_MISNAMED]);
	     i++) {
		const struct tunneled right = {&tunnels[FIRST_MISNAMED + i / 4]},
				      other = {right.tunnel, .outer_v6 = i % 4 == 3,
					       .inner.serial = 1};
		struct rte_mbuf *packets[] = {request(&right, 0), request(&other, 0)};
		const uint64_t dropped = port_stats().oerrors;
		const struct arrival *arrivals;
		struct image expected;
		uint32_t count;

		packets[1]->tx_offload = i % 4 == 0 ? 0 : packets[0]->tx_offload;
		packets[1]->ol_flags = packets[0]->ol_flags;
		packets[1]->l2_len -= i % 4 == 1 ? RTE_ETHER_HDR_LEN : 0;
		packets[1]->l3_len += i % 4 == 2 ? 4 : 0;
		port_send(packets, 2);
		count = 2 - (port_stats().oerrors - dropped);
		assert_in_range(count, 1, 2);
		arrivals = port_receive(count);
		for (uint32_t at = 0; at < count; at++) {
			draw(&expected, at == 0 ? &right : &other, 0);
			assert_image(arrivals[at].packet, &expected);
		}
	}
}

TEST(offload_inner_checksums_need_no_flag_for_outer_ipv6)
{
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (size_t i = 0; i < RTE_DIM(tunnels); i++) {
		const struct tunneled from = {&tunnels[i], .outer_v6 = true};
		struct rte_mbuf *packet;
		struct image expected;

		if (!can_send(from.tunnel))
			continue;
		packet = request(&from, 0);
		packet->ol_flags &= ~RTE_MBUF_F_TX_OUTER_IPV6;
		port_send(&packet, 1);
		draw(&expected, &from, 0);
		assert_image(port_receive(1)->packet, &expected);
	}
}

TEST(offload_only_the_standard_port_can_be_given_to_a_tunnel)
{
	struct rte_eth_udp_tunnel vxlan = {4789, RTE_ETH_TUNNEL_TYPE_VXLAN};

	port_start((struct setup){0});
	assert_ok(rte_eth_dev_udp_tunnel_port_add(PORT, &vxlan));
	assert_ok(rte_eth_dev_udp_tunnel_port_delete(PORT, &vxlan));
	vxlan.udp_port = 8472;
	assert_int_equal(rte_eth_dev_udp_tunnel_port_add(PORT, &vxlan), -ENOTSUP);
	assert_logged("8472");
}

static struct rte_flow *steer_tunnel(enum rte_flow_item_type l4, enum rte_flow_item_type tunnel)
{
	const struct rte_flow_item pattern[] = {
		{RTE_FLOW_ITEM_TYPE_IPV4}, {l4}, {tunnel}, {RTE_FLOW_ITEM_TYPE_END}};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){0}},
		{RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow *flow = rte_flow_create(PORT, &(struct rte_flow_attr){.ingress = 1},
						pattern, actions, NULL);

	assert_non_null(flow);
	return flow;
}

/* Runs of ten VXLAN packets and of ten plain ones, so that the NIC compresses them. */
static void send_vxlan_and_plain(void)
{
	struct rte_mbuf *packets[BATCH];

	for (uint32_t i = 0; i < BATCH; i++) {
		const struct tunneled from = {tunnels, .inner = {.v6 = true, .serial = i}};

		packets[i] =
			i / 10 % 2 == 0 ? request(&from, 0) : frame_packet(&from.inner, pool, 0);
	}
	port_send(packets, BATCH);
}

static void check_types(uint32_t of_vxlan)
{
	const uint32_t plain =
		RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN | RTE_PTYPE_L4_UDP;
	const struct arrival *arrivals = port_receive(BATCH);

	for (uint32_t i = 0; i < BATCH; i++) {
		assert_int_equal(arrivals[i].packet->packet_type,
				 i / 10 % 2 == 0 ? of_vxlan : plain);
		assert_true(arrivals[i].packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD);
	}
}

TEST(flow_a_tunnels_rule_gives_inner_packet_types_even_after_it_is_destroyed)
{
	const uint32_t outer = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
		       both = outer | RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN | RTE_PTYPE_INNER_L4_UDP;
	struct rte_flow *vxlan, *gre;

	port_need_flows();
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	vxlan = steer_tunnel(RTE_FLOW_ITEM_TYPE_UDP, RTE_FLOW_ITEM_TYPE_VXLAN);
	gre = steer_tunnel(RTE_FLOW_ITEM_TYPE_VOID, RTE_FLOW_ITEM_TYPE_GRE);
	send_vxlan_and_plain();
	check_types(both);
	assert_ok(rte_flow_destroy(PORT, gre, NULL));
	send_vxlan_and_plain();
	port_await_idle(0);
	assert_ok(rte_flow_destroy(PORT, vxlan, NULL));
	check_types(both | RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_VXLAN);
	send_vxlan_and_plain();
	check_types(outer | RTE_PTYPE_L4_UDP);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(offload_checksums_in_any_mixture_of_tunnels),
	PORT_TEST(offload_checksums_with_wrong_lengths_fail_no_queue),
	PORT_TEST(offload_a_tunnel_that_the_card_lacks_never_leaves_with_wrong_checksums),
	PORT_TEST(offload_checksums_are_right_for_one_odd_packet_anywhere_in_a_long_burst),
	PORT_TEST(offload_checksums_are_right_for_one_odd_packet_anywhere_on_the_fast_path),
	PORT_TEST(offload_checksums_are_right_for_each_pair_of_tunnels_on_the_fast_path),
	PORT_TEST(offload_outer_lengths_beyond_the_mtu_let_no_long_frame_out),
	PORT_TEST(offload_checksums_in_a_standard_tunnel_need_neither_its_name_nor_the_lengths),
	PORT_TEST(offload_checksums_in_an_unknown_tunnel_without_lengths_are_dropped),
	PORT_TEST(offload_checksums_by_the_software_parser_are_right_or_the_packet_is_dropped),
	PORT_TEST(offload_inner_checksums_need_no_flag_for_outer_ipv6),
	PORT_TEST(offload_only_the_standard_port_can_be_given_to_a_tunnel),
	PORT_TEST(flow_a_tunnels_rule_gives_inner_packet_types_even_after_it_is_destroyed),
};
const struct suite tunnel_suite = {tests, RTE_DIM(tests)};
