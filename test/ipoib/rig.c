/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <rte_eth_ring.h>
#include <rte_udp.h>

#include "common/arp_nd.h"
#include "pool.h"

enum {
	QUEUES = 2
};

struct port_config rig;
const struct rte_ether_addr remote_mac = {{2, 0, 1, 8, 0, 3}}, host_mac = {{6, 5, 4, 3, 2, 1}};

static struct rte_ring *in[SIDES][QUEUES], *out[SIDES][QUEUES];
static struct rte_mempool *pool;
static struct rte_mbuf *last_sent;
static uint16_t ports[SIDES];

static struct rte_ring *new_ring(void)
{
	static unsigned int serial;
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "rig%u", serial++);
	return rte_ring_create(name, RIG_RING, SOCKET_ID_ANY, RING_F_EXACT_SZ);
}

static void create_port(enum side side)
{
	int port;

	for (int i = 0; i < QUEUES; i++) {
		in[side][i] = new_ring();
		out[side][i] = new_ring();
	}
	port = rte_eth_from_rings(side == PEER ? "peer" : "fabric", in[side], QUEUES, out[side],
				  QUEUES, 0);
	assert_true(port >= 0);
	ports[side] = port;
	assert_ok(rte_eth_dev_configure(port, QUEUES, QUEUES, &(struct rte_eth_conf){0}));
	for (int i = 0; i < QUEUES; i++) {
		assert_ok(rte_eth_rx_queue_setup(port, i, RIG_RING, 0, NULL, pool));
		assert_ok(rte_eth_tx_queue_setup(port, i, RIG_RING, 0, NULL));
	}
	assert_ok(rte_eth_dev_start(port));
}

bool rig_every_port(uint8_t protocol __rte_unused, const struct in6_addr *address __rte_unused,
		    uint16_t port)
{
	return port != 0;
}

bool rig_no_port(uint8_t protocol __rte_unused, const struct in6_addr *address __rte_unused,
		 uint16_t port __rte_unused)
{
	return false;
}

int rig_set_up(void **state __rte_unused)
{
	if (pool == NULL) {
		pool = pool_create("rig", 4096, 9216);
		create_port(FABRIC);
		create_port(PEER);
	}
	rig = (struct port_config){
		.port = {ports[FABRIC], ports[PEER]},
		.mtu = {[FABRIC] = 2044, [PEER] = 1500},
		.queues = QUEUES,
		.resolves_neighbours = true,
		.peer_mac = {{2, 0xaa, 0, 0, 0, 1}},
		.own_mac = {{2, 0, 1, 9, 0, 2}},
		.gateways = {{ip("198.51.100.1"), ip("2001:db8:1::1")}, .count = 2},
		.is_claimed_port = rig_no_port,
		.pool = pool,
	};
	assert_true(workers_create(&rig));
	wait_ms(10000);
	return 0;
}

int rig_tear_down(void **state __rte_unused)
{
	discard_sent(FABRIC);
	discard_sent(PEER);
	workers_destroy(&rig);
	assert_pool_whole(pool);
	return 0;
}

struct in6_addr ip(const char *text)
{
	struct in6_addr address;

	assert_true(address_parse(text, &address));
	return address;
}

void assert_ip(struct in6_addr address, const char *text)
{
	char actual[INET6_ADDRSTRLEN];

	assert_string_equal(address_format(&address, actual), text);
}

static struct rte_mbuf *new_frame(uint16_t size)
{
	struct rte_mbuf *packet = worker_new_frame(rig.workers[0], size);

	assert_non_null(packet);
	return packet;
}

struct rte_mbuf *udp(enum side from, struct in6_addr source, struct in6_addr destination,
		     uint16_t length)
{
	struct rte_mbuf *packet = new_frame(RTE_ETHER_HDR_LEN + length);
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	const bool is_v4 = address_is_v4(&source);
	struct rte_ipv4_hdr *v4 = (void *)(ether + 1);
	struct rte_ipv6_hdr *v6 = (void *)(ether + 1);
	struct rte_udp_hdr *header = is_v4 ? (void *)(v4 + 1) : (void *)(v6 + 1);
	const uint16_t size = length - (is_v4 ? sizeof(*v4) : sizeof(*v6));

	*ether = (struct rte_ether_hdr){from == FABRIC ? rig.own_mac : remote_mac,
					from == FABRIC ? remote_mac : host_mac,
					htons(is_v4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6)};
	for (uint16_t i = 0; i < size; i++)
		((uint8_t *)header)[i] = i % 251;
	*header = (struct rte_udp_hdr){htons(5000), htons(7000), htons(size)};
	if (is_v4) {
		*v4 = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
					    .total_length = htons(length),
					    .time_to_live = 64,
					    .next_proto_id = IPPROTO_UDP,
					    .src_addr = address_v4(&source),
					    .dst_addr = address_v4(&destination)};
		v4->hdr_checksum = rte_ipv4_cksum(v4);
		header->dgram_cksum = rte_ipv4_udptcp_cksum(v4, header);
	} else {
		datagram_write_v6(v6, &source, &destination, size);
		v6->proto = IPPROTO_UDP;
		header->dgram_cksum = rte_ipv6_udptcp_cksum(v6, header);
	}
	return packet;
}

struct rte_mbuf *arp_nd_packet(struct arp_nd_frame message)
{
	struct rte_mbuf *packet = new_frame(RTE_ETHER_HDR_LEN + ARP_ND_MAX_SIZE);
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	struct arp_nd body = {!message.request, true, address_to_ip(&message.sender),
			      address_to_ip(&message.target)};
	const struct ip_address group = ip_solicited_node(&body.target);
	const bool v4 = body.target.version == 4;

	memcpy(body.link, &message.sender_mac, RTE_ETHER_ADDR_LEN);
	memcpy(body.target_link, &message.target_mac, RTE_ETHER_ADDR_LEN);
	*ether = (struct rte_ether_hdr){message.target_mac, message.sender_mac,
					htons(v4 ? RTE_ETHER_TYPE_ARP : RTE_ETHER_TYPE_IPV6)};
	if (message.request)
		ether->dst_addr =
			ip_multicast_mac(body.target.version, v4 ? body.target.bytes : group.bytes);
	packet->pkt_len = packet->data_len =
		sizeof(*ether) + arp_nd_write(&body, RTE_ETHER_ADDR_LEN, (void *)(ether + 1));
	return packet;
}

struct datagram parsed(struct rte_mbuf *packet)
{
	struct datagram datagram;

	assert_true(datagram_read(packet, &datagram));
	return datagram;
}

void arrive_on(uint16_t queue, enum side from, struct rte_mbuf *packet)
{
	assert_ok(rte_ring_enqueue(in[from][queue], packet));
	assert_int_equal(
		(from == FABRIC ? forward_from_fabric : forward_from_peer)(rig.workers[queue]), 1);
}

void arrive(enum side from, struct rte_mbuf *packet)
{
	arrive_on(0, from, packet);
}

void wait_ms(uint64_t ms)
{
	for (int i = 0; i < QUEUES; i++)
		worker_tick(rig.workers[i], rig.workers[i]->now + ms);
}

unsigned int waiting(enum side at)
{
	return rte_ring_count(out[at][0]);
}

struct rte_mbuf *sent(enum side to)
{
	rte_pktmbuf_free(last_sent);
	last_sent = NULL;
	assert_ok(rte_ring_dequeue(out[to][0], (void **)&last_sent));
	return last_sent;
}

struct arp_nd_frame sent_arp_nd(enum side to)
{
	struct rte_mbuf *packet = sent(to);
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	const bool v4 = ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP);
	struct arp_nd body;

	assert_int_equal(arp_nd_read(v4 ? 4 : 6, (const void *)(ether + 1),
				     packet->data_len - sizeof(*ether), RTE_ETHER_ADDR_LEN, &body),
			 ARP_ND_VALID);
	assert_memory_equal(body.link, &ether->src_addr, RTE_ETHER_ADDR_LEN);
	return (struct arp_nd_frame){!body.reply, address_read(v4, body.sender.bytes),
				     ether->src_addr, address_read(v4, body.target.bytes),
				     ether->dst_addr};
}

void discard_sent(enum side to)
{
	void *packet;

	rte_pktmbuf_free(last_sent);
	last_sent = NULL;
	for (int i = 0; i < QUEUES; i++)
		while (rte_ring_dequeue(out[to][i], &packet) == 0)
			rte_pktmbuf_free(packet);
}
