/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An overlay QP, in native mode: echoes UDP port 7000 over IPv4, while the kernel keeps the rest of
 * the netdev. A packet's sender is in its mbuf, so sending the mbuf returns it there.
 */
#include <rte_ip.h>
#include <rte_udp.h>

#include "example.h"

/* Swapping changes no checksum. */
static void turn_round(struct rte_mbuf *packet)
{
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod(packet, struct rte_ipv4_hdr *);
	struct rte_udp_hdr *udp = RTE_PTR_ADD(ip, rte_ipv4_hdr_len(ip));
	const rte_be32_t address = ip->src_addr;
	const rte_be16_t port = udp->src_port;

	ip->src_addr = ip->dst_addr;
	ip->dst_addr = address;
	udp->src_port = udp->dst_port;
	udp->dst_port = port;
}

int main(int argc, char **argv)
{
	const struct example example =
		example_start(argc, argv, &(struct qpmd_options){.ipoib_native = true});
	const struct qpmd_match match = {
		.value = {.ip_version = 4, .protocol = IPPROTO_UDP, .dst_port = 7000},
		.mask = {.ip_version = UINT8_MAX, .protocol = UINT8_MAX, .dst_port = UINT16_MAX},
	};
	struct qpmd_qp *qp = create_qp(&example, 0, &match);
	struct rte_mbuf *packets[BURST];
	struct qpmd_qp_attr attr;

	qpmd_query_qp(qp, &attr);
	printf("echoing as QP %#x\n", attr.link_qpn);
	fflush(stdout);
	for (const uint64_t deadline = example_deadline(&example);
	     rte_get_timer_cycles() < deadline;) {
		uint16_t count = qpmd_rx_burst(qpmd_qp_rxq(qp), packets, BURST), sent;

		for (uint16_t i = 0; i < count; i++)
			turn_round(packets[i]);
		sent = qpmd_tx_burst(qpmd_qp_txq(qp), packets, count);
		rte_pktmbuf_free_bulk(packets + sent, count - sent);
	}
	return example_finish(&example);
}
