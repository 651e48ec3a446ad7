/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters in Prometheus's text format, which keeps the samples of each metric together. */
#include "prometheus.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#define PREFIX "qpmd_ipoib_"

/* A metric whose name ends in _total is a counter, and any other is a gauge. */
struct metric {
	const char *key, *name, *help;
};

static const struct metric queue_metrics[] = {
	{"to_peer_packets", "to_peer_packets_total", "Packets sent to the peer"},
	{"to_peer_bytes", "to_peer_bytes_total", "Bytes sent to the peer"},
	{"to_ipoib_packets", "to_ipoib_packets_total", "Packets sent to IPoIB"},
	{"to_ipoib_bytes", "to_ipoib_bytes_total", "Bytes sent to IPoIB"},
	{"fragmented", "fragmented_packets_total", "Packets that the sidecar has fragmented"},
	{"from_kernel", "from_kernel_packets_total", "Fragments that came through the kernel"},
	{"segmented", "segmented_packets_total", "Packets that the NIC was asked to segment"},
	{"icmp_errors", "icmp_errors_total", "ICMP errors sent"},
	{"solicitations", "solicitations_total", "ARP and ND requests sent"},
	{"peer_hosts", "peer_hosts", "Hosts known on the peer's side"},
	{"routed_hosts", "routed_hosts", "IPoIB hosts known as the targets of routed packets"},
};

static const struct metric claim_metrics[] = {
	{"packets", "claim_packets_total", "Packets that the claim has matched"},
	{"bytes", "claim_bytes_total", "Bytes that the claim has matched"},
};

static const struct metric port_metrics[] = {
	{"up", "port_up", "Whether the port can carry packets"},
	{"mtu", "port_mtu_bytes", "The port's MTU"},
};

static void print_label(const char *name, const char *value)
{
	printf("%s=\"", name);
	for (; value != NULL && *value != '\0'; value++) {
		if (*value == '\\' || *value == '"' || *value == '\n')
			putchar('\\');
		putchar(*value == '\n' ? 'n' : *value);
	}
	putchar('"');
}

static void print_heading(const char *name, const char *help)
{
	printf("# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", name, help, name,
	       strstr(name, "_total") != NULL ? "counter" : "gauge");
}

static const char *name_of(const json_t *stats, const char *port)
{
	return json_string_value(json_object_get(json_object_get(stats, port), "name"));
}

/* Every sample has the label `interface`, and one more unless `label` is NULL. */
static void print_sample(const json_t *stats, const char *name, const char *label, const char *text,
			 json_int_t value)
{
	printf(PREFIX "%s{", name);
	print_label("interface", name_of(stats, "interface"));
	if (label != NULL) {
		putchar(',');
		print_label(label, text);
	}
	printf("} %lld\n", value);
}

/* Prints a sample for each row that has the metric. The row's `key` gives the label's value. */
static void print_rows(const json_t *stats, const struct metric *metric, const json_t *rows,
		       const char *label, const char *key)
{
	const json_t *row;
	size_t i;

	print_heading(metric->name, metric->help);
	json_array_foreach(rows, i, row) {
		const json_t *value = json_object_get(row, metric->key);
		const json_t *id = json_object_get(row, key);
		char number[24];

		snprintf(number, sizeof(number), "%lld", json_integer_value(id));
		if (value != NULL)
			print_sample(stats, metric->name, label,
				     json_is_string(id) ? json_string_value(id) : number,
				     json_integer_value(value) + json_is_true(value));
	}
}

static void print_gauge(const json_t *stats, const char *name, const char *help, json_int_t value)
{
	print_heading(name, help);
	print_sample(stats, name, NULL, NULL, value);
}

static void print_drops(const json_t *stats)
{
	const json_t *count;
	const char *cause;

	print_heading("drops_total", "Packets dropped");
	json_object_foreach(json_object_get(stats, "drops"), cause, count)
		print_sample(stats, "drops_total", "cause", cause, json_integer_value(count));
}

void prometheus_print(const json_t *stats)
{
	json_t *ports = json_pack("[O, O]", json_object_get(stats, "interface"),
				  json_object_get(stats, "peer"));

	print_gauge(stats, "healthy", "Whether claimed traffic can reach the peer",
		    json_is_true(json_object_get(stats, "healthy")));
	print_gauge(stats, "lid", "The port's LID",
		    json_integer_value(json_object_get(stats, "lid")));
	print_gauge(stats, "neighbours", "IPoIB neighbours known",
		    json_array_size(json_object_get(stats, "neighbours")));
	for (size_t i = 0; i < RTE_DIM(port_metrics); i++)
		print_rows(stats, &port_metrics[i], ports, "port", "name");
	for (size_t i = 0; i < RTE_DIM(queue_metrics); i++)
		print_rows(stats, &queue_metrics[i], json_object_get(stats, "queues"), "queue",
			   "queue");
	for (size_t i = 0; i < RTE_DIM(claim_metrics); i++)
		print_rows(stats, &claim_metrics[i], json_object_get(stats, "claims"), "claim",
			   "claim");
	print_drops(stats);
	json_decref(ports);
}
