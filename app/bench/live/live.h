/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that put traffic on a real port. They need no model. */
#ifndef QPMD_LIVE_LIVE_H
#define QPMD_LIVE_LIVE_H

#include <stdbool.h>

/* Whether the command line is one of theirs. */
bool live_is_meant(int argc, char **argv);
int live_main(int argc, char **argv);

#endif
