/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: lockstep EAL-OPTIONS... -- QUEUES PARTS
 * Forwards on port 0 in lockstep, sending each burst in PARTS calls that take turns on QUEUES Tx
 * queues. Prints the firmware's major version and what the model has counted meanwhile.
 */
#include <dlfcn.h>
#include <rte_ethdev.h>
#include <stdlib.h>

enum {
	BURST = 32,
	ROUNDS = 1000,
	RING = 1024,
	MBUFS = 4095,
	MAX_STEPS = 100 /* for a burst; only an unkind model needs more than one */
};

static unsigned (*step)(unsigned);
static void (*flush)(void);
static unsigned steps;

static void start_port(int queues)
{
	struct rte_mempool *pool =
		rte_pktmbuf_pool_create("pool", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);

	if (!pool || rte_eth_dev_configure(0, 1, queues, &(struct rte_eth_conf){0}) ||
	    rte_eth_rx_queue_setup(0, 0, RING, 0, NULL, pool))
		rte_exit(1, "cannot configure the port\n");
	for (int queue = 0; queue < queues; queue++)
		if (rte_eth_tx_queue_setup(0, queue, RING, 0, NULL))
			rte_exit(1, "cannot set up a Tx queue\n");
	if (rte_eth_promiscuous_enable(0) || rte_eth_dev_start(0))
		rte_exit(1, "cannot start the port\n");
}

/* It always asks for a whole burst, since net_mlx5's vector path gives nothing to a short call. */
static void receive(struct rte_mbuf *mbufs[2 * BURST])
{
	for (unsigned tries = 0, delivered = 0, received = 0; received < BURST; tries++, steps++) {
		if (tries == MAX_STEPS)
			rte_exit(1, "%d steps did not give a burst\n", MAX_STEPS);
		delivered += step(BURST - delivered);
		flush();
		received += rte_eth_rx_burst(0, 0, mbufs + received, BURST);
	}
}

/* Returns the number of frames whose first byte had been written. */
static unsigned forward(int queues, int parts)
{
	struct rte_mbuf *mbufs[2 * BURST];
	unsigned written = 0;

	receive(mbufs);
	for (int i = 0; i < BURST; i++)
		written += *rte_pktmbuf_mtod(mbufs[i], uint8_t *) != 0;
	for (int part = 0; part < parts; part++)
		rte_eth_tx_burst(0, part % queues, &mbufs[part * BURST / parts], BURST / parts);
	return written;
}

int main(int argc, char **argv)
{
	static const char *const names[] = {"rx_packets",  "rx_compressed", "tx_packets",
					    "doorbells",   "pcie_bytes",    "pcie_reads",
					    "pcie_writes", "pcie_up_bytes", "pcie_down_bytes"};
	int (*counter)(const char *, uint64_t *) = dlsym(RTLD_DEFAULT, "qpmd_sim_counter");
	unsigned written = 0;
	uint64_t before[RTE_DIM(names)] = {0}, value;
	char firmware[RTE_ETH_NAME_MAX_LEN];
	int queues = (int)strtol(argv[RTE_MAX(argc - 2, 0)], NULL, 10);
	int parts = (int)strtol(argv[argc - 1], NULL, 10);

	step = dlsym(RTLD_DEFAULT, "qpmd_sim_step");
	flush = dlsym(RTLD_DEFAULT, "qpmd_sim_flush");
	if (!step || !counter || !flush || queues < 1 || parts < 1 || rte_eal_init(argc, argv) < 0)
		rte_exit(1, "cannot start\n");
	start_port(queues);
	for (size_t i = 0; i < RTE_DIM(names); i++)
		counter(names[i], &before[i]);
	for (int round = 0; round < ROUNDS; round++)
		written += forward(queues, parts);
	for (int i = 0; i < MAX_STEPS; i++)
		step(0);
	if (!rte_eth_dev_fw_version_get(0, firmware, sizeof(firmware)))
		printf("firmware=%ld\n", strtol(firmware, NULL, 10));
	printf("written=%u\nsteps=%u\n", written, steps);
	for (size_t i = 0; i < RTE_DIM(names) && !counter(names[i], &value); i++)
		printf("%s=%lu\n", names[i], value - before[i]);
	return rte_eth_dev_stop(0) || rte_eth_dev_close(0) ||
	       counter("no_such_counter", &value) != -ENOENT;
}
