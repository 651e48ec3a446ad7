/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the two ports and fills in the wiring. Nothing is taken from the kernel by that. */
#ifndef QPMD_IPOIB_PORTS_H
#define QPMD_IPOIB_PORTS_H

#include "settings.h"
#include "wiring.h"

bool peer_is_pci(const char *devargs);
/* Whether its driver makes a tap interface, which takes CAP_NET_ADMIN. */
bool peer_makes_tap(const char *devargs);

/* All the memory that EAL may need, whatever the fabric's MTU turns out to be. */
size_t ports_memory(const struct settings *settings);

bool ports_open(const struct settings *settings, struct wiring *wiring);
void ports_close(struct wiring *wiring);

/* Whether the peer is gone in a way that only ports_reopen_peer() mends. */
bool ports_peer_is_lost(const struct settings *settings, const struct wiring *wiring);
/* No lane may run meanwhile, nor after a failure. */
bool ports_reopen_peer(const struct settings *settings, struct wiring *wiring);

#endif
