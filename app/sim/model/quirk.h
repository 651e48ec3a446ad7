/* SPDX-License-Identifier: BSD-3-Clause */
/* Ways in which a card might differ from the model, which a driver or its self-test must handle. */
#pragma once

#define QUIRKS(X)                                 \
	X(INNER_HEADERS, "inner-headers")         \
	X(BLIND_CHECKSUMS, "blind-checksums")     \
	X(SMALL_MTU, "small-mtu")                 \
	X(ONE_TABLE, "one-table")                 \
	X(LOW_TABLES, "low-tables")               \
	X(FIXED_HASH, "fixed-hash")               \
	X(ONE_PARTITION, "one-partition")         \
	X(NO_DESTINATION_QP, "no-destination-qp") \
	X(MUTE_OVERLAY, "mute-overlay")           \
	X(VERBS_ONLY, "verbs-only")               \
	X(TIRES, "tires")                         \
	X(BLANK_SEGMENT, "blank-segment")         \
	X(NEEDS_QP0, "needs-qp0")                 \
	X(NO_L2_TABLE, "no-l2-table")             \
	X(NO_UMEM_UID_0, "no-umem-uid-0")         \
	X(FIXED_MTU, "fixed-mtu")                 \
	X(800G, "800g")                           \
	X(NO_LOOPBACK, "no-loopback")             \
	X(NO_BLOCKING, "no-blocking")             \
	X(NO_CHECKSUMS, "no-checksums")           \
	X(WRONG_FINDINGS, "wrong-findings")

enum {
	TIRING_ENTRIES = 200,
	LAST_LOW_LEVEL = 63
};

enum quirk {
	QUIRK_NONE,
#define X(name, text) QUIRK_##name,
	QUIRKS(X)
#undef X
};
