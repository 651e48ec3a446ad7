/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "launcher.h"
#include "vm/vm.h"

static struct rig *make_rig(const struct options *options)
{
	g_autofree char *base = g_canonicalize_filename(g_get_tmp_dir(), NULL);
	g_autofree char *folder = folder_make(base);
	struct rig *rig = folder ? rig_map(folder, true) : NULL;

	if (!rig)
		die("cannot make a folder in %s: %s; set TMPDIR to one that can be written", base,
		    g_strerror(errno));
	rig->settings = options->settings;
	for (char **spec = options->faults; spec && *spec; spec++) {
		const char *objection = fault_inject(rig, *spec, true);

		if (objection)
			die("%s", objection);
	}
	return rig;
}

/* So that the command finds `qpmd-sim ctl` wherever qpmd-sim was run from. */
static void extend_path(void)
{
	g_autofree char *program = own_path();
	g_autofree char *own = g_path_get_dirname(program);
	g_autofree char *found = g_find_program_in_path("qpmd-sim");
	g_autofree char *path = g_strjoin(":", g_getenv("PATH"), own, NULL);

	if (!found && *path)
		g_setenv("PATH", path, true);
}

static FILE *create_file(const char *path)
{
	FILE *file = path ? fopen(path, "we") : NULL;

	if (path && !file)
		die("cannot create %s: %s; name a file that can be written", path,
		    g_strerror(errno));
	return file;
}

static void write_report(const struct control *control, FILE *file, const char *path)
{
	g_autofree char *text = report_json(control);

	if (fputs(text, file) == EOF || fclose(file))
		die("cannot write %s: %s; name a file that can be written", path,
		    g_strerror(errno));
}

int main(int argc, char **argv)
{
	static struct options options;
	static struct control control;

	setlocale(LC_CTYPE, "");
	if (argc > 1 && !strcmp(argv[1], "ctl"))
		return ctl_main(argc - 2, argv + 2);
	if (argc == 2 && !strcmp(argv[1], "agent") && getenv(AGENT_VARIABLE))
		return agent_main();
	if ((argc == 2 || argc == 3) && !strcmp(argv[1], "prepare"))
		return puts(guest_prepare(kernel_named(argv[2]))) == EOF;
	options_parse(&options, argc, argv);
	extend_path();
	signals_block();
	struct rig *rig = make_rig(&options);

	control_init(&control, rig, &options);
	if (*rig->settings.tx_pcap)
		capture_create(rig->settings.tx_pcap, rig->settings.infiniband[0]);
	if (*rig->settings.record)
		fclose(create_file(rig->settings.record));
	FILE *report = create_file(options.report);

	int status = (rig->settings.attachment == ATTACH_VERBS ? run_on_shim : run_in_guest)(
		&control, options.command);

	if (report)
		write_report(&control, report, options.report);
	if (!rig->violation_count)
		return status;
	fprintf(stderr, "qpmd-sim: %u violation%s; the first: %s\n", rig->violation_count,
		rig->violation_count == 1 ? "" : "s", rig->violations[0].text);
	return status ? status : EXIT_VIOLATION;
}
