/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UD and overlay QPs through libibverbs. The same program runs on the shim and under the real
 * kernel, each time with --link ib --loopback, and sends to its own port. With an
 * argument it expects --generate=peers=3 instead.
 */
#include <errno.h>
#include <glib.h>
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#include "model/datagram.h"
#include "model/ifc.h"

enum {
	DEPTH = 8,
	QKEY = 0x1234,
	MESSAGE_BYTES = 33,
	GENERATED_BYTES = 50,
	SERVICE_LEVEL = 3,
	MAX_PIECES = 24
};

/* IPoIB's header, then IPv4 and UDP from port 7 to 192.0.2.1:7000, with no checksums yet. */
static const uint8_t message[MESSAGE_BYTES + 1] =
	"\x08\0\0\0"
	"\x45\0\0\x1d\0\0\0\0\x40\x11\0\0\xc0\0\2\2\xc0\0\2\1"
	"\0\7\x1b\x58\0\x09\0\0!";
static const union ibv_gid group = {.raw = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [15] = 9}};

static struct {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq, *receive_cq;
	GPtrArray *qps;
	uint16_t lid;
	int single_bytes; /* of a message, each in a piece of its own ahead of the rest */
	struct ibv_wc arrival;
	uint8_t buffers[2][GRH_BYTES + GENERATED_BYTES];
} t;

static int open_device(void **state)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_port_attr port;

	t.single_bytes = 0;
	t.context = ibv_open_device(devices[0]);
	ibv_free_device_list(devices);
	t.pd = ibv_alloc_pd(t.context);
	t.mr = ibv_reg_mr(t.pd, t.buffers, sizeof(t.buffers), IBV_ACCESS_LOCAL_WRITE);
	t.send_cq = ibv_create_cq(t.context, DEPTH, NULL, NULL, 0);
	t.receive_cq = ibv_create_cq(t.context, 4 * DEPTH, NULL, NULL, 0);
	t.qps = g_ptr_array_new();
	memcpy(t.buffers[0], message, MESSAGE_BYTES);
	if (ibv_query_port(t.context, 1, &port) || port.state != IBV_PORT_ACTIVE)
		return 1;
	t.lid = port.lid;
	return 0;
}

static int close_device(void **state)
{
	for (unsigned i = 0; i < t.qps->len; i++)
		assert_int_equal(ibv_destroy_qp(t.qps->pdata[i]), 0);
	g_ptr_array_unref(t.qps);
	return ibv_destroy_cq(t.send_cq) || ibv_destroy_cq(t.receive_cq) || ibv_dereg_mr(t.mr) ||
	       ibv_dealloc_pd(t.pd) || ibv_close_device(t.context);
}

static struct ibv_qp *create(unsigned flags, uint32_t underlay)
{
	return ibv_create_qp_ex(
		t.context, &(struct ibv_qp_init_attr_ex){.send_cq = t.send_cq,
							 .recv_cq = t.receive_cq,
							 .cap = {DEPTH, DEPTH, MAX_PIECES, 1, 0},
							 .qp_type = IBV_QPT_UD,
							 .comp_mask = IBV_QP_INIT_ATTR_PD |
								      IBV_QP_INIT_ATTR_CREATE_FLAGS,
							 .pd = t.pd,
							 .create_flags = flags,
							 .source_qpn = underlay});
}

/* Its receive requests carry a bit of their own: 1 for the first QP, 2 for the next. */
static struct ibv_qp *ready_qp(unsigned flags, uint32_t underlay, uint16_t pkey_index)
{
	const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN};
	struct ibv_qp_attr attributes = {.pkey_index = pkey_index, .port_num = 1, .qkey = QKEY};
	struct ibv_sge buffer = {(uintptr_t)t.buffers[1], sizeof(t.buffers[1]), t.mr->lkey};
	struct ibv_recv_wr request = {.wr_id = BIT(t.qps->len), .sg_list = &buffer, .num_sge = 1},
			   *refused;
	struct ibv_qp *qp = create(flags, underlay);

	assert_non_null(qp);
	for (int i = 0; i < 3; i++) {
		attributes.qp_state = IBV_QPS_INIT + i;
		assert_int_equal(
			ibv_modify_qp(qp, &attributes, IBV_QP_STATE | (underlay ? 0 : masks[i])),
			0);
	}
	for (int i = 0; i < DEPTH; i++)
		assert_int_equal(ibv_post_recv(qp, &request, &refused), 0);
	g_ptr_array_add(t.qps, qp);
	return qp;
}

/* Returns the bits of the QPs that the message reached. */
static unsigned reached(struct ibv_qp *from, uint32_t qpn, uint32_t qkey, unsigned flags)
{
	bool multicast = qpn == MULTICAST_QPN;
	struct ibv_ah *address = ibv_create_ah(
		t.pd, &(struct ibv_ah_attr){.grh.dgid = group,
					    .dlid = multicast ? FIRST_MULTICAST_LID + 9 : t.lid,
					    .sl = SERVICE_LEVEL,
					    .is_global = multicast,
					    .port_num = 1});
	struct ibv_sge pieces[MAX_PIECES];
	struct ibv_send_wr request = {.sg_list = pieces,
				      .num_sge = t.single_bytes + 1,
				      .opcode = IBV_WR_SEND,
				      .send_flags = IBV_SEND_SIGNALED | flags,
				      .wr.ud = {address, qpn, qkey}};
	struct ibv_send_wr *refused;
	struct ibv_wc done;
	unsigned qps = 0;

	for (int i = 0; i <= t.single_bytes; i++)
		pieces[i] =
			(struct ibv_sge){(uintptr_t)t.buffers[0] + i,
					 i < t.single_bytes ? 1 : MESSAGE_BYTES - i, t.mr->lkey};
	assert_int_equal(ibv_post_send(from, &request, &refused), 0);
	assert_int_equal(system("qpmd-sim ctl wait"), 0);
	assert_int_equal(ibv_poll_cq(t.send_cq, 1, &done), 1);
	assert_int_equal(done.status, IBV_WC_SUCCESS);
	while (ibv_poll_cq(t.receive_cq, 1, &done)) {
		t.arrival = done;
		qps += done.wr_id;
	}
	ibv_destroy_ah(address);
	return qps;
}

static void a_datagram_says_where_it_came_from(void **state)
{
	struct ibv_qp *from = ready_qp(0, 0, 0), *to = ready_qp(0, 0, 0);

	assert_int_equal(reached(from, to->qp_num, QKEY, 0), 2);
	assert_int_equal(t.arrival.src_qp, from->qp_num);
	assert_int_equal(t.arrival.slid, t.lid);
	assert_int_equal(t.arrival.sl, SERVICE_LEVEL);
	assert_int_equal(t.arrival.byte_len, GRH_BYTES + MESSAGE_BYTES);
	assert_false(t.arrival.wc_flags & IBV_WC_GRH);
	assert_memory_equal(t.buffers[1] + GRH_BYTES, message, MESSAGE_BYTES);
}

static void a_datagram_is_gathered_from_many_pieces(void **state)
{
	struct ibv_qp *from = ready_qp(0, 0, 0), *to = ready_qp(0, 0, 0);

	t.single_bytes = MAX_PIECES - 1;
	assert_int_equal(reached(from, to->qp_num, QKEY, 0), 2);
	assert_memory_equal(t.buffers[1] + GRH_BYTES, message, MESSAGE_BYTES);
}

static void keys_must_match(void **state)
{
	struct ibv_qp *from = ready_qp(0, 0, 1), *same = ready_qp(0, 0, 1),
		      *other = ready_qp(0, 0, 0);

	assert_int_equal(reached(from, same->qp_num, QKEY, 0), 2);
	assert_int_equal(reached(from, same->qp_num, QKEY + 1, 0), 0);
	assert_int_equal(reached(from, other->qp_num, QKEY, 0), 0);
}

static void only_a_blocking_qp_misses_its_own_multicast(void **state)
{
	struct ibv_qp *qps[] = {ready_qp(0, 0, 0),
				ready_qp(IBV_QP_CREATE_BLOCK_SELF_MCAST_LB, 0, 0)};

	for (int i = 0; i < 2; i++)
		assert_int_equal(ibv_attach_mcast(qps[i], &group, FIRST_MULTICAST_LID + 9), 0);
	assert_int_equal(reached(qps[0], MULTICAST_QPN, QKEY, 0), 3);
	assert_int_equal(reached(qps[1], MULTICAST_QPN, QKEY, 0), 1);
	assert_true(t.arrival.wc_flags & IBV_WC_GRH);
	assert_memory_equal(((struct ibv_grh *)t.buffers[1])->dgid.raw, group.raw, GID_BYTES);
	for (int i = 0; i < 2; i++)
		assert_int_equal(ibv_detach_mcast(qps[i], &group, FIRST_MULTICAST_LID + 9), 0);
	assert_int_equal(reached(qps[0], MULTICAST_QPN, QKEY, 0), 0);
}

static uint32_t qpn_of_ib0(void)
{
	const char *sysfs = getenv("SYSFS_PATH");
	g_autofree char *path =
		g_build_filename(sysfs ? sysfs : "/sys", "class/net/ib0/address", NULL);
	g_autofree char *text = NULL;
	uint32_t qpn = 0;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	for (int byte = 1; byte <= 3; byte++)
		qpn = qpn << 8 | strtoul(text + 3L * byte, NULL, 16);
	return qpn;
}

static struct ibv_flow *take_port_7000(struct ibv_qp *qp)
{
	struct {
		struct ibv_flow_attr attributes;
		struct ibv_flow_spec_ipv4 ip;
		struct ibv_flow_spec_tcp_udp udp;
	} rule = {
		{.size = sizeof(rule), .num_of_specs = 2, .port = 1},
		{.type = IBV_FLOW_SPEC_IPV4, .size = sizeof(rule.ip)},
		{IBV_FLOW_SPEC_UDP,
		 sizeof(rule.udp),
		 {.dst_port = htobe16(7000)},
		 {.dst_port = UINT16_MAX}},
	};

	struct ibv_flow *flow = ibv_create_flow(qp, &rule.attributes);

	assert_non_null(flow);
	return flow;
}

static void an_overlay_sends_and_receives_as_ib0(void **state)
{
	uint32_t underlay = qpn_of_ib0();
	struct ibv_qp *qp = ready_qp(IBV_QP_CREATE_SOURCE_QPN, underlay, 0);

	assert_int_equal(reached(qp, underlay, IPOIB_QKEY, 0), 0);
	struct ibv_flow *flow = take_port_7000(qp);

	assert_int_equal(reached(qp, underlay, IPOIB_QKEY, 0), 1);
	assert_false(t.arrival.wc_flags & IBV_WC_IP_CSUM_OK);
	assert_int_equal(reached(qp, underlay, IPOIB_QKEY, IBV_SEND_IP_CSUM), 1);
	assert_true(t.arrival.wc_flags & IBV_WC_IP_CSUM_OK);
	assert_int_equal(t.arrival.src_qp, underlay);
	assert_int_equal(ibv_destroy_flow(flow), 0);
}

static void firmware_can_refuse_an_overlay(void **state)
{
	assert_int_equal(system("qpmd-sim ctl fault refuse-overlay"), 0);
	assert_null(create(IBV_QP_CREATE_SOURCE_QPN, qpn_of_ib0()));
	assert_int_equal(errno, EINVAL);
	assert_int_equal(system("qpmd-sim ctl fault none"), 0);
}

static void three_peers_take_turns(void **state)
{
	struct ibv_flow *flow = take_port_7000(ready_qp(IBV_QP_CREATE_SOURCE_QPN, qpn_of_ib0(), 0));
	struct ibv_wc done[DEPTH];

	for (int i = 0; i < DEPTH; i++) {
		while (!ibv_poll_cq(t.receive_cq, 1, &done[i]))
			g_usleep(1000);
		assert_int_equal(done[i].byte_len, GRH_BYTES + GENERATED_BYTES);
		assert_true(done[i].wc_flags & IBV_WC_IP_CSUM_OK);
		assert_int_equal(done[i].src_qp - done[0].src_qp, i % 3);
		assert_int_equal(done[i].slid - done[0].slid, i % 3);
	}
	assert_int_equal(ibv_destroy_flow(flow), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main(int argc, char **argv)
{
	const struct CMUnitTest generated[] = {TEST(three_peers_take_turns)};
	const struct CMUnitTest tests[] = {
		TEST(a_datagram_says_where_it_came_from),
		TEST(a_datagram_is_gathered_from_many_pieces),
		TEST(keys_must_match),
		TEST(only_a_blocking_qp_misses_its_own_multicast),
		TEST(an_overlay_sends_and_receives_as_ib0),
		TEST(firmware_can_refuse_an_overlay),
	};

	if (argc > 1)
		return cmocka_run_group_tests(generated, NULL, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
