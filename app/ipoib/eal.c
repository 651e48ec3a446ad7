/* SPDX-License-Identifier: BSD-3-Clause */
#include "eal.h"

#include <sched.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include "janitor.h"
#include "ports.h"
#include "problem.h"

enum {
	MAX_DEFAULTS = 16
};

struct command {
	char *words[MAX_EAL_WORDS + MAX_DEFAULTS];
	int count;
	char lcores[32], memory[32], prefix[64];
};

static void add(struct command *command, const char *word)
{
	command->words[command->count++] = (char *)word;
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

bool eal_hugepages_suffice(size_t bytes)
{
	void *trial;
	bool enough;

	bytes = RTE_ALIGN_CEIL(bytes, (size_t)RTE_PGSIZE_2M);
	trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		     -1, 0);
	if (trial == MAP_FAILED)
		return false;
	/* A cgroup's limit only strikes once a page is touched. Old kernels answer EINVAL. */
	enough = madvise(trial, bytes, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
	/* Only whole pages can be unmapped, and the default size may be the larger one. */
	if (munmap(trial, bytes) != 0)
		munmap(trial, RTE_ALIGN_CEIL(bytes, (size_t)RTE_PGSIZE_1G));
	return enough;
}

static void add_memory(struct command *command, const struct settings *settings, size_t bytes)
{
	const bool placed =
		GIVEN(settings, "--huge-", "--socket-mem", "--legacy-mem", "--in-memory");

	if (GIVEN(settings, "--no-huge") || (!placed && !eal_hugepages_suffice(bytes))) {
		snprintf(command->memory, sizeof(command->memory), "-m%zu", bytes >> 20);
		add(command, command->memory);
		add(command, "--no-huge");
		add(command, "--no-shconf");
	} else if (!GIVEN(settings, "--huge-", "--legacy-mem")) {
		add(command, "--in-memory");
	}
}

/* Left to itself EAL would give every ConnectX to net_mlx5. */
static void add_devices(struct command *command, const struct settings *settings)
{
	if (GIVEN(settings, "-a", "--allow", "-b", "--block", "--no-pci"))
		return;
	if (peer_is_pci(settings->peer)) {
		add(command, "-a");
		add(command, settings->peer);
	} else {
		add(command, "--no-pci");
		add(command, "--iova-mode=va");
	}
}

static void add_one_lcore(struct command *command)
{
	snprintf(command->lcores, sizeof(command->lcores), "--lcores=0@%d", sched_getcpu());
	add(command, command->lcores);
}

/* Without the name of its speaker, which is getopt's program or EAL, and without a full stop. */
static bool refuse_start(const char *cause)
{
	const char *colon = strstr(cause, ": ");
	const char *text = colon != NULL ? colon + strlen(": ") : cause;
	const size_t length = strlen(text);

	return refuse("cannot start EAL: %.*s; check its options, or give none (`-- --help` lists "
		      "them)",
		      (int)(length - (length != 0 && text[length - 1] == '.')), text);
}

/* After a bad option EAL prints its whole usage, which is shown only to those who ask for it. */
static bool start(struct command *command, bool pinned, bool wants_usage)
{
	cpu_set_t allowed;
	int used;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	janitor_start();
	log_hold();
	log_hold_streams(!wants_usage);
	used = rte_eal_init(command->count, command->words);
	log_hold_streams(false);
	log_release();
	janitor_assign(rte_eal_get_runtime_dir());
	if (used < 0)
		return refuse_start(log_cause(rte_errno));
	if (used + 1 < command->count)
		return refuse("\"%s\" is no EAL option: put the sidecar's own arguments before --",
			      command->words[used + 1]);
	/* Unless lcores were named, the scheduler knows best which CPUs are free. */
	if (!pinned)
		rte_thread_set_affinity(&allowed);
	return true;
}

/* The user's options come last, where they override. */
bool eal_start(const struct settings *settings, size_t bytes)
{
	const bool pinned = GIVEN(settings, "-l", "-c", "--lcores");
	static struct command command = {{"qpmd-ipoib"}, 1};

	if (!pinned)
		add_one_lcore(&command);
	add_memory(&command, settings, bytes);
	add_devices(&command, settings);
	snprintf(command.prefix, sizeof(command.prefix), "--file-prefix=qpmd-ipoib-%s",
		 settings->interface);
	add(&command, command.prefix);
	add(&command, "--log-level=lib.eal:warning");
	add(&command, "--log-level=lib.ethdev:notice");
	add(&command, "--log-level=pmd.net.tap:error");
	add(&command, "--log-level=pmd.net.qpmd:warning");
	for (unsigned int i = 0; i < settings->eal_count; i++)
		add(&command, settings->eal[i]);
	return start(&command, pinned, GIVEN(settings, "-h", "--help"));
}

bool eal_start_small(void)
{
	static struct command command = {
		{"qpmd-ipoib", "--no-huge", "-m6", "--no-pci", "--no-shconf", "--no-telemetry",
		 "--file-prefix=qpmd-ipoib-check", "--log-level=lib.eal:error"},
		8};

	add_one_lcore(&command);
	return start(&command, false, false);
}
