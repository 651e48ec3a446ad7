/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread for each lane. It polls while packets come, and sleeps when they stop. */
#ifndef QPMD_IPOIB_WORKERS_H
#define QPMD_IPOIB_WORKERS_H

#include "wiring.h"

bool workers_start(const struct wiring *wiring);
/* Accepts that none runs. */
void workers_stop(void);

/* Returns once each worker has ended the bursts that it is in now. */
void workers_await_bursts(void);

#endif
