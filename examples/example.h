/* SPDX-License-Identifier: BSD-3-Clause */
/* What the examples have in common. Each is run as PROGRAM EAL-OPTIONS -- DEVICE SECONDS. */
#ifndef QPMD_EXAMPLE_H
#define QPMD_EXAMPLE_H

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_lcore.h>

#include <qpmd.h>

enum {
	BURST = 32,
	RING = 1024,
	CACHE = 256
};

struct example {
	struct qpmd_device *device;
	struct rte_mempool *pool;
	enum qpmd_qp_type type; /* the one that suits the port */
	double seconds;
};

static inline void check(int err)
{
	if (err < 0)
		rte_exit(EXIT_FAILURE, "%s\n", qpmd_last_error());
}

static inline struct example example_start(int argc, char **argv,
					   const struct qpmd_options *options)
{
	const int used = rte_eal_init(argc, argv);
	struct example example = {
		.seconds = used >= 0 && argc == used + 3 ? strtod(argv[used + 2], NULL) : 0};

	if (!(example.seconds > 0))
		rte_exit(EXIT_FAILURE, "usage: %s EAL-OPTIONS -- DEVICE SECONDS\n", argv[0]);
	example.pool = rte_pktmbuf_pool_create("packets", (rte_lcore_count() + 1) * 3 * RING, CACHE,
					       0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	if (example.pool == NULL)
		rte_exit(EXIT_FAILURE, "no memory for packets: give EAL more (-m, or hugepages)\n");
	check(qpmd_open(argv[used + 1], options, &example.device));
	check(qpmd_set_link(example.device, true));
	example.type = qpmd_query_device(example.device)->flags & QPMD_CAP_INFINIBAND
			       ? QPMD_QPT_OVERLAY
			       : QPMD_QPT_RAW_PACKET;
	return example;
}

static inline uint64_t example_deadline(const struct example *example)
{
	return rte_get_timer_cycles() + (uint64_t)(example->seconds * rte_get_timer_hz());
}

/* Closing the device destroys its QPs and flows. */
static inline int example_finish(const struct example *example)
{
	qpmd_close(example->device);
	rte_mempool_free(example->pool);
	return rte_eal_cleanup();
}

/* From RESET to RTS. `rca` is NULL unless it is an RCA QP. */
static inline void bring_up(struct qpmd_qp *qp, const struct qpmd_rca *rca)
{
	struct qpmd_qp_attr attr = {.state = QPMD_QPS_INIT, .port = 1};

	if (rca != NULL)
		attr.rca = *rca;
	check(qpmd_modify_qp(qp, &attr,
			     QPMD_QP_STATE | QPMD_QP_PORT | (rca != NULL ? QPMD_QP_RCA : 0)));
	attr.state = QPMD_QPS_RTR;
	check(qpmd_modify_qp(qp, &attr, QPMD_QP_STATE));
	attr.state = QPMD_QPS_RTS;
	check(qpmd_modify_qp(qp, &attr, QPMD_QP_STATE));
}

static inline void steer(const struct example *example, const struct qpmd_match *match,
			 const struct qpmd_qp *qp)
{
	const struct qpmd_target target = qpmd_qp_target(qp);
	struct qpmd_flow *flow;

	check(qpmd_create_flow(example->device, match, &target, &flow));
}

/* A QP with both halves, ready to send, that receives what `match` takes. */
static inline struct qpmd_qp *create_qp(const struct example *example, uint32_t flags,
					const struct qpmd_match *match)
{
	const struct qpmd_qp_init init = {
		example->type, flags,
		.rx = {.pool = example->pool, .descriptors = RING, .scatter = true},
		.tx = {.descriptors = RING}};
	struct qpmd_qp *qp;

	check(qpmd_create_qp(example->device, &init, &qp));
	bring_up(qp, NULL);
	steer(example, match, qp);
	return qp;
}

static inline void send_frame(const struct example *example, struct qpmd_qp *qp, const void *frame,
			      uint16_t size)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(example->pool);

	if (packet == NULL)
		rte_exit(EXIT_FAILURE, "the pool is empty\n");
	memcpy(rte_pktmbuf_append(packet, size), frame, size);
	if (qpmd_tx_burst(qpmd_qp_txq(qp), &packet, 1) == 0)
		rte_pktmbuf_free(packet);
}

#endif
