/* SPDX-License-Identifier: BSD-3-Clause */
#include "imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_debug.h>

static const struct link_map *find_library(const char *library)
{
	const struct link_map *map = _r_debug.r_map;

	while (map != NULL && strstr(map->l_name, library) == NULL)
		map = map->l_next;
	return map;
}

static uintptr_t dynamic_entry(const struct link_map *map, Elf64_Sxword tag)
{
	const Elf64_Dyn *entry = map->l_ld;

	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

/* EAL loads the driver for itself, so what only that needs is not in the global scope. */
void *import_original(const char *name)
{
	const struct link_map *driver = find_library(DRIVER);
	void *function = dlsym(RTLD_DEFAULT, name);

	return function == NULL && driver != NULL
		       ? dlsym(dlopen(driver->l_name, RTLD_NOW | RTLD_NOLOAD), name)
		       : function;
}

bool import_divert(const char *library, const char *name, void *replacement)
{
	const struct link_map *map = find_library(library);

	if (map == NULL)
		return false;
	const Elf64_Rela *calls = (void *)dynamic_entry(map, DT_JMPREL);
	const Elf64_Sym *symbols = (void *)dynamic_entry(map, DT_SYMTAB);
	const char *names = (void *)dynamic_entry(map, DT_STRTAB);

	for (size_t i = 0; i < dynamic_entry(map, DT_PLTRELSZ) / sizeof(*calls); i++) {
		void **slot = (void **)(map->l_addr + calls[i].r_offset);

		if (strcmp(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, name) != 0)
			continue;
		RTE_VERIFY(mprotect(RTE_PTR_ALIGN_FLOOR(slot, getpagesize()), getpagesize(),
				    PROT_READ | PROT_WRITE) == 0);
		*slot = replacement;
		return true;
	}
	return false;
}
