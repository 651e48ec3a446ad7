/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_flow patterns: Ethernet, a VLAN, IP, and what follows IP. If that is a tunnel, the same
 * layers may follow again. The layers before IP may be left out.
 */
#include <netinet/in.h>

#include "common/ip.h"
#include "common/tunnel.h"
#include "flow/items.h"
#include "flow/tags.h"

enum {
	FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK
};

/* The outer or the inner headers, as far as they have been read. */
struct headers {
	enum place place;
	struct taken value, mask; /* without tags and EtherType */
	struct next_header after_eth, after_vlan;
	bool has_vlan_item;
};

struct reader {
	struct headers outer, inner, *current;
	enum qpmd_tunnel tunnel;
	const struct rte_flow_item *item;
	struct rte_flow_error *error;
};

#define REFUSE_ITEM(reader, format, ...)                                                \
	flow_refuse((reader)->error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ITEM, (reader)->item, \
		    "item %s " format,                                                  \
		    flow_name(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, (reader)->item->type),    \
		    ##__VA_ARGS__)

/* Narrows the match to a protocol, as far as `bits` go. False if the match excludes that one. */
static bool require_protocol(struct headers *headers, uint8_t protocol, uint8_t bits)
{
	struct qpmd_fields *value = &headers->value.fields, *mask = &headers->mask.fields;

	if ((value->protocol ^ protocol) & mask->protocol & bits)
		return false;
	value->protocol = (value->protocol & ~bits) | (protocol & bits);
	mask->protocol |= bits;
	return true;
}

static const char *protocol_field(const struct headers *headers)
{
	return headers->value.fields.ip_version == 4 ? "next_proto_id"
	       : headers->place == AFTER_FRAGMENT    ? "proto or next_header"
						     : "proto";
}

/* The NIC knows only whether a packet is a fragment: "offset 0", or the range of all others. */
static int read_ipv4_fragment(struct reader *reader, struct item *item)
{
	const uint16_t first =
		rte_be_to_cpu_16(item->spec.ipv4.hdr.fragment_offset) & FRAGMENT_BITS;
	const uint16_t last = rte_be_to_cpu_16(item->last.ipv4.hdr.fragment_offset) & FRAGMENT_BITS;

	if (item->mask.ipv4.hdr.fragment_offset == 0)
		return 0;
	if (item->mask.ipv4.hdr.fragment_offset != RTE_BE16(FRAGMENT_BITS) || first > 1 ||
	    last != first * FRAGMENT_BITS)
		return REFUSE_ITEM(reader,
				   "has a fragment_offset that the card cannot match: with the "
				   "mask 0x3fff, give 0, or the range from 1 to 0x3fff");
	item->mask.ipv4.hdr.fragment_offset = 0;
	reader->current->value.fields.fragment = first;
	reader->current->mask.fields.fragment = 1;
	return 0;
}

/* The NIC skips extension headers, and its protocol is the one behind them. */
static int check_upper_layer(struct reader *reader, const char *field, uint8_t spec, uint8_t mask)
{
	static const uint8_t skipped[] = {IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_FRAGMENT,
					  IPPROTO_DSTOPTS};

	for (size_t i = 0; i < RTE_DIM(skipped) && mask != 0; i++)
		if (((spec ^ skipped[i]) & mask) == 0)
			return REFUSE_ITEM(
				reader,
				"has a %s that covers an extension header, which the card "
				"skips: name the upper-layer protocol, or use has_frag_ext",
				field);
	return 0;
}

static int read_fragment_header(struct reader *reader, const struct item *item)
{
	const uint8_t spec = item->spec.ipv6_frag_ext.hdr.next_header,
		      mask = item->mask.ipv6_frag_ext.hdr.next_header;

	if (!require_protocol(reader->current, spec, mask))
		return REFUSE_ITEM(reader, "contradicts the proto of the item before it");
	return check_upper_layer(reader, "next_header", spec, mask);
}

/* Reads the fields that are more than a value and a mask to the NIC. */
static int read_special_fields(struct reader *reader, struct item *item)
{
	const union header *spec = &item->spec, *mask = &item->mask;
	struct headers *headers = reader->current;

	switch (reader->item->type) {
	case RTE_FLOW_ITEM_TYPE_ETH:
		headers->after_eth =
			next_header_read(spec->eth.hdr.ether_type, mask->eth.hdr.ether_type,
					 spec->eth.has_vlan, mask->eth.has_vlan);
		return next_header_is_impossible(&headers->after_eth)
			       ? REFUSE_ITEM(reader, "has a type that contradicts has_vlan: the "
						     "type of a tagged frame is its TPID")
			       : 0;
	case RTE_FLOW_ITEM_TYPE_VLAN:
		headers->after_vlan =
			next_header_read(spec->vlan.hdr.eth_proto, mask->vlan.hdr.eth_proto,
					 spec->vlan.has_more_vlan, mask->vlan.has_more_vlan);
		return next_header_is_impossible(&headers->after_vlan)
			       ? REFUSE_ITEM(reader, "has an inner_type that contradicts "
						     "has_more_vlan: leave one out")
			       : 0;
	case RTE_FLOW_ITEM_TYPE_IPV4:
		return read_ipv4_fragment(reader, item);
	case RTE_FLOW_ITEM_TYPE_IPV6:
		return check_upper_layer(reader, "proto", spec->ipv6.hdr.proto,
					 mask->ipv6.hdr.proto);
	case RTE_FLOW_ITEM_TYPE_IPV6_FRAG_EXT:
		return read_fragment_header(reader, item);
	default:
		return 0;
	}
}

static int read_fields(struct reader *reader, const struct kind *kind)
{
	const struct rte_flow_item *given = reader->item;
	struct headers *headers = reader->current;
	const char *field, *masked;
	struct item item = {0};
	int err;

	if (given->spec == NULL)
		return given->last != NULL ? REFUSE_ITEM(reader, "has a last but no spec") : 0;
	memcpy(&item.spec, given->spec, kind->size);
	memcpy(&item.last, given->last != NULL ? given->last : given->spec, kind->size);
	memcpy(&item.mask, given->mask != NULL ? given->mask : kind->default_mask, kind->size);
	err = read_special_fields(reader, &item);
	if (err != 0)
		return err;
	field = flow_field_with_range(kind->type, &item);
	if (field != NULL)
		return REFUSE_ITEM(reader,
				   "has a range of %s, which the card cannot match: use masks, in "
				   "several rules",
				   field);
	masked = kind->place >= AFTER_L4 ? flow_field_in(kind->type, &item.mask) : NULL;
	kind->take(&item.spec, &headers->value);
	kind->take(&item.mask, &headers->mask);
	field = flow_field_in(kind->type, &item.mask);
	if (field != NULL)
		return REFUSE_ITEM(reader, "masks a field that qpmd cannot match: %s", field);
	if (masked != NULL && headers->value.fields.fragment && headers->mask.fields.fragment)
		return REFUSE_ITEM(
			reader,
			"masks %s, which the card does not read in a fragment: leave it out",
			masked);
	return 0;
}

/*
 * Each of these four adds what an item implies by being there, or names the field that denies it.
 */

static const char *imply_vlan(struct headers *headers)
{
	headers->has_vlan_item = true;
	headers->after_eth.excluded[NEXT_PAYLOAD] = true;
	return next_header_is_impossible(&headers->after_eth) ? "type or has_vlan" : NULL;
}

static const char *imply_ip(struct headers *headers, uint8_t version)
{
	struct next_header *next =
		headers->has_vlan_item ? &headers->after_vlan : &headers->after_eth;

	headers->value.fields.ip_version = version;
	headers->mask.fields.ip_version = UINT8_MAX;
	next->excluded[NEXT_PAYLOAD] |= !next_header_allows(next, ip_ether_type(version));
	if (!next_header_is_impossible(next))
		return NULL;
	return headers->has_vlan_item ? "inner_type" : "type";
}

/* Sets a bit that an earlier item may have masked. */
#define REQUIRE_BIT(headers, member, bit)                                                      \
	({                                                                                     \
		const bool denied = (headers)->mask.member & ~(headers)->value.member & (bit); \
		(headers)->value.member |= (bit);                                              \
		(headers)->mask.member |= (bit);                                               \
		!denied;                                                                       \
	})

static const char *imply(struct headers *headers, const struct kind *kind)
{
	switch (kind->place) {
	case AFTER_VLAN:
		return imply_vlan(headers);
	case AFTER_IP:
		return imply_ip(headers, kind->ip_version);
	case AFTER_FRAGMENT:
		return REQUIRE_BIT(headers, fields.fragment, 1) ? NULL : "has_frag_ext";
	case AFTER_L4:
	case AFTER_TUNNEL:
		return require_protocol(headers, kind->protocol, UINT8_MAX)
			       ? NULL
			       : protocol_field(headers);
	case AFTER_GRE_KEY:
		return REQUIRE_BIT(headers, tunnel.flags, GRE_HAS_KEY) ? NULL : "c_rsvd0_ver";
	default:
		return NULL;
	}
}

/* For the first inner item. IP follows the tunnel directly, unless the tunnel names Ethernet. */
static const char *imply_payload(struct reader *reader, const struct kind *kind)
{
	struct qpmd_tunnel_fields *value = &reader->outer.value.tunnel,
				  *mask = &reader->outer.mask.tunnel;
	const bool gpe = reader->tunnel == QPMD_TUNNEL_VXLAN_GPE;
	const uint16_t ethernet = gpe ? RTE_VXLAN_GPE_TYPE_ETH : RTE_ETHER_TYPE_TEB,
		       ip = !gpe                    ? ip_ether_type(kind->ip_version)
			    : kind->ip_version == 4 ? RTE_VXLAN_GPE_TYPE_IPV4
						    : RTE_VXLAN_GPE_TYPE_IPV6;
	const uint16_t protocol =
		kind->place == AFTER_IP && !((value->protocol ^ ip) & mask->protocol) ? ip
										      : ethernet;

	if (reader->tunnel == QPMD_TUNNEL_IP)
		return require_protocol(&reader->outer,
					kind->ip_version == 4 ? IPPROTO_IPIP : IPPROTO_IPV6,
					UINT8_MAX)
			       ? NULL
			       : protocol_field(&reader->outer);
	if (reader->tunnel == QPMD_TUNNEL_VXLAN || reader->tunnel == QPMD_TUNNEL_GTPU)
		return NULL;
	if ((value->protocol ^ protocol) & mask->protocol)
		return "protocol";
	value->protocol = protocol;
	mask->protocol = UINT16_MAX;
	return NULL;
}

/* Whether the item is the first of the inner headers. */
static bool enters_tunnel(const struct reader *reader, const struct kind *kind)
{
	if (reader->current == &reader->inner || kind->place > AFTER_IP)
		return false;
	if (reader->tunnel == QPMD_TUNNEL_NONE)
		return kind->place == AFTER_IP && reader->outer.place == AFTER_IP;
	return kind->place == AFTER_IP || reader->tunnel != QPMD_TUNNEL_GTPU;
}

static int check_place(struct reader *reader, const struct kind *kind)
{
	const struct headers *headers = reader->current;
	const struct qpmd_fields *value = &headers->value.fields;

	if (headers == &reader->inner && (kind->tunnel != QPMD_TUNNEL_NONE ||
					  (kind->place == AFTER_IP && headers->place == AFTER_IP)))
		return REFUSE_ITEM(reader,
				   "starts a tunnel in a tunnel, and the card parses only one");
	if (kind->place > AFTER_IP && headers->place >= AFTER_IP && kind->ip_version != 0 &&
	    kind->ip_version != value->ip_version)
		return REFUSE_ITEM(reader, "is out of place: it needs IPv%u", kind->ip_version);
	if (kind->earliest >= AFTER_L4 &&
	    (headers->place < kind->earliest || kind->protocol != value->protocol))
		return REFUSE_ITEM(reader, "is out of place: it must follow an item %s",
				   kind->protocol == IPPROTO_UDP ? "UDP" : "GRE");
	if (headers->place < kind->earliest)
		return REFUSE_ITEM(reader, "is out of place: it must follow an item IPV4 or IPV6");
	if (kind->type == RTE_FLOW_ITEM_TYPE_ESP && headers->place == AFTER_L4)
		return REFUSE_ITEM(
			reader,
			"must follow IP directly, since the card does not parse ESP in UDP");
	if (headers->place > kind->latest)
		return REFUSE_ITEM(
			reader, "is out of place: the order is ETH, one VLAN, IPV4 or IPV6, "
				"and one protocol. Only a tunnel can follow UDP, and only IP can "
				"follow GTP");
	return 0;
}

static int read_item(struct reader *reader)
{
	const struct kind *kind = flow_kind_of(reader->item->type);
	const char *field = NULL;
	int err;

	if (kind == NULL)
		return REFUSE_ITEM(reader,
				   "is not supported by qpmd, which has ETH, VLAN, IPV4, IPV6, "
				   "IPV6_FRAG_EXT, TCP, UDP, ICMP, ICMP6, ESP, VXLAN, "
				   "VXLAN_GPE, GENEVE, GRE, GRE_KEY, GTP and GTPU");
	if (enters_tunnel(reader, kind)) {
		if (reader->tunnel == QPMD_TUNNEL_NONE)
			reader->tunnel = QPMD_TUNNEL_IP;
		reader->current = &reader->inner;
		field = imply_payload(reader, kind);
	}
	err = check_place(reader, kind);
	if (err != 0)
		return err;
	if (field == NULL)
		field = imply(reader->current, kind);
	if (field != NULL)
		return REFUSE_ITEM(reader, "contradicts the %s of the item before it", field);
	reader->current->place = kind->place;
	if (kind->tunnel != QPMD_TUNNEL_NONE)
		reader->tunnel = kind->tunnel;
	return read_fields(reader, kind);
}

/* As with net_mlx5, a pattern that names the protocol of IP in IP counts as a tunnel's. */
static enum qpmd_tunnel tunnel_of(const struct qpmd_caps *caps, const struct reader *reader)
{
	const uint8_t protocol = reader->outer.value.fields.protocol;

	return caps->tunnels & 1u << QPMD_TUNNEL_IP &&
			       reader->outer.mask.fields.protocol == UINT8_MAX &&
			       (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6)
		       ? QPMD_TUNNEL_IP
		       : reader->tunnel;
}

static enum layer layer_of(const struct reader *reader)
{
	if (reader->tunnel != QPMD_TUNNEL_NONE || reader->outer.place == AFTER_L4)
		return LAYER_L4;
	return reader->outer.place >= AFTER_IP ? LAYER_L3 : LAYER_L2;
}

static void add_matches(struct pattern *pattern, const struct reader *reader,
			enum qpmd_tunnel tunnel)
{
	const struct headers *outer = &reader->outer, *inner = &reader->inner;
	const struct taggings outer_tags = taggings_allowed(&outer->after_eth, &outer->after_vlan),
			      inner_tags = taggings_allowed(&inner->after_eth, &inner->after_vlan);

	pattern->count = outer_tags.count * inner_tags.count;
	for (unsigned int i = 0; i < pattern->count; i++) {
		struct qpmd_match *match = &pattern->matches[i];

		*match = (struct qpmd_match){
			.value = outer->value.fields,
			.mask = outer->mask.fields,
			.priority = layer_of(reader),
			.tunnel = tunnel,
			.tunnel_value = outer->value.tunnel,
			.tunnel_mask = outer->mask.tunnel,
			.inner_value = inner->value.fields,
			.inner_mask = inner->mask.fields,
		};
		tagging_apply(&outer_tags.each[i / inner_tags.count], &match->value, &match->mask);
		tagging_apply(&inner_tags.each[i % inner_tags.count], &match->inner_value,
			      &match->inner_mask);
		/* An inner header's EtherType is the one behind all its tags. */
		if (match->inner_mask.ether_type == UINT16_MAX)
			match->inner_value.tagged &= ~QPMD_SECOND_TAG_MASK;
	}
}

int flow_read_pattern(const struct qpmd_caps *caps, const struct rte_flow_item *items,
		      struct pattern *pattern, struct rte_flow_error *error)
{
	struct reader reader = {.current = &reader.outer, .item = items, .error = error};

	pattern->count = 0;
	if (items == NULL)
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_ITEM_NUM, NULL,
				   "the rule has no pattern");
	for (; reader.item->type != RTE_FLOW_ITEM_TYPE_END; reader.item++) {
		const int err =
			reader.item->type != RTE_FLOW_ITEM_TYPE_VOID ? read_item(&reader) : 0;

		if (err != 0)
			return err;
	}
	add_matches(pattern, &reader, tunnel_of(caps, &reader));
	return 0;
}
