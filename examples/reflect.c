/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RCA: sends each frame for this port's MAC address back where it came from. Every lcore has a
 * raw-packet QP of its own, and an RCA QP shares the flows among them.
 */
#include <inttypes.h>

#include <rte_launch.h>

#include "example.h"

static struct qpmd_qp *workers[RTE_MAX_LCORE];
static uint64_t deadline;

static int reflect(void *unused __rte_unused)
{
	struct qpmd_qp *qp = workers[rte_lcore_index(rte_lcore_id())];
	struct qpmd_rxq *rxq = qpmd_qp_rxq(qp);
	struct qpmd_txq *txq = qpmd_qp_txq(qp);
	struct rte_mbuf *packets[BURST];

	while (rte_get_timer_cycles() < deadline) {
		uint16_t count = qpmd_rx_burst(rxq, packets, BURST), sent;

		for (uint16_t i = 0; i < count; i++) {
			struct rte_ether_hdr *header =
				rte_pktmbuf_mtod(packets[i], struct rte_ether_hdr *);

			*header = (struct rte_ether_hdr){header->src_addr, header->dst_addr,
							 header->ether_type};
		}
		sent = qpmd_tx_burst(txq, packets, count);
		rte_pktmbuf_free_bulk(packets + sent, count - sent);
	}
	return 0;
}

/* Returns the first worker's QP number. */
static uint32_t create_workers(struct qpmd_device *device, struct rte_mempool *pool,
			       unsigned int count)
{
	static struct qpmd_qp_init inits[RTE_MAX_LCORE];
	struct qpmd_qp_attr first;

	for (unsigned int i = 0; i < count; i++)
		inits[i] = (struct qpmd_qp_init){
			.type = QPMD_QPT_RAW_PACKET,
			.rx = {.pool = pool, .descriptors = RING, .scatter = true},
			.tx = {.descriptors = RING, .fast_free = true},
		};
	check(qpmd_create_qp_range(device, inits, count, rte_align32pow2(count), workers));
	for (unsigned int i = 0; i < count; i++)
		bring_up(workers[i], NULL);
	qpmd_query_qp(workers[0], &first);
	return first.qpn;
}

static void steer_to_range(const struct example *example, uint32_t first, unsigned int count)
{
	const struct qpmd_qp_init init = {.type = QPMD_QPT_RAW_PACKET, .flags = QPMD_QP_CREATE_RCA};
	struct qpmd_match match = {0};
	struct qpmd_qp *parent;
	struct qpmd_port port;

	check(qpmd_create_qp(example->device, &init, &parent));
	bring_up(parent, &(struct qpmd_rca){first, count, first});
	check(qpmd_query_port(example->device, &port));
	match.value.dst_mac = port.mac;
	memset(&match.mask.dst_mac, 0xff, sizeof(match.mask.dst_mac));
	steer(example, &match, parent);
}

int main(int argc, char **argv)
{
	const struct example example = example_start(argc, argv, NULL);
	const unsigned int count = rte_lcore_count();

	steer_to_range(&example, create_workers(example.device, example.pool, count), count);
	deadline = example_deadline(&example);
	rte_eal_mp_remote_launch(reflect, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();

	for (unsigned int i = 0; i < count; i++) {
		struct qpmd_queue_info rx, tx;

		qpmd_query_rxq(qpmd_qp_rxq(workers[i]), &rx);
		qpmd_query_txq(qpmd_qp_txq(workers[i]), &tx);
		printf("worker %u: %" PRIu64 " received, %" PRIu64 " sent\n", i, rx.stats.packets,
		       tx.stats.packets);
	}
	return example_finish(&example);
}
