/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef QPMD_IPOIB_PROMETHEUS_H
#define QPMD_IPOIB_PROMETHEUS_H

#include <jansson.h>

/* Prints the sidecar's answer to `stats` in Prometheus's text format. */
void prometheus_print(const json_t *stats);

#endif
