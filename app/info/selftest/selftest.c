/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the device, runs the checks in turn, and reports. */
#include "selftest.h"

#include <err.h>
#include <regex.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_random.h>

#include "checks.h"
#include "common/host.h"
#include "info/report.h"
#include "info/report_json.h"

enum {
	MBUFS = 1023,
	BUFFER_SPARE = 64, /* for the link's headers */
	LINK_SECONDS = 10,
	LOOKS_PER_SECOND = 10,
	NAME_WIDTH = 17
};

static const char *const verdict_names[VERDICTS] = {"pass", "FAIL", "n/a", "open", "skip"};

struct run {
	struct loop loop;
	bool loops_back;
	unsigned int counts[VERDICTS];
	const char *section;
	json_t *report; /* NULL if the report is text, which is printed as it goes */
};

/* The library's messages name the device, and some an address. A name may hold one too. */
static void print_anonymous(FILE *to, const struct qpmd_identity *identity, const char *text)
{
	const char *const names[] = {identity->netdev, identity->rdma};
	regmatch_t found;
	regex_t address;

	if (regcomp(&address, "^(([[:xdigit:]]{0,4}:){2,}[[:xdigit:].]+|[0-9]+(\\.[0-9]+){3})",
		    REG_EXTENDED) != 0)
		return;
	while (*text != '\0') {
		size_t hidden = regexec(&address, text, 1, &found, 0) == 0 ? found.rm_eo : 0;

		for (size_t i = 0; i < RTE_DIM(names); i++)
			if (strncmp(text, names[i], strlen(names[i])) == 0)
				hidden = RTE_MAX(hidden, strlen(names[i]));
		fprintf(to, "%.*s", hidden != 0 ? INT_MAX : 1, hidden != 0 ? "<hidden>" : text);
		text += RTE_MAX(hidden, (size_t)1);
	}
	regfree(&address);
}

static void add_result(struct run *run, const struct check *check, enum verdict verdict,
		       const char *detail)
{
	char *anonymous = NULL;
	size_t size;
	FILE *text = open_memstream(&anonymous, &size);

	if (text == NULL)
		err(EXIT_FAILURE, "cannot write the report");
	print_anonymous(text, &run->loop.identity, detail);
	fclose(text);
	json_array_append_new(json_object_get(run->report, "checks"),
			      json_pack("{s:s, s:s, s:s, s:s, s:s?, s:o}", "section", run->section,
					"name", check->name, "verdict", verdict_names[verdict],
					"claim", check->claim, "source", check->source, "detail",
					text_or_null(anonymous)));
	free(anonymous);
}

static void print_result(struct run *run, const struct check *check, enum verdict verdict,
			 const char *detail)
{
	char lines[DETAIL_SIZE];

	run->counts[verdict]++;
	if (run->report != NULL) {
		add_result(run, check, verdict, detail);
		return;
	}
	printf("  %-4s  %-*s  %s", verdict_names[verdict], NAME_WIDTH, check->name, check->claim);
	if (check->source != NULL)
		printf(" (%s)", check->source);
	snprintf(lines, sizeof(lines), "%s", detail);
	for (char *rest, *line = strtok_r(lines, "\n", &rest); line != NULL;
	     line = strtok_r(NULL, "\n", &rest)) {
		printf("\n%*s", NAME_WIDTH + 12, "");
		print_anonymous(stdout, &run->loop.identity, line);
	}
	putchar('\n');
}

static void run_check(struct run *run, const struct check *check)
{
	struct loop *loop = &run->loop;
	const bool opened = loop->at.device != NULL;
	const bool can_run = check->stands_on == NEEDS_NOTHING ||
			     (check->stands_on == NEEDS_DEVICE ? opened : run->loops_back);

	if (opened && (!loop_has(loop, check->needs) || loop->at.flags & check->excludes))
		print_result(run, check, ABSENT, "");
	else if (check->run == NULL)
		print_result(run, check, UNSETTLED, check->settle);
	else if (!can_run)
		print_result(run, check, NOT_RUN, "");
	else
		print_result(run, check, loop_try(loop, check->run, false), loop->detail);
}

static void run_checks(struct run *run, const struct check *checks)
{
	for (; checks->name != NULL; checks++)
		run_check(run, checks);
}

/* Under VFIO nobody else would. Beside the kernel the link is left to its owner. */
static void raise_link(struct loop *loop)
{
	must(loop, qpmd_set_link(loop->at.device, true));
	if (!loop->identity.is_virtual)
		own(loop, OWNED_LINK, loop->at.device);
	for (int look = 0; look < LINK_SECONDS * LOOKS_PER_SECOND && !loop->port.link_up; look++) {
		rte_delay_us_sleep(US_PER_S / LOOKS_PER_SECOND);
		must(loop, qpmd_query_port(loop->at.device, &loop->port));
	}
}

static struct rte_mempool *create_pool(struct loop *loop, const char *name, uint16_t room)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		name, MBUFS, 0, 0, RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY);

	EXPECT(loop, pool != NULL, "no memory for packets");
	return pool;
}

static void check_open(struct loop *loop)
{
	loop->open_error = loop_open(loop, loop->name, NULL);
	must(loop, loop->open_error);
	must(loop, qpmd_query_port(loop->at.device, &loop->port));
	if (!loop->port.link_up && loop_has(loop, QPMD_CAP_VFIO) &&
	    !loop_has(loop, QPMD_CAP_INFINIBAND))
		raise_link(loop);
	loop_listen(loop);
	loop->pool = create_pool(loop, "whole",
				 RTE_MAX(loop->port.mtu + BUFFER_SPARE, RTE_MBUF_DEFAULT_DATAROOM));
	loop->small_pool = create_pool(loop, "small", SMALL_BUFFER);
}

static void print_host(const struct qpmd_identity *identity, const struct card_facts *card)
{
	const struct host host = host_describe();

	printf("Self-test of qpmd %s\n", QPMD_VERSION);
	if (host.modelled)
		puts(HOST_MODEL_NOTICE);
	report_line("CPU", host.cpu);
	report_line("kernel", host.kernel);
	report_line("DPDK", host.dpdk);
	report_line("kernel driver", identity->driver);
	report_card(card);
}

static void print_device(const struct loop *loop)
{
	char link[64];

	report_abilities(qpmd_query_device(loop->at.device));
	snprintf(link, sizeof(link), "%s, %s, %u Mb/s, MTU %u",
		 loop_has(loop, QPMD_CAP_INFINIBAND) ? "InfiniBand" : "Ethernet",
		 loop->port.link_up ? "up" : "down", loop->port.speed_mbps, loop->port.mtu);
	report_line("link", link);
}

static void begin_section(struct run *run, const char *name)
{
	run->section = name;
	if (run->report == NULL)
		printf("\n%s\n", name);
}

static void start(struct run *run)
{
	static const struct check open = {"open", "The device opens"};
	static const struct check loopback = {"loopback",
					      "A frame to the port's own address arrives",
					      check_loopback, .stands_on = NEEDS_DEVICE};
	struct loop *loop = &run->loop;
	const enum verdict verdict = loop_try(loop, check_open, true);

	if (verdict == PASSED && run->report != NULL)
		json_object_update_new(
			json_object_get(run->report, "device"),
			report_json_abilities(qpmd_query_device(loop->at.device), &loop->port));
	else if (verdict == PASSED)
		print_device(loop);
	begin_section(run, "Features");
	print_result(run, &open, verdict, loop->detail);
	run_check(run, &loopback);
	run->loops_back = verdict == PASSED && loop->verdict == PASSED;
}

static void print_totals(const struct run *run)
{
	printf("\n%u passed, %u failed, %u open, %u skipped, %u not applicable\n",
	       run->counts[PASSED], run->counts[FAILED], run->counts[UNSETTLED],
	       run->counts[NOT_RUN], run->counts[ABSENT]);
	if (run->loop.at.device != NULL && !run->loops_back && !run->loop.port.link_up)
		puts("The link is down: bring it up, with a cable, and run this again.");
}

bool selftest(const struct qpmd_identity *identity, bool json)
{
	struct run run = {.loop = {*identity, findings_name(identity), .tag = rte_rand()}};
	const struct card_facts card = card_describe(identity->pci);

	/* What was found before a crash or a hang is then in the file. */
	setlinebuf(stdout);
	if (json)
		run.report = json_pack("{s:o, s:o, s:[]}", "host", report_json_host(), "device",
				       report_json_card(&card), "checks");
	else
		print_host(identity, &card);
	start(&run);
	run_checks(&run, queue_checks);
	run_checks(&run, offload_checks);
	run_checks(&run, steering_checks);
	begin_section(&run, "Assumptions");
	run_checks(&run, assumptions);
	if (json)
		report_json_print(run.report);
	else
		print_totals(&run);
	loop_close(&run.loop);
	return run.counts[FAILED] == 0;
}
