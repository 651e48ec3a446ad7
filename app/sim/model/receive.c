/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's way from the port to a buffer and a CQE. */
#include <netinet/tcp.h>

#include "datagram.h"
#include "receive.h"
#include "tunnel.h"

/*
 * How long a source that can wait gives a failed queue to recover, and a reader that has stopped.
 */
#define RECOVERY_TIME (3000 * MILLISECOND)
#define READER_PAUSE  (100 * MILLISECOND)

enum {
	SMALL_BACKLOG = 128
};

/* What happens to a flow, which holds while the NIC's epoch is the same. */
struct memo {
	struct delivery delivery;
	uint32_t epoch;
	uint16_t wire_size;
	uint8_t cast;
};

static unsigned l4_type(const struct packet *packet)
{
	if (!packet->has_ports)
		return 0;
	if (packet->protocol == IPPROTO_UDP)
		return CQE_L4_UDP;
	if (!(packet_tcp_flags(packet) & TH_ACK))
		return CQE_L4_TCP;
	return packet->end > packet->payload ? CQE_L4_TCP_DATA_ACK : CQE_L4_TCP_EMPTY_ACK;
}

static void describe_ip(uint8_t *cqe, const struct packet *packet)
{
	SET(cqe, cqe, l3_ok, packet_l3_ok(packet));
	SET(cqe, cqe, l4_ok, packet_l4_ok(packet));
	SET(cqe, cqe, l3_type, packet->ip_version == 4 ? CQE_L3_IPV4 : CQE_L3_IPV6);
	SET(cqe, cqe, l4_type, l4_type(packet));
	SET(cqe, cqe, ip_fragment, packet->fragment);
	SET(cqe, cqe, ip_options, packet->options);
}

/* Each "ok" bit covers both the outer header and the inner one, as Linux's csum_level says. */
static void describe_tunnel(uint8_t *cqe, const struct packet *outer, const struct packet *inner)
{
	SET(cqe, cqe, tunneled, 1);
	SET(cqe, cqe, outer_ipv6, outer->ip_version == 6);
	if (inner->ip_version)
		describe_ip(cqe, inner);
	if (!packet_l3_ok(outer))
		SET(cqe, cqe, l3_ok, 0);
	if (outer->has_ports && !packet_l4_ok(outer))
		SET(cqe, cqe, l4_ok, 0);
}

static void describe_wrongly(uint8_t *cqe, const struct packet *packet, enum quirk quirk)
{
	if (quirk == QUIRK_INNER_HEADERS && packet_inner(packet)) {
		describe_ip(cqe, packet_inner(packet));
	} else if (quirk == QUIRK_BLIND_CHECKSUMS) {
		SET(cqe, cqe, l3_ok, 1);
		SET(cqe, cqe, l4_ok, packet->has_ports);
	} else if (quirk == QUIRK_WRONG_FINDINGS) {
		SET(cqe, cqe, rx_hash_res, GET(cqe, cqe, rx_hash_res) ^ 1);
		SET(cqe, cqe, vlan_tci, GET(cqe, cqe, vlan_tci) ^ 1);
		SET(cqe, cqe, ip_fragment, 0);
	}
}

static void add_delivery(struct plan *plan, struct rss_result rss, const struct packet *packet,
			 uint32_t flow_tag)
{
	bool strip_vlan = rss.rq->strip_vlan && packet->tags[0].type == ETH_P_8021Q;
	uint8_t cqe[CQE_BYTES] = {0};

	if (plan->count == MAX_TARGETS ||
	    (has_quirk(plan->nic, QUIRK_VERBS_ONLY) && rss.rq->wq.in_umem))
		return;
	struct delivery *delivery = &plan->deliveries[plan->count++];

	*delivery = (struct delivery){
		.rq = rss.rq,
		.flow_tag = has_quirk(plan->nic, QUIRK_WRONG_FINDINGS) ? 0 : flow_tag,
		.size = packet->size,
		.lro_bytes = rss.lro_bytes,
		.strip_vlan = strip_vlan};
	SET(cqe, cqe, rx_hash_res, rss.hash);
	SET(cqe, cqe, hashed_l3, rss.hashed_l3);
	SET(cqe, cqe, hashed_l4, rss.hashed_l4);
	SET(cqe, cqe, checksum, packet_raw_checksum(packet));
	SET(cqe, cqe, l2_ok, 1);
	SET(cqe, cqe, vlan_stripped, strip_vlan);
	SET(cqe, cqe, vlan_tci, strip_vlan ? packet->tags[0].tci : 0);
	if (rss.tunneled && packet_inner(packet))
		describe_tunnel(cqe, packet, packet_inner(packet));
	else if (packet->ip_version)
		describe_ip(cqe, packet);
	describe_wrongly(cqe, packet, plan->nic->config.faults->quirk);
	memcpy(delivery->findings, cqe, FINDINGS_BYTES);
}

void plan_steered(struct plan *plan, const struct flow_table *root, const struct packet *packet,
		  const struct sq *sender)
{
	struct verdict verdict;

	steer(plan->nic, root, packet, &verdict);
	plan->matched |= verdict.matched;
	for (unsigned i = 0; i < verdict.counter_count && plan->counter_count < MAX_TARGETS; i++)
		plan->counters[plan->counter_count++] = verdict.counters[i];
	for (unsigned i = 0; i < verdict.tir_count; i++)
		if (!sender || has_quirk(plan->nic, QUIRK_NO_BLOCKING) ||
		    tir_allows_loopback(verdict.tirs[i], sender->domain, plan->cast))
			add_delivery(plan, tir_select_rq(verdict.tirs[i], packet), packet,
				     verdict.flow_tag);
}

void plan_direct(struct plan *plan, struct rq *rq, const struct packet *packet)
{
	plan->matched = true;
	add_delivery(plan, (struct rss_result){.rq = rq}, packet, 0);
}

/* Returns false if the frame does not concern this port at all. */
static bool make_plan(struct nic *nic, const uint8_t *frame, size_t size, const struct sq *sender,
		      struct plan *plan)
{
	struct packet packet;
	struct tunnel tunnel;

	memset(plan, 0, offsetof(struct plan, deliveries));
	plan->nic = nic;
	if (nic->config.subnet)
		return plan_datagram(nic, plan, frame, size, sender);
	plan->cast = cast_of(frame);
	if (!sender && !eswitch_delivers(nic, frame))
		return true;
	packet_parse(&packet, FRAMING_ETHERNET, frame, size);
	tunnel_parse(nic, &packet, &tunnel);
	plan_steered(plan, nic->root, &packet, sender);
	return true;
}

/* ASSUMED: the padding to the next cache line stops at the end of the data segment. */
static size_t end_padding(const struct rq *rq, const uint8_t *segment, size_t size, size_t room)
{
	uint64_t end = GET64(data_segment, segment, address) + size;

	return rq->end_padding ? MIN(-end % END_PAD_ALIGNMENT, room - size) : 0;
}

static enum syndrome scatter(struct nic *nic, const struct rq *rq, const uint8_t *list,
			     size_t list_size, const uint8_t *data, size_t size)
{
	for (const uint8_t *segment = list; size && segment < list + list_size;
	     segment += DS_BYTES) {
		size_t room = data_segment_room(segment), part = MIN(size, room);

		if (GET(data_segment, segment, lkey) == TERMINATOR_LKEY)
			break;
		if (!mkey_write(nic, rq->wq.pd, segment, data, part,
				end_padding(rq, segment, part, room)))
			return SYNDROME_LOCAL_PROTECTION;
		data += part;
		size -= part;
	}
	return size ? SYNDROME_LOCAL_LENGTH : SYNDROME_NONE;
}

static enum syndrome write_frame(struct nic *nic, struct rq *rq, const uint8_t *data, size_t size)
{
	uint8_t wqe[RECEIVE_WQE_MAX_BYTES], segment[DS_BYTES];

	if (!rq_fetch(nic, rq, wqe))
		return SYNDROME_LOCAL_PROTECTION;
	if (!rq_is_striding(rq))
		return scatter(nic, rq, wqe, BIT(rq->wq.log_stride), data, size);
	if (!strides_locate(nic, rq, wqe, segment))
		return SYNDROME_LOCAL_OPERATION;
	return scatter(nic, rq, segment, sizeof(segment), data, size);
}

/* It is the size of what edit() returns. */
size_t delivery_buffer_size(const struct nic *nic, const struct delivery *delivery)
{
	return delivery->size - (delivery->strip_vlan ? VLAN_BYTES : 0) +
	       (delivery->rq->scatter_fcs ? ETH_FCS_LEN : 0) + (nic->config.subnet ? GRH_BYTES : 0);
}

/* The frame as the queue wants it: without its tag, with its FCS, or behind room for a GRH. */
static const uint8_t *edit(struct nic *nic, const struct delivery *delivery, const uint8_t *frame)
{
	const size_t addresses = 2UL * ETH_ALEN;
	size_t cut = delivery->strip_vlan ? VLAN_BYTES : 0, kept = delivery->size - cut;
	bool fcs = delivery->rq->scatter_fcs;

	if (nic->config.subnet && !nic->config.no_payload)
		return datagram_for_buffer(nic, frame);
	if ((!cut && !fcs) || nic->config.no_payload)
		return frame;
	memcpy(nic->incoming, frame, addresses);
	memcpy(nic->incoming + addresses, frame + addresses + cut, kept - addresses);
	if (fcs)
		memcpy(nic->incoming + kept, &(uint32_t){htole32(frame_fcs(frame, delivery->size))},
		       ETH_FCS_LEN);
	return nic->incoming;
}

/* After a frame that was merely too long the queue goes on, as net_mlx5 expects. */
static void fail(struct nic *nic, struct rq *rq, uint8_t *cqe, enum syndrome syndrome)
{
	COUNT(nic, rx_errors, 1);
	cqe_set_error(cqe, CQE_RECEIVE_ERROR, syndrome);
	if (syndrome != SYNDROME_LOCAL_LENGTH) {
		rq->wq.state = WQ_ERROR;
		rq->failed_at = nic->now;
	}
}

static void fill_buffer(struct nic *nic, const struct delivery *delivery, const uint8_t *frame,
			uint8_t *cqe)
{
	size_t size = delivery_buffer_size(nic, delivery);
	enum syndrome syndrome = wq_injected(&nic->config.faults->rx_error);

	if (!syndrome)
		syndrome = write_frame(nic, delivery->rq, edit(nic, delivery, frame), size);
	if (syndrome) {
		fail(nic, delivery->rq, cqe, syndrome);
		return;
	}
	memcpy(cqe, delivery->findings, FINDINGS_BYTES);
	SET(cqe, cqe, opcode, CQE_RECEIVED);
	SET(cqe, cqe, pkey, delivery->pkey);
	SET(cqe, cqe, byte_cnt, size);
	SET(cqe, cqe, flow_tag, delivery->flow_tag);
	COUNT(nic, rx_packets, 1);
	COUNT(nic, rx_bytes, size);
}

void deliver_frame(struct nic *nic, const struct delivery *delivery, const uint8_t *frame)
{
	struct rq *rq = delivery->rq;
	size_t size = delivery_buffer_size(nic, delivery);

	if (rq->wq.state == WQ_READY && !rq_make_room(nic, rq, size)) {
		COUNT(nic, rx_out_of_buffer, 1);
		if (rq->counter)
			rq->counter->out_of_buffer++;
		return;
	}
	uint8_t *cqe = rq->wq.state == WQ_READY ? wq_complete(nic, &rq->wq) : NULL;

	if (!cqe) {
		COUNT(nic, rx_dropped, 1);
		return;
	}
	fill_buffer(nic, delivery, frame, cqe);
	rq_consume(nic, rq, cqe, size);
}

static void carry_out(struct nic *nic, const struct plan *plan, const uint8_t *frame, size_t size)
{
	for (unsigned i = 0; i < plan->counter_count; i++)
		traffic_add(plan->counters[i], size);
	for (unsigned i = 0; i < plan->count; i++)
		if (!lro_take(nic, &plan->deliveries[i], frame))
			deliver_frame(nic, &plan->deliveries[i], frame);
}

static bool worth_waiting_for(struct nic *nic, const struct delivery *delivery)
{
	struct rq *rq = delivery->rq;

	if (rq->wq.state != WQ_READY)
		return rq->failed_at && nic->now - rq->failed_at < RECOVERY_TIME;
	/* net_mlx5 drops packets by steering them to a tiny queue that it never fills. */
	return !rq_make_room(nic, rq, delivery_buffer_size(nic, delivery)) &&
	       (rq->ever_posted || rq->wq.log_size > 1);
}

/*
 * A card sends while it receives, but the model may be off the processor. A forwarder that read a
 * whole ring meanwhile would overflow its send queue, so a source leaves it half a ring at most.
 */
static bool reader_is_behind(struct nic *nic, struct rq *rq, enum wait_flags waits_for)
{
	uint64_t ring = BIT_ULL(rq->wq.log_size + rq->strides.log_count);
	uint32_t consumer = rq->last_read;
	uint32_t backlog = cq_backlog(nic, rq->wq.cq, &consumer);

	if (consumer != rq->last_read || !backlog) {
		rq->last_read = consumer;
		rq->last_read_at = nic->now;
	}
	if (rq->wq.state != WQ_READY || backlog < MAX(SMALL_BACKLOG, ring / 2))
		return false;
	return nic->now - rq->last_read_at < READER_PAUSE ||
	       (waits_for & WAIT_FOR_FIRST_READ && !consumer);
}

static bool must_wait(struct nic *nic, const struct delivery *deliveries, unsigned count,
		      const uint8_t *frame, enum wait_flags waits_for)
{
	bool wanted = false;

	for (unsigned i = 0; i < count; i++) {
		struct rq *rq = deliveries[i].rq;

		if (!lro_make_way(nic, &deliveries[i], frame) &&
		    ((waits_for & WAIT_FOR_BUFFER && worth_waiting_for(nic, &deliveries[i])) ||
		     (waits_for & WAIT_FOR_READER && reader_is_behind(nic, rq, waits_for))))
			return true;
		wanted |= rq->wq.state == WQ_READY && !wq_is_kernels(&rq->wq);
	}
	return waits_for & WAIT_FOR_RULE && !wanted;
}

static void account(struct nic *nic, const struct plan *plan, size_t size)
{
	traffic_add(&nic->config.counters->received[plan->cast], size);
	COUNT(nic, rx_bad_pkey, plan->bad_pkey);
	COUNT(nic, rx_bad_qkey, plan->bad_qkey);
	COUNT(nic, rx_unsteered, !plan->matched && !plan->bad_pkey && !plan->bad_qkey);
	COUNT(nic, rx_dropped, plan->matched && !plan->count);
}

/* If the frame gets one plain delivery, that is noted in `memo`, which may be NULL. */
static bool receive(struct nic *nic, const uint8_t *frame, size_t size, enum wait_flags waits_for,
		    struct memo *memo)
{
	struct plan plan;

	if (!nic_alive(nic) || !port_is_up(nic) || size < ETH_HLEN) {
		COUNT(nic, rx_dropped, 1);
		return true;
	}
	if (!nic->config.subnet && !port_fits(nic, size)) {
		if (waits_for & WAIT_FOR_RULE)
			return false;
		COUNT(nic, rx_oversize, 1);
		return true;
	}
	if (!make_plan(nic, frame, size, NULL, &plan))
		return true;
	if (must_wait(nic, plan.deliveries, plan.count, frame, waits_for))
		return false;
	account(nic, &plan, size);
	carry_out(nic, &plan, frame, size);
	if (memo && plan.count == 1 && !plan.counter_count && !plan.deliveries[0].lro_bytes)
		*memo = (struct memo){plan.deliveries[0], nic->epoch, size, plan.cast};
	return true;
}

bool nic_receive(struct nic *nic, const uint8_t *frame, size_t size, enum wait_flags waits_for)
{
	return receive(nic, frame, size, waits_for, NULL);
}

bool nic_knows_flow(const struct nic *nic, unsigned flow)
{
	return nic->memos && nic->memos[flow].epoch == nic->epoch;
}

bool nic_receive_flow(struct nic *nic, unsigned flow, const uint8_t *frame, size_t size,
		      enum wait_flags waits_for)
{
	if (!nic->memos)
		nic->memos = g_new0(struct memo, NIC_MAX_FLOWS);
	struct memo *memo = &nic->memos[flow];

	if (memo->epoch != nic->epoch)
		return receive(nic, frame, size, waits_for, memo);
	if (!nic_alive(nic) || !port_is_up(nic) ||
	    must_wait(nic, &memo->delivery, 1, frame, waits_for))
		return false;
	traffic_add(&nic->config.counters->received[memo->cast], memo->wire_size);
	deliver_frame(nic, &memo->delivery, frame);
	return true;
}

/*
 * Whatever its address, a sent frame meets the function's own flow tables: rdma-core's tests send
 * between two contexts that way. ASSUMED: it also leaves the port.
 */
void receive_own(struct nic *nic, const struct sq *sender, const uint8_t *frame, size_t size)
{
	struct plan plan;

	if (has_quirk(nic, QUIRK_NO_LOOPBACK))
		return;
	if ((nic->config.subnet || port_loops_back(nic, cast_of(frame))) &&
	    make_plan(nic, frame, size, sender, &plan) && plan.count)
		carry_out(nic, &plan, frame, size);
}
