/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's side of a TCP or UDP port claim. The port's fragments must reach the peer, the
 * kernel must not answer them as well, and it must not use the port for an outgoing connection. All
 * of this state belongs to file descriptors, so nothing is left when the process ends.
 */
#ifndef QPMD_IPOIB_KERNEL_PORTS_H
#define QPMD_IPOIB_KERNEL_PORTS_H

#include "claim.h"
#include "ipoib/forward/port_config.h"

/* The workers must exist. */
bool kernel_ports_open(const char *interface, const struct port_config *config);
/* It is safe to call this without kernel_ports_open(). */
void kernel_ports_close(void);

/*
 * These do nothing unless the claim has ports. `claims` are those that will be in force. Call
 * kernel_ports_remove() after a failure too.
 */
bool kernel_ports_add(struct sidecar_claim *claim, const struct claim_list *claims);
void kernel_ports_remove(struct sidecar_claim *claim, const struct claim_list *kept);

/*
 * Returns a descriptor that becomes readable when net.ipv4.ip_local_port_range is written. It stays
 * open until the process ends.
 */
int kernel_ports_watch(void);
/*
 * Call this when that descriptor is readable, and also each second, since a port that the host was
 * using may have become free.
 */
void kernel_ports_tick(const struct claim_list *claims);

#endif
