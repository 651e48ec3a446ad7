/* SPDX-License-Identifier: BSD-3-Clause */
#include "cases.h"

#include <string.h>

#include <rte_common.h>

enum {
	PACKETS_PER_SLICE = 1 << 16,
	MAX_TURNS = 8192
};

static const struct bench_case cases[] = {
	{"io", .features = COUNTED},
	{"io-plain", .features = PLAIN_CQES | COUNTED},
	{"io-inline", .features = INLINE | COUNTED},

	{"rx", WORK_RECEIVE},
	{"rx-plain", WORK_RECEIVE, PLAIN_CQES},
	{"tx", WORK_SEND},
	{"macswap", WORK_MAC_SWAP},
	{"route", WORK_ROUTE},
	{"empty", WORK_EMPTY_POLL},

	{"io-512", .size = 512},
	{"io-1518", .size = 1518},
	{"io-9000", .size = 9000},
	{"io-9000-scatter", .features = CHAINS, .size = 9000},
	{"io-imix", .features = IMIX},
	{"tx-1518", WORK_SEND, .size = 1518},
	{"macswap-imix", WORK_MAC_SWAP, IMIX},
	{"io-mixed", .features = MIXED_KINDS},
	{"rx-mixed", WORK_RECEIVE, MIXED_KINDS},
	{"io-mixed-imix", .features = MIXED_KINDS | IMIX},

	{"io-burst1", .burst = 1},
	{"io-burst4", .burst = 4},
	{"io-burst4-plain", .features = PLAIN_CQES, .burst = 4},
	{"io-burst64", .burst = 64},
	{"rx-burst4", WORK_RECEIVE, .burst = 4},
	{"tx-burst1", WORK_SEND, .burst = 1},
	{"tx-burst4", WORK_SEND, .burst = 4},
	{"tx-burst64", WORK_SEND, .burst = 64},
	{"io-queues4", .queues = 4},
	{"io-queues16", .features = INLINE, .queues = 16},
	{"empty-queues16", WORK_EMPTY_POLL, .queues = 16},
	{"io-backlog", .features = BACKLOG},
	{"io-ring256", .ring = 256},
	{"io-ring4096", .ring = 4096},

	{"io-checksums", .features = CHECKSUMS},
	{"io-checksums-mixed", .features = CHECKSUMS | MIXED_KINDS},
	{"tx-checksums", WORK_SEND, CHECKSUMS},
	{"io-vlan", .features = VLAN},
	{"rx-vlan", WORK_RECEIVE, VLAN},
	{"tx-vlan", WORK_SEND, VLAN},
	{"io-marks", .features = MARKS},
	{"rx-marks", WORK_RECEIVE, MARKS},
	{"io-timestamps", .features = TIMESTAMPS},
	{"rx-timestamps", WORK_RECEIVE, TIMESTAMPS},
	{"io-keep-crc", .features = KEEP_CRC},
	{"tx-tso", WORK_SEND, TSO, .size = 9000},
	{"tx-chains", WORK_SEND, CHAINS, .size = 512},
	{"tx-tso-chains", WORK_SEND, TSO | CHAINS, .size = 2048},
	{"tx-tso-mixed", WORK_SEND, TSO | CHAINS | MIXED_TSO, .size = 2048},
	{"tx-tso-interleaved", WORK_SEND, TSO | CHAINS | SHORT_BETWEEN, .size = 2048},
	{"tx-vlan-interleaved", WORK_SEND, VLAN | SHORT_BETWEEN, .size = 512},
	{"tx-chains-interleaved", WORK_SEND, CHAINS | SHORT_BETWEEN, .size = 512},
	{"tx-vlan-chains", WORK_SEND, VLAN | CHAINS, .size = 512},
	{"rx-tunnel", WORK_RECEIVE, TUNNEL, .size = 128},
	{"io-tunnel-queues4", .features = TUNNEL, .size = 128, .queues = 4},
	{"tx-tunnel-checksums", WORK_SEND, TUNNEL | CHECKSUMS, .size = 128},
	{"tx-tunnel-tso", WORK_SEND, TUNNEL | TSO, .size = 9000},
	{"tx-tunnel-tso-mixed", WORK_SEND, TUNNEL | TSO | CHAINS | MIXED_TSO, .size = 2048},
	{"tx-tunnel-tso-interleaved", WORK_SEND, TUNNEL | TSO | CHAINS | SHORT_BETWEEN,
	 .size = 2048},
	{"rx-lro", WORK_RECEIVE, LRO, .size = 1518},
	{"io-no-fast-free", .features = NO_FAST_FREE},
	{"tx-no-fast-free", WORK_SEND, NO_FAST_FREE},
	{"tx-two-pools", WORK_SEND, TWO_POOLS},
	{"io-no-cache", .features = NO_CACHE},

	{"io-cx4lx", .profile = "cx4lx"},
	{"tx-cx4lx", WORK_SEND, .profile = "cx4lx"},
	{"tx-chains-cx4lx", WORK_SEND, CHAINS, .size = 512, .profile = "cx4lx"},
	{"io-vlan-cx4lx", .features = VLAN, .profile = "cx4lx"},
	{"io-cx6dx", .profile = "cx6dx"},
	{"io-vlan-cx6dx", .features = VLAN, .profile = "cx6dx"},
	{"io-native", .features = NATIVE_API},
	{"io-native-burst4", .features = NATIVE_API, .burst = 4},

	{"io-inline-no-fast-free", .features = INLINE | NO_FAST_FREE},
	{"io-inline-checksums", .features = INLINE | CHECKSUMS},
	{"io-inline-1518", .features = INLINE, .size = 1518},
	{"io-inline-imix", .features = INLINE | IMIX},
	{"io-inline-backlog", .features = INLINE | BACKLOG},
	{"io-inline-cx4lx", .features = INLINE, .profile = "cx4lx"},
	{"tx-inline", WORK_SEND, INLINE},
	{"io-striding", .features = STRIDING | INLINE | COUNTED},
	{"io-striding-1518", .features = STRIDING | INLINE, .size = 1518},

	{"io-flushed", .features = FLUSHED},
	{"io-plain-flushed", .features = FLUSHED | PLAIN_CQES},
	{"rx-flushed", WORK_RECEIVE, FLUSHED},
	{"macswap-flushed", WORK_MAC_SWAP, FLUSHED},
	{"io-mixed-flushed", .features = FLUSHED | MIXED_KINDS},
	{"io-burst4-flushed", .features = FLUSHED, .burst = 4},
	{"io-burst64-flushed", .features = FLUSHED, .burst = 64},
	{"io-queues4-flushed", .features = FLUSHED, .queues = 4},
	{"io-backlog-flushed", .features = FLUSHED | BACKLOG},
	{"io-inline-flushed", .features = FLUSHED | INLINE},
	{"io-inline-backlog-flushed", .features = FLUSHED | INLINE | BACKLOG},
	{"io-inline-backlog-plain-flushed", .features = FLUSHED | INLINE | BACKLOG | PLAIN_CQES},
	{"io-striding-flushed", .features = FLUSHED | STRIDING | INLINE},

	{"ipoib-native", .features = IPOIB | COUNTED},
	{"ipoib-macswap", WORK_MAC_SWAP, IPOIB | COUNTED},
	{"ipoib-rx", WORK_RECEIVE, IPOIB},
	{"ipoib-native-1518", .features = IPOIB, .size = 1518},
	{"ipoib-native-burst4", .features = IPOIB, .burst = 4},
	{"ipoib-native-peers", .features = IPOIB | MANY_PEERS},
	{"ipoib-native-split", .features = IPOIB, .devargs = ",ipoib_mode=split"},
	{"ipoib-native-queues4", .features = IPOIB, .queues = 4},
	{"ipoib-native-rings4", .features = IPOIB, .queues = 4, .devargs = ",devx=0"},
	{"ipoib-native-grh", .features = IPOIB | GRH},
	{"ipoib-macswap-grh", WORK_MAC_SWAP, IPOIB | GRH},
	{"ipoib-native-peers-grh", .features = IPOIB | GRH | MANY_PEERS},
	{"ipoib-native-flushed", .features = IPOIB | FLUSHED},
	{"ipoib-macswap-flushed", WORK_MAC_SWAP, IPOIB | FLUSHED},

	{"sidecar", WORK_MAC_SWAP, IPOIB, .claims = 1},
	{"sidecar-claims", WORK_MAC_SWAP, IPOIB, .claims = 1000},
	{"sidecar-neighbours", WORK_MAC_SWAP, IPOIB, .claims = 1, .neighbours = 10000},
	{"sidecar-both", WORK_MAC_SWAP, IPOIB, .claims = 1000, .neighbours = 10000},
};

#define WITH_DEFAULTS(card, count)                                                                 \
	{                                                                                          \
		card "-queues" #count, .features = OWN_MODES, .queues = (count), .profile = (card) \
	}
#define UP_TO_16_QUEUES(card)                                                   \
	WITH_DEFAULTS(card, 1), WITH_DEFAULTS(card, 2), WITH_DEFAULTS(card, 4), \
		WITH_DEFAULTS(card, 8), WITH_DEFAULTS(card, 16)

static const struct bench_case ceiling_cases[] = {
	UP_TO_16_QUEUES("cx4lx"),
	UP_TO_16_QUEUES("cx5"),
	UP_TO_16_QUEUES("cx6dx"),
};

static unsigned int or_else(unsigned int value, unsigned int usual)
{
	return value != 0 ? value : usual;
}

static bool pick(const struct bench_case *table, size_t count, size_t index,
		 struct bench_case *result)
{
	if (index >= count)
		return false;
	*result = table[index];
	result->size = or_else(result->size, 64);
	result->burst = or_else(result->burst, 32);
	result->queues = or_else(result->queues, 1);
	result->ring = or_else(result->ring, 1024);
	result->profile = result->profile != NULL ? result->profile : "cx5";
	result->devargs = result->devargs != NULL ? result->devargs : "";
	return true;
}

bool case_at(size_t index, struct bench_case *result)
{
	return pick(cases, RTE_DIM(cases), index, result);
}

bool ceiling_case_at(size_t index, struct bench_case *result)
{
	return pick(ceiling_cases, RTE_DIM(ceiling_cases), index, result);
}

static bool find(bool (*at)(size_t, struct bench_case *), const char *name,
		 struct bench_case *result)
{
	for (size_t i = 0; at(i, result); i++)
		if (strcmp(result->name, name) == 0)
			return true;
	return false;
}

bool case_named(const char *name, struct bench_case *result)
{
	return find(case_at, name, result);
}

bool ceiling_case_named(const char *name, struct bench_case *result)
{
	return find(ceiling_case_at, name, result);
}

unsigned int case_peers(const struct bench_case *workload)
{
	return or_else(workload->neighbours, workload->features & MANY_PEERS ? 1000 : 1);
}

bool case_receives(const struct bench_case *workload)
{
	return workload->work != WORK_SEND && workload->work != WORK_EMPTY_POLL;
}

bool case_sends(const struct bench_case *workload)
{
	return workload->work != WORK_RECEIVE && workload->work != WORK_EMPTY_POLL;
}

bool case_inlines_headers(const struct bench_case *workload)
{
	return strcmp(workload->profile, "cx4lx") == 0;
}

/* Whatever reads a frame must pay for the cache misses, be it the application or the driver. */
bool case_needs_payload(const struct bench_case *workload)
{
	return case_receives(workload) &&
	       (workload->work == WORK_ROUTE || workload->work == WORK_MAC_SWAP ||
		case_inlines_headers(workload) ||
		workload->features & (IPOIB | INLINE | STRIDING | OWN_MODES | FLUSHED | LRO));
}

unsigned int case_segments(const struct bench_case *workload)
{
	return workload->features & LRO ? LRO_SEGMENTS : 1;
}

unsigned int case_bursts(const struct bench_case *workload)
{
	return workload->features & BACKLOG ? BACKLOG_BURSTS : 1;
}

unsigned int case_turns(const struct bench_case *workload)
{
	const unsigned int turns =
		PACKETS_PER_SLICE / (workload->burst * workload->queues * case_bursts(workload) *
				     case_segments(workload));

	return turns < MAX_TURNS ? turns : MAX_TURNS;
}
