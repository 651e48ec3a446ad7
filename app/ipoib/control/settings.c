/* SPDX-License-Identifier: BSD-3-Clause */
#include "settings.h"

#include <stdlib.h>

#include <rte_string_fns.h>

#include "ipoib/error.h"
#include "ipoib/forward/port_config.h"

static bool set_interface(struct settings *settings, const char *value)
{
	/* Linux forbids these characters, except the last three, which are devargs syntax. */
	if (strpbrk(value, "/: \t\r\n,=[") != NULL ||
	    rte_strscpy(settings->interface, value, sizeof(settings->interface)) < 0)
		return set_error("\"%.80s\" is no interface name: give one such as ib0 or ib0.8001",
				 value);
	return true;
}

static bool set_peer(struct settings *settings, const char *value)
{
	return devargs_read(value, settings->peer);
}

static bool set_queues(struct settings *settings, const char *value)
{
	return number_parse(value, 1, MAX_QUEUES, &settings->queues) ||
	       set_error("queues is \"%.80s\": give a number from 1 to %d", value, MAX_QUEUES);
}

static bool set_peer_mtu(struct settings *settings, const char *value)
{
	return number_parse(value, MIN_MTU, MAX_MTU, &settings->peer_mtu) ||
	       set_error("peer-mtu is \"%.80s\": give a number from %d to %d", value, MIN_MTU,
			 MAX_MTU);
}

static bool set_peer_mac(struct settings *settings, const char *value)
{
	return (rte_ether_unformat_addr(value, &settings->peer_mac) == 0 &&
		rte_is_valid_assigned_ether_addr(&settings->peer_mac)) ||
	       set_error("peer-mac is \"%.80s\": give a unicast address such as 02:00:00:00:00:01",
			 value);
}

static bool set_mode(struct settings *settings, const char *value)
{
	for (settings->mode = QPMD_IPOIB_AUTO; settings->mode <= QPMD_IPOIB_SPLIT; settings->mode++)
		if (strcasecmp(value, qpmd_ipoib_mode_name(settings->mode)) == 0)
			return true;
	return set_error("mode is \"%.80s\": give auto, overlay, overlay-uid0 or split", value);
}

static bool set_devx(struct settings *settings, const char *value)
{
	unsigned int devx;

	if (!number_parse(value, 0, 1, &devx))
		return set_error("devx is \"%.80s\": give 0 for plain verbs, or 1", value);
	settings->no_devx = devx == 0;
	return true;
}

static bool add_claims(struct settings *settings, const char *value)
{
	return claim_list_add(&settings->claims, value);
}

static bool add_gateway(struct settings *settings, const char *value)
{
	struct address_list *list = &settings->gateways;
	struct in6_addr address;

	if (!address_parse_unicast(value, &address))
		return set_error(
			"gateway is \"%.80s\": give one unicast address, without a prefix length",
			value);
	if (list->count == MAX_ADDRESSES)
		return set_error("there are too many gateways: give at most %d", MAX_ADDRESSES);
	list->at[list->count++] = address;
	return true;
}

static bool set_netns(struct settings *settings, const char *value)
{
	return rte_strscpy(settings->netns, value, sizeof(settings->netns)) >= 0 ||
	       set_error("netns is too long: keep it under %d bytes", MAX_WORD_SIZE);
}

static bool add_address(void *addresses, const char *text)
{
	const size_t length = strcspn(text, "/");
	struct address_list *list = addresses;
	char host[INET6_ADDRSTRLEN];
	struct in6_addr address;
	unsigned int bits;
	int at;

	snprintf(host, sizeof(host), "%.*s", (int)length, text);
	if (length >= sizeof(host) || text[length] != '/' ||
	    !address_parse_unicast(host, &address) ||
	    !number_parse(text + length + 1, 1, address_length(&address, ADDRESS_BITS), &bits))
		return set_error(
			"address is \"%.80s\": give a unicast address and its prefix length, "
			"such as 192.0.2.7/24",
			text);
	bits += address_is_v4(&address) ? V4_PREFIX_BITS : 0;
	at = address_find(list, &address);
	if (at >= 0)
		return list->bits[at] == bits ||
		       set_error("the address %s has two prefix lengths: keep one", host);
	if (list->count == MAX_ADDRESSES)
		return set_error("there are too many addresses: give at most %d", MAX_ADDRESSES);
	list->bits[list->count] = bits;
	list->at[list->count++] = address;
	return true;
}

static bool add_addresses(struct settings *settings, const char *value)
{
	return words_take(value, add_address, &settings->addresses);
}

bool settings_add_eal(struct settings *settings, const char *word, size_t length)
{
	if (settings->eal_count == MAX_EAL_WORDS)
		return set_error("there are too many EAL options: give at most %d words",
				 MAX_EAL_WORDS);
	if (length >= MAX_WORD_SIZE)
		return set_error("an EAL option is too long: keep it under %d bytes",
				 MAX_WORD_SIZE);
	memcpy(settings->eal[settings->eal_count++], word, length);
	return true;
}

static bool add_eal_words(struct settings *settings, const char *value)
{
	bool ok = true;

	for (size_t length; ok && *value != '\0'; value += length + strspn(value + length, " \t")) {
		length = strcspn(value, " \t");
		ok = settings_add_eal(settings, value, length);
	}
	return ok;
}

#define FIXED(member) offsetof(struct settings, member), RTE_SIZEOF_FIELD(struct settings, member)

static const struct setter {
	const char *name;
	bool (*set)(struct settings *settings, const char *value);
	bool list;
	size_t offset, size; /* of its member, unless a reload may change that */
} setters[] = {
	{"interface", set_interface, false, FIXED(interface)},
	{"claim", add_claims, true},
	{"peer", set_peer, false, FIXED(peer)},
	{"queues", set_queues, false, FIXED(queues)},
	{"peer-mtu", set_peer_mtu, false, FIXED(peer_mtu)},
	{"peer-mac", set_peer_mac, false, FIXED(peer_mac)},
	{"netns", set_netns, false, FIXED(netns)},
	{"address", add_addresses, true},
	{"mode", set_mode, false, FIXED(mode)},
	{"gateway", add_gateway, true, FIXED(gateways)},
	{"eal", add_eal_words, true, FIXED(eal)},
	{"devx", set_devx, false, FIXED(no_devx)},
};

static const struct setter *find_setter(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(setters); i++)
		if (strcmp(name, setters[i].name) == 0)
			return &setters[i];
	return NULL;
}

bool settings_is_list(const char *name)
{
	return find_setter(name) != NULL && find_setter(name)->list;
}

bool settings_set(struct settings *settings, const char *name, const char *value)
{
	const struct setter *setter = find_setter(name);

	if (setter == NULL)
		return set_error(
			"\"%s\" is no setting: use interface, claim, peer, queues, peer-mtu, "
			"peer-mac, netns, address, mode, devx, gateway or eal",
			name);
	if (value[0] == '\0')
		return set_error("%s is empty: give it a value, or leave it out", name);
	/* The end of a longer value would otherwise stay, and count as a change at a reload. */
	if (!setter->list)
		memset(RTE_PTR_ADD(settings, setter->offset), 0, setter->size);
	return setter->set(settings, value);
}

bool settings_allow_reload(const struct settings *old, const struct settings *fresh)
{
	const char *const sides[] = {(const char *)old, (const char *)fresh};

	for (const struct setter *at = setters; at < setters + RTE_DIM(setters); at++)
		if (memcmp(sides[0] + at->offset, sides[1] + at->offset, at->size) != 0)
			return set_error("%s has changed, and only claim and address can while the "
					 "sidecar runs: restart it",
					 at->name);
	/* The prefix length of an IPv6 address that the kernel has cannot be replaced. */
	for (unsigned int i = 0; i < old->addresses.count; i++) {
		const int at = address_find(&fresh->addresses, &old->addresses.at[i]);

		if (at >= 0 && fresh->addresses.bits[at] != old->addresses.bits[i])
			return set_error("an address has a new prefix length: restart the sidecar");
	}
	return true;
}
