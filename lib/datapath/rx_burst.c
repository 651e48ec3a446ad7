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
		bytes += rx_fill_plain(mbufs[i], ring->template, ring->longest, &cqes[i]);
	finish_run(ring, mbufs, count, bytes, cqes, 1);
}

/* Fills packets from one slot of mini-CQEs, and invalidates as many `slots`. */
static __rte_always_inline uint32_t fill_minis(struct rte_mbuf **mbufs, struct rx_start start,
					       uint32_t longest, const struct mini_cqe *minis,
					       struct cqe *slots, size_t count)
{
	uint32_t bytes = 0;

	/* Backwards, since the eighth mini ends in a status that this overwrites. */
	for (size_t i = count; i-- > 0;) {
		bytes += rx_fill(mbufs[i], start, longest, minis[i].length, minis[i].hash);
		slots[i].status = CQE_INVALID;
	}
	return bytes;
}

/*
 * Mixed traffic breaks into runs too short for vectors. This takes plain CQEs and short sessions,
 * in one loop, until it has `wanted` packets. Returns whether there were any.
 */
static __rte_noinline bool take_mixture(struct rx_ring *ring, uint32_t slot, size_t wanted,
					size_t limit)
{
	const uint8_t plain = CQE_RECEIVED | (ring->filled >> ring->log_size & CQE_OWNER);
	const struct rx_template template = ring->template;
	const uint32_t longest = ring->longest;
	struct rte_mbuf **const first = &ring->mbufs[slot], **mbufs = first;
	struct cqe *cqe = &ring->cq[slot];
	const struct cqe *enough = cqe + wanted, *end = cqe + limit;
	uint32_t bytes = 0;

	/* Where a CQE lies depends on the one before, so the CPU would fetch them one by one. */
	for (const struct cqe *ahead = cqe + 2; ahead < enough; ahead++)
		rte_prefetch0(ahead);
	while (cqe < enough) {
		const uint8_t status = *(volatile uint8_t *)&cqe->status;
		size_t count;

		rte_io_rmb();
		if (status == plain) {
			bytes += rx_fill_plain(*mbufs++, template, longest, cqe++);
			continue;
		}
		count = rte_be_to_cpu_32(cqe->length);
		if (status != (plain | CQE_COMPRESSED) || count - 1 >= MINI_CQES_PER_SLOT - 1 ||
		    cqe + count > end)
			break;
		bytes += fill_minis(mbufs, rx_start_of(template, rx_kind_of(cqe)), longest,
				    mini_at(cqe + 1, 0), cqe, count);
		mbufs += count;
		cqe += count;
	}
	ring->packets += mbufs - first;
	ring->bytes += bytes;
	ring->filled += mbufs - first;
	return mbufs != first;
}

/* The NIC leaves most of a session's slots unwritten; their old owner bits must not count later. */
static __rte_always_inline void take_session(struct rx_ring *ring, struct rte_mbuf **mbufs,
					     struct cqe *title, size_t count)
{
	uint32_t bytes = 0;

	if (unlikely(title->headers != ring->session_headers)) {
		ring->session_headers = title->headers;
		ring->session_kind = *rx_kind_of(title);
		rte_compiler_barrier(); /* or the branch becomes a dependency again */
	}
	for (size_t done = vector_fill_minis(ring, mbufs, title, count, &bytes); done < count;
	     done += MINI_CQES_PER_SLOT)
		bytes +=
			fill_minis(mbufs + done, rx_start_of(ring->template, &ring->session_kind),
				   ring->longest, mini_at(&title[mini_slot(done)], done),
				   &title[done], RTE_MIN(count - done, (size_t)MINI_CQES_PER_SLOT));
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
		const uint32_t count = rte_be_to_cpu_32(cqe->length);

		if (likely(count >= MINI_CQES_PER_SLOT) || count >= wanted || ring->extras != 0 ||
		    !take_mixture(ring, slot, RTE_MIN(wanted, limit), limit))
			take_session(ring, &ring->mbufs[slot], cqe, count);
	} else if (status == CQE_RECEIVED && likely(limit != 0)) {
		take_plain(ring, &ring->mbufs[slot], cqe, RTE_MIN(wanted, limit));
	} else {
		return unlikely(cqe_is_new(status)) && rx_unusual(ring);
	}
	return true;
}

/* Posts batches without reading their mbufs, where ring and pool allow. */
static __rte_noinline uint16_t refill(struct rx_ring *ring, uint16_t result)
{
	do {
		const uint32_t slot = ring->posted & (ring->size - 1),
			       wqe = rx_wqe_index(ring, ring->posted);
		const uint32_t count = ring->size - RTE_MAX(RTE_MAX(slot, wqe), ring->refill_below);
		struct rte_mbuf **kept = &ring->mbufs[slot],
				**fresh = likely(ring->data_offset != 0)
						  ? rx_take(ring, kept, count)
						  : NULL;
		struct wqe_data *wqes = &ring->wq[wqe];

		if (unlikely(fresh == NULL)) {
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
