/* SPDX-License-Identifier: BSD-3-Clause */
/* RSS: ethdev's hash functions, key and redirection table. */
#ifndef NET_QPMD_RSS_H
#define NET_QPMD_RSS_H

#include "port.h"

#define RSS_IPV4_ADDRESSES \
	(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define RSS_IPV6_ADDRESSES                                                           \
	(RTE_ETH_RSS_IPV6 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_OTHER | \
	 RTE_ETH_RSS_IPV6_EX)
#define RSS_MODIFIERS                                                                  \
	(RTE_ETH_RSS_L3_SRC_ONLY | RTE_ETH_RSS_L3_DST_ONLY | RTE_ETH_RSS_L4_SRC_ONLY | \
	 RTE_ETH_RSS_L4_DST_ONLY)
#define RSS_FUNCTIONS                                                                  \
	(RSS_IPV4_ADDRESSES | RSS_IPV6_ADDRESSES | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | \
	 RSS_MODIFIERS)
/*
 * Shares evenly among `queues`, or among the first `count` if that is NULL, under the default key.
 */
void rss_config_init(struct rss_config *rss_config, const uint16_t *queues, uint16_t count);
int rss_create_context(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		       struct qpmd_rss **rss);
int rss_modify_context(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		       struct qpmd_rss *rss);
/* Works out the configured RSS, and changes nothing. */
int rss_configure(struct rte_eth_dev *dev, struct rss_config *rss_config);
int rss_set_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int rss_get_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int rss_set_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size);
int rss_get_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size);

#endif
