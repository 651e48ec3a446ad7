/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel backend. Linux's mlx5 driver keeps the netdev and the root flow table. */
#ifndef QPMD_BACKEND_KERNEL_KERNEL_H
#define QPMD_BACKEND_KERNEL_KERNEL_H

#include "backend/backend.h"
#include "backend/kernel/matcher.h"
#include "backend/queue.h"
#include "backend/rule.h"

/* The link address of an IPoIB netdev. */
struct ipoib_address {
	uint8_t flags;
	uint8_t qpn[3];
	uint8_t subnet_prefix[8];
	uint8_t guid[8];
};

static inline uint32_t ipoib_address_qpn(const struct ipoib_address *address)
{
	return address->qpn[0] << 16 | address->qpn[1] << 8 | address->qpn[2];
}

struct kernel_port {
	int socket;                /* receives nothing; it holds memberships and carries ioctls */
	struct nic_queue loopback; /* the kernel keeps loopback on while a QP asks for it */
};

/* netdev.c */
int netdev_open(struct nic *nic);
bool netdev_is_up(const struct nic *nic);
int netdev_query(struct nic *nic, struct qpmd_port *port);
/* Runs an ethtool command, and returns a positive errno. */
int netdev_ethtool(const struct nic *nic, void *command);
int netdev_set_mtu(struct nic *nic, uint16_t mtu);
int netdev_set_link(struct nic *nic, bool up);
int netdev_set_addresses(struct nic *nic, const struct qpmd_filter *from,
			 const struct qpmd_filter *to);

/* ethtool.c */

/* Fills in the port's speeds, as far as the kernel tells them. */
void ethtool_query_speeds(const struct nic *nic, struct qpmd_port *port);
int ethtool_query_counters(struct nic *nic, struct nic_counters *counters);
int ethtool_query_modes(struct nic *nic, struct link_modes *modes);
int ethtool_set_modes(struct nic *nic, const struct link_modes *modes);
int ethtool_query_pause(struct nic *nic, struct qpmd_pause *pause);
int ethtool_set_pause(struct nic *nic, const struct qpmd_pause *pause);
int ethtool_query_module(struct nic *nic, struct qpmd_module *module);
int ethtool_read_module(struct nic *nic, const struct qpmd_module *module, uint32_t offset,
			uint32_t length, uint8_t *data);

/* names.c */

bool netdev_is_bond(const char *netdev);
/* `file` is "address" or "broadcast". False if the netdev has no such IPoIB address. */
bool netdev_read_address(const char *netdev, const char *file, struct ipoib_address *address);
/* Makes the port's IPoIB interface with this QP number the identity's netdev. */
int netdev_choose_by_qpn(struct qpmd_identity *identity, uint32_t qpn);

/* devx_rules.c */

/* A rule for mlx5dv_create_flow(), with its match in the firmware's layout. */
struct raw_rule {
	struct matcher_key key;
	union match_parameters value;
	struct mlx5dv_flow_action_attr actions[3];
	size_t action_count;
};

/* Starts a rule that has no action yet. */
void raw_rule_init(struct raw_rule *raw, const struct nic *nic, const struct qpmd_match *match);
void raw_rule_add_action(struct raw_rule *raw, struct mlx5dv_flow_action_attr action);
/* Adds the destination, tag and counter of `rule`. */
void raw_rule_add_actions(struct raw_rule *raw, const struct nic_rule *rule);
int raw_rule_install(struct nic *nic, struct raw_rule *raw, struct nic_entry *entry);

int kernel_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry);
/* Right after an attempt to create `entry->flow`. */
int kernel_rule_outcome(const struct nic *nic, const struct nic_entry *entry);

/* verbs_rules.c: `attr` gives the priority and the flags. */
int verbs_add_rule(struct nic *nic, const struct nic_rule *rule, struct ibv_flow_attr attr,
		   struct nic_entry *entry);

#endif
