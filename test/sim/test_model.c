/* SPDX-License-Identifier: BSD-3-Clause */
/* What the model does that no run of a third-party driver pins down. */
#include <linux/pci_regs.h>

#include "fixture.h"
#include "model/packet.h"
#include "model/pci.h"

static unsigned session_at(unsigned slot)
{
	const uint8_t *cqe = f.rx_cq.ring[slot];

	assert_int_equal(GET(cqe, cqe, opcode), CQE_RECEIVED);
	return GET(cqe, cqe, format) == CQE_FORMAT_COMPRESSED ? GET(cqe, cqe, byte_cnt) : 1;
}

static void receive_many(unsigned count)
{
	post_buffers(count);
	while (count--)
		receive(9);
}

static void a_session_writes_only_its_title_and_arrays(void **state)
{
	steer_all();
	receive_many(20);
	nic_complete(f.nic);
	assert_int_equal(session_at(0), 20);
	for (unsigned slot = 1; slot < RING; slot++)
		assert_int_equal(GET(mini_cqe, f.rx_cq.ring[slot], byte_cnt),
				 slot == 1 || slot == 8 || slot == 16 ? FRAME_BYTES : UINT32_MAX);
}

static void a_session_ends_with_the_ring(void **state)
{
	steer_all();
	receive_many(RING - 5);
	nic_complete(f.nic);
	store32(f.rx_cq.dbr, RING - 5);
	receive_many(12);
	nic_complete(f.nic);
	assert_int_equal(session_at(RING - 5), 5);
	assert_int_equal(session_at(0), 7);
	assert_int_equal(GET(cqe, f.rx_cq.ring[0], owner), 1);
}

static void a_session_ends_where_a_verdict_differs_or_at_the_cards_limit(void **state)
{
	uint8_t damaged[FRAME_BYTES];

	udp_frame(damaged, 9);
	damaged[FRAME_BYTES - 1] = 1;
	steer_all();
	receive_many(3);
	post_buffers(1);
	nic_receive(f.nic, damaged, sizeof(damaged), 0);
	receive_many(20);
	nic_complete(f.nic);
	assert_int_equal(session_at(0), 3);
	assert_int_equal(session_at(3), 1);
	assert_false(GET(cqe, f.rx_cq.ring[3], l4_ok));
	assert_int_equal(session_at(4), 16);
	assert_int_equal(session_at(20), 4);
}

static uint32_t tag_of(const uint8_t *frame)
{
	unsigned slot = f.rq.posted % RING;

	store32(f.rx_cq.dbr, f.rq.posted);
	post_buffers(1);
	nic_receive(f.nic, frame, FRAME_BYTES, 0);
	nic_complete(f.nic);
	return GET(cqe, f.rx_cq.ring[slot], flow_tag);
}

static void each_of_8000_rules_takes_its_own_port(void **state)
{
	uint8_t match[BYTES(fte_match_param)] = {0}, frame[FRAME_BYTES];

	SET(fte_match_param, match, outer_headers.udp_dport, 0xffff);
	uint32_t group = add_group(f.table, 0, 7999, match);

	steer_all();
	for (unsigned port = 0; port < 8000; port++) {
		SET(fte_match_param, match, outer_headers.udp_dport, port);
		assert_int_equal(add_entry(group, port, match, port + 1), STATUS_OK);
	}
	for (unsigned port = 0; port <= 8000; port++) {
		udp_frame(frame, port);
		assert_int_equal(tag_of(frame), port < 8000 ? port + 1 : 0);
	}
	/* A fragment has no ports, not even port 0. */
	udp_frame(frame, 0);
	frame[20] = 0x20;
	assert_int_equal(tag_of(frame), 0);
}

static void the_lowest_index_wins_whatever_the_order_of_creation(void **state)
{
	uint8_t match[BYTES(fte_match_param)] = {0}, frame[FRAME_BYTES];

	udp_frame(frame, 9);
	add_entry(add_group(f.table, 10, 10, match), 10, match, 10);
	assert_int_equal(tag_of(frame), 10);
	SET(fte_match_param, match, outer_headers.udp_dport, 9);
	add_entry(add_group(f.table, 20, 20, match), 20, match, 20);
	assert_int_equal(tag_of(frame), 10);
	add_entry(add_group(f.table, 5, 5, match), 5, match, 5);
	assert_int_equal(tag_of(frame), 5);
}

static uint32_t hash_of(const uint8_t *frame)
{
	tag_of(frame);
	return GET(cqe, f.rx_cq.ring[(f.rq.posted - 1) % RING], rx_hash_res);
}

static void a_symmetric_tir_hashes_both_directions_alike(void **state)
{
	const size_t last_of_source = 29, last_of_destination = 33, source_port = 34;
	COMMAND(in, modify_tir, MODIFY_TIR);
	uint8_t there[FRAME_BYTES], back[FRAME_BYTES];

	udp_frame(there, 9);
	udp_frame(back, 7);
	store16(back + source_port, 9);
	back[last_of_source] = there[last_of_destination];
	back[last_of_destination] = there[last_of_source];
	steer_all();
	SET(modify_tir_in, in, tirn, f.tir);
	SET(modify_tir_in, in, bitmask.hash, 1);
	SET(modify_tir_in, in, ctx.rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	SET(modify_tir_in, in, ctx.rx_hash_field_selector_outer.l4_prot_type, 1);
	SET(modify_tir_in, in, ctx.rx_hash_field_selector_outer.selected_fields, 0xf);
	memcpy(AT(modify_tir_in, in, ctx.rx_hash_toeplitz_key), "a key that is not symmetric", 28);
	MAKE(in);
	assert_int_not_equal(hash_of(there), hash_of(back));
	SET(modify_tir_in, in, ctx.rx_hash_symmetric, 1);
	MAKE(in);
	assert_int_equal(hash_of(there), hash_of(back));
	assert_int_not_equal(hash_of(there), 0);
}

static void a_send_gains_its_tag_and_checksums(void **state)
{
	const size_t addresses = 2UL * ETH_ALEN, ip_checksum = 24, udp_checksum = 40;
	uint8_t *wqe = post_send(), *ethernet = wqe + BYTES(control_segment);
	uint8_t wanted[FRAME_BYTES + 4];

	memcpy(wanted, f.buffers[0], addresses);
	store32(wanted + addresses, (uint32_t)ETH_P_8021Q << 16 | 202);
	memcpy(wanted + addresses + 4, f.buffers[0] + addresses, FRAME_BYTES - addresses);
	f.buffers[0][ip_checksum]++;
	f.buffers[0][udp_checksum]++;
	SET(ethernet_segment, ethernet, l3_checksum, 1);
	SET(ethernet_segment, ethernet, l4_checksum, 1);
	SET(ethernet_segment, ethernet, insert_vlan, 1);
	SET(ethernet_segment, ethernet, inline_start, 202);
	ring_doorbell(wqe);
	assert_int_equal(g_bytes_get_size(f.sent->pdata[0]), sizeof(wanted));
	assert_memory_equal(g_bytes_get_data(f.sent->pdata[0], NULL), wanted, sizeof(wanted));
}

static void a_remembered_flow_is_forgotten_at_the_next_command(void **state)
{
	static const uint8_t nothing[BYTES(fte_match_param)];
	uint8_t frame[FRAME_BYTES];

	udp_frame(frame, 9);
	steer_all();
	post_buffers(3);
	for (int i = 0; i < 3; i++) {
		if (i == 2)
			add_entry(add_group(f.table, 0, 0, nothing), 0, nothing, 5);
		assert_int_equal(nic_knows_flow(f.nic, 7), i == 1);
		assert_true(nic_receive_flow(f.nic, 7, frame, sizeof(frame), 0));
		nic_complete(f.nic);
	}
	assert_memory_equal(f.rx_cq.ring[0], f.rx_cq.ring[1], OFFSET(cqe, wqe_counter) / 8);
	assert_memory_equal(f.buffers[1], frame, sizeof(frame));
	assert_int_equal(GET(cqe, f.rx_cq.ring[2], flow_tag), 5);
}

static void a_frame_waits_for_a_buffer_only_if_its_source_can(void **state)
{
	uint8_t frame[FRAME_BYTES];

	steer_all();
	udp_frame(frame, 9);
	assert_false(nic_receive(f.nic, frame, sizeof(frame), WAIT_FOR_BUFFER));
	assert_int_equal(f.counters.rx_out_of_buffer + f.counters.received[UNICAST].packets, 0);
	assert_true(nic_receive(f.nic, frame, sizeof(frame), 0));
	assert_int_equal(f.counters.rx_out_of_buffer, 1);
}

static void long_frames_are_counted_and_the_queue_lives(void **state)
{
	uint8_t frame[1519] = {0};

	steer_all();
	post_buffers(2);
	nic_receive(f.nic, frame, 1519, 0);
	assert_int_equal(f.counters.rx_oversize, 1);
	nic_receive(f.nic, frame, 1518, 0);
	nic_receive(f.nic, frame, 42, 0);
	nic_complete(f.nic);
	assert_int_equal(GET(cqe, f.rx_cq.ring[0], syndrome), SYNDROME_LOCAL_LENGTH);
	assert_int_equal(GET(cqe, f.rx_cq.ring[1], byte_cnt), 42);
}

static void a_failed_sq_flushes_until_it_is_reset(void **state)
{
	/* As a real card wrote it, from its vendor syndrome to its WQE opcode. */
	static const uint8_t seen[] = {0x53, 0x04, 0x0a};

	f.faults.tx_error.syndrome = SYNDROME_LOCAL_PROTECTION;
	post_send();
	ring_doorbell(post_send());
	assert_memory_equal(f.tx_cq.ring[0] + 54, seen, sizeof(seen));
	assert_int_equal(GET(cqe, f.tx_cq.ring[1], syndrome), SYNDROME_FLUSHED);
	assert_int_equal(move(OP(MODIFY_SQ), &f.sq, MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RST), 0);
	assert_int_equal(move(OP(MODIFY_SQ), &f.sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY), 0);
	f.sq.posted = 0;
	ring_doorbell(post_send());
	assert_int_equal(GET(cqe, f.tx_cq.ring[2], opcode), CQE_SENT);
	assert_int_equal(f.sent->len, 1);
}

static void a_send_costs_what_crosses_pcie(void **state)
{
	f.counters = (struct nic_counters){0};
	ring_doorbell(post_send());
	assert_int_equal(f.counters.doorbells, 1);
	/* The WQE and the frame are read; the doorbell and the CQE are written. */
	assert_int_equal(f.counters.pcie_reads, 2);
	assert_int_equal(f.counters.pcie_writes, 2);
	assert_int_equal(f.counters.pcie_up_bytes, 24 + 24 + (24 + CQE_BYTES));
	assert_int_equal(f.counters.pcie_down_bytes,
			 (24 + 8) + (20 + WQEBB_BYTES) + (20 + FRAME_BYTES));
	assert_int_equal(f.counters.pcie_bytes, 4 + WQEBB_BYTES + FRAME_BYTES + 8 + CQE_BYTES);
}

static void a_long_transfer_pays_for_each_tlp(void **state)
{
	uint8_t *wqe = post_send();

	SET(control_segment, wqe, completion_mode, COMPLETE_ON_ERROR);
	SET(data_segment, wqe + 2L * DS_BYTES, byte_count, 1025);
	f.counters = (struct nic_counters){0};
	ring_doorbell(wqe);
	assert_int_equal(f.counters.pcie_reads, 1 + 3);
	assert_int_equal(f.counters.pcie_up_bytes, 24 + 3 * 24);
	assert_int_equal(f.counters.pcie_down_bytes, (24 + 8) + (20 + WQEBB_BYTES) + 5 * 20 + 1025);
}

static void receive_wqes_are_read_four_at_a_time(void **state)
{
	steer_all();
	f.counters = (struct nic_counters){0};
	receive_many(8);
	assert_int_equal(f.counters.pcie_reads, 2);
	assert_int_equal(f.counters.pcie_up_bytes, 2 * 24 + 8 * (24 + FRAME_BYTES));
	assert_int_equal(f.counters.pcie_down_bytes, 2 * 20 + 8 * WQEBB_BYTES);
}

static size_t bytes_written(const uint8_t *buffer)
{
	size_t size = BUFFER_BYTES;

	while (size && !buffer[size - 1])
		size--;
	return size;
}

static void end_padding_reaches_the_next_cache_line_within_the_buffer(void **state)
{
	uint8_t wq[BYTES(wq)] = {0}, frame[70];

	memset(frame, 1, sizeof(frame));
	SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
	SET(wq, wq, end_padding_mode, MLX5_WQ_END_PAD_MODE_ALIGN);
	assert_int_equal(replace_rq(wq), STATUS_OK);
	steer_all();
	post_buffers(4);
	SET(data_segment, f.rq.ring[1], address, (uintptr_t)f.buffers[1] + 60);
	SET(data_segment, f.rq.ring[2], byte_count, 100);
	for (int i = 0; i < 4; i++)
		nic_receive(f.nic, frame, i < 3 ? sizeof(frame) : 64, 0);
	assert_int_equal(bytes_written(f.buffers[0]), 128);
	assert_int_equal(bytes_written(f.buffers[1]), 192);
	assert_int_equal(bytes_written(f.buffers[2]), 100);
	assert_int_equal(bytes_written(f.buffers[3]), 64);
	assert_int_equal(f.counters.rx_bytes, 3 * sizeof(frame) + 64);
}

static void an_object_in_use_stays(void **state)
{
	assert_int_equal(destroy(OP(DESTROY_RQ), f.rq.number), STATUS_RESOURCE_BUSY);
	assert_int_equal(destroy(OP(DESTROY_TIR), f.tir), STATUS_OK);
	assert_int_equal(destroy(OP(DESTROY_RQ), f.rq.number), STATUS_OK);
}

static void the_nth_command_fails_and_makes_nothing(void **state)
{
	f.faults.fail_command = 2;
	assert_int_equal(destroy(OP(ALLOC_PD), 0), STATUS_OK);
	assert_int_equal(destroy(OP(ALLOC_PD), 0), STATUS_INTERNAL_ERROR);
	assert_int_equal(destroy(OP(ALLOC_PD), 0), STATUS_OK);
	assert_int_equal(f.live[KIND_PD], 3);
}

static void the_fcs_is_crc32(void **state)
{
	assert_int_equal(frame_fcs((const uint8_t *)"123456789", 9), 0xcbf43926);
}

/* Cut, damaged frames must never lead the parser outside them; the sanitizers would see it. */
static void damaged_frames_are_delivered_whole(void **state)
{
	static const uint16_t types[] = {ETH_P_IP, ETH_P_IPV6, ETH_P_8021Q, ETH_P_8021AD};
	static const uint8_t likely[] = {0, 0x45, 0x4f, 0x60, 6, 17, 43, 44, 60, 0x08, 0x86, 0xdd};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	steer_all();
	for (unsigned i = 0; i < 100000; i++) {
		size_t size = g_rand_int_range(random, ETH_HLEN, 128);
		g_autofree uint8_t *frame = g_malloc(size);

		for (size_t at = 0; at < size; at++)
			frame[at] = likely[g_rand_int_range(random, 0, sizeof(likely))];
		store16(frame + ETH_HLEN - ETH_TLEN, types[i % G_N_ELEMENTS(types)]);
		frame_fill_checksums(FRAMING_ETHERNET, frame, size, true, true);
		store32(f.rx_cq.dbr, i);
		post_buffers(1);
		nic_receive(f.nic, frame, size, 0);
		nic_complete(f.nic);
		size_t stripped = GET(cqe, f.rx_cq.ring[i % RING], vlan_stripped) ? 4 : 0;

		assert_int_equal(GET(cqe, f.rx_cq.ring[i % RING], byte_cnt), size - stripped);
	}
}

static uint32_t read_bar(struct pci *pci, uint32_t offset)
{
	uint8_t word[sizeof(uint32_t)];

	pci_bar_read(pci, offset, word, sizeof(word));
	return load32(word);
}

static void write_bar(struct pci *pci, uint32_t offset, uint32_t value)
{
	pci_bar_write(pci, offset, &(uint32_t){htobe32(value)}, sizeof(value));
}

static bool heart_beats(struct pci *pci)
{
	const uint32_t counter = OFFSET(initial_seg, health_syndrome) / 8;
	static uint64_t now;
	uint32_t before = read_bar(pci, counter);

	nic_set_time(f.nic, now += 1000 * MILLISECOND);
	return read_bar(pci, counter) != before;
}

/* Rings an ENABLE_HCA in the first slot of a queue that lies in the buffers. */
static bool answers(struct pci *pci)
{
	uint8_t *entry = memset(f.buffers[0], 0, BYTES(cmd_queue_entry));

	SET(cmd_queue_entry, entry, type, 7);
	SET(cmd_queue_entry, entry, input_length, BYTES(enable_hca_in));
	SET(cmd_queue_entry, entry, output_length, BYTES(enable_hca_out));
	SET(cmd_queue_entry, entry, ownership, 1);
	SET(command_in, AT(cmd_queue_entry, entry, command_input_inline_data), opcode,
	    OP(ENABLE_HCA));
	write_bar(pci, OFFSET(initial_seg, cmdq_phy_addr_63_32) / 8, (uintptr_t)entry >> 32);
	write_bar(pci, OFFSET(initial_seg, cmdq_phy_addr_31_12) / 8, (uintptr_t)entry);
	write_bar(pci, OFFSET(initial_seg, command_doorbell_vector) / 8, 1);
	pci_work(pci);
	return !GET(cmd_queue_entry, entry, ownership);
}

static void firmware_dies_in_three_ways(void **state)
{
	const uint32_t syndrome = OFFSET(initial_seg, health_buffer.irisc_index) / 8;
	g_autofree struct pci *pci = pci_new(f.nic, NULL, NULL);

	pci_config_write(pci, PCI_COMMAND, &(uint8_t){PCI_COMMAND_MASTER}, 1);
	assert_true(heart_beats(pci) && answers(pci) && !read_bar(pci, syndrome));
	f.faults.health = HEALTH_HUNG;
	assert_true(heart_beats(pci) && !answers(pci) && !read_bar(pci, syndrome));
	f.faults.health = HEALTH_FATAL;
	assert_true(!heart_beats(pci) && !answers(pci) && read_bar(pci, syndrome));
	f.faults.health = HEALTH_REMOVED;
	assert_true(read_bar(pci, 0) == UINT32_MAX && !answers(pci));
}

/* Under VFIO this is a driver's only source. */
static void the_bar_holds_the_firmware_version(void **state)
{
	g_autofree struct pci *pci = pci_new(f.nic, NULL, NULL);

	assert_int_equal(read_bar(pci, 0), 35 << 16 | 22);
}

static void arm_cq(unsigned sequence, uint32_t consumer)
{
	uint8_t doorbell[BYTES(cq_doorbell)] = {0};

	SET(cq_doorbell, doorbell, sequence, sequence);
	SET(cq_doorbell, doorbell, consumer_index, consumer);
	SET(cq_doorbell, doorbell, cqn, f.tx_cq.number);
	nic_uar_write(f.nic, f.uar, UAR_CQ_ARM, doorbell);
}

static void a_cq_raises_one_event_for_each_sequence_number(void **state)
{
	for (unsigned events = 0; events < 6; events++) {
		arm_cq(events - 1, 2 * events);
		ring_doorbell(post_send());
		assert_int_equal(GET(event, f.eq.ring[events], cqn), 0);
		arm_cq(events, 2 * events + 1);
		ring_doorbell(post_send());
		assert_int_equal(GET(event, f.eq.ring[events], cqn), f.tx_cq.number);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON("cx5", a_session_writes_only_its_title_and_arrays),
		ON("cx5", a_session_ends_with_the_ring),
		ON("cx4lx", a_session_ends_where_a_verdict_differs_or_at_the_cards_limit),
		ON("cx5", each_of_8000_rules_takes_its_own_port),
		ON("cx5", the_lowest_index_wins_whatever_the_order_of_creation),
		ON("cx5", a_symmetric_tir_hashes_both_directions_alike),
		ON("cx5", a_send_gains_its_tag_and_checksums),
		ON("cx5", a_remembered_flow_is_forgotten_at_the_next_command),
		ON("cx5", a_frame_waits_for_a_buffer_only_if_its_source_can),
		ON("cx5", long_frames_are_counted_and_the_queue_lives),
		ON("cx5", a_failed_sq_flushes_until_it_is_reset),
		ON("cx5", a_send_costs_what_crosses_pcie),
		ON("cx5", a_long_transfer_pays_for_each_tlp),
		ON("cx5", receive_wqes_are_read_four_at_a_time),
		ON("cx5", end_padding_reaches_the_next_cache_line_within_the_buffer),
		ON("cx5", a_cq_raises_one_event_for_each_sequence_number),
		ON("cx5", an_object_in_use_stays),
		ON("cx5", the_nth_command_fails_and_makes_nothing),
		ON("cx5", the_fcs_is_crc32),
		ON("cx5", damaged_frames_are_delivered_whole),
		ON("cx5", firmware_dies_in_three_ways),
		ON("cx6dx", the_bar_holds_the_firmware_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
