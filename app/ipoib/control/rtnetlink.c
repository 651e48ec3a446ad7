/* SPDX-License-Identifier: BSD-3-Clause */
#include "rtnetlink.h"

#include <errno.h>

enum {
	REQUEST_SIZE = 512,
	REPLY_SIZE = 32768
};

struct mnl_socket *rtnl_open(void)
{
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);

	/* Otherwise a dump ignores the attributes of its request. */
	if (netlink != NULL)
		mnl_socket_setsockopt(netlink, NETLINK_GET_STRICT_CHK, &(int){1}, sizeof(int));
	return netlink;
}

struct nlmsghdr *rtnl_begin(uint16_t type, uint16_t flags, const void *header, size_t size)
{
	static char buffer[REQUEST_SIZE] __rte_aligned(NLMSG_ALIGNTO);
	struct nlmsghdr *request;

	memset(buffer, 0, sizeof(buffer));
	request = mnl_nlmsg_put_header(buffer);
	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
	return request;
}

int rtnl_exchange(struct mnl_socket *netlink, const struct nlmsghdr *request, mnl_cb_t callback,
		  void *arg)
{
	static char reply[REPLY_SIZE] __rte_aligned(NLMSG_ALIGNTO);
	struct mnl_socket *used = netlink != NULL ? netlink : rtnl_open();
	ssize_t result = used != NULL ? mnl_socket_sendto(used, request, request->nlmsg_len) : -1;
	int err;

	while (result > 0 && (result = mnl_socket_recvfrom(used, reply, sizeof(reply))) > 0)
		result = mnl_cb_run(reply, result, 0, 0, callback, arg);
	err = result == MNL_CB_STOP ? 0 : -errno;
	if (used != NULL && used != netlink)
		mnl_socket_close(used);
	return err;
}

void rtnl_put_address(struct nlmsghdr *request, uint16_t type, const struct in6_addr *address)
{
	const struct ip_address ip = address_to_ip(address);

	mnl_attr_put(request, type, ip_size(ip.version), ip.bytes);
}

const struct nlattr *rtnl_attribute(const struct nlmsghdr *message, size_t header, uint16_t type)
{
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, header)
	{
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	}
	return NULL;
}

static int read_link(const struct nlmsghdr *message, void *arg)
{
	const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
	const struct nlattr *mtu = rtnl_attribute(message, sizeof(*info), IFLA_MTU);
	const struct nlattr *mac = rtnl_attribute(message, sizeof(*info), IFLA_ADDRESS);
	struct link *link = arg;

	*link = (struct link){info->ifi_index, info->ifi_flags,
			      mtu != NULL ? mnl_attr_get_u32(mtu) : 0,
			      rtnl_attribute(message, sizeof(*info), IFLA_MASTER) != NULL};
	if (mac != NULL && mnl_attr_get_payload_len(mac) == sizeof(link->mac))
		memcpy(&link->mac, mnl_attr_get_payload(mac), sizeof(link->mac));
	return MNL_CB_OK;
}

int rtnl_find_link(struct mnl_socket *netlink, int nsid, const char *name, struct link *link)
{
	struct nlmsghdr *request = RTNL_BEGIN(RTM_GETLINK, 0, ifinfomsg, AF_UNSPEC);

	*link = (struct link){0};
	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	if (nsid != OWN_NSID)
		mnl_attr_put_u32(request, IFLA_TARGET_NETNSID, nsid);
	return rtnl_exchange(netlink, request, read_link, link);
}
