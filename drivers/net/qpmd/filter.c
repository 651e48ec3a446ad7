/* SPDX-License-Identifier: BSD-3-Clause */
#include "filter.h"

#include "queues.h"

int filter_install(struct rte_eth_dev *dev, const struct addresses *addresses)
{
	const struct port *port = port_of(dev);
	struct qpmd_rss *target = addresses->isolated ? NULL : port->rss;
	struct qpmd_filter filter = {
		.promiscuous = addresses->promiscuous && target != NULL,
		.all_multicast = addresses->all_multicast && target != NULL,
		.filter_vlans = addresses->filter_vlans,
		.vlan_count = addresses->vlan_count,
	};

	for (unsigned int i = 0; i < MAX_UNICAST; i++)
		if (!rte_is_zero_ether_addr(&addresses->unicast[i]))
			filter.macs[filter.mac_count++] = addresses->unicast[i];
	for (unsigned int i = 0; i < addresses->multicast_count; i++)
		filter.macs[filter.mac_count++] = addresses->multicast[i];
	memcpy(filter.vlans, addresses->vlans, sizeof(filter.vlans));
	return logged(dev, qpmd_set_filter(port->device, &filter, target));
}

static int commit(struct rte_eth_dev *dev, const struct addresses *addresses)
{
	int err = port_of(dev)->running && !is_ipoib(dev) ? filter_install(dev, addresses) : 0;

	if (err == 0)
		port_of(dev)->addresses = *addresses;
	return err;
}

static int set_mode(struct rte_eth_dev *dev, size_t mode, bool on)
{
	struct addresses addresses = port_of(dev)->addresses;

	*(bool *)RTE_PTR_ADD(&addresses, mode) = on;
	return commit(dev, &addresses);
}

int filter_isolate(struct rte_eth_dev *dev, bool on)
{
	return set_mode(dev, offsetof(struct addresses, isolated), on);
}

/* The host ignores an untrusted function's request, and does not tell it so. */
static int take_other_addresses(struct rte_eth_dev *dev, size_t mode, const char *name)
{
	const int err = set_mode(dev, mode, true);

	if (err == 0 && port_of(dev)->caps.identity.is_virtual && !is_ipoib(dev))
		LOG(WARNING, dev->data->name,
		    "%s mode has an effect only if the host allows it: trust a virtual function "
		    "there with `ip link set PF vf N trust on`",
		    name);
	return err;
}

int filter_promiscuous_on(struct rte_eth_dev *dev)
{
	return take_other_addresses(dev, offsetof(struct addresses, promiscuous), "promiscuous");
}

int filter_promiscuous_off(struct rte_eth_dev *dev)
{
	return set_mode(dev, offsetof(struct addresses, promiscuous), false);
}

int filter_all_multicast_on(struct rte_eth_dev *dev)
{
	return take_other_addresses(dev, offsetof(struct addresses, all_multicast),
				    "all-multicast");
}

int filter_all_multicast_off(struct rte_eth_dev *dev)
{
	return set_mode(dev, offsetof(struct addresses, all_multicast), false);
}

int filter_add_mac(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		   uint32_t pool __rte_unused)
{
	struct addresses addresses = port_of(dev)->addresses;

	if (is_ipoib(dev) && !rte_is_same_ether_addr(mac, &addresses.unicast[0]))
		return REFUSE(dev, ENOTSUP,
			      "an IPoIB port's MAC address stands for its link address: keep it");
	addresses.unicast[index] = *mac;
	return commit(dev, &addresses);
}

/* The kernel's netdev keeps its own address, and the traffic to it. */
int filter_set_mac(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return filter_add_mac(dev, mac, 0, 0);
}

void filter_remove_mac(struct rte_eth_dev *dev, uint32_t index)
{
	/* ethdev forgets it whatever happens here, so the next change must too. */
	port_of(dev)->addresses.unicast[index] = (struct rte_ether_addr){0};
	commit(dev, &port_of(dev)->addresses);
}

int filter_set_multicast(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count)
{
	struct addresses addresses = port_of(dev)->addresses;

	if (is_ipoib(dev) && count != 0)
		return REFUSE(dev, ENOTSUP,
			      "a MAC address names no IPoIB group: claim the group's IP address");
	if (count > MAX_MULTICAST)
		return REFUSE(dev, ENOSPC,
			      "the multicast list holds %d addresses: use all-multicast mode",
			      MAX_MULTICAST);
	for (uint32_t i = 0; i < count; i++) {
		if (!rte_is_multicast_ether_addr(&macs[i]))
			return REFUSE(dev, EINVAL,
				      RTE_ETHER_ADDR_PRT_FMT
				      " is no multicast address: add it as a MAC address",
				      RTE_ETHER_ADDR_BYTES(&macs[i]));
		addresses.multicast[i] = macs[i];
	}
	addresses.multicast_count = count;
	return commit(dev, &addresses);
}

int filter_set_vlan(struct rte_eth_dev *dev, uint16_t vlan, int on)
{
	struct addresses addresses = port_of(dev)->addresses;
	unsigned int at = 0;

	while (at < addresses.vlan_count && addresses.vlans[at] != vlan)
		at++;
	if ((at < addresses.vlan_count) == (on != 0))
		return 0;
	if (on && at == QPMD_MAX_FILTER_VLANS)
		return REFUSE(dev, ENOSPC,
			      "the filter holds %d VLANs: turn it off, and filter in software",
			      QPMD_MAX_FILTER_VLANS);
	if (on)
		addresses.vlans[addresses.vlan_count++] = vlan;
	else
		addresses.vlans[at] = addresses.vlans[--addresses.vlan_count];
	return commit(dev, &addresses);
}

static int strip_all(struct rte_eth_dev *dev, bool on)
{
	int err = 0;

	for (uint16_t i = 0; i < dev->data->nb_rx_queues && err == 0; i++)
		err = rxq_strip(dev, i, on);
	return err;
}

int filter_set_vlan_offloads(struct rte_eth_dev *dev, int changed)
{
	const uint64_t offloads = dev->data->dev_conf.rxmode.offloads;
	const bool strip = offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	int err = changed & RTE_ETH_VLAN_STRIP_MASK ? strip_all(dev, strip) : 0;

	if (err == 0 && changed & RTE_ETH_VLAN_FILTER_MASK)
		err = set_mode(dev, offsetof(struct addresses, filter_vlans),
			       offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	if (err != 0 && changed & RTE_ETH_VLAN_STRIP_MASK)
		strip_all(dev, !strip);
	return err;
}
