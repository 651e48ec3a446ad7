/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The work off the burst path, on EAL's interrupt thread: events, queue recovery, registering
 * memory, and ageing flow counters.
 */
#include <rte_alarm.h>

#include "core/flow.h"
#include "core/flow_counter.h"
#include "core/memory.h"
#include "core/queue.h"

enum {
	TICK_US = 20000,
	TICKS_PER_COUNT = 400, /* at 200 Mpps the counter of missed frames wraps in 21 s */
};

static void enter_error_state(struct qpmd_device *device, enum nic_event error_state)
{
	struct qpmd_rxq *rxq;
	struct qpmd_txq *txq;

	device->error_state = error_state;
	device->events |=
		1u << (error_state == NIC_EVENT_FAILED ? QPMD_EVENT_FAILED : QPMD_EVENT_REMOVED);
	LIST_FOREACH(rxq, &device->rxqs, link)
		ring_set_state(rxq->base.state, RING_STOPPED);
	LIST_FOREACH(txq, &device->txqs, link)
		ring_set_state(txq->base.state, RING_STOPPED);
}

/* The rules name the lost netdev's QP number, which the firmware may give to another interface. */
static void lose_netdev(struct qpmd_device *device)
{
	struct qpmd_flow *flow;

	enter_error_state(device, NIC_EVENT_REMOVED);
	LIST_FOREACH(flow, &device->flows, link) {
		nic_remove_kernel_rule(device->nic, &flow->rules.exact);
		for (size_t i = 0; i < RTE_DIM(flow->rules.interim); i++)
			nic_remove_kernel_rule(device->nic, &flow->rules.interim[i]);
	}
}

static enum nic_event poll_events(struct qpmd_device *device)
{
	const struct link_ops *link = link_of(device);
	enum nic_event event;

	if (device->error_state == NIC_EVENT_REMOVED && nic_has_failed(device->nic))
		return NIC_EVENT_NONE;
	event = nic_poll(device->nic);
	return link->poll != NULL ? link->poll(device, event) : event;
}

bool health_has_failed(struct qpmd_device *device)
{
	const enum nic_event event = poll_events(device);

	/* A function that has failed may still go on to be removed. */
	if (event >= NIC_EVENT_FAILED && event > device->error_state)
		enter_error_state(device, event);
	if (event == NIC_EVENT_NETDEV_LOST && device->error_state != NIC_EVENT_REMOVED)
		lose_netdev(device);
	device->link_changed |= event == NIC_EVENT_LINK;
	return device->error_state != NIC_EVENT_NONE;
}

static void check_link(struct qpmd_device *device)
{
	struct link_status status;
	struct qpmd_port port;

	if (!device->link_changed || port_query(device, &port, &status) != 0)
		return;
	if (status.needs_reset)
		enter_error_state(device, NIC_EVENT_FAILED);
	else if (port.link_up != device->link_up || status.address != device->link_address)
		device->events |= 1u << QPMD_EVENT_LINK;
	device->link_up = port.link_up;
	device->link_address = status.address;
	device->link_changed = false;
}

void health_poll(struct qpmd_device *device)
{
	struct qpmd_rxq *rxq;
	struct qpmd_txq *txq;
	uint64_t missed;

	device->overdue = false;
	if (health_has_failed(device))
		return;
	check_link(device);
	LIST_FOREACH(rxq, &device->rxqs, link)
		queue_recover(&rxq->base);
	LIST_FOREACH(txq, &device->txqs, link)
		queue_recover(&txq->base);
	memory_serve_requests(device);
	flow_counters_age(device);
	if (++device->ticks % TICKS_PER_COUNT == 0)
		qpmd_query_missed(device, &missed);
}

static void tick(void *arg)
{
	struct qpmd_device *device = arg;
	const struct qpmd_options options = device->options;
	unsigned int events;

	/* This thread serves all of EAL, so it does not queue up behind other calls. */
	if (pthread_mutex_trylock(&device->lock) == 0) {
		device->depth++;
		health_poll(device);
		device_unlock(&device);
	} else {
		device->overdue = true;
	}
	events = device->events;
	device->events &= ~(events & -events);
	rte_eal_alarm_set(TICK_US, tick, device);
	/* One event a tick, and last: its handler may close the device. */
	if (events != 0 && options.on_event != NULL)
		options.on_event(rte_bsf32(events), options.event_arg);
}

int health_start(struct qpmd_device *device)
{
	int err = rte_eal_alarm_set(TICK_US, tick, device);

	return err != 0 ? error_from_system(-err, "set an EAL alarm") : 0;
}

void health_stop(struct qpmd_device *device)
{
	rte_eal_alarm_cancel(tick, device);
	pthread_mutex_lock(&device->lock); /* orders what follows after the last poll */
	device->overdue = false;
	pthread_mutex_unlock(&device->lock);
}
