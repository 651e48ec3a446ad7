/* SPDX-License-Identifier: BSD-3-Clause */
#include "proxy.h"

#include <ctype.h>
#include <stdio.h>

#include "interface.h"

/* Linux answers for an IPv4 address only if it would route it out through another interface. */
#define SINK "qpmd-proxy"

enum {
	MOST_HOST_BITS = 8 /* a proxy entry names one address, so larger prefixes get a route */
};

struct advice {
	char interface[QUOTED_NAME_SIZE];
	struct address_list owned;
	bool begun, prepared_v4, prepared_v6;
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

static void begin(struct advice *advice)
{
	if (!advice->begun)
		printf("\n# The interface does not own every claimed address. To make the kernel "
		       "answer\n"
		       "# ARP and ND for the others, which turns forwarding on for it, run as "
		       "root:\n");
	advice->begun = true;
}

/* Written with slashes, since a child's name has a dot. */
static void prepare(struct advice *advice, bool v4)
{
	bool *prepared = v4 ? &advice->prepared_v4 : &advice->prepared_v6;
	const char *version = v4 ? "ipv4" : "ipv6";

	if (*prepared)
		return;
	*prepared = true;
	printf("sysctl -w net/%s/conf/%s/forwarding=1\n", version, advice->interface);
	printf("sysctl -w net/%s/neigh/%s/proxy_delay=0\n", version, advice->interface);
	if (!v4)
		printf("sysctl -w net/ipv6/conf/%s/proxy_ndp=1\n", advice->interface);
	else if (if_nametoindex(SINK) == 0)
		printf("ip link add " SINK " up type dummy\n");
}

static void advise_host(struct advice *advice, const struct in6_addr *address)
{
	char text[INET6_ADDRSTRLEN];

	if (address_listed(&advice->owned, address))
		return;
	begin(advice);
	prepare(advice, address_is_v4(address));
	address_format(address, text);
	if (address_is_v4(address))
		printf("ip route replace %s dev " SINK "\n", text);
	printf("ip neigh add proxy %s dev %s\n", text, advice->interface);
}

static void advise_route(const struct advice *advice, const struct claim *claim)
{
	char text[INET6_ADDRSTRLEN] = "ADDRESS";

	for (unsigned int i = advice->owned.count; i-- != 0;)
		if (address_is_v4(&advice->owned.at[i]) == address_is_v4(&claim->address) &&
		    !IN6_IS_ADDR_LINKLOCAL(&advice->owned.at[i]))
			address_format(&advice->owned.at[i], text);
	printf("\n# %s is too large for proxy entries. Route it to this host on the others:\n"
	       "#   ip route add %s via %s\n",
	       claim->name, claim->name, text);
}

void proxy_print_commands(const struct settings *settings)
{
	struct advice advice = {0};

	shell_quote(settings->interface, advice.interface);
	interface_addresses(settings->interface, &advice.owned);
	for (unsigned int i = 0; i < settings->claims.count; i++) {
		const struct claim *claim = &settings->claims.at[i];
		const unsigned int host_bits = ADDRESS_BITS - claim->bits;
		struct in6_addr address = claim->address;

		if (claim->kind != CLAIM_ADDRESS || address_is_group(&address))
			continue;
		if (host_bits > MOST_HOST_BITS) {
			advise_route(&advice, claim);
			continue;
		}
		for (unsigned int n = 0; n < 1U << host_bits;
		     n++, address.s6_addr[sizeof(address) - 1]++)
			advise_host(&advice, &address);
	}
}
