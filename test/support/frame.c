/* SPDX-License-Identifier: BSD-3-Clause */
#include "frame.h"

#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "check.h"

enum {
	USUAL_LENGTH = 128,
	SERIAL_OFFSET = 8 /* the end of the source MAC address */
};

const struct rte_ether_addr nic_mac = {{2, 0, 0, 0, 0, 1}};
const struct rte_ether_addr broadcast_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static struct rte_ether_addr ipoib_mac;

void frame_use_ipoib(struct rte_ether_addr own)
{
	ipoib_mac = own;
}

bool frame_uses_ipoib(void)
{
	return !rte_is_zero_ether_addr(&ipoib_mac);
}

struct frame frame_random(uint32_t serial)
{
	struct frame frame = {.serial = serial};

	frame.v6 = rte_rand_max(2);
	frame.protocol = rte_rand_max(2) ? IPPROTO_TCP : IPPROTO_UDP;
	frame.src_port = rte_rand();
	frame.dst_port = rte_rand();
	frame.length = 80 + rte_rand_max(1400);
	for (size_t i = 0; i < sizeof(frame.src); i++) {
		frame.src[i] = rte_rand();
		frame.dst[i] = rte_rand();
	}
	if (frame_uses_ipoib())
		frame.dst[0] = 10; /* unicast */
	return frame;
}

static uint8_t protocol_of(const struct frame *frame)
{
	return frame->protocol != 0 ? frame->protocol : IPPROTO_UDP;
}

uint32_t frame_l2_length(const struct frame *frame)
{
	return RTE_ETHER_HDR_LEN + (frame->vlan != 0 ? RTE_VLAN_HLEN : 0);
}

uint32_t frame_l3_length(const struct frame *frame)
{
	if (!frame->v6)
		return sizeof(struct rte_ipv4_hdr);
	return sizeof(struct rte_ipv6_hdr) + (frame->fragment ? RTE_IPV6_FRAG_HDR_SIZE : 0);
}

static void write_l2(const struct frame *frame, uint8_t *bytes)
{
	const uint16_t type = frame->arp  ? RTE_ETHER_TYPE_ARP
			      : frame->v6 ? RTE_ETHER_TYPE_IPV6
					  : RTE_ETHER_TYPE_IPV4;
	const uint16_t tpid = frame->service_tag ? RTE_ETHER_TYPE_QINQ : RTE_ETHER_TYPE_VLAN;
	const rte_be16_t tagged[] = {rte_cpu_to_be_16(tpid), rte_cpu_to_be_16(frame->vlan),
				     rte_cpu_to_be_16(type)};
	struct rte_ether_hdr *header = (void *)bytes;

	header->dst_addr = rte_is_zero_ether_addr(&frame->to) ? nic_mac : frame->to;
	header->src_addr = (struct rte_ether_addr){{6}};
	memcpy(bytes + SERIAL_OFFSET, &frame->serial, sizeof(frame->serial));
	if (frame_uses_ipoib())
		header->dst_addr = header->src_addr = ipoib_mac;
	header->ether_type = tagged[2];
	if (frame->vlan != 0)
		memcpy(bytes + offsetof(struct rte_ether_hdr, ether_type), tagged, sizeof(tagged));
}

static void write_ipv4(const struct frame *frame, struct rte_ipv4_hdr *header, uint32_t length)
{
	*header = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.type_of_service = frame->tos,
		.total_length = rte_cpu_to_be_16(length),
		.fragment_offset = frame->fragment ? RTE_BE16(RTE_IPV4_HDR_MF_FLAG) : 0,
		.time_to_live = frame->ttl,
		.next_proto_id = protocol_of(frame),
	};
	memcpy(&header->src_addr, frame->src, sizeof(header->src_addr));
	memcpy(&header->dst_addr, frame->dst, sizeof(header->dst_addr));
	header->hdr_checksum = rte_ipv4_cksum(header);
}

static void write_ipv6(const struct frame *frame, struct rte_ipv6_hdr *header, uint32_t length)
{
	const struct rte_ipv6_fragment_ext more = {.next_header = protocol_of(frame),
						   .frag_data = RTE_BE16(RTE_IPV6_EHDR_MF_MASK)};

	*header = (struct rte_ipv6_hdr){
		.vtc_flow = rte_cpu_to_be_32(6u << 28 | frame->tos << RTE_IPV6_HDR_TC_SHIFT),
		.payload_len = rte_cpu_to_be_16(length - sizeof(*header)),
		.proto = frame->fragment ? IPPROTO_FRAGMENT : protocol_of(frame),
		.hop_limits = frame->ttl,
	};
	memcpy(&header->src_addr, frame->src, sizeof(frame->src));
	memcpy(&header->dst_addr, frame->dst, sizeof(frame->dst));
	if (frame->fragment)
		memcpy(header + 1, &more, sizeof(more));
}

static void write_l4(const struct frame *frame, const void *l3, void *l4, uint32_t length)
{
	const rte_be16_t from = rte_cpu_to_be_16(frame->src_port),
			 to = rte_cpu_to_be_16(frame->dst_port);
	const bool tcp = protocol_of(frame) == IPPROTO_TCP;
	uint16_t sum;

	if (tcp)
		*(struct rte_tcp_hdr *)l4 = (struct rte_tcp_hdr){from, to, .data_off = 5 << 4,
								 .tcp_flags = frame->tcp_flags};
	else
		*(struct rte_udp_hdr *)l4 =
			(struct rte_udp_hdr){from, to, rte_cpu_to_be_16(length)};
	if (frame->fragment)
		return;
	sum = frame->v6 ? rte_ipv6_udptcp_cksum(l3, l4) : rte_ipv4_udptcp_cksum(l3, l4);
	memcpy(RTE_PTR_ADD(l4, tcp ? offsetof(struct rte_tcp_hdr, cksum)
				   : offsetof(struct rte_udp_hdr, dgram_cksum)),
	       &sum, sizeof(sum));
}

uint32_t frame_write(const struct frame *frame, uint8_t bytes[FRAME_MAX])
{
	const uint32_t length = frame->length != 0 ? frame->length : USUAL_LENGTH;
	uint8_t *l3 = bytes + frame_l2_length(frame), *l4 = l3 + frame_l3_length(frame),
		*end = bytes + length;

	/* Counted from the end, so that a tag more or less leaves the payload as it is. */
	for (uint32_t i = 0; i < length; i++)
		bytes[i] = (length - i) * 7 + frame->serial;
	if (frame_uses_ipoib())
		memcpy(end - sizeof(frame->serial), &frame->serial, sizeof(frame->serial));
	write_l2(frame, bytes);
	if (frame->arp)
		return length;
	if (frame->v6)
		write_ipv6(frame, (void *)l3, end - l3);
	else
		write_ipv4(frame, (void *)l3, end - l3);
	write_l4(frame, l3, l4, end - l4);
	return length;
}

struct rte_mbuf *frame_packet(const struct frame *frame, struct rte_mempool *pool, uint32_t segment)
{
	uint8_t bytes[FRAME_MAX] __rte_aligned(16);
	const uint32_t length = frame_write(frame, bytes);
	struct rte_mbuf *packet = NULL;

	for (uint32_t at = 0, part; packet == NULL || at < length; at += part) {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

		assert_non_null(mbuf);
		part = RTE_MIN(length - at, segment != 0 ? segment : rte_pktmbuf_tailroom(mbuf));
		memcpy(rte_pktmbuf_append(mbuf, part), bytes + at, part);
		if (packet == NULL)
			packet = mbuf;
		else
			assert_int_equal(rte_pktmbuf_chain(packet, mbuf), 0);
	}
	packet->l2_len = frame_l2_length(frame);
	packet->l3_len = frame_l3_length(frame);
	packet->l4_len = protocol_of(frame) == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr)
							   : sizeof(struct rte_udp_hdr);
	return packet;
}

uint32_t frame_serial(const struct rte_mbuf *packet)
{
	uint32_t serial;
	const uint32_t offset =
		frame_uses_ipoib() ? packet->pkt_len - sizeof(serial) : SERIAL_OFFSET;

	memmove(&serial, rte_pktmbuf_read(packet, offset, sizeof(serial), &serial), sizeof(serial));
	return serial;
}

void assert_frame(const struct rte_mbuf *packet, const struct frame *frame)
{
	uint8_t expected[FRAME_MAX] __rte_aligned(16), actual[FRAME_MAX];
	const uint32_t length = frame_write(frame, expected);
	const char *flaw = "";

	if (rte_mbuf_check(packet, 1, &flaw) != 0)
		fail_msg("the mbuf is broken: %s", flaw);
	assert_int_equal(packet->pkt_len, length);
	assert_memory_equal(rte_pktmbuf_read(packet, 0, length, actual), expected, length);
}

uint32_t frame_hash(const struct frame *frame, const uint8_t *key, unsigned int fields)
{
	const rte_be16_t ports[] = {rte_cpu_to_be_16(frame->src_port),
				    rte_cpu_to_be_16(frame->dst_port)};
	const void *parts[] = {frame->src, frame->dst, &ports[0], &ports[1]};
	uint32_t words[RTE_THASH_V6_L4_LEN] = {0}, key_words[10];
	size_t size = 0;

	for (size_t i = 0; i < RTE_DIM(parts); i++) {
		const size_t part = !(fields & 1u << i) ? 0 : i >= 2 ? 2 : frame->v6 ? 16 : 4;

		memcpy(RTE_PTR_ADD(words, size), parts[i], part);
		size += part;
	}
	for (size_t i = 0; i < RTE_DIM(words); i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	memcpy(key_words, key, sizeof(key_words));
	return rte_softrss(words, RTE_DIM(words), (const uint8_t *)key_words);
}
