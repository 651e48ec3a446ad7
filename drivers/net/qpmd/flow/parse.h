/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading an rte_flow rule. An error names the item or action at fault. */
#ifndef NET_QPMD_FLOW_PARSE_H
#define NET_QPMD_FLOW_PARSE_H

#include <rte_flow_driver.h>

#include "port.h"

/* As with net_mlx5, within a priority a pattern that ends at a deeper layer wins. */
enum layer {
	LAYER_L4, /* or a tunnel */
	LAYER_L3,
	LAYER_L2,
	LAYERS
};

enum {
	MAX_TAGGINGS = 6, /* two kinds of first tag, times three of what may follow it */
	MAX_MATCHES = MAX_TAGGINGS * MAX_TAGGINGS /* outer times inner */
};

/*
 * A pattern as the NIC matches it: one match for each combination of VLAN tags that the pattern
 * allows. No frame meets two of them. Their priority is the pattern's layer.
 */
struct pattern {
	struct qpmd_match matches[MAX_MATCHES];
	unsigned int count;
};

/* pattern.c */
int flow_read_pattern(const struct qpmd_caps *caps, const struct rte_flow_item *items,
		      struct pattern *pattern, struct rte_flow_error *error);

struct indirect;

struct actions {
	struct qpmd_target target; /* without its RSS context and its counter */
	bool has_rss, has_count;
	struct rss_config rss_config;
	struct rte_flow_action_age age; /* its timeout is 0 if there is none */
	struct indirect *indirect_rss, *indirect_counter;
};

/* actions.c */
int flow_read_actions(const struct rte_eth_dev *dev, const struct rte_flow_action *actions,
		      struct actions *parsed, struct rte_flow_error *error);
/* Reads one RSS, COUNT or AGE action, which is to be an indirect one. */
int flow_read_indirect(const struct rte_eth_dev *dev, const struct rte_flow_action *action,
		       struct actions *parsed, struct rte_flow_error *error);

/* error.c */

/* Sets an error whose message lasts until this thread's next one. Returns -code. */
int flow_refuse(struct rte_flow_error *error, int code, enum rte_flow_error_type type,
		const void *cause, const char *format, ...) __rte_format_printf(5, 6);
/* Unless `err` is 0, sets an error with the library's message. Returns `err`. */
int flow_pass_on(struct rte_flow_error *error, int err);
int flow_no_memory(struct rte_flow_error *error);

/* Such as "VXLAN". `what` is RTE_FLOW_CONV_OP_ITEM_NAME_PTR or its twin for actions. */
const char *flow_name(enum rte_flow_conv_op what, int type);

#endif
