/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums, TSO and packet types in tunnels. */
#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "port.h"

enum {
	BATCH = 60,
	MSS = 1000,
	SEGMENTS = 4,
	TSO_BURST = 6,
	STANDARD_TUNNELS = 4, /* the first so many of `tunnels` */
	FIRST_MISNAMED = 8,
	UDP_SIZE = sizeof(struct rte_udp_hdr)
};

#define CHECKSUMS                                                             \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |       \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

static const struct tunnel {
	uint64_t flag, tso_offload; /* a card that has this offload can send the tunnel */
	uint8_t protocol;           /* 0 for IP in IP */
	uint16_t port;
	bool has_ethernet;
	uint8_t size, header[68];
} tunnels[] = {
	{RTE_MBUF_F_TX_TUNNEL_VXLAN,
	 RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO,
	 IPPROTO_UDP,
	 4789,
	 true,
	 8,
	 {8}},
	{RTE_MBUF_F_TX_TUNNEL_GRE,
	 RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO,
	 IPPROTO_GRE,
	 0,
	 true,
	 8,
	 {0x20, 0, 0x65, 0x58}},
	{RTE_MBUF_F_TX_TUNNEL_GENEVE,
	 RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO,
	 IPPROTO_UDP,
	 6081,
	 true,
	 16,
	 {2, 0, 0x65, 0x58}},
	{RTE_MBUF_F_TX_TUNNEL_IPIP, RTE_ETH_TX_OFFLOAD_IPIP_TNL_TSO},
	{RTE_MBUF_F_TX_TUNNEL_VXLAN_GPE,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 4790,
	 true,
	 8,
	 {0xc, 0, 0, 3}},
	{RTE_MBUF_F_TX_TUNNEL_GTP,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 2152,
	 false,
	 8,
	 {0x30, 0xff}},
	{RTE_MBUF_F_TX_TUNNEL_UDP, RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO, IPPROTO_UDP, 8472, true, 8, {8}},
	{RTE_MBUF_F_TX_TUNNEL_IP, RTE_ETH_TX_OFFLOAD_IP_TNL_TSO, 99, 0, false, 6},
	/* From here on, the flag names a tunnel that the NIC's parser does not find. */
	{RTE_MBUF_F_TX_TUNNEL_VXLAN,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 8472,
	 true,
	 8,
	 {8}},
	{RTE_MBUF_F_TX_TUNNEL_GENEVE,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 6082,
	 true,
	 16,
	 {2, 0, 0x65, 0x58}},
	{RTE_MBUF_F_TX_TUNNEL_GENEVE,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 6081,
	 true,
	 68,
	 {15, 0, 0x65, 0x58}},
};

struct tunneled {
	const struct tunnel *tunnel;
	bool outer_v6;
	uint16_t vlan;
	struct frame inner;
};

/* A frame's bytes, and where its headers are. */
struct image {
	uint8_t bytes[FRAME_MAX] __rte_aligned(16);
	uint32_t length, outer_l3, outer_l4, inner_l3, inner_l4;
};

static void set_ip_length(uint8_t *ip, uint32_t size, uint16_t id_step)
{
	struct rte_ipv4_hdr *v4 = (void *)ip;

	if (ip[0] >> 4 == 6) {
		((struct rte_ipv6_hdr *)ip)->payload_len =
			rte_cpu_to_be_16(size - sizeof(struct rte_ipv6_hdr));
		return;
	}
	v4->total_length = rte_cpu_to_be_16(size);
	v4->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(v4->packet_id) + id_step);
	v4->hdr_checksum = 0;
	v4->hdr_checksum = rte_ipv4_cksum(v4);
}

static void set_outer_lengths(struct image *image, const struct tunnel *tunnel, uint16_t id_step)
{
	set_ip_length(image->bytes + image->outer_l3, image->length - image->outer_l3, id_step);
	if (tunnel->protocol == IPPROTO_UDP)
		*(struct rte_udp_hdr *)(image->bytes + image->outer_l4) =
			(struct rte_udp_hdr){RTE_BE16(50000), rte_cpu_to_be_16(tunnel->port),
					     rte_cpu_to_be_16(image->length - image->outer_l4)};
}

static uint32_t ip_size(bool v6)
{
	return v6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
}

static void draw(struct image *image, const struct tunneled *from, uint16_t vlan)
{
	const struct tunnel *tunnel = from->tunnel;
	const uint8_t ip_in_ip = from->inner.v6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
	const uint32_t skipped = tunnel->has_ethernet ? 0 : RTE_ETHER_HDR_LEN;
	uint8_t inner[FRAME_MAX] __rte_aligned(16);
	const uint32_t size = frame_write(&from->inner, inner) - skipped;
	uint32_t at;

	frame_write(
		&(struct frame){.vlan = vlan,
				.v6 = from->outer_v6,
				.serial = from->inner.serial,
				.protocol = tunnel->protocol != 0 ? tunnel->protocol : ip_in_ip},
		image->bytes);
	image->outer_l3 = RTE_ETHER_HDR_LEN + (vlan != 0 ? RTE_VLAN_HLEN : 0);
	image->outer_l4 = image->outer_l3 + ip_size(from->outer_v6);
	at = image->outer_l4 + (tunnel->protocol == IPPROTO_UDP ? UDP_SIZE : 0);
	memcpy(image->bytes + at, tunnel->header, tunnel->size);
	at += tunnel->size;
	memcpy(image->bytes + at, inner + skipped, size);
	image->length = at + size;
	image->inner_l3 = at + RTE_ETHER_HDR_LEN - skipped;
	image->inner_l4 = image->inner_l3 + ip_size(from->inner.v6);
	set_outer_lengths(image, tunnel, 0);
}

static struct rte_mbuf *packet_of(const struct image *image, uint32_t segment)
{
	struct rte_mbuf *packet =
		frame_packet(&(struct frame){.length = image->length}, pool, segment);
	const uint8_t *from = image->bytes;

	for (struct rte_mbuf *mbuf = packet; mbuf != NULL;
	     from += mbuf->data_len, mbuf = mbuf->next)
		memcpy(rte_pktmbuf_mtod(mbuf, void *), from, mbuf->data_len);
	return packet;
}

/* Its checksums are wrong, and its flags ask the NIC for right ones. */
static struct rte_mbuf *request(const struct tunneled *from, uint32_t segment)
{
	const bool tcp = from->inner.protocol == IPPROTO_TCP;
	const size_t ip_checksum = offsetof(struct rte_ipv4_hdr, hdr_checksum);
	struct rte_mbuf *packet;
	struct image image;

	draw(&image, from, 0);
	image.bytes[image.outer_l3 + ip_checksum] ^= !from->outer_v6;
	image.bytes[image.inner_l3 + ip_checksum] ^= !from->inner.v6;
	image.bytes[image.inner_l4 + (tcp ? offsetof(struct rte_tcp_hdr, cksum)
					  : offsetof(struct rte_udp_hdr, dgram_cksum))] ^= 1;
	packet = packet_of(&image, segment);
	packet->ol_flags =
		from->tunnel->flag | (tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM) |
		(from->inner.v6 ? RTE_MBUF_F_TX_IPV6
				: RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM) |
		(from->outer_v6 ? RTE_MBUF_F_TX_OUTER_IPV6
				: RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IP_CKSUM) |
		(from->vlan != 0 ? RTE_MBUF_F_TX_VLAN : 0);
	packet->vlan_tci = from->vlan;
	packet->tx_offload = rte_mbuf_tx_offload(
		image.inner_l3 - image.outer_l4, image.inner_l4 - image.inner_l3,
		tcp ? sizeof(struct rte_tcp_hdr) : UDP_SIZE, MSS, image.outer_l4 - image.outer_l3,
		image.outer_l3, 0);
	return packet;
}

static void assert_image(const struct rte_mbuf *packet, const struct image *image)
{
	uint8_t bytes[FRAME_MAX];

	assert_int_equal(packet->pkt_len, image->length);
	assert_memory_equal(rte_pktmbuf_read(packet, 0, image->length, bytes), image->bytes,
			    image->length);
}

static bool can_send(const struct tunnel *tunnel)
{
	return info.tx_offload_capa & tunnel->tso_offload;
}

/* In one of the first `choices` tunnels. */
static struct tunneled random_among(size_t choices)
{
	struct tunneled result = {.outer_v6 = rte_rand_max(2), .inner = frame_random(0)};

	do
		result.tunnel = &tunnels[rte_rand_max(choices)];
	while (!can_send(result.tunnel));
	result.vlan = rte_rand_max(4) == 0 ? 1 + rte_rand_max(4000) : 0;
	result.inner.length = 80 + rte_rand_max(rte_rand_max(2) ? 40 : 1300);
	return result;
}

static struct tunneled random_tunneled(void)
{
	return random_among(RTE_DIM(tunnels));
}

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

static struct tunneled large(struct tunneled from)
{
	/* GTP cannot be segmented, and the longest headers exceed the limit of TSO. */
	if (from.tunnel->flag == RTE_MBUF_F_TX_TUNNEL_GTP ||
	    from.tunnel->size == sizeof(from.tunnel->header))
		from.tunnel = tunnels;
	from.inner.protocol = IPPROTO_TCP;
	from.inner.length = RTE_ETHER_HDR_LEN + ip_size(from.inner.v6) +
			    sizeof(struct rte_tcp_hdr) + SEGMENTS * MSS - 1;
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

/* Changes one of the lengths that say where the headers are. */
static void misplace_headers(struct rte_mbuf *packet, unsigned int which, int change)
{
	packet->outer_l2_len += which == 0 ? change : 0;
	packet->outer_l3_len += which == 1 ? change : 0;
	packet->l2_len += which == 2 ? change : 0;
	packet->l3_len += which == 3 ? change : 0;
	packet->l4_len += which == 4 ? change : 0;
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

/* As Open vSwitch sends them when its VXLAN ports differ in `dst_port`. */
TEST(offload_checksums_are_right_for_one_packet_on_another_port_anywhere_in_a_burst)
{
	struct tunnel other = tunnels[0];

	other.port++;
	port_start((struct setup){.tx_offloads = CHECKSUMS});
	for (uint32_t odd = 0; odd < BATCH; odd++) {
		const uint32_t lost = !(info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO);
		struct tunneled sent[BATCH];
		struct rte_mbuf *packets[BATCH];
		const struct arrival *arrivals;
		struct image expected;

		for (uint32_t i = 0; i < BATCH; i++) {
			sent[i] = (struct tunneled){i == odd ? &other : tunnels, .inner.serial = i};
			packets[i] = request(&sent[i], 0);
		}
		port_send(packets, BATCH);
		assert_int_equal(port_stats().oerrors, (odd + 1) * lost);
		arrivals = port_receive(BATCH - lost);
		for (uint32_t i = 0; i < BATCH - lost; i++) {
			draw(&expected, &sent[i < odd ? i : i + lost], 0);
			assert_image(arrivals[i].packet, &expected);
		}
	}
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

/* The second packet of each burst has lengths of 0, a wrong length, or other headers than the
 * first. */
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
	PORT_TEST(offload_tso_in_tunnels),
	PORT_TEST(offload_any_choice_of_offloads_in_a_tunnel_is_sent),
	PORT_TEST(offload_tso_with_wrong_lengths_is_dropped_and_fails_no_queue),
	PORT_TEST(offload_tso_in_a_tunnel_without_its_flags_is_dropped),
	PORT_TEST(offload_tso_in_gtp_is_dropped_since_its_length_would_be_wrong),
	PORT_TEST(offload_only_the_standard_port_can_be_given_to_a_tunnel),
	PORT_TEST(offload_tso_drops_wrong_packets_between_right_ones),
	PORT_TEST(offload_tso_and_other_packets_take_turns_in_a_burst),
	PORT_TEST(offload_checksums_with_wrong_lengths_fail_no_queue),
	PORT_TEST(offload_a_tunnel_that_the_card_lacks_never_leaves_with_wrong_checksums),
	PORT_TEST(offload_checksums_are_right_for_one_packet_on_another_port_anywhere_in_a_burst),
	PORT_TEST(offload_checksums_in_a_standard_tunnel_need_neither_its_name_nor_the_lengths),
	PORT_TEST(offload_checksums_in_an_unknown_tunnel_without_lengths_are_dropped),
	PORT_TEST(offload_checksums_by_the_software_parser_are_right_or_the_packet_is_dropped),
	PORT_TEST(flow_a_tunnels_rule_gives_inner_packet_types_even_after_it_is_destroyed),
};
const struct suite tunnel_suite = {tests, RTE_DIM(tests)};
