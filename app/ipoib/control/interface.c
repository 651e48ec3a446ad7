/* SPDX-License-Identifier: BSD-3-Clause */
#include "interface.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_word(const char *path, char value[ATTRIBUTE_SIZE])
{
	FILE *file = fopen(path, "re");
	bool found;

	if (file == NULL)
		return false;
	found = fscanf(file, "%31s", value) == 1;
	fclose(file);
	return found;
}

bool interface_read(const char *interface, const char *name, char value[ATTRIBUTE_SIZE])
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/class/net/%s/%s", interface, name);
	return read_word(path, value);
}

long interface_sysctl(const char *folder, const char *interface, const char *name)
{
	char path[96], value[ATTRIBUTE_SIZE];

	snprintf(path, sizeof(path), "/proc/sys/net/%s/%s/%s", folder, interface, name);
	return read_word(path, value) ? strtol(value, NULL, 10) : -1;
}

unsigned int interface_index(const char *interface)
{
	struct if_nameindex *all = if_nameindex();
	unsigned int index = 0;

	if (all == NULL)
		return 0;
	for (const struct if_nameindex *at = all; at->if_index != 0; at++)
		if (strcmp(at->if_name, interface) == 0)
			index = at->if_index;
	if_freenameindex(all);
	return index;
}

int interface_ioctl(const char *interface, unsigned long command, struct ifreq *request)
{
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int err;

	if (fd < 0)
		return -errno;
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", interface);
	err = ioctl(fd, command, request) == 0 ? 0 : -errno;
	close(fd);
	return err;
}

unsigned int interface_mtu(unsigned int index)
{
	struct ifreq request = {0};
	char name[IF_NAMESIZE];

	return if_indextoname(index, name) != NULL &&
			       interface_ioctl(name, SIOCGIFMTU, &request) == 0
		       ? request.ifr_mtu
		       : 0;
}

static struct in6_addr read_sockaddr(const struct sockaddr *any)
{
	const struct sockaddr_in6 *v6 = (const void *)any;
	const struct sockaddr_in *v4 = (const void *)any;

	return any->sa_family == AF_INET ? address_read(true, &v4->sin_addr) : v6->sin6_addr;
}

static void append(struct address_list *list, const struct ifaddrs *entry)
{
	const struct in6_addr mask = read_sockaddr(entry->ifa_netmask);
	unsigned int host_bits = 0;

	for (size_t i = entry->ifa_addr->sa_family == AF_INET ? V4_OFFSET : 0; i < sizeof(mask);
	     i++)
		host_bits += 8 - __builtin_popcount(mask.s6_addr[i]);
	list->bits[list->count] = ADDRESS_BITS - host_bits;
	list->at[list->count++] = read_sockaddr(entry->ifa_addr);
}

void interface_addresses(const char *interface, struct address_list *list)
{
	struct ifaddrs *all;

	if (getifaddrs(&all) != 0)
		return;
	for (struct ifaddrs *at = all; at != NULL && list->count < MAX_ADDRESSES;
	     at = at->ifa_next) {
		const int family = at->ifa_addr != NULL ? at->ifa_addr->sa_family : AF_UNSPEC;
		/* An IPv4 address may have a label, as in ib0:1. */
		const size_t length = strcspn(at->ifa_name, ":");

		if ((family == AF_INET || family == AF_INET6) && length == strlen(interface) &&
		    strncmp(at->ifa_name, interface, length) == 0)
			append(list, at);
	}
	freeifaddrs(all);
}
