/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the Nth thing fail that the library or the driver asks of others. */
#ifndef QPMD_TEST_FAILING_H
#define QPMD_TEST_FAILING_H

#include <stdbool.h>

enum failing {
	FAILING_ALLOCATION, /* from libc or EAL; all later ones fail too */
	FAILING_CALL,       /* to rdma-core, the kernel or EAL */
	FAILING_COMMAND,    /* in the firmware, whoever gave it */
	FAILING_KINDS
};

void failing_install(void);

void failing_start(enum failing kind, unsigned int n);
/* One time in four, by rte_rand(): one of the next few allocations or calls. */
void failing_by_chance(void);
/* Returns the name of what failed, or NULL if there were fewer than N. */
const char *failing_stop(void);

/* For a stand-in: whether this call is to fail. */
bool failing_strikes(enum failing kind, const char *name);

#endif
