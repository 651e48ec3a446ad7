/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass over received IPoIB packets, which makes Ethernet frames of them. */
#include <rte_mbuf_dyn.h>

#include "ipoib/datapath/rings.h"

#define CONSUMED_PTYPE \
	UINT32_MAX /* the `packet_type` of a packet that is not for the application */

enum {
	SHORTEST = IPOIB_PREFIX + sizeof(struct rte_ipv4_hdr)
};

/* Whether the queue blocks the multicast of the QP with this number. */
static bool blocks(const struct ipoib_rxq *rxq, uint32_t qpn)
{
	return (rxq->blocks_loopback && qpn == rxq->qpn) ||
	       (qpn != 0 && qpn == __atomic_load_n(&rxq->rca_qpn, __ATOMIC_RELAXED));
}

static bool is_own(const struct ipoib_rxq *rxq, uint32_t source_qpn)
{
	const struct ipoib_shared *shared = rxq->shared;

	for (uint32_t i = 0; i < shared->sender_count; i++)
		if (shared->senders[i].source_qpn == source_qpn &&
		    blocks(rxq, shared->senders[i].qpn))
			return true;
	return false;
}

static __rte_always_inline bool has_grh(const struct cqe *cqe)
{
	return cqe->flags_rqpn & RTE_BE32(CQE_HAS_GRH);
}

/* A rule for a group names no QP, so it also takes what is sent to other netdevs of the port. */
static __rte_always_inline bool came_through(const struct cqe *cqe, rte_be32_t underlay)
{
	return ((cqe->sop_drop_qpn ^ underlay) & RTE_BE32(QPN_MASK)) == 0;
}

/*
 * Reads the packet itself: for multicast, and for all but plain TCP and UDP. Fills in the header's
 * destination and type, and the route to the sender. False if the packet is not for the
 * application.
 */
static bool inspect(struct rx_ring *ring, struct rte_mbuf *packet, const struct cqe *cqe,
		    const uint8_t *ip, struct rte_ether_hdr *header, uint16_t *route)
{
	const uint32_t length = packet->data_len - IPOIB_PREFIX;
	const struct grh *grh = has_grh(cqe) ? RTE_PTR_SUB(ip, IPOIB_PREFIX) : NULL;
	const bool multicast = grh != NULL && ip_is_multicast(6, grh->dgid);
	struct ipoib_shared *shared = ipoib_rxq_of(ring)->shared;
	uint16_t type;

	if (packet->data_len < SHORTEST) {
		ring->errors++;
		return false;
	}
	/* Virtual ports share a LID and may share a QP number, so only the GID tells our own. */
	if ((shared->underlay != 0 && !came_through(cqe, rte_cpu_to_be_32(shared->underlay))) ||
	    (multicast && gid_equal(grh->sgid, &shared->gid) &&
	     is_own(ipoib_rxq_of(ring), rte_be_to_cpu_32(cqe->flags_rqpn) & QPN_MASK))) {
		ipoib_count(&shared->drops.looped);
		return false;
	}
	*route = routes_to_sender(&shared->routes, rte_be_to_cpu_16(cqe->slid), cqe_sl(cqe), grh);
	memcpy(&header->ether_type, ip - IPOIB_HEADER, sizeof(header->ether_type));
	type = rte_be_to_cpu_16(header->ether_type);
	if (shared->resolves && ipoib_is_arp_nd(type, ip, length)) {
		ipoib_enqueue_from_wire(shared, *route, type == RTE_ETHER_TYPE_ARP ? 4 : 6, ip,
					length);
		return false;
	}
	/* A UD QP's completions do not say what a packet is. */
	if (!(packet->packet_type & RTE_PTYPE_L3_MASK) &&
	    (type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6))
		packet->packet_type |= type == RTE_ETHER_TYPE_IPV4 ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN
								   : RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;
	if (multicast && type == RTE_ETHER_TYPE_IPV6)
		header->dst_addr =
			ip_multicast_mac(6, ip + offsetof(struct rte_ipv6_hdr, dst_addr));
	else if (multicast)
		header->dst_addr =
			ip_multicast_mac(4, ip + offsetof(struct rte_ipv4_hdr, dst_addr));
	return true;
}

/* Of the values of a packet type's L4 field, those of TCP and UDP are 1 and 2. */
static __rte_always_inline bool is_tcp_or_udp(const struct rte_mbuf *packet)
{
	return ((packet->packet_type - RTE_PTYPE_L4_TCP) & RTE_PTYPE_L4_MASK & ~RTE_PTYPE_L4_TCP) ==
	       0;
}

/* The route to the sender of a unicast packet, if it is at hand. Else 0. */
static __rte_always_inline uint32_t known_route(const struct routes *routes, const struct cqe *cqe,
						const struct grh *grh)
{
	const uint16_t lid = rte_be_to_cpu_16(cqe->slid);
	uint32_t number;

	if (has_grh(cqe)) {
		if (unlikely(ip_is_multicast(6, grh->dgid)))
			return 0;
		number = first_extra_route(gid_hash(grh->sgid));
		if (likely((routes_read(routes, number) &
			    ((ROUTE_FLAGS & ~ROUTE_GRH) | UINT16_MAX)) == lid) &&
		    likely(gid_equal(&routes->grh[number].gid, grh->sgid)))
			return number;
	}
	number = __atomic_load_n(&routes->sources[lid], __ATOMIC_ACQUIRE);
	if (number & SOURCE_UNSURE ||
	    (has_grh(cqe) && !gid_equal(&routes->grh[number].gid, grh->sgid)))
		return 0;
	return number;
}

static __rte_always_inline uint32_t trimmed(bool native)
{
	return IPOIB_PREFIX - (native ? 0 : RTE_ETHER_HDR_LEN);
}

/* Shortens `pkt_len` and `data_len`, which are neighbours, in one subtraction. */
static __rte_always_inline void trim(struct rte_mbuf *packet, const bool native)
{
	const union {
		struct {
			uint32_t pkt_len;
			uint16_t data_len, vlan_tci;
		};
		uint64_t word;
	} less = {{trimmed(native), trimmed(native), 0}};
	void *lengths = RTE_PTR_ADD(packet, offsetof(struct rte_mbuf, pkt_len));
	uint64_t word;

	memcpy(&word, lengths, sizeof(word));
	word -= less.word;
	memcpy(lengths, &word, sizeof(word));
}
static_assert(offsetof(struct rte_mbuf, data_len) == offsetof(struct rte_mbuf, pkt_len) + 4,
	      "mbuf layout");

/* Writes a pseudo-MAC. In native mode `to` has eight bytes, and one store fills them. */
static __rte_always_inline void write_source(void *to, rte_be32_t source_qpn, rte_be16_t route,
					     const bool native)
{
	const rte_be32_t qpn = source_qpn & RTE_BE32(QPN_MASK),
			 tag = RTE_BE32(PSEUDO_MAC_TAG << 24), tag_and_qpn = tag | qpn;
	/* Read and written as little-endian numbers, bytes keep their order. */
	const uint64_t whole = rte_cpu_to_le_64(((uint64_t)rte_le_to_cpu_16(route) << 32) +
						rte_le_to_cpu_32(qpn) + rte_le_to_cpu_32(tag));

	if (native) {
		memcpy(to, &whole, sizeof(whole));
	} else {
		memcpy(to, &tag_and_qpn, sizeof(tag_and_qpn));
		memcpy(RTE_PTR_ADD(to, sizeof(tag_and_qpn)), &route, sizeof(route));
	}
}

/*
 * Converts TCP and UDP packets for our underlay from `i` on, and returns where it stopped. With
 * `by_lid` every sender's LID is the number of its route, and a GRH ends the run.
 */
static __rte_always_inline size_t convert_plain(const struct ipoib_shared *shared,
						struct rte_mbuf **packets, size_t i, size_t count,
						const struct cqe *cqes, const bool native,
						const bool by_lid)
{
	const rte_be32_t underlay = rte_cpu_to_be_32(shared->underlay);
	const int peer_field = shared->peer_field;
	uint64_t own; /* the source address covers its last two bytes */

	memcpy(&own, RTE_PTR_ADD(shared, offsetof(struct ipoib_shared, mac)), sizeof(own));
	for (const struct cqe *cqe = &cqes[i]; i < count; i++, cqe++) {
		struct rte_mbuf *packet = packets[i];
		struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
		const rte_be32_t source_qpn = cqe->flags_rqpn;
		const rte_be16_t type = ptype_ether_type(packet->packet_type);
		rte_be16_t route = cqe->slid;

		if (unlikely(by_lid && has_grh(cqe)) || unlikely(packet->data_len < SHORTEST) ||
		    unlikely(!is_tcp_or_udp(packet)) || unlikely(!came_through(cqe, underlay)))
			break;
		if (!by_lid) {
			const uint32_t number = known_route(&shared->routes, cqe,
							    RTE_PTR_SUB(header, trimmed(native)));

			if (unlikely(number == 0))
				break;
			route = rte_cpu_to_be_16(number);
		}
		trim(packet, native);
		if (!native) {
			memcpy(header, &own, sizeof(own));
			header->ether_type = type;
		}
		write_source(native ? RTE_MBUF_DYNFIELD(packet, peer_field, void *)
				    : &header->src_addr,
			     source_qpn, route, native);
	}
	return i;
}

static __rte_noinline size_t convert_routed(const struct ipoib_shared *shared,
					    struct rte_mbuf **packets, size_t i, size_t count,
					    const struct cqe *cqes)
{
	return shared->peer_field < 0 ? convert_plain(shared, packets, i, count, cqes, false, false)
				      : convert_plain(shared, packets, i, count, cqes, true, false);
}

/* False if the packet is not for the application. */
static bool convert_one(struct rx_ring *ring, struct rte_mbuf *packet, const struct cqe *cqe)
{
	const int peer_field = ipoib_rxq_of(ring)->shared->peer_field;
	const bool native = peer_field >= 0;
	uint8_t *start = rte_pktmbuf_mtod(packet, uint8_t *);
	struct rte_ether_hdr header = {.dst_addr = ipoib_rxq_of(ring)->shared->mac};
	uint16_t route;

	if (!inspect(ring, packet, cqe, start + IPOIB_PREFIX - trimmed(native), &header, &route))
		return false;
	write_source(native ? RTE_MBUF_DYNFIELD(packet, peer_field, void *) : &header.src_addr,
		     cqe->flags_rqpn, rte_cpu_to_be_16(route), native);
	if (!native)
		memcpy(start, &header, sizeof(header));
	trim(packet, native);
	return true;
}

static __rte_noinline struct rx_removed convert_rest(struct rx_ring *ring,
						     struct rte_mbuf **packets, uint32_t count,
						     const struct cqe *cqes, size_t i)
{
	const uint32_t each = trimmed(ipoib_rxq_of(ring)->shared->peer_field >= 0);
	struct rx_removed consumed = {0, count * each};

	for (; i < count; i++) {
		if (is_tcp_or_udp(packets[i]))
			i = convert_routed(ipoib_rxq_of(ring)->shared, packets, i, count, cqes);
		if (i < count && !convert_one(ring, packets[i], &cqes[i])) {
			packets[i]->packet_type = CONSUMED_PTYPE;
			consumed.packets++;
			consumed.bytes += packets[i]->pkt_len - each;
		}
	}
	ipoib_rxq_of(ring)->has_consumed |= consumed.packets != 0;
	return consumed;
}

struct rx_removed ipoib_convert(struct rx_ring *ring, struct rte_mbuf **packets, uint32_t count,
				const struct cqe *cqes)
{
	const struct ipoib_shared *shared = ipoib_rxq_of(ring)->shared;
	const bool native = shared->peer_field >= 0;
	size_t done = 0;

	if (likely(__atomic_load_n(&shared->routes.renumbered, __ATOMIC_ACQUIRE) == 0))
		done = native ? convert_plain(shared, packets, 0, count, cqes, true, true)
			      : convert_plain(shared, packets, 0, count, cqes, false, true);
	if (unlikely(done < count))
		return convert_rest(ring, packets, count, cqes, done);
	return (struct rx_removed){0, count * trimmed(native)};
}

uint16_t ipoib_filter(struct rx_ring *ring, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t kept = 0;

	for (uint16_t i = 0; i < count; i++)
		if (packets[i]->packet_type != CONSUMED_PTYPE)
			packets[kept++] = packets[i];
		else
			rte_pktmbuf_free(packets[i]);
	/* With no compressed sessions, a burst returns every packet that it has filled. */
	ipoib_rxq_of(ring)->has_consumed = false;
	return kept;
}

uint16_t ipoib_take_arp_nd(struct rx_ring *ring, struct rte_mbuf **packet)
{
	struct control_msg msg;

	*packet = ring_state(&ring->state) == RING_RUNNING ? rte_pktmbuf_alloc(ring->pool) : NULL;
	if (*packet == NULL ||
	    rte_ring_mc_dequeue_elem(ipoib_rxq_of(ring)->shared->to_app, &msg, sizeof(msg)) != 0 ||
	    rte_pktmbuf_append(*packet, msg.length) == NULL) {
		rte_pktmbuf_free(*packet);
		return 0;
	}
	memcpy(rte_pktmbuf_mtod(*packet, void *), msg.bytes, msg.length);
	(*packet)->port = rx_port_id(ring);
	(*packet)->packet_type =
		RTE_PTYPE_L2_ETHER |
		(msg.ip_version == 6 ? RTE_PTYPE_L3_IPV6_EXT_UNKNOWN | RTE_PTYPE_L4_NONFRAG : 0);
	ring->packets++;
	ring->bytes += msg.length;
	return 1;
}
