/* SPDX-License-Identifier: BSD-3-Clause */
#include "control_socket.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <unistd.h>

#include "credential.h"
#include "interface.h"
#include "ipoib/error.h"

enum {
	BACKLOG = 64,
	SERVER_TIMEOUT_MS = 2000,
	MS_PER_SECOND = 1000,
	OVERFLOW_UID = 65534 /* stands for every user that a user namespace does not map */
};

enum access {
	ACCESS_NONE,
	ACCESS_READ,
	ACCESS_CHANGE
};

static struct {
	char interface[IF_NAMESIZE];
	struct credential credential;
	int client; /* the one that is being served */
} server = {.client = -1};

static void set_timeout(int fd, unsigned int ms)
{
	const struct timeval limit = {ms / MS_PER_SECOND, ms % MS_PER_SECOND * 1000L};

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

static uid_t peer_user(int fd)
{
	struct ucred peer = {.uid = OVERFLOW_UID};
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.uid;
}

static bool maps_every_user(void)
{
	FILE *map = fopen("/proc/self/uid_map", "re");
	char count[16] = "";

	if (map == NULL)
		return false;
	if (fscanf(map, "%*s %*s %15s", count) != 1)
		count[0] = '\0';
	fclose(map);
	return strtoull(count, NULL, 10) == UINT32_MAX;
}

/* Root is excluded, since the root of every container is user 0 whatever its capabilities. */
static bool is_own_user(uid_t user)
{
	return user != 0 && user == geteuid() && (user != OVERFLOW_UID || maps_every_user());
}

/* A user's own sidecar needs no credential if the kernel has no such interface to protect. */
static bool is_sidecar(const char *name, const char *interface, uid_t user)
{
	return credential_verify(name, interface, ROLE_SERVER, user) ||
	       (is_own_user(user) && interface_index(interface) == 0);
}

/* A listener whose backlog is full cannot be asked for its user. */
static uid_t listening_user(const char *name)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	uid_t user = ANY_USER;

	if (fd >= 0 && connect(fd, (void *)&address, abstract_address(name, &address)) == 0)
		user = peer_user(fd);
	close(fd);
	return user;
}

/*
 * Returns an object that maps each sidecar's interface to its socket's name. Listeners that cannot
 * prove that they are a sidecar are skipped.
 */
static json_t *find_sidecars(const char *except)
{
	FILE *sockets = fopen("/proc/net/unix", "re");
	char line[256], flags[16], name[64], interface[IF_NAMESIZE];
	json_t *found = json_object();

	while (sockets != NULL && fgets(line, sizeof(line), sockets) != NULL)
		if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s @%63s", flags, name) == 2 &&
		    strtoul(flags, NULL, 16) != 0 /* it listens */ && strcmp(name, except) != 0 &&
		    sscanf(name, CREDENTIAL_PREFIX "%15[^/]", interface) == 1 &&
		    is_sidecar(name, interface, listening_user(name)))
			json_object_set_new_nocheck(found, interface, json_string_nocheck(name));
	if (sockets != NULL)
		fclose(sockets);
	return found;
}

bool control_is_alone(const char *interface, int listener)
{
	struct sockaddr_un own = {0};
	socklen_t size = sizeof(own) - 1;
	json_t *others;
	bool alone;

	if (listener >= 0)
		getsockname(listener, (void *)&own, &size);
	others = find_sidecars(own.sun_path + 1);
	alone = json_object_get(others, interface) == NULL;
	json_decref(others);
	return alone ||
	       set_error(
		       "another sidecar runs on %s: stop it, or change it with `qpmd-ipoib claim`",
		       interface);
}

static int new_socket(int flags)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

	if (fd < 0)
		set_error("cannot make the control socket: %s", strerror(errno));
	return fd;
}

/* It listens before it looks for other sidecars, so two that start together cannot both run. */
int control_listen(const char *interface)
{
	const int fd = new_socket(SOCK_NONBLOCK);

	if (fd < 0)
		return -1;
	snprintf(server.interface, sizeof(server.interface), "%s", interface);
	if (credential_create(&server.credential, fd, interface, ROLE_SERVER) &&
	    (listen(fd, BACKLOG) == 0 ||
	     set_error("cannot listen on the control socket: %s", strerror(errno))) &&
	    control_is_alone(interface, fd))
		return fd;
	credential_destroy(&server.credential);
	close(fd);
	return -1;
}

void control_tick(void)
{
	credential_refresh(&server.credential, server.interface);
}

static bool has_credential(int fd, uid_t user)
{
	struct sockaddr_un address = {0};
	socklen_t size = sizeof(address) - 1;
	const char *name = address.sun_path + 1;

	/* An abstract name begins with a zero byte. A second one would hide a suffix. */
	if (getpeername(fd, (void *)&address, &size) != 0 || address.sun_path[0] != '\0' ||
	    size != abstract_address(name, &(struct sockaddr_un){0}))
		return false;
	/* A client that has hung up has released its name, which another process may now have. */
	return credential_verify(name, server.interface, ROLE_CLIENT, user) &&
	       poll(&(struct pollfd){fd}, 1, 0) == 0;
}

static enum access client_access(int fd)
{
	const uid_t user = peer_user(fd);

	if (is_own_user(user) || has_credential(fd, user))
		return ACCESS_CHANGE;
	return user == 0 ? ACCESS_READ : ACCESS_NONE;
}

bool control_deny_client(void)
{
	return set_error(
		"permission denied: this needs CAP_NET_RAW in the user namespace that owns "
		"%s%s",
		server.interface, geteuid() != 0 ? ", or the sidecar's own user" : "");
}

/* The message may hold invalid UTF-8, since it quotes the client and may be truncated. */
static json_t *error_reply(void)
{
	json_t *text = json_string(last_error());

	return json_pack("{s:o}", "error", text != NULL ? text : json_string("malformed request"));
}

void control_serve(int listener, control_handler *handler, void *arg)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	json_t *request = NULL, *reply = NULL;
	enum access access;

	if (fd < 0)
		return;
	set_timeout(fd, SERVER_TIMEOUT_MS);
	access = client_access(fd);
	if (access == ACCESS_NONE) {
		control_deny_client();
	} else {
		request = receive_json(fd);
		server.client = fd;
		reply = handler(request, access == ACCESS_CHANGE, arg);
		server.client = -1;
	}
	if (reply == NULL)
		reply = error_reply();
	send_json(fd, reply);
	json_decref(request);
	json_decref(reply);
	close(fd);
}

/* JSON may begin with blanks. */
void control_show_progress(void)
{
	if (server.client >= 0)
		send(server.client, " ", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool set_silent_error(const char *interface)
{
	return set_error(
		"the sidecar on %s does not answer: it is starting, busy, stopped or hung, "
		"so see its log",
		interface);
}

static bool set_absent_error(const char *interface)
{
	return set_error(
		"no sidecar runs on %s in this network namespace: start it with `qpmd-ipoib run`",
		interface);
}

/* Another process may have taken the name since it was found, so the listener is checked again. */
static bool connect_to(int fd, const char *name, const char *interface)
{
	struct sockaddr_un address;

	if (connect(fd, (void *)&address, abstract_address(name, &address)) != 0)
		return errno == EAGAIN ? set_silent_error(interface) : set_absent_error(interface);
	return is_sidecar(name, interface, peer_user(fd)) || set_absent_error(interface);
}

static json_t *exchange(const char *name, const char *interface, const json_t *request,
			unsigned int timeout_ms)
{
	const int fd = new_socket(0);
	struct credential credential;
	json_t *reply = NULL;

	if (fd < 0)
		return NULL;
	set_timeout(fd, timeout_ms);
	if (credential_create(&credential, fd, interface, ROLE_CLIENT) &&
	    connect_to(fd, name, interface)) {
		/* The server may refuse the client before it has read the request. */
		send_json(fd, request);
		reply = receive_json(fd);
		if (reply == NULL)
			set_silent_error(interface);
	}
	credential_destroy(&credential);
	close(fd);
	return reply;
}

static bool choose_sidecar(json_t *running, const char **interface)
{
	if (*interface != NULL)
		return json_object_get(running, *interface) != NULL || set_absent_error(*interface);
	if (json_object_size(running) == 0)
		return set_error("no sidecar runs in this network namespace: start one with "
				 "`qpmd-ipoib run`");
	*interface = json_object_iter_key(json_object_iter(running));
	return json_object_size(running) == 1 ||
	       set_error("several sidecars run here: name the interface, such as %s", *interface);
}

json_t *control_request(const char *interface, json_t *request, unsigned int timeout_ms)
{
	json_t *running = find_sidecars(""), *reply = NULL;
	const char *error;

	if (choose_sidecar(running, &interface))
		reply = exchange(json_string_value(json_object_get(running, interface)), interface,
				 request, timeout_ms);
	json_decref(running);
	json_decref(request);
	error = json_string_value(json_object_get(reply, "error"));
	if (error == NULL)
		return reply;
	set_error("%s", error);
	json_decref(reply);
	return NULL;
}
