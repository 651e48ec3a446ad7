/* SPDX-License-Identifier: BSD-3-Clause */
/* What net_qpmd keeps for a port. The driver translates DPDK's ethdev calls to libqpmd's. */
#ifndef NET_QPMD_PORT_H
#define NET_QPMD_PORT_H

#include <sys/queue.h>

#include <ethdev_driver.h>

#include <qpmd.h>

#include "dpdk_compat.h"
#include "log.h"
#include "tuning.h"

enum {
	MAX_UNICAST = 128,
	MAX_MULTICAST = QPMD_MAX_FILTER_MACS - MAX_UNICAST,
	DEFAULT_RING = 1024,
	MAX_XSTATS = 11, /* besides the library's counters of the port */
	MAX_CLAIMS = 64  /* two for each argument that rte_kvargs holds */
};

/* What an IPoIB port takes from the kernel whenever it runs. */
struct claim_flows {
	struct qpmd_match match[MAX_CLAIMS];
	unsigned int count;
	struct qpmd_flow *flows[2 * MAX_CLAIMS + 1];
	unsigned int flow_count;
};

struct addresses {
	bool promiscuous, all_multicast, filter_vlans, isolated;
	struct rte_ether_addr unicast[MAX_UNICAST]; /* by ethdev's index; zero if unused */
	struct rte_ether_addr multicast[MAX_MULTICAST];
	uint16_t vlans[QPMD_MAX_FILTER_VLANS];
	unsigned int multicast_count, vlan_count;
};

/* The attributes of an RSS context, with ethdev's queue numbers. */
struct rss_config {
	uint64_t hash_functions; /* RTE_ETH_RSS_* */
	uint8_t key[QPMD_RSS_KEY_SIZE];
	uint16_t default_queue;
	uint16_t table[QPMD_MAX_RSS_TABLE];
	bool symmetric, inner, tunnel_offload;
	bool fixed; /* two contexts hash alike if all their bytes before this are equal */
};

/* The settings and counters for one queue number. They outlast the library's queue. */
struct queue_slot {
	union {
		struct qpmd_rxq_attr rx;
		struct qpmd_txq_attr tx;
	};
	uint64_t offloads;
	bool deferred;
	struct qpmd_queue_stats base; /* subtracted from the library's figures */
};

/* Never shrinks, so that totals do not fall when queues go. */
struct queue_slots {
	struct queue_slot *slot;
	uint16_t count;
};

/* In shared memory. */
struct port {
	struct qpmd_device *device; /* NULL after a reset that failed */
	struct qpmd_device *handle; /* the same, even then */
	struct qpmd_caps caps;
	struct qpmd_options options;
	bool running, removed, link_set_down;
	bool on_child; /* a reset must then never open the parent, which is in another partition */
	bool scatter;  /* on every queue, whatever the program asks for */
	struct tuning tuning;
	char arguments[512];         /* the start of the text that the probe was given */
	uint32_t link_speeds;        /* as last configured */
	_Atomic uint32_t speed_capa; /* as of the last update of the link */

	struct queue_slots rx, tx;
	struct addresses addresses;
	struct claim_flows claims;
	struct rss_config rss_config;
	uint16_t rss_queue_count; /* the number of queues that the table was made for */
	struct qpmd_rss *rss;     /* while running, if there are receive queues */

	uint64_t missed_base;
	uint64_t xstats_base[MAX_XSTATS];

	/* The primary process's own. */
	void *rules; /* a tsearch() tree, by handle */
	LIST_HEAD(, rule) newest_rules;
	void *indirect_index; /* likewise */
	LIST_HEAD(, indirect) indirect_actions;
	uintptr_t last_handle;
	void *rule_rss_index; /* a tsearch() tree, by struct rss_config */
	LIST_HEAD(, shared_rss) rule_rss_contexts;
};

static inline struct port *port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static inline bool is_ipoib(const struct rte_eth_dev *dev)
{
	return port_of(dev)->caps.flags & QPMD_CAP_INFINIBAND;
}

#endif
