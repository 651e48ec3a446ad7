/* SPDX-License-Identifier: BSD-3-Clause */
/* A claim names traffic to take from the kernel. Lists of claims never hold two that overlap. */
#ifndef QPMD_IPOIB_CLAIM_H
#define QPMD_IPOIB_CLAIM_H

#include <qpmd.h>

#include "address.h"

enum {
	MAX_CLAIMS = 4096,
	CLAIM_NAME_SIZE = RTE_SIZEOF_FIELD(struct qpmd_claim, name)
};

/* In order of precedence, for a packet that meets an address and a port. */
enum claim_kind {
	CLAIM_ADDRESS,
	CLAIM_PORT,
	CLAIM_ALL
};

struct claim {
	enum claim_kind kind;
	struct in6_addr address;
	uint8_t bits; /* of the 128, for IPv4 too */
	uint8_t protocol;
	uint16_t port;
	char name[CLAIM_NAME_SIZE]; /* the same for every spelling */
	struct rte_flow *rules[2];  /* for IPv4 and for IPv6, while it is in force */
};

struct claim_list {
	unsigned int count;
	struct claim at[MAX_CLAIMS];
};

bool claim_parse(const char *text, struct claim *claim);

/* Appends the claims in `text`, which commas or blanks separate. On failure some may be there. */
bool claim_list_add(struct claim_list *list, const char *text);
struct claim *claim_list_find(struct claim_list *list, const char *name);
/* Whether a claim takes all that goes to the address. */
bool claim_list_holds(const struct claim_list *list, const struct in6_addr *address);
void claim_list_remove(struct claim_list *list, struct claim *claim);

#endif
