/* SPDX-License-Identifier: BSD-3-Clause */
/* `qpmd-ipoib run`. The main thread serves the control socket and watches the ports. */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_pmd_qpmd.h>

#include "container.h"
#include "control_socket.h"
#include "eal.h"
#include "installed.h"
#include "ipoib/error.h"
#include "ipoib/forward/fast_path.h"
#include "ipoib/forward/neighbours.h"
#include "ipoib/forward/threads.h"
#include "kernel_ports.h"
#include "notify.h"
#include "ports.h"
#include "proxy.h"
#include "sidecar.h"
#include "tap.h"

enum {
	SIGNALS,
	CLIENTS,
	CLOCK,
	PORT_RANGE,
	SOURCES
};

static atomic_bool device_failed;

static int on_device_failure(uint16_t port __rte_unused, enum rte_eth_event_type event __rte_unused,
			     void *arg __rte_unused, void *result __rte_unused)
{
	device_failed = true;
	return 0;
}

/* Call this before any thread starts, so that all threads inherit the signal mask. */
static int catch_signals(void)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGHUP);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &caught, SFD_CLOEXEC);
}

static int start_clock(void)
{
	const int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	timerfd_settime(fd, 0, &(struct itimerspec){{.tv_sec = 1}, {.tv_sec = 1}}, NULL);
	return fd;
}

static void announce(const struct sidecar *sidecar)
{
	const struct settings *settings = sidecar->settings;
	const struct port_config *config = &sidecar->config;
	struct qpmd_ipoib_info info = {0};
	char tap[IF_NAMESIZE];

	qpmd_query_ipoib(rte_pmd_qpmd_device(config->port[FABRIC]), &info);
	if (!info.has_sa)
		warnx("%s", info.sa_problem);
	if (peer_makes_tap(settings->peer) && tap_name(tap))
		warnx("the peer's interface is %s", tap);
	warnx("ready: %s (mode %s, MTU %u) with peer %.*s (MTU %u); queues: %u, claims: %u, "
	      "hugepages: %s",
	      settings->interface, qpmd_ipoib_mode_name(info.mode), config->mtu[FABRIC],
	      (int)strcspn(settings->peer, ","), settings->peer, config->mtu[PEER], config->queues,
	      settings->claims.count, rte_eal_has_hugepages() ? "yes" : "no");
}

static bool prepare(struct sidecar *sidecar, bool dry_run)
{
	const struct settings *settings = sidecar->settings;
	struct port_config *config = &sidecar->config;

	return ports_open(settings, dry_run, config) && container_check(settings) &&
	       workers_create(config) && kernel_ports_open(settings->interface, config);
}

/* The claims come last, so that no earlier failure touches the kernel's traffic. */
static bool start(struct sidecar *sidecar)
{
	struct settings *settings = sidecar->settings;
	struct port_config *config = &sidecar->config;

	if (!prepare(sidecar, false) || !threads_start(config) ||
	    !container_set_up(settings, config->mtu[PEER]))
		return false;
	rte_eth_dev_callback_register(config->port[FABRIC], RTE_ETH_EVENT_INTR_RESET,
				      on_device_failure, NULL);
	rte_eth_dev_callback_register(config->port[FABRIC], RTE_ETH_EVENT_INTR_RMV,
				      on_device_failure, NULL);
	if (!installed_replace(config, &settings->claims))
		return false;
	sidecar->open = true;
	proxy_restore_tick(settings->interface, installed_claims());
	stats_register_telemetry(sidecar);
	announce(sidecar);
	notify_systemd("READY", "1");
	health_tick(sidecar);
	return true;
}

/* The claims stay installed meanwhile, or the kernel would reset their TCP connections. */
static void reopen_peer(struct sidecar *sidecar)
{
	struct port_config *config = &sidecar->config;

	if (!sidecar->peer_missing)
		warnx("the peer is gone: opening it again");
	threads_stop();
	for (uint16_t queue = 0; queue < config->queues; queue++)
		neighbours_flush(config->workers[queue], PEER);
	sidecar->peer_missing = !ports_reopen_peer(sidecar->settings, config);
}

/* Returns false if the sidecar cannot go on. What else fails is tried again at the next tick. */
static bool repair_peer(struct sidecar *sidecar)
{
	const struct settings *settings = sidecar->settings;
	struct port_config *config = &sidecar->config;
	const bool lost =
		ports_peer_is_lost(settings, config) || container_lost_interface(settings);
	bool ready;

	if (lost)
		reopen_peer(sidecar);
	if (lost && !sidecar->peer_missing && !threads_start(config))
		return false;
	ready = !sidecar->peer_missing && container_set_up(settings, config->mtu[PEER]);
	snprintf(sidecar->peer_error, sizeof(sidecar->peer_error), "%s", ready ? "" : last_error());
	if (lost && !sidecar->peer_missing)
		warnx("the peer is back");
	return true;
}

static bool tick(struct sidecar *sidecar)
{
	if (device_failed)
		return set_error(
			"%s is gone or has failed over, or its NIC has failed: start again "
			"once it is back",
			sidecar->settings->interface);
	control_tick();
	kernel_ports_tick(installed_claims());
	proxy_restore_tick(sidecar->settings->interface, installed_claims());
	if (!repair_peer(sidecar))
		return false;
	health_tick(sidecar);
	return true;
}

/* Returns true if the signal asks the sidecar to end. */
static bool take_signal(struct sidecar *sidecar, int fd)
{
	struct signalfd_siginfo signal = {0};

	if (read(fd, &signal, sizeof(signal)) != sizeof(signal) || signal.ssi_signo != SIGHUP)
		return true;
	requests_reload(sidecar);
	return false;
}

static bool serve(struct sidecar *sidecar, struct pollfd sources[SOURCES])
{
	bool ok = true, ending = false;
	uint64_t seconds;

	while (ok && !ending) {
		if (poll(sources, SOURCES, -1) < 0)
			continue;
		pthread_mutex_lock(&sidecar->lock);
		if (sources[SIGNALS].revents != 0)
			ending = take_signal(sidecar, sources[SIGNALS].fd);
		if (sources[CLIENTS].revents != 0)
			control_serve(sources[CLIENTS].fd, requests_handle, sidecar);
		if (sources[PORT_RANGE].revents != 0)
			kernel_ports_tick(installed_claims());
		if (sources[CLOCK].revents != 0 &&
		    read(sources[CLOCK].fd, &seconds, sizeof(seconds)) > 0)
			ok = tick(sidecar);
		pthread_mutex_unlock(&sidecar->lock);
	}
	return ok;
}

static void stop(struct sidecar *sidecar)
{
	pthread_mutex_lock(&sidecar->lock);
	sidecar->open = false;
	pthread_mutex_unlock(&sidecar->lock);
	kernel_ports_close();
	installed_remove_all(&sidecar->config);
	if (!sidecar->config.dry_run)
		container_tear_down(sidecar->settings);
	threads_stop();
	workers_destroy(&sidecar->config);
	ports_close(&sidecar->config);
	/*
	 * A memif server leaves its listener registered with the interrupt thread, in EAL's memory.
	 * rte_eal_cleanup() wakes that thread and unmaps the memory, which crashes the process.
	 */
	if (!sidecar->config.peer_is_memif)
		rte_eal_cleanup();
}

bool sidecar_dry_run(struct settings *settings)
{
	static struct sidecar sidecar = {.lock = PTHREAD_MUTEX_INITIALIZER};
	bool ok;

	sidecar.settings = settings;
	ok = prepare(&sidecar, true) && installed_replace(&sidecar.config, &settings->claims);
	stop(&sidecar);
	return ok;
}

int sidecar_run(struct settings *settings, settings_reader *read_settings)
{
	static struct sidecar sidecar = {.lock = PTHREAD_MUTEX_INITIALIZER};
	struct pollfd sources[SOURCES] = {
		[SIGNALS] = {catch_signals(), POLLIN},
		[CLIENTS] = {control_listen(settings->interface), POLLIN},
		[PORT_RANGE] = {kernel_ports_watch(), POLLIN},
	};
	struct qpmd_identity identity = {0};
	bool ok;

	sidecar.settings = settings;
	sidecar.read_settings = read_settings;
	exit_unless(sources[CLIENTS].fd >= 0);
	exit_unless(qpmd_find_device(settings->interface, &identity) == 0 ||
		    set_error("%s", qpmd_last_error()));
	exit_unless(container_check(settings) && eal_start(settings, ports_memory(settings)));
	ok = start(&sidecar);
	sources[CLOCK] = (struct pollfd){start_clock(), POLLIN};
	ok = ok && serve(&sidecar, sources);
	if (!ok)
		warnx("%s", last_error());
	notify_systemd("STOPPING", "1");
	stop(&sidecar);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
