/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/spread.h"

#include <rte_net.h>
#include <rte_thash.h>

#include "datapath/ipoib.h"

enum {
	BATCH = 32,
	PATIENCE = 1024,
	MAX_TUPLE_WORDS = 9
};

struct tuple {
	uint32_t words[MAX_TUPLE_WORDS];
	uint32_t size; /* in bytes */
};

static bool append(struct tuple *tuple, const struct rte_mbuf *packet, uint32_t offset,
		   uint32_t size, bool wanted)
{
	if (offset + size > packet->data_len)
		return false;
	if (wanted) {
		memcpy(RTE_PTR_ADD(tuple->words, tuple->size),
		       rte_pktmbuf_mtod_offset(packet, void *, offset), size);
		tuple->size += size;
	}
	return true;
}

/* Gathers the hash's input. False if no type covers the packet. */
static bool gather(const struct soft_spreader *spreader, const struct rte_mbuf *packet,
		   struct tuple *tuple)
{
	struct rte_net_hdr_lens lengths = {0};
	const uint32_t type = rte_net_get_ptype(
		packet, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	const bool v6 = RTE_ETH_IS_IPV6_HDR(type);
	const uint32_t types =
		v6 ? spreader->types / QPMD_RSS_IPV6 : spreader->types; /* as IPv4's */
	const uint32_t l4 = type & RTE_PTYPE_L4_MASK, wanted = ~spreader->ignored;
	const bool ports = (l4 == RTE_PTYPE_L4_TCP && types & QPMD_RSS_IPV4_TCP) ||
			   (l4 == RTE_PTYPE_L4_UDP && types & QPMD_RSS_IPV4_UDP);
	const uint32_t size = v6 ? 16 : 4, port_size = sizeof(rte_be16_t);
	const uint32_t source = lengths.l2_len + (v6 ? offsetof(struct rte_ipv6_hdr, src_addr)
						     : offsetof(struct rte_ipv4_hdr, src_addr));
	const uint32_t source_port = lengths.l2_len + lengths.l3_len;

	if (!(type & RTE_PTYPE_L3_MASK) || !(ports || types & QPMD_RSS_IPV4))
		return false;
	return append(tuple, packet, source, size, wanted & QPMD_RSS_SRC_IP) &&
	       append(tuple, packet, source + size, size, wanted & QPMD_RSS_DST_IP) &&
	       (!ports ||
		(append(tuple, packet, source_port, port_size, wanted & QPMD_RSS_SRC_PORT) &&
		 append(tuple, packet, source_port + port_size, port_size,
			wanted & QPMD_RSS_DST_PORT)));
}

static struct member *choose(const struct soft_spreader *spreader, struct rte_mbuf *packet)
{
	struct tuple tuple = {0};
	uint32_t words;

	if (spreader->types == 0)
		return spreader->default_member;
	packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	packet->hash.rss = 0;
	if (!gather(spreader, packet, &tuple))
		return spreader->default_member;
	words = (tuple.size + sizeof(uint32_t) - 1) / sizeof(uint32_t);
	for (uint32_t i = 0; i < words; i++)
		tuple.words[i] = rte_be_to_cpu_32(tuple.words[i]);
	packet->hash.rss = rte_softrss_be(tuple.words, words, (const uint8_t *)spreader->key);
	return spreader->table[packet->hash.rss % QPMD_MAX_RSS_TABLE];
}

/*
 * One lcore may poll many members in turn, and all of them would fill the feed of a busy one before
 * its turn comes. So they wait for it, but not for ever: it may be slow, or never polled.
 */
static bool should_wait(struct soft_spreader *spreader)
{
	if (spreader->crowded != NULL && rte_ring_free_count(spreader->crowded->feed) >= BATCH)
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

static void drain(struct soft_spreader *spreader)
{
	struct rte_mbuf *packets[BATCH];
	const uint16_t count = should_wait(spreader) ? 0 : take(spreader->source, packets, BATCH);

	hand_over(&spreader->default_member->errors, &spreader->source->errors);
	hand_over(&spreader->default_member->no_mbufs, &spreader->source->no_mbufs);
	hand_over(&spreader->default_member->failures, &spreader->source->failures);
	for (uint16_t i = 0; i < count; i++) {
		struct member *member = choose(spreader, packets[i]);
		unsigned int room = 0;

		if (spreader->source->link != NULL && spreader->source->link->peer_field >= 0)
			rte_pktmbuf_adj(packets[i], RTE_ETHER_HDR_LEN);

		if (!member->open ||
		    rte_ring_sp_enqueue_bulk(member->feed, (void **)&packets[i], 1, &room) == 0) {
			rte_pktmbuf_free(packets[i]);
			spreader->missed++;
		} else if (room < BATCH && spreader->crowded == NULL) {
			spreader->crowded = member;
		}
	}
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
