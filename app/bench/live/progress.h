/* SPDX-License-Identifier: BSD-3-Clause */
/* The rates of the last second, on standard error. */
#ifndef QPMD_LIVE_PROGRESS_H
#define QPMD_LIVE_PROGRESS_H

#include "trial.h"

void progress_start(const struct trial *trial);
void progress_stop(void);

#endif
