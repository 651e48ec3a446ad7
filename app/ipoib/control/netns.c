/* SPDX-License-Identifier: BSD-3-Clause */
#include "netns.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ipoib/error.h"

struct visit {
	int fd;
	void (*job)(void *arg);
	void *arg;
	int error;
};

struct sysctl {
	char path[96];
	const char *value;
};

static void *visit_main(void *arg)
{
	struct visit *visit = arg;

	if (visit->fd < 0 || setns(visit->fd, CLONE_NEWNET) == 0)
		visit->job(visit->arg);
	else
		visit->error = errno;
	return NULL;
}

/* A new thread does the job, so that no other ever leaves its namespace. Returns 0 or errno. */
static int run_inside(int fd, void (*job)(void *arg), void *arg)
{
	struct visit visit = {fd, job, arg};
	pthread_t thread;
	const int error = pthread_create(&thread, NULL, visit_main, &visit);

	if (error != 0)
		return error;
	pthread_join(thread, NULL);
	return visit.error;
}

static void open_socket(void *netns)
{
	((struct netns *)netns)->netlink = rtnl_open();
}

static bool is_own(int fd)
{
	struct stat given, own;

	return fstat(fd, &given) == 0 && stat("/proc/self/ns/net", &own) == 0 &&
	       given.st_dev == own.st_dev && given.st_ino == own.st_ino;
}

static bool enter(const char *path, struct netns *netns)
{
	const int error = run_inside(netns->fd, open_socket, netns);

	if (error == EINVAL)
		return set_error("%s is no network namespace: give a name from `ip netns`, or a "
				 "path such as /proc/PID/ns/net",
				 path);
	if (error == EPERM)
		return set_error("entering the namespace %s needs CAP_SYS_ADMIN: grant it, or "
				 "leave --netns out",
				 path);
	return netns->netlink != NULL ||
	       set_error("cannot start a thread with a socket in the namespace %s: raise the "
			 "limits on threads and files",
			 path);
}

bool netns_open(const char *name, struct netns *netns)
{
	char path[PATH_MAX];
	bool own;

	*netns = OWN_NETNS;
	if (name[0] == '\0')
		return true;
	snprintf(path, sizeof(path), "%s%s", strchr(name, '/') == NULL ? "/run/netns/" : "", name);
	netns->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (netns->fd < 0)
		return set_error("cannot open the namespace %s: %s; %s", path, strerror(errno),
				 errno == ENOENT ? "create it, or correct --netns"
						 : "let the sidecar's user read it");
	own = is_own(netns->fd);
	if (!own && enter(path, netns))
		return true;
	close(netns->fd);
	*netns = OWN_NETNS;
	return own;
}

void netns_close(const struct netns *netns)
{
	if (netns_is_own(netns))
		return;
	mnl_socket_close(netns->netlink);
	close(netns->fd);
}

static void write_sysctl(void *arg)
{
	const struct sysctl *sysctl = arg;
	FILE *file = fopen(sysctl->path, "we");

	if (file == NULL)
		return;
	fputs(sysctl->value, file);
	fclose(file);
}

void netns_set_sysctl(const struct netns *netns, bool v4, const char *interface, const char *name,
		      const char *value)
{
	struct sysctl sysctl = {.value = value};

	snprintf(sysctl.path, sizeof(sysctl.path), "/proc/sys/net/%s/conf/%s/%s",
		 v4 ? "ipv4" : "ipv6", interface, name);
	run_inside(netns->fd, write_sysctl, &sysctl);
}
