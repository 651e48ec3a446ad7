/* SPDX-License-Identifier: BSD-3-Clause */
/* Inside a runner: the ports, set up through rte_eth_* alike for both drivers, and the model. */
#ifndef QPMD_BENCH_PORT_H
#define QPMD_BENCH_PORT_H

#include <rte_ethdev.h>

#include "runner.h"

struct bench {
	struct bench_case workload;
	struct setting setting;
	struct rte_mempool *pools[2];
	uint16_t ports;
	struct verbs_port *verbs; /* in place of the ports, for IPoIB's baseline */
	void *sidecar_worker;     /* if the sidecar's loop works the port */
	size_t pool_memory;
	uint64_t delivered, received;
	bool checks; /* this is the pass of check.h */

	/* What qpmd-sim offers in lockstep. */
	unsigned int (*step)(unsigned int frames);
	void (*flush)(void);
	int (*counter)(const char *name, uint64_t *value);
};

/* Ends the runner if `result` is negative. */
void require(int result, const char *what);

/* Starts EAL and makes the pools. */
void bench_prepare(struct bench *bench);
/* Probes, configures and starts the ports. */
void bench_open(struct bench *bench);
void bench_close(struct bench *bench);

uint64_t bench_counter(const struct bench *bench, const char *name);
size_t heap_in_use(void);
/* Steers IPv4 to queue 0: from one source address, or with a mark from any if that is 0. */
void add_rule(uint32_t source);
/* Spreads one VXLAN network over the first queues, by its inner headers. */
void add_tunnel_rule(uint32_t vni, uint16_t queue_count);
/* Spreads one UDP port, or else one IPv4 source, over two queues, with a key of its own. */
void add_rss_rule(uint16_t number, bool only_udp);

/* traffic.c: what the application does between the bursts. */
void traffic_make(const struct bench *bench, struct rte_mbuf **packets, uint16_t count);
/* Also frees them, if the case sends nothing. */
void traffic_process(const struct bench *bench, struct rte_mbuf **packets, uint16_t count);

#endif
