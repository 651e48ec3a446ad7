/* SPDX-License-Identifier: BSD-3-Clause */
/* The items that qpmd has, and the fields that it takes from each. */
#include "flow/items.h"

#include <netinet/in.h>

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

/* A big-endian number of up to four bytes. */
static uint32_t take_number(union header *from, size_t offset, size_t size)
{
	rte_be32_t number = 0;

	take_bytes(RTE_PTR_ADD(&number, sizeof(number) - size), &from->bytes[offset], size);
	return rte_be_to_cpu_32(number);
}

/* What the ETH and VLAN items say about the header behind them is left to next_header_read(). */
static void take_eth(union header *from, struct taken *to)
{
	take_bytes(&to->fields.dst_mac, &from->eth.hdr.dst_addr, RTE_ETHER_ADDR_LEN);
	take_bytes(&to->fields.src_mac, &from->eth.hdr.src_addr, RTE_ETHER_ADDR_LEN);
	from->eth.hdr.ether_type = 0;
	from->eth.has_vlan = 0;
}

static void take_vlan(union header *from, struct taken *to)
{
	to->fields.vlan_tci = rte_be_to_cpu_16(TAKE(from->vlan.hdr.vlan_tci));
	from->vlan.hdr.eth_proto = 0;
	from->vlan.has_more_vlan = 0;
}

static void take_ipv4(union header *from, struct taken *to)
{
	struct rte_ipv4_hdr *header = &from->ipv4.hdr;

	to->fields.src_ip.v4 = TAKE(header->src_addr);
	to->fields.dst_ip.v4 = TAKE(header->dst_addr);
	to->fields.protocol = TAKE(header->next_proto_id);
	to->fields.tos = TAKE(header->type_of_service);
	to->fields.ttl = TAKE(header->time_to_live);
}

static void take_ipv6(union header *from, struct taken *to)
{
	struct rte_ipv6_hdr *header = &from->ipv6.hdr;

	take_bytes(&to->fields.src_ip, &header->src_addr, sizeof(to->fields.src_ip));
	take_bytes(&to->fields.dst_ip, &header->dst_addr, sizeof(to->fields.dst_ip));
	to->fields.protocol = TAKE(header->proto);
	to->fields.ttl = TAKE(header->hop_limits);
	to->fields.tos = rte_be_to_cpu_32(header->vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT;
	to->fields.flow_label = rte_be_to_cpu_32(header->vtc_flow) & RTE_IPV6_HDR_FL_MASK;
	header->vtc_flow &= ~RTE_BE32(RTE_IPV6_HDR_TC_MASK | RTE_IPV6_HDR_FL_MASK);
	to->fields.fragment = from->ipv6.has_frag_ext;
	from->ipv6.has_frag_ext = 0;
}

/* Its `next_header` is merged with the protocol in pattern.c. */
static void take_ipv6_frag_ext(union header *from, struct taken *to __rte_unused)
{
	from->ipv6_frag_ext.hdr.next_header = 0;
}

static void take_udp(union header *from, struct taken *to)
{
	to->fields.src_port = rte_be_to_cpu_16(TAKE(from->udp.hdr.src_port));
	to->fields.dst_port = rte_be_to_cpu_16(TAKE(from->udp.hdr.dst_port));
}

static void take_tcp(union header *from, struct taken *to)
{
	take_udp(from, to); /* the ports lie alike */
	to->fields.tcp_flags = TAKE(from->tcp.hdr.tcp_flags);
}

static void take_icmp6(union header *from, struct taken *to)
{
	to->fields.icmp_type = TAKE(from->icmp6.type);
	to->fields.icmp_code = TAKE(from->icmp6.code);
}

static void take_icmp(union header *from, struct taken *to)
{
	take_icmp6(from, to); /* the type and the code lie alike */
	to->fields.icmp_data =
		take_number(from, offsetof(struct rte_icmp_hdr, icmp_ident), sizeof(uint32_t));
}

static void take_esp(union header *from, struct taken *to)
{
	to->fields.spi = rte_be_to_cpu_32(TAKE(from->esp.hdr.spi));
}

/* The library knows which of a tunnel's flags a card can match. */
static void take_vxlan(union header *from, struct taken *to)
{
	to->tunnel.flags = take_number(from, 0, 2);
	to->tunnel.id = take_number(from, 4, 3);
}

static void take_vxlan_gpe(union header *from, struct taken *to)
{
	take_vxlan(from, to);
	to->tunnel.protocol = take_number(from, 3, 1);
}

static void take_geneve(union header *from, struct taken *to)
{
	take_vxlan(from, to);
	to->tunnel.protocol = take_number(from, 2, 2);
}

static void take_gtp(union header *from, struct taken *to)
{
	to->tunnel.flags = take_number(from, 0, 2);
	to->tunnel.id = take_number(from, 4, 4);
}

static void take_gre(union header *from, struct taken *to)
{
	to->tunnel.flags = take_number(from, 0, 2);
	to->tunnel.protocol = take_number(from, 2, 2);
}

static void take_gre_key(union header *from, struct taken *to)
{
	to->tunnel.id = take_number(from, 0, 4);
}

#define ITEM(NAME, name)                                                                \
	.type = RTE_FLOW_ITEM_TYPE_##NAME, .size = sizeof(struct rte_flow_item_##name), \
	.default_mask = &rte_flow_item_##name##_mask, .take = take_##name
#define PLACES(first, last, then) .earliest = (first), .latest = (last), .place = (then)
#define L4(number)                PLACES(AFTER_IP, AFTER_FRAGMENT, AFTER_L4), .protocol = (number)
#define OVER_UDP(name)                                                     \
	PLACES(AFTER_L4, AFTER_L4, AFTER_TUNNEL), .protocol = IPPROTO_UDP, \
						  .tunnel = QPMD_TUNNEL_##name

/* DPDK gives these two items no default mask. */
static const struct rte_flow_item_ipv6_frag_ext next_header_mask = {.hdr.next_header = UINT8_MAX};
static const rte_be32_t gre_key_mask = UINT32_MAX;

static const struct kind kinds[] = {
	{ITEM(ETH, eth), PLACES(START, START, AFTER_ETH)},
	{ITEM(VLAN, vlan), PLACES(START, AFTER_ETH, AFTER_VLAN)},
	{ITEM(IPV4, ipv4), PLACES(START, AFTER_VLAN, AFTER_IP), .ip_version = 4},
	{ITEM(IPV6, ipv6), PLACES(START, AFTER_VLAN, AFTER_IP), .ip_version = 6},
	{RTE_FLOW_ITEM_TYPE_IPV6_FRAG_EXT, PLACES(AFTER_IP, AFTER_IP, AFTER_FRAGMENT),
	 .ip_version = 6, .size = sizeof(next_header_mask), .default_mask = &next_header_mask,
	 .take = take_ipv6_frag_ext},
	{ITEM(TCP, tcp), L4(IPPROTO_TCP)},
	{ITEM(UDP, udp), L4(IPPROTO_UDP)},
	{ITEM(ICMP, icmp), L4(IPPROTO_ICMP), .ip_version = 4},
	{ITEM(ICMP6, icmp6), L4(IPPROTO_ICMPV6), .ip_version = 6},
	{ITEM(ESP, esp), L4(IPPROTO_ESP)},
	{ITEM(VXLAN, vxlan), OVER_UDP(VXLAN)},
	{ITEM(VXLAN_GPE, vxlan_gpe), OVER_UDP(VXLAN_GPE)},
	{ITEM(GENEVE, geneve), OVER_UDP(GENEVE)},
	{ITEM(GTP, gtp), OVER_UDP(GTPU)},
	{ITEM(GTPU, gtp), OVER_UDP(GTPU)},
	{ITEM(GRE, gre), PLACES(AFTER_IP, AFTER_IP, AFTER_TUNNEL), .protocol = IPPROTO_GRE,
	 .tunnel = QPMD_TUNNEL_GRE},
	{RTE_FLOW_ITEM_TYPE_GRE_KEY, PLACES(AFTER_TUNNEL, AFTER_TUNNEL, AFTER_GRE_KEY),
	 .protocol = IPPROTO_GRE, .tunnel = QPMD_TUNNEL_GRE, .size = sizeof(gre_key_mask),
	 .default_mask = &gre_key_mask, .take = take_gre_key},
};

const struct kind *flow_kind_of(enum rte_flow_item_type type)
{
	for (size_t i = 0; i < RTE_DIM(kinds); i++)
		if (kinds[i].type == type)
			return &kinds[i];
	return NULL;
}
