/* SPDX-License-Identifier: BSD-3-Clause */
/* Flow counters, and their ageing. */
#ifndef QPMD_CORE_FLOW_COUNTER_H
#define QPMD_CORE_FLOW_COUNTER_H

#include "core/device.h"

struct qpmd_counter {
	struct qpmd_device *device;
	struct qpmd_counter_attr attr;
	struct object object;
	LIST_ENTRY(qpmd_counter) link;
	unsigned int users; /* flows */

	/* With a timeout. */
	TAILQ_ENTRY(qpmd_counter) ageing_link;
	struct counter_queue
		*queue;     /* that it is in: a slot of the timer wheel, or the aged ones */
	uint64_t packets;   /* at the last reading */
	uint64_t active_at; /* in timer cycles: the last reading that showed a new packet */
};

/* Part of the health poll: reads the counters that are due, for a limited time. */
void flow_counters_age(struct qpmd_device *device);
/* Destroys the counters, which no flow may use any more. */
void flow_counters_close(struct qpmd_device *device);

#endif
