/* SPDX-License-Identifier: BSD-3-Clause */
/* It is printed on EAL's alarm thread, so that no lcore waits for a terminal. */
#include "progress.h"

#include <inttypes.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_cycles.h>

static struct progress {
	const struct trial *trial;
	bool in_place; /* one line, written over */
	unsigned int shown;
	uint64_t shown_at;
	struct counts all, queues[MAX_QUEUES];
} progress;

static void print_rates(int queue, struct counts *before, double seconds)
{
	const struct counts now = trial_counts(progress.trial, queue);

	for (enum direction direction = TX; direction <= RX; direction++) {
		const struct tally *from = &before->moved[direction], *to = &now.moved[direction];

		fprintf(stderr, "  %s %7.3f Mpps %7.3f Gb/s", direction == TX ? "tx" : "rx",
			(to->packets - from->packets) / seconds / 1e6,
			(tally_bits(to) - tally_bits(from)) / seconds / 1e9);
	}
	fprintf(stderr, "  gaps %" PRIu64,
		now.order.expected - RTE_MIN(now.order.expected, now.order.distinct));
	*before = now;
}

static void show(void *unused)
{
	const struct plan *plan = progress.trial->ports->plan;
	const uint64_t now = rte_rdtsc();
	const double seconds = (double)(now - progress.shown_at) / rte_get_tsc_hz();

	progress.shown_at = now;
	fprintf(stderr, "%s%6u s", progress.in_place ? "\r\033[K" : "", ++progress.shown);
	print_rates(ALL_QUEUES, &progress.all, seconds);
	for (unsigned int queue = 0; plan->per_queue && queue < plan->queues; queue++) {
		fprintf(stderr, "\nqueue %2u", queue);
		print_rates(queue, &progress.queues[queue], seconds);
	}
	if (!progress.in_place)
		fputc('\n', stderr);
	rte_eal_alarm_set(US_PER_S, show, unused);
}

void progress_start(const struct trial *trial)
{
	const struct plan *plan = trial->ports->plan;

	progress = (struct progress){trial, isatty(STDERR_FILENO) && !plan->per_queue,
				     .shown_at = rte_rdtsc()};
	if (!plan->quiet)
		rte_eal_alarm_set(US_PER_S, show, NULL);
}

void progress_stop(void)
{
	rte_eal_alarm_cancel(show, NULL);
	if (progress.in_place && progress.shown != 0)
		fputs("\r\033[K", stderr);
}
