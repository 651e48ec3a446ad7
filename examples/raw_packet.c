/* SPDX-License-Identifier: BSD-3-Clause */
/* A raw-packet QP: broadcasts a greeting under an EtherType of its own, and prints those it hears.
 */
#include "example.h"

enum {
	EXPERIMENTAL_TYPE = 0x88b5
};

int main(int argc, char **argv)
{
	const struct example example = example_start(argc, argv, NULL);
	const struct qpmd_match match = {.value.ether_type = EXPERIMENTAL_TYPE,
					 .mask.ether_type = UINT16_MAX};
	struct qpmd_qp *qp = create_qp(&example, QPMD_QP_CREATE_BLOCK_MCAST_LB, &match);
	struct {
		struct rte_ether_hdr header;
		char text[46];
	} greeting = {{.dst_addr = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
		       .ether_type = RTE_BE16(EXPERIMENTAL_TYPE)},
		      "hello"};
	struct rte_mbuf *packet;
	struct qpmd_port port;

	check(qpmd_query_port(example.device, &port));
	greeting.header.src_addr = port.mac;
	send_frame(&example, qp, &greeting, sizeof(greeting));

	for (const uint64_t deadline = example_deadline(&example);
	     rte_get_timer_cycles() < deadline;)
		if (qpmd_rx_burst(qpmd_qp_rxq(qp), &packet, 1) == 1) {
			const struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, void *);

			printf("%u bytes from " RTE_ETHER_ADDR_PRT_FMT "\n", packet->pkt_len,
			       RTE_ETHER_ADDR_BYTES(&header->src_addr));
			rte_pktmbuf_free(packet);
		}
	return example_finish(&example);
}
