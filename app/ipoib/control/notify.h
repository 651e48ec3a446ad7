/* SPDX-License-Identifier: BSD-3-Clause */
/* systemd's notification protocol, which sd_notify(3) describes. */
#ifndef QPMD_IPOIB_NOTIFY_H
#define QPMD_IPOIB_NOTIFY_H

/* Sends one assignment, such as READY=1. Without $NOTIFY_SOCKET it does nothing. */
void notify_systemd(const char *name, const char *value);

#endif
