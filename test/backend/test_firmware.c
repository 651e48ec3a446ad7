/* SPDX-License-Identifier: BSD-3-Clause */
/* Cards and hosts that differ from the model, in ways that other drivers' sources allow for. */
#include "backend/command.h"
#include "firmware.h"
#include "prm/queues.h"

enum {
	LIMIT_EXCEEDED = 8
};

static unsigned int seen;

static uint8_t refuse_counter(enum prm_opcode opcode, const uint8_t *in __rte_unused)
{
	return opcode == MLX5_CMD_OP_ALLOC_Q_COUNTER ? LIMIT_EXCEEDED : 0;
}

TEST(a_function_without_queue_counters_works_and_says_so)
{
	uint64_t missed = 1;

	firmware.on_create = refuse_counter;
	device_open(NULL);
	assert_false(qpmd_query_device(device)->flags & QPMD_CAP_MISSED);
	assert_ok(qpmd_start_rxq(new_rxq()));
	assert_ok(qpmd_query_missed(device, &missed));
	assert_int_equal(missed, 0);
}

TEST(an_old_kernel_is_refused_with_a_way_round)
{
	firmware.old_kernel = true;
	assert_int_equal(qpmd_open(SIM_PCI, NULL, &device), -ENOTSUP);
	assert_non_null(strstr(qpmd_last_error(), "use devx=0"));
	device_open(&(struct qpmd_options){.no_devx = true});
}

static uint8_t check_page_size(enum prm_opcode opcode, const uint8_t *in)
{
	if (opcode == MLX5_CMD_OP_CREATE_CQ)
		seen += prm_get(in + create_cq_in_cq_context, cqc_log_page_size) == 4;
	if (opcode == MLX5_CMD_OP_CREATE_RQ)
		seen += prm_get(in + IN_CONTEXT + rqc_wq, wq_log_wq_pg_sz) == 4;
	return 0;
}

TEST(rings_name_the_hosts_page_size)
{
	small_rxq();
	device_open(NULL);
	firmware = (struct firmware){64 << 10, .on_create = check_page_size};
	seen = 0;
	new_rxq();
	assert_int_equal(seen, 2);
}

TEST(vfio_is_refused_where_libmlx5_would_miss_the_doorbells)
{
	const struct qpmd_identity identity = {SIM_PCI, .driver = "vfio-pci"};
	struct nic *nic;

	firmware.page_size = 64 << 10;
	assert_int_equal(nic_open(&identity, &(struct qpmd_options){0}, &nic), -ENOTSUP);
	assert_non_null(strstr(qpmd_last_error(), "4 KiB pages"));
}

static void fix_inline_rule(unsigned int number, uint8_t *page)
{
	if (number == MLX5_CAP_ETHERNET_OFFLOADS)
		page[2] &= ~0x30; /* eth_cap_wqe_inline_mode becomes MLX5_CAP_INLINE_MODE_L2 */
}

static uint8_t note_inline_mode(enum prm_opcode opcode, const uint8_t *in)
{
	if (opcode == MLX5_CMD_OP_CREATE_SQ)
		seen = prm_get(in + IN_CONTEXT, sqc_min_wqe_inline_mode);
	return 0;
}

TEST(an_sq_is_not_told_an_inline_mode_that_is_fixed)
{
	struct qpmd_txq *txq;

	firmware = (struct firmware){.on_create = note_inline_mode, .on_caps = fix_inline_rule};
	device_open(NULL);
	assert_int_equal(qpmd_query_device(device)->min_inline, 18);
	seen = MLX5_INLINE_MODE_L2;
	assert_ok(qpmd_create_txq(device, &(struct qpmd_txq_attr){.descriptors = 64}, &txq));
	assert_int_equal(seen, MLX5_INLINE_MODE_NONE);
}

static void clear_rss_size(unsigned int number, uint8_t *page)
{
	if (number == MLX5_CAP_IPOIB_ENHANCED_OFFLOADS)
		page[2] &= ~0x0f; /* eth_cap_rss_ind_tbl_cap */
}

TEST(ipoib_spreads_whatever_ethernets_table_size_says)
{
	firmware.on_caps = clear_rss_size;
	device_open(NULL);
	assert_int_equal(qpmd_query_device(device)->rss_table_size, QPMD_MAX_RSS_TABLE);
}

TEST(without_devx_the_ttl_is_refused_before_the_kernel_does)
{
	const struct qpmd_match match = {{.ip_version = 4, .ttl = 1},
					 {.ip_version = 1, .ttl = 0xff}};

	device_open(&(struct qpmd_options){.no_devx = true});
	assert_int_equal(qpmd_check_match(device, &match), -ENOTSUP);
}

static char trace[1 << 14];

static void keep_line(const char *line)
{
	const size_t used = strlen(trace);

	snprintf(trace + used, sizeof(trace) - used, "%s\n", line);
}

/* What was traced since the last call holds the text. */
static void assert_traced(const char *text)
{
	if (strstr(trace, text) == NULL)
		fail_msg("expected \"%s\" in \"%s\"", text, trace);
	trace[0] = '\0';
}

static void trace_a_life(bool devx)
{
	struct qpmd_flow *flow;
	struct qpmd_rxq *rxq;

	device_open(&(struct qpmd_options){.no_devx = !devx, .trace = keep_line});
	assert_traced("call (register packet memory): errno 0\n");
	rxq = new_rxq();
	assert_traced(devx ? "command 0x908 (create a work queue): errno 0, status 0, syndrome 0\n"
			   : "call (create a QP): errno 0\n");
	assert_ok(qpmd_start_rxq(rxq));
	assert_traced("'s state): errno 0");
	assert_ok(qpmd_create_flow(device, &(struct qpmd_match){0}, &(struct qpmd_target){rxq},
				   &flow));
	assert_traced("create a flow rule");
	assert_ok(qpmd_destroy_flow(flow));
	assert_traced("destroy a flow rule");
	assert_ok(qpmd_destroy_rxq(rxq));
	assert_traced(devx ? "destroy an object" : "destroy a QP");
	firmware_after(NULL);
	assert_traced("close the device");
}

TEST(the_trace_has_every_step_with_devx_and_without)
{
	trace_a_life(true);
	trace_a_life(false);
	firmware.on_create = refuse_counter;
	device_open(&(struct qpmd_options){.trace = keep_line});
	assert_traced("command 0x771 (allocate a queue counter): errno 121, status 0x8,");
}

static const struct CMUnitTest tests[] = {
	FIRMWARE_TEST(a_function_without_queue_counters_works_and_says_so),
	FIRMWARE_TEST(an_old_kernel_is_refused_with_a_way_round),
	FIRMWARE_TEST(rings_name_the_hosts_page_size),
	FIRMWARE_TEST(vfio_is_refused_where_libmlx5_would_miss_the_doorbells),
	FIRMWARE_TEST(an_sq_is_not_told_an_inline_mode_that_is_fixed),
	FIRMWARE_TEST(ipoib_spreads_whatever_ethernets_table_size_says),
	FIRMWARE_TEST(without_devx_the_ttl_is_refused_before_the_kernel_does),
	FIRMWARE_TEST(the_trace_has_every_step_with_devx_and_without),
};
const struct suite firmware_suite = {tests, RTE_DIM(tests)};
