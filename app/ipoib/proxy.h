/* SPDX-License-Identifier: BSD-3-Clause */
/* Advice on claimed addresses that the kernel does not own, and so does not answer for. */
#ifndef QPMD_IPOIB_PROXY_H
#define QPMD_IPOIB_PROXY_H

#include "settings.h"

enum {
	QUOTED_NAME_SIZE = 4 * IF_NAMESIZE + 3
};

/* The interface's name as one word for a shell. */
const char *shell_quote(const char *name, char quoted[QUOTED_NAME_SIZE]);

/* Prints nothing if there are none. Only the lines that are commands begin with no #. */
void proxy_print_commands(const struct settings *settings);

#endif
