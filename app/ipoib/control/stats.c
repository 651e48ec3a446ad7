/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters as JSON, for `stats` and for telemetry. They are read while the workers run. */
#include <time.h>

#include <rte_pmd_qpmd.h>
#include <rte_telemetry.h>

#include "control_socket.h"
#include "dpdk_compat.h"
#include "flow_rules.h"
#include "installed.h"
#include "ipoib/forward/fragment_reader.h"
#include "ipoib/forward/worker.h"
#include "sidecar.h"

#define COUNTER(member) offsetof(struct worker_counters, member)

enum {
	CLAIMS_PER_PROGRESS = 16
};

static const struct {
	const char *name;
	size_t offset;
} worker_counters[] = {
	{"to_peer_packets", COUNTER(packets[PEER])},
	{"to_peer_bytes", COUNTER(bytes[PEER])},
	{"to_ipoib_packets", COUNTER(packets[FABRIC])},
	{"to_ipoib_bytes", COUNTER(bytes[FABRIC])},
	{"fragmented", COUNTER(fragmented)},
	{"from_kernel", COUNTER(from_kernel)},
	{"segmented", COUNTER(segmented)},
	{"icmp_errors", COUNTER(icmp_errors)},
	{"solicitations", COUNTER(solicitations)},
	{"peer_hosts", COUNTER(neighbours[PEER])},
	{"routed_hosts", COUNTER(neighbours[FABRIC])},
};

static const char *const drop_names[DROP_CAUSES] = {
	[DROP_FABRIC_FULL] = "ipoib_full", [DROP_PEER_FULL] = "peer_full",
	[DROP_TOO_BIG] = "too_big",        [DROP_EXPIRED] = "expired",
	[DROP_UNRESOLVED] = "unresolved",  [DROP_NO_BUFFER] = "no_buffer",
	[DROP_MALFORMED] = "malformed",    [DROP_NOT_FORWARDED] = "not_forwarded",
};

static void add_to(json_t *object, const char *name, uint64_t value)
{
	json_object_set_new(
		object, name,
		json_integer(json_integer_value(json_object_get(object, name)) + value));
}

static uint64_t read_counter(const struct worker *worker, size_t offset)
{
	return __atomic_load_n((const uint64_t *)RTE_PTR_ADD(&worker->counters, offset),
			       __ATOMIC_RELAXED);
}

static void add_worker(json_t *object, const struct worker *worker)
{
	for (size_t i = 0; i < RTE_DIM(worker_counters); i++)
		add_to(object, worker_counters[i].name,
		       read_counter(worker, worker_counters[i].offset));
}

static json_t *stats_queue(const struct sidecar *sidecar, uint16_t queue)
{
	json_t *object = json_pack("{s:i}", "queue", queue);

	add_worker(object, sidecar->config.workers[queue]);
	return object;
}

static json_t *stats_totals(const struct sidecar *sidecar)
{
	json_t *object = json_object();

	for (uint16_t queue = 0; queue < sidecar->config.queues; queue++)
		add_worker(object, sidecar->config.workers[queue]);
	return object;
}

static struct rte_eth_stats port_stats(uint16_t port)
{
	struct rte_eth_stats stats = {0};

	if (rte_eth_dev_is_valid_port(port))
		rte_eth_stats_get(port, &stats);
	return stats;
}

static json_t *stats_drops(const struct sidecar *sidecar)
{
	const struct port_config *config = &sidecar->config;
	const struct rte_eth_stats fabric = port_stats(config->port[FABRIC]);
	const struct rte_eth_stats peer = port_stats(config->port[PEER]);
	json_t *drops = json_object();

	for (uint16_t queue = 0; queue < config->queues; queue++)
		for (size_t i = 0; i < DROP_CAUSES; i++)
			add_to(drops, drop_names[i],
			       read_counter(config->workers[queue],
					    COUNTER(drops) + i * sizeof(uint64_t)));
	add_to(drops, "ipoib_missed", fabric.imissed);
	add_to(drops, "ipoib_errors", fabric.ierrors + fabric.oerrors);
	add_to(drops, "fragments_missed", fragment_reader_missed());
	add_to(drops, "peer_missed", peer.imissed);
	add_to(drops, "peer_errors", peer.ierrors);
	return drops;
}

static json_t *stats_claim(const struct sidecar *sidecar, const struct sidecar_claim *claim)
{
	json_t *object = json_pack("{s:s}", "claim", claim->name);
	uint64_t packets, bytes;

	if (flow_rules_count(&sidecar->config, claim, &packets, &bytes)) {
		add_to(object, "packets", packets);
		add_to(object, "bytes", bytes);
	}
	return object;
}

static json_t *describe_neighbour(const struct qpmd_neighbour *neighbour)
{
	const struct in6_addr address = address_read(neighbour->ip_version == 4, &neighbour->ip);
	char text[INET6_ADDRSTRLEN], mac[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), &neighbour->mac);
	return json_pack("{s:s, s:s, s:i, s:i}", "address", address_format(&address, text), "mac",
			 mac, "qpn", neighbour->qpn, "lid", neighbour->path.lid);
}

static json_t *list_neighbours(struct qpmd_device *device)
{
	static struct qpmd_neighbour neighbours[QPMD_MAX_NEIGHBOURS];
	const int count = qpmd_list_neighbours(device, neighbours, RTE_DIM(neighbours));
	json_t *list = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(list, describe_neighbour(&neighbours[i]));
	return list;
}

static json_t *describe_port(const struct sidecar *sidecar, enum side side, const char *name)
{
	/* Only the name: a peer's arguments may hold a secret. */
	return json_pack("{s:o?, s:b, s:i}", "name", json_stringn(name, strcspn(name, ",")), "up",
			 health_port_is_up(sidecar, side), "mtu", sidecar->config.mtu[side]);
}

/* Each flow counter takes a firmware command. */
static json_t *stats_claims(const struct sidecar *sidecar)
{
	const struct claim_list *claims = installed_claims();
	json_t *rows = json_array();

	for (unsigned int i = 0; i < claims->count; i++) {
		json_array_append_new(rows, stats_claim(sidecar, &claims->at[i]));
		if (i % CLAIMS_PER_PROGRESS == 0)
			control_show_progress();
	}
	return rows;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

json_t *stats_all(const struct sidecar *sidecar)
{
	const struct settings *settings = sidecar->settings;
	const struct port_config *config = &sidecar->config;
	struct qpmd_device *device = rte_pmd_qpmd_device(config->port[FABRIC]);
	json_t *queues = json_array();
	struct qpmd_ipoib_info info = {0};
	const double time = seconds();

	qpmd_query_ipoib(device, &info);
	for (uint16_t queue = 0; queue < config->queues; queue++)
		json_array_append_new(queues, stats_queue(sidecar, queue));
	return json_pack("{s:f, s:b, s:s, s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "time", time,
			 "healthy", health_check(sidecar), "mode", qpmd_ipoib_mode_name(info.mode),
			 "lid", info.lid, "interface",
			 describe_port(sidecar, FABRIC, settings->interface), "peer",
			 describe_port(sidecar, PEER, settings->peer), "totals",
			 stats_totals(sidecar), "claims", stats_claims(sidecar), "queues", queues,
			 "drops", stats_drops(sidecar), "neighbours", list_neighbours(device));
}

/* The rest serves the same counters through DPDK telemetry, whose callbacks take no context. */
static struct sidecar *registered;

static json_t *query_totals(const char *parameter __rte_unused)
{
	json_t *totals = stats_totals(registered);

	json_object_set_new(totals, "queues", json_integer(registered->config.queues));
	json_object_set_new(totals, "claims", json_integer(installed_claims()->count));
	return totals;
}

static json_t *query_drops(const char *parameter __rte_unused)
{
	return stats_drops(registered);
}

static json_t *query_queue(const char *parameter)
{
	unsigned int queue;

	return number_parse(parameter, 0, registered->config.queues - 1, &queue)
		       ? stats_queue(registered, queue)
		       : NULL;
}

static json_t *query_claim(const char *parameter)
{
	const struct claim_list *claims = installed_claims();
	const struct sidecar_claim *claim = NULL;
	struct sidecar_claim named;
	unsigned int index;

	if (number_parse(parameter, 0, MAX_CLAIMS, &index))
		claim = index < claims->count ? &claims->at[index] : NULL;
	else if (claim_parse(parameter, &named))
		claim = claim_list_find(claims, &named);
	return claim != NULL ? stats_claim(registered, claim) : NULL;
}

static const struct {
	const char *name;
	json_t *(*query)(const char *parameter);
	const char *help;
} commands[] = {
	{"/qpmd_ipoib/stats", query_totals, "Counters, summed over the queues. No parameters"},
	{"/qpmd_ipoib/drops", query_drops, "Dropped packets, by cause. No parameters"},
	{"/qpmd_ipoib/queue", query_queue, "Counters of one queue. Parameter: its number"},
	{"/qpmd_ipoib/claim", query_claim,
	 "Counters of one claim. Parameter: the claim, or its index"},
};

static int on_telemetry(const char *command, const char *parameter, struct rte_tel_data *data)
{
	json_t *object = NULL, *value;
	const char *key;

	pthread_mutex_lock(&registered->lock);
	for (size_t i = 0; i < RTE_DIM(commands) && registered->open; i++)
		if (strcmp(command, commands[i].name) == 0)
			object = commands[i].query(parameter != NULL ? parameter : "");
	pthread_mutex_unlock(&registered->lock);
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

void stats_register_telemetry(struct sidecar *sidecar)
{
	registered = sidecar;
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, on_telemetry, commands[i].help);
}
