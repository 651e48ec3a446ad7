/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading an rte_flow rule. An error names the item or action at fault. */
#ifndef NET_QPMD_FLOW_H
#define NET_QPMD_FLOW_H

#include <rte_flow_driver.h>

#include "port.h"

/* As with net_mlx5, within a priority a pattern that ends at a deeper layer wins. */
enum layer {
	LAYER_L4,
	LAYER_L3,
	LAYER_L2,
	LAYERS
};

/* Leaves the pattern's layer as the match's priority. */
int flow_read_pattern(const struct rte_flow_item *items, struct qpmd_match *match,
		      struct rte_flow_error *error);

struct fate {
	struct qpmd_target target; /* without its spreader */
	bool spreads;
	struct spreading spreading;
};

int flow_read_actions(const struct rte_eth_dev *dev, const struct rte_flow_action *actions,
		      struct fate *fate, struct rte_flow_error *error);

/* Sets an error whose message lasts until this thread's next one. Returns -code. */
int flow_refuse(struct rte_flow_error *error, int code, enum rte_flow_error_type type,
		const void *cause, const char *format, ...) __rte_format_printf(5, 6);

/* Such as "VXLAN". `what` is RTE_FLOW_CONV_OP_ITEM_NAME_PTR or its twin for actions. */
const char *flow_name(enum rte_flow_conv_op what, int type);

#endif
