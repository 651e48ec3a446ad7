/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's life from probe to removal, on either bus. */
#include "probe.h"

#include <rte_malloc.h>
#include <rte_string_fns.h>

#include <rte_pmd_qpmd.h>

#include "claims.h"
#include "filter.h"
#include "flow/flow.h"
#include "info.h"
#include "interrupts.h"
#include "phy.h"
#include "queues.h"
#include "registry.h"
#include "rss.h"
#include "start.h"
#include "stats.h"
#include "xstats.h"

static int eth_dev_close(struct rte_eth_dev *dev);
static int eth_dev_reset(struct rte_eth_dev *dev);

#define OPS_WITHOUT_DEVICE \
	.dev_close = eth_dev_close, .dev_infos_get = info_get, .is_removed = info_is_removed

/* ethdev answers every other call of a secondary process with -ENOTSUP. */
#define OPS_OF_ANY_PROCESS                                                                    \
	OPS_WITHOUT_DEVICE,                                                                   \
		.link_update = eth_link_update, .fw_version_get = info_firmware,              \
		.read_clock = info_clock, .dev_supported_ptypes_get = info_packet_types,      \
		.rxq_info_get = info_rxq, .txq_info_get = info_txq,                           \
		.rx_burst_mode_get = info_rx_mode, .tx_burst_mode_get = info_tx_mode,         \
		.stats_get = stats_get, .stats_reset = stats_reset, .xstats_get = xstats_get, \
		.xstats_get_names = xstats_get_names, .xstats_reset = xstats_reset,           \
		.rss_hash_conf_get = rss_get_hash, .reta_query = rss_get_table,               \
		.flow_ctrl_get = phy_get_flow_control, .get_monitor_addr = info_monitor,      \
		.get_module_info = phy_get_module_info,                                       \
		.get_module_eeprom = phy_get_module_eeprom,                                   \
		.promiscuous_enable = filter_promiscuous_on,                                  \
		.promiscuous_disable = filter_promiscuous_off,                                \
		.allmulticast_enable = filter_all_multicast_on,                               \
		.allmulticast_disable = filter_all_multicast_off

static const struct eth_dev_ops primary_ops = {
	OPS_OF_ANY_PROCESS,
	.dev_configure = eth_dev_configure,
	.dev_start = eth_dev_start,
	.dev_stop = eth_dev_stop,
	.dev_reset = eth_dev_reset,
	.mtu_set = eth_mtu_set,
	.dev_set_link_up = eth_set_link_up,
	.dev_set_link_down = eth_set_link_down,
	.flow_ctrl_set = phy_set_flow_control,
	.rx_queue_setup = eth_rx_queue_setup,
	.tx_queue_setup = eth_tx_queue_setup,
	.rx_queue_release = eth_rx_queue_release,
	.tx_queue_release = eth_tx_queue_release,
	.rx_queue_start = eth_rx_queue_start,
	.tx_queue_start = eth_tx_queue_start,
	.rx_queue_stop = eth_rx_queue_stop,
	.tx_queue_stop = eth_tx_queue_stop,
	.tx_done_cleanup = eth_tx_done_cleanup,
	.rx_queue_intr_enable = interrupt_enable,
	.rx_queue_intr_disable = interrupt_disable,
	.rss_hash_update = rss_set_hash,
	.reta_update = rss_set_table,
	.mac_addr_add = filter_add_mac,
	.mac_addr_set = filter_set_mac,
	.mac_addr_remove = filter_remove_mac,
	.set_mc_addr_list = filter_set_multicast,
	.udp_tunnel_port_add = info_check_tunnel_port,
	.udp_tunnel_port_del = info_check_tunnel_port,
	.vlan_filter_set = filter_set_vlan,
	.vlan_offload_set = filter_set_vlan_offloads,
	.vlan_strip_queue_set = eth_vlan_strip_queue_set,
	.flow_ops_get = flow_get_ops,
};
static const struct eth_dev_ops sending_secondary_ops = {OPS_OF_ANY_PROCESS,
							 .tx_done_cleanup = eth_tx_done_cleanup};
static const struct eth_dev_ops secondary_ops = {OPS_OF_ANY_PROCESS};
static const struct eth_dev_ops lost_ops = {OPS_WITHOUT_DEVICE, .dev_reset = eth_dev_reset};

static void on_event(enum qpmd_event event, void *arg)
{
	struct rte_eth_dev *dev = arg;
	const struct rte_eth_intr_conf *wanted = &dev->data->dev_conf.intr_conf;

	if (event == QPMD_EVENT_AGED) {
		rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_FLOW_AGED, NULL);
		return;
	}
	if (event == QPMD_EVENT_LINK) {
		eth_link_update(dev, 0);
		if (wanted->lsc)
			rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_LSC, NULL);
		return;
	}
	rte_eth_linkstatus_set(dev, &(struct rte_eth_link){0});
	if (event == QPMD_EVENT_FAILED) {
		LOG(ERR, dev->data->name, "the firmware has failed%s: reset the port, or close it",
		    is_ipoib(dev) ? ", or the P_Key has moved in its table" : "");
		rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_RESET, NULL);
		return;
	}
	LOG(ERR, dev->data->name, "the device is gone%s: close the port",
	    is_ipoib(dev) ? ", or its interface was deleted or has failed over" : "");
	port_of(dev)->removed = true;
	port_disable_bursts(dev);
	if (wanted->rmv)
		rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_INTR_RMV, NULL);
}

static void set_fast_path(struct rte_eth_dev *dev)
{
	qpmd_query_bursts(port_of(dev)->device, &dev->rx_pkt_burst, &dev->tx_pkt_burst);
	dev->rx_queue_count = info_rx_count;
	dev->rx_descriptor_status = info_rx_descriptor;
	dev->tx_descriptor_status = info_tx_descriptor;
}

/* A netdev may be renamed, so only a child is opened by name. */
bool is_child(const struct qpmd_identity *identity)
{
	struct qpmd_identity parent;

	return qpmd_find_device(identity->pci, &parent) == 0 &&
	       strcmp(parent.netdev, identity->netdev) != 0;
}

/* Opens the device or, if the port has had it before, reopens it. */
static int open_device(struct rte_eth_dev *dev)
{
	struct port *port = port_of(dev);
	const struct qpmd_identity *identity = &port->caps.identity;
	const char *name = port->on_child ? identity->netdev : identity->pci;
	struct qpmd_port state;
	int err = port->handle != NULL ? qpmd_reopen(port->handle, name)
				       : qpmd_open(name, &port->options, &port->handle);

	if (err == 0)
		err = qpmd_query_port(port->handle, &state);
	if (logged(dev, err) != 0)
		return err;
	port->device = port->handle;
	port->caps = *qpmd_query_device(port->device);
	err = claims_check(dev);
	if (err != 0) {
		port->device = NULL;
		return err;
	}
	if (!(port->caps.flags & QPMD_CAP_MISSED))
		LOG(WARNING, dev->data->name,
		    "the firmware has no queue counter to spare, so imissed stays 0");
	port->removed = false;
	if (rte_is_zero_ether_addr(&dev->data->mac_addrs[0]) || is_ipoib(dev))
		dev->data->mac_addrs[0] = port->addresses.unicast[0] = state.mac;
	dev->data->mtu = state.mtu;
	dev->dev_ops = &primary_ops;
	set_fast_path(dev);
	eth_link_update(dev, 0);
	return 0;
}

/* Takes down all that the port has made on its device. */
static void leave_device(struct rte_eth_dev *dev)
{
	struct port *port = port_of(dev);
	uint64_t missed = 0;

	if (port->device == NULL)
		return;
	eth_dev_stop(dev);
	flow_release_actions(dev);
	queues_release(dev);
	qpmd_query_missed(port->device, &missed);
	port->missed_base -= missed;
	if (is_ipoib(dev))
		memset(port->xstats_base, 0, sizeof(port->xstats_base));
	port->device = NULL;
	port->rss = NULL;
	port->running = false;
	dev->data->dev_started = 0;
	dev->dev_ops = &lost_ops;
}

static int eth_dev_reset(struct rte_eth_dev *dev)
{
	leave_device(dev);
	dev->data->dev_configured = 0;
	return open_device(dev);
}

static int eth_dev_close(struct rte_eth_dev *dev)
{
	struct port *port = port_of(dev);

	/* The primary may have freed the port already, so a secondary keeps its own note. */
	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		qpmd_detach(dev->process_private);
		return 0;
	}
	leave_device(dev);
	qpmd_close(port->handle);
	registry_remove(dev);
	rte_free(port->rx.slot);
	rte_free(port->tx.slot);
	return 0;
}

/* Two ports with the same rules would each get every packet, or steal them in turn. */
static int check_unclaimed(const char *name, const struct qpmd_identity *identity)
{
	const char *pci = identity->pci;

	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		const struct rte_eth_dev *other = &rte_eth_devices[id];

		if (other->state == RTE_ETH_DEV_UNUSED)
			continue;
		if (other->dev_ops == &primary_ops &&
		    strcmp(port_of(other)->caps.identity.pci, pci) == 0 &&
		    strcmp(port_of(other)->caps.identity.netdev, identity->netdev) == 0) {
			LOG(ERR, name, "%s is open as %s already: use that port", pci,
			    other->data->name);
			return -EBUSY;
		}
		if (other->device != NULL && strcmp(rte_dev_name(other->device), pci) == 0 &&
		    other->dev_ops->dev_close != eth_dev_close) {
			LOG(ERR, name,
			    "another driver has %s as port %u: detach that device first, or give "
			    "EAL `-b %s`",
			    pci, id, pci);
			return -EBUSY;
		}
	}
	return 0;
}

__attribute__((visibility("default"))) struct qpmd_device *rte_pmd_qpmd_device(uint16_t port_id)
{
	const struct rte_eth_dev *dev =
		rte_eth_dev_is_valid_port(port_id) ? &rte_eth_devices[port_id] : NULL;

	return dev != NULL && dev->dev_ops->dev_close == eth_dev_close ? port_of(dev)->device
								       : NULL;
}

static int no_room(const char *name)
{
	LOG(ERR, name, "no room for another port: give EAL more memory, or use fewer ports");
	return -ENOMEM;
}

/* Not checked when the driver is loaded: EAL loads it into programs that have no use for it. */
static int check_dpdk(void)
{
	if (dpdk_is_as_built())
		return 0;
	LOG(ERR, DRIVER_NAME, DPDK_MISMATCH, DPDK_VERSIONS);
	return -ENOEXEC;
}

static struct rte_eth_dev *allocate(struct rte_device *device, const struct devargs *args,
				    const struct qpmd_identity *identity)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocate(device->name);
	struct port *port;

	if (dev == NULL)
		return NULL;
	dev->device = device;
	dev->intr_handle = NULL;
	dev->data->numa_node = identity->numa_node;
	dev->data->dev_flags |=
		RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV | RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
	dev->data->mac_addrs =
		rte_calloc(device->name, MAX_UNICAST, sizeof(*dev->data->mac_addrs), 0);
	dev->data->dev_private = port = rte_zmalloc(device->name, sizeof(*port), 0);
	if (dev->data->mac_addrs == NULL || port == NULL || !registry_add(dev, identity->pci)) {
		rte_eth_dev_release_port(dev);
		return NULL;
	}
	port->options = args->options;
	port->options.on_event = on_event;
	port->options.event_arg = dev;
	port->claims = args->claims;
	port->scatter = args->scatter;
	port->tuning = args->tuning;
	rte_strlcpy(port->arguments, args->text, sizeof(port->arguments));
	port->caps.identity = *identity;
	port->on_child = is_child(identity);
	rss_config_init(&port->rss_config, NULL, 1);
	return dev;
}

int probe_primary(struct rte_device *device, const struct devargs *args)
{
	struct qpmd_identity identity;
	struct rte_eth_dev *dev;
	int err = check_dpdk();

	if (err != 0)
		return err;
	err = qpmd_find_device(args->device, &identity);
	if (err != 0)
		LOG(ERR, device->name, "%s", qpmd_last_error());
	else
		err = check_unclaimed(device->name, &identity);
	if (err != 0)
		return err;

	dev = allocate(device, args, &identity);
	if (dev == NULL)
		return no_room(device->name);
	err = open_device(dev);
	if (err != 0) {
		qpmd_close(port_of(dev)->handle);
		registry_remove(dev);
		rte_eth_dev_release_port(dev);
		return err;
	}
	rte_eth_dev_probing_finish(dev);
	return 0;
}

int probe_secondary(struct rte_device *device)
{
	const int err = check_dpdk();
	struct rte_eth_dev *dev = err == 0 ? rte_eth_dev_attach_secondary(device->name) : NULL;

	if (dev == NULL)
		return err != 0 ? err : -ENODEV;
	if (port_of(dev)->device == NULL) {
		LOG(ERR, dev->data->name,
		    "the port has lost its device: reset it in the primary process");
		rte_eth_dev_release_port(dev);
		return -ENODEV;
	}
	dev->device = device;
	dev->process_private = port_of(dev)->device;
	dev->dev_ops = &sending_secondary_ops;
	set_fast_path(dev);
	if (qpmd_attach(port_of(dev)->device) != 0) {
		LOG(NOTICE, dev->data->name, "%s", qpmd_last_error());
		dev->dev_ops = &secondary_ops;
		dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	}
	rte_eth_dev_probing_finish(dev);
	return 0;
}

struct rte_eth_dev *device_port(const struct rte_device *device)
{
	const uint16_t id = rte_eth_find_next_of(0, device);

	return id < RTE_MAX_ETHPORTS ? &rte_eth_devices[id] : NULL;
}

int device_remove(struct rte_device *device)
{
	struct rte_eth_dev *dev = device_port(device);

	if (dev == NULL)
		return 0;
	eth_dev_close(dev);
	return rte_eth_dev_release_port(dev);
}

static int set_errno(int err)
{
	rte_errno = -err;
	return err != 0 ? -1 : 0;
}

int device_dma_map(struct rte_device *device, void *address, size_t length)
{
	const struct rte_eth_dev *dev = device_port(device);

	if (dev == NULL || port_of(dev)->device == NULL)
		return set_errno(-ENODEV);
	return set_errno(logged(dev, qpmd_register_memory(port_of(dev)->device, address, length)));
}

/* Also after a reset that failed, or the next one would register the memory again. */
int device_dma_unmap(struct rte_device *device, void *address, size_t length)
{
	const struct rte_eth_dev *dev = device_port(device);

	if (dev == NULL)
		return set_errno(-ENODEV);
	return set_errno(
		logged(dev, qpmd_unregister_memory(port_of(dev)->handle, address, length)));
}
