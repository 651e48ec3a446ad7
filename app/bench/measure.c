/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A runner's timed loop. The model takes a step, a fence drains its stores, and only the bursts lie
 * between two readings of the TSC. Functions named timed_* are those that callgrind counts.
 */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include <qpmd.h>

#include "check.h"
#include "control.h"
#include "sidecar.h"
#include "verbs.h"

#define TIMED __attribute__((noinline, used))

enum {
	MAX_QUEUES = 16,
	EMPTY_POLLS = 32,
	OUTLIER_SHARE = 400
};

struct batch {
	uint16_t count[MAX_QUEUES];
	struct rte_mbuf *packets[MAX_QUEUES][MAX_BURST];
};

struct loop {
	uint16_t queues, burst, out_port;
	uint16_t bursts; /* of each queue in one turn */
	uint32_t unsent;
	bool draining; /* no more frames are to arrive */
	/* In place of ethdev's calls, unless NULL. */
	qpmd_burst_fn receive, send;
	void *rxqs[MAX_QUEUES], *txqs[MAX_QUEUES];
};

static __rte_always_inline uint64_t now(void)
{
#ifdef RTE_ARCH_X86
	uint64_t ticks;

	_mm_lfence();
	ticks = rte_rdtsc();
	_mm_lfence();
	return ticks;
#else
	return rte_rdtsc_precise();
#endif
}

static __rte_always_inline void receive(const struct loop *loop, struct batch *batch,
					uint16_t queue)
{
	if (loop->receive != NULL)
		batch->count[queue] =
			loop->receive(loop->rxqs[queue], batch->packets[queue], loop->burst);
	else
		batch->count[queue] =
			rte_eth_rx_burst(0, queue, batch->packets[queue], loop->burst);
}

static __rte_always_inline void transmit(struct loop *loop, struct batch *batch, uint16_t queue)
{
	const uint16_t count = batch->count[queue];

	if (loop->send != NULL)
		loop->unsent += count - loop->send(loop->txqs[queue], batch->packets[queue], count);
	else
		loop->unsent += count - rte_eth_tx_burst(loop->out_port, queue,
							 batch->packets[queue], count);
}

static TIMED void timed_nothing(struct loop *loop __rte_unused, struct batch *batch __rte_unused)
{
	rte_compiler_barrier();
}

static TIMED void timed_receive(struct loop *loop, struct batch *batch)
{
	for (uint16_t queue = 0; queue < loop->queues; queue++)
		receive(loop, batch, queue);
}

static TIMED void timed_send(struct loop *loop, struct batch *batch)
{
	for (uint16_t queue = 0; queue < loop->queues; queue++)
		transmit(loop, batch, queue);
}

static TIMED void timed_forward(struct loop *loop, struct batch *batch)
{
	for (uint16_t queue = 0; queue < loop->queues; queue++) {
		receive(loop, batch, queue);
		transmit(loop, batch, queue);
	}
}

static TIMED void timed_empty_polls(struct loop *loop, struct batch *batch)
{
	for (int i = 0; i < EMPTY_POLLS; i++)
		for (uint16_t queue = 0; queue < loop->queues; queue++)
			receive(loop, batch, queue);
}

/* The ticks that `job` takes on all of a turn's batches, less those of an empty bracket. */
static __rte_always_inline int64_t bracket(void (*job)(struct loop *, struct batch *),
					   struct loop *loop, struct batch *batches)
{
	const struct batch *const end = batches + loop->bursts;
	uint64_t start, middle;

	rte_mb();
	start = now();
	for (struct batch *batch = batches; batch < end; batch++)
		timed_nothing(loop, batch);
	middle = now();
	for (struct batch *batch = batches; batch < end; batch++)
		job(loop, batch);
	return (now() - middle) - (middle - start);
}

struct sample {
	int64_t ticks;
	uint32_t packets;
};

static void step_model(struct bench *bench, const struct loop *loop)
{
	const struct bench_case *workload = &bench->workload;
	const bool receives = case_receives(workload) && !loop->draining;
	const uint32_t waiting = bench->delivered - bench->received,
		       segments = case_segments(workload),
		       wanted = receives ? loop->burst * loop->queues * loop->bursts - waiting : 0;

	bench->delivered += bench->step(wanted * segments) / segments;
	if (workload->features & FLUSHED)
		bench->flush();
}

/* Whether the application has nothing to do between receiving a packet and sending it. */
static bool forwards_untouched(const struct bench *bench)
{
	return bench->workload.work == WORK_FORWARD && !bench->checks &&
	       !(bench->workload.features & (CHECKSUMS | VLAN));
}

/* Does the application's share of the work, and returns the number of packets in the batch. */
static uint32_t work_on(struct bench *bench, const struct loop *loop, struct batch *batch)
{
	const enum work work = bench->workload.work;
	uint32_t packets = 0;

	for (uint16_t queue = 0; queue < loop->queues; queue++) {
		if (work == WORK_SEND)
			traffic_make(bench, batch->packets[queue],
				     batch->count[queue] = loop->burst);
		else if (bench->sidecar_worker != NULL)
			sidecar_process(bench);
		else if (!forwards_untouched(bench) &&
			 (bench->verbs == NULL || work == WORK_RECEIVE))
			traffic_process(bench, batch->packets[queue], batch->count[queue]);
		packets += batch->count[queue];
	}
	return packets;
}

/* Receiving and sending are timed apart where the application works between them. */
static struct sample turn(struct bench *bench, struct loop *loop)
{
	const enum work work = bench->workload.work;
	const bool untouched = forwards_untouched(bench);
	static struct batch batches[BACKLOG_BURSTS];
	struct sample sample = {0};

	step_model(bench, loop);
	if (work == WORK_EMPTY_POLL)
		return (struct sample){bracket(timed_empty_polls, loop, batches),
				       EMPTY_POLLS * loop->queues};
	if (untouched)
		sample.ticks = bracket(timed_forward, loop, batches);
	else if (work != WORK_SEND)
		sample.ticks = bracket(timed_receive, loop, batches);
	for (uint16_t i = 0; i < loop->bursts; i++)
		sample.packets += work_on(bench, loop, &batches[i]);
	if (!untouched && work != WORK_RECEIVE)
		sample.ticks += bracket(timed_send, loop, batches);
	if (work != WORK_SEND)
		bench->received += sample.packets;
	return sample;
}

static int by_ticks(const void *a, const void *b)
{
	const struct sample *first = a, *second = b;

	return (first->ticks > second->ticks) - (first->ticks < second->ticks);
}

/*
 * An interrupt spoils a sample either way, by the bracket that it falls in. A median would also
 * hide the refill that only some bursts do, so just the ends are cut off.
 */
static double trimmed_mean(struct sample *samples, uint32_t count)
{
	const uint32_t cut = count / OUTLIER_SHARE;
	double ticks = 0, packets = 0;

	qsort(samples, count, sizeof(*samples), by_ticks);
	for (uint32_t i = cut; i < count - cut; i++) {
		ticks += samples[i].ticks;
		packets += samples[i].packets;
	}
	return ticks / packets;
}

static void describe(const struct bench *bench, struct slice *slice)
{
	struct rte_eth_burst_mode mode;

	if (bench->verbs != NULL)
		return;

	require(rte_eth_rx_burst_mode_get(0, 0, &mode), "read the burst mode");
	rte_strlcpy(slice->rx_mode, mode.info, sizeof(slice->rx_mode));
	require(rte_eth_tx_burst_mode_get(bench->ports - 1, 0, &mode), "read the burst mode");
	rte_strlcpy(slice->tx_mode, mode.info, sizeof(slice->tx_mode));
	slice->memory = heap_in_use() - bench->pool_memory;
}

/* A packet that the driver dropped or refused would make it look fast. */
static void check_nothing_lost(const struct bench *bench, const struct loop *loop)
{
	struct rte_eth_stats stats = {0};

	if (bench->verbs == NULL)
		require(rte_eth_stats_get(bench->ports - 1, &stats), "read the statistics");
	if (loop->unsent != 0 || stats.oerrors != 0 || stats.ierrors != 0 || stats.rx_nombuf != 0)
		errx(EXIT_FAILURE, "packets were lost or refused");
}

/* ethdev's queue pointers are libqpmd's own, so the native API can be timed on the same port. */
static struct loop loop_of(const struct bench *bench)
{
	const struct bench_case *workload = &bench->workload;
	struct loop loop = {workload->queues, workload->burst, bench->ports - 1,
			    case_bursts(workload)};

	if (bench->sidecar_worker != NULL)
		return (struct loop){1,
				     workload->burst,
				     .bursts = 1,
				     .receive = sidecar_receive,
				     .send = sidecar_send,
				     .rxqs = {bench->sidecar_worker},
				     .txqs = {bench->sidecar_worker}};
	if (bench->verbs != NULL) {
		loop.queues = 1;
		loop.receive = verbs_receive;
		loop.send = verbs_send;
	} else if (workload->features & NATIVE_API && !bench->setting.stock) {
		loop.receive = (qpmd_burst_fn)qpmd_rx_burst;
		loop.send = (qpmd_burst_fn)qpmd_tx_burst;
	}
	for (uint16_t queue = 0; queue < loop.queues; queue++) {
		loop.rxqs[queue] =
			bench->verbs != NULL ? bench->verbs : rte_eth_fp_ops[0].rxq.data[queue];
		loop.txqs[queue] =
			bench->verbs != NULL ? bench->verbs : rte_eth_fp_ops[0].txq.data[queue];
	}
	return loop;
}

static TIMED void measure_slice(struct bench *bench, uint32_t turns, struct slice *slice)
{
	struct loop loop = loop_of(bench);
	struct sample *samples = calloc(turns, sizeof(*samples));
	struct counts *counts = &slice->counts;

	if (samples == NULL)
		err(EXIT_FAILURE, "cannot keep the samples");
	*slice = (struct slice){0};
	for (int i = 0; i < COUNTERS; i++)
		counts->of[i] = bench_counter(bench, counter_names[i]);
	for (uint32_t i = 0; i < turns; i++) {
		samples[i] = turn(bench, &loop);
		counts->packets += samples[i].packets;
	}
	for (int i = 0; i < COUNTERS; i++)
		counts->of[i] = bench_counter(bench, counter_names[i]) - counts->of[i];
	if (counts->packets == 0)
		errx(EXIT_FAILURE, "no packet arrived");
	slice->ticks = trimmed_mean(samples, turns);
	free(samples);
	check_nothing_lost(bench, &loop);
	describe(bench, slice);
}

static struct tally check_turns(struct bench *bench, uint32_t turns)
{
	struct loop loop = loop_of(bench);

	bench->checks = true;
	for (uint32_t i = 0; i < turns; i++)
		turn(bench, &loop);
	loop.draining = true;
	for (uint32_t i = 0; i < turns && bench->received < bench->delivered; i++)
		turn(bench, &loop);
	step_model(bench, &loop);
	check_nothing_lost(bench, &loop);
	return check_finish(bench->delivered);
}

static void answer(struct bench *bench, const char *job, uint32_t request, FILE *answers)
{
	struct slice slice;
	struct tally tally;
	struct cost cost;

	if (strcmp(job, "control") == 0) {
		control_measure(bench, request, &cost);
		fwrite(&cost, sizeof(cost), 1, answers);
	} else if (strcmp(job, "check") == 0) {
		tally = check_turns(bench, request);
		fwrite(&tally, sizeof(tally), 1, answers);
	} else {
		measure_slice(bench, request, &slice);
		fwrite(&slice, sizeof(slice), 1, answers);
	}
	fflush(answers);
}

int runner_main(const char *job, const struct bench_case *workload, struct setting setting)
{
	struct bench bench = {*workload, setting};
	FILE *answers = fdopen(dup(STDOUT_FILENO), "w");
	uint32_t request;

	dup2(STDERR_FILENO, STDOUT_FILENO); /* DPDK prints there too */
	bench_prepare(&bench);
	if (strcmp(job, "control") != 0)
		bench_open(&bench);
	while (fread(&request, sizeof(request), 1, stdin) == 1)
		answer(&bench, job, request, answers);
	bench_close(&bench);
	return fclose(answers);
}
