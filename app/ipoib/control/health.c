/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the sidecar works, for `health`, `stats`, the log and systemd. */
#include <err.h>

#include <rte_pmd_qpmd.h>

#include "ipoib/forward/worker.h"
#include "notify.h"
#include "ports.h"
#include "sidecar.h"
#include "tap.h"

enum {
	STALL_TICKS = 5 /* an idle worker still wakes every second */
};

/* What the last tick saw. */
static struct {
	struct queue_watch {
		uint64_t clock, sent, refused;
		unsigned int still_ticks;
		bool blocked; /* the peer was offered packets, and took none */
	} queues[MAX_QUEUES];
	bool link_down;
	uint16_t lid;
	char problem[ERROR_SIZE];
} seen;

static bool link_is_up(uint16_t port)
{
	struct rte_eth_link link;

	return rte_eth_dev_is_valid_port(port) && rte_eth_link_get_nowait(port, &link) == 0 &&
	       link.link_status;
}

static bool check_peer(const struct sidecar *sidecar)
{
	if (sidecar->peer_error[0] != '\0')
		return set_error("%s", sidecar->peer_error);
	/* The driver cannot see a tap interface that has moved to another namespace. */
	if (peer_makes_tap(sidecar->settings->peer))
		return tap_is_ready();
	return link_is_up(sidecar->config.port[PEER]) ||
	       set_error(sidecar->config.peer_is_memif
				 ? "no application is connected to the peer: start it"
				 : "the peer's link is down: check its cable, or its other end");
}

bool health_port_is_up(const struct sidecar *sidecar, enum side side)
{
	return side == PEER ? check_peer(sidecar) : link_is_up(sidecar->config.port[FABRIC]);
}

static bool check_workers(const struct sidecar *sidecar)
{
	for (uint16_t queue = 0; queue < sidecar->config.queues; queue++)
		if (seen.queues[queue].still_ticks >= STALL_TICKS)
			return set_error("the worker of queue %u has stalled: give it CPU time, or "
					 "restart the sidecar",
					 queue);
	return true;
}

bool health_check(const struct sidecar *sidecar)
{
	if (!health_port_is_up(sidecar, FABRIC))
		return set_error(
			"%s is down: check that it is set up, its cable, and that a subnet "
			"manager runs",
			sidecar->settings->interface);
	if (!check_peer(sidecar) || !check_workers(sidecar))
		return false;
	for (uint16_t queue = 0; queue < sidecar->config.queues; queue++)
		if (seen.queues[queue].blocked)
			return set_error("the peer takes no packets on queue %u: check that its "
					 "other end reads that queue",
					 queue);
	return true;
}

/* The workers are stopped on purpose while the peer is missing. */
static void watch_queue(struct queue_watch *watch, const struct worker *worker, bool stopped)
{
	const struct worker_counters *counters = &worker->counters;
	const struct queue_watch before = *watch;

	watch->clock = __atomic_load_n(&worker->now, __ATOMIC_RELAXED);
	watch->sent = __atomic_load_n(&counters->packets[PEER], __ATOMIC_RELAXED);
	watch->refused = __atomic_load_n(&counters->drops[DROP_PEER_FULL], __ATOMIC_RELAXED);
	watch->still_ticks = watch->clock == before.clock && !stopped ? before.still_ticks + 1 : 0;
	watch->blocked = watch->refused != before.refused && watch->sent == before.sent;
}

static void log_fabric_changes(const struct sidecar *sidecar)
{
	const bool down = !health_port_is_up(sidecar, FABRIC);
	const char *interface = sidecar->settings->interface;
	struct qpmd_ipoib_info info = {0};

	qpmd_query_ipoib(rte_pmd_qpmd_device(sidecar->config.port[FABRIC]), &info);
	if (down != seen.link_down)
		warnx("the link of %s is %s", interface, down ? "down" : "up");
	if (info.lid != 0 && seen.lid != 0 && info.lid != seen.lid)
		warnx("the LID of %s has changed from %u to %u", interface, seen.lid, info.lid);
	seen.link_down = down;
	seen.lid = info.lid != 0 ? info.lid : seen.lid;
}

/* A restart would not mend the link or the peer, so only a stalled worker starves the watchdog. */
void health_tick(const struct sidecar *sidecar)
{
	const char *problem;

	for (uint16_t queue = 0; queue < sidecar->config.queues; queue++)
		watch_queue(&seen.queues[queue], sidecar->config.workers[queue],
			    sidecar->peer_missing);
	if (check_workers(sidecar))
		notify_systemd("WATCHDOG", "1");
	log_fabric_changes(sidecar);
	problem = health_check(sidecar) ? "" : last_error();
	if (strcmp(problem, seen.problem) == 0)
		return;
	snprintf(seen.problem, sizeof(seen.problem), "%s", problem);
	warnx("%s%s", problem[0] != '\0' ? "unhealthy: " : "healthy", problem);
	notify_systemd("STATUS", problem);
}
