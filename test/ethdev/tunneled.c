/* SPDX-License-Identifier: BSD-3-Clause */
#include "tunneled.h"

#include <rte_ip.h>
#include <rte_random.h>
#include <rte_tcp.h>
#include <rte_udp.h>

enum {
	UDP_SIZE = sizeof(struct rte_udp_hdr)
};

const struct tunnel tunnels[] = {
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
	/* ERSPAN, and twice NSH. */
	{RTE_MBUF_F_TX_TUNNEL_GRE,
	 RTE_ETH_TX_OFFLOAD_IP_TNL_TSO,
	 IPPROTO_GRE,
	 0,
	 true,
	 16,
	 {0x10, 0, 0x88, 0xbe, [8] = 0x10}},
	{RTE_MBUF_F_TX_TUNNEL_VXLAN_GPE,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 4790,
	 true,
	 16,
	 {0xc, 0, 0, 4, [9] = 2, 2, 3}},
	{RTE_MBUF_F_TX_TUNNEL_GENEVE,
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO,
	 IPPROTO_UDP,
	 6081,
	 true,
	 16,
	 {0, 0, 0x89, 0x4f, [9] = 2, 2, 3}},
};

void set_ip_length(uint8_t *ip, uint32_t size, uint16_t id_step)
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

void set_outer_lengths(struct image *image, const struct tunnel *tunnel, uint16_t id_step)
{
	set_ip_length(image->bytes + image->outer_l3, image->length - image->outer_l3, id_step);
	if (tunnel->protocol == IPPROTO_UDP)
		*(struct rte_udp_hdr *)(image->bytes + image->outer_l4) =
			(struct rte_udp_hdr){RTE_BE16(50000), rte_cpu_to_be_16(tunnel->port),
					     rte_cpu_to_be_16(image->length - image->outer_l4)};
}

void draw(struct image *image, const struct tunneled *from, uint16_t vlan)
{
	const struct tunnel *tunnel = from->tunnel;
	const uint8_t ip_in_ip = from->inner.v6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
	const uint32_t skipped = tunnel->has_ethernet ? 0 : RTE_ETHER_HDR_LEN;
	const struct frame outer = {.vlan = vlan,
				    .v6 = from->outer_v6,
				    .serial = from->inner.serial,
				    .protocol =
					    tunnel->protocol != 0 ? tunnel->protocol : ip_in_ip};
	uint8_t inner[FRAME_MAX] __rte_aligned(16);
	const uint32_t size = frame_write(&from->inner, inner) - skipped;
	uint32_t at;

	frame_write(&outer, image->bytes);
	image->outer_l3 = frame_l2_length(&outer);
	image->outer_l4 = image->outer_l3 + frame_l3_length(&outer);
	at = image->outer_l4 + (tunnel->protocol == IPPROTO_UDP ? UDP_SIZE : 0);
	memcpy(image->bytes + at, tunnel->header, tunnel->size);
	at += tunnel->size;
	memcpy(image->bytes + at, inner + skipped, size);
	image->length = at + size;
	image->inner_l3 = at + frame_l2_length(&from->inner) - skipped;
	image->inner_l4 = image->inner_l3 + frame_l3_length(&from->inner);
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

struct rte_mbuf *request(const struct tunneled *from, uint32_t segment)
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

void assert_image(const struct rte_mbuf *packet, const struct image *image)
{
	uint8_t bytes[FRAME_MAX];

	assert_int_equal(packet->pkt_len, image->length);
	assert_memory_equal(rte_pktmbuf_read(packet, 0, image->length, bytes), image->bytes,
			    image->length);
}

bool can_send(const struct tunnel *tunnel)
{
	return info.tx_offload_capa & tunnel->tso_offload;
}

struct tunneled random_among(size_t choices)
{
	struct tunneled result = {.outer_v6 = rte_rand_max(2), .inner = frame_random(0)};

	do
		result.tunnel = &tunnels[rte_rand_max(choices)];
	while (!can_send(result.tunnel));
	result.vlan = rte_rand_max(4) == 0 ? 1 + rte_rand_max(4000) : 0;
	result.inner.length = 80 + rte_rand_max(rte_rand_max(2) ? 40 : 1300);
	return result;
}

struct tunneled random_tunneled(void)
{
	return random_among(RTE_DIM(tunnels));
}

void misplace_headers(struct rte_mbuf *packet, unsigned int which, int change)
{
	packet->outer_l2_len += which == 0 ? change : 0;
	packet->outer_l3_len += which == 1 ? change : 0;
	packet->l2_len += which == 2 ? change : 0;
	packet->l3_len += which == 3 ? change : 0;
	packet->l4_len += which == 4 ? change : 0;
}
