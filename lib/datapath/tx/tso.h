/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * TSO for a run of packets whose headers have one layout, which is then worked out and checked only
 * once. They must have all their headers in the first mbuf, and need no VLAN tag.
 */
#ifndef QPMD_DATAPATH_TX_TSO_H
#define QPMD_DATAPATH_TX_TSO_H

#include "datapath/tx/header_pattern.h"
#include "datapath/vector.h"

enum {
	MIN_TSO_RUN = 4 /* fewer packets are sent sooner one by one */
};

/* Sets the MSS and the checksums of a WQE. False if the mbuf's header lengths cannot be right. */
static __rte_always_inline bool finish_tso(const struct tx_ring *ring, struct send_wqe *wqe,
					   const struct rte_mbuf *packet, const uint8_t *frame,
					   uint32_t tag_size, bool tunnel)
{
	wqe->mss = rte_cpu_to_be_16(packet->tso_segsz);
	wqe->cs_flags = MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM;
	if (tunnel)
		return finish_tunnel_tso(ring, wqe, packet, frame, tag_size);
	return has_ip_at(frame, packet->l2_len + tag_size) &&
	       has_tcp_headers(packet, frame + packet->l2_len + tag_size);
}

static __rte_always_inline bool may_begin_tso_run(struct rte_mbuf *const *packets, uint32_t count,
						  const bool uniform)
{
	if (count < MIN_TSO_RUN)
		return false;
	for (size_t i = 1; i < MIN_TSO_RUN; i++)
		if (!has_lengths(packets[i], packets[0]->tx_offload, packets[0]->nb_segs, uniform))
			return false;
	return true;
}

/* What the packets of a run have in common. */
struct tso_layout {
	struct send_wqe wqe;       /* the start of each packet's WQE */
	size_t header;             /* the length of all the headers */
	size_t dsegs;              /* their offset in the WQE */
	uint32_t nb_segs;          /* of the longest chain */
	uint32_t mss, max_payload; /* of the first packet */
	uint32_t max_mss;
};

/* Works out the layout of a packet, all but its `nb_segs`. False if it cannot begin a run. */
static __rte_always_inline bool find_layout(const struct tx_ring *ring,
					    const struct rte_mbuf *first, struct tso_layout *layout,
					    const bool tunnel)
{
	const uint32_t header = tso_header_size(first, tunnel);

	*layout = (struct tso_layout){
		.header = header,
		.dsegs = (size_t)header_ds(header) * MLX5_SEND_WQE_DS,
		.mss = first->tso_segsz,
		.max_payload = tso_max_payload(ring, first, header, 0),
		.max_mss = ring->max_frame - header,
	};
	tx_init_wqe(&layout->wqe, 0);
	begin_inline_header(&layout->wqe, header);
	return can_be_pattern(ring, first, tunnel) && likely(header >= COPY_CHUNK) &&
	       likely(header <= first->data_len) && likely(layout->max_payload != 0) &&
	       likely(finish_tso(ring, &layout->wqe, first,
				 rte_pktmbuf_mtod(first, const uint8_t *), 0, tunnel));
}

/*
 * How many of the leading packets have their headers laid out like the first, or 0 if one of them
 * is too long a chain for a WQE. Sets the layout's `nb_segs`.
 */
static __rte_always_inline uint32_t count_same_layout(const struct tx_ring *ring,
						      struct rte_mbuf *const *packets,
						      uint32_t count, struct tso_layout *layout,
						      const bool tunnel, const bool uniform)
{
	const struct rte_mbuf *first = packets[0];
	const uint64_t tested = (ring->offloads & (RTE_MBUF_F_TX_VLAN | TX_TUNNEL_FLAGS)) |
				RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_TUNNEL_MASK,
		       flags = RTE_MBUF_F_TX_TCP_SEG | (tunnel ? ring->tunnel : 0);
	const struct header_pattern pattern = header_pattern_of(ring, first, tunnel);
	struct rte_mbuf *const *next = packets;
	uint32_t most_chained = 0;

	for (; next < packets + count; next++) {
		const struct rte_mbuf *packet = *next;

		if (unlikely((packet->ol_flags & tested) != flags) ||
		    unlikely(!matches_pattern(packet, &pattern, tunnel, uniform)))
			break;
		most_chained = RTE_MAX(most_chained, cursor_at(packet, 0).more);
	}
	layout->nb_segs = 1 + (uniform ? cursor_at(first, 0).more : most_chained);
	return header_ds(layout->header) + layout->nb_segs <= WQE_MAX_DS ? next - packets : 0;
}

/*
 * Writes all of a packet's WQE but its `ctrl`, and adds to `payload`. Returns the WQE's end, or
 * NULL if the packet has a wrong length or MSS, or is in other memory than the last ones.
 */
static __rte_always_inline const void *
write_by_layout(struct tx_ring *ring, struct send_wqe *wqe, const struct rte_mbuf *packet,
		uint32_t nb_segs, const struct tso_layout *layout, uint32_t *payload,
		const size_t chunk, const bool uniform)
{
	const uint8_t *frame = rte_pktmbuf_mtod(packet, const uint8_t *);
	struct mlx5_wqe_data_seg *const dsegs = RTE_PTR_ADD(wqe, layout->dsegs);
	const uint32_t mss = packet->tso_segsz;
	const void *end =
		write_chain_dsegs(ring, dsegs, (struct cursor){packet, layout->header, nb_segs - 1},
				  WHOLE_CHAIN, payload, false);

	if (unlikely(end == NULL) || unlikely(*payload - 1 >= layout->max_payload) ||
	    (!uniform && unlikely(mss - 1 >= layout->max_mss)))
		return NULL;
	/* The padding must not show what the SQ held before. */
	memset(dsegs - 1, 0, MLX5_SEND_WQE_DS);
	*wqe = layout->wqe;
	if (!uniform)
		wqe->mss = rte_cpu_to_be_16(mss);
	copy_in_chunks(inline_bytes(wqe), frame, layout->header, chunk);
	return end;
}

enum tso_run {
	UNIFORM_RUN, /* each packet is one mbuf */
	UNIFORM_RUN_OF_CHAINS,
	MIXED_RUN
};

/* The layout is a copy, so that the compiler need not read it again after each store to a WQE. */
static __rte_always_inline uint32_t write_tso_batch(struct tx_ring *ring, struct rte_mbuf **packets,
						    uint32_t count, const struct tso_layout layout,
						    const size_t chunk, const enum tso_run run)
{
	const bool chains = run != UNIFORM_RUN, uniform = run != MIXED_RUN;
	const uint32_t most_segs = chains ? layout.nb_segs : 1;
	const size_t most_ds = header_ds(layout.header) + most_segs;
	struct wqe_batch batch = batch_begin(ring, count, MLX5_OPCODE_TSO, wqe_wqebbs(most_ds));
	uint64_t payloads = 0;
	uint32_t more_frames = 0, mbufs = 0;
	size_t taken = 0;

	for (; taken < batch.max_packets; taken++) {
		const struct rte_mbuf *packet = packets[taken];
		const uint32_t nb_segs = uniform ? most_segs : packet->nb_segs;
		const uint32_t mss = uniform ? layout.mss : packet->tso_segsz;
		uint32_t payload = 0;
		const void *end = write_by_layout(ring, batch.next, packet, nb_segs, &layout,
						  &payload, chunk, uniform);

		if (unlikely(end == NULL))
			break;
		ring->last = batch.next;
		more_frames += frames_after_first(payload, mss);
		payloads += payload;
		mbufs += nb_segs;
		batch_advance(&batch,
			      chains ? RTE_PTR_DIFF(end, batch.next) / MLX5_SEND_WQE_DS : most_ds);
	}
	copy_pointers(batch.mbufs, packets, taken);
	tx_count_chains(ring, taken, uniform ? taken * most_segs : mbufs);
	ring->packets += more_frames;
	return batch_end(ring, &batch, ring->last, taken,
			 payloads + (taken + more_frames) * layout.header);
}

/* Long and short headers have a loop each. */
static __rte_always_inline uint32_t write_tso_batch_by_header(struct tx_ring *ring,
							      struct rte_mbuf **packets,
							      uint32_t count,
							      const struct tso_layout *layout,
							      const enum tso_run run)
{
	const size_t twice = 2 * (size_t)COPY_CHUNK;

	return layout->header > twice
		       ? write_tso_batch(ring, packets, count, *layout, twice, run)
		       : write_tso_batch(ring, packets, count, *layout, COPY_CHUNK, run);
}

static __rte_noinline uint32_t write_uniform_tso_batch(struct tx_ring *ring,
						       struct rte_mbuf **packets, uint32_t count,
						       const struct tso_layout *layout)
{
	return layout->nb_segs == 1
		       ? write_tso_batch_by_header(ring, packets, count, layout, UNIFORM_RUN)
		       : write_tso_batch_by_header(ring, packets, count, layout,
						   UNIFORM_RUN_OF_CHAINS);
}

static __rte_noinline uint32_t write_mixed_tso_batch(struct tx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count,
						     const struct tso_layout *layout)
{
	return write_tso_batch_by_header(ring, packets, count, layout, MIXED_RUN);
}

/* Returns 0 if the first packets cannot go as a run, as where a WQE would wrap around. */
static __rte_always_inline uint32_t write_tso_run(struct tx_ring *ring, struct rte_mbuf **packets,
						  uint32_t count, const bool tunnel)
{
	const bool uniform = may_begin_tso_run(packets, count, true);
	struct tso_layout layout;

	if ((!uniform && !may_begin_tso_run(packets, count, false)) ||
	    !find_layout(ring, packets[0], &layout, tunnel))
		return 0;
	if (uniform) {
		count = count_same_layout(ring, packets, count, &layout, tunnel, true);
		return write_uniform_tso_batch(ring, packets, count, &layout);
	}
	count = count_same_layout(ring, packets, count, &layout, tunnel, false);
	return write_mixed_tso_batch(ring, packets, count, &layout);
}

#endif
