/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open PCI function, whichever backend drives it: the kernel's mlx5 driver, or VFIO. This
 * header, with queue.h, mr.h, rule.h and rss.h, is all that lib/core sees of the backends. None of
 * it can be used in a secondary process.
 */
#ifndef QPMD_BACKEND_NIC_H
#define QPMD_BACKEND_NIC_H

#include <unistd.h>

#include <infiniband/mlx5dv.h>

#include <qpmd.h>

#include "base/error.h"
#include "prm/commands.h"

struct nic;

/* A firmware object made through DevX. All zero while it does not exist. */
struct object {
	struct mlx5dv_devx_obj *handle;
	uint32_t number;
};

/* What the firmware allows, beyond struct qpmd_caps. */
struct nic_limits {
	enum prm_inline_mode inline_mode;
	bool inline_by_vport; /* only then is an SQ told the mode */
	uint32_t max_tso;
	bool wqe_vlan_insert;
	bool long_geneve_options; /* it parses more than 56 bytes of them */
	uint8_t rq_ts_format, sq_ts_format;
	uint8_t min_log_strides; /* in a WQE of a striding RQ */
	uint32_t lro_timeout_us; /* the shortest */
	uint8_t log_max_table;
	bool match_inner, match_inner_ip_version, match_icmp, match_icmpv6;
	bool match_ip_version, match_ttl, match_fragment, match_tcp_flags, match_second_tag;
	uint32_t l2_table; /* entries that this function must fill itself; 0 if none */
	uint32_t max_unicast, max_multicast;
	bool disable_local_lb; /* loopback can be switched off; else it is always on */
	bool ipoib_enhanced_offloads, set_deth_sqpn, match_bth_dst_qp;
	uint32_t pkey_count;
	bool relaxed_ordering_write, relaxed_ordering_read;
	bool sbcam_reg, mcam_reg, vnic_env_int_rq_oob; /* these bring further counters */
};

/* The bits of the TIR's `self_lb_block`. In spite of that name, a set bit allows the loopback. */
enum {
	LOOPBACK_UNICAST = 1 << 0,
	LOOPBACK_MULTICAST = 1 << 1
};

/*
 * A group of queues for the purpose of loopback: packets that one of them sends come back to the
 * others only if `loopback` allows. Each QP has one, and all other queues share the NIC's.
 */
struct transport_domain {
	uint32_t qpn; /* of its QP, or 0 */
	uint8_t loopback;
	struct object td, tis; /* if these do not exist, those of the NIC's domain are used */
};

/* In rising order of severity. */
enum nic_event {
	NIC_EVENT_NONE,
	NIC_EVENT_LINK,
	NIC_EVENT_NETDEV_LOST, /* the netdev is gone or replaced, though the NIC still works */
	NIC_EVENT_FAILED,
	NIC_EVENT_REMOVED
};

/* The UAR page that all send queues ring. Another process can map it from `fd`. */
struct doorbell {
	void *address;
	off_t offset;
	int fd;
};

enum {
	NIC_COUNTERS = 49,
	LINK_MODES = 128
};

/* The port's counters as the card has them, by the index of nic_counter_name(). */
struct nic_counters {
	uint64_t present; /* a bit for each */
	uint64_t values[NIC_COUNTERS];
};

/* A link mode is a speed on one kind of medium. Each backend numbers them in its own way. */
struct link_modes {
	uint16_t speeds[LINK_MODES]; /* the enum qpmd_speed of each that the port supports, or 0 */
	bool allowed[LINK_MODES];
	bool fixed; /* autonegotiation is off */
};

/* names.c: these two need no open function. Release `*list` with free(). */
int nic_list(struct qpmd_identity **list, unsigned int *count);
int nic_find(const char *name, struct qpmd_identity *identity);

int nic_open(const struct qpmd_identity *identity, const struct qpmd_options *options,
	     struct nic **result);
/* Makes an Ethernet port ready for raw-packet queues. */
int nic_start_ethernet(struct nic *nic);
/* Accepts NULL. */
void nic_close(struct nic *nic);

const struct qpmd_caps *nic_caps(const struct nic *nic);
const struct nic_limits *nic_limits(const struct nic *nic);
/* False if there is no such page. */
bool nic_doorbell(const struct nic *nic, struct doorbell *doorbell);

static inline bool nic_has(const struct nic *nic, enum qpmd_capability capability)
{
	return nic_caps(nic)->flags & capability;
}

/* Returns the most severe event since the last call. Never waits. */
enum nic_event nic_poll(struct nic *nic);
/* Whether the firmware is dead or gone. */
bool nic_has_failed(const struct nic *nic);

/* The settings of an Ethernet port. */
int nic_query_port(struct nic *nic, struct qpmd_port *port);
int nic_set_mtu(struct nic *nic, uint16_t mtu);
int nic_set_link(struct nic *nic, bool up);
/* Tells the switch in front of the function which addresses it wants. */
int nic_set_addresses(struct nic *nic, const struct qpmd_filter *from,
		      const struct qpmd_filter *to);
/* Lets what the function sends come back to its own receive queues. May be called again. */
int nic_enable_loopback(struct nic *nic);

int nic_query_modes(struct nic *nic, struct link_modes *modes);
int nic_set_modes(struct nic *nic, const struct link_modes *modes);
int nic_query_pause(struct nic *nic, struct qpmd_pause *pause);
int nic_set_pause(struct nic *nic, const struct qpmd_pause *pause);
int nic_query_module(struct nic *nic, struct qpmd_module *module);
/* The range must lie within the EEPROM of that `module`. */
int nic_read_module(struct nic *nic, const struct qpmd_module *module, uint32_t offset,
		    uint32_t length, uint8_t *data);

/* The enum qpmd_speed bits of all the modes that the port supports, or of the allowed ones. */
uint32_t link_modes_speeds(const struct link_modes *modes, bool only_allowed);

/* counters.c: the counters of an Ethernet port. */
const char *nic_counter_name(unsigned int index);
int nic_query_counters(struct nic *nic, struct nic_counters *counters);
/* Brings a `total` up to date, for a counter that has gone from `before` to `now`. */
void nic_counter_advance(unsigned int index, uint64_t *total, uint64_t before, uint64_t now);
int nic_query_drops(struct nic *nic, struct qpmd_port_drops *drops);

int nic_read_clock(struct nic *nic, uint64_t *ticks);
/* The low 32 bits of the number of frames that found no buffer. */
int nic_query_missed(struct nic *nic, uint32_t *missed);

struct transport_domain *nic_transport_domain(struct nic *nic);
/* With DevX, gives a domain firmware objects of its own. */
int transport_domain_open(struct nic *nic, struct transport_domain *domain);
void transport_domain_close(struct nic *nic, struct transport_domain *domain);

/* EAL's memory, zeroed, on that NUMA node if it has room. */
void *allocate_near(int numa_node, size_t size, size_t alignment);
/* The same, on the NIC's node. */
void *nic_allocate(const struct nic *nic, size_t size, size_t alignment);

#endif
