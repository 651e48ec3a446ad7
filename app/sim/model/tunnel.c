/* SPDX-License-Identifier: BSD-3-Clause */
#include "tunnel.h"

#include <netinet/udp.h>

enum {
	VXLAN_PORT = 4789,
	VXLAN_GPE_PORT = 4790,
	GENEVE_PORT = 6081,
	GTPU_PORT = 2152,
	UDP_TUNNEL_BYTES = 8, /* each of these four starts with a header of this size */
	WORD = 4,
	GRE_VERSION = 0x07, /* in the second byte */
	SHORT_GENEVE_OPTION_WORDS = 14,
	GTP_VERSION_1 = 0x3, /* with the protocol type, in the top four bits */
	GTP_OPTIONS = 0x07,
	GTP_EXTENSION = 0x04,
	GTP_USER_DATA = 0xff,
	DEFAULT_VXLAN_PORTS = 4
};

bool tunnel_is_parsed(const struct nic *nic, enum tunnel_kind kind)
{
	const bool parsed[TUNNEL_KINDS] = {
		[TUNNEL_VXLAN] = ETH_CAP(nic, tunnel_stateless_vxlan),
		[TUNNEL_VXLAN_GPE] = ETH_CAP(nic, tunnel_stateless_vxlan_gpe),
		[TUNNEL_GENEVE] = ETH_CAP(nic, tunnel_stateless_geneve_rx),
		[TUNNEL_GRE] = ETH_CAP(nic, tunnel_stateless_gre),
		[TUNNEL_GTPU] =
			GET(ethernet_caps_devx, nic->current[CAPS_ETHERNET], tunnel_stateless_gtp),
		[TUNNEL_IP] = ETH_CAP(nic, tunnel_stateless_ip_over_ip),
	};

	return kind < TUNNEL_KINDS && parsed[kind];
}

static enum tunnel_kind kind_of(const struct nic *nic, const struct packet *packet)
{
	if (!packet->ip_version || packet->fragment)
		return TUNNEL_KINDS;
	if (packet->protocol == IPPROTO_GRE)
		return TUNNEL_GRE;
	if (packet->protocol == IPPROTO_IPIP || packet->protocol == IPPROTO_IPV6)
		return TUNNEL_IP;
	if (packet->protocol != IPPROTO_UDP || !packet->has_ports)
		return TUNNEL_KINDS;
	uint16_t port = load16(packet->data + packet->l4 + offsetof(struct udphdr, dest));

	if (port == VXLAN_PORT || object_lookup(nic, KIND_VXLAN_PORT, port))
		return TUNNEL_VXLAN;
	return port == VXLAN_GPE_PORT ? TUNNEL_VXLAN_GPE
	       : port == GENEVE_PORT  ? TUNNEL_GENEVE
	       : port == GTPU_PORT    ? TUNNEL_GTPU
				      : TUNNEL_KINDS;
}

/* A tunnel's header. A size beyond the frame's end means that the parser cannot read it. */
struct extent {
	size_t size;
	uint16_t next; /* an EtherType; ETH_P_TEB for Ethernet */
};

static const struct extent unreadable = {SIZE_MAX, 0};

static struct extent measure_gtp(const uint8_t *header, size_t room)
{
	size_t size = UDP_TUNNEL_BYTES + (header[0] & GTP_OPTIONS ? WORD : 0);

	if (header[0] >> 4 != GTP_VERSION_1)
		return unreadable;
	/* An extension starts with its length, and the byte before it gives its type. */
	while (header[0] & GTP_EXTENSION && size <= room && header[size - 1]) {
		if (size == room || !header[size])
			return unreadable;
		size += (size_t)header[size] * WORD;
	}
	return (struct extent){size, header[1] == GTP_USER_DATA && size < room
					     ? ethertype_of_ip(header + size)
					     : 0};
}

static struct extent measure(const struct nic *nic, enum tunnel_kind kind, uint8_t protocol,
			     const uint8_t *header, size_t room)
{
	static const uint16_t gpe_protocols[] = {0, ETH_P_IP, ETH_P_IPV6, ETH_P_TEB};

	if (kind == TUNNEL_IP)
		return (struct extent){0, protocol == IPPROTO_IPIP ? ETH_P_IP : ETH_P_IPV6};
	if (room < (kind == TUNNEL_GRE ? WORD : UDP_TUNNEL_BYTES))
		return unreadable;
	size_t words = header[0] & GENEVE_OPTION_WORDS;

	switch (kind) {
	case TUNNEL_VXLAN:
		return (struct extent){UDP_TUNNEL_BYTES, ETH_P_TEB};
	case TUNNEL_VXLAN_GPE:
		return (struct extent){UDP_TUNNEL_BYTES, header[3] < G_N_ELEMENTS(gpe_protocols)
								 ? gpe_protocols[header[3]]
								 : 0};
	case TUNNEL_GENEVE:
		return words > SHORT_GENEVE_OPTION_WORDS && !ETH_CAP(nic, max_geneve_opt_len)
			       ? unreadable
			       : (struct extent){UDP_TUNNEL_BYTES + words * WORD,
						 load16(header + 2)};
	case TUNNEL_GRE:
		words = 1 + __builtin_popcount(header[0] & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE));
		return header[1] & GRE_VERSION ? unreadable
					       : (struct extent){words * WORD, load16(header + 2)};
	default:
		return measure_gtp(header, room);
	}
}

void tunnel_parse(const struct nic *nic, struct packet *packet, struct tunnel *tunnel)
{
	enum tunnel_kind kind = kind_of(nic, packet);

	if (kind == TUNNEL_KINDS || !tunnel_is_parsed(nic, kind))
		return;
	const uint8_t *header = packet->data + packet->payload;
	size_t room = packet->size - packet->payload;
	struct extent extent = measure(nic, kind, packet->protocol, header, room);

	if (extent.size > room)
		return;
	*tunnel = (struct tunnel){.kind = kind, .header = header};
	packet->tunnel = tunnel;
	header += extent.size;
	room -= extent.size;
	if (extent.next == ETH_P_TEB && room >= ETH_HLEN)
		packet_parse(&tunnel->inner, FRAMING_ETHERNET, header, room);
	else if (extent.next && room && extent.next == ethertype_of_ip(header))
		packet_parse(&tunnel->inner, FRAMING_IP, header, room);
}

void add_vxlan_port(struct command *cmd)
{
	uint16_t port = GET(add_vxlan_udp_dport_in, cmd->in, vxlan_udp_port);

	REQUIRE_CAP(cmd, true, ETH_CAP, tunnel_stateless_vxlan);
	require(cmd, port && !object_lookup(cmd->nic, KIND_VXLAN_PORT, port), VIOLATION_PARAMETER,
		"UDP port %u cannot be added", port);
	require_at_most(cmd, "the number of VXLAN ports",
			g_hash_table_size(cmd->nic->objects[KIND_VXLAN_PORT]) + 1,
			ETH_CAP(cmd->nic, max_vxlan_udp_ports) ?: DEFAULT_VXLAN_PORTS);
	object_new(cmd, sizeof(struct object));
	cmd->wanted_number = port;
}

void delete_vxlan_port(struct command *cmd)
{
	object_destroy(cmd, object_find(cmd, KIND_VXLAN_PORT,
					GET(delete_vxlan_udp_dport_in, cmd->in, vxlan_udp_port)));
}
