/* SPDX-License-Identifier: BSD-3-Clause */
#include "poison.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <string.h>

void poison(void *bytes, size_t size)
{
	poison_lift(bytes, size);
	memset(bytes, POISON_BYTE, size);
	ASAN_POISON_MEMORY_REGION(bytes, size);
}

__attribute__((no_sanitize("address", "undefined"))) bool poison_holds(const void *bytes,
								       size_t size)
{
	uint8_t changes = 0;

	for (size_t i = 0; i < size; i++)
		changes |= ((const uint8_t *)bytes)[i] ^ POISON_BYTE;
	return changes == 0;
}

void poison_lift(void *bytes, size_t size)
{
	ASAN_UNPOISON_MEMORY_REGION(bytes, size);
}
