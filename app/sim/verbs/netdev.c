/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The NICs' network interfaces, eth0 or ib0 and on, which exist only in the answers to these
 * ioctls.
 */
#include <linux/sockios.h>
#include <net/if_arp.h>

#include "shim.h"

int netdev_numbered(unsigned ifindex)
{
	unsigned port = ifindex - FIRST_IFINDEX;

	return port < MAX_PORTS && shim_rig() && port < shim.rig->settings.ports ? (int)port : -1;
}

char *netdev_name(unsigned port, char name[IF_NAMESIZE])
{
	g_snprintf(name, IF_NAMESIZE, "%s%u", link_name(&shim.rig->settings, port), port);
	return name;
}

/* The port of that name, or -1. */
int netdev_named(const char *name)
{
	for (unsigned port = 0; netdev_numbered(FIRST_IFINDEX + port) >= 0; port++) {
		char own[IF_NAMESIZE];

		if (!strcmp(name, netdev_name(port, own)))
			return port;
	}
	return -1;
}

bool netdev_running(unsigned port)
{
	const struct rig_port *state = &shim.rig->ports[port];

	return state->flags & IFF_UP && !state->faults.unplugged && state->faults.health == HEALTHY;
}

/* As from the kernel, an IPoIB address comes cut to what fits. */
static void get_address(unsigned port, struct sockaddr *address)
{
	uint8_t bytes[IPOIB_ADDRESS_BYTES] = {0};

	if (shim.rig->settings.infiniband[port])
		ipoib_address(port, bytes);
	else
		nic_mac(port, bytes);
	address->sa_family = shim.rig->settings.infiniband[port] ? ARPHRD_INFINIBAND : ARPHRD_ETHER;
	memcpy(address->sa_data, bytes, sizeof(address->sa_data));
}

static int change(_Atomic int *setting, int value)
{
	*setting = value;
	shim_lock();
	engine_catch_up();
	shim_unlock();
	return 0;
}

/* Returns the errno of the ioctl. */
int netdev_ioctl(unsigned port, unsigned long request, struct ifreq *ifr)
{
	struct rig_port *state = &shim.rig->ports[port];

	if (state->faults.health == HEALTH_REMOVED)
		return ENODEV;
	switch (request) {
	case SIOCGIFINDEX:
		ifr->ifr_ifindex = FIRST_IFINDEX + port;
		return 0;
	case SIOCGIFHWADDR:
		get_address(port, &ifr->ifr_hwaddr);
		return 0;
	case SIOCGIFMTU:
		ifr->ifr_mtu = state->mtu;
		return 0;
	case SIOCSIFMTU:
		if (ifr->ifr_mtu < ETH_MIN_MTU || ifr->ifr_mtu > PORT_MAX_MTU - PORT_MTU_OVERHEAD)
			return EINVAL;
		return change(&state->mtu, ifr->ifr_mtu);
	case SIOCGIFFLAGS:
		ifr->ifr_flags = state->flags | (netdev_running(port) ? IFF_RUNNING : 0);
		return 0;
	case SIOCSIFFLAGS:
		return change(&state->flags, ifr->ifr_flags & ~IFF_RUNNING);
	case SIOCETHTOOL:
		return ethtool_ioctl(port, ifr->ifr_data);
	default:
		return EOPNOTSUPP;
	}
}
