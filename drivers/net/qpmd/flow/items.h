/* SPDX-License-Identifier: BSD-3-Clause */
/* The items of a pattern, one at a time. pattern.c puts them together. */
#ifndef NET_QPMD_FLOW_ITEMS_H
#define NET_QPMD_FLOW_ITEMS_H

#include "flow/parse.h"

/*
 * One of a pattern's items with its spec, last and mask, or their defaults. Those of tunnels are
 * read as bytes, since the names of their members depend on DPDK's version.
 */
struct item {
	union header {
		uint8_t bytes[sizeof(struct rte_flow_item_ipv6)];
		struct rte_flow_item_eth eth;
		struct rte_flow_item_vlan vlan;
		struct rte_flow_item_ipv4 ipv4;
		struct rte_flow_item_ipv6 ipv6;
		struct rte_flow_item_ipv6_frag_ext ipv6_frag_ext;
		struct rte_flow_item_tcp tcp;
		struct rte_flow_item_udp udp;
		struct rte_flow_item_icmp icmp;
		struct rte_flow_item_icmp6 icmp6;
		struct rte_flow_item_esp esp;
	} spec, last, mask;
};

/* The values, or the masks, that a pattern gives for its outer or its inner headers. */
struct taken {
	struct qpmd_fields fields;
	struct qpmd_tunnel_fields tunnel;
};

/* How far a pattern has got in its outer or its inner headers. */
enum place {
	START,
	AFTER_ETH,
	AFTER_VLAN,
	AFTER_IP,
	AFTER_FRAGMENT,
	AFTER_L4,
	AFTER_TUNNEL,
	AFTER_GRE_KEY
};

struct kind {
	enum rte_flow_item_type type;
	enum place earliest, latest; /* the places that it may follow */
	enum place place;
	uint8_t ip_version, protocol; /* that it is or needs; 0 for any */
	enum qpmd_tunnel tunnel;
	size_t size;
	const void *default_mask;
	/* Moves what qpmd understands out of a spec or a mask. It cannot match what is left. */
	void (*take)(union header *from, struct taken *to);
};

/* items.c: NULL if qpmd lacks the item. */
const struct kind *flow_kind_of(enum rte_flow_item_type type);

/* fields.c: the name of the first field that has a bit set in `bits`, or NULL. */
const char *flow_field_in(enum rte_flow_item_type type, const union header *bits);
/* The name of the first field for which the item gives a range, or NULL. */
const char *flow_field_with_range(enum rte_flow_item_type type, const struct item *item);

#endif
