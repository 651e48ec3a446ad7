/* SPDX-License-Identifier: BSD-3-Clause */
/* The port: its MTU, link, counters and clock. */
#include "core/memory.h"
#include "core/queue.h"
#include "core/remote.h"
#include "core/rss.h"
#include "ib/ib.h"
#include "prm/steering.h"

/* Queues name their partition by its index in the P_Key table, which the subnet manager may change.
 */
static int find_partition(struct nic *nic, enum partition *partition)
{
	const struct underlay *underlay = &nic->underlay;
	uint16_t pkey, index;
	int err = nic->subnet->query_pkey(nic, underlay->pkey_index, &pkey);

	if (err != 0)
		return err;
	pkey |= PKEY_FULL_MEMBER;
	*partition = pkey == underlay->pkey ? PARTITION_IN_PLACE : PARTITION_MOVED;
	if (pkey == PKEY_FULL_MEMBER)
		err = subnet_find_pkey(nic, underlay->pkey, &index, &pkey);
	if (err == -ENOENT)
		*partition = PARTITION_GONE;
	return err == -ENOENT ? 0 : err;
}

int port_examine(struct qpmd_device *device, struct qpmd_port *port, struct subnet_place *place)
{
	struct subnet_port state = {0};
	int err;

	*place = (struct subnet_place){0};
	if (device->ib == NULL)
		return device->nic->ops->query(device->nic, port);
	err = device->nic->subnet->query(device->nic, &state);
	if (err == 0 && state.active)
		err = find_partition(device->nic, &place->partition);
	place->lid = state.lid;
	*port = (struct qpmd_port){device->ib->link->mac, device->caps.max_mtu,
				   state.active && place->partition == PARTITION_IN_PLACE,
				   state.speed_mbps};
	return err;
}

static int port_query(struct qpmd_device *device, struct qpmd_port *port)
{
	return port_examine(device, port, &(struct subnet_place){0});
}

int port_start(struct qpmd_device *device)
{
	struct subnet_place place;
	struct qpmd_port port;
	int err = port_examine(device, &port, &place);

	if (err != 0)
		return err;
	device->link_up = port.link_up;
	device->lid = place.lid;
	device->mtu_at_open = device->port_mtu = port.mtu;
	device->max_frame = port.mtu + QPMD_FRAME_OVERHEAD;
	return nic_query_missed(device->nic, &device->missed_seen);
}

void port_restore(struct qpmd_device *device)
{
	if (device->port_mtu != device->mtu_at_open && !device->nic->failed)
		device->nic->ops->set_mtu(device->nic, device->mtu_at_open);
}

int qpmd_query_port(struct qpmd_device *device, struct qpmd_port *port)
{
	int err;

	if (in_secondary())
		return remote_query(device, REMOTE_PORT, port, sizeof(*port));
	CONTROL_CALL(device);
	err = port_query(device, port);
	port->mtu = device->max_frame - QPMD_FRAME_OVERHEAD;
	port->link_up = err == 0 && port->link_up && device->fate == NEWS_NONE;
	return err;
}

int qpmd_set_mtu(struct qpmd_device *device, uint16_t mtu)
{
	CONTROL_CALL(device);
	const struct qpmd_rxq *rxq;
	struct qpmd_port port;
	int err;

	if (mtu < QPMD_MIN_MTU || mtu > device->caps.max_mtu)
		return FAIL(EINVAL, "the port cannot have an MTU of %u: choose from %u to %u", mtu,
			    QPMD_MIN_MTU, device->caps.max_mtu);
	LIST_FOREACH(rxq, &device->rxqs, link)
		if (rxq->base.running && rxq_max_frame(rxq) < (uint32_t)mtu + QPMD_FRAME_OVERHEAD)
			return FAIL(EINVAL,
				    "MTU %u needs %u bytes and a running queue holds %u: stop it, "
				    "then use scatter or larger mbufs",
				    mtu, mtu + QPMD_FRAME_OVERHEAD, rxq_max_frame(rxq));
	err = port_query(device, &port);
	if (err == 0 && port.mtu != mtu && device->ib == NULL) {
		err = device->nic->ops->set_mtu(device->nic, mtu);
		if (err == 0)
			device->port_mtu = mtu;
		else if (err == -EPERM && mtu < port.mtu)
			err = 0;
	}
	if (err == 0)
		memory_set_max_frame(device, mtu + QPMD_FRAME_OVERHEAD);
	return err;
}

int qpmd_set_link(struct qpmd_device *device, bool up)
{
	CONTROL_CALL(device);
	if (device->ib != NULL)
		return up ? 0
			  : FAIL(ENOTSUP,
				 "an InfiniBand link is the subnet manager's: use ibportstate");
	return device->nic->ops->set_link(device->nic, up);
}

int qpmd_set_loopback(struct qpmd_device *device, bool on)
{
	CONTROL_CALL(device);
	int err = on && device->ib == NULL ? device->nic->ops->enable_loopback(device->nic) : 0;

	if (err == 0)
		device->nic->endpoint.hears = on ? HEARS_UNICAST | HEARS_MULTICAST : 0;
	return err;
}

int qpmd_query_missed(struct qpmd_device *device, uint64_t *missed)
{
	uint32_t now;
	int err = 0;

	if (in_secondary())
		return remote_query(device, REMOTE_MISSED, missed, sizeof(*missed));
	CONTROL_CALL(device);
	now = device->missed_seen;
	/* The last figure of a dead device stays readable. */
	if (!device->nic->failed)
		err = nic_query_missed(device->nic, &now);
	if (err != 0)
		return err;
	device->missed += now - device->missed_seen;
	device->missed_seen = now;
	*missed = device->missed + rss_missed(device);
	return 0;
}

int qpmd_query_port_drops(struct qpmd_device *device, struct qpmd_port_drops *drops)
{
	if (in_secondary())
		return remote_query(device, REMOTE_DROPS, drops, sizeof(*drops));
	CONTROL_CALL(device);
	*drops = (struct qpmd_port_drops){0};
	return device->ib == NULL ? device->nic->ops->query_drops(device->nic, drops) : 0;
}

/* Takes no lock: programs call it between bursts. */
int qpmd_read_clock(struct qpmd_device *device, uint64_t *ticks)
{
	if (!(device->caps.flags & QPMD_CAP_TIMESTAMP))
		return FAIL(ENOTSUP, "this device has no clock that qpmd can read: it needs DevX");
	if (in_secondary())
		return remote_query(device, REMOTE_CLOCK, ticks, sizeof(*ticks));
	return device->nic->ops->read_clock(device->nic, ticks);
}
