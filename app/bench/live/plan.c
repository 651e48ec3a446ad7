/* SPDX-License-Identifier: BSD-3-Clause */
#include "plan.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "live.h"
#include "values.h"

enum option_key {
	OPTION_DEVICE = 256,
	OPTION_DRIVER,
	OPTION_QPMD_ARGS,
	OPTION_MLX5_ARGS,
	OPTION_PORT,
	OPTION_LOOPBACK,
	OPTION_CORES,
	OPTION_QUEUES,
	OPTION_RING,
	OPTION_BURST,
	OPTION_SIZE,
	OPTION_FLOWS,
	OPTION_SRC_IP,
	OPTION_DST_IP,
	OPTION_SRC_PORT,
	OPTION_DST_PORT,
	OPTION_IPV6,
	OPTION_VLAN,
	OPTION_TO,
	OPTION_RATE,
	OPTION_SECONDS,
	OPTION_COUNT,
	OPTION_WAIT,
	OPTION_PRECISION,
	OPTION_MAX_LOSS,
	OPTION_CHART,
	OPTION_JSON,
	OPTION_CSV,
	OPTION_PER_QUEUE,
	OPTION_QUIET,
	OPTION_OF_EAL,
};

enum {
	USUAL_SECONDS = 10,
	USUAL_FLOWS = 256,
	USUAL_PORT = 7000,
	LARGEST_VLAN = 4094,
	YEAR = 365 * 24 * 3600
};

#define TUNE_SECONDS      0.3
#define MOST_TUNE_SECONDS 2.0

/* An option's bit in struct parser. */
#define GIVEN(option) (UINT64_C(1) << ((option)-OPTION_DEVICE))

struct parser {
	struct plan *plan;
	uint64_t given;
	unsigned int flows;
};

const char *const job_names[JOBS] = {"generate", "sink", "reflect", "search", "tune", "compare"};
const char *const driver_names[DRIVERS] = {"qpmd", "net_mlx5"};

static const struct argp_option options[] = {
	{.doc = "The port, for real traffic:"},
	{"device", OPTION_DEVICE, "NAME[,NAME]",
	 .doc = "A ConnectX; of two, the first sends and the second receives"},
	{"driver", OPTION_DRIVER, "qpmd|mlx5", .doc = "What opens it (qpmd; tune tries both)"},
	{"qpmd-args", OPTION_QPMD_ARGS, "LIST", .doc = "Device arguments for qpmd"},
	{"mlx5-args", OPTION_MLX5_ARGS, "LIST", .doc = "Device arguments for net_mlx5"},
	{"port", OPTION_PORT, "NAME[,NAME]",
	 .doc = "Instead of --device: ports that EAL-OPTIONS make (the only one)"},
	{"loopback", OPTION_LOOPBACK, .doc = "Turn on the port's own loopback"},
	{"cores", OPTION_CORES, "N[,N...]",
	 .doc = "Use so many of EAL's lcores, each number in turn (all that have work)"},
	{"queues", OPTION_QUEUES, "N",
	 .doc = "Of each direction, shared among the lcores (1, or one for each of --cores)"},
	{"ring", OPTION_RING, "N", .doc = "Descriptors of each queue (1024)"},
	{"burst", OPTION_BURST, "N", .doc = "The most packets in a burst (32)"},
	{.doc = "The frames. An IP range is ADDRESS, FIRST-LAST or PREFIX/LENGTH:"},
	{"size", OPTION_SIZE, "N|imix[,...]",
	 .doc = "Frame sizes with the FCS, or on InfiniBand IP packet sizes, each run in turn (the "
		"smallest). For sink and reflect, the largest to expect"},
	{"src-ip", OPTION_SRC_IP, "RANGE", .doc = "Source addresses (from 198.18.0.0 on)"},
	{"flows", OPTION_FLOWS, "N",
	 .doc = "The number of source addresses (256, or those of --src-ip)"},
	{"dst-ip", OPTION_DST_IP, "RANGE",
	 .doc = "Destination addresses (198.19.0.1). sink and reflect answer ARP and ND for them"},
	{"src-port", OPTION_SRC_PORT, "N[-N]", .doc = "UDP source ports (7000)"},
	{"dst-port", OPTION_DST_PORT, "N[-N]", .doc = "UDP destination ports (7000)"},
	{"ipv6", OPTION_IPV6, .doc = "Send IPv6, as any IPv6 address implies"},
	{"vlan", OPTION_VLAN, "ID", .doc = "Add a VLAN tag"},
	{"to", OPTION_TO, "MAC|IP",
	 .doc = "The next hop; an IP address is resolved by ARP or ND (the receiving port)"},
	{.doc = "The traffic:"},
	{"rate", OPTION_RATE, "RATE",
	 .doc = "Such as 14.88Mpps, 10Gbps, or 50% of the link (no limit). Where a search starts"},
	{"seconds", OPTION_SECONDS, "S",
	 .doc = "The length of a run or trial (10, or for tune 0.3; sink and reflect run until "
		"interrupted)"},
	{"count", OPTION_COUNT, "N", .doc = "End after this many packets"},
	{"wait", OPTION_WAIT, "S", .doc = "The longest wait for the last packets (2)"},
	{"precision", OPTION_PRECISION, "PERCENT", .doc = "Of a search's result (1)"},
	{.doc = "Its results:"},
	{"max-loss", OPTION_MAX_LOSS, "PERCENT",
	 .doc = "The loss that a search tolerates (0). Other commands exit with 1 if they lose "
		"more"},
	{"chart", OPTION_CHART, "FILE.svg", .doc = "Draw the rates and the latency distribution"},
	{"json", OPTION_JSON, .doc = "Print JSON"},
	{"csv", OPTION_CSV, .doc = "Print CSV"},
	{"per-queue", OPTION_PER_QUEUE, .doc = "Show each queue's progress"},
	{"quiet", OPTION_QUIET, .doc = "Show no progress"},
	/* EAL's most usual options, only to say where they go. */
	{"no-huge", OPTION_OF_EAL, .flags = OPTION_HIDDEN},
	{"no-pci", OPTION_OF_EAL, .flags = OPTION_HIDDEN},
	{"in-memory", OPTION_OF_EAL, .flags = OPTION_HIDDEN},
	{"vdev", OPTION_OF_EAL, "DEVICE", .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL},
	{0},
};

enum job job_named(const char *name)
{
	enum job job = 0;

	while (job < JOBS && strcmp(name, job_names[job]) != 0)
		job++;
	return job;
}

static const char *option_name(int key)
{
	const struct argp_option *option = options;

	while (option->key != key)
		option++;
	return option->name;
}

static unsigned int read_cores(struct value value)
{
	return value_whole(value, 1, MAX_QUEUES);
}

/* Returns the number of items. */
static unsigned int parse_steps(struct value value, char *list, unsigned int steps[MAX_STEPS],
				unsigned int (*read)(struct value))
{
	unsigned int count = 0;

	for (; list != NULL; count++) {
		if (count == MAX_STEPS)
			argp_error(value.state, "--%s takes up to %d values", value.option,
				   MAX_STEPS);
		value.text = strsep(&list, ",");
		steps[count] = read(value);
	}
	return count;
}

static void parse_pair(struct value value, char *list, char *pair[DIRECTIONS])
{
	pair[TX] = strsep(&list, ",");
	pair[RX] = list != NULL && strcmp(list, pair[TX]) != 0 ? list : pair[TX];
	if (pair[TX][0] == '\0' || pair[RX][0] == '\0' || strchr(pair[RX], ',') != NULL)
		argp_error(value.state, "--%s takes one name, or two with a comma between them",
			   value.option);
}

/* A bad name is found before the run, and an old chart is kept until there is a new one. */
static void check_chart(struct value value)
{
	const char *suffix = strrchr(value.text, '.');

	if (suffix == NULL || strcasecmp(suffix, ".svg") != 0)
		argp_error(value.state, "--chart takes a name that ends in .svg, not \"%s\"",
			   value.text);
	if (access(value.text, W_OK) != 0 &&
	    (errno != ENOENT || access(dirname(strdupa(value.text)), W_OK | X_OK) != 0))
		argp_failure(value.state, argp_err_exit_status, errno, "cannot write %s",
			     value.text);
}

static bool has_two_ports(const struct plan *plan)
{
	return plan->devices[TX] != plan->devices[RX] || plan->ports[TX] != plan->ports[RX];
}

static void refuse_options(const struct argp_state *state, uint64_t unwanted, const char *why)
{
	const uint64_t found = ((const struct parser *)state->input)->given & unwanted;

	if (found != 0)
		argp_error(state, "%s: leave --%s out", why,
			   option_name(OPTION_DEVICE + rte_bsf64(found)));
}

static void check_tune(const struct argp_state *state, const struct plan *plan)
{
	refuse_options(state, GIVEN(OPTION_QUEUES) | GIVEN(OPTION_RING),
		       "tune chooses the queues and their rings");
	refuse_options(state,
		       GIVEN(OPTION_RATE) | GIVEN(OPTION_COUNT) | GIVEN(OPTION_TO) |
			       GIVEN(OPTION_MAX_LOSS) | GIVEN(OPTION_PRECISION) |
			       GIVEN(OPTION_PER_QUEUE),
		       "tune floods the card's own ports, and counts what comes back");
	if (plan->size_count > 1 || plan->seconds > MOST_TUNE_SECONDS)
		argp_error(
			state,
			"to end within five minutes, tune takes one --size, and --seconds up to %g",
			MOST_TUNE_SECONDS);
}

static void check_job(const struct argp_state *state, const struct plan *plan)
{
	if (plan->job == JOB_COMPARE)
		refuse_options(state, GIVEN(OPTION_DRIVER), "compare runs both drivers");
	if (plan->job == JOB_TUNE)
		check_tune(state, plan);
	if (plan->job == JOB_SEARCH)
		refuse_options(state, GIVEN(OPTION_COUNT), "a search's trials last --seconds");
	if (plan_generates(plan))
		return;
	refuse_options(state,
		       GIVEN(OPTION_RATE) | GIVEN(OPTION_FLOWS) | GIVEN(OPTION_TO) |
			       GIVEN(OPTION_SRC_IP) | GIVEN(OPTION_SRC_PORT) | GIVEN(OPTION_CHART),
		       "that option is the generator's");
	refuse_options(state, GIVEN(OPTION_IPV6) | GIVEN(OPTION_VLAN),
		       "sink and reflect take IPv4 and IPv6, with or without a VLAN tag");
	if (has_two_ports(plan) || plan->size_count > 1 || plan->core_count > 1)
		argp_error(state,
			   "sink and reflect take one port, one size and one number of cores");
}

static const char *contradiction(const struct parser *parser)
{
	const struct plan *plan = parser->plan;
	const bool chooses_driver =
		parser->given &
		(GIVEN(OPTION_DRIVER) | GIVEN(OPTION_QPMD_ARGS) | GIVEN(OPTION_MLX5_ARGS));

	if (plan->devices[TX] == NULL &&
	    (plan->job == JOB_COMPARE || plan->job == JOB_TUNE || chooses_driver))
		return "compare, tune, --driver and a driver's arguments need --device";
	if (plan->devices[TX] == NULL && plan->ports[TX] == NULL && plan->eal_count == 0)
		return "name a ConnectX with --device, or give EAL's options for a port after --";
	if (parser->given & GIVEN(OPTION_JSON) && parser->given & GIVEN(OPTION_CSV))
		return "give --json or --csv, not both";
	if (plan->devices[TX] != NULL && plan->ports[TX] != NULL)
		return "give --device or --port, not both";
	if (parser->flows != 0 && plan->headers.src_ip.count > 1)
		return "a range in --src-ip sets the number of source addresses: leave --flows out";
	if (parser->flows != 0 && parser->flows < plan_most_queues(plan))
		return "each queue sends flows of its own: raise --flows";
	if (plan_most_cores(plan) > (plan_generates(plan) ? 2 : 1) * plan_most_queues(plan))
		return "so few queues leave some of --cores without work: raise --queues";
	return NULL;
}

static void choose_ip_version(const struct argp_state *state, struct headers *headers)
{
	const uint8_t versions[] = {headers->ip_version, headers->src_ip.first.version,
				    headers->dst_ip.first.version, headers->next_hop.version};

	for (size_t i = 0; i < RTE_DIM(versions); i++) {
		if (headers->ip_version == 0)
			headers->ip_version = versions[i];
		if (versions[i] != 0 && versions[i] != headers->ip_version)
			argp_error(state, "--src-ip, --dst-ip, --to and --ipv6 mix IPv4 with IPv6: "
					  "keep to one");
	}
	if (headers->ip_version == 0)
		headers->ip_version = 4;
}

static bool wraps(const struct ip_range *range)
{
	const unsigned __int128 first = range_number(&range->first),
				last = first + range->count - 1;

	return last < first || (range->first.version == 4 && last > UINT32_MAX);
}

/* The default addresses are those that RFC 2544 and RFC 5180 set aside. */
static void complete_headers(const struct argp_state *state, const struct parser *parser)
{
	static const struct ip_address sources[] = {{{198, 18}, 4}, {{0x20, 1, 0, 2, [15] = 1}, 6}};
	static const struct ip_address destinations[] = {{{198, 19, 0, 1}, 4},
							 {{0x20, 1, 0, 2, [7] = 1, [15] = 1}, 6}};
	struct headers *headers = &parser->plan->headers;

	choose_ip_version(state, headers);
	if (headers->src_ip.count == 0)
		headers->src_ip = (struct ip_range){sources[headers->ip_version == 6], USUAL_FLOWS};
	if (parser->flows != 0)
		headers->src_ip.count = parser->flows;
	if (wraps(&headers->src_ip))
		argp_error(state, "--flows goes past the highest address: lower it, or --src-ip");
	if (headers->dst_ip.count == 0)
		headers->dst_ip = (struct ip_range){destinations[headers->ip_version == 6], 1};
}

static void finish(const struct argp_state *state)
{
	const struct parser *parser = state->input;
	struct plan *plan = parser->plan;
	const char *problem;

	plan->queue_per_core = !(parser->given & GIVEN(OPTION_QUEUES));
	problem = contradiction(parser);
	if (problem != NULL)
		argp_error(state, "%s", problem);
	check_job(state, plan);
	complete_headers(state, parser);
	plan->one_driver = parser->given & GIVEN(OPTION_DRIVER);
	plan->limits_loss = parser->given & GIVEN(OPTION_MAX_LOSS);
	plan->round_trip = plan_generates(plan) && (plan->job == JOB_SEARCH || plan->loopback ||
						    plan->limits_loss || has_two_ports(plan));
	if (plan_generates(plan) && plan->seconds == 0 && plan->count == 0)
		plan->seconds = plan->job == JOB_TUNE ? TUNE_SECONDS : USUAL_SECONDS;
}

static void parse_port(struct plan *plan, int key, char *text, struct value value)
{
	switch (key) {
	case OPTION_DEVICE:
	case OPTION_PORT:
		parse_pair(value, text, key == OPTION_PORT ? plan->ports : plan->devices);
		break;
	case OPTION_DRIVER:
		plan->driver = strcmp(text, "qpmd") == 0 ? DRIVER_QPMD : DRIVER_MLX5;
		if (plan->driver == DRIVER_MLX5 && strcmp(text, "mlx5") != 0)
			argp_error(value.state, "--driver takes qpmd or mlx5, not \"%s\"", text);
		break;
	case OPTION_QPMD_ARGS:
	case OPTION_MLX5_ARGS:
		plan->devargs[key == OPTION_QPMD_ARGS ? DRIVER_QPMD : DRIVER_MLX5] = text;
		break;
	case OPTION_LOOPBACK:
		plan->loopback = true;
		break;
	case OPTION_CORES:
		plan->core_count = parse_steps(value, text, plan->cores, read_cores);
		break;
	case OPTION_QUEUES:
		plan->queues = value_whole(value, 1, MAX_QUEUES);
		break;
	case OPTION_RING:
		plan->ring = value_whole(value, 64, 32768);
		break;
	case OPTION_BURST:
		plan->burst = value_whole(value, 1, MAX_BURST);
		break;
	}
}

static void parse_frames(struct parser *parser, int key, char *text, struct value value)
{
	struct plan *plan = parser->plan;
	struct headers *headers = &plan->headers;

	switch (key) {
	case OPTION_SIZE:
		plan->size_count = parse_steps(value, text, plan->sizes, value_size);
		break;
	case OPTION_FLOWS:
		parser->flows = value_whole(value, 1, MAX_FLOWS);
		break;
	case OPTION_SRC_IP:
	case OPTION_DST_IP:
		*(key == OPTION_SRC_IP ? &headers->src_ip : &headers->dst_ip) =
			value_ip_range(value);
		break;
	case OPTION_SRC_PORT:
	case OPTION_DST_PORT:
		*(key == OPTION_SRC_PORT ? &headers->src_port : &headers->dst_port) =
			value_port_range(value);
		break;
	case OPTION_IPV6:
		headers->ip_version = 6;
		break;
	case OPTION_VLAN:
		headers->vlan = value_whole(value, 1, LARGEST_VLAN);
		break;
	case OPTION_TO:
		value_next_hop(value, &headers->to, &headers->next_hop);
		break;
	}
}

static void parse_traffic(struct plan *plan, int key, struct value value)
{
	switch (key) {
	case OPTION_RATE:
		plan->rate = value_rate(value);
		break;
	case OPTION_SECONDS:
		plan->seconds = value_seconds(value, 0.001, YEAR);
		break;
	case OPTION_COUNT:
		plan->count = value_whole(value, 1, 1e15);
		break;
	case OPTION_WAIT:
		plan->wait = value_seconds(value, 0, 3600);
		break;
	case OPTION_PRECISION:
		plan->precision = value_share(value, 0.01, 50);
		break;
	}
}

static void parse_results(struct plan *plan, int key, struct value value)
{
	switch (key) {
	case OPTION_MAX_LOSS:
		plan->max_loss = value_share(value, 0, 100);
		break;
	case OPTION_CHART:
		check_chart(value);
		plan->chart = value.text;
		break;
	case OPTION_JSON:
	case OPTION_CSV:
		plan->format = key == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV;
		break;
	case OPTION_PER_QUEUE:
		plan->per_queue = true;
		break;
	case OPTION_QUIET:
		plan->quiet = true;
		break;
	}
}

static bool is_option(int key)
{
	return key >= OPTION_DEVICE && key <= OPTION_QUIET;
}

static void parse_option(const struct argp_state *state, int key, char *text)
{
	const struct value value = {state, option_name(key), text};
	struct parser *parser = state->input;

	parser->given |= GIVEN(key);
	if (key < OPTION_SIZE)
		parse_port(parser->plan, key, text, value);
	else if (key < OPTION_RATE)
		parse_frames(parser, key, text, value);
	else if (key < OPTION_MAX_LOSS)
		parse_traffic(parser->plan, key, value);
	else
		parse_results(parser->plan, key, value);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct plan *plan = ((struct parser *)state->input)->plan;

	switch (key) {
	case ARGP_KEY_ARG:
		plan->job = job_named(text);
		if (state->arg_num != 0 || plan->job == JOBS)
			argp_error(state, "unexpected \"%s\": EAL's options go after --", text);
		return 0;
	case OPTION_OF_EAL:
		argp_error(state, "%s is one of EAL's options, which go after --",
			   state->argv[state->next - 1]);
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_usage(state);
		return 0;
	case ARGP_KEY_END:
		finish(state);
		return 0;
	default:
		if (!is_option(key))
			return ARGP_ERR_UNKNOWN;
		parse_option(state, key, text);
		return 0;
	}
}

static const struct argp syntax = {
	options, parse, LIVE_USAGE,
	"Sends and receives real traffic on any DPDK port.\v" LIVE_COMMANDS};

static error_t refuse(int key, char *value __rte_unused, struct argp_state *state)
{
	if (!is_option(key))
		return ARGP_ERR_UNKNOWN;
	argp_error(state, "--%s is for generate, sink, reflect, search, tune and compare --device",
		   option_name(key));
	return 0;
}

const struct argp live_options = {options, refuse};

void plan_parse(struct plan *plan, int argc, char **argv)
{
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	*plan = (struct plan){.eal_args = &argv[RTE_MIN(own + 1, argc)],
			      .eal_count = RTE_MAX(argc - own - 1, 0),
			      .queues = 1,
			      .ring = 1024,
			      .burst = 32,
			      .lcores = RTE_MAX_LCORE,
			      .headers = {.src_port = {USUAL_PORT, 1}, .dst_port = {USUAL_PORT, 1}},
			      .sizes = {SIZE_SMALLEST},
			      .size_count = 1,
			      .wait = 2,
			      .precision = 0.01};
	argp_parse(&syntax, own, argv, 0, NULL, &(struct parser){plan});
}
