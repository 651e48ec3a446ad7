/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters, through DPDK's telemetry socket. */
#include <rte_telemetry.h>

#include "dpdk_compat.h"
#include "sidecar.h"

static struct sidecar *sidecar; /* a callback has no argument for it */

static json_t *ask_totals(const char *parameter __rte_unused)
{
	json_t *totals = snapshot_totals(sidecar);

	json_object_set_new(totals, "queues", json_integer(sidecar->wiring.queues));
	json_object_set_new(totals, "claims", json_integer(sidecar->settings->claims.count));
	return totals;
}

static json_t *ask_drops(const char *parameter __rte_unused)
{
	return snapshot_drops(sidecar);
}

static json_t *ask_queue(const char *parameter)
{
	unsigned int queue;

	return number_parse(parameter, 0, sidecar->wiring.queues - 1, &queue)
		       ? snapshot_queue(sidecar, queue)
		       : NULL;
}

static json_t *ask_claim(const char *parameter)
{
	struct claim_list *claims = &sidecar->settings->claims;
	const struct claim *claim = NULL;
	struct claim named;
	unsigned int index;

	if (number_parse(parameter, 0, MAX_CLAIMS, &index))
		claim = index < claims->count ? &claims->at[index] : NULL;
	else if (claim_parse(parameter, &named))
		claim = claim_list_find(claims, named.name);
	return claim != NULL ? snapshot_claim(sidecar, claim) : NULL;
}

static const struct {
	const char *name;
	json_t *(*ask)(const char *parameter);
	const char *help;
} commands[] = {
	{"/qpmd_ipoib/stats", ask_totals, "Counters, summed over the queues. No parameters"},
	{"/qpmd_ipoib/drops", ask_drops, "Dropped packets, by cause. No parameters"},
	{"/qpmd_ipoib/queue", ask_queue, "Counters of one queue. Parameter: its number"},
	{"/qpmd_ipoib/claim", ask_claim,
	 "Counters of one claim. Parameter: the claim, or its index"},
};

static int answer(const char *command, const char *parameter, struct rte_tel_data *data)
{
	json_t *object = NULL, *value;
	const char *key;

	pthread_mutex_lock(&sidecar->lock);
	for (size_t i = 0; i < RTE_DIM(commands) && sidecar->open; i++)
		if (strcmp(command, commands[i].name) == 0)
			object = commands[i].ask(parameter != NULL ? parameter : "");
	pthread_mutex_unlock(&sidecar->lock);
	if (object == NULL)
		return -EINVAL;
	rte_tel_data_start_dict(data);
	json_object_foreach(object, key, value) {
		if (json_is_string(value))
			rte_tel_data_add_dict_string(data, key, json_string_value(value));
		else
			rte_tel_data_add_dict_uint(data, key, json_integer_value(value));
	}
	json_decref(object);
	return 0;
}

void telemetry_register(struct sidecar *running)
{
	sidecar = running;
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, answer, commands[i].help);
}
