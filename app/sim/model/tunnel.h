/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parser's step from a packet's outer headers to its inner ones. It takes only one such step.
 */
#pragma once

#include "device.h"
#include "packet.h"

enum tunnel_kind {
	TUNNEL_VXLAN,
	TUNNEL_VXLAN_GPE,
	TUNNEL_GENEVE,
	TUNNEL_GRE,
	TUNNEL_GTPU,
	TUNNEL_IP,
	TUNNEL_KINDS
};

/* The bits of the tunnels' headers. */
enum {
	GRE_CHECKSUM = 0x80,
	GRE_KEY = 0x20,
	GRE_SEQUENCE = 0x10,
	GENEVE_OPTION_WORDS = 0x3f,
	GENEVE_OAM = 0x80, /* in the second byte */
};

struct tunnel {
	enum tunnel_kind kind;
	const uint8_t *header; /* which is whole */
	struct packet inner;   /* its `data` is NULL unless Ethernet or IP follows */
};

bool tunnel_is_parsed(const struct nic *nic, enum tunnel_kind kind);
/* If the card knows the packet's tunnel, fills `tunnel` and makes the packet point to it. */
void tunnel_parse(const struct nic *nic, struct packet *packet, struct tunnel *tunnel);

static inline const struct packet *packet_inner(const struct packet *packet)
{
	return packet->tunnel && packet->tunnel->inner.data ? &packet->tunnel->inner : NULL;
}
