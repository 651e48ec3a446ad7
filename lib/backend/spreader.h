/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Spreading in the NIC. A TIR hashes one type of packet only, so a small flow table sorts packets
 * by type among up to six TIRs, which share one indirection table (RQT). A flow then needs just one
 * rule, which leads to that table.
 */
#ifndef QPMD_BACKEND_SPREADER_H
#define QPMD_BACKEND_SPREADER_H

#include "backend/queue.h"
#include "backend/rule.h"

enum {
	SPREADER_TYPES = 6
};

/* struct qpmd_rss_attr in the NIC's terms. */
struct spreader_setting {
	const struct endpoint *endpoint;
	uint32_t table[QPMD_MAX_RSS_TABLE]; /* RQ numbers */
	struct nic_queue *default_queue;
	uint8_t key[QPMD_RSS_KEY_SIZE];
	uint32_t types, ignored;
};

/* Starts all zero. */
struct spreader {
	struct table *sorter;
	struct nic_entry default_entry;
	struct nic_queue *default_queue;
	struct object default_tir, rqt;
	uint32_t rqt_entries[QPMD_MAX_RSS_TABLE];
	struct hasher {
		struct object tir;
		struct nic_entry entry;
		uint8_t key[QPMD_RSS_KEY_SIZE];
		uint32_t fields;
	} hashers[SPREADER_TYPES];
};

/*
 * Makes or changes whatever differs. No packet is lost meanwhile. After a failure the spreader is
 * somewhere between the two settings, and can be given either.
 */
int spreader_apply(struct nic *nic, struct spreader *spreader,
		   const struct spreader_setting *setting);
void spreader_release(struct nic *nic, struct spreader *spreader);

/* The destination of rules that lead to one queue. */
int nic_queue_destination(struct nic_queue *queue, struct destination *to);

#endif
