/* SPDX-License-Identifier: BSD-3-Clause */
#include "port.h"

#include <dlfcn.h>
#include <err.h>
#include <sched.h>
#include <stdlib.h>

#include <rte_flow.h>
#include <rte_malloc.h>

#include "dpdk_compat.h"
#include "setup.h"
#include "sidecar.h"
#include "verbs.h"

enum {
	CACHE = 512,
	SPARE_MBUFS = 2048,
	JUMBO_BUFFER = 9216 + RTE_PKTMBUF_HEADROOM
};

#define RSS_TYPES (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

void require(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", what, rte_strerror(-result));
}

size_t heap_in_use(void)
{
	struct rte_malloc_socket_stats stats;

	require(rte_malloc_get_socket_stats(rte_socket_id(), &stats), "read the heap's size");
	return stats.heap_allocsz_bytes;
}

uint64_t bench_counter(const struct bench *bench, const char *name)
{
	uint64_t value;

	require(bench->counter(name, &value), "read a counter of the model");
	return value;
}

/* Without hugepages a pool would give each mbuf a page, and all of them one set of the L1 cache. */
static struct rte_mempool *create_pool(const struct bench_case *workload, const char *name,
				       unsigned int count)
{
	const bool jumbo = workload->size * case_segments(workload) > RTE_ETHER_MAX_LEN &&
			   !(workload->features & CHAINS);
	struct rte_pktmbuf_pool_private shape = {
		.mbuf_data_room_size = jumbo ? JUMBO_BUFFER : RTE_MBUF_DEFAULT_BUF_SIZE};
	struct rte_mempool *pool = rte_mempool_create(
		name, count, sizeof(struct rte_mbuf) + shape.mbuf_data_room_size,
		workload->features & NO_CACHE ? 0 : CACHE, sizeof(shape), rte_pktmbuf_pool_init,
		&shape, rte_pktmbuf_init, NULL, rte_socket_id(), RTE_MEMPOOL_F_NO_IOVA_CONTIG);

	if (pool == NULL)
		errx(EXIT_FAILURE, "cannot create a pool: %s", rte_strerror(rte_errno));
	pool->flags &= ~RTE_MEMPOOL_F_NON_IO; /* or net_mlx5 would not use it */
	if (STAILQ_FIRST(&pool->mem_list)->len < (size_t)count * pool->elt_size)
		errx(EXIT_FAILURE, "the pool's mbufs are not packed together");
	return pool;
}

static int last_cpu(void)
{
	int cpu = CPU_SETSIZE - 1;
	cpu_set_t allowed;

	require(sched_getaffinity(0, sizeof(allowed), &allowed), "find a CPU");
	while (!CPU_ISSET(cpu, &allowed))
		cpu--;
	return cpu;
}

void bench_prepare(struct bench *bench)
{
	const struct bench_case *workload = &bench->workload;
	const bool huge = getenv(HUGEPAGES_VARIABLE) != NULL;
	char lcores[32];
	char *args[] = {lcores, huge ? "--in-memory" : "--no-huge", huge ? "-m32" : "-m256",
			"--no-shconf", "--no-telemetry"};
	unsigned int mbufs;

	bench->step = dlsym(RTLD_DEFAULT, "qpmd_sim_step");
	bench->flush = dlsym(RTLD_DEFAULT, "qpmd_sim_flush");
	bench->counter = dlsym(RTLD_DEFAULT, "qpmd_sim_counter");
	if (bench->step == NULL || bench->flush == NULL || bench->counter == NULL)
		errx(EXIT_FAILURE,
		     "a runner needs `qpmd-sim --lockstep`: use `qpmd-bench compare`");
	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", last_cpu());
	require(setup_eal(args, RTE_DIM(args), false) ? 0 : -rte_errno, "start EAL");

	bench->ports = workload->work == WORK_ROUTE ? 2 : 1;
	mbufs = 2 * workload->ring * workload->queues * bench->ports + 2 * SPARE_MBUFS;
	bench->pool_memory = heap_in_use();
	bench->pools[0] = bench->pools[1] = create_pool(workload, "first", mbufs);
	if (workload->features & TWO_POOLS)
		bench->pools[1] = create_pool(workload, "second", mbufs);
	bench->pool_memory = heap_in_use() - bench->pool_memory;
}

static uint64_t if_any(const struct bench_case *workload, unsigned int features, uint64_t offloads)
{
	return workload->features & features ? offloads : 0;
}

static struct rte_eth_conf configuration(const struct bench_case *workload)
{
	const uint64_t checksums = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
				   RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	struct rte_eth_conf conf = {
		.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.rxmode.mtu = workload->size > RTE_ETHER_MAX_LEN && !(workload->features & TSO)
				      ? workload->size
				      : RTE_ETHER_MTU,
		.rxmode.max_lro_pkt_size =
			if_any(workload, LRO, JUMBO_BUFFER - RTE_PKTMBUF_HEADROOM),
		.rx_adv_conf.rss_conf.rss_hf = RSS_TYPES,
	};

	conf.rxmode.offloads = if_any(workload, CHECKSUMS, RTE_ETH_RX_OFFLOAD_CHECKSUM) |
			       if_any(workload, VLAN, RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
			       if_any(workload, TIMESTAMPS, RTE_ETH_RX_OFFLOAD_TIMESTAMP) |
			       if_any(workload, KEEP_CRC, RTE_ETH_RX_OFFLOAD_KEEP_CRC) |
			       if_any(workload, LRO, RTE_ETH_RX_OFFLOAD_TCP_LRO) |
			       if_any(workload, CHAINS, RTE_ETH_RX_OFFLOAD_SCATTER);
	conf.txmode.offloads = if_any(workload, CHECKSUMS | TSO, checksums) |
			       if_any(workload, VLAN, RTE_ETH_TX_OFFLOAD_VLAN_INSERT) |
			       if_any(workload, TSO, RTE_ETH_TX_OFFLOAD_TCP_TSO) |
			       if_any(workload, CHAINS, RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
	if (workload->features & TUNNEL)
		conf.txmode.offloads |=
			if_any(workload, CHECKSUMS | TSO, RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM) |
			if_any(workload, TSO, RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO);
	/*
	 * net_mlx5 ignores fast free beside a striding RQ, whose mbufs may have external buffers.
	 */
	if (!(workload->features & (NO_FAST_FREE | TWO_POOLS | CHAINS | STRIDING)))
		conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	return conf;
}

static void create_rule(const struct rte_flow_item *pattern, const struct rte_flow_action *actions)
{
	struct rte_flow_error error = {0};

	if (rte_flow_create(0, &(struct rte_flow_attr){.ingress = 1}, pattern, actions, &error) ==
	    NULL)
		errx(EXIT_FAILURE, "cannot create a flow rule: %s", error.message);
}

void add_tunnel_rule(uint32_t vni, uint16_t queue_count)
{
	const rte_be32_t header[] = {0, rte_cpu_to_be_32(vni << 8)};
	uint16_t queues[queue_count];
	const struct rte_flow_item pattern[] = {
		{RTE_FLOW_ITEM_TYPE_ETH}, {RTE_FLOW_ITEM_TYPE_IPV4},
		{RTE_FLOW_ITEM_TYPE_UDP}, {RTE_FLOW_ITEM_TYPE_VXLAN, header},
		{RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_RSS, &(struct rte_flow_action_rss){.level = 2,
									 .types = RSS_TYPES,
									 .queue_num = queue_count,
									 .queue = queues}},
		{RTE_FLOW_ACTION_TYPE_END},
	};

	for (uint16_t i = 0; i < queue_count; i++)
		queues[i] = i;
	create_rule(pattern, actions);
}

void add_rss_rule(uint16_t number, bool only_udp)
{
	const struct rte_flow_item_ipv4 ip = {.hdr.src_addr = rte_cpu_to_be_32(number)};
	const struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(number)};
	const uint8_t key[40] = {1, number >> 8, number};
	const struct rte_flow_item pattern[] = {
		{RTE_FLOW_ITEM_TYPE_ETH},
		{RTE_FLOW_ITEM_TYPE_IPV4, only_udp ? NULL : &ip},
		{only_udp ? RTE_FLOW_ITEM_TYPE_UDP : RTE_FLOW_ITEM_TYPE_VOID, &udp},
		{RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_RSS,
		 &(struct rte_flow_action_rss){.types = RSS_TYPES,
					       .key_len = sizeof(key),
					       .key = key,
					       .queue_num = 2,
					       .queue = (uint16_t[]){0, 1}}},
		{RTE_FLOW_ACTION_TYPE_END},
	};

	create_rule(pattern, actions);
}

void add_rule(uint32_t source)
{
	const struct rte_flow_item_ipv4 from = {.hdr.src_addr = rte_cpu_to_be_32(source)};
	const struct rte_flow_item_ipv4 whole = {.hdr.src_addr = UINT32_MAX};
	const struct rte_flow_item pattern[] = {
		{RTE_FLOW_ITEM_TYPE_ETH},
		{RTE_FLOW_ITEM_TYPE_IPV4, source != 0 ? &from : NULL, NULL,
		 source != 0 ? &whole : NULL},
		{RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action actions[] = {
		{source != 0 ? RTE_FLOW_ACTION_TYPE_VOID : RTE_FLOW_ACTION_TYPE_MARK,
		 &(struct rte_flow_action_mark){CASE_MARK}},
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){0}},
		{RTE_FLOW_ACTION_TYPE_END},
	};

	create_rule(pattern, actions);
}

static const char *ipoib_devargs(const struct bench_case *workload)
{
	if (!(workload->features & IPOIB) || workload->claims != 0)
		return "";
	return workload->work == WORK_MAC_SWAP ? ",claim=udp:7000"
					       : ",claim=udp:7000,ipoib_native=1";
}

static void open_port(const struct bench *bench, uint16_t port)
{
	const struct bench_case *workload = &bench->workload;
	const struct rte_eth_conf conf = configuration(workload);
	char device[256];

	if (bench->setting.stock)
		snprintf(device, sizeof(device), "0000:00:1%u.0%s", port, bench->setting.devargs);
	else
		snprintf(device, sizeof(device), "net_qpmd%u,dev=0000:00:1%u.0%s%s", port, port,
			 bench->setting.devargs, ipoib_devargs(workload));
	require(rte_dev_probe(device), "probe the port");
	require(rte_eth_dev_configure(port, workload->queues, workload->queues, &conf),
		"configure the port");
	for (uint16_t queue = 0; queue < workload->queues; queue++) {
		require(rte_eth_rx_queue_setup(port, queue, workload->ring, rte_socket_id(), NULL,
					       bench->pools[0]),
			"set up a receive queue");
		require(rte_eth_tx_queue_setup(port, queue, workload->ring, rte_socket_id(), NULL),
			"set up a send queue");
	}
	if (DPDK_MLX5_NEEDS_PROMISCUOUS)
		require(rte_eth_promiscuous_enable(port), "make the port promiscuous");
	require(rte_eth_dev_start(port), "start the port");
}

void bench_open(struct bench *bench)
{
	/* The sidecar's baseline is the same case without it. */
	if (bench->workload.claims != 0 && bench->setting.stock) {
		bench->workload.claims = 0;
		bench->setting.stock = false;
	}
	if (bench->workload.features & IPOIB && bench->setting.stock) {
		bench->verbs = verbs_open(bench->pools[0], bench->workload.ring);
		bench->ports = 0;
	}
	for (uint16_t port = 0; port < bench->ports; port++)
		open_port(bench, port);
	if (bench->workload.features & MARKS)
		add_rule(0);
	if (bench->workload.features & TUNNEL)
		add_tunnel_rule(0, bench->workload.queues);
	if (bench->workload.claims != 0)
		bench->sidecar_worker = sidecar_open(bench);
}

void bench_close(struct bench *bench)
{
	if (bench->sidecar_worker != NULL)
		sidecar_close();
	for (uint16_t port = 0; port < bench->ports; port++) {
		require(rte_eth_dev_stop(port), "stop the port");
		require(rte_eth_dev_close(port), "close the port");
	}
	if (bench->verbs != NULL)
		verbs_close(bench->verbs);
	rte_eal_cleanup();
}
