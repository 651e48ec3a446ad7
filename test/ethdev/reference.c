/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each item's spec is compared with the bytes of its header, in wire order. Where the guide is
 * silent, this follows doc/features.md: IPv6's proto is the upper-layer protocol, and a fragment
 * has its datagram's protocol but none of that protocol's fields. A tunnel over UDP has its
 * standard port. IP follows a tunnel's header directly, except VXLAN's.
 */
#include "reference.h"

#include <netinet/in.h>

static uint16_t load16(const void *at)
{
	const uint8_t *bytes = at;

	return bytes[0] << 8 | bytes[1];
}

static void parse_ipv6(struct layers *layers)
{
	const uint8_t *next = layers->ip + sizeof(struct rte_ipv6_hdr);
	uint8_t protocol = layers->ip[offsetof(struct rte_ipv6_hdr, proto)];

	while (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT) {
		layers->fragment |= protocol == IPPROTO_FRAGMENT;
		protocol = next[0];
		next += (next[1] + 1UL) * 8;
	}
	layers->protocol = protocol;
	layers->l4 = next;
}

static void carry(struct layers *layers, enum rte_flow_item_type tunnel, const uint8_t *header,
		  size_t size, bool ethernet)
{
	layers->tunnel = tunnel;
	layers->tunnel_header = header;
	*(ethernet ? &layers->inner_eth : &layers->inner_ip) = header + size;
}

static void parse_tunnel(struct layers *layers)
{
	const uint8_t *l4 = layers->l4, *next = l4 + sizeof(struct rte_udp_hdr);
	const uint16_t port = layers->protocol == IPPROTO_UDP ? load16(l4 + 2) : 0;

	if (layers->protocol == IPPROTO_IPIP || layers->protocol == IPPROTO_IPV6)
		layers->inner_ip = l4;
	if (layers->protocol == IPPROTO_GRE) {
		carry(layers, RTE_FLOW_ITEM_TYPE_GRE, l4,
		      4 + 4UL * __builtin_popcount(l4[0] & 0xb0),
		      load16(l4 + 2) == RTE_ETHER_TYPE_TEB);
		layers->gre_key = l4[0] & 0x20 ? l4 + (l4[0] & 0x80 ? 8 : 4) : NULL;
	}
	if (port == 4789)
		carry(layers, RTE_FLOW_ITEM_TYPE_VXLAN, next, 8, true);
	if (port == 4790)
		carry(layers, RTE_FLOW_ITEM_TYPE_VXLAN_GPE, next, 8,
		      next[3] == RTE_VXLAN_GPE_TYPE_ETH);
	if (port == 6081)
		carry(layers, RTE_FLOW_ITEM_TYPE_GENEVE, next, 8 + 4UL * next[0],
		      load16(next + 2) == RTE_ETHER_TYPE_TEB);
	if (port == 2152)
		carry(layers, RTE_FLOW_ITEM_TYPE_GTP, next, next[0] & 7 ? 12 : 8, false);
}

static struct layers parse_ip(struct layers layers, const uint8_t *ip)
{
	layers.ip = ip;
	layers.ip_version = ip[0] >> 4;
	if (layers.ip_version == 6) {
		parse_ipv6(&layers);
	} else {
		layers.protocol = ip[offsetof(struct rte_ipv4_hdr, next_proto_id)];
		layers.fragment = load16(ip + offsetof(struct rte_ipv4_hdr, fragment_offset)) &
				  (RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
		layers.l4 = ip + (ip[0] & RTE_IPV4_HDR_IHL_MASK) * 4UL;
	}
	if (layers.fragment)
		layers.l4 = NULL;
	else
		parse_tunnel(&layers);
	return layers;
}

struct layers reference_parse(const uint8_t *frame)
{
	const uint8_t *type = frame + offsetof(struct rte_ether_hdr, ether_type);
	struct layers layers = {.eth = frame};

	for (; load16(type) == RTE_ETHER_TYPE_VLAN || load16(type) == RTE_ETHER_TYPE_QINQ;
	     type += RTE_VLAN_HLEN)
		if (layers.tags++ == 0)
			layers.vlan = type + sizeof(rte_be16_t);
	if (load16(type) != RTE_ETHER_TYPE_IPV4 && load16(type) != RTE_ETHER_TYPE_IPV6)
		return layers;
	return parse_ip(layers, type + sizeof(rte_be16_t));
}

struct layers reference_inner(const struct layers *outer)
{
	if (outer->inner_eth != NULL)
		return reference_parse(outer->inner_eth);
	return outer->inner_ip != NULL ? parse_ip((struct layers){0}, outer->inner_ip)
				       : (struct layers){0};
}

/* By 16-bit words, which is the width of every field that the tests give a range. */
static bool header_matches(const struct rte_flow_item *item, const void *header, size_t size)
{
	for (size_t at = 0; item->spec != NULL && at < size; at += sizeof(rte_be16_t)) {
		const uint16_t mask = load16(RTE_PTR_ADD(item->mask, at)),
			       first = load16(RTE_PTR_ADD(item->spec, at)),
			       last = load16(RTE_PTR_ADD(item->last, at));
		uint16_t value;

		if (mask == 0)
			continue;
		if (header == NULL)
			return false;
		value = load16(RTE_PTR_ADD(header, at)) & mask;
		if (value < (first & mask) || value > ((last != 0 ? last : first) & mask))
			return false;
	}
	return true;
}

#define FLAG_MATCHES(item, kind, flag, actual)                                                 \
	((item)->spec == NULL || !((const struct rte_flow_item_##kind *)(item)->mask)->flag || \
	 ((const struct rte_flow_item_##kind *)(item)->spec)->flag == (actual))

static bool ipv6_matches(const struct rte_flow_item *item, const struct layers *layers)
{
	struct rte_ipv6_hdr header;

	memcpy(&header, layers->ip, sizeof(header));
	header.proto = layers->protocol;
	return header_matches(item, &header, sizeof(header)) &&
	       FLAG_MATCHES(item, ipv6, has_frag_ext, layers->fragment);
}

static bool item_matches(const struct rte_flow_item *item, const struct layers *layers)
{
	switch (item->type) {
	case RTE_FLOW_ITEM_TYPE_ETH:
		return layers->eth != NULL &&
		       header_matches(item, layers->eth, sizeof(struct rte_ether_hdr)) &&
		       FLAG_MATCHES(item, eth, has_vlan, layers->tags > 0);
	case RTE_FLOW_ITEM_TYPE_VLAN:
		return layers->tags > 0 &&
		       header_matches(item, layers->vlan, sizeof(struct rte_vlan_hdr)) &&
		       FLAG_MATCHES(item, vlan, has_more_vlan, layers->tags > 1);
	case RTE_FLOW_ITEM_TYPE_IPV4:
		return layers->ip_version == 4 &&
		       header_matches(item, layers->ip, sizeof(struct rte_ipv4_hdr));
	case RTE_FLOW_ITEM_TYPE_IPV6:
		return layers->ip_version == 6 && ipv6_matches(item, layers);
	case RTE_FLOW_ITEM_TYPE_TCP:
		return layers->protocol == IPPROTO_TCP &&
		       header_matches(item, layers->l4, sizeof(struct rte_tcp_hdr));
	case RTE_FLOW_ITEM_TYPE_UDP:
		return layers->protocol == IPPROTO_UDP &&
		       header_matches(item, layers->l4, sizeof(struct rte_udp_hdr));
	case RTE_FLOW_ITEM_TYPE_IPV6_FRAG_EXT:
		return layers->fragment && header_matches(item, (uint8_t[8]){layers->protocol}, 8);
	case RTE_FLOW_ITEM_TYPE_ICMP:
		return layers->protocol == IPPROTO_ICMP && header_matches(item, layers->l4, 8);
	case RTE_FLOW_ITEM_TYPE_ICMP6:
		return layers->protocol == IPPROTO_ICMPV6 && header_matches(item, layers->l4, 4);
	case RTE_FLOW_ITEM_TYPE_ESP:
		return layers->protocol == IPPROTO_ESP && header_matches(item, layers->l4, 8);
	case RTE_FLOW_ITEM_TYPE_GRE:
		return layers->protocol == IPPROTO_GRE && header_matches(item, layers->l4, 4);
	case RTE_FLOW_ITEM_TYPE_GRE_KEY:
		return layers->gre_key != NULL && header_matches(item, layers->gre_key, 4);
	case RTE_FLOW_ITEM_TYPE_VOID:
		return true;
	default:
		return layers->tunnel == item->type &&
		       header_matches(item, layers->tunnel_header, 8);
	}
}

bool reference_matches(const struct rte_flow_item *pattern, const uint8_t *frame)
{
	enum rte_flow_item_type last = RTE_FLOW_ITEM_TYPE_END;
	struct layers layers = reference_parse(frame);
	bool past_ip = false;

	for (; pattern->type != RTE_FLOW_ITEM_TYPE_END; last = pattern++->type) {
		const bool is_ip = pattern->type == RTE_FLOW_ITEM_TYPE_IPV4 ||
				   pattern->type == RTE_FLOW_ITEM_TYPE_IPV6;

		if (past_ip && (is_ip || pattern->type == RTE_FLOW_ITEM_TYPE_ETH)) {
			const bool after_ip =
				last == RTE_FLOW_ITEM_TYPE_IPV4 || last == RTE_FLOW_ITEM_TYPE_IPV6;

			if (is_ip &&
			    ((layers.inner_ip == NULL && last != RTE_FLOW_ITEM_TYPE_VXLAN) ||
			     (after_ip && layers.tunnel != RTE_FLOW_ITEM_TYPE_END)))
				return false;
			layers = reference_inner(&layers);
			past_ip = false;
		}
		past_ip |= is_ip;
		if (!item_matches(pattern, &layers))
			return false;
	}
	return true;
}
