/* SPDX-License-Identifier: BSD-3-Clause */
/* The send WQEs of IPoIB. The Ethernet header is read and skipped; the mbuf is left as it is. */
#include <rte_mbuf_dyn.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "datapath/ipoib.h"
#include "datapath/tx_segments.h"

enum {
	MIN_ETHERNET_FRAME = 60
};

/* What a packet's link header, or in native mode its mbuf, says. */
struct envelope {
	uint64_t to; /* a MAC address, in the low six bytes as a number */
	rte_be16_t type;
	uint32_t skip; /* to the IP header */
};

static __rte_always_inline struct envelope
read_envelope(int peer_field, const struct rte_mbuf *packet, const bool native)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const unaligned_uint64_t *to =
		native ? RTE_MBUF_DYNFIELD(packet, peer_field, const void *) : (const void *)header;
	struct envelope envelope = {rte_be_to_cpu_64(*to) >> 16, 0, native ? 0 : RTE_ETHER_HDR_LEN};

	if (!native)
		envelope.type = header->ether_type;
	else if (RTE_ETH_IS_IPV4_HDR(packet->packet_type))
		envelope.type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	else if (RTE_ETH_IS_IPV6_HDR(packet->packet_type))
		envelope.type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	return envelope;
}

/* The 8 bytes of an address vector from its QP number to its LID. */
static __rte_always_inline rte_be64_t av_target(uint32_t qpn, uint8_t rate_sl, uint16_t lid)
{
	return rte_cpu_to_be_64((uint64_t)(AV_EXTENDED | qpn) << 32 | (uint32_t)rate_sl << 24 |
				lid);
}

/*
 * Returns 0 if the MAC address stands for nobody. A neighbour that is not known yet, and has no
 * `route`, is sent to as its MAC address says, at the broadcast group's SL.
 */
static __rte_always_inline rte_be64_t find_neighbour(struct ipoib_link *link, uint64_t mac,
						     const struct route **route)
{
	const uint64_t address = mac & link_address(QPN_MASK, UINT16_MAX);
	const uint16_t lid = address;

	if (unlikely(mac >> 40 != PSEUDO_MAC_TAG || address >> 16 <= 1 ||
		     (uint16_t)(lid - 1) >= 0xbfff))
		return 0;

	*route = route_slot(link, address);
	if ((*route)->address == 0)
		*route = route_slot(link, link_address(0, lid));
	if ((*route)->address != 0)
		return av_target((*route)->qpn, (*route)->rate_sl, (*route)->lid);
	*route = NULL;
	return av_target(address >> 16, link->rate_sl, lid);
}

static bool address_neighbour(struct ipoib_link *link, uint64_t mac, struct address_vector *to)
{
	const struct route *route = NULL;
	const rte_be64_t target = find_neighbour(link, mac, &route);

	to->qkey = link->qkey;
	memcpy(&to->qpn, &target, sizeof(target));
	if (link->grh_required && route != NULL) {
		to->route = RTE_BE32(AV_HAS_GRH);
		memcpy(to->gid, &route->gid, sizeof(to->gid));
	}
	return target != 0 && (route != NULL || !link->grh_required);
}

/* Until a group is joined, its packets go to the broadcast group, where its members are too. */
static bool address_group(struct ipoib_link *link, bool v6, const uint8_t *header,
			  struct address_vector *to)
{
	const uint8_t *ip = header + (v6 ? offsetof(struct rte_ipv6_hdr, dst_addr)
					 : offsetof(struct rte_ipv4_hdr, dst_addr));
	struct qpmd_gid group;

	if (v6 ? ip[0] == 0xff : ip[0] >> 4 == 0xe) {
		group = ipoib_group(link, v6 ? 6 : 4, ip);
		if (ipoib_find_group(link, &group, to))
			return true;
		ipoib_tell(link, NOTE_WANT_GROUP, v6 ? 6 : 4, ip, v6 ? 16 : 4);
	}
	return ipoib_find_group(link, NULL, to);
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

/* Starts the packet with its IPoIB header, and `copied` more bytes. Returns where its data goes. */
static __rte_always_inline struct wqe_data *write_headers(const struct tx_ring *ring, bool overlay,
							  struct wqe_datagram *wqe, rte_be16_t type,
							  uint64_t flags, struct cursor *from,
							  uint32_t copied)
{
	const size_t inline_at = offsetof(struct wqe_datagram, overlay.inline_start);
	const size_t size = RTE_ALIGN_CEIL(inline_at + IPOIB_HEADER + copied, WQE_SEGMENT);

	if (!overlay) {
		wqe->data[0] = (struct wqe_data){
			RTE_BE32(IPOIB_HEADER), rte_cpu_to_be_32(ring->link_key),
			rte_cpu_to_be_64((uintptr_t)ring->link
						 ->headers[type == RTE_BE16(RTE_ETHER_TYPE_IPV6)])};
		return &wqe->data[1];
	}
	wqe->overlay = (struct wqe_header){.checksums = wqe_checksums(flags),
					   .inline_size = rte_cpu_to_be_16(IPOIB_HEADER + copied),
					   .vlan_tci = type};
	memset(&wqe->data[2], 0, WQE_SEGMENT);
	if (copied != 0) {
		memset(RTE_PTR_ADD(wqe, size - WQE_SEGMENT), 0, WQE_SEGMENT);
		copy_out(from, RTE_PTR_ADD(wqe, inline_at + IPOIB_HEADER), copied);
	}
	return RTE_PTR_ADD(wqe, size);
}

static __rte_always_inline void open_datagram(struct wqe_datagram *wqe)
{
	memset(wqe, 0, offsetof(struct wqe_datagram, data));
	wqe->report = WQE_REPORT_FIRST_ERROR;
}

/* An IP packet's own length, which leaves out the padding of a short Ethernet frame. */
static uint32_t unpadded(const uint8_t *ip, bool v6, uint32_t length)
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

static enum outcome unroutable(struct ipoib_link *link)
{
	ipoib_count(&link->drops.unroutable);
	return DROPPED;
}

/* Any packet: ARP and ND, multicast, chains, TSO. Its IP header must be in its first mbuf. */
static __rte_noinline enum outcome send_any(struct tx_ring *ring, struct rte_mbuf *packet,
					    struct wqe_datagram *wqe)
{
	const struct envelope envelope =
		read_envelope(ring->link->peer_field, packet, ring->link->peer_field >= 0);
	const bool v6 = envelope.type == RTE_BE16(RTE_ETHER_TYPE_IPV6);
	const uint8_t *ip = rte_pktmbuf_mtod_offset(packet, const uint8_t *, envelope.skip);
	const uint32_t first = packet->data_len - envelope.skip, whole = chain_length(packet);
	uint64_t flags = packet->ol_flags & ring->offloads;
	uint32_t length = whole - envelope.skip, copied = 0, frames = 1, segments;
	struct cursor from = {packet, envelope.skip};
	struct ipoib_link *link = ring->link;
	struct wqe_data *end;

	if (whole == 0 || packet->data_len < envelope.skip + (v6 ? sizeof(struct rte_ipv6_hdr)
								 : sizeof(struct rte_ipv4_hdr)))
		return DROPPED;
	if (envelope.skip != 0 && ipoib_is_discovery(rte_be_to_cpu_16(envelope.type), ip, first)) {
		ipoib_tell(link, NOTE_FROM_PROGRAM, v6 ? 6 : 4, ip, first);
		ring->packets++;
		ring->bytes += whole;
		return CONSUMED;
	}
	if ((!v6 && envelope.type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) || flags & RTE_MBUF_F_TX_VLAN)
		return unroutable(link);
	if (flags & RTE_MBUF_F_TX_TCP_SEG) {
		copied = packet->l3_len + packet->l4_len;
		frames = tso_frames(ring, packet, length, copied, 0);
		flags |= TX_CHECKSUM_FLAGS;
	}
	segments = sizeof(*wqe) / WQE_SEGMENT - 1 +
		   RTE_ALIGN_CEIL(copied, WQE_SEGMENT) / WQE_SEGMENT + RTE_MAX(packet->nb_segs, 1);
	if (frames == 0 || (copied == 0 && length > ring->max_frame) || segments > WQE_MAX_SEGMENTS)
		return DROPPED;
	if (!has_room(ring, segments))
		return NO_ROOM;

	open_datagram(wqe);
	if (!(envelope.to >> 40 & RTE_ETHER_GROUP_ADDR
		      ? address_group(link, v6, ip, &wqe->to)
		      : address_neighbour(link, envelope.to, &wqe->to)))
		return unroutable(link);
	if (flags != 0 && !link->overlay)
		fill_checksums(packet, flags, v6, envelope.skip);
	end = write_headers(ring, link->overlay, wqe, envelope.type, flags, &from, copied);
	if (copied != 0)
		wqe->overlay.mss = rte_cpu_to_be_16(packet->tso_segsz);
	end = write_data(ring, end, from,
			 (copied != 0 ? length : unpadded(ip, v6, length)) - copied);
	if (end == NULL)
		return DROPPED;
	tx_commit(ring, (struct wqe_header *)wqe, copied != 0 ? WQE_LSO : WQE_SEND,
		  end - (struct wqe_data *)wqe);
	keep_packet(ring, packet, frames, whole + (frames - 1) * (copied + envelope.skip));
	return QUEUED;
}

/*
 * Takes the leading packets that are one mbuf of unicast IP, lie in the memory of the last one, and
 * need nothing from software, as far as the ends of the rings.
 */
static __rte_always_inline uint32_t send_usual(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, struct wqe_header **last,
					       const bool native, const bool overlay)
{
	const uint32_t blocks = sizeof(struct wqe_datagram) / WQE_BLOCK,
		       segments = (overlay ? sizeof(struct wqe_datagram)
					   : offsetof(struct wqe_datagram, data[2])) /
				  WQE_SEGMENT;
	const uint64_t refused = ring->offloads & ~(overlay ? TX_CHECKSUM_FLAGS : 0),
		       offloads = ring->offloads;
	const rte_be64_t control = wqe_control(0, WQE_SEND, ring->sqn, segments);
	const uint32_t longest = ring->max_frame - sizeof(struct rte_ipv6_hdr);
	const struct run run = run_open(ring, count, blocks);
	struct ipoib_link *link = ring->link;
	const int peer_field = link->peer_field;
	const rte_be32_t qkey = link->qkey;
	struct wqe_datagram *wqe = run.wqes;
	uint32_t index = ring->head.blocks;
	uint64_t last_to = 0, bytes = 0;
	const struct route *route;
	rte_be64_t target = 0;
	size_t taken;

	for (taken = 0; taken < run.most; taken++, wqe++, index += blocks) {
		struct rte_mbuf *packet = packets[taken];
		const struct envelope envelope = read_envelope(peer_field, packet, native);
		const uintptr_t address = rte_pktmbuf_mtod_offset(packet, uintptr_t, envelope.skip);
		const bool v6 = envelope.type == RTE_BE16(RTE_ETHER_TYPE_IPV6);
		const uint32_t length = packet->data_len - envelope.skip;
		const uint64_t flags = packet->ol_flags;
		struct wqe_data *data;

		if (unlikely(envelope.to != last_to))
			target = find_neighbour(link, last_to = envelope.to, &route);
		if (unlikely(target == 0 || packet->nb_segs != 1 || flags & refused ||
			     length - sizeof(struct rte_ipv6_hdr) > longest ||
			     address - run.lowest >= run.span))
			break;
		if (unlikely(envelope.type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) &&
		    (!v6 ||
		     (!native && ((const struct rte_ipv6_hdr *)address)->proto == IPPROTO_ICMPV6)))
			break;
		open_datagram(wqe);
		wqe->control = control | wqe_control(index, 0, 0, 0);
		wqe->to.qkey = qkey;
		memcpy(&wqe->to.qpn, &target, sizeof(target));
		data = write_headers(ring, overlay, wqe, envelope.type, 0, NULL, 0);
		if (overlay && flags & offloads)
			wqe->overlay.checksums = wqe_checksums(flags & offloads);
		*data = (struct wqe_data){
			rte_cpu_to_be_32(native ? length
						: unpadded((const uint8_t *)address, v6, length)),
			run.key, rte_cpu_to_be_64(address)};
		run.kept[taken] = packet;
		bytes += length + envelope.skip;
	}
	return run_close(ring, taken, blocks, bytes, last);
}

static __rte_noinline uint32_t send_run(struct tx_ring *ring, struct rte_mbuf **packets,
					uint32_t count, struct wqe_header **last)
{
	const bool native = ring->link->peer_field >= 0;

	if (ring->link->grh_required)
		return 0;
	if (ring->link->overlay)
		return native ? send_usual(ring, packets, count, last, true, true)
			      : send_usual(ring, packets, count, last, false, true);
	return native ? send_usual(ring, packets, count, last, true, false)
		      : send_usual(ring, packets, count, last, false, false);
}

uint32_t tx_datagrams(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count,
		      struct wqe_header **last)
{
	struct wqe_header *wqe = tx_wqe(ring, ring->head.blocks);
	const uint32_t taken = send_run(ring, packets, count, last);

	return taken != 0 ? taken
			  : settle(ring, packets[0], wqe,
				   send_any(ring, packets[0], (struct wqe_datagram *)wqe), last);
}
