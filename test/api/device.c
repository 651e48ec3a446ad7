/* SPDX-License-Identifier: BSD-3-Clause */
#include "device.h"

#include <rte_random.h>

#include "failing.h"

struct qpmd_device *device;
struct rte_mempool *pool;

static size_t heap_before;

static bool link_is_up(void)
{
	struct qpmd_port port;

	assert_ok(qpmd_query_port(device, &port));
	return port.link_up;
}

static void device_open(const struct qpmd_options *options)
{
	if (qpmd_open(SIM_PCI, options, &device) != 0 || qpmd_set_link(device, true) != 0)
		fail_msg("%s", qpmd_last_error());
	assert_soon(link_is_up());
}

void device_reopen(const struct qpmd_options *options)
{
	qpmd_close(device);
	device_open(options);
}

int device_before(void **state __rte_unused)
{
	if (pool == NULL)
		pool = pool_create("packets", 4096, RTE_MBUF_DEFAULT_BUF_SIZE);
	rte_srand(1);
	heap_before = holdings_now().heap;
	device_open(NULL);
	return 0;
}

int device_after(void **state __rte_unused)
{
	failing_stop();
	qpmd_close(device);
	assert_int_equal(holdings_now().heap, heap_before);
	assert_pool_whole(pool);
	return 0;
}

void assert_refused(int result, int code, const char *text)
{
	assert_int_equal(result, -code);
	if (strstr(qpmd_last_error(), text) == NULL)
		fail_msg("expected \"%s\" in \"%s\"", text, qpmd_last_error());
}

void send_frame(struct qpmd_txq *txq, const struct frame *frame)
{
	struct rte_mbuf *packet = frame_packet(frame, pool, 0);

	assert_soon(qpmd_tx_burst(txq, &packet, 1) == 1);
}

unsigned int await_frame(struct qpmd_rxq *const *queues, unsigned int count,
			 const struct frame *frame)
{
	unsigned int index = count - 1;
	struct rte_mbuf *packet;

	assert_soon(qpmd_rx_burst(queues[index = (index + 1) % count], &packet, 1) == 1);
	assert_frame(packet, frame);
	rte_pktmbuf_free(packet);
	return index;
}

int main(int argc, char **argv)
{
	return check_main(argc, argv,
			  (const struct suite *[]){&qp_suite, &sequence_suite, &standby_suite,
						   &thread_suite, &segment_suite, &tunnel_suite,
						   NULL});
}
