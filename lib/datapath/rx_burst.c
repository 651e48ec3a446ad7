/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive burst: fill mbufs from CQEs, hand them over, post more. Built for each instruction
 * set. */
#include "datapath/bursts.h"
#include "datapath/vector.h"

/* Ends a run of packets that are filled but for the extras. */
static __rte_always_inline void finish_run(struct rx_ring *ring, struct rte_mbuf **mbufs,
					   uint32_t count, uint32_t bytes, const struct cqe *cqe,
					   uint32_t step)
{
	struct rx_tally less = {0};

	if (unlikely(ring->extras != 0))
		less = rx_extras(ring, mbufs, count, cqe, step);
	ring->packets += count - less.packets;
	ring->bytes += bytes - less.bytes;
	ring->filled += count;
}

/* Takes the plain CQE at `cqes`, and up to max - 1 that follow it. */
static __rte_always_inline void take_plain(struct rx_ring *ring, struct rte_mbuf **mbufs,
					   const struct cqe *cqes, size_t max)
{
	const uint8_t status = cqes->status;
	const struct cqe *last = cqes, *end = cqes + max;
	uint32_t bytes = 0;
	size_t count;

	/* Every status first, the other fields after. */
	while (last + 4 <= end && last[0].status == status && last[1].status == status &&
	       last[2].status == status && last[3].status == status)
		last += 4;
	while (last < end && last->status == status)
		last++;
	rte_io_rmb();
	count = last - cqes;
	for (size_t i = vector_fill_plain(ring, mbufs, cqes, count, &bytes); i < count; i++)
		bytes +=
			rx_fill(ring, mbufs[i], rx_kind_of(&cqes[i]), cqes[i].length, cqes[i].hash);
	finish_run(ring, mbufs, count, bytes, cqes, 1);
}

/* Fills a session's packets from number `first` on. Returns their bytes. */
static __rte_always_inline uint32_t fill_minis(const struct rx_ring *ring, struct rte_mbuf **mbufs,
					       struct cqe *title, const struct rx_kind *kind,
					       size_t first, size_t count)
{
	uint32_t bytes = 0;

	for (size_t i = first; i < count; i++) {
		const struct mini_cqe *mini =
			(const struct mini_cqe *)&title[mini_slot(i)] + i % MINI_CQES_PER_SLOT;

		bytes += rx_fill(ring, mbufs[i], kind, mini->length, mini->hash);
	}
	for (size_t i = first; i < count; i++)
		title[i].status = CQE_INVALID;
	return bytes;
}

/*
 * Mixed traffic breaks into runs too short for vectors. This takes plain CQEs and short sessions,
 * in one loop, until it has `wanted` packets.
 */
static __rte_noinline void take_mixture(struct rx_ring *ring, uint32_t slot, size_t wanted,
					size_t limit)
{
	const uint8_t plain = CQE_RECEIVED | (ring->filled >> ring->log_size & CQE_OWNER);
	struct rte_mbuf **mbufs = &ring->mbufs[slot];
	struct cqe *cqes = &ring->cq[slot];
	uint32_t bytes = 0;
	size_t at = 0;

	while (at < wanted) {
		const uint8_t status = *(volatile uint8_t *)&cqes[at].status;
		size_t count;

		rte_io_rmb();
		if (status == plain) {
			bytes += rx_fill(ring, mbufs[at], rx_kind_of(&cqes[at]), cqes[at].length,
					 cqes[at].hash);
			at++;
			continue;
		}
		count = rte_be_to_cpu_32(cqes[at].length);
		if (status != (plain | CQE_COMPRESSED) ||
		    count - 1 >= RTE_MIN(limit - at, (size_t)MINI_CQES_PER_SLOT - 1))
			break;
		bytes += fill_minis(ring, mbufs + at, cqes + at, rx_kind_of(&cqes[at]), 0, count);
		at += count;
	}
	ring->packets += at;
	ring->bytes += bytes;
	ring->filled += at;
}

/* The NIC leaves most of a session's slots unwritten; their old owner bits must not count later. */
static __rte_always_inline void take_session(struct rx_ring *ring, struct rte_mbuf **mbufs,
					     struct cqe *title, size_t count)
{
	uint32_t bytes = 0;
	size_t done;

	if (unlikely(title->headers != ring->session_headers)) {
		ring->session_headers = title->headers;
		ring->session_kind = *rx_kind_of(title);
		rte_compiler_barrier(); /* or the branch becomes a dependency again */
	}
	done = vector_fill_minis(ring, mbufs, title, count, &bytes);
	bytes += fill_minis(ring, mbufs, title, &ring->session_kind, done, count);
	finish_run(ring, mbufs, count, bytes, title, 0);
}

/* Fills a run of plain CQEs, of at most `wanted`, or a whole session. False if there is neither. */
static __rte_always_inline bool harvest(struct rx_ring *ring, uint32_t wanted)
{
	const uint32_t slot = ring->filled & (ring->size - 1);
	const uint32_t limit = RTE_MIN(ring->size - slot, ring->posted - ring->filled);
	struct cqe *cqe = &ring->cq[slot];
	const uint8_t status = cqe_status(cqe, ring->filled, ring->log_size);

	rte_io_rmb();
	if (status == (CQE_RECEIVED | CQE_COMPRESSED) &&
	    likely(rte_be_to_cpu_32(cqe->length) - 1 < limit)) {
		const uint32_t count = rte_be_to_cpu_32(cqe->length), filled = ring->filled;

		if (unlikely(count < MINI_CQES_PER_SLOT) && count < wanted && ring->extras == 0)
			take_mixture(ring, slot, RTE_MIN(wanted, limit), limit);
		if (ring->filled == filled)
			take_session(ring, &ring->mbufs[slot], cqe, count);
	} else if (status == CQE_RECEIVED && likely(limit != 0)) {
		take_plain(ring, &ring->mbufs[slot], cqe, RTE_MIN(wanted, limit));
	} else {
		return unlikely(cqe_is_new(status)) && rx_unusual(ring);
	}
	return true;
}

/* Posts a batch straight from the lcore's mempool cache, where buffers and cache allow. */
static __rte_noinline uint16_t refill(struct rx_ring *ring, uint16_t result)
{
	do {
		const uint32_t slot = ring->posted & (ring->size - 1),
			       wqe = (ring->posted - ring->origin) & (ring->size - 1);
		const uint32_t count = ring->size - RTE_MAX(RTE_MAX(slot, wqe), ring->refill_below);
		struct rte_mempool_cache *cache = ring->access.cache;
		struct rte_mbuf **kept = &ring->mbufs[slot], **fresh = kept;
		struct wqe_data *wqes = &ring->wq[wqe];

		if (likely(ring->data_offset != 0 && pool_access_holds(&ring->access, ring->pool) &&
			   cache->len >= count)) {
			cache->len -= count;
			fresh = (struct rte_mbuf **)&cache->objs[cache->len];
		} else if (ring->data_offset == 0 || !rx_allocate(ring, kept, count)) {
			rx_refill(ring);
			return result;
		}
		for (size_t i = vector_post(ring, kept, wqes, fresh, count); i < count; i++) {
			kept[i] = fresh[i];
			wqes[i].address = rte_cpu_to_be_64((uintptr_t)fresh[i] + ring->data_offset);
		}
		ring->posted += count;
	} while (ring->posted - ring->next <= ring->refill_below);
	rx_publish(ring);
	return result;
}

static __rte_noinline uint16_t receive(struct rx_ring *ring, struct rte_mbuf **packets,
				       uint32_t count)
{
	while (ring->filled - ring->next < count)
		if (!harvest(ring, count - (ring->filled - ring->next))) {
			/* The ring is the control thread's once it has failed. */
			if (unlikely(ring_mode(&ring->mode) != RING_RUNNING))
				return 0;
			count = ring->filled - ring->next;
		}
	cq_release(ring->cq_record, ring->filled);
	copy_from_ring(packets, ring->mbufs, ring->size, ring->next, count);
	ring->next += count;
	return ring->posted - ring->next <= ring->refill_below ? refill(ring, count) : count;
}

/* An empty poll ends here, before any register is saved. */
uint16_t BURST_NAME(rx_burst)(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct rx_ring *ring = queue;

	if (unlikely(ring_mode(&ring->mode) != RING_RUNNING))
		return rx_not_running(ring);
	rte_prefetch0(rx_cqe(ring, ring->next) + 1); /* the next CQE, or the first mini-CQEs */
	if (cqe_is_new(cqe_status(rx_cqe(ring, ring->next), ring->next, ring->log_size)) ||
	    ring->filled != ring->next || unlikely(ring->posted - ring->next <= ring->refill_below))
		return receive(ring, packets, count);
	return 0;
}
