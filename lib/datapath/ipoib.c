/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/ipoib.h"

#include <netinet/icmp6.h>

const struct route *ipoib_find_route(struct ipoib_link *link, uint64_t address)
{
	const struct route *route = route_slot(link, address);

	if (route->address != address)
		route = route_slot(link, address = link_address(0, address));
	return __atomic_load_n(&route->address, __ATOMIC_ACQUIRE) == address ? route : NULL;
}

bool ipoib_set_route(struct ipoib_link *link, uint64_t address, uint64_t target,
		     const struct qpmd_gid *gid)
{
	struct route *route = route_slot(link, address);
	const bool fresh = route->address == 0;

	route->gid = *gid;
	__atomic_store_n(&route->target, target, __ATOMIC_RELAXED);
	__atomic_store_n(&route->address, address, __ATOMIC_RELEASE);
	/* QP 0 is nobody's, so such a shortcut only says that there is something to search for. */
	if ((uint16_t)address < FIRST_MULTICAST_LID)
		__atomic_store_n(&link->shortcuts[(uint16_t)address],
				 target_has_qpn_of(target, address) ? target : target_of(0, 0),
				 __ATOMIC_RELEASE);
	return fresh;
}

void ipoib_clear_routes(struct ipoib_link *link)
{
	for (size_t lid = 0; lid < FIRST_MULTICAST_LID; lid++)
		__atomic_store_n(&link->shortcuts[lid], 0, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ROUTE_SLOTS; i++)
		__atomic_store_n(&link->routes[i].address, 0, __ATOMIC_RELAXED);
}

struct qpmd_gid ipoib_group(const struct ipoib_link *link, uint8_t ip_version, const uint8_t *ip)
{
	struct qpmd_gid gid = {{0xff, link->scope, ip_version == 4 ? 0x40 : 0x60, 0x1b,
				link->pkey >> 8, link->pkey}};

	if (ip_version == 4) {
		memcpy(&gid.bytes[12], ip, 4);
		gid.bytes[12] &= 0x0f;
	} else {
		memcpy(&gid.bytes[6], ip + 6, 10);
	}
	return gid;
}

struct rte_ether_addr ipoib_group_mac(uint8_t ip_version, const uint8_t *ip)
{
	if (ip_version == 6)
		return (struct rte_ether_addr){{0x33, 0x33, ip[12], ip[13], ip[14], ip[15]}};
	if (ip[0] >> 4 == 0xe)
		return (struct rte_ether_addr){{0x01, 0x00, 0x5e, ip[1] & 0x7f, ip[2], ip[3]}};
	return (struct rte_ether_addr){{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
}

bool ipoib_find_group(const struct ipoib_link *link, const struct qpmd_gid *group,
		      struct address_vector *to)
{
	const struct group_routes *groups = &link->groups;
	uint32_t generation, at;
	bool found;

	do {
		generation = rte_seqcount_read_begin(&groups->generation);
		for (at = 0; group != NULL && at < groups->count; at++)
			if (memcmp(groups->to[at].gid, group, sizeof(*group)) == 0)
				break;
		found = at < groups->count && groups->to[at].lid != 0;
		if (found)
			*to = groups->to[at];
	} while (rte_seqcount_read_retry(&groups->generation, generation));
	return found;
}

bool ipoib_is_discovery(uint16_t ether_type, const uint8_t *bytes, uint32_t length)
{
	const size_t type_at = sizeof(struct rte_ipv6_hdr);

	if (ether_type != RTE_ETHER_TYPE_IPV6)
		return ether_type == RTE_ETHER_TYPE_ARP;
	return length > type_at && bytes[offsetof(struct rte_ipv6_hdr, proto)] == IPPROTO_ICMPV6 &&
	       bytes[type_at] >= ND_ROUTER_SOLICIT && bytes[type_at] <= ND_REDIRECT;
}

void ipoib_tell(struct ipoib_link *link, enum note_kind kind, uint8_t ip_version, const void *bytes,
		uint32_t length)
{
	struct note note = {kind, ip_version, RTE_MIN(length, (uint32_t)sizeof(note.bytes))};

	memcpy(note.bytes, bytes, note.length);
	/* Every packet for an unknown group asks again, and must not crowd the messages out. */
	if (kind == NOTE_WANT_GROUP &&
	    rte_ring_count(link->to_control) >= rte_ring_get_capacity(link->to_control) / 8)
		return;
	if (rte_ring_mp_enqueue_elem(kind == NOTE_TO_PROGRAM ? link->to_program : link->to_control,
				     &note, sizeof(note)) != 0)
		ipoib_count(&link->drops.malformed);
}
