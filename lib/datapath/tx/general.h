/* SPDX-License-Identifier: BSD-3-Clause */
/* A WQE of any size for one Ethernet packet, which may be a chain, or need TSO or a VLAN tag. */
#ifndef QPMD_DATAPATH_TX_GENERAL_H
#define QPMD_DATAPATH_TX_GENERAL_H

#include "datapath/tx/tso.h"

enum {
	MACS_SIZE = 2 * RTE_ETHER_ADDR_LEN
};

static __rte_always_inline void write_vlan_tag(uint8_t *to, uint16_t vlan_tci)
{
	const rte_be32_t tag = rte_cpu_to_be_32((uint32_t)RTE_ETHER_TYPE_VLAN << 16 | vlan_tci);

	memcpy(to, &tag, sizeof(tag));
}

static __rte_always_inline void let_nic_insert_vlan(struct send_wqe *wqe, uint16_t vlan_tci)
{
	wqe->inline_hdr_sz = RTE_BE16(MLX5_ETH_WQE_INSERT_VLAN);
	wqe->vlan_tci = rte_cpu_to_be_16(vlan_tci);
}

/* Some cards need the L2 header inline, and so does inserting a VLAN tag in software. */
static __rte_always_inline bool needs_inline_header(const struct tx_ring *ring, uint64_t flags)
{
	return ring->min_inline != 0 || (flags & RTE_MBUF_F_TX_VLAN && !ring->wqe_vlan_insert);
}

/* The form of the WQEs in a general batch. Where it is a constant, the compiler leaves out much. */
struct wqe_form {
	bool inlined; /* the header is inline */
	bool tso, tagged;
	/* It also takes a header that spans mbufs, a buffer in any range, and a bad packet. */
	bool slow_path;
	bool two_mbufs;    /* every packet is a chain of two */
	bool inline_short; /* a short packet goes wholly inline */
	bool tunnel_tso;   /* with `tso`: the TCP header is an inner one */
};

static __rte_always_inline struct wqe_form with_tag(struct wqe_form form)
{
	form.tagged = true;
	return form;
}

/* Calls `write(..., form)` with or without a VLAN tag. In both calls the form stays a constant. */
#define WRITE_BY_TAG(write, form, flags, ...) \
	((flags)&RTE_MBUF_F_TX_VLAN ? write(__VA_ARGS__, with_tag(form)) : write(__VA_ARGS__, form))

/* The result of writing one packet's WQE. */
struct written {
	enum tx_outcome outcome;
	uint32_t frames, bytes;
	size_t ds;
};

/* How many of a packet's first bytes go inline. */
static __rte_always_inline uint32_t bytes_to_inline(const struct tx_ring *ring,
						    const struct rte_mbuf *packet,
						    uint32_t tag_size, const struct wqe_form form)
{
	const uint32_t wanted = form.tso ? tso_header_size(packet, form.tunnel_tso)
					 : RTE_MAX(ring->min_inline, (uint32_t)L2_SIZE) - tag_size;

	if (likely(wanted <= packet->data_len))
		return wanted;
	return form.slow_path ? RTE_MIN(wanted, chain_length(packet)) : 0;
}

static __rte_always_inline void inline_header(struct send_wqe *wqe, struct cursor *from,
					      uint32_t size, uint32_t tag_size, uint16_t vlan_tci,
					      const bool spanning)
{
	uint8_t *to;

	/* The padding must not show what the SQ held before. */
	memset((struct mlx5_wqe_data_seg *)wqe + header_ds(size + tag_size) - 1, 0,
	       MLX5_SEND_WQE_DS);
	to = begin_inline_header(wqe, size + tag_size);
	if (tag_size != 0) {
		copy_from_chain(from, to, MACS_SIZE, spanning);
		write_vlan_tag(to + MACS_SIZE, vlan_tci);
		to += MACS_SIZE + RTE_VLAN_HLEN;
		size -= MACS_SIZE;
	}
	copy_from_chain(from, to, size, spanning);
}

/* The WQE must end before `limit`. */
static __rte_always_inline struct written write_wqe(struct tx_ring *ring, struct send_wqe *wqe,
						    const struct mlx5_wqe_data_seg *limit,
						    const struct rte_mbuf *packet, uint64_t flags,
						    const struct wqe_form form)
{
	const uint32_t tag_size = form.tagged ? RTE_VLAN_HLEN : 0,
		       inlined = form.inlined ? bytes_to_inline(ring, packet, tag_size, form) : 0,
		       ds_before_data = header_ds(form.inlined ? inlined + tag_size : 0);
	struct mlx5_wqe_data_seg *const first = (struct mlx5_wqe_data_seg *)wqe, *end;
	struct cursor from = form.two_mbufs ? (struct cursor){packet, 0, 1} : cursor_at(packet, 0);
	uint32_t length = inlined, frames = 1;

	if (unlikely(ds_before_data + from.more >= WQE_MAX_DS) ||
	    (form.inlined && unlikely(inlined < RTE_ETHER_HDR_LEN)))
		return (struct written){DROPPED};
	/* A batch has one WQEBB for each of its packets. */
	if (!form.two_mbufs && unlikely(first + (ds_before_data + from.more) >= limit))
		return (struct written){NO_ROOM};
	tx_init_wqe(wqe, wqe_cs_flags(flags));
	if (form.inlined)
		inline_header(wqe, &from, inlined, tag_size, packet->vlan_tci, form.slow_path);
	else if (form.tagged)
		let_nic_insert_vlan(wqe, packet->vlan_tci);
	end = write_chain_dsegs(ring, first + ds_before_data, from, WHOLE_CHAIN, &length,
				form.slow_path);
	if (unlikely(end == NULL))
		return (struct written){DROPPED};
	if (form.tso)
		frames = tso_frames(ring, packet, length, inlined, tag_size, form.tunnel_tso);
	if (unlikely(form.tso ? frames == 0 || !finish_tso(ring, wqe, packet, inline_bytes(wqe),
							   tag_size, form.tunnel_tso)
			      : length < RTE_ETHER_HDR_LEN || length + tag_size > ring->max_frame))
		return (struct written){DROPPED};
	/* An empty mbuf leaves the WQE one WQEBB long. */
	if (form.two_mbufs && (end - first <= 0 || end - first > DS_PER_WQEBB))
		__builtin_unreachable();
	return (struct written){QUEUED, frames, length - inlined + frames * (inlined + tag_size),
				end - first};
}

/* The length of a packet that is to go wholly inline, or else 0. */
static __rte_always_inline uint32_t length_to_inline(const struct tx_ring *ring,
						     const struct rte_mbuf *packet,
						     const struct wqe_form form)
{
	const uint32_t length = likely(packet->nb_segs == 1)             ? packet->data_len
				: form.slow_path && packet->nb_segs != 0 ? chain_length(packet)
									 : 0,
		       on_wire = length + (form.tagged ? RTE_VLAN_HLEN : 0);

	return likely(length >= RTE_ETHER_HDR_LEN) && on_wire <= ring->max_inline_send &&
			       likely(on_wire <= ring->max_frame)
		       ? length
		       : 0;
}

static __rte_always_inline struct written write_inline_wqe(struct send_wqe *wqe,
							   const struct mlx5_wqe_data_seg *limit,
							   const struct rte_mbuf *packet,
							   uint32_t length, uint64_t flags,
							   const struct wqe_form form)
{
	const uint32_t tag_size = form.tagged ? RTE_VLAN_HLEN : 0,
		       ds = header_ds(length + tag_size);
	struct cursor from = cursor_at(packet, 0);

	if (unlikely((struct mlx5_wqe_data_seg *)wqe + ds > limit))
		return (struct written){NO_ROOM};
	tx_init_wqe(wqe, wqe_cs_flags(flags));
	inline_header(wqe, &from, length, tag_size, packet->vlan_tci, form.slow_path);
	return (struct written){QUEUED, 1, length + tag_size, ds};
}

#endif
