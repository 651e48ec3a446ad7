/* SPDX-License-Identifier: BSD-3-Clause */
#include "frames.h"

#include <rte_cycles.h>

#include "common/ip.h"

enum {
	FIRST_SOURCE_PORT = 10000,
	SETTLING_US = 20000,
	PSEUDO_MAC_TAG = 0x02
};

static union qpmd_ip benchmark_ip(const struct loop *loop, bool v6, bool source)
{
	const uint8_t high = loop->tag >> CHAR_BIT, low = loop->tag;

	if (v6)
		return (union qpmd_ip){.v6 = {0x20, 0x01, 0, 0x02, [13] = source, high, low}};
	return (union qpmd_ip){rte_cpu_to_be_32(RTE_IPV4(198u, source ? 18 : 19, high, low))};
}

/* In the range that each organisation has for itself. */
static union qpmd_ip group_ip(const struct loop *loop)
{
	return (union qpmd_ip){rte_cpu_to_be_32(RTE_IPV4(239u, 254, 0, 0) | loop->tag)};
}

/* In the IPoIB mode ud the link address is that of the queue that receives. */
static struct rte_ether_addr own_mac(struct loop *loop)
{
	struct qpmd_ipoib_info info = {0};

	if (!loop_has(loop, QPMD_CAP_INFINIBAND))
		return loop->port.mac;
	must(loop, qpmd_query_ipoib(loop->at.device, &info));
	return (struct rte_ether_addr){{PSEUDO_MAC_TAG, info.qpn >> 16, info.qpn >> CHAR_BIT,
					info.qpn, info.lid >> CHAR_BIT, info.lid}};
}

static uint8_t protocol_of(struct shape shape)
{
	return shape.tcp ? IPPROTO_TCP : IPPROTO_UDP;
}

static void write_ip(const struct loop *loop, struct frame *frame)
{
	const struct shape shape = frame->shape;
	const union qpmd_ip from = benchmark_ip(loop, shape.v6, true);
	const union qpmd_ip to =
		shape.to_group ? group_ip(loop) : benchmark_ip(loop, shape.v6, false);
	struct rte_ipv4_hdr *v4 = frame_l3(frame);
	struct rte_ipv6_hdr *v6 = frame_l3(frame);

	if (shape.v6) {
		*v6 = (struct rte_ipv6_hdr){.vtc_flow = RTE_BE32(6 << 28),
					    .payload_len =
						    rte_cpu_to_be_16(frame->size - frame->l4),
					    .proto = protocol_of(shape),
					    .hop_limits = 1};
		memcpy(&v6->src_addr, &from, IPV6_ADDRESS);
		memcpy(&v6->dst_addr, &to, IPV6_ADDRESS);
		return;
	}
	*v4 = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
				    .total_length =
					    rte_cpu_to_be_16(frame->size - RTE_ETHER_HDR_LEN),
				    .time_to_live = 1,
				    .next_proto_id = protocol_of(shape),
				    .src_addr = from.v4,
				    .dst_addr = to.v4};
}

static void write_l4(struct frame *frame)
{
	const struct shape shape = frame->shape;
	const rte_be16_t from = rte_cpu_to_be_16(FIRST_SOURCE_PORT + shape.number);
	const rte_be16_t to = rte_cpu_to_be_16(shape.dst_port != 0 ? shape.dst_port : DISCARD_PORT);

	if (shape.tcp)
		*(struct rte_tcp_hdr *)frame_l4(frame) = (struct rte_tcp_hdr){
			from, to, .data_off = sizeof(struct rte_tcp_hdr) / 4 << 4,
			.tcp_flags = RTE_TCP_ACK_FLAG};
	else
		*(struct rte_udp_hdr *)frame_l4(frame) =
			(struct rte_udp_hdr){from, to, rte_cpu_to_be_16(frame->size - frame->l4)};
	/* The period is prime, so that a piece in the wrong place shows. */
	for (uint16_t at = frame->payload; at < frame->size; at++)
		frame->bytes[at] = (at + shape.number) % 251;
}

struct frame frame_make(struct loop *loop, struct shape shape)
{
	const uint8_t ip_version = shape.v6 ? 6 : 4;
	struct frame frame = {shape};

	frame.l4 = RTE_ETHER_HDR_LEN + ip_header_size(ip_version);
	frame.payload =
		frame.l4 + (shape.tcp ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr));
	frame.size = shape.size != 0 ? RTE_MIN(shape.size, (uint16_t)LONGEST_FRAME) : USUAL_SIZE;
	frame.size = RTE_MAX(frame.size, frame.payload);
	*(struct rte_ether_hdr *)frame.bytes =
		(struct rte_ether_hdr){shape.to_group ? group_mac(loop) : own_mac(loop),
				       loop->port.mac, rte_cpu_to_be_16(ip_ether_type(ip_version))};
	write_ip(loop, &frame);
	write_l4(&frame);
	frame_seal(&frame);
	return frame;
}

unaligned_uint16_t *frame_l4_checksum(struct frame *frame)
{
	return RTE_PTR_ADD(frame_l4(frame), frame->shape.tcp
						    ? offsetof(struct rte_tcp_hdr, cksum)
						    : offsetof(struct rte_udp_hdr, dgram_cksum));
}

void frame_seal(struct frame *frame)
{
	struct rte_ipv4_hdr *v4 = frame_l3(frame);

	*frame_l4_checksum(frame) = 0;
	if (frame->shape.v6) {
		*frame_l4_checksum(frame) = rte_ipv6_udptcp_cksum(frame_l3(frame), frame_l4(frame));
		return;
	}
	*frame_l4_checksum(frame) = rte_ipv4_udptcp_cksum(v4, frame_l4(frame));
	v4->hdr_checksum = 0;
	v4->hdr_checksum = rte_ipv4_cksum(v4);
}

const char *shape_name(struct shape shape)
{
	if (shape.v6)
		return shape.tcp ? "TCP over IPv6" : "UDP over IPv6";
	return shape.tcp ? "TCP over IPv4" : "UDP over IPv4";
}

struct qpmd_match match_of(const struct loop *loop, struct shape shape, unsigned int priority)
{
	struct qpmd_match match = {
		.value = {benchmark_ip(loop, shape.v6, true), .dst_port = shape.dst_port,
			  .ip_version = shape.v6 ? 6 : 4, .protocol = protocol_of(shape)},
		.mask = {.dst_port = shape.dst_port != 0 ? UINT16_MAX : 0,
			 .ip_version = UINT8_MAX,
			 .protocol = UINT8_MAX},
		.priority = priority};

	memset(&match.mask.src_ip, UINT8_MAX, sizeof(match.mask.src_ip));
	if (!loop_has(loop, QPMD_CAP_INFINIBAND)) {
		match.value.dst_mac = shape.to_group ? group_mac(loop) : loop->port.mac;
		memset(&match.mask.dst_mac, UINT8_MAX, sizeof(match.mask.dst_mac));
	} else if (shape.to_group) {
		match.value.dst_ip = group_ip(loop);
		match.mask.dst_ip.v4 = UINT32_MAX;
	}
	return match;
}

void take_all(struct loop *loop, struct qpmd_target target)
{
	for (unsigned int i = 0; i < KINDS; i++)
		new_flow(loop, match_of(loop, kind(i), OWN_PRIORITY), target);
}

struct qpmd_rxq *new_receiver(struct loop *loop, struct qpmd_rxq_attr attr)
{
	struct qpmd_rxq *rxq = new_rxq(loop, attr);

	take_all(loop, (struct qpmd_target){.queue = rxq});
	return rxq;
}

struct rte_mbuf *frame_pack(struct loop *loop, const struct frame *frame, uint16_t segment)
{
	struct rte_mbuf *packet = NULL;

	for (uint16_t at = 0, size; at < frame->size || packet == NULL; at += size) {
		struct rte_mbuf *part = rte_pktmbuf_alloc(loop->pool);

		EXPECT(loop, part != NULL, "the NIC has kept all the buffers");
		size = RTE_MIN(frame->size - at, segment);
		size = RTE_MIN(size, rte_pktmbuf_tailroom(part));
		memcpy(rte_pktmbuf_mtod(part, void *), frame->bytes + at, size);
		part->pkt_len = part->data_len = size;
		if (packet == NULL)
			packet = part;
		else
			rte_pktmbuf_chain(packet, part);
	}
	packet->l2_len = RTE_ETHER_HDR_LEN;
	packet->l3_len = frame->l4 - RTE_ETHER_HDR_LEN;
	packet->l4_len = frame->payload - frame->l4;
	return packet;
}

void send_packets(struct loop *loop, struct qpmd_txq *txq, struct rte_mbuf **packets,
		  uint16_t count)
{
	uint16_t sent = qpmd_tx_burst(txq, packets, count);
	struct qpmd_queue_info info = {0};

	for (unsigned int naps = 0; sent < count && nap(loop, &naps);)
		sent += qpmd_tx_burst(txq, packets + sent, count - sent);
	rte_pktmbuf_free_bulk(packets + sent, count - sent);
	EXPECT(loop, sent == count, "the send queue stays full: the NIC gives no send completion");
	qpmd_query_txq(txq, &info);
	EXPECT(loop, info.stats.errors == 0, "the send queue has failed or refused a frame");
}

void send_frame(struct loop *loop, struct qpmd_txq *txq, const struct frame *frame)
{
	send_packets(loop, txq, &(struct rte_mbuf *){frame_pack(loop, frame, UINT16_MAX)}, 1);
}

/* A port with a link address of its own gets the subnet's broadcasts too. */
static bool is_own(const struct loop *loop, const struct rte_mbuf *packet)
{
	const union qpmd_ip v4 = benchmark_ip(loop, false, true),
			    v6 = benchmark_ip(loop, true, true);
	const void *bytes = rte_pktmbuf_mtod(packet, const void *);

	return memmem(bytes, packet->data_len, &v4, sizeof(v4.v4)) != NULL ||
	       memmem(bytes, packet->data_len, &v6, sizeof(v6.v6)) != NULL;
}

void catch_burst(struct loop *loop, struct qpmd_rxq *rxq)
{
	loop->next_ahead = 0;
	loop->ahead_count = qpmd_rx_burst(rxq, loop->ahead, BURST);
}

bool poll_frame(struct loop *loop, struct qpmd_rxq *rxq)
{
	do {
		rte_pktmbuf_free(loop->caught);
		if (loop->next_ahead < loop->ahead_count)
			loop->caught = loop->ahead[loop->next_ahead++];
		else if (qpmd_rx_burst(rxq, &loop->caught, 1) == 0)
			loop->caught = NULL;
	} while (loop->caught != NULL && !is_own(loop, loop->caught));
	return loop->caught != NULL;
}

const struct rte_mbuf *expect_frame(struct loop *loop, struct qpmd_rxq *rxq,
				    const struct frame *frame)
{
	const char *name = shape_name(frame->shape);
	uint8_t buffer[LONGEST_FRAME];
	const uint8_t *bytes;

	for (unsigned int naps = 0; !poll_frame(loop, rxq);)
		if (!nap(loop, &naps)) {
			struct qpmd_queue_info info = {0};

			qpmd_query_rxq(rxq, &info);
			conclude(loop, FAILED, "%u bytes of %s did not arrive%s", frame->size, name,
				 info.stats.errors != 0 ? ": the receive queue has errors" : "");
		}
	EXPECT(loop, loop->caught->pkt_len == frame->size, "%u bytes of %s arrived as %u",
	       frame->size, name, loop->caught->pkt_len);
	bytes = rte_pktmbuf_read(loop->caught, 0, frame->size, buffer);
	/* On InfiniBand the MAC addresses are made up on arrival. */
	for (uint16_t at = loop_has(loop, QPMD_CAP_INFINIBAND) ? 2 * RTE_ETHER_ADDR_LEN : 0;
	     at < frame->size; at++)
		EXPECT(loop, bytes[at] == frame->bytes[at],
		       "%u bytes of %s arrived with a wrong byte at %u", frame->size, name, at);
	return loop->caught;
}

const struct rte_mbuf *round_trip(struct loop *loop, struct qpmd_txq *txq, struct qpmd_rxq *rxq,
				  const struct frame *frame)
{
	send_frame(loop, txq, frame);
	return expect_frame(loop, rxq, frame);
}

bool stays_empty(struct loop *loop, struct qpmd_rxq *rxq)
{
	rte_delay_us_sleep(SETTLING_US);
	return !poll_frame(loop, rxq);
}
