/* SPDX-License-Identifier: BSD-3-Clause */
/* Diverts what one loaded library calls, so that the product needs no hooks of its own. */
#ifndef QPMD_TEST_IMPORTS_H
#define QPMD_TEST_IMPORTS_H

#include <stdbool.h>

#define LIBRARY "libqpmd.so"
#define DRIVER  "librte_net_qpmd.so"

/* The function that the name stands for in the library or the driver. */
void *import_original(const char *name);
/* False if that library is not loaded, or makes no such call. */
bool import_divert(const char *library, const char *name, void *replacement);

#endif
