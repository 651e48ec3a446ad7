/* SPDX-License-Identifier: BSD-3-Clause */
#include "control.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "problem.h"

#define NAME_PREFIX "qpmd-ipoib/"

enum {
	BACKLOG = 64,
	SERVER_PATIENCE_S = 2,
	CLIENT_PATIENCE_S = 120
};

static socklen_t name_socket(const char *interface, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){AF_UNIX};
	snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, NAME_PREFIX "%s", interface);
	return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}

static void set_patience(int fd, time_t seconds)
{
	const struct timeval limit = {seconds};

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static bool send_json(int fd, const json_t *message)
{
	char *text = json_dumps(message, JSON_COMPACT);
	const bool sent =
		text != NULL && send(fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);

	free(text);
	shutdown(fd, SHUT_WR);
	return sent;
}

static size_t read_some(void *buffer, size_t size, void *fd)
{
	return read(*(int *)fd, buffer, size);
}

static json_t *receive_json(int fd)
{
	return json_load_callback(read_some, &fd, JSON_DISABLE_EOF_CHECK, NULL);
}

int control_listen(const char *interface)
{
	struct sockaddr_un address;
	const socklen_t length = name_socket(interface, &address);
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && bind(fd, (void *)&address, length) == 0 && listen(fd, BACKLOG) == 0)
		return fd;
	if (errno == EADDRINUSE)
		refuse("another sidecar runs on %s: stop it, or change it with `qpmd-ipoib claim`",
		       interface);
	else
		refuse("cannot make the control socket: %s", strerror(errno));
	close(fd);
	return -1;
}

static bool may_control(int fd)
{
	struct ucred client;
	socklen_t size = sizeof(client);

	return (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client, &size) == 0 &&
		(client.uid == 0 || client.uid == geteuid())) ||
	       refuse("permission denied: only root and the sidecar's own user (%u) may control it",
		      geteuid());
}

/* The sentence may quote bytes that are no UTF-8, or end in the middle of a character. */
static json_t *refusal(void)
{
	json_t *text = json_string(problem());

	return json_pack("{s:o}", "error", text != NULL ? text : json_string("malformed request"));
}

void control_serve(int listener, json_t *(*handler)(const json_t *request, void *arg), void *arg)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	json_t *request = NULL, *answer = NULL;

	if (fd < 0)
		return;
	set_patience(fd, SERVER_PATIENCE_S);
	if (may_control(fd)) {
		request = receive_json(fd);
		answer = handler(request, arg);
	}
	if (answer == NULL)
		answer = refusal();
	send_json(fd, answer);
	json_decref(request);
	json_decref(answer);
	close(fd);
}

json_t *control_list(void)
{
	FILE *sockets = fopen("/proc/net/unix", "re");
	json_t *names = json_array();
	char line[256], flags[16], name[16];

	while (sockets != NULL && fgets(line, sizeof(line), sockets) != NULL)
		if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s @" NAME_PREFIX "%15s", flags,
			   name) == 2 &&
		    strtoul(flags, NULL, 16) != 0 /* it listens */)
			json_array_append_new(names, json_string(name));
	if (sockets != NULL)
		fclose(sockets);
	return names;
}

static json_t *exchange(int fd, const char *interface, const json_t *request)
{
	struct sockaddr_un address;
	const socklen_t length = name_socket(interface, &address);
	json_t *answer;

	set_patience(fd, CLIENT_PATIENCE_S);
	if (connect(fd, (void *)&address, length) != 0) {
		refuse("no sidecar runs on %s in this network namespace: start it with `qpmd-ipoib "
		       "run`",
		       interface);
		return NULL;
	}
	/* A refusal may come before the request has left. */
	send_json(fd, request);
	answer = receive_json(fd);
	if (answer == NULL)
		refuse("the sidecar on %s gave no answer: see its log", interface);
	return answer;
}

json_t *control_ask(const char *interface, json_t *request)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	json_t *answer = fd >= 0 ? exchange(fd, interface, request) : NULL;
	const char *error = json_string_value(json_object_get(answer, "error"));

	if (fd < 0)
		refuse("cannot make a socket: %s", strerror(errno));
	close(fd);
	json_decref(request);
	if (error == NULL)
		return answer;
	refuse("%s", error);
	json_decref(answer);
	return NULL;
}
