/* SPDX-License-Identifier: BSD-3-Clause */
/* Any text as a port's arguments and as the sidecar's file. A refusal must give its reason. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "input.h"
#include "ipoib/control/settings.h"
#include "ipoib/error.h"

/* The driver's header and the sidecar's do not fit in one file. */
#include "arguments.h"

static int file;

int LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	file = memfd_create("settings", 0);
	log_open();
	return 0;
}

static void check_name_means_the_same(const struct sidecar_claim *claim)
{
	struct sidecar_claim again;

	RTE_VERIFY(claim_parse(claim->name, &again) && strcmp(again.name, claim->name) == 0);
	RTE_VERIFY(again.kind == claim->kind && again.bits == claim->bits &&
		   again.protocol == claim->protocol && again.first_port == claim->first_port &&
		   again.last_port == claim->last_port &&
		   IN6_ARE_ADDR_EQUAL(&again.address, &claim->address));
}

static void try_file(const uint8_t *data, size_t size)
{
	static struct settings settings;
	char path[32];

	memset(&settings, 0, offsetof(struct settings, claims.at));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	RTE_VERIFY(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
	set_error("no reason");
	if (!settings_load(&settings, path))
		RTE_VERIFY(strstr(last_error(), path) != NULL &&
			   strchr(last_error(), '\n') == NULL);
	for (unsigned int i = 0; i < settings.claims.count; i++)
		check_name_means_the_same(&settings.claims.at[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	log_capture();
	if (!arguments_accepted(text))
		RTE_VERIFY(strstr(log_cause(0), "net_qpmd0: ") != NULL);
	free(text);
	try_file(data, size);
	return 0;
}
