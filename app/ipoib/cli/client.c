/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that talk to a running sidecar. */
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "advice.h"
#include "commands.h"
#include "ipoib/control/control_socket.h"
#include "ipoib/error.h"
#include "prometheus.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum {
	NEIGHBOURS_SHOWN = 16,
	QUERY_TIMEOUT_MS = 1500,
	CHANGE_TIMEOUT_MS = 120000
};

static json_t *send_request(const char *interface, json_t *request, unsigned int timeout_ms)
{
	json_t *reply = control_request(interface, request, timeout_ms);

	exit_unless(reply != NULL);
	return reply;
}

static json_t *query(const char *interface, const char *command)
{
	return send_request(interface, json_pack("{s:s}", "command", command), QUERY_TIMEOUT_MS);
}

int command_health(const char *interface)
{
	json_decref(query(interface, "health"));
	puts("healthy");
	return EXIT_SUCCESS;
}

int command_reload(const char *interface)
{
	json_decref(send_request(interface, json_pack("{s:s}", "command", "reload"),
				 CHANGE_TIMEOUT_MS));
	return EXIT_SUCCESS;
}

static void warn_if_unanswered(const char *interface, const struct claim_list *claims)
{
	char quoted[QUOTED_NAME_SIZE];
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){0});

	if (nowhere == NULL)
		return;
	if (interface != NULL &&
	    advice_write(nowhere, interface, claims, &(struct address_list){0}) != 0)
		warnx("warning: the kernel does not answer ARP or ND for every new address: "
		      "`qpmd-ipoib check %s --claim CLAIM` prints the commands",
		      shell_quote(interface, quoted));
	fclose(nowhere);
}

static void print_json(const json_t *value, bool one_line)
{
	json_dumpf(value, stdout, JSON_INDENT(one_line ? 0 : 2) | JSON_REAL_PRECISION(12));
	putchar('\n');
}

int command_claim(const char *interface, const char *action, char *const *claims, int count,
		  bool json)
{
	static struct claim_list parsed;
	json_t *names = json_array(), *reply, *name;
	size_t index;

	for (int i = 0; i < count; i++)
		exit_unless(claim_list_add(&parsed, claims[i]));
	for (unsigned int i = 0; i < parsed.count; i++)
		json_array_append_new(names, json_string(parsed.at[i].name));
	reply = send_request(interface, json_pack("{s:s, s:o}", "command", action, "claims", names),
			     CHANGE_TIMEOUT_MS);
	if (strcmp(action, "add") == 0)
		warn_if_unanswered(json_string_value(json_object_get(reply, "interface")), &parsed);
	if (json)
		print_json(json_object_get(reply, "claims"), false);
	else if (strcmp(action, "list") == 0)
		json_array_foreach(json_object_get(reply, "claims"), index, name)
			puts(json_string_value(name));
	json_decref(reply);
	return EXIT_SUCCESS;
}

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

/* For each packet or byte counter in `now`, adds a rate whose name ends in _per_second. */
static void add_all_rates(json_t *now, const json_t *before)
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

/* Prints packets, packet rate and bit rate, from the counters whose names begin with `prefix`. */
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

static void print_stats(const json_t *stats)
{
	print_port("interface", json_object_get(stats, "interface"));
	printf(", mode %s, LID %lld; ", text(stats, "mode"), integer(stats, "lid"));
	print_port("peer", json_object_get(stats, "peer"));
	putchar('\n');
	print_claims(json_object_get(stats, "claims"));
	print_queues(json_object_get(stats, "queues"));
	print_drops(json_object_get(stats, "drops"));
	print_neighbours(json_object_get(stats, "neighbours"), json_object_get(stats, "totals"));
}

int command_stats(const char *interface, const struct stats_options *options)
{
	json_t *before = query(interface, "stats");

	if (options->prometheus) {
		prometheus_print(before);
		json_decref(before);
		return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	do {
		json_t *now;

		usleep(options->interval * 1e6);
		now = query(interface, "stats");
		add_all_rates(now, before);
		if (options->live && !options->json)
			fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
		if (options->json)
			print_json(now, options->live);
		else
			print_stats(now);
		json_decref(before);
		before = now;
	} while (fflush(stdout) == 0 && options->live);
	json_decref(before);
	return ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
