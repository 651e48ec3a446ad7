/* SPDX-License-Identifier: BSD-3-Clause */
#include "discovery.h"

#include <netinet/icmp6.h>

#include <rte_arp.h>

enum {
	OPTION_UNIT = 8,
	SOLICITED_NODE_BYTES = 3, /* of the target, that end its solicited-node group */
	GROUP_MAC_BYTES = 4
};

struct nd_message {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t flags;
	uint8_t target[sizeof(struct in6_addr)];
} __rte_packed;

struct nd_option {
	uint8_t type, units;
	uint8_t mac[RTE_ETHER_ADDR_LEN];
};

bool discovery_read_arp(const struct rte_mbuf *packet, struct discovery *message)
{
	const struct rte_arp_hdr *arp =
		rte_pktmbuf_mtod_offset(packet, struct rte_arp_hdr *, RTE_ETHER_HDR_LEN);

	if (packet->data_len < RTE_ETHER_HDR_LEN + sizeof(*arp) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(in_addr_t))
		return false;
	*message = (struct discovery){
		.request = arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST),
		.sender = address_read(true, &arp->arp_data.arp_sip),
		.sender_mac = arp->arp_data.arp_sha,
		.target = address_read(true, &arp->arp_data.arp_tip),
	};
	return message->request || arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REPLY);
}

static bool read_options(const struct nd_option *option, uint32_t units, struct discovery *message)
{
	const uint8_t wanted = message->request ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR;

	for (; units != 0; units -= option->units, option += option->units) {
		if (option->units == 0 || option->units > units)
			return false;
		if (option->type == wanted && option->units == 1)
			memcpy(&message->sender_mac, option->mac, sizeof(option->mac));
	}
	return true;
}

bool discovery_read_nd(const struct datagram *datagram, struct discovery *message)
{
	const uint32_t size = datagram->length - datagram->header_length;
	const struct nd_message *nd = datagram_payload(datagram, size);
	struct in6_addr subject;

	if (nd == NULL || size < sizeof(*nd) || datagram->v6->hop_limits != UINT8_MAX ||
	    rte_ipv6_udptcp_cksum_verify(datagram->v6, nd) != 0)
		return false;
	subject = address_read(false, nd->target);
	message->request = nd->type == ND_NEIGHBOR_SOLICIT;
	message->sender = message->request ? datagram->source : subject;
	message->target = message->request ? subject : datagram->destination;
	message->sender_mac = datagram->ether->src_addr;
	return !address_is_v4(&subject) &&
	       read_options((const void *)(nd + 1), (size - sizeof(*nd)) / OPTION_UNIT, message);
}

static uint16_t write_arp(struct rte_ether_hdr *ether, const struct discovery *message)
{
	struct rte_arp_hdr *arp = (void *)(ether + 1);

	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP);
	if (message->request)
		memset(&ether->dst_addr, 0xff, sizeof(ether->dst_addr));
	*arp = (struct rte_arp_hdr){
		RTE_BE16(RTE_ARP_HRD_ETHER),
		RTE_BE16(RTE_ETHER_TYPE_IPV4),
		RTE_ETHER_ADDR_LEN,
		sizeof(in_addr_t),
		htons(message->request ? RTE_ARP_OP_REQUEST : RTE_ARP_OP_REPLY),
		{message->sender_mac, address_v4(&message->sender), message->target_mac,
		 address_v4(&message->target)},
	};
	return sizeof(*arp);
}

static struct in6_addr solicited_node(const struct in6_addr *target, struct rte_ether_addr *mac)
{
	struct in6_addr group = {.s6_addr = {0xff, 0x02, [11] = 0x01, 0xff}};
	const size_t tail = sizeof(group) - SOLICITED_NODE_BYTES;

	memcpy(&group.s6_addr[tail], &target->s6_addr[tail], SOLICITED_NODE_BYTES);
	*mac = (struct rte_ether_addr){{0x33, 0x33}};
	memcpy(&mac->addr_bytes[sizeof(*mac) - GROUP_MAC_BYTES],
	       &group.s6_addr[sizeof(group) - GROUP_MAC_BYTES], GROUP_MAC_BYTES);
	return group;
}

static uint16_t write_nd(struct rte_ether_hdr *ether, const struct discovery *message)
{
	const bool request = message->request;
	const struct in6_addr to =
		request ? solicited_node(&message->target, &ether->dst_addr) : message->target;
	struct rte_ipv6_hdr *ip = (void *)(ether + 1);
	struct nd_message *nd = (void *)(ip + 1);
	struct nd_option *option = (void *)(nd + 1);

	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	datagram_write_v6(ip, &message->sender, &to, sizeof(*nd) + sizeof(*option));
	*nd = (struct nd_message){request ? ND_NEIGHBOR_SOLICIT : ND_NEIGHBOR_ADVERT};
	/* The sidecar only advertises its gateway addresses. */
	if (!request)
		nd->flags = ND_NA_FLAG_ROUTER | ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
	memcpy(nd->target, request ? &message->target : &message->sender, sizeof(nd->target));
	*option = (struct nd_option){request ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1};
	memcpy(option->mac, &message->sender_mac, sizeof(option->mac));
	nd->checksum = rte_ipv6_udptcp_cksum(ip, nd);
	return sizeof(*ip) + sizeof(*nd) + sizeof(*option);
}

void discovery_write(struct rte_mbuf *packet, const struct discovery *message)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);

	ether->src_addr = message->sender_mac;
	ether->dst_addr = message->target_mac;
	packet->pkt_len = packet->data_len =
		sizeof(*ether) + (address_is_v4(&message->target) ? write_arp(ether, message)
								  : write_nd(ether, message));
}
