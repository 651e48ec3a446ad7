/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Selects the fragments of datagrams to claimed ports. Only a datagram's first fragment has the
 * port, so fragments that arrive before it are queued.
 */
#ifndef QPMD_IPOIB_FRAGMENT_FILTER_H
#define QPMD_IPOIB_FRAGMENT_FILTER_H

#include "port_config.h"

enum {
	FRAGMENT_LIFE_MS = 5000,
	MAX_WAITING_BYTES = 4 << 20
};

struct fragment_filter;

/* Receives a selected IP packet, which is valid only during the call. */
typedef void fragment_sink(const uint8_t *ip, uint32_t length, void *arg);

/* Returns NULL if there is no memory. */
struct fragment_filter *fragment_filter_create(port_test *is_claimed, fragment_sink *sink,
					       void *arg);
/* Accepts NULL. */
void fragment_filter_destroy(struct fragment_filter *filter);

/*
 * Accepts any IP packet, fragmented or not. Returns false if a fragment had to be queued and there
 * was no room.
 */
bool fragment_filter_take(struct fragment_filter *filter, const uint8_t *ip, uint32_t size,
			  uint64_t now_ms);

#endif
