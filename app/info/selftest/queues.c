/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks of the queues themselves, and of the port's counters and clock. */
#include <inttypes.h>
#include <poll.h>

#include <rte_cycles.h>
#include <rte_mbuf_dyn.h>

#include "checks.h"

enum {
	SHORTEST_FRAME = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN,
	PAGE = 4096
};

void check_loopback(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	const struct frame frame = frame_make(loop, (struct shape){0});

	round_trip(loop, new_txq(loop, (struct qpmd_txq_attr){0}), rxq, &frame);
}

static uint16_t longest_frame(const struct loop *loop)
{
	return loop->port.mtu + RTE_ETHER_HDR_LEN;
}

/* Every other burst is all alike, which lets the NIC compress its completions. */
static struct frame in_burst(struct loop *loop, unsigned int burst, unsigned int index)
{
	struct shape shape = kind(burst % 2 == 0 ? 0 : index);

	shape.number = burst * BURST + index;
	shape.size = SHORTEST_FRAME;
	if (burst % 2 != 0)
		shape.size += (longest_frame(loop) - SHORTEST_FRAME) * index / (BURST - 1);
	return frame_make(loop, shape);
}

void check_bursts(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});
	struct qpmd_queue_info rx = {0}, tx = {0};
	struct rte_mbuf *packets[BURST];
	struct frame frame;

	for (unsigned int burst = 0; burst < 8 * RING / BURST; burst++) {
		for (unsigned int i = 0; i < BURST; i++) {
			frame = in_burst(loop, burst, i);
			packets[i] = frame_pack(loop, &frame, UINT16_MAX);
		}
		send_packets(loop, txq, packets, BURST);
		for (unsigned int naps = 0; qpmd_rxq_ready(rxq) < BURST;)
			EXPECT(loop, nap(loop, &naps), "of burst %u, %u frames in %d arrived",
			       burst, qpmd_rxq_ready(rxq), BURST);
		catch_burst(loop, rxq);
		for (unsigned int i = 0; i < BURST; i++) {
			frame = in_burst(loop, burst, i);
			expect_frame(loop, rxq, &frame);
		}
	}
	for (unsigned int naps = 0; qpmd_txq_in_flight(txq) != 0; qpmd_tx_cleanup(txq))
		EXPECT(loop, nap(loop, &naps), "the NIC gives no completion for the last frames");
	qpmd_query_rxq(rxq, &rx);
	qpmd_query_txq(txq, &tx);
	conclude(loop, PASSED, "receives: %s; sends: %s", rx.mode, tx.mode);
}

static const struct rte_mbuf *chained_trip(struct loop *loop, uint16_t size)
{
	struct qpmd_rxq *rxq = new_receiver(
		loop, (struct qpmd_rxq_attr){loop->small_pool, 4 * RING, .scatter = true});
	const struct frame frame = frame_make(loop, (struct shape){.size = size});

	send_packets(loop, new_txq(loop, (struct qpmd_txq_attr){0}),
		     &(struct rte_mbuf *){frame_pack(loop, &frame, RTE_MAX(size / 5, USUAL_SIZE))},
		     1);
	return expect_frame(loop, rxq, &frame);
}

static void check_chains(struct loop *loop)
{
	if (longest_frame(loop) <= 2 * SMALL_BUFFER)
		conclude(loop, UNSETTLED, "raise the MTU above %d, and run this again",
			 2 * SMALL_BUFFER);
	EXPECT(loop, chained_trip(loop, longest_frame(loop))->nb_segs > 1,
	       "a long frame arrived in one short buffer");
}

static void check_largest_mtu(struct loop *loop)
{
	const uint16_t mtu = qpmd_query_device(loop->at.device)->max_mtu;

	if (loop->identity.is_virtual)
		conclude(loop, UNSETTLED,
			 "the physical function decides the largest frame: run this on it");
	own(loop, OWNED_MTU, loop->at.device);
	must(loop, qpmd_set_mtu(loop->at.device, mtu));
	chained_trip(loop, mtu + RTE_ETHER_HDR_LEN);
}

static void check_restart(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});

	for (uint16_t round = 0; round < 3; round++) {
		const struct frame frame = frame_make(loop, (struct shape){.number = round});

		round_trip(loop, txq, rxq, &frame);
		must(loop, qpmd_stop_txq(txq));
		must(loop, qpmd_stop_rxq(rxq));
		must(loop, qpmd_start_rxq(rxq));
		must(loop, qpmd_start_txq(txq));
	}
}

static void keep_buffer(void *buffer __rte_unused, void *unused __rte_unused)
{
}

void send_from_own_memory(struct loop *loop, uint8_t *area, size_t size)
{
	static struct rte_mbuf_ext_shared_info shared = {keep_buffer};
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});
	const struct frame frame = frame_make(loop, (struct shape){0});
	uint8_t *buffer = area + size - frame.size;
	struct rte_mbuf *packet;

	memcpy(buffer, frame.bytes, frame.size);
	must(loop, qpmd_register_memory(loop->at.sender, area, size));
	packet = frame_pack(loop, &frame, UINT16_MAX);
	rte_mbuf_ext_refcnt_set(&shared, 1);
	rte_pktmbuf_attach_extbuf(packet, buffer, (uintptr_t)buffer, frame.size, &shared);
	packet->data_len = frame.size;
	send_packets(loop, txq, &packet, 1);
	expect_frame(loop, rxq, &frame);
}

static void check_own_memory(struct loop *loop)
{
	static uint8_t page[PAGE] __rte_aligned(PAGE);

	send_from_own_memory(loop, page, sizeof(page));
}

static void check_missed(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});
	const struct frame frame = frame_make(loop, (struct shape){0});
	const uint32_t room = qpmd_rxq_posted(rxq);
	struct qpmd_port_drops drops = {0};
	uint64_t before, now;
	unsigned int naps = 0;

	must(loop, qpmd_query_port_drops(loop->at.device, &drops));
	must(loop, qpmd_query_missed(loop->at.device, &before));
	for (uint32_t i = 0; i < room + BURST; i++)
		send_frame(loop, txq, &frame);
	do
		must(loop, qpmd_query_missed(loop->at.device, &now));
	while (now - before < BURST && nap(loop, &naps));
	EXPECT(loop, now - before == BURST,
	       "%d frames found no buffer, and %" PRIu64 " were counted", BURST, now - before);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
}

static void check_interrupts(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){.interrupt = true});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});
	const struct frame frame = frame_make(loop, (struct shape){0});

	/* The number of an arming has two bits. */
	for (int round = 1; round <= 5; round++) {
		must(loop, qpmd_arm_rxq(rxq));
		send_frame(loop, txq, &frame);
		for (unsigned int naps = 0; !is_readable(qpmd_rxq_fd(rxq));)
			EXPECT(loop, nap(loop, &naps), "interrupt %d did not come", round);
		must(loop, qpmd_disarm_rxq(rxq));
		expect_frame(loop, rxq, &frame);
	}
}

static uint64_t read_clock(struct loop *loop)
{
	uint64_t ticks;

	must(loop, qpmd_read_clock(loop->at.device, &ticks));
	return ticks;
}

void check_timestamps(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){.timestamp = true});
	struct qpmd_txq *txq = new_txq(loop, (struct qpmd_txq_attr){0});
	const int field = rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL);
	const struct frame frame = frame_make(loop, (struct shape){0});
	const uint64_t before = read_clock(loop);
	const struct rte_mbuf *packet = round_trip(loop, txq, rxq, &frame);
	const uint64_t stamp = *RTE_MBUF_DYNFIELD(packet, field, const rte_mbuf_timestamp_t *);
	const uint64_t after = read_clock(loop);

	EXPECT(loop, before != after, "the clock stands still");
	EXPECT(loop, before <= stamp && stamp <= after,
	       "it lies %.3g ticks after the first, and the second %.3g",
	       (double)(int64_t)(stamp - before), (double)(int64_t)(after - before));
}

/* The host may be busy between two readings, so one good measurement is enough. */
static void check_clock(struct loop *loop)
{
	const double stated = qpmd_query_device(loop->at.device)->clock_khz, tolerance = 0.05;
	double measured = 0;

	for (unsigned int try = 1; try <= 8; try++) {
		const uint64_t ticks = read_clock(loop), start = rte_get_timer_cycles();

		rte_delay_us_sleep(try * 50 * US_PER_S / MS_PER_S);
		measured = read_clock(loop) - ticks;
		measured /=
			(double)(rte_get_timer_cycles() - start) * MS_PER_S / rte_get_timer_hz();
		if (measured > stated * (1 - tolerance) && measured < stated * (1 + tolerance))
			return;
	}
	conclude(loop, FAILED, "it runs at %.0f kHz, and the firmware says %.0f", measured, stated);
}

void check_subnet(struct loop *loop)
{
	struct qpmd_ipoib_info info = {0};
	struct qpmd_path path = {0};

	need_groups(loop);
	must(loop, qpmd_query_ipoib(loop->at.device, &info));
	must(loop, qpmd_query_path(loop->at.device, &info.gid, &path));
	EXPECT(loop, path.lid == info.lid, "the path to the port's own GID leads to another LID");
}

const struct check queue_checks[] = {
	{"bursts", "Frames of every kind and size arrive whole and in order", check_bursts},
	{"chains", "A frame leaves from several buffers, and arrives in several", check_chains},
	{"largest-mtu", "A frame of the largest MTU arrives", check_largest_mtu, QPMD_CAP_VFIO,
	 QPMD_CAP_INFINIBAND},
	{"restart", "Queues stop and start again", check_restart},
	{"own-memory", "A frame leaves from memory that is not EAL's", check_own_memory},
	{"missed", "Frames that find no buffer are counted", check_missed,
	 QPMD_CAP_DEVX | QPMD_CAP_MISSED},
	{"interrupts", "A frame wakes an armed queue", check_interrupts, QPMD_CAP_INTERRUPT},
	{"timestamps", "A frame's time lies between two readings of the clock", check_timestamps,
	 QPMD_CAP_TIMESTAMP},
	{"clock", "The clock runs at its stated rate", check_clock, QPMD_CAP_TIMESTAMP,
	 .stands_on = NEEDS_DEVICE},
	{"subnet", "The subnet administrator answers through the GSI QP", check_subnet,
	 QPMD_CAP_INFINIBAND, .stands_on = NEEDS_DEVICE},
	{0},
};
