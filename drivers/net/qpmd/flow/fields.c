/* SPDX-License-Identifier: BSD-3-Clause */
/* The fields of rte_flow's items, so that an error can name one. Padding belongs to none. */
#include "flow/items.h"

#define FIELD(type, item, name)                                                                    \
	{                                                                                          \
		RTE_FLOW_ITEM_TYPE_##type, #name, offsetof(struct rte_flow_item_##item, hdr.name), \
			sizeof(((struct rte_flow_item_##item *)NULL)->hdr.name)                    \
	}
#define FLAGS(type, item, name, ones)                                       \
	{                                                                   \
		RTE_FLOW_ITEM_TYPE_##type, #name, .flags.item.name = (ones) \
	}
#define BYTES(type, name, offset, size)                        \
	{                                                      \
		RTE_FLOW_ITEM_TYPE_##type, #name, offset, size \
	}
#define GTP_FIELDS(type)                                                \
	BYTES(type, v_pt_rsv_flags, 0, 1), BYTES(type, msg_type, 1, 1), \
		BYTES(type, msg_len, 2, 2), BYTES(type, teid, 4, 4)

static const struct field {
	enum rte_flow_item_type type;
	const char *name;
	size_t offset, size; /* of a header's field */
	union header flags;  /* the bits of a bit-field, which has no offset */
} fields[] = {
	FIELD(ETH, eth, dst_addr),
	FIELD(ETH, eth, src_addr),
	FIELD(ETH, eth, ether_type),
	FLAGS(ETH, eth, has_vlan, 1),
	FLAGS(ETH, eth, reserved, RTE_LEN2MASK(31, uint32_t)),

	FIELD(VLAN, vlan, vlan_tci),
	FIELD(VLAN, vlan, eth_proto),
	FLAGS(VLAN, vlan, has_more_vlan, 1),
	FLAGS(VLAN, vlan, reserved, RTE_LEN2MASK(31, uint32_t)),

	FIELD(IPV4, ipv4, version_ihl),
	FIELD(IPV4, ipv4, type_of_service),
	FIELD(IPV4, ipv4, total_length),
	FIELD(IPV4, ipv4, packet_id),
	FIELD(IPV4, ipv4, fragment_offset),
	FIELD(IPV4, ipv4, time_to_live),
	FIELD(IPV4, ipv4, next_proto_id),
	FIELD(IPV4, ipv4, hdr_checksum),
	FIELD(IPV4, ipv4, src_addr),
	FIELD(IPV4, ipv4, dst_addr),

	FIELD(IPV6, ipv6, vtc_flow),
	FIELD(IPV6, ipv6, payload_len),
	FIELD(IPV6, ipv6, proto),
	FIELD(IPV6, ipv6, hop_limits),
	FIELD(IPV6, ipv6, src_addr),
	FIELD(IPV6, ipv6, dst_addr),
	FLAGS(IPV6, ipv6, has_hop_ext, 1),
	FLAGS(IPV6, ipv6, has_route_ext, 1),
	FLAGS(IPV6, ipv6, has_frag_ext, 1),
	FLAGS(IPV6, ipv6, has_auth_ext, 1),
	FLAGS(IPV6, ipv6, has_esp_ext, 1),
	FLAGS(IPV6, ipv6, has_dest_ext, 1),
	FLAGS(IPV6, ipv6, has_mobil_ext, 1),
	FLAGS(IPV6, ipv6, has_hip_ext, 1),
	FLAGS(IPV6, ipv6, has_shim6_ext, 1),
	FLAGS(IPV6, ipv6, reserved, RTE_LEN2MASK(23, uint32_t)),

	FIELD(TCP, tcp, src_port),
	FIELD(TCP, tcp, dst_port),
	FIELD(TCP, tcp, sent_seq),
	FIELD(TCP, tcp, recv_ack),
	FIELD(TCP, tcp, data_off),
	FIELD(TCP, tcp, tcp_flags),
	FIELD(TCP, tcp, rx_win),
	FIELD(TCP, tcp, cksum),
	FIELD(TCP, tcp, tcp_urp),

	FIELD(UDP, udp, src_port),
	FIELD(UDP, udp, dst_port),
	FIELD(UDP, udp, dgram_len),
	FIELD(UDP, udp, dgram_cksum),

	FIELD(IPV6_FRAG_EXT, ipv6_frag_ext, next_header),
	FIELD(IPV6_FRAG_EXT, ipv6_frag_ext, reserved),
	FIELD(IPV6_FRAG_EXT, ipv6_frag_ext, frag_data),
	FIELD(IPV6_FRAG_EXT, ipv6_frag_ext, id),

	FIELD(ICMP, icmp, icmp_type),
	FIELD(ICMP, icmp, icmp_code),
	FIELD(ICMP, icmp, icmp_cksum),
	FIELD(ICMP, icmp, icmp_ident),
	FIELD(ICMP, icmp, icmp_seq_nb),

	BYTES(ICMP6, type, 0, 1),
	BYTES(ICMP6, code, 1, 1),
	BYTES(ICMP6, checksum, 2, 2),

	FIELD(ESP, esp, spi),
	FIELD(ESP, esp, seq),

	BYTES(VXLAN, flags, 0, 1),
	BYTES(VXLAN, rsvd0, 1, 3),
	BYTES(VXLAN, vni, 4, 3),
	BYTES(VXLAN, rsvd1, 7, 1),

	BYTES(VXLAN_GPE, flags, 0, 1),
	BYTES(VXLAN_GPE, rsvd0, 1, 2),
	BYTES(VXLAN_GPE, protocol, 3, 1),
	BYTES(VXLAN_GPE, vni, 4, 3),
	BYTES(VXLAN_GPE, rsvd1, 7, 1),

	BYTES(GENEVE, ver_opt_len_o_c_rsvd0, 0, 2),
	BYTES(GENEVE, protocol, 2, 2),
	BYTES(GENEVE, vni, 4, 3),
	BYTES(GENEVE, rsvd1, 7, 1),

	BYTES(GRE, c_rsvd0_ver, 0, 2),
	BYTES(GRE, protocol, 2, 2),
	BYTES(GRE_KEY, key, 0, 4),

	GTP_FIELDS(GTP),
	GTP_FIELDS(GTPU),
};

static bool has_bits(const struct field *field, const union header *header)
{
	union header own = field->flags;
	uint8_t common = 0;

	memset(own.bytes + field->offset, UINT8_MAX, field->size);
	for (size_t i = 0; i < sizeof(own.bytes); i++)
		common |= own.bytes[i] & header->bytes[i];
	return common != 0;
}

/* The first field that has bits set in both headers. */
static const char *find(enum rte_flow_item_type type, const union header *a, const union header *b)
{
	static const union header nothing;

	if (memcmp(a->bytes, nothing.bytes, sizeof(nothing.bytes)) == 0)
		return NULL;
	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++)
		if (field->type == type && has_bits(field, a) && has_bits(field, b))
			return field->name;
	return NULL;
}

const char *flow_field_in(enum rte_flow_item_type type, const union header *bits)
{
	return find(type, bits, bits);
}

/* A field whose last is zero, or equal to its spec, has no range. */
const char *flow_field_with_range(enum rte_flow_item_type type, const struct item *item)
{
	union header differences;

	for (size_t i = 0; i < sizeof(differences.bytes); i++)
		differences.bytes[i] =
			(item->spec.bytes[i] ^ item->last.bytes[i]) & item->mask.bytes[i];
	return find(type, &differences, &item->last);
}
