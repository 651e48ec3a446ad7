/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * TSO for a run of packets whose headers have one layout, which is then worked out and checked only
 * once. They must have all their headers in the first mbuf, and need no VLAN tag.
 */
#ifndef QPMD_DATAPATH_TX_TSO_H
#define QPMD_DATAPATH_TX_TSO_H

#include "datapath/tx/tunnel.h"
#include "datapath/vector.h"

enum {
	MIN_TSO_RUN = 4 /* fewer packets are sent sooner one by one */
};

static __rte_always_inline uint32_t tso_header_size(const struct rte_mbuf *packet, bool tunnel)
{
	return (tunnel ? packet->outer_l2_len + packet->outer_l3_len : 0) + packet->l2_len +
	       packet->l3_len + packet->l4_len;
}

/* Sets the MSS and the checksums of a WQE. False if the mbuf's header lengths cannot be right. */
static __rte_always_inline bool finish_tso(const struct tx_ring *ring, struct send_wqe *wqe,
					   const struct rte_mbuf *packet, const uint8_t *frame,
					   uint32_t tag_size, bool tunnel)
{
	wqe->mss = rte_cpu_to_be_16(packet->tso_segsz);
	wqe->cs_flags = MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM;
	if (!tunnel)
		return likely(packet->l2_len >= RTE_ETHER_HDR_LEN);
	return likely(packet->outer_l2_len >= RTE_ETHER_HDR_LEN) &&
	       finish_tunnel_tso(ring, wqe, packet, frame, tag_size);
}

static __rte_always_inline bool may_begin_tso_run(struct rte_mbuf *const *packets, uint32_t count)
{
	if (count < MIN_TSO_RUN)
		return false;
	for (size_t i = 1; i < MIN_TSO_RUN; i++)
		if (packets[i]->tx_offload != packets[0]->tx_offload ||
		    packets[i]->nb_segs != packets[0]->nb_segs)
			return false;
	return true;
}

/* How many of the leading packets have their headers laid out like the first. */
static __rte_always_inline uint32_t count_same_layout(const struct tx_ring *ring,
						      struct rte_mbuf *const *packets,
						      uint32_t count, uint32_t header,
						      const bool tunnel)
{
	const struct rte_mbuf *first = packets[0];
	const uint64_t tested = (ring->offloads & (RTE_MBUF_F_TX_VLAN | TX_TUNNEL_FLAGS)) |
				RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_TUNNEL_MASK,
		       flags = RTE_MBUF_F_TX_TCP_SEG | (tunnel ? ring->tunnel : 0);
	const struct header_offsets at = header_offsets(first, 0);
	struct rte_mbuf *const *next = packets;

	if (tunnel && unlikely(may_have_extension_headers(first)))
		count = 1;
	for (; next < packets + count; next++) {
		const struct rte_mbuf *packet = *next;

		if (unlikely((packet->ol_flags & tested) != flags) ||
		    unlikely(packet->tx_offload != first->tx_offload) ||
		    unlikely(packet->nb_segs != first->nb_segs) ||
		    unlikely(packet->data_len < header) ||
		    (tunnel && unlikely(!same_tunnel_headers(
				       ring, at, rte_pktmbuf_mtod(first, const uint8_t *),
				       rte_pktmbuf_mtod(packet, const uint8_t *)))))
			break;
	}
	return next - packets;
}

/* What those packets have in common. */
struct tso_layout {
	struct send_wqe wqe; /* the start of each packet's WQE */
	size_t header;       /* its length */
	size_t dsegs;        /* their offset in the WQE */
	uint32_t mss, max_payload, nb_segs;
};

/* Stops at a packet with a payload of a wrong length, or in other memory than the last ones. */
static __rte_always_inline uint32_t write_tso_batch(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, const struct tso_layout *layout,
						    const size_t chunk, const bool chains)
{
	const uint32_t nb_segs = chains ? layout->nb_segs : 1;
	const size_t most_ds = header_ds(layout->header) + nb_segs;
	struct wqe_batch batch = batch_begin(ring, count, MLX5_OPCODE_TSO, wqe_wqebbs(most_ds));
	uint64_t payloads = 0;
	uint32_t more_frames = 0;
	size_t taken = 0;

	for (; taken < batch.max_packets; taken++) {
		const struct rte_mbuf *packet = packets[taken];
		const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
		struct mlx5_wqe_data_seg *const dsegs = RTE_PTR_ADD(batch.next, layout->dsegs);
		uint32_t payload = 0;
		const struct mlx5_wqe_data_seg *end = write_chain_dsegs(
			ring, dsegs, (struct cursor){packet, layout->header, nb_segs - 1},
			WHOLE_CHAIN, &payload, false);

		if (unlikely(end == NULL) || unlikely(payload - 1 >= layout->max_payload))
			break;
		/* The padding must not show what the SQ held before. */
		memset(dsegs - 1, 0, MLX5_SEND_WQE_DS);
		ring->last = memcpy(batch.next, &layout->wqe, sizeof(layout->wqe));
		copy_in_chunks(inline_bytes(batch.next), frame, layout->header, chunk);
		more_frames += (payload - 1) / layout->mss;
		payloads += payload;
		batch_advance(&batch,
			      chains ? RTE_PTR_DIFF(end, batch.next) / MLX5_SEND_WQE_DS : most_ds);
	}
	copy_pointers(batch.mbufs, packets, taken);
	tx_count_chains(ring, taken, taken * nb_segs);
	ring->packets += more_frames;
	return batch_end(ring, &batch, ring->last, taken,
			 payloads + (taken + more_frames) * layout->header);
}

/* Each of the four kinds has a loop of its own. */
static __rte_noinline uint32_t write_tso_batch_of(struct tx_ring *ring, struct rte_mbuf **packets,
						  uint32_t count, const struct tso_layout *layout)
{
	const size_t twice = 2 * (size_t)COPY_CHUNK;

	if (layout->header > twice)
		return layout->nb_segs == 1
			       ? write_tso_batch(ring, packets, count, layout, twice, false)
			       : write_tso_batch(ring, packets, count, layout, twice, true);
	return layout->nb_segs == 1
		       ? write_tso_batch(ring, packets, count, layout, COPY_CHUNK, false)
		       : write_tso_batch(ring, packets, count, layout, COPY_CHUNK, true);
}

/* Returns 0 if the first packet does not suit a run, as where its WQE would wrap around. */
static __rte_always_inline uint32_t write_tso_run(struct tx_ring *ring, struct rte_mbuf **packets,
						  uint32_t count, const bool tunnel)
{
	const struct rte_mbuf *first = packets[0];
	const uint32_t header = tso_header_size(first, tunnel);
	struct tso_layout layout = {
		.header = header,
		.dsegs = (size_t)header_ds(header) * MLX5_SEND_WQE_DS,
		.mss = first->tso_segsz,
		.max_payload = tso_max_payload(ring, first, header, 0),
		.nb_segs = first->nb_segs,
	};

	tx_init_wqe(&layout.wqe, 0);
	begin_inline_header(&layout.wqe, header);
	if (unlikely(header < COPY_CHUNK) || unlikely(header > first->data_len) ||
	    unlikely(layout.max_payload == 0) || unlikely(first->nb_segs == 0) ||
	    unlikely(header_ds(header) + first->nb_segs > WQE_MAX_DS) ||
	    unlikely(!finish_tso(ring, &layout.wqe, first, rte_pktmbuf_mtod(first, const uint8_t *),
				 0, tunnel)))
		return 0;
	return write_tso_batch_of(ring, packets,
				  count_same_layout(ring, packets, count, header, tunnel), &layout);
}

#endif
