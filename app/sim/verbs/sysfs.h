/* SPDX-License-Identifier: BSD-3-Clause */
/* What the launcher's sysfs tree and the shim must agree on. */
#pragma once

#include "model/datagram.h"
#include "model/ifc.h"
#include "rig/rig.h"

enum {
	UVERBS_MAJOR = 231,
	UVERBS_FIRST_MINOR = 192,
	IPOIB_ADDRESS_BYTES = 20
};

/* Of the default partition. */
#define BROADCAST_MGID                                                            \
	{                                                                         \
		0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff \
	}

/* Flags, a QPN and a GID. */
static inline void ipoib_address(unsigned port, uint8_t address[IPOIB_ADDRESS_BYTES])
{
	store32(address, FIRST_IPOIB_QPN + port);
	ib_port_gid(port, address + sizeof(uint32_t));
}
