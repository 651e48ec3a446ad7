/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns snapshots of a sidecar's counters into rates and tables. */
#ifndef QPMD_IPOIB_VIEW_H
#define QPMD_IPOIB_VIEW_H

#include <jansson.h>

/* Gives each count of packets or bytes in `now` a twin whose name ends in _per_second. */
void view_add_rates(json_t *now, const json_t *before);
void view_print(const json_t *snapshot);

#endif
