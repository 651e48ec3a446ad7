/* SPDX-License-Identifier: BSD-3-Clause */
/* Error messages, each one sentence with cause and fix, and the capture of DPDK's log. */
#ifndef QPMD_IPOIB_ERROR_H
#define QPMD_IPOIB_ERROR_H

#include <stdbool.h>

enum {
	ERROR_SIZE = 768
};

/* Sets this thread's error message, which may quote last_error(). Always returns false. */
bool set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *last_error(void);

/* Unless `ok`, prints the error message and exits. */
void exit_unless(bool ok);

/* Sends DPDK's log to standard error only. */
void log_open(void);
/* Until log_release(), the errors that DPDK logs on this thread are saved and not printed. */
void log_capture(void);
/* Also captures standard error, and discards standard output. Use it before any thread starts. */
void log_capture_streams(bool capture);
/* Returns the first captured error, which is nearest to the cause, or else the text of `error`. */
const char *log_cause(int error);
void log_release(void);

#endif
