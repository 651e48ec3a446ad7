/* SPDX-License-Identifier: BSD-3-Clause */
#include "ports.h"

#include <argp.h>
#include <err.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_flow.h>
#include <rte_ring.h>

#include <rte_pmd_qpmd.h>

#include "bench/setup.h"
#include "claim.h"
#include "dpdk_compat.h"
#include "neighbour.h"
#include "signals.h"

enum {
	CACHE = RTE_MEMPOOL_CACHE_MAX_SIZE,
	NO_PORT = RTE_MAX_ETHPORTS,
	WAITING_REQUESTS = 256,
	LINK_SECONDS = 20,
	LOOKS_PER_SECOND = 20
};

/* Prints the message, and is false. */
#define FAILURE(...) (warnx(__VA_ARGS__), false)

static bool succeeded(int result, const char *what, uint16_t port)
{
	char name[RTE_ETH_NAME_MAX_LEN] = "the port";

	if (result >= 0)
		return true;
	rte_eth_dev_get_name_by_port(port, name);
	return FAILURE("cannot %s %s: %s", what, name, rte_strerror(-result));
}

struct qpmd_identity ports_find_device(const struct plan *plan, enum direction direction)
{
	struct qpmd_identity identity = {0};

	if (qpmd_find_device(plan->devices[direction], &identity) != 0)
		errx(EXIT_FAILURE, "%s", qpmd_last_error());
	if ((plan->job == JOB_COMPARE || plan->driver == DRIVER_MLX5) && identity.rdma[0] == '\0')
		errx(EXIT_FAILURE,
		     "net_mlx5 cannot open %s: bind it to mlx5_core, and load mlx5_ib",
		     identity.pci);
	return identity;
}

/* Fails before EAL has started, and before the first driver has had its turn. */
static void check_devices(const struct plan *plan)
{
	const struct qpmd_identity tx = ports_find_device(plan, TX),
				   rx = ports_find_device(plan, RX);

	if (plan->job == JOB_TUNE && !plan->loopback && strcmp(tx.pci, rx.pci) == 0)
		errx(argp_err_exit_status, "tune floods the port, and frames that it loops back "
					   "may go out on the wire too. "
					   "If the network can bear that, give --loopback; or join "
					   "two ports by a cable, and "
					   "give --device FIRST,SECOND");
}

static bool has_memif;

static bool is_memif(uint16_t port)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port, &info) == 0 && strcmp(info.driver_name, "net_memif") == 0;
}

void ports_start_eal(const struct plan *plan)
{
	char *args[1 + plan->eal_count];
	int count = 0;
	uint16_t port;

	/* tune would log the burst modes at each start. A level of the user's comes later, and
	 * wins. */
	if (plan->job == JOB_TUNE)
		args[count++] = "--log-level=pmd.net.qpmd:warning";
	for (int i = 0; i < plan->eal_count; i++)
		args[count++] = plan->eal_args[i];
	if (plan->devices[TX] != NULL) {
		check_devices(plan);
		/* These would pass qpmd's results off as net_mlx5's. */
		unsetenv("QPMD_DEVICES");
		unsetenv("QPMD_DRIVER_NAME");
	}
	if (!setup_eal(args, count, plan->devices[TX] == NULL))
		errx(EXIT_FAILURE, "cannot start EAL: check that only its own options follow --; "
				   "without hugepages, end the command "
				   "with `-- --no-huge -m 256`");
	if (plan_most_cores(plan) > rte_lcore_count())
		errx(EXIT_FAILURE,
		     "EAL has too few lcores (%u): lower --cores, or give it more with -l",
		     rte_lcore_count());
	RTE_ETH_FOREACH_DEV(port)
		has_memif |= is_memif(port);
}

/* A memif server leaves its listener with the interrupt thread, which the cleanup would crash. */
void ports_end_eal(void)
{
	if (!has_memif)
		rte_eal_cleanup();
}

static uint16_t port_named(const char *name)
{
	uint16_t port;

	if (name == NULL && rte_eth_dev_count_avail() == 1)
		return rte_eth_find_next(0);
	if (name != NULL && rte_eth_dev_get_port_by_name(name, &port) == 0)
		return port;
	if (rte_eth_dev_count_avail() == 0)
		errx(EXIT_FAILURE,
		     "EAL has no port: give it one with -a or --vdev, or use --device");
	RTE_ETH_FOREACH_DEV(port) {
		char known[RTE_ETH_NAME_MAX_LEN];

		rte_eth_dev_get_name_by_port(port, known);
		warnx("EAL has the port %s", known);
	}
	errx(EXIT_FAILURE, "name one of those with --port");
}

static uint16_t probe(const struct plan *plan, enum driver driver, enum direction direction)
{
	const struct qpmd_identity identity = ports_find_device(plan, direction);
	const char *devargs = plan->devargs[driver];
	char name[RTE_ETH_NAME_MAX_LEN], *text;
	uint16_t port;

	snprintf(name, sizeof(name), "%s%s", driver == DRIVER_QPMD ? "net_qpmd_" : "",
		 identity.pci);
	if (rte_eth_dev_get_port_by_name(name, &port) == 0)
		return port;
	if (asprintf(&text, "%s%s%s%s%s", name, driver == DRIVER_QPMD ? ",dev=" : "",
		     driver == DRIVER_QPMD ? plan->devices[direction] : "",
		     devargs != NULL ? "," : "", devargs != NULL ? devargs : "") < 0)
		err(EXIT_FAILURE, "cannot open %s", identity.pci);
	if (rte_dev_probe(text) != 0 || rte_eth_dev_get_port_by_name(name, &port) != 0) {
		warnx("cannot open %s: DPDK or the driver says why above%s", text,
		      driver == DRIVER_MLX5 ? "; note that net_mlx5 drives only Ethernet ports"
					    : "");
		port = NO_PORT;
	}
	free(text);
	return port;
}

static enum framing framing_of(uint16_t port)
{
	const struct qpmd_device *device = rte_pmd_qpmd_device(port);

	return device != NULL && qpmd_query_device(device)->flags & QPMD_CAP_INFINIBAND
		       ? FRAMING_IPOIB
		       : FRAMING_ETHERNET;
}

static unsigned int longest_frame(const struct ports *ports)
{
	unsigned int longest = 0;

	for (unsigned int i = 0; i < ports->plan->size_count; i++)
		longest = RTE_MAX(longest, ports_mix(ports, ports->plan->sizes[i]).longest);
	return longest;
}

static uint16_t needed_mtu(const struct ports *ports, uint16_t port)
{
	uint16_t mtu = RTE_ETHER_MTU;

	rte_eth_dev_get_mtu(port, &mtu);
	return RTE_MAX(mtu,
		       longest_frame(ports) - frame_link_length(ports->plan->headers.vlan != 0));
}

/* The generator's mbufs are no larger than its frames need, so that they spread over the cache. */
static uint16_t buffer_size(const struct ports *ports, enum direction direction)
{
	const unsigned int frame =
		RTE_MAX(needed_mtu(ports, ports->id[TX]), needed_mtu(ports, ports->id[RX])) +
		RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN;

	if (direction == TX)
		return RTE_PKTMBUF_HEADROOM + RTE_MAX(longest_frame(ports), FRAME_LONGEST_START);
	return RTE_MIN(RTE_MAX(frame + RTE_PKTMBUF_HEADROOM, RTE_MBUF_DEFAULT_BUF_SIZE),
		       UINT16_MAX);
}

static bool check_frames(const struct ports *ports)
{
	const struct plan *plan = ports->plan;
	const unsigned int smallest = mix_smallest_size(&plan->headers, ports->framing);

	if (ports->framing == FRAMING_IPOIB && plan->headers.vlan != 0)
		return FAILURE("InfiniBand has no VLANs: leave --vlan out, and name a P_Key child");
	for (unsigned int i = 0; i < plan->size_count && plan_generates(plan); i++)
		if (plan->sizes[i] > SIZE_IMIX && plan->sizes[i] < smallest)
			return FAILURE("with these headers the smallest size is %u: raise --size",
				       smallest);
	return true;
}

static bool create_pool(struct ports *ports, enum direction direction)
{
	const struct plan *plan = ports->plan;
	const unsigned int queues = plan_most_queues(plan);
	const unsigned int lcores = RTE_MIN(rte_lcore_count(), DIRECTIONS * queues);
	/* Two rings: those of two ports, a reflector's both, or a ring and a software cable. */
	const unsigned int count =
		queues * 2 * rte_align32pow2(plan->ring) + (lcores + 1) * (2 * CACHE + MAX_BURST);

	ports->pools[direction] = rte_pktmbuf_pool_create(
		direction == TX ? "tx" : "rx", count, CACHE, 0, buffer_size(ports, direction),
		rte_eth_dev_socket_id(ports->id[direction]));
	return ports->pools[direction] != NULL ||
	       FAILURE("no memory for %u packets: give EAL more (hugepages, or -m), or lower "
		       "--queues or --ring",
		       count);
}

static bool check_limits(const struct ports *ports, uint16_t port)
{
	const unsigned int link = frame_link_length(ports->plan->headers.vlan != 0);
	struct rte_eth_dev_info info;
	uint16_t most_queues;

	if (!succeeded(rte_eth_dev_info_get(port, &info), "query", port))
		return false;
	most_queues = RTE_MIN(info.max_rx_queues, info.max_tx_queues);
	if (plan_most_queues(ports->plan) > most_queues)
		return FAILURE("the port has at most %u queues: lower --queues or --cores",
			       most_queues);
	if (needed_mtu(ports, port) > info.max_mtu)
		return FAILURE("the port's MTU is at most %u: lower --size to %u", info.max_mtu,
			       framing_size(ports->framing, info.max_mtu + link));
	return true;
}

static bool configure(const struct ports *ports, uint16_t port)
{
	const struct plan *plan = ports->plan;
	struct rte_eth_conf conf = {.rxmode.mtu = needed_mtu(ports, port),
				    .lpbk_mode = plan->loopback};
	struct rte_eth_dev_info info;

	if (!succeeded(rte_eth_dev_info_get(port, &info), "query", port))
		return false;
	conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	if (plan->queues > 1 && info.flow_type_rss_offloads != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
	}
	if (!succeeded(rte_eth_dev_configure(port, plan->queues, plan->queues, &conf), "configure",
		       port))
		return false;
	if (DPDK_MLX5_NEEDS_PROMISCUOUS && strcmp(info.driver_name, "mlx5_pci") == 0 &&
	    !succeeded(rte_eth_promiscuous_enable(port), "enable promiscuous mode on", port))
		return false;
	/* Neighbour solicitations are multicast. A driver that lacks the call has no filter. */
	if (plan->headers.ip_version == 6 && framing_of(port) == FRAMING_ETHERNET)
		rte_eth_allmulticast_enable(port);
	/* Some drivers take the MTU only this way. */
	if (conf.rxmode.mtu > RTE_ETHER_MTU &&
	    rte_eth_dev_set_mtu(port, conf.rxmode.mtu) == -EINVAL)
		return FAILURE("the port cannot have an MTU of %u: lower --size", conf.rxmode.mtu);
	return true;
}

static bool start(const struct ports *ports, uint16_t port)
{
	const int socket = rte_eth_dev_socket_id(port);
	uint16_t rx_ring = ports->plan->ring, tx_ring = rx_ring;

	if (!configure(ports, port) ||
	    !succeeded(rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx_ring, &tx_ring),
		       "size the rings of", port))
		return false;
	for (unsigned int queue = 0; queue < ports->plan->queues; queue++)
		if (!succeeded(rte_eth_rx_queue_setup(port, queue, rx_ring, socket, NULL,
						      ports->pools[RX]),
			       "set up a receive queue of", port) ||
		    !succeeded(rte_eth_tx_queue_setup(port, queue, tx_ring, socket, NULL),
			       "set up a send queue of", port))
			return false;
	return succeeded(rte_eth_dev_start(port), "start", port);
}

static bool await_link(uint16_t port)
{
	struct rte_eth_link link;

	for (int look = 0; look < LINK_SECONDS * LOOKS_PER_SECOND; look++) {
		if (!succeeded(rte_eth_link_get_nowait(port, &link), "read the link of", port))
			return false;
		if (link.link_status == RTE_ETH_LINK_UP || interrupted)
			return true;
		if (look == LOOKS_PER_SECOND)
			warnx("waiting up to %d s for the link", LINK_SECONDS);
		rte_delay_us_sleep(US_PER_S / LOOKS_PER_SECOND);
	}
	return FAILURE("the link is still down after %d s: check the cable and the other end",
		       LINK_SECONDS);
}

/* A reflector swaps the UDP ports, so its frames come back to the source ports. */
static bool claim_traffic(const struct ports *ports)
{
	const struct plan *plan = ports->plan;
	const struct port_range *to = &plan->headers.dst_port, *back = &plan->headers.src_port;
	const bool one_way = !plan_generates(plan) || ports_count(ports) == 2;

	return claim_udp(ports->id[RX], plan->queues, to) &&
	       (one_way || (back->first == to->first && back->count == to->count) ||
		claim_udp(ports->id[RX], plan->queues, back));
}

static bool start_all(struct ports *ports)
{
	const struct plan *plan = ports->plan;

	for (unsigned int i = 0; i < ports_count(ports); i++) {
		if (!start(ports, ports->id[i]))
			return false;
		ports->started = i + 1;
	}
	for (enum direction direction = TX; direction <= RX; direction++)
		rte_eth_macaddr_get(ports->id[direction], &ports->mac[direction]);
	if (ports->rx_framing == FRAMING_IPOIB && !claim_traffic(ports))
		return false;
	if (!plan_generates(plan))
		return true;
	if (!await_link(ports->id[TX]) || !await_link(ports->id[RX]))
		return false;
	if (plan->rate.unit == RATE_PERCENT && ports_speed(ports, TX) == 0)
		return FAILURE("the port reports no link speed: give --rate in pps or bps");
	return neighbour_find_next_hop(ports);
}

bool ports_open(struct ports *ports, const struct plan *plan, enum driver driver)
{
	*ports = (struct ports){plan, {NO_PORT, NO_PORT}};
	for (enum direction direction = TX; direction <= RX; direction++) {
		ports->id[direction] = plan->devices[TX] != NULL
					       ? probe(plan, driver, direction)
					       : port_named(plan->ports[direction]);
		if (ports->id[direction] == NO_PORT)
			return false;
	}
	ports->framing = framing_of(ports->id[TX]);
	ports->rx_framing = framing_of(ports->id[RX]);
	ports->requests =
		rte_ring_create("requests", WAITING_REQUESTS, SOCKET_ID_ANY, RING_F_SC_DEQ);
	if (ports->requests == NULL)
		return FAILURE("no memory for a ring: give EAL more (hugepages, or -m)");
	return check_frames(ports) && check_limits(ports, ports->id[TX]) &&
	       check_limits(ports, ports->id[RX]) && create_pool(ports, RX) &&
	       (!plan_generates(plan) || create_pool(ports, TX)) && start_all(ports);
}

bool ports_restart(struct ports *ports)
{
	/* The rules name the old queues. */
	if (ports->rx_framing == FRAMING_IPOIB)
		rte_flow_flush(ports->id[RX], NULL);
	for (unsigned int i = 0; i < ports_count(ports); i++)
		if (!succeeded(rte_eth_dev_stop(ports->id[i]), "stop", ports->id[i]))
			return false;
	ports->started = 0;
	return start_all(ports);
}

void ports_close(struct ports *ports)
{
	for (unsigned int i = 0; i < ports_count(ports) && ports->id[i] != NO_PORT; i++) {
		struct rte_eth_dev_info info = {0};

		succeeded(rte_eth_dev_info_get(ports->id[i], &info), "query", ports->id[i]);
		/* A port that has failed still gives its results. */
		if ((i < ports->started && rte_eth_dev_stop(ports->id[i]) != 0) ||
		    rte_eth_dev_close(ports->id[i]) != 0)
			warnx("the port did not close cleanly");
		if (ports->plan->devices[TX] != NULL && info.device != NULL)
			rte_dev_remove(info.device);
	}
	rte_ring_free(ports->requests);
	rte_mempool_free(ports->pools[TX]);
	rte_mempool_free(ports->pools[RX]);
}

uint32_t ports_speed(const struct ports *ports, enum direction direction)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(ports->id[direction], &link) == 0 &&
			       link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN
		       ? link.link_speed
		       : 0;
}

double ports_packet_rate(const struct ports *ports, unsigned int size)
{
	const struct rate rate = ports->plan->rate;
	const double bits = rate.unit == RATE_PERCENT
				    ? rate.amount / 100 * ports_speed(ports, TX) * 1e6
				    : rate.amount;

	return rate.unit == RATE_PACKETS ? rate.amount
					 : bits / CHAR_BIT / ports_mix(ports, size).mean_wire_bytes;
}

uint64_t ports_missed(const struct ports *ports)
{
	struct rte_eth_stats stats;

	return rte_eth_stats_get(ports->id[RX], &stats) == 0 ? stats.imissed : 0;
}
