/* SPDX-License-Identifier: BSD-3-Clause */
#include "runner.h"

#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FCS_SIZE = 4
};

struct command {
	char *words[32];
	size_t count;
	char self[PATH_MAX], sim[PATH_MAX], generator[96];
};

static void add(struct command *command, const char *word)
{
	command->words[command->count++] = (char *)word;
}

/* Beside this program once installed, and in the folder beside this one's until then. */
static void find_programs(struct command *command)
{
	char folder[PATH_MAX];

	if (realpath("/proc/self/exe", command->self) == NULL)
		err(EXIT_FAILURE, "cannot find my own file");
	memcpy(folder, command->self, sizeof(folder));
	dirname(folder);
	snprintf(command->sim, sizeof(command->sim), "%s/qpmd-sim", folder);
	if (access(command->sim, X_OK) != 0)
		snprintf(command->sim, sizeof(command->sim), "%s/../sim/qpmd-sim", folder);
}

static void add_simulator(struct command *command, const struct bench_case *workload,
			  const char *capture)
{
	char size[16] = "imix";

	if (!(workload->features & IMIX))
		snprintf(size, sizeof(size), "%u", workload->size - FCS_SIZE);
	snprintf(command->generator, sizeof(command->generator), "--generate=size=%s,kinds=%s",
		 size, workload->features & MIXED_KINDS ? "mixed" : "one");
	if (workload->features & VLAN)
		sprintf(strchr(command->generator, '\0'), ",vlan=%d", CASE_VLAN);
	if (workload->features & TUNNEL)
		sprintf(strchr(command->generator, '\0'), ",vxlan");
	if (workload->features & LRO)
		sprintf(strchr(command->generator, '\0'), ",segments=%d", LRO_SEGMENTS);
	if (workload->features & IPOIB)
		sprintf(strchr(command->generator, '\0'), ",peers=%u%s", case_peers(workload),
			workload->features & GRH ? ",grh" : "");
	add(command, command->sim);
	add(command, "--lockstep");
	add(command, "--profile");
	add(command, workload->profile);
	add(command, command->generator);
	if (workload->features & IPOIB)
		add(command, "--link=ib");
	if (workload->work == WORK_ROUTE)
		add(command, "--ports=2");
	if (capture != NULL) {
		add(command, "--tx-pcap");
		add(command, capture);
	}
	if (capture == NULL && !case_needs_payload(workload))
		add(command, "--no-payload");
	add(command, "--");
}

struct scratch scratch_open(void)
{
	struct scratch scratch = {tmpfile()};

	if (scratch.file == NULL)
		err(EXIT_FAILURE, "cannot make a temporary file");
	snprintf(scratch.path, sizeof(scratch.path), "/proc/%d/fd/%d", getpid(),
		 fileno(scratch.file));
	return scratch;
}

void runner_start(struct runner *runner, struct errand errand, const struct bench_case *workload,
		  struct setting setting)
{
	posix_spawn_file_actions_t files;
	struct command command = {0};
	int requests[2], answers[2], problem;

	find_programs(&command);
	add_simulator(&command, workload, errand.capture);
	while (errand.wrapper != NULL && *errand.wrapper != NULL)
		add(&command, *errand.wrapper++);
	add(&command, command.self);
	add(&command, "--runner");
	add(&command, errand.job);
	add(&command, workload->name);
	add(&command, setting.stock ? "stock" : "qpmd");
	add(&command, setting.devargs);

	signal(SIGPIPE, SIG_IGN);
	runner->log = scratch_open().file;
	if (pipe2(requests, O_CLOEXEC) != 0 || pipe2(answers, O_CLOEXEC) != 0)
		err(EXIT_FAILURE, "cannot talk to a runner");
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, requests[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, answers[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, fileno(runner->log), STDERR_FILENO);
	problem = posix_spawn(&runner->pid, command.sim, &files, NULL, command.words, environ);
	if (problem != 0)
		errx(EXIT_FAILURE, "cannot run qpmd-sim: %s; install it beside qpmd-bench",
		     strerror(problem));
	posix_spawn_file_actions_destroy(&files);
	close(requests[0]);
	close(answers[1]);
	runner->requests = fdopen(requests[1], "w");
	runner->answers = fdopen(answers[0], "r");
}

static void wait_for(struct runner *runner, bool answered)
{
	int status, byte;

	fclose(runner->requests);
	if (waitpid(runner->pid, &status, 0) == runner->pid && status == 0 && answered)
		return;
	rewind(runner->log);
	while ((byte = getc(runner->log)) != EOF)
		putc(byte, stderr);
	errx(EXIT_FAILURE, "a run failed; its output is above");
}

void runner_ask(struct runner *runner, uint32_t request, void *answer, size_t size)
{
	if (fwrite(&request, sizeof(request), 1, runner->requests) != 1 ||
	    fflush(runner->requests) != 0 || fread(answer, size, 1, runner->answers) != 1)
		wait_for(runner, false);
}

void runner_finish(struct runner *runner)
{
	wait_for(runner, true);
	fclose(runner->answers);
	fclose(runner->log);
}
