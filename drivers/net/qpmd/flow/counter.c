/* SPDX-License-Identifier: BSD-3-Clause */
/* The actions COUNT and AGE. */
#include "flow/shared.h"

int counter_create(const struct port *port, const struct actions *parsed, uintptr_t handle,
		   struct counter *counter, struct rte_flow_error *error)
{
	const struct qpmd_counter_attr attr = {parsed->age.timeout, parsed->age.context != NULL
									    ? parsed->age.context
									    : (void *)handle};

	*counter = (struct counter){.counts = parsed->has_count, .ages = attr.timeout != 0};
	if (!counter->counts && !counter->ages)
		return 0;
	return flow_pass_on(error, qpmd_create_counter(port->device, &attr, &counter->counter));
}

static void answer_count(struct counter *counter, const struct qpmd_counter_state *state,
			 struct rte_flow_query_count *count)
{
	count->hits_set = count->bytes_set = 1;
	count->hits = state->packets - counter->packets_base;
	count->bytes = state->bytes - counter->bytes_base;
	if (count->reset) {
		counter->packets_base = state->packets;
		counter->bytes_base = state->bytes;
	}
}

int counter_query(struct counter *counter, enum rte_flow_action_type type, void *data,
		  struct rte_flow_error *error)
{
	const bool of_age = type == RTE_FLOW_ACTION_TYPE_AGE;
	struct qpmd_counter_state state;
	int err;

	if (!of_age && type != RTE_FLOW_ACTION_TYPE_COUNT)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, NULL,
				   "only COUNT and AGE can be queried");
	if (!(of_age ? counter->ages : counter->counts))
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_ACTION, NULL,
				   "the rule has no action %s: give it one when you create it",
				   of_age ? "AGE" : "COUNT");
	err = qpmd_query_counter(counter->counter, &state);
	if (err != 0)
		return flow_pass_on(error, err);
	if (of_age)
		*(struct rte_flow_query_age *)data = (struct rte_flow_query_age){
			.aged = state.aged,
			.sec_since_last_hit_valid = 1,
			.sec_since_last_hit =
				RTE_MIN(state.idle_seconds, (uint32_t)QPMD_MAX_TIMEOUT)};
	else
		answer_count(counter, &state, data);
	return 0;
}
