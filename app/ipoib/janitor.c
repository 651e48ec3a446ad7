/* SPDX-License-Identifier: BSD-3-Clause */
#include "janitor.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char assigned[PATH_MAX];
static int orders = -1;
static pid_t janitor;

/* A sidecar in another network namespace may have a live socket in the same folder. */
static void remove_if_dead(const char *path)
{
	struct sockaddr_un address = {AF_UNIX};
	const int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(probe, (void *)&address, sizeof(address)) != 0 && errno == ECONNREFUSED)
		unlink(path);
	close(probe);
}

static void sweep(void)
{
	glob_t sockets;

	if (assigned[0] != '/' || chdir(assigned) != 0)
		return;
	if (glob("dpdk_telemetry.v2*", 0, NULL, &sockets) == 0)
		for (size_t i = 0; i < sockets.gl_pathc; i++)
			remove_if_dead(sockets.gl_pathv[i]);
	globfree(&sockets);
	rmdir(assigned);
}

static void watch(int inbox, int parent)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "qpmd-janitor");
	/* Whoever reads the sidecar's output must not have to wait for this process too. */
	dup2(inbox, STDIN_FILENO);
	dup2(parent, STDOUT_FILENO);
	closefrom(STDERR_FILENO);
	if (read(STDIN_FILENO, assigned, sizeof(assigned) - 1) > 0 &&
	    poll(&(struct pollfd){STDOUT_FILENO, POLLIN}, 1, -1) > 0)
		sweep();
	_exit(EXIT_SUCCESS);
}

static void dismiss(void)
{
	sweep();
	if (janitor > 0 && kill(janitor, SIGKILL) == 0)
		waitpid(janitor, NULL, 0);
}

/* Without a janitor a dead socket may stay behind, which the next start replaces. */
void janitor_start(void)
{
	const int self = syscall(SYS_pidfd_open, getpid(), 0);
	int ends[2];

	atexit(dismiss);
	if (self >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
		janitor = fork();
		if (janitor == 0)
			watch(ends[0], self);
		close(ends[0]);
		orders = ends[1];
	}
	close(self);
}

void janitor_assign(const char *folder)
{
	snprintf(assigned, sizeof(assigned), "%s", folder);
	send(orders, assigned, strlen(assigned), MSG_NOSIGNAL);
	close(orders);
}
