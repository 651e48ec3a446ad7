/* SPDX-License-Identifier: BSD-3-Clause */
/* The range of registered memory that a send ring checks its packets against. */
#include "datapath/ipoib.h"
#include "datapath/tx.h"

/* A buffer in the range's last bytes fails the bounds, and is checked exactly instead. */
static void use_range(struct tx_ring *ring, const struct key_range *range)
{
	const uint64_t sign = 1ull << 63, key = (uint64_t)range->send_key << 32;
	const bool usable = range->length >= ring->longest;

	ring->lowest = range->start;
	ring->highest = range->start + range->length;
	ring->key = rte_cpu_to_be_32(range->send_key);
	ring->bounds = (struct tx_bounds){
		.bias = {sign - (usable ? range->start : UINTPTR_MAX),
			 sign - (key | ring->shortest)},
		.limit = {sign + (usable ? range->length - ring->longest : 0),
			  sign + ring->longest - ring->shortest},
		.key = {0, key - (1ull << 32)},
	};
}

bool tx_find_range(struct tx_ring *ring, uintptr_t address, uint32_t length)
{
	struct key_range range;

	if (!key_find(ring->keys, address, length, &range))
		return false;
	use_range(ring, &range);
	return true;
}

/* Other packets may be good too, but take the general way. */
static void set_usual_lengths(struct tx_ring *ring)
{
	if (ring->link != NULL) {
		const uint32_t skip = ring->link->peer_field < 0 ? RTE_ETHER_HDR_LEN : 0;

		ring->shortest = skip + sizeof(struct rte_ipv6_hdr);
		ring->longest = skip + ring->max_frame;
	} else {
		ring->shortest = L2_SIZE + 1;
		ring->longest =
			ring->max_frame - (ring->offloads & RTE_MBUF_F_TX_VLAN ? RTE_VLAN_HLEN : 0);
	}
}

void tx_refresh(struct tx_ring *ring)
{
	ring->generation = rte_seqcount_read_begin(&ring->keys->generation);
	ring->max_frame = __atomic_load_n(ring->port_max_frame, __ATOMIC_RELAXED);
	set_usual_lengths(ring);
	use_range(ring, &(struct key_range){0});
}
