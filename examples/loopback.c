/* SPDX-License-Identifier: BSD-3-Clause */
/* Loopback blocking: two QPs listen to 239.1.1.1, each sends there once, and both say what they
 * heard. */
#include <rte_ip.h>

#include "example.h"

#define GROUP RTE_BE32(RTE_IPV4(239, 1, 1, 1))

enum {
	EXPERIMENTAL_PROTOCOL = 253
};

static const struct rte_ether_addr group_mac = {{0x01, 0x00, 0x5e, 1, 1, 1}};

static struct qpmd_match group_match(enum qpmd_qp_type type)
{
	if (type == QPMD_QPT_RAW_PACKET)
		return (struct qpmd_match){.value.dst_mac = group_mac,
					   .mask.dst_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}};
	return (struct qpmd_match){.value = {.ip_version = 4, .dst_ip.v4 = GROUP},
				   .mask = {.ip_version = UINT8_MAX, .dst_ip.v4 = UINT32_MAX}};
}

static void send_to_group(const struct example *example, struct qpmd_qp *qp)
{
	struct {
		struct rte_ether_hdr ether;
		struct rte_ipv4_hdr ip;
		uint8_t payload[26];
	} __rte_packed __rte_aligned(2) frame = {
		{group_mac, .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)},
		{.version_ihl = RTE_IPV4_VHL_DEF,
		 .total_length = RTE_BE16(sizeof(frame.ip) + sizeof(frame.payload)),
		 .time_to_live = 1,
		 .next_proto_id = EXPERIMENTAL_PROTOCOL,
		 .dst_addr = GROUP},
	};

	frame.ip.hdr_checksum = rte_ipv4_cksum(RTE_PTR_ADD(&frame, sizeof(frame.ether)));
	send_frame(example, qp, &frame, sizeof(frame));
}

static const char *verdict(struct qpmd_qp *qp)
{
	struct rte_mbuf *packets[BURST];
	const uint16_t count = qpmd_rx_burst(qpmd_qp_rxq(qp), packets, BURST);

	rte_pktmbuf_free_bulk(packets, count);
	return count != 0 ? "heard it" : "did not";
}

int main(int argc, char **argv)
{
	const struct example example = example_start(argc, argv, NULL);
	const struct qpmd_match match = group_match(example.type);
	struct qpmd_qp *qps[] = {create_qp(&example, QPMD_QP_CREATE_BLOCK_MCAST_LB, &match),
				 create_qp(&example, 0, &match)};

	for (int sender = 0; sender < 2; sender++) {
		send_to_group(&example, qps[sender]);
		rte_delay_us_sleep(example.seconds * US_PER_S / 2);
		printf("the %s QP sent: it %s, the other %s\n", sender == 0 ? "blocking" : "plain",
		       verdict(qps[sender]), verdict(qps[1 - sender]));
	}
	return example_finish(&example);
}
