/* SPDX-License-Identifier: BSD-3-Clause */
#include "environment.h"

#include <stdlib.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "log.h"

#define DEVICES "QPMD_DEVICES"
#define SPACES  " \t\r\n"

enum {
	MAX_TEXT = 8191,
	MAX_ENTRIES = 256
};

struct entry {
	bool all;
	struct rte_pci_addr address;
	const char *name, *arguments;
};

static struct {
	bool loaded, malformed;
	char text[MAX_TEXT + 1];
	struct entry entries[MAX_ENTRIES];
	unsigned int count;
} devices;

/* Logs cause and fix, and yields false. */
#define MISTAKE(...) (LOG(ERR, DEVICES, __VA_ARGS__), false)

/* The entry for an address, or with NULL the entry `all`. */
static const struct entry *find(const struct rte_pci_addr *address)
{
	for (const struct entry *entry = devices.entries; entry < devices.entries + devices.count;
	     entry++)
		if (entry->all ? address == NULL
			       : address != NULL && rte_pci_addr_cmp(address, &entry->address) == 0)
			return entry;
	return NULL;
}

/* Kubernetes lists a pod's addresses with commas, which here begin device arguments. */
static bool has_address(const char *arguments)
{
	struct rte_kvargs *list = rte_kvargs_parse(arguments, NULL);
	struct rte_pci_addr address;
	bool found = false;

	for (unsigned int i = 0; list != NULL && i < list->count; i++)
		found |= rte_pci_addr_parse(list->pairs[i].key, &address) == 0;
	rte_kvargs_free(list);
	return found;
}

static bool add_entry(char *word)
{
	struct entry entry = {.name = strsep(&word, ",")};

	entry.arguments = word != NULL ? word : "";
	entry.all = strcasecmp(entry.name, "all") == 0;
	if (entry.name[0] == '\0' || strchr(entry.name, '=') != NULL)
		return MISTAKE(
			"a device argument stands alone: join it to its address with a comma "
			"and no space, as in 0000:03:00.0,devx=0");
	if (!entry.all && rte_pci_addr_parse(entry.name, &entry.address) != 0)
		return MISTAKE("\"%.64s\" is not a PCI address: give `all`, or addresses that "
			       "qpmd-info lists, separated by spaces",
			       entry.name);
	if (has_address(entry.arguments))
		return MISTAKE("a comma follows %s, and then another address: separate addresses "
			       "with spaces",
			       entry.name);
	if (find(entry.all ? NULL : &entry.address) != NULL)
		return MISTAKE("%s is given more than once: keep one", entry.name);
	if (devices.count == MAX_ENTRIES)
		return MISTAKE("it has more than %d addresses: give fewer, or `all`", MAX_ENTRIES);
	devices.entries[devices.count++] = entry;
	return true;
}

static bool parse(const char *value)
{
	char *rest;

	if (rte_strscpy(devices.text, value, sizeof(devices.text)) < 0)
		return MISTAKE("it is longer than %d characters: shorten it, or use `all`",
			       MAX_TEXT);
	for (char *word = strtok_r(devices.text, SPACES, &rest); word != NULL;
	     word = strtok_r(NULL, SPACES, &rest))
		if (!add_entry(word))
			return false;
	return true;
}

/* The first address that is no ConnectX, or NULL. A function may be plugged in at any time. */
static const char *first_unknown(void)
{
	struct qpmd_identity identity;

	for (unsigned int i = 0; i < devices.count; i++)
		if (!devices.entries[i].all &&
		    qpmd_find_device(devices.entries[i].name, &identity) != 0)
			return devices.entries[i].name;
	return NULL;
}

void environment_load(void)
{
	const char *value = getenv(DEVICES);

	if (devices.loaded)
		return;
	devices.loaded = true;
	devices.malformed = value != NULL && !parse(value);
	if (!devices.malformed && first_unknown() != NULL)
		LOG(ERR, DEVICES,
		    "%s is no ConnectX of this host, so no unlisted function is probed: give "
		    "addresses that qpmd-info lists",
		    first_unknown());
}

enum selection environment_selects(const struct rte_pci_addr *address, const char **arguments)
{
	const struct entry *entry;

	environment_load();
	entry = find(address) != NULL ? find(address) : find(NULL);
	*arguments = entry != NULL ? entry->arguments : "";
	if (devices.malformed)
		return UNCERTAIN;
	if (entry != NULL)
		return SELECTED;
	if (first_unknown() != NULL)
		return UNCERTAIN;
	return devices.count != 0 ? UNLISTED : NO_LIST;
}

const char *environment_driver_name(void)
{
	const char *name = getenv("QPMD_DRIVER_NAME");

	return name != NULL && name[0] != '\0' ? name : DRIVER_NAME;
}
