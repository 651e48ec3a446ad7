/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's queues. ethdev's queue pointers are the library's, so no wrapper lies before a burst. */
#ifndef NET_QPMD_QUEUES_H
#define NET_QPMD_QUEUES_H

#include "port.h"

#define TX_CHECKSUMS                                                    \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define TX_TSO                                                                \
	(RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO |      \
	 RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO | RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_IPIP_TNL_TSO | RTE_ETH_TX_OFFLOAD_IP_TNL_TSO |    \
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO)

int queues_configure(struct rte_eth_dev *dev);
/* Makes sure that every queue exists, and holds frames of the present MTU. */
int queues_prepare(struct rte_eth_dev *dev);
int queues_start(struct rte_eth_dev *dev);
int queues_stop(struct rte_eth_dev *dev);
void queues_release(struct rte_eth_dev *dev);
int eth_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		       unsigned int socket, const struct rte_eth_rxconf *conf,
		       struct rte_mempool *pool);
int eth_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		       unsigned int socket, const struct rte_eth_txconf *conf);
void eth_rx_queue_release(struct rte_eth_dev *dev, uint16_t index);
void eth_tx_queue_release(struct rte_eth_dev *dev, uint16_t index);
int eth_rx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int eth_tx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int eth_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index);
int eth_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index);
int rxq_strip(struct rte_eth_dev *dev, uint16_t index, bool on);
void eth_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on);
int eth_tx_done_cleanup(void *txq, uint32_t most);

#endif
