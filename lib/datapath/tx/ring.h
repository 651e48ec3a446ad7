/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A send ring: a send queue (SQ), the mbufs that the NIC has yet to read, and a small CQ. The NIC
 * writes a CQE only for a WQE that requests one, and that CQE completes all earlier WQEs too.
 */
#ifndef QPMD_DATAPATH_TX_RING_H
#define QPMD_DATAPATH_TX_RING_H

#include <rte_ether.h>

#include "datapath/bursts.h"
#include "datapath/ring.h"

enum {
	TX_MIN_SIZE = 64,
	TX_BATCH = 32,             /* packets in one eMPW */
	TX_MAX_COMP_INTERVAL = 64, /* the most mbufs between completion requests */
	TX_POOL_RESERVE = 128,     /* mbufs; see tx_may_drain_a_pool() */
	/* An inline header of this size ends on a 16-byte boundary. */
	L2_SIZE = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN,
};

/* The mbuf flags that a WQE's `cs_flags` depend on. */
#define TX_CHECKSUM_FLAGS (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_L4_MASK)

/* With any of these, the flags above apply to the inner headers. */
#define TX_TUNNEL_FLAGS (RTE_MBUF_F_TX_TUNNEL_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM)

/* All bits from the first of them to the last. */
#define TX_CHECKSUM_SPAN  (TX_CHECKSUM_FLAGS | RTE_MBUF_F_TX_IPV4)
#define TX_CHECKSUM_SHIFT __builtin_ctzll(TX_CHECKSUM_SPAN)

/* `cs_flags`, for each value of those bits. */
extern uint8_t tx_cs_flags[(TX_CHECKSUM_SPAN >> TX_CHECKSUM_SHIFT) + 1];

/* A position in the ring, as free-running indexes into its mbufs and into the SQ. */
struct tx_position {
	uint32_t packets, wqebbs;
};

/* Where the heads were when a completion was requested. */
struct tx_comp_request {
	struct tx_position head;
	uint32_t copy_head;
};

/* Memory that one lkey covers. */
struct tx_range {
	uintptr_t lowest, highest;
	rte_be32_t lkey;
};

/*
 * A range and the allowed lengths, in a form that lets a vector check a packet in one comparison.
 * The packet's 128 bits of the vector hold {address, lkey << 32 | length}. It is good if neither
 * half, plus `bias`, exceeds `limit` as a signed number.
 */
struct tx_bounds {
	uint64_t bias[2], limit[2];
	/* {0, (lkey - 1) << 32}, so that adding an `nb_segs` of 1 gives the lkey */
	uint64_t lkey[2];
};

/* A batch is consecutive packets whose WQEs one loop writes. This is what they have in common. */
struct batch_key {
	uint64_t tested, flags; /* some bits of `ol_flags`, and their values */
	uint32_t skip;          /* the first bytes of a packet, which its data segment leaves out */
	uint32_t shortest;      /* a minimum length that applies as well as the ring's, or 0 */
	uint32_t stride; /* from one packet's data segment to the next one's, in `ds` units */
	bool empw;       /* they share one WQE, so their flags need only give the same `cs_flags` */
	bool search;     /* they may lie in another range of memory than the current one */
	bool two_ranges; /* the vector code accepts the previous range too */
};

/* A fast path needs eMPW, no inlining or VLAN insertion, and packets in one range. */
enum tx_fast_path {
	TX_NOT_FAST,
	TX_FAST_PLAIN, /* the ring has no offloads */
	TX_FAST_CHECKSUMS
};

/* The fast path reads only the first four cache lines. */
struct tx_ring {
	uint32_t state; /* enum ring_state */
	uint32_t size;  /* both the WQEBBs of the SQ, and the slots of `mbufs` */
	struct tx_position head, tail;
	struct tx_position next_tail;        /* where the next CQE moves the tail */
	const volatile uint8_t *next_op_own; /* in that CQE */
	uint8_t next_owner;                  /* the owner bit that the NIC will give it */
	uint8_t fast_path;                   /* enum tx_fast_path */
	bool fast_free;
	bool write_combining;
	uint32_t generation;     /* of `mr_table`, when `range` and `bounds` were made */
	struct rte_mbuf **mbufs; /* has TX_BATCH spare slots at its end */
	uint8_t *wq;             /* has WQE_MAX_SIZE spare bytes at its end; see tx_wrap() */

	uint32_t cq_ci, cq_pi; /* the CQEs that were read, and those that were requested */
	uint8_t cq_log_size;
	bool sparse; /* `mbufs` may hold NULL, for packets that were copied */
	uint16_t comp_interval;
	uint32_t request_comp_at;  /* the head, in packets, at which to request a completion */
	uint32_t requested_wqebbs; /* the head, in WQEBBs, at the last request */
	uint32_t copy_head;        /* free-running, in bytes of `copy_area` */
	struct cqe *cq;
	struct tx_comp_request *requests; /* one for each slot of the CQ */
	volatile rte_be32_t *cq_dbrec;
	struct pool_access access;

	struct tx_bounds bounds;
	struct mr_table *mr_table;
	uint64_t offloads; /* the bits of `ol_flags` to obey */

	volatile rte_be32_t *wq_dbrec;
	uintptr_t doorbell; /* as the primary process maps it */
	uint32_t device;    /* index into tx_doorbell_shift */
	uint32_t sqn;
	uint64_t packets, bytes;
	uint32_t chain_length; /* mbufs for each packet, in the last batch of chains; else 1 */
	uint32_t max_frame;
	struct tx_range range; /* the one that was used last */

	/* The lengths that `bounds` allow. Other packets may be good too, but are sent singly. */
	uint32_t shortest, longest;
	int32_t length_margin; /* `longest` is `max_frame` plus this */
	uint32_t max_tso;
	uint32_t max_packets; /* that it may hold. Inline packets take no slot, and do not count */
	uint32_t comp_wqebbs; /* between two completion requests, at most */
	uint16_t min_inline;  /* of each packet, so many bytes must be in its WQE */
	uint16_t max_inline;  /* a packet of up to so many bytes goes inline in an eMPW */
	uint16_t chunked_lengths; /* that go inline; see the function of this name */
	/* those of them that take two chunks, as minimum-size frames do */
	uint16_t two_chunk_lengths;
	uint16_t max_inline_send; /* like `max_inline`, for a packet with a WQE of its own */
	struct send_wqe *last;    /* the last WQE that this burst wrote, or NULL */
	void *link_data;          /* belongs to the link type's burst */
	uint8_t mixed_batches;    /* see tx_expect_two_ranges() */
	bool multi_packet;
	bool wqe_vlan_insert;             /* the NIC can insert a VLAN tag by itself */
	const uint32_t *max_frame_source; /* it changes only together with the generation */
	uint64_t tunnel;        /* the TX_TUNNEL_FLAGS of the batch that is being written; else 0 */
	uint8_t parsed_tunnels; /* as in qpmd_caps::tunnels */
	bool software_parser, long_geneve_options;
	uint64_t errors, failures, copies;

	/* The range that was used before `range`. Its bounds expect the lkey of `range`. */
	struct tx_range other_range;
	struct tx_bounds other_bounds; /* its `lkey` is the difference between the two lkeys */

	struct mr_range copy_area; /* a registered bounce buffer; see copy.c */
	uint32_t copy_tail;
} __rte_cache_aligned;

/* Where this process maps each device's doorbell, relative to the primary process. */
extern uintptr_t tx_doorbell_shift[MAX_DEVICES];

static inline uint32_t wqe_wqebbs(uint32_t ds)
{
	return (ds * MLX5_SEND_WQE_DS + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
}

static inline uint32_t wqe_ds(uint32_t bytes)
{
	return (bytes + MLX5_SEND_WQE_DS - 1) / MLX5_SEND_WQE_DS;
}

/* For a packet that goes inline in an eMPW, behind its `byte_count`. */
static inline uint32_t wqe_inline_ds(uint32_t length)
{
	return wqe_ds(sizeof(rte_be32_t) + length);
}

static inline uint8_t wqe_cs_flags(uint64_t ol_flags)
{
	if (__builtin_constant_p(ol_flags) && ol_flags == 0)
		return 0;
	return tx_cs_flags[(ol_flags & TX_CHECKSUM_SPAN) >> TX_CHECKSUM_SHIFT];
}

static inline struct send_wqe *tx_wqe(const struct tx_ring *ring, uint32_t wqebb)
{
	return (struct send_wqe *)&ring->wq[(size_t)(wqebb & (ring->size - 1)) * MLX5_SEND_WQE_BB];
}

/* One WQEBB is kept back for tx_post_nop(), which can make this -1. */
static inline int32_t tx_free_wqebbs(const struct tx_ring *ring)
{
	return ring->size - 1 - (ring->head.wqebbs - ring->tail.wqebbs);
}

/* The end of the free WQEBBs. Where they wrap around, it lies beyond the SQ. */
static inline void *tx_free_end(const struct tx_ring *ring)
{
	return RTE_PTR_ADD(tx_wqe(ring, ring->head.wqebbs),
			   (intptr_t)tx_free_wqebbs(ring) * MLX5_SEND_WQE_BB);
}

static inline const void *tx_sq_end(const struct tx_ring *ring)
{
	return &ring->wq[(size_t)ring->size * MLX5_SEND_WQE_BB];
}

static inline uint32_t tx_free_slots(const struct tx_ring *ring)
{
	return ring->max_packets - (ring->head.packets - ring->tail.packets);
}

/* Adds mbufs that were stored from the head's slot on, even into the spare slots. */
static __rte_always_inline void tx_hold(struct tx_ring *ring, uint32_t count)
{
	const uint32_t end = (ring->head.packets & (ring->size - 1)) + count;

	for (uint32_t slot = ring->size; unlikely(slot < end); slot++)
		ring->mbufs[slot - ring->size] = ring->mbufs[slot];
	ring->head.packets += count;
}

/* What cqe_op_own() would give for the next CQE. */
static inline uint8_t tx_next_op_own(const struct tx_ring *ring)
{
	return (*ring->next_op_own ^ ring->next_owner) & ~OP_OWN_SOLICITED;
}

/* Moves on to the CQE at `index`. */
static inline void tx_set_cq_ci(struct tx_ring *ring, uint32_t index)
{
	const uint32_t slot = index & ((1u << ring->cq_log_size) - 1);

	ring->cq_ci = index;
	ring->next_op_own = &ring->cq[slot].op_own;
	ring->next_owner = index >> ring->cq_log_size & MLX5_CQE_OWNER_MASK;
	ring->next_tail = ring->requests[slot].head;
	cq_release(ring->cq_dbrec, index);
}

static inline void tx_init_wqe(struct send_wqe *wqe, uint8_t cs_flags)
{
	*wqe = (struct send_wqe){.fm_ce_se = MLX5_WQE_CTRL_ONLY_FIRST_ERR, .cs_flags = cs_flags};
}

/* A WQE is written in one piece. This moves the part that ran past the SQ's end to its start. */
static __rte_always_inline void tx_wrap(struct tx_ring *ring, const void *end)
{
	const size_t size = (size_t)ring->size * MLX5_SEND_WQE_BB;

	for (uint8_t *wqebb = &ring->wq[size]; unlikely((const void *)wqebb < end);
	     wqebb += MLX5_SEND_WQE_BB)
		memcpy(wqebb - size, wqebb, MLX5_SEND_WQE_BB);
}

/* Writes the control segment of the WQE at the head, and moves the head past it. */
static __rte_always_inline void tx_commit(struct tx_ring *ring, struct send_wqe *wqe,
					  uint32_t opcode, uint32_t ds)
{
	const size_t wqebbs = wqe_wqebbs(ds);

	wqe->ctrl = wqe_ctrl(ring->head.wqebbs, opcode, ring->sqn, ds);
	ring->head.wqebbs += wqebbs;
	tx_wrap(ring, RTE_PTR_ADD(wqe, wqebbs * MLX5_SEND_WQE_BB));
}

/* One slot of the CQ stays free for an error CQE. */
static inline bool tx_may_request_comp(const struct tx_ring *ring)
{
	return ring->cq_pi - ring->cq_ci < (1u << ring->cq_log_size) - 1;
}

/* By how many mbufs the next completion request is overdue. Negative until it is due. */
static inline int32_t tx_overdue(const struct tx_ring *ring)
{
	return ring->head.packets - ring->request_comp_at;
}

static inline void tx_request_comp(struct tx_ring *ring, struct send_wqe *last)
{
	last->fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE;
	ring->request_comp_at = ring->head.packets + ring->comp_interval;
	ring->requested_wqebbs = ring->head.wqebbs;
	if (ring->cq_pi == ring->cq_ci)
		ring->next_tail = ring->head;
	ring->requests[ring->cq_pi++ & ((1u << ring->cq_log_size) - 1)] =
		(struct tx_comp_request){ring->head, ring->copy_head};
}

static __rte_always_inline void tx_ring_doorbell(struct tx_ring *ring, const struct send_wqe *last)
{
	sq_ring_doorbell(ring->wq_dbrec, ring->head.wqebbs,
			 (void *)(ring->doorbell + tx_doorbell_shift[ring->device]), last->ctrl,
			 ring->write_combining);
}

/* ring.c */

/* The mbufs between two completion requests. `threshold` is ethdev's `tx_free_thresh`, or 0. */
uint32_t tx_comp_interval(uint32_t packets, uint32_t threshold);
/* For the CQ of a ring of `wqebbs` WQEBBs. It has room for twice the regular completions. */
uint32_t tx_cq_log_size(uint32_t wqebbs, uint32_t comp_interval);
/* The WQEBBs, as a power of two, that a packet of so many inline bytes can take. */
uint32_t tx_log_inline_wqebbs(uint32_t length);
/* Prepares an empty ring whose sizes and pointers are set. */
void tx_init(struct tx_ring *ring);

/* Makes the range that covers the bytes the ring's current one. False if they have no lkey. */
__rte_cold bool tx_find_range(struct tx_ring *ring, uintptr_t address, uint32_t length);
/* Makes the next `batches` batches accept packets in both ranges, as when two pools take turns. */
void tx_expect_two_ranges(struct tx_ring *ring, uint8_t batches);
/* After a change of the MR table: forgets both ranges, and reads the port's frame size again. */
void tx_refresh(struct tx_ring *ring);

/* The burst of no packets. Returns 0. */
uint16_t tx_idle(struct tx_ring *ring);
/* The burst of a ring that is not running. Returns 0. */
uint16_t tx_not_running(struct tx_ring *ring);
/* Posts a NOP that requests a completion, if any WQE lacks one. Returns whether it did. */
bool tx_post_nop(struct tx_ring *ring);
/* Frees all packets that the NIC has completed. Returns whether the ring still runs. */
bool tx_poll_cq(struct tx_ring *ring);
/* The packets in the ring that no CQE has completed. */
uint32_t tx_in_flight(const struct tx_ring *ring);
/* Frees mbufs of any kind. It may overwrite `packets`. */
void tx_free(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count);
/* Frees every packet. Call it after the SQ is reset or destroyed. */
void tx_free_packets(struct tx_ring *ring);
/* Once the SQ is reset: frees every packet, and skips the CQEs that are left. */
void tx_reclaim(struct tx_ring *ring);

/* copy.c */

/* Copied packets. Their mbufs belong to no pool, and last only for one burst. */
struct tx_copies {
	uint32_t count;
	uint32_t first_slot;
	struct rte_mbuf *packets[TX_BATCH];
	uint32_t ends[TX_BATCH]; /* in the copy area */
	struct rte_mbuf mbufs[TX_BATCH];
};

/*
 * Whether the ring, with `count` more packets, could hold nearly all of some pool. The sender would
 * then have nothing to send, and so would never make the burst that frees them.
 */
static inline bool tx_may_drain_a_pool(const struct tx_ring *ring, uint32_t count)
{
	const uint32_t held =
		(ring->head.packets - ring->tail.packets + count) * ring->chain_length;

	return unlikely(ring->mr_table->smallest_pool <= held + TX_POOL_RESERVE);
}

/* How many of the leading packets the ring can hold without draining a pool of theirs. */
uint32_t tx_count_holdable(const struct tx_ring *ring, struct rte_mbuf *const *packets,
			   uint32_t count);

/*
 * Whether the packet must be copied, because it would drain its pool or has a buffer with no lkey.
 * Asks the health poll to register that buffer.
 */
bool tx_must_copy(struct tx_ring *ring, const struct rte_mbuf *packet);

/* Copies the leading packets that must be copied, as long as there is room. */
void tx_copy_in(struct tx_ring *ring, struct rte_mbuf *const *packets, uint32_t count,
		struct tx_copies *copies);
/* Frees the originals of the first `taken` copies, which the ring has taken. */
void tx_copy_finish(struct tx_ring *ring, struct rte_mbuf **packets, const struct tx_copies *copies,
		    uint32_t taken);

#endif
