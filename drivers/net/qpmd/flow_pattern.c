/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow patterns: Ethernet, a VLAN, IPv4 or IPv6, TCP or UDP. Each layer may be left out. */
#include <netinet/in.h>

#include "flow.h"

enum {
	FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK
};

union header {
	struct rte_flow_item_eth eth;
	struct rte_flow_item_vlan vlan;
	struct rte_flow_item_ipv4 ipv4;
	struct rte_flow_item_ipv6 ipv6;
	struct rte_flow_item_tcp tcp;
	struct rte_flow_item_udp udp;
	uint8_t bytes[sizeof(struct rte_flow_item_ipv6)];
};

/*
 * Each of these moves what it understands out of a spec, or out of a mask. Whatever is then left in
 * the mask is something that the NIC cannot match.
 */
#define TAKE(field)                                         \
	({                                                  \
		const __typeof__(+(field)) taken = (field); \
		(field) = 0;                                \
		taken;                                      \
	})

static void take_bytes(void *to, void *from, size_t size)
{
	memcpy(to, from, size);
	memset(from, 0, size);
}

static void take_eth(union header *from, struct qpmd_fields *to)
{
	const uint32_t reserved = from->eth.reserved;

	take_bytes(&to->dst_mac, &from->eth.hdr.dst_addr, sizeof(to->dst_mac));
	take_bytes(&to->src_mac, &from->eth.hdr.src_addr, sizeof(to->src_mac));
	to->ether_type = rte_be_to_cpu_16(TAKE(from->eth.hdr.ether_type));
	to->tagged = from->eth.has_vlan;
	/* The padding around the flags may hold anything. */
	memset(&from->eth, 0, sizeof(from->eth));
	from->eth.reserved = reserved;
}

static void take_vlan(union header *from, struct qpmd_fields *to)
{
	to->vlan_tci = rte_be_to_cpu_16(TAKE(from->vlan.hdr.vlan_tci));
	to->ether_type = rte_be_to_cpu_16(TAKE(from->vlan.hdr.eth_proto));
}

static void take_ipv4(union header *from, struct qpmd_fields *to)
{
	struct rte_ipv4_hdr *header = &from->ipv4.hdr;

	to->src_ip.v4 = TAKE(header->src_addr);
	to->dst_ip.v4 = TAKE(header->dst_addr);
	to->protocol = TAKE(header->next_proto_id);
	to->tos = TAKE(header->type_of_service);
	to->ttl = TAKE(header->time_to_live);
}

static void take_ipv6(union header *from, struct qpmd_fields *to)
{
	struct rte_ipv6_hdr *header = &from->ipv6.hdr;

	take_bytes(&to->src_ip, &header->src_addr, sizeof(to->src_ip));
	take_bytes(&to->dst_ip, &header->dst_addr, sizeof(to->dst_ip));
	to->protocol = TAKE(header->proto);
	to->ttl = TAKE(header->hop_limits);
	to->tos = rte_be_to_cpu_32(header->vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT;
	header->vtc_flow &= ~RTE_BE32(RTE_IPV6_HDR_TC_MASK);
	to->fragment = from->ipv6.has_frag_ext;
	from->ipv6.has_frag_ext = 0;
}

static void take_udp(union header *from, struct qpmd_fields *to)
{
	to->src_port = rte_be_to_cpu_16(TAKE(from->udp.hdr.src_port));
	to->dst_port = rte_be_to_cpu_16(TAKE(from->udp.hdr.dst_port));
}

static void take_tcp(union header *from, struct qpmd_fields *to)
{
	take_udp(from, to); /* the ports lie alike */
	to->tcp_flags = TAKE(from->tcp.hdr.tcp_flags);
}

enum place {
	START,
	AFTER_ETH,
	AFTER_VLAN,
	AFTER_IP,
	AFTER_L4
};

static const struct kind {
	enum rte_flow_item_type type;
	enum place earliest, place; /* it may follow from `earliest` up to just before `place` */
	uint8_t number;             /* its IP version, or its protocol */
	size_t size;
	const void *default_mask;
	void (*take)(union header *from, struct qpmd_fields *to);
} kinds[] = {
	{RTE_FLOW_ITEM_TYPE_ETH, START, AFTER_ETH, 0, sizeof(struct rte_flow_item_eth),
	 &rte_flow_item_eth_mask, take_eth},
	{RTE_FLOW_ITEM_TYPE_VLAN, START, AFTER_VLAN, 0, sizeof(struct rte_flow_item_vlan),
	 &rte_flow_item_vlan_mask, take_vlan},
	{RTE_FLOW_ITEM_TYPE_IPV4, START, AFTER_IP, 4, sizeof(struct rte_flow_item_ipv4),
	 &rte_flow_item_ipv4_mask, take_ipv4},
	{RTE_FLOW_ITEM_TYPE_IPV6, START, AFTER_IP, 6, sizeof(struct rte_flow_item_ipv6),
	 &rte_flow_item_ipv6_mask, take_ipv6},
	{RTE_FLOW_ITEM_TYPE_TCP, AFTER_IP, AFTER_L4, IPPROTO_TCP, sizeof(struct rte_flow_item_tcp),
	 &rte_flow_item_tcp_mask, take_tcp},
	{RTE_FLOW_ITEM_TYPE_UDP, AFTER_IP, AFTER_L4, IPPROTO_UDP, sizeof(struct rte_flow_item_udp),
	 &rte_flow_item_udp_mask, take_udp},
};

struct item {
	union header spec, last, mask;
};

/* The NIC knows only whether a packet is a fragment: "offset 0", or the range of all others. */
static void take_ipv4_fragment(struct item *item, struct qpmd_match *match)
{
	const uint16_t first =
		rte_be_to_cpu_16(item->spec.ipv4.hdr.fragment_offset) & FRAGMENT_BITS;
	const uint16_t last = rte_be_to_cpu_16(item->last.ipv4.hdr.fragment_offset) & FRAGMENT_BITS;

	if (item->mask.ipv4.hdr.fragment_offset == RTE_BE16(FRAGMENT_BITS) && first <= 1 &&
	    last == first * FRAGMENT_BITS) {
		item->mask.ipv4.hdr.fragment_offset = 0;
		match->value.fragment = first;
		match->mask.fragment = 1;
	}
}

/* A last of zero means "no range" for its field. */
static bool has_range(const struct item *item)
{
	for (size_t i = 0; i < sizeof(item->spec.bytes); i++)
		if (item->last.bytes[i] != 0 &&
		    (item->spec.bytes[i] ^ item->last.bytes[i]) & item->mask.bytes[i])
			return true;
	return false;
}

static const char *take_fields(const struct kind *kind, const struct rte_flow_item *given,
			       struct qpmd_match *match)
{
	static const union header nothing;
	struct item item;

	if (given->spec == NULL)
		return given->last != NULL ? "has a last but no spec" : NULL;
	memset(&item, 0, sizeof(item));
	memcpy(&item.spec, given->spec, kind->size);
	memcpy(&item.last, given->last != NULL ? given->last : given->spec, kind->size);
	memcpy(&item.mask, given->mask != NULL ? given->mask : kind->default_mask, kind->size);
	if (kind->type == RTE_FLOW_ITEM_TYPE_IPV4)
		take_ipv4_fragment(&item, match);
	if (has_range(&item))
		return "has a range: use masks, in several rules";
	kind->take(&item.spec, &match->value);
	kind->take(&item.mask, &match->mask);
	return memcmp(item.mask.bytes, nothing.bytes, sizeof(nothing.bytes)) != 0
		       ? "masks a field that the NIC cannot match"
		       : NULL;
}

/* Adds what an item implies by being there. False if the items before it say otherwise. */
static bool imply(const struct kind *kind, struct qpmd_match *match)
{
	struct qpmd_fields *value = &match->value, *mask = &match->mask;
	bool agrees = true;

	if (kind->place == AFTER_VLAN) {
		agrees = (value->ether_type & mask->ether_type) == 0 &&
			 (value->tagged || !mask->tagged);
		value->tagged = mask->tagged = 1;
		mask->ether_type = 0;
	} else if (kind->place == AFTER_IP) {
		value->ip_version = kind->number;
		mask->ip_version = UINT8_MAX;
	} else if (kind->place == AFTER_L4) {
		agrees = ((value->protocol ^ kind->number) & mask->protocol) == 0;
		value->protocol = kind->number;
		mask->protocol = UINT8_MAX;
	}
	return agrees;
}

static const char *read_item(const struct rte_flow_item *item, enum place *place,
			     struct qpmd_match *match)
{
	const struct kind *kind = kinds;
	const char *problem;

	while (kind < kinds + RTE_DIM(kinds) && kind->type != item->type)
		kind++;
	if (kind == kinds + RTE_DIM(kinds))
		return "is not supported: use ETH, VLAN, IPV4, IPV6, TCP and UDP";
	if (*place < kind->earliest || *place >= kind->place)
		return "is out of place: the order is ETH, one VLAN, IPV4 or IPV6, TCP or UDP";
	if (!imply(kind, match))
		return "contradicts the item before it";
	*place = kind->place;
	problem = take_fields(kind, item, match);
	/* The NIC's EtherType is the one behind any tags. */
	if (*place == AFTER_ETH && match->mask.ether_type == UINT16_MAX &&
	    match->value.ether_type == RTE_ETHER_TYPE_VLAN) {
		match->value.tagged = match->mask.tagged = 1;
		match->mask.ether_type = 0;
	}
	if (problem == NULL && match->mask.ether_type == UINT16_MAX &&
	    (match->value.ether_type == RTE_ETHER_TYPE_VLAN ||
	     match->value.ether_type == RTE_ETHER_TYPE_QINQ))
		return "asks for two VLAN tags, which is not supported";
	return problem;
}

int flow_read_pattern(const struct rte_flow_item *items, struct qpmd_match *match,
		      struct rte_flow_error *error)
{
	enum place place = START;

	*match = (struct qpmd_match){0};
	if (items == NULL)
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM_NUM, NULL,
				   "the rule has no pattern");
	for (const struct rte_flow_item *item = items; item->type != RTE_FLOW_ITEM_TYPE_END;
	     item++) {
		const char *problem = item->type != RTE_FLOW_ITEM_TYPE_VOID
					      ? read_item(item, &place, match)
					      : NULL;

		if (problem != NULL)
			return flow_refuse(
				error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ITEM, item, "item %s %s",
				flow_name(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, item->type), problem);
	}
	match->priority = place == AFTER_L4 ? LAYER_L4 : place == AFTER_IP ? LAYER_L3 : LAYER_L2;
	return 0;
}
