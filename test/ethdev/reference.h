/* SPDX-License-Identifier: BSD-3-Clause */
/* A plain software matcher, written from rte_flow's guide. It shares nothing with the driver. */
#ifndef QPMD_TEST_REFERENCE_H
#define QPMD_TEST_REFERENCE_H

#include <rte_flow.h>

/* The headers of a well-formed frame. A pointer is NULL if the frame has no such header. */
struct layers {
	const uint8_t *eth, *vlan, *ip, *l4; /* `vlan` is the TCI of the first tag */
	unsigned int tags, ip_version;
	bool fragment;
	uint8_t protocol;               /* behind any extension headers */
	enum rte_flow_item_type tunnel; /* the item for `tunnel_header`; END if there is none */
	const uint8_t *tunnel_header, *gre_key;
	const uint8_t *inner_eth, *inner_ip; /* at most one: what the tunnel carries directly */
};

struct layers reference_parse(const uint8_t *frame);
/* All zero if the frame carries nothing. */
struct layers reference_inner(const struct layers *outer);
/* Each item must have a spec, a last and a mask, or none of them. */
bool reference_matches(const struct rte_flow_item *pattern, const uint8_t *frame);

#endif
