/* SPDX-License-Identifier: BSD-3-Clause */
/* The modelled PCI function, as its attachments see it. The caller serialises all calls. */
#pragma once

#include <net/ethernet.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "quirk.h"

enum {
	NIC_VENDOR = 0x15b3,
	NIC_FIRST_SLOT = 0x10,
	NIC_UARS = 1024,
	NIC_VECTORS = 16,
	NIC_OPCODES = 0x1000,
	NIC_FLOWS = 4096,
	NIC_MAX_FLOWS = 4 * NIC_FLOWS,
	NIC_MAX_FRAME = 0xffff,
	SFP_BYTES = 512,
	QSFP_BYTES = 640,
};

#define NIC_ADDRESS_FORMAT "0000:00:%02x.0" /* of a slot */
#define MILLISECOND        1000000ULL       /* time is in nanoseconds */

enum object_kind {
	KIND_UCTX,
	KIND_UAR,
	KIND_PD,
	KIND_TRANSPORT_DOMAIN,
	KIND_UMEM,
	KIND_MKEY,
	KIND_EQ,
	KIND_CQ,
	KIND_RQ,
	KIND_SQ,
	KIND_TIS,
	KIND_RQT,
	KIND_TIR,
	KIND_Q_COUNTER,
	KIND_FLOW_TABLE,
	KIND_FLOW_GROUP,
	KIND_FLOW_ENTRY,
	KIND_FLOW_COUNTER,
	KIND_XRCD,
	KIND_SRQ,
	KIND_QP,
	KIND_VXLAN_PORT,
	KINDS,
};

enum violation {
	VIOLATION_UNKNOWN_COMMAND,
	VIOLATION_RESERVED_BIT,
	VIOLATION_CAPABILITY,
	VIOLATION_PARAMETER,
	VIOLATION_OBJECT,
	VIOLATION_STATE,
	VIOLATION_DMA,
	VIOLATION_OVERRUN,
	VIOLATION_DOORBELL,
	VIOLATION_WQE,
	VIOLATION_INLINE,
	VIOLATION_LEAK,
	VIOLATION_UNMODELLED,
	VIOLATION_KERNEL,
	VIOLATIONS,
};

#define NIC_COUNTERS(X)     \
	X(commands)         \
	X(doorbells)        \
	X(interrupts)       \
	X(relaxed_mkeys)    \
	X(pcie_bytes)       \
	X(pcie_reads)       \
	X(pcie_writes)      \
	X(pcie_up_bytes)    \
	X(pcie_down_bytes)  \
	X(rx_packets)       \
	X(rx_bytes)         \
	X(rx_compressed)    \
	X(rx_fillers)       \
	X(rx_out_of_buffer) \
	X(rx_unsteered)     \
	X(rx_dropped)       \
	X(rx_oversize)      \
	X(rx_bad_pkey)      \
	X(rx_bad_qkey)      \
	X(rx_errors)        \
	X(tx_packets)       \
	X(tx_bytes)         \
	X(tx_wqes)          \
	X(tx_empw_wqes)     \
	X(tx_stale_wqes)    \
	X(tx_dropped)       \
	X(tx_oversize)      \
	X(tx_errors)

enum cast {
	UNICAST,
	MULTICAST,
	BROADCAST,
	CASTS
};

struct traffic {
	uint64_t packets, octets;
};

/*
 * What never happens on this cable, unless a fault says so. Each counter reads `port_errors` times
 * its number here, so that no two are alike.
 */
enum port_error {
	ERROR_FCS = 1,
	ERROR_LENGTH,
	ERROR_SYMBOL,
	ERROR_IN_DISCARD,
	ERROR_OUT_DISCARD,
	ERROR_OUT,
	ERROR_PCIE_RX,
	ERROR_PCIE_TX,
	ERROR_PCIE_OVERFLOW,
	ERROR_STALLED_READS,
	ERROR_STALLED_WRITES,
	ERROR_STALLED_READ_EVENTS,
	ERROR_STALLED_WRITE_EVENTS,
	ERROR_INTERNAL_RQ,
	ERROR_NO_BUFFER,                        /* one for each of the eight traffic classes */
	ERROR_CONGESTION = ERROR_NO_BUFFER + 8, /* likewise */
};

/* These outlive the function: several processes may model the same NIC in turn. */
struct nic_counters {
#define X(name) uint64_t name;
	NIC_COUNTERS(X)
#undef X
	uint64_t port_errors; /* see enum port_error */
	struct traffic received[CASTS], sent[CASTS];
	uint64_t by_opcode[NIC_OPCODES];
};

enum health {
	HEALTHY,
	HEALTH_FATAL,
	HEALTH_HUNG,
	HEALTH_REMOVED
};

enum refusal {
	REFUSE_NONE,
	REFUSE_DEVX,
	REFUSE_ALL
};

enum {
	PKEYS = 128,
	IB_PORT_ACTIVE = 4
};

/* An InfiniBand port as the subnet manager has set it up. */
struct ib_port {
	uint32_t revision; /* moves with every change */
	uint32_t managers; /* moves when a new one takes over */
	bool active;
	bool is_virtual; /* it shares another port's LID, and is told apart by the GRH */
	uint16_t lid, sm_lid;
	uint16_t pkeys[PKEYS];
};

struct queue_fault {
	_Atomic uint32_t passes;  /* WQEs or frames that go through first */
	_Atomic uint32_t repeats; /* those that fail after the first */
	_Atomic uint8_t syndrome;
};

/* Another process may change these at any time. */
struct nic_faults {
	_Atomic uint32_t fail_command; /* counts down to the command that fails */
	struct queue_fault tx_error, rx_error;
	_Atomic enum health health;
	_Atomic bool unplugged;
	_Atomic bool no_devx, basic_ipoib, plain_ipoib, compress_errors;
	_Atomic enum refusal refuse_overlay;
	_Atomic enum quirk quirk;
	_Atomic uint32_t sa_delay; /* of the subnet administrator's answers, in milliseconds */
	_Atomic bool sa_silent;
	_Atomic uint16_t pf_mtu;     /* of the port that a virtual function shares; 0 for 1500 */
	_Atomic uint32_t read_limit; /* PCIe read requests a second; 0 for any number */
};

enum function_kind {
	FUNCTION_PF,
	FUNCTION_VF,
	FUNCTION_TRUSTED_VF,
	FUNCTION_SF,
	FUNCTION_SWITCHDEV /* a physical function whose E-switch is in that mode */
};

/* Whether the physical port belongs to another function. */
static inline bool is_virtual(enum function_kind function)
{
	return function != FUNCTION_PF && function != FUNCTION_SWITCHDEV;
}

struct profile {
	const char *name;
	uint16_t device_id, vf_device_id;
	uint16_t firmware[3];
	uint32_t megabits;
	uint32_t boot_pages, init_pages;
	void (*describe)(uint8_t (*maximum)[4096]);
	unsigned gigatransfers, lanes; /* of its PCIe link */
	bool extended_modes;           /* PTYS has the extended numbering of link modes too */
};

/* What surrounds the function. Each call gets `opaque` first. */
struct nic_host {
	void *opaque;
	/* Where a bus address lies, or NULL. The range stays within one page of 4 KiB. */
	void *(*map)(void *opaque, uint64_t address, size_t size, bool write);
	void (*interrupt)(void *opaque, unsigned vector);
	void (*transmit)(void *opaque, const uint8_t *frame, size_t size);
	void (*violation)(void *opaque, enum violation kind, const char *text);
	void (*record)(void *opaque, const char *line); /* may be NULL */
};

struct nic_config {
	unsigned index;
	const struct profile *profile;
	enum function_kind function;
	const struct ib_port *subnet; /* NULL on Ethernet */
	bool looped;                  /* its cable leads back to it */
	bool same_qpns;               /* it numbers its QPs as the first NIC does */
	bool no_payload;
	bool trace;
	bool unkind;
	uint32_t seed;
	struct nic_host host;
	struct nic_counters *counters;
	struct nic_faults *faults;
	uint32_t *live; /* objects, by kind */
};

const struct profile *profile_named(const char *name);
uint16_t function_device_id(const struct profile *profile, enum function_kind function);
const char *kind_name(enum object_kind kind);
const char *violation_name(enum violation kind);
const char *opcode_name(unsigned opcode);
uint64_t nic_guid(unsigned index);
uint64_t ib_port_guid(unsigned index);
void ib_port_gid(unsigned index, uint8_t gid[16]);
/* The sum of all casts, with the FCS. */
struct traffic traffic_on_the_wire(const struct traffic by_cast[CASTS]);
/* Writes the EEPROM of the card's cable, with its pages in a row. Returns its size. */
size_t module_eeprom(const struct profile *profile, uint8_t eeprom[QSFP_BYTES]);
void nic_mac(unsigned index, uint8_t mac[ETH_ALEN]);

struct nic *nic_new(const struct nic_config *config);
void nic_free(struct nic *nic);
void nic_reset(struct nic *nic);
const struct nic_config *nic_config(const struct nic *nic);
__attribute__((format(printf, 3, 4))) void nic_violation(struct nic *nic, enum violation kind,
							 const char *format, ...);

/* Runs a firmware command and returns its status. */
uint8_t nic_command(struct nic *nic, const void *in, size_t in_size, void *out, size_t out_size);
/* The same, but neither counted nor open to injected failure. */
uint8_t nic_execute(struct nic *nic, const void *in, size_t in_size, void *out, size_t out_size);
/* Records a command that a real driver made, as opposed to the shim in the kernel's place. */
void nic_record_command(struct nic *nic, const uint8_t *in, size_t size);

/* A store to a UAR page: eight bytes as they lie in memory, of which an EQ's doorbell uses four. */
void nic_uar_write(struct nic *nic, uint32_t uar, unsigned offset, const uint8_t *value);
/* The same for a value found by polling, which may have overwritten other queues' doorbells. */
void nic_uar_sample(struct nic *nic, uint32_t uar, unsigned offset, const uint8_t *value);

void nic_set_time(struct nic *nic, uint64_t now);
uint64_t nic_clock(const struct nic *nic);

/* Raises due events and executes rung WQEs. Returns whether there were any. */
bool nic_work(struct nic *nic);
/* Lets an unkind NIC look at the receive WQEs that are newly posted, as nic_work() does too. */
void nic_prefetch(struct nic *nic);
/* The bus address of the doorbell record of RQ number `index`, counted from 0; 0 after the last. */
uint64_t nic_rq_dbr(const struct nic *nic, unsigned index);
/* Writes the completions that nic_work() and nic_receive() have gathered. */
void nic_complete(struct nic *nic);
/* Whether rung WQEs or gathered completions remain. */
bool nic_busy(const struct nic *nic);

/* When nic_receive() should leave a frame with the caller rather than lose it. */
enum wait_flags {
	WAIT_FOR_BUFFER = 1 << 0,
	WAIT_FOR_RULE = 1 << 1,       /* that leads to an application's queue */
	WAIT_FOR_READER = 1 << 2,     /* that polls, but is half a ring behind */
	WAIT_FOR_FIRST_READ = 1 << 3, /* likewise, though it has yet to poll at all */
};

/* Returns false if the frame should be offered again later. */
bool nic_receive(struct nic *nic, const uint8_t *frame, size_t size, enum wait_flags waits_for);

/*
 * The same for a source with up to NIC_MAX_FLOWS flows, whose frames differ only in their payload.
 * Until the next command the NIC remembers what it decided for each, which keeps a benchmark's
 * caches clear of the model. While it knows the flow, a NIC without payload needs no frame.
 */
bool nic_receive_flow(struct nic *nic, unsigned flow, const uint8_t *frame, size_t size,
		      enum wait_flags waits_for);
bool nic_knows_flow(const struct nic *nic, unsigned flow);

bool nic_has_rules(const struct nic *nic);
/* Whether there are rules, and a queue with buffers; the kernel's own may be left out. */
bool nic_listens(struct nic *nic, bool kernel_too);
/* The time since rules or receive queues last changed. */
uint64_t nic_steering_age(const struct nic *nic);
