/* SPDX-License-Identifier: BSD-3-Clause */
#include "info.h"

#include <rte_string_fns.h>

#include "common/tunnel.h"
#include "queues.h"
#include "rss.h"

static uint64_t given(const struct qpmd_caps *caps, enum qpmd_capability capability,
		      uint64_t offloads)
{
	return caps->flags & capability ? offloads : 0;
}

static uint64_t tunnel_offloads(const struct qpmd_caps *caps)
{
	static const uint64_t by_parser[] = {
		[QPMD_TUNNEL_VXLAN] = RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO,
		[QPMD_TUNNEL_GRE] = RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO,
	};
	uint64_t tso = given(caps, QPMD_CAP_SOFTWARE_PARSER, TX_TSO);

	if (caps->tunnels == 0)
		return 0;
	for (size_t tunnel = 0; tunnel < RTE_DIM(by_parser); tunnel++)
		tso |= caps->tunnels & 1u << tunnel ? by_parser[tunnel] : 0;
	return given(caps, QPMD_CAP_CHECKSUM, RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM) |
	       given(caps, QPMD_CAP_TSO, tso);
}

int info_get(struct rte_eth_dev *dev, struct rte_eth_dev_info *info)
{
	const struct qpmd_caps *caps = &port_of(dev)->caps;
	struct rte_eth_link link;

	rte_eth_linkstatus_get(dev, &link);
	info->if_index = caps->ifindex;
	info->min_mtu = QPMD_MIN_MTU;
	info->max_mtu = caps->max_mtu;
	info->max_rx_pktlen = caps->max_mtu + QPMD_FRAME_OVERHEAD;
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->max_rx_queues = caps->rss_table_size;
	info->max_tx_queues = QPMD_MAX_QUEUES;
	info->max_mac_addrs = is_ipoib(dev) ? 1 : MAX_UNICAST;
	info->speed_capa = port_of(dev)->speed_capa |
			   rte_eth_speed_bitflag(link.link_speed, RTE_ETH_LINK_FULL_DUPLEX);
	info->dev_capa = given(caps, QPMD_CAP_DEVX, RTE_ETH_DEV_CAPA_FLOW_SHARED_OBJECT_KEEP);
	info->max_lro_pkt_size = given(caps, QPMD_CAP_LRO, QPMD_MAX_LRO);

	info->rx_queue_offload_capa =
		RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH |
		given(caps, QPMD_CAP_CHECKSUM, RTE_ETH_RX_OFFLOAD_CHECKSUM) |
		given(caps, QPMD_CAP_VLAN_STRIP, RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
		given(caps, QPMD_CAP_TIMESTAMP, RTE_ETH_RX_OFFLOAD_TIMESTAMP) |
		given(caps, QPMD_CAP_KEEP_FCS, RTE_ETH_RX_OFFLOAD_KEEP_CRC) |
		given(caps, QPMD_CAP_LRO, RTE_ETH_RX_OFFLOAD_TCP_LRO) |
		given(caps, QPMD_CAP_BUFFER_SPLIT, RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT);
	if (caps->flags & QPMD_CAP_BUFFER_SPLIT)
		info->rx_seg_capa = (struct rte_eth_rxseg_capa){
			.multi_pools = 1, .offset_allowed = 1, .max_nseg = QPMD_MAX_RX_SEGMENTS};
	info->rx_offload_capa =
		info->rx_queue_offload_capa |
		(is_ipoib(dev) ? 0 : given(caps, QPMD_CAP_DEVX, RTE_ETH_RX_OFFLOAD_VLAN_FILTER));
	info->tx_queue_offload_capa =
		RTE_ETH_TX_OFFLOAD_MULTI_SEGS |
		(is_ipoib(dev) ? 0 : RTE_ETH_TX_OFFLOAD_VLAN_INSERT) |
		RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE | given(caps, QPMD_CAP_CHECKSUM, TX_CHECKSUMS) |
		given(caps, QPMD_CAP_TSO, RTE_ETH_TX_OFFLOAD_TCP_TSO) | tunnel_offloads(caps);
	info->tx_offload_capa = info->tx_queue_offload_capa;

	info->reta_size = caps->rss_table_size;
	info->hash_key_size = QPMD_RSS_KEY_SIZE;
	info->flow_type_rss_offloads = RSS_FUNCTIONS | given(caps, QPMD_CAP_DEVX, RTE_ETH_RSS_ESP);

	info->rx_desc_lim = (struct rte_eth_desc_lim){caps->max_descriptors, 1, 1,
						      QPMD_MAX_RX_SEGMENTS, QPMD_MAX_RX_SEGMENTS};
	info->tx_desc_lim = (struct rte_eth_desc_lim){caps->max_descriptors, 1, 1,
						      QPMD_MAX_TX_SEGMENTS, QPMD_MAX_TX_SEGMENTS};
	info->default_rxportconf = info->default_txportconf =
		(struct rte_eth_dev_portconf){.ring_size = DEFAULT_RING};
	return 0;
}

int info_firmware(struct rte_eth_dev *dev, char *version, size_t size)
{
	const size_t needed = snprintf(version, size, "%s", port_of(dev)->caps.firmware) + 1;

	return needed > size ? needed : 0;
}

int info_clock(struct rte_eth_dev *dev, uint64_t *ticks)
{
	return qpmd_read_clock(port_of(dev)->device, ticks);
}

int info_is_removed(struct rte_eth_dev *dev)
{
	return port_of(dev)->removed;
}

const uint32_t *info_packet_types(DPDK_PTYPES_PARAMETERS)
{
	static const uint32_t types[] = {
		RTE_PTYPE_L2_ETHER,
		RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
		RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
		RTE_PTYPE_L4_NONFRAG,
		RTE_PTYPE_L4_FRAG,
		RTE_PTYPE_L4_TCP,
		RTE_PTYPE_L4_UDP,
		RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN,
		RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN,
		RTE_PTYPE_INNER_L4_NONFRAG,
		RTE_PTYPE_INNER_L4_FRAG,
		RTE_PTYPE_INNER_L4_TCP,
		RTE_PTYPE_INNER_L4_UDP,
		RTE_PTYPE_UNKNOWN,
	};

	return DPDK_PTYPES(types);
}

int info_check_tunnel_port(struct rte_eth_dev *dev, struct rte_eth_udp_tunnel *tunnel)
{
	static const struct {
		uint16_t port;
		uint8_t type; /* enum qpmd_tunnel */
	} standard[RTE_ETH_TUNNEL_TYPE_MAX] = {
		[RTE_ETH_TUNNEL_TYPE_VXLAN] = {UDP_PORT_VXLAN, QPMD_TUNNEL_VXLAN},
		[RTE_ETH_TUNNEL_TYPE_VXLAN_GPE] = {UDP_PORT_VXLAN_GPE, QPMD_TUNNEL_VXLAN_GPE},
		[RTE_ETH_TUNNEL_TYPE_GENEVE] = {UDP_PORT_GENEVE, QPMD_TUNNEL_GENEVE},
	};
	const uint16_t port = standard[tunnel->prot_type].port;

	if (port == 0 || !(port_of(dev)->caps.tunnels & 1u << standard[tunnel->prot_type].type))
		return REFUSE(
			dev, ENOTSUP,
			"the card cannot parse this tunnel: qpmd-info lists those that it can");
	if (tunnel->udp_port != port)
		return REFUSE(dev, ENOTSUP, "qpmd cannot move a tunnel to UDP port %u: use port %u",
			      tunnel->udp_port, port);
	return 0;
}

void info_rxq(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info)
{
	const struct queue_slot *slot = &port_of(dev)->rx.slot[index];
	struct qpmd_queue_info queue;

	qpmd_query_rxq(dev->data->rx_queues[index], &queue);
	info->mp = slot->rx.pool;
	info->conf = (struct rte_eth_rxconf){
		.rx_drop_en = 1, .rx_deferred_start = slot->deferred, .offloads = slot->offloads};
	info->scattered_rx = queue.scattered;
	info->nb_desc = qpmd_rxq_size(dev->data->rx_queues[index]);
	info->rx_buf_size = rte_pktmbuf_data_room_size(slot->rx.pool) - RTE_PKTMBUF_HEADROOM;
}

void info_txq(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	const struct queue_slot *slot = &port_of(dev)->tx.slot[index];

	info->conf = (struct rte_eth_txconf){.tx_free_thresh = slot->tx.free_threshold,
					     .tx_deferred_start = slot->deferred,
					     .offloads = slot->offloads};
	info->nb_desc = qpmd_txq_size(dev->data->tx_queues[index]);
}

int info_rx_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	struct qpmd_queue_info queue;

	if (dev->data->rx_queues[index] == NULL)
		return -EINVAL;
	qpmd_query_rxq(dev->data->rx_queues[index], &queue);
	rte_strlcpy(mode->info, queue.mode, sizeof(mode->info));
	return 0;
}

int info_tx_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode)
{
	struct qpmd_queue_info queue;

	if (dev->data->tx_queues[index] == NULL)
		return -EINVAL;
	qpmd_query_txq(dev->data->tx_queues[index], &queue);
	rte_strlcpy(mode->info, queue.mode, sizeof(mode->info));
	return 0;
}

dpdk_rx_count info_rx_count(void *rxq)
{
	return qpmd_rxq_ready(rxq);
}

int info_monitor(void *rxq, struct rte_power_monitor_cond *condition)
{
	return rxq != NULL ? qpmd_rxq_monitor(rxq, condition) : -EINVAL;
}

int info_rx_descriptor(void *rxq, uint16_t offset)
{
	if (offset >= qpmd_rxq_size(rxq))
		return -EINVAL;
	if (offset < qpmd_rxq_ready(rxq))
		return RTE_ETH_RX_DESC_DONE;
	return offset < qpmd_rxq_posted(rxq) ? RTE_ETH_RX_DESC_AVAIL : RTE_ETH_RX_DESC_UNAVAIL;
}

/* Offset 0 is where the next packet will go, so those in flight have the highest. */
int info_tx_descriptor(void *txq, uint16_t offset)
{
	if (offset >= qpmd_txq_size(txq))
		return -EINVAL;
	return offset < qpmd_txq_size(txq) - qpmd_txq_in_flight(txq) ? RTE_ETH_TX_DESC_DONE
								     : RTE_ETH_TX_DESC_FULL;
}
