/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A receive ring: a cyclic receive queue (RQ) with one WQE for each packet, and a CQ of equal size.
 * striding.h says how a ring with a striding RQ differs.
 */
#ifndef QPMD_DATAPATH_RX_RING_H
#define QPMD_DATAPATH_RX_RING_H

#include "datapath/ring.h"

/* Work that only some queues need. They do it in a second pass, so it costs the others nothing. */
enum rx_offload {
	RX_OFFLOAD_VLAN = 1,
	RX_OFFLOAD_MARK = 2,
	RX_OFFLOAD_TIMESTAMP = 4,
	RX_OFFLOAD_SCATTER = 8,
	RX_OFFLOAD_SPLIT = 16,
	RX_OFFLOAD_FCS = 32,
	RX_OFFLOAD_TUNNEL = 64,
	RX_OFFLOAD_LRO = 128,
};

/* The `rearm_data` of every received mbuf, and the `ol_flags` that do not depend on the packet. */
struct rx_template {
	uint64_t rearm;
	uint64_t flags;
} __rte_aligned(16);

/* The `ol_flags` and `packet_type` that a CQE's `hdr_type_etc` stands for. */
struct rx_ptype {
	uint16_t flags;
	uint16_t packet_type;
};

/* What the data buffers of a ring's pool have in common. */
struct rx_buffers {
	struct mr_range *ranges; /* in rising order; each buffer lies in one of them */
	uint32_t range_count;
	uint32_t size;
	uint32_t offset; /* from an mbuf to its buffer; 0 if each mbuf's `buf_addr` must be read */
};

/* A burst reads the first two cache lines, and the third only to post buffers. */
struct rx_ring {
	uint32_t state; /* enum ring_state */
	uint32_t size;
	uint16_t log_size;
	uint16_t max_length; /* what one WQE's buffers hold; a longer `byte_cnt` is cut to this */
	/*
	 * Free-running indexes into both the CQ and `mbufs`: next <= filled <= posted. A compressed
	 * session is always filled whole, so some packets may wait for the next burst.
	 */
	uint32_t next;         /* the next packet to return to the application */
	uint32_t filled;       /* the next CQE to read */
	uint32_t posted;       /* one past the last buffer that the NIC was given */
	uint32_t refill_below; /* post more buffers when this many, or fewer, are left */
	uint32_t offloads;     /* enum rx_offload */
	struct cqe *cq;
	struct rte_mbuf **mbufs;
	struct rx_template template;

	volatile rte_be32_t *cq_dbrec;
	uint64_t packets, bytes;
	/* The packet type of the last compressed session, which the next one usually repeats. */
	struct rx_ptype session_ptype;
	rte_be16_t session_hdr_type;
	bool striding;
	/* the CQ index of the RQ's first WQE, since a reset restarts only the RQ */
	uint32_t origin;
	struct pool_access access;

	struct mlx5_wqe_data_seg *wq;
	volatile rte_be32_t *wq_dbrec;
	struct rte_mempool *pool;
	/* The offset from an mbuf to its data, or 0 if WQEs differ in more than their address. */
	uint64_t data_offset;
	uint64_t byte_count_and_lkey; /* if that is not 0, the first half of every WQE */
	void *link_data;              /* belongs to the link type's burst */

	struct striding_rq *striding_rq; /* or NULL */

	uint64_t errors, no_mbufs, failures;
	struct rx_buffers buffers;
	struct mr_range range; /* the one that was used last */
	uint32_t log_segments; /* the buffers in one WQE */
	uint32_t headroom;     /* in a packet's first buffer */
	/* for each WQE, its buffers after the first; NULL once used */
	struct rte_mbuf **extra_mbufs;
	int timestamp_offset;
	uint8_t burst; /* index into rx_bursts */
	bool raw_ip;   /* its packets start at the IP header */

	/* From a failure or a stop until rx_reclaim(). */
	bool met_error, cq_cleared;
	uint32_t cq_end; /* the NIC's producer index, as counted from the CQEs */

	struct rx_segment *segments; /* with buffer split, one for each buffer of a WQE; or NULL */
	uint64_t bytes_without_fcs;  /* takes the place of `bytes` with RX_OFFLOAD_FCS */
	uint16_t tunnel_ptype;       /* what the packet type of every tunnelled packet gains */
} __rte_cache_aligned;

extern struct rx_ptype rx_ptype_table[CQE_HDR_TYPE_MASK + 1];

static inline const struct rx_ptype *rx_ptype_of(const struct cqe *cqe)
{
	rte_be32_t word;

	/* As the low half of a wider load, which x86 swaps and extends in one instruction. */
	memcpy(&word, RTE_PTR_SUB(&cqe->hdr_type_etc, sizeof(cqe->hdr_type_etc)), sizeof(word));
	return &rx_ptype_table[rte_be_to_cpu_32(word) & CQE_HDR_TYPE_MASK];
}

static inline struct cqe *rx_cqe(const struct rx_ring *ring, uint32_t index)
{
	return &ring->cq[index & (ring->size - 1)];
}

/* How many CQEs from the new one at `cqes` on, up to `max`, have its `op_own`. They may be read. */
static __rte_always_inline size_t count_like_cqes(const struct cqe *cqes, size_t max)
{
	const uint8_t op_own = cqes->op_own;
	const struct cqe *last = cqes, *end = cqes + max;

	/* Every `op_own` is read first, so that one barrier serves all the other fields. */
	while (last + 4 <= end && last[0].op_own == op_own && last[1].op_own == op_own &&
	       last[2].op_own == op_own && last[3].op_own == op_own)
		last += 4;
	while (last < end && last->op_own == op_own)
		last++;
	rte_io_rmb();
	return last - cqes;
}

/* Such an error costs only its frame, which was too long. It may be compressed. */
static inline bool is_length_error(const struct cqe *cqe, uint8_t op_own)
{
	return (op_own == OP_OWN_RESP_ERR || op_own == (OP_OWN_RESP_ERR | OP_OWN_COMPRESSED)) &&
	       cqe->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
}

/* The WQE that the packet at a CQ index takes. */
static inline size_t rx_wqe_index(const struct rx_ring *ring, uint32_t index)
{
	return (index - ring->origin) & (ring->size - 1);
}

/* The distance to an index that another thread may be moving, kept between 0 and the size. */
static inline uint32_t rx_distance(const struct rx_ring *ring, uint32_t from, const uint32_t *to)
{
	const int32_t distance = __atomic_load_n(to, __ATOMIC_RELAXED) - from;

	return distance < 0 ? 0 : RTE_MIN((uint32_t)distance, ring->size);
}

static inline uint16_t rx_port_id(const struct rx_ring *ring)
{
	uint16_t port_id;

	memcpy(&port_id,
	       RTE_PTR_ADD(&ring->template,
			   offsetof(struct rte_mbuf, port) - offsetof(struct rte_mbuf, rearm_data)),
	       sizeof(port_id));
	return port_id;
}

static inline uint32_t rx_extra_mbufs_per_wqe(const struct rx_ring *ring)
{
	return (1u << ring->log_segments) - 1;
}

static inline void rx_update_dbrec(struct rx_ring *ring)
{
	rte_io_wmb();
	ring->wq_dbrec[MLX5_RCV_DBR] = rte_cpu_to_be_32((uint16_t)(ring->posted - ring->origin));
}

/* The fields of a received mbuf, other than its length and hash. */
struct rx_fields {
	struct rx_template template;
	uint32_t packet_type;
};

static __rte_always_inline struct rx_fields rx_fields_of(struct rx_template template,
							 const struct rx_ptype *ptype)
{
	return (struct rx_fields){{template.rearm, template.flags | ptype->flags},
				  ptype->packet_type};
}

/* Fills an mbuf, and returns its length. As in the vector code, that is cut to 16 bits. */
static __rte_always_inline uint32_t rx_fill(struct rte_mbuf *mbuf, struct rx_fields fields,
					    uint32_t max_length, rte_be32_t length, rte_be32_t hash)
{
	const uint32_t size = RTE_MIN(rte_be_to_cpu_32(length) & UINT16_MAX, max_length);
	const struct {
		uint16_t data_len, vlan_tci;
	} shorts = {size, 0};

	memcpy(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, rearm_data)), &fields.template.rearm,
	       sizeof(fields.template.rearm));
	mbuf->ol_flags = fields.template.flags;
	mbuf->packet_type = fields.packet_type;
	mbuf->pkt_len = size;
	memcpy(&mbuf->data_len, &shorts, sizeof(shorts));
	mbuf->hash.rss = rte_be_to_cpu_32(hash);
	return size;
}

static __rte_always_inline uint32_t rx_fill_from_cqe(struct rte_mbuf *mbuf,
						     struct rx_template template,
						     uint32_t max_length, const struct cqe *cqe)
{
	return rx_fill(mbuf, rx_fields_of(template, rx_ptype_of(cqe)), max_length, cqe->byte_cnt,
		       cqe->rx_hash_res);
}

/*
 * The slot of the CQ that holds a compressed session's mini-CQE number `mini`, counted from the
 * session's first CQE, its title.
 */
static __rte_always_inline uint32_t mini_slot(uint32_t mini)
{
	return mini < MINI_CQES_PER_SLOT ? 1 : RTE_ALIGN_FLOOR(mini, MINI_CQES_PER_SLOT);
}

static __rte_always_inline const struct mini_cqe *mini_at(const struct cqe *slot, uint32_t mini)
{
	return (const struct mini_cqe *)slot + mini % MINI_CQES_PER_SLOT;
}

/* Every buffer of a pool got an lkey when the queue was started. `last` remembers its range. */
static __rte_always_inline rte_be32_t rx_lkey_of(const struct rx_buffers *buffers,
						 struct mr_range *last, const struct rte_mbuf *mbuf)
{
	const uintptr_t address = (uintptr_t)mbuf->buf_addr;

	if (unlikely(!mr_covers(last, address, buffers->size)))
		mr_search(buffers->ranges, buffers->range_count, address, buffers->size, last);
	return rte_cpu_to_be_32(last->lkey);
}

/* The `ol_flags` of a pool's free mbufs. */
static inline uint64_t rx_pool_flags(struct rte_mempool *pool)
{
	return rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF
		       ? RTE_MBUF_F_EXTERNAL
		       : 0;
}

/* buffers.c */

/* Prepares an empty ring whose sizes, pointers and pool are set. */
void rx_init(struct rx_ring *ring, uint16_t port_id, uint16_t data_off);
/* While it is empty: prepares it for the buffers that its pool has now. */
void rx_use_buffers(struct rx_ring *ring, struct rx_buffers buffers);
/* Takes raw mbufs from the pool: all, or none. */
bool rx_allocate(struct rx_ring *ring, struct rte_mbuf **mbufs, uint32_t count);

/*
 * The same, but without copying their pointers if the lcore's cache has enough. Returns where the
 * pointers are, in that cache or in `room`; or NULL.
 */
static __rte_always_inline struct rte_mbuf **rx_take(struct rx_ring *ring, struct rte_mbuf **room,
						     uint32_t count)
{
	struct rte_mempool_cache *cache = ring->access.cache;

	if (unlikely(!pool_access_holds(&ring->access, ring->pool)) || unlikely(cache->len < count))
		return rx_allocate(ring, room, count) ? room : NULL;
	cache->len -= count;
	return (struct rte_mbuf **)&cache->objs[cache->len];
}

/* Posts as many buffers as fit and the pool has. Serves every kind of ring and pool. */
void rx_refill(struct rx_ring *ring);
/* Frees the posted buffers. Call it after the RQ is reset or destroyed. */
void rx_free_buffers(struct rx_ring *ring);

/* errors.c */

/* Packets that are complete and not yet delivered. Any thread may ask. */
uint32_t rx_ready(const struct rx_ring *ring);

/*
 * A reset restarts the RQ but not its CQ, so the ring must learn where the NIC will write next.
 * Counting the CQEs tells that only if all of them make sense. Otherwise the NIC is made to flush
 * one WQE, the marker, into an empty CQ, as Linux does to drain a queue.
 */

/* Once the RQ is reset: empties the CQ. Returns whether a marker is needed. */
bool rx_clear_cq(struct rx_ring *ring);
/* Posts the marker to an RQ that is ready again. The RQ must then be flushed and reset. */
void rx_post_marker(struct rx_ring *ring);
bool rx_has_marker(const struct rx_ring *ring);
/* Once the RQ is reset: frees every buffer and catches up with the CQ. */
void rx_reclaim(struct rx_ring *ring);

/* Hands the ring over to the health poll. The burst must not touch it afterwards. */
void rx_fail(struct rx_ring *ring);
/* The burst of a ring that is not running. Returns 0. */
uint16_t rx_not_running(struct rx_ring *ring);
/*
 * Handles the CQE at `filled` if the burst cannot: an error, or a compressed session that wraps
 * round the end of the CQ. Without `may_compress` a session is an error too. Returns whether to
 * read on.
 */
bool rx_handle_exception(struct rx_ring *ring, bool may_compress);

/* fcs.c */

/* Takes a packet's last four bytes out of its lengths, and leaves them behind its last segment. */
void rx_hide_fcs(struct rte_mbuf *packet);
/* Makes them part of the packet again. */
void rx_expose_fcs(struct rte_mbuf *packet);

/* lro.c */

enum {
	LRO_MAX_HEADERS = 122 /* Ethernet with two tags, IPv6, and TCP with all options */
};

/* Corrects the headers of those packets that the NIC has merged. Each has a CQE of its own. */
void rx_finish_lro(struct rte_mbuf **packets, size_t count, const struct cqe *cqes);

/* offloads.c */

/*
 * Finishes the packets from index `filled` on. `step` is 1 if each has a CQE of its own, and 0 if
 * they share a session's title.
 */
void rx_apply_offloads(struct rx_ring *ring, struct rte_mbuf **packets, uint32_t count,
		       const struct cqe *cqe, uint32_t step);

/* What a link type has removed from the packets and bytes that the NIC delivered. */
struct rx_removed {
	uint32_t packets, bytes;
};

#endif
