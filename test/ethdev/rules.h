/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing and creating rte_flow rules on port 0. */
#ifndef QPMD_TEST_RULES_H
#define QPMD_TEST_RULES_H

#include "port.h"

#define ITEM(kind, ...)                                \
	{                                              \
		RTE_FLOW_ITEM_TYPE_##kind, __VA_ARGS__ \
	}
/* An item whose spec is also its mask. */
#define BITS(kind, type, ...)                                         \
	ITEM(kind, &(struct rte_flow_item_##type){__VA_ARGS__}, NULL, \
	     &(struct rte_flow_item_##type){__VA_ARGS__})
#define PATTERN(...) ((const struct rte_flow_item[]){__VA_ARGS__, ITEM(END)})
#define ACTION(kind, ...)                                \
	{                                                \
		RTE_FLOW_ACTION_TYPE_##kind, __VA_ARGS__ \
	}
#define ACTIONS(...) ((const struct rte_flow_action[]){__VA_ARGS__, ACTION(END)})
#define QUEUE(index) ACTION(QUEUE, &(struct rte_flow_action_queue){index})
#define ANY_UDP      PATTERN(ITEM(ETH), ITEM(IPV4), ITEM(UDP))
#define MARK(id)     ACTION(MARK, &(struct rte_flow_action_mark){id})

extern struct rte_flow_error rule_error;

/* Four queues without RSS, so that all that no rule takes goes to queue 0. */
void rules_start(void);
struct rte_flow *try_rule_with(struct rte_flow_attr attr, const struct rte_flow_item *pattern,
			       const struct rte_flow_action *actions);
/* After a refusal: skips the test if the card lacks something, and else fails it. */
void skip_or_fail(void);
struct rte_flow *rule_with(struct rte_flow_attr attr, const struct rte_flow_item *pattern,
			   const struct rte_flow_action *actions);
/* An ingress rule in group 0. */
struct rte_flow *rule(uint32_t priority, const struct rte_flow_item *pattern,
		      const struct rte_flow_action *actions);
/* Both validating and creating must fail, and the message must contain the text. */
void assert_refused(const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
		    const char *text);

#endif
