/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a port's queues inline or stride: by its arguments, its card and its number of queues. */
#ifndef NET_QPMD_TUNING_H
#define NET_QPMD_TUNING_H

#include <ethdev_driver.h>

#include <qpmd.h>

enum {
	NOT_GIVEN = -1
};

/* Each is the device argument of that name, or NOT_GIVEN. */
struct tuning {
	int tx_inline, txqs_min_inline, txq_inline_mpw, txq_inline_max, txq_inline_min;
	int rxq_pkt_pad_en, lro_timeout_usec;
	int mprq_en, rxqs_min_mprq, mprq_log_stride_num, mprq_log_stride_size, mprq_max_memcpy_len;
};

/* These set the attributes that follow from the arguments and from the port's configuration. */
void tuning_apply_rx(const struct rte_eth_dev *dev, struct qpmd_rxq_attr *attr);
void tuning_apply_tx(const struct rte_eth_dev *dev, struct qpmd_txq_attr *attr);

/* Before a port with a striding RQ starts: turns fast free off on every port, for good. */
void tuning_protect_strides(const struct rte_eth_dev *dev);

/* Logs the burst modes that the queues ended up with, and any argument that had no effect. */
void tuning_log(const struct rte_eth_dev *dev);

#endif
