/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks, by subject. Each list ends with an entry that has no name. */
#ifndef QPMD_SELFTEST_CHECKS_H
#define QPMD_SELFTEST_CHECKS_H

#include "frames.h"

struct check {
	const char *name;
	const char *claim; /* what it shows if it passes */
	check_fn run;
	uint32_t needs, excludes; /* enum qpmd_capability */
	enum {
		NEEDS_LOOPBACK,
		NEEDS_DEVICE,
		NEEDS_NOTHING
	} stands_on;

	/* Of an assumption: the file with its tag; and if no lone card can settle it, what can. */
	const char *source, *settle;
};

extern const struct check queue_checks[], offload_checks[], steering_checks[], assumptions[];

/* One frame, from a new send queue to a new receive queue. */
void check_loopback(struct loop *loop);
void check_bursts(struct loop *loop);
void check_subnet(struct loop *loop);
void check_timestamps(struct loop *loop);
/* Sends a frame from the end of the area, which stays registered until the device is closed. */
void send_from_own_memory(struct loop *loop, uint8_t *area, size_t size);
/* `name` says what the packet is. */
void expect_type(struct loop *loop, const struct rte_mbuf *packet, bool v6, uint32_t l4,
		 const char *name);
/* Ends the check as unsettled if no subnet administrator gives the port its groups. */
void need_groups(struct loop *loop);

#endif
