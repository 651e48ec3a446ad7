/* SPDX-License-Identifier: BSD-3-Clause */
#include "tuning.h"

#include "port.h"

/* net_mlx5's defaults. */
enum {
	DEFAULT_INLINE_MPW = 268,
	DEFAULT_INLINE_MAX = 290,
	DEFAULT_MIN_MPRQ = 12,
	DEFAULT_MEMCPY_LEN = 128
};

static int given_or(int value, int fallback)
{
	return value != NOT_GIVEN ? value : fallback;
}

static bool may_stride(const struct port *port)
{
	return port->tuning.mprq_en == 1 && port->caps.flags & QPMD_CAP_STRIDING;
}

static bool strides(const struct rte_eth_dev *dev)
{
	return may_stride(port_of(dev)) &&
	       dev->data->nb_rx_queues >=
		       given_or(port_of(dev)->tuning.rxqs_min_mprq, DEFAULT_MIN_MPRQ);
}

void tuning_apply_rx(const struct rte_eth_dev *dev, struct qpmd_rxq_attr *attr)
{
	const struct port *port = port_of(dev);
	const struct tuning *given = &port->tuning;

	attr->end_padding = given->rxq_pkt_pad_en == 1 && port->caps.flags & QPMD_CAP_END_PADDING;
	attr->lro_timeout_us = given_or(given->lro_timeout_usec, 0);
	attr->striding = (struct qpmd_striding){
		.enabled = strides(dev) && attr->segments == NULL,
		.log_stride_size = given_or(given->mprq_log_stride_size, 0),
		.log_strides = given_or(given->mprq_log_stride_num, 0),
		.max_copy = given_or(given->mprq_max_memcpy_len, DEFAULT_MEMCPY_LEN),
	};
}

/*
 * A striding RQ delivers mbufs with external buffers, which fast free would corrupt. The
 * application did not ask for those. It may send them on any port, even after theirs is closed.
 */
static bool some_port_has_strided;

void tuning_protect_strides(const struct rte_eth_dev *dev)
{
	if (!strides(dev))
		return;
	some_port_has_strided = true;
	for (const struct rte_eth_dev *port = rte_eth_devices;
	     port < rte_eth_devices + RTE_MAX_ETHPORTS; port++) {
		if (port->state == RTE_ETH_DEV_UNUSED || port->dev_ops != dev->dev_ops)
			continue;
		for (uint16_t i = 0; i < port->data->nb_tx_queues; i++)
			if (port->data->tx_queues[i] != NULL)
				qpmd_disable_fast_free(port->data->tx_queues[i]);
	}
}

static bool has_queues_to_inline(const struct rte_eth_dev *dev)
{
	const struct port *port = port_of(dev);

	return dev->data->nb_tx_queues >=
	       given_or(port->tuning.txqs_min_inline, port->caps.inline_queues);
}

void tuning_apply_tx(const struct rte_eth_dev *dev, struct qpmd_txq_attr *attr)
{
	const struct tuning *given = &port_of(dev)->tuning;
	/* As with net_mlx5, txq_inline_max=0 turns both kinds of inlining off. */
	const bool inlines = has_queues_to_inline(dev) && given->txq_inline_max != 0;

	attr->max_inline =
		given_or(given->tx_inline,
			 inlines ? given_or(given->txq_inline_mpw, DEFAULT_INLINE_MPW) : 0);
	attr->max_inline_send =
		given_or(given->tx_inline,
			 inlines ? given_or(given->txq_inline_max, DEFAULT_INLINE_MAX) : 0);
	attr->min_inline = given_or(given->txq_inline_min, 0);
	attr->fast_free &= !some_port_has_strided;
}

static void log_unused(const struct rte_eth_dev *dev)
{
	const struct port *port = port_of(dev);
	const struct tuning *given = &port->tuning;

	if (given->mprq_en == 1 && !may_stride(port))
		LOG(NOTICE, dev->data->name,
		    "mprq_en has no effect: a striding RQ needs Ethernet, DevX and a card that has "
		    "one");
	else if (given->mprq_en == 1 && !strides(dev))
		LOG(NOTICE, dev->data->name,
		    "mprq_en has no effect with fewer than %d Rx queues: add rxqs_min_mprq=1",
		    given_or(given->rxqs_min_mprq, DEFAULT_MIN_MPRQ));
	if ((given->txq_inline_mpw > 0 || given->txq_inline_max > 0) && !has_queues_to_inline(dev))
		LOG(NOTICE, dev->data->name,
		    "the inline lengths have no effect with so few Tx queues: add "
		    "txqs_min_inline=0");
	if (given->rxq_pkt_pad_en == 1 && !(port->caps.flags & QPMD_CAP_END_PADDING))
		LOG(NOTICE, dev->data->name, "rxq_pkt_pad_en has no effect: this port cannot pad");
}

/* The usual modes are logged only at the level INFO. */
static void log_mode(const struct rte_eth_dev *dev, const char *direction, bool unusual,
		     const struct qpmd_queue_info *info)
{
	LOG_AT(unusual ? RTE_LOG_NOTICE : RTE_LOG_INFO, dev->data->name, "%s burst mode: %s",
	       direction, info->mode);
}

void tuning_log(const struct rte_eth_dev *dev)
{
	const struct rte_eth_dev_data *data = dev->data;
	struct qpmd_queue_info info;

	log_unused(dev);
	if (data->nb_rx_queues != 0) {
		qpmd_query_rxq(data->rx_queues[0], &info);
		log_mode(dev, "Rx", strides(dev), &info);
	}
	if (data->nb_tx_queues != 0) {
		qpmd_query_txq(data->tx_queues[0], &info);
		log_mode(dev, "Tx",
			 !is_ipoib(dev) && port_of(dev)->tx.slot[0].tx.max_inline_send != 0, &info);
	}
}
