/* SPDX-License-Identifier: BSD-3-Clause */
/* RSS contexts: in the NIC where there is DevX, and otherwise in software. */
#ifndef QPMD_CORE_RSS_H
#define QPMD_CORE_RSS_H

#include "backend/rss.h"
#include "core/queue.h"

struct qpmd_rss {
	struct qpmd_device *device;
	const struct transport_domain *domain;
	LIST_ENTRY(qpmd_rss) link;
	unsigned int users; /* flows, the filter and QPs */
	bool offloads_tunnels;
	unsigned int
		tunnel_flows[TUNNEL_TYPES]; /* its flows by their tunnel, if it offloads those */
	struct nic_lro lro;                 /* that all its first queues had */
	struct nic_rss *in_nic;
	/* Or in software. */
	struct soft_rss *soft;
	struct qpmd_rxq *source;
	struct rte_mempool *own_pool; /* of `source`, unless it can share that of the queues */
	/*
	 * Its struct qpmd_rss_attr, from the last `kept_entries` of the table on. The others repeat
	 * those. The whole table would be most of the hugepage memory of a rule with its own
	 * context.
	 */
	uint32_t kept_entries;
	uint8_t kept_attr[];
};

int rss_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_rss_attr *attr, struct qpmd_rss **result);
/* Where a rule that leads to the RSS context must point. */
int rss_destination(struct qpmd_rss *rss, const struct qpmd_match *match, struct destination *to);
/* Counts a flow (1), or stops counting it (-1), among the context's users. */
void rss_add_flow(struct qpmd_rss *rss, enum qpmd_tunnel tunnel, int change);
/* Packets that the device's present software RSS contexts had no room for. */
uint64_t rss_missed(const struct qpmd_device *device);
void rss_close(struct qpmd_device *device);

/* soft_rss.c */
int soft_rss_apply(struct qpmd_rss *rss, const struct qpmd_rss_attr *attr);
void soft_rss_release(struct qpmd_rss *rss);

#endif
