/* SPDX-License-Identifier: BSD-3-Clause */
/* libqpmd's own interface, on a NIC that receives what it sends (qpmd-sim --loopback). */
#ifndef QPMD_TEST_DEVICE_H
#define QPMD_TEST_DEVICE_H

#include <qpmd.h>

#include "check.h"
#include "pool.h"
#include "sim.h"

enum {
	RING = 128
};

/* Each test gets an open device, whose closing must free all that the test left on it. */
#define DEVICE_TEST(name) cmocka_unit_test_setup_teardown(name, device_before, device_after)
int device_before(void **state);
int device_after(void **state);
void device_reopen(const struct qpmd_options *options);

extern const struct suite qp_suite, sequence_suite, standby_suite, thread_suite, segment_suite,
	tunnel_suite;

extern struct qpmd_device *device;
extern struct rte_mempool *pool;

/* A call failed with this code, and its sentence holds this text. */
void assert_refused(int result, int code, const char *text);

void send_frame(struct qpmd_txq *txq, const struct frame *frame);
/* Waits for the frame on any of the queues, and returns the index of that one. */
unsigned int await_frame(struct qpmd_rxq *const *queues, unsigned int count,
			 const struct frame *frame);

#endif
