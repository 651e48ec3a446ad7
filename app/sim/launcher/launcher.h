/* SPDX-License-Identifier: BSD-3-Clause */
/* qpmd-sim itself: it sets up the rig, runs the command beside it and gives the verdict. */
#pragma once

#include <glib-unix.h>

#include "rig/message.h"
#include "rig/rig.h"

enum {
	EXIT_NO_GUEST = 69,
	EXIT_VIOLATION = 70,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL = 128
};

struct options {
	struct settings settings;
	char *rx_pcap, *tap, *report;
	char **faults;
	char **command;
};

/* The launcher's side of the rig. */
struct control {
	struct rig *rig;
	int locks, spool, tap;
};

/* options.c */
void options_parse(struct options *options, int argc, char **argv);
/* A series or an absolute path; NULL names the default. */
const char *kernel_named(const char *name);
const char *attachment_name(enum attachment attachment);

/* fault.c; returns NULL, or why not */
char *fault_inject(struct rig *rig, const char *spec, bool at_launch);

/* folder.c */
char *folder_make(const char *parent);

/* ports.c; each dies on bad input */
GByteArray *capture_read(const char *path, bool *infiniband);
void capture_create(const char *path, bool infiniband);
int tap_open(const char *name);

/* control.c */
void control_init(struct control *control, struct rig *rig, const struct options *options);
struct message *control_answer(struct control *control, const struct message *request);
void control_listen(struct control *control);
void control_serve(const char *folder, GUnixFDSourceFunc serve_client, void *opaque);

/* ctl.c */
int ctl_main(int argc, char **argv);

/* report.c */
char *report_json(const struct control *control);

/* process.c */
void signals_block(void);
void signals_watch(void (*forward)(int signal, bool from_terminal, void *opaque), void *opaque);
void child_prepare(void *unused);
char *own_path(void);
char *companion_path(const char *name);
int exit_status_of(int wait_status);
int spawn_failure(const char *program, const GError *error);

/* verbs.c; returns the command's exit status */
int run_on_shim(struct control *control, char **command);
