/* SPDX-License-Identifier: BSD-3-Clause */
#include "ipoib/mad/sa.h"

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "ipoib/ipoib.h"

enum {
	WINDOW = 16, /* queries on their way at once; one while the SA is silent */
	FIRST_TRY_MS = 500,
	LONGEST_TRY_MS = 8000,
	SILENCE_MS = 1000,
	PATH_WAIT_MS = 5000,
	POLL_US = 500,
	TRY_BITS = 8, /* of a transaction ID; the kernel refuses an ID that is still in use */
	SELECTED_BITS = 0x3f,
	DEFAULT_PKEY = 0x7fff,
	PERMISSIVE_LID = 0xffff
};

/* Which fields of a path record are given: both GIDs, the number of paths, the P_Key. */
enum {
	PATH_BY_GIDS = 0x300c
};

uint64_t sa_back_off(uint64_t first, unsigned int failures, uint64_t most)
{
	return RTE_MIN(first << RTE_MIN(failures, 16u), most);
}

/* Keeps the last error as the reason why there are no answers. */
static int record_problem(struct sa_client *sa, int err)
{
	sa->answers = false;
	rte_strlcpy(sa->problem, qpmd_last_error(), sizeof(sa->problem));
	return err;
}

static int record_silence(struct ipoib *ipoib)
{
	if (ipoib->port.sm_lid == 0)
		return record_problem(&ipoib->sa, underlay_not_active(&ipoib->underlay));
	return record_problem(&ipoib->sa,
			      FAIL(ETIMEDOUT,
				   "the subnet administrator at LID %u does not answer: see that "
				   "opensm runs",
				   ipoib->port.sm_lid));
}

void sa_open(struct ipoib *ipoib)
{
	struct sa_client *sa = &ipoib->sa;
	const int err = gsi_create(&ipoib->transport, &(struct qpmd_gsi_attr){.depth = 2 * WINDOW},
				   &sa->gsi);

	TAILQ_INIT(&sa->waiting);
	TAILQ_INIT(&sa->sent);
	if (err != 0) {
		record_problem(sa, err);
		return;
	}
	for (enum qpmd_qp_state state = QPMD_QPS_INIT; state <= QPMD_QPS_RTS; state++)
		qpmd_modify_gsi(sa->gsi, state);
	sa_restart(ipoib);
}

void sa_cancel(struct ipoib *ipoib, struct sa_query *query)
{
	if (query->state == QUERY_WAITING)
		TAILQ_REMOVE(&ipoib->sa.waiting, query, link);
	if (query->state == QUERY_SENT) {
		TAILQ_REMOVE(&ipoib->sa.sent, query, link);
		ipoib->sa.sent_count--;
	}
	query->state = QUERY_IDLE;
}

static void enqueue(struct ipoib *ipoib, struct sa_query *query, bool urgent)
{
	sa_cancel(ipoib, query);
	query->state = QUERY_WAITING;
	if (urgent)
		TAILQ_INSERT_HEAD(&ipoib->sa.waiting, query, link);
	else
		TAILQ_INSERT_TAIL(&ipoib->sa.waiting, query, link);
}

void sa_restart(struct ipoib *ipoib)
{
	struct sa_client *sa = &ipoib->sa;
	struct sa_query *query;
	uint16_t pkey;

	/* The SA is in the default partition. Any table has it, though maybe not first. */
	if (underlay_find_best_pkey(&ipoib->underlay, DEFAULT_PKEY, &sa->pkey_index, &pkey) != 0)
		sa->pkey_index = 0;
	while ((query = TAILQ_FIRST(&sa->sent)) != NULL)
		enqueue(ipoib, query, true);
	TAILQ_FOREACH(query, &sa->waiting, link)
		query->tries = 0;
	sa->misses = 0;
}

static void send_query(struct ipoib *ipoib, struct sa_query *query, uint64_t now)
{
	struct sa_client *sa = &ipoib->sa;
	const struct qpmd_mad_peer to = {ipoib->port.sm_lid, sa->pkey_index, ipoib->port.sm_sl};
	struct umad_sa_packet request = {
		.mad_hdr = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
			    query->method, .attr_id = rte_cpu_to_be_16(query->attribute)},
		.comp_mask = rte_cpu_to_be_64(query->fields),
	};
	int err;

	if (query->tries == 0) {
		query->serial = sa->serial += 1 << TRY_BITS;
		query->first_sent = now;
	}
	query->deadline = now + sa_back_off(RTE_MAX(2 * sa->latency, (uint64_t)FIRST_TRY_MS),
					    RTE_MAX(query->tries, sa->misses), LONGEST_TRY_MS);
	request.mad_hdr.tid = rte_cpu_to_be_64(query->serial + query->tries++ % (1 << TRY_BITS));
	memcpy(request.data, &query->record, sizeof(query->record));
	sa_cancel(ipoib, query);
	query->state = QUERY_SENT;
	TAILQ_INSERT_TAIL(&sa->sent, query, link);
	sa->sent_count++;
	err = to.lid != 0 ? qpmd_gsi_post_send(sa->gsi, 0, &request, &to)
			  : underlay_not_active(&ipoib->underlay);
	if (err != 0)
		record_problem(sa, err);
}

static bool is_answered_by(const struct sa_query *query, const struct umad_hdr *answer)
{
	return query->tries != 0 && rte_be_to_cpu_16(answer->attr_id) == query->attribute &&
	       ((uint32_t)rte_be_to_cpu_64(answer->tid) ^ query->serial) >> TRY_BITS == 0;
}

/* The answer to any try counts, so it may be for a query that waits to be sent again. */
static struct sa_query *find_query(const struct sa_client *sa, const struct umad_hdr *answer)
{
	struct sa_query *query;

	TAILQ_FOREACH(query, &sa->sent, link)
		if (is_answered_by(query, answer))
			return query;
	TAILQ_FOREACH(query, &sa->waiting, link)
		if (is_answered_by(query, answer))
			return query;
	return NULL;
}

uint16_t sa_mtu(uint8_t code)
{
	code &= SELECTED_BITS;
	return code >= IBV_MTU_256 && code <= IBV_MTU_4096 ? 128 << code : 0;
}

static bool makes_sense(const struct sa_query *query, const union sa_record *record)
{
	if (query->attribute == UMAD_SA_ATTR_PATH_REC)
		return record->path.dlid != 0 &&
		       rte_be_to_cpu_16(record->path.dlid) < FIRST_MULTICAST_LID &&
		       sa_mtu(record->path.mtu) != 0;
	return query->method == UMAD_SA_METHOD_DELETE ||
	       (rte_be_to_cpu_16(record->member.mlid) >= FIRST_MULTICAST_LID &&
		record->member.mlid != PERMISSIVE_LID && sa_mtu(record->member.mtu) != 0);
}

static void take_answer(struct ipoib *ipoib, uint64_t now)
{
	struct sa_client *sa = &ipoib->sa;
	const struct umad_hdr *header = &sa->answer.header;
	struct sa_query *query = find_query(sa, header);
	bool usable = header->status == 0;
	union sa_record record;

	if (query == NULL || header->status & RTE_BE16(UMAD_STATUS_BUSY))
		return;
	/* After several tries the time since the first says little, so it only raises the wait. */
	sa->latency = query->tries == 1 ? now - query->first_sent
					: RTE_MIN(now - query->first_sent,
						  RTE_MAX(2 * sa->latency, (uint64_t)FIRST_TRY_MS));
	sa->last_answer = now;
	sa->misses = 0;
	sa->answers = true;
	memcpy(&record, sa->answer.bytes + offsetof(struct umad_sa_packet, data), sizeof(record));
	if (usable && !makes_sense(query, &record)) {
		ipoib_count(&ipoib->shared->drops.malformed);
		usable = false;
	}
	sa_cancel(ipoib, query);
	query->answered(ipoib, query, usable ? &record : NULL);
}

static void take_answers(struct ipoib *ipoib, uint64_t now)
{
	struct sa_client *sa = &ipoib->sa;
	struct qpmd_gsi_completion completion;

	for (;;) {
		if (!sa->listening)
			sa->listening = qpmd_gsi_post_recv(sa->gsi, 0, sa->answer.bytes) == 0;
		if (qpmd_gsi_poll(sa->gsi, &completion, 1) == 0)
			return;
		if (completion.received) {
			sa->listening = false;
			take_answer(ipoib, now);
		}
	}
}

/* A query that runs out of time goes to the back, so that it holds up no other. */
static void expire(struct ipoib *ipoib, uint64_t now)
{
	struct sa_client *sa = &ipoib->sa;
	bool missed = false;

	for (struct sa_query *query = TAILQ_FIRST(&sa->sent), *next; query != NULL; query = next) {
		next = TAILQ_NEXT(query, link);
		if (now < query->deadline)
			continue;
		enqueue(ipoib, query, false);
		missed = true;
		if (sa->answers && now - RTE_MAX(query->first_sent, sa->last_answer) >= SILENCE_MS)
			record_silence(ipoib);
	}
	sa->misses += missed && now - sa->last_answer >= SILENCE_MS;
}

void sa_poll(struct ipoib *ipoib)
{
	struct sa_client *sa = &ipoib->sa;
	const uint64_t now = ipoib_now();

	if (sa->gsi == NULL || ipoib->nic->failed || !sa_is_busy(sa))
		return;
	take_answers(ipoib, now);
	expire(ipoib, now);
	while (!TAILQ_EMPTY(&sa->waiting) && sa->sent_count < (sa->misses == 0 ? WINDOW : 1))
		send_query(ipoib, TAILQ_FIRST(&sa->waiting), now);
}

int sa_wait(struct ipoib *ipoib, bool (*done)(const struct ipoib *ipoib, const void *arg),
	    const void *arg, unsigned int milliseconds)
{
	const uint64_t deadline = ipoib_now() + milliseconds;

	if (ipoib->sa.gsi == NULL)
		return FAIL(ENODEV, "%s", ipoib->sa.problem);
	for (sa_poll(ipoib); !done(ipoib, arg); sa_poll(ipoib)) {
		if (ipoib_now() >= deadline)
			return record_silence(ipoib);
		pthread_mutex_unlock(&ipoib->lock);
		rte_delay_us_sleep(POLL_US);
		pthread_mutex_lock(&ipoib->lock);
		groups_poll(ipoib);
	}
	return 0;
}

void sa_ask_path(struct ipoib *ipoib, struct sa_query *query, const struct qpmd_gid *gid,
		 sa_callback *answered)
{
	struct ibv_path_record *record = &query->record.path;

	sa_cancel(ipoib, query);
	*query = (struct sa_query){.answered = answered,
				   .method = UMAD_METHOD_GET,
				   .attribute = UMAD_SA_ATTR_PATH_REC,
				   .fields = PATH_BY_GIDS};
	record->reversible_numpath = 1;
	record->pkey = rte_cpu_to_be_16(ipoib->underlay.pkey);
	memcpy(&record->dgid, gid, sizeof(*gid));
	memcpy(&record->sgid, &ipoib->port.gid, sizeof(*gid));
	enqueue(ipoib, query, false);
}

struct qpmd_path sa_read_path(const struct ibv_path_record *record)
{
	return (struct qpmd_path){.lid = rte_be_to_cpu_16(record->dlid),
				  sa_mtu(record->mtu),
				  rte_be_to_cpu_16(record->qosclass_sl) & 0xf,
				  record->rate & SELECTED_BITS};
}

struct awaited_path {
	struct sa_query query;
	struct qpmd_path path; /* its LID stays 0 if the SA refuses */
};

static void keep_path(struct ipoib *ipoib __rte_unused, struct sa_query *query,
		      const union sa_record *record)
{
	if (record != NULL)
		container_of(query, struct awaited_path, query)->path = sa_read_path(&record->path);
}

static bool is_idle(const struct ipoib *ipoib __rte_unused, const void *query)
{
	return ((const struct sa_query *)query)->state == QUERY_IDLE;
}

int sa_path(struct ipoib *ipoib, const struct qpmd_gid *gid, struct qpmd_path *path)
{
	struct awaited_path awaited = {0};
	int err;

	sa_ask_path(ipoib, &awaited.query, gid, keep_path);
	/* The caller waits, so this one goes out whatever else is on its way. */
	if (ipoib->sa.gsi != NULL)
		send_query(ipoib, &awaited.query, ipoib_now());
	err = sa_wait(ipoib, is_idle, &awaited.query, PATH_WAIT_MS);
	sa_cancel(ipoib, &awaited.query);
	if (err != 0)
		return err;
	if (awaited.path.lid == 0)
		return FAIL(EHOSTUNREACH,
			    "there is no path to that GID in partition %#06x: see that its port is "
			    "up, and a member",
			    ipoib->underlay.pkey);
	*path = awaited.path;
	path->gid = *gid;
	return 0;
}

/* Linux joins with exactly the broadcast group's values, and is refused by a group with others. */
static void copy_broadcast_group(const struct umad_sa_mcmember_record *broadcast,
				 struct sa_query *query)
{
	struct umad_sa_mcmember_record *record = &query->record.member;

	query->fields |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
			 UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |
			 UMAD_SA_MCM_COMP_MASK_HOP_LIMIT | UMAD_SA_MCM_COMP_MASK_MTU_SEL |
			 UMAD_SA_MCM_COMP_MASK_MTU | UMAD_SA_MCM_COMP_MASK_RATE_SEL |
			 UMAD_SA_MCM_COMP_MASK_RATE;
	record->qkey = broadcast->qkey;
	record->tclass = broadcast->tclass;
	record->sl_flow_hop = broadcast->sl_flow_hop;
	record->mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, broadcast->mtu);
	record->rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, broadcast->rate);
}

void sa_ask_membership(struct ipoib *ipoib, struct sa_query *query, uint8_t method,
		       uint8_t join_state, const struct qpmd_gid *group, sa_callback *answered)
{
	struct umad_sa_mcmember_record *record = &query->record.member;

	sa_cancel(ipoib, query);
	*query = (struct sa_query){
		.answered = answered,
		.method = method,
		.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
		.fields = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
			  UMAD_SA_MCM_COMP_MASK_PKEY |
			  (join_state != 0 ? UMAD_SA_MCM_COMP_MASK_JOIN_STATE : 0)};
	record->pkey = rte_cpu_to_be_16(ipoib->underlay.pkey);
	record->scope_state = join_state;
	memcpy(record->mgid, group, sizeof(*group));
	memcpy(record->portgid, &ipoib->port.gid, sizeof(*group));
	if (method == UMAD_METHOD_SET && !gid_equal(group, &ipoib->underlay.broadcast))
		copy_broadcast_group(&ipoib->broadcast, query);
	enqueue(ipoib, query, true);
}

struct address_vector sa_read_membership(const struct umad_sa_mcmember_record *record)
{
	uint32_t flow;
	uint8_t sl, hops;

	umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &sl, &flow, &hops);
	return (struct address_vector){record->qkey,
				       .dqp_dct = RTE_BE32(MLX5_EXTENDED_UD_AV | MULTICAST_QPN),
				       .stat_rate_sl = av_rate_sl(record->rate & SELECTED_BITS, sl),
				       .rlid = record->mlid,
				       .tclass = record->tclass,
				       .hop_limit = hops,
				       .grh_gid_fl = rte_cpu_to_be_32(AV_HAS_GRH | flow)};
}
