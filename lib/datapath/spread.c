/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/spread.h"

#include <rte_net.h>

#include "datapath/ipoib.h"

enum {

	PATIENCE = 1024
};

struct hash {
	const uint32_t (*next)[UINT8_MAX + 1];
	uint32_t value;
};

static __rte_always_inline void mix(struct hash *hash, const uint8_t *bytes, const size_t size,
				    bool wanted)
{
	_Pragma("GCC unroll 16") for (size_t i = 0; wanted && i < size; i++) hash->value ^=
		(*hash->next++)[bytes[i]];
}

static __rte_always_inline uint32_t hash_of(const struct soft_spreader *spreader,
					    const uint8_t *addresses, const size_t size,
					    const uint8_t *ports)
{
	const uint32_t wanted = ~spreader->ignored;
	struct hash hash = {spreader->hashes};

	mix(&hash, addresses, size, wanted & QPMD_RSS_SRC_IP);
	mix(&hash, addresses + size, size, wanted & QPMD_RSS_DST_IP);
	if (ports != NULL) {
		mix(&hash, ports, sizeof(rte_be16_t), wanted & QPMD_RSS_SRC_PORT);
		mix(&hash, ports + sizeof(rte_be16_t), sizeof(rte_be16_t),
		    wanted & QPMD_RSS_DST_PORT);
	}
	return hash.value;
}

/* The NIC has named the type; only the places of the headers are in doubt. */
static __rte_always_inline uint32_t parse(const struct rte_mbuf *packet,
					  struct rte_net_hdr_lens *lengths)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = (const void *)(ether + 1);

	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    ip->version_ihl != RTE_IPV4_VHL_DEF || !(packet->packet_type & RTE_PTYPE_L4_MASK))
		return rte_net_get_ptype(packet, lengths,
					 RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	*lengths = (struct rte_net_hdr_lens){.l2_len = sizeof(*ether), .l3_len = sizeof(*ip)};
	return packet->packet_type;
}

/* False if no type covers the packet. */
static __rte_always_inline bool set_hash(const struct soft_spreader *spreader,
					 struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths = {0};
	const uint32_t type = parse(packet, &lengths), l4 = type & RTE_PTYPE_L4_MASK;
	const bool v6 = RTE_ETH_IS_IPV6_HDR(type);
	const uint32_t types =
		v6 ? spreader->types / QPMD_RSS_IPV6 : spreader->types; /* as IPv4's */
	const bool by_ports = (l4 == RTE_PTYPE_L4_TCP && types & QPMD_RSS_IPV4_TCP) ||
			      (l4 == RTE_PTYPE_L4_UDP && types & QPMD_RSS_IPV4_UDP);
	const uint8_t *ip = rte_pktmbuf_mtod_offset(packet, const uint8_t *, lengths.l2_len),
		      *ports = by_ports ? ip + lengths.l3_len : NULL;
	const size_t headers =
		lengths.l2_len + RTE_MAX((size_t)lengths.l3_len, v6 ? sizeof(struct rte_ipv6_hdr)
								    : sizeof(struct rte_ipv4_hdr));

	if (!(type & RTE_PTYPE_L3_MASK) || !(by_ports || types & QPMD_RSS_IPV4) ||
	    headers + (by_ports ? 2 * sizeof(rte_be16_t) : 0) > packet->data_len)
		return false;
	packet->hash.rss =
		v6 ? hash_of(spreader, ip + offsetof(struct rte_ipv6_hdr, src_addr), 16, ports)
		   : hash_of(spreader, ip + offsetof(struct rte_ipv4_hdr, src_addr), 4, ports);
	return true;
}

static __rte_always_inline struct member *choose(const struct soft_spreader *spreader,
						 struct rte_mbuf *packet)
{
	if (spreader->types == 0)
		return spreader->default_member;
	packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	packet->hash.rss = 0;
	return set_hash(spreader, packet) ? spreader->table[packet->hash.rss % QPMD_MAX_RSS_TABLE]
					  : spreader->default_member;
}

/*
 * One lcore may poll many members in turn, and all of them would fill the feed of a busy one before
 * its turn comes. So they wait for it, but not for ever: it may be slow, or never polled.
 */
static bool should_wait(struct soft_spreader *spreader)
{
	if (spreader->crowded != NULL &&
	    rte_ring_free_count(spreader->crowded->feed) >= SPREAD_BATCH)
		spreader->crowded = NULL;
	if (spreader->crowded == NULL)
		spreader->waited = 0;
	else if (spreader->waited < PATIENCE)
		spreader->waited++;
	return spreader->crowded != NULL && spreader->waited < PATIENCE;
}

static __rte_always_inline uint16_t take(struct rx_ring *ring, struct rte_mbuf **packets,
					 uint16_t count)
{
	count = bursts_in_use->rx(ring, packets, count);
	return unlikely(ring->withheld != 0) ? rx_sift(ring, packets, count) : count;
}

static void hand_over(uint64_t *to, uint64_t *from)
{
	*to += *from;
	*from = 0;
}

static void feed(struct soft_spreader *spreader, struct member *member)
{
	unsigned int room = SPREAD_BATCH;
	const uint32_t fed =
		member->open ? rte_ring_sp_enqueue_burst(member->feed, (void **)member->share,
							 member->share_count, &room)
			     : 0;

	if (unlikely(fed < member->share_count)) {
		rte_pktmbuf_free_bulk(member->share + fed, member->share_count - fed);
		spreader->missed += member->share_count - fed;
	}
	if (room < SPREAD_BATCH && fed != 0 && spreader->crowded == NULL)
		spreader->crowded = member;
	member->share_count = 0;
}

static void drain(struct soft_spreader *spreader)
{
	const bool native =
		spreader->source->link != NULL && spreader->source->link->peer_field >= 0;
	struct member *chosen[SPREAD_BATCH];
	size_t chosen_count = 0;
	struct rte_mbuf *packets[SPREAD_BATCH];
	const uint16_t count =
		should_wait(spreader) ? 0 : take(spreader->source, packets, SPREAD_BATCH);

	hand_over(&spreader->default_member->errors, &spreader->source->errors);
	hand_over(&spreader->default_member->no_mbufs, &spreader->source->no_mbufs);
	hand_over(&spreader->default_member->failures, &spreader->source->failures);
	for (size_t i = 0; i < count; i++) {
		struct member *member = choose(spreader, packets[i]);

		if (native)
			rte_pktmbuf_adj(packets[i], RTE_ETHER_HDR_LEN);
		chosen[chosen_count] = member;
		chosen_count += member->share_count == 0;
		member->share[member->share_count++] = packets[i];
	}
	for (size_t i = 0; i < chosen_count; i++)
		feed(spreader, chosen[i]);
}

void spread_drain(struct soft_spreader *spreader)
{
	if (rte_spinlock_trylock(&spreader->lock)) {
		drain(spreader);
		rte_spinlock_unlock(&spreader->lock);
	}
}

static uint16_t take_fed(struct member *member, struct rte_mbuf **packets, uint16_t count)
{
	struct soft_spreader *spreader = __atomic_load_n(&member->spreader, __ATOMIC_ACQUIRE);

	if (spreader != NULL && rte_ring_count(member->feed) < count)
		spread_drain(spreader);
	count = rte_ring_sc_dequeue_burst(member->feed, (void **)packets, count, NULL);
	for (uint16_t i = 0; i < count; i++)
		member->bytes += packets[i]->pkt_len;
	member->packets += count;
	return count;
}

uint16_t member_burst(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct member *member = queue;
	uint16_t got = 0;

	if (member->ring.takes_notes && unlikely(!rte_ring_empty(member->ring.link->to_program)) &&
	    count != 0)
		got = rx_take_note(&member->ring, packets);
	got += take(&member->ring, packets + got, count - got);
	return member->feed != NULL ? got + take_fed(member, packets + got, count - got) : got;
}
