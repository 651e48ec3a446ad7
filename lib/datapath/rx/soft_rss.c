/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/rx/soft_rss.h"

#include <rte_net.h>
#include <rte_ring_peek.h>

#include "common/ip.h"
#include "datapath/bursts.h"
#include "datapath/rx/split.h"

enum {
	MAX_BACKPRESSURE_POLLS = 1024
};

static __rte_always_inline uint32_t mix(const byte_hashes *hashes, const uint8_t *bytes,
					const size_t size)
{
	uint32_t hash = 0;

	_Pragma("GCC unroll 8") for (size_t i = 0; i < size; i++) hash ^= hashes[i][bytes[i]];
	return hash;
}

/* False if no type covers the packet. */
static __rte_always_inline bool set_hash(const struct soft_rss *rss, struct rte_mbuf *packet,
					 const bool v6, uint32_t l4, size_t l2_length,
					 size_t l3_length)
{
	const uint32_t types = v6 ? rss->types / QPMD_RSS_IPV6 : rss->types; /* as IPv4's */
	const bool by_ports = (l4 == RTE_PTYPE_L4_TCP && types & QPMD_RSS_IPV4_TCP) ||
			      (l4 == RTE_PTYPE_L4_UDP && types & QPMD_RSS_IPV4_UDP);
	const size_t size = 2 * (v6 ? IPV6_SIZE : IPV4_SIZE), header = ip_header_size(v6 ? 6 : 4);
	const uint8_t *ip = rte_pktmbuf_mtod_offset(packet, const uint8_t *, l2_length);
	const byte_hashes *hashes = v6 ? rss->v6 : rss->v4;

	if (!(by_ports || types & QPMD_RSS_IPV4) ||
	    unlikely(l2_length + RTE_MAX(l3_length, header) + (by_ports ? PORTS_SIZE : 0) >
		     packet->data_len))
		return false;
	/* The addresses end the fixed header. */
	packet->hash.rss = mix(hashes, ip + header - size, size) ^
			   (by_ports ? mix(hashes + size, ip + l3_length, PORTS_SIZE) : 0);
	return true;
}

static __rte_noinline bool parse_and_hash(const struct soft_rss *rss, struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths = {0};
	const uint32_t type = rte_net_get_ptype(
		packet, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);

	return type & RTE_PTYPE_L3_MASK &&
	       set_hash(rss, packet, RTE_ETH_IS_IPV6_HDR(type), type & RTE_PTYPE_L4_MASK,
			lengths.l2_len, lengths.l3_len);
}

/* DPDK's parser starts at an Ethernet header, so one is put in the headroom for a moment. */
static __rte_noinline bool parse_and_hash_raw_ip(const struct soft_rss *rss,
						 struct rte_mbuf *packet)
{
	struct rte_ether_hdr *ether = packet->packet_type & RTE_PTYPE_L3_MASK
					      ? (void *)rte_pktmbuf_prepend(packet, sizeof(*ether))
					      : NULL;
	bool hashed;

	if (ether == NULL)
		return false;
	ether->ether_type = ptype_ether_type(packet->packet_type);
	hashed = parse_and_hash(rss, packet);
	rte_pktmbuf_adj(packet, sizeof(*ether));
	return hashed;
}

/* Where the NIC has named the type, only the places of the headers are in doubt. */
static __rte_always_inline bool hash(const struct soft_rss *rss, struct rte_mbuf *packet,
				     const bool raw_ip)
{
	const size_t l2_length = raw_ip ? 0 : RTE_ETHER_HDR_LEN;
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = RTE_PTR_ADD(ether, l2_length);
	const uint32_t l4 = packet->packet_type & RTE_PTYPE_L4_MASK;

	if (likely(raw_ip || ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) &&
	    likely(ip->version_ihl == RTE_IPV4_VHL_DEF) && likely(l4 != 0))
		return set_hash(rss, packet, false, l4, l2_length, sizeof(*ip));
	return (raw_ip ? parse_and_hash_raw_ip : parse_and_hash)(rss, packet);
}

static __rte_always_inline struct soft_rss_queue *choose(const struct soft_rss *rss,
							 struct rte_mbuf *packet, const bool raw_ip)
{
	if (unlikely(rss->types == 0))
		return rss->default_queue;
	packet->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	if (likely(hash(rss, packet, raw_ip)))
		return rss->table[packet->hash.rss % QPMD_MAX_RSS_TABLE];
	packet->hash.rss = 0;
	return rss->default_queue;
}

/*
 * Backpressure. One lcore may poll many queues in turn, and those polls would overflow the backlog
 * of a busy queue before its turn came. So distribution pauses while a backlog is full. It does not
 * pause for ever, since that queue may be slow, or never polled.
 */
static bool should_wait(struct soft_rss *rss)
{
	if (rss->full_queue != NULL &&
	    rte_ring_free_count(rss->full_queue->backlog) >= SOFT_RSS_BATCH)
		rss->full_queue = NULL;
	if (rss->full_queue == NULL)
		rss->backpressure_polls = 0;
	else if (rss->backpressure_polls < MAX_BACKPRESSURE_POLLS)
		rss->backpressure_polls++;
	return rss->full_queue != NULL && rss->backpressure_polls < MAX_BACKPRESSURE_POLLS;
}

static __rte_always_inline uint16_t poll_ring(struct rx_ring *ring, struct rte_mbuf **packets,
					      uint16_t count)
{
	return rx_bursts[ring->burst](ring, packets, count);
}

static void move_count(uint64_t *to, uint64_t *from)
{
	*to += *from;
	*from = 0;
}

static void enqueue_share(struct soft_rss *rss, struct soft_rss_queue *queue)
{
	unsigned int room = SOFT_RSS_BATCH;
	const uint32_t enqueued =
		queue->open ? rte_ring_sp_enqueue_burst(queue->backlog, (void **)queue->share,
							queue->share_count, &room)
			    : 0;

	if (unlikely(enqueued < queue->share_count)) {
		rte_pktmbuf_free_bulk(queue->share + enqueued, queue->share_count - enqueued);
		rss->missed += queue->share_count - enqueued;
	}
	if (room < SOFT_RSS_BATCH && enqueued != 0 && rss->full_queue == NULL)
		rss->full_queue = queue;
	queue->share_count = 0;
}

/* Returns whether more may be waiting. */
static __rte_always_inline bool distribute(struct soft_rss *rss, const bool raw_ip)
{
	struct soft_rss_queue *chosen[SOFT_RSS_BATCH];
	size_t chosen_count = 0;
	struct rte_mbuf *packets[SOFT_RSS_BATCH];
	const uint32_t first = rss->source->next;
	const uint16_t count =
		should_wait(rss) ? 0 : poll_ring(rss->source, packets, SOFT_RSS_BATCH);

	move_count(&rss->default_queue->errors, &rss->source->errors);
	move_count(&rss->default_queue->no_mbufs, &rss->source->no_mbufs);
	move_count(&rss->default_queue->failures, &rss->source->failures);
	for (size_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];
		struct soft_rss_queue *queue = choose(rss, packet, raw_ip);
		const uint32_t shared = queue->share_count;

		chosen[chosen_count] = queue;
		chosen_count += shared == 0;
		queue->share[shared] = packet;
		queue->share_count = shared + 1;
	}
	for (size_t i = 0; i < chosen_count; i++)
		enqueue_share(rss, chosen[i]);
	return rss->source->next - first >= SOFT_RSS_BATCH;
}

static bool distribute_batch(struct soft_rss *rss)
{
	bool more;

	if (!rte_spinlock_trylock(&rss->lock))
		return false;
	if (rss->source->raw_ip)
		more = distribute(rss, true);
	else
		more = distribute(rss, false);
	rte_spinlock_unlock(&rss->lock);
	return more;
}

/* So many batches cover all that can be waiting; the NIC may add more for ever. */
static uint32_t most_batches(const struct soft_rss *rss)
{
	return rss->source->size / SOFT_RSS_BATCH + 1;
}

void soft_rss_distribute(struct soft_rss *rss)
{
	uint32_t batches = most_batches(rss);

	while (distribute_batch(rss) && --batches != 0)
		;
}

static uint32_t fcs_size(const struct rx_ring *ring)
{
	return __atomic_load_n(&ring->offloads, __ATOMIC_RELAXED) & RX_OFFLOAD_FCS
		       ? RTE_ETHER_CRC_LEN
		       : 0;
}

/* Returns the packet in mbufs of the ring's pools; NULL, leaving it alone, if one is empty. */
static struct rte_mbuf *move_to_pool(const struct rx_ring *ring, struct rte_mbuf *packet)
{
	struct rte_mbuf *copy;

	if (packet->pool == ring->pool && ring->segments == NULL)
		return packet;
	if (fcs_size(ring) != 0)
		rx_expose_fcs(packet);
	copy = ring->segments != NULL ? split_copy(ring, packet)
				      : rte_pktmbuf_copy(packet, ring->pool, 0, UINT32_MAX);
	if (fcs_size(ring) != 0)
		rx_hide_fcs(copy != NULL ? copy : packet);
	if (copy == NULL)
		return NULL;
	copy->ol_flags |= ring->template.flags & RTE_MBUF_F_EXTERNAL;
	rte_pktmbuf_free(packet);
	return copy;
}

/* Only the queue's own thread uses its pool. While that is empty, packets wait in the backlog. */
static __rte_noinline uint32_t dequeue_adapted(struct soft_rss_queue *queue,
					       struct rte_mbuf **packets, uint32_t count)
{
	struct rx_ring *ring = &queue->ring;
	uint32_t done, kept = 0;

	count = rte_ring_dequeue_burst_start(queue->backlog, (void **)packets, count, NULL);
	for (done = 0; done < count; done++) {
		const bool fits = ring->segments == NULL ||
				  packets[done]->pkt_len + fcs_size(ring) <= ring->max_length;
		struct rte_mbuf *packet = fits ? move_to_pool(ring, packets[done]) : packets[done];

		if (packet == NULL)
			break;
		packet->port = rx_port_id(ring);
		if (fits && (packet->nb_segs == 1 || ring->log_segments != 0)) {
			packets[kept++] = packet;
		} else {
			ring->errors++; /* too long for this queue's buffers */
			rte_pktmbuf_free(packet);
		}
	}
	rte_ring_dequeue_finish(queue->backlog, done);
	ring->no_mbufs += count - done;
	return kept;
}

static uint16_t take_backlog(struct soft_rss_queue *queue, struct rte_mbuf **packets,
			     uint16_t count)
{
	struct soft_rss *rss = __atomic_load_n(&queue->rss, __ATOMIC_ACQUIRE);
	uint32_t batches = rss != NULL ? most_batches(rss) : 0, got = 0;
	uint64_t bytes = 0;
	bool more;

	do {
		more = batches-- != 0 && rte_ring_count(queue->backlog) < count - got &&
		       distribute_batch(rss);
		got += unlikely(__atomic_load_n(&queue->adapts, __ATOMIC_RELAXED))
			       ? dequeue_adapted(queue, packets + got, count - got)
			       : rte_ring_sc_dequeue_burst(queue->backlog, (void **)packets + got,
							   count - got, NULL);
	} while (more && got < count);
	for (size_t i = 0; i < got; i++)
		bytes += packets[i]->pkt_len;
	queue->bytes += bytes;
	queue->packets += got;
	return got;
}

uint32_t soft_rss_discard(struct soft_rss_queue *queue)
{
	struct rte_mbuf *packet;
	uint32_t count = 0;

	for (; queue->backlog != NULL && rte_ring_dequeue(queue->backlog, (void **)&packet) == 0;
	     count++)
		rte_pktmbuf_free(packet);
	return count;
}

uint16_t soft_rss_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct soft_rss_queue *queue = rxq;
	const uint16_t got = poll_ring(&queue->ring, packets, count);

	return got + take_backlog(queue, packets + got, count - got);
}
