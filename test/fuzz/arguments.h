/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef QPMD_TEST_FUZZ_ARGUMENTS_H
#define QPMD_TEST_FUZZ_ARGUMENTS_H

#include <stdbool.h>

/* Whether the driver takes these as the arguments of net_qpmd0. */
bool arguments_accepted(const char *text);

#endif
