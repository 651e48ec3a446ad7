/* SPDX-License-Identifier: BSD-3-Clause */
/* Each kind of violation, provoked. The guest's tests provoke the kernel's kind. */
#include "fixture.h"

#define DATA(wqe) ((wqe) + BYTES(control_segment) + BYTES(ethernet_segment))

static void expect_send_error(enum syndrome syndrome)
{
	assert_int_equal(GET(cqe, f.tx_cq.ring[0], opcode), CQE_SEND_ERROR);
	assert_int_equal(GET(cqe, f.tx_cq.ring[0], syndrome), syndrome);
	assert_int_equal(f.sent->len, 0);
}

static void unknown_command(void **state)
{
	assert_int_equal(destroy(0x7ee, 0), STATUS_BAD_OPCODE);
	expect_violation(VIOLATION_UNKNOWN_COMMAND, "0x7ee");
}

static void reserved_bit_deep_in_a_context(void **state)
{
	COMMAND(in, create_tis, CREATE_TIS);

	SET(create_tis_in, in, ctx.transport_domain, f.domain);
	SET(create_tis_in, in, ctx.reserved_at_120, 1);
	assert_int_equal(RUN(in), STATUS_BAD_PARAMETER);
	expect_violation(VIOLATION_RESERVED_BIT, "CREATE_TIS: reserved bit 0x227");
	assert_int_equal(f.live[KIND_TIS], 1);
}

static void feature_whose_capability_is_off(void **state)
{
	uint8_t *wqe = post_send();

	SET(control_segment, wqe, opcode, WQE_ENHANCED_MPSW);
	ring_doorbell(wqe);
	expect_violation(VIOLATION_CAPABILITY, "enhanced_multi_pkt_send_wqe");
	expect_send_error(SYNDROME_LOCAL_OPERATION);
}

static void table_beyond_the_cards_limit(void **state)
{
	COMMAND(in, create_rqt, CREATE_RQT);

	SET(create_rqt_in, in, rqt_context.rqt_max_size, 1024);
	assert_int_equal(RUN(in), STATUS_BAD_PARAMETER);
	expect_violation(VIOLATION_CAPABILITY, "rqt_max_size is 1024; the limit is 512");
}

static void value_outside_its_mask(void **state)
{
	uint8_t match[BYTES(fte_match_param)] = {0};
	uint32_t group = add_group(f.table, 0, 0, match);

	SET(fte_match_param, match, outer_headers.udp_dport, 9);
	assert_int_equal(add_entry(group, 0, match, 0), STATUS_BAD_PARAMETER);
	expect_violation(VIOLATION_PARAMETER, "outside the group's mask");
}

static void object_destroyed_twice(void **state)
{
	assert_int_equal(destroy(OP(DESTROY_TIR), f.tir), STATUS_OK);
	assert_int_equal(destroy(OP(DESTROY_TIR), f.tir), STATUS_BAD_RESOURCE);
	expect_violation(VIOLATION_OBJECT, "there is no tir");
}

static void wrong_state_change(void **state)
{
	assert_int_not_equal(move(OP(MODIFY_RQ), &f.rq, MLX5_RQC_STATE_RST, MLX5_RQC_STATE_RDY), 0);
	expect_violation(VIOLATION_STATE, "is in RDY, not RST");
	assert_int_equal(move(OP(MODIFY_RQ), &f.rq, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_ERR), 0);
	assert_int_not_equal(move(OP(MODIFY_RQ), &f.rq, MLX5_RQC_STATE_ERR, MLX5_RQC_STATE_RDY), 0);
	expect_violation(VIOLATION_STATE, "no way from ERR to RDY");
}

static void start_without_firmware_pages(void **state)
{
	assert_int_equal(destroy(OP(ENABLE_HCA), 0), STATUS_OK);
	assert_int_not_equal(destroy(OP(ALLOC_PD), 0), STATUS_OK);
	expect_violation(VIOLATION_STATE, "before INIT_HCA");
	assert_int_not_equal(destroy(OP(INIT_HCA), 0), STATUS_OK);
	expect_violation(VIOLATION_STATE, "has 0 of the");
}

static void send_one_byte_beyond_its_key(void **state)
{
	uint8_t *wqe = post_send();

	SET(data_segment, DATA(wqe), address,
	    (uintptr_t)f.buffers + sizeof(f.buffers) - FRAME_BYTES + 1);
	ring_doorbell(wqe);
	expect_violation(VIOLATION_DMA, "does not cover");
	expect_send_error(SYNDROME_LOCAL_PROTECTION);
}

static void receive_with_a_wrong_key(void **state)
{
	steer_all();
	post_buffers(1);
	SET(data_segment, f.rq.ring[0], lkey, f.lkey + 1);
	receive(9);
	nic_complete(f.nic);
	expect_violation(VIOLATION_DMA, "does not exist");
	assert_int_equal(GET(cqe, f.rx_cq.ring[0], syndrome), SYNDROME_LOCAL_PROTECTION);
	assert_int_equal(f.buffers[0][0], 0);
}

static void cq_overrun(void **state)
{
	for (int i = 0; i < RING; i++)
		ring_doorbell(post_send());
	assert_int_equal(f.violations, 0);
	ring_doorbell(post_send());
	expect_violation(VIOLATION_OVERRUN, "is full");
}

static void more_buffers_than_the_ring_holds(void **state)
{
	steer_all();
	post_buffers(RING + 1);
	receive(9);
	expect_violation(VIOLATION_OVERRUN, "has 64 entries");
}

static void wqe_never_rung(void **state)
{
	post_send();
	nic_work(f.nic);
	assert_int_equal(destroy(OP(DESTROY_SQ), f.sq.number), STATUS_OK);
	expect_violation(VIOLATION_DOORBELL, "never rung");
	assert_int_equal(f.sent->len, 0);
}

static void wqe_of_another_queue(void **state)
{
	uint8_t *first = post_send(), *second = post_send();

	SET(control_segment, first, sqn, f.sq.number + 1);
	ring_doorbell(second);
	expect_violation(VIOLATION_WQE, "names another queue");
	expect_send_error(SYNDROME_LOCAL_OPERATION);
}

static void doorbell_that_differs_from_its_wqe(void **state)
{
	uint8_t doorbell[sizeof(uint64_t)];

	memcpy(doorbell, post_send(), sizeof(doorbell));
	SET(control_segment, doorbell, ds, 1);
	ring_doorbell(doorbell);
	expect_violation(VIOLATION_DOORBELL, "but WQE 0 starts with");
}

static void doorbell_before_its_record(void **state)
{
	const uint8_t *wqe = post_send();

	store32(f.sq.dbr + DBR_SEND, 0);
	ring_doorbell(wqe);
	expect_violation(VIOLATION_DOORBELL, "rung for WQE 0, but its record says 0");
}

static void a_late_doorbell_is_none(void **state)
{
	const uint8_t *first = post_send(), *second = post_send();

	ring_doorbell(first);
	ring_doorbell(second);
	assert_int_equal(f.sent->len, 2);
}

static void change_after_doorbell(const uint8_t *wqe, uint8_t *byte, const char *words)
{
	nic_uar_write(f.nic, f.uar, UAR_SEND, wqe);
	*byte ^= 1;
	while (nic_busy(f.nic)) {
		nic_work(f.nic);
		nic_complete(f.nic);
	}
	expect_violation(VIOLATION_WQE, words);
	expect_send_error(SYNDROME_LOCAL_OPERATION);
}

static void wqe_written_after_its_doorbell(void **state)
{
	uint8_t *wqe = post_send();

	change_after_doorbell(wqe, DATA(wqe) + DS_BYTES - 1, "WQE 0 was written after");
}

static void buffer_written_after_its_doorbell(void **state)
{
	change_after_doorbell(post_send(), &f.buffers[0][FRAME_BYTES - 1], "has a buffer that was");
}

static void receive_wqe_written_after_it_was_posted(void **state)
{
	steer_all();
	post_buffers(1);
	receive(9);
	post_buffers(1);
	nic_work(f.nic);
	SET(data_segment, f.rq.ring[1], address, (uintptr_t)f.buffers[2]);
	receive(9);
	expect_violation(VIOLATION_WQE, "WQE 1 was written after it was posted");
}

/* The umem reaches from `start` in the fixture's buffers to the end of that page. */
static uint32_t make_umem(size_t start, unsigned access)
{
	COMMAND(in, create_umem, CREATE_UMEM);

	SET(create_umem_in, in, umem.num_of_mtt, 1);
	SET(create_umem_in, in, umem.page_offset, start % ADAPTER_PAGE);
	store64(AT(create_umem_in, in, umem.mtt),
		((uintptr_t)f.buffers + start - start % ADAPTER_PAGE) | access);
	return MAKE(in);
}

static uint8_t make_cq(uint32_t umem, unsigned offset, unsigned dbr, unsigned log_page_size)
{
	COMMAND(in, create_cq, CREATE_CQ);
	uint8_t *context = AT(create_cq_in, in, cq_context);

	SET(create_cq_in, in, cq_umem_valid, 1);
	SET(create_cq_in_devx, in, cq_umem_id, umem);
	SET(create_cq_in_devx, in, cq_umem_offset, offset);
	SET(cqc, context, dbr_umem_valid, 1);
	SET(cqc_devx, context, dbr_umem_id, umem);
	SET(cqc, context, dbr_addr, dbr);
	SET(cqc, context, log_page_size, log_page_size);
	SET(cqc, context, uar_page, f.uar);
	SET(cqc, context, c_eqn_or_apu_element, f.eq.number);
	return RUN(in);
}

static void ring_that_is_laid_out_wrongly(void **state)
{
	const unsigned access = MTT_READ | MTT_WRITE, dbr = 2 * CQE_BYTES;
	const size_t odd_page = (uintptr_t)f.buffers & ADAPTER_PAGE ? 0 : ADAPTER_PAGE;
	uint32_t umem = make_umem(odd_page, access);

	assert_int_equal(make_cq(umem, CQE_BYTES, dbr, 0), STATUS_OK);
	assert_int_not_equal(make_cq(umem, CQE_BYTES / 2, dbr, 0), STATUS_OK);
	expect_violation(VIOLATION_PARAMETER, "the ring is not aligned");
	assert_int_not_equal(make_cq(umem, 0, dbr + sizeof(uint32_t), 0), STATUS_OK);
	expect_violation(VIOLATION_PARAMETER, "record is not aligned to 8");
	assert_int_not_equal(make_cq(umem, 0, dbr, 1), STATUS_OK);
	expect_violation(VIOLATION_PARAMETER, "does not start a page of 2^13");
	assert_int_not_equal(make_cq(make_umem(CQE_BYTES, access), 0, dbr, 0), STATUS_OK);
	expect_violation(VIOLATION_PARAMETER, "does not start a page of 2^12");
}

static void writing_to_a_umem_that_forbids_it(void **state)
{
	uint32_t umem = make_umem(0, MTT_READ);
	COMMAND(in, create_mkey, CREATE_MKEY);
	uint8_t *context = AT(create_mkey_in, in, memory_key_mkey_entry);

	assert_int_not_equal(make_cq(umem, 0, CQE_BYTES, 0), STATUS_OK);
	expect_violation(VIOLATION_DMA, "umem does not allow writes");
	SET(create_mkey_in, in, mkey_umem_valid, 1);
	SET(create_mkey_in_devx, in, mkey_umem_id, umem);
	SET(mkc, context, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	SET(mkc, context, pd, f.pd);
	SET(mkc, context, len, ADAPTER_PAGE);
	MAKE(in);
	SET(mkc, context, lw, 1);
	assert_int_not_equal(RUN(in), STATUS_OK);
	expect_violation(VIOLATION_DMA, "its umem does not");
}

static void too_few_inline_bytes(void **state)
{
	ring_doorbell(post_send());
	expect_violation(VIOLATION_INLINE, "inline L2 header");
	expect_send_error(SYNDROME_LOCAL_OPERATION);
}

static void object_left_in_a_user_context(void **state)
{
	COMMAND(uctx, create_uctx, CREATE_UCTX);
	COMMAND(pd, alloc_pd, ALLOC_PD);
	uint32_t uid = MAKE(uctx);

	SET(command_in, pd, uid, uid);
	MAKE(pd);
	destroy(OP(DESTROY_UCTX), uid);
	expect_violation(VIOLATION_LEAK, "1 pd left behind");
}

static void feature_that_only_the_model_lacks(void **state)
{
	COMMAND(in, create_rq, CREATE_RQ);

	SET(create_rq_in, in, ctx.mem_rq_type, MLX5_RQC_MEM_RQ_TYPE_MEMORY_RQ_RMP);
	assert_int_equal(RUN(in), STATUS_BAD_PARAMETER);
	expect_violation(VIOLATION_UNMODELLED, "shared receive queues");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON("cx5", unknown_command),
		ON("cx5", reserved_bit_deep_in_a_context),
		ON("cx4lx", feature_whose_capability_is_off),
		ON("cx4lx", table_beyond_the_cards_limit),
		ON("cx5", value_outside_its_mask),
		ON("cx5", object_destroyed_twice),
		ON("cx5", wrong_state_change),
		ON("cx5", start_without_firmware_pages),
		ON("cx5", send_one_byte_beyond_its_key),
		ON("cx5", receive_with_a_wrong_key),
		ON("cx5", cq_overrun),
		ON("cx5", more_buffers_than_the_ring_holds),
		ON("cx5", wqe_never_rung),
		ON("cx5", wqe_of_another_queue),
		ON("cx5", doorbell_that_differs_from_its_wqe),
		ON("cx5", doorbell_before_its_record),
		ON("cx5", a_late_doorbell_is_none),
		UNKIND(wqe_written_after_its_doorbell),
		UNKIND(buffer_written_after_its_doorbell),
		UNKIND(receive_wqe_written_after_it_was_posted),
		ON("cx5", ring_that_is_laid_out_wrongly),
		ON("cx5", writing_to_a_umem_that_forbids_it),
		ON("cx4lx", too_few_inline_bytes),
		ON("cx5", object_left_in_a_user_context),
		ON("cx5", feature_that_only_the_model_lacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
