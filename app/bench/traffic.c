/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's share of the work, which is not timed. */
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "check.h"

enum {
	MSS = 1448,
	MSS_STEP = 20,
	OUTER_HEADERS = RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + RTE_ETHER_VXLAN_HLEN,
	FIRST_SEGMENT = 128
};

struct headers {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_tcp_hdr tcp;
} __attribute__((packed, aligned(2)));

static void ask_for_offloads(unsigned int features, struct rte_mbuf *packet)
{
	const bool v6 = RTE_ETH_IS_IPV6_HDR(packet->packet_type);
	const bool udp = (packet->packet_type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP;

	if (features & (CHECKSUMS | TSO)) {
		packet->ol_flags |=
			v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
		packet->ol_flags |= udp ? RTE_MBUF_F_TX_UDP_CKSUM : RTE_MBUF_F_TX_TCP_CKSUM;
		packet->tx_offload = rte_mbuf_tx_offload(RTE_ETHER_HDR_LEN,
							 v6 ? sizeof(struct rte_ipv6_hdr)
							    : sizeof(struct rte_ipv4_hdr),
							 sizeof(struct rte_tcp_hdr), MSS, 0, 0, 0);
	}
	if (features & TUNNEL && features & (CHECKSUMS | TSO)) {
		packet->ol_flags |= RTE_MBUF_F_TX_TUNNEL_VXLAN | RTE_MBUF_F_TX_OUTER_IPV4 |
				    RTE_MBUF_F_TX_OUTER_IP_CKSUM;
		packet->tx_offload = rte_mbuf_tx_offload(
			VXLAN_OVERHEAD, sizeof(struct rte_ipv4_hdr), sizeof(struct rte_tcp_hdr),
			MSS - OUTER_HEADERS, sizeof(struct rte_ipv4_hdr), RTE_ETHER_HDR_LEN, 0);
	}
	if (features & TSO)
		packet->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
	if (features & VLAN) {
		packet->ol_flags |= RTE_MBUF_F_TX_VLAN;
		packet->vlan_tci = CASE_VLAN;
	}
}

static struct rte_mbuf *take(struct rte_mempool *pool, uint16_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	require(mbuf != NULL ? 0 : -ENOMEM, "allocate a packet");
	rte_pktmbuf_append(mbuf, length);
	return mbuf;
}

static struct headers headers_of(uint16_t length, uint8_t protocol)
{
	return (struct headers){
		.ether = {.dst_addr = {{2, 0, 0, 0, 0, 9}},
			  .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)},
		.ip = {.version_ihl = RTE_IPV4_VHL_DEF,
		       .total_length = rte_cpu_to_be_16(length - RTE_ETHER_HDR_LEN),
		       .next_proto_id = protocol},
		.tcp = {.data_off = sizeof(struct rte_tcp_hdr) / 4 << 4},
	};
}

/* Returns their size. */
static size_t write_headers(uint8_t *to, uint16_t length, bool tunnel)
{
	const size_t outer = tunnel ? OUTER_HEADERS : 0, l4 = offsetof(struct headers, tcp);
	const struct headers inner = headers_of(length - outer, IPPROTO_TCP),
			     tunnel_ip = headers_of(length, IPPROTO_UDP);
	const struct {
		struct rte_udp_hdr udp;
		uint8_t vxlan[sizeof(struct rte_vxlan_hdr)];
	} tunnel_l4 = {{0, RTE_BE16(RTE_VXLAN_DEFAULT_PORT), rte_cpu_to_be_16(length - l4)}};

	memcpy(to, &tunnel_ip, l4);
	memcpy(to + l4, &tunnel_l4, sizeof(tunnel_l4));
	memcpy(to + outer, &inner, sizeof(inner));
	return outer + sizeof(inner);
}

void traffic_make(const struct bench *bench, struct rte_mbuf **packets, uint16_t count)
{
	const unsigned int features = bench->workload.features;
	const uint16_t lengths[] = {bench->workload.size - RTE_ETHER_CRC_LEN, FIRST_SEGMENT};
	uint8_t headers[RTE_DIM(lengths)][OUTER_HEADERS + sizeof(struct headers)];
	const size_t size = write_headers(headers[0], lengths[0], features & TUNNEL);

	write_headers(headers[1], lengths[1], features & TUNNEL);
	for (uint16_t i = 0; i < count; i++) {
		const bool is_short = features & SHORT_BETWEEN && i % 2 != 0,
			   chain = features & CHAINS && !(features & MIXED_TSO && i % 3 == 0);
		const uint16_t length = lengths[is_short], first = chain ? FIRST_SEGMENT : length;

		packets[i] = take(bench->pools[i % 2], first);
		memcpy(rte_pktmbuf_mtod(packets[i], void *), headers[is_short], size);
		if (first < length)
			rte_pktmbuf_chain(packets[i], take(bench->pools[0], length - first));
		ask_for_offloads(features, packets[i]);
		if (is_short)
			packets[i]->ol_flags &= ~(RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN);
		if (features & MIXED_TSO)
			packets[i]->tso_segsz -= i % 5 * MSS_STEP;
		if (bench->checks)
			check_sending(bench, packets[i]);
	}
}

static void rewrite(const struct bench_case *workload, struct rte_mbuf *packet)
{
	struct headers *headers = rte_pktmbuf_mtod(packet, struct headers *);
	struct rte_ether_addr source;

	if (workload->work != WORK_FORWARD) {
		source = headers->ether.src_addr;
		headers->ether.src_addr = headers->ether.dst_addr;
		headers->ether.dst_addr = source;
	}
	if (workload->work == WORK_ROUTE) {
		headers->ip.time_to_live--;
		headers->ip.hdr_checksum++;
	}
	ask_for_offloads(workload->features, packet);
}

void traffic_process(const struct bench *bench, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; bench->checks && i < count; i++)
		check_received(bench, packets[i]);
	if (bench->workload.work == WORK_RECEIVE) {
		rte_pktmbuf_free_bulk(packets, count);
		return;
	}
	for (uint16_t i = 0; i < count; i++)
		rewrite(&bench->workload, packets[i]);
	for (uint16_t i = 0; bench->checks && i < count; i++)
		check_sending(bench, packets[i]);
}
