/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The GSI QP: asks the subnet administrator for its ClassPortInfo once under each P_Key of the
 * port, back to back, and then for the path to the port itself.
 */
#include <infiniband/umad_sa.h>

#include "example.h"

enum {
	DEPTH = 16
};

static void ask(struct qpmd_gsi *gsi, uint16_t sm_lid, uint16_t pkey_index)
{
	const struct umad_sa_packet request = {{
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = UMAD_METHOD_GET,
		.tid = rte_cpu_to_be_64(pkey_index + 1),
		.attr_id = RTE_BE16(UMAD_ATTR_CLASS_PORT_INFO),
	}};

	check(qpmd_gsi_post_send(gsi, pkey_index, &request,
				 &(struct qpmd_mad_peer){sm_lid, pkey_index}));
}

static void print_completions(const struct example *example, struct qpmd_gsi *gsi)
{
	struct qpmd_gsi_completion done;
	uint16_t pkey;

	for (const uint64_t deadline = example_deadline(example);
	     rte_get_timer_cycles() < deadline;)
		if (qpmd_gsi_poll(gsi, &done, 1) == 1) {
			check(qpmd_query_pkey(example->device, done.peer.pkey_index, &pkey));
			printf("%s LID %u, P_Key %#06x\n",
			       done.received ? "answer from" : "request to", done.peer.lid, pkey);
		}
}

int main(int argc, char **argv)
{
	const struct example example = example_start(argc, argv, NULL);
	static uint8_t answers[DEPTH][QPMD_MAD_SIZE];
	struct qpmd_ipoib_info port;
	struct qpmd_gsi_info info;
	struct qpmd_path path;
	struct qpmd_gsi *gsi;
	uint16_t pkey;

	check(qpmd_query_ipoib(example.device, &port));
	check(qpmd_create_gsi(example.device, &(struct qpmd_gsi_attr){DEPTH}, &gsi));
	for (enum qpmd_qp_state state = QPMD_QPS_INIT; state <= QPMD_QPS_RTS; state++)
		check(qpmd_modify_gsi(gsi, state));
	check(qpmd_query_gsi(gsi, &info));
	for (unsigned int i = 0; i < DEPTH; i++)
		check(qpmd_gsi_post_recv(gsi, i, answers[i]));

	for (uint32_t index = 0; index < DEPTH && index < info.pkey_count; index++) {
		check(qpmd_query_pkey(example.device, index, &pkey));
		if ((pkey & INT16_MAX) != 0)
			ask(gsi, port.sm_lid, index);
	}
	print_completions(&example, gsi);

	check(qpmd_query_path(example.device, &port.gid, &path));
	printf("path to LID %u: MTU %u, SL %u\n", path.lid, path.mtu, path.sl);
	return example_finish(&example);
}
