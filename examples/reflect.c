/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libqpmd without ethdev: sends each frame for this port's MAC address back where it came from.
 * Every lcore has a QP of its own, and RCA shares the flows among them.
 *
 *   qpmd-reflect EAL-OPTIONS -- DEVICE SECONDS
 */
#include <inttypes.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_launch.h>

#include <qpmd.h>

enum {
	BURST = 32,
	RING = 1024,
	CACHE = 256
};

static struct qpmd_qp *workers[RTE_MAX_LCORE];
static uint64_t deadline;

static void check(int err)
{
	if (err != 0)
		rte_exit(EXIT_FAILURE, "%s\n", qpmd_last_error());
}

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

/* `mask` names what RESET to INIT takes besides the state and the port. */
static void bring_up(struct qpmd_qp *qp, struct qpmd_qp_attr attr, uint32_t mask)
{
	attr.port = 1;
	attr.state = QPMD_QPS_INIT;
	check(qpmd_modify_qp(qp, &attr, QPMD_QP_STATE | QPMD_QP_PORT | mask));
	attr.state = QPMD_QPS_RTR;
	check(qpmd_modify_qp(qp, &attr, QPMD_QP_STATE));
	attr.state = QPMD_QPS_RTS;
	check(qpmd_modify_qp(qp, &attr, QPMD_QP_STATE));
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
		bring_up(workers[i], (struct qpmd_qp_attr){0}, 0);
	qpmd_query_qp(workers[0], &first);
	return first.qpn;
}

static void steer_to_range(struct qpmd_device *device, uint32_t first, unsigned int count)
{
	const struct qpmd_qp_init init = {.type = QPMD_QPT_RAW_PACKET, .flags = QPMD_QP_CREATE_RCA};
	struct qpmd_match match = {0};
	struct qpmd_target target;
	struct qpmd_qp *parent;
	struct qpmd_flow *flow;
	struct qpmd_port port;

	check(qpmd_create_qp(device, &init, &parent));
	bring_up(parent, (struct qpmd_qp_attr){.rca = {first, count, first}}, QPMD_QP_RCA);
	check(qpmd_query_port(device, &port));
	match.value.dst_mac = port.mac;
	memset(&match.mask.dst_mac, 0xff, sizeof(match.mask.dst_mac));
	target = qpmd_qp_target(parent);
	check(qpmd_create_flow(device, &match, &target, &flow));
}

int main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	const unsigned int count = rte_lcore_count();
	const double seconds = used >= 0 && argc == used + 3 ? strtod(argv[used + 2], NULL) : 0;
	struct qpmd_device *device;
	struct rte_mempool *pool;

	if (!(seconds > 0))
		rte_exit(EXIT_FAILURE, "usage: qpmd-reflect EAL-OPTIONS -- DEVICE SECONDS\n");
	pool = rte_pktmbuf_pool_create("packets", (count + 1) * 3 * RING, CACHE, 0,
				       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	if (pool == NULL)
		rte_exit(EXIT_FAILURE, "no memory for packets: give EAL more (-m, or hugepages)\n");
	check(qpmd_open(argv[used + 1], NULL, &device));
	steer_to_range(device, create_workers(device, pool, count), count);
	check(qpmd_set_link(device, true));

	deadline = rte_get_timer_cycles() + (uint64_t)(seconds * rte_get_timer_hz());
	rte_eal_mp_remote_launch(reflect, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();

	for (unsigned int i = 0; i < count; i++) {
		struct qpmd_queue_info rx, tx;

		qpmd_query_rxq(qpmd_qp_rxq(workers[i]), &rx);
		qpmd_query_txq(qpmd_qp_txq(workers[i]), &tx);
		printf("worker %u: %" PRIu64 " received, %" PRIu64 " sent\n", i, rx.stats.packets,
		       tx.stats.packets);
	}
	qpmd_close(device);
	rte_mempool_free(pool);
	return rte_eal_cleanup();
}
