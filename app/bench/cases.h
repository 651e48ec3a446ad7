/* SPDX-License-Identifier: BSD-3-Clause */
/* The workloads. Each changes one or two things from the headline case, which is all zeros. */
#ifndef QPMD_BENCH_CASES_H
#define QPMD_BENCH_CASES_H

#include <stdbool.h>
#include <stddef.h>

enum work {
	WORK_FORWARD, /* receive, and send untouched */
	WORK_RECEIVE,
	WORK_SEND,
	WORK_MAC_SWAP,
	WORK_ROUTE, /* read and change the IP header, and send on a second port */
	WORK_EMPTY_POLL,
};

enum feature {
	PLAIN_CQES = 1 << 0,
	FLUSHED = 1 << 1, /* all that the NIC wrote is flushed from the cache */
	MIXED_KINDS = 1 << 2,
	CHECKSUMS = 1 << 3,
	VLAN = 1 << 4,
	MARKS = 1 << 5,
	TIMESTAMPS = 1 << 6,
	TSO = 1 << 7,
	CHAINS = 1 << 8,
	NO_FAST_FREE = 1 << 9,
	TWO_POOLS = 1 << 10,
	NO_CACHE = 1 << 11,
	NATIVE_API = 1 << 12,
	IMIX = 1 << 13,
	/* translated for WORK_MAC_SWAP, and else native; the baseline is libibverbs */
	IPOIB = 1 << 14,
	MANY_PEERS = 1 << 15,
	GRH = 1 << 16, /* the peers are virtual ports behind one LID */
	/* Both drivers copy short frames into their WQEs. Without it, both send by pointer. */
	INLINE = 1 << 17,
	STRIDING = 1 << 18,
	BACKLOG = 1 << 19, /* the NIC delivers BACKLOG_BURSTS bursts at a time */
	/* Instructions are counted too, unless the command line names the cases. */
	COUNTED = 1 << 20,
	OWN_MODES = 1 << 21, /* each driver chooses whether to inline */
	KEEP_CRC = 1 << 22,
	TUNNEL = 1 << 23,    /* VXLAN, with RSS and any other offloads on the inner headers */
	LRO = 1 << 24,       /* the NIC merges LRO_SEGMENTS frames into each packet */
	MIXED_TSO = 1 << 25, /* the MSS varies, and some packets are chains */
	/* Every second packet is one short mbuf, with neither TSO nor a tag. */
	SHORT_BETWEEN = 1 << 26,
};

struct bench_case {
	const char *name;
	enum work work;
	unsigned int features;
	unsigned int size;   /* on the wire; default 64 */
	unsigned int burst;  /* default 32 */
	unsigned int queues; /* default 1 */
	unsigned int ring;   /* default 1024 */
	unsigned int claims; /* if any, qpmd-ipoib's loop runs, and the baseline is qpmd alone */
	unsigned int neighbours;
	const char *profile; /* default cx5 */
	const char *devargs; /* qpmd's, each with a comma before it */
};

enum {
	HEADLINE_CASES = 3,
	MAX_BURST = 64,
	BACKLOG_BURSTS = 8,
	LRO_SEGMENTS = 4,
	VXLAN_OVERHEAD = 30, /* from the outer UDP header to the inner IP header */
	CASE_VLAN = 5,
	CASE_MARK = 7,
	/* What `qpmd-sim --generate` sends. */
	FIRST_PEER_LID = 0x100,
	FIRST_PEER_QPN = 0x2000,
	FIRST_PEER_GUID = 0x1101, /* its low 16 bits */
	PEER_GUID_STEP = 0x10
};

/* With its defaults filled in. False past the last. */
bool case_at(size_t index, struct bench_case *result);
bool case_named(const char *name, struct bench_case *result);
/* The same for the cases of `qpmd-bench ceilings`, which are never timed. */
bool ceiling_case_at(size_t index, struct bench_case *result);
bool ceiling_case_named(const char *name, struct bench_case *result);
/* The senders of an IPoIB case. */
unsigned int case_peers(const struct bench_case *workload);
bool case_receives(const struct bench_case *workload);
bool case_sends(const struct bench_case *workload);
/* Whether the card demands each frame's Ethernet header in its WQE. */
bool case_inlines_headers(const struct bench_case *workload);
/* Whether the NIC must write the frames' bytes, and not only their completions. */
bool case_needs_payload(const struct bench_case *workload);
/* The frames that make one received packet. */
unsigned int case_segments(const struct bench_case *workload);
/* The bursts that each queue does in one turn of the loop. */
unsigned int case_bursts(const struct bench_case *workload);
/* The turns of its loop that are timed together. */
unsigned int case_turns(const struct bench_case *workload);

#endif
