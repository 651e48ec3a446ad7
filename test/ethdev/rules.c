/* SPDX-License-Identifier: BSD-3-Clause */
#include "rules.h"

struct rte_flow_error rule_error;

void rules_start(void)
{
	port_need_flows();
	port_start((struct setup){.queues = 4});
}

struct rte_flow *try_rule_with(struct rte_flow_attr attr, const struct rte_flow_item *pattern,
			       const struct rte_flow_action *actions)
{
	return rte_flow_create(PORT, &attr, pattern, actions, &rule_error);
}

void skip_or_fail(void)
{
	if (strstr(rule_error.message, "needs flow counters") != NULL ||
	    strstr(rule_error.message, "this device cannot match") != NULL)
		skip();
	fail_msg("%s", rule_error.message);
}

struct rte_flow *rule_with(struct rte_flow_attr attr, const struct rte_flow_item *pattern,
			   const struct rte_flow_action *actions)
{
	struct rte_flow *flow = try_rule_with(attr, pattern, actions);

	if (flow == NULL)
		skip_or_fail();
	return flow;
}

struct rte_flow *rule(uint32_t priority, const struct rte_flow_item *pattern,
		      const struct rte_flow_action *actions)
{
	return rule_with((struct rte_flow_attr){.priority = priority, .ingress = 1}, pattern,
			 actions);
}

void assert_refused(const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
		    const char *text)
{
	const struct rte_flow_attr attr = {.ingress = 1};

	assert_true(rte_flow_validate(PORT, &attr, pattern, actions, &rule_error) < 0);
	assert_null(try_rule_with(attr, pattern, actions));
	if (strstr(rule_error.message, text) == NULL)
		fail_msg("expected \"%s\" in \"%s\"", text, rule_error.message);
}
