/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP and neighbour discovery on Ethernet, as one kind of message. */
#ifndef QPMD_IPOIB_DISCOVERY_H
#define QPMD_IPOIB_DISCOVERY_H

#include "datagram.h"

enum {
	DISCOVERY_FRAME_SIZE = 86 /* the longer of the two */
};

struct discovery {
	bool request;
	/* A request says where its sender is, and a reply where the wanted host is. */
	struct in6_addr sender;
	struct rte_ether_addr sender_mac;
	struct in6_addr target;           /* the wanted host of a request; the asker of a reply */
	struct rte_ether_addr target_mac; /* only written, and only to a reply */
};

bool discovery_read_arp(const struct rte_mbuf *packet, struct discovery *message);
/* The datagram must be a neighbour solicitation or advertisement. */
bool discovery_read_nd(const struct datagram *datagram, struct discovery *message);

/* Fills a packet of DISCOVERY_FRAME_SIZE bytes, and shortens it to fit. */
void discovery_write(struct rte_mbuf *packet, const struct discovery *message);

#endif
