/* SPDX-License-Identifier: BSD-3-Clause */
/* The send WQE of any one IPoIB packet: ARP and ND, multicast, chains, TSO. */
#include "ipoib/datapath/tx.h"

#include <rte_tcp.h>
#include <rte_udp.h>

#include "datapath/tx/headers.h"

static bool address_neighbour(struct ipoib_shared *shared, uint64_t mac, bool v6, const uint8_t *ip,
			      struct address_vector *to)
{
	const uint64_t address = address_in(mac);

	return address != 0 &&
	       ipoib_address(shared,
			     link_address(ipoib_receiving_qpn(shared, address, v6, ip), address),
			     to);
}

/* Until a group is joined, its packets go to the broadcast group, where its members are too. */
static bool address_group(struct ipoib_shared *shared, bool v6, const uint8_t *header,
			  struct address_vector *to)
{
	const uint8_t *ip = header + (v6 ? offsetof(struct rte_ipv6_hdr, dst_addr)
					 : offsetof(struct rte_ipv4_hdr, dst_addr));
	struct qpmd_gid group;

	if (ip_is_multicast(v6 ? 6 : 4, ip)) {
		group = ipoib_group(shared, v6 ? 6 : 4, ip);
		if (ipoib_find_group(shared, &group, to))
			return true;
		ipoib_enqueue(shared, MSG_JOIN_GROUP, v6 ? 6 : 4, ip, v6 ? 16 : 4);
	}
	return ipoib_find_group(shared, NULL, to);
}

/* A UD QP has no offloads. */
static void fill_checksums(struct rte_mbuf *packet, uint64_t flags, bool v6, uint32_t skip)
{
	const bool tcp = (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_TCP_CKSUM;
	const uint32_t l4 = skip + packet->l3_len,
		       at = l4 + (tcp ? offsetof(struct rte_tcp_hdr, cksum)
				      : offsetof(struct rte_udp_hdr, dgram_cksum));
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(packet, struct rte_ipv4_hdr *, skip);
	unaligned_uint16_t *sum = rte_pktmbuf_mtod_offset(packet, unaligned_uint16_t *, at);

	if (flags & RTE_MBUF_F_TX_IP_CKSUM && !v6 &&
	    skip + rte_ipv4_hdr_len(ip) <= packet->data_len) {
		ip->hdr_checksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
	if (flags & RTE_MBUF_F_TX_L4_MASK && at + sizeof(*sum) <= packet->data_len) {
		*sum = 0;
		*sum = v6 ? rte_ipv6_udptcp_cksum_mbuf(packet, (const void *)ip, l4)
			  : rte_ipv4_udptcp_cksum_mbuf(packet, ip, l4);
	}
}

static enum tx_outcome unroutable(struct ipoib_shared *shared)
{
	ipoib_count(&shared->drops.unroutable);
	return DROPPED;
}

/* Its chain must be longer than its headers, and those within QPMD_MAX_TSO_HEADER. */
static bool can_be_segmented(const struct rte_mbuf *packet, uint32_t skip, bool v6)
{
	struct cursor from = cursor_at(packet, skip);
	uint8_t headers[QPMD_MAX_TSO_HEADER];

	copy_from_chain(&from, headers, packet->l3_len + packet->l4_len, true);
	return has_tcp_headers(packet, headers) && (headers[0] >> 4 == 6) == v6;
}

/* Its IP header must be in its first mbuf. */
static enum tx_outcome write_wqe(struct tx_ring *ring, struct rte_mbuf *packet,
				 struct datagram_wqe *wqe)
{
	struct ipoib_shared *shared = ipoib_txq_of(ring)->shared;
	const struct link_header link_header =
		read_link_header(shared->peer_field, packet, shared->peer_field >= 0);
	const bool v6 = link_header.type == RTE_BE16(RTE_ETHER_TYPE_IPV6);
	const uint8_t *ip = rte_pktmbuf_mtod_offset(packet, const uint8_t *, link_header.skip);
	const uint32_t first = packet->data_len - link_header.skip, whole = chain_length(packet);
	uint64_t flags = packet->ol_flags & ring->offloads;
	uint32_t length = whole - link_header.skip, copied = 0, frames = 1, ds, length_so_far;
	struct cursor from = cursor_at(packet, link_header.skip);
	struct mlx5_wqe_data_seg *end;

	if (whole == 0 || packet->data_len < link_header.skip + (v6 ? sizeof(struct rte_ipv6_hdr)
								    : sizeof(struct rte_ipv4_hdr)))
		return DROPPED;
	if (link_header.skip != 0 &&
	    ipoib_is_arp_nd(rte_be_to_cpu_16(link_header.type), ip, first)) {
		ipoib_enqueue_from_app(shared, ipoib_txq_of(ring)->link_qpn, v6 ? 6 : 4, ip, first);
		ring->packets++;
		ring->bytes += whole;
		return CONSUMED;
	}
	if ((!v6 && link_header.type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) ||
	    flags & RTE_MBUF_F_TX_VLAN)
		return unroutable(shared);
	if (flags & RTE_MBUF_F_TX_TCP_SEG) {
		copied = packet->l3_len + packet->l4_len;
		frames = tso_frames(ring, packet, length, copied, 0, false);
		if (frames != 0 && !can_be_segmented(packet, link_header.skip, v6))
			return DROPPED;
		flags |= TX_CHECKSUM_FLAGS;
	}
	ds = sizeof(*wqe) / MLX5_SEND_WQE_DS - 1 +
	     RTE_ALIGN_CEIL(copied, MLX5_SEND_WQE_DS) / MLX5_SEND_WQE_DS + 1 + from.more;
	if (frames == 0 || (copied == 0 && length > ring->max_frame) || ds > WQE_MAX_DS)
		return DROPPED;
	if (tx_free_slots(ring) == 0 || tx_free_wqebbs(ring) < (int32_t)wqe_wqebbs(ds))
		return NO_ROOM;

	init_datagram(wqe);
	if (!(link_header.to >> 40 & RTE_ETHER_GROUP_ADDR
		      ? address_group(shared, v6, ip, &wqe->av)
		      : address_neighbour(shared, link_header.to, v6, ip, &wqe->av)))
		return unroutable(shared);
	if (flags != 0 && !shared->overlay)
		fill_checksums(packet, flags, v6, link_header.skip);
	end = write_headers(ipoib_txq_of(ring), shared->overlay, wqe, link_header.type, flags,
			    &from, copied);
	if (copied != 0)
		wqe->overlay.mss = rte_cpu_to_be_16(packet->tso_segsz);
	length_so_far = copied;
	end = write_chain_dsegs(ring, end, from, copied != 0 ? length : unpadded(ip, v6, length),
				&length_so_far, true);
	if (end == NULL)
		return DROPPED;
	tx_commit(ring, (struct send_wqe *)wqe, copied != 0 ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND,
		  end - (struct mlx5_wqe_data_seg *)wqe);
	ring->mbufs[ring->head.packets++ & (ring->size - 1)] = packet;
	ring->last = (struct send_wqe *)wqe;
	tx_count_chains(ring, 1, packet->nb_segs);
	ring->packets += frames;
	ring->bytes += whole + (frames - 1) * (copied + link_header.skip);
	return QUEUED;
}

uint32_t ipoib_send_one(struct tx_ring *ring, struct rte_mbuf *packet)
{
	return tx_finish_packet(ring, packet,
				write_wqe(ring, packet, (void *)tx_wqe(ring, ring->head.wqebbs)));
}
