/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive burst. Built once for each instruction set. */
#include "datapath/bursts.h"
#include "datapath/vector.h"

/* Both lengths are 16 bits wide, as in the vector code. */
static __rte_always_inline uint32_t fill(const struct rx_ring *ring, struct rte_mbuf *mbuf,
					 const struct rx_kind *kind, rte_be32_t length,
					 rte_be32_t hash)
{
	uint16_t size = rte_be_to_cpu_32(length);

	memcpy(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, rearm_data)), &ring->template.rearm,
	       sizeof(ring->template.rearm));
	mbuf->ol_flags = ring->template.flags | kind->flags;
	mbuf->packet_type = kind->packet_type;
	mbuf->pkt_len = mbuf->data_len = size;
	mbuf->vlan_tci = 0;
	mbuf->hash.rss = rte_be_to_cpu_32(hash);
	return size;
}

/* Takes the plain CQE at `cqes`, and up to max - 1 that follow it. */
static __rte_always_inline uint32_t take_plain(const struct rx_ring *ring,
					       struct rte_mbuf *const *mbufs,
					       const struct cqe *cqes, size_t max, uint32_t *bytes)
{
	const uint8_t status = cqes->status;
	size_t count = 0;

	/* Every status first, the other fields after. */
	while (count + 4 <= max && cqes[count].status == status &&
	       cqes[count + 1].status == status && cqes[count + 2].status == status &&
	       cqes[count + 3].status == status)
		count += 4;
	while (count < max && cqes[count].status == status)
		count++;
	rte_io_rmb();
	for (size_t i = vector_fill_plain(ring, mbufs, cqes, count, bytes); i < count; i++)
		*bytes += fill(ring, mbufs[i], rx_kind_of(&cqes[i]), cqes[i].length, cqes[i].hash);
	return count;
}

/* The slot, counted from the title, that holds a session's mini-CQE number `mini`. */
static __rte_always_inline uint32_t slot_of(uint32_t mini)
{
	return mini < MINI_CQES_PER_SLOT ? 1 : RTE_ALIGN_FLOOR(mini, MINI_CQES_PER_SLOT);
}

/* Takes `count` packets of the open session. */
static __rte_always_inline void take_minis(const struct rx_ring *ring,
					   struct rte_mbuf *const *mbufs,
					   const struct cqe *title_cqe, size_t count,
					   uint32_t *bytes)
{
	const struct rx_kind *kind = rx_kind_of(title_cqe);
	const uint32_t title = rx_released(ring), first = ring->session_done;

	for (size_t i = 0; i < count; i++) {
		const struct mini_cqe *mini;
		uint32_t at = first + i;

		if (at % MINI_CQES_PER_SLOT == 0) {
			i += vector_fill_minis(ring, mbufs + i, title + slot_of(at),
					       MINI_CQES_PER_SLOT - (at == 0), count - i, kind,
					       bytes);
			if (i == count)
				break;
			at = first + i;
		}
		mini = (const struct mini_cqe *)rx_cqe(ring, title + slot_of(at)) +
		       at % MINI_CQES_PER_SLOT;
		*bytes += fill(ring, mbufs[i], kind, mini->length, mini->hash);
	}
}

static __rte_always_inline bool open_session(struct rx_ring *ring, const struct cqe *title)
{
	uint32_t length = rte_be_to_cpu_32(title->length);

	if (unlikely(length == 0 || length > ring->posted - ring->next))
		return false;
	ring->session_length = length;
	return true;
}

/* Posts a batch straight from the lcore's mempool cache, where buffers and cache allow. */
static __rte_noinline void refill(struct rx_ring *ring)
{
	const uint32_t batch = ring->size - ring->refill_below, mask = ring->size - 1;
	struct rte_mempool_cache *cache = pool_cache(ring->pool);

	if (unlikely(ring->data_offset == 0)) {
		rx_refill(ring);
		return;
	}
	do {
		uint32_t slot = ring->posted & mask, wqe = (ring->posted - ring->origin) & mask;
		uint32_t count = RTE_MIN(batch, ring->size - RTE_MAX(slot, wqe));
		struct rte_mbuf **kept = &ring->mbufs[slot], **fresh = kept;
		struct wqe_data *wqes = &ring->wq[wqe];

		if (likely(cache != NULL && cache->len >= count)) {
			cache->len -= count;
			fresh = (struct rte_mbuf **)&cache->objs[cache->len];
		} else if (rte_mempool_generic_get(ring->pool, (void **)kept, count, cache) != 0) {
			rx_refill(ring);
			return;
		}
		for (size_t i = vector_post(kept, wqes, fresh, count, ring->data_offset); i < count;
		     i++) {
			kept[i] = fresh[i];
			wqes[i].address = rte_cpu_to_be_64((uintptr_t)fresh[i] + ring->data_offset);
		}
		ring->posted += count;
	} while (ring->posted - rx_released(ring) <= ring->refill_below);
	rx_publish(ring);
}

static __rte_always_inline void refill_if_low(struct rx_ring *ring)
{
	if (ring->posted - rx_released(ring) <= ring->refill_below)
		refill(ring);
}

/* Each turn takes one run: plain CQEs, or part of a session, up to the end of the ring. */
static __rte_noinline uint16_t receive(struct rx_ring *ring, struct rte_mbuf **packets,
				       uint32_t max)
{
	uint32_t got = 0, bytes = 0;

	while (got < max) {
		const uint32_t slot = ring->next & (ring->size - 1);
		uint32_t count = RTE_MIN(max - got, ring->size - slot);
		struct rte_mbuf **mbufs = &ring->mbufs[slot];
		const struct cqe *cqe = rx_cqe(ring, rx_released(ring));

		if (ring->session_length == 0) {
			uint8_t status = cqe_status(cqe, ring->next, ring->log_size);

			if (!cqe_is_new(status))
				break;
			rte_io_rmb();
			if (status != CQE_RECEIVED &&
			    unlikely(status != (CQE_RECEIVED | CQE_COMPRESSED) ||
				     !open_session(ring, cqe))) {
				if (rx_error(ring))
					continue;
				break;
			}
		}
		if (ring->session_length == 0) {
			count = take_plain(ring, mbufs, cqe, count, &bytes);
		} else {
			count = RTE_MIN(count, ring->session_length - ring->session_done);
			take_minis(ring, mbufs, cqe, count, &bytes);
			ring->session_done += count;
		}
		copy_pointers(packets + got, mbufs, count);
		if (unlikely(ring->extras != 0))
			rx_extras(ring, mbufs, count, cqe, ring->session_length == 0);
		ring->next += count;
		got += count;
		if (ring->session_length != 0 && ring->session_done == ring->session_length) {
			rx_invalidate(ring, rx_released(ring), ring->session_length);
			ring->session_done = ring->session_length = 0;
		}
	}
	ring->packets += got;
	ring->bytes += bytes;
	if (likely(ring_mode(&ring->mode) == RING_RUNNING)) {
		cq_release(ring->cq_record, rx_released(ring));
		refill_if_low(ring);
	}
	return got;
}

/* An empty poll ends here, before any register is saved. */
uint16_t BURST_NAME(rx_burst)(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct rx_ring *ring = queue;

	if (unlikely(ring_mode(&ring->mode) != RING_RUNNING))
		return rx_not_running(ring);
	if (cqe_is_new(cqe_status(rx_cqe(ring, ring->next), ring->next, ring->log_size)) ||
	    ring->session_length != 0 || unlikely(ring->posted - ring->next <= ring->refill_below))
		return receive(ring, packets, count);
	return 0;
}
