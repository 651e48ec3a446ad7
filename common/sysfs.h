/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading sysfs. Paths are printf formats, relative to its root. */
#ifndef QPMD_COMMON_SYSFS_H
#define QPMD_COMMON_SYSFS_H

#include <glob.h>
#include <stddef.h>

#include <rte_common.h>

/* Returns the number of bytes read, which is 0 if the file cannot be read. */
size_t sysfs_bytes(void *bytes, size_t size, const char *path, ...) __rte_format_printf(3, 4);
/* A file's first line. Leaves `text` empty if there is none. */
void sysfs_text(char *text, size_t size, const char *path, ...) __rte_format_printf(3, 4);
long long sysfs_number(long long if_missing, const char *path, ...) __rte_format_printf(2, 3);
/* The last part of the name that a link leads to. Leaves `name` empty if there is none. */
void sysfs_link(char *name, size_t size, const char *path, ...) __rte_format_printf(3, 4);
/* The sorted full paths that match. Release with globfree(). */
void sysfs_list(glob_t *names, const char *pattern, ...) __rte_format_printf(2, 3);

#endif
