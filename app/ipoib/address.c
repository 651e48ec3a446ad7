/* SPDX-License-Identifier: BSD-3-Clause */
#include "address.h"

bool address_parse(const char *text, struct in6_addr *address)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = address_read(true, &v4);
	return true;
}

bool address_parse_unicast(const char *text, struct in6_addr *address)
{
	return address_parse(text, address) && !address_is_multicast(address) &&
	       !address_is_unspecified(address);
}

const char *address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (address_is_v4(address))
		return inet_ntop(AF_INET, &address->s6_addr[V4_OFFSET], text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

struct in6_addr address_prefix(struct in6_addr address, unsigned int bits)
{
	for (unsigned int i = bits / 8; i < sizeof(address); i++)
		address.s6_addr[i] &= i == bits / 8 ? 0xff00 >> bits % 8 : 0;
	return address;
}

int address_find(const struct address_list *list, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < list->count; i++)
		if (IN6_ARE_ADDR_EQUAL(&list->at[i], address))
			return i;
	return -1;
}
