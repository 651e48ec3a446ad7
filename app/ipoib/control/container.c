/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In another namespace, the tap interface leads only to the other IPoIB hosts. A veth pair, with a
 * route for each address on either side, connects the container to its own host.
 *
 * In the sidecar's namespace, the IPoIB interface already has the route to the subnet. So the tap
 * interface's route is in a table of its own, which a rule selects by the source address.
 */
#include "container.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/veth.h>

#include "interface.h"
#include "ipoib/error.h"
#include "netns.h"
#include "ports.h"
#include "tap.h"

enum {
	FIRST_TABLE = 0x71000000, /* the IPoIB interface's index is added */
	RULE_PRIORITY = 32000,    /* just ahead of the main table */
	STRICT_RP_FILTER = 1
};

struct container {
	const struct settings *settings;
	struct netns netns;
	struct address_list host; /* the IPoIB interface's addresses */
	uint32_t table;
	char tap_name[IF_NAMESIZE], veth_name[IF_NAMESIZE];
	struct link tap, veth, host_veth;
};

struct route {
	const struct in6_addr *to, *source;
	unsigned int bits, index;
	uint32_t table;
};

static bool is_wanted(const struct settings *settings)
{
	return settings->netns[0] != '\0' || settings->addresses.count != 0;
}

static bool container_open(struct container *container, const struct settings *settings)
{
	const unsigned int index = if_nametoindex(settings->interface);

	*container = (struct container){settings, .table = FIRST_TABLE + index};
	snprintf(container->veth_name, IF_NAMESIZE, "qpmd-host%u", index);
	tap_name(container->tap_name);
	interface_addresses(settings->interface, &container->host);
	return netns_open(settings->netns, &container->netns);
}

/* What exists already counts as added. */
static int request_change(struct mnl_socket *netlink, const struct nlmsghdr *request)
{
	const int err = rtnl_exchange(netlink, request, NULL, NULL);

	return err == -EEXIST ? 0 : err;
}

static int change_address(const struct container *container, bool add, unsigned int i)
{
	const struct address_list *list = &container->settings->addresses;
	struct nlmsghdr *request = RTNL_BEGIN(
		add ? RTM_NEWADDR : RTM_DELADDR, add ? NLM_F_CREATE | NLM_F_EXCL : 0, ifaddrmsg,
		rtnl_family(&list->at[i]), address_length(&list->at[i], list->bits[i]),
		.ifa_index = container->tap.index);

	rtnl_put_address(request, IFA_LOCAL, &list->at[i]);
	mnl_attr_put_u32(request, IFA_FLAGS,
			 (address_is_v4(&list->at[i]) ? 0 : IFA_F_NODAD) |
				 (netns_is_own(&container->netns) ? IFA_F_NOPREFIXROUTE : 0));
	return request_change(container->netns.netlink, request);
}

/* Without NLM_F_EXCL, an IPv4 route goes ahead of any other to the same destination. */
static int change_route(struct mnl_socket *netlink, bool add, struct route route)
{
	const struct in6_addr prefix = address_prefix(*route.to, route.bits);
	struct nlmsghdr *request =
		RTNL_BEGIN(add ? RTM_NEWROUTE : RTM_DELROUTE, add ? NLM_F_CREATE : 0, rtmsg,
			   rtnl_family(route.to), address_length(route.to, route.bits),
			   .rtm_protocol = RTPROT_STATIC, RT_SCOPE_LINK, RTN_UNICAST);

	rtnl_put_address(request, RTA_DST, &prefix);
	mnl_attr_put_u32(request, RTA_OIF, route.index);
	mnl_attr_put_u32(request, RTA_TABLE, route.table);
	/* IPv6 prefers the address with the longest common prefix by itself. */
	if (route.source != NULL && address_is_v4(route.to))
		rtnl_put_address(request, RTA_PREFSRC, route.source);
	return request_change(netlink, request);
}

static int change_rule(const struct container *container, bool add, const struct in6_addr *source)
{
	struct nlmsghdr *request = RTNL_BEGIN(
		add ? RTM_NEWRULE : RTM_DELRULE, add ? NLM_F_CREATE | NLM_F_EXCL : 0, fib_rule_hdr,
		rtnl_family(source), .src_len = address_length(source, ADDRESS_BITS),
		.action = FR_ACT_TO_TBL);

	rtnl_put_address(request, FRA_SRC, source);
	mnl_attr_put_u32(request, FRA_PRIORITY, RULE_PRIORITY);
	mnl_attr_put_u32(request, FRA_TABLE, container->table);
	return request_change(NULL, request);
}

static int change_source_route(const struct container *container, bool add, unsigned int i)
{
	const struct address_list *list = &container->settings->addresses;
	const int err = change_route(NULL, add,
				     (struct route){&list->at[i], NULL, list->bits[i],
						    container->tap.index, container->table});

	return err != 0 && add ? err : change_rule(container, add, &list->at[i]);
}

/* The first address of the same IP version as `like` that only this side has, or NULL. */
static const struct in6_addr *find_source(const struct address_list *side,
					  const struct address_list *other,
					  const struct in6_addr *like)
{
	for (const struct in6_addr *at = side->at; at < side->at + side->count; at++)
		if (address_is_v4(at) == address_is_v4(like) && !IN6_IS_ADDR_LINKLOCAL(at) &&
		    !address_listed(other, at))
			return at;
	return NULL;
}

/* Routes one of the other side's addresses through this side's end of the veth pair. */
static int add_veth_route(const struct container *container, bool from_host,
			  const struct in6_addr *to)
{
	const struct address_list *own = &container->settings->addresses, *host = &container->host;
	const struct address_list *side = from_host ? host : own;
	const struct route route = {to, find_source(side, from_host ? own : host, to), ADDRESS_BITS,
				    (from_host ? container->host_veth : container->veth).index,
				    RT_TABLE_MAIN};

	if (route.source == NULL || IN6_IS_ADDR_LINKLOCAL(to) || address_listed(side, to))
		return 0;
	return change_route(from_host ? NULL : container->netns.netlink, true, route);
}

/* Once the interface is up, it is left alone unless its MTU changes or `prepare` is set. */
static int bring_up(const struct container *container, const struct netns *netns, const char *name,
		    const struct link *link, unsigned int mtu, bool prepare)
{
	const struct address_list *list = &container->settings->addresses;
	struct nlmsghdr *request;

	if (!prepare && link->flags & IFF_UP && link->mtu == mtu)
		return 0;
	/* Deleting the first IPv4 address of a subnet would otherwise delete the others too. */
	netns_set_sysctl(netns, true, name, "promote_secondaries", "1");
	for (unsigned int i = 0; i < list->count; i++)
		if (!address_is_v4(&list->at[i]))
			netns_set_sysctl(netns, false, name, "disable_ipv6", "0");
	request = RTNL_BEGIN(RTM_SETLINK, 0, ifinfomsg, .ifi_index = link->index,
			     .ifi_flags = IFF_UP, .ifi_change = IFF_UP);
	mnl_attr_put_u32(request, IFLA_MTU, mtu);
	return rtnl_exchange(netns->netlink, request, NULL, NULL);
}

static void delete_veth(const struct container *container)
{
	struct nlmsghdr *request = RTNL_BEGIN(RTM_DELLINK, 0, ifinfomsg, AF_UNSPEC);

	mnl_attr_put_strz(request, IFLA_IFNAME, container->veth_name);
	rtnl_exchange(NULL, request, NULL, NULL);
}

/*
 * The ends have no addresses, so neither would answer ND. With IFF_NOARP, an interface sends to its
 * own MAC address instead, so both ends get the same one.
 */
static int create_veth(const struct container *container)
{
	const struct ifinfomsg end = {.ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};
	struct nlmsghdr *request =
		rtnl_begin(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, &end, sizeof(end));
	struct nlattr *info, *data, *peer;
	struct rte_ether_addr mac;

	rte_eth_random_addr(mac.addr_bytes);
	mnl_attr_put_strz(request, IFLA_IFNAME, container->veth_name);
	mnl_attr_put(request, IFLA_ADDRESS, sizeof(mac), &mac);
	info = mnl_attr_nest_start(request, IFLA_LINKINFO);
	mnl_attr_put_strz(request, IFLA_INFO_KIND, "veth");
	data = mnl_attr_nest_start(request, IFLA_INFO_DATA);
	peer = mnl_attr_nest_start(request, VETH_INFO_PEER);
	memcpy(mnl_nlmsg_put_extra_header(request, sizeof(end)), &end, sizeof(end));
	mnl_attr_put_strz(request, IFLA_IFNAME, container->veth_name);
	mnl_attr_put(request, IFLA_ADDRESS, sizeof(mac), &mac);
	mnl_attr_put_u32(request, IFLA_NET_NS_FD, container->netns.fd);
	mnl_attr_nest_end(request, peer);
	mnl_attr_nest_end(request, data);
	mnl_attr_nest_end(request, info);
	return rtnl_exchange(NULL, request, NULL, NULL);
}

static int find_veth(struct container *container)
{
	const int err = rtnl_find_link(NULL, OWN_NSID, container->veth_name, &container->host_veth);

	return err != 0 ? err
			: rtnl_find_link(container->netns.netlink, OWN_NSID, container->veth_name,
					 &container->veth);
}

static bool connect_host(struct container *container, unsigned int mtu, bool prepare)
{
	const struct address_list *own = &container->settings->addresses, *host = &container->host;
	int err = find_veth(container);

	if (err != 0) {
		delete_veth(container);
		err = create_veth(container);
		err = err != 0 ? err : find_veth(container);
	}
	if (err == 0)
		err = bring_up(container, &OWN_NETNS, container->veth_name, &container->host_veth,
			       mtu, prepare);
	if (err == 0)
		err = bring_up(container, &container->netns, container->veth_name, &container->veth,
			       mtu, prepare);
	for (unsigned int i = 0; err == 0 && i < own->count; i++)
		err = add_veth_route(container, true, &own->at[i]);
	for (unsigned int i = 0; err == 0 && i < host->count; i++)
		err = add_veth_route(container, false, &host->at[i]);
	return err == 0 ||
	       set_error("cannot connect the host to the container through %s: %s; load the "
			 "module veth",
			 container->veth_name, strerror(-err));
}

static bool find_tap(struct container *container)
{
	return tap_find(container->netns.netlink, OWN_NSID, &container->tap);
}

static bool name_is_free(const struct container *container, const char *name)
{
	return rtnl_find_link(container->netns.netlink, OWN_NSID, name, &(struct link){0}) != 0 ||
	       set_error(
		       "the namespace %s has an interface %s already: delete it, or give the peer "
		       "another iface",
		       container->settings->netns, name);
}

/* A veth pair from before may lead to another namespace, or have routes for other addresses. */
static bool move_tap(struct container *container)
{
	struct nlmsghdr *request;
	int err = -ENODEV;

	if (!netns_is_own(&container->netns) && tap_find(NULL, OWN_NSID, &container->tap)) {
		if (!name_is_free(container, container->tap_name))
			return false;
		delete_veth(container);
		request = RTNL_BEGIN(RTM_SETLINK, 0, ifinfomsg, .ifi_index = container->tap.index);
		mnl_attr_put_u32(request, IFLA_NET_NS_FD, container->netns.fd);
		err = rtnl_exchange(NULL, request, NULL, NULL);
	}
	return find_tap(container) ||
	       set_error("cannot move the peer's interface into its namespace: %s", strerror(-err));
}

static bool add_addresses(const struct container *container)
{
	const struct address_list *list = &container->settings->addresses;
	char text[INET6_ADDRSTRLEN];

	for (unsigned int i = 0; i < list->count; i++) {
		int err = change_address(container, true, i);

		if (err == 0 && netns_is_own(&container->netns))
			err = change_source_route(container, true, i);
		if (err != 0)
			return set_error(
				"cannot give %s the address %s: %s; %s", container->tap_name,
				address_format(&list->at[i], text), strerror(-err),
				address_is_v4(&list->at[i]) ? "correct --address"
							    : "enable IPv6 in its namespace");
	}
	return true;
}

/* The interfaces are prepared again for a new tap, and after the addresses have changed. */
static bool set_up(struct container *container, unsigned int mtu)
{
	static struct address_list prepared_addresses;
	static unsigned int prepared_index;
	const struct address_list *list = &container->settings->addresses;
	bool prepare;
	int err;

	if (!find_tap(container) && !move_tap(container))
		return false;
	prepare = prepared_index != container->tap.index ||
		  memcmp(&prepared_addresses, list, sizeof(*list)) != 0;
	prepared_index = container->tap.index;
	prepared_addresses = *list;
	err = bring_up(container, &container->netns, container->tap_name, &container->tap, mtu,
		       prepare);
	if (err != 0)
		return set_error("cannot set %s up: %s", container->tap_name, strerror(-err));
	return add_addresses(container) && (netns_is_own(&container->netns) || list->count == 0 ||
					    connect_host(container, mtu, prepare));
}

bool container_set_up(const struct settings *settings, unsigned int mtu)
{
	struct container container;
	bool ok;

	if (!is_wanted(settings))
		return true;
	ok = container_open(&container, settings) && set_up(&container, mtu);
	netns_close(&container.netns);
	return ok;
}

bool container_lost_interface(const struct settings *settings)
{
	struct container container;
	bool lost;

	if (!is_wanted(settings) || !container_open(&container, settings))
		return false;
	lost = !find_tap(&container) && !tap_find(NULL, OWN_NSID, &container.tap);
	netns_close(&container.netns);
	return lost;
}

/* An address may share its route with one that stays, so call container_set_up() afterwards. */
void container_remove_addresses(const struct settings *settings, const struct address_list *kept)
{
	const struct address_list *list = &settings->addresses;
	struct container container;

	if (list->count == 0 || !container_open(&container, settings))
		return;
	find_veth(&container);
	for (unsigned int i = 0; i < list->count; i++) {
		if (address_listed(kept, &list->at[i]))
			continue;
		if (netns_is_own(&container.netns))
			change_source_route(&container, false, i);
		else if (container.host_veth.index != 0)
			change_route(NULL, false,
				     (struct route){&list->at[i], NULL, ADDRESS_BITS,
						    container.host_veth.index, RT_TABLE_MAIN});
		if (find_tap(&container))
			change_address(&container, false, i);
	}
	netns_close(&container.netns);
}

void container_tear_down(const struct settings *settings)
{
	struct container container;

	if (!is_wanted(settings))
		return;
	container_remove_addresses(settings, &(struct address_list){0});
	container_open(&container, settings);
	delete_veth(&container);
	netns_close(&container.netns);
}

/* Requests for the address arrive on the IPoIB interface, and replies leave through the tap. */
static bool check_own_address(const struct container *container, const struct in6_addr *address)
{
	const char *interface = container->settings->interface;
	char text[INET6_ADDRSTRLEN];

	if (address_listed(&container->host, address))
		return set_error("%s is an address of %s: give another, or give --netns",
				 address_format(address, text), interface);
	return !address_is_v4(address) ||
	       RTE_MAX(interface_sysctl("ipv4/conf", "all", "rp_filter"),
		       interface_sysctl("ipv4/conf", interface, "rp_filter")) != STRICT_RP_FILTER ||
	       set_error("with strict reverse-path filtering, %s would not answer ARP for %s: set "
			 "its rp_filter to 2, or give --netns",
			 interface, address_format(address, text));
}

static bool check(struct container *container)
{
	const struct address_list *list = &container->settings->addresses;

	if (!netns_is_own(&container->netns))
		return container->tap_name[0] == '\0' || find_tap(container) ||
		       name_is_free(container, container->tap_name);
	for (unsigned int i = 0; i < list->count; i++)
		if (!check_own_address(container, &list->at[i]))
			return false;
	return true;
}

bool container_check(const struct settings *settings)
{
	struct container container;
	bool ok;

	if (!is_wanted(settings))
		return true;
	if (settings->peer[0] != '\0' && !peer_makes_tap(settings->peer))
		return set_error("netns and address need a peer that makes an interface: use "
				 "net_tap, or virtio_user with /dev/vhost-net");
	ok = container_open(&container, settings) && check(&container);
	netns_close(&container.netns);
	return ok;
}
