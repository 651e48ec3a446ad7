/* SPDX-License-Identifier: BSD-3-Clause */
#include "slow_path.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>

#include <rte_ip_frag.h>
#include <rte_random.h>

#include "icmp.h"
#include "ip_headers.h"
#include "neighbours.h"
#include "offload.h"

enum {
	MAX_FRAGMENTS = 128,
	FRAGMENT_UNIT = 8
};

static bool is_own(const struct worker *worker, const struct rte_ether_addr *mac)
{
	return rte_is_same_ether_addr(mac, &worker->config->own_mac);
}

static void deliver(struct worker *worker, enum side to, const struct datagram *datagram)
{
	struct rte_ether_addr *mac = &datagram->ether->dst_addr;

	if (to == FABRIC ? is_own(worker, mac)
			 : rte_is_unicast_ether_addr(mac) && worker->config->resolves_neighbours) {
		neighbours_deliver(worker, to, datagram);
		return;
	}
	if (to == PEER && rte_is_unicast_ether_addr(mac))
		*mac = worker->config->peer_mac;
	/* One stray frame must not turn a host's traffic into multicast. */
	if (to == PEER &&
	    rte_is_multicast_ether_addr(mac) == address_is_multicast(&datagram->destination))
		route_cache_add(worker, &datagram->destination, mac);
	worker_send(worker, to, datagram->packet);
}

static void deliver_fragment(struct worker *worker, enum side to, struct rte_mbuf *packet)
{
	struct datagram piece;

	if (datagram_read(packet, &piece))
		deliver(worker, to, &piece);
	else
		worker_drop(worker, DROP_MALFORMED, packet);
}

static void fragment_v4(struct worker *worker, enum side to, const struct datagram *whole)
{
	const struct rte_ether_hdr ether = *whole->ether;
	struct rte_mbuf *pieces[MAX_FRAGMENTS], *packet = whole->packet;
	int32_t count;

	/* The fragments' new checksums would hide a damaged header. */
	if (rte_ipv4_cksum(whole->v4) != 0 ||
	    packet->pkt_len != RTE_ETHER_HDR_LEN + whole->length) {
		worker_drop(worker, DROP_MALFORMED, packet);
		return;
	}
	/* A sender that sets DF need not give its datagrams distinct IDs. */
	if (whole->v4->fragment_offset == RTE_BE16(RTE_IPV4_HDR_DF_FLAG))
		whole->v4->packet_id = rte_rand();
	whole->v4->fragment_offset &= ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG);
	offload_finish(whole);
	rte_pktmbuf_adj(packet, sizeof(ether));
	count = rte_ipv4_fragment_copy_nonseg_packet(packet, pieces, MAX_FRAGMENTS,
						     worker->config->mtu[to], worker->config->pool);
	if (count < 0) {
		worker_drop(worker, count == -ENOMEM ? DROP_NO_BUFFER : DROP_TOO_BIG, packet);
		return;
	}
	rte_pktmbuf_free(packet);
	worker->counters.fragmented++;
	for (int32_t i = 0; i < count; i++) {
		datagram_set_v4_checksum(rte_pktmbuf_mtod(pieces[i], struct rte_ipv4_hdr *));
		*(struct rte_ether_hdr *)(void *)rte_pktmbuf_prepend(pieces[i], sizeof(ether)) =
			ether;
		deliver_fragment(worker, to, pieces[i]);
	}
}

/*
 * Builds the fragment that holds `size` bytes of the packet's fragmentable part, from offset `at`.
 */
static struct rte_mbuf *cut_v6_fragment(struct worker *worker, const struct datagram *whole,
					const struct ip_headers *headers, uint32_t at,
					uint32_t size)
{
	const uint8_t *from = (const uint8_t *)whole->v6;
	const uint32_t kept = headers->fragment_header;
	const uint32_t data = kept + (headers->fragment ? sizeof(struct ip6_frag) : 0);
	const bool more = headers->more_fragments || data + at + size < whole->length;
	const struct ip6_frag header = {
		.ip6f_nxt = from[headers->fragment ? kept : headers->next_header_field],
		.ip6f_offlg = htons(headers->offset + at) | (more ? IP6F_MORE_FRAG : 0),
		.ip6f_ident = htonl(headers->id),
	};
	const uint32_t length = kept + sizeof(header) + size;
	struct rte_mbuf *packet = worker_new_frame(worker, RTE_ETHER_HDR_LEN + length);
	uint8_t *ip;

	if (packet == NULL)
		return NULL;
	ip = rte_pktmbuf_mtod_offset(packet, uint8_t *, RTE_ETHER_HDR_LEN);
	memcpy(ip - RTE_ETHER_HDR_LEN, whole->ether, RTE_ETHER_HDR_LEN + kept);
	memcpy(ip + kept, &header, sizeof(header));
	memcpy(ip + kept + sizeof(header), from + data + at, size);
	ip[headers->next_header_field] = IPPROTO_FRAGMENT;
	((struct rte_ipv6_hdr *)ip)->payload_len = htons(length - sizeof(struct rte_ipv6_hdr));
	return packet;
}

/* rte_ip_frag does not handle extension headers, so it cannot split a fragment again. */
static void fragment_v6(struct worker *worker, const struct datagram *whole,
			struct ip_headers headers)
{
	const uint32_t overhead = headers.fragment_header + sizeof(struct ip6_frag);
	const uint32_t size =
		whole->length - (headers.fragment ? overhead : headers.fragment_header);
	const uint32_t mtu = worker->config->mtu[PEER];
	uint32_t most;

	if (overhead + FRAGMENT_UNIT > mtu || headers.offset + size > UINT16_MAX) {
		worker_drop(worker, DROP_TOO_BIG, whole->packet);
		return;
	}
	most = RTE_ALIGN_FLOOR(mtu - overhead, FRAGMENT_UNIT);
	if (!headers.fragment)
		headers.id = rte_rand();
	for (uint32_t at = 0; at < size; at += most) {
		struct rte_mbuf *piece =
			cut_v6_fragment(worker, whole, &headers, at, RTE_MIN(most, size - at));

		if (piece != NULL)
			deliver_fragment(worker, PEER, piece);
	}
	worker->counters.fragmented++;
	rte_pktmbuf_free(whole->packet);
}

/* Returns false for a chained mbuf. Packets from the fabric are never chained. */
static bool read_headers(const struct datagram *datagram, struct ip_headers *headers)
{
	return rte_pktmbuf_is_contiguous(datagram->packet) &&
	       ip_headers_read((const uint8_t *)(datagram->ether + 1), datagram->length, headers);
}

/* Fragments the packet even if it has DF set or is IPv6. */
static void fragment_for_peer(struct worker *worker, const struct datagram *datagram)
{
	struct ip_headers headers;

	if (datagram->v4 != NULL)
		fragment_v4(worker, PEER, datagram);
	else if (read_headers(datagram, &headers))
		fragment_v6(worker, datagram, headers);
	else
		worker_drop(worker, DROP_MALFORMED, datagram->packet);
}

/*
 * A datagram to a multicast group or to a claimed UDP port has already reached its destination
 * host. An ICMP error would lose it, and would also lower the sender's path MTU for the whole group
 * or host. A packet that is already a fragment can be split further at no cost.
 */
static bool is_better_fragmented(const struct worker *worker, const struct datagram *datagram)
{
	const uint8_t *ip = (const uint8_t *)(datagram->ether + 1);
	struct ip_headers headers;

	if (!read_headers(datagram, &headers))
		return false;
	return address_is_multicast(&datagram->destination) || headers.fragment ||
	       (headers.protocol == IPPROTO_UDP &&
		worker->config->is_claimed_port(IPPROTO_UDP, &datagram->destination,
						ip_headers_port(ip, datagram->length, &headers)));
}

static void forward_oversize(struct worker *worker, enum side from, const struct datagram *datagram)
{
	const struct rte_ipv4_hdr *v4 = datagram->v4;

	if (from == FABRIC && is_better_fragmented(worker, datagram)) {
		fragment_for_peer(worker, datagram);
	} else if (v4 == NULL || v4->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG) ||
		   offload_is_merged(datagram)) {
		icmp_too_big(worker, from, datagram, worker->config->mtu[opposite(from)]);
		worker_drop(worker, DROP_TOO_BIG, datagram->packet);
	} else {
		fragment_v4(worker, opposite(from), datagram);
	}
}

/* Returns false if the TTL or hop limit has run out. */
static bool decrement_ttl(const struct datagram *datagram)
{
	struct rte_ipv4_hdr *v4 = datagram->v4;
	uint32_t sum;

	if ((v4 != NULL ? v4->time_to_live : datagram->v6->hop_limits) <= 1)
		return false;
	if (v4 == NULL) {
		datagram->v6->hop_limits--;
		return true;
	}
	/* The checksum is updated incrementally, so that a wrong one stays wrong. */
	v4->time_to_live--;
	sum = v4->hdr_checksum + RTE_BE16(1 << 8);
	v4->hdr_checksum = sum + (sum >= UINT16_MAX);
	return true;
}

static void forward_data(struct worker *worker, enum side from, const struct datagram *datagram)
{
	const enum side to = opposite(from);

	if (from == PEER && is_own(worker, &datagram->ether->dst_addr) &&
	    !decrement_ttl(datagram)) {
		icmp_expired(worker, from, datagram);
		worker_drop(worker, DROP_EXPIRED, datagram->packet);
		return;
	}
	if (offload_wire_length(datagram) > worker->config->mtu[to]) {
		forward_oversize(worker, from, datagram);
		return;
	}
	if (worker->config->shares_offloads) {
		worker->counters.segmented += offload_is_merged(datagram);
		offload_translate(datagram, to);
	}
	deliver(worker, to, datagram);
}

static int icmp6_type(const struct datagram *datagram)
{
	const uint8_t *type = datagram_payload(datagram, 1);

	return datagram->v6 != NULL && datagram->protocol == IPPROTO_ICMPV6 && type != NULL ? *type
											    : -1;
}

/* Broadcasts, router discovery and group membership concern only the peer's own link. */
static bool stays_on_link(const struct datagram *datagram)
{
	const struct rte_ether_addr *mac = &datagram->ether->dst_addr;
	const int type = icmp6_type(datagram);

	if (type >= ND_ROUTER_SOLICIT && type <= ND_REDIRECT)
		return true;
	if (rte_is_unicast_ether_addr(mac))
		return !rte_is_local_admin_ether_addr(mac);
	return !address_is_multicast(&datagram->destination) ||
	       datagram->protocol == (datagram->v4 != NULL ? IPPROTO_IGMP : IPPROTO_HOPOPTS);
}

static void forward_ip(struct worker *worker, enum side from, const struct datagram *datagram)
{
	const int type = icmp6_type(datagram);

	if (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT) {
		neighbours_receive_arp_nd(worker, from, datagram->packet);
	} else if (from == PEER && stays_on_link(datagram)) {
		worker_drop(worker, DROP_NOT_FORWARDED, datagram->packet);
	} else {
		forward_data(worker, from, datagram);
	}
}

void slow_path(struct worker *worker, enum side from, struct rte_mbuf *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	const uint16_t type = packet->data_len >= sizeof(*ether) ? ntohs(ether->ether_type) : 0;
	const bool arp = type == RTE_ETHER_TYPE_ARP;
	struct datagram datagram;

	if (packet->data_len < sizeof(*ether)) {
		worker_drop(worker, DROP_MALFORMED, packet);
		return;
	}
	/* An application that only swaps addresses returns the sidecar's own solicitations. */
	if ((!arp && type != RTE_ETHER_TYPE_IPV4 && type != RTE_ETHER_TYPE_IPV6) ||
	    rte_is_multicast_ether_addr(&ether->src_addr))
		worker_drop(worker, DROP_NOT_FORWARDED, packet);
	else if (arp)
		neighbours_receive_arp_nd(worker, from, packet);
	else if (datagram_read(packet, &datagram))
		forward_ip(worker, from, &datagram);
	else
		worker_drop(worker, DROP_MALFORMED, packet);
}

/*
 * The kernel does not give the sender's link address. Until this worker has learned that address,
 * the packet's source is own_mac. If the peer just swaps the addresses, its reply is then routed.
 */
void slow_path_from_kernel(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_ether_addr *sender;
	struct datagram datagram;

	if (!datagram_read(packet, &datagram)) {
		worker_drop(worker, DROP_MALFORMED, packet);
		return;
	}
	sender = neighbours_mac(worker, FABRIC, &datagram.source);
	if (sender != NULL)
		datagram.ether->src_addr = *sender;
	if (datagram.length > worker->config->mtu[PEER])
		fragment_for_peer(worker, &datagram);
	else
		deliver(worker, PEER, &datagram);
}
