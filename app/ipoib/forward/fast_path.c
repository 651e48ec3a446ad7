/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fast path. An IPoIB neighbour's pseudo-MAC address encodes its link address, and the NIC has
 * already matched the claims, so neither needs a lookup here.
 */
#include "fast_path.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_ip.h>
#include <rte_malloc.h>

#include "ipoib/error.h"
#include "neighbours.h"
#include "offload.h"
#include "slow_path.h"

enum {
	PSEUDO_MAC_PREFIX = 0x02,
	ROUTE_CACHE_LIFE_MS = 1000,
	MAX_TOKENS = 256, /* a bucket gains one token each millisecond */
	UPDATE_RING_SIZE = 1024
};

struct frame {
	struct rte_ether_hdr ether;
	union {
		struct rte_ipv4_hdr v4;
		struct rte_ipv6_hdr v6;
	};
} __attribute__((packed, aligned(2)));

/* Excludes what may be ND, which is ICMPv6, or MLD, which follows a hop-by-hop header. */
static __rte_always_inline bool is_plain_v6(const struct frame *frame)
{
	return frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	       frame->v6.proto != IPPROTO_ICMPV6 && frame->v6.proto != IPPROTO_HOPOPTS;
}

static __rte_always_inline bool apply_route_cache(const struct route_cache *route_cache,
						  struct frame *frame)
{
	struct in6_addr address;
	uint32_t index;

	if (likely(frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))) {
		index = route_cache_index(frame->v4.dst_addr);
		if (unlikely(route_cache->v4[index].address != frame->v4.dst_addr))
			return false;
		frame->ether.dst_addr = route_cache->v4[index].mac;
		return true;
	}
	address = address_read(false, &frame->v6.dst_addr);
	index = route_cache_index(address_v4(&address));
	if (!is_plain_v6(frame) || !IN6_ARE_ADDR_EQUAL(&route_cache->v6[index].address, &address))
		return false;
	frame->ether.dst_addr = route_cache->v6[index].mac;
	return true;
}

/* Returns a MAC address as an integer. It reads, and ignores, two bytes past the address. */
static __rte_always_inline uint64_t mac_number(const void *mac)
{
	uint64_t bytes;

	memcpy(&bytes, mac, sizeof(bytes));
	return rte_le_to_cpu_64(bytes) << 16;
}

static __rte_always_inline bool is_bridged(const struct frame *frame, uint64_t own_mac)
{
	return likely(frame->ether.dst_addr.addr_bytes[0] == PSEUDO_MAC_PREFIX) &&
	       likely(mac_number(frame) != own_mac) &&
	       (likely(frame->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) ||
		is_plain_v6(frame));
}

/*
 * Rewrites packets for the other side, and stops at the first that needs the slow path. Returns how
 * many are ready to send.
 */
static __rte_always_inline uint16_t prepare_burst(struct worker *worker, enum side from,
						  struct rte_mbuf **packets, uint16_t count,
						  bool offloads)
{
	const struct port_config *config = worker->config;
	const uint32_t longest = config->mtu[opposite(from)] + RTE_ETHER_HDR_LEN;
	const uint64_t own_mac = mac_number(&(struct rte_ether_hdr){config->own_mac});
	uint64_t bytes = 0;
	size_t done;

	if (offloads && from == PEER)
		return 0;
	for (done = 0; done < count; done++) {
		struct frame *frame = rte_pktmbuf_mtod(packets[done], struct frame *);
		const uint32_t length = packets[done]->pkt_len;

		/* This also catches a frame shorter than the headers, by unsigned wrap-around. */
		if (unlikely(length - sizeof(*frame) > longest - sizeof(*frame)) ||
		    unlikely(from == FABRIC ? !apply_route_cache(&worker->route_cache, frame)
					    : !is_bridged(frame, own_mac)) ||
		    (offloads && !offload_translate_plain(packets[done])))
			break;
		bytes += length;
	}
	worker->counters.bytes[opposite(from)] += bytes;
	return done;
}

static __rte_noinline void forward_slow(struct worker *worker, enum side from,
					struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		slow_path(worker, from, packets[i]);
	worker_flush(worker, FABRIC);
	worker_flush(worker, PEER);
}

static __rte_always_inline uint16_t forward(struct worker *worker, enum side from)
{
	struct rte_mbuf *packets[BURST];
	const uint16_t count =
		rte_eth_rx_burst(worker->config->port[from], worker->queue, packets, BURST);
	const uint16_t ready = worker->config->shares_offloads
				       ? prepare_burst(worker, from, packets, count, true)
				       : prepare_burst(worker, from, packets, count, false);

	if (ready != 0)
		worker_transmit(worker, opposite(from), packets, ready);
	if (unlikely(ready < count))
		forward_slow(worker, from, packets + ready, count - ready);
	return count;
}

uint16_t forward_from_fabric(struct worker *worker)
{
	return forward(worker, FABRIC);
}

uint16_t forward_from_peer(struct worker *worker)
{
	return forward(worker, PEER);
}

static void take_from_kernel(struct worker *worker)
{
	struct rte_mbuf *packets[FROM_KERNEL_RING_SIZE];
	const unsigned int count = rte_ring_sc_dequeue_burst(
		worker->config->from_kernel, (void **)packets, RTE_DIM(packets), NULL);

	worker->counters.from_kernel += count;
	for (unsigned int i = 0; i < count; i++)
		slow_path_from_kernel(worker, packets[i]);
}

void worker_tick(struct worker *worker, uint64_t now)
{
	const uint64_t passed = now - worker->now;

	/* Each active host then takes the slow path once, which refreshes its neighbour entry. */
	if (now / ROUTE_CACHE_LIFE_MS != worker->now / ROUTE_CACHE_LIFE_MS)
		memset(&worker->route_cache, 0, sizeof(worker->route_cache));
	worker->solicitation_tokens =
		RTE_MIN(worker->solicitation_tokens + passed, (uint64_t)MAX_TOKENS);
	worker->icmp_tokens = RTE_MIN(worker->icmp_tokens + passed, (uint64_t)MAX_TOKENS);
	worker->now = now;
	neighbours_read_updates(worker);
	if (worker->queue == 0)
		take_from_kernel(worker);
	for (enum side side = FABRIC; side < SIDES; side++) {
		neighbours_send_pending(worker, side);
		worker_flush(worker, side);
	}
}

static bool create_worker(struct port_config *config, uint16_t queue)
{
	struct worker *worker = rte_zmalloc("worker", sizeof(*worker), RTE_CACHE_LINE_SIZE);
	char name[RTE_RING_NAMESIZE];

	config->workers[queue] = worker;
	if (worker == NULL)
		return false;
	worker->config = config;
	worker->queue = queue;
	worker->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	snprintf(name, sizeof(name), "updates%u", queue);
	worker->updates = rte_ring_create_elem(name, sizeof(struct neighbour_update),
					       UPDATE_RING_SIZE, SOCKET_ID_ANY, RING_F_SC_DEQ);
	return worker->wake >= 0 && worker->updates != NULL && neighbours_create(worker, FABRIC) &&
	       neighbours_create(worker, PEER);
}

bool workers_create(struct port_config *config)
{
	config->from_kernel = rte_ring_create("from kernel", FROM_KERNEL_RING_SIZE, SOCKET_ID_ANY,
					      RING_F_SP_ENQ | RING_F_SC_DEQ);
	if (config->from_kernel == NULL)
		return set_error("no memory for the ring of fragments: give EAL more with -m");
	for (uint16_t queue = 0; queue < config->queues; queue++)
		if (!create_worker(config, queue))
			return set_error(
				"no memory for the tables of queue %u: give EAL more with -m, "
				"or use fewer --queues",
				queue);
	return true;
}

void workers_destroy(struct port_config *config)
{
	void *packet;

	while (config->from_kernel != NULL && rte_ring_dequeue(config->from_kernel, &packet) == 0)
		rte_pktmbuf_free(packet);
	rte_ring_free(config->from_kernel);
	config->from_kernel = NULL;
	for (uint16_t queue = 0; queue < config->queues && config->workers[queue] != NULL;
	     queue++) {
		struct worker *worker = config->workers[queue];

		neighbours_destroy(worker->neighbours[FABRIC]);
		neighbours_destroy(worker->neighbours[PEER]);
		rte_ring_free(worker->updates);
		close(worker->wake);
		rte_free(worker);
		config->workers[queue] = NULL;
	}
}
