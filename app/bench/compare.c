/* SPDX-License-Identifier: BSD-3-Clause */
#include "compare.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner.h"

enum {
	ROUNDS = 21,
	PACKETS_PER_SLICE = 1 << 16,
	MAX_TURNS = 8192,
	CONTENDERS = 5
};

#define STOCK    ",mprq_en=0,sq_db_nc=1"
#define ZIPPED   ",rxq_cqe_comp_en=1"
#define PLAIN    ",rxq_cqe_comp_en=0"
#define POINTERS ",txqs_min_inline=1024"
#define INLINED  ",txqs_min_inline=0,txq_inline_mpw=128"

struct contender {
	struct setting setting;
	char devargs[128];
	struct runner runner;
	struct slice total; /* the modes and the memory, and sums of the counts */
	double ticks[ROUNDS];
};

/* The vector burst returns nothing unless it is asked for four packets. */
static bool stock_has_vectors(const struct bench_case *workload)
{
	return workload->burst >= 4 || workload->work == WORK_SEND;
}

/* The older kind of multi-packet WQE, which net_mlx5 leaves off by default, is not modelled. */
static bool stock_has_multi_packet(const struct bench_case *workload)
{
	return strcmp(workload->profile, "cx4lx") != 0;
}

static void set_stock(struct contender *contender, const struct bench_case *workload,
		      const char *variant)
{
	snprintf(contender->devargs, sizeof(contender->devargs),
		 STOCK ",rx_vec_en=%d,txq_mpw_en=%d%s", stock_has_vectors(workload),
		 stock_has_multi_packet(workload), variant);
	contender->setting = (struct setting){true, contender->devargs};
}

/* qpmd comes first. */
static size_t list_contenders(const struct bench_case *workload, struct contender *list)
{
	const bool plain = workload->features & PLAIN_CQES;
	size_t count = 0;

	list[count++].setting = (struct setting){false, plain ? PLAIN : workload->devargs};
	if (workload->features & IPOIB) {
		list[count++].setting = (struct setting){true, ""};
		return count;
	}
	if (!plain) {
		set_stock(&list[count++], workload, ZIPPED POINTERS);
		set_stock(&list[count++], workload, ZIPPED INLINED);
	}
	if (plain || workload->work != WORK_SEND) {
		set_stock(&list[count++], workload, PLAIN POINTERS);
		set_stock(&list[count++], workload, PLAIN INLINED);
	}
	return count;
}

static uint32_t turns_of(const struct bench_case *workload)
{
	const uint32_t turns = PACKETS_PER_SLICE / (workload->burst * workload->queues);

	return turns < MAX_TURNS ? turns : MAX_TURNS;
}

static void run_round(struct contender *contender, uint32_t turns, int round)
{
	struct slice slice;

	/* The others have had the caches since its last turn. */
	runner_ask(&contender->runner, turns / 4, &slice, sizeof(slice));
	runner_ask(&contender->runner, turns, &slice, sizeof(slice));
	contender->ticks[round] = slice.ticks;
	slice.packets += contender->total.packets;
	slice.pcie_bytes += contender->total.pcie_bytes;
	slice.doorbells += contender->total.doorbells;
	contender->total = slice;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(const struct contender *contender)
{
	return contender->ticks[ROUNDS / 2];
}

static double read_instructions(FILE *profile)
{
	static const char label[] = "totals:";
	double total = 0;
	char line[256];

	while (fgets(line, sizeof(line), profile) != NULL)
		if (strncmp(line, label, sizeof(label) - 1) == 0)
			total = strtod(line + sizeof(label) - 1, NULL);
	if (total == 0)
		errx(EXIT_FAILURE, "callgrind counted nothing: do not strip qpmd-bench, or use "
				   "--no-instructions");
	return total;
}

/* Per packet. Each slice zeroes the count, so the first one only warms up. */
static double count_instructions(const struct bench_case *workload, struct setting setting)
{
	FILE *profile = tmpfile();
	char output[64];
	char *callgrind[] = {"valgrind",
			     "--tool=callgrind",
			     "--collect-atstart=no",
			     "--toggle-collect=timed_*",
			     "--zero-before=measure_slice",
			     output,
			     NULL};
	struct runner runner;
	struct slice slice;
	double total;

	if (profile == NULL)
		err(EXIT_FAILURE, "cannot make a temporary file");
	snprintf(output, sizeof(output), "--callgrind-out-file=/proc/%d/fd/%d", getpid(),
		 fileno(profile));
	runner_start(&runner, "bursts", workload, setting, callgrind);
	for (int i = 0; i < 2; i++)
		runner_ask(&runner, turns_of(workload) / 16, &slice, sizeof(slice));
	runner_finish(&runner);
	total = read_instructions(profile);
	fclose(profile);
	return total / slice.packets;
}

static json_t *to_json(const struct bench_case *workload, const struct contender *contender,
		       bool instructions)
{
	const struct slice *total = &contender->total;
	json_t *result = json_pack(
		"{s:f, s:f, s:f, s:f, s:I, s:s, s:s, s:s}", "ticks", median(contender), "ticks_min",
		contender->ticks[0], "pcie_bytes", (double)total->pcie_bytes / total->packets,
		"doorbells", (double)total->doorbells / total->packets, "memory",
		(json_int_t)total->memory, "rx_mode", total->rx_mode, "tx_mode", total->tx_mode,
		"devargs", contender->setting.devargs + (contender->setting.devargs[0] == ','));

	if (instructions)
		json_object_set_new(result, "instructions",
				    json_real(count_instructions(workload, contender->setting)));
	return result;
}

/* Stock falls back to slower bursts without a word, which would flatter qpmd. */
static void check_modes(const struct bench_case *workload, const struct slice *stock)
{

	if ((strstr(stock->rx_mode, "Vector") == NULL && stock_has_vectors(workload) &&
	     !(workload->features & CHAINS)) ||
	    (strstr(stock->tx_mode, "Enhanced MPW") == NULL && stock_has_multi_packet(workload)))
		errx(EXIT_FAILURE,
		     "%s: net_mlx5 ran as \"%s\" and \"%s\", which are not its best modes",
		     workload->name, stock->rx_mode, stock->tx_mode);
}

static const char *baseline_of(const struct bench_case *workload)
{
	if (workload->claims != 0)
		return "net_qpmd";
	return workload->features & IPOIB ? "libibverbs" : "net_mlx5";
}

json_t *compare_case(const struct bench_case *workload, bool instructions)
{
	struct contender contenders[CONTENDERS] = {0}, *stock = &contenders[1];
	const size_t count = list_contenders(workload, contenders);

	for (size_t i = 0; i < count; i++)
		runner_start(&contenders[i].runner, "bursts", workload, contenders[i].setting,
			     NULL);
	/* None is timed until all have finished starting. */
	for (size_t i = 0; i < count; i++)
		runner_ask(&contenders[i].runner, turns_of(workload), &(struct slice){0},
			   sizeof(struct slice));
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < count; i++)
			run_round(&contenders[i], turns_of(workload), round);
	for (size_t i = 0; i < count; i++) {
		runner_finish(&contenders[i].runner);
		qsort(contenders[i].ticks, ROUNDS, sizeof(double), ascending);
		if (i > 1 && median(&contenders[i]) < median(stock))
			stock = &contenders[i];
	}
	if (!(workload->features & IPOIB))
		check_modes(workload, &stock->total);
	return json_pack("{s:s, s:s, s:b, s:o, s:o}", "case", workload->name, "baseline",
			 baseline_of(workload), "flushed", workload->features & FLUSHED, "stock",
			 to_json(workload, stock, instructions), "qpmd",
			 to_json(workload, &contenders[0], instructions));
}
