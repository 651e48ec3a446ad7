/* SPDX-License-Identifier: BSD-3-Clause */
/* What the bursts of an IPoIB port share with its control thread. They read it without a lock. */
#ifndef QPMD_DATAPATH_IPOIB_H
#define QPMD_DATAPATH_IPOIB_H

#include <rte_ip.h>
#include <rte_ring.h>

#include <qpmd/ipoib.h>

#include "datapath/ring.h"

enum {
	/* A receive buffer has the GRH's place and that header; the Ethernet header covers their
	 * end. */
	IPOIB_PREFIX = GRH_SIZE + IPOIB_HEADER,
	IPOIB_HEADROOM = RTE_PKTMBUF_HEADROOM / 2, /* so that usual mbufs hold an MTU of 2044 */
	PSEUDO_MAC_TAG = 0x02,
	ROUTE_SLOTS = 32768, /* two for each neighbour, and a quarter free */
};

/* A link address as a number: a pseudo-MAC's last five bytes. No real one has QP number 0. */
static inline uint64_t link_address(uint32_t qpn, uint16_t lid)
{
	return (uint64_t)qpn << 16 | lid;
}

static inline struct rte_ether_addr pseudo_mac(uint64_t address)
{
	const rte_be64_t bytes = rte_cpu_to_be_64(((uint64_t)PSEUDO_MAC_TAG << 40 | address) << 16);
	struct rte_ether_addr mac;

	memcpy(&mac, &bytes, sizeof(mac));
	return mac;
}

/* The 8 bytes of an address vector from its QP number to its LID, in the CPU's byte order. */
static inline uint64_t target_of(uint64_t address, uint8_t rate_sl)
{
	return (AV_EXTENDED | address >> 16) << 32 | (uint32_t)rate_sl << 24 | (uint16_t)address;
}

static inline bool target_has_qpn_of(uint64_t target, uint64_t address)
{
	return target >> 32 == (AV_EXTENDED | address >> 16);
}

/*
 * How to reach a link address. One with QP number 0 serves all unknown QPs of its LID, since some
 * neighbours send from another QP than they receive on.
 */
struct route {
	uint64_t address; /* 0 if the slot is free; written last */
	uint64_t target;
	struct qpmd_gid gid;
};

/* By the group's GID, which follows from its IP address. */
struct group_routes {
	rte_seqcount_t generation;
	uint32_t count;
	struct address_vector
		to[QPMD_MAX_GROUPS]; /* the broadcast group is first, once it is known */
};

enum note_kind {
	NOTE_FROM_WIRE,    /* an ARP or ND message, without its link header */
	NOTE_FROM_PROGRAM, /* the same, in Ethernet's form */
	NOTE_TO_PROGRAM,   /* a whole Ethernet frame */
	NOTE_WANT_GROUP,   /* an IP address */
};

/* Bytes rather than mbufs cross between threads, so the control thread never touches a pool. */
struct note {
	uint8_t kind;
	uint8_t ip_version; /* 4 for ARP */
	uint16_t length;
	uint8_t bytes[252];
};

struct ipoib_link {
	rte_be32_t qkey;
	uint32_t underlay; /* the QP number that steered packets must come through; or 0 */
	uint32_t mtu;
	uint16_t lid;
	uint16_t pkey;
	uint8_t scope;
	uint8_t rate_sl; /* towards neighbours with no known path */
	bool grh_required;
	bool overlay;   /* send WQEs have the longer form, and offloads */
	bool resolves;  /* ARP and ND from the wire are qpmd's to answer */
	int peer_field; /* its offset in native mode; else -1 */
	struct rte_ether_addr mac;
	uint8_t headers[2][IPOIB_HEADER]; /* of IPv4 and IPv6, for UD QPs to send */
	struct rte_ring *to_control, *to_program;
	struct qpmd_ipoib_drops drops;

	/* The send queues, by which an endpoint knows its own multicast. */
	uint32_t sender_count;
	struct sender {
		uint32_t qpn; /* 0 if the slot is free */
		uint32_t endpoint;
	} senders[QPMD_MAX_QUEUES];

	struct group_routes groups;
	/*
	 * By LID, the target of the route that was set last for it, which answers for its own QP
	 * number without a search. 0 if the LID has no route.
	 */
	uint64_t shortcuts[FIRST_MULTICAST_LID];
	struct route routes[ROUTE_SLOTS];
};

/* The slot that holds an address, or else the free one where it belongs. */
static inline struct route *route_slot(struct ipoib_link *link, uint64_t address)
{
	for (uint32_t at = address * 0x9e3779b97f4a7c15u >> 40;; at++) {
		struct route *route = &link->routes[at % ROUTE_SLOTS];
		const uint64_t there = __atomic_load_n(&route->address, __ATOMIC_ACQUIRE);

		if (there == address || there == 0)
			return route;
	}
}

static inline void ipoib_count(uint64_t *drops)
{
	__atomic_add_fetch(drops, 1, __ATOMIC_RELAXED);
}

/* ipoib.c */

/* Its own route, or else that of its LID; or NULL. */
const struct route *ipoib_find_route(struct ipoib_link *link, uint64_t address);
/* Returns whether the address had none. */
bool ipoib_set_route(struct ipoib_link *link, uint64_t address, uint64_t target,
		     const struct qpmd_gid *gid);
void ipoib_clear_routes(struct ipoib_link *link);
/* The group of an IP address, as RFC 4391 maps it. */
struct qpmd_gid ipoib_group(const struct ipoib_link *link, uint8_t ip_version, const uint8_t *ip);
/* Ethernet's. */
struct rte_ether_addr ipoib_group_mac(uint8_t ip_version, const uint8_t *ip);
/* False if the group is not known. NULL asks for the broadcast group. */
bool ipoib_find_group(const struct ipoib_link *link, const struct qpmd_gid *group,
		      struct address_vector *to);
/* Whether these bytes after the link header are ARP, or ICMPv6 of types 133 to 137. */
bool ipoib_is_discovery(uint16_t ether_type, const uint8_t *bytes, uint32_t length);
void ipoib_tell(struct ipoib_link *link, enum note_kind kind, uint8_t ip_version, const void *bytes,
		uint32_t length);

#endif
