/* SPDX-License-Identifier: BSD-3-Clause */
/* The port config: the two ports, and everything else that is constant while workers run. */
#ifndef QPMD_IPOIB_PORT_CONFIG_H
#define QPMD_IPOIB_PORT_CONFIG_H

#include <rte_ethdev.h>

#include "ipoib/address.h"

#define RSS_TYPES (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

enum {
	MAX_QUEUES = 16
};

enum side {
	FABRIC, /* the IPoIB port */
	PEER,
	SIDES
};

/* Whether a claim names that TCP or UDP port, at that address or at any. */
typedef bool port_test(uint8_t protocol, const struct in6_addr *address, uint16_t port);

struct port_config {
	uint16_t port[SIDES], mtu[SIDES];
	uint16_t queues;
	bool interrupts[SIDES];
	bool has_flow_counters; /* each flow rule has a counter */
	bool shares_offloads;   /* checksum and TSO offloads pass between the two ports */
	bool peer_is_memif;
	bool dry_run;                   /* for `check`: nothing may take traffic */
	bool resolves_neighbours;       /* by ARP and ND, on the peer's side */
	struct rte_ether_addr peer_mac; /* the destination for unresolved hosts */
	struct rte_ether_addr own_mac;  /* frames sent to it are routed */
	struct address_list gateways;   /* the addresses that own_mac answers for */
	struct rte_mempool *pool;
	struct worker *workers[MAX_QUEUES];
	bool matches_fragments;       /* a rule can ask for packets that are not fragments */
	port_test *is_claimed_port;   /* its answers change with the claims */
	struct rte_ring *from_kernel; /* their fragments, for the first worker */
};

static inline enum side opposite(enum side side)
{
	return side == FABRIC ? PEER : FABRIC;
}

#endif
