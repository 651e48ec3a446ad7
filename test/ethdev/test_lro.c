/* SPDX-License-Identifier: BSD-3-Clause */
/* Large receive offload: what TSO has cut up comes back whole. */
#include <rte_tcp.h>

#include "port.h"

enum {
	MSS = 1400,
	MAX_LRO = 8000
};

static const struct setup with_lro = {
	.rx_offloads = RTE_ETH_RX_OFFLOAD_TCP_LRO | RTE_ETH_RX_OFFLOAD_SCATTER,
	.tx_offloads = RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
	.max_lro = MAX_LRO,
};

static uint32_t header_size(const struct frame *frame)
{
	return (frame->v6 ? 74 : 54) + (frame->vlan != 0 ? RTE_VLAN_HLEN : 0);
}

static void send_segments(struct frame *frame, uint32_t payload)
{
	struct rte_mbuf *packet;

	frame->protocol = IPPROTO_TCP;
	frame->tcp_flags = RTE_TCP_ACK_FLAG;
	frame->length = header_size(frame) + payload;
	packet = frame_packet(frame, pool, 0);
	packet->ol_flags =
		RTE_MBUF_F_TX_TCP_SEG | (frame->v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4);
	packet->tso_segsz = MSS;
	port_send(&packet, 1);
}

TEST(offload_lro_gives_back_the_packet_that_tso_cut_up)
{
	struct setup setup = with_lro;

	setup.queues = 2;
	setup.hash = ALL_RSS;
	port_start(setup);
	for (uint32_t i = 0; i < 40; i++) {
		const uint32_t segments = 1 + i % 5, payload = segments * MSS - i % 3;
		struct frame frame = frame_random(i);
		const struct rte_mbuf *packet;

		frame.vlan = i % 4 == 3 ? 7 : 0;
		/* A striding RQ merges nothing across the end of a WQE, so begin with a new one. */
		if (port_mode_has(rte_eth_rx_burst_mode_get, "striding")) {
			assert_ok(rte_eth_dev_stop(PORT));
			assert_ok(rte_eth_dev_start(PORT));
		}
		send_segments(&frame, payload);
		packet = port_receive(1)->packet;
		assert_frame(packet, &frame);
		assert_int_equal(!!(packet->ol_flags & RTE_MBUF_F_RX_LRO), segments > 1);
		if (segments > 1)
			assert_int_equal(packet->tso_segsz, (payload + segments - 1) / segments);
	}
}

TEST(offload_lro_keeps_to_its_size)
{
	struct frame frame = {.v6 = true, .vlan = 7};
	const struct arrival *arrivals;

	port_start(with_lro);
	send_segments(&frame, 11 * MSS);
	arrivals = port_receive(3);
	for (size_t i = 0; i < 3; i++)
		assert_in_range(arrivals[i].packet->pkt_len, MSS, MAX_LRO);
	assert_int_equal(port_stats().ibytes, 11 * MSS + 3 * header_size(&frame));
}

TEST(offload_lro_refuses_buffers_that_are_too_small)
{
	struct setup setup = with_lro;

	setup.rx_offloads = RTE_ETH_RX_OFFLOAD_TCP_LRO;
	assert_int_equal(port_try_configure(setup), -EINVAL);
	assert_logged("LRO is to make frames of 8000 bytes");
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(offload_lro_gives_back_the_packet_that_tso_cut_up),
	PORT_TEST(offload_lro_keeps_to_its_size),
	PORT_TEST(offload_lro_refuses_buffers_that_are_too_small),
};
const struct suite lro_suite = {tests, RTE_DIM(tests)};
