/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands other than `run`. Each returns the exit status. */
#ifndef QPMD_IPOIB_COMMANDS_H
#define QPMD_IPOIB_COMMANDS_H

#include "ipoib/control/settings.h"

int command_check(struct settings *settings);

/* `interface` may be NULL if only one sidecar runs. */
int command_claim(const char *interface, const char *action, char *const *claims, int count,
		  bool json);

int command_reload(const char *interface);
int command_health(const char *interface);

struct stats_options {
	bool json, prometheus, live;
	double interval; /* seconds between the two readings that make a rate */
};

int command_stats(const char *interface, const struct stats_options *options);

#endif
