/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's settings, through the kernel's netdev. */
#include <linux/sockios.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "backend/kernel/kernel.h"

/*
 * ASSUMED: the port takes frames of 10,000 bytes, as every ConnectX so far. Only netlink would
 * tell. To confirm, see "maxmtu" in `ip -d link`.
 */
enum {
	MAX_MTU = 9978
};

int netdev_open(struct nic *nic)
{
	struct kernel_port *port = nic->port = calloc(1, sizeof(*port));
	const struct qpmd_identity *identity = &nic->caps.identity;

	if (port == NULL)
		return error_from_system(ENOMEM, "open the netdev");
	/* This needs CAP_NET_RAW as steering does, and so reports its lack at once. */
	port->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (port->socket < 0)
		return error_from_system(errno, "take packets from the port");
	nic->caps.ifindex = identity->netdev[0] != '\0' ? if_nametoindex(identity->netdev) : 0;
	if (nic->caps.ifindex == 0)
		return FAIL(ENODEV,
			    "%s has no netdev in this network namespace: move it here with "
			    "`ip link set NAME netns PID`, or on a Socket Direct card use the "
			    "function that has the netdev",
			    identity->pci);
	nic->caps.max_mtu = MAX_MTU;
	return 0;
}

/* Returns a positive errno. */
static int request(const struct nic *nic, unsigned long code, struct ifreq *data)
{
	const struct kernel_port *port = nic->port;

	/* By its index, which outlasts a renaming. */
	if (if_indextoname(nic->caps.ifindex, data->ifr_name) == NULL ||
	    ioctl(port->socket, code, data) != 0)
		return errno;
	return 0;
}

int netdev_ethtool(const struct nic *nic, void *command)
{
	return request(nic, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}

bool netdev_is_up(const struct nic *nic)
{
	struct ifreq flags = {0};

	return request(nic, SIOCGIFFLAGS, &flags) == 0 && flags.ifr_flags & IFF_UP;
}

int netdev_query(struct nic *nic, struct qpmd_port *port)
{
	struct ifreq address = {0}, mtu = {0};
	struct ibv_port_attr link;
	int err = request(nic, SIOCGIFHWADDR, &address);

	if (err == 0)
		err = request(nic, SIOCGIFMTU, &mtu);
	/* From verbs, as the events are: the netdev's flags follow up to a second later. */
	if (err == 0)
		err = ibv_query_port(nic->verbs.context, 1, &link);
	if (err != 0)
		return error_from_system(err, "read the port's settings");
	*port = (struct qpmd_port){.mtu = mtu.ifr_mtu, .link_up = link.state == IBV_PORT_ACTIVE};
	memcpy(&port->mac, address.ifr_hwaddr.sa_data, sizeof(port->mac));
	ethtool_query_speeds(nic, port);
	return 0;
}

int netdev_set_mtu(struct nic *nic, uint16_t mtu)
{
	struct ifreq data = {.ifr_mtu = mtu};
	int err = request(nic, SIOCSIFMTU, &data);

	if (err == EPERM)
		return FAIL(err,
			    "cannot change the MTU without CAP_NET_ADMIN: have root run "
			    "`ip link set %s mtu %u`",
			    nic->caps.identity.netdev, mtu);
	/* Linux reports success even if the firmware has kept the old MTU. */
	if (err == 0)
		err = request(nic, SIOCGIFMTU, &data);
	if (err != 0)
		return error_from_system(err, "set the MTU");
	return data.ifr_mtu == mtu ? 0 : error_fixed_mtu(data.ifr_mtu);
}

int netdev_set_link(struct nic *nic, bool up)
{
	struct ifreq flags = {0};
	int err = request(nic, SIOCGIFFLAGS, &flags);

	if (err == 0 && up != !!(flags.ifr_flags & IFF_UP)) {
		flags.ifr_flags ^= IFF_UP;
		err = request(nic, SIOCSIFFLAGS, &flags);
	}
	if (err == EPERM)
		return FAIL(err,
			    "cannot change the link without CAP_NET_ADMIN: have root run "
			    "`ip link set %s %s`",
			    nic->caps.identity.netdev, up ? "up" : "down");
	return err != 0 ? error_from_system(err, "change the link") : 0;
}

/* A filter has its addresses, then its two modes. False if this one is off. */
static bool membership(const struct qpmd_filter *filter, unsigned int index,
		       struct packet_mreq *item)
{
	if (index < filter->mac_count) {
		item->mr_type = rte_is_multicast_ether_addr(&filter->macs[index])
					? PACKET_MR_MULTICAST
					: PACKET_MR_UNICAST;
		item->mr_alen = RTE_ETHER_ADDR_LEN;
		memcpy(item->mr_address, &filter->macs[index], RTE_ETHER_ADDR_LEN);
		return true;
	}
	item->mr_type = index == filter->mac_count ? PACKET_MR_PROMISC : PACKET_MR_ALLMULTI;
	return index == filter->mac_count ? filter->promiscuous : filter->all_multicast;
}

/* Returns how many of the first `count` memberships it changed before one failed. */
static unsigned int change_memberships(const struct nic *nic, int change,
				       const struct qpmd_filter *filter, unsigned int count)
{
	const struct kernel_port *port = nic->port;

	for (unsigned int i = 0; i < count; i++) {
		struct packet_mreq item = {.mr_ifindex = nic->caps.ifindex};

		if (membership(filter, i, &item) &&
		    setsockopt(port->socket, SOL_PACKET, change, &item, sizeof(item)) != 0)
			return i;
	}
	return count;
}

/* The kernel counts a socket's memberships, and ends them with the process however that ends. */
int netdev_set_addresses(struct nic *nic, const struct qpmd_filter *from,
			 const struct qpmd_filter *to)
{
	const unsigned int modes = 2;
	unsigned int added =
		change_memberships(nic, PACKET_ADD_MEMBERSHIP, to, to->mac_count + modes);
	int err = added < to->mac_count + modes
			  ? error_from_system(errno, "add an address to the netdev")
			  : 0;

	if (err != 0)
		change_memberships(nic, PACKET_DROP_MEMBERSHIP, to, added);
	else
		change_memberships(nic, PACKET_DROP_MEMBERSHIP, from, from->mac_count + modes);
	return err;
}
