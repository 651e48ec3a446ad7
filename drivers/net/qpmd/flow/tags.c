/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/tags.h"

bool next_header_is_impossible(const struct next_header *next)
{
	return next->excluded[NEXT_PAYLOAD] && next->excluded[NEXT_8021Q] &&
	       next->excluded[NEXT_8021AD];
}

static bool is_unrestricted(const struct next_header *next)
{
	return !next->excluded[NEXT_PAYLOAD] && !next->excluded[NEXT_8021Q] &&
	       !next->excluded[NEXT_8021AD] && next->type_mask == 0;
}

bool next_header_allows(const struct next_header *next, uint16_t type)
{
	return ((next->type ^ type) & next->type_mask) == 0;
}

struct next_header next_header_read(rte_be16_t type, rte_be16_t type_mask, bool is_tag,
				    bool is_tag_mask)
{
	struct next_header next = {.type = rte_be_to_cpu_16(type),
				   .type_mask = rte_be_to_cpu_16(type_mask)};
	const bool cvlan = next_header_allows(&next, RTE_ETHER_TYPE_VLAN),
		   svlan = next_header_allows(&next, RTE_ETHER_TYPE_QINQ);

	next.excluded[NEXT_PAYLOAD] =
		(is_tag_mask && is_tag) || (type_mask == UINT16_MAX && (cvlan || svlan));
	next.excluded[NEXT_8021Q] = (is_tag_mask && !is_tag) || !cvlan;
	next.excluded[NEXT_8021AD] = (is_tag_mask && !is_tag) || !svlan;
	return next;
}

/* `payload` gives the EtherType. It is NULL if further tags may come first. */
static void add(struct taggings *taggings, uint8_t tags, const struct next_header *payload)
{
	taggings->each[taggings->count++] =
		payload != NULL
			? (struct tagging){tags, UINT8_MAX, payload->type, payload->type_mask}
			: (struct tagging){tags, UINT8_MAX};
}

static void add_tagged(struct taggings *taggings, uint8_t first, const struct next_header *next)
{
	if (is_unrestricted(next)) {
		add(taggings, first, NULL);
		return;
	}
	if (!next->excluded[NEXT_PAYLOAD])
		add(taggings, first | QPMD_SECOND_TAG_NONE, next);
	if (!next->excluded[NEXT_8021Q])
		add(taggings, first | QPMD_SECOND_TAG_8021Q, NULL);
	if (!next->excluded[NEXT_8021AD])
		add(taggings, first | QPMD_SECOND_TAG_8021AD, NULL);
}

struct taggings taggings_allowed(const struct next_header *after_eth,
				 const struct next_header *after_vlan)
{
	struct taggings taggings = {.count = 0};

	if (is_unrestricted(after_eth))
		return (struct taggings){.count = 1};
	if (!after_eth->excluded[NEXT_PAYLOAD])
		add(&taggings, QPMD_TAG_NONE, after_eth);
	if (!after_eth->excluded[NEXT_8021Q])
		add_tagged(&taggings, QPMD_TAG_8021Q, after_vlan);
	if (!after_eth->excluded[NEXT_8021AD])
		add_tagged(&taggings, QPMD_TAG_8021AD, after_vlan);
	return taggings;
}

void tagging_apply(const struct tagging *tagging, struct qpmd_fields *value,
		   struct qpmd_fields *mask)
{
	value->tagged = tagging->tagged;
	mask->tagged = tagging->tagged_mask;
	value->ether_type = tagging->type;
	mask->ether_type = tagging->type_mask;
}
