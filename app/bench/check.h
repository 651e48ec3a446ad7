/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pass that is not timed. It holds each received packet against its own bytes and the
 * generator's order, and works out in software what must leave the NIC. A mismatch ends the runner.
 */
#ifndef QPMD_BENCH_CHECK_H
#define QPMD_BENCH_CHECK_H

#include "port.h"
#include "tally.h"

/* Both come before the application's work on a packet, and after it. */
void check_received(const struct bench *bench, struct rte_mbuf *packet);
void check_sending(const struct bench *bench, struct rte_mbuf *packet);

/* Once all `delivered` frames have been received. Returns what must have left. */
struct tally check_finish(uint64_t delivered);

#endif
