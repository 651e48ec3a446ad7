/* SPDX-License-Identifier: BSD-3-Clause */
#include "claim.h"

#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_string_fns.h>

#include "ipoib/error.h"
#include "words.h"

static bool set_syntax_error(const char *text)
{
	return set_error("\"%.80s\" is no claim: write " CLAIM_SYNTAX, text);
}

static bool parse_prefix(const char *text, struct sidecar_claim *claim)
{
	struct qpmd_claim parsed = {0};
	char host[INET6_ADDRSTRLEN];

	snprintf(host, sizeof(host), "%.*s", (int)strcspn(text, "/"), text);
	if (!address_parse(host, &claim->address))
		return set_syntax_error(text);
	if (qpmd_parse_claim(text, &parsed) != 0)
		return set_error("%s", qpmd_last_error());
	claim->kind = CLAIM_ADDRESS;
	claim->bits = parsed.prefix + (parsed.ip_version == 4 ? V4_PREFIX_BITS : 0);
	memcpy(claim->name, parsed.name, sizeof(parsed.name));
	return true;
}

static bool parse_range(char *range, struct sidecar_claim *claim)
{
	const char *start = strsep(&range, "-");
	unsigned int first, last;

	if (!number_parse(start, 1, UINT16_MAX, &first) ||
	    !number_parse(range != NULL ? range : start, first, UINT16_MAX, &last))
		return false;
	claim->first_port = first;
	claim->last_port = last;
	return true;
}

/* An IPv6 address needs brackets, or its last group could be taken for the port. */
static bool parse_host(char *host, struct sidecar_claim *claim)
{
	const size_t length = strlen(host);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		host++;
	} else if (strchr(host, ':') != NULL) {
		return false;
	}
	claim->kind = CLAIM_ADDRESS_PORT;
	claim->bits = ADDRESS_BITS;
	return address_parse_unicast(host, &claim->address);
}

static void name_ports(struct sidecar_claim *claim)
{
	char *end = stpcpy(claim->name, claim->protocol == IPPROTO_UDP ? "udp:" : "tcp:");
	char text[INET6_ADDRSTRLEN];

	if (claim_has_address(claim))
		end += sprintf(end, address_is_v4(&claim->address) ? "%s:" : "[%s]:",
			       address_format(&claim->address, text));
	end += sprintf(end, "%u", claim->first_port);
	if (claim->last_port != claim->first_port)
		sprintf(end, "-%u", claim->last_port);
}

static bool parse_ports(const char *text, uint8_t protocol, struct sidecar_claim *claim)
{
	char copy[256], *colon;

	if (rte_strscpy(copy, text + strlen("udp:"), sizeof(copy)) < 0)
		return set_syntax_error(text);
	claim->kind = CLAIM_PORT;
	claim->protocol = protocol;
	colon = strrchr(copy, ':');
	if (colon != NULL)
		*colon = '\0';
	if (colon != NULL && !parse_host(copy, claim))
		return set_error("claim \"%.80s\" needs one unicast address before the port, as in "
				 "udp:192.0.2.7:53 or udp:[2001:db8::7]:53",
				 text);
	if (!parse_range(colon != NULL ? colon + 1 : copy, claim))
		return set_error(
			"claim \"%.80s\" must end with a port from 1 to 65535, or a rising "
			"range such as 7000-7100",
			text);
	name_ports(claim);
	return true;
}

bool claim_parse(const char *text, struct sidecar_claim *claim)
{
	*claim = (struct sidecar_claim){CLAIM_ALL, .name = "all"};
	if (strncasecmp(text, "udp:", strlen("udp:")) == 0)
		return parse_ports(text, IPPROTO_UDP, claim);
	if (strncasecmp(text, "tcp:", strlen("tcp:")) == 0)
		return parse_ports(text, IPPROTO_TCP, claim);
	return strcasecmp(text, "all") == 0 || parse_prefix(text, claim);
}

unsigned int claim_port_block(const struct sidecar_claim *claim, unsigned int port)
{
	return 1U << __builtin_ctz(port | rte_align32prevpow2(claim->last_port - port + 1));
}

unsigned int claim_rule_count(const struct sidecar_claim *claim)
{
	unsigned int blocks = 0;

	for (unsigned int port = claim->first_port; port <= claim->last_port; blocks++)
		port += claim_port_block(claim, port);
	return claim_has_address(claim) ? blocks : 2 * blocks;
}

/* Claims of different classes never overlap, apart from `all`. */
static int class_of(const struct sidecar_claim *claim)
{
	return (claim->kind * 2 + address_is_v4(&claim->address)) << 8 | claim->protocol;
}

/* Orders claims that do not overlap, and returns 0 for those that do. */
static int compare(const struct sidecar_claim *a, const struct sidecar_claim *b)
{
	const unsigned int bits = RTE_MIN(a->bits, b->bits);
	const struct in6_addr starts[] = {address_prefix(a->address, bits),
					  address_prefix(b->address, bits)};
	const int order = memcmp(&starts[0], &starts[1], sizeof(starts[0]));

	if (claim_is_group(a) != claim_is_group(b))
		return claim_is_group(a) - claim_is_group(b);
	if (a->kind == CLAIM_ALL || b->kind == CLAIM_ALL)
		return 0;
	if (class_of(a) != class_of(b))
		return class_of(a) - class_of(b);
	return order != 0 ? order : (a->first_port > b->last_port) - (a->last_port < b->first_port);
}

/* Returns a claim that overlaps this one. If there is none, `place` gets its index in `sorted`. */
static const struct sidecar_claim *search(const struct claim_list *list,
					  const struct sidecar_claim *claim, unsigned int *place)
{
	*place = 0;
	for (unsigned int end = list->count; *place < end;) {
		const unsigned int middle = (*place + end) / 2;
		const struct sidecar_claim *other = &list->at[list->sorted[middle]];
		const int order = compare(claim, other);

		if (order == 0)
			return other;
		if (order > 0)
			*place = middle + 1;
		else
			end = middle;
	}
	return NULL;
}

static const struct sidecar_claim *find_overlap(const struct claim_list *list,
						const struct sidecar_claim *claim)
{
	return search(list, claim, &(unsigned int){0});
}

void claim_list_clear(struct claim_list *list)
{
	list->count = list->groups = list->rules = 0;
}

static bool has_room(const struct claim_list *list, const struct sidecar_claim *claim)
{
	if (list->count == MAX_CLAIMS)
		return set_error("claim %s is past the limit of %d claims: join addresses into "
				 "prefixes, and ports into ranges",
				 claim->name, MAX_CLAIMS);
	if (list->groups + claim_is_group(claim) > QPMD_MAX_GROUPS)
		return set_error("claim %s is past the limit of %d multicast groups: claim fewer",
				 claim->name, QPMD_MAX_GROUPS);
	if (list->rules + claim_rule_count(claim) > QPMD_MAX_FLOWS)
		return set_error(
			"claim %s is past the limit of %d flow rules: use fewer ranges, or "
			"align them to powers of two",
			claim->name, QPMD_MAX_FLOWS);
	return true;
}

bool claim_list_insert(struct claim_list *list, const struct sidecar_claim *claim)
{
	unsigned int place;
	const struct sidecar_claim *old = search(list, claim, &place);

	if (old != NULL)
		return strcmp(old->name, claim->name) == 0 ||
		       set_error("claim %s overlaps claim %s: keep one of them", claim->name,
				 old->name);
	if (!has_room(list, claim))
		return false;
	memmove(&list->sorted[place + 1], &list->sorted[place],
		(list->count - place) * sizeof(list->sorted[0]));
	list->sorted[place] = list->count;
	list->at[list->count++] = *claim;
	list->groups += claim_is_group(claim);
	list->rules += claim_rule_count(claim);
	return true;
}

static bool add_one(void *list, const char *text)
{
	struct sidecar_claim claim;

	return claim_parse(text, &claim) && claim_list_insert(list, &claim);
}

bool claim_list_add(struct claim_list *list, const char *text)
{
	return words_take(text, add_one, list);
}

const struct sidecar_claim *claim_list_find(const struct claim_list *list,
					    const struct sidecar_claim *claim)
{
	const struct sidecar_claim *found = find_overlap(list, claim);

	return found != NULL && strcmp(found->name, claim->name) == 0 ? found : NULL;
}

bool claim_list_require(const struct claim_list *list, const struct sidecar_claim *claim)
{
	const struct sidecar_claim *found = find_overlap(list, claim);

	if (found == NULL)
		return set_error("%s is not claimed: see `qpmd-ipoib claim list`", claim->name);
	return strcmp(found->name, claim->name) == 0 ||
	       set_error("%s is not a claim of its own, but overlaps claim %s: remove that, and "
			 "add what should stay",
			 claim->name, found->name);
}

static bool has_ports(const struct claim_list *list, uint8_t protocol,
		      const struct in6_addr *address, uint16_t first, uint16_t last)
{
	struct sidecar_claim wanted = {CLAIM_PORT, .protocol = protocol, first, last};
	const struct sidecar_claim *found;

	if (address != NULL) {
		wanted.kind = CLAIM_ADDRESS_PORT;
		wanted.address = *address;
		wanted.bits = ADDRESS_BITS;
	}
	found = find_overlap(list, &wanted);
	return found != NULL && claim_has_ports(found);
}

bool claim_list_has_port(const struct claim_list *list, uint8_t protocol,
			 const struct in6_addr *address, uint16_t port)
{
	return has_ports(list, protocol, address, port, port);
}

bool claim_list_has_address(const struct claim_list *list, const struct in6_addr *address)
{
	const struct sidecar_claim host = {CLAIM_ADDRESS, *address, ADDRESS_BITS};

	return find_overlap(list, &host) != NULL ||
	       has_ports(list, IPPROTO_UDP, address, 1, UINT16_MAX) ||
	       has_ports(list, IPPROTO_TCP, address, 1, UINT16_MAX);
}
