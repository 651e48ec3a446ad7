/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rig is all that outlives a process of the command: settings, faults, counters, violations
 * and the frames still to arrive. It lies in a private folder, mapped by the launcher and by each
 * process that the shim serves.
 */
#pragma once

#include <glib.h>
#include <limits.h>

#include "model/nic.h"

#define RIG_VARIABLE "QPMD_SIM_RIG" /* names the folder */

enum {
	MAX_PORTS = 4,
	MAX_SEATS = 32,
	KEPT_VIOLATIONS = 32,
	NO_MEMLOCK_LIMIT = -1,
	FIRST_LID = 0x10,
	FIRST_IPOIB_QPN = 0xf48, /* of the shim's ib0 */
	LARGE_PKEY = 0x8002,     /* the partition whose MTU is 4096 */
};

/* In a capture, an InfiniBand packet follows this header of the ERF format. */
struct erf_header {
	uint64_t time; /* little-endian, in 2^-32 s; the rest is big-endian */
	uint8_t type, flags;
	uint16_t record_size, losses, wire_size;
};

enum {
	ERF_INFINIBAND = 21,
	ERF_VARIABLE_SIZE = 1 << 2
};

enum attachment {
	ATTACH_VERBS,
	ATTACH_VM,
	ATTACH_VFIO
};

struct generator {
	bool on;
	bool mixed;     /* TCP and UDP over IPv4 and IPv6 */
	unsigned size;  /* without the FCS; zero for IMIX */
	unsigned vlan;  /* zero for none */
	unsigned peers; /* of IPoIB; zero on Ethernet */
	bool vxlan;     /* all flows are in one tunnel */
	unsigned
		segments; /* of TCP, that each flow sends in a row; zero for one packet at a time */
	bool grh;         /* the peers are virtual ports */
};

struct settings {
	enum attachment attachment;
	char profile[16];
	enum function_kind functions[MAX_PORTS];
	unsigned ports;
	unsigned virtual_ports; /* the last of them, which share the LID of the one before */
	bool infiniband[MAX_PORTS];
	bool large_mtu; /* every partition's is 4096 */
	bool lockstep, no_payload, lossy, loopback, repeat, tap, unkind, trace, trap_doorbells;
	uint32_t seed;
	struct generator generator;
	char tx_pcap[PATH_MAX], record[PATH_MAX];
	char kernel[PATH_MAX]; /* of a guest: a series, or a folder */
};

enum sm_wish {
	SM_NO_WISH,
	SM_RESTART,
	SM_NEW_LIDS,
	SM_NEXT_LIDS,
	SM_NEW_PKEYS
};

struct rig_port {
	struct nic_counters counters;
	struct nic_faults faults;
	struct ib_port subnet;
	_Atomic int mtu, flags; /* of the shim's netdev */
	/* Likewise. `barred_modes` has a bit for each link mode that it does not advertise. */
	_Atomic uint64_t barred_modes;
	_Atomic bool fixed_speed, rx_pause, tx_pause;
};

/*
 * Offsets in the spool, a file of frames, each after its length as a uint32_t. It begins with
 * --rx-pcap's; replayed ones are appended.
 */
struct spool {
	uint64_t file_end;
	_Atomic uint64_t end;
	_Atomic uint64_t next;
	_Atomic uint64_t awaited; /* `ctl wait` has asked for all before this */
	uint64_t next_repeated;
};

/* A process that has NICs. It answers the rig's `ticket` by copying it. */
struct seat {
	uint32_t live[MAX_PORTS][KINDS];
	_Atomic uint32_t seen; /* has acted on the faults and the link as they were then */
	_Atomic uint32_t idle; /* has also finished all awaited frames and rung sends */
};

struct rig {
	struct settings settings;
	char folder[PATH_MAX];
	struct rig_port ports[MAX_PORTS];
	_Atomic bool no_net_raw;
	_Atomic bool old_kernel; /* before Linux 5.18 */
	_Atomic int64_t memlock;
	_Atomic enum sm_wish sm_wish; /* until the subnet is up again */
	struct spool spool;
	uint64_t generated;
	_Atomic uint32_t ticket;
	struct seat seats[MAX_SEATS];
	_Atomic uint32_t violation_count;
	struct {
		enum violation kind;
		char text[252];
	} violations[KEPT_VIOLATIONS];
};

/* Ends the program with one line that should name the cause and the fix. */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
uint64_t monotonic_time(void);

/* "ib" or "eth", which also begins the name of the NIC's netdev. */
const char *link_name(const struct settings *settings, unsigned port);
/* Whether a subnet manager runs. */
bool has_subnet(const struct settings *settings);

struct rig *rig_map(const char *folder, bool create);
char *rig_path(const struct rig *rig, const char *name);
void rig_violation(struct rig *rig, enum violation kind, const char *text);
/* The counter of that name, or NULL. */
const uint64_t *rig_counter(const struct nic_counters *counters, const char *name);

/*
 * Seats, and the right to take frames from the wire, are file locks, so that a killed process
 * gives them up. Closing the descriptor from rig_locks() does too.
 */
enum {
	LOCK_WIRE = MAX_SEATS
};

int rig_locks(const struct rig *rig);
bool rig_lock(int locks, unsigned which, bool take);
bool rig_is_locked(int locks, unsigned which);
