/* SPDX-License-Identifier: BSD-3-Clause */
/* The control path: the time and the firmware commands that each of its jobs takes. */
#ifndef QPMD_BENCH_CONTROL_H
#define QPMD_BENCH_CONTROL_H

#include <jansson.h>
#include <stdint.h>

struct bench;

struct cost {
	double milliseconds;
	uint64_t commands;
};

/* In a runner. The jobs must be asked for in their order. */
void control_measure(struct bench *bench, uint32_t job, struct cost *cost);

/* One row for each job. */
json_t *control_compare(void);

#endif
