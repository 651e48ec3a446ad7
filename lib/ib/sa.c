/* SPDX-License-Identifier: BSD-3-Clause */
/* The client of the subnet administrator: paths and memberships, one at a time, with retries. */
#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "ib/ib.h"

enum {
	TRIES = 4,
	TRY_MS = 250,
	LOOK_US = 100,
	SELECTED_BITS = 0x3f,
	SL_SHIFT = 28,
	FLOW_SHIFT = 8,
	DEFAULT_PKEY = 0x7fff,
	PERMISSIVE_LID = 0xffff
};

/* Which fields of a path record are given: both GIDs, the number of paths, the P_Key. */
enum {
	PATH_BY_GIDS = 0x300c
};

static void note_problem(struct ib *ib)
{
	ib->sa_answers = false;
	rte_strlcpy(ib->sa_problem, qpmd_last_error(), sizeof(ib->sa_problem));
}

void sa_open(struct ib *ib)
{
	if (gsi_create(&ib->carrier, &(struct qpmd_gsi_attr){.depth = TRIES}, &ib->sa) != 0) {
		note_problem(ib);
		return;
	}
	for (enum qpmd_qp_state state = QPMD_QPS_INIT; state <= QPMD_QPS_RTS; state++)
		qpmd_modify_gsi(ib->sa, state);
}

/* The SA is in the default partition. Any table has it, though maybe not first. */
static uint16_t default_pkey_index(struct nic *nic)
{
	uint16_t index, pkey;

	if (subnet_find_pkey(nic, DEFAULT_PKEY, &index, &pkey) == 0)
		return index;
	return 0;
}

static bool await_answer(struct ib *ib, const struct umad_hdr *request)
{
	const uint64_t deadline = rte_get_timer_cycles() + rte_get_timer_hz() * TRY_MS / MS_PER_S;
	const struct umad_hdr *answer = &ib->sa_answer.header;
	struct qpmd_gsi_completion completion;

	while (rte_get_timer_cycles() < deadline &&
	       !__atomic_load_n(&ib->stopping, __ATOMIC_RELAXED)) {
		if (!ib->sa_listening)
			ib->sa_listening = qpmd_gsi_post_recv(ib->sa, 0, ib->sa_answer.bytes) == 0;
		if (qpmd_gsi_poll(ib->sa, &completion, 1) == 0) {
			rte_delay_us_sleep(LOOK_US);
		} else if (completion.received) {
			ib->sa_listening = false;
			if ((uint32_t)rte_be_to_cpu_64(answer->tid) ==
				    rte_be_to_cpu_64(request->tid) &&
			    answer->attr_id == request->attr_id)
				return true;
		}
	}
	return false;
}

/* Sends `record`, and replaces it with the answer's. `-ENOENT` if the SA says no. */
static int transact(struct ib *ib, uint8_t method, uint16_t attribute, uint64_t fields,
		    void *record, size_t size)
{
	const struct umad_sa_packet *answer = (const void *)ib->sa_answer.bytes;
	struct umad_sa_packet request = {
		.mad_hdr = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method,
			    .attr_id = rte_cpu_to_be_16(attribute)},
		.comp_mask = rte_cpu_to_be_64(fields),
	};
	struct qpmd_mad_peer sa = {ib->port.sm_lid, .sl = ib->port.sm_sl};
	int err = -ETIMEDOUT;

	if (ib->sa == NULL)
		return FAIL(ENODEV, "%s", ib->sa_problem);
	sa.pkey_index = default_pkey_index(ib->nic);
	memcpy(request.data, record, size);
	for (int tries = 0; tries < TRIES && err == -ETIMEDOUT; tries++) {
		request.mad_hdr.tid = rte_cpu_to_be_64(++ib->sa_transaction);
		err = sa.lid != 0 ? qpmd_gsi_post_send(ib->sa, 0, &request, &sa)
				  : subnet_not_active(ib->nic);
		if (err == 0 && (!await_answer(ib, &request.mad_hdr) ||
				 answer->mad_hdr.status & RTE_BE16(UMAD_STATUS_BUSY)))
			err = FAIL(ETIMEDOUT,
				   "the subnet administrator at LID %u does not answer: see that "
				   "opensm runs",
				   sa.lid);
	}
	if (err != 0) {
		note_problem(ib);
		return err;
	}
	ib->sa_answers = true;
	if (answer->mad_hdr.status != 0)
		return FAIL(ENOENT,
			    "the subnet administrator refuses with status %#06x: see its log",
			    rte_be_to_cpu_16(answer->mad_hdr.status));
	memcpy(record, answer->data, size);
	return 0;
}

/* 0 if the code stands for none. */
static uint16_t mtu_bytes(uint8_t code)
{
	code &= SELECTED_BITS;
	return code >= IBV_MTU_256 && code <= IBV_MTU_4096 ? 128 << code : 0;
}

/* It counts as no record. */
static int refuse_record(struct ib *ib)
{
	ipoib_count(&ib->link->drops.malformed);
	return FAIL(ENOENT, "the subnet administrator's record makes no sense: see its log");
}

int sa_path(struct ib *ib, const struct qpmd_gid *gid, struct qpmd_path *path)
{
	struct ibv_path_record record = {.reversible_numpath = 1,
					 .pkey = rte_cpu_to_be_16(ib->nic->underlay.pkey)};
	int err;

	memcpy(&record.dgid, gid, sizeof(*gid));
	memcpy(&record.sgid, &ib->port.gid, sizeof(*gid));
	err = transact(ib, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, PATH_BY_GIDS, &record,
		       sizeof(record));
	if (err == 0 && (record.dlid == 0 || rte_be_to_cpu_16(record.dlid) >= FIRST_MULTICAST_LID ||
			 mtu_bytes(record.mtu) == 0))
		err = refuse_record(ib);
	if (err == -ENOENT)
		return FAIL(EHOSTUNREACH,
			    "there is no path to that GID in partition %#06x: see that its port is "
			    "up, and a member",
			    ib->nic->underlay.pkey);
	if (err == 0)
		*path = (struct qpmd_path){
			*gid, rte_be_to_cpu_16(record.dlid), mtu_bytes(record.mtu),
			rte_be_to_cpu_16(record.qosclass_sl) & 0xf, record.rate & SELECTED_BITS};
	return err;
}

int sa_membership(struct ib *ib, enum membership what, const struct qpmd_gid *group,
		  struct address_vector *to, uint16_t *mtu)
{
	static const uint8_t methods[] = {UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_SA_METHOD_DELETE};
	uint64_t fields = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
			  UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
	struct umad_sa_mcmember_record record = {.pkey = rte_cpu_to_be_16(ib->nic->underlay.pkey),
						 .scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER};
	struct address_vector broadcast;
	uint32_t flow;
	uint8_t sl, hops;
	int err;

	memcpy(record.mgid, group, sizeof(*group));
	memcpy(record.portgid, &ib->port.gid, sizeof(*group));
	if (what == MEMBERSHIP_JOIN &&
	    memcmp(group, &ib->nic->underlay.broadcast, sizeof(*group)) != 0 &&
	    ipoib_find_group(ib->link, NULL, &broadcast)) {
		fields |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
			  UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |
			  UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU;
		record.qkey = broadcast.qkey;
		record.tclass = broadcast.traffic_class;
		record.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY,
							  rte_log2_u32(ib->group_mtu / 128));
		/* Not by rdma-core's helper, which overflows an int from service level 8 on. */
		record.sl_flow_hop = rte_cpu_to_be_32(
			(uint32_t)broadcast.rate_sl << SL_SHIFT |
			rte_be_to_cpu_32(broadcast.route & ~RTE_BE32(AV_HAS_GRH)) << FLOW_SHIFT);
	}
	err = transact(ib, methods[what], UMAD_SA_ATTR_MCMEMBER_REC, fields, &record,
		       sizeof(record));
	if (err != 0 || what == MEMBERSHIP_LEAVE)
		return err;
	if (rte_be_to_cpu_16(record.mlid) < FIRST_MULTICAST_LID || record.mlid == PERMISSIVE_LID ||
	    mtu_bytes(record.mtu) == 0)
		return refuse_record(ib);
	umad_sa_mcm_get_sl_flow_hop(record.sl_flow_hop, &sl, &flow, &hops);
	*to = (struct address_vector){record.qkey,
				      .qpn = RTE_BE32(AV_EXTENDED | MULTICAST_QPN),
				      .rate_sl = av_rate_sl(record.rate & SELECTED_BITS, sl),
				      .lid = record.mlid,
				      .traffic_class = record.tclass,
				      .hop_limit = hops,
				      .route = rte_cpu_to_be_32(AV_HAS_GRH | flow)};
	memcpy(to->gid, group, sizeof(*group));
	*mtu = mtu_bytes(record.mtu);
	return 0;
}
