/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A runner is this program again, under qpmd-sim, with one driver on one case. Runners share a CPU
 * and take turns, so that whatever disturbs one disturbs all.
 */
#ifndef QPMD_BENCH_RUNNER_H
#define QPMD_BENCH_RUNNER_H

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "cases.h"

struct setting {
	bool stock;
	const char *devargs; /* each with a comma before it */
};

/* The answer to a request, which is a number of turns of the case's loop. */
struct slice {
	double ticks; /* per packet, or per empty poll */
	uint64_t packets, pcie_bytes, doorbells;
	uint64_t memory; /* of EAL's heap, without the packet pools */
	char rx_mode[64], tx_mode[64];
};

struct runner {
	pid_t pid;
	FILE *requests, *answers, *log;
};

/* `wrapper`, unless NULL, is a command for the runner to run under. `job` names what it does. */
void runner_start(struct runner *runner, const char *job, const struct bench_case *workload,
		  struct setting setting, char *const *wrapper);
void runner_ask(struct runner *runner, uint32_t request, void *answer, size_t size);
void runner_finish(struct runner *runner);

/* In the runner: returns its exit status. */
int worker_main(const char *job, const struct bench_case *workload, struct setting setting);

#endif
