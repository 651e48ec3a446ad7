/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow's calls. As with net_mlx5, rules exist only while the port runs. */
#ifndef NET_QPMD_FLOW_H
#define NET_QPMD_FLOW_H

#include "port.h"

int flow_get_ops(struct rte_eth_dev *dev, const struct rte_flow_ops **ops);
/* Removes the rules. */
void flow_stop(struct rte_eth_dev *dev);
/* After that, before a reset or a close: removes the indirect actions. */
void flow_release_actions(struct rte_eth_dev *dev);

#endif
