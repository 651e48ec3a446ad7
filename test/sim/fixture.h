/* SPDX-License-Identifier: BSD-3-Clause */
/* A modelled NIC with no attachment: the test is its driver, its memory and its cable. */
#pragma once

#include <glib.h>
#include <setjmp.h>

#include <cmocka.h>

#include "model/descriptors.h"
#include "model/nic.h"

enum {
	LOG_RING = 6,
	RING = 1 << LOG_RING,
	BUFFER_BYTES = 256,
	FRAME_BYTES = 60
};

#define COMMAND(in, layout, OPCODE) \
	uint8_t in[BYTES(layout##_in) + 64] = {OP(OPCODE) >> 8, OP(OPCODE) & 0xff}
#define RUN(in)  run(in, sizeof(in))
#define MAKE(in) make(in, sizeof(in))

struct queue {
	_Alignas(ADAPTER_PAGE) uint8_t ring[RING][WQEBB_BYTES];
	uint8_t dbr[DBR_BYTES];
	uint32_t number;
	uint16_t posted;
};

extern struct fixture {
	struct queue eq, rx_cq, tx_cq, rq, sq;
	_Alignas(ADAPTER_PAGE) uint8_t buffers[RING][BUFFER_BYTES];
	struct nic *nic;
	struct nic_counters counters;
	struct nic_faults faults;
	uint32_t live[KINDS];
	uint32_t uar, pd, domain, lkey, tis, tir, table;
	uint8_t out[BYTES(query_hca_cap_out)];
	unsigned violations, interrupts;
	enum violation violation;
	char complaint[256];
	GPtrArray *sent; /* of GBytes */
} f;

#define ON(profile, test) cmocka_unit_test_prestate_setup_teardown(test, start, finish, profile)
#define UNKIND(test)      cmocka_unit_test_prestate_setup_teardown(test, start_unkind, finish, "cx5")

/* A NIC that has only been powered on. */
void power_on(const char *profile);
/* One that runs, with a ready RQ and SQ, and a root table without entries. */
int start(void **profile);
/* The same, but unkind. */
int start_unkind(void **profile);
/* Fails if a violation was not expected. */
int finish(void **state);

uint8_t run(const uint8_t *in, size_t size);
uint32_t make(const uint8_t *in, size_t size);
uint8_t destroy(uint16_t opcode, uint32_t number);
uint8_t move(uint16_t opcode, const struct queue *queue, unsigned from, unsigned to);
void expect_violation(enum violation kind, const char *words);

/* Makes the RQ anew, from a wq context that lacks its ring. Call it before adding any entry. */
uint8_t replace_rq(const uint8_t *wq);

uint32_t add_group(uint32_t table, uint32_t first, uint32_t last, const uint8_t *mask);
uint8_t add_entry(uint32_t group, uint32_t index, const uint8_t *value, uint32_t tag);
void steer_all(void);

void post_buffers(unsigned count);
void udp_frame(uint8_t frame[FRAME_BYTES], uint16_t port);
void receive(uint16_t port);

/* Starts a signalled SEND of one buffer at the producer index. */
uint8_t *post_send(void);
void ring_doorbell(const uint8_t *wqe);
