/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random rules and frames, against the software matcher of reference.c. */
#include <stdlib.h>

#include "random_frame.h"
#include "reference.h"
#include "rules.h"

enum {
	FRAMES = 48,
	RULES = 4,
	MAX_ITEMS = 12,
	MAX_NAMES = 96,
	FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK,
	GROUP = 3
};

union item {
	uint8_t bytes[sizeof(struct rte_flow_item_ipv6)];
	struct rte_flow_item_eth eth;
	struct rte_flow_item_vlan vlan;
	struct rte_flow_item_ipv4 ipv4;
	struct rte_flow_item_ipv6 ipv6;
};

struct rule {
	struct rte_flow_item pattern[MAX_ITEMS + 1];
	struct parts {
		union item spec, last, mask;
	} parts[MAX_ITEMS];
	unsigned int item_count;
	/* What an error may call the fields that the rule masks. */
	const char *names[MAX_NAMES], *refusable[MAX_NAMES];
	unsigned int name_count, refusable_count;
	bool fragments; /* it asks for them alone, in the headers that are being added */
	bool inner;
	uint32_t priority;
	struct rte_flow *flow;
};

enum support {
	ALWAYS,
	SOMETIMES, /* it depends on the card, on the mask, or on other fields */
	NEVER
};

#define FIELD(type, header, member, name, support)                                            \
	{                                                                                     \
		RTE_FLOW_ITEM_TYPE_##type, name, offsetof(struct rte_##header##_hdr, member), \
			sizeof(((struct rte_##header##_hdr *)NULL)->member), support          \
	}
#define BYTES(type, name, offset, size, support)                       \
	{                                                              \
		RTE_FLOW_ITEM_TYPE_##type, name, offset, size, support \
	}

static const struct field {
	enum rte_flow_item_type type;
	const char *name;
	size_t offset, size;
	enum support support;
} fields[] = {
	FIELD(ETH, ether, dst_addr, "dst_addr", ALWAYS),
	FIELD(ETH, ether, src_addr, "src_addr", ALWAYS),
	FIELD(ETH, ether, ether_type, "type", ALWAYS),
	FIELD(VLAN, vlan, vlan_tci, "vlan_tci", ALWAYS),
	FIELD(VLAN, vlan, eth_proto, "inner_type", ALWAYS),
	FIELD(IPV4, ipv4, version_ihl, "version_ihl", NEVER),
	FIELD(IPV4, ipv4, type_of_service, "type_of_service", ALWAYS),
	FIELD(IPV4, ipv4, packet_id, "packet_id", NEVER),
	FIELD(IPV4, ipv4, fragment_offset, "fragment_offset", NEVER),
	FIELD(IPV4, ipv4, time_to_live, "TTL", SOMETIMES),
	FIELD(IPV4, ipv4, next_proto_id, "next_proto_id", ALWAYS),
	FIELD(IPV4, ipv4, src_addr, "src_addr", ALWAYS),
	FIELD(IPV4, ipv4, dst_addr, "dst_addr", ALWAYS),
	FIELD(IPV6, ipv6, vtc_flow, "vtc_flow", NEVER),
	FIELD(IPV6, ipv6, payload_len, "payload_len", NEVER),
	FIELD(IPV6, ipv6, proto, "proto", SOMETIMES),
	FIELD(IPV6, ipv6, hop_limits, "TTL", SOMETIMES),
	FIELD(IPV6, ipv6, src_addr, "src_addr", ALWAYS),
	FIELD(IPV6, ipv6, dst_addr, "dst_addr", ALWAYS),
	FIELD(TCP, tcp, src_port, "src_port", ALWAYS),
	FIELD(TCP, tcp, dst_port, "dst_port", ALWAYS),
	FIELD(TCP, tcp, tcp_flags, "tcp_flags", ALWAYS),
	FIELD(TCP, tcp, rx_win, "rx_win", NEVER),
	FIELD(UDP, udp, src_port, "src_port", ALWAYS),
	FIELD(UDP, udp, dst_port, "dst_port", ALWAYS),
	FIELD(UDP, udp, dgram_len, "dgram_len", NEVER),
	BYTES(IPV6_FRAG_EXT, "next_header", 0, 1, SOMETIMES),
	BYTES(IPV6_FRAG_EXT, "frag_data", 2, 2, NEVER),
	BYTES(ICMP, "icmp_type", 0, 1, ALWAYS),
	BYTES(ICMP, "icmp_code", 1, 1, ALWAYS),
	BYTES(ICMP, "icmp_cksum", 2, 2, NEVER),
	BYTES(ICMP, "icmp_ident", 4, 2, ALWAYS),
	BYTES(ICMP6, "type", 0, 1, ALWAYS),
	BYTES(ICMP6, "code", 1, 1, ALWAYS),
	BYTES(ESP, "spi", 0, 4, ALWAYS),
	BYTES(ESP, "seq", 4, 4, NEVER),
	BYTES(VXLAN, "bits of VXLAN", 0, 1, NEVER),
	BYTES(VXLAN, "vni", 4, 3, ALWAYS),
	BYTES(VXLAN_GPE, "flags", 0, 1, ALWAYS),
	BYTES(VXLAN_GPE, "protocol", 3, 1, ALWAYS),
	BYTES(VXLAN_GPE, "vni", 4, 3, ALWAYS),
	BYTES(GENEVE, "protocol", 2, 2, ALWAYS),
	BYTES(GENEVE, "vni", 4, 3, ALWAYS),
	BYTES(GRE, "protocol", 2, 2, ALWAYS),
	BYTES(GRE_KEY, "key", 0, 4, ALWAYS),
	BYTES(GTP, "msg_type", 1, 1, ALWAYS),
	BYTES(GTP, "msg_len", 2, 2, NEVER),
	BYTES(GTP, "teid", 4, 4, ALWAYS),
};

static uint8_t frames[FRAMES][FRAME_SIZE];

static void note(struct rule *rule, const char *name, bool refusable)
{
	rule->names[rule->name_count++] = name;
	if (refusable)
		rule->refusable[rule->refusable_count++] = name;
}

/* All of a field, a prefix of it, or any of its bits. */
static void write_mask(uint8_t *mask, size_t size)
{
	const size_t prefix = one_in(2) ? size * CHAR_BIT : 1 + rte_rand_max(size * CHAR_BIT);
	const bool scattered = one_in(6);

	for (size_t bit = 0; bit < prefix; bit++)
		if (!scattered || one_in(4))
			mask[bit / CHAR_BIT] |= 0x80 >> bit % CHAR_BIT;
}

/* Adds an item whose spec is `header`, with a mask on some of its fields. */
static struct parts *add_item(struct rule *rule, enum rte_flow_item_type type, const void *header,
			      size_t size)
{
	struct parts *parts = &rule->parts[rule->item_count];

	rule->pattern[rule->item_count++] =
		(struct rte_flow_item){type, &parts->spec, &parts->last, &parts->mask};
	if (header != NULL)
		memcpy(&parts->spec, header, size);
	for (const struct field *field = fields; field < fields + RTE_DIM(fields); field++)
		if (field->type == type && one_in(field->support == NEVER ? 30 : 4)) {
			write_mask(parts->mask.bytes + field->offset, field->size);
			note(rule, field->name, field->support != ALWAYS || rule->fragments);
		}
	return parts;
}

static void add_ipv4(struct rule *rule, const struct layers *from)
{
	struct parts *parts =
		add_item(rule, RTE_FLOW_ITEM_TYPE_IPV4, from->ip, sizeof(struct rte_ipv4_hdr));

	if (!one_in(4))
		return;
	rule->fragments = from->fragment;
	parts->spec.ipv4.hdr.fragment_offset = rte_cpu_to_be_16(from->fragment);
	parts->last.ipv4.hdr.fragment_offset = from->fragment ? RTE_BE16(FRAGMENT_BITS) : 0;
	parts->mask.ipv4.hdr.fragment_offset = RTE_BE16(FRAGMENT_BITS);
}

static void add_ipv6(struct rule *rule, const struct layers *from)
{
	struct parts *parts =
		add_item(rule, RTE_FLOW_ITEM_TYPE_IPV6, from->ip, sizeof(struct rte_ipv6_hdr));

	if (!one_in(4))
		parts->spec.ipv6.hdr.proto = from->protocol;
	if (one_in(4))
		parts->mask.ipv6.hdr.vtc_flow |= RTE_BE32(RTE_IPV6_HDR_TC_MASK);
	if (one_in(4))
		parts->mask.ipv6.hdr.vtc_flow |= RTE_BE32(RTE_IPV6_HDR_FL_MASK);
	parts->spec.ipv6.has_frag_ext = from->fragment;
	parts->mask.ipv6.has_frag_ext = one_in(4);
	rule->fragments = from->fragment && parts->mask.ipv6.has_frag_ext;
	if (!from->fragment || !one_in(3))
		return;
	rule->fragments = true;
	add_item(rule, RTE_FLOW_ITEM_TYPE_IPV6_FRAG_EXT, &from->protocol, sizeof(from->protocol));
}

/* Now and then a rule goes on from another frame, and may so contradict itself. */
static void maybe_switch(struct layers *from)
{
	if (one_in(8))
		*from = reference_parse(frames[rte_rand_max(FRAMES)]);
}

static void add_link_layer(struct rule *rule, struct layers *layers)
{
	struct layers from = *layers;
	struct parts *parts;

	if (rule->inner || !one_in(6)) {
		parts = add_item(rule, RTE_FLOW_ITEM_TYPE_ETH, from.eth,
				 sizeof(struct rte_ether_hdr));
		maybe_switch(&from);
		parts->spec.eth.has_vlan = from.tags > 0;
		parts->mask.eth.has_vlan = one_in(4);
		if (parts->mask.eth.has_vlan)
			note(rule, "has_vlan", false);
		maybe_switch(&from);
	}
	if (from.tags > 0 && !one_in(3)) {
		parts = add_item(rule, RTE_FLOW_ITEM_TYPE_VLAN, from.vlan,
				 sizeof(struct rte_vlan_hdr));
		if (rule->inner && (from.tags > 1 || parts->mask.vlan.hdr.eth_proto != UINT16_MAX))
			parts->mask.vlan.hdr.eth_proto = 0;
		maybe_switch(&from);
		parts->spec.vlan.has_more_vlan = from.tags > 1;
		parts->mask.vlan.has_more_vlan = !rule->inner && one_in(4);
	}
	*layers = from;
}

static void add_l4(struct rule *rule, const struct layers *from)
{
	const uint8_t icmp = from->ip_version == 4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	if (from->protocol == IPPROTO_TCP)
		add_item(rule, RTE_FLOW_ITEM_TYPE_TCP, from->l4, sizeof(struct rte_tcp_hdr));
	if (from->protocol == IPPROTO_UDP)
		add_item(rule, RTE_FLOW_ITEM_TYPE_UDP, from->l4, sizeof(struct rte_udp_hdr));
	if (from->protocol == icmp || from->protocol == IPPROTO_ESP) {
		add_item(rule,
			 from->protocol == IPPROTO_ESP ? RTE_FLOW_ITEM_TYPE_ESP
			 : icmp == IPPROTO_ICMP        ? RTE_FLOW_ITEM_TYPE_ICMP
						       : RTE_FLOW_ITEM_TYPE_ICMP6,
			 from->l4, 8);
		note(rule, rule->inner ? "ICMP and ESP only outside" : "cannot match ICMP's fields",
		     true);
	}
}

/* Adds the items of the outer or the inner headers. Returns whether it has reached their end. */
static bool add_headers(struct rule *rule, struct layers *from)
{
	const bool must_have_ip = from->eth == NULL;
	struct layers other;

	rule->fragments = false;
	if (!must_have_ip)
		add_link_layer(rule, from);
	if (from->ip == NULL || (!must_have_ip && one_in(5)))
		return false;
	(from->ip_version == 4 ? add_ipv4 : add_ipv6)(rule, from);
	other = *from;
	maybe_switch(&other);
	if (other.ip_version == from->ip_version && !rule->fragments)
		*from = other;
	if (one_in(from->tunnel != RTE_FLOW_ITEM_TYPE_END ? 8 : 3))
		return false;
	add_l4(rule, from);
	return true;
}

static void add_tunnel(struct rule *rule, const struct layers *from)
{
	const bool gre = from->tunnel == RTE_FLOW_ITEM_TYPE_GRE;
	struct parts *parts = add_item(rule, from->tunnel, from->tunnel_header, gre ? 4 : 8);

	if (from->tunnel == RTE_FLOW_ITEM_TYPE_GENEVE && one_in(3))
		memcpy(parts->mask.bytes, (uint8_t[]){0x3f, 0x80}, 2);
	if ((gre || from->tunnel == RTE_FLOW_ITEM_TYPE_GTP) && one_in(3))
		parts->mask.bytes[0] = gre ? 0xb0 : 0x07;
	if (from->gre_key != NULL && one_in(2))
		add_item(rule, RTE_FLOW_ITEM_TYPE_GRE_KEY, from->gre_key, sizeof(rte_be32_t));
}

static void make_rule(struct rule *rule)
{
	static const char *const tunnels_of_some_cards[] = {"match Geneve", "match VXLAN-GPE",
							    "match GTP-U", "match IP in IP"};
	struct layers from = reference_parse(frames[rte_rand_max(FRAMES)]);

	memset(rule, 0, sizeof(*rule));
	if (!add_headers(rule, &from) || (from.inner_eth == NULL && from.inner_ip == NULL))
		return;
	for (size_t i = 0; i < RTE_DIM(tunnels_of_some_cards); i++)
		note(rule, tunnels_of_some_cards[i], true);
	if (from.tunnel != RTE_FLOW_ITEM_TYPE_END)
		add_tunnel(rule, &from);
	from = reference_inner(&from);
	rule->inner = true;
	if (!one_in(3))
		add_headers(rule, &from);
}

static bool names_one_of(const char *message, const char *const *names, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (strstr(message, names[i]) != NULL)
			return true;
	return false;
}

/* A rule may be refused for a field that qpmd lacks, or because no frame could match it. */
static void check_refusal(const struct rule *rule, const char *message)
{
	if (!names_one_of(message, rule->names, rule->name_count))
		fail_msg("\"%s\" names no field of the rule", message);
	if (names_one_of(message, rule->refusable, rule->refusable_count))
		return;
	for (size_t i = 0; i < FRAMES; i++)
		if (reference_matches(rule->pattern, frames[i]))
			fail_msg("a rule that matches frame %zu is refused: %s", i, message);
}

static void create(struct rule *rule, uint32_t group, uint16_t queue)
{
	const struct rte_flow_attr attr = {
		.group = group, .priority = rule->priority, .ingress = 1};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){queue}},
		{RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow_error error;
	const int verdict = rte_flow_validate(PORT, &attr, rule->pattern, actions, &error);

	rule->flow = rte_flow_create(PORT, &attr, rule->pattern, actions, &error);
	assert_int_equal(verdict, rule->flow != NULL ? 0 : -rte_errno);
	if (rule->flow == NULL)
		check_refusal(rule, error.message);
}

/* Rule i leads to queue i + 1. Of equal priorities, which only duplicates have, the oldest wins. */
static uint16_t expected_queue(const struct rule *rules, const uint8_t *frame)
{
	uint16_t queue = 0;

	for (unsigned int i = 0; i < RULES; i++)
		if (rules[i].flow != NULL && reference_matches(rules[i].pattern, frame) &&
		    (queue == 0 || rules[i].priority < rules[queue - 1].priority))
			queue = i + 1;
	return queue;
}

/* Returns how many frames met a rule. */
static unsigned int check_frames(const struct rule *rules, uint64_t seed)
{
	struct rte_mbuf *packets[FRAMES];
	const struct arrival *arrivals;
	unsigned int hits = 0;

	assert_ok(rte_pktmbuf_alloc_bulk(pool, packets, FRAMES));
	for (size_t i = 0; i < FRAMES; i++)
		memcpy(rte_pktmbuf_append(packets[i], FRAME_SIZE), frames[i], FRAME_SIZE);
	port_send(packets, FRAMES);
	arrivals = port_receive(FRAMES);
	for (size_t i = 0; i < FRAMES; i++) {
		const uint16_t expected = expected_queue(rules, frames[i]);

		assert_int_equal(frame_serial(arrivals[i].packet), i);
		if (arrivals[i].queue != expected)
			fail_msg("seed %" PRIu64 ": frame %zu came to queue %u, not %u", seed, i,
				 arrivals[i].queue, expected);
		hits += expected != 0;
	}
	return hits;
}

static unsigned int try_seed(uint64_t seed)
{
	static struct rule rules[RULES];
	const uint32_t group = seed % 3 == 2 ? GROUP : 0;
	unsigned int hits;
	uint32_t shuffle;

	rte_srand(seed);
	for (uint32_t i = 0; i < FRAMES; i++)
		random_frame(frames[i], i);
	if (group != 0) {
		rule(0, PATTERN(ITEM(ETH)),
		     ACTIONS(ACTION(JUMP, &(struct rte_flow_action_jump){group})));
		rule_with((struct rte_flow_attr){group, RULES, .ingress = 1}, PATTERN(ITEM(ETH)),
			  ACTIONS(QUEUE(0)));
	}
	shuffle = rte_rand_max(RULES);
	for (unsigned int i = 0; i < RULES; i++) {
		if (i != 0 && one_in(4)) {
			rules[i] = rules[rte_rand_max(i)];
		} else {
			make_rule(&rules[i]);
			rules[i].priority = i ^ shuffle;
		}
		create(&rules[i], group, i + 1);
	}
	hits = check_frames(rules, seed);
	assert_ok(rte_flow_destroy(PORT, rules[0].flow, NULL));
	rules[0].flow = NULL;
	check_frames(rules, seed);
	assert_ok(rte_flow_flush(PORT, NULL));
	return hits;
}

TEST(flow_random_rules_match_what_the_guide_says)
{
	/* Each rule takes a guest hundreds of times as long. */
	const uint64_t seeds = getenv("SYSFS_PATH") != NULL ? check_count(1000, 20000) : 25;
	uint64_t hits = 0;

	port_need_flows();
	port_start((struct setup){.queues = RULES + 1});
	assert_ok(rte_eth_promiscuous_enable(PORT));
	for (uint64_t seed = 0; seed < seeds; seed++)
		hits += try_seed(seed);
	assert_in_range(hits, seeds * FRAMES / 10, seeds * FRAMES * 9 / 10);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(flow_random_rules_match_what_the_guide_says),
};
const struct suite random_flow_suite = {tests, RTE_DIM(tests)};
