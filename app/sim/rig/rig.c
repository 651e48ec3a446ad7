/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fprintf(stderr, "qpmd-sim: %s\n", g_strdup_vprintf(format, arguments));
	va_end(arguments);
	exit(2);
}

uint64_t monotonic_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

const char *link_name(const struct settings *settings, unsigned port)
{
	return settings->infiniband[port] ? "ib" : "eth";
}

bool has_subnet(const struct settings *settings)
{
	return settings->attachment != ATTACH_VERBS &&
	       memchr(settings->infiniband, true, settings->ports);
}

static void set_defaults(struct rig *rig, const char *folder)
{
	g_strlcpy(rig->folder, folder, sizeof(rig->folder));
	rig->memlock = NO_MEMLOCK_LIMIT;
	for (int i = 0; i < MAX_PORTS; i++) {
		rig->ports[i].mtu = ETH_DATA_LEN;
		rig->ports[i].flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST;
	}
}

/* Returns NULL and sets errno on failure. */
struct rig *rig_map(const char *folder, bool create)
{
	g_autofree char *path = g_build_filename(folder, "rig", NULL);
	int fd = open(path, O_RDWR | O_CLOEXEC | (create ? O_CREAT | O_EXCL : 0), 0600);
	struct rig *rig = MAP_FAILED;

	if (fd < 0)
		return NULL;
	if (!create || !ftruncate(fd, sizeof(*rig)))
		rig = mmap(NULL, sizeof(*rig), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (rig == MAP_FAILED)
		return NULL;
	if (create)
		set_defaults(rig, folder);
	return rig;
}

char *rig_path(const struct rig *rig, const char *name)
{
	return g_build_filename(rig->folder, name, NULL);
}

void rig_violation(struct rig *rig, enum violation kind, const char *text)
{
	uint32_t index = rig->violation_count++;

	if (index >= KEPT_VIOLATIONS)
		return;
	rig->violations[index].kind = kind;
	g_strlcpy(rig->violations[index].text, text, sizeof(rig->violations[index].text));
	fprintf(stderr, "qpmd-sim: violation (%s): %s\n", violation_name(kind), text);
}

const uint64_t *rig_counter(const struct nic_counters *counters, const char *name)
{
#define X(counter)                   \
	if (!strcmp(name, #counter)) \
		return &counters->counter;
	NIC_COUNTERS(X)
#undef X
	return NULL;
}

int rig_locks(const struct rig *rig)
{
	g_autofree char *path = rig_path(rig, "rig");

	return open(path, O_RDWR | O_CLOEXEC);
}

bool rig_lock(int locks, unsigned which, bool take)
{
	struct flock lock = {.l_type = take ? F_WRLCK : F_UNLCK, .l_start = which, .l_len = 1};

	return !fcntl(locks, F_OFD_SETLK, &lock);
}

bool rig_is_locked(int locks, unsigned which)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = which, .l_len = 1};

	return !fcntl(locks, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}
