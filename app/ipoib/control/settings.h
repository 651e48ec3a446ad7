/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of `run` and `check`. The command line and the file use the same names. */
#ifndef QPMD_IPOIB_SETTINGS_H
#define QPMD_IPOIB_SETTINGS_H

#include <net/if.h>

#include <qpmd.h>

#include "claim.h"
#include "devargs.h"
#include "words.h"

enum {
	MAX_WORD_SIZE = 512,
	MAX_EAL_WORDS = 64,
	MIN_MTU = 576,
	MAX_MTU = 9000
};

struct settings {
	char interface[IF_NAMESIZE];
	char peer[DEVARGS_SIZE];
	unsigned int queues;
	unsigned int peer_mtu;          /* 0 if not given */
	struct rte_ether_addr peer_mac; /* zero if not given */
	enum qpmd_ipoib_mode mode;
	bool no_devx;
	struct address_list gateways;
	char netns[MAX_WORD_SIZE];
	struct address_list addresses;
	char eal[MAX_EAL_WORDS][MAX_WORD_SIZE];
	unsigned int eal_count;
	const char *file; /* the last one that was read, or NULL */
	struct claim_list claims;
};

/* Appends the value if the setting is a list, and otherwise replaces it. */
bool settings_set(struct settings *settings, const char *name, const char *value);
bool settings_is_list(const char *name);
bool settings_add_eal(struct settings *settings, const char *word, size_t length);

/* Whether a running sidecar can change from the one to the other. */
bool settings_allow_reload(const struct settings *old, const struct settings *fresh);

/* Reads a configuration file. It is in settings_file.c. */
bool settings_load(struct settings *settings, const char *path);

#endif
