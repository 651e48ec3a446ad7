/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An RSS context in the NIC. A TIR (transport interface receive) hashes only one type of packet.
 * So, as in Linux, a small flow table, the traffic type classifier (TTC), sorts packets among up to
 * eight TIRs. Those share one indirection table (RQT). A flow then needs only one rule, to the TTC
 * table.
 */
#ifndef QPMD_BACKEND_RSS_H
#define QPMD_BACKEND_RSS_H

#include "backend/queue.h"
#include "backend/rule.h"

struct nic_rss;

/* struct qpmd_rss_attr in the NIC's terms. */
struct nic_rss_conf {
	const struct transport_domain *domain;
	struct nic_queue *default_queue;
	uint8_t key[QPMD_RSS_KEY_SIZE];
	uint32_t types, ignored;
	bool symmetric;
	/* These never change. */
	bool tunneled, inner, fixed;
	struct nic_lro lro;
};

/*
 * Creates the context if `*context` is NULL, and changes whatever differs. No packet is lost
 * meanwhile. After a failure the context is somewhere between the two configurations, and can be
 * given either. `table` has the numbers of the RQs.
 */
int nic_rss_apply(struct nic *nic, struct nic_rss **context, const struct nic_rss_conf *conf,
		  const uint32_t *table);
/* Accepts NULL. */
void nic_rss_destroy(struct nic *nic, struct nic_rss *rss);
/* The destination of a rule with this match. A fixed context now makes what that rule needs. */
int nic_rss_destination(struct nic *nic, struct nic_rss *rss, const struct qpmd_match *match,
			struct destination *to);

#endif
