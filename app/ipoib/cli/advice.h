/* SPDX-License-Identifier: BSD-3-Clause */
/* What the host still lacks before other hosts can send to the claimed addresses. */
#ifndef QPMD_IPOIB_ADVICE_H
#define QPMD_IPOIB_ADVICE_H

#include <net/if.h>
#include <stdio.h>

#include "ipoib/control/claim.h"

enum {
	QUOTED_NAME_SIZE = 4 * IF_NAMESIZE + 3
};

/* Quotes an interface name as one word for a shell. */
const char *shell_quote(const char *name, char quoted[QUOTED_NAME_SIZE]);

/*
 * Writes the missing commands, and a comment for each claim that other hosts must route, so the
 * text can be given to a shell. `local` has the addresses that the sidecar will add to this
 * namespace. Returns how many addresses in the interface's subnets the kernel does not answer for.
 */
unsigned int advice_write(FILE *out, const char *interface, const struct claim_list *claims,
			  const struct address_list *local);

#endif
