/* SPDX-License-Identifier: BSD-3-Clause */
/* Bringing IPoIB up and down, and the thread that follows the subnet. */
#include "ib/ib.h"

#include <poll.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "dpdk_compat.h"

enum {
	NOTES = 256,
	TICK_MS = 10,
	QUIET_TICK_MS = 50,
	TICKS_TO_QUIET = 100,
	LOOK_MS = 250,
	LOOKS_PER_RETRY = 4,
	LOOKS_PER_CHECK = 12
};

static int read_port(struct ib *ib)
{
	struct subnet_port port;
	int err = ib->nic->subnet->query(ib->nic, &port);

	if (err != 0)
		return err;
	ib->stale |= port.active != ib->port.active || port.lid != ib->port.lid ||
		     port.sm_lid != ib->port.sm_lid;
	ib->port = port;
	ib->link->lid = port.lid;
	ib->link->grh_required = port.grh_required;
	return 0;
}

/* Under VFIO no event tells of a new subnet manager; that it has forgotten the port does. */
static void look(struct ib *ib, unsigned int count)
{
	const unsigned int changes = __atomic_load_n(&ib->nic->underlay.changes, __ATOMIC_RELAXED);
	const bool deaf = ib->nic->underlay.mode == QPMD_IPOIB_VFIO;

	ib->stale |= changes != ib->changes_seen;
	ib->changes_seen = changes;
	if (((ib->stale || deaf) && read_port(ib) != 0) || !ib->port.active || ib->sa == NULL)
		return;
	if (deaf && count % LOOKS_PER_CHECK == 0 && !groups_hold(ib))
		ib->stale = true;
	if (ib->stale || (!ib->sa_answers && count % LOOKS_PER_RETRY == 0)) {
		ib->stale = false;
		groups_refresh(ib, true);
		neighbours_refresh(ib, true);
		return;
	}
	if (ib->sa_answers)
		groups_refresh(ib, false);
	if (count % LOOKS_PER_RETRY == 0)
		neighbours_refresh(ib, false);
}

static void take_notes(struct ib *ib)
{
	struct ip_address group;
	struct note note;

	for (int left = NOTES;
	     left > 0 && rte_ring_sc_dequeue_elem(ib->link->to_control, &note, sizeof(note)) == 0;
	     left--)
		if (note.kind == NOTE_WANT_GROUP) {
			group = ip_address(note.ip_version, note.bytes);
			group_want(ib, &group);
		} else {
			resolver_take(ib, &note);
		}
}

/* A burst may make no system call, so its notes are found by looking. */
static dpdk_thread_result follow(void *arg)
{
	struct ib *ib = arg;
	struct pollfd kernel = {netlink_fd(ib), POLLIN};
	uint64_t next_look = 0, idle = 0;

	for (unsigned int looks = 1; !__atomic_load_n(&ib->stopping, __ATOMIC_RELAXED);) {
		const bool news =
			poll(&kernel, 1, idle < TICKS_TO_QUIET ? TICK_MS : QUIET_TICK_MS) > 0;

		pthread_mutex_lock(&ib->lock);
		if (news)
			netlink_read(ib);
		idle = rte_ring_empty(ib->link->to_control) ? idle + 1 : 0;
		take_notes(ib);
		if (rte_get_timer_cycles() >= next_look && !ib->nic->failed) {
			look(ib, looks++);
			next_look =
				rte_get_timer_cycles() + rte_get_timer_hz() * LOOK_MS / MS_PER_S;
		}
		pthread_mutex_unlock(&ib->lock);
	}
	return 0;
}

static int create_link(struct ib *ib, bool native)
{
	static const struct rte_mbuf_dynfield peer = {QPMD_IPOIB_PEER_FIELD, sizeof(uint64_t),
						      sizeof(uint64_t)};
	const size_t ring_size = rte_ring_get_memsize_elem(sizeof(struct note), NOTES),
		     offset = RTE_CACHE_LINE_ROUNDUP(sizeof(*ib->link));
	struct ipoib_link *link = ib->link =
		nic_allocate(ib->nic, offset + 2 * ring_size, RTE_CACHE_LINE_SIZE);
	const struct underlay *underlay = &ib->nic->underlay;

	if (link == NULL)
		return error_no_memory("the table of neighbours");
	link->to_control = RTE_PTR_ADD(link, offset);
	link->to_program = RTE_PTR_ADD(link, offset + ring_size);
	rte_ring_init(link->to_control, "qpmd", NOTES, 0);
	rte_ring_init(link->to_program, "qpmd", NOTES, 0);
	link->qkey = rte_cpu_to_be_32(underlay->qkey);
	link->pkey = underlay->pkey;
	link->scope = underlay->broadcast.bytes[1];
	link->resolves = !kernel_resolves(underlay);
	memcpy(link->headers[0], &(rte_be16_t){RTE_BE16(RTE_ETHER_TYPE_IPV4)}, sizeof(rte_be16_t));
	memcpy(link->headers[1], &(rte_be16_t){RTE_BE16(RTE_ETHER_TYPE_IPV6)}, sizeof(rte_be16_t));
	link->peer_field = native ? rte_mbuf_dynfield_register(&peer) : -1;
	return native && link->peer_field < 0
		       ? error_from_system(rte_errno, "add a field to the mbuf")
		       : 0;
}

/* The broadcast group sets the Q_Key and the MTU. Beside the netdev the usual ones will do. */
static int meet_subnet(struct ib *ib)
{
	struct nic *nic = ib->nic;
	int err = read_port(ib);

	if (err != 0)
		return err;
	ib->carrier.grh_required = ib->port.grh_required;
	sa_open(ib);
	group_want(ib, NULL);
	ib->stale = false;
	if (ib->group_mtu != 0)
		nic->caps.max_mtu = RTE_MIN(nic->caps.max_mtu, ib->group_mtu - IPOIB_HEADER);
	else if (ib->link->resolves && !ib->sa_answers)
		return FAIL(EHOSTUNREACH, "%s", ib->sa_problem);
	else if (ib->link->resolves)
		return FAIL(ENOENT,
			    "partition %#06x has no IPoIB broadcast group: give it the flag "
			    "`ipoib` in partitions.conf",
			    nic->underlay.pkey);
	return 0;
}

static int start(struct ib *ib, const struct qpmd_options *options)
{
	const struct underlay *underlay = &ib->nic->underlay;
	int err = create_link(ib, options->ipoib_native);

	if (err == 0)
		err = meet_subnet(ib);
	if (err == 0)
		err = ib->nic->subnet->start(ib->nic);
	if (err != 0)
		return err;
	ib->link->mtu = ib->nic->caps.max_mtu;
	ib->link->overlay = underlay->mode != QPMD_IPOIB_SPLIT && underlay->mode != QPMD_IPOIB_UD;
	ib->link->underlay = ib->own_qpn = underlay->mode != QPMD_IPOIB_UD ? underlay->qpn : 0;
	ib->link->mac = pseudo_mac(link_address(underlay->qpn, ib->port.lid));
	err = ib->link->resolves ? courier_open(&ib->courier, ib->nic, (struct nic_queue_attr){0},
						ib->link->overlay)
				 : netlink_open(ib);
	if (err != 0)
		return err;
	err = dpdk_start_control_thread(&ib->thread, "qpmd-subnet", follow, ib);
	ib->threaded = err == 0;
	return err != 0 ? error_from_system(-err, "start a thread") : 0;
}

int ib_open(struct nic *nic, const struct qpmd_options *options, struct ib **result)
{
	struct ib *ib = malloc(sizeof(*ib));
	int err;

	if (ib == NULL)
		return error_from_system(ENOMEM, "start IPoIB");
	*ib = (struct ib){nic,
			  .carrier = {nic, nic_has(nic, QPMD_CAP_VFIO) ? &qp1_ops : &umad_ops,
				      PTHREAD_MUTEX_INITIALIZER},
			  .lock = PTHREAD_MUTEX_INITIALIZER};
	err = start(ib, options);
	if (err != 0)
		ib_close(ib);
	else
		*result = ib;
	return err;
}

void ib_close(struct ib *ib)
{
	if (ib == NULL)
		return;
	__atomic_store_n(&ib->stopping, true, __ATOMIC_RELAXED);
	if (ib->threaded)
		pthread_join(ib->thread, NULL);
	ib->stopping = !ib->sa_answers; /* leaving the groups then waits for no answer */
	groups_close(ib);
	neighbours_clear(ib);
	netlink_close(ib);
	courier_close(&ib->courier);
	qpmd_destroy_gsi(ib->user_gsi);
	qpmd_destroy_gsi(ib->sa);
	if (!ib->nic->mute)
		rte_free(ib->link);
	free(ib);
}

/* Takes no lock, so that it never waits behind the SA; any figure may be a moment old. */
void ib_query(struct ib *ib, struct qpmd_ipoib_info *info)
{
	const struct underlay *underlay = &ib->nic->underlay;

	*info = (struct qpmd_ipoib_info){underlay->mode,
					 ib->port.gid,
					 ib->own_qpn,
					 underlay->qkey,
					 ib->port.lid,
					 ib->port.sm_lid,
					 underlay->pkey,
					 underlay->pkey_index,
					 ib->sa_answers,
					 .neighbours = ib->neighbour_count,
					 .groups = ib->group_count,
					 .drops = ib->link->drops};
	if (!info->has_sa)
		rte_strlcpy(info->sa_problem, ib->sa_problem, sizeof(info->sa_problem));
}

uint32_t ib_add_sender(struct ib *ib, uint32_t qpn, uint32_t endpoint)
{
	struct ipoib_link *link = ib->link;
	uint32_t slot = 0;

	while (link->senders[slot].qpn != 0)
		slot++;
	link->senders[slot] =
		(struct sender){link->overlay ? ib->nic->underlay.qpn : qpn, endpoint};
	link->sender_count = RTE_MAX(link->sender_count, slot + 1);
	return slot;
}

void ib_remove_sender(struct ib *ib, uint32_t slot)
{
	ib->link->senders[slot].qpn = 0;
}
