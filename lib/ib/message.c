/* SPDX-License-Identifier: BSD-3-Clause */
#include "ib/message.h"

#include <net/if_arp.h>
#include <netinet/icmp6.h>

#include <rte_ip.h>

enum {
	OPTION_UNIT = 8,
	ND_HOP_LIMIT = 255
};

struct nd_packet {
	struct rte_ipv6_hdr ip;
	struct nd_neighbor_advert nd; /* a solicitation is laid out alike */
};

struct ip_address solicited_node(const struct ip_address *ip)
{
	return (struct ip_address){
		{0xff, 0x02, [11] = 0x01, 0xff, ip->bytes[13], ip->bytes[14], ip->bytes[15]}, 6};
}

struct link_peer link_peer_read(const uint8_t bytes[LINK_ADDRESS_SIZE])
{
	struct link_peer peer = {bytes[1] << 16 | bytes[2] << 8 | bytes[3]};

	memcpy(&peer.gid, bytes + 4, sizeof(peer.gid));
	return peer;
}

/* Its flags are zero: no connected mode. */
void link_peer_write(const struct link_peer *peer, uint8_t bytes[LINK_ADDRESS_SIZE])
{
	const rte_be32_t qpn = rte_cpu_to_be_32(peer->qpn);

	memcpy(bytes, &qpn, sizeof(qpn));
	memcpy(bytes + sizeof(qpn), &peer->gid, sizeof(peer->gid));
}

static struct arphdr arp_header(size_t link_size, bool answer)
{
	return (struct arphdr){
		rte_cpu_to_be_16(link_size == LINK_ADDRESS_SIZE ? ARPHRD_INFINIBAND : ARPHRD_ETHER),
		RTE_BE16(RTE_ETHER_TYPE_IPV4), link_size, ip_size(4),
		rte_cpu_to_be_16(answer ? ARPOP_REPLY : ARPOP_REQUEST)};
}

static enum reading read_arp(const uint8_t *bytes, size_t size, size_t link_size,
			     struct message *message)
{
	const struct arphdr request = arp_header(link_size, false),
			    reply = arp_header(link_size, true);
	const uint8_t *sender = bytes + sizeof(request), *target = sender + link_size + ip_size(4);

	if (size < sizeof(request) + 2 * (link_size + ip_size(4)))
		return READ_MALFORMED;
	*message = (struct message){memcmp(bytes, &reply, sizeof(reply)) == 0, true,
				    ip_address(4, sender + link_size),
				    ip_address(4, target + link_size)};
	memcpy(message->link, sender, link_size);
	return message->answer || memcmp(bytes, &request, sizeof(request)) == 0 ? READ_MESSAGE
										: READ_MALFORMED;
}

static size_t write_arp(const struct message *message, size_t link_size, uint8_t *bytes)
{
	const struct arphdr header = arp_header(link_size, message->answer);
	uint8_t *end = mempcpy(bytes, &header, sizeof(header));

	end = mempcpy(mempcpy(end, message->link, link_size), message->sender.bytes, ip_size(4));
	end = mempcpy(mempcpy(end, message->target_link, link_size), message->target.bytes,
		      ip_size(4));
	return end - bytes;
}

/* The address comes last in its option; InfiniBand's has two bytes of padding before it. */
static size_t option_size(size_t link_size)
{
	return RTE_ALIGN_CEIL(sizeof(struct nd_opt_hdr) + link_size, OPTION_UNIT);
}

static enum reading read_options(const uint8_t *option, const uint8_t *end, size_t link_size,
				 struct message *message)
{
	const uint8_t wanted = message->answer ? ND_OPT_TARGET_LINKADDR : ND_OPT_SOURCE_LINKADDR;

	for (size_t size; option < end; option += size) {
		size = end - option >= OPTION_UNIT ? option[1] * OPTION_UNIT : 0;
		if (size == 0 || size > (size_t)(end - option) ||
		    (option[0] == wanted && size != option_size(link_size)))
			return READ_MALFORMED;
		if (option[0] == wanted) {
			memcpy(message->link, option + size - link_size, link_size);
			message->has_link = true;
		}
	}
	return READ_MESSAGE;
}

static enum reading read_nd(const uint8_t *bytes, size_t size, size_t link_size,
			    struct message *message)
{
	struct nd_packet packet;
	struct ip_address subject;
	size_t whole;

	memset(&packet, 0, sizeof(packet));
	memcpy(&packet, bytes, RTE_MIN(size, sizeof(packet)));
	if (packet.ip.proto != IPPROTO_ICMPV6 || (packet.nd.nd_na_type != ND_NEIGHBOR_SOLICIT &&
						  packet.nd.nd_na_type != ND_NEIGHBOR_ADVERT))
		return READ_OTHER;
	whole = sizeof(packet.ip) + rte_be_to_cpu_16(packet.ip.payload_len);
	if (whole > size || whole < sizeof(packet) || packet.ip.hop_limits != ND_HOP_LIMIT ||
	    packet.nd.nd_na_code != 0 ||
	    rte_ipv6_udptcp_cksum_verify((const void *)bytes, bytes + sizeof(packet.ip)) != 0)
		return READ_MALFORMED;
	subject = ip_address(6, bytes + offsetof(struct nd_packet, nd.nd_na_target));
	if (packet.nd.nd_na_type == ND_NEIGHBOR_ADVERT)
		*message =
			(struct message){true, false, subject, ip_address(6, &packet.ip.dst_addr)};
	else
		*message =
			(struct message){false, false, ip_address(6, &packet.ip.src_addr), subject};
	return read_options(bytes + sizeof(packet), bytes + whole, link_size, message);
}

static size_t write_nd(const struct message *message, size_t link_size, uint8_t *bytes)
{
	const size_t size = sizeof(struct nd_packet) + option_size(link_size);
	const struct ip_address to =
		message->answer ? message->target : solicited_node(&message->target);
	struct nd_packet packet = {
		.ip = {.vtc_flow = RTE_BE32(6 << 28),
		       .payload_len = rte_cpu_to_be_16(size - sizeof(packet.ip)),
		       .proto = IPPROTO_ICMPV6,
		       .hop_limits = ND_HOP_LIMIT},
		.nd.nd_na_type = message->answer ? ND_NEIGHBOR_ADVERT : ND_NEIGHBOR_SOLICIT,
	};
	uint8_t *option = bytes + sizeof(packet);
	uint16_t sum;

	if (message->answer)
		packet.nd.nd_na_flags_reserved =
			ND_NA_FLAG_OVERRIDE | (to.bytes[0] != 0xff ? ND_NA_FLAG_SOLICITED : 0);
	memcpy(&packet.ip.src_addr, message->sender.bytes, ip_size(6));
	memcpy(&packet.ip.dst_addr, to.bytes, ip_size(6));
	memset(mempcpy(bytes, &packet, sizeof(packet)), 0, size - sizeof(packet));
	memcpy(bytes + offsetof(struct nd_packet, nd.nd_na_target),
	       (message->answer ? &message->sender : &message->target)->bytes, ip_size(6));
	option[0] = message->answer ? ND_OPT_TARGET_LINKADDR : ND_OPT_SOURCE_LINKADDR;
	option[1] = option_size(link_size) / OPTION_UNIT;
	memcpy(bytes + size - link_size, message->link, link_size);
	sum = rte_ipv6_udptcp_cksum((const void *)bytes, bytes + sizeof(packet.ip));
	memcpy(bytes + offsetof(struct nd_packet, nd.nd_na_cksum), &sum, sizeof(sum));
	return size;
}

enum reading message_read(uint8_t ip_version, const uint8_t *bytes, size_t size, size_t link_size,
			  struct message *message)
{
	return (ip_version == 4 ? read_arp : read_nd)(bytes, size, link_size, message);
}

size_t message_write(const struct message *message, size_t link_size, uint8_t bytes[MESSAGE_MAX])
{
	return (message->sender.version == 4 ? write_arp : write_nd)(message, link_size, bytes);
}
