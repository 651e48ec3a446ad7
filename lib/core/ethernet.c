/* SPDX-License-Identifier: BSD-3-Clause */
/* The link operations for Ethernet. Most are the NIC's own. */
#include "core/flow.h"
#include "core/qp.h"

static int open_port(struct qpmd_device *device, bool *needs_verbs __rte_unused)
{
	const struct qpmd_options *options = &device->options;

	if (options->ipoib_mode != QPMD_IPOIB_AUTO || options->ipoib_native || options->pkey != 0 ||
	    options->underlay_qpn != 0)
		return FAIL(EINVAL, "%s is an Ethernet port: leave the IPoIB settings out",
			    nic_caps(device->nic)->identity.pci);
	return nic_start_ethernet(device->nic);
}

static int query_port(struct qpmd_device *device, struct qpmd_port *port,
		      struct link_status *status __rte_unused)
{
	return nic_query_port(device->nic, port);
}

static const char *check_match(const struct qpmd_device *device, struct qpmd_match *match)
{
	if (match->mask.tagged != 0 && !nic_has(device->nic, QPMD_CAP_DEVX))
		return "VLAN tags without DevX: leave them out";
	return NULL;
}

static bool is_multicast(const struct qpmd_match *match)
{
	return rte_is_multicast_ether_addr(&match->value.dst_mac);
}

/* Its lowest bit is the group bit of the source address, which no valid frame has set. */
static uint8_t *spare_byte(const struct qpmd_match *match __rte_unused, struct qpmd_fields *fields)
{
	return fields->src_mac.addr_bytes;
}

static int add_rule(struct qpmd_device *device, const struct nic_rule *rule,
		    struct nic_entry *entry)
{
	return nic_add_rule(device->nic, rule, entry);
}

static enum qpmd_qp_type qp_type(const struct qpmd_device *device __rte_unused)
{
	return QPMD_QPT_RAW_PACKET;
}

/* A transport domain of its own lets the NIC block the loopback of just this QP's packets. */
static int init_qp(struct qpmd_qp *qp, const struct qpmd_qp_init *init __rte_unused)
{
	const int err = nic_enable_loopback(qp->device->nic);

	return err != 0 ? err : transport_domain_open(qp->device->nic, &qp->domain);
}

const struct link_ops ethernet_link_ops = {
	.rx_burst = {BURST_BUILDS(ethernet_rx_burst)},
	.tx_burst = {BURST_BUILDS(ethernet_tx_burst)},
	.open = open_port,

	.query_port = query_port,
	.set_link = nic_set_link,
	.set_filter = filter_set,
	.set_mtu = nic_set_mtu,
	.enable_loopback = nic_enable_loopback,
	.query_drops = nic_query_drops,
	.query_counters = nic_query_counters,

	.rx_headroom = RTE_PKTMBUF_HEADROOM,
	.rx_frame_offset = RTE_PKTMBUF_HEADROOM,

	.can_mark = true,
	.check_match = check_match,
	.is_multicast = is_multicast,
	.spare_byte = spare_byte,
	.add_rule = add_rule,

	.qp_type = qp_type,
	.init_qp = init_qp,
};
