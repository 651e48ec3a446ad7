/* SPDX-License-Identifier: BSD-3-Clause */
/* Poison around each block that libqpmd takes from EAL, and for a while in each that it frees. */
#ifndef QPMD_TEST_HEAP_H
#define QPMD_TEST_HEAP_H

#include <stddef.h>

void heap_install(void);

/* What libqpmd's rte_zmalloc() and rte_free() lead to. */
void *heap_allocate(const char *type, size_t size, unsigned int alignment);
void heap_free(void *start);

/* Lets go of the freed blocks. Returns what harm was done since the last call, or NULL. */
const char *heap_check(void);

#endif
