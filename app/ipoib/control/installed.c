/* SPDX-License-Identifier: BSD-3-Clause */
#include "installed.h"

#include <pthread.h>

#include "flow_rules.h"
#include "kernel_ports.h"

static struct claim_list installed;
/* It is held only to copy or search the list. Workers take it only for an oversize packet. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

const struct claim_list *installed_claims(void)
{
	return &installed;
}

bool installed_takes_port(uint8_t protocol, const struct in6_addr *address, uint16_t port)
{
	bool taken;

	pthread_mutex_lock(&lock);
	taken = claim_list_has_port(&installed, protocol, NULL, port) ||
		claim_list_has_port(&installed, protocol, address, port);
	pthread_mutex_unlock(&lock);
	return taken;
}

/* Removes what `claims` has installed, except for the claims that `kept` has too. */
static void withdraw(const struct port_config *config, struct claim_list *claims,
		     const struct claim_list *kept)
{
	for (struct sidecar_claim *claim = claims->at; claim < claims->at + claims->count; claim++)
		if (claim_list_find(kept, claim) == NULL) {
			kernel_ports_remove(claim, kept);
			flow_rules_remove(config, claim);
		}
}

/* The kernel's part comes first, since it is the likelier to fail and takes no traffic. */
static bool install_new(const struct port_config *config, struct claim_list *wanted)
{
	struct sidecar_claim *const end = wanted->at + wanted->count;
	bool ok = true;

	for (struct sidecar_claim *claim = wanted->at; claim < end; claim++) {
		const struct sidecar_claim *old = claim_list_find(&installed, claim);

		claim->flows = old != NULL ? old->flows : NULL;
		claim->kernel_ports = old != NULL ? old->kernel_ports : NULL;
	}
	for (struct sidecar_claim *claim = wanted->at; ok && claim < end; claim++)
		ok = claim->flows != NULL || kernel_ports_add(claim, wanted);
	for (struct sidecar_claim *claim = wanted->at; ok && claim < end; claim++)
		ok = claim->flows != NULL || flow_rules_install(config, claim);
	return ok;
}

/* The new rules are in the NIC before the old ones leave it. */
bool installed_replace(const struct port_config *config, struct claim_list *wanted)
{
	static struct claim_list before;

	if (!install_new(config, wanted)) {
		withdraw(config, wanted, &installed);
		return false;
	}
	before = installed;
	pthread_mutex_lock(&lock);
	installed = *wanted;
	pthread_mutex_unlock(&lock);
	withdraw(config, &before, &installed);
	kernel_ports_tick(&installed);
	return true;
}

void installed_remove_all(const struct port_config *config)
{
	static struct claim_list none;

	installed_replace(config, &none);
}
