/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes an IPoIB port, and runs its control thread. */
#include "ipoib/ipoib.h"

#include <poll.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "dpdk_compat.h"

enum {
	CONTROL_RING_SIZE = 256,
	BUSY_TICK_MS = 2, /* while the SA's answers are coming */
	TICK_MS = 10,
	QUIET_TICK_MS = 50,
	TICKS_TO_QUIET = 100,
	PORT_POLL_MS = 250,
	POLLS_PER_RESOLVE = 4, /* about a neighbour that a burst does not know */
	BRIEF_WAIT_MS = 500,
	LONG_WAIT_MS = 10000,
	NETDEV_QKEY = 0x0b1b
};

uint64_t ipoib_now(void)
{
	return rte_get_timer_cycles() / (rte_get_timer_hz() / MS_PER_S);
}

static int read_port(struct ipoib *ipoib)
{
	struct ib_port port;
	int err = ipoib->underlay.ops->query(&ipoib->underlay, &port);

	if (err != 0)
		return err;
	ipoib->stale |= port.active != ipoib->port.active || port.lid != ipoib->port.lid ||
			port.sm_lid != ipoib->port.sm_lid;
	ipoib->port = port;
	ipoib->shared->gid = port.gid;
	return 0;
}

/* After a port event or a change of the port's LID, all paths and groups are in doubt. */
static void follow_port(struct ipoib *ipoib)
{
	const unsigned int changes =
		__atomic_load_n(&ipoib->underlay.port_events, __ATOMIC_RELAXED);
	const bool has_events = ipoib->underlay.mode != QPMD_IPOIB_VFIO;

	ipoib->stale |= changes != ipoib->port_events_seen;
	ipoib->port_events_seen = changes;
	if ((has_events && !ipoib->stale) || read_port(ipoib) != 0 || !ipoib->port.active ||
	    !ipoib->stale)
		return;
	sa_restart(ipoib);
	paths_invalidate(ipoib);
	groups_invalidate(ipoib);
	ipoib->stale = paths_set_defaults(ipoib) != 0;
}

static void handle_message(struct ipoib *ipoib, const struct control_msg *msg)
{
	const struct ip_address first = ip_address(msg->ip_version, msg->bytes),
				second = ip_address(msg->ip_version,
						    msg->bytes + ip_size(msg->ip_version));

	if (msg->kind == MSG_JOIN_GROUP)
		group_want(ipoib, &first);
	else if (msg->kind == MSG_RESOLVE)
		resolver_ask(ipoib, &first, &second);
	else
		resolver_handle(ipoib, msg);
}

static void handle_messages(struct ipoib *ipoib)
{
	struct control_msg msg;

	for (int left = CONTROL_RING_SIZE;
	     left > 0 &&
	     rte_ring_sc_dequeue_elem(ipoib->shared->to_control, &msg, sizeof(msg)) == 0;
	     left--)
		handle_message(ipoib, &msg);
}

void ipoib_poll(struct ipoib *ipoib, unsigned int port_poll)
{
	if (port_poll != 0 || __atomic_load_n(&ipoib->underlay.port_events, __ATOMIC_RELAXED) !=
				      ipoib->port_events_seen)
		follow_port(ipoib);
	if (port_poll % POLLS_PER_RESOLVE == 1)
		__atomic_store_n(&ipoib->shared->may_ask, true, __ATOMIC_RELAXED);
	if (__atomic_exchange_n(&ipoib->shared->routes.woken, false, __ATOMIC_ACQUIRE) ||
	    port_poll != 0)
		paths_poll(ipoib);
	if (!ipoib->port.active)
		return;
	groups_poll(ipoib);
	sa_poll(ipoib);
}

static int next_tick(const struct ipoib *ipoib, uint64_t idle)
{
	if (ipoib->sa.sent_count != 0 && ipoib->sa.misses == 0 && ipoib->port.active &&
	    !ipoib->nic->failed)
		return BUSY_TICK_MS;
	return idle < TICKS_TO_QUIET ? TICK_MS : QUIET_TICK_MS;
}

/* A burst may make no system call, so its messages are found by polling. */
static dpdk_thread_result run_thread(void *arg)
{
	struct ipoib *ipoib = arg;
	struct pollfd kernel = {netlink_fd(ipoib), POLLIN};
	uint64_t next_poll = 0, idle = 0;
	unsigned int port_polls = 0;

	for (int tick = 0; !__atomic_load_n(&ipoib->stopping, __ATOMIC_RELAXED);) {
		const bool readable = poll(&kernel, 1, tick) > 0, due = ipoib_now() >= next_poll;

		pthread_mutex_lock(&ipoib->lock);
		if (readable)
			netlink_read(ipoib);
		idle = rte_ring_empty(ipoib->shared->to_control) ? idle + 1 : 0;
		handle_messages(ipoib);
		if (due)
			next_poll = ipoib_now() + PORT_POLL_MS;
		if (!ipoib->nic->failed)
			ipoib_poll(ipoib, due ? ++port_polls : 0);
		tick = next_tick(ipoib, idle);
		pthread_mutex_unlock(&ipoib->lock);
	}
	return 0;
}

static int create_shared(struct ipoib *ipoib, bool native)
{
	static const struct rte_mbuf_dynfield peer = {QPMD_IPOIB_PEER_FIELD, sizeof(uint64_t),
						      sizeof(uint64_t)};
	const size_t ring_size = rte_ring_get_memsize_elem(sizeof(struct control_msg),
							   CONTROL_RING_SIZE),
		     offset = RTE_CACHE_LINE_ROUNDUP(sizeof(*ipoib->shared));
	struct ipoib_shared *shared = ipoib->shared =
		nic_allocate(ipoib->nic, offset + 2 * ring_size, RTE_CACHE_LINE_SIZE);
	const struct underlay *underlay = &ipoib->underlay;

	if (shared == NULL)
		return error_no_memory("the table of neighbours");
	shared->to_control = RTE_PTR_ADD(shared, offset);
	shared->to_app = RTE_PTR_ADD(shared, offset + ring_size);
	rte_ring_init(shared->to_control, "qpmd", CONTROL_RING_SIZE, 0);
	rte_ring_init(shared->to_app, "qpmd", CONTROL_RING_SIZE, 0);
	paths_open(ipoib);
	shared->pkey = underlay->pkey;
	shared->scope = underlay->broadcast.bytes[1];
	shared->resolves = !kernel_resolves(underlay);
	memcpy(shared->headers[0], &(rte_be16_t){RTE_BE16(RTE_ETHER_TYPE_IPV4)},
	       sizeof(rte_be16_t));
	memcpy(shared->headers[1], &(rte_be16_t){RTE_BE16(RTE_ETHER_TYPE_IPV6)},
	       sizeof(rte_be16_t));
	shared->peer_field = native ? rte_mbuf_dynfield_register(&peer) : -1;
	return native && shared->peer_field < 0
		       ? error_from_system(rte_errno, "add a field to the mbuf")
		       : 0;
}

void ipoib_set_qkey(struct ipoib *ipoib, uint32_t qkey)
{
	ipoib->underlay.qkey = qkey;
	ipoib->shared->qkey = rte_cpu_to_be_32(qkey);
}

static bool sa_has_answered(const struct ipoib *ipoib, const void *unused __rte_unused)
{
	return ipoib->sa.answers;
}

/* The kernel holds the broadcast group's record too. False if it does not tell all that we need. */
static bool ask_kernel(struct ipoib *ipoib)
{
	const struct underlay *underlay = &ipoib->underlay;
	uint32_t qkey;

	if (underlay->mode == QPMD_IPOIB_VFIO || underlay->connected)
		return false;
	if (netdev_read_qkey(ipoib, &qkey))
		ipoib_set_qkey(ipoib, qkey);
	else if (kernel_resolves(underlay))
		/* mlx5 never changes it, so every packet that the netdev's QP takes carries it. */
		ipoib_set_qkey(ipoib, NETDEV_QKEY);
	else
		return false;
	return true;
}

static bool knows_broadcast_group(const struct ipoib *ipoib, const void *unused __rte_unused)
{
	return ipoib->broadcast.mlid != 0;
}

/*
 * The broadcast group sets the Q_Key and the MTU, and no QP can be made without them. If the SA is
 * late and the kernel knows them, the port opens anyway, and takes the answer when it comes.
 */
static int read_broadcast_group(struct ipoib *ipoib)
{
	struct nic *nic = ipoib->nic;
	int err;

	group_want(ipoib, NULL);
	err = sa_wait(ipoib, sa_has_answered, NULL, BRIEF_WAIT_MS);
	/* A port that resolves by itself is of no use if the SA has refused, or cannot be asked. */
	if (ipoib->broadcast.mlid == 0 && (!ipoib->shared->resolves || err == -ETIMEDOUT) &&
	    ask_kernel(ipoib))
		return 0;
	if (err != 0 && sa_wait(ipoib, sa_has_answered, NULL, LONG_WAIT_MS) != 0)
		return FAIL(EHOSTUNREACH, "%s", ipoib->sa.problem);
	/* After a change of subnet manager, the SA refuses until the port has joined again. */
	if (sa_wait(ipoib, knows_broadcast_group, NULL, LONG_WAIT_MS) != 0)
		return FAIL(ENOENT,
			    "partition %#06x has no IPoIB broadcast group: give it the flag "
			    "`ipoib` in partitions.conf",
			    ipoib->underlay.pkey);
	nic->caps.max_mtu = RTE_MIN(nic->caps.max_mtu, sa_mtu(ipoib->broadcast.mtu) - IPOIB_HEADER);
	return 0;
}

static int join_subnet(struct ipoib *ipoib)
{
	int err = read_port(ipoib);

	if (err != 0)
		return err;
	ipoib->transport.grh_required = ipoib->port.grh_required;
	ipoib->stale = false;
	sa_open(ipoib);
	err = paths_set_defaults(ipoib);
	return err != 0 ? err : read_broadcast_group(ipoib);
}

static int open_control_sq(struct ipoib *ipoib)
{
	struct nic_queue_attr attr = {.send = true};

	underlay_queue_attr(&ipoib->underlay, &attr);
	return control_sq_open(&ipoib->control_sq, ipoib->nic, attr, ipoib->shared->overlay);
}

static int start(struct ipoib *ipoib, const struct qpmd_options *options)
{
	const struct underlay *underlay = &ipoib->underlay;
	int err = underlay_open(&ipoib->underlay, ipoib->nic, options);

	if (err == 0)
		err = create_shared(ipoib, options->ipoib_native);
	if (err == 0)
		err = join_subnet(ipoib);
	if (err == 0)
		err = ipoib->underlay.ops->start(&ipoib->underlay);
	if (err != 0)
		return err;
	ipoib->shared->mtu = ipoib->nic->caps.max_mtu;
	ipoib->shared->overlay =
		underlay->mode != QPMD_IPOIB_SPLIT && underlay->mode != QPMD_IPOIB_UD;
	ipoib->shared->underlay = ipoib->own_qpn =
		underlay->mode != QPMD_IPOIB_UD ? underlay->qpn : 0;
	ipoib->shared->mac = pseudo_mac(link_address(underlay->qpn, ipoib->port.lid));
	err = ipoib->shared->resolves ? open_control_sq(ipoib) : netlink_open(ipoib);
	if (err != 0)
		return err;
	err = dpdk_start_control_thread(&ipoib->thread, "qpmd-subnet", run_thread, ipoib);
	ipoib->threaded = err == 0;
	return err != 0 ? error_from_system(-err, "start a thread") : 0;
}

int ipoib_open(struct nic *nic, const struct qpmd_options *options, struct ipoib **result)
{
	struct ipoib *ipoib = malloc(sizeof(*ipoib));
	int err;

	if (ipoib == NULL)
		return error_from_system(ENOMEM, "start IPoIB");
	*ipoib = (struct ipoib){nic,
				.transport = {&ipoib->underlay,
					      nic_has(nic, QPMD_CAP_VFIO) ? &qp1_ops : &umad_ops,
					      PTHREAD_MUTEX_INITIALIZER},
				.lock = PTHREAD_MUTEX_INITIALIZER};
	pthread_mutex_lock(&ipoib->lock);
	err = start(ipoib, options);
	pthread_mutex_unlock(&ipoib->lock);
	if (err != 0)
		ipoib_close(ipoib);
	else
		*result = ipoib;
	return err;
}

void ipoib_close(struct ipoib *ipoib)
{
	if (ipoib == NULL)
		return;
	__atomic_store_n(&ipoib->stopping, true, __ATOMIC_RELAXED);
	if (ipoib->threaded)
		pthread_join(ipoib->thread, NULL);
	pthread_mutex_lock(&ipoib->lock);
	groups_close(ipoib);
	neighbours_clear(ipoib);
	paths_close(ipoib);
	pthread_mutex_unlock(&ipoib->lock);
	netlink_close(ipoib);
	control_sq_close(&ipoib->control_sq);
	qpmd_destroy_gsi(ipoib->user_gsi);
	qpmd_destroy_gsi(ipoib->sa.gsi);
	if (ipoib->underlay.ops != NULL)
		ipoib->underlay.ops->close(&ipoib->underlay);
	if (!ipoib->nic->timed_out)
		rte_free(ipoib->shared);
	free(ipoib);
}

/* Takes no lock, so any figure may be a moment old. */
void ipoib_query(struct ipoib *ipoib, struct qpmd_ipoib_info *info)
{
	const struct underlay *underlay = &ipoib->underlay;

	*info = (struct qpmd_ipoib_info){underlay->mode,
					 ipoib->port.gid,
					 ipoib->own_qpn,
					 underlay->qkey,
					 ipoib->port.lid,
					 ipoib->port.sm_lid,
					 underlay->pkey,
					 underlay->pkey_index,
					 ipoib->sa.answers,
					 .neighbours = ipoib->neighbour_count,
					 .groups = ipoib->group_count,
					 .drops = ipoib->shared->drops};
	if (!info->has_sa)
		rte_strlcpy(info->sa_problem, ipoib->sa.problem, sizeof(info->sa_problem));
}
