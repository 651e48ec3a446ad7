/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a running sidecar. */
#ifndef QPMD_IPOIB_SIDECAR_H
#define QPMD_IPOIB_SIDECAR_H

#include <pthread.h>

#include <jansson.h>

#include "ipoib/error.h"
#include "ipoib/forward/port_config.h"
#include "settings.h"

/* Reads the file and the command line into cleared settings. */
typedef bool settings_reader(struct settings *settings);

struct sidecar {
	struct settings *settings;
	settings_reader *read_settings;
	struct port_config config;
	pthread_mutex_t lock; /* for the main and telemetry threads; workers never take it */
	bool open, peer_missing;
	/* Why the last attempt to open the peer or to set the container up failed, or empty. */
	char peer_error[ERROR_SIZE];
};

/* run.c: returns the exit status. */
int sidecar_run(struct settings *settings, settings_reader *read_settings);
/* run.c: starts and stops without taking any traffic, and fails where `run` would. EAL must run. */
bool sidecar_dry_run(struct settings *settings);

/* requests.c: serves the control socket, as a control_handler. */
json_t *requests_handle(const json_t *request, bool may_change, void *sidecar);
/* requests.c: reads the configuration file again, applies all of it or none, and logs which. */
bool requests_reload(struct sidecar *sidecar);

/* health.c: whether claimed traffic can reach the peer. If not, it sets the error. */
bool health_check(const struct sidecar *sidecar);
bool health_port_is_up(const struct sidecar *sidecar, enum side side);
/* health.c: logs what has changed, and feeds systemd's watchdog. Call it each second. */
void health_tick(const struct sidecar *sidecar);

/* stats.c: all counters, as `qpmd-ipoib stats --json` prints them. */
json_t *stats_all(const struct sidecar *sidecar);
void stats_register_telemetry(struct sidecar *sidecar);

#endif
