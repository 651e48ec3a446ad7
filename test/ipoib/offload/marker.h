/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program in the guest and QEMU's plugin agree on. */
#ifndef QPMD_TEST_OFFLOAD_MARKER_H
#define QPMD_TEST_OFFLOAD_MARKER_H

/* An x86 NOP that no compiler emits. The plugin writes its counts down whenever it is executed. */
#define MARKER_BYTES 0x0f, 0x1f, 0x80, 0x71, 0x70, 0x6d, 0x64

enum {
	COUNTED_CPU = 1
};

#endif
