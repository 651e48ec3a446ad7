/* SPDX-License-Identifier: BSD-3-Clause */
/* From a send WQE to frames on the wire. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "datagram.h"
#include "record.h"
#include "tunnel.h"

enum {
	TCP_CWR = 0x80,
	INSERT_SERVICE_TAG = 1,
	INLINE_DATA_AT = OFFSET(data_segment, lkey) / 8, /* in an inline data segment */
};

/* A WQE being read, and the frame being gathered from it. */
struct send {
	struct nic *nic;
	const struct sq *sq;
	const uint8_t *wqe, *ethernet;
	const uint8_t *vector; /* only on InfiniBand */
	enum framing framing;
	size_t next, end; /* offsets in the WQE */
	uint8_t *frame;
	size_t size, inlined;
};

/* Stands in for the Ethernet segment that a plain UD WQE lacks. */
static const uint8_t no_offloads[BYTES(ethernet_segment)];

static enum syndrome reject(const struct send *send, enum violation kind, const char *reason)
{
	return sq_reject(send->nic, send->sq, kind, reason);
}

#define SEGMENT(send, field) GET(ethernet_segment, (send)->ethernet, field)

static bool is_tunneled(const struct send *send)
{
	return SEGMENT(send, inner_l3_checksum) || SEGMENT(send, inner_l4_checksum);
}

/* Whether a packet's headers are where the WQE tells the software parser that they are. */
static bool is_as_told(const struct packet *packet, size_t l3, size_t l4, bool ipv6, bool udp)
{
	return packet->ip_version == (ipv6 ? 6 : 4) && packet->l3 == l3 &&
	       (!l4 || (packet->l4 == l4 && packet->protocol == (udp ? IPPROTO_UDP : IPPROTO_TCP)));
}

/* ASSUMED: the software parser ignores offsets that do not describe the frame. */
static bool find_inner_as_told(const struct send *send, const struct packet *outer,
			       struct packet *inner)
{
	size_t l3 = 2UL * SEGMENT(send, swp_inner_l3_offset);
	size_t l4 = 2UL * SEGMENT(send, swp_inner_l4_offset);
	unsigned flags = SEGMENT(send, swp_flags);

	if (!l3 || l3 >= outer->size ||
	    !is_as_told(outer, 2UL * SEGMENT(send, swp_outer_l3_offset),
			2UL * SEGMENT(send, swp_outer_l4_offset), flags & SWP_OUTER_IPV6,
			flags & SWP_OUTER_UDP))
		return false;
	packet_parse(inner, FRAMING_IP, outer->data + l3, outer->size - l3);
	return is_as_told(inner, 0, l4 ? l4 - l3 : 0, flags & SWP_INNER_IPV6,
			  flags & SWP_INNER_UDP);
}

/*
 * Finds the inner packet. net_mlx5's source says that from the ConnectX-5 on, the software parser
 * is used only where the card's own parser cannot reach a header.
 */
static bool find_inner(const struct send *send, const struct packet *outer, struct packet *inner)
{
	struct packet parsed = *outer;
	struct tunnel tunnel;

	tunnel_parse(send->nic, &parsed, &tunnel);
	if (!packet_inner(&parsed) || !tunnel.inner.ip_version)
		return find_inner_as_told(send, outer, inner);
	*inner = tunnel.inner;
	return true;
}

static void fill_checksums(const struct send *send, uint8_t *frame, size_t size)
{
	bool l3 = SEGMENT(send, l3_checksum), l4 = SEGMENT(send, l4_checksum);
	struct packet outer, inner;

	if (is_tunneled(send)) {
		packet_parse(&outer, send->framing, frame, size);
		if (find_inner(send, &outer, &inner))
			frame_fill_checksums(inner.framing, frame + (inner.data - frame),
					     inner.size, SEGMENT(send, inner_l3_checksum),
					     SEGMENT(send, inner_l4_checksum));
	}
	if (l3 || l4)
		frame_fill_checksums(send->framing, frame, size, l3, l4);
}

static void emit(const struct send *send, uint8_t *frame, size_t size)
{
	struct nic *nic = send->nic;

	if (!port_fits(nic, size)) {
		COUNT(nic, tx_oversize, 1);
		return;
	}
	if (!port_is_up(nic) || !eswitch_transmits(nic) ||
	    (send->vector ? !ib_can_send(nic, send->sq) : size < ETH_HLEN)) {
		COUNT(nic, tx_dropped, 1);
		return;
	}
	COUNT(nic, tx_packets, 1);
	COUNT(nic, tx_bytes, size);
	if (nic->config.no_payload)
		return;
	if (size >= ETH_HLEN && !has_quirk(nic, QUIRK_NO_CHECKSUMS))
		fill_checksums(send, frame, size);
	if (send->vector) {
		ib_transmit(nic, send->sq, send->vector, frame, size);
		return;
	}
	traffic_add(&nic->config.counters->sent[cast_of(frame)], size);
	receive_own(nic, send->sq, frame, size);
	nic->config.host.transmit(nic->config.host.opaque, frame, size);
}

static size_t inline_end(size_t offset, size_t size)
{
	return DIV_ROUND_UP(offset + size, DS_BYTES) * DS_BYTES;
}

/* Where the inline header starts in the WQE. */
static size_t header_offset(const struct send *send)
{
	return AT(ethernet_segment, send->ethernet, inline_start) - send->wqe;
}

static enum syndrome gather_inline(struct send *send, size_t offset, size_t size)
{
	if (size > send->end - offset)
		return reject(send, VIOLATION_WQE, "has inline data beyond its end");
	memcpy(send->frame + send->size, send->wqe + offset, size);
	send->size += size;
	send->next = inline_end(offset, size);
	if (memcmp(send->wqe + offset + size, (uint8_t[DS_BYTES]){0}, send->next - offset - size) !=
	    0)
		COUNT(send->nic, tx_stale_wqes, 1);
	return SYNDROME_NONE;
}

static enum syndrome gather_segment(struct send *send)
{
	const uint8_t *segment = send->wqe + send->next;
	size_t size = GET(data_segment, segment, byte_count);

	if (GET(data_segment, segment, is_inline))
		return gather_inline(send, send->next + INLINE_DATA_AT, size);
	if (!size || send->size + size > MAX_LSO_BYTES) {
		reject(send, VIOLATION_WQE,
		       size ? "is longer than any message"
			    : "has a byte count of 0, meaning 2 GiB");
		return SYNDROME_LOCAL_LENGTH;
	}
	if (!mkey_read(send->nic, send->sq->wq.pd, segment, send->frame + send->size, size))
		return SYNDROME_LOCAL_PROTECTION;
	send->size += size;
	send->next += DS_BYTES;
	return SYNDROME_NONE;
}

/* The frame was gathered with room for the tag before it. */
static void insert_vlan(struct send *send)
{
	bool service = SEGMENT(send, inline_size) == INSERT_SERVICE_TAG;
	uint8_t *tag = send->frame - VLAN_BYTES + 2L * ETH_ALEN;

	send->frame = memmove(send->frame - VLAN_BYTES, send->frame, 2UL * ETH_ALEN);
	send->size += VLAN_BYTES;
	store16(tag, service ? ETH_P_8021AD : ETH_P_8021Q);
	store16(tag + ETH_TLEN, SEGMENT(send, inline_start));
}

static enum syndrome gather_frame(struct send *send)
{
	bool tagged = SEGMENT(send, insert_vlan);
	enum syndrome syndrome = SYNDROME_NONE;

	if (tagged && !ETH_CAP(send->nic, wqe_vlan_insert))
		return reject(send, VIOLATION_CAPABILITY, "inserts a tag without wqe_vlan_insert");
	if (!tagged && send->ethernet != no_offloads) {
		send->inlined = SEGMENT(send, inline_size);
		syndrome = gather_inline(send, header_offset(send), send->inlined);
	}
	while (!syndrome && send->next < send->end)
		syndrome = gather_segment(send);
	if (!syndrome && send->inlined < MIN(send->size, port_min_inline(send->nic)))
		return reject(send, VIOLATION_INLINE,
			      "lacks the inline L2 header that the vport asks for");
	if (!syndrome && tagged && send->size >= ETH_HLEN)
		insert_vlan(send);
	return syndrome;
}

static enum syndrome send_one(struct send *send)
{
	enum syndrome syndrome = gather_frame(send);

	if (!syndrome)
		emit(send, send->frame, send->size);
	return syndrome;
}

/* In these three, `start` is a segment's copy of `whole`, and has `size` bytes. */

static void adjust_ip(uint8_t *start, const struct packet *whole, size_t size, size_t index)
{
	uint8_t *ip = start + whole->l3, *id = ip + offsetof(struct iphdr, id);

	if (whole->ip_version == 4) {
		store16(ip + offsetof(struct iphdr, tot_len), size - whole->l3);
		store16(id, load16(id) + index);
	} else {
		store16(ip + offsetof(struct ip6_hdr, ip6_plen),
			size - whole->l3 - sizeof(struct ip6_hdr));
	}
}

static void adjust_outer(uint8_t *start, const struct packet *whole, size_t size, size_t index)
{
	adjust_ip(start, whole, size, index);
	if (whole->protocol == IPPROTO_UDP)
		store16(start + whole->l4 + offsetof(struct udphdr, len), size - whole->l4);
}

static void adjust_tcp(uint8_t *start, const struct packet *whole, size_t size, size_t index,
		       size_t mss)
{
	uint8_t *sequence = start + whole->l4 + offsetof(struct tcphdr, seq);
	uint8_t *flags = start + whole->l4 + offsetof(struct tcphdr, th_flags);

	adjust_ip(start, whole, size, index);
	store32(sequence, load32(sequence) + index * mss);
	if (index)
		*flags &= ~TCP_CWR;
	if (index * mss + size < whole->size)
		*flags &= ~(TH_FIN | TH_PUSH);
}

static enum syndrome send_large(struct send *send)
{
	size_t mss = SEGMENT(send, mss);
	enum syndrome syndrome = gather_frame(send);
	struct packet whole = {0};
	uint8_t frame[PORT_MAX_MTU];

	if (syndrome)
		return syndrome;
	if (send->size < ETH_HLEN)
		return reject(send, VIOLATION_WQE, "is an LSO that is shorter than a frame");
	packet_parse(&whole, send->framing, send->frame, send->size);
	struct packet tcp = whole;

	if (!mss || (is_tunneled(send) && !find_inner(send, &whole, &tcp)) || !tcp.has_ports ||
	    tcp.protocol != IPPROTO_TCP)
		return reject(send, VIOLATION_WQE, "is an LSO without an MSS or a TCP header");
	size_t outer = tcp.data - whole.data, headers = outer + tcp.payload;

	if (send->inlined < headers)
		return reject(send, VIOLATION_INLINE, "is an LSO whose headers are not all inline");
	for (size_t i = 0, at = headers; i == 0 || at < whole.size; i++, at += mss) {
		size_t size = headers + MIN(mss, whole.size - at);

		if (port_fits(send->nic, size)) {
			memcpy(frame, whole.data, headers);
			memcpy(frame + headers, whole.data + at, size - headers);
			if (outer)
				adjust_outer(frame, &whole, size, i);
			adjust_tcp(frame + outer, &tcp, size - outer, i, mss);
		}
		emit(send, frame, size);
	}
	return SYNDROME_NONE;
}

/* Each data segment is a frame of its own. */
static enum syndrome send_many(struct send *send)
{
	if (!ETH_CAP(send->nic, enhanced_multi_pkt_send_wqe))
		return reject(send, VIOLATION_CAPABILITY, "needs enhanced_multi_pkt_send_wqe");
	if (SEGMENT(send, inline_size) || SEGMENT(send, insert_vlan))
		return reject(send, VIOLATION_WQE, "is an enhanced MPW with a header or a tag");
	COUNT(send->nic, tx_empw_wqes, 1);
	while (send->next < send->end) {
		send->size = 0;
		enum syndrome syndrome = gather_segment(send);

		if (syndrome)
			return syndrome;
		emit(send, send->frame, send->size);
	}
	return SYNDROME_NONE;
}

static void find_datagram_segments(struct send *send)
{
	send->framing = FRAMING_IPOIB;
	send->vector = send->wqe + BYTES(control_segment);
	send->next = BYTES(control_segment) + BYTES(address_vector);
	send->ethernet = no_offloads;
	if (ib_has_ethernet_segment(send->sq)) {
		send->ethernet = send->wqe + send->next + DS_BYTES;
		send->next += DS_BYTES + BYTES(ethernet_segment);
	}
}

static struct send send_begin(struct nic *nic, const struct sq *sq, const uint8_t *wqe)
{
	struct send send = {
		.nic = nic,
		.sq = sq,
		.wqe = wqe,
		.ethernet = wqe + BYTES(control_segment),
		.next = BYTES(control_segment) + BYTES(ethernet_segment),
		.end = (size_t)GET(control_segment, wqe, ds) * DS_BYTES,
		.frame = nic->outgoing + VLAN_BYTES,
	};

	if (nic->config.subnet)
		find_datagram_segments(&send);
	return send;
}

static bool sends_frames(enum wqe_opcode opcode)
{
	return opcode == WQE_SEND || opcode == WQE_LSO || opcode == WQE_ENHANCED_MPSW;
}

/* With next_segment(), this walks over the data segments of a WQE without sending it. */
static const uint8_t *first_segment(const struct send *send)
{
	if (send->ethernet == no_offloads || send->end < send->next ||
	    GET(ethernet_segment, send->ethernet, insert_vlan))
		return send->wqe + send->next;
	return send->wqe +
	       inline_end(header_offset(send), GET(ethernet_segment, send->ethernet, inline_size));
}

static const uint8_t *next_segment(const uint8_t *segment)
{
	if (!GET(data_segment, segment, is_inline))
		return segment + DS_BYTES;
	return segment + inline_end(INLINE_DATA_AT,
				    MIN(GET(data_segment, segment, byte_count), WQE_MAX_BYTES));
}

/* Of the buffers that a WQE points to. Zero if there are none, or one cannot be read. */
uint32_t send_digest(struct nic *nic, const struct sq *sq, const uint8_t *wqe)
{
	const struct send send = send_begin(nic, sq, wqe);
	uint32_t digest = 0;

	if (nic->config.no_payload || !sends_frames(GET(control_segment, wqe, opcode)))
		return 0;
	for (const uint8_t *at = first_segment(&send); at < wqe + send.end; at = next_segment(at)) {
		size_t size = GET(data_segment, at, byte_count);

		if (GET(data_segment, at, is_inline))
			continue;
		if (size > MAX_LSO_BYTES || !mkey_peek(nic, sq->wq.pd, at, send.frame, size))
			return 0;
		digest = digest_add(digest + 1, send.frame, size);
	}
	return digest;
}

static void describe_frames(const struct send *send, struct send_form *form)
{
	if (send->vector)
		memcpy(form->vector, send->vector, sizeof(form->vector));
	memcpy(form->ethernet, send->ethernet, sizeof(form->ethernet));
	for (const uint8_t *at = first_segment(send); at < send->wqe + send->end;
	     at = next_segment(at)) {
		bool is_inline = GET(data_segment, at, is_inline);

		form->pointer_after_inline |= !is_inline && form->inline_segments;
		form->inline_after_pointer |= is_inline && form->pointers;
		form->inline_segments += is_inline;
		form->pointers += !is_inline;
	}
}

static void record(const struct send *send)
{
	const struct wq *wq = &send->sq->wq;
	struct send_form form = {
		.wraps =
			wq->consumer % BIT(wq->log_size) * WQEBB_BYTES + send->end > wq->ring.size};

	memcpy(form.control, send->wqe, sizeof(form.control));
	if (sends_frames(GET(control_segment, send->wqe, opcode)) && send->end >= send->next)
		describe_frames(send, &form);
	record_send_wqe(send->nic, send->sq, &form);
}

enum syndrome send_wqe(struct nic *nic, const struct sq *sq, const uint8_t *wqe)
{
	enum wqe_opcode opcode = GET(control_segment, wqe, opcode);
	struct send send = send_begin(nic, sq, wqe);

	if (nic->recorded)
		record(&send);
	if (opcode == WQE_NOP)
		return SYNDROME_NONE;
	if (!sends_frames(opcode))
		return reject(&send, VIOLATION_WQE, "has an unknown opcode");
	if (GET(control_segment, wqe, opcode_modifier))
		return reject(&send, VIOLATION_UNMODELLED,
			      "has an opcode modifier, as legacy MPW does");
	if ((sq->wq.object.kind == KIND_SQ && !sq->domain) || send.end < send.next)
		return reject(&send, VIOLATION_WQE, "lacks a segment, or its SQ a TIS");
	if (send.vector && !GET(address_vector, send.vector, extended))
		return reject(&send, VIOLATION_CAPABILITY, "has a compact address vector");
	if (GET(ethernet_segment, send.ethernet, reserved_at_24) ||
	    GET(ethernet_segment, send.ethernet, reserved_at_61))
		return reject(&send, VIOLATION_RESERVED_BIT, "sets a reserved bit");
	if (is_tunneled(&send) && !ETH_CAP(nic, tunnel_stateless_vxlan))
		return reject(&send, VIOLATION_CAPABILITY,
			      "asks for inner checksums, which the card lacks");
	if (SEGMENT(&send, swp_inner_l3_offset) && !sq->allow_swp)
		return reject(&send, VIOLATION_CAPABILITY,
			      "has offsets for the software parser, without allow_swp");
	if (opcode == WQE_ENHANCED_MPSW)
		return send_many(&send);
	return opcode == WQE_LSO ? send_large(&send) : send_one(&send);
}
