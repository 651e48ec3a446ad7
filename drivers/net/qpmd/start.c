/* SPDX-License-Identifier: BSD-3-Clause */
#include "start.h"

#include "claims.h"
#include "filter.h"
#include "flow/flow.h"
#include "interrupts.h"
#include "phy.h"
#include "queues.h"
#include "rss.h"

static int check_modes(struct rte_eth_dev *dev)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;

	if (conf->rxmode.mq_mode & ~RTE_ETH_MQ_RX_RSS_FLAG ||
	    conf->txmode.mq_mode != RTE_ETH_MQ_TX_NONE)
		return REFUSE(dev, ENOTSUP,
			      "DCB and VMDq are not supported: use RSS, or one queue");
	if (conf->intr_conf.rxq && !(port_of(dev)->caps.flags & QPMD_CAP_INTERRUPT))
		return REFUSE(dev, ENOTSUP, "receive interrupts need DevX: poll instead");
	return 0;
}

/* Sets both or neither. */
static int set_speeds_and_mtu(struct rte_eth_dev *dev)
{
	const uint32_t link_speeds = dev->data->dev_conf.link_speeds;
	struct port *port = port_of(dev);
	int err = phy_set_speeds(dev, link_speeds);

	if (err != 0)
		return err;
	err = eth_mtu_set(dev, dev->data->mtu);
	if (err == 0)
		port->link_speeds = link_speeds;
	else
		phy_set_speeds(dev, port->link_speeds);
	return err;
}

int eth_dev_configure(struct rte_eth_dev *dev)
{
	struct rte_eth_rxmode *rxmode = &dev->data->dev_conf.rxmode;
	struct port *port = port_of(dev);
	struct rss_config rss_config;
	int err = check_modes(dev);

	if (err == 0)
		err = rss_configure(dev, &rss_config);
	if (err == 0)
		err = queues_configure(dev);
	if (err == 0)
		err = set_speeds_and_mtu(dev);
	if (err == 0)
		err = logged(dev,
			     qpmd_set_loopback(port->device, dev->data->dev_conf.lpbk_mode != 0));
	if (err != 0)
		return err;
	port->rss_config = rss_config;
	port->rss_queue_count = dev->data->nb_rx_queues;
	port->addresses.filter_vlans = rxmode->offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	if (rxmode->mq_mode & RTE_ETH_MQ_RX_RSS_FLAG)
		rxmode->offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	return 0;
}

/*
 * net_failsafe calls these pointers itself, so ethdev's guard for a stopped port does not apply.
 * It goes on doing so while it closes a removed port, whose queues are then freed.
 */
void port_disable_bursts(struct rte_eth_dev *dev)
{
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
}

/* Takes down whatever is up. The rules go first, which gives the kernel its traffic back. */
int eth_dev_stop(struct rte_eth_dev *dev)
{
	struct port *port = port_of(dev);
	int err = qpmd_set_filter(port->device, NULL, NULL);

	if (err != 0)
		return logged(dev, err);
	port_disable_bursts(dev);
	claims_remove(dev);
	flow_stop(dev);
	qpmd_destroy_rss(port->rss);
	port->rss = NULL;
	port->running = false;
	interrupts_stop(dev);
	return queues_stop(dev);
}

int eth_dev_start(struct rte_eth_dev *dev)
{
	struct port *port = port_of(dev);
	int err = queues_prepare(dev);

	tuning_protect_strides(dev);
	if (err == 0)
		err = queues_start(dev);
	if (err == 0)
		err = interrupts_start(dev);
	if (err == 0 && dev->data->nb_rx_queues != 0 && (!is_ipoib(dev) || claims_take_any(dev)))
		err = logged(dev, rss_create_context(dev, &port->rss_config, &port->rss));
	if (err == 0)
		err = is_ipoib(dev) ? claims_install(dev) : filter_install(dev, &port->addresses);
	if (err != 0) {
		eth_dev_stop(dev);
		return err;
	}
	port->running = true;
	qpmd_query_bursts(port->device, &dev->rx_pkt_burst, &dev->tx_pkt_burst);
	tuning_log(dev);
	/* Traffic flows as soon as somebody who may brings the link up. */
	if (!port->link_set_down && qpmd_set_link(port->device, true) != 0)
		LOG(WARNING, dev->data->name, "%s", qpmd_last_error());
	eth_link_update(dev, 0);
	return 0;
}

int eth_mtu_set(struct rte_eth_dev *dev, uint16_t mtu)
{
	const int err = logged(dev, qpmd_set_mtu(port_of(dev)->device, mtu));

	/* Nothing tells a function what the physical function's MTU is. */
	if (err == 0 && mtu > RTE_ETHER_MTU && port_of(dev)->caps.identity.is_virtual &&
	    !is_ipoib(dev))
		LOG(WARNING, dev->data->name,
		    "the physical function's MTU limits this port's frames too: make sure that it "
		    "is at least %u",
		    mtu);
	return err;
}

int eth_link_update(struct rte_eth_dev *dev, int wait __rte_unused)
{
	struct qpmd_device *device = port_of(dev)->device;
	struct rte_eth_link link = {.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
				    .link_autoneg = RTE_ETH_LINK_AUTONEG};
	struct qpmd_port state;

	if (device == NULL || qpmd_query_port(device, &state) != 0)
		return rte_eth_linkstatus_set(dev, &link);
	port_of(dev)->speed_capa = phy_speed_capa(state.supported_speeds);
	if (state.fixed_speed)
		link.link_autoneg = RTE_ETH_LINK_FIXED;
	if (state.link_up) {
		link.link_status = RTE_ETH_LINK_UP;
		link.link_speed =
			state.speed_mbps != 0 ? state.speed_mbps : RTE_ETH_SPEED_NUM_UNKNOWN;
	}
	return rte_eth_linkstatus_set(dev, &link);
}

static int set_link(struct rte_eth_dev *dev, bool up)
{
	int err = logged(dev, qpmd_set_link(port_of(dev)->device, up));

	if (err == 0)
		port_of(dev)->link_set_down = !up;
	eth_link_update(dev, 0);
	return err;
}

int eth_set_link_up(struct rte_eth_dev *dev)
{
	return set_link(dev, true);
}

int eth_set_link_down(struct rte_eth_dev *dev)
{
	return set_link(dev, false);
}
