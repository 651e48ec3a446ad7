/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef QPMD_LIVE_OUTPUT_H
#define QPMD_LIVE_OUTPUT_H

#include "results.h"

void output_print(enum format format, json_t *host, json_t *rows);

#endif
