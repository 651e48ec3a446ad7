/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet that the NIC has merged still has the headers of its first segment. The NIC merges only
 * TCP with good checksums, directly behind an IP header without options.
 */
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>

#include "datapath/rx/ring.h"

/* Sums of any width are congruent to the Internet checksum's, in either byte order. */
static __rte_always_inline uint64_t add_words(uint64_t sum, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, RTE_PTR_ADD(bytes, at), sizeof(word));
		sum += word;
	}
	return sum;
}

static __rte_always_inline rte_be16_t checksum_of(uint64_t sum)
{
	uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;

	half += half << 16 | half >> 16;
	return ~half >> 16;
}

/* Each of these two takes the size of the IP packet, and returns the sum of its addresses. */
static __rte_always_inline uint64_t correct_ipv4(struct rte_ipv4_hdr *ip, uint32_t size,
						 uint8_t ttl)
{
	const size_t before_addresses = offsetof(struct rte_ipv4_hdr, src_addr);
	const uint64_t addresses = add_words(0, &ip->src_addr, sizeof(*ip) - before_addresses);
	const struct rte_ipv4_hdr old = *ip;

	ip->total_length = rte_cpu_to_be_16(size);
	ip->time_to_live = ttl;
	/* From the fields, since a load that spans those two stores would have to wait for them. */
	ip->hdr_checksum = checksum_of(
		addresses + rte_cpu_to_be_16(old.version_ihl << 8 | old.type_of_service) +
		rte_cpu_to_be_16(size) + old.packet_id + old.fragment_offset +
		rte_cpu_to_be_16(ttl << 8 | IPPROTO_TCP));
	return addresses;
}

static __rte_always_inline uint64_t correct_ipv6(struct rte_ipv6_hdr *ip, uint32_t size,
						 uint8_t ttl)
{
	const size_t before_addresses = offsetof(struct rte_ipv6_hdr, src_addr);

	ip->payload_len = rte_cpu_to_be_16(size - sizeof(*ip));
	ip->hop_limits = ttl;
	return add_words(0, RTE_PTR_ADD(ip, before_addresses), sizeof(*ip) - before_addresses);
}

/* `size` is that of the TCP header and its payload. Returns that of the header. */
static __rte_always_inline uint32_t correct_tcp(struct rte_tcp_hdr *tcp, uint32_t size,
						uint64_t addresses, const struct cqe *cqe)
{
	const uint32_t header = (tcp->data_off >> 4) * sizeof(uint32_t);
	const bool has_ack = (rte_be_to_cpu_16(cqe->hdr_type_etc) & MLX5_CQE_RX_L4_TYPE) !=
			     MLX5_CQE_RX_TCP_PACKET;
	const uint8_t flags =
		tcp->tcp_flags | (has_ack ? RTE_TCP_ACK_FLAG : 0) |
		(cqe->lro_tcppsh_abort_dupack & MLX5_CQE_LRO_PUSH_MASK ? RTE_TCP_PSH_FLAG : 0);
	const rte_be32_t ack = has_ack ? cqe->lro_ack_seq_num : tcp->recv_ack;
	const rte_be16_t window = has_ack ? cqe->lro_tcp_win : tcp->rx_win;
	uint64_t sum = addresses + RTE_BE16(IPPROTO_TCP) + rte_cpu_to_be_16(size) + cqe->csum;

	sum = add_words(sum, tcp, offsetof(struct rte_tcp_hdr, recv_ack)) + ack +
	      rte_cpu_to_be_16(tcp->data_off << 8 | flags) + window + tcp->tcp_urp;
	if (header > sizeof(*tcp))
		sum = add_words(sum, tcp + 1, header - sizeof(*tcp));
	tcp->recv_ack = ack;
	tcp->tcp_flags = flags;
	tcp->rx_win = window;
	tcp->cksum = checksum_of(sum);
	return header;
}

static __rte_always_inline void finish(struct rte_mbuf *packet, const struct cqe *cqe)
{
	uint8_t *frame = rte_pktmbuf_mtod(packet, uint8_t *);
	const unaligned_uint16_t *type =
		RTE_PTR_ADD(frame, offsetof(struct rte_ether_hdr, ether_type));
	uint32_t size = packet->pkt_len - RTE_ETHER_HDR_LEN, ip_header;
	uint64_t addresses;
	void *ip;

	for (; unlikely(*type == RTE_BE16(RTE_ETHER_TYPE_VLAN) ||
			*type == RTE_BE16(RTE_ETHER_TYPE_QINQ));
	     size -= RTE_VLAN_HLEN)
		type = RTE_PTR_ADD(type, RTE_VLAN_HLEN);
	ip = RTE_PTR_ADD(type, sizeof(*type));
	if (*type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
		ip_header = sizeof(struct rte_ipv4_hdr);
		addresses = correct_ipv4(ip, size, cqe->lro_min_ttl);
	} else {
		ip_header = sizeof(struct rte_ipv6_hdr);
		addresses = correct_ipv6(ip, size, cqe->lro_min_ttl);
	}
	size -= ip_header;
	size -= correct_tcp(RTE_PTR_ADD(ip, ip_header), size, addresses, cqe);
	packet->ol_flags |= RTE_MBUF_F_RX_LRO;
	packet->tso_segsz = (size + cqe->lro_num_seg - 1) / cqe->lro_num_seg;
}

void rx_finish_lro(struct rte_mbuf **packets, size_t count, const struct cqe *cqes)
{
	/* The NIC has just written the headers, so they are far from the CPU. */
	for (size_t i = 0; i < count; i++)
		if (cqes[i].lro_num_seg > 1)
			rte_prefetch0(rte_pktmbuf_mtod(packets[i], void *));
	for (size_t i = 0; i < count; i++)
		if (cqes[i].lro_num_seg > 1)
			finish(packets[i], &cqes[i]);
}
