/* SPDX-License-Identifier: BSD-3-Clause */
/* A claim names traffic to take from the kernel. No two claims in a list overlap. */
#ifndef QPMD_IPOIB_CLAIM_H
#define QPMD_IPOIB_CLAIM_H

#include <qpmd.h>

#include "ipoib/address.h"

#define CLAIM_SYNTAX "ADDRESS[/PREFIX], udp:[ADDRESS:]PORT[-PORT], the same with tcp, or all"

enum {
	MAX_CLAIMS = 4096,
	CLAIM_NAME_SIZE = sizeof("udp:[]:65535-65535") + INET6_ADDRSTRLEN
};

/* In order of precedence, for a packet that matches claims of several kinds. */
enum claim_kind {
	CLAIM_ADDRESS_PORT,
	CLAIM_ADDRESS,
	CLAIM_PORT,
	CLAIM_ALL
};

struct sidecar_claim {
	enum claim_kind kind;
	struct in6_addr address;
	uint8_t bits; /* the prefix length; for IPv4, that of the mapped form */
	uint8_t protocol;
	uint16_t first_port, last_port;
	char name[CLAIM_NAME_SIZE]; /* the canonical spelling */
	/* These belong to an installed claim. */
	struct rte_flow **flows;
	struct kernel_port *kernel_ports;
};

struct claim_list {
	unsigned int count, groups, rules;
	uint16_t sorted[MAX_CLAIMS];         /* indexes of `at`, by kind, address and port */
	struct sidecar_claim at[MAX_CLAIMS]; /* in the order of their adding */
};

static inline bool claim_has_address(const struct sidecar_claim *claim)
{
	return claim->kind == CLAIM_ADDRESS || claim->kind == CLAIM_ADDRESS_PORT;
}

static inline bool claim_has_ports(const struct sidecar_claim *claim)
{
	return claim->protocol != 0;
}

static inline bool claim_is_group(const struct sidecar_claim *claim)
{
	return claim->kind == CLAIM_ADDRESS && address_is_multicast(&claim->address);
}

/* Whether the claim takes packets of that IP version. */
static inline bool claim_has_version(const struct sidecar_claim *claim, bool v4)
{
	return !claim_has_address(claim) || address_is_v4(&claim->address) == v4;
}

bool claim_parse(const char *text, struct sidecar_claim *claim);

/* How many of the claim's ports, from `port` on, one mask can match. It is a power of two. */
unsigned int claim_port_block(const struct sidecar_claim *claim, unsigned int port);
/* The claim needs a flow rule for each block of ports and each IP version. */
unsigned int claim_rule_count(const struct sidecar_claim *claim);

void claim_list_clear(struct claim_list *list);
/* Appends a copy of the claim. If the list has that claim already, it succeeds and does nothing. */
bool claim_list_insert(struct claim_list *list, const struct sidecar_claim *claim);
/*
 * The same for the claims in `text`, which are separated by commas or blanks. After a failure, the
 * claims before the bad one are still in the list.
 */
bool claim_list_add(struct claim_list *list, const char *text);

/* The list's copy of that claim, or NULL. */
const struct sidecar_claim *claim_list_find(const struct claim_list *list,
					    const struct sidecar_claim *claim);
/* Fails unless the list has exactly that claim. The error names any claim that overlaps it. */
bool claim_list_require(const struct claim_list *list, const struct sidecar_claim *claim);
/* Whether the list claims that port at that address by name, or with NULL, at any address. */
bool claim_list_has_port(const struct claim_list *list, uint8_t protocol,
			 const struct in6_addr *address, uint16_t port);
/* Whether the list takes the address, or names it together with a port. */
bool claim_list_has_address(const struct claim_list *list, const struct in6_addr *address);

#endif
