/* SPDX-License-Identifier: BSD-3-Clause */
#include "sidecar.h"

#include <err.h>
#include <stdlib.h>

#include <rte_eth_ring.h>

#include "ipoib/control/flow_rules.h"
#include "ipoib/error.h"
#include "ipoib/forward/fast_path.h"
#include "ipoib/forward/neighbours.h"

enum {
	GENERATED_PORT = 7000
};

static struct rte_ring *to_application, *from_application;
static struct port_config config;

static uint16_t open_peer(const struct bench *bench)
{
	const unsigned int size = bench->workload.ring, flags = RING_F_SP_ENQ | RING_F_SC_DEQ;
	int port;

	to_application = rte_ring_create("to", size, SOCKET_ID_ANY, flags);
	from_application = rte_ring_create("from", size, SOCKET_ID_ANY, flags);
	port = rte_eth_from_rings("peer", &from_application, 1, &to_application, 1, 0);
	require(port >= 0 ? 0 : -rte_errno, "make the peer");
	require(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}), "configure the peer");
	require(rte_eth_rx_queue_setup(port, 0, size, 0, NULL, config.pool), "set up the peer");
	require(rte_eth_tx_queue_setup(port, 0, size, 0, NULL), "set up the peer");
	require(rte_eth_dev_start(port), "start the peer");
	return port;
}

/* The generator's port is claimed last. */
static void claim(unsigned int count)
{
	static struct claim_list claims;
	char text[16];

	while (count-- != 0) {
		snprintf(text, sizeof(text), "udp:%u", GENERATED_PORT + count);
		exit_unless(claim_list_add(&claims, text));
	}
	for (unsigned int i = 0; i < claims.count; i++)
		exit_unless(flow_rules_install(&config, &claims.at[i]));
}

void *sidecar_open(const struct bench *bench)
{
	struct neighbour_update host = {.mac = {{6, 0, 0, 0, 0, 1}}, .side = PEER, .create = true};

	config = (struct port_config){.mtu = {RTE_ETHER_MTU, RTE_ETHER_MTU},
				      .queues = 1,
				      .has_flow_counters = true,
				      .resolves_neighbours = true,
				      .pool = bench->pools[0]};
	config.port[PEER] = open_peer(bench);
	require(rte_eth_macaddr_get(config.port[FABRIC], &config.own_mac), "read the MAC address");
	exit_unless(workers_create(&config) && address_parse("192.0.2.1", &host.address));
	neighbours_learn(config.workers[0], &host);
	claim(bench->workload.claims);
	return config.workers[0];
}

void sidecar_close(void)
{
	const struct worker_counters *counters = &config.workers[0]->counters;

	if (counters->packets[FABRIC] != counters->packets[PEER])
		errx(EXIT_FAILURE, "the sidecar lost packets");
	workers_destroy(&config);
}

uint16_t sidecar_receive(void *worker, struct rte_mbuf **packets __rte_unused,
			 uint16_t count __rte_unused)
{
	return forward_from_fabric(worker);
}

uint16_t sidecar_send(void *worker, struct rte_mbuf **packets __rte_unused,
		      uint16_t count __rte_unused)
{
	return forward_from_peer(worker);
}

void sidecar_process(const struct bench *bench)
{
	struct rte_mbuf *packets[BURST];
	const unsigned int count =
		rte_ring_dequeue_burst(to_application, (void **)packets, BURST, NULL);

	traffic_process(bench, packets, count);
	rte_ring_enqueue_burst(from_application, (void **)packets, count, NULL);
}
