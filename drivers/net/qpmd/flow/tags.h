/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rte_flow gives a header's type in wire order: it is either a tag's TPID or the payload's
 * EtherType. The NIC instead matches the kind of each tag, and the EtherType behind all of them.
 */
#ifndef NET_QPMD_FLOW_TAGS_H
#define NET_QPMD_FLOW_TAGS_H

#include "flow/parse.h"

enum next_kind {
	NEXT_PAYLOAD,
	NEXT_8021Q,
	NEXT_8021AD,
	NEXT_KINDS
};

/* What may follow the Ethernet header, or the first tag. All zero allows anything. */
struct next_header {
	bool excluded[NEXT_KINDS];
	uint16_t type, type_mask; /* of the payload, if that comes next */
};

struct next_header next_header_read(rte_be16_t type, rte_be16_t type_mask, bool is_tag,
				    bool is_tag_mask);
bool next_header_is_impossible(const struct next_header *next);
bool next_header_allows(const struct next_header *next, uint16_t type);

/* One combination of tags and EtherType, in the terms of struct qpmd_fields. */
struct tagging {
	uint8_t tagged, tagged_mask;
	uint16_t type, type_mask;
};

struct taggings {
	struct tagging each[MAX_TAGGINGS];
	unsigned int count;
};

struct taggings taggings_allowed(const struct next_header *after_eth,
				 const struct next_header *after_vlan);
void tagging_apply(const struct tagging *tagging, struct qpmd_fields *value,
		   struct qpmd_fields *mask);

#endif
