/* SPDX-License-Identifier: BSD-3-Clause */
/* Steering rules. A rule is what one flow, or one of its steps, puts into the NIC. */
#ifndef QPMD_BACKEND_RULE_H
#define QPMD_BACKEND_RULE_H

#include "backend/nic.h"

struct group;
struct nic_queue;
struct table;

/* All zero: drop. */
struct destination {
	const struct object *tir, *table; /* with DevX */
	struct ibv_qp *qp;                /* without */
};

struct nic_rule {
	const struct qpmd_match *match;
	struct destination to;
	uint32_t tag;
	const struct object *counter; /* or NULL */
	/* Further TIRs that each get a copy. Only in a rule for a multicast group. */
	const struct object *copies[QPMD_MAX_LISTENERS - 1];
	unsigned int copy_count;
	/*
	 * On Ethernet, with the kernel backend and DevX: it goes in our own table, as a rule for a
	 * group does.
	 */
	bool in_own_table;
	bool first; /* beside an IPoIB netdev: ahead of the flows of every program */
};

/* An installed rule: in one of our own tables, in the kernel's, or in both. Starts all zero. */
struct nic_entry {
	struct group *group;
	uint32_t index;
	struct object object;

	struct matcher *matcher;
	struct ibv_flow *flow;
	struct ibv_flow *kernel_copy; /* passes the same packets on to the kernel's netdevs */
};

int nic_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry);
/*
 * Gives an entry of our own table other destinations, in one step. `rule` differs from the
 * installed one only there.
 */
int nic_redirect_rule(const struct nic_rule *rule, struct nic_entry *entry);
/* Whether the entry is installed, and is only in the kernel's tables. */
bool nic_rule_bypasses_own_table(const struct nic_entry *entry);
/* Accepts an entry that is half installed, or not at all. */
void nic_remove_rule(struct nic *nic, struct nic_entry *entry);
/* Removes only its part in the kernel's tables, after which no packet reaches the rest. */
void nic_remove_kernel_rule(struct nic *nic, struct nic_entry *entry);

/*
 * The destination of rules that steer to one queue. `tunneled` makes CQEs describe inner headers.
 */
int nic_queue_destination(struct nic_queue *queue, bool tunneled, struct destination *to);
/* The destination of rules that jump to a group of flows other than 0. */
int nic_group_destination(struct nic *nic, uint32_t group, struct destination *to);

/* Whether the kernel takes it for a multicast rule, and so puts it behind every priority. */
bool match_loses_priority(const struct nic *nic, const struct qpmd_match *match);

/* The table that holds the rules that are not the kernel's. */
int nic_rule_table(struct nic *nic, struct table **table);

/*
 * match.c: writes a match in the firmware's layout, to zeroed buffers. Returns the criteria bits.
 */
unsigned int rule_encode(const struct nic *nic, const struct qpmd_match *match, uint8_t *mask,
			 uint8_t *value);

int nic_create_counter(struct nic *nic, struct object *counter);
/* Accepts a counter that does not exist. */
void nic_destroy_counter(struct nic *nic, struct object *counter);
int nic_query_counter(struct nic *nic, const struct object *counter, uint64_t *packets,
		      uint64_t *bytes);

#endif
