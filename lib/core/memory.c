/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/memory.h"

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_memory.h>

#include "backend/command.h"

#define CALLBACK_NAME "qpmd"

enum {
	MAX_BUFFER = UINT16_MAX + 1
};

/* What lies behind each range of the key table. Several ranges may share a region. */
struct memory {
	/* EAL's callbacks take it under EAL's own locks, so nothing under it may call EAL. */
	pthread_mutex_t lock;
	struct source {
		struct ibv_mr *region;
		struct ibv_mr
			*send_region; /* in the context of the send queues, if that is another */
		const struct rte_mempool *pool; /* whose end ends the range; or NULL */
		bool bridge;                    /* see add_grown_heap() */
	} sources[KEY_TABLE_SIZE];
};

static bool is_covered(const struct qpmd_device *device, uintptr_t start, uint64_t length,
		       const struct rte_mempool *pool)
{
	for (uint32_t i = 0; i < device->keys.count; i++) {
		const struct rte_mempool *owner = device->memory->sources[i].pool;

		if ((owner == NULL || owner == pool) && !device->memory->sources[i].bridge &&
		    key_covers(&device->keys.ranges[i], start, length))
			return true;
	}
	return false;
}

/* Writes entry `index`, and makes the table `count` long, in one step for its readers. */
static void publish(struct qpmd_device *device, uint32_t index, struct key_range range,
		    struct source source, uint32_t count)
{
	rte_seqcount_write_begin(&device->keys.generation);
	device->keys.ranges[index] = range;
	device->keys.count = count;
	rte_seqcount_write_end(&device->keys.generation);
	device->memory->sources[index] = source;
}

static void unregister(struct nic *nic, const struct source *source)
{
	if (source->send_region != NULL)
		command_unregister(nic->sender, source->send_region);
	command_unregister(nic, source->region);
}

static void remove_entry(struct qpmd_device *device, uint32_t index)
{
	const uint32_t last = device->keys.count - 1;
	struct source *sources = device->memory->sources;
	const struct source source = sources[index];

	publish(device, index, device->keys.ranges[last], sources[last], last);
	for (uint32_t i = 0; i < last; i++)
		if (sources[i].region == source.region)
			return;
	unregister(device->nic, &source);
}

/* Gives up a bridge if the table is full. Returns the number of entries. */
static uint32_t make_room(struct qpmd_device *device)
{
	for (uint32_t i = 0; i < KEY_TABLE_SIZE && device->keys.count == KEY_TABLE_SIZE; i++)
		if (device->memory->sources[i].bridge)
			remove_entry(device, i);
	return device->keys.count;
}

static int add_locked(struct qpmd_device *device, uintptr_t start, uint64_t length,
		      struct source source)
{
	struct nic *nic = device->nic;
	uint32_t count;
	int err;

	if (is_covered(device, start, length, source.pool))
		return 0;
	count = make_room(device);
	if (count == KEY_TABLE_SIZE)
		return FAIL(
			ENOSPC,
			"packet memory lies in over %d pieces: use larger pages, or fewer pools",
			KEY_TABLE_SIZE);
	err = command_register(nic, (void *)start, length, &source.region);
	if (err != 0)
		return err;
	if (nic->sender != NULL && nic->sender->pd != nic->pd)
		err = command_register(nic->sender, (void *)start, length, &source.send_region);
	if (err != 0) {
		unregister(nic, &source);
		return err;
	}
	publish(device, count,
		(struct key_range){
			start, length, source.region->lkey,
			(source.send_region != NULL ? source.send_region : source.region)->lkey},
		source, count + 1);
	return 0;
}

static int add(struct qpmd_device *device, uintptr_t start, uint64_t length,
	       const struct rte_mempool *pool)
{
	int err;

	pthread_mutex_lock(&device->memory->lock);
	err = add_locked(device, start, length, (struct source){.pool = pool});
	pthread_mutex_unlock(&device->memory->lock);
	return err;
}

/*
 * Takes addresses out of the table. What is left of a range keeps its key, which posted WQEs hold;
 * the region is released with its last piece.
 */
static void cut(struct qpmd_device *device, uintptr_t start, uintptr_t end)
{
	struct key_table *keys = &device->keys;

	pthread_mutex_lock(&device->memory->lock);
	for (uint32_t i = keys->count; i-- > 0;) {
		const struct key_range range = keys->ranges[i];
		const struct source source = device->memory->sources[i];
		const uintptr_t range_end = range.start + range.length;
		const struct key_range before = {range.start, start - range.start, range.key,
						 range.send_key};
		const struct key_range after = {end, range_end - end, range.key, range.send_key};

		if (range_end <= start || end <= range.start)
			continue;
		if (source.bridge) {
			remove_entry(device, i);
			continue;
		}
		if (range.start < start && end < range_end && keys->count < KEY_TABLE_SIZE)
			publish(device, keys->count, after, source, keys->count + 1);
		if (range.start < start || end < range_end)
			publish(device, i, range.start < start ? before : after, source,
				keys->count);
		else
			remove_entry(device, i);
	}
	pthread_mutex_unlock(&device->memory->lock);
}

static void add_bridge(struct qpmd_device *device, uintptr_t border)
{
	if (is_covered(device, border - MAX_BUFFER, MAX_BUFFER, NULL) &&
	    is_covered(device, border, MAX_BUFFER, NULL))
		add_locked(device, border - MAX_BUFFER, 2 * MAX_BUFFER,
			   (struct source){.bridge = true});
}

/*
 * A buffer may straddle old and new pages. A small key of its own bridges each such border and goes
 * with either side, so that no key keeps pages pinned once EAL has freed them.
 */
static void add_grown_heap(struct qpmd_device *device, uintptr_t start, uintptr_t end)
{
	pthread_mutex_lock(&device->memory->lock);
	add_locked(device, start, end - start, (struct source){0});
	add_bridge(device, start);
	add_bridge(device, end);
	pthread_mutex_unlock(&device->memory->lock);
}

/* Nobody can be told of a failure here; packets from such memory are dropped and counted. */
static void on_memory_event(enum rte_mem_event event, const void *address, size_t length,
			    void *device)
{
	(event == RTE_MEM_EVENT_ALLOC ? add_grown_heap : cut)(device, (uintptr_t)address,
							      (uintptr_t)address + length);
}

/* Joins the neighbouring pieces of a pool into one range. */
struct run {
	struct qpmd_device *device;
	const struct rte_mempool *pool;
	uintptr_t start, end;
	uintptr_t lowest, highest; /* of all pieces */
	int err;
};

static void finish_run(struct run *run)
{
	if (run->err == 0 && run->end != 0)
		run->err = add(run->device, run->start, run->end - run->start, run->pool);
}

static void extend_run(struct run *run, const void *address, size_t length)
{
	const uintptr_t start = RTE_ALIGN_FLOOR((uintptr_t)address, getpagesize());
	const uintptr_t end = RTE_ALIGN_CEIL((uintptr_t)address + length, getpagesize());

	if (start > run->end || end < run->start) {
		finish_run(run);
		run->start = start;
		run->end = end;
	}
	run->start = RTE_MIN(run->start, start);
	run->end = RTE_MAX(run->end, end);
	run->lowest = RTE_MIN(run->lowest, start);
	run->highest = RTE_MAX(run->highest, end);
}

static void add_chunk(struct rte_mempool *pool __rte_unused, void *run,
		      struct rte_mempool_memhdr *chunk, unsigned int index __rte_unused)
{
	extend_run(run, chunk->addr, chunk->len);
}

static void add_buffer(struct rte_mempool *pool __rte_unused, void *run, void *mbuf,
		       unsigned int index __rte_unused)
{
	extend_run(run, ((struct rte_mbuf *)mbuf)->buf_addr, ((struct rte_mbuf *)mbuf)->buf_len);
}

static struct run cover(struct qpmd_device *device, struct rte_mempool *pool, bool pinned_buffers)
{
	struct run run = {.device = device, .pool = pool, .lowest = UINTPTR_MAX};

	if (pinned_buffers)
		rte_mempool_obj_iter(pool, add_buffer, &run);
	else
		rte_mempool_mem_iter(pool, add_chunk, &run);
	finish_run(&run);
	return run;
}

int memory_cover_pool(struct qpmd_device *device, struct rte_mempool *pool, struct key_range *whole)
{
	const bool pinned = rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF;
	const struct run run = cover(device, pool, pinned);

	*whole = (struct key_range){0};
	if (!pinned && run.highest != 0)
		key_find(&device->keys, run.lowest, run.highest - run.lowest, whole);
	return run.err;
}

static void on_new_pool(struct rte_mempool *pool, void *device)
{
	if (!(pool->flags & RTE_MEMPOOL_F_NON_IO))
		cover(device, pool, false);
}

static void on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *arg)
{
	struct qpmd_device *device = arg;

	if (event == RTE_MEMPOOL_EVENT_READY) {
		on_new_pool(pool, device);
		return;
	}
	pthread_mutex_lock(&device->memory->lock);
	for (uint32_t i = device->keys.count; i-- > 0;)
		if (device->memory->sources[i].pool == pool)
			remove_entry(device, i);
	pthread_mutex_unlock(&device->memory->lock);
}

/* External memory can vanish with no event, so it is registered only with its pool or on request.
 */
static int add_segments(const struct rte_memseg_list *list, const struct rte_memseg *first,
			size_t length, void *arg)
{
	struct run *run = arg;

	if (!list->external)
		run->err = add(run->device, (uintptr_t)first->addr, length, NULL);
	return run->err;
}

int memory_start(struct qpmd_device *device)
{
	struct run run = {.device = device};

	device->memory = calloc(1, sizeof(*device->memory));
	if (device->memory == NULL)
		return error_from_system(ENOMEM, "keep track of memory");
	pthread_mutex_init(&device->memory->lock, NULL);
	/* EAL refuses the callback where its memory never changes. */
	if ((rte_mem_event_callback_register(CALLBACK_NAME, on_memory_event, device) != 0 &&
	     rte_errno != ENOTSUP) ||
	    rte_mempool_event_callback_register(on_pool_event, device) != 0)
		return error_from_system(rte_errno, "follow EAL's memory");
	rte_memseg_contig_walk(add_segments, &run);
	if (run.err == 0)
		rte_mempool_walk(on_new_pool, device);
	return run.err;
}

void memory_stop(struct qpmd_device *device)
{
	if (device->memory == NULL)
		return;
	rte_mempool_event_callback_unregister(on_pool_event, device);
	rte_mem_event_callback_unregister(CALLBACK_NAME, device);
	cut(device, 0, UINTPTR_MAX);
	free(device->memory);
}

void memory_set_max_frame(struct qpmd_device *device, uint32_t max_frame)
{
	pthread_mutex_lock(&device->memory->lock);
	rte_seqcount_write_begin(&device->keys.generation);
	__atomic_store_n(&device->max_frame, max_frame, __ATOMIC_RELAXED);
	rte_seqcount_write_end(&device->keys.generation);
	pthread_mutex_unlock(&device->memory->lock);
}

int qpmd_register_memory(struct qpmd_device *device, void *address, size_t length)
{
	CONTROL_CALL(device);
	if (length == 0)
		return FAIL(EINVAL, "there is nothing to register in 0 bytes");
	return add(device, (uintptr_t)address, length, NULL);
}

int qpmd_unregister_memory(struct qpmd_device *device, void *address, size_t length)
{
	CONTROL_CALL(device);
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(address);

	/* EAL's own memory stays registered for as long as it exists. */
	if (list == NULL || list->external)
		cut(device, (uintptr_t)address, (uintptr_t)address + length);
	return 0;
}
