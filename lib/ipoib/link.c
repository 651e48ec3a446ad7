/* SPDX-License-Identifier: BSD-3-Clause */
/* The link operations for IPoIB, through which lib/core uses all the rest of this folder. */
#include "core/flow.h"
#include "ipoib/datapath/rings.h"
#include "ipoib/ipoib.h"
#include "ipoib/qp.h"
#include "ipoib/wakeup.h"

static int open_port(struct qpmd_device *device, bool *needs_verbs)
{
	struct ipoib *ipoib;
	const int err = ipoib_open(device->nic, &device->options, &ipoib);

	if (err != 0)
		return err;
	device->link_data = ipoib;
	if (!kernel_resolves(&ipoib->underlay))
		return 0;
	if (!nic_has(device->nic, QPMD_CAP_DEVX))
		return rx_probe_underlay(ipoib);
	return device->options.ipoib_mode == QPMD_IPOIB_AUTO ? rx_probe_devx(ipoib, needs_verbs)
							     : 0;
}

static void close_port(struct qpmd_device *device)
{
	ipoib_close(ipoib_of(device));
}

static enum nic_event poll_events(struct qpmd_device *device, enum nic_event event)
{
	struct underlay *underlay = &ipoib_of(device)->underlay;

	return underlay->ops->poll != NULL ? underlay->ops->poll(underlay, event) : event;
}

enum partition {
	PARTITION_IN_PLACE,
	PARTITION_GONE,
	PARTITION_MOVED /* or another has taken its index */
};

/*
 * Queues name their partition by its index in the P_Key table, which the subnet manager may change.
 */
static int find_partition(struct underlay *underlay, enum partition *partition)
{
	uint16_t pkey, index;
	int err = underlay->ops->query_pkey(underlay, underlay->pkey_index, &pkey);

	if (err != 0)
		return err;
	pkey |= PKEY_FULL_MEMBER;
	*partition = pkey == underlay->pkey ? PARTITION_IN_PLACE : PARTITION_MOVED;
	if (pkey != PKEY_FULL_MEMBER)
		return 0;
	/* The entry is empty. It may be filled again before the search reaches it. */
	err = underlay_find_pkey(underlay, underlay->pkey, &index, &pkey);
	if (err == -ENOENT)
		*partition = PARTITION_GONE;
	else if (err == 0 && index == underlay->pkey_index)
		*partition = PARTITION_IN_PLACE;
	return err == -ENOENT ? 0 : err;
}

static int query_port(struct qpmd_device *device, struct qpmd_port *port,
		      struct link_status *status)
{
	struct underlay *underlay = &ipoib_of(device)->underlay;
	enum partition partition = PARTITION_IN_PLACE;
	struct ib_port state = {0};
	int err = underlay->ops->query(underlay, &state);

	if (err == 0 && state.active)
		err = find_partition(underlay, &partition);
	*status = (struct link_status){state.lid, .needs_reset = partition == PARTITION_MOVED};
	*port = (struct qpmd_port){ipoib_of(device)->shared->mac, device->caps.max_mtu,
				   state.active && partition == PARTITION_IN_PLACE,
				   state.speed_mbps};
	return err;
}

static int set_link(struct nic *nic __rte_unused, bool up)
{
	return up ? 0
		  : FAIL(ENOTSUP, "an InfiniBand link is the subnet manager's: use ibportstate");
}

static int set_filter(struct qpmd_device *device __rte_unused, const struct qpmd_filter *filter,
		      struct qpmd_rss *rss __rte_unused)
{
	return filter == NULL
		       ? 0
		       : FAIL(ENOTSUP, "InfiniBand has no MAC filter: take packets with flows");
}

static void queue_attr(struct qpmd_device *device, struct nic_queue_attr *attr)
{
	underlay_queue_attr(&ipoib_of(device)->underlay, attr);
}

static int init_rxq(struct qpmd_rxq *rxq)
{
	const struct transport_domain *domain = rxq->base.nic.attr.domain;
	struct ipoib_rxq *own = ipoib_rxq_of(&rxq->ring);
	struct ipoib *ipoib = ipoib_of(rxq->base.device);
	int err;

	rxq->ring.raw_ip = ipoib->shared->peer_field >= 0;
	*own = (struct ipoib_rxq){ipoib->shared, domain->qpn,
				  .blocks_loopback = !(domain->loopback & LOOPBACK_MULTICAST),
				  .takes_arp_nd = rxq->attr.arp && !rxq->ring.raw_ip};
	if (!rxq->attr.interrupt || !own->takes_arp_nd)
		return 0;
	err = wakeup_create(ipoib, rxq->interrupt_fd, &own->wakeup);
	if (err == 0)
		rxq->interrupt_fd = own->wakeup->epoll;
	return err;
}

static void release_rxq(struct qpmd_rxq *rxq)
{
	wakeup_destroy(ipoib_rxq_of(&rxq->ring)->wakeup);
}

/* A burst returns at most one of the ARP and ND frames that qpmd makes. */
static uint32_t rxq_pending(const struct qpmd_rxq *rxq)
{
	return ipoib_has_arp_nd(ipoib_rxq_of(&rxq->ring));
}

static void arm_rxq(struct qpmd_rxq *rxq, bool armed)
{
	struct wakeup *wakeup = ipoib_rxq_of(&rxq->ring)->wakeup;

	if (armed)
		wakeup_arm(wakeup, ring_state(&rxq->ring.state) != RING_STOPPED);
	else
		wakeup_disarm(wakeup);
}

/* Lists a send queue, so that receive queues can tell which multicast is their own. */
static struct sender *add_sender(struct ipoib *ipoib, const struct qpmd_txq *txq)
{
	struct ipoib_shared *shared = ipoib->shared;
	uint32_t slot = 0;

	while (shared->senders[slot].source_qpn != 0)
		slot++;
	shared->senders[slot] =
		(struct sender){shared->overlay ? ipoib->underlay.qpn : txq->ring.sqn,
				txq->base.nic.attr.domain->qpn};
	shared->sender_count = RTE_MAX(shared->sender_count, slot + 1);
	return &shared->senders[slot];
}

static int init_txq(struct qpmd_txq *txq)
{
	struct ipoib_txq *own = ipoib_txq_of(&txq->ring);
	struct ipoib *ipoib = ipoib_of(txq->base.device);
	struct ipoib_shared *shared = ipoib->shared;
	const uint32_t l2_length = shared->peer_field < 0 ? RTE_ETHER_HDR_LEN : 0;

	if (txq->attr.vlan_insert)
		return FAIL(ENOTSUP, "InfiniBand has no VLANs: use a P_Key child instead");
	/* The longest frame is then the longest IP packet. */
	txq->ring.max_frame_source = &shared->mtu;
	txq->ring.length_margin = l2_length;
	txq->ring.shortest = l2_length + sizeof(struct rte_ipv6_hdr);
	own->shared = shared;
	own->sender = add_sender(ipoib, txq);
	return mr_register(ipoib->nic, shared->headers, sizeof(shared->headers), &own->headers_mr);
}

static void release_txq(struct qpmd_txq *txq)
{
	struct ipoib_txq *own = ipoib_txq_of(&txq->ring);

	if (own->sender != NULL)
		own->sender->source_qpn = 0;
	mr_unregister(txq->base.device->nic, &own->headers_mr);
}

static bool names_only_the_destination(const struct qpmd_match *match)
{
	static const uint8_t zeros[sizeof(match->mask)];
	struct qpmd_fields rest = match->mask;

	rest.dst_ip = (union qpmd_ip){0};
	rest.ip_version = 0;
	return memcmp((const uint8_t *)&rest, zeros, sizeof(zeros)) == 0;
}

static const char *check_match(const struct qpmd_device *device, struct qpmd_match *match)
{
	const struct underlay *underlay = &ipoib_of(device)->underlay;
	const bool beside_kernel = kernel_resolves(underlay),
		   verbs_rules = beside_kernel && !nic_has(device->nic, QPMD_CAP_DEVX);
	struct qpmd_fields *mask = &match->mask;

	/* Every IPoIB packet is untagged. */
	if (match->value.tagged == QPMD_TAG_NONE)
		mask->tagged = 0;
	if (!rte_is_zero_ether_addr(&mask->dst_mac) || !rte_is_zero_ether_addr(&mask->src_mac) ||
	    mask->ether_type != 0 || mask->tagged != 0)
		return "Ethernet's fields on InfiniBand: match IP and above";
	if (mask->flow_label != 0 || mask->spi != 0 || mask->icmp_type != 0 ||
	    mask->icmp_code != 0 || mask->icmp_data != 0)
		return "the flow label, or the fields of ICMP and ESP, on InfiniBand: leave them "
		       "out";
	if (beside_kernel && mask->ip_version == 0)
		return "all packets, since ARP is the kernel's: name the IP version";
	if (verbs_rules && (match_covers_icmpv6(match) ||
			    (match->value.ip_version == 6 && match_is_ip_multicast(match))))
		return "ICMPv6 or IPv6 groups without DevX, since ND is the kernel's: name TCP or "
		       "UDP, and unicast";
	if (verbs_rules && match_is_ip_multicast(match) &&
	    underlay->pkey_index >= LAST_KERNEL_PRIORITY && !names_only_the_destination(match))
		return "part of a group's packets without DevX, since that would hide them from "
		       "other partitions: match only the group's address";
	return NULL;
}

static uint8_t *spare_byte(const struct qpmd_match *match, struct qpmd_fields *fields)
{
	return match->mask.ip_version != 0 ? &fields->tos : (uint8_t *)&fields->ether_type;
}

static int add_rule(struct qpmd_device *device, const struct nic_rule *rule,
		    struct nic_entry *entry)
{
	struct underlay *underlay = &ipoib_of(device)->underlay;

	return underlay->ops->add_rule(underlay, rule, entry);
}

static int init_flow(struct qpmd_flow *flow, const struct destination *to)
{
	struct flow_claim *claim = NULL;
	const int err = flow->target.drop
				? 0
				: claim_add(ipoib_of(flow->device), &flow->match, to->qp, &claim);

	flow->link_data = claim;
	return err;
}

static void release_flow(struct qpmd_flow *flow)
{
	claim_remove(ipoib_of(flow->device), flow->link_data);
}

const struct link_ops ipoib_link_ops = {
	.rx_burst = {BURST_BUILDS(ipoib_rx_burst)},
	.tx_burst = {BURST_BUILDS(ipoib_tx_burst)},
	.open = open_port,
	.close = close_port,
	.poll = poll_events,

	.query_port = query_port,
	.set_link = set_link,
	.set_filter = set_filter,

	.rx_headroom = IPOIB_HEADROOM,
	.rx_frame_offset = IPOIB_HEADROOM + IPOIB_PREFIX - RTE_ETHER_HDR_LEN,
	.tx_log_wqebbs = 1,
	.rxq_data_size = sizeof(struct ipoib_rxq),
	.txq_data_size = sizeof(struct ipoib_txq),
	.queue_attr = queue_attr,
	.init_rxq = init_rxq,
	.release_rxq = release_rxq,
	.init_txq = init_txq,
	.release_txq = release_txq,
	.rxq_pending = rxq_pending,
	.arm_rxq = arm_rxq,

	.check_match = check_match,
	.is_multicast = match_is_ip_multicast,
	.spare_byte = spare_byte,
	.add_rule = add_rule,
	.init_flow = init_flow,
	.release_flow = release_flow,

	.qp_type = ipoib_qp_type,
	.init_qp = ipoib_init_qp,
	.update_qp = ipoib_update_qp,
};
