/* SPDX-License-Identifier: BSD-3-Clause */
/* Facts about IP addresses that the library, the driver and the sidecar all need. */
#ifndef QPMD_COMMON_IP_H
#define QPMD_COMMON_IP_H

#include <stdbool.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf_ptype.h>

struct ip_address {
	uint8_t bytes[16]; /* zero beyond an IPv4 address */
	uint8_t version;   /* 4 or 6; 0 for no address */
};

static inline size_t ip_size(uint8_t version)
{
	return version == 4 ? 4 : 16;
}

/* Without options or extension headers. */
static inline size_t ip_header_size(uint8_t version)
{
	return version == 4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
}

static inline uint16_t ip_ether_type(uint8_t version)
{
	return version == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6;
}

static inline struct ip_address ip_address(uint8_t version, const void *bytes)
{
	struct ip_address ip = {.version = version};

	memcpy(ip.bytes, bytes, ip_size(version));
	return ip;
}

static inline bool ip_is_multicast(uint8_t version, const void *address)
{
	const uint8_t first = *(const uint8_t *)address;

	return version == 4 ? first >> 4 == 0xe : first == 0xff;
}

/* Whether a mask selects every bit of an address. */
static inline bool ip_mask_is_full(uint8_t version, const uint8_t *mask)
{
	return mask[0] == UINT8_MAX && memcmp(mask, mask + 1, ip_size(version) - 1) == 0;
}

/* The Ethernet address of a multicast group. Any other IPv4 address gives the broadcast address. */
static inline struct rte_ether_addr ip_multicast_mac(uint8_t version, const uint8_t *ip)
{
	if (version == 6)
		return (struct rte_ether_addr){{0x33, 0x33, ip[12], ip[13], ip[14], ip[15]}};
	if (ip_is_multicast(4, ip))
		return (struct rte_ether_addr){{0x01, 0x00, 0x5e, ip[1] & 0x7f, ip[2], ip[3]}};
	return (struct rte_ether_addr){{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
}

/* The multicast group to which neighbour solicitations for an IPv6 address go. */
static inline struct ip_address ip_solicited_node(const struct ip_address *ip)
{
	return (struct ip_address){
		{0xff, 0x02, [11] = 0x01, 0xff, ip->bytes[13], ip->bytes[14], ip->bytes[15]}, 6};
}

/* The EtherType for an mbuf's `packet_type`, which must be IPv4 or IPv6. */
static inline rte_be16_t ptype_ether_type(uint32_t packet_type)
{
	return rte_cpu_to_be_16(ip_ether_type(RTE_ETH_IS_IPV4_HDR(packet_type) ? 4 : 6));
}

#endif
