/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <netinet/in.h>

#include "model/packet.h"

struct fixture f;

static void *map(void *opaque, uint64_t address, size_t size, bool write)
{
	(void)opaque, (void)write;
	assert_in_range(address, (uintptr_t)&f, (uintptr_t)(&f + 1) - size);
	return (void *)(uintptr_t)address;
}

static void interrupt(void *opaque, unsigned vector)
{
	(void)opaque, (void)vector;
	f.interrupts++;
}

static void transmit(void *opaque, const uint8_t *frame, size_t size)
{
	(void)opaque;
	g_ptr_array_add(f.sent, g_bytes_new(frame, size));
}

static void violation(void *opaque, enum violation kind, const char *text)
{
	(void)opaque;
	if (f.violations++)
		return;
	f.violation = kind;
	g_strlcpy(f.complaint, text, sizeof(f.complaint));
}

void expect_violation(enum violation kind, const char *words)
{
	if (f.violations != 1 || f.violation != kind || !strstr(f.complaint, words))
		fail_msg("expected one %s violation about '%s'; got %u, the first %s: %s",
			 violation_name(kind), words, f.violations, violation_name(f.violation),
			 f.complaint);
	f.violations = 0;
}

uint8_t run(const uint8_t *in, size_t size)
{
	return nic_command(f.nic, in, size, f.out, sizeof(f.out));
}

uint32_t make(const uint8_t *in, size_t size)
{
	if (run(in, size))
		fail_msg("%s failed: %s", opcode_name(GET(command_in, in, opcode)), f.complaint);
	return GET(command_out, f.out, number);
}

uint8_t destroy(uint16_t opcode, uint32_t number)
{
	uint8_t in[BYTES(command_in)] = {0};

	SET(command_in, in, opcode, opcode);
	SET(command_in, in, number, number);
	return RUN(in);
}

static uint32_t plain(uint16_t opcode)
{
	assert_int_equal(destroy(opcode, 0), STATUS_OK);
	return GET(command_out, f.out, number);
}

uint8_t move(uint16_t opcode, const struct queue *queue, unsigned from, unsigned to)
{
	COMMAND(in, modify_rq, MODIFY_RQ);

	SET(modify_rq_in, in, opcode, opcode);
	SET(modify_rq_in, in, rqn, queue->number);
	SET(modify_rq_in, in, rq_state, from);
	SET(modify_rq_in, in, ctx.state, to);
	return RUN(in);
}

static void make_nic(const char *profile, bool unkind)
{
	memset(&f, 0, sizeof(f));
	f.sent = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	f.nic = nic_new(
		&(struct nic_config){.profile = profile_named(profile),
				     .unkind = unkind,
				     .host = {NULL, map, interrupt, transmit, violation, NULL},
				     .counters = &f.counters,
				     .faults = &f.faults,
				     .live = f.live});
}

void power_on(const char *profile)
{
	make_nic(profile, false);
}

static void boot(void)
{
	const struct profile *profile = nic_config(f.nic)->profile;
	uint32_t count = profile->boot_pages + profile->init_pages;
	size_t size = BYTES(manage_pages_in) + count * sizeof(uint64_t);
	g_autofree uint8_t *pages = g_malloc0(size);

	plain(OP(ENABLE_HCA));
	SET(manage_pages_in, pages, opcode, OP(MANAGE_PAGES));
	SET(manage_pages_in, pages, op_mod, MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_SUCCESS);
	SET(manage_pages_in, pages, input_num_entries, count);
	make(pages, size);
	plain(OP(INIT_HCA));
}

static void make_key(void)
{
	COMMAND(in, create_mkey, CREATE_MKEY);
	uint8_t *context = AT(create_mkey_in, in, memory_key_mkey_entry);

	SET(mkc, context, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	SET(mkc, context, lw, 1);
	SET(mkc, context, pd, f.pd);
	SET(mkc, context, start_addr, (uintptr_t)f.buffers);
	SET(mkc, context, len, sizeof(f.buffers));
	SET(mkc, context, log_page_size, ADAPTER_PAGE_SHIFT);
	for (size_t page = 0; page < sizeof(f.buffers) / ADAPTER_PAGE; page++)
		store64(AT(create_mkey_in, in, klm_pas_mtt) + page * sizeof(uint64_t),
			(uintptr_t)f.buffers + page * ADAPTER_PAGE);
	f.lkey = MAKE(in) << 8;
}

static void make_eq(void)
{
	COMMAND(in, create_eq, CREATE_EQ);

	SET(create_eq_in, in, eq_context_entry.log_eq_size, LOG_RING);
	SET(create_eq_in, in, eq_context_entry.uar_page, f.uar);
	store64(AT(create_eq_in, in, pas), (uintptr_t)f.eq.ring);
	f.eq.number = MAKE(in);
}

static void make_cq(struct queue *cq)
{
	COMMAND(in, create_cq, CREATE_CQ);
	uint8_t *context = AT(create_cq_in, in, cq_context);

	memset(cq->ring, 0xff, sizeof(cq->ring));
	SET(cqc, context, log_cq_size, LOG_RING);
	SET(cqc, context, cqe_comp_en, 1);
	SET(cqc, context, uar_page, f.uar);
	SET(cqc, context, c_eqn_or_apu_element, f.eq.number);
	SET(cqc, context, dbr_addr, (uintptr_t)cq->dbr);
	store64(AT(create_cq_in, in, pas), (uintptr_t)cq->ring);
	cq->number = MAKE(in);
}

static void describe_wq(uint8_t *wq, const struct queue *queue)
{
	SET(wq, wq, pd, f.pd);
	SET(wq, wq, uar_page, f.uar);
	SET(wq, wq, log_wq_sz, LOG_RING);
	SET(wq, wq, log_wq_stride, __builtin_ctz(WQEBB_BYTES));
	SET(wq, wq, dbr_addr, (uintptr_t)queue->dbr);
	store64(AT(wq, wq, pas), (uintptr_t)queue->ring);
}

static uint8_t make_rq(const uint8_t *wq)
{
	COMMAND(rq, create_rq, CREATE_RQ);
	COMMAND(tir, create_tir, CREATE_TIR);

	SET(create_rq_in, rq, ctx.cqn, f.rx_cq.number);
	SET(create_rq_in, rq, ctx.flush_in_error_en, 1);
	memcpy(AT(create_rq_in, rq, ctx.wq), wq, BYTES(wq));
	describe_wq(AT(create_rq_in, rq, ctx.wq), &f.rq);
	if (RUN(rq))
		return GET(command_out, f.out, status);
	f.rq.number = GET(command_out, f.out, number);
	move(OP(MODIFY_RQ), &f.rq, MLX5_RQC_STATE_RST, MLX5_RQC_STATE_RDY);
	SET(create_tir_in, tir, ctx.inline_rqn, f.rq.number);
	f.tir = MAKE(tir);
	return STATUS_OK;
}

uint8_t replace_rq(const uint8_t *wq)
{
	uint32_t tir = f.tir, rq = f.rq.number;
	uint8_t status = make_rq(wq);

	if (status == STATUS_OK) {
		destroy(OP(DESTROY_TIR), tir);
		destroy(OP(DESTROY_RQ), rq);
	}
	return status;
}

static void make_receive_side(void)
{
	uint8_t wq[BYTES(wq)] = {0};
	COMMAND(table, create_flow_table, CREATE_FLOW_TABLE);
	COMMAND(root, set_flow_table_root, SET_FLOW_TABLE_ROOT);

	make_cq(&f.rx_cq);
	SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
	assert_int_equal(make_rq(wq), STATUS_OK);
	SET(create_flow_table_in, table, flow_table_context.log_size, 16);
	f.table = MAKE(table);
	SET(set_flow_table_root_in, root, table_id, f.table);
	MAKE(root);
}

static void make_send_side(void)
{
	COMMAND(tis, create_tis, CREATE_TIS);
	COMMAND(sq, create_sq, CREATE_SQ);

	make_cq(&f.tx_cq);
	SET(create_tis_in, tis, ctx.transport_domain, f.domain);
	f.tis = MAKE(tis);
	SET(create_sq_in, sq, ctx.cqn, f.tx_cq.number);
	SET(create_sq_in, sq, ctx.flush_in_error_en, 1);
	SET(create_sq_in, sq, ctx.reg_umr, strcmp(nic_config(f.nic)->profile->name, "cx4lx") != 0);
	SET(create_sq_in, sq, ctx.tis_lst_sz, 1);
	SET(create_sq_in, sq, ctx.tis_num_0, f.tis);
	SET(create_sq_in, sq, ctx.wq.wq_type, MLX5_WQ_TYPE_CYCLIC);
	describe_wq(AT(create_sq_in, sq, ctx.wq), &f.sq);
	f.sq.number = MAKE(sq);
	move(OP(MODIFY_SQ), &f.sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
}

static int start_as(const char *profile, bool unkind)
{
	make_nic(profile, unkind);
	boot();
	f.uar = plain(OP(ALLOC_UAR));
	f.pd = plain(OP(ALLOC_PD));
	f.domain = plain(OP(ALLOC_TRANSPORT_DOMAIN));
	make_key();
	make_eq();
	make_receive_side();
	make_send_side();
	return 0;
}

int start(void **profile)
{
	return start_as(*profile, false);
}

int start_unkind(void **profile)
{
	return start_as(*profile, true);
}

int finish(void **state)
{
	(void)state;
	nic_free(f.nic);
	g_ptr_array_unref(f.sent);
	if (f.violations)
		print_error("unexpected violation: %s\n", f.complaint);
	return f.violations;
}

uint32_t add_group(uint32_t table, uint32_t first, uint32_t last, const uint8_t *mask)
{
	COMMAND(in, create_flow_group, CREATE_FLOW_GROUP);

	SET(create_flow_group_in, in, table_id, table);
	SET(create_flow_group_in, in, start_flow_index, first);
	SET(create_flow_group_in, in, end_flow_index, last);
	SET(create_flow_group_in, in, match_criteria_enable, 1);
	memcpy(AT(create_flow_group_in, in, match_criteria), mask, BYTES(fte_match_param));
	return MAKE(in);
}

uint8_t add_entry(uint32_t group, uint32_t index, const uint8_t *value, uint32_t tag)
{
	COMMAND(in, set_fte, SET_FLOW_TABLE_ENTRY);
	uint8_t *context = AT(set_fte_in, in, flow_context);
	uint8_t *destination = AT(flow_context, context, destination);

	SET(set_fte_in, in, table_id, f.table);
	SET(set_fte_in, in, flow_index, index);
	SET(flow_context, context, group_id, group);
	SET(flow_context, context, flow_tag, tag);
	SET(flow_context, context, action, MLX5_FLOW_CONTEXT_ACTION_FWD_DEST);
	SET(flow_context, context, destination_list_size, 1);
	memcpy(AT(flow_context, context, match_value), value, BYTES(fte_match_param));
	SET(dest_format_struct, destination, destination_type, MLX5_IFC_FLOW_DESTINATION_TYPE_TIR);
	SET(dest_format_struct, destination, destination_id, f.tir);
	return RUN(in);
}

/* With the table's last entry. */
void steer_all(void)
{
	static const uint8_t nothing[BYTES(fte_match_param)];

	assert_int_equal(add_entry(add_group(f.table, 0xffff, 0xffff, nothing), 0xffff, nothing, 0),
			 0);
}

static void point_at(uint8_t *segment, const uint8_t *buffer, size_t size)
{
	SET(data_segment, segment, byte_count, size);
	SET(data_segment, segment, lkey, f.lkey);
	SET(data_segment, segment, address, (uintptr_t)buffer);
}

void post_buffers(unsigned count)
{
	for (; count--; f.rq.posted++) {
		uint8_t *wqe = f.rq.ring[f.rq.posted % RING];

		point_at(wqe, f.buffers[f.rq.posted % RING], BUFFER_BYTES);
		SET(data_segment, wqe + DS_BYTES, lkey, TERMINATOR_LKEY);
	}
	store32(f.rq.dbr + DBR_RECEIVE, f.rq.posted);
}

void udp_frame(uint8_t frame[FRAME_BYTES], uint16_t port)
{
	/* clang-format off */
	static const uint8_t model[FRAME_BYTES] = {
		2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x08, 0x00,
		0x45, 0, 0, 46, 0, 0, 0, 0, 64, IPPROTO_UDP, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2,
		0, 7, 0, 0, 0, 26, 0, 0,
	};
	/* clang-format on */
	const size_t destination_port = 36;

	memcpy(frame, model, FRAME_BYTES);
	store16(frame + destination_port, port);
	frame_fill_checksums(FRAMING_ETHERNET, frame, FRAME_BYTES, true, true);
}

void receive(uint16_t port)
{
	uint8_t frame[FRAME_BYTES];

	udp_frame(frame, port);
	assert_true(nic_receive(f.nic, frame, sizeof(frame), 0));
}

uint8_t *post_send(void)
{
	uint8_t *wqe = memset(f.sq.ring[f.sq.posted % RING], 0, WQEBB_BYTES);

	udp_frame(f.buffers[0], 9);
	SET(control_segment, wqe, opcode, WQE_SEND);
	SET(control_segment, wqe, wqe_index, f.sq.posted);
	SET(control_segment, wqe, sqn, f.sq.number);
	SET(control_segment, wqe, ds, 3);
	SET(control_segment, wqe, completion_mode, COMPLETE_ALWAYS);
	point_at(wqe + BYTES(control_segment) + BYTES(ethernet_segment), f.buffers[0], FRAME_BYTES);
	store32(f.sq.dbr + DBR_SEND, ++f.sq.posted);
	return wqe;
}

void ring_doorbell(const uint8_t *wqe)
{
	nic_uar_write(f.nic, f.uar, UAR_SEND, wqe);
	nic_work(f.nic);
	nic_complete(f.nic);
}
