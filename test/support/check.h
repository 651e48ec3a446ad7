/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka, in a program run as: EAL-OPTIONS -- [PATTERN-TO-RUN | -PATTERN-TO-SKIP]... */
#ifndef QPMD_TEST_CHECK_H
#define QPMD_TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name)      static void name(void **state __attribute__((unused)))
#define assert_ok(call) assert_int_equal(call, 0)

struct suite {
	const struct CMUnitTest *tests;
	size_t count;
};

/* Starts EAL and runs the suites, up to a NULL. Returns the exit status. */
int check_main(int argc, char **argv, const struct suite *const *suites);

/* `full` if $QPMD_LONG is set, and else `quick`. */
uint64_t check_count(uint64_t quick, uint64_t full);

/* Polls until the condition holds. Only a fault takes a minute, even under emulation. */
#define assert_soon(condition)                                         \
	for (const uint64_t give_up = check_deadline(); !(condition);) \
	check_pause(give_up, #condition, __FILE__, __LINE__)

uint64_t check_deadline(void);
void check_pause(uint64_t give_up, const char *condition, const char *file, int line);

#endif
