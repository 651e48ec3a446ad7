/* SPDX-License-Identifier: BSD-3-Clause */
#include "workers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_interrupts.h>
#include <rte_rcu_qsbr.h>

#include "lane.h"
#include "problem.h"

enum {
	SPIN_US = 200,
	/* A sleep lasts this part of the silence before it, so waking late costs little. */
	SLEEP_SHARE = 8,
	LONGEST_SLEEP_MS = 1000,
	LONGEST_DEAF_SLEEP_MS = 10 /* if a port has no interrupts */
};

struct worker {
	struct lane *lane;
	pthread_t thread;
	rte_cpuset_t cpus;
	int epoll;
	struct rte_epoll_event wake;
	bool interrupts[SIDES], armed;
};

static struct worker workers[MAX_QUEUES];
static unsigned int running;
static atomic_bool stopping;
static struct rte_rcu_qsbr *_Atomic bursts;
static __thread bool is_worker;

static void subscribe(struct worker *worker, int operation)
{
	const struct lane *lane = worker->lane;

	log_hold();
	for (enum side side = FABRIC; side < SIDES; side++)
		worker->interrupts[side] =
			lane->wiring->interrupts[side] &&
			rte_eth_dev_rx_intr_ctl_q(lane->wiring->port[side], lane->queue,
						  worker->epoll, operation, NULL) == 0;
	log_release();
	worker->wake.epdata = (struct rte_epoll_data){.event = EPOLLIN, .data = worker};
	rte_epoll_ctl(worker->epoll,
		      operation == RTE_INTR_EVENT_ADD ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, lane->wake,
		      &worker->wake);
}

/* They stay armed from one sleep to the next, which keeps waking for a deaf port cheap. */
static void arm(struct worker *worker, bool on)
{
	if (worker->armed == on)
		return;
	worker->armed = on;
	for (enum side side = FABRIC; side < SIDES; side++)
		if (worker->interrupts[side])
			(on ? rte_eth_dev_rx_intr_enable : rte_eth_dev_rx_intr_disable)(
				worker->lane->wiring->port[side], worker->lane->queue);
}

static bool poll_lane(struct lane *lane)
{
	const uint16_t received = lane_from_fabric(lane);

	return received + lane_from_peer(lane) != 0;
}

/* Returns whether there is a reason to be alert. */
static bool doze(struct worker *worker, uint64_t silent_ms)
{
	const uint64_t longest = worker->interrupts[FABRIC] && worker->interrupts[PEER]
					 ? LONGEST_SLEEP_MS
					 : LONGEST_DEAF_SLEEP_MS;
	struct rte_epoll_event events[SIDES + 1];
	struct lane *lane = worker->lane;
	eventfd_t wakes = 0;
	int count = 0;
	bool busy;

	/* Sent mbufs are otherwise only freed by the next send, which needs an mbuf first. */
	rte_eth_tx_done_cleanup(lane->wiring->port[FABRIC], lane->queue, 0);
	arm(worker, true);
	/* A packet that came just before that raises no interrupt. */
	busy = poll_lane(lane);
	rte_rcu_qsbr_thread_offline(bursts, lane->queue);
	if (!busy)
		count = rte_epoll_wait(worker->epoll, events, RTE_DIM(events),
				       RTE_MIN(1 + silent_ms / SLEEP_SHARE, longest));
	rte_rcu_qsbr_thread_online(bursts, lane->queue);
	arm(worker, !busy && count == 0);
	for (int i = 0; i < count; i++)
		if (events[i].epdata.data == worker)
			eventfd_read(lane->wake, &wakes);
	return busy || wakes != 0;
}

static void forward(struct worker *worker)
{
	const uint64_t millisecond = rte_get_tsc_hz() / MS_PER_S;
	const uint64_t spin = rte_get_tsc_hz() / US_PER_S * SPIN_US;
	uint64_t busy_at = rte_rdtsc(), tick_at = 0;
	struct lane *lane = worker->lane;

	while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
		const uint64_t now = rte_rdtsc();

		if (unlikely(now >= tick_at)) {
			lane_tick(lane, now / millisecond);
			tick_at = now + millisecond;
		}
		if (poll_lane(lane)) {
			busy_at = now;
			arm(worker, false);
		} else if (now > busy_at + spin && doze(worker, (now - busy_at) / millisecond)) {
			busy_at = rte_rdtsc();
			tick_at = 0;
		}
		rte_rcu_qsbr_quiescent(bursts, lane->queue);
	}
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	const uint16_t queue = worker->lane->queue;
	char name[16];

	is_worker = true;
	snprintf(name, sizeof(name), "qpmd-queue%u", queue);
	pthread_setname_np(pthread_self(), name);
	pthread_setaffinity_np(pthread_self(), sizeof(worker->cpus), &worker->cpus);
	rte_thread_register(); /* for a cache of mbufs */
	subscribe(worker, RTE_INTR_EVENT_ADD);
	rte_rcu_qsbr_thread_online(bursts, queue);
	forward(worker);
	arm(worker, false);
	rte_rcu_qsbr_thread_offline(bursts, queue);
	subscribe(worker, RTE_INTR_EVENT_DEL);
	rte_mempool_cache_flush(NULL, worker->lane->wiring->pool);
	rte_thread_unregister();
	return NULL;
}

/* Queues take the CPUs of EAL's worker lcores in turn, or those of this thread if it has none. */
static void place_workers(uint16_t count)
{
	unsigned int lcore = -1;

	for (uint16_t i = 0; i < count; i++) {
		if (rte_lcore_count() == 1) {
			rte_thread_get_affinity(&workers[i].cpus);
			continue;
		}
		lcore = rte_get_next_lcore(lcore, true, true);
		workers[i].cpus = rte_lcore_cpuset(lcore);
	}
}

static bool track_bursts(void)
{
	static uint8_t room[8192] __rte_cache_aligned;
	struct rte_rcu_qsbr *tracker = (void *)room;

	if (rte_rcu_qsbr_get_memsize(MAX_QUEUES) > sizeof(room) ||
	    rte_rcu_qsbr_init(tracker, MAX_QUEUES) != 0)
		return refuse("cannot track the workers: this DPDK needs more room for that");
	for (unsigned int i = 0; i < MAX_QUEUES; i++)
		rte_rcu_qsbr_thread_register(tracker, i);
	bursts = tracker;
	return true;
}

bool workers_start(const struct wiring *wiring)
{
	if (bursts == NULL && !track_bursts())
		return false;
	stopping = false;
	place_workers(wiring->queues);
	for (; running < wiring->queues; running++) {
		struct worker *worker = &workers[running];
		int err;

		worker->lane = wiring->lanes[running];
		worker->epoll = epoll_create1(EPOLL_CLOEXEC);
		err = worker->epoll < 0 ? errno
					: pthread_create(&worker->thread, NULL, work, worker);
		if (err != 0) {
			close(worker->epoll);
			return refuse("cannot start a thread for queue %u: %s; raise the limit, or "
				      "use fewer --queues",
				      running, strerror(err));
		}
	}
	return true;
}

void workers_stop(void)
{
	stopping = true;
	while (running != 0) {
		struct worker *worker = &workers[--running];

		lane_wake(worker->lane);
		pthread_join(worker->thread, NULL);
		close(worker->epoll);
	}
}

void workers_await_bursts(void)
{
	uint64_t token;

	if (bursts == NULL || is_worker)
		return;
	token = rte_rcu_qsbr_start(bursts);
	/* The worker may be waiting for this very CPU. */
	while (!rte_rcu_qsbr_check(bursts, token, false))
		usleep(SPIN_US);
}
