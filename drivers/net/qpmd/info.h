/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port and its queues can do, and how they stand. */
#ifndef NET_QPMD_INFO_H
#define NET_QPMD_INFO_H

#include "port.h"

int info_get(struct rte_eth_dev *dev, struct rte_eth_dev_info *info);
int info_firmware(struct rte_eth_dev *dev, char *version, size_t size);
int info_clock(struct rte_eth_dev *dev, uint64_t *ticks);
int info_is_removed(struct rte_eth_dev *dev);
const uint32_t *info_packet_types(DPDK_PTYPES_PARAMETERS);
/* The card parses a tunnel only on its standard port, so there is nothing to set. */
int info_check_tunnel_port(struct rte_eth_dev *dev, struct rte_eth_udp_tunnel *tunnel);
void info_rxq(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info);
void info_txq(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info);
int info_rx_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode);
int info_tx_mode(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_burst_mode *mode);
dpdk_rx_count info_rx_count(void *rxq);
int info_monitor(void *rxq, struct rte_power_monitor_cond *condition);
int info_rx_descriptor(void *rxq, uint16_t offset);
int info_tx_descriptor(void *txq, uint16_t offset);

#endif
