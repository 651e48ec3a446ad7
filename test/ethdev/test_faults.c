/* SPDX-License-Identifier: BSD-3-Clause */
/* Error completions, failing commands and a dying device. */
#include <rte_flow.h>

#include "events.h"

enum {
	BATCH = 40
};

static const uint8_t syndromes[] = {0x02, 0x04, 0x05, 0x06, 0x10, 0x11};

static uint64_t poll_both(uint64_t *received)
{
	struct rte_mbuf *packets[BATCH];
	const uint16_t count = rte_eth_rx_burst(PORT, 0, packets, BATCH);

	rte_pktmbuf_free_bulk(packets, count);
	rte_eth_tx_done_cleanup(PORT, 0, 0);
	return *received += count;
}

/* Whether a frame gets through now. */
static bool works_again(void)
{
	struct rte_mbuf *packet = frame_packet(&(struct frame){0}, pool, 0);
	uint64_t received = 0;

	if (rte_eth_tx_burst(PORT, 0, &packet, 1) == 0)
		rte_pktmbuf_free(packet);
	rte_delay_us_sleep(10000);
	return poll_both(&received) != 0;
}

static void settle(void)
{
	uint64_t received = 0;

	assert_soon(works_again());
	sim_ctl("wait");
	while (poll_both(&received) != 0)
		received = 0;
}

TEST(fault_a_failed_send_queue_counts_its_losses_and_mends)
{
	const struct frame frames[BATCH] = {0};

	port_start((struct setup){.queues = 2});
	for (size_t i = 0; i < RTE_DIM(syndromes); i++) {
		struct rte_mbuf *packet = frame_packet(&(struct frame){0}, pool, 0);
		uint64_t received = 0;

		assert_ok(rte_eth_xstats_reset(PORT));
		sim_ctl("fault tx-error=%u", syndromes[i]);
		port_send_frames(frames, BATCH);
		assert_soon(poll_both(&received) + port_stats().oerrors >= BATCH);
		assert_int_equal(received + port_stats().oerrors, BATCH);
		assert_int_equal(port_xstat("tx_queue_failures"), 1);
		assert_int_equal(rte_eth_tx_burst(PORT, 1, &packet, 1), 1);
		port_receive(1);
		settle();
	}
}

TEST(fault_a_failed_receive_queue_mends)
{
	const struct frame frames[BATCH] = {0};

	port_start((struct setup){.mtu = 3000, .rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER});
	for (size_t i = 0; i < RTE_DIM(syndromes); i++) {
		uint64_t received = 0;

		assert_ok(rte_eth_xstats_reset(PORT));
		sim_ctl("fault rx-error=%u", syndromes[i]);
		port_send_frames(frames, BATCH);
		assert_soon(poll_both(&received) < BATCH && port_stats().ierrors == 1);
		assert_int_equal(port_xstat("rx_queue_failures"), 1);
		settle();
		port_echo((struct frame){.length = 3000});
	}
}

TEST(fault_a_length_error_costs_one_frame)
{
	const struct frame frames[BATCH] = {0};

	port_start((struct setup){0});
	sim_ctl("fault rx-error=1");
	port_send_frames(frames, BATCH);
	port_receive(BATCH - 1);
	assert_int_equal(port_stats().ierrors, 1);
	assert_int_equal(port_xstat("rx_queue_failures"), 0);
}

static int step_probe(void)
{
	return port_probe();
}

static int step_configure(void)
{
	return port_try_configure((struct setup){
		.queues = 2, .mtu = 1600, .hash = RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_IPV4});
}

static int step_start(void)
{
	return rte_eth_dev_start(PORT);
}

static int step_change(void)
{
	const struct rte_flow_action_rss rss = {.queue_num = 1, .queue = (uint16_t[]){1}};
	const struct rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_IPV6},
						{RTE_FLOW_ITEM_TYPE_END}};
	const struct rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_RSS, &rss},
						  {RTE_FLOW_ACTION_TYPE_END}};
	int err = rte_eth_promiscuous_enable(PORT);

	if (err == 0)
		err = rte_eth_dev_rss_hash_update(
			PORT, &(struct rte_eth_rss_conf){.rss_hf = RTE_ETH_RSS_TCP});
	if (err == 0 && rte_flow_create(PORT, &(struct rte_flow_attr){.ingress = 1}, pattern,
					actions, NULL) == NULL)
		err = rte_errno == ENOSYS ? 0 : -rte_errno;
	return err;
}

static int step_traffic(void)
{
	assert_soon(works_again());
	return 0;
}

static int step_stop(void)
{
	return rte_eth_dev_stop(PORT);
}

/* Returns how many steps failed at first. Each must work when it is tried again. */
static unsigned int live_once(void)
{
	static int (*const steps[])(void) = {step_probe,  step_configure, step_start,
					     step_change, step_traffic,   step_stop};
	unsigned int failures = 0;

	for (size_t i = 0; i < RTE_DIM(steps); i++)
		if (steps[i]() != 0) {
			assert_ok(steps[i]());
			failures++;
		}
	port_remove();
	return failures;
}

TEST(fault_any_command_may_fail)
{
	const uint64_t stride = check_count(17, 1);
	uint64_t commands, failures = 0;
	struct holdings before;

	port_remove();
	commands = sim_counter("commands");
	assert_int_equal(live_once(), 0);
	commands = sim_counter("commands") - commands;
	before = holdings_now();
	for (uint64_t n = 1; n <= commands; n += stride) {
		sim_ctl("fault fail-command=%" PRIu64, n);
		failures += live_once();
		sim_ctl("fault none");
		assert_holdings(before);
		assert_pool_whole(pool);
	}
	assert_in_range(failures, commands / stride / 4, commands);
}

/* Under VFIO nothing can stop the NIC's DMA then, so its buffers are never given back. */
static void die(const char *fault, enum rte_eth_event_type event)
{
	struct rte_mempool *own = pool_create(fault, 1024, RTE_MBUF_DEFAULT_BUF_SIZE);
	struct rte_mbuf *packet = frame_packet(&(struct frame){0}, pool, 0);
	struct rte_eth_link link;

	port_start((struct setup){.interrupts.rmv = 1, .pool = own});
	events_watch();
	port_send_frames(&(struct frame){0}, 1);
	assert_soon(rte_eth_tx_done_cleanup(PORT, 0, 0) > 0);
	sim_ctl("fault %s", fault);
	assert_soon(events_seen(event) == 1);
	assert_int_equal(rte_eth_tx_burst(PORT, 0, &packet, 1), 0);
	rte_pktmbuf_free(packet);
	assert_int_equal(rte_eth_rx_burst(PORT, 0, &packet, 1), 0);
	assert_ok(rte_eth_link_get_nowait(PORT, &link));
	assert_false(link.link_status);
	assert_int_equal(port_stats().opackets, 1);
}

TEST(death_a_reset_follows_a_fatal_error)
{
	die("fatal", RTE_ETH_EVENT_INTR_RESET);
	assert_ok(rte_eth_dev_stop(PORT));
	assert_int_equal(rte_eth_dev_start(PORT), -EIO);
	sim_ctl("fault none");
	assert_ok(rte_eth_dev_reset(PORT));
	assert_pool_whole(rte_mempool_lookup("fatal"));
	port_start((struct setup){0});
	port_echo((struct frame){0});
}

static void die_and_close(const char *fault, enum rte_eth_event_type event)
{
	die(fault, event);
	assert_int_equal(rte_eth_dev_is_removed(PORT), event == RTE_ETH_EVENT_INTR_RMV);
	assert_ok(rte_eth_dev_stop(PORT));
	assert_ok(rte_eth_dev_close(PORT));
	port_remove();
}

TEST(death_by_removal)
{
	die_and_close("remove", RTE_ETH_EVENT_INTR_RMV);
}

TEST(death_by_a_fatal_error)
{
	die_and_close("fatal", RTE_ETH_EVENT_INTR_RESET);
}

TEST(death_by_a_hung_command_queue)
{
	die_and_close("hang", RTE_ETH_EVENT_INTR_RESET);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(fault_a_failed_send_queue_counts_its_losses_and_mends),
	PORT_TEST(fault_a_failed_receive_queue_mends),
	PORT_TEST(fault_a_length_error_costs_one_frame),
	PORT_TEST(fault_any_command_may_fail),
	PORT_TEST(death_a_reset_follows_a_fatal_error),
	PORT_TEST(death_by_removal),
	PORT_TEST(death_by_a_fatal_error),
	PORT_TEST(death_by_a_hung_command_queue),
};
const struct suite fault_suite = {tests, RTE_DIM(tests)};
