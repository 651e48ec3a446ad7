/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses of either version in one type: IPv4 takes its mapped form, ::ffff:a.b.c.d. */
#ifndef QPMD_IPOIB_ADDRESS_H
#define QPMD_IPOIB_ADDRESS_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <string.h>

#include "common/ip.h"

enum {
	V4_OFFSET = 12, /* of an IPv4 address in its mapped form */
	V4_PREFIX_BITS = 8 * V4_OFFSET,
	ADDRESS_BITS = 128,
	MAX_ADDRESSES = 64
};

struct address_list {
	struct in6_addr at[MAX_ADDRESSES];
	uint8_t bits[MAX_ADDRESSES]; /* of each one's subnet, in the mapped form */
	unsigned int count;
};

static inline bool address_is_v4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

/* Reads an address from a header field, which need not be aligned. */
static inline struct in6_addr address_read(bool v4, const void *field)
{
	struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};

	if (v4)
		memcpy(&address.s6_addr[V4_OFFSET], field, sizeof(in_addr_t));
	else
		memcpy(&address, field, sizeof(address));
	return address;
}

static inline in_addr_t address_v4(const struct in6_addr *address)
{
	return address->s6_addr32[V4_OFFSET / sizeof(in_addr_t)];
}

static inline struct ip_address address_to_ip(const struct in6_addr *address)
{
	return address_is_v4(address) ? ip_address(4, &address->s6_addr[V4_OFFSET])
				      : ip_address(6, address);
}

static inline bool address_is_multicast(const struct in6_addr *address)
{
	const struct ip_address ip = address_to_ip(address);

	return ip_is_multicast(ip.version, ip.bytes);
}

static inline bool address_is_unspecified(const struct in6_addr *address)
{
	return address_is_v4(address) ? address_v4(address) == INADDR_ANY
				      : IN6_IS_ADDR_UNSPECIFIED(address);
}

/* A prefix length in the mapped form, as the address's own IP version counts it. */
static inline unsigned int address_length(const struct in6_addr *address, unsigned int bits)
{
	return bits - (address_is_v4(address) ? V4_PREFIX_BITS : 0);
}

bool address_parse(const char *text, struct in6_addr *address);
bool address_parse_unicast(const char *text, struct in6_addr *address);
const char *address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
/* Keeps the first `bits` of the 128 bits, and clears the rest. */
struct in6_addr address_prefix(struct in6_addr address, unsigned int bits);

/* The address's index in the list, or -1. */
int address_find(const struct address_list *list, const struct in6_addr *address);

static inline bool address_listed(const struct address_list *list, const struct in6_addr *address)
{
	return address_find(list, address) >= 0;
}

#endif
