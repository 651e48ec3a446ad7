/* SPDX-License-Identifier: BSD-3-Clause */
/* What a result must say about where it was obtained. Nothing here identifies the host. */
#ifndef QPMD_COMMON_HOST_H
#define QPMD_COMMON_HOST_H

#include <stdbool.h>

#define HOST_MODEL_NOTICE "The device is qpmd-sim's software model, not a card."

struct host {
	char cpu[128], kernel[144];
	const char *dpdk;
	bool modelled; /* the program runs under qpmd-sim */
};

struct host host_describe(void);

#endif
