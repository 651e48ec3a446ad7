/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether an mbuf's header lengths agree with its frame. A NIC that is asked for TSO, and finds no
 * TCP header at the end of the inline bytes, may fail the queue.
 */
#ifndef QPMD_DATAPATH_TX_HEADERS_H
#define QPMD_DATAPATH_TX_HEADERS_H

#include <rte_tcp.h>

#include "common/ip.h"

static __rte_always_inline uint16_t load_be16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

enum {
	NOT_IP = -1
};

/* An mbuf's lengths can be odd, so the headers are read byte by byte. */
#define IPV4_FIELD(ip, name) (&(ip)[offsetof(struct rte_ipv4_hdr, name)])

static __rte_always_inline bool is_whole_ipv4(const uint8_t *ip)
{
	return !(load_be16(IPV4_FIELD(ip, fragment_offset)) & ~RTE_IPV4_HDR_DF_FLAG);
}

/* The protocol behind `size` bytes of IP headers, or NOT_IP if they are not just that. */
static inline int protocol_behind(const uint8_t *ip, uint32_t size)
{
	size_t at = sizeof(struct rte_ipv6_hdr);
	int protocol;

	if (size < sizeof(struct rte_ipv4_hdr))
		return NOT_IP;
	if (ip[0] >> 4 == 4)
		return (ip[0] & RTE_IPV4_HDR_IHL_MASK) * (uint32_t)RTE_IPV4_IHL_MULTIPLIER ==
					       size &&
				       is_whole_ipv4(ip)
			       ? *IPV4_FIELD(ip, next_proto_id)
			       : NOT_IP;
	protocol = ip[offsetof(struct rte_ipv6_hdr, proto)];
	for (; at < size && (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
			     protocol == IPPROTO_DSTOPTS);
	     at += (ip[at + 1] + 1) * sizeof(uint64_t))
		protocol = ip[at];
	return ip[0] >> 4 == 6 && at == size ? protocol : NOT_IP;
}

/* Whether `ip` starts IP and TCP headers of the mbuf's `l3_len` and `l4_len`. */
static __rte_always_inline bool has_tcp_headers(const struct rte_mbuf *packet, const uint8_t *ip)
{
	return likely(protocol_behind(ip, packet->l3_len) == IPPROTO_TCP) &&
	       likely(packet->l4_len >= sizeof(struct rte_tcp_hdr)) &&
	       likely((ip[packet->l3_len + offsetof(struct rte_tcp_hdr, data_off)] >> 4) *
			      sizeof(uint32_t) ==
		      packet->l4_len);
}

/* Whether the NIC finds an IP header at offset `l3`. It skips no more than two VLAN tags. */
static __rte_always_inline bool has_ip_at(const uint8_t *frame, uint32_t l3)
{
	uint32_t end = RTE_ETHER_HDR_LEN;
	uint16_t type;

	if (unlikely(l3 - RTE_ETHER_HDR_LEN > 2 * RTE_VLAN_HLEN))
		return false;
	for (; type = load_be16(frame + end - RTE_ETHER_TYPE_LEN), unlikely(end < l3);
	     end += RTE_VLAN_HLEN)
		if (type != RTE_ETHER_TYPE_VLAN && type != RTE_ETHER_TYPE_QINQ)
			return false;
	return likely(end == l3) && likely(type == ip_ether_type(frame[l3] >> 4));
}

#endif
