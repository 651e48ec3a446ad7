/* SPDX-License-Identifier: BSD-3-Clause */
/* The claims that are in force, in the NIC and in the kernel. Only the main thread changes them. */
#ifndef QPMD_IPOIB_INSTALLED_H
#define QPMD_IPOIB_INSTALLED_H

#include "claim.h"
#include "ipoib/forward/port_config.h"

const struct claim_list *installed_claims(void);

/*
 * Puts these claims in force instead of the present ones, wholly or not at all. Traffic that both
 * lists take loses no packet. The list is overwritten.
 */
bool installed_replace(const struct port_config *config, struct claim_list *wanted);
void installed_remove_all(const struct port_config *config);

/* Any thread may call this. */
port_test installed_takes_port;

#endif
