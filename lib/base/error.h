/* SPDX-License-Identifier: BSD-3-Clause */
/* The sentence behind qpmd_last_error(). */
#ifndef QPMD_BASE_ERROR_H
#define QPMD_BASE_ERROR_H

#include <errno.h>

#include <rte_common.h>

void error_record(const char *format, ...) __rte_format_printf(1, 2);

/* Records cause and fix, and yields -code. */
#define FAIL(code, ...) (error_record(__VA_ARGS__), -(code))

/* Records "cannot ACTION: reason", with the fix if the code suggests one. Returns -code. */
int error_from_system(int code, const char *action);

/* Records that EAL's heap had no room for `what`. Returns -ENOMEM. */
int error_no_memory(const char *what);

#endif
