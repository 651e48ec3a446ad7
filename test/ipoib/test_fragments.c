/* SPDX-License-Identifier: BSD-3-Clause */
/* The fragments of datagrams to claimed ports: which are picked, and how they reach the peer. */
#include <netinet/ip6.h>

#include "ipoib/forward/fragment_filter.h"
#include "ipoib/forward/ip_headers.h"
#include "rig.h"

enum {
	CLAIMED = 7000,
	UNCLAIMED = 7001,
	DATA = 1960,
	PARTS = 3
};

static struct fragment_filter *filter;
static unsigned int picked;

static void count_picked(const uint8_t *ip __rte_unused, uint32_t length __rte_unused,
			 void *arg __rte_unused)
{
	picked++;
}

static bool is_claimed(uint8_t protocol, const struct in6_addr *address, uint16_t port)
{
	return protocol == IPPROTO_UDP && port == CLAIMED && !address_is_multicast(address);
}

static int set_up(void **state)
{
	rig_set_up(state);
	rig.resolves_neighbours = false;
	rig.is_claimed_port = is_claimed;
	filter = fragment_filter_create(is_claimed, count_picked, NULL);
	picked = 0;
	return 0;
}

static int tear_down(void **state)
{
	fragment_filter_destroy(filter);
	return rig_tear_down(state);
}

static uint8_t *ip_of(struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod_offset(packet, uint8_t *, RTE_ETHER_HDR_LEN);
}

static struct rte_mbuf *whole(bool v4, uint16_t length)
{
	return udp(FABRIC, ip(v4 ? "192.0.2.2" : "2001:db8::2"),
		   ip(v4 ? "192.0.2.1" : "2001:db8::1"), length);
}

/* Each part begins like a UDP header to `port`, which only the first one really is. */
static struct rte_mbuf *fragment(bool v4, uint16_t id, unsigned int part, uint16_t port)
{
	const uint16_t header = v4 ? sizeof(struct rte_ipv4_hdr)
				   : sizeof(struct rte_ipv6_hdr) + sizeof(struct ip6_frag);
	struct rte_mbuf *packet = whole(v4, header + DATA);
	const struct datagram datagram = parsed(packet);
	const bool more = part + 1 < PARTS;
	const struct ip6_frag extension = {
		IPPROTO_UDP, 0, htons(part * DATA) | (more ? IP6F_MORE_FRAG : 0), htonl(id)};

	if (v4) {
		datagram.v4->packet_id = htons(id);
		datagram.v4->fragment_offset = htons(part * DATA / 8 | more * RTE_IPV4_HDR_MF_FLAG);
		datagram_set_v4_checksum(datagram.v4);
	} else {
		datagram.v6->proto = IPPROTO_FRAGMENT;
		memcpy(datagram.v6 + 1, &extension, sizeof(extension));
	}
	memcpy(ip_of(packet) + header + sizeof(port), &(uint16_t){htons(port)}, sizeof(port));
	return packet;
}

static bool offer(struct rte_mbuf *packet, uint64_t now)
{
	const bool had_room =
		fragment_filter_take(filter, ip_of(packet), parsed(packet).length, now);

	rte_pktmbuf_free(packet);
	return had_room;
}

TEST(fragments_are_picked_by_the_port_of_the_first_in_any_order)
{
	static const unsigned int orders[][PARTS] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
						     {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};

	for (size_t i = 0; i < 2 * RTE_DIM(orders); i++) {
		const bool v4 = i % 2;

		picked = 0;
		for (const unsigned int *part = orders[i / 2]; part < orders[i / 2] + PARTS;
		     part++) {
			offer(fragment(v4, i, *part, *part == 0 ? CLAIMED : UNCLAIMED), 1);
			offer(fragment(v4, i + 100, *part, *part == 0 ? UNCLAIMED : CLAIMED), 1);
		}
		assert_int_equal(picked, PARTS);
	}
}

TEST(fragments_that_wait_are_bounded_and_expire)
{
	unsigned int id = 0;

	while (offer(fragment(true, id, 1, 0), 1))
		assert_true(++id <= MAX_WAITING_BYTES / DATA);
	assert_true(offer(fragment(true, id + 1, 1, 0), 1 + FRAGMENT_LIFE_MS));
	offer(fragment(true, 0, 0, CLAIMED), 1 + FRAGMENT_LIFE_MS);
	assert_int_equal(picked, 1);
}

/* Checks that the pieces that the peer got hold the original's data, each in its right place. */
static void assert_split(const uint8_t *original)
{
	struct ip_headers before, piece, first = {0};
	uint32_t at = 0, size;

	assert_true(ip_headers_read(original, UINT16_MAX, &before));
	for (size = before.length - before.transport; at < size;
	     at += piece.length - piece.transport) {
		const uint8_t *bytes = ip_of(sent(PEER));

		assert_true(ip_headers_read(bytes, rig.mtu[PEER], &piece));
		if (at == 0)
			first = piece;
		assert_in_range(piece.length, piece.transport + 1, rig.mtu[PEER]);
		assert_int_equal(piece.protocol, IPPROTO_UDP);
		assert_int_equal(piece.id, before.fragment ? before.id : first.id);
		assert_int_equal(piece.offset, before.offset + at);
		assert_int_equal(piece.more_fragments,
				 before.more_fragments ||
					 at + piece.length - piece.transport < size);
		assert_memory_equal(bytes + piece.transport, original + before.transport + at,
				    piece.length - piece.transport);
	}
	assert_int_equal(waiting(PEER) + waiting(FABRIC), 0);
}

TEST(fragments_from_the_kernel_are_split_again_for_a_smaller_peer)
{
	uint8_t original[2044];

	rig.mtu[PEER] = 576;
	for (unsigned int i = 0; i < 2 * PARTS; i++) {
		struct rte_mbuf *packet = fragment(i % 2, 77, i / 2, CLAIMED);

		memcpy(original, ip_of(packet), parsed(packet).length);
		assert_ok(rte_ring_enqueue(rig.from_kernel, packet));
		wait_ms(1);
		assert_split(original);
	}
}

TEST(fragments_are_made_for_a_claimed_port_or_a_group_whatever_the_sender_says)
{
	struct rte_mbuf *packets[] = {whole(true, 2044), whole(false, 2044),
				      udp(FABRIC, ip("192.0.2.2"), ip("239.1.2.3"), 1501),
				      udp(FABRIC, ip("2001:db8::2"), ip("ff05::3"), 1501)};
	uint8_t original[2044];

	for (size_t i = 0; i < RTE_DIM(packets); i++) {
		const struct datagram datagram = parsed(packets[i]);

		if (datagram.v4 != NULL) {
			datagram.v4->fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
			datagram_set_v4_checksum(datagram.v4);
		}
		memcpy(original, ip_of(packets[i]), datagram.length);
		arrive(FABRIC, packets[i]);
		assert_split(original);
	}
}

#define FRAGMENT_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static const struct CMUnitTest tests[] = {
	FRAGMENT_TEST(fragments_are_picked_by_the_port_of_the_first_in_any_order),
	FRAGMENT_TEST(fragments_that_wait_are_bounded_and_expire),
	FRAGMENT_TEST(fragments_from_the_kernel_are_split_again_for_a_smaller_peer),
	FRAGMENT_TEST(fragments_are_made_for_a_claimed_port_or_a_group_whatever_the_sender_says),
};
const struct suite fragment_suite = {tests, RTE_DIM(tests)};
