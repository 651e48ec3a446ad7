/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --netns and --address: the tap interface's namespace, addresses and routes. Without those
 * options, each call succeeds and does nothing.
 */
#ifndef QPMD_IPOIB_CONTAINER_H
#define QPMD_IPOIB_CONTAINER_H

#include "settings.h"

/* Finds what would make container_set_up() fail, and changes nothing. The peer need not be open. */
bool container_check(const struct settings *settings);

/* Adds whatever is missing, so it can be called each second. */
bool container_set_up(const struct settings *settings, unsigned int mtu);

/* Whether the interface is in some other namespace, from which only a new one can replace it. */
bool container_lost_interface(const struct settings *settings);

/* Takes back the addresses that `kept` lacks. */
void container_remove_addresses(const struct settings *settings, const struct address_list *kept);
/* Removes what would outlast the tap interface. */
void container_tear_down(const struct settings *settings);

#endif
