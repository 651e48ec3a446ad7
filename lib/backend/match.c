/* SPDX-License-Identifier: BSD-3-Clause */
/* A match in the firmware's layout. A mask and a value are written by the same code. */
#include <netinet/in.h>

#include "backend/backend.h"
#include "backend/rule.h"
#include "common/ip.h"
#include "common/tunnel.h"
#include "prm/steering.h"

/* The mask or the value of the outer or the inner headers. */
struct headers {
	const struct qpmd_fields *value, *mask;
	bool inner, is_mask;
	const struct qpmd_fields *from; /* one of the two */
	uint8_t *match, *to;            /* the whole match, and these headers within it */
};

static void encode_ip(const struct nic *nic, const struct headers *headers)
{
	const struct qpmd_fields *from = headers->from;
	const bool v4 = headers->value->ip_version == 4;
	uint8_t *to = headers->to;

	if (headers->inner ? nic->limits.match_inner_ip_version : nic->limits.match_ip_version)
		prm_set(to, match_ip_version, from->ip_version);
	else
		prm_set(to, match_ethertype,
			headers->is_mask ? UINT16_MAX : ip_ether_type(headers->value->ip_version));
	memcpy(to + (v4 ? MATCH_SRC_IPV4 : match_src_ipv4_src_ipv6), &from->src_ip,
	       v4 ? sizeof(from->src_ip.v4) : sizeof(from->src_ip.v6));
	memcpy(to + (v4 ? MATCH_DST_IPV4 : match_dst_ipv4_dst_ipv6), &from->dst_ip,
	       v4 ? sizeof(from->dst_ip.v4) : sizeof(from->dst_ip.v6));
	prm_set(to, match_ip_protocol, from->protocol);
	prm_set(to, MATCH_TOS, from->tos);
	prm_set(to, match_ttl_hoplimit, from->ttl);
	prm_set(to, match_frag, from->fragment);
	prm_set(headers->match,
		headers->inner ? match_inner_ipv6_flow_label : match_outer_ipv6_flow_label,
		from->flow_label);
}

/* A tag has a bit for each TPID. A mask selects both, so that "no tag" excludes either kind. */
static void encode_tags(const struct headers *headers)
{
	const uint8_t first = headers->value->tagged & QPMD_TAG_MASK,
		      second = headers->value->tagged & QPMD_SECOND_TAG_MASK;
	const bool is_mask = headers->is_mask;

	prm_set(headers->to, match_cvlan_tag, is_mask || first == QPMD_TAG_8021Q);
	prm_set(headers->to, match_svlan_tag, is_mask || first == QPMD_TAG_8021AD);
	if (second == 0)
		return;
	prm_set(headers->match, match_outer_second_cvlan_tag,
		is_mask || second == QPMD_SECOND_TAG_8021Q);
	prm_set(headers->match, match_outer_second_svlan_tag,
		is_mask || second == QPMD_SECOND_TAG_8021AD);
}

static void encode_l4(const struct headers *headers)
{
	const struct qpmd_fields *from = headers->from;
	const bool tcp = headers->value->protocol == IPPROTO_TCP,
		   v4 = headers->value->ip_version == 4;

	prm_set(headers->to, tcp ? match_tcp_sport : match_udp_sport, from->src_port);
	prm_set(headers->to, tcp ? match_tcp_dport : match_udp_dport, from->dst_port);
	prm_set(headers->to, match_tcp_flags, from->tcp_flags);
	prm_set(headers->match, match_outer_esp_spi, from->spi);
	prm_set(headers->match, v4 ? match_icmp_type : match_icmpv6_type, from->icmp_type);
	prm_set(headers->match, v4 ? match_icmp_code : match_icmpv6_code, from->icmp_code);
	prm_set(headers->match, match_icmp_header_data, from->icmp_data);
}

static void encode_headers(const struct nic *nic, struct headers headers, uint8_t *match)
{
	const struct qpmd_fields *from = headers.is_mask ? headers.mask : headers.value;
	uint8_t *to = match + (headers.inner ? match_inner_headers : 0);

	headers.from = from;
	headers.match = match;
	headers.to = to;
	memcpy(to + match_dmac, &from->dst_mac, sizeof(from->dst_mac));
	memcpy(to + match_smac, &from->src_mac, sizeof(from->src_mac));
	prm_set(to, match_ethertype, from->ether_type);
	if (headers.mask->tagged != 0)
		encode_tags(&headers);
	prm_set(to, MATCH_VLAN_TCI, from->vlan_tci);
	if (headers.mask->ip_version != 0) {
		encode_ip(nic, &headers);
		encode_l4(&headers);
	}
}

/* prm_set() leaves out the bits of `flags` that lie above a field. */
static void encode_tunnel(enum qpmd_tunnel tunnel, const struct qpmd_tunnel_fields *from,
			  uint8_t *to)
{
	const uint8_t first_byte = from->flags >> 8;

	switch (tunnel) {
	case QPMD_TUNNEL_VXLAN:
		prm_set(to, match_vxlan_vni, from->id);
		break;
	case QPMD_TUNNEL_VXLAN_GPE:
		prm_set(to, match_outer_vxlan_gpe_vni, from->id);
		prm_set(to, match_outer_vxlan_gpe_next_protocol, from->protocol);
		prm_set(to, match_outer_vxlan_gpe_flags, first_byte);
		break;
	case QPMD_TUNNEL_GENEVE:
		prm_set(to, match_geneve_vni, from->id);
		prm_set(to, match_geneve_protocol_type, from->protocol);
		prm_set(to, match_geneve_opt_len, first_byte);
		prm_set(to, match_geneve_oam, !!(from->flags & GENEVE_OAM));
		break;
	case QPMD_TUNNEL_GRE:
		prm_set(to, match_gre_key, from->id);
		prm_set(to, match_gre_protocol, from->protocol);
		prm_set(to, match_gre_c_present, !!(from->flags & GRE_HAS_CHECKSUM));
		prm_set(to, match_gre_k_present, !!(from->flags & GRE_HAS_KEY));
		prm_set(to, match_gre_s_present, !!(from->flags & GRE_HAS_SEQUENCE));
		break;
	case QPMD_TUNNEL_GTPU:
		prm_set(to, match_gtpu_teid, from->id);
		prm_set(to, match_gtpu_msg_flags, first_byte);
		prm_set(to, match_gtpu_msg_type, from->flags);
		break;
	default:
		break;
	}
}

static void encode(const struct nic *nic, const struct qpmd_match *match, bool is_mask, uint8_t *to)
{
	encode_headers(nic, (struct headers){&match->value, &match->mask, false, is_mask}, to);
	if (match->tunnel == QPMD_TUNNEL_NONE)
		return;
	encode_tunnel(match->tunnel, is_mask ? &match->tunnel_mask : &match->tunnel_value, to);
	encode_headers(
		nic, (struct headers){&match->inner_value, &match->inner_mask, true, is_mask}, to);
}

unsigned int rule_encode(const struct nic *nic, const struct qpmd_match *match, uint8_t *mask,
			 uint8_t *value)
{
	static const uint8_t nothing[MATCH_PART_SIZE];
	unsigned int criteria = 0;

	encode(nic, match, true, mask);
	encode(nic, match, false, value);
	for (size_t part = 0; part < MATCH_SIZE / MATCH_PART_SIZE; part++)
		if (memcmp(mask + part * MATCH_PART_SIZE, nothing, MATCH_PART_SIZE) != 0)
			criteria |= 1u << part;
	return criteria;
}
