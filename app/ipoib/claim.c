/* SPDX-License-Identifier: BSD-3-Clause */
#include "claim.h"

#include <stdio.h>
#include <stdlib.h>

#include "problem.h"

bool number_parse(const char *text, unsigned int least, unsigned int most, unsigned int *number)
{
	const unsigned long value = strtoul(text, NULL, 10);

	*number = value;
	return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0' && value >= least &&
	       value <= most;
}

static bool malformed(const char *text)
{
	return refuse("\"%.80s\" is no claim: write ADDRESS[/PREFIX], udp:PORT, tcp:PORT or all",
		      text);
}

static bool parse_port(const char *text, uint8_t protocol, struct claim *claim)
{
	unsigned int port;

	if (!number_parse(strchr(text, ':') + 1, 1, UINT16_MAX, &port))
		return refuse("claim \"%.80s\" needs one port number, from 1 to 65535", text);
	*claim = (struct claim){CLAIM_PORT, .protocol = protocol, .port = port};
	snprintf(claim->name, sizeof(claim->name), "%s:%u", protocol == IPPROTO_UDP ? "udp" : "tcp",
		 port);
	return true;
}

static unsigned int mapping_bits(const struct in6_addr *address)
{
	return address_is_v4(address) ? 8 * V4_OFFSET : 0;
}

static void name_prefix(struct claim *claim)
{
	const size_t length = strlen(address_format(&claim->address, claim->name));

	if (claim->bits != ADDRESS_BITS)
		snprintf(claim->name + length, sizeof(claim->name) - length, "/%u",
			 claim->bits - mapping_bits(&claim->address));
}

static bool parse_prefix(const char *text, struct claim *claim)
{
	const size_t length = strcspn(text, "/");
	char host[INET6_ADDRSTRLEN];
	struct in6_addr address;
	unsigned int most, bits;

	snprintf(host, sizeof(host), "%.*s", (int)length, text);
	if (length >= sizeof(host) || !address_parse(host, &address))
		return malformed(text);
	bits = most = ADDRESS_BITS - mapping_bits(&address);
	if (text[length] == '/' && !number_parse(text + length + 1, 0, most, &bits))
		return refuse("claim \"%.80s\" needs a prefix length from 0 to %u", text, most);
	*claim = (struct claim){CLAIM_ADDRESS, .bits = bits + mapping_bits(&address)};
	claim->address = address_prefix(address, claim->bits);
	name_prefix(claim);
	if (address_is_group(&address) && bits != most)
		return refuse("claim %s names many groups, and each must be joined: claim them one "
			      "by one",
			      text);
	if (!IN6_ARE_ADDR_EQUAL(&address, &claim->address))
		return refuse("claim %s has host bits set: write %s for the host or %s for the "
			      "network",
			      text, host, claim->name);
	if (address_is_unspecified(&address) && bits == most)
		return refuse("no packet goes to %s: claim a real address, or %s/0 for all", host,
			      host);
	return true;
}

bool claim_parse(const char *text, struct claim *claim)
{
	if (strncasecmp(text, "udp:", strlen("udp:")) == 0)
		return parse_port(text, IPPROTO_UDP, claim);
	if (strncasecmp(text, "tcp:", strlen("tcp:")) == 0)
		return parse_port(text, IPPROTO_TCP, claim);
	if (strcasecmp(text, "all") != 0)
		return parse_prefix(text, claim);
	*claim = (struct claim){CLAIM_ALL, .name = "all"};
	return true;
}

static bool is_group(const struct claim *claim)
{
	return claim->kind == CLAIM_ADDRESS && address_is_group(&claim->address);
}

static bool covers(const struct claim *wide, const struct claim *narrow)
{
	struct in6_addr start;

	/* Only its own claim brings a group's packets. */
	if (is_group(wide) != is_group(narrow))
		return false;
	if (wide->kind == CLAIM_ALL || wide->kind != narrow->kind)
		return wide->kind == CLAIM_ALL;
	if (wide->kind == CLAIM_PORT)
		return wide->protocol == narrow->protocol && wide->port == narrow->port;
	start = address_prefix(narrow->address, wide->bits);
	return address_is_v4(&wide->address) == address_is_v4(&narrow->address) &&
	       IN6_ARE_ADDR_EQUAL(&start, &wide->address);
}

static bool add_one(struct claim_list *list, const char *text)
{
	struct claim claim = {0};

	if (!claim_parse(text, &claim))
		return false;
	for (const struct claim *old = list->at; old < list->at + list->count; old++)
		if (covers(old, &claim) || covers(&claim, old))
			return refuse("claim %s overlaps claim %s: keep one of them", claim.name,
				      old->name);
	if (list->count == MAX_CLAIMS)
		return refuse(
			"claim %s is past the limit of %d claims: join addresses into prefixes",
			claim.name, MAX_CLAIMS);
	list->at[list->count++] = claim;
	return true;
}

bool claim_list_add(struct claim_list *list, const char *text)
{
	static const char separators[] = ", \t\r\n";
	char *copy = strdup(text), *rest = NULL;
	const char *word = copy != NULL ? strtok_r(copy, separators, &rest) : NULL;
	bool ok = word != NULL || malformed(text);

	for (; ok && word != NULL; word = strtok_r(NULL, separators, &rest))
		ok = add_one(list, word);
	free(copy);
	return ok;
}

struct claim *claim_list_find(struct claim_list *list, const char *name)
{
	for (unsigned int i = 0; i < list->count; i++)
		if (strcmp(list->at[i].name, name) == 0)
			return &list->at[i];
	return NULL;
}

bool claim_list_holds(const struct claim_list *list, const struct in6_addr *address)
{
	const struct claim host = {CLAIM_ADDRESS, *address, ADDRESS_BITS};

	for (unsigned int i = 0; i < list->count; i++)
		if (covers(&list->at[i], &host))
			return true;
	return false;
}

void claim_list_remove(struct claim_list *list, struct claim *claim)
{
	memmove(claim, claim + 1, (&list->at[--list->count] - claim) * sizeof(*claim));
}
