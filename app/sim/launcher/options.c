/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#include <stdio.h>

#include "launcher.h"
#include "model/datagram.h"

enum {
	DEFAULT_FRAME = 60,
	LARGEST_FRAME = 9996,
	LARGEST_VLAN = 4094
};

static const char *const attachments[] = {"verbs", "vm", "vfio"};

static const char *const functions[] = {"pf", "vf", "trusted-vf", "sf", "switchdev"};

static const char summary[] =
	"Runs COMMAND beside modelled ConnectX NICs. The first is mlx5_0 at 0000:00:10.0.\n"
	"The exit status is the command's, or 70 after a violation or a leak.";

static const char description[] =
	"Faults: tx-error[=SYNDROME[@N[-M]]], rx-error[=SYNDROME[@N[-M]]], compress-errors[=0],\n"
	"fail-command=N, fatal, hang, remove, no-devx, no-net-raw, memlock=BYTES,\n"
	"refuse-overlay[=devx], basic-ipoib, plain-ipoib, pkey=INDEX:PKEY, sa-delay=MS,\n"
	"sa-silent, port-errors, read-limit=N, pf-mtu=N, old-kernel, and none to clear.\n\n"
	"qpmd-sim prepare [KERNEL] checks that a guest can run, and fetches its kernel if need "
	"be.\n\n"
	"The fault quirk=NAME makes the card differ from the model; quirk alone lists them.\n\n"
	"Inside COMMAND:\n"
	"  qpmd-sim ctl replay FILE      queue a capture's frames for the first NIC\n"
	"  qpmd-sim ctl wait [SECONDS]   wait until they, and all rung sends, are dealt with\n"
	"  qpmd-sim ctl link up|down [NIC]  for all NICs, or for one such as mlx5_1\n"
	"  qpmd-sim ctl sm restart [new-lids|next-lids|new-pkeys]\n"
	"  qpmd-sim ctl fault SPEC\n"
	"  qpmd-sim ctl report           print counters, objects and violations as JSON\n";

/* The options as typed. */
static struct {
	char *attach, *profile, *link, *ib_mtu, *ib_virtual, *ports, *tx_pcap, *unkind, *generate;
	char *kernel, *function, *record;
	gboolean repeat, loopback, lossy, lockstep, no_payload, trap_doorbells, trace, version;
} typed;

const char *attachment_name(enum attachment attachment)
{
	return attachments[attachment];
}

static uint64_t number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	guint64 value;

	if (!g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL))
		die("%s takes a number from %lu to %lu, not '%s'", what, least, most, text);
	return value;
}

static enum attachment attachment_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(attachments); i++)
		if (!strcmp(name, attachments[i]))
			return i;
	die("unknown attachment '%s'; use verbs, vm or vfio", name);
}

static enum function_kind function_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		if (!strcmp(name, functions[i]))
			return i;
	die("unknown function '%s'; use pf, vf, trusted-vf, sf or switchdev", name);
}

const char *kernel_named(const char *name)
{
	static char folder[PATH_MAX];

	name = name ? name : g_getenv("QPMD_SIM_KERNEL");
	if (!name || !*name)
		return "6.1";
	if (!strcmp(name, "6.1") || !strcmp(name, "6.12"))
		return name;
	if (!realpath(name, folder) || !g_file_test(folder, G_FILE_TEST_IS_DIR))
		die("unknown kernel '%s'; use 6.1, 6.12, or a folder with an unpacked kernel",
		    name);
	return folder;
}

static struct generator generator_from(const char *spec, bool infiniband)
{
	struct generator generator = {.on = true, .size = DEFAULT_FRAME, .peers = infiniband};
	g_auto(GStrv) items = g_strsplit(spec, ",", 0);

	for (char **item = items; *item; item++) {
		if (!strcmp(*item, "size=imix"))
			generator.size = 0;
		else if (g_str_has_prefix(*item, "size="))
			generator.size = number("--generate's size", *item + strlen("size="),
						DEFAULT_FRAME, infiniband ? IB_MTU : LARGEST_FRAME);
		else if (g_str_has_prefix(*item, "vlan="))
			generator.vlan = number("--generate's vlan", *item + strlen("vlan="), 1,
						LARGEST_VLAN);
		else if (g_str_has_prefix(*item, "peers=") && infiniband)
			generator.peers = number("--generate's peers", *item + strlen("peers="), 1,
						 NIC_MAX_FLOWS);
		else if (!strcmp(*item, "grh") && infiniband)
			generator.grh = true;
		else if (!strcmp(*item, "vxlan") && !infiniband)
			generator.vxlan = true;
		else if (g_str_has_prefix(*item, "segments=") && !infiniband)
			generator.segments = number("--generate's segments",
						    *item + strlen("segments="), 1, UINT8_MAX);
		else if (!strcmp(*item, "kinds=one") || !strcmp(*item, "kinds=mixed"))
			generator.mixed = !strcmp(*item, "kinds=mixed");
		else
			die("--generate knows no '%s'; use size=N|imix, kinds=one|mixed, and "
			    "vlan=ID, vxlan and segments=N or on InfiniBand peers=N and grh",
			    *item);
	}
	return generator;
}

static gboolean note_generate(const char *name, const char *spec, void *unused, GError **error)
{
	(void)name, (void)unused, (void)error;
	typed.generate = g_strdup(spec ? spec : "");
	return true;
}

#define TEXT(name, to, help, value)                                \
	{                                                          \
		name, 0, 0, G_OPTION_ARG_FILENAME, to, help, value \
	}
#define FLAG(name, to, help)                                  \
	{                                                     \
		name, 0, 0, G_OPTION_ARG_NONE, to, help, NULL \
	}

static void read_words(struct options *options, int argc, char **argv)
{
	const GOptionEntry entries[] = {
		TEXT("attach", &typed.attach,
		     "A preloaded shim (default), a guest, or a guest with vfio-pci",
		     "verbs|vm|vfio"),
		TEXT("profile", &typed.profile, "The card; cx5 by default", "cx4lx|cx5|cx6dx|cx7"),
		TEXT("function", &typed.function, "What the first NIC is; pf by default",
		     "pf|vf|trusted-vf|sf|switchdev"),
		TEXT("kernel", &typed.kernel, "The guest's Linux; 6.1 by default",
		     "6.1|6.12|FOLDER"),
		TEXT("link", &typed.link, "The link layer of all NICs, or of each", "eth|ib[,...]"),
		TEXT("ib-mtu", &typed.ib_mtu, "The MTU of the subnet's partitions", "2048|4096"),
		TEXT("ib-virtual", &typed.ib_virtual,
		     "The last N NICs share the LID of the one before them", "N"),
		TEXT("ports", &typed.ports, "How many NICs; those of one link layer share a cable",
		     "N"),
		TEXT("rx-pcap", &options->rx_pcap, "The first NIC receives this capture", "FILE"),
		FLAG("repeat", &typed.repeat, "...over and over"),
		{"generate", 0, G_OPTION_FLAG_OPTIONAL_ARG, G_OPTION_ARG_CALLBACK, note_generate,
		 "It receives endless flows: size=N|imix,kinds=one|mixed,vlan=ID", "SPEC"},
		FLAG("loopback", &typed.loopback, "It receives what it sends"),
		TEXT("tap", &options->tap, "It is cabled to this tap interface", "IF"),
		FLAG("lossy", &typed.lossy, "Captures and the generator do not wait for buffers"),
		TEXT("tx-pcap", &typed.tx_pcap, "Save what the first NIC sends", "FILE"),
		FLAG("lockstep", &typed.lockstep, "The model runs only in qpmd_sim_step()"),
		FLAG("trap-doorbells", &typed.trap_doorbells,
		     "In lockstep, see every UAR store; slow"),
		FLAG("no-payload", &typed.no_payload, "The model touches no packet buffer"),
		TEXT("unkind", &typed.unkind, "Be late, uneven and close to wrapping", "SEED"),
		{"fault", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->faults,
		 "Inject a fault; may be repeated", "SPEC"},
		TEXT("report", &options->report, "Write counters and violations as JSON", "FILE"),
		TEXT("record", &typed.record, "Write each distinct command, WQE form and doorbell",
		     "FILE"),
		FLAG("trace", &typed.trace,
		     "Print each firmware command, and each verbs call that fails"),
		FLAG("version", &typed.version, "Print the version"),
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND...");
	GError *error = NULL;

	g_option_context_set_summary(context, summary);
	g_option_context_set_description(context, description);
	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error))
		die("%s; see qpmd-sim --help", error->message);
	if (argc > 1)
		die("unexpected '%s'; put -- before the command", argv[1]);
}

/* The virtual ports and the NIC before them must all be on the subnet. */
static bool has_port_to_share(const struct settings *settings)
{
	const unsigned count = settings->virtual_ports + 1;

	return has_subnet(settings) && count <= settings->ports &&
	       !memchr(settings->infiniband + settings->ports - count, false, count);
}

static void check_combination(const struct options *options)
{
	const struct settings *settings = &options->settings;
	const bool any_infiniband = memchr(settings->infiniband, true, settings->ports);

	if (any_infiniband && !strcmp(settings->profile, "cx4lx"))
		die("a ConnectX-4 Lx has no InfiniBand; use another --profile");
	if (settings->infiniband[0] && (settings->tap || settings->generator.vlan))
		die("taps and VLANs are Ethernet's; use --link eth");
	if (settings->infiniband[0] && settings->generator.on &&
	    settings->attachment != ATTACH_VERBS)
		die("the generator cannot know a guest's QPN; use --attach verbs, or send from "
		    "ib1");
	if (typed.ib_mtu &&
	    (!any_infiniband || (!settings->large_mtu && strcmp(typed.ib_mtu, "2048") != 0)))
		die("--ib-mtu takes 2048 or 4096, with --link ib");
	if (typed.ib_virtual && !has_port_to_share(settings))
		die("--ib-virtual needs a subnet and a physical port; use --link ib with a guest, "
		    "and more --ports");
	if (settings->functions[0] != FUNCTION_PF && settings->infiniband[0])
		die("--function is for Ethernet; on InfiniBand, use --ib-virtual");
	if (settings->functions[0] >= FUNCTION_SF && settings->attachment != ATTACH_VERBS)
		die("only the shim has --function %s; use --attach verbs", typed.function);
	if (typed.kernel && settings->attachment == ATTACH_VERBS)
		die("the shim has no kernel; use --kernel with --attach vm or vfio");
	if (settings->repeat && !options->rx_pcap)
		die("--repeat has nothing to repeat; add --rx-pcap FILE");
	if (!!options->rx_pcap + settings->generator.on + settings->loopback + settings->tap > 1)
		die("the first NIC has one source; choose --rx-pcap, --generate, --loopback or "
		    "--tap");
	if (settings->lockstep && settings->attachment != ATTACH_VERBS)
		die("--lockstep needs the model inside the command; use --attach verbs");
	if (settings->trap_doorbells && !settings->lockstep)
		die("--trap-doorbells is exact only on one thread; add --lockstep, or use --attach "
		    "vm");
	if (settings->no_payload && (typed.tx_pcap || settings->loopback || settings->tap ||
				     settings->attachment != ATTACH_VERBS))
		die("--no-payload leaves no frames for a capture, a tap, a loop or a guest; drop "
		    "it");
	if (!options->command || !*options->command)
		die("no command; use qpmd-sim [OPTIONS] -- COMMAND...");
}

/* One link type stands for all NICs, and a list gives their number too. */
static void set_links(struct settings *settings)
{
	g_auto(GStrv) links = g_strsplit(typed.link ? typed.link : "eth", ",", 0);
	const unsigned count = g_strv_length(links);

	settings->ports = typed.ports ? number("--ports", typed.ports, 1, MAX_PORTS) : count;
	if (!count || count > MAX_PORTS || (count > 1 && count != settings->ports))
		die("--link names %u links; name one for all NICs, or one for each of up to %d",
		    count, MAX_PORTS);
	for (unsigned port = 0; port < settings->ports; port++) {
		const char *link = links[port % count];

		settings->infiniband[port] = !strcmp(link, "ib");
		if (strcmp(link, link_name(settings, port)) != 0)
			die("unknown link '%s'; use eth or ib", link);
	}
}

/* The command may change its working directory. */
static void set_path(char setting[PATH_MAX], const char *given)
{
	g_autofree char *path = given ? g_canonicalize_filename(given, NULL) : g_strdup("");

	g_strlcpy(setting, path, PATH_MAX);
}

static struct settings settings_from(const struct options *options)
{
	const char *profile = typed.profile ? typed.profile : "cx5";
	struct settings settings = {
		.attachment = typed.attach ? attachment_named(typed.attach) : ATTACH_VERBS,
		.virtual_ports = typed.ib_virtual ? number("--ib-virtual", typed.ib_virtual, 1,
							   MAX_PORTS - 1)
						  : 0,
		.functions = {typed.function ? function_named(typed.function) : FUNCTION_PF},
		.large_mtu = !g_strcmp0(typed.ib_mtu, "4096"),
		.lockstep = typed.lockstep,
		.no_payload = typed.no_payload,
		.lossy = typed.lossy,
		.loopback = typed.loopback,
		.repeat = typed.repeat,
		.tap = options->tap,
		.trap_doorbells = typed.trap_doorbells,
		.trace = typed.trace,
		.unkind = typed.unkind,
		.seed = typed.unkind ? number("--unkind", typed.unkind, 0, UINT32_MAX) : 0,
	};

	set_links(&settings);
	if (!profile_named(profile))
		die("unknown profile '%s'; use cx4lx, cx5, cx6dx or cx7", profile);
	g_strlcpy(settings.profile, profile, sizeof(settings.profile));
	if (settings.attachment != ATTACH_VERBS)
		g_strlcpy(settings.kernel, kernel_named(typed.kernel), sizeof(settings.kernel));
	if (typed.generate)
		settings.generator = generator_from(typed.generate, settings.infiniband[0]);
	set_path(settings.tx_pcap, typed.tx_pcap);
	set_path(settings.record, typed.record);
	return settings;
}

void options_parse(struct options *options, int argc, char **argv)
{
	int end = 1;

	while (end < argc && strcmp(argv[end], "--") != 0)
		end++;
	*options = (struct options){.command = end < argc ? argv + end + 1 : NULL};
	read_words(options, end, argv);
	if (typed.version) {
		puts("qpmd-sim " QPMD_VERSION);
		exit(0);
	}
	options->settings = settings_from(options);
	check_combination(options);
}
