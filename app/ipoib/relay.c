/* SPDX-License-Identifier: BSD-3-Clause */
#include "relay.h"

#include <netinet/icmp6.h>

#include <rte_ip_frag.h>

#include "answers.h"
#include "icmp.h"
#include "neighbours.h"
#include "offload.h"

enum {
	MAX_FRAGMENTS = 128
};

static bool is_own(const struct lane *lane, const struct rte_ether_addr *mac)
{
	return rte_is_same_ether_addr(mac, &lane->wiring->own_mac);
}

static void deliver(struct lane *lane, enum side to, const struct datagram *datagram)
{
	struct rte_ether_addr *mac = &datagram->ether->dst_addr;

	if (to == FABRIC ? is_own(lane, mac)
			 : rte_is_unicast_ether_addr(mac) && lane->wiring->resolves) {
		neighbours_deliver(lane, to, datagram);
		return;
	}
	if (to == PEER && rte_is_unicast_ether_addr(mac))
		*mac = lane->wiring->peer_mac;
	/* One stray frame must not turn a host's traffic into multicast. */
	if (to == PEER &&
	    rte_is_multicast_ether_addr(mac) == address_is_group(&datagram->destination))
		lane_add_shortcut(lane, &datagram->destination, mac);
	lane_send(lane, to, datagram->packet);
}

static void fragment(struct lane *lane, enum side to, const struct datagram *whole)
{
	const struct rte_ether_hdr ether = *whole->ether;
	struct rte_mbuf *pieces[MAX_FRAGMENTS], *packet = whole->packet;
	int32_t count;

	offload_finish(whole);
	rte_pktmbuf_adj(packet, sizeof(ether));
	count = rte_ipv4_fragment_copy_nonseg_packet(packet, pieces, MAX_FRAGMENTS,
						     lane->wiring->mtu[to], lane->wiring->pool);
	if (count < 0) {
		lane_drop(lane, count == -ENOMEM ? DROP_NO_BUFFER : DROP_TOO_BIG, packet);
		return;
	}
	rte_pktmbuf_free(packet);
	lane->counters.fragmented++;
	for (int32_t i = 0; i < count; i++) {
		struct datagram piece;

		datagram_set_v4_checksum(rte_pktmbuf_mtod(pieces[i], struct rte_ipv4_hdr *));
		*(struct rte_ether_hdr *)(void *)rte_pktmbuf_prepend(pieces[i], sizeof(ether)) =
			ether;
		if (datagram_read(pieces[i], &piece))
			deliver(lane, to, &piece);
		else
			lane_drop(lane, DROP_MALFORMED, pieces[i]);
	}
}

static void relay_oversize(struct lane *lane, enum side from, const struct datagram *datagram)
{
	const struct rte_ipv4_hdr *v4 = datagram->v4;

	if (v4 == NULL || v4->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG) ||
	    offload_is_merged(datagram)) {
		icmp_too_big(lane, from, datagram, lane->wiring->mtu[opposite(from)]);
		lane_drop(lane, DROP_TOO_BIG, datagram->packet);
	} else if (rte_ipv4_cksum(v4) != 0 ||
		   datagram->packet->pkt_len != RTE_ETHER_HDR_LEN + datagram->length) {
		/* The fragments' new checksums would hide a damaged header. */
		lane_drop(lane, DROP_MALFORMED, datagram->packet);
	} else {
		fragment(lane, opposite(from), datagram);
	}
}

/* False if the packet may go no further. */
static bool count_hop(const struct datagram *datagram)
{
	struct rte_ipv4_hdr *v4 = datagram->v4;
	uint32_t sum;

	if ((v4 != NULL ? v4->time_to_live : datagram->v6->hop_limits) <= 1)
		return false;
	if (v4 == NULL) {
		datagram->v6->hop_limits--;
		return true;
	}
	/* Adjusted and not made anew, so that a wrong checksum stays wrong. */
	v4->time_to_live--;
	sum = v4->hdr_checksum + RTE_BE16(1 << 8);
	v4->hdr_checksum = sum + (sum >= UINT16_MAX);
	return true;
}

static void relay_data(struct lane *lane, enum side from, const struct datagram *datagram)
{
	const enum side to = opposite(from);

	if (from == PEER && is_own(lane, &datagram->ether->dst_addr) && !count_hop(datagram)) {
		icmp_expired(lane, from, datagram);
		lane_drop(lane, DROP_EXPIRED, datagram->packet);
		return;
	}
	if (offload_wire_length(datagram) > lane->wiring->mtu[to]) {
		relay_oversize(lane, from, datagram);
		return;
	}
	if (lane->wiring->shares_offloads) {
		lane->counters.segmented += offload_is_merged(datagram);
		offload_hand_over(datagram, to);
	}
	deliver(lane, to, datagram);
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
	return !address_is_group(&datagram->destination) ||
	       datagram->protocol == (datagram->v4 != NULL ? IPPROTO_IGMP : IPPROTO_HOPOPTS);
}

static void relay_ip(struct lane *lane, enum side from, const struct datagram *datagram)
{
	const int type = icmp6_type(datagram);
	struct discovery message;

	if (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT) {
		if (discovery_read_nd(datagram, &message))
			answers_take(lane, from, datagram->packet, &message);
		else
			lane_drop(lane, DROP_MALFORMED, datagram->packet);
	} else if (from == PEER && stays_on_link(datagram)) {
		lane_drop(lane, DROP_NOT_FORWARDED, datagram->packet);
	} else {
		relay_data(lane, from, datagram);
	}
}

void relay(struct lane *lane, enum side from, struct rte_mbuf *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	const uint16_t type = packet->data_len >= sizeof(*ether) ? ntohs(ether->ether_type) : 0;
	const bool arp = type == RTE_ETHER_TYPE_ARP;
	struct discovery message;
	struct datagram datagram;

	if (packet->data_len < sizeof(*ether)) {
		lane_drop(lane, DROP_MALFORMED, packet);
		return;
	}
	/* An application that only swaps addresses returns the sidecar's own solicitations. */
	if ((!arp && type != RTE_ETHER_TYPE_IPV4 && type != RTE_ETHER_TYPE_IPV6) ||
	    rte_is_multicast_ether_addr(&ether->src_addr))
		lane_drop(lane, DROP_NOT_FORWARDED, packet);
	else if (arp && discovery_read_arp(packet, &message))
		answers_take(lane, from, packet, &message);
	else if (!arp && datagram_read(packet, &datagram))
		relay_ip(lane, from, &datagram);
	else
		lane_drop(lane, DROP_MALFORMED, packet);
}
