/* SPDX-License-Identifier: BSD-3-Clause */
/* Queries and ioctls on the kernel's network interfaces. */
#ifndef QPMD_IPOIB_INTERFACE_H
#define QPMD_IPOIB_INTERFACE_H

#include <net/if.h>
#include <sys/ioctl.h>

#include "ipoib/address.h"

enum {
	ATTRIBUTE_SIZE = 32
};

/* Reads the first word of one of the interface's attributes in sysfs. */
bool interface_read(const char *interface, const char *name, char value[ATTRIBUTE_SIZE]);

/* Reads the number in net/FOLDER/INTERFACE/NAME. Returns -1 if there is no such setting. */
long interface_sysctl(const char *folder, const char *interface, const char *name);

/* Its index in this network namespace, or 0 if the kernel lists no such interface. */
unsigned int interface_index(const char *interface);

/* Fills in the request's name. Returns 0 or -errno. */
int interface_ioctl(const char *interface, unsigned long command, struct ifreq *request);

/* 0 if there is no interface with that index. */
unsigned int interface_mtu(unsigned int index);

/* Appends its addresses, as far as there is room. */
void interface_addresses(const char *interface, struct address_list *list);

#endif
