/* SPDX-License-Identifier: BSD-3-Clause */
#include "advice.h"

#include <ctype.h>

#include "ipoib/control/interface.h"
#include "ipoib/control/proxy.h"
#include "ipoib/control/rtnetlink.h"

/* Linux answers for an IPv4 address only if it would route it out through another interface. */
#define DUMMY_INTERFACE "qpmd-proxy"

enum {
	MAX_HOST_BITS = 8 /* a proxy entry names one address, so larger prefixes get a route */
};

struct advice {
	FILE *out;
	const char *interface;
	char quoted[QUOTED_NAME_SIZE];
	unsigned int index, unanswered;
	struct address_list owned;
	const struct address_list *local;
	bool begun, has_dummy, prepared[2], forwards[2]; /* the pairs are for IPv6 and IPv4 */
};

/* The kernel's route to an address. */
struct route {
	bool local;
	unsigned int index;
};

const char *shell_quote(const char *name, char quoted[QUOTED_NAME_SIZE])
{
	bool plain = true;
	char *end = quoted;

	for (const char *at = name; *at != '\0'; at++)
		plain &= isalnum((unsigned char)*at) || strchr("._-", *at) != NULL;
	end = stpcpy(end, plain ? "" : "'");
	for (; *name != '\0'; name++)
		end = stpcpy(end, *name == '\'' ? "'\\''" : (char[]){*name, '\0'});
	stpcpy(end, plain ? "" : "'");
	return quoted;
}

/* Returns the stream for a command, after the heading. */
static FILE *commands(struct advice *advice)
{
	if (!advice->begun)
		fprintf(advice->out,
			"\n# To make the kernel answer ARP and ND for the claimed addresses, which "
			"turns\n# forwarding on for the interface, run as root:\n");
	advice->begun = true;
	return advice->out;
}

/* Whether the setting is right. Its name has slashes, since a child interface's has a dot. */
static bool advise_sysctl(struct advice *advice, const char *folder, const char *name, long value)
{
	if (interface_sysctl(folder, advice->interface, name) == value)
		return true;
	fprintf(commands(advice), "sysctl -w net/%s/%s/%s=%ld\n", folder, advice->quoted, name,
		value);
	return false;
}

/* Whether the interface's settings let proxy entries work. A delay only slows the answers. */
static bool advise_sysctls(struct advice *advice, bool v4)
{
	if (!advice->prepared[v4]) {
		advice->forwards[v4] =
			advise_sysctl(advice, v4 ? "ipv4/conf" : "ipv6/conf", "forwarding", 1);
		advise_sysctl(advice, v4 ? "ipv4/neigh" : "ipv6/neigh", "proxy_delay", 0);
		if (!v4)
			advice->forwards[v4] &= advise_sysctl(advice, "ipv6/conf", "proxy_ndp", 1);
	}
	advice->prepared[v4] = true;
	return advice->forwards[v4];
}

static int read_route(const struct nlmsghdr *message, void *route)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *index = rtnl_attribute(message, sizeof(*header), RTA_OIF);

	*(struct route *)route = (struct route){header->rtm_type == RTN_LOCAL,
						index != NULL ? mnl_attr_get_u32(index) : 0};
	return MNL_CB_OK;
}

static struct route find_v4_route(const struct in6_addr *address)
{
	struct nlmsghdr *request =
		RTNL_BEGIN(RTM_GETROUTE, 0, rtmsg, AF_INET, address_length(address, ADDRESS_BITS));
	struct route route = {0};

	rtnl_put_address(request, RTA_DST, address);
	rtnl_exchange(NULL, request, read_route, &route);
	return route;
}

static void advise_dummy_route(struct advice *advice, const char *address)
{
	if (!advice->has_dummy)
		fprintf(commands(advice), "ip link add " DUMMY_INTERFACE " up type dummy\n");
	advice->has_dummy = true;
	fprintf(commands(advice), "ip route replace %s dev " DUMMY_INTERFACE "\n", address);
}

/* Linux answers ARP for an address of any of its interfaces, but ND only for the interface's. */
static void advise_host(struct advice *advice, const struct in6_addr *address)
{
	const bool v4 = address_is_v4(address);
	const struct route route = v4 ? find_v4_route(address) : (struct route){0};
	char text[INET6_ADDRSTRLEN];
	bool answered;

	if (address_listed(&advice->owned, address) || route.local ||
	    (v4 && address_listed(advice->local, address)))
		return;
	address_format(address, text);
	answered = advise_sysctls(advice, v4);
	if (v4 && (route.index == 0 || route.index == advice->index)) {
		advise_dummy_route(advice, text);
		answered = false;
	}
	if (!proxy_exists(advice->index, address)) {
		fprintf(commands(advice), "ip neigh add proxy %s dev %s\n", text, advice->quoted);
		answered = false;
	}
	advice->unanswered += !answered;
}

static void advise_route(const struct advice *advice, const struct sidecar_claim *claim)
{
	char prefix[INET6_ADDRSTRLEN], hop[INET6_ADDRSTRLEN] = "ADDRESS";

	for (unsigned int i = advice->owned.count; i-- != 0;)
		if (address_is_v4(&advice->owned.at[i]) == address_is_v4(&claim->address) &&
		    !IN6_IS_ADDR_LINKLOCAL(&advice->owned.at[i]))
			address_format(&advice->owned.at[i], hop);
	fprintf(advice->out, "\n# On the other hosts: ip route add %s/%u via %s\n",
		address_format(&claim->address, prefix),
		address_length(&claim->address, claim->bits), hop);
}

/* Other hosts ask for an address only if it is in their subnet, and they route the rest. */
static bool is_on_link(const struct address_list *owned, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < owned->count; i++) {
		const struct in6_addr subnet = address_prefix(owned->at[i], owned->bits[i]);
		const struct in6_addr start = address_prefix(*address, owned->bits[i]);

		if (IN6_ARE_ADDR_EQUAL(&start, &subnet))
			return true;
	}
	return false;
}

static void advise_claim(struct advice *advice, const struct sidecar_claim *claim)
{
	const unsigned int host_bits = ADDRESS_BITS - claim->bits;
	struct in6_addr address = claim->address;

	if (host_bits > MAX_HOST_BITS || !is_on_link(&advice->owned, &address)) {
		advise_route(advice, claim);
		return;
	}
	for (unsigned int n = 0; n < 1U << host_bits; n++, address.s6_addr[sizeof(address) - 1]++)
		advise_host(advice, &address);
}

/* Several claims may name one address, each with other ports. */
static bool is_new_address(struct claim_list *seen, const struct sidecar_claim *claim)
{
	struct sidecar_claim host = {CLAIM_ADDRESS, claim->address, claim->bits};
	const unsigned int count = seen->count;

	return claim_list_insert(seen, &host) ? seen->count != count : claim->bits != ADDRESS_BITS;
}

unsigned int advice_write(FILE *out, const char *interface, const struct claim_list *claims,
			  const struct address_list *local)
{
	struct advice advice = {out, interface, .index = if_nametoindex(interface), .local = local,
				.has_dummy = if_nametoindex(DUMMY_INTERFACE) != 0};
	static struct claim_list seen;

	shell_quote(interface, advice.quoted);
	interface_addresses(interface, &advice.owned);
	claim_list_clear(&seen);
	for (const struct sidecar_claim *claim = claims->at; claim < claims->at + claims->count;
	     claim++)
		if (claim_has_address(claim) && !claim_is_group(claim) &&
		    is_new_address(&seen, claim))
			advise_claim(&advice, claim);
	return advice.unanswered;
}
