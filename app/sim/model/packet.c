/* SPDX-License-Identifier: BSD-3-Clause */
#include "packet.h"

#include <glib.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "datagram.h"
#include "ifc.h"

enum {
	ROUTING_SEGMENT_LIST = 4,
	EXTENSION_UNIT = 8
};

static void parse_ipv4(struct packet *packet)
{
	const uint8_t *header = packet->data + packet->l3;
	struct iphdr ip;

	if (packet->size < packet->l3 + sizeof(ip))
		return;
	memcpy(&ip, header, sizeof(ip));
	size_t size = (size_t)ip.ihl * 4;

	if (ip.version != 4 || size < sizeof(ip) || packet->size < packet->l3 + size)
		return;
	packet->ip_version = 4;
	packet->protocol = ip.protocol;
	packet->traffic_class = ip.tos;
	packet->ttl = ip.ttl;
	packet->fragment = ntohs(ip.frag_off) & (IP_MF | IP_OFFMASK);
	packet->options = size > sizeof(ip);
	packet->l4 = packet->l3 + size;
	packet->end = packet->l3 + ntohs(ip.tot_len);
	packet->address_size = sizeof(ip.saddr);
	packet->source = header + offsetof(struct iphdr, saddr);
	packet->destination = packet->final_destination = header + offsetof(struct iphdr, daddr);
}

static void follow_route(struct packet *packet, const uint8_t *header, size_t size)
{
	const struct ip6_rthdr *route = (const void *)header;

	if (!route->ip6r_segleft || size < EXTENSION_UNIT + sizeof(struct in6_addr))
		return;
	packet->final_destination = route->ip6r_type == ROUTING_SEGMENT_LIST
					    ? header + EXTENSION_UNIT
					    : header + size - sizeof(struct in6_addr);
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS;
}

static void skip_extensions(struct packet *packet)
{
	while (!packet->fragment && packet->size >= packet->l4 + EXTENSION_UNIT) {
		const uint8_t *header = packet->data + packet->l4;
		const struct ip6_ext *extension = (const void *)header;
		size_t size = (extension->ip6e_len + 1UL) * EXTENSION_UNIT;

		packet->fragment = packet->protocol == IPPROTO_FRAGMENT;
		if (!packet->fragment &&
		    (!is_extension(packet->protocol) || packet->size < packet->l4 + size))
			return;
		if (packet->protocol == IPPROTO_ROUTING)
			follow_route(packet, header, size);
		packet->options = true;
		packet->protocol = extension->ip6e_nxt;
		packet->l4 += packet->fragment ? sizeof(struct ip6_frag) : size;
	}
}

static void parse_ipv6(struct packet *packet)
{
	const uint8_t *header = packet->data + packet->l3;
	struct ip6_hdr ip;

	if (packet->size < packet->l3 + sizeof(ip))
		return;
	memcpy(&ip, header, sizeof(ip));
	if (ip.ip6_vfc >> 4 != 6)
		return;
	packet->ip_version = 6;
	packet->protocol = ip.ip6_nxt;
	packet->traffic_class = ntohl(ip.ip6_flow) >> 20;
	packet->ttl = ip.ip6_hlim;
	packet->l4 = packet->l3 + sizeof(ip);
	packet->end = packet->l4 + ntohs(ip.ip6_plen);
	packet->address_size = sizeof(ip.ip6_src);
	packet->source = header + offsetof(struct ip6_hdr, ip6_src);
	packet->destination = packet->final_destination =
		header + offsetof(struct ip6_hdr, ip6_dst);
	skip_extensions(packet);
}

static void parse_l4(struct packet *packet)
{
	size_t room = packet->size - packet->l4;
	size_t size = 0;
	struct tcphdr tcp;

	if (packet->protocol == IPPROTO_UDP) {
		size = sizeof(struct udphdr);
	} else if (packet->protocol == IPPROTO_TCP && room >= sizeof(tcp)) {
		memcpy(&tcp, packet->data + packet->l4, sizeof(tcp));
		size = MAX(tcp.doff * 4UL, sizeof(tcp));
	}
	packet->has_ports = size && size <= room;
	packet->payload = packet->l4 + size;
}

static void parse_ethernet(struct packet *packet, const uint8_t *frame, size_t size)
{
	size_t type_at = offsetof(struct ether_header, ether_type);

	packet->ethertype = load16(frame + type_at);
	for (size_t i = 0; i < G_N_ELEMENTS(packet->tags); i++) {
		if ((packet->ethertype != ETH_P_8021Q && packet->ethertype != ETH_P_8021AD) ||
		    size < type_at + sizeof(struct vlan_tag) + ETH_TLEN)
			break;
		packet->tags[i] =
			(struct vlan_tag){packet->ethertype, load16(frame + type_at + ETH_TLEN)};
		type_at += sizeof(struct vlan_tag);
		packet->ethertype = load16(frame + type_at);
	}
	packet->l3 = type_at + ETH_TLEN;
}

uint16_t ethertype_of_ip(const uint8_t *header)
{
	return *header >> 4 == 4 ? ETH_P_IP : *header >> 4 == 6 ? ETH_P_IPV6 : 0;
}

void packet_parse(struct packet *packet, enum framing framing, const uint8_t *frame, size_t size)
{
	*packet = (struct packet){.framing = framing, .data = frame, .size = size};
	if (framing == FRAMING_ETHERNET) {
		parse_ethernet(packet, frame, size);
	} else if (framing == FRAMING_IP) {
		packet->ethertype = ethertype_of_ip(frame);
	} else {
		/* IPoIB's header is the EtherType and two zeros. */
		packet->ethertype = load16(frame);
		packet->l3 = IPOIB_HEADER_BYTES;
	}
	if (packet->ethertype == ETH_P_IP)
		parse_ipv4(packet);
	else if (packet->ethertype == ETH_P_IPV6)
		parse_ipv6(packet);
	if (packet->ip_version && !packet->fragment)
		parse_l4(packet);
}

bool packet_has_l4(const struct packet *packet, uint8_t protocol, size_t size)
{
	return packet->ip_version && !packet->fragment && packet->protocol == protocol &&
	       packet->size >= packet->l4 + size;
}

uint16_t packet_tcp_flags(const struct packet *packet)
{
	/* There are nine: one lies in the byte before. */
	return load16(packet->data + packet->l4 + offsetof(struct tcphdr, th_flags) - 1) & 0x1ff;
}

static uint64_t add_bytes(uint64_t sum, const uint8_t *data, size_t size)
{
	for (; size >= 4; size -= 4, data += 4)
		sum += load32(data);
	for (size_t i = 0; i < size; i++)
		sum += data[i] << (i % 2 ? 0 : 8);
	return sum;
}

/* In one's complement arithmetic, with zero written as 0xffff. */
static uint16_t fold(uint64_t sum)
{
	return sum % 0xffff ? sum % 0xffff : 0xffff;
}

uint16_t internet_sum(const uint8_t *data, size_t size)
{
	return fold(add_bytes(0, data, size));
}

static bool length_ok(const struct packet *packet)
{
	return packet->ip_version && packet->end >= packet->l4 && packet->end <= packet->size;
}

static bool has_l4_checksum(const struct packet *packet)
{
	return packet->has_ports && length_ok(packet) && packet->end >= packet->payload;
}

static uint16_t l3_sum(const struct packet *packet)
{
	return internet_sum(packet->data + packet->l3, packet->l4 - packet->l3);
}

static uint16_t l4_sum(const struct packet *packet)
{
	size_t size = packet->end - packet->l4;
	uint64_t sum = add_bytes(packet->protocol + size, packet->source, packet->address_size);

	sum = add_bytes(sum, packet->final_destination, packet->address_size);
	return fold(add_bytes(sum, packet->data + packet->l4, size));
}

static size_t l4_checksum_at(const struct packet *packet)
{
	return packet->l4 + (packet->protocol == IPPROTO_TCP ? offsetof(struct tcphdr, check)
							     : offsetof(struct udphdr, check));
}

bool packet_l3_ok(const struct packet *packet)
{
	return length_ok(packet) && (packet->ip_version == 6 || l3_sum(packet) == 0xffff);
}

bool packet_l4_ok(const struct packet *packet)
{
	if (!has_l4_checksum(packet))
		return false;
	if (packet->protocol == IPPROTO_UDP && !load16(packet->data + l4_checksum_at(packet)))
		return packet->ip_version == 4 || packet->tunnel;
	return l4_sum(packet) == 0xffff;
}

/* Linux adds VLAN tags and padding by itself, so they are left out. */
uint16_t packet_raw_checksum(const struct packet *packet)
{
	size_t end = length_ok(packet) ? packet->end : packet->size;

	return internet_sum(packet->data + packet->l3, end - packet->l3);
}

/* Whatever the checksum fields held is ignored: the NIC needs no pseudo-header sum. */
void frame_fill_checksums(enum framing framing, uint8_t *frame, size_t size, bool l3, bool l4)
{
	struct packet packet;

	packet_parse(&packet, framing, frame, size);
	if (l3 && packet.ip_version == 4) {
		uint8_t *field = frame + packet.l3 + offsetof(struct iphdr, check);

		store16(field, 0);
		store16(field, ~l3_sum(&packet));
	}
	if (l4 && has_l4_checksum(&packet)) {
		uint8_t *field = frame + l4_checksum_at(&packet);

		store16(field, 0);
		uint16_t checksum = ~l4_sum(&packet);

		store16(field, !checksum && packet.protocol == IPPROTO_UDP ? 0xffff : checksum);
	}
}

uint32_t frame_fcs(const uint8_t *frame, size_t size)
{
	const uint32_t polynomial = 0xedb88320;
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < size; i++) {
		crc ^= frame[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
	}
	return ~crc;
}
