/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's way from the port to a buffer and a CQE. */
#include <netinet/tcp.h>

#include "device.h"
#include "packet.h"

/* How long a source that can wait gives a failed queue to recover. */
#define RECOVERY_TIME (3000 * MILLISECOND)

/* And how long it gives a reader that has stopped. */
#define READER_PAUSE (100 * MILLISECOND)

enum {
	SMALL_BACKLOG = 128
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

static void describe(uint8_t *cqe, const struct packet *packet, const struct spread *spread)
{
	SET(cqe, cqe, opcode, CQE_RECEIVED);
	SET(cqe, cqe, rss_hash, spread->hash);
	SET(cqe, cqe, hashed_l3, spread->hashed_l3);
	SET(cqe, cqe, hashed_l4, spread->hashed_l4);
	SET(cqe, cqe, checksum, packet_raw_checksum(packet));
	SET(cqe, cqe, l2_ok, 1);
	if (!packet->ip_version)
		return;
	SET(cqe, cqe, l3_ok, packet_l3_ok(packet));
	SET(cqe, cqe, l4_ok, packet_l4_ok(packet));
	SET(cqe, cqe, l3_type, packet->ip_version == 4 ? CQE_L3_IPV4 : CQE_L3_IPV6);
	SET(cqe, cqe, l4_type, l4_type(packet));
	SET(cqe, cqe, ip_fragment, packet->fragment);
	SET(cqe, cqe, ip_options, packet->options);
}

static enum syndrome scatter(struct nic *nic, const struct wq *wq, const uint8_t *data, size_t size)
{
	uint8_t wqe[WQE_MAX_BYTES];
	size_t stride = BIT(wq->log_stride);

	if (!wq_fetch(nic, wq, wq->consumer, wqe, stride))
		return SYNDROME_LOCAL_PROTECTION;
	for (size_t at = 0; size && at < stride; at += WQE_SEGMENT) {
		const uint8_t *segment = wqe + at;
		size_t room = GET(data_segment, segment, byte_count);
		/* A count of zero stands for 2 GiB. */
		size_t part = room ? MIN(size, room) : size;

		if (GET(data_segment, segment, lkey) == TERMINATOR_LKEY)
			break;
		if (!key_transfer(nic, wq->pd, segment, (void *)data, part, true))
			return SYNDROME_LOCAL_PROTECTION;
		data += part;
		size -= part;
	}
	return size ? SYNDROME_LOCAL_LENGTH : SYNDROME_NONE;
}

static bool strips_vlan(const struct rq *rq, const struct packet *packet)
{
	return rq->strip_vlan && packet->tags[0].type == ETH_P_8021Q;
}

/* The frame as the queue wants it: without its tag, or with its FCS. */
static const uint8_t *edit(const struct rq *rq, const struct packet *packet, uint8_t *copy,
			   size_t *size)
{
	const size_t addresses = 2UL * ETH_ALEN;
	size_t cut = strips_vlan(rq, packet) ? VLAN_BYTES : 0;

	*size = packet->size - cut;
	if (!cut && !rq->scatter_fcs)
		return packet->data;
	memcpy(copy, packet->data, addresses);
	memcpy(copy + addresses, packet->data + addresses + cut, *size - addresses);
	if (rq->scatter_fcs) {
		uint32_t fcs = htole32(frame_fcs(packet->data, packet->size));

		memcpy(copy + *size, &fcs, sizeof(fcs));
		*size += sizeof(fcs);
	}
	return copy;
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

static void fill_buffer(struct nic *nic, const struct spread *spread, const struct packet *packet,
			uint8_t *cqe, uint32_t flow_tag)
{
	struct rq *rq = spread->rq;
	struct nic_faults *faults = nic->config.faults;
	uint8_t copy[PORT_MAX_MTU];
	size_t size;
	const uint8_t *data = edit(rq, packet, copy, &size);
	enum syndrome syndrome = faults->rx_error ? atomic_exchange(&faults->rx_error, 0)
						  : scatter(nic, &rq->wq, data, size);

	if (syndrome) {
		fail(nic, rq, cqe, syndrome);
		return;
	}
	describe(cqe, packet, spread);
	SET(cqe, cqe, byte_count, size);
	SET(cqe, cqe, flow_tag, flow_tag);
	if (strips_vlan(rq, packet)) {
		SET(cqe, cqe, vlan_stripped, 1);
		SET(cqe, cqe, vlan_tci, packet->tags[0].tci);
	}
	COUNT(nic, rx_packets, 1);
	COUNT(nic, rx_bytes, size);
}

static void deliver(struct nic *nic, const struct spread *spread, const struct packet *packet,
		    uint32_t flow_tag)
{
	struct rq *rq = spread->rq;

	if (rq->wq.state == WQ_READY && !rq_has_buffer(nic, rq)) {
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
	fill_buffer(nic, spread, packet, cqe, flow_tag);
	rq->wq.consumer++;
}

static bool worth_waiting_for(struct nic *nic, struct rq *rq)
{
	if (rq->wq.state != WQ_READY)
		return rq->failed_at && nic->now - rq->failed_at < RECOVERY_TIME;
	/* net_mlx5 drops packets by steering them to a tiny queue that it never fills. */
	return !rq_has_buffer(nic, rq) && (rq->ever_posted || rq->wq.log_size > 1);
}

/*
 * A card sends while it receives, but the model may be off the processor. A forwarder that read a
 * whole ring meanwhile would overflow its send queue, so a source leaves it half a ring at most.
 */
static bool reader_is_behind(struct nic *nic, struct rq *rq, enum patience patience)
{
	uint32_t consumer = rq->last_read;
	uint32_t backlog = cq_backlog(nic, rq->wq.cq, &consumer);

	if (consumer != rq->last_read || !backlog) {
		rq->last_read = consumer;
		rq->last_read_at = nic->now;
	}
	if (rq->wq.state != WQ_READY || backlog < MAX(SMALL_BACKLOG, BIT(rq->wq.log_size) / 2))
		return false;
	return nic->now - rq->last_read_at < READER_PAUSE ||
	       (patience & WAIT_FOR_FIRST_READ && !consumer);
}

static bool must_wait(struct nic *nic, const struct spread *spreads, unsigned count,
		      enum patience patience)
{
	bool wanted = false;

	for (unsigned i = 0; i < count; i++) {
		struct rq *rq = spreads[i].rq;

		if (patience & WAIT_FOR_BUFFER && worth_waiting_for(nic, rq))
			return true;
		if (patience & WAIT_FOR_READER && reader_is_behind(nic, rq, patience))
			return true;
		wanted |= rq->wq.state == WQ_READY && !wq_is_kernels(&rq->wq);
	}
	return patience & WAIT_FOR_RULE && !wanted;
}

static void account(struct nic *nic, const struct packet *packet, const struct verdict *verdict)
{
	port_count(nic->config.counters->received, packet->data, packet->size);
	for (unsigned i = 0; i < verdict->counter_count; i++) {
		verdict->counters[i]->packets++;
		verdict->counters[i]->octets += packet->size;
	}
	if (!verdict->matched)
		COUNT(nic, rx_unsteered, 1);
	else if (!verdict->tir_count)
		COUNT(nic, rx_dropped, 1);
}

bool nic_receive(struct nic *nic, const uint8_t *frame, size_t size, enum patience patience)
{
	struct spread spreads[MAX_TARGETS];
	struct verdict verdict;
	struct packet packet;

	if (!nic_alive(nic) || !port_is_up(nic) || size < ETH_HLEN) {
		COUNT(nic, rx_dropped, 1);
		return true;
	}
	if (!port_fits(nic, size)) {
		if (patience & WAIT_FOR_RULE)
			return false;
		COUNT(nic, rx_oversize, 1);
		return true;
	}
	packet_parse(&packet, frame, size);
	steer(nic, &packet, &verdict);
	for (unsigned i = 0; i < verdict.tir_count; i++)
		spreads[i] = tir_spread(verdict.tirs[i], &packet);
	if (must_wait(nic, spreads, verdict.tir_count, patience))
		return false;
	account(nic, &packet, &verdict);
	for (unsigned i = 0; i < verdict.tir_count; i++)
		deliver(nic, &spreads[i], &packet, verdict.flow_tag);
	return true;
}
