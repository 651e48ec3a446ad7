/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is to become of an arriving frame. It is planned first, since its source may have to wait.
 */
#pragma once

#include "device.h"
#include "packet.h"

/* The first part of a CQE, which describes the frame's headers. */
enum {
	FINDINGS_BYTES = OFFSET(cqe, user_index) / 8
};

/* All that the parser, the flow tables and a TIR decide about a frame. */
struct delivery {
	struct rq *rq;
	uint32_t flow_tag;
	uint8_t findings[FINDINGS_BYTES];
	uint16_t size; /* of the frame, or of a datagram's payload */
	uint16_t pkey;
	uint16_t lro_bytes; /* as in struct rss_result */
	bool strip_vlan;
};

struct plan {
	const struct nic *nic;
	enum cast cast;
	bool matched, bad_pkey, bad_qkey;
	unsigned count, counter_count;
	struct delivery deliveries[MAX_TARGETS];
	struct traffic *counters[MAX_TARGETS];
};

/* `sender` is NULL for a frame from the wire. */
void plan_steered(struct plan *plan, const struct flow_table *root, const struct packet *packet,
		  const struct sq *sender);
void plan_direct(struct plan *plan, struct rq *rq, const struct packet *packet);
bool plan_datagram(struct nic *nic, struct plan *plan, const uint8_t *packet, size_t size,
		   const struct sq *sender);
const uint8_t *datagram_for_buffer(struct nic *nic, const uint8_t *packet);
/* The bytes that the frame takes in the queue's buffer. */
size_t delivery_buffer_size(const struct nic *nic, const struct delivery *delivery);
/* Puts the frame in a buffer and writes its CQE, without LRO. */
void deliver_frame(struct nic *nic, const struct delivery *delivery, const uint8_t *frame);

/* lro.c */

/* Ends the queue's session unless the frame continues it. Returns whether it does. */
bool lro_make_way(struct nic *nic, const struct delivery *delivery, const uint8_t *frame);
/* Returns whether the frame has become part of a session. */
bool lro_take(struct nic *nic, const struct delivery *delivery, const uint8_t *frame);
