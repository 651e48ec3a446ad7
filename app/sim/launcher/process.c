/* SPDX-License-Identifier: BSD-3-Clause */
/* Children and signals. The launcher outlives its command, so that it can clear up and judge. */
#include <glib-unix.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launcher.h"

static sigset_t forwarded, first_mask;

static struct {
	void (*forward)(int signal, bool from_terminal, void *opaque);
	void *opaque;
} watcher;

/* Must come before any thread starts. */
void signals_block(void)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

	sigemptyset(&forwarded);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaddset(&forwarded, signals[i]);
	sigset_t blocked = forwarded;

	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &first_mask);
}

static gboolean take_signal(int fd, GIOCondition condition, void *unused)
{
	struct signalfd_siginfo info;

	(void)condition, (void)unused;
	if (read(fd, &info, sizeof(info)) == sizeof(info))
		watcher.forward(info.ssi_signo, info.ssi_code == SI_KERNEL, watcher.opaque);
	return G_SOURCE_CONTINUE;
}

void signals_watch(void (*forward)(int signal, bool from_terminal, void *opaque), void *opaque)
{
	watcher.forward = forward;
	watcher.opaque = opaque;
	g_unix_fd_add(signalfd(-1, &forwarded, SFD_CLOEXEC), G_IO_IN, take_signal, NULL);
}

/* Runs in a child before it executes its program. */
void child_prepare(void *unused)
{
	(void)unused;
	sigprocmask(SIG_SETMASK, &first_mask, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int exit_status_of(int wait_status)
{
	return WIFSIGNALED(wait_status) ? EXIT_SIGNAL + WTERMSIG(wait_status)
					: WEXITSTATUS(wait_status);
}

/* Says why a program did not start, and returns the status that a shell would. */
int spawn_failure(const char *program, const GError *error)
{
	bool missing = g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT);

	fprintf(stderr, "qpmd-sim: cannot run %s: %s\n", program,
		missing ? "not found; check its name and PATH"
			: "not executable; check its mode and format");
	return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

char *own_path(void)
{
	GError *error = NULL;
	char *path = g_file_read_link("/proc/self/exe", &error);

	if (!path)
		die("%s; mount /proc", error->message);
	return path;
}

/* A file that lies beside the program in the build tree, and under libdir once installed. */
char *companion_path(const char *name)
{
	g_autofree char *program = own_path();
	g_autofree char *folder = g_path_get_dirname(program);
	g_autofree char *built = g_build_filename(folder, name, NULL);
	g_autofree char *relative = g_build_filename(COMPANIONS_FROM_BINDIR, name, NULL);
	g_autofree char *installed = g_canonicalize_filename(relative, folder);

	if (!access(built, R_OK))
		return g_steal_pointer(&built);
	if (access(installed, R_OK))
		die("%s is missing; install qpmd again", installed);
	return g_steal_pointer(&installed);
}
