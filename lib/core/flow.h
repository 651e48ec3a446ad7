/* SPDX-License-Identifier: BSD-3-Clause */
/* Flows, for users and for the filter: no two alike, each one rule in the NIC. */
#ifndef QPMD_CORE_FLOW_H
#define QPMD_CORE_FLOW_H

#include "backend/rule.h"
#include "core/device.h"

enum {
	FILTER_PRIORITY = QPMD_FLOW_PRIORITIES
};

struct qpmd_flow {
	struct qpmd_match match; /* first, as the key of the index */
	struct qpmd_target target;
	struct qpmd_device *device;
	LIST_ENTRY(qpmd_flow) link;
	struct nic_entry entry;
	struct object counter;
	struct claim *claim; /* on InfiniBand */
	/* The next listener to the same group. With DevX the first one's entry serves them all. */
	struct qpmd_flow *twin;
	unsigned int filters; /* a bit each for the old and the new filter, while one replaces the
				 other */
};

/* match.c: checks a match, and writes it in the one form that all its equals share. */
int match_normalise(const struct qpmd_device *device, const struct qpmd_match *match,
		    struct qpmd_match *normal);

/* These take a normal match, and check neither it nor the target. */
struct qpmd_flow *flow_find(const struct qpmd_device *device, const struct qpmd_match *match);
int flow_add(struct qpmd_device *device, const struct qpmd_match *match,
	     const struct qpmd_target *target, struct qpmd_flow **result);
void flow_release(struct qpmd_flow *flow);

/* Removes the filter and every flow. */
void flow_close(struct qpmd_device *device);

#endif
