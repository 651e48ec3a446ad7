/* SPDX-License-Identifier: BSD-3-Clause */
/* The NIC's parser and checksum engine. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct vlan_tag {
	uint16_t type, tci; /* type is zero where there is no tag */
};

enum framing {
	FRAMING_ETHERNET,
	FRAMING_IPOIB,
	FRAMING_IP /* no link header, as in some tunnels */
};

struct packet {
	enum framing framing;
	uint32_t destination_qpn; /* of the datagram that an IPoIB packet came in */
	const uint8_t *data;
	size_t size;
	struct vlan_tag tags[2];
	uint16_t ethertype; /* the one after the tags */
	uint8_t ip_version; /* zero unless there is a whole IP header */
	uint8_t protocol;   /* the one after IPv6 extension headers */
	uint8_t traffic_class, ttl;
	bool fragment, options;
	bool has_ports; /* a whole TCP or UDP header, outside any fragment */
	size_t l3, l4, payload;
	size_t end; /* by the IP header's length, which may be wrong */
	size_t address_size;
	const uint8_t *source, *destination;
	const uint8_t *final_destination; /* differs under an IPv6 routing header */
	const struct tunnel *tunnel;      /* NULL until tunnel_parse() has found one */
};

/* The frame has its link header at least. */
void packet_parse(struct packet *packet, enum framing framing, const uint8_t *frame, size_t size);
/* By the version in an IP header's first byte; zero if that is unknown. */
uint16_t ethertype_of_ip(const uint8_t *header);
/* Whether so many bytes of this protocol's header follow IP, outside any fragment. */
bool packet_has_l4(const struct packet *packet, uint8_t protocol, size_t size);
uint16_t packet_tcp_flags(const struct packet *packet);
bool packet_l3_ok(const struct packet *packet);
bool packet_l4_ok(const struct packet *packet);
uint16_t internet_sum(const uint8_t *data, size_t size);
/* The one's complement sum of the IP packet, for the stack to check by itself. */
uint16_t packet_raw_checksum(const struct packet *packet);
void frame_fill_checksums(enum framing framing, uint8_t *frame, size_t size, bool l3, bool l4);
uint32_t frame_fcs(const uint8_t *frame, size_t size);
