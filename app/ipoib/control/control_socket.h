/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket. Each connection carries one JSON request and one reply. */
#ifndef QPMD_IPOIB_CONTROL_SOCKET_H
#define QPMD_IPOIB_CONTROL_SOCKET_H

#include <stdbool.h>

#include <jansson.h>

/*
 * Returns the listening socket, or -1. The socket is abstract, so it belongs to one network
 * namespace and disappears with the process. Call this only once.
 */
int control_listen(const char *interface);
/* Fails if another sidecar runs on the interface. `listener` is this one's socket, or -1. */
bool control_is_alone(const char *interface, int listener);
/* Call it each second, so that clients still find the socket if the interface is renamed. */
void control_tick(void);

/* Returns the reply, or NULL after set_error(). Unless `may_change`, the client may only read. */
typedef json_t *control_handler(const json_t *request, bool may_change, void *arg);

/* Sets an error that names the permission that the client lacks, and returns false. */
bool control_deny_client(void);

/* Serves one waiting client. */
void control_serve(int listener, control_handler *handler, void *arg);
/* A handler that takes long calls this, so that its client can tell it from one that hangs. */
void control_show_progress(void);

/*
 * Sends the request and releases it. Returns the reply, or NULL after set_error(). `interface` may
 * be NULL if only one sidecar runs. It gives up if the sidecar is silent for `timeout_ms`.
 */
json_t *control_request(const char *interface, json_t *request, unsigned int timeout_ms);

#endif
