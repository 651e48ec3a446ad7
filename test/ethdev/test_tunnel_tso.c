/* SPDX-License-Identifier: BSD-3-Clause */
/* TSO in tunnels. */
#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>

#include "tunneled.h"

enum {
	SEGMENTS = 4,
	PAYLOAD = SEGMENTS * MSS - 1,
	TSO_BURST = 6
};

static struct tunneled large(struct tunneled from)
{
	/* GTP cannot be segmented, and the longest headers exceed the limit of TSO. */
	if (from.tunnel->flag == RTE_MBUF_F_TX_TUNNEL_GTP ||
	    from.tunnel->size == sizeof(from.tunnel->header))
		from.tunnel = tunnels;
	from.inner.protocol = IPPROTO_TCP;
	from.inner.length = frame_l2_length(&from.inner) + frame_l3_length(&from.inner) +
			    sizeof(struct rte_tcp_hdr) + PAYLOAD;
	return from;
}

static void draw_segment(struct image *image, const struct tunneled *whole, uint32_t index)
{
	struct rte_tcp_hdr *tcp;
	uint8_t *payload, *ip;
	uint32_t size;

	draw(image, whole, whole->vlan);
	ip = image->bytes + image->inner_l3;
	tcp = (void *)(image->bytes + image->inner_l4);
	payload = (uint8_t *)(tcp + 1);
	size = index == SEGMENTS - 1 ? MSS - 1 : MSS;
	memmove(payload, payload + (size_t)index * MSS, size);
	image->length = payload + size - image->bytes;
	set_outer_lengths(image, whole->tunnel, index);
	set_ip_length(ip, image->length - image->inner_l3, index);
	tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + index * MSS);
	tcp->cksum = 0;
	tcp->cksum = whole->inner.v6 ? rte_ipv6_udptcp_cksum((void *)ip, tcp)
				     : rte_ipv4_udptcp_cksum((void *)ip, tcp);
}

static void start_with_tso(void)
{
	uint64_t offloads = CHECKSUMS;

	for (size_t i = 0; i < RTE_DIM(tunnels); i++)
		offloads |= tunnels[i].tso_offload & info.tx_offload_capa;
	port_start((struct setup){.tx_offloads = offloads});
}

static struct rte_mbuf *request_tso(const struct tunneled *whole, uint32_t segment)
{
	struct rte_mbuf *packet = request(whole, segment);

	packet->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
	return packet;
}

/* The segments share a serial number, so they are taken from the queue in their order. */
static void expect_segments(const struct tunneled *whole)
{
	struct rte_mbuf *packet;
	struct image expected;

	for (uint32_t i = 0; i < SEGMENTS; i++) {
		assert_soon(rte_eth_rx_burst(PORT, 0, &packet, 1) == 1);
		draw_segment(&expected, whole, i);
		assert_image(packet, &expected);
		rte_pktmbuf_free(packet);
	}
}

enum chains {
	NO_CHAINS,
	EQUAL_CHAINS,
	UNEQUAL_CHAINS,
	KINDS_OF_CHAINS
};

/* The size of each mbuf of the packet at this place in a burst, or 0 if it is not a chain. */
static uint32_t segment_size(enum chains chains, size_t at, uint32_t least)
{
	return chains == NO_CHAINS ? 0 : chains == EQUAL_CHAINS ? least : (at + 1) % 3 * least;
}

/* Sends a burst of packets that differ only in their inner ports and payloads. */
static void check_tso(struct tunneled whole, enum chains chains, uint16_t count)
{
	const uint32_t least = 110 + rte_rand_max(60);
	struct tunneled sent[TSO_BURST];
	struct rte_mbuf *packets[TSO_BURST];

	for (uint16_t i = 0; i < count; i++, whole.inner.src_port++, whole.inner.serial++) {
		sent[i] = whole;
		packets[i] = request_tso(&whole, segment_size(chains, i, least));
	}
	port_send(packets, count);
	for (uint16_t i = 0; i < count; i++)
		expect_segments(&sent[i]);
}

TEST(offload_tso_in_tunnels)
{
	uint64_t sent = 0;

	start_with_tso();
	for (uint64_t round = check_count(40, 1000); round > 0; round--) {
		const uint16_t count = 1 + rte_rand_max(TSO_BURST);

		check_tso(large(random_tunneled()), round % KINDS_OF_CHAINS, count);
		sent += count;
	}
	assert_int_equal(port_stats().opackets, sent * SEGMENTS);
	assert_int_equal(port_stats().obytes, port_stats().ibytes);
}

/* Takes whatever arrives, until that is `count` frames. */
static void discard(uint32_t count)
{
	struct rte_mbuf *packets[BATCH];

	while (count != 0) {
		uint16_t got;

		assert_soon((got = rte_eth_rx_burst(PORT, 0, packets, BATCH)) != 0);
		assert_in_range(got, 1, count);
		rte_pktmbuf_free_bulk(packets, got);
		count -= got;
	}
}

/* test/sim/stock_forms.py runs this on net_mlx5 too, which misplaces a tag for the parser. */
TEST(offload_any_choice_of_offloads_in_a_tunnel_is_sent)
{
	const uint64_t optional[] = {RTE_MBUF_F_TX_OUTER_IP_CKSUM, RTE_MBUF_F_TX_IP_CKSUM,
				     RTE_MBUF_F_TX_L4_MASK};

	start_with_tso();
	for (uint64_t round = check_count(100, 20000); round > 0; round--) {
		const bool tso = round % 4 == 0;
		const uint16_t count = 1 + rte_rand_max(tso ? 4 : 8),
			       chained = rte_rand_max(4) == 0;
		struct tunneled from =
			tso ? large(random_among(FIRST_MISNAMED)) : random_among(FIRST_MISNAMED);
		const uint64_t left_out = !tso && rte_rand_max(2) ? optional[rte_rand_max(3)] : 0;
		struct rte_mbuf *packets[BATCH];

		if (from.tunnel->flag == RTE_MBUF_F_TX_TUNNEL_UDP ||
		    from.tunnel->flag == RTE_MBUF_F_TX_TUNNEL_IP)
			from.vlan = 0;
		for (uint16_t i = 0; i < count; i++) {
			from.inner.length = tso ? from.inner.length : 80 + rte_rand_max(2) * 1000;
			packets[i] = request(&from, chained * 200);
			packets[i]->ol_flags &= ~left_out;
			packets[i]->ol_flags |= tso ? RTE_MBUF_F_TX_TCP_SEG : 0;
		}
		port_send(packets, count);
		discard(count * (tso ? SEGMENTS : 1));
	}
	assert_int_equal(port_stats().oerrors, 0);
}

TEST(offload_tso_with_wrong_lengths_is_dropped_and_fails_no_queue)
{
	static const int changes[] = {-20, -14, -8, -1, 1, 4, 20, 100};
	uint64_t dropped = 0;

	start_with_tso();
	for (size_t i = 0; i < 5 * RTE_DIM(changes); i++) {
		const struct tunneled whole = large(random_tunneled());
		struct rte_mbuf *packet = request_tso(&whole, 0);

		misplace_headers(packet, i % 5, changes[i / 5]);
		port_send(&packet, 1);
		assert_int_equal(port_stats().oerrors, ++dropped);
	}
	check_tso(large(random_tunneled()), NO_CHAINS, 1);
	assert_int_equal(port_xstat("tx_queue_failures"), 0);
}

/* Programs for cards that know no tunnels count the outer headers in `l2_len`. */
TEST(offload_tso_in_a_tunnel_without_its_flags_is_dropped)
{
	start_with_tso();
	for (uint64_t i = 0; i < 20; i++) {
		const struct tunneled whole = large(random_among(STANDARD_TUNNELS));
		struct rte_mbuf *packet = request_tso(&whole, 0);

		packet->ol_flags &= ~(RTE_MBUF_F_TX_TUNNEL_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM);
		packet->l2_len += i % 2 * (packet->outer_l2_len + packet->outer_l3_len);
		port_send(&packet, 1);
		assert_int_equal(port_stats().oerrors, i + 1);
	}
	assert_int_equal(port_stats().opackets, 0);
}

TEST(offload_tso_in_gtp_is_dropped_since_its_length_would_be_wrong)
{
	struct tunneled whole = large((struct tunneled){tunnels});
	struct rte_mbuf *packet;

	start_with_tso();
	while (whole.tunnel->flag != RTE_MBUF_F_TX_TUNNEL_GTP)
		whole.tunnel++;
	packet = request_tso(&whole, 0);
	port_send(&packet, 1);
	assert_int_equal(port_stats().oerrors, 1);
	assert_int_equal(port_stats().opackets, 0);
}

/* Changes a header so that the mbuf's lengths no longer fit it, or sets an impossible MSS. */
static void spoil_tso(struct rte_mbuf *packet, const struct tunneled *from, unsigned int which)
{
	uint8_t *outer = rte_pktmbuf_mtod_offset(packet, uint8_t *, packet->outer_l2_len),
		*inner = outer + packet->outer_l3_len + packet->l2_len;
	const size_t flags = offsetof(struct rte_ipv4_hdr, fragment_offset),
		     protocol = from->inner.v6 ? offsetof(struct rte_ipv6_hdr, proto)
					       : offsetof(struct rte_ipv4_hdr, next_proto_id);
	uint8_t *const places[] = {outer, inner, inner + protocol,
				   from->outer_v6 ? outer : outer + flags,
				   inner + packet->l3_len + offsetof(struct rte_tcp_hdr, data_off)};
	const uint16_t wrong_mss[] = {0, SEGMENTS * MSS};

	which %= RTE_DIM(places) + RTE_DIM(wrong_mss);
	if (which < RTE_DIM(places))
		*places[which] ^= 0x30;
	else
		packet->tso_segsz = wrong_mss[which - RTE_DIM(places)];
}

TEST(offload_tso_drops_wrong_packets_between_right_ones)
{
	start_with_tso();
	for (unsigned int i = 0; i < 63; i++) {
		const struct tunneled whole = large(random_tunneled());
		struct rte_mbuf *packets[TSO_BURST];

		for (size_t at = 0; at < RTE_DIM(packets); at++)
			packets[at] =
				request_tso(&whole, segment_size(i % KINDS_OF_CHAINS, at, 200));
		spoil_tso(packets[rte_rand_max(TSO_BURST)], &whole, i);
		port_send(packets, RTE_DIM(packets));
		assert_int_equal(port_stats().oerrors, i + 1);
		for (size_t left = TSO_BURST - 1; left > 0; left--)
			expect_segments(&whole);
	}
}

/* The NIC then segments the packet as it is, or it is dropped. */
TEST(offload_tso_with_any_header_bit_changed_fails_no_queue)
{
	start_with_tso();
	for (uint64_t round = check_count(150, 5000); round > 0; round--) {
		const struct tunneled whole = large(random_tunneled());
		const uint64_t dropped = port_stats().oerrors;
		struct rte_mbuf *packets[TSO_BURST], *odd;
		uint32_t headers;

		for (size_t i = 0; i < TSO_BURST; i++)
			packets[i] = request_tso(&whole, 0);
		odd = packets[rte_rand_max(TSO_BURST)];
		headers = odd->pkt_len - PAYLOAD;
		*rte_pktmbuf_mtod_offset(odd, uint8_t *,
					 RTE_ETHER_ADDR_LEN +
						 rte_rand_max(headers - RTE_ETHER_ADDR_LEN)) ^=
			1 << rte_rand_max(CHAR_BIT);
		port_send(packets, TSO_BURST);
		discard((TSO_BURST - (port_stats().oerrors - dropped)) * SEGMENTS);
	}
	assert_int_equal(port_xstat("tx_queue_failures"), 0);
}

TEST(offload_tso_in_gre_without_ethernet_and_with_inner_tags)
{
	const uint64_t flag = RTE_MBUF_F_TX_TUNNEL_GRE, offload = RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO;
	const struct tunnel gre_ipv4 = {flag, offload, IPPROTO_GRE, .size = 4, {0, 0, 0x08, 0}},
			    gre_ipv6 = {
				    flag, offload, IPPROTO_GRE, .size = 12, {0x30, 0, 0x86, 0xdd}};
	const struct tunneled cases[] = {{&gre_ipv4},
					 {&gre_ipv6, .inner.v6 = true},
					 {&tunnels[0], .inner.vlan = 5},
					 {&tunnels[1], .inner.vlan = 5}};

	start_with_tso();
	for (size_t i = 0; i < RTE_DIM(cases); i++)
		check_tso(large(cases[i]), NO_CHAINS, TSO_BURST);
}

/* VXLAN, Ethernet, IPv4, UDP and VXLAN again. */
static struct tunnel nested_vxlan(uint16_t outer_port)
{
	return (struct tunnel){
		RTE_MBUF_F_TX_TUNNEL_UDP,
		RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
		IPPROTO_UDP,
		outer_port,
		true,
		58,
		{8, [20] = 0x08, [22] = 0x45, [31] = IPPROTO_UDP, [44] = 0x12, 0xb5, [50] = 8}};
}

/* The card's own parser stops at the first tunnel that it knows. */
TEST(offload_a_nested_tunnel_is_sent_only_behind_one_that_the_card_does_not_parse)
{
	const struct tunnel unparsed = nested_vxlan(8472), parsed = nested_vxlan(4789);
	const struct tunneled sent = {&unparsed}, lost = {&parsed}, whole_sent = large(sent),
			      whole_lost = large(lost);
	const uint32_t arriving = can_send(&unparsed) ? TSO_BURST - 1 : 0;
	struct rte_mbuf *packets[TSO_BURST];
	const struct arrival *arrivals;
	struct image expected;

	start_with_tso();
	draw(&expected, &sent, 0);
	for (uint32_t odd = 0; odd < TSO_BURST; odd++) {
		for (uint32_t i = 0; i < TSO_BURST; i++)
			packets[i] = request_tso(i == odd ? &whole_lost : &whole_sent, 0);
		port_send(packets, TSO_BURST);
		for (uint32_t i = 0; i < arriving; i++)
			expect_segments(&whole_sent);
		for (uint32_t i = 0; i < TSO_BURST; i++)
			packets[i] = request(i == odd ? &lost : &sent, 0);
		port_send(packets, TSO_BURST);
		arrivals = port_receive(arriving);
		for (uint32_t i = 0; i < arriving; i++)
			assert_image(arrivals[i].packet, &expected);
		assert_int_equal(port_stats().oerrors, 2 * (odd + 1) * (TSO_BURST - arriving));
	}
}

/* Each tunnel that a card may parse, with one more IPv4 header before the inner one. */
TEST(offload_tso_behind_two_standard_tunnels_is_dropped)
{
	const uint64_t udp = RTE_MBUF_F_TX_TUNNEL_UDP, ip = RTE_MBUF_F_TX_TUNNEL_IP;
	const struct tunnel outer[] = {
		{ip, .protocol = IPPROTO_IPIP},
		{ip, .protocol = IPPROTO_GRE, .size = 8, {0x20, 0, 0x08, 0}},
		{ip, .protocol = IPPROTO_GRE, .size = 18, {0, 0, 0x65, 0x58, [16] = 0x08}},
		{udp, .protocol = IPPROTO_UDP, 4789, .size = 22, {8, [20] = 0x08}},
		{udp, .protocol = IPPROTO_UDP, 4790, .size = 8, {0xc, 0, 0, 1}},
		{udp, .protocol = IPPROTO_UDP, 6081, .size = 16, {2, 0, 0x08, 0}},
		{udp, .protocol = IPPROTO_UDP, 2152, .size = 8, {0x30, 0xff}},
	};

	start_with_tso();
	for (size_t i = 0; i < RTE_DIM(outer); i++) {
		struct tunnel nested = outer[i];
		const struct tunneled whole = large((struct tunneled){&nested});
		struct rte_mbuf *packet;

		nested.header[nested.size] = RTE_IPV4_VHL_DEF;
		nested.header[nested.size + offsetof(struct rte_ipv4_hdr, next_proto_id)] =
			IPPROTO_IPIP;
		nested.size += sizeof(struct rte_ipv4_hdr);
		packet = request_tso(&whole, 0);
		port_send(&packet, 1);
		assert_int_equal(port_stats().oerrors, i + 1);
	}
	assert_int_equal(port_stats().opackets, 0);
}

enum kind {
	SEGMENTED,
	SPOILED,
	SHORT,
	UNTUNNELED,
	KINDS
};

static struct rte_mbuf *request_kind(struct tunneled *from, enum kind kind)
{
	const uint32_t segment = rte_rand_max(3) == 0 ? 200 : 0;
	struct rte_mbuf *packet;

	if (kind == SHORT || kind == UNTUNNELED) {
		from->inner.length = 80 + rte_rand_max(300);
		return kind == SHORT ? request(from, segment)
				     : frame_packet(&from->inner, pool, segment);
	}
	*from = large(*from);
	packet = request_tso(from, segment);
	if (kind == SPOILED)
		spoil_tso(packet, from, rte_rand());
	return packet;
}

static void expect_kind(const struct tunneled *from, enum kind kind)
{
	struct rte_mbuf *packet;
	struct image expected;

	if (kind == SEGMENTED)
		expect_segments(from);
	if (kind == SEGMENTED || kind == SPOILED)
		return;
	assert_soon(rte_eth_rx_burst(PORT, 0, &packet, 1) == 1);
	draw(&expected, from, from->vlan);
	if (kind == SHORT)
		assert_image(packet, &expected);
	else
		assert_frame(packet, &from->inner);
	rte_pktmbuf_free(packet);
}

/* As a TCP stack sends them, with ACKs between its TSO packets. */
TEST(offload_tso_and_other_packets_take_turns_in_a_burst)
{
	uint64_t spoiled = 0;

	start_with_tso();
	for (uint64_t round = check_count(60, 3000); round > 0; round--) {
		const struct tunneled usual = random_tunneled();
		struct tunneled sent[2 * TSO_BURST];
		struct rte_mbuf *packets[RTE_DIM(sent)];
		enum kind kinds[RTE_DIM(sent)];

		for (uint32_t i = 0; i < RTE_DIM(sent); i++) {
			sent[i] = rte_rand_max(6) == 0 ? random_tunneled() : usual;
			sent[i].inner.serial = i;
			kinds[i] = rte_rand_max(2) == 0 ? rte_rand_max(KINDS) : i % 2 * SHORT;
			packets[i] = request_kind(&sent[i], kinds[i]);
			spoiled += kinds[i] == SPOILED;
		}
		port_send(packets, RTE_DIM(packets));
		for (uint32_t i = 0; i < RTE_DIM(sent); i++)
			expect_kind(&sent[i], kinds[i]);
	}
	assert_int_equal(port_stats().oerrors, spoiled);
	assert_int_equal(port_stats().opackets, port_stats().ipackets);
	assert_int_equal(port_stats().obytes, port_stats().ibytes);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(offload_tso_in_tunnels),
	PORT_TEST(offload_any_choice_of_offloads_in_a_tunnel_is_sent),
	PORT_TEST(offload_tso_with_wrong_lengths_is_dropped_and_fails_no_queue),
	PORT_TEST(offload_tso_in_a_tunnel_without_its_flags_is_dropped),
	PORT_TEST(offload_tso_in_gtp_is_dropped_since_its_length_would_be_wrong),
	PORT_TEST(offload_tso_drops_wrong_packets_between_right_ones),
	PORT_TEST(offload_tso_with_any_header_bit_changed_fails_no_queue),
	PORT_TEST(offload_tso_in_gre_without_ethernet_and_with_inner_tags),
	PORT_TEST(offload_a_nested_tunnel_is_sent_only_behind_one_that_the_card_does_not_parse),
	PORT_TEST(offload_tso_behind_two_standard_tunnels_is_dropped),
	PORT_TEST(offload_tso_and_other_packets_take_turns_in_a_burst),
};
const struct suite tunnel_tso_suite = {tests, RTE_DIM(tests)};
