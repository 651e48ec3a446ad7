/* SPDX-License-Identifier: BSD-3-Clause */
/* What a CQE says of its packet: the packet type, checksums, VLAN tag, mark and timestamp. */
#include <rte_ether.h>
#include <rte_mbuf_dyn.h>

#include "datapath/rx/split.h"

/*
 * ASSUMED: with tunnel offloads off in the TIR, the header bits describe the outer headers. To
 * confirm, receive VXLAN and see a packet type of UDP.
 */
struct rx_ptype rx_ptype_table[CQE_HDR_TYPE_MASK + 1];

/* The packet types of tunnelled packets, by CQE_OUTER_IPV6 and the low byte of `hdr_type_etc`. */
static uint32_t tunnel_ptypes[2][UINT8_MAX + 1];

static uint32_t l4_type(uint32_t hdr_type)
{
	if (hdr_type & MLX5_CQE_RX_IP_FRAG_PACKET)
		return RTE_PTYPE_L4_FRAG;
	switch (hdr_type & MLX5_CQE_RX_L4_TYPE) {
	case MLX5_CQE_RX_UDP_PACKET:
		return RTE_PTYPE_L4_UDP;
	case MLX5_CQE_RX_TCP_PACKET:
	case MLX5_CQE_RX_TCP_ACK_NO_DATA:
	case MLX5_CQE_RX_TCP_ACK_AND_DATA:
		return RTE_PTYPE_L4_TCP;
	default:
		return RTE_PTYPE_L4_NONFRAG;
	}
}

static uint32_t packet_type(uint32_t hdr_type)
{
	switch (hdr_type & MLX5_CQE_RX_L3_TYPE) {
	case MLX5_CQE_RX_IPV4_PACKET:
		return RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN | l4_type(hdr_type);
	case MLX5_CQE_RX_IPV6_PACKET:
		return RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN | l4_type(hdr_type);
	default:
		return RTE_PTYPE_L2_ETHER;
	}
}

static uint32_t inner_packet_type(uint32_t hdr_type)
{
	const uint32_t l4 = l4_type(hdr_type) / RTE_PTYPE_L4_TCP * RTE_PTYPE_INNER_L4_TCP;

	switch (hdr_type & MLX5_CQE_RX_L3_TYPE) {
	case MLX5_CQE_RX_IPV4_PACKET:
		return RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN | l4;
	case MLX5_CQE_RX_IPV6_PACKET:
		return RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN | l4;
	default:
		return 0;
	}
}

/* A clear "ok" bit may only mean that the NIC did not check, so no checksum is reported as bad. */
static uint64_t flags(uint32_t hdr_type)
{
	const uint64_t stripped = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;

	return (hdr_type & MLX5_CQE_VLAN_STRIPPED ? stripped : 0) |
	       (hdr_type & MLX5_CQE_RX_L3_HDR_VALID ? RTE_MBUF_F_RX_IP_CKSUM_GOOD : 0) |
	       (hdr_type & MLX5_CQE_RX_L4_HDR_VALID ? RTE_MBUF_F_RX_L4_CKSUM_GOOD : 0);
}

RTE_INIT(fill_rx_ptype_table)
{
	for (uint32_t hdr_type = 0; hdr_type < RTE_DIM(rx_ptype_table); hdr_type++)
		rx_ptype_table[hdr_type] =
			(struct rx_ptype){flags(hdr_type), packet_type(hdr_type)};
	for (uint32_t hdr_type = 0; hdr_type <= UINT8_MAX; hdr_type++) {
		const uint32_t rest = RTE_PTYPE_L2_ETHER | inner_packet_type(hdr_type);

		tunnel_ptypes[false][hdr_type] = RTE_PTYPE_L3_IPV4_EXT_UNKNOWN | rest;
		tunnel_ptypes[true][hdr_type] = RTE_PTYPE_L3_IPV6_EXT_UNKNOWN | rest;
	}
}

static __rte_always_inline uint32_t tunnel_ptype_of(const struct cqe *cqe)
{
	return tunnel_ptypes[!!(cqe->pkt_info & CQE_OUTER_IPV6)]
			    [rte_be_to_cpu_16(cqe->hdr_type_etc) & UINT8_MAX];
}

static __rte_always_inline void set_tunnel_ptypes(const struct rx_ring *ring,
						  struct rte_mbuf **packets, size_t count,
						  const struct cqe *cqe, uint32_t step)
{
	const uint32_t tunnel = __atomic_load_n(&ring->tunnel_ptype, __ATOMIC_RELAXED);

	if (step != 0) {
		for (size_t i = 0; i < count; i++)
			if (cqe[i].pkt_info & CQE_TUNNELED)
				packets[i]->packet_type = tunnel_ptype_of(&cqe[i]) | tunnel;
	} else if (cqe->pkt_info & CQE_TUNNELED) {
		const uint32_t packet_type = tunnel_ptype_of(cqe) | tunnel;

		_Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) packets[i]->packet_type =
			packet_type;
	}
}

static void set_mark(struct rte_mbuf *packet, const struct cqe *cqe)
{
	uint32_t tag = rte_be_to_cpu_32(cqe->sop_drop_qpn) & FLOW_TAG_MASK;

	if (tag == FLOW_TAG_FLAG) {
		packet->ol_flags |= RTE_MBUF_F_RX_FDIR;
	} else if (tag != FLOW_TAG_NONE) {
		packet->ol_flags |= RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
		packet->hash.fdir.hi = tag - 1;
	}
}

/* Chains to a long frame the further buffers of its WQE that it filled. Its length fits in them. */
static __rte_always_inline void chain(struct rte_mbuf *packet, struct rte_mbuf **extra_mbufs,
				      uint32_t first_room, uint32_t room, uint64_t flags)
{
	uint32_t left = packet->pkt_len - first_room;
	struct rte_mbuf *last = packet;
	size_t used = 0;

	packet->data_len = first_room;
	for (; left != 0; used++) {
		const uint32_t length = RTE_MIN(left, room);

		last = last->next = extra_mbufs[used];
		extra_mbufs[used] = NULL;
		last->data_off = 0;
		last->data_len = length;
		last->ol_flags = flags;
		left -= length;
	}
	packet->nb_segs = 1 + used;
}

static __rte_noinline void chain_all(struct rx_ring *ring, struct rte_mbuf **packets, size_t count)
{
	const uint32_t room = ring->buffers.size, first_room = room - ring->headroom;
	const uint64_t flags = ring->template.flags & RTE_MBUF_F_EXTERNAL;
	const size_t per_wqe = rx_extra_mbufs_per_wqe(ring);

	for (size_t i = 0; i < count; i++)
		if (packets[i]->pkt_len > first_room)
			chain(packets[i],
			      &ring->extra_mbufs[rx_wqe_index(ring, ring->filled + i) * per_wqe],
			      first_room, room, flags);
}

/* Open vSwitch keeps the FCS on every port that can, so this is worth a loop without calls. */
static __rte_always_inline void hide_each_fcs(struct rx_ring *ring, struct rte_mbuf **packets,
					      size_t count)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];

		if (likely(packet->nb_segs == 1) && likely(packet->data_len > RTE_ETHER_CRC_LEN))
			packet->pkt_len = packet->data_len -= RTE_ETHER_CRC_LEN;
		else
			rx_hide_fcs(packet);
		bytes += packet->pkt_len;
	}
	ring->bytes_without_fcs += bytes;
}

/* For a queue with buffer split, or one that keeps the FCS. */
static __rte_noinline void reshape(struct rx_ring *ring, struct rte_mbuf **packets, size_t count,
				   uint32_t offloads)
{
	if (offloads & RX_OFFLOAD_SCATTER)
		chain_all(ring, packets, count);
	if (offloads & RX_OFFLOAD_SPLIT)
		split_chain(ring, packets, count);
	if (offloads & RX_OFFLOAD_FCS)
		hide_each_fcs(ring, packets, count);
}

void rx_apply_offloads(struct rx_ring *ring, struct rte_mbuf **packets, uint32_t count,
		       const struct cqe *cqe, uint32_t step)
{
	const uint32_t offloads = __atomic_load_n(&ring->offloads, __ATOMIC_RELAXED);
	const int timestamp_offset = ring->timestamp_offset;

	if (offloads & RX_OFFLOAD_VLAN)
		for (size_t i = 0; i < count; i++)
			packets[i]->vlan_tci = rte_be_to_cpu_16(cqe[i * step].vlan_info);
	if (offloads & RX_OFFLOAD_MARK)
		for (size_t i = 0; i < count; i++)
			set_mark(packets[i], &cqe[i * step]);
	if (offloads & RX_OFFLOAD_TIMESTAMP)
		for (size_t i = 0; i < count; i++)
			*RTE_MBUF_DYNFIELD(packets[i], timestamp_offset, rte_mbuf_timestamp_t *) =
				rte_be_to_cpu_64(cqe[i * step].timestamp);
	if (offloads & RX_OFFLOAD_TUNNEL)
		set_tunnel_ptypes(ring, packets, count, cqe, step);
	if (unlikely(offloads & RX_OFFLOAD_LRO))
		rx_finish_lro(packets, count, cqe);
	if (unlikely(offloads & (RX_OFFLOAD_SPLIT | RX_OFFLOAD_FCS)))
		reshape(ring, packets, count, offloads);
	else if (offloads & RX_OFFLOAD_SCATTER)
		chain_all(ring, packets, count);
}
