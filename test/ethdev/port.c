/* SPDX-License-Identifier: BSD-3-Clause */
#include "port.h"

#include <stdlib.h>

#include <rte_random.h>
#include <rte_string_fns.h>

#include "failing.h"

struct rte_mempool *pool;
struct rte_eth_dev_info info;

static struct arrival arrivals[MAX_ARRIVALS];
static uint16_t arrived;
static __thread char last_line[512];

static ssize_t keep_line(void *cookie __rte_unused, const char *text, size_t size)
{
	if (strncmp(text, "net_qpmd", strlen("net_qpmd")) == 0)
		snprintf(last_line, sizeof(last_line), "%.*s", (int)size, text);
	return size;
}

void log_forget(void)
{
	last_line[0] = '\0';
}

const char *log_last(void)
{
	return last_line;
}

void assert_logged(const char *text)
{
	if (strstr(last_line, text) == NULL)
		fail_msg("expected \"%s\" in the log line \"%s\"", text, last_line);
}

int port_probe(void)
{
	const char *more = getenv("QPMD_DEVARGS");
	char device[128];

	snprintf(device, sizeof(device), "net_qpmd0,dev=" SIM_PCI "%s", more != NULL ? more : "");
	return rte_dev_probe(device);
}

void port_remove(void)
{
	assert_ok(rte_eal_hotplug_remove("vdev", "net_qpmd0"));
}

static void free_arrivals(void)
{
	while (arrived != 0)
		rte_pktmbuf_free(arrivals[--arrived].packet);
}

void follow_link_layer(void)
{
	struct rte_ether_addr own;
	uint64_t id;

	assert_ok(rte_eth_macaddr_get(PORT, &own));
	if (rte_eth_xstats_get_id_by_name(PORT, "ipoib_looped_packets", &id) == 0)
		frame_use_ipoib(own);
}

int port_before(void **state __rte_unused)
{
	if (pool == NULL) {
		/* net_mlx4 sets this, after which libibverbs calls a refused destroy a success. */
		if (getenv("QPMD_DESTROYS_FAIL") != NULL)
			unsetenv("MLX4_DEVICE_FATAL_CLEANUP");
		rte_openlog_stream(
			fopencookie(NULL, "w", (cookie_io_functions_t){.write = keep_line}));
		pool = (getenv("QPMD_WATCH") != NULL ? pool_create_watched : pool_create)(
			"packets", 4096, RTE_MBUF_DEFAULT_BUF_SIZE);
	}
	if (!rte_eth_dev_is_valid_port(PORT) && port_probe() != 0)
		fail_msg("%s", last_line);
	rte_srand(1);
	follow_link_layer();
	assert_ok(rte_eth_dev_info_get(PORT, &info));
	return rte_eth_stats_reset(PORT);
}

/* A new port for each test would be simpler, but under VFIO it takes seconds. */
int port_after(void **state __rte_unused)
{
	failing_stop();
	free_arrivals();
	if (rte_eth_dev_is_valid_port(PORT)) {
		assert_ok(rte_eth_dev_stop(PORT));
		assert_ok(rte_eth_promiscuous_disable(PORT));
		assert_ok(rte_eth_allmulticast_disable(PORT));
		rte_flow_isolate(PORT, false, NULL);
		assert_ok(rte_eth_dev_configure(PORT, 0, 1, &(struct rte_eth_conf){0}));
	}
	assert_pool_whole(pool);
	assert_heap_whole();
	return 0;
}

int port_try_configure(struct setup setup)
{
	const uint16_t queues = setup.queues != 0 ? setup.queues : 1,
		       ring = setup.ring != 0 ? setup.ring : RING;
	const struct rte_eth_conf conf = {
		.rxmode = {setup.hash != 0 ? RTE_ETH_MQ_RX_RSS : RTE_ETH_MQ_RX_NONE, setup.mtu,
			   setup.max_lro, .offloads = setup.rx_offloads},
		.txmode.offloads = setup.tx_offloads,
		.rx_adv_conf.rss_conf.rss_hf = setup.hash,
		.intr_conf = setup.interrupts,
		.link_speeds = setup.link_speeds,
	};
	const struct rte_eth_rxconf rxconf = {.rx_seg = setup.segments,
					      .rx_nseg = setup.segment_count};
	struct rte_mempool *rx_pool = setup.pool != NULL ? setup.pool : pool;
	int err;

	if (setup.rx_offloads & ~info.rx_offload_capa || setup.tx_offloads & ~info.tx_offload_capa)
		skip();
	free_arrivals();
	err = rte_eth_dev_configure(PORT, queues, queues, &conf);
	for (uint16_t i = 0; i < queues && err == 0; i++) {
		err = rte_eth_rx_queue_setup(PORT, i, ring, SOCKET_ID_ANY, &rxconf,
					     setup.segments != NULL ? NULL : rx_pool);
		if (err == 0)
			err = rte_eth_tx_queue_setup(PORT, i, ring, SOCKET_ID_ANY, NULL);
	}
	return err;
}

bool link_is_up(void)
{
	struct rte_eth_link link;

	assert_ok(rte_eth_link_get_nowait(PORT, &link));
	return link.link_status;
}

void port_start(struct setup setup)
{
	if (port_try_configure(setup) != 0 || rte_eth_dev_start(PORT) != 0)
		fail_msg("%s", last_line);
	follow_link_layer(); /* under VFIO each opening has a new QP */
	assert_soon(link_is_up());
}

void port_stop_and_free(struct rte_mempool *other)
{
	port_receive(0);
	assert_ok(rte_eth_dev_stop(PORT));
	assert_true(rte_mempool_full(other));
	assert_ok(port_try_configure((struct setup){0}));
	rte_mempool_free(other);
}

bool port_is_vfio(void)
{
	return info.if_index == 0;
}

bool port_spreads_in_software(void)
{
	struct rte_eth_burst_mode mode;

	assert_ok(rte_eth_rx_burst_mode_get(PORT, 0, &mode));
	return strstr(mode.info, "software RSS") != NULL;
}

bool port_mode_has(int (*get)(uint16_t, uint16_t, struct rte_eth_burst_mode *), const char *text)
{
	struct rte_eth_burst_mode mode;

	assert_ok(get(PORT, 0, &mode));
	return strstr(mode.info, text) != NULL;
}

void port_await_idle(uint16_t queue)
{
	struct rte_eth_txq_info txq;

	assert_ok(rte_eth_tx_queue_info_get(PORT, queue, &txq));
	if (port_mode_has(rte_eth_tx_burst_mode_get, "inline frames"))
		sim_ctl("wait"); /* those take no descriptor */
	assert_soon(rte_eth_tx_done_cleanup(PORT, queue, 0) >= 0 &&
		    rte_eth_tx_descriptor_status(PORT, queue, txq.nb_desc - 1) ==
			    RTE_ETH_TX_DESC_DONE);
	/* The last completion may have come between those two calls. */
	assert_true(rte_eth_tx_done_cleanup(PORT, queue, 0) >= 0);
}

void port_need_flows(void)
{
	if (rte_flow_flush(PORT, NULL) == -ENOSYS)
		skip();
}

struct rte_flow *port_steer(uint16_t udp_port, uint16_t queue, struct rte_flow_error *error)
{
	const struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(udp_port)},
				       mask = {.hdr.dst_port = UINT16_MAX};
	const struct rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_IPV4},
						{RTE_FLOW_ITEM_TYPE_UDP, &udp, .mask = &mask},
						{RTE_FLOW_ITEM_TYPE_END}};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){queue}},
		{RTE_FLOW_ACTION_TYPE_END}};

	return rte_flow_create(PORT, &(struct rte_flow_attr){.ingress = 1}, pattern, actions,
			       error);
}

struct rte_eth_stats port_stats(void)
{
	struct rte_eth_stats stats;

	assert_ok(rte_eth_stats_get(PORT, &stats));
	return stats;
}

uint64_t port_xstat(const char *name)
{
	uint64_t id, value;

	assert_ok(rte_eth_xstats_get_id_by_name(PORT, name, &id));
	assert_int_equal(rte_eth_xstats_get_by_id(PORT, &id, &value, 1), 1);
	return value;
}

void port_send(struct rte_mbuf **packets, uint16_t count)
{
	uint16_t sent = 0;

	assert_soon((sent += rte_eth_tx_burst(PORT, 0, packets + sent, count - sent)) == count);
}

void port_send_frames(const struct frame *frames, uint16_t count)
{
	struct rte_mbuf *packets[MAX_ARRIVALS];

	for (uint16_t i = 0; i < count; i++)
		packets[i] = frame_packet(&frames[i], pool, 0);
	port_send(packets, count);
}

/* In bursts of odd sizes. */
static uint16_t poll_all(void)
{
	assert_ok(rte_eth_dev_info_get(PORT, &info));
	for (uint16_t queue = 0; queue < info.nb_rx_queues; queue++) {
		struct rte_mbuf *packets[MAX_ARRIVALS];
		const uint16_t wanted =
			RTE_MIN(1 + rte_rand_max(40), (uint64_t)MAX_ARRIVALS - arrived);
		const uint16_t count = rte_eth_rx_burst(PORT, queue, packets, wanted);

		for (uint16_t i = 0; i < count; i++)
			arrivals[arrived++] = (struct arrival){packets[i], queue};
	}
	return arrived;
}

static int by_serial(const void *a, const void *b)
{
	const uint32_t first = frame_serial(((const struct arrival *)a)->packet),
		       second = frame_serial(((const struct arrival *)b)->packet);

	return (first > second) - (first < second);
}

const struct arrival *port_receive(uint16_t count)
{
	uint32_t last[RTE_MAX_QUEUES_PER_PORT] = {0};

	free_arrivals();
	assert_soon(poll_all() >= count);
	assert_int_equal(poll_all(), count);
	for (uint16_t i = 0; i < count; i++) {
		assert_in_range(frame_serial(arrivals[i].packet), last[arrivals[i].queue],
				UINT32_MAX);
		last[arrivals[i].queue] = frame_serial(arrivals[i].packet);
	}
	qsort(arrivals, count, sizeof(*arrivals), by_serial);
	return arrivals;
}

struct arrival port_echo(struct frame frame)
{
	port_send_frames(&frame, 1);
	assert_frame(port_receive(1)->packet, &frame);
	return arrivals[0];
}

static bool has_arrived(uint32_t serial)
{
	for (uint16_t i = poll_all(); i-- > 0;)
		if (frame_serial(arrivals[i].packet) == serial)
			return true;
	return false;
}

/* The NIC has dealt with the frame once the one behind it is back. */
bool port_takes(struct frame frame)
{
	const struct frame both[] = {frame,
				     {.to = broadcast_mac, .arp = true, .serial = UINT32_MAX}};

	free_arrivals();
	port_send_frames(both, RTE_DIM(both));
	assert_soon(has_arrived(UINT32_MAX));
	return has_arrived(frame.serial);
}
