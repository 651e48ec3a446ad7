/* SPDX-License-Identifier: BSD-3-Clause */
#include "fragment_filter.h"

#include <stdlib.h>

#include <rte_ip.h>
#include <rte_jhash.h>

#include "ip_headers.h"
#include "ipoib/address.h"

/* A bucket forgets its oldest datagram first. */
enum {
	BUCKETS = 256,
	BUCKET_SIZE = 16
};

struct datagram_key {
	struct in6_addr source, destination;
	uint32_t id;
	uint32_t protocol; /* IPv4's; in IPv6 the fragments of a datagram need not agree on it */
};

struct waiting {
	struct waiting *next;
	uint32_t length;
	uint8_t ip[];
};

struct entry {
	struct datagram_key key;
	uint64_t expires_at;
	enum {
		PORT_UNKNOWN,
		PORT_CLAIMED,
		PORT_UNCLAIMED
	} state;
	struct waiting *waiting;
};

struct fragment_filter {
	port_test *is_claimed;
	fragment_sink *sink;
	void *arg;
	size_t waiting_bytes;
	uint64_t swept_at;
	struct entry entries[BUCKETS * BUCKET_SIZE];
};

struct fragment_filter *fragment_filter_create(port_test *is_claimed, fragment_sink *sink,
					       void *arg)
{
	struct fragment_filter *filter = calloc(1, sizeof(*filter));

	if (filter != NULL) {
		filter->is_claimed = is_claimed;
		filter->sink = sink;
		filter->arg = arg;
	}
	return filter;
}

static void release_waiting(struct fragment_filter *filter, struct entry *entry)
{
	while (entry->waiting != NULL) {
		struct waiting *fragment = entry->waiting;

		if (entry->state == PORT_CLAIMED)
			filter->sink(fragment->ip, fragment->length, filter->arg);
		filter->waiting_bytes -= sizeof(*fragment) + fragment->length;
		entry->waiting = fragment->next;
		free(fragment);
	}
}

static void sweep(struct fragment_filter *filter, uint64_t now)
{
	for (size_t i = 0; i < RTE_DIM(filter->entries); i++)
		if (filter->entries[i].expires_at <= now)
			release_waiting(filter, &filter->entries[i]);
	filter->swept_at = now;
}

void fragment_filter_destroy(struct fragment_filter *filter)
{
	if (filter != NULL)
		sweep(filter, UINT64_MAX);
	free(filter);
}

static struct datagram_key read_key(const uint8_t *ip, const struct ip_headers *headers)
{
	const bool v4 = headers->v4;
	const uint8_t *source = ip + (v4 ? offsetof(struct rte_ipv4_hdr, src_addr)
					 : offsetof(struct rte_ipv6_hdr, src_addr));
	const uint8_t *destination = source + (v4 ? sizeof(in_addr_t) : sizeof(struct in6_addr));

	return (struct datagram_key){address_read(v4, source), address_read(v4, destination),
				     headers->id, v4 ? headers->protocol : IPPROTO_FRAGMENT};
}

/* A bucket is kept newest first, so the entry that is returned lasts until the next call. */
static struct entry *find_or_add(struct fragment_filter *filter, const struct datagram_key *key,
				 uint64_t now)
{
	struct entry *bucket =
		&filter->entries[rte_jhash(key, sizeof(*key), 0) % BUCKETS * BUCKET_SIZE];

	for (size_t i = 0; i < BUCKET_SIZE && bucket[i].expires_at > now; i++)
		if (memcmp(&bucket[i].key, key, sizeof(*key)) == 0)
			return &bucket[i];
	release_waiting(filter, &bucket[BUCKET_SIZE - 1]);
	memmove(bucket + 1, bucket, (BUCKET_SIZE - 1) * sizeof(*bucket));
	*bucket = (struct entry){*key, now + FRAGMENT_LIFE_MS};
	return bucket;
}

static bool hold(struct fragment_filter *filter, struct entry *entry, const uint8_t *ip,
		 uint32_t length, uint64_t now)
{
	const size_t size = sizeof(struct waiting) + length;
	struct waiting *fragment;

	if (filter->waiting_bytes + size > MAX_WAITING_BYTES && filter->swept_at != now)
		sweep(filter, now);
	fragment = filter->waiting_bytes + size <= MAX_WAITING_BYTES ? malloc(size) : NULL;
	if (fragment == NULL)
		return false;
	fragment->next = entry->waiting;
	fragment->length = length;
	memcpy(fragment->ip, ip, length);
	entry->waiting = fragment;
	filter->waiting_bytes += size;
	return true;
}

static bool shows_claimed_port(const struct fragment_filter *filter, const uint8_t *ip,
			       const struct ip_headers *headers)
{
	const struct datagram_key key = read_key(ip, headers);

	return filter->is_claimed(headers->protocol, &key.destination,
				  ip_headers_port(ip, headers->length, headers));
}

bool fragment_filter_take(struct fragment_filter *filter, const uint8_t *ip, uint32_t size,
			  uint64_t now_ms)
{
	struct ip_headers headers;
	struct datagram_key key;
	struct entry *entry;

	if (!ip_headers_read(ip, size, &headers) || headers.length > size)
		return true;
	if (!headers.fragment) {
		if (shows_claimed_port(filter, ip, &headers))
			filter->sink(ip, headers.length, filter->arg);
		return true;
	}
	key = read_key(ip, &headers);
	entry = find_or_add(filter, &key, now_ms);
	if (headers.offset == 0)
		entry->state =
			shows_claimed_port(filter, ip, &headers) ? PORT_CLAIMED : PORT_UNCLAIMED;
	if (entry->state == PORT_UNKNOWN)
		return hold(filter, entry, ip, headers.length, now_ms);
	if (entry->state == PORT_CLAIMED)
		filter->sink(ip, headers.length, filter->arg);
	release_waiting(filter, entry);
	return true;
}
