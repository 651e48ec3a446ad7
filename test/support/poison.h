/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bytes that nobody may touch. ASan sees no fault within EAL's memory unless it is told; the
 * pattern also shows a write by the NIC, or in a build without ASan.
 */
#ifndef QPMD_TEST_POISON_H
#define QPMD_TEST_POISON_H

#include <stdbool.h>
#include <stddef.h>

enum {
	POISON_BYTE = 0xa5
};

void poison(void *bytes, size_t size);
bool poison_holds(const void *bytes, size_t size);
/* Leaves the pattern there, as the stale bytes that must never show in a packet. */
void poison_lift(void *bytes, size_t size);

#endif
