/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Port 0, on a NIC that receives what it sends (qpmd-sim --loopback), through rte_eth_* alone. On
 * InfiniBand it claims all, and sends to itself.
 */
#ifndef QPMD_TEST_PORT_H
#define QPMD_TEST_PORT_H

#include <rte_ethdev.h>
#include <rte_flow.h>

#include "check.h"
#include "pool.h"
#include "sim.h"

enum {
	PORT = 0,
	RING = 256,
	MAX_ARRIVALS = 192
};

#define ALL_RSS (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

/* Each test starts with a stopped port, and must leave every mbuf of `pool` free or to the port. */
#define PORT_TEST(name) cmocka_unit_test_setup_teardown(name, port_before, port_after)
int port_before(void **state);
int port_after(void **state);

extern const struct suite life_suite, rss_suite, filter_suite, offload_suite, buffer_suite,
	flow_suite, event_suite, fault_suite, failing_suite, death_suite, memory_suite,
	sequence_suite, subnet_suite, packet_memory_suite, pool_suite, random_flow_suite,
	tuning_suite, phy_suite, layout_suite, tunnel_suite, tunnel_tso_suite, lro_suite,
	shared_flow_suite;

extern struct rte_mempool *pool;
extern struct rte_eth_dev_info info;

int port_probe(void);
void port_remove(void);
/* On InfiniBand, makes frames go to the address that the port has now. */
void follow_link_layer(void);

/* All zero: one queue each way, of RING descriptors. */
struct setup {
	uint16_t queues, ring, mtu;
	uint64_t rx_offloads, tx_offloads, hash;
	struct rte_eth_intr_conf interrupts;
	struct rte_mempool *pool;
	union rte_eth_rxseg *segments; /* in place of `pool`, for buffer split */
	uint16_t segment_count;
	uint32_t link_speeds, max_lro;
};

/* Skips the test if the port does not advertise the offloads. */
int port_try_configure(struct setup setup);
void port_start(struct setup setup);
/* Frees a pool that the port has used, which must be full again. */
void port_stop_and_free(struct rte_mempool *other);

bool link_is_up(void);
bool port_is_vfio(void);
/* Once it is started. */
bool port_spreads_in_software(void);
/* Whether the burst mode of queue 0 contains the text. */
bool port_mode_has(int (*get)(uint16_t, uint16_t, struct rte_eth_burst_mode *), const char *text);
/* Until the NIC has sent all that a send queue was given, and the mbufs are freed. */
void port_await_idle(uint16_t queue);
/* Skips the test if the port has no rte_flow. */
void port_need_flows(void);
/* A rule for UDP over IPv4. */
struct rte_flow *port_steer(uint16_t udp_port, uint16_t queue, struct rte_flow_error *error);

struct rte_eth_stats port_stats(void);
uint64_t port_xstat(const char *name);

/* The last line that the driver logged on this thread. */
const char *log_last(void);
void log_forget(void);
void assert_logged(const char *text);

void port_send(struct rte_mbuf **packets, uint16_t count);
void port_send_frames(const struct frame *frames, uint16_t count);

struct arrival {
	struct rte_mbuf *packet;
	uint16_t queue;
};

/*
 * Waits for exactly `count` packets from all queues, and returns them by serial number; each queue
 * must have had them in that order. They are the caller's until the next call.
 */
const struct arrival *port_receive(uint16_t count);

/* Sends one frame and returns its arrival. */
struct arrival port_echo(struct frame frame);
/*
 * Whether a frame arrives. Broadcast ARP must get through. CQs are not ordered among themselves, so
 * use port_echo() for a frame that is expected on another queue than ARP.
 */
bool port_takes(struct frame frame);

#endif
