/* SPDX-License-Identifier: BSD-3-Clause */
#include "heap.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include <rte_debug.h>
#include <rte_malloc.h>

#include "failing.h"
#include "imports.h"
#include "poison.h"

enum {
	GUARD_SIZE = 256,
	QUARANTINE = 64
};

struct block {
	char *start;
	size_t size, before;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *live; /* a tsearch() tree */
static struct block *quarantine[QUARANTINE];
static unsigned int frees;
static const char *harm;

static int by_start(const void *a, const void *b)
{
	const char *first = ((const struct block *)a)->start,
		   *second = ((const struct block *)b)->start;

	return (first > second) - (first < second);
}

static void *allocate_on(const char *type, size_t size, unsigned int alignment, int socket)
{
	const size_t before = RTE_MAX(alignment, (unsigned int)GUARD_SIZE);
	char *whole =
		failing_strikes(FAILING_ALLOCATION, "rte_zmalloc")
			? NULL
			: rte_zmalloc_socket(type, before + size + GUARD_SIZE, alignment, socket);
	struct block *block;

	if (whole == NULL)
		return NULL;
	block = malloc(sizeof(*block));
	RTE_VERIFY(block != NULL);
	*block = (struct block){whole + before, size, before};
	poison(whole, before);
	poison(block->start + size, GUARD_SIZE);
	pthread_mutex_lock(&lock);
	RTE_VERIFY(tsearch(block, &live, by_start) != NULL);
	pthread_mutex_unlock(&lock);
	return whole + before;
}

void *heap_allocate(const char *type, size_t size, unsigned int alignment)
{
	return allocate_on(type, size, alignment, SOCKET_ID_ANY);
}

static void check_guards(const struct block *block)
{
	if (!poison_holds(block->start - block->before, block->before) ||
	    !poison_holds(block->start + block->size, GUARD_SIZE))
		harm = "a block of EAL's memory was overrun";
}

static void check_live(const void *node, VISIT visit, int depth __rte_unused)
{
	if (visit == postorder || visit == leaf)
		check_guards(*(struct block *const *)node);
}

/* Puts a block, or NULL, in the place of the one that was freed longest ago. */
static void detain(struct block *block)
{
	struct block *oldest = quarantine[frees % QUARANTINE];

	quarantine[frees++ % QUARANTINE] = block;
	if (oldest == NULL)
		return;
	check_guards(oldest);
	if (!poison_holds(oldest->start, oldest->size))
		harm = "a block of EAL's memory was written after rte_free()";
	poison_lift(oldest->start - oldest->before, oldest->before + oldest->size + GUARD_SIZE);
	rte_free(oldest->start - oldest->before);
	free(oldest);
}

void heap_free(void *start)
{
	struct block **found, *block;

	pthread_mutex_lock(&lock);
	found = tfind(&(struct block){start}, &live, by_start);
	if (found != NULL) {
		block = *found;
		tdelete(block, &live, by_start);
		poison(start, block->size);
		detain(block);
	} else if (start != NULL) {
		harm = "a block of EAL's memory was freed twice";
	}
	pthread_mutex_unlock(&lock);
}

const char *heap_check(void)
{
	const char *found;

	pthread_mutex_lock(&lock);
	twalk(live, check_live);
	for (int i = 0; i < QUARANTINE; i++)
		detain(NULL);
	found = harm;
	harm = NULL;
	pthread_mutex_unlock(&lock);
	return found;
}

void heap_install(void)
{
	import_divert(LIBRARY, "rte_zmalloc", heap_allocate);
	import_divert(LIBRARY, "rte_zmalloc_socket", allocate_on);
	import_divert(LIBRARY, "rte_free", heap_free);
}
