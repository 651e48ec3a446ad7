/* SPDX-License-Identifier: BSD-3-Clause */
/* A packet's headers, in the form that flow entries match. */
#include "tunnel.h"

#define LAYERS(field, value) SET(fte_match_set_lyr_2_4, layers, field, value)
#define LAYERS_AT(field)     AT(fte_match_set_lyr_2_4, layers, field)
#define MISC(field, value)   SET(fte_match_param, match, misc_parameters.field, value)
#define MISC3(field, value)  SET(fte_match_param, match, misc_parameters_3.field, value)
/* A field of the miscellaneous parameters that exists for both the outer and the inner headers. */
#define EITHER(field, value) (inner ? MISC(inner_##field, value) : MISC(outer_##field, value))

enum {
	ICMP_BYTES = 8,
	ESP_BYTES = 8
};

#define FIELD(name, header)                                                         \
	{                                                                           \
		OFFSET(fte_match_param, name), WIDTH(fte_match_param, name), header \
	}
#define TUNNEL(kind) (HEADER_TUNNEL << TUNNEL_##kind)
#define SECOND_TAG(which, header)                                        \
	FIELD(misc_parameters.which##_second_cvlan_tag, header),         \
		FIELD(misc_parameters.which##_second_svlan_tag, header), \
		FIELD(misc_parameters.which##_second_prio, header),      \
		FIELD(misc_parameters.which##_second_cfi, header),       \
		FIELD(misc_parameters.which##_second_vid, header)

/* The modelled fields beyond the outer and inner headers, and the header that each is read from. */
static const struct field {
	size_t offset, width;
	unsigned header;
} fields[] = {
	SECOND_TAG(outer, 0),
	SECOND_TAG(inner, HEADER_INNER),
	FIELD(misc_parameters.bth_dst_qp, 0),
	FIELD(misc_parameters.outer_ipv6_flow_label, 0),
	FIELD(misc_parameters.inner_ipv6_flow_label, HEADER_INNER),
	FIELD(misc_parameters.outer_esp_spi, HEADER_ESP),
	FIELD(misc_parameters_3.icmp_type, HEADER_ICMP),
	FIELD(misc_parameters_3.icmp_code, HEADER_ICMP),
	FIELD(misc_parameters_3.icmp_header_data, HEADER_ICMP),
	FIELD(misc_parameters_3.icmpv6_type, HEADER_ICMPV6),
	FIELD(misc_parameters_3.icmpv6_code, HEADER_ICMPV6),
	FIELD(misc_parameters_3.icmpv6_header_data, HEADER_ICMPV6),
	FIELD(misc_parameters.vxlan_vni, TUNNEL(VXLAN)),
	FIELD(misc_parameters_3.outer_vxlan_gpe_vni, TUNNEL(VXLAN_GPE)),
	FIELD(misc_parameters_3.outer_vxlan_gpe_next_protocol, TUNNEL(VXLAN_GPE)),
	FIELD(misc_parameters_3.outer_vxlan_gpe_flags, TUNNEL(VXLAN_GPE)),
	FIELD(misc_parameters.geneve_vni, TUNNEL(GENEVE)),
	FIELD(misc_parameters.geneve_oam, TUNNEL(GENEVE)),
	FIELD(misc_parameters.geneve_opt_len, TUNNEL(GENEVE)),
	FIELD(misc_parameters.geneve_protocol_type, TUNNEL(GENEVE)),
	FIELD(misc_parameters.gre_c_present, TUNNEL(GRE)),
	FIELD(misc_parameters.gre_k_present, TUNNEL(GRE)),
	FIELD(misc_parameters.gre_s_present, TUNNEL(GRE)),
	FIELD(misc_parameters.gre_protocol, TUNNEL(GRE)),
	FIELD(misc_parameters.gre_key.key, TUNNEL(GRE)),
	FIELD(misc_parameters_3.gtpu_teid, TUNNEL(GTPU)),
	FIELD(misc_parameters_3.gtpu_msg_type, TUNNEL(GTPU)),
	FIELD(misc_parameters_3.gtpu_msg_flags, TUNNEL(GTPU)),
};

static uint8_t *layers_of(const void *match, bool inner)
{
	return inner ? AT(fte_match_param, match, inner_headers)
		     : AT(fte_match_param, match, outer_headers);
}

static void match_tags(struct match *match, const struct vlan_tag tags[2], bool inner)
{
	uint8_t *layers = layers_of(match, inner);

	LAYERS(cvlan_tag, tags[0].type == ETH_P_8021Q);
	LAYERS(svlan_tag, tags[0].type == ETH_P_8021AD);
	LAYERS(first_prio, tags[0].tci >> 13);
	LAYERS(first_cfi, tags[0].tci >> 12);
	LAYERS(first_vid, tags[0].tci);
	EITHER(second_cvlan_tag, tags[1].type == ETH_P_8021Q);
	EITHER(second_svlan_tag, tags[1].type == ETH_P_8021AD);
	EITHER(second_prio, tags[1].tci >> 13);
	EITHER(second_cfi, tags[1].tci >> 12);
	EITHER(second_vid, tags[1].tci);
}

static void match_ip(struct match *match, const struct packet *packet, bool inner)
{
	/* An IPv4 address lies at the end of the field. */
	size_t padding = sizeof(struct in6_addr) - packet->address_size;
	uint8_t *layers = layers_of(match, inner);

	LAYERS(ip_version, packet->ip_version);
	LAYERS(ip_protocol, packet->protocol);
	LAYERS(ip_dscp, packet->traffic_class >> 2);
	LAYERS(ip_ecn, packet->traffic_class);
	LAYERS(ttl_hoplimit, packet->ttl);
	LAYERS(frag, packet->fragment);
	memcpy(LAYERS_AT(src_ipv4_src_ipv6) + padding, packet->source, packet->address_size);
	memcpy(LAYERS_AT(dst_ipv4_dst_ipv6) + padding, packet->destination, packet->address_size);
	if (packet->ip_version == 6)
		EITHER(ipv6_flow_label, load32(packet->data + packet->l3));
}

/* Returns whether the packet has ports. */
static bool match_layers(struct match *match, const struct packet *packet, bool inner)
{
	bool tcp = packet->protocol == IPPROTO_TCP;
	uint8_t *layers = layers_of(match, inner);

	if (packet->framing == FRAMING_ETHERNET) {
		memcpy(LAYERS_AT(dmac_47_16), packet->data, ETH_ALEN);
		memcpy(LAYERS_AT(smac_47_16), packet->data + ETH_ALEN, ETH_ALEN);
	}
	LAYERS(ethertype, packet->ethertype);
	if (packet->tags[0].type)
		match_tags(match, packet->tags, inner);
	if (packet->ip_version)
		match_ip(match, packet, inner);
	if (packet->has_ports)
		memcpy(tcp ? LAYERS_AT(tcp_sport) : LAYERS_AT(udp_sport), packet->data + packet->l4,
		       2 * sizeof(uint16_t));
	if (packet->has_ports && tcp)
		LAYERS(tcp_flags, packet_tcp_flags(packet));
	return packet->has_ports;
}

/* Returns the header that it found. */
static unsigned match_icmp_or_esp(struct match *match, const struct packet *packet)
{
	const uint8_t *header = packet->data + packet->l4;

	if (packet_has_l4(packet, IPPROTO_ESP, ESP_BYTES)) {
		MISC(outer_esp_spi, load32(header));
		return HEADER_ESP;
	}
	if (packet->ip_version == 4 && packet_has_l4(packet, IPPROTO_ICMP, ICMP_BYTES)) {
		MISC3(icmp_type, header[0]);
		MISC3(icmp_code, header[1]);
		MISC3(icmp_header_data, load32(header + 4));
		return HEADER_ICMP;
	}
	if (packet->ip_version == 6 && packet_has_l4(packet, IPPROTO_ICMPV6, ICMP_BYTES)) {
		MISC3(icmpv6_type, header[0]);
		MISC3(icmpv6_code, header[1]);
		MISC3(icmpv6_header_data, load32(header + 4));
		return HEADER_ICMPV6;
	}
	return 0;
}

static void match_tunnel(struct match *match, const struct tunnel *tunnel)
{
	const uint8_t *header = tunnel->header;

	switch (tunnel->kind) {
	case TUNNEL_VXLAN:
		MISC(vxlan_vni, load32(header + 4) >> 8);
		break;
	case TUNNEL_VXLAN_GPE:
		MISC3(outer_vxlan_gpe_flags, header[0]);
		MISC3(outer_vxlan_gpe_next_protocol, header[3]);
		MISC3(outer_vxlan_gpe_vni, load32(header + 4) >> 8);
		break;
	case TUNNEL_GENEVE:
		MISC(geneve_opt_len, header[0] & GENEVE_OPTION_WORDS);
		MISC(geneve_oam, !!(header[1] & GENEVE_OAM));
		MISC(geneve_protocol_type, load16(header + 2));
		MISC(geneve_vni, load32(header + 4) >> 8);
		break;
	case TUNNEL_GRE:
		MISC(gre_c_present, !!(header[0] & GRE_CHECKSUM));
		MISC(gre_k_present, !!(header[0] & GRE_KEY));
		MISC(gre_s_present, !!(header[0] & GRE_SEQUENCE));
		MISC(gre_protocol, load16(header + 2));
		if (header[0] & GRE_KEY)
			MISC(gre_key.key, load32(header + (header[0] & GRE_CHECKSUM ? 8 : 4)));
		break;
	case TUNNEL_GTPU:
		MISC3(gtpu_msg_flags, header[0]);
		MISC3(gtpu_msg_type, header[1]);
		MISC3(gtpu_teid, load32(header + 4));
		break;
	default:
		break;
	}
}

unsigned match_packet(struct match *match, const struct packet *packet)
{
	*match = (struct match){0};
	unsigned headers = (match_layers(match, packet, false) ? HEADER_PORTS : 0) |
			   match_icmp_or_esp(match, packet);

	MISC(bth_dst_qp, packet->destination_qpn);
	if (packet->tunnel) {
		match_tunnel(match, packet->tunnel);
		headers |= HEADER_TUNNEL << packet->tunnel->kind;
	}
	if (packet_inner(packet))
		headers |=
			HEADER_INNER |
			(match_layers(match, packet_inner(packet), true) ? HEADER_INNER_PORTS : 0);
	return headers;
}

/*
 * The NIC holds the kind of a tag in one field, which either bit of a mask selects. So "no C-tag"
 * means no tag at all, as Linux says at its rule for untagged frames (en_fs.c).
 */
void match_widen_mask(struct match *mask)
{
	for (int inner = 0; inner <= 1; inner++) {
		uint8_t *layers = layers_of(mask, inner);
		bool first = GET(fte_match_set_lyr_2_4, layers, cvlan_tag) ||
			     GET(fte_match_set_lyr_2_4, layers, svlan_tag);

		LAYERS(cvlan_tag, first);
		LAYERS(svlan_tag, first);
	}
}

/* Whether a whole fte_match_param selects only fields that match_packet() fills. */
bool match_is_modelled(const uint8_t *mask)
{
	uint8_t rest[BYTES(fte_match_param)];

	memcpy(rest, mask, sizeof(rest));
	for (int inner = 0; inner <= 1; inner++) {
		if (GET(fte_match_set_lyr_2_4, layers_of(rest, inner), ipv4_ihl))
			return false;
		memset(layers_of(rest, inner), 0, BYTES(fte_match_set_lyr_2_4));
	}
	for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++)
		ifc_set(rest, field->offset, field->width, 0);
	return is_zero(rest, sizeof(rest));
}

static bool selects_ports(const uint8_t *layers)
{
	return GET(fte_match_set_lyr_2_4, layers, tcp_sport) ||
	       GET(fte_match_set_lyr_2_4, layers, tcp_dport) ||
	       GET(fte_match_set_lyr_2_4, layers, tcp_flags) ||
	       GET(fte_match_set_lyr_2_4, layers, udp_sport) ||
	       GET(fte_match_set_lyr_2_4, layers, udp_dport);
}

/* ASSUMED: a packet that lacks a header matches no entry that masks one of that header's fields. */
unsigned match_headers_needed(const void *mask)
{
	unsigned headers = (selects_ports(layers_of(mask, false)) ? HEADER_PORTS : 0) |
			   (selects_ports(layers_of(mask, true)) ? HEADER_INNER_PORTS : 0);

	if (!is_zero(layers_of(mask, true), BYTES(fte_match_set_lyr_2_4)))
		headers |= HEADER_INNER;
	for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++)
		if (ifc_get(mask, field->offset, field->width))
			headers |= field->header;
	return headers;
}

unsigned match_headers_parsed(const struct nic *nic)
{
	uint32_t flex = CAP(nic, flex_parser_protocols);
	unsigned headers = HEADER_PORTS | HEADER_ESP |
			   (flex & MLX5_FLEX_PARSER_ICMP_V4_ENABLED ? HEADER_ICMP : 0) |
			   (flex & MLX5_FLEX_PARSER_ICMP_V6_ENABLED ? HEADER_ICMPV6 : 0);

	for (enum tunnel_kind kind = 0; kind < TUNNEL_KINDS; kind++)
		if (tunnel_is_parsed(nic, kind))
			headers |= HEADER_TUNNEL << kind | HEADER_INNER | HEADER_INNER_PORTS;
	return headers;
}
