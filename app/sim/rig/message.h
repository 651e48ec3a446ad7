/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages on a stream: between `ctl` and the launcher, and between the guest and the launcher. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum message_type {
	REPLY_DONE,  /* with what to print, or a ticket */
	REPLY_LATER, /* ask again */
	REPLY_ERROR, /* with the reason */
	ASK_REPLAY,  /* frames, as the spool holds them */
	ASK_REPLAY_INFINIBAND,
	ASK_SM,      /* a wish, as one byte; gives a ticket */
	ASK_LINK,    /* "up" or "down", then perhaps a blank and a NIC's name; gives a ticket */
	ASK_FAULT,   /* a spec; gives a ticket */
	ASK_WAIT,    /* gives a ticket */
	ASK_IF_SEEN, /* a ticket */
	ASK_IF_IDLE, /* a ticket */
	ASK_REPORT,
	ASK_TAP, /* the reply is followed by the descriptor */
	GUEST_READY,
	GUEST_JOB,
	GUEST_STDIN, /* empty at the end of the input */
	GUEST_STDIN_TAKEN,
	GUEST_SIGNAL,
	GUEST_STDOUT,
	GUEST_STDERR,
	GUEST_EXIT,
};

struct message {
	enum message_type type;
	uint32_t size;
	char data[]; /* followed by a NUL */
};

bool write_all(int fd, const void *data, size_t size);
struct message *message_new(enum message_type type, const void *data, size_t size);
bool message_send(int fd, enum message_type type, const void *data, size_t size);
/* NULL at the end of the stream. */
struct message *message_receive(int fd);

/* The control socket of the rig in `folder`; -1 and errno on failure. */
int control_socket(const char *folder, bool server);
bool descriptor_send(int socket, int fd);
int descriptor_receive(int socket);
