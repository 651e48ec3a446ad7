/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the two ports and fills in the port config. This takes no traffic from the kernel. */
#ifndef QPMD_IPOIB_PORTS_H
#define QPMD_IPOIB_PORTS_H

#include "ipoib/forward/port_config.h"
#include "settings.h"

bool peer_is_pci(const char *devargs);
/* Whether the peer creates a tap interface, which needs CAP_NET_ADMIN. */
bool peer_makes_tap(const char *devargs);
/* Whether a dry run can open the peer without disturbing anything. */
bool peer_can_be_tried(const char *devargs);

/* Removes a Unix socket file that no process has open, as SIGKILL leaves it. */
void unlink_stale_socket(const char *path);

/* All the memory that EAL may need, whatever the fabric's MTU turns out to be. */
size_t ports_memory(const struct settings *settings);

bool ports_open(const struct settings *settings, bool dry_run, struct port_config *config);
void ports_close(struct port_config *config);

/* Whether the peer is gone and needs ports_reopen_peer() to recover. */
bool ports_peer_is_lost(const struct settings *settings, const struct port_config *config);
/* The threads must be stopped during the call, and must stay stopped if it fails. */
bool ports_reopen_peer(const struct settings *settings, struct port_config *config);

#endif
