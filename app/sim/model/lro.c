/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Large receive offload. Consecutive TCP segments of one connection form a session, which fills one
 * buffer. That buffer has the first segment's headers, and its CQE says how to correct them.
 *
 * ASSUMED: an RQ has one session, which any other frame ends. The session's timer runs out once the
 * model has made a whole pass that adds nothing to it, so that its end does not depend on load.
 */
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include "receive.h"

enum {
	MAX_SEGMENTS = UINT8_MAX,
	TCP_CONTROL_FLAGS = 0x1ff & ~(TH_ACK | TH_PUSH)
};

struct lro_session {
	struct delivery delivery; /* its `size` is that of `frame` */
	struct packet first;      /* points into `frame` */
	unsigned segments;
	uint32_t next_sequence;
	bool grown; /* in this pass */
	uint8_t frame[UINT16_MAX];
};

static size_t payload_size(const struct packet *packet)
{
	return packet->end - packet->payload;
}

static const uint8_t *tcp_field(const struct packet *packet, size_t offset)
{
	return packet->data + packet->l4 + offset;
}

#define TCP_FIELD(packet, name) tcp_field(packet, offsetof(struct tcphdr, name))

/*
 * A segment with data and good checksums, and with nothing in its headers that merging would lose.
 */
static bool may_merge(const struct nic *nic, const struct packet *packet)
{
	return packet->has_ports && packet->protocol == IPPROTO_TCP && !packet->options &&
	       packet_l3_ok(packet) && packet_l4_ok(packet) && packet->end == packet->size &&
	       payload_size(packet) != 0 && !(packet_tcp_flags(packet) & TCP_CONTROL_FLAGS) &&
	       (!(packet_tcp_flags(packet) & TH_PUSH) || ETH_CAP(nic, lro_psh_flag));
}

static bool same_bytes(const struct packet *a, const struct packet *b, size_t from, size_t to)
{
	return !memcmp(a->data + from, b->data + from, to - from);
}

static bool same_connection(const struct packet *first, const struct packet *packet)
{
	return first->l3 == packet->l3 && first->payload == packet->payload &&
	       same_bytes(first, packet, 0, first->l3) &&
	       first->traffic_class == packet->traffic_class &&
	       !memcmp(first->source, packet->source, 2 * first->address_size) &&
	       same_bytes(first, packet, first->l4, first->l4 + offsetof(struct tcphdr, seq)) &&
	       same_bytes(first, packet, first->l4 + sizeof(struct tcphdr), first->payload) &&
	       !((packet_tcp_flags(first) ^ packet_tcp_flags(packet)) & TH_ACK);
}

static bool continues(const struct nic *nic, const struct delivery *delivery,
		      const struct packet *packet)
{
	const struct lro_session *session = delivery->rq->lro;
	struct delivery merged = session->delivery;
	size_t size = merged.size + payload_size(packet);

	if (!delivery->lro_bytes || delivery->flow_tag != merged.flow_tag ||
	    !may_merge(nic, packet) || !same_connection(&session->first, packet) ||
	    load32(TCP_FIELD(packet, seq)) != session->next_sequence ||
	    size - packet->l4 > delivery->lro_bytes || size > sizeof(session->frame))
		return false;
	merged.size = size;
	return strides_have_room(delivery->rq, delivery_buffer_size(nic, &merged));
}

static void finish(struct nic *nic, struct rq *rq)
{
	g_autofree struct lro_session *session = g_steal_pointer(&rq->lro);
	uint8_t cqe[CQE_BYTES];
	size_t payload = session->first.payload;

	memcpy(cqe, session->delivery.findings, FINDINGS_BYTES);
	SET(cqe, cqe, lro_num_seg, session->segments);
	if (session->segments > 1)
		SET(cqe, cqe, checksum,
		    internet_sum(session->frame + payload, session->delivery.size - payload));
	memcpy(session->delivery.findings, cqe, FINDINGS_BYTES);
	deliver_frame(nic, &session->delivery, session->frame);
}

/*
 * Notes what the session's last segment says. A short segment, or one with PSH, ends the session.
 */
static void add_segment(struct nic *nic, struct rq *rq, const struct packet *packet)
{
	struct lro_session *session = rq->lro;
	uint8_t *cqe = session->delivery.findings;
	bool push = packet_tcp_flags(packet) & TH_PUSH;

	SET(cqe, cqe, lro_tcppsh, push);
	SET(cqe, cqe, lro_min_ttl,
	    session->segments ? MIN(GET(cqe, cqe, lro_min_ttl), packet->ttl) : packet->ttl);
	SET(cqe, cqe, lro_tcp_win, load16(TCP_FIELD(packet, window)));
	SET(cqe, cqe, lro_ack_seq_num, load32(TCP_FIELD(packet, ack_seq)));
	session->next_sequence = load32(TCP_FIELD(packet, seq)) + payload_size(packet);
	session->grown = true;
	if (++session->segments == MAX_SEGMENTS || push ||
	    payload_size(packet) < ETH_CAP(nic, lro_min_mss_size))
		finish(nic, rq);
}

bool lro_make_way(struct nic *nic, const struct delivery *delivery, const uint8_t *frame)
{
	struct packet packet;

	if (!delivery->rq->lro)
		return false;
	packet_parse(&packet, FRAMING_ETHERNET, frame, delivery->size);
	if (!continues(nic, delivery, &packet))
		finish(nic, delivery->rq);
	return delivery->rq->lro;
}

bool lro_take(struct nic *nic, const struct delivery *delivery, const uint8_t *frame)
{
	struct rq *rq = delivery->rq;
	bool open = lro_make_way(nic, delivery, frame);
	struct packet packet;

	if (!delivery->lro_bytes)
		return false;
	if (rq->scatter_fcs)
		nic_violation(nic, VIOLATION_PARAMETER, "RQ %#x keeps the FCS, and its TIR has LRO",
			      rq->wq.object.number);
	packet_parse(&packet, FRAMING_ETHERNET, frame, delivery->size);
	if (open) {
		memcpy(rq->lro->frame + rq->lro->delivery.size, frame + packet.payload,
		       payload_size(&packet));
		rq->lro->delivery.size += payload_size(&packet);
	} else if (may_merge(nic, &packet) && rq->wq.state == WQ_READY &&
		   rq_make_room(nic, rq, delivery_buffer_size(nic, delivery))) {
		rq->lro = g_new(struct lro_session, 1);
		rq->lro->delivery = *delivery;
		rq->lro->segments = 0;
		packet_parse(&rq->lro->first, FRAMING_ETHERNET,
			     memcpy(rq->lro->frame, frame, packet.size), packet.size);
	} else {
		return false;
	}
	add_segment(nic, rq, &packet);
	return true;
}

void lro_end_pass(struct nic *nic, struct rq *rq)
{
	if (rq->lro && !rq->lro->grown)
		finish(nic, rq);
	else if (rq->lro)
		rq->lro->grown = false;
}
