/* SPDX-License-Identifier: BSD-3-Clause */
#include "tap.h"

#include <glob.h>
#include <linux/if_tun.h>
#include <linux/net_namespace.h>
#include <stdio.h>
#include <stdlib.h>

#include <ethdev_driver.h>

#include "interface.h"
#include "ipoib/error.h"

#define FD_FOLDER "/proc/self/fdinfo/"

enum {
	MAX_NAMESPACES = 4096
};

struct namespaces {
	unsigned int count;
	int ids[MAX_NAMESPACES];
};

static int tap_fd = -1; /* one of the driver's descriptors */

/* Neither driver gives out its descriptors, but the kernel marks those of a tap interface. */
static int find_descriptor(void)
{
	glob_t files = {0};
	int fd = -1;

	glob(FD_FOLDER "*", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && fd < 0; i++) {
		FILE *file = fopen(files.gl_pathv[i], "re");
		char line[128], name[IF_NAMESIZE];

		if (file == NULL)
			continue;
		while (fd < 0 && fgets(line, sizeof(line), file) != NULL)
			if (sscanf(line, "iff: %15s", name) == 1)
				fd = strtol(files.gl_pathv[i] + strlen(FD_FOLDER), NULL, 10);
		fclose(file);
	}
	globfree(&files);
	return fd;
}

/*
 * net_tap carries frames of any length up to the MTU in ethdev's data. But it reports a limit of
 * 1522 bytes, so rte_eth_dev_set_mtu() refuses to store a larger one.
 */
int tap_attach(uint16_t port, uint16_t mtu)
{
	struct ifreq request = {.ifr_mtu = mtu};
	char name[IF_NAMESIZE];

	tap_fd = find_descriptor();
	rte_eth_devices[port].data->mtu = mtu;
	return tap_name(name) ? interface_ioctl(name, SIOCSIFMTU, &request) : -ENODEV;
}

void tap_detach(void)
{
	tap_fd = -1;
}

bool tap_name(char name[IF_NAMESIZE])
{
	struct ifreq request = {0};

	if (ioctl(tap_fd, TUNGETIFF, &request) != 0)
		return false;
	memcpy(name, request.ifr_name, IF_NAMESIZE);
	return true;
}

/* Another namespace may have an interface of the same name, so the MAC address must agree too. */
bool tap_find(struct mnl_socket *netlink, int nsid, struct link *link)
{
	struct ifreq request = {0};
	char name[IF_NAMESIZE];

	return tap_name(name) && ioctl(tap_fd, SIOCGIFHWADDR, &request) == 0 &&
	       rtnl_find_link(netlink, nsid, name, link) == 0 &&
	       memcmp(&link->mac, request.ifr_hwaddr.sa_data, sizeof(link->mac)) == 0;
}

static int collect_namespace(const struct nlmsghdr *message, void *arg)
{
	const struct nlattr *id = rtnl_attribute(message, sizeof(struct rtgenmsg), NETNSA_NSID);
	struct namespaces *all = arg;

	if (id != NULL && all->count < MAX_NAMESPACES)
		all->ids[all->count++] = mnl_attr_get_u32(id);
	return MNL_CB_OK;
}

/*
 * When an interface leaves a namespace, the kernel gives its new one an ID there. TUNGETDEVNETNS
 * would be more direct, but it can crash kernels before 6.10 while a namespace is being deleted.
 */
static bool locate(int *nsid, struct link *link)
{
	static struct namespaces all;

	if (tap_find(NULL, *nsid, link))
		return true;
	all.ids[0] = OWN_NSID;
	all.count = 1;
	rtnl_exchange(NULL, RTNL_BEGIN(RTM_GETNSID, NLM_F_DUMP, rtgenmsg, AF_UNSPEC),
		      collect_namespace, &all);
	for (unsigned int i = 0; i < all.count; i++) {
		*nsid = all.ids[i];
		if (tap_find(NULL, *nsid, link))
			return true;
	}
	return false;
}

/* The kernel makes up an IPv6 link-local address for every interface, so that does not count. */
static int note_address(const struct nlmsghdr *message, void *found)
{
	const struct ifaddrmsg *address = mnl_nlmsg_get_payload(message);

	*(bool *)found |= address->ifa_family == AF_INET || address->ifa_scope != RT_SCOPE_LINK;
	return MNL_CB_OK;
}

static bool has_address(int nsid, const struct link *link, uint8_t family)
{
	struct nlmsghdr *request =
		RTNL_BEGIN(RTM_GETADDR, NLM_F_DUMP, ifaddrmsg, family, .ifa_index = link->index);
	bool found = false;

	if (nsid != OWN_NSID)
		mnl_attr_put_u32(request, IFA_TARGET_NETNSID, nsid);
	rtnl_exchange(NULL, request, note_address, &found);
	return found;
}

bool tap_is_ready(void)
{
	static int nsid = OWN_NSID;
	char name[IF_NAMESIZE];
	struct link link;

	if (!tap_name(name))
		return set_error(
			"the peer's interface has been deleted: the sidecar makes a new one");
	if (!locate(&nsid, &link))
		return set_error("%s is in a namespace that the sidecar cannot see: move it there "
				 "in one step, or give --netns",
				 name);
	if (!(link.flags & IFF_UP))
		return set_error("%s is down: set it up, or give --netns and --address", name);
	return link.has_master || has_address(nsid, &link, AF_INET) ||
	       has_address(nsid, &link, AF_INET6) ||
	       set_error("%s has no address: give it a claimed one, as --address does", name);
}
