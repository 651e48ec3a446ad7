/* SPDX-License-Identifier: BSD-3-Clause */
/* The port beside the kernel's driver, which keeps the netdev and the root of steering. */
#ifndef QPMD_BACKEND_KERNEL_H
#define QPMD_BACKEND_KERNEL_H

#include "backend/queue.h"
#include "backend/rule.h"

enum {
	ND_RULES = 3
};

struct kernel_port {
	int socket;                /* receives nothing; it holds memberships and carries ioctls */
	struct nic_queue loopback; /* the kernel keeps loopback on while a QP asks for it */
	struct nic_entry nd_rules[ND_RULES]; /* leave neighbour discovery to the kernel */
	bool netdev_up;
};

/* kernel_netdev.c */
int netdev_open(struct nic *nic);
bool netdev_is_up(const struct nic *nic);
int netdev_query(struct nic *nic, struct qpmd_port *port);
int netdev_query_drops(struct nic *nic, struct qpmd_port_drops *drops);
int netdev_set_mtu(struct nic *nic, uint16_t mtu);
int netdev_set_link(struct nic *nic, bool up);
int netdev_listen(struct nic *nic, const struct qpmd_filter *from, const struct qpmd_filter *to);

/* kernel_rules.c */
int kernel_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry);
/* Right after an attempt to create `entry->flow`. */
int kernel_rule_outcome(const struct nic *nic, const struct nic_entry *entry);

/* verbs_rules.c */
int verbs_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry);

#endif
