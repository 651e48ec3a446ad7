/* SPDX-License-Identifier: BSD-3-Clause */
#include "proxy.h"

#include <err.h>

#include "interface.h"
#include "rtnetlink.h"

enum {
	MAX_ENTRIES = 4096,
	/* The kernel acts on a lost carrier up to a second late. */
	RESTORE_TICKS = 3
};

struct entries {
	unsigned int ifindex, count;
	struct in6_addr at[MAX_ENTRIES];
};

static int request_entry(uint16_t type, uint16_t flags, unsigned int ifindex,
			 const struct in6_addr *address)
{
	struct nlmsghdr *request = RTNL_BEGIN(type, flags, ndmsg, rtnl_family(address),
					      .ndm_ifindex = ifindex, .ndm_flags = NTF_PROXY);

	rtnl_put_address(request, NDA_DST, address);
	return rtnl_exchange(NULL, request, NULL, NULL);
}

bool proxy_exists(unsigned int ifindex, const struct in6_addr *address)
{
	return request_entry(RTM_GETNEIGH, 0, ifindex, address) == 0;
}

static int collect_address(const struct nlattr *attribute, void *arg)
{
	const uint16_t size = mnl_attr_get_payload_len(attribute);
	struct entries *entries = arg;

	if (mnl_attr_get_type(attribute) == NDA_DST && entries->count < MAX_ENTRIES &&
	    (size == sizeof(in_addr_t) || size == sizeof(struct in6_addr)))
		entries->at[entries->count++] =
			address_read(size == sizeof(in_addr_t), mnl_attr_get_payload(attribute));
	return MNL_CB_OK;
}

static int collect_entry(const struct nlmsghdr *message, void *arg)
{
	const struct ndmsg *entry = mnl_nlmsg_get_payload(message);
	const struct entries *entries = arg;

	if (entry->ndm_ifindex == (int)entries->ifindex)
		mnl_attr_parse(message, sizeof(*entry), collect_address, arg);
	return MNL_CB_OK;
}

static bool restore(const struct entries *entries, const struct claim_list *claims)
{
	for (const struct in6_addr *address = entries->at; address < entries->at + entries->count;
	     address++)
		if (claim_list_has_address(claims, address) &&
		    request_entry(RTM_NEWNEIGH, NLM_F_CREATE, entries->ifindex, address) != 0)
			return false;
	return true;
}

/* carrier_changes is read after the dump, so a dump that a link flap has emptied is not saved. */
void proxy_restore_tick(const char *interface, const struct claim_list *claims)
{
	static struct entries saved, current;
	static char changes_before[ATTRIBUTE_SIZE];
	static unsigned int ticks_to_restore;
	char changes[ATTRIBUTE_SIZE], carrier[ATTRIBUTE_SIZE];

	current.ifindex = if_nametoindex(interface);
	current.count = 0;
	if (rtnl_exchange(NULL, RTNL_BEGIN(RTM_GETNEIGH, NLM_F_DUMP, ndmsg, .ndm_flags = NTF_PROXY),
			  collect_entry, &current) != 0 ||
	    !interface_read(interface, "carrier", carrier) || strcmp(carrier, "1") != 0 ||
	    !interface_read(interface, "carrier_changes", changes))
		return;
	if (strcmp(changes, changes_before) != 0 && saved.count != 0)
		ticks_to_restore = RESTORE_TICKS;
	memcpy(changes_before, changes, sizeof(changes));
	if (ticks_to_restore == 0) {
		saved = current;
	} else if (current.count >= saved.count || restore(&saved, claims)) {
		ticks_to_restore--;
	} else {
		warnx("%s has lost its proxy neighbours: run the commands of `qpmd-ipoib check` "
		      "again, or grant CAP_NET_ADMIN to have them put back",
		      interface);
		ticks_to_restore = 0;
	}
}
