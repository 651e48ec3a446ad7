/* SPDX-License-Identifier: BSD-3-Clause */
/* What rules can share: counters, the RSS contexts of equal RSS actions, and indirect actions. */
#ifndef NET_QPMD_FLOW_SHARED_H
#define NET_QPMD_FLOW_SHARED_H

#include <search.h>

#include "flow/parse.h"

/*
 * The handle of a rule or an indirect action is a serial number, so an outdated one does no harm.
 * It is the first member of each, and their key in a tsearch() tree.
 */
static inline int flow_compare_handles(const void *a, const void *b)
{
	const uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;

	return (first > second) - (first < second);
}

/* counter.c */

/* The counter of COUNT and AGE. All zero if there is neither. */
struct counter {
	struct qpmd_counter *counter;
	bool counts, ages;
	uint64_t packets_base, bytes_base;
};

/* Makes the counter that the actions need, if any. AGE without a context gets `handle`. */
int counter_create(const struct port *port, const struct actions *parsed, uintptr_t handle,
		   struct counter *counter, struct rte_flow_error *error);
/* Answers a query of COUNT or AGE. */
int counter_query(struct counter *counter, enum rte_flow_action_type type, void *data,
		  struct rte_flow_error *error);

/* rule_rss.c */

struct shared_rss;

int rule_rss_check(const struct port *port, const struct pattern *pattern,
		   const struct rss_config *rss_config, struct rte_flow_error *error);
/* Finds or makes the context of an RSS action. Afterwards call rule_rss_put() for `*shared`. */
int rule_rss_get(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		 struct shared_rss **shared, struct qpmd_rss **rss, struct rte_flow_error *error);
/* Destroys it unless a rule still leads to it. Accepts NULL. */
void rule_rss_put(struct port *port, struct shared_rss *shared);

/* indirect.c. Unlike rules, indirect actions outlast a stop. */

struct indirect {
	uintptr_t handle;
	LIST_ENTRY(indirect) link;
	enum rte_flow_action_type type;
	unsigned int users; /* rules */
	struct counter counter;
	struct rss_config rss_config;
	struct qpmd_rss *rss; /* from its first rule until the port stops */
};

/* NULL if there is no such action. */
static inline struct indirect *indirect_find(const struct port *port, const void *handle)
{
	struct indirect **found =
		tfind(&(uintptr_t){(uintptr_t)handle}, &port->indirect_index, flow_compare_handles);

	return found != NULL ? *found : NULL;
}

int indirect_get_rss(struct rte_eth_dev *dev, struct indirect *action, struct qpmd_rss **rss,
		     struct rte_flow_error *error);
/* Once there are no rules: lets go of the queues. */
void indirect_stop(struct port *port);
/* After that: destroys every indirect action. */
void indirect_remove_all(struct port *port);

struct rte_flow_action_handle *indirect_create(struct rte_eth_dev *dev,
					       const struct rte_flow_indir_action_conf *conf,
					       const struct rte_flow_action *given,
					       struct rte_flow_error *error);
int indirect_destroy(struct rte_eth_dev *dev, struct rte_flow_action_handle *handle,
		     struct rte_flow_error *error);
int indirect_update(struct rte_eth_dev *dev, struct rte_flow_action_handle *handle,
		    const void *update, struct rte_flow_error *error);
int indirect_query(struct rte_eth_dev *dev, const struct rte_flow_action_handle *handle, void *data,
		   struct rte_flow_error *error);

#endif
