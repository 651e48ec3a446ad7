/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs of Ethernet packets of one mbuf whose WQE is one block: for VLAN insertion, and for cards
 * without multi-packet WQEs. Built for each instruction set.
 */
#include "datapath/tx_describe.h"
#include "datapath/tx_run.h"
#include "datapath/tx_segments.h"

/* A tag pushes the last four bytes back out of the inline header. */
static __rte_always_inline void write_l2(struct wqe_header *wqe, const struct rte_mbuf *packet,
					 bool tagged)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
	uint8_t *to = inline_bytes(wqe, L2_SIZE);
	struct wqe_data *data = (struct wqe_data *)(to + L2_SIZE);

	memcpy(to, frame, L2_SIZE);
	if (!tagged)
		return;
	write_tag(to + MACS_SIZE, packet->vlan_tci);
	memcpy(to + MACS_SIZE + RTE_VLAN_HLEN, frame + MACS_SIZE, RTE_ETHER_TYPE_LEN);
	data->length = rte_cpu_to_be_32(packet->data_len - RTE_ETHER_HDR_LEN);
	data->address = rte_cpu_to_be_64((uintptr_t)frame + RTE_ETHER_HDR_LEN);
}

/* With `inlined` the WQE has the L2 header and any tag. With `all_tagged` every packet has one. */
static __rte_always_inline uint32_t send_small(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, const bool inlined,
					       const bool all_tagged)
{
	const uint32_t ahead = WQE_HEADER_SEGMENTS + inlined;
	const uint64_t offloads = ring->offloads,
		       tag_flag = all_tagged || !inlined ? RTE_MBUF_F_TX_VLAN : 0;
	const struct likeness like = {
		.tested = offloads & (RTE_MBUF_F_TX_TCP_SEG | tag_flag),
		.flags = all_tagged ? RTE_MBUF_F_TX_VLAN : 0,
		.skip = inlined ? L2_SIZE : 0,
		.stride = WQE_BLOCK / WQE_SEGMENT,
		.search = true,
	};
	struct run run = run_open(ring, count, WQE_SEND, 1);
	uint32_t bytes = 0;
	const size_t taken = describe(ring, (struct wqe_data *)run.first + ahead, run.kept, packets,
				      run.most, &like, &bytes);

	for (size_t i = 0; i < taken; i++) {
		const struct rte_mbuf *packet = packets[i];
		const uint64_t flags = packet->ol_flags & offloads;
		const bool tagged = all_tagged || (inlined && flags & RTE_MBUF_F_TX_VLAN);

		tx_open(run.next, wqe_checksums(flags));
		if (inlined)
			write_l2(run.next, packet, tagged);
		else if (tagged)
			ask_for_tag(run.next, packet->vlan_tci);
		if (tagged)
			bytes += RTE_VLAN_HLEN;
		run_advance(&run, ahead + 1);
	}
	return run_close(ring, &run, RTE_PTR_SUB(run.next, WQE_BLOCK), taken, bytes);
}

uint32_t BURST_NAME(tx_small)(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count)
{
	const bool inlined = tx_inlines_l2(ring);

	if (ring->min_inline > L2_SIZE)
		return 0;
	if (packets[0]->ol_flags & ring->offloads & RTE_MBUF_F_TX_VLAN &&
	    (ring->multi_packet || !inlined))
		return inlined ? send_small(ring, packets, count, true, true)
			       : send_small(ring, packets, count, false, true);

	return inlined ? send_small(ring, packets, count, true, false)
		       : send_small(ring, packets, count, false, false);
}
