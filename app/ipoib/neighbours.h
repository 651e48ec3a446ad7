/* SPDX-License-Identifier: BSD-3-Clause */
/* A lane's table of the hosts on one side, and the packets that wait for them to answer. */
#ifndef QPMD_IPOIB_NEIGHBOURS_H
#define QPMD_IPOIB_NEIGHBOURS_H

#include "datagram.h"
#include "lane.h"

struct news {
	struct in6_addr address;
	struct rte_ether_addr mac;
	uint8_t side;
	bool awaits_answer; /* other news only updates hosts that are in the table */
};

bool neighbours_create(struct lane *lane, enum side side);
void neighbours_destroy(struct neighbours *table);
/* Empties the table, and drops what waits. */
void neighbours_forget(struct lane *lane, enum side side);

/* Takes the packet, and sends it to its IP destination, now or once that has answered. */
void neighbours_deliver(struct lane *lane, enum side to, const struct datagram *datagram);
/* Deals with the packets that need wait no longer. */
void neighbours_release(struct lane *lane, enum side side);

void neighbours_learn(struct lane *lane, const struct news *news);
/* Learns what other lanes have heard. */
void neighbours_catch_up(struct lane *lane);
/* NULL unless the host has said where it is. */
const struct rte_ether_addr *neighbours_mac(const struct lane *lane, enum side side,
					    const struct in6_addr *address);

#endif
