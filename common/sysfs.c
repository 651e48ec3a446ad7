/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/sysfs.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_string_fns.h>

static __rte_format_printf(2, 0) void make_path(char full[PATH_MAX], const char *path, va_list args)
{
	/* The same root as libibverbs uses, so that both see the same devices. */
	const char *root = secure_getenv("SYSFS_PATH");
	int used = snprintf(full, PATH_MAX, "%.2048s/", root != NULL ? root : "/sys");

	/* NOLINTNEXTLINE(clang-analyzer-valist.*): it errs on a file that is built twice */
	vsnprintf(full + used, PATH_MAX - used, path, args);
}

#define FULL_PATH(full, path)                \
	do {                                 \
		va_list args;                \
		va_start(args, path);        \
		make_path(full, path, args); \
		va_end(args);                \
	} while (0)

static size_t read_file(void *bytes, size_t size, const char *full)
{
	FILE *file = fopen(full, "re");

	if (file == NULL)
		return 0;
	size = fread(bytes, 1, size, file);
	fclose(file);
	return size;
}

static void read_line(char *text, size_t size, const char *full)
{
	text[read_file(text, size - 1, full)] = '\0';
	text[strcspn(text, "\n")] = '\0';
}

size_t sysfs_bytes(void *bytes, size_t size, const char *path, ...)
{
	char full[PATH_MAX];

	FULL_PATH(full, path);
	return read_file(bytes, size, full);
}

void sysfs_text(char *text, size_t size, const char *path, ...)
{
	char full[PATH_MAX];

	FULL_PATH(full, path);
	read_line(text, size, full);
}

long long sysfs_number(long long if_missing, const char *path, ...)
{
	char full[PATH_MAX], text[32];

	FULL_PATH(full, path);
	read_line(text, sizeof(text), full);
	return text[0] != '\0' ? strtoll(text, NULL, 0) : if_missing;
}

void sysfs_link(char *name, size_t size, const char *path, ...)
{
	char full[PATH_MAX], target[PATH_MAX] = "";

	FULL_PATH(full, path);
	if (readlink(full, target, sizeof(target) - 1) < 0)
		target[0] = '\0';
	rte_strlcpy(name, basename(target), size);
}

void sysfs_list(glob_t *names, const char *pattern, ...)
{
	char full[PATH_MAX];

	FULL_PATH(full, pattern);
	*names = (glob_t){0};
	glob(full, 0, NULL, names);
}
