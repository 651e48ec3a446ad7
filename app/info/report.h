/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef QPMD_INFO_REPORT_H
#define QPMD_INFO_REPORT_H

#include <qpmd.h>

/* Prints a device's names, what it can do and its problems. Returns whether qpmd can run on it. */
bool report_device(const struct qpmd_identity *identity);

/* Prints what about this host would limit any device. */
void report_host(void);

#endif
