/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When its other end goes away, net_memif marks the port as disconnected and unmaps the shared
 * rings at once, on EAL's interrupt thread, while a burst may still be using them. It tells nobody
 * beforehand, so its munmap() is the only place to wait for that burst.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "workers.h"

int munmap(void *addr, size_t len)
{
	int (*next)(void *, size_t) = dlsym(RTLD_NEXT, "munmap");
	Dl_info caller;

	if (dladdr(__builtin_return_address(0), &caller) != 0 &&
	    strstr(caller.dli_fname, "librte_net_memif") != NULL)
		workers_await_bursts();
	return next(addr, len);
}
