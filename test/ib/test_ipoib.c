/* SPDX-License-Identifier: BSD-3-Clause */
/* Overlay and UD QPs, with the kernel's IPoIB as the peer. */
#include <unistd.h>

#include <rte_ip.h>
#include <rte_mbuf_dyn.h>
#include <rte_tcp.h>

#include "qps.h"

enum {
	MEMBERS = 4,
	FRAMES = 40,
	MTU = 2044
};

static const struct qpmd_match group = {.value = {.ip_version = 4, .dst_ip.v6 = {239, 1, 2, 3}},
					.mask = {.ip_version = UINT8_MAX, .dst_ip.v4 = UINT32_MAX}};

static struct qpmd_qp *steer_transports(struct qpmd_qp *qp)
{
	for (uint8_t version = 4; version <= 6; version += 2) {
		steer(qp, transport(version, IPPROTO_TCP));
		steer(qp, transport(version, IPPROTO_UDP));
	}
	return qp;
}

static struct qpmd_qp *create_taker(void)
{
	return steer_transports(create(0, (struct qpmd_rca){0}));
}

/* Unicast, and for the peer. */
static struct frame random_frame(uint32_t serial)
{
	struct frame frame = frame_random(serial);

	frame.dst[0] = 10;
	frame.to = peer.mac;
	return frame;
}

/* The packet is the frame from byte `from` on, and equals it from the EtherType on. */
static void assert_carries(const struct rte_mbuf *packet, const struct frame *frame, uint32_t from)
{
	const uint32_t start = RTE_MAX(from, 2u * RTE_ETHER_ADDR_LEN);
	uint8_t bytes[FRAME_MAX];

	assert_int_equal(packet->pkt_len, frame_write(frame, bytes) - from);
	assert_memory_equal(rte_pktmbuf_mtod_offset(packet, void *, start - from), bytes + start,
			    packet->pkt_len + from - start);
}

static void check_frames(void)
{
	struct qpmd_qp *qp = create_taker();
	struct qpmd_port own;

	assert_ok(qpmd_query_port(device, &own));
	for (uint32_t serial = 0; serial < FRAMES; serial++) {
		struct frame frame = random_frame(serial);
		const struct rte_ether_hdr *header;
		struct rte_mbuf *packet;

		frame.length = serial == 0 ? RTE_ETHER_HDR_LEN + MTU : frame.length;
		peer_send(attr_of(qp).link_qpn, &frame);
		packet = receive(qp);
		header = rte_pktmbuf_mtod(packet, void *);
		assert_carries(packet, &frame, 0);
		assert_memory_equal(&header->src_addr, &peer.mac, sizeof(peer.mac));
		assert_memory_equal(&header->dst_addr, &own.mac, sizeof(own.mac));
		assert_int_equal(packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK,
				 port.mode != QPMD_IPOIB_UD ? RTE_MBUF_F_RX_L4_CKSUM_GOOD : 0);
		rte_pktmbuf_free(packet);
		transmit(qp, frame_packet(&frame, pool, serial % 2 * 100));
		netdev_await(&peer, &frame);
	}
}

TEST(ipoib_carries_frames_both_ways)
{
	in_each_mode(check_frames, false);
}

static void check_native(void)
{
	const int field = rte_mbuf_dynfield_lookup(QPMD_IPOIB_PEER_FIELD, NULL);
	struct qpmd_qp *qp = create_taker();

	for (uint32_t serial = 0; serial < FRAMES; serial++) {
		const struct frame frame = random_frame(serial);
		struct rte_mbuf *packet;

		peer_send(attr_of(qp).link_qpn, &frame);
		packet = receive(qp);
		assert_carries(packet, &frame, RTE_ETHER_HDR_LEN);
		assert_memory_equal(RTE_MBUF_DYNFIELD(packet, field, void *), &peer.mac,
				    sizeof(peer.mac));
		transmit(qp, packet);
		netdev_await(&peer, &frame);
	}
}

TEST(ipoib_carries_bare_ip_in_native_mode)
{
	in_each_mode(check_native, true);
}

static void check_underlay(void)
{
	const struct frame udp = {.serial = 1}, tcp = {.protocol = IPPROTO_TCP, .serial = 2};
	struct qpmd_flow *flow;
	struct netdev kernel;
	struct qpmd_qp *qp;

	assert_int_equal(qpmd_create_qp(device, &(struct qpmd_qp_init){QPMD_QPT_RAW_PACKET}, &qp),
			 -EINVAL);
	if (!beside_kernel())
		return;
	kernel = netdev_open("ib0", "mlx5_0");
	qp = create(0, (struct qpmd_rca){0});
	flow = steer(qp, transport(4, IPPROTO_UDP));
	assert_int_equal(attr_of(qp).link_qpn,
			 kernel.address[1] << 16 | kernel.address[2] << 8 | kernel.address[3]);
	peer_send(port.qpn, &udp);
	rte_pktmbuf_free(receive(qp));
	for (int step = 0; step < 3; step++) {
		peer_send(port.qpn, &tcp);
		netdev_await(&kernel, &tcp);
		assert_ok(qpmd_modify_qp(
			qp, &(struct qpmd_qp_attr){step == 0 ? QPMD_QPS_ERR : QPMD_QPS_RESET},
			QPMD_QP_STATE));
	}
	assert_ok(qpmd_destroy_flow(flow));
	assert_ok(qpmd_destroy_qp(qp));
	peer_send(port.qpn, &udp);
	netdev_await(&kernel, &udp);
	close(kernel.socket);
}

TEST(ipoib_leaves_the_underlay_as_it_is)
{
	in_each_mode(check_underlay, false);
}

static void check_checksums(struct qpmd_qp *qp, uint32_t serial)
{
	const struct frame frame = random_frame(serial);
	struct rte_mbuf *packet = frame_packet(&frame, pool, 0);
	const bool tcp = frame.protocol == IPPROTO_TCP;

	packet->ol_flags =
		(frame.v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM) |
		(tcp ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
	*rte_pktmbuf_mtod_offset(packet, uint8_t *,
				 packet->l2_len + packet->l3_len + (tcp ? 16 : 6)) ^= 0x55;
	if (!frame.v6)
		rte_pktmbuf_mtod_offset(packet, struct rte_ipv4_hdr *, packet->l2_len)
			->hdr_checksum = 0;
	transmit(qp, packet);
	netdev_await(&peer, &frame);
}

static void check_segments(struct qpmd_qp *qp)
{
	enum {
		MSS = 1500,
		HEADERS = sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr)
	};
	const struct frame frame = {peer.mac, .protocol = IPPROTO_TCP, .length = 9000};
	uint8_t whole[FRAME_MAX], part[FRAME_MAX] __rte_aligned(4);
	const struct rte_ipv4_hdr *ip = (const void *)part;

	frame_write(&frame, whole);
	/* The first packet has a wrong length, and is dropped without harm to the second. */
	for (int missing = 4; missing >= 0; missing -= 4) {
		struct rte_mbuf *packet = frame_packet(&frame, pool, 0);

		packet->ol_flags =
			RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_SEG;
		packet->tso_segsz = MSS;
		packet->l4_len -= missing;
		transmit(qp, packet);
	}
	for (size_t at = RTE_ETHER_HDR_LEN + HEADERS; at < frame.length; at += MSS) {
		const size_t size = RTE_MIN((size_t)MSS, frame.length - at);

		assert_int_equal(netdev_receive(&peer, part), HEADERS + size);
		assert_memory_equal(part + HEADERS, whole + at, size);
		assert_ok(rte_ipv4_udptcp_cksum_verify(ip, ip + 1));
	}
}

static void check_offloads(void)
{
	struct qpmd_qp *qp = create_taker();

	for (uint32_t serial = 0; serial < FRAMES && has(QPMD_CAP_CHECKSUM); serial++)
		check_checksums(qp, serial);
	assert_int_equal(has(QPMD_CAP_TSO), has(QPMD_CAP_DEVX) && port.mode != QPMD_IPOIB_SPLIT);
	if (has(QPMD_CAP_TSO))
		check_segments(qp);
}

TEST(ipoib_fills_checksums_and_cuts_segments)
{
	in_each_mode(check_offloads, false);
}

static void check_drops(void)
{
	const struct frame good = {peer.mac}, foreign = {{{0x04, 1, 2, 3, 4, 5}}},
			   large = {peer.mac, .length = RTE_ETHER_HDR_LEN + MTU + 1};
	struct qpmd_qp *qp = create_taker();
	struct qpmd_queue_info info;

	transmit(qp, frame_packet(&foreign, pool, 0));
	transmit(qp, frame_packet(&large, pool, 0));
	transmit(qp, frame_packet(&good, pool, 0));
	netdev_await(&peer, &good);
	qpmd_query_txq(qpmd_qp_txq(qp), &info);
	assert_int_equal(info.stats.errors, 2);
	assert_int_equal(info.stats.failures, 0);
	assert_ok(qpmd_query_ipoib(device, &port));
	assert_int_equal(port.drops.unroutable, 1);
}

TEST(ipoib_drops_what_cannot_be_sent_and_goes_on)
{
	in_each_mode(check_drops, false);
}

static void check_timestamps(void)
{
	struct qpmd_qp_init init = init_of(0);
	uint64_t before, after;
	struct rte_mbuf *packet;
	struct qpmd_qp *qp;

	init.rx.timestamp = true;
	assert_ok(qpmd_create_qp(device, &init, &qp));
	bring_up(qp, (struct qpmd_rca){0});
	assert_ok(qpmd_read_clock(device, &before));
	peer_send(attr_of(steer_transports(qp)).link_qpn, &(struct frame){0});
	packet = receive(qp);
	assert_ok(qpmd_read_clock(device, &after));
	assert_in_range(
		*RTE_MBUF_DYNFIELD(packet,
				   rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL),
				   uint64_t *),
		before, after);
	rte_pktmbuf_free(packet);
}

static void check_scatter(void)
{
	const struct frame frame = {peer.mac, .length = RTE_ETHER_HDR_LEN + MTU};
	struct rte_mempool *small = pool_create("small", 1024, 640);
	struct qpmd_qp_init init = init_of(0);
	struct rte_mbuf *packet;
	struct qpmd_flow *flow;
	struct qpmd_qp *qp;

	init.rx = (struct qpmd_rxq_attr){small, RING, .scatter = true};
	assert_ok(qpmd_create_qp(device, &init, &qp));
	bring_up(qp, (struct qpmd_rca){0});
	flow = steer(qp, transport(4, IPPROTO_UDP));
	peer_send(attr_of(qp).link_qpn, &frame);
	packet = receive(qp);
	assert_int_equal(packet->nb_segs, 4);
	*rte_pktmbuf_mtod(packet, struct rte_ether_addr *) = peer.mac;
	transmit(qp, packet);
	netdev_await(&peer, &frame);
	assert_ok(qpmd_destroy_flow(flow));
	assert_ok(qpmd_destroy_qp(qp));
	assert_pool_whole(small);
	rte_mempool_free(small);
}

TEST(ipoib_stamps_and_scatters)
{
	/* The timestamp's field is registered for good, which is no leak of the device's. */
	assert_ok(rte_mbuf_dyn_rx_timestamp_register(NULL, NULL));
	in_default_mode(check_timestamps);
	in_each_mode(check_scatter, false);
}

static uint64_t malformed_after_polling(struct qpmd_qp *qp)
{
	struct rte_mbuf *packet;

	assert_int_equal(qpmd_rx_burst(qpmd_qp_rxq(qp), &packet, 1), 0);
	assert_ok(qpmd_query_ipoib(device, &port));
	return port.drops.malformed;
}

/* An ARP request that is cut short, and a neighbour solicitation with an option of no length. */
static void check_malformed(void)
{
	static const uint8_t arp[30] = {0, 32, 8, 0, 20, 4, 0, 1},
			     solicitation[72] = {0x60, [5] = 32,   IPPROTO_ICMPV6,
						 255,  [40] = 135, [64] = 1};
	struct qpmd_qp *qp = create(0, (struct qpmd_rca){0});

	if (beside_kernel())
		return;
	steer(qp, (struct qpmd_match){0});
	peer_send_bytes(attr_of(qp).link_qpn, RTE_ETHER_TYPE_ARP, arp, sizeof(arp));
	assert_soon(malformed_after_polling(qp) == 1);
	peer_send_bytes(attr_of(qp).link_qpn, RTE_ETHER_TYPE_IPV6, solicitation,
			sizeof(solicitation));
	assert_soon(malformed_after_polling(qp) == 2);
	assert_int_equal(port.neighbours, 0);
}

TEST(ipoib_counts_malformed_arp_and_nd)
{
	in_each_mode(check_malformed, false);
}

/* Returns the member that got it. */
static bool native; /* for check_rca() */

static unsigned int await_spread(struct qpmd_qp *const *members, const struct frame *frame)
{
	unsigned int index = 0;
	struct rte_mbuf *packet;

	assert_soon(qpmd_rx_burst(qpmd_qp_rxq(members[index = (index + 1) % MEMBERS]), &packet,
				  1) == 1);
	assert_carries(packet, frame, native ? RTE_ETHER_HDR_LEN : 0);
	rte_pktmbuf_free(packet);
	return index;
}

static void check_rca(void)
{
	const struct qpmd_qp_init init = init_of(0), inits[MEMBERS] = {init, init, init, init};
	struct qpmd_qp *members[MEMBERS], *parent;
	struct qpmd_rss_attr usual;
	uint32_t base;

	qpmd_init_rss_attr(&usual, NULL, 0);
	assert_ok(qpmd_create_qp_range(device, inits, MEMBERS, MEMBERS, members));
	for (size_t i = 0; i < MEMBERS; i++)
		bring_up(members[i], (struct qpmd_rca){0});
	base = attr_of(members[0]).qpn;
	parent = steer_transports(
		create(QPMD_QP_CREATE_RCA, (struct qpmd_rca){base, MEMBERS, base}));
	assert_int_equal(set_range(parent, (struct qpmd_rca){base + 1, 2, base}), -EINVAL);
	for (uint32_t serial = 0; serial < FRAMES; serial++) {
		const struct frame frame = random_frame(serial);
		const uint32_t hash = frame_hash(&frame, usual.key, 0xf);
		unsigned int index;

		peer_send(attr_of(parent).link_qpn, &frame);
		if (serial % 4 != 0) {
			assert_int_equal(await_spread(members, &frame), hash % MEMBERS);
			continue;
		}
		/* With the packet on its way. */
		assert_ok(set_range(parent, (struct qpmd_rca){base + 2, 2, base}));
		index = await_spread(members, &frame);
		assert_true(index == hash % MEMBERS || index == 2 + hash % 2);
		peer_send(attr_of(parent).link_qpn, &frame);
		assert_int_equal(await_spread(members, &frame), 2 + hash % 2);
		assert_ok(set_range(parent, (struct qpmd_rca){base, MEMBERS, base}));
	}
}

TEST(ipoib_spreads_over_an_rca_range_that_changes)
{
	in_each_mode(check_rca, native = false);
	in_each_mode(check_rca, native = true);
}

static void await_frame(struct qpmd_qp *qp, const struct frame *frame)
{
	struct rte_mbuf *packet = receive(qp);

	assert_carries(packet, frame, 0);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), &frame->to, sizeof(frame->to));
	rte_pktmbuf_free(packet);
}

static bool loops_back(struct qpmd_qp *from, struct qpmd_qp *to, const struct frame *frame)
{
	struct rte_mbuf *packet;

	transmit(from, frame_packet(frame, pool, 0));
	sim_ctl("wait");
	if (qpmd_rx_burst(qpmd_qp_rxq(to), &packet, 1) == 0)
		return false;
	rte_pktmbuf_free(packet);
	return true;
}

/* The kernel joins a group in the background, and the frames that are sent until then are lost. */
static void await_membership(struct qpmd_qp *from, struct qpmd_qp *to, struct frame frame)
{
	uint32_t length;

	assert_soon(loops_back(from, to, &frame));
	/* A frame of another length shows when the earlier ones have all arrived. */
	frame.length = 333;
	transmit(from, frame_packet(&frame, pool, 0));
	do {
		struct rte_mbuf *packet = receive(to);

		length = packet->pkt_len;
		rte_pktmbuf_free(packet);
	} while (length != frame.length);
}

/* An overlay's packets cannot be told from any other that the underlay sends. */
static void check_loopback(void)
{
	const struct frame first = {{{1, 0, 0x5e, 1, 2, 3}}, .dst = {239, 1, 2, 3}, .serial = 1},
			   second = {first.to, .dst = {239, 1, 2, 3}, .serial = 2};
	struct qpmd_qp *blocking = create(QPMD_QP_CREATE_BLOCK_MCAST_LB, (struct qpmd_rca){0}),
		       *plain = create(0, (struct qpmd_rca){0});
	struct qpmd_flow *flow = steer(blocking, group);
	const struct frame later = {peer.mac, .length = 333};
	uint8_t bytes[FRAME_MAX];
	struct rte_mbuf *packet;

	steer(plain, group);
	/* Without DevX the kernel lets no overlay receive from its own context. */
	if (!has(QPMD_CAP_DEVX) && port.mode == QPMD_IPOIB_OVERLAY) {
		transmit(blocking, frame_packet(&first, pool, 0));
		transmit(blocking, frame_packet(&later, pool, 0));
		while (netdev_receive(&peer, bytes) + RTE_ETHER_HDR_LEN != later.length)
			continue;
		assert_int_equal(qpmd_rx_burst(qpmd_qp_rxq(blocking), &packet, 1), 0);
		return;
	}
	await_membership(blocking, plain, first);
	transmit(blocking, frame_packet(&first, pool, 0));
	await_frame(plain, &first);
	transmit(plain, frame_packet(&second, pool, 0));
	await_frame(plain, &second);
	if (port.mode == QPMD_IPOIB_SPLIT || port.mode == QPMD_IPOIB_UD)
		await_frame(blocking, &second);
	assert_int_equal(qpmd_rx_burst(qpmd_qp_rxq(blocking), &packet, 1), 0);

	assert_ok(qpmd_destroy_flow(flow));
	transmit(blocking, frame_packet(&first, pool, 0));
	await_frame(plain, &first);
}

TEST(ipoib_blocks_multicast_loopback_on_request)
{
	in_each_mode(check_loopback, false);
}

static const struct CMUnitTest tests[] = {
	cmocka_unit_test(ipoib_carries_frames_both_ways),
	cmocka_unit_test(ipoib_carries_bare_ip_in_native_mode),
	cmocka_unit_test(ipoib_leaves_the_underlay_as_it_is),
	cmocka_unit_test(ipoib_fills_checksums_and_cuts_segments),
	cmocka_unit_test(ipoib_drops_what_cannot_be_sent_and_goes_on),
	cmocka_unit_test(ipoib_stamps_and_scatters),
	cmocka_unit_test(ipoib_counts_malformed_arp_and_nd),
	cmocka_unit_test(ipoib_spreads_over_an_rca_range_that_changes),
	cmocka_unit_test(ipoib_blocks_multicast_loopback_on_request),
};
const struct suite ipoib_suite = {tests, RTE_DIM(tests)};
