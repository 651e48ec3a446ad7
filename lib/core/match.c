/* SPDX-License-Identifier: BSD-3-Clause */
/* Which matches make sense, and which of those the device can do. */
#include <netinet/in.h>

#include "common/ip.h"
#include "common/tunnel.h"
#include "core/flow.h"

enum {
	TCP_FLAG_BITS = 0x1ff,
	FLOW_LABEL_BITS = 0xfffff,
	VNI_BITS = 0xffffff
};

static_assert(sizeof(struct qpmd_match) == 2 * 80 + 256,
	      "matches are compared as bytes, so have no padding");

static const struct tunnel_type {
	const char *name;
	uint8_t protocol;
	uint16_t port;
	struct qpmd_tunnel_fields fields; /* the bits that a card can match */
	const char *field_names;
} tunnel_types[TUNNEL_TYPES] = {
	[QPMD_TUNNEL_VXLAN] = {"VXLAN", IPPROTO_UDP, UDP_PORT_VXLAN, {VNI_BITS}, "only its VNI"},
	[QPMD_TUNNEL_VXLAN_GPE] = {"VXLAN-GPE",
				   IPPROTO_UDP,
				   UDP_PORT_VXLAN_GPE,
				   {VNI_BITS, UINT8_MAX, VXLAN_GPE_FLAGS},
				   "only its VNI, protocol and flags"},
	[QPMD_TUNNEL_GENEVE] = {"Geneve",
				IPPROTO_UDP,
				UDP_PORT_GENEVE,
				{VNI_BITS, UINT16_MAX, GENEVE_OPTION_LENGTH | GENEVE_OAM},
				"only its VNI, protocol, option length and O bit"},
	[QPMD_TUNNEL_GRE] = {"GRE",
			     IPPROTO_GRE,
			     0,
			     {UINT32_MAX, UINT16_MAX,
			      GRE_HAS_CHECKSUM | GRE_HAS_KEY | GRE_HAS_SEQUENCE},
			     "only its key, protocol, and C, K and S bits"},
	[QPMD_TUNNEL_GTPU] = {"GTP-U",
			      IPPROTO_UDP,
			      UDP_PORT_GTPU,
			      {UINT32_MAX, 0, GTP_OPTION_FLAGS | GTP_MESSAGE_TYPE},
			      "only its TEID, message type, and E, S and PN bits"},
	[QPMD_TUNNEL_IP] = {"IP in IP", .field_names = "only its outer and inner headers"},
};

static bool is_zero(const void *bytes, size_t size)
{
	static const struct qpmd_fields zero;

	return memcmp(bytes, &zero, size) == 0;
}

static void clear_unmasked(void *value, const void *mask, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)value)[i] &= ((const uint8_t *)mask)[i];
}

static bool masks_icmp(const struct qpmd_fields *mask)
{
	return mask->icmp_type != 0 || mask->icmp_code != 0 || mask->icmp_data != 0;
}

static const char *l4_contradiction(const struct qpmd_fields *value, const struct qpmd_fields *mask)
{
	const int protocol = mask->protocol == UINT8_MAX ? value->protocol : -1;

	if ((mask->src_port != 0 || mask->dst_port != 0) && protocol != IPPROTO_TCP &&
	    protocol != IPPROTO_UDP)
		return "a port needs the protocol TCP or UDP";
	if (mask->tcp_flags != 0 && protocol != IPPROTO_TCP)
		return "TCP flags need the protocol TCP";
	if (mask->spi != 0 && protocol != IPPROTO_ESP)
		return "the SPI needs the protocol ESP";
	if (masks_icmp(mask) &&
	    protocol != (value->ip_version == 4 ? IPPROTO_ICMP : IPPROTO_ICMPV6))
		return "ICMP's fields need the protocol ICMP over IPv4, or ICMPv6 over IPv6";
	if (mask->icmp_data != 0 && value->ip_version != 4)
		return "`icmp_data` needs IPv4";
	return NULL;
}

static const char *contradiction(const struct qpmd_fields *value, const struct qpmd_fields *mask)
{
	const uint16_t ip_type = ip_ether_type(value->ip_version);
	const uint8_t first_tag = value->tagged & QPMD_TAG_MASK;

	if (first_tag == QPMD_TAG_MASK || value->tagged & ~(QPMD_TAG_MASK | QPMD_SECOND_TAG_MASK))
		return "`tagged` takes the values of enum qpmd_tags";
	if (first_tag == QPMD_TAG_NONE && (mask->vlan_tci != 0 || value->tagged != 0))
		return "a VLAN's TCI, or a second tag, needs a match on tagged frames";
	if (mask->ip_version == 0 &&
	    (!is_zero(&mask->src_ip, sizeof(mask->src_ip)) ||
	     !is_zero(&mask->dst_ip, sizeof(mask->dst_ip)) || mask->fragment != 0 ||
	     mask->protocol != 0 || mask->tos != 0 || mask->ttl != 0))
		return "an IP field or a tunnel needs the IP version";
	if (mask->ip_version != 0 && value->ip_version != 4 && value->ip_version != 6)
		return "the IP version is 4 or 6";
	if (mask->ip_version != 0 && value->ether_type != (ip_type & mask->ether_type))
		return "the EtherType must agree with the IP version";
	if (mask->flow_label != 0 && value->ip_version != 6)
		return "the flow label needs IPv6";
	return l4_contradiction(value, mask);
}

static int normalise_headers(struct qpmd_fields *value, struct qpmd_fields *mask)
{
	const size_t beyond_v4 = sizeof(union qpmd_ip) - sizeof(rte_be32_t),
		     known = offsetof(struct qpmd_fields, icmp_code) + sizeof(mask->icmp_code);
	const char *problem;

	memset(RTE_PTR_ADD(mask, known), 0, sizeof(*mask) - known);
	mask->tagged = mask->tagged != 0 ? UINT8_MAX : 0;
	mask->fragment &= 1;
	mask->tcp_flags &= TCP_FLAG_BITS;
	mask->flow_label &= FLOW_LABEL_BITS;
	mask->ip_version = mask->ip_version != 0 ? UINT8_MAX : 0;
	if (mask->ip_version != 0 && value->ip_version == 4) {
		memset(&mask->src_ip.v6[sizeof(rte_be32_t)], 0, beyond_v4);
		memset(&mask->dst_ip.v6[sizeof(rte_be32_t)], 0, beyond_v4);
	}
	clear_unmasked(value, mask, sizeof(*value));
	problem = contradiction(value, mask);
	if (problem != NULL)
		return FAIL(EINVAL, "bad match: %s", problem);
	if (mask->ip_version != 0)
		value->ether_type = mask->ether_type = 0;
	return 0;
}

/* For IP in IP, either the outer protocol or the inner version says which it is. */
static uint8_t outer_protocol(const struct qpmd_match *match)
{
	const bool v6 = match->inner_mask.ip_version != 0 ? match->inner_value.ip_version == 6
							  : match->value.protocol == IPPROTO_IPV6;

	if (match->tunnel != QPMD_TUNNEL_IP)
		return tunnel_types[match->tunnel].protocol;
	return v6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
}

/* Adds what a tunnel implies to the outer headers. */
static int imply_tunnel(struct qpmd_match *match)
{
	const struct tunnel_type *type = &tunnel_types[match->tunnel];
	struct qpmd_fields *value = &match->value, *mask = &match->mask;
	const uint8_t protocol = outer_protocol(match);

	if (match->tunnel == QPMD_TUNNEL_IP && match->inner_mask.ip_version == 0 &&
	    mask->protocol != UINT8_MAX)
		return FAIL(EINVAL,
			    "bad match: IP in IP needs the protocol or the inner IP version");
	if ((value->protocol ^ protocol) & mask->protocol)
		return FAIL(EINVAL, "bad match: %s needs the protocol %u", type->name, protocol);
	if (type->port != 0 && (value->dst_port ^ type->port) & mask->dst_port)
		return FAIL(ENOTSUP,
			    "qpmd matches %s only on its standard port: make dst_port %u, or match "
			    "only the UDP port",
			    type->name, type->port);
	value->protocol = protocol;
	mask->protocol = UINT8_MAX;
	if (type->port != 0) {
		value->dst_port = type->port;
		mask->dst_port = UINT16_MAX;
	}
	return 0;
}

static int normalise_tunnel(const struct qpmd_device *device, struct qpmd_match *match)
{
	const struct tunnel_type *type = &tunnel_types[match->tunnel];
	struct qpmd_tunnel_fields *value = &match->tunnel_value, *mask = &match->tunnel_mask;

	if (!(device->caps.flags & QPMD_CAP_DEVX) || !(device->caps.tunnels & 1u << match->tunnel))
		return FAIL(ENOTSUP, "this device cannot match %s: match only the outer headers",
			    type->name);
	if (type->fields.id != 0 && value->id & mask->id & ~type->fields.id)
		return FAIL(EINVAL,
			    "bad match: a VNI has 24 bits: give it in the CPU's byte order");
	/* A mask of all ones is the usual way to ask for a whole field of any width. */
	mask->id &= type->fields.id != 0 ? type->fields.id : UINT32_MAX;
	mask->protocol &= type->fields.protocol != 0 ? type->fields.protocol : UINT16_MAX;
	memset(mask->reserved, 0, sizeof(mask->reserved));
	if (mask->id & ~type->fields.id || mask->protocol & ~type->fields.protocol ||
	    mask->flags & ~type->fields.flags)
		return FAIL(ENOTSUP, "this device cannot match those bits of %s: match %s",
			    type->name, type->field_names);
	if (match->tunnel == QPMD_TUNNEL_GRE && mask->id != 0) {
		if (mask->flags & ~value->flags & GRE_HAS_KEY)
			return FAIL(EINVAL, "bad match: GRE's key needs the K bit");
		value->flags |= GRE_HAS_KEY;
		mask->flags |= GRE_HAS_KEY;
	}
	clear_unmasked(value, mask, sizeof(*value));
	return imply_tunnel(match);
}

static const char *unsupported_header(const struct qpmd_device *device,
				      const struct qpmd_fields *value,
				      const struct qpmd_fields *mask)
{
	const struct nic_limits *limits = nic_limits(device->nic);

	if (mask->ttl != 0 && !limits->match_ttl)
		return "the TTL: leave that out";
	if (mask->fragment != 0 && !limits->match_fragment)
		return "fragments: leave that out";
	if (mask->tcp_flags != 0 && !limits->match_tcp_flags)
		return "TCP flags: leave them out";
	if (value->tagged & QPMD_SECOND_TAG_MASK && !limits->match_second_tag)
		return "what follows a VLAN tag: leave the inner type and has_more_vlan out";
	if ((mask->flow_label != 0 || mask->spi != 0) && !(device->caps.flags & QPMD_CAP_DEVX))
		return "the flow label or the SPI without DevX: leave them out";
	if (masks_icmp(mask) &&
	    !(value->ip_version == 4 ? limits->match_icmp : limits->match_icmpv6))
		return "ICMP's fields: leave them out, or set the firmware's "
		       "FLEX_PARSER_PROFILE_ENABLE to 2";
	return NULL;
}

static const char *unsupported(const struct qpmd_device *device, struct qpmd_match *match)
{
	const char *problem = link_of(device)->check_match(device, match);

	if (problem == NULL)
		problem = unsupported_header(device, &match->value, &match->mask);
	if (problem != NULL || is_zero(&match->inner_mask, sizeof(match->inner_mask)))
		return problem;
	if (!nic_limits(device->nic)->match_inner)
		return "inner headers: leave them out";
	return unsupported_header(device, &match->inner_value, &match->inner_mask);
}

static int check_place(const struct qpmd_device *device, const struct qpmd_match *match)
{
	if (match->priority >= QPMD_FLOW_PRIORITIES)
		return FAIL(EINVAL, "there is no priority %u: choose from 0 to %d", match->priority,
			    QPMD_FLOW_PRIORITIES - 1);
	if (match->group > device->caps.max_group)
		return FAIL(ENOTSUP, "this device has no group %u: choose from 0 to %u",
			    match->group, device->caps.max_group);
	return 0;
}

static bool looks_into_tunnel(const struct qpmd_match *match)
{
	return !is_zero(&match->tunnel_mask, sizeof(match->tunnel_mask)) ||
	       !is_zero(&match->inner_mask, sizeof(match->inner_mask));
}

static int check_tunnel(const struct qpmd_match *match)
{
	if (match->tunnel > QPMD_TUNNEL_IP ||
	    (match->tunnel == QPMD_TUNNEL_NONE && looks_into_tunnel(match)))
		return FAIL(EINVAL, "bad match: the fields of a tunnel, and inner headers, need a "
				    "value of enum qpmd_tunnel");
	if (looks_into_tunnel(match) && match->mask.fragment & match->value.fragment & 1)
		return FAIL(EINVAL, "bad match: a card reads no tunnel in a fragment");
	if (match->inner_mask.spi != 0 || masks_icmp(&match->inner_mask))
		return FAIL(ENOTSUP,
			    "qpmd matches the fields of ICMP and ESP only outside a tunnel: "
			    "match only the inner protocol");
	if (match->inner_value.tagged & match->inner_mask.tagged & QPMD_SECOND_TAG_MASK)
		return FAIL(ENOTSUP, "qpmd matches a second VLAN tag only outside a tunnel: leave "
				     "has_more_vlan out, and give a whole inner_type");
	return 0;
}

int match_normalise(const struct qpmd_device *device, const struct qpmd_match *match,
		    struct qpmd_match *normal)
{
	const char *problem;
	int err = check_place(device, match);

	*normal = (struct qpmd_match){0};
	memcpy(normal, match, offsetof(struct qpmd_match, inner_mask) + sizeof(match->inner_mask));
	if (err == 0)
		err = check_tunnel(match);
	if (err == 0 && match->tunnel != QPMD_TUNNEL_NONE)
		err = normalise_tunnel(device, normal);
	if (err == 0)
		err = normalise_headers(&normal->value, &normal->mask);
	if (err == 0)
		err = normalise_headers(&normal->inner_value, &normal->inner_mask);
	if (err != 0)
		return err;
	/* To the NIC, a bare tunnel is the same match as its UDP port or IP protocol. */
	if (!looks_into_tunnel(normal)) {
		normal->tunnel = QPMD_TUNNEL_NONE;
		normal->tunnel_value = (struct qpmd_tunnel_fields){0};
	}
	problem = unsupported(device, normal);
	return problem != NULL ? FAIL(ENOTSUP, "this device cannot match %s", problem) : 0;
}

int qpmd_check_match(struct qpmd_device *device, const struct qpmd_match *match)
{
	CONTROL_CALL(device);
	struct qpmd_match normal;
	const int err = match_normalise(device, match, &normal);

	return err != 0 ? err : flow_check_room(device, &normal);
}
