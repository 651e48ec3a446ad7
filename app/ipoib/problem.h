/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures, each as one sentence with cause and fix, and DPDK's log. */
#ifndef QPMD_IPOIB_PROBLEM_H
#define QPMD_IPOIB_PROBLEM_H

#include <stdbool.h>

/* Records the sentence, which may quote the last one. Returns false. */
bool refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *problem(void);

/* Ends the program with the recorded sentence unless `ok`. */
void must(bool ok);

/* Sends DPDK's log to standard error alone. */
void log_open(void);
/* From here to log_release(), this thread's errors in DPDK's log are kept and not printed. */
void log_hold(void);
/* The same for standard error, and standard output is discarded. Only while there is one thread. */
void log_hold_streams(bool hold);
/* The first of them, which is nearest to the cause, or else the text of `error`. */
const char *log_cause(int error);
void log_release(void);

#endif
