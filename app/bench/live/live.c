/* SPDX-License-Identifier: BSD-3-Clause */
#include "live.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/setup.h"
#include "chart.h"
#include "output.h"
#include "search.h"
#include "signals.h"
#include "tune.h"

static json_t *run_once(const struct ports *ports, unsigned int size)
{
	const struct plan *plan = ports->plan;
	struct trial *trial = trial_run(ports, (struct load){size, ports_packet_rate(ports, size),
							     plan->seconds, plan->count});
	json_t *row = results_row(trial);

	trial_free(trial);
	return row;
}

static json_t *run_size(const struct ports *ports, unsigned int size)
{
	const struct plan *plan = ports->plan;

	if (plan->job != JOB_SEARCH) {
		/* Not for a sink, which would count these frames too. */
		if (plan->round_trip && plan->headers.next_hop.version != 0)
			trial_learn(ports, size);
		return run_once(ports, size);
	}
	if (trial_learn(ports, size) || interrupted)
		return search_run(ports, size);
	warnx("no frame of up to %u bytes comes back: a search needs a loop cable, a second port, "
	      "--loopback, or `qpmd-bench reflect` at the address of --to",
	      framing_size(ports->framing, ports_mix(ports, size).longest));
	return NULL;
}

static bool run_sizes(struct plan *plan, const struct ports *ports, json_t *rows)
{
	if (!plan_generates(plan))
		fprintf(stderr, "listening: give the generator --to " RTE_ETHER_ADDR_PRT_FMT "\n",
			RTE_ETHER_ADDR_BYTES(&ports->mac[RX]));
	for (unsigned int i = 0; i < plan->size_count && (i == 0 || !interrupted); i++) {
		json_t *row = run_size(ports, plan->sizes[i]);

		if (row == NULL)
			return false;
		/* Once frames have come back, there is no sink. */
		plan->round_trip |= has_number(row, "latency_max_us");
		json_array_append_new(rows, row);
	}
	return true;
}

/* Appends a row for each number of cores and each size. Returns false after a message. */
static bool run_sweep(struct plan *plan, enum driver driver, json_t *rows)
{
	struct ports ports;
	bool going;

	if (plan->core_count != 0)
		plan_use_cores(plan, plan->cores[0]);
	going = ports_open(&ports, plan, driver) && run_sizes(plan, &ports, rows);
	for (unsigned int i = 1; i < plan->core_count && going && !interrupted; i++) {
		plan_use_cores(plan, plan->cores[i]);
		going = (!plan->queue_per_core || ports_restart(&ports)) &&
			run_sizes(plan, &ports, rows);
	}
	ports_close(&ports);
	return going;
}

static void add_ratios(json_t *row, const json_t *stock)
{
	const bool returned =
		number_at(row, "latency_max_us") != 0 && number_at(stock, "latency_max_us") != 0;
	const char *rate = returned ? "rx_mpps" : "tx_mpps";
	const double ticks = number_at(row, "tx_ticks") + returned * number_at(row, "rx_ticks");
	const double stock_ticks =
		number_at(stock, "tx_ticks") + returned * number_at(stock, "rx_ticks");

	json_object_set_new(row, "mpps_ratio",
			    results_number(number_at(row, rate) / number_at(stock, rate)));
	json_object_set_new(row, "ticks_ratio", results_number(ticks / stock_ticks));
}

static bool run_both(struct plan *plan, json_t *rows)
{
	const bool going = run_sweep(plan, DRIVER_MLX5, rows);
	const size_t stock_rows = json_array_size(rows);

	if (!going || (!interrupted && !run_sweep(plan, DRIVER_QPMD, rows)))
		return false;
	for (size_t i = stock_rows; i < json_array_size(rows); i++)
		add_ratios(json_array_get(rows, i), json_array_get(rows, i - stock_rows));
	return true;
}

static bool run(struct plan *plan, json_t *host, json_t *rows)
{
	if (plan->job == JOB_TUNE)
		return tune_run(plan, host, rows);
	return plan->job == JOB_COMPARE ? run_both(plan, rows)
					: run_sweep(plan, plan->driver, rows);
}

/* Of tune's rows, only the sweep of the cores makes a chart. */
static void draw(const char *path, const json_t *host, const json_t *rows)
{
	json_auto_t *shown = json_array();

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (!json_is_false(json_object_get(json_array_get(rows, i), "in_core_sweep")))
			json_array_append(shown, json_array_get(rows, i));
	if (json_array_size(shown) != 0)
		chart_write(path, host, shown);
}

/* What makes a row a failure, or NULL. */
static const char *fault_in(const struct plan *plan, const json_t *row)
{
	if (plan->job == JOB_TUNE)
		return NULL;
	if (plan->job == JOB_SEARCH)
		return number_at(row, "throughput_mpps") == 0 ? "no trial passed" : NULL;
	if (plan->limits_loss && !plan_tolerates(plan, number_at(row, "loss_percent") / 100))
		return "more frames were lost than --max-loss allows";
	if (!plan_generates(plan))
		return plan->limits_loss && !has_number(row, "lost")
			       ? "no generator's frame arrived"
			       : NULL;
	if (number_at(row, "tx_packets") == 0)
		return plan->rate.amount != 0 ? "no frame was sent: raise --rate or --seconds"
					      : "no frame was sent";
	if (number_at(row, "lost") == number_at(row, "tx_packets"))
		return "every frame was lost: check the cable, --to and --size";
	if (plan->rate.amount != 0 && strcmp(text_at(row, "limit"), "sender") == 0)
		return "the sender fell more than 1% short of --rate: run it on idle cores, give "
		       "it more "
		       "queues, or lower the rate";
	return NULL;
}

/* Says what failed, and returns whether all went well. */
static bool judge(const struct plan *plan, const json_t *rows)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const char *fault = fault_in(plan, json_array_get(rows, i));

		if (fault != NULL) {
			warnx("%s", fault);
			return false;
		}
	}
	return true;
}

bool live_is_meant(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (job_named(argv[i]) < JOB_COMPARE ||
		    strncmp(argv[i], "--device", strlen("--device")) == 0)
			return true;
	return false;
}

int live_main(int argc, char **argv)
{
	json_t *rows = json_array(), *host;
	struct plan plan;
	int results;
	bool well;

	plan_parse(&plan, argc, argv);
	/* EAL and some drivers print, and standard output is for the results alone. */
	results = dup(STDOUT_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	ports_start_eal(&plan);
	signals_catch();
	host = results_host(&plan);
	well = run(&plan, host, rows);
	ports_end_eal();
	fflush(stdout);
	dup2(results, STDOUT_FILENO);
	if (json_array_size(rows) != 0)
		output_print(plan.format, host, rows);
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the results");
	if (plan.chart != NULL)
		draw(plan.chart, host, rows);
	if (interrupted && plan_generates(&plan))
		warnx("interrupted, so %s", json_array_size(rows) != 0
						    ? "the results are incomplete"
						    : "there are no results");
	well = well && json_array_size(rows) != 0 && judge(&plan, rows);
	json_decref(rows);
	json_decref(host);
	return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
