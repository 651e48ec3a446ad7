/* SPDX-License-Identifier: BSD-3-Clause */
#include "control.h"

#include <rte_cycles.h>
#include <rte_flow.h>

#include "port.h"

enum {
	RUNS = 5
};

static void first_packet(struct bench *bench)
{
	struct rte_mbuf *packets[MAX_BURST];
	uint16_t count = 0;

	for (uint32_t tries = 0; count == 0; tries++) {
		require(tries < 1000 ? 0 : -ETIMEDOUT, "receive a packet");
		bench->step(1);
		count = rte_eth_rx_burst(0, tries % bench->workload.queues, packets, MAX_BURST);
	}
	rte_pktmbuf_free_bulk(packets, count);
}

static void probe(struct bench *bench)
{
	bench_open(bench);
	first_packet(bench);
}

static void restart(struct bench *bench)
{
	require(rte_eth_dev_stop(0), "stop the port");
	require(rte_eth_dev_start(0), "start the port");
	first_packet(bench);
}

static void update_table(struct bench *bench)
{
	struct rte_eth_rss_reta_entry64 table[RTE_ETH_RSS_RETA_SIZE_512 / RTE_ETH_RETA_GROUP_SIZE];

	for (unsigned int i = 0; i < RTE_ETH_RSS_RETA_SIZE_512; i++) {
		table[i / RTE_ETH_RETA_GROUP_SIZE].mask = UINT64_MAX;
		table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] =
			i / 2 % bench->workload.queues;
	}
	require(rte_eth_dev_rss_reta_update(0, table, RTE_ETH_RSS_RETA_SIZE_512),
		"update the table");
}

static void add_rules(uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		add_rule(RTE_IPV4(10, 0, 0, 0) + i);
}

static void add_800_rules(struct bench *bench __rte_unused)
{
	add_rules(800);
}

static void add_8000_rules(struct bench *bench __rte_unused)
{
	add_rules(8000);
}

static void add_800_tunnel_rules(struct bench *bench)
{
	for (uint32_t vni = 0; vni < 800; vni++)
		add_tunnel_rule(vni, bench->workload.queues);
}

static void add_800_rss_rules(struct bench *bench __rte_unused)
{
	for (uint16_t port = 0; port < 800; port++)
		add_rss_rule(port, true);
}

static void add_800_ip_rss_rules(struct bench *bench __rte_unused)
{
	for (uint16_t source = 0; source < 800; source++)
		add_rss_rule(source, false);
}

static const struct {
	const char *name;
	void (*run)(struct bench *bench);
} jobs[] = {
	{"probe-to-packet", probe},           {"stop-and-start", restart},
	{"table-update", update_table},       {"800-rules", add_800_rules},
	{"8000-rules", add_8000_rules},       {"800-tunnel-rules", add_800_tunnel_rules},
	{"800-rss-rules", add_800_rss_rules}, {"800-ip-rss-rules", add_800_ip_rss_rules},
};

void control_measure(struct bench *bench, uint32_t job, struct cost *cost)
{
	const uint64_t commands = bench_counter(bench, "commands"), start = rte_get_timer_cycles();

	jobs[job].run(bench);
	cost->milliseconds =
		(double)(rte_get_timer_cycles() - start) * MS_PER_S / rte_get_timer_hz();
	cost->commands = bench_counter(bench, "commands") - commands;
	require(rte_flow_flush(0, NULL), "remove the flow rules");
}

/* Keeps each job's quickest run. */
static void run_jobs(bool stock, struct cost best[RTE_DIM(jobs)], bool first_run)
{
	struct bench_case workload;
	struct runner runner;
	struct cost cost;

	case_named("io-queues4", &workload);
	runner_start(&runner, (struct errand){"control"}, &workload, (struct setting){stock, ""});
	for (uint32_t job = 0; job < RTE_DIM(jobs); job++) {
		runner_ask(&runner, job, &cost, sizeof(cost));
		if (first_run || cost.milliseconds < best[job].milliseconds)
			best[job] = cost;
	}
	runner_finish(&runner);
}

static json_t *to_json(const struct cost *cost)
{
	return json_pack("{s:f, s:I}", "milliseconds", cost->milliseconds, "commands",
			 (json_int_t)cost->commands);
}

json_t *control_compare(void)
{
	struct cost stock[RTE_DIM(jobs)], own[RTE_DIM(jobs)];
	json_t *rows = json_array();

	for (int run = 0; run < RUNS; run++) {
		run_jobs(true, stock, run == 0);
		run_jobs(false, own, run == 0);
	}
	for (size_t job = 0; job < RTE_DIM(jobs); job++)
		json_array_append_new(rows,
				      json_pack("{s:s, s:o, s:o}", "case", jobs[job].name, "stock",
						to_json(&stock[job]), "qpmd", to_json(&own[job])));
	return rows;
}
