/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flows: the application's, and the filter's. Those with the same match share one rule in the NIC.
 */
#ifndef QPMD_CORE_FLOW_H
#define QPMD_CORE_FLOW_H

#include "backend/rule.h"
#include "core/device.h"

enum {
	FILTER_PRIORITY = QPMD_FLOW_PRIORITIES
};

/* What a flow has in the NIC: its exact rule, or after a failure the interim ones. */
struct flow_rules {
	struct nic_entry exact, interim[2];
	bool is_interim;
};

struct qpmd_flow {
	struct qpmd_match match; /* first, as the key of the index */
	struct qpmd_target target;
	struct qpmd_device *device;
	LIST_ENTRY(qpmd_flow) link;
	struct flow_rules rules;
	enum qpmd_tunnel tunnel; /* as asked for: a normal match may leave it out */
	void *link_data;         /* belongs to the link operations */
	/*
	 * The next flow with the same match: first those that each get a copy of multicast (the
	 * listeners), then the standby flows by age. With DevX the first listener's rule serves all
	 * the listeners.
	 */
	struct qpmd_flow *duplicate;
	bool standby; /* it is in effect only as the first */
	/* While a new filter replaces the old one: a bit for each that has this flow. */
	unsigned int filters;
};

/* match.c: checks a match, and writes it in the one form that all its equals share. */
int match_normalise(const struct qpmd_device *device, const struct qpmd_match *match,
		    struct qpmd_match *normal);

/*
 * flow_replace.c: installs `rule` as `to`, in place of `from`, which has the same match and may be
 * the same object. Each frame meets one of the two. If it fails, `from` is still in effect.
 */
int flow_replace_rule(struct qpmd_device *device, const struct nic_rule *rule,
		      struct flow_rules *from, struct flow_rules *to);
void flow_remove_rules(struct nic *nic, struct flow_rules *rules);

/* These take a normal match, and check neither it nor the target. */
struct qpmd_flow *flow_find(const struct qpmd_device *device, const struct qpmd_match *match);
int flow_check_room(struct qpmd_device *device, const struct qpmd_match *match);
int flow_add(struct qpmd_device *device, const struct qpmd_match *match,
	     const struct qpmd_target *target, struct qpmd_flow **result);
/* Does not hand its frames over to its duplicates. */
void flow_release(struct qpmd_flow *flow);

/* filter.c: qpmd_set_filter() on Ethernet. */
int filter_set(struct qpmd_device *device, const struct qpmd_filter *filter, struct qpmd_rss *rss);

/* Removes the filter and every flow. */
void flow_close(struct qpmd_device *device);

#endif
