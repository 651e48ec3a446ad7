/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any frames through the sidecar, from either side. The input is a byte of settings and then, for
 * each frame, a byte of flags, its length, how much of it is given, and those bytes.
 */
#include <stdlib.h>

#include <rte_net.h>

#include "input.h"
#include "ipoib/forward/fragment_filter.h"
#include "ipoib/forward/gso.h"
#include "ipoib/forward/neighbours.h"
#include "rig.h"

enum {
	RESOLVES = 1 << 0,
	SHARES_OFFLOADS = 1 << 1,
	SMALL_MTU = 1 << 2,
	CLAIMS_PORTS = 1 << 3
};

enum {
	FROM_PEER = 1 << 0,
	FIX_CHECKSUM = 1 << 1,
	CHAINED = 1 << 2,
	CHECKSUM_GOOD = 1 << 3,
	CHECKSUM_PARTIAL = 1 << 4,
	MERGED = 1 << 5,
	AFTER_A_WHILE = 1 << 6,
	FROM_PACKET_SOCKET = 1 << 7
};

enum {
	LONGEST = 9018,
	WHILE_MS = 700
};

static unsigned int buffers_out;

int LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	start_eal(NULL);
	return rig_set_up(NULL);
}

static void free_buffer(void *buffer, void *shared)
{
	buffers_out--;
	free(buffer);
	free(shared);
}

/* The bytes lie on the heap with no room to spare, since ASan sees no overrun of an mbuf. */
static struct rte_mbuf *segment(const uint8_t *bytes, uint16_t size)
{
	struct rte_mbuf_ext_shared_info *shared = malloc(sizeof(*shared));
	struct rte_mbuf *packet = rte_pktmbuf_alloc(rig.pool);

	RTE_VERIFY(shared != NULL && packet != NULL);
	*shared = (struct rte_mbuf_ext_shared_info){free_buffer, shared, 1};
	rte_pktmbuf_attach_extbuf(packet, memcpy(malloc(size), bytes, size), RTE_BAD_IOVA, size,
				  shared);
	rte_pktmbuf_append(packet, size);
	buffers_out++;
	return packet;
}

static void fix_checksum(uint8_t *ip, size_t size)
{
	if (size < sizeof(struct rte_ipv4_hdr) || ip[0] >> 4 != 4)
		fix_icmpv6_checksum(ip, size);
	else
		datagram_set_v4_checksum((void *)ip);
}

static struct rte_mbuf *take_frame(struct input *input, uint8_t flags)
{
	static uint8_t bytes[LONGEST] __rte_aligned(2);
	const uint16_t size = 1 + take_number(input) % LONGEST;
	const uint8_t given = take_byte(input);
	/* A port's first segment holds at least the fixed headers. */
	const uint16_t first = flags & CHAINED ? RTE_MIN(size, RTE_ETHER_MIN_LEN + given) : size;
	struct rte_mbuf *packet;

	memset(bytes, 0, size);
	take_bytes(input, bytes, given);
	if (flags & FIX_CHECKSUM && size > RTE_ETHER_HDR_LEN)
		fix_checksum(bytes + RTE_ETHER_HDR_LEN, size - RTE_ETHER_HDR_LEN);
	packet = segment(bytes, first);
	if (first < size)
		rte_pktmbuf_chain(packet, segment(bytes + first, size - first));
	packet->ol_flags |= (flags & CHECKSUM_GOOD ? RTE_MBUF_F_RX_L4_CKSUM_GOOD : 0) |
			    (flags & CHECKSUM_PARTIAL ? RTE_MBUF_F_RX_L4_CKSUM_NONE : 0);
	if (flags & MERGED && flags & FROM_PEER && rig.shares_offloads) {
		packet->ol_flags |=
			RTE_MBUF_F_RX_LRO | RTE_MBUF_F_RX_L4_CKSUM_NONE; /* as virtio does */
		packet->tso_segsz = take_number(input);
	}
	return packet;
}

/* A frame may have padding behind a packet of the MTU's size, but no more packet than that. */
static void check_sent(enum side to)
{
	while (waiting(to) != 0) {
		struct rte_mbuf *packet = sent(to);
		const char *problem;

		RTE_VERIFY(rte_mbuf_check(packet, 1, &problem) == 0);
		RTE_VERIFY(packet->data_len >= RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr));
		if (packet->pkt_len > RTE_ETHER_HDR_LEN + (uint32_t)rig.mtu[to] &&
		    !(packet->ol_flags & RTE_MBUF_F_TX_TCP_SEG)) {
			struct datagram datagram;

			RTE_VERIFY(!datagram_read(packet, &datagram) ||
				   datagram.length <= rig.mtu[to]);
		}
	}
}

static void from_kernel(const uint8_t *ip, uint32_t length, void *arg __rte_unused)
{
	struct rte_mbuf *packet = worker_new_frame(rig.workers[0], RTE_ETHER_HDR_LEN + length);
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);

	*ether = (struct rte_ether_hdr){
		rig.own_mac, rig.own_mac,
		htons(ip[0] >> 4 == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6)};
	memcpy(ether + 1, ip, length);
	RTE_VERIFY(rte_ring_enqueue(rig.from_kernel, packet) == 0);
	wait_ms(1);
	check_sent(PEER);
}

/* As a packet that the kernel has received from the fabric, and as a frame from af_packet. */
static void read_from_socket(struct input *input, struct fragment_filter *filter,
			     struct rte_mbuf *packet)
{
	uint8_t *frame = rte_pktmbuf_mtod(packet, uint8_t *);
	struct virtio_net_hdr state = {0};
	uint32_t length = packet->data_len;
	struct gso gso;

	if (length > RTE_ETHER_HDR_LEN)
		fragment_filter_take(filter, frame + RTE_ETHER_HDR_LEN, length - RTE_ETHER_HDR_LEN,
				     1);
	take_bytes(input, (uint8_t *)&state, sizeof(state));
	if (!gso_is_merged(&state))
		gso_finish_checksum(frame, length, &state);
	else if (gso_start(&gso, frame, length, &state))
		while (gso_has_more(&gso))
			gso_next(&gso, &length);
	rte_pktmbuf_free(packet);
}

static void start_afresh(void)
{
	for (int queue = 0; queue < rig.queues; queue++) {
		neighbours_read_updates(rig.workers[queue]);
		for (enum side side = FABRIC; side < SIDES; side++)
			if (rig.workers[queue]->counters.neighbours[side] != 0)
				neighbours_flush(rig.workers[queue], side);
	}
	wait_ms(1000);
	discard_sent(FABRIC);
	discard_sent(PEER);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	const uint8_t settings = take_byte(&input);
	struct fragment_filter *filter;

	rig.is_claimed_port = settings & CLAIMS_PORTS ? rig_every_port : rig_no_port;
	filter = fragment_filter_create(rig.is_claimed_port, from_kernel, NULL);
	rig.resolves_neighbours = settings & RESOLVES;
	rig.shares_offloads = settings & SHARES_OFFLOADS;
	rig.mtu[PEER] = settings & SMALL_MTU ? 576 : 9000;
	while (input.left != 0) {
		const uint8_t flags = take_byte(&input);

		if (flags & AFTER_A_WHILE)
			wait_ms(WHILE_MS);
		if (flags & FROM_PACKET_SOCKET)
			read_from_socket(&input, filter, take_frame(&input, flags));
		else
			arrive(flags & FROM_PEER ? PEER : FABRIC, take_frame(&input, flags));
		check_sent(FABRIC);
		check_sent(PEER);
	}
	fragment_filter_destroy(filter);
	start_afresh();
	RTE_VERIFY(buffers_out == 0 && rte_mempool_full(rig.pool));
	return 0;
}
