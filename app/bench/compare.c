/* SPDX-License-Identifier: BSD-3-Clause */
#include "compare.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "instructions.h"
#include "tally.h"

enum {
	ROUNDS = 21,
	CHECKED_LAPS = 3, /* of the rings */
	CONTENDERS = 6
};

#define STOCK    ",mprq_en=0,sq_db_nc=1"
#define ZIPPED   ",rxq_cqe_comp_en=1"
#define PLAIN    ",rxq_cqe_comp_en=0"
#define POINTERS ",txqs_min_inline=1024"
#define INLINED  ",txqs_min_inline=0,txq_inline_mpw=128"

#define OWN_INLINED ",tx_inline=128"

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

/* qpmd's defaults come first. */
static size_t list_contenders(const struct bench_case *workload, struct contender *list)
{
	const bool plain = workload->features & PLAIN_CQES;
	const bool sends = workload->work != WORK_RECEIVE && workload->work != WORK_EMPTY_POLL;
	size_t count = 0;

	list[count++].setting = (struct setting){false, plain ? PLAIN : workload->devargs};
	if (workload->features & IPOIB) {
		list[count++].setting = (struct setting){true, ""};
		return count;
	}
	if (!plain) {
		set_stock(&list[count++], workload, ZIPPED POINTERS);
		if (sends)
			set_stock(&list[count++], workload, ZIPPED INLINED);
	}
	if (plain || workload->work != WORK_SEND) {
		set_stock(&list[count++], workload, PLAIN POINTERS);
		if (sends)
			set_stock(&list[count++], workload, PLAIN INLINED);
	}
	if (sends)
		list[count++].setting =
			(struct setting){false, plain ? PLAIN OWN_INLINED : OWN_INLINED};
	return count;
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

static double pcie_bytes(const struct contender *contender)
{
	return (double)contender->total.pcie_bytes / contender->total.packets;
}

static json_t *to_json(const struct bench_case *workload, const struct contender *contender,
		       bool instructions)
{
	const struct slice *total = &contender->total;
	json_t *result = json_pack(
		"{s:f, s:f, s:f, s:f, s:I, s:s, s:s, s:s}", "ticks", median(contender), "ticks_min",
		contender->ticks[0], "pcie_bytes", pcie_bytes(contender), "doorbells",
		(double)total->doorbells / total->packets, "memory", (json_int_t)total->memory,
		"rx_mode", total->rx_mode, "tx_mode", total->tx_mode, "devargs",
		contender->setting.devargs + (contender->setting.devargs[0] == ','));

	if (instructions)
		json_object_update_new(result, instructions_count(workload, contender->setting));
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

/* A fast wrong answer must fail. The baselines that are not ethdev drivers are taken on trust. */
static void check_packets(const struct bench_case *workload, struct setting setting)
{
	const struct scratch capture = scratch_open();
	struct tally given, left;
	struct runner runner;

	runner_start(&runner, (struct errand){"check", .capture = capture.path}, workload, setting);
	runner_ask(&runner, CHECKED_LAPS * workload->ring / workload->burst, &given, sizeof(given));
	runner_finish(&runner);
	left = tally_capture(capture.path, workload);
	fclose(capture.file);
	if (left.frames != given.frames || left.digest != given.digest)
		errx(EXIT_FAILURE,
		     "%s: the %" PRIu64 " frames that left are not the %" PRIu64
		     " that %s was given",
		     workload->name, left.frames, given.frames,
		     setting.stock ? "net_mlx5" : "qpmd");
}

static void time_all(const struct bench_case *workload, struct contender *contenders, size_t count)
{
	const uint32_t turns = case_turns(workload);

	for (size_t i = 0; i < count; i++)
		runner_start(&contenders[i].runner, (struct errand){"bursts"}, workload,
			     contenders[i].setting);
	/* None is timed until all have finished starting. */
	for (size_t i = 0; i < count; i++)
		runner_ask(&contenders[i].runner, turns, &(struct slice){0}, sizeof(struct slice));
	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < count; i++)
			run_round(&contenders[i], turns, round);
	for (size_t i = 0; i < count; i++) {
		runner_finish(&contenders[i].runner);
		qsort(contenders[i].ticks, ROUNDS, sizeof(double), ascending);
	}
}

json_t *compare_case(const struct bench_case *workload, bool instructions)
{
	struct contender contenders[CONTENDERS] = {0}, *own = &contenders[0],
			 *stock = &contenders[1];
	const size_t count = list_contenders(workload, contenders);
	struct contender *last = &contenders[count - 1];

	time_all(workload, contenders, count);
	for (struct contender *other = stock; other <= last; other++)
		if (other->setting.stock && median(other) < median(stock))
			stock = other;
	/* Where stock is quickest inlining, qpmd must inline too to put no more on the bus. */
	if (!last->setting.stock && pcie_bytes(own) > pcie_bytes(stock) &&
	    pcie_bytes(last) < pcie_bytes(own) * 0.99)
		own = last;
	check_packets(workload, own->setting);
	if (!(workload->features & IPOIB)) {
		check_modes(workload, &stock->total);
		check_packets(workload, stock->setting);
	}
	return json_pack("{s:s, s:s, s:b, s:o, s:o, s:o*}", "case", workload->name, "baseline",
			 baseline_of(workload), "flushed", workload->features & FLUSHED, "stock",
			 to_json(workload, stock, instructions), "qpmd",
			 to_json(workload, own, instructions), "defaults",
			 own != contenders ? to_json(workload, contenders, false) : NULL);
}

json_t *compare_functions(const struct bench_case *workload)
{
	struct contender contenders[CONTENDERS] = {0};
	json_t *row;

	list_contenders(workload, contenders);
	row = instructions_count(workload, contenders[0].setting);
	json_object_set_new(row, "case", json_string(workload->name));
	return row;
}
