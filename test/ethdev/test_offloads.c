/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums, packet types, VLAN tags, TSO, chains and timestamps. */
#include <rte_ip.h>
#include <rte_mbuf_dyn.h>
#include <rte_random.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "port.h"

enum {
	BATCH = 90
};

#define TX_CHECKSUMS                                                    \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM)
#define RX_VERDICTS (RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK)

static uint8_t *byte_at(struct rte_mbuf *packet, uint32_t offset)
{
	for (; offset >= packet->data_len; packet = packet->next)
		offset -= packet->data_len;
	return rte_pktmbuf_mtod_offset(packet, uint8_t *, offset);
}

static void spoil_ip_checksum(struct rte_mbuf *packet)
{
	*byte_at(packet, packet->l2_len + offsetof(struct rte_ipv4_hdr, hdr_checksum)) ^= 0x55;
}

static void spoil_l4_checksum(struct rte_mbuf *packet)
{
	const bool tcp = packet->l4_len == sizeof(struct rte_tcp_hdr);

	*byte_at(packet, packet->l2_len + packet->l3_len +
				 (tcp ? offsetof(struct rte_tcp_hdr, cksum)
				      : offsetof(struct rte_udp_hdr, dgram_cksum))) ^= 0x55;
}

static void leave_checksums_to_nic(struct rte_mbuf *packet, const struct frame *frame)
{
	spoil_l4_checksum(packet);
	packet->ol_flags |=
		frame->protocol == IPPROTO_TCP ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM;
	packet->ol_flags |=
		frame->v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
	if (!frame->v6)
		spoil_ip_checksum(packet);
}

/* Afterwards `frame` is what must leave. */
static struct rte_mbuf *random_request(struct frame *frame, uint64_t choice)
{
	struct rte_mbuf *packet =
		frame_packet(frame, pool, choice & 1 ? frame->length / 8 + rte_rand_max(200) : 0);

	if (choice & 2)
		leave_checksums_to_nic(packet, frame);
	if (choice & 4) {
		packet->ol_flags |= RTE_MBUF_F_TX_VLAN;
		frame->vlan = packet->vlan_tci = 1 + rte_rand_max(UINT16_MAX);
		frame->length += RTE_VLAN_HLEN;
	}
	return packet;
}

/* Runs of like packets, of any length, so that every kind of WQE follows every other. */
TEST(offload_any_mixture_leaves_as_asked)
{
	port_start((struct setup){.tx_offloads = TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_VLAN_INSERT |
						 RTE_ETH_TX_OFFLOAD_MULTI_SEGS});
	for (uint64_t round = check_count(20, 2000), choice = 0; round > 0; round--) {
		const struct arrival *arrivals;
		struct rte_mbuf *packets[BATCH];
		struct frame frames[BATCH];

		for (uint32_t i = 0; i < BATCH; i++) {
			if (rte_rand_max(round % 16 + 1) == 0) {
				choice = rte_rand();
				choice &= rte_rand();
			}
			frames[i] = frame_random(i);
			if (round % 2 == 0) {
				frames[i].v6 = false;
				frames[i].protocol = IPPROTO_TCP;
			}
			packets[i] = random_request(&frames[i], choice);
		}
		port_send(packets, BATCH);
		arrivals = port_receive(BATCH);
		for (uint32_t i = 0; i < BATCH; i++)
			assert_frame(arrivals[i].packet, &frames[i]);
	}
	assert_int_equal(port_stats().obytes, port_stats().ibytes);
}

static uint64_t verdicts(void (*spoil)(struct rte_mbuf *), struct frame frame)
{
	struct rte_mbuf *packet = frame_packet(&frame, pool, 0);

	if (spoil != NULL)
		spoil(packet);
	port_send(&packet, 1);
	return port_receive(1)->packet->ol_flags & RX_VERDICTS;
}

/* No flag asks for a checksum here, so the NIC must leave the bad ones as they are. */
TEST(offload_receive_checksums_are_good_or_unknown)
{
	const uint64_t ip_good = RTE_MBUF_F_RX_IP_CKSUM_GOOD;

	port_start((struct setup){.rx_offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM,
				  .tx_offloads = TX_CHECKSUMS});
	assert_int_equal(verdicts(NULL, (struct frame){0}), ip_good | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
	assert_int_equal(verdicts(spoil_l4_checksum, (struct frame){0}), ip_good);
	assert_int_equal(
		verdicts(spoil_l4_checksum, (struct frame){.v6 = true, .protocol = IPPROTO_TCP}),
		ip_good);
	assert_int_equal(verdicts(spoil_ip_checksum, (struct frame){0}) &
				 RTE_MBUF_F_RX_IP_CKSUM_MASK,
			 RTE_MBUF_F_RX_IP_CKSUM_UNKNOWN);
	assert_int_equal(verdicts(NULL, (struct frame){.fragment = true}), ip_good);
	assert_int_equal(verdicts(NULL, (struct frame){.arp = true}), 0);
}

TEST(offload_packet_types)
{
	const uint32_t v4 = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
		       v6 = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;

	port_start((struct setup){0});
	assert_int_equal(rte_eth_dev_get_supported_ptypes(PORT, RTE_PTYPE_ALL_MASK, NULL, 0), 13);
	assert_int_equal(port_echo((struct frame){.arp = true}).packet->packet_type,
			 RTE_PTYPE_L2_ETHER);
	assert_int_equal(port_echo((struct frame){0}).packet->packet_type, v4 | RTE_PTYPE_L4_UDP);
	assert_int_equal(port_echo((struct frame){.protocol = IPPROTO_ICMP}).packet->packet_type,
			 v4 | RTE_PTYPE_L4_NONFRAG);
	assert_int_equal(
		port_echo((struct frame){.v6 = true, .protocol = IPPROTO_TCP}).packet->packet_type,
		v6 | RTE_PTYPE_L4_TCP);
	assert_int_equal(
		port_echo((struct frame){.v6 = true, .fragment = true}).packet->packet_type,
		v6 | RTE_PTYPE_L4_FRAG);
}

/* Runs of ten alike, so that the NIC compresses them. */
static void check_stripping(bool stripped)
{
	const uint64_t both = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	const struct arrival *arrivals;
	struct frame frames[BATCH];

	for (uint32_t i = 0; i < BATCH; i++)
		frames[i] = (struct frame){.vlan = i / 10 % 3 * 101, .length = 100, .serial = i};
	port_send_frames(frames, BATCH);
	arrivals = port_receive(BATCH);
	for (uint32_t i = 0; i < BATCH; i++) {
		const bool loses_tag = stripped && frames[i].vlan != 0;

		assert_int_equal(arrivals[i].packet->ol_flags & both, loses_tag ? both : 0);
		if (loses_tag) {
			assert_int_equal(arrivals[i].packet->vlan_tci, frames[i].vlan);
			frames[i] = (struct frame){.length = 100 - RTE_VLAN_HLEN, .serial = i};
		}
		assert_frame(arrivals[i].packet, &frames[i]);
	}
}

TEST(offload_vlan_stripping_changes_running_or_stopped)
{
	port_start((struct setup){.rx_offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP});
	check_stripping(true);
	assert_ok(rte_eth_dev_set_vlan_offload(PORT, 0));
	check_stripping(false);
	assert_ok(rte_eth_dev_stop(PORT));
	assert_ok(rte_eth_dev_set_vlan_strip_on_queue(PORT, 0, true));
	assert_ok(rte_eth_dev_start(PORT));
	check_stripping(true);
}

static void check_segmentation(struct frame frame, uint32_t segment, uint16_t vlan)
{
	enum {
		MSS = 1000,
		PAYLOAD = 7300,
		FRAMES = 8
	};
	struct rte_mbuf *packet;
	const struct arrival *arrivals;
	uint8_t whole[FRAME_MAX] __rte_aligned(16);
	const uint32_t header = frame.v6 ? 74 : 54, tag = vlan != 0 ? RTE_VLAN_HLEN : 0;

	frame.protocol = IPPROTO_TCP;
	frame.length = header + PAYLOAD;
	frame_write(&frame, whole);
	packet = frame_packet(&frame, pool, segment);
	leave_checksums_to_nic(packet, &frame);
	packet->ol_flags |= RTE_MBUF_F_TX_TCP_SEG | (vlan != 0 ? RTE_MBUF_F_TX_VLAN : 0);
	packet->tso_segsz = MSS;
	packet->vlan_tci = vlan;
	port_send(&packet, 1);
	arrivals = port_receive(FRAMES);
	for (uint32_t i = 0, seen = 0; i < FRAMES; i++) {
		const uint8_t *payload =
			rte_pktmbuf_mtod_offset(arrivals[i].packet, uint8_t *, header + tag);
		const uint32_t at =
			rte_be_to_cpu_32(((const struct rte_tcp_hdr *)payload)[-1].sent_seq);
		const uint32_t size = RTE_MIN((uint32_t)MSS, PAYLOAD - at);

		assert_true(at % MSS == 0 && at < PAYLOAD && !(seen >> at / MSS & 1));
		seen |= 1u << at / MSS;
		assert_int_equal(arrivals[i].packet->pkt_len, header + tag + size);
		assert_memory_equal(payload, whole + header + at, size);
		assert_int_equal(arrivals[i].packet->ol_flags & RX_VERDICTS,
				 RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
	}
}

TEST(offload_tso)
{
	port_start((struct setup){.tx_offloads = TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_TCP_TSO |
						 RTE_ETH_TX_OFFLOAD_MULTI_SEGS |
						 RTE_ETH_TX_OFFLOAD_VLAN_INSERT});
	/* Enough for WQEs of several blocks to meet the end of the ring. */
	for (int i = 0; i < 20; i++) {
		check_segmentation((struct frame){0}, 0, 0);
		check_segmentation((struct frame){.v6 = true}, 200, 9);
	}
	assert_int_equal(port_stats().opackets, port_stats().ipackets);
	assert_int_equal(port_stats().obytes, port_stats().ibytes);
}

/* Makes either the mbuf's lengths or the frame's headers wrong for TSO. */
static void spoil_tso(struct rte_mbuf *packet, bool v6, unsigned int which)
{
	uint8_t *ip = rte_pktmbuf_mtod_offset(packet, uint8_t *, packet->l2_len);
	uint8_t *const places[] = {rte_pktmbuf_mtod(packet, uint8_t *) +
					   offsetof(struct rte_ether_hdr, ether_type),
				   ip - 1, ip,
				   ip + (v6 ? offsetof(struct rte_ipv6_hdr, proto)
					    : offsetof(struct rte_ipv4_hdr, next_proto_id)),
				   ip + packet->l3_len + offsetof(struct rte_tcp_hdr, data_off)};

	if (which < RTE_DIM(places))
		*places[which] ^= 0x30;
	which -= RTE_DIM(places);
	packet->l2_len += which == 0 ? 4 : which == 1 ? -4 : 0;
	packet->l3_len += which == 2 ? 8 : which == 3 ? -8 : 0;
	packet->l4_len += which == 4 ? 4 : which == 5 ? -4 : 0;
}

TEST(offload_tso_drops_just_the_packet_whose_lengths_do_not_fit_its_headers)
{
	enum {
		FAULTS = 11,
		BURST = 6,
		FRAMES = 2
	};

	port_start((struct setup){.tx_offloads = TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_TCP_TSO});
	for (unsigned int i = 0; i < FAULTS * BURST; i++) {
		const struct frame frame = {.protocol = IPPROTO_TCP,
					    .v6 = rte_rand_max(2),
					    .vlan = rte_rand_max(2),
					    .length = 1000};
		struct rte_mbuf *packets[BURST];

		for (size_t at = 0; at < BURST; at++) {
			packets[at] = frame_packet(&frame, pool, 0);
			leave_checksums_to_nic(packets[at], &frame);
			packets[at]->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
			packets[at]->tso_segsz = frame.length / FRAMES;
		}
		spoil_tso(packets[i / FAULTS], frame.v6, i % FAULTS);
		port_send(packets, BURST);
		port_receive((BURST - 1) * FRAMES);
		assert_int_equal(port_stats().oerrors, i + 1);
	}
	assert_int_equal(port_xstat("tx_queue_failures"), 0);
}

TEST(offload_scatter_chains_frames_of_every_length)
{
	static const uint16_t lengths[] = {60, 2047, 2048, 2049, 4224, 4225, 7226, 9014};
	struct frame frames[RTE_DIM(lengths)];

	port_start((struct setup){.mtu = 9000,
				  .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
				  .tx_offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS |
						 RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE});
	for (uint32_t round = 0; round < 30; round++) {
		const struct arrival *arrivals;

		for (uint32_t i = 0; i < RTE_DIM(frames); i++)
			frames[i] = (struct frame){
				.length = lengths[rte_rand_max(RTE_DIM(lengths))], .serial = i};
		port_send_frames(frames, RTE_DIM(frames));
		arrivals = port_receive(RTE_DIM(frames));
		for (uint32_t i = 0; i < RTE_DIM(frames); i++)
			assert_frame(arrivals[i].packet, &frames[i]);
	}
}

TEST(offload_timestamps_lie_between_two_readings_of_the_clock)
{
	const struct frame frames[] = {{.serial = 0}, {.serial = 1}, {.serial = 2}};
	const struct arrival *arrivals;
	uint64_t earliest, latest, flag;
	int field;

	port_start((struct setup){.rx_offloads = RTE_ETH_RX_OFFLOAD_TIMESTAMP});
	assert_ok(rte_mbuf_dyn_rx_timestamp_register(&field, &flag));
	assert_ok(rte_eth_read_clock(PORT, &earliest));
	rte_delay_us_sleep(20000);
	port_send_frames(frames, RTE_DIM(frames));
	arrivals = port_receive(RTE_DIM(frames));
	rte_delay_us_sleep(20000);
	assert_ok(rte_eth_read_clock(PORT, &latest));
	for (size_t i = 0; i < RTE_DIM(frames); i++) {
		const uint64_t stamp = *RTE_MBUF_DYNFIELD(arrivals[i].packet, field, uint64_t *);

		assert_true(arrivals[i].packet->ol_flags & flag);
		assert_in_range(stamp, earliest, latest);
		earliest = stamp;
	}
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(offload_any_mixture_leaves_as_asked),
	PORT_TEST(offload_receive_checksums_are_good_or_unknown),
	PORT_TEST(offload_packet_types),
	PORT_TEST(offload_vlan_stripping_changes_running_or_stopped),
	PORT_TEST(offload_tso),
	PORT_TEST(offload_tso_drops_just_the_packet_whose_lengths_do_not_fit_its_headers),
	PORT_TEST(offload_scatter_chains_frames_of_every_length),
	PORT_TEST(offload_timestamps_lie_between_two_readings_of_the_clock),
};
const struct suite offload_suite = {tests, RTE_DIM(tests)};
