/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of qpmd-ipoib, which moves IPoIB traffic from the kernel to a DPDK port. */
#include <argp.h>
#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "ipoib/control/sidecar.h"
#include "ipoib/error.h"

const char *argp_program_version = "qpmd-ipoib " QPMD_VERSION;

enum option_key {
	KEY_CLAIM = 256,
	KEY_PEER,
	KEY_QUEUES,
	KEY_PEER_MTU,
	KEY_PEER_MAC,
	KEY_NETNS,
	KEY_ADDRESS,
	KEY_GATEWAY,
	KEY_MODE,
	KEY_DEVX,
	KEY_CONFIG,
	KEY_JSON,
	KEY_INTERVAL,
	KEY_ONCE,
	KEY_LIVE,
	KEY_PROMETHEUS
};

#define MIN_INTERVAL 0.01
#define MAX_INTERVAL 3600

static const struct argp_option options[] = {
	{.doc = "For run and check:"},
	{"claim", KEY_CLAIM, "CLAIM", .doc = "Traffic to take: " CLAIM_SYNTAX ". May be repeated"},
	{"peer", KEY_PEER, "DEVARGS", .doc = "The DPDK port that gets it, such as net_tap0"},
	{"queues", KEY_QUEUES, "N", .doc = "Queues, each with a thread (1)"},
	{"peer-mtu", KEY_PEER_MTU, "BYTES",
	 .doc = "The peer's MTU (the interface's, if the peer can take that)"},
	{"peer-mac", KEY_PEER_MAC, "MAC", .doc = "Send all unicast there, without ARP or ND"},
	{"netns", KEY_NETNS, "NAME|PATH",
	 .doc = "Keep the peer's interface in this network namespace"},
	{"address", KEY_ADDRESS, "CIDR",
	 .doc = "Keep this address on the peer's interface. May be repeated"},
	{"gateway", KEY_GATEWAY, "ADDRESS",
	 .doc = "An address that the peer's hosts may route through. May be repeated"},
	{"mode", KEY_MODE, "MODE", .doc = "auto, overlay, overlay-uid0 or split (auto)"},
	{"devx", KEY_DEVX, "0|1", .doc = "0 uses plain verbs, and spreads flows in software (1)"},
	{"config", KEY_CONFIG, "FILE", .doc = "Read settings from FILE first"},
	{.doc = "For stats:"},
	{"json", KEY_JSON, .doc = "Print JSON; claim takes this too"},
	{"interval", KEY_INTERVAL, "SECONDS", .doc = "Measure rates over this time (1)"},
	{"once", KEY_ONCE, .doc = "Print once (the default for JSON, or off a terminal)"},
	{"live", KEY_LIVE, .doc = "Print until interrupted"},
	{"prometheus", KEY_PROMETHEUS, .doc = "Print once, in Prometheus's text format"},
	{0},
};

struct command_line {
	struct given_option {
		int key;
		const char *value;
	} * options;
	int option_count;
	char **words; /* the positional arguments; the first is the command */
	int word_count;
	char **eal;
	int eal_count;
};

/* A reload reads it again. */
static struct command_line given;

static error_t collect(int key, char *value, struct argp_state *state)
{
	struct command_line *line = state->input;

	if (key == ARGP_KEY_ARG)
		line->words[line->word_count++] = value;
	else if (key == ARGP_KEY_NO_ARGS)
		argp_usage(state);
	else if (key >= KEY_CLAIM && key <= KEY_PROMETHEUS)
		line->options[line->option_count++] = (struct given_option){key, value};
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp syntax = {
	options, collect,
	"run INTERFACE --peer DEVARGS [--claim CLAIM]... [-- EAL-OPTION...]\n"
	"check INTERFACE [--claim CLAIM]...\n"
	"claim add|remove [INTERFACE] CLAIM...\n"
	"claim list [INTERFACE]\n"
	"reload [INTERFACE]\n"
	"health [INTERFACE]\n"
	"stats [INTERFACE]",
	"Moves chosen IPoIB traffic from the kernel to a DPDK port, and leaves the rest as it "
	"was.\v"
	"run forwards until SIGTERM or SIGINT. check says what would stop it, with the fix. The "
	"other commands talk to a running sidecar, and need INTERFACE only if there are several. "
	"reload, like SIGHUP, reads its file again. health exits with 0 only if claimed traffic "
	"can reach the "
	"peer."};

static const char *option_name(int key)
{
	const struct argp_option *option = options;

	while (option->key != key)
		option++;
	return option->name;
}

static void allow_options(const struct command_line *line, int first, int last)
{
	for (int i = 0; i < line->option_count; i++)
		exit_unless((line->options[i].key >= first && line->options[i].key <= last) ||
			    set_error("%s does not take --%s: see --help", line->words[0],
				      option_name(line->options[i].key)));
}

static void allow_words(const struct command_line *line, int most)
{
	exit_unless(line->word_count <= most ||
		    set_error("%s does not expect \"%.80s\": see --help", line->words[0],
			      line->words[most]));
}

static const struct given_option *find_option(const struct command_line *line, int key)
{
	for (int i = line->option_count; i-- != 0;)
		if (line->options[i].key == key)
			return &line->options[i];
	return NULL;
}

/* The file is read first wherever --config stands, so that the command line overrides it. */
static bool read_settings(struct settings *settings)
{
	const struct given_option *end = given.options + given.option_count;
	bool ok = true;

	settings->queues = 1;
	for (const struct given_option *option = given.options; ok && option < end; option++)
		ok = option->key != KEY_CONFIG || settings_load(settings, option->value);
	for (const struct given_option *option = given.options; ok && option < end; option++)
		ok = option->key == KEY_CONFIG ||
		     settings_set(settings, option_name(option->key), option->value);
	for (int i = 0; ok && i < given.eal_count; i++)
		ok = settings_add_eal(settings, given.eal[i], strlen(given.eal[i]));
	if (ok && given.word_count == 2)
		ok = settings_set(settings, "interface", given.words[1]);
	return ok &&
	       (settings->interface[0] != '\0' ||
		set_error("which interface? Name it, as in `qpmd-ipoib %s ib0`", given.words[0]));
}

static struct settings *first_settings(const struct command_line *line)
{
	static struct settings settings;

	allow_options(line, KEY_CLAIM, KEY_CONFIG);
	allow_words(line, 2);
	exit_unless(read_settings(&settings));
	return &settings;
}

static int run(const struct command_line *line)
{
	struct settings *settings = first_settings(line);

	exit_unless(settings->peer[0] != '\0' ||
		    set_error("run needs a port to forward to: give one, as in --peer net_tap0"));
	return sidecar_run(settings, read_settings);
}

static bool is_action(const char *word)
{
	return strcmp(word, "add") == 0 || strcmp(word, "remove") == 0 || strcmp(word, "list") == 0;
}

/* Every claim that begins with a letter has a colon, except `all`. */
static bool is_interface(const char *word)
{
	return if_nametoindex(word) != 0 ||
	       (isalpha((unsigned char)word[0]) && strchr(word, ':') == NULL &&
		strcasecmp(word, "all") != 0);
}

/* The interface may stand anywhere among the words. */
static int claim(const struct command_line *line)
{
	const char *action = NULL, *interface = NULL;
	char **claims = line->words + 1;
	int count = 0;

	allow_options(line, KEY_JSON, KEY_JSON);
	for (int i = 1; i < line->word_count; i++) {
		if (action == NULL && is_action(line->words[i]))
			action = line->words[i];
		else if (interface == NULL && is_interface(line->words[i]))
			interface = line->words[i];
		else
			claims[count++] = line->words[i];
	}
	if (action == NULL || (count == 0) != (strcmp(action, "list") == 0))
		exit_unless(set_error(
			"write `claim add CLAIM...`, `claim remove CLAIM...` or `claim list`, "
			"where CLAIM is " CLAIM_SYNTAX));
	return command_claim(interface, action, claims, count, find_option(line, KEY_JSON) != NULL);
}

static int stats(const struct command_line *line)
{
	const struct given_option *interval = find_option(line, KEY_INTERVAL);
	struct stats_options chosen = {.json = find_option(line, KEY_JSON) != NULL,
				       .prometheus = find_option(line, KEY_PROMETHEUS) != NULL,
				       .interval = 1};
	char *end;

	allow_options(line, KEY_JSON, KEY_PROMETHEUS);
	exit_unless(!chosen.prometheus || line->option_count == 1 ||
		    set_error("--prometheus prints the counters once: give no other option"));
	allow_words(line, 2);
	if (interval != NULL) {
		chosen.interval = strtod(interval->value, &end);
		exit_unless((*end == '\0' && chosen.interval >= MIN_INTERVAL &&
			     chosen.interval <= MAX_INTERVAL) ||
			    set_error("interval is \"%.80s\": give seconds, from %g to %d",
				      interval->value, MIN_INTERVAL, MAX_INTERVAL));
	}
	chosen.live =
		find_option(line, KEY_ONCE) == NULL &&
		(find_option(line, KEY_LIVE) != NULL || (!chosen.json && isatty(STDOUT_FILENO)));
	return command_stats(line->words[1], &chosen);
}

/* For a command that takes nothing else. */
static const char *only_interface(const struct command_line *line)
{
	allow_options(line, 0, 0);
	allow_words(line, 2);
	return line->words[1];
}

int main(int argc, char **argv)
{
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	given.eal = argv + own + 1;
	given.eal_count = argc - own - 1;
	given.options = calloc(argc, sizeof(*given.options));
	given.words = calloc(argc + 1, sizeof(*given.words));
	exit_unless((given.options != NULL && given.words != NULL) || set_error("out of memory"));
	argp_parse(&syntax, own, argv, 0, NULL, &given);
	log_open();
	if (strcmp(given.words[0], "run") == 0)
		return run(&given);
	if (strcmp(given.words[0], "check") == 0)
		return command_check(first_settings(&given));
	if (strcmp(given.words[0], "claim") == 0)
		return claim(&given);
	if (strcmp(given.words[0], "reload") == 0)
		return command_reload(only_interface(&given));
	if (strcmp(given.words[0], "health") == 0)
		return command_health(only_interface(&given));
	exit_unless(
		strcmp(given.words[0], "stats") == 0 ||
		set_error("\"%.80s\" is no command: use run, check, claim, reload, health or stats",
			  given.words[0]));
	return stats(&given);
}
