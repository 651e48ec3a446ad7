/* SPDX-License-Identifier: BSD-3-Clause */
#include "eal.h"

#include <err.h>
#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include "ipoib/error.h"
#include "ports.h"

enum {
	MAX_DEFAULTS = 16
};

struct eal_args {
	char *words[MAX_EAL_WORDS + MAX_DEFAULTS];
	int count;
	char lcores[32], memory[32], prefix[64];
};

static void add(struct eal_args *args, const char *word)
{
	args->words[args->count++] = (char *)word;
}

/* Whether the user gave an option that begins with one of these. */
#define GIVEN(settings, ...) given(settings, (const char *const[]){__VA_ARGS__, NULL})

static bool given(const struct settings *settings, const char *const *options)
{
	for (; *options != NULL; options++)
		for (unsigned int i = 0; i < settings->eal_count; i++)
			if (strncmp(settings->eal[i], *options, strlen(*options)) == 0)
				return true;
	return false;
}

/* From DPDK 25.11 on, EAL refuses an option that is given twice. */
static void add_unless_given(struct eal_args *args, const struct settings *settings,
			     const char *word)
{
	char option[32];

	snprintf(option, sizeof(option), "%.*s", (int)strcspn(word, "="), word);
	if (!GIVEN(settings, option))
		add(args, word);
}

/* Whether this process can really have that much in hugepages; a container's limit may be 0. */
static bool hugepages_suffice(size_t bytes)
{
	void *trial;
	bool enough;

	bytes = RTE_ALIGN_CEIL(bytes, (size_t)RTE_PGSIZE_2M);
	trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		     -1, 0);
	if (trial == MAP_FAILED)
		return false;
	/* A cgroup's limit applies only once a page is touched. Old kernels return EINVAL. */
	enough = madvise(trial, bytes, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
	/* Only whole pages can be unmapped, and the default hugepage size may be 1 GiB. */
	if (munmap(trial, bytes) != 0)
		munmap(trial, RTE_ALIGN_CEIL(bytes, (size_t)RTE_PGSIZE_1G));
	return enough;
}

static void add_memory(struct eal_args *args, const struct settings *settings, size_t bytes)
{
	const bool placed = GIVEN(settings, "--huge-", "--socket-mem", "--numa-mem", "--legacy-mem",
				  "--in-memory");

	if (GIVEN(settings, "--no-huge") || (!placed && !hugepages_suffice(bytes))) {
		snprintf(args->memory, sizeof(args->memory), "-m%zu", bytes >> 20);
		if (!GIVEN(settings, "-m", "--memory-size"))
			add(args, args->memory);
		add_unless_given(args, settings, "--no-huge");
		add_unless_given(args, settings, "--no-shconf");
	} else if (!GIVEN(settings, "--huge-", "--legacy-mem")) {
		add_unless_given(args, settings, "--in-memory");
	}
}

/* By default EAL would probe every ConnectX with net_mlx5. */
static void add_devices(struct eal_args *args, const struct settings *settings)
{
	if (GIVEN(settings, "-a", "--allow", "-b", "--block", "--no-pci"))
		return;
	if (peer_is_pci(settings->peer)) {
		add(args, "-a");
		add(args, settings->peer);
	} else {
		add(args, "--no-pci");
		add_unless_given(args, settings, "--iova-mode=va");
	}
}

static void add_one_lcore(struct eal_args *args)
{
	snprintf(args->lcores, sizeof(args->lcores), "--lcores=0@%d", sched_getcpu());
	add(args, args->lcores);
}

/* Quotes the cause without its prefix ("EAL: " or the program's name) and its full stop. */
static bool set_eal_error(const char *cause)
{
	const char *colon = strstr(cause, ": ");
	const char *text = colon != NULL ? colon + strlen(": ") : cause;
	const size_t length = strlen(text);

	return set_error(
		"cannot start EAL: %.*s; check its options, or give none (`-- --help` lists "
		"them)",
		(int)(length - (length != 0 && text[length - 1] == '.')), text);
}

/*
 * EAL leaves its runtime directory behind. It may hold the telemetry socket of a sidecar that was
 * killed, or the live one of a sidecar in another network namespace, in which case it stays.
 */
static void remove_runtime_dir(void)
{
	const char *directory = rte_eal_get_runtime_dir();
	glob_t sockets = {0};

	if (directory[0] != '/' || chdir(directory) != 0)
		return;
	glob("dpdk_telemetry.v2*", 0, NULL, &sockets);
	for (size_t i = 0; i < sockets.gl_pathc; i++)
		unlink_stale_socket(sockets.gl_pathv[i]);
	globfree(&sockets);
	rmdir(directory);
}

static bool starting;

/* From DPDK 25.11 on, rte_eal_init() exits after some bad options, and does not return. */
static void explain_exit(int status, void *arg __rte_unused)
{
	if (!starting || status == EXIT_SUCCESS)
		return;
	log_capture_streams(false);
	set_eal_error(log_cause(status));
	warnx("%s", last_error());
	_exit(EXIT_FAILURE);
}

/* After a bad option EAL prints its whole usage, which is shown only to those who ask for it. */
static bool start(struct eal_args *args, bool pinned, bool wants_usage)
{
	cpu_set_t allowed;
	int used;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	on_exit(explain_exit, NULL);
	atexit(remove_runtime_dir); /* now, so that it runs after the exit handler of telemetry */
	log_capture();
	log_capture_streams(!wants_usage);
	starting = true;
	used = rte_eal_init(args->count, args->words);
	starting = false;
	log_capture_streams(false);
	log_release();
	if (used < 0)
		return set_eal_error(log_cause(rte_errno));
	if (used + 1 < args->count)
		return set_error(
			"\"%s\" is no EAL option: put the sidecar's own arguments before --",
			args->words[used + 1]);
	/* Unless lcores were named, the scheduler knows best which CPUs are free. */
	if (!pinned)
		rte_thread_set_affinity(&allowed);
	return true;
}

/* The user's options come last, so that they override the defaults. */
bool eal_start(const struct settings *settings, size_t bytes)
{
	const bool pinned = GIVEN(settings, "-l", "-c", "--lcores", "--coremask");
	static struct eal_args args = {{"qpmd-ipoib"}, 1};

	if (!pinned)
		add_one_lcore(&args);
	add_memory(&args, settings, bytes);
	add_devices(&args, settings);
	snprintf(args.prefix, sizeof(args.prefix), "--file-prefix=qpmd-ipoib-%s",
		 settings->interface);
	add_unless_given(&args, settings, args.prefix);
	add(&args, "--log-level=lib.eal:warning");
	add(&args, "--log-level=lib.ethdev:notice");
	add(&args, "--log-level=pmd.net.tap:error");
	add(&args, "--log-level=pmd.net.qpmd:warning");
	for (unsigned int i = 0; i < settings->eal_count; i++)
		add(&args, settings->eal[i]);
	return start(&args, pinned, GIVEN(settings, "-h", "--help"));
}
