/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP and neighbour discovery, in Ethernet's form and in InfiniBand's (RFC 4391). */
#ifndef QPMD_IB_MESSAGE_H
#define QPMD_IB_MESSAGE_H

#include <qpmd/ipoib.h>

struct ip_address {
	uint8_t bytes[16]; /* zero beyond an IPv4 address */
	uint8_t version;
};

static inline size_t ip_size(uint8_t version)
{
	return version == 4 ? 4 : 16;
}

static inline struct ip_address ip_address(uint8_t version, const void *bytes)
{
	struct ip_address ip = {.version = version};

	memcpy(ip.bytes, bytes, ip_size(version));
	return ip;
}

/* The group to which solicitations for an IPv6 address go. */
struct ip_address solicited_node(const struct ip_address *ip);

/* InfiniBand's link address. */
struct link_peer {
	uint32_t qpn;
	struct qpmd_gid gid;
};

enum {
	LINK_ADDRESS_SIZE = 20,
	MESSAGE_MAX = 88
};

struct link_peer link_peer_read(const uint8_t bytes[LINK_ADDRESS_SIZE]);
void link_peer_write(const struct link_peer *peer, uint8_t bytes[LINK_ADDRESS_SIZE]);

/* "`sender`, who is at `link`, asks `target` where it is", or "tells `target` so". */
struct message {
	bool answer, has_link;
	struct ip_address sender, target;
	uint8_t link[LINK_ADDRESS_SIZE];
	uint8_t target_link[LINK_ADDRESS_SIZE]; /* written in an ARP answer; not read */
};

enum reading {
	READ_MESSAGE,
	READ_OTHER,
	READ_MALFORMED
};

/* `link_size` is RTE_ETHER_ADDR_LEN or LINK_ADDRESS_SIZE. The bytes start after the link header. */
enum reading message_read(uint8_t ip_version, const uint8_t *bytes, size_t size, size_t link_size,
			  struct message *message);
size_t message_write(const struct message *message, size_t link_size, uint8_t bytes[MESSAGE_MAX]);

#endif
