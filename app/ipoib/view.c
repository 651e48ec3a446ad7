/* SPDX-License-Identifier: BSD-3-Clause */
#include "view.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum {
	NEIGHBOURS_SHOWN = 16
};

static json_int_t integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value != NULL ? value : "?";
}

static void add_rates(json_t *now, const json_t *before, double seconds)
{
	static const char *const counts[] = {"packets",          "bytes",
					     "to_peer_packets",  "to_peer_bytes",
					     "to_ipoib_packets", "to_ipoib_bytes"};

	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++) {
		const json_int_t value = integer(now, counts[i]), old = integer(before, counts[i]);
		char name[48];

		snprintf(name, sizeof(name), "%s_per_second", counts[i]);
		/* A count that fell has started again from zero. */
		if (json_object_get(now, counts[i]) != NULL)
			json_object_set_new(now, name,
					    json_integer(llround(
						    (value - (old <= value ? old : 0)) / seconds)));
	}
}

void view_add_rates(json_t *now, const json_t *before)
{
	const double seconds = json_number_value(json_object_get(now, "time")) -
			       json_number_value(json_object_get(before, "time"));
	json_t *old_claims = json_object(), *row;
	size_t i;

	add_rates(json_object_get(now, "totals"), json_object_get(before, "totals"), seconds);
	json_array_foreach(json_object_get(now, "queues"), i, row)
		add_rates(row, json_array_get(json_object_get(before, "queues"), i), seconds);
	json_array_foreach(json_object_get(before, "claims"), i, row)
		json_object_set(old_claims, text(row, "claim"), row);
	json_array_foreach(json_object_get(now, "claims"), i, row)
		add_rates(row, json_object_get(old_claims, text(row, "claim")), seconds);
	json_decref(old_claims);
}

/* Three columns, for the counters whose names begin with `prefix`. */
static void print_traffic(const json_t *row, const char *prefix)
{
	char packets[48], packet_rate[48], byte_rate[48];

	snprintf(packets, sizeof(packets), "%spackets", prefix);
	snprintf(packet_rate, sizeof(packet_rate), "%spackets_per_second", prefix);
	snprintf(byte_rate, sizeof(byte_rate), "%sbytes_per_second", prefix);
	if (json_object_get(row, packets) == NULL)
		printf(" %14s %10s %9s", "-", "-", "-");
	else
		printf(" %14lld %10lld %9.1f", integer(row, packets), integer(row, packet_rate),
		       integer(row, byte_rate) * 8 / 1e6);
}

static void print_port(const char *label, const json_t *port)
{
	printf("%s %s: %s, MTU %lld", label, text(port, "name"),
	       json_is_true(json_object_get(port, "up")) ? "up" : "down", integer(port, "mtu"));
}

static void print_claims(const json_t *claims)
{
	const json_t *row;
	size_t i;

	printf("\n%-41s %14s %10s %9s\n", "claim", "packets", "packets/s", "Mbit/s");
	json_array_foreach(claims, i, row) {
		printf("%-41s", text(row, "claim"));
		print_traffic(row, "");
		putchar('\n');
	}
}

static void print_queues(const json_t *queues)
{
	const json_t *row;
	size_t i;

	printf("\nqueue %14s %10s %9s %14s %10s %9s\n", "to peer", "packets/s", "Mbit/s",
	       "to IPoIB", "packets/s", "Mbit/s");
	json_array_foreach(queues, i, row) {
		printf("%-5zu", i);
		print_traffic(row, "to_peer_");
		print_traffic(row, "to_ipoib_");
		putchar('\n');
	}
}

static void print_drops(json_t *drops)
{
	const json_t *count;
	const char *cause;
	bool any = false;

	printf("\ndrops:");
	json_object_foreach(drops, cause, count) {
		if (json_integer_value(count) == 0)
			continue;
		printf("%s %s %lld", any ? "," : "", cause, json_integer_value(count));
		any = true;
	}
	puts(any ? "" : " none");
}

static void print_neighbours(const json_t *neighbours, const json_t *totals)
{
	const size_t count = json_array_size(neighbours);

	printf("\nneighbours: %zu on IPoIB, %lld behind the peer\n", count,
	       integer(totals, "peer_hosts"));
	for (size_t i = 0; i < count && i < NEIGHBOURS_SHOWN; i++) {
		const json_t *row = json_array_get(neighbours, i);

		printf("%-41s %s  QPN 0x%06llx  LID %lld\n", text(row, "address"), text(row, "mac"),
		       integer(row, "qpn"), integer(row, "lid"));
	}
	if (count > NEIGHBOURS_SHOWN)
		printf("and %zu more, which --json lists\n", count - NEIGHBOURS_SHOWN);
}

void view_print(const json_t *snapshot)
{
	print_port("interface", json_object_get(snapshot, "interface"));
	printf(", mode %s, LID %lld; ", text(snapshot, "mode"), integer(snapshot, "lid"));
	print_port("peer", json_object_get(snapshot, "peer"));
	putchar('\n');
	print_claims(json_object_get(snapshot, "claims"));
	print_queues(json_object_get(snapshot, "queues"));
	print_drops(json_object_get(snapshot, "drops"));
	print_neighbours(json_object_get(snapshot, "neighbours"),
			 json_object_get(snapshot, "totals"));
}
