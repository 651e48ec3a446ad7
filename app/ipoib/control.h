/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket: one JSON request and one answer for each connection. */
#ifndef QPMD_IPOIB_CONTROL_H
#define QPMD_IPOIB_CONTROL_H

#include <stdbool.h>

#include <jansson.h>

/* Returns the socket, or -1. It is abstract: of one network namespace, and gone with the process.
 */
int control_listen(const char *interface);

/* Serves one waiting client. A handler returns NULL after refuse(). */
void control_serve(int listener, json_t *(*handler)(const json_t *request, void *arg), void *arg);

/* The interfaces that have a sidecar, as an array of names. */
json_t *control_list(void);

/* Takes the request. Returns the answer, or NULL. */
json_t *control_ask(const char *interface, json_t *request);

#endif
