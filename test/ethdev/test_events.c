/* SPDX-License-Identifier: BSD-3-Clause */
/* Link events and receive interrupts. */
#include <rte_interrupts.h>

#include "events.h"

static struct rte_eth_link link_now(void)
{
	struct rte_eth_link link;

	assert_ok(rte_eth_link_get_nowait(PORT, &link));
	return link;
}

TEST(event_the_link_flaps_and_traffic_resumes)
{
	port_start((struct setup){.interrupts.lsc = 1});
	events_watch();
	sim_ctl("link down");
	assert_soon(events_seen(RTE_ETH_EVENT_INTR_LSC) >= 1 && !link_now().link_status);
	events_watch();
	sim_ctl("link up");
	assert_soon(events_seen(RTE_ETH_EVENT_INTR_LSC) >= 1 && link_now().link_status);
	assert_in_range(link_now().link_speed, 25000, 400000);
	port_echo((struct frame){0});
}

TEST(event_the_program_sets_the_link)
{
	port_start((struct setup){0});
	assert_ok(rte_eth_dev_set_link_down(PORT));
	assert_soon(!link_now().link_status);
	assert_ok(rte_eth_dev_set_link_up(PORT));
	assert_soon(link_now().link_status);
	port_echo((struct frame){0});
}

static int wait_for_interrupt(int milliseconds)
{
	struct rte_epoll_event event;

	return rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, milliseconds);
}

TEST(event_a_packet_wakes_an_armed_queue)
{
	if (port_try_configure((struct setup){.interrupts.rxq = 1}) == -ENOTSUP)
		skip();
	port_start((struct setup){.interrupts.rxq = 1});
	assert_ok(
		rte_eth_dev_rx_intr_ctl_q(PORT, 0, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD, NULL));
	/* More often than the sequence number of an arming, or the event queue, can count. */
	for (uint32_t i = 0; i < 270; i++) {
		port_echo((struct frame){0});
		assert_ok(rte_eth_dev_rx_intr_enable(PORT, 0));
		assert_int_equal(wait_for_interrupt(i == 0 ? 50 : 0), 0);
		port_send_frames(&(struct frame){0}, 1);
		assert_int_equal(wait_for_interrupt(60000), 1);
		assert_ok(rte_eth_dev_rx_intr_disable(PORT, 0));
		port_receive(1);
	}
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(event_the_link_flaps_and_traffic_resumes),
	PORT_TEST(event_the_program_sets_the_link),
	PORT_TEST(event_a_packet_wakes_an_armed_queue),
};
const struct suite event_suite = {tests, RTE_DIM(tests)};
