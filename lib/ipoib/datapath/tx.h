/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parts of IPoIB's send WQEs. A frame's Ethernet header is skipped, and its mbuf is not
 * changed.
 */
#ifndef QPMD_IPOIB_DATAPATH_TX_H
#define QPMD_IPOIB_DATAPATH_TX_H

#include <rte_mbuf_dyn.h>

#include "datapath/tx/wqe.h"
#include "ipoib/datapath/rings.h"

enum {
	MIN_ETHERNET_FRAME = 60
};

/* What a packet's link header, or in native mode its mbuf, says. */
struct link_header {
	uint64_t to; /* a MAC address, in the low six bytes as a number */
	rte_be16_t type;
	uint32_t skip; /* to the IP header */
};

static __rte_always_inline struct link_header
read_link_header(int peer_field, const struct rte_mbuf *packet, const bool native)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	struct link_header link_header = {.skip = native ? 0 : RTE_ETHER_HDR_LEN};
	rte_be64_t to;

	memcpy(&to,
	       native ? RTE_MBUF_DYNFIELD(packet, peer_field, const void *) : (const void *)header,
	       sizeof(to));
	link_header.to = rte_be_to_cpu_64(to) >> 16;
	if (!native)
		link_header.type = header->ether_type;
	else if (likely(RTE_ETH_IS_IPV4_HDR(packet->packet_type)))
		link_header.type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	else if (RTE_ETH_IS_IPV6_HDR(packet->packet_type))
		link_header.type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	return link_header;
}

/* The link address in a MAC address; 0 if it is no pseudo-MAC, or names QP 0 or 1. */
static __rte_always_inline uint64_t address_in(uint64_t mac)
{
	const uint64_t address = mac - ((uint64_t)PSEUDO_MAC_TAG << 40),
		       lowest = link_address(2, 0);

	return likely(address - lowest <= link_address(QPN_MASK, UINT16_MAX) - lowest) ? address
										       : 0;
}

/* Starts the packet with its IPoIB header, and `copied` more bytes. Returns where its data goes. */
static __rte_always_inline struct mlx5_wqe_data_seg *
write_headers(const struct ipoib_txq *txq, bool overlay, struct datagram_wqe *wqe, rte_be16_t type,
	      uint64_t flags, struct cursor *from, uint32_t copied)
{
	const size_t inline_at = offsetof(struct datagram_wqe, overlay.inline_hdr_start);
	const size_t size = RTE_ALIGN_CEIL(inline_at + IPOIB_HEADER + copied, MLX5_SEND_WQE_DS);

	if (!overlay) {
		wqe->data[0] = (struct mlx5_wqe_data_seg){
			RTE_BE32(IPOIB_HEADER), rte_cpu_to_be_32(txq->headers_mr.tx_lkey),
			rte_cpu_to_be_64((uintptr_t)txq->shared
						 ->headers[type == RTE_BE16(RTE_ETHER_TYPE_IPV6)])};
		return &wqe->data[1];
	}
	wqe->overlay = (struct send_wqe){.cs_flags = wqe_cs_flags(flags),
					 .inline_hdr_sz = rte_cpu_to_be_16(IPOIB_HEADER + copied),
					 .vlan_tci = type};
	memset(&wqe->data[2], 0, MLX5_SEND_WQE_DS);
	if (copied != 0) {
		memset(RTE_PTR_ADD(wqe, size - MLX5_SEND_WQE_DS), 0, MLX5_SEND_WQE_DS);
		copy_from_chain(from, RTE_PTR_ADD(wqe, inline_at + IPOIB_HEADER), copied, true);
	}
	return RTE_PTR_ADD(wqe, size);
}

/*
 * ASSUMED: a datagram may ask for a CQE only if it is the first to fail, as net_mlx5's frames do.
 * A flush would otherwise overrun the CQ, which is much smaller than the SQ.
 */
static __rte_always_inline void init_datagram(struct datagram_wqe *wqe)
{
	memset(wqe, 0, offsetof(struct datagram_wqe, data));
	wqe->fm_ce_se = MLX5_WQE_CTRL_ONLY_FIRST_ERR;
}

/* An IP packet's own length, which leaves out the padding of a short Ethernet frame. */
static __rte_always_inline uint32_t unpadded(const uint8_t *ip, bool v6, uint32_t length)
{
	const struct rte_ipv4_hdr *v4 = (const void *)ip;

	if (length > MIN_ETHERNET_FRAME - RTE_ETHER_HDR_LEN)
		return length;
	return RTE_MIN(
		length,
		v6 ? (uint32_t)sizeof(struct rte_ipv6_hdr) +
				rte_be_to_cpu_16(((const struct rte_ipv6_hdr *)ip)->payload_len)
		   : RTE_MAX((uint32_t)rte_be_to_cpu_16(v4->total_length), (uint32_t)sizeof(*v4)));
}

#endif
