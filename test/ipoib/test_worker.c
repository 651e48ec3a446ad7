/* SPDX-License-Identifier: BSD-3-Clause */
/* Bridging, and finding the hosts behind the peer. */
#include <net/if_arp.h>
#include <netinet/icmp6.h>

#include <rte_arp.h>
#include <rte_random.h>
#include <rte_udp.h>

#include "rig.h"

static const char *const remotes[] = {"192.0.2.2", "2001:db8::2"};
static const char *const hosts[] = {"192.0.2.7", "2001:db8::7"};

static void to_host(int version, uint16_t length)
{
	arrive(FABRIC, udp(FABRIC, ip(remotes[version]), ip(hosts[version]), length));
}

static struct rte_mbuf *answer(int version, struct rte_ether_addr mac)
{
	return arp_nd_packet((struct arp_nd_frame){false, ip(hosts[version]), mac,
						   ip(remotes[version]), remote_mac});
}

static void assert_delivered(uint16_t length, struct rte_ether_addr mac)
{
	const struct datagram datagram = parsed(sent(PEER));

	assert_int_equal(datagram.length, length);
	assert_same(datagram.ether->dst_addr, mac);
	assert_same(datagram.ether->src_addr, remote_mac);
}

TEST(worker_holds_packets_in_order_until_their_host_answers_on_any_queue)
{
	for (int version = 0; version < 2; version++) {
		to_host(version, 100);
		to_host(version, 101);
		assert_ip(sent_arp_nd(PEER).target, hosts[version]);
		assert_int_equal(waiting(PEER), 0);
		arrive_on(1, PEER, answer(version, host_mac));
		wait_ms(1);
		to_host(version, 102);
		for (uint16_t length = 100; length <= 102; length++)
			assert_delivered(length, host_mac);
	}
	assert_int_equal(waiting(FABRIC), 0);
}

TEST(worker_loses_nothing_to_a_peer_that_knows_no_arp)
{
	to_host(0, 100);
	assert_true(sent_arp_nd(PEER).request);
	wait_ms(250);
	assert_delivered(100, rig.peer_mac);
	for (int i = 0; i < 2 * MAX_PENDING; i++)
		to_host(1, 100 + i);
	assert_true(sent_arp_nd(PEER).request);
	for (int i = 0; i < 2 * MAX_PENDING; i++)
		assert_delivered(100 + i, rig.peer_mac);
}

TEST(worker_follows_a_host_to_a_new_mac_address)
{
	const struct rte_ether_addr moved = {{6, 9, 9, 9, 9, 9}};

	to_host(0, 100);
	arrive(PEER, answer(0, host_mac));
	discard_sent(PEER);
	wait_ms(15000);
	to_host(0, 101);
	assert_true(sent_arp_nd(PEER).request);
	assert_delivered(101, host_mac);
	arrive(PEER, answer(0, moved));
	to_host(0, 102);
	assert_delivered(102, moved);
}

TEST(worker_solicits_by_broadcast_or_the_solicited_node_group)
{
	static const struct rte_ether_addr expected[] = {{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
							 {{0x33, 0x33, 0xff, 0, 0, 7}}};

	for (int version = 0; version < 2; version++) {
		struct arp_nd_frame request;

		to_host(version, 100);
		request = sent_arp_nd(PEER);
		assert_ip(request.sender, remotes[version]);
		assert_same(request.sender_mac, remote_mac);
		assert_same(request.target_mac, expected[version]);
	}
}

TEST(worker_learns_from_ieee_802_arp_and_from_nd_without_a_link_address)
{
	struct rte_mbuf *replies[] = {answer(0, host_mac), answer(1, host_mac)};
	struct rte_ipv6_hdr *v6 = parsed(replies[1]).v6;
	unaligned_uint16_t *checksum = RTE_PTR_ADD(v6 + 1, offsetof(struct icmp6_hdr, icmp6_cksum));

	rte_pktmbuf_mtod_offset(replies[0], struct rte_arp_hdr *, RTE_ETHER_HDR_LEN)->arp_hardware =
		htons(ARPHRD_IEEE802);
	v6->payload_len = htons(sizeof(struct nd_neighbor_advert));
	*checksum = 0;
	*checksum = rte_ipv6_udptcp_cksum(v6, v6 + 1);
	for (int version = 0; version < 2; version++) {
		to_host(version, 100);
		discard_sent(PEER);
		arrive(PEER, replies[version]);
		assert_delivered(100, host_mac);
	}
}

TEST(worker_does_not_learn_an_ipv4_host_from_nd)
{
	struct rte_mbuf *reply = answer(1, host_mac);
	struct rte_ipv6_hdr *v6 = parsed(reply).v6;
	unaligned_uint16_t *checksum = RTE_PTR_ADD(v6 + 1, offsetof(struct icmp6_hdr, icmp6_cksum));
	const struct in6_addr mapped = ip(hosts[0]);

	memcpy(RTE_PTR_ADD(v6 + 1, offsetof(struct nd_neighbor_advert, nd_na_target)), &mapped,
	       sizeof(mapped));
	*checksum = 0;
	*checksum = rte_ipv6_udptcp_cksum(v6, v6 + 1);
	to_host(0, 100);
	discard_sent(PEER);
	arrive(PEER, reply);
	assert_int_equal(waiting(PEER), 0);
	assert_drops(DROP_MALFORMED, 1);
}

TEST(worker_asks_nothing_if_the_peers_mac_address_is_given)
{
	rig.resolves_neighbours = false;
	to_host(1, 100);
	assert_delivered(100, rig.peer_mac);
	assert_int_equal(waiting(PEER), 0);
}

TEST(worker_passes_requests_to_the_fabric_and_replies_back)
{
	for (int version = 0; version < 2; version++) {
		const struct in6_addr host = ip(hosts[version]), remote = ip(remotes[version]);
		struct rte_mbuf *reply;

		arrive_on(version, PEER,
			  arp_nd_packet((struct arp_nd_frame){true, host, host_mac, remote}));
		if (version == 0)
			assert_ip(sent_arp_nd(FABRIC).target, remotes[version]);
		arrive(FABRIC, arp_nd_packet((struct arp_nd_frame){false, remote, remote_mac, host,
								   rig.own_mac}));
		reply = sent(PEER);
		assert_same(rte_pktmbuf_mtod(reply, struct rte_ether_hdr *)->dst_addr, host_mac);
		arrive(PEER, udp(PEER, host, remote, 2044));
		assert_same(parsed(sent(FABRIC)).ether->dst_addr, remote_mac);
	}
}

TEST(worker_keeps_probes_broadcasts_and_group_reports_from_the_fabric)
{
	struct rte_mbuf *report = udp(PEER, ip("fe80::7"), ip("ff02::16"), 100);
	struct rte_mbuf *broadcast = udp(PEER, ip(hosts[0]), ip("192.0.2.255"), 100);

	parsed(report).ether->dst_addr = (struct rte_ether_addr){{0x33, 0x33, 0, 0, 0, 0x16}};
	parsed(report).v6->proto = IPPROTO_HOPOPTS;
	memset(&parsed(broadcast).ether->dst_addr, 0xff, RTE_ETHER_ADDR_LEN);
	arrive(PEER, report);
	arrive(PEER, broadcast);
	arrive(PEER, arp_nd_packet((struct arp_nd_frame){true, ip("0.0.0.0"), host_mac,
							 ip("198.51.100.1")}));
	assert_int_equal(waiting(FABRIC) + waiting(PEER), 0);
	assert_drops(DROP_NOT_FORWARDED, 2);
}

TEST(worker_counts_what_a_full_peer_refuses)
{
	rig.resolves_neighbours = false;
	for (int i = 0; i < RIG_RING + 5; i++)
		to_host(0, 86);
	assert_drops(DROP_PEER_FULL, 5);
	assert_int_equal(rig.workers[0]->counters.packets[PEER], RIG_RING);
	assert_int_equal(rig.workers[0]->counters.bytes[PEER], RIG_RING * 100);
}

TEST(worker_stays_bounded_under_a_scan_and_keeps_its_live_hosts)
{
	const struct worker_counters *counters = &rig.workers[0]->counters;
	struct in6_addr victim = ip("10.1.0.0");

	to_host(0, 100);
	arrive(PEER, answer(0, host_mac));
	for (uint32_t i = 0; i < 1 << 16; i++) {
		victim.s6_addr16[7] = htons(i);
		arrive(FABRIC, udp(FABRIC, ip(remotes[0]), victim, 64));
		if (i % 64 == 0)
			wait_ms(1);
		discard_sent(PEER);
		assert_in_range(counters->neighbours[PEER], 1, MAX_NEIGHBOURS);
	}
	assert_in_range(counters->solicitations, 1000, 1024 + 256);
	wait_ms(1000);
	discard_sent(PEER);
	to_host(0, 101);
	assert_delivered(101, host_mac);
}

static struct rte_mbuf *random_frame(enum side from)
{
	const int version = rte_rand_max(2);
	struct rte_mbuf *packet = rte_rand_max(2)
					  ? udp(from, ip(remotes[version]), ip(hosts[version]),
						48 + rte_rand_max(4000))
					  : arp_nd_packet((struct arp_nd_frame){
						    rte_rand_max(2), ip(hosts[version]), host_mac,
						    ip(remotes[version]), rig.own_mac});

	for (uint64_t flips = rte_rand_max(4); flips != 0; flips--)
		rte_pktmbuf_mtod(packet, uint8_t *)[rte_rand_max(80)] = rte_rand();
	if (rte_rand_max(8) == 0)
		packet->pkt_len = packet->data_len = rte_rand_max(packet->data_len);
	packet->ol_flags = rte_rand() & (RTE_MBUF_F_RX_L4_CKSUM_MASK | RTE_MBUF_F_RX_LRO);
	return packet;
}

TEST(worker_survives_damaged_frames)
{
	rte_srand(1);
	for (uint64_t i = check_count(100000, 5000000); i != 0; i--) {
		const enum side from = rte_rand_max(SIDES);

		rig.shares_offloads = i % 4 == 0;
		arrive(from, random_frame(from));
		wait_ms(1);
		discard_sent(FABRIC);
		discard_sent(PEER);
	}
	assert_true(rig.workers[0]->counters.drops[DROP_MALFORMED] > 0);
	assert_true(rig.workers[0]->counters.fragmented > 0);
}

/* The first packet to a host takes the slow path, and the others the fast one. */
TEST(worker_passes_only_a_verified_checksum_to_virtio_as_partial)
{
	rig.shares_offloads = true;
	rig.resolves_neighbours = false;
	for (unsigned int i = 0; i < 6; i++) {
		const bool v4 = i < 3, verified = i % 3 != 2;
		struct rte_mbuf *packet = udp(FABRIC, ip(remotes[!v4]), ip(hosts[!v4]), 100);
		const struct datagram datagram = parsed(packet);
		const struct rte_udp_hdr *header = datagram_payload(&datagram, sizeof(*header));
		const uint16_t whole = header->dgram_cksum,
			       partial = v4 ? rte_ipv4_phdr_cksum(datagram.v4, 0)
					    : rte_ipv6_phdr_cksum(datagram.v6, 0);

		packet->ol_flags = verified ? RTE_MBUF_F_RX_L4_CKSUM_GOOD : 0;
		arrive(FABRIC, packet);
		assert_ptr_equal(sent(PEER), packet);
		assert_int_equal(header->dgram_cksum, verified ? partial : whole);
		assert_int_equal(packet->ol_flags & RTE_MBUF_F_TX_L4_MASK,
				 verified ? RTE_MBUF_F_TX_UDP_CKSUM : 0);
		if (verified)
			assert_int_equal(packet->l2_len + packet->l3_len,
					 RTE_ETHER_HDR_LEN + datagram.header_length);
	}
}

static const struct CMUnitTest tests[] = {
	RIG_TEST(worker_holds_packets_in_order_until_their_host_answers_on_any_queue),
	RIG_TEST(worker_loses_nothing_to_a_peer_that_knows_no_arp),
	RIG_TEST(worker_follows_a_host_to_a_new_mac_address),
	RIG_TEST(worker_solicits_by_broadcast_or_the_solicited_node_group),
	RIG_TEST(worker_learns_from_ieee_802_arp_and_from_nd_without_a_link_address),
	RIG_TEST(worker_does_not_learn_an_ipv4_host_from_nd),
	RIG_TEST(worker_asks_nothing_if_the_peers_mac_address_is_given),
	RIG_TEST(worker_passes_requests_to_the_fabric_and_replies_back),
	RIG_TEST(worker_keeps_probes_broadcasts_and_group_reports_from_the_fabric),
	RIG_TEST(worker_counts_what_a_full_peer_refuses),
	RIG_TEST(worker_stays_bounded_under_a_scan_and_keeps_its_live_hosts),
	RIG_TEST(worker_survives_damaged_frames),
	RIG_TEST(worker_passes_only_a_verified_checksum_to_virtio_as_partial),
};
const struct suite worker_suite = {tests, RTE_DIM(tests)};
