/* SPDX-License-Identifier: BSD-3-Clause */
#include "queues.h"

#include <rte_malloc.h>

#include "stats.h"

static int grow(struct rte_eth_dev *dev, struct queue_slots *slots, uint16_t count)
{
	struct queue_slot *grown;

	if (count <= slots->count)
		return 0;
	grown = rte_realloc(slots->slot, count * sizeof(*grown), 0);
	if (grown == NULL)
		return REFUSE(dev, ENOMEM, "no memory for %u queues: give EAL more", count);
	memset(&grown[slots->count], 0, (count - slots->count) * sizeof(*grown));
	*slots = (struct queue_slots){grown, count};
	return 0;
}

int queues_configure(struct rte_eth_dev *dev)
{
	int err = grow(dev, &port_of(dev)->rx, dev->data->nb_rx_queues);

	return err != 0 ? err : grow(dev, &port_of(dev)->tx, dev->data->nb_tx_queues);
}

void eth_rx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	struct qpmd_queue_info info;

	if (dev->data->rx_queues[index] == NULL)
		return;
	qpmd_query_rxq(dev->data->rx_queues[index], &info);
	stats_retire(&port_of(dev)->rx.slot[index], &info.stats);
	logged(dev, qpmd_destroy_rxq(dev->data->rx_queues[index]));
	dev->data->rx_queues[index] = NULL;
}

void eth_tx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	struct qpmd_queue_info info;

	if (dev->data->tx_queues[index] == NULL)
		return;
	qpmd_query_txq(dev->data->tx_queues[index], &info);
	stats_retire(&port_of(dev)->tx.slot[index], &info.stats);
	logged(dev, qpmd_destroy_txq(dev->data->tx_queues[index]));
	dev->data->tx_queues[index] = NULL;
}

void queues_release(struct rte_eth_dev *dev)
{
	for (uint16_t i = 0; i < dev->data->nb_rx_queues; i++)
		eth_rx_queue_release(dev, i);
	for (uint16_t i = 0; i < dev->data->nb_tx_queues; i++)
		eth_tx_queue_release(dev, i);
}

/* Takes the place of the queue that is there, if it can be made. */
static int create_rxq(struct rte_eth_dev *dev, uint16_t index, const struct qpmd_rxq_attr *attr)
{
	struct qpmd_queue_info info;
	struct qpmd_rxq *rxq;
	int err = logged(dev, qpmd_create_rxq(port_of(dev)->device, attr, &rxq));

	if (err != 0)
		return err;
	eth_rx_queue_release(dev, index);
	dev->data->rx_queues[index] = rxq;
	port_of(dev)->rx.slot[index].rx = *attr;
	/* The queue's own copy lasts until the queue is made anew. */
	qpmd_query_rxq(rxq, &info);
	port_of(dev)->rx.slot[index].rx.segments = info.segments;
	return 0;
}

static int create_txq(struct rte_eth_dev *dev, uint16_t index, const struct qpmd_txq_attr *attr)
{
	struct qpmd_txq *txq;
	int err = logged(dev, qpmd_create_txq(port_of(dev)->device, attr, &txq));

	if (err != 0)
		return err;
	eth_tx_queue_release(dev, index);
	dev->data->tx_queues[index] = txq;
	port_of(dev)->tx.slot[index].tx = *attr;
	return 0;
}

/* For buffer split. ethdev has checked the number of segments. */
static void read_segments(const struct rte_eth_rxconf *conf, struct qpmd_rx_segment *segments,
			  struct qpmd_rxq_attr *attr)
{
	for (uint16_t i = 0; i < conf->rx_nseg; i++) {
		const struct rte_eth_rxseg_split *split = &conf->rx_seg[i].split;

		segments[i] = (struct qpmd_rx_segment){split->mp, split->length, split->offset};
	}
	attr->pool = conf->rx_seg->split.mp;
	attr->segments = segments;
	attr->segment_count = conf->rx_nseg;
}

static uint32_t max_lro(const struct rte_eth_dev *dev, uint64_t offloads)
{
	return offloads & RTE_ETH_RX_OFFLOAD_TCP_LRO ? dev->data->dev_conf.rxmode.max_lro_pkt_size
						     : 0;
}

/* Rings go on the NIC's NUMA node, whichever the caller names: the NIC reads them most. */
int eth_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		       unsigned int socket __rte_unused, const struct rte_eth_rxconf *conf,
		       struct rte_mempool *pool)
{
	struct queue_slot *slot = &port_of(dev)->rx.slot[index];
	const uint64_t offloads = conf->offloads | dev->data->dev_conf.rxmode.offloads;
	struct qpmd_rxq_attr attr = {
		.pool = pool,
		.descriptors = descriptors,
		.port_id = dev->data->port_id,
		.scatter = offloads & RTE_ETH_RX_OFFLOAD_SCATTER || port_of(dev)->scatter,
		.vlan_strip = offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP,
		.timestamp = offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP,
		.interrupt = dev->data->dev_conf.intr_conf.rxq,
		.arp = index == 0,
		.keep_fcs = offloads & RTE_ETH_RX_OFFLOAD_KEEP_CRC,
		.max_lro = max_lro(dev, offloads),
	};
	struct qpmd_rx_segment segments[QPMD_MAX_RX_SEGMENTS];

	if (pool == NULL)
		read_segments(conf, segments, &attr);
	tuning_apply_rx(dev, &attr);
	slot->offloads = offloads;
	slot->deferred = conf->rx_deferred_start;
	return create_rxq(dev, index, &attr);
}

int eth_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		       unsigned int socket __rte_unused, const struct rte_eth_txconf *conf)
{
	struct queue_slot *slot = &port_of(dev)->tx.slot[index];
	const uint64_t offloads = conf->offloads | dev->data->dev_conf.txmode.offloads;
	struct qpmd_txq_attr attr = {
		.descriptors = descriptors,
		.checksum = offloads & (TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM),
		.tso = offloads & TX_TSO,
		.vlan_insert = offloads & RTE_ETH_TX_OFFLOAD_VLAN_INSERT,
		.fast_free = offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE,
		.free_threshold = conf->tx_free_thresh,
	};

	tuning_apply_tx(dev, &attr);
	slot->offloads = offloads;
	slot->deferred = conf->tx_deferred_start;
	return create_txq(dev, index, &attr);
}

/* A queue outlasts rte_eth_dev_configure(), so it is made anew if it no longer suits the port. */
static int prepare_rxq(struct rte_eth_dev *dev, uint16_t index)
{
	const struct qpmd_rxq_attr *former = &port_of(dev)->rx.slot[index].rx;
	struct qpmd_rxq_attr attr = *former;
	struct qpmd_queue_info info;
	int err = 0;

	if (dev->data->rx_queues[index] == NULL)
		return REFUSE(dev, EINVAL,
			      "receive queue %u is not set up: set it up, or configure fewer",
			      index);
	qpmd_query_rxq(dev->data->rx_queues[index], &info);
	attr.interrupt = dev->data->dev_conf.intr_conf.rxq;
	tuning_apply_rx(dev, &attr);
	if (info.max_frame < (uint32_t)dev->data->mtu + QPMD_FRAME_OVERHEAD ||
	    attr.interrupt != former->interrupt ||
	    attr.striding.enabled != former->striding.enabled) {
		err = create_rxq(dev, index, &attr);
		qpmd_query_rxq(dev->data->rx_queues[index], &info);
	}
	dev->data->scattered_rx |= info.scattered;
	return err;
}

static int prepare_txq(struct rte_eth_dev *dev, uint16_t index)
{
	const struct qpmd_txq_attr *former = &port_of(dev)->tx.slot[index].tx;
	struct qpmd_txq_attr attr = *former;

	if (dev->data->tx_queues[index] == NULL)
		return REFUSE(dev, EINVAL,
			      "send queue %u is not set up: set it up, or configure fewer", index);
	tuning_apply_tx(dev, &attr);
	if (attr.max_inline == former->max_inline &&
	    attr.max_inline_send == former->max_inline_send)
		return 0;
	return create_txq(dev, index, &attr);
}

int queues_prepare(struct rte_eth_dev *dev)
{
	int err = 0;

	dev->data->scattered_rx = 0;
	for (uint16_t i = 0; i < dev->data->nb_rx_queues && err == 0; i++)
		err = prepare_rxq(dev, i);
	for (uint16_t i = 0; i < dev->data->nb_tx_queues && err == 0; i++)
		err = prepare_txq(dev, i);
	return err;
}

static int set_queue_state(struct rte_eth_dev *dev, uint8_t *state, uint8_t to, int err)
{
	if (err == 0)
		*state = to;
	return logged(dev, err);
}

int eth_rx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	return set_queue_state(dev, &dev->data->rx_queue_state[index], RTE_ETH_QUEUE_STATE_STARTED,
			       qpmd_start_rxq(dev->data->rx_queues[index]));
}

int eth_tx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	return set_queue_state(dev, &dev->data->tx_queue_state[index], RTE_ETH_QUEUE_STATE_STARTED,
			       qpmd_start_txq(dev->data->tx_queues[index]));
}

int eth_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	return set_queue_state(dev, &dev->data->rx_queue_state[index], RTE_ETH_QUEUE_STATE_STOPPED,
			       qpmd_stop_rxq(dev->data->rx_queues[index]));
}

int eth_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	return set_queue_state(dev, &dev->data->tx_queue_state[index], RTE_ETH_QUEUE_STATE_STOPPED,
			       qpmd_stop_txq(dev->data->tx_queues[index]));
}

int queues_start(struct rte_eth_dev *dev)
{
	int err = 0;

	for (uint16_t i = 0; i < dev->data->nb_tx_queues && err == 0; i++)
		err = port_of(dev)->tx.slot[i].deferred ? 0 : eth_tx_queue_start(dev, i);
	for (uint16_t i = 0; i < dev->data->nb_rx_queues && err == 0; i++)
		err = port_of(dev)->rx.slot[i].deferred ? 0 : eth_rx_queue_start(dev, i);
	return err;
}

int queues_stop(struct rte_eth_dev *dev)
{
	int err = 0;

	for (uint16_t i = 0; i < dev->data->nb_rx_queues && err == 0; i++)
		err = dev->data->rx_queues[i] != NULL ? eth_rx_queue_stop(dev, i) : 0;
	for (uint16_t i = 0; i < dev->data->nb_tx_queues && err == 0; i++)
		err = dev->data->tx_queues[i] != NULL ? eth_tx_queue_stop(dev, i) : 0;
	return err;
}

int rxq_strip(struct rte_eth_dev *dev, uint16_t index, bool on)
{
	struct queue_slot *slot = &port_of(dev)->rx.slot[index];
	int err = dev->data->rx_queues[index] != NULL
			  ? qpmd_set_vlan_strip(dev->data->rx_queues[index], on)
			  : 0;

	if (err == 0) {
		slot->rx.vlan_strip = on;
		slot->offloads = (slot->offloads & ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
				 (on ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
	}
	return logged(dev, err);
}

void eth_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on)
{
	rxq_strip(dev, index, on);
}

/* The NIC completes packets in batches, so this may free more than `most`. */
int eth_tx_done_cleanup(void *txq, uint32_t most __rte_unused)
{
	return txq != NULL ? (int)qpmd_tx_cleanup(txq) : -EINVAL;
}
