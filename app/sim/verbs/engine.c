/* SPDX-License-Identifier: BSD-3-Clause */
/* What drives the model: a thread of its own, or the application in lockstep. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "shim.h"

enum {
	BUDGET = 64, /* frames per pass */
	SHORTEST_NAP_US = 16,
	LONGEST_NAP_US = 1024,
	CACHE_LINE = 64,
};

struct range {
	uintptr_t address;
	size_t size;
};

EXPORT unsigned qpmd_sim_step(unsigned budget);
EXPORT int qpmd_sim_counter(const char *name, uint64_t *value);
EXPORT void qpmd_sim_flush(void);

struct shim shim;

static struct engine {
	pthread_mutex_t lock; /* recursive, because the shim's own calls meet its hooks */
	pthread_cond_t wake;
	_Atomic unsigned waiters;
	unsigned depth;
	int cancel_state;
	bool started, exiting;
	GArray *written; /* by the last step */
} engine = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .wake = PTHREAD_COND_INITIALIZER};

static cpu_set_t first_affinity;

static void map_rig(void)
{
	const char *folder = getenv(RIG_VARIABLE);

	if (folder)
		shim.rig = rig_map(folder, false);
}

/* NULL outside qpmd-sim, where the shim stands aside. Other libraries' constructors may ask. */
struct rig *shim_rig(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, map_rig);
	return shim.rig;
}

void shim_lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	engine.waiters++;
	pthread_mutex_lock(&engine.lock);
	engine.waiters--;
	if (!engine.depth++)
		engine.cancel_state = cancel_state;
}

void shim_unlock(void)
{
	int cancel_state = --engine.depth ? PTHREAD_CANCEL_DISABLE : engine.cancel_state;

	pthread_mutex_unlock(&engine.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

/* Brings the NICs up to date with the time, the rig and the UAR pages. */
void engine_catch_up(void)
{
	if (!shim.wire)
		return;
	trap_dbrs(false);
	wire_begin(shim.wire);
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (shim.devices[i])
			device_catch_up(shim.devices[i]);
	for (unsigned i = 0; i < shim.contexts->len; i++)
		context_sample(shim.contexts->pdata[i]);
}

static unsigned pass(unsigned budget, bool *sent)
{
	*sent = false;
	engine_catch_up();
	return shim.wire ? wire_run(shim.wire, budget, sent) : 0;
}

/* Doorbells are plain stores, so nothing can wake the thread: it naps, longer while idle. */
static void *run(void *unused)
{
	unsigned nap = SHORTEST_NAP_US;

	(void)unused;
	for (;;) {
		bool sent;

		pthread_mutex_lock(&engine.lock);
		while (!shim.wire || engine.exiting)
			pthread_cond_wait(&engine.wake, &engine.lock);
		bool worked = pass(BUDGET, &sent) || sent;

		pthread_mutex_unlock(&engine.lock);
		nap = worked ? SHORTEST_NAP_US : MIN(2 * nap, LONGEST_NAP_US);
		if (!worked || engine.waiters)
			usleep(nap);
	}
	return NULL;
}

void engine_start(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	pthread_cond_signal(&engine.wake);
	if (engine.started || shim.rig->settings.lockstep)
		return;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	int error = pthread_create(&thread, &attributes, run, NULL);

	if (error)
		die("cannot start the model's thread: %s", g_strerror(error));
	/* EAL has pinned the caller to one core by now. */
	pthread_setaffinity_np(thread, sizeof(first_affinity), &first_affinity);
	pthread_setname_np(thread, "qpmd-sim");
	pthread_attr_destroy(&attributes);
	engine.started = true;
}

unsigned qpmd_sim_step(unsigned budget)
{
	bool sent;

	shim_lock();
	if (!engine.written && shim.rig && shim.rig->settings.lockstep)
		engine.written = g_array_new(false, false, sizeof(struct range));
	if (engine.written)
		g_array_set_size(engine.written, 0);
	unsigned count = pass(budget, &sent);

	trap_dbrs(true);
	shim_unlock();
	return count;
}

/* What crosses the bus is summed over all NICs; the rest is the first NIC's. */
int qpmd_sim_counter(const char *name, uint64_t *value)
{
	bool summed = g_str_has_prefix(name, "pcie_") || !strcmp(name, "doorbells");

	if (!shim_rig() || !rig_counter(&shim.rig->ports[0].counters, name))
		return -ENOENT;
	*value = 0;
	for (int i = 0; i < (summed ? MAX_PORTS : 1); i++)
		*value += *rig_counter(&shim.rig->ports[i].counters, name);
	return 0;
}

void engine_note_write(const void *address, size_t size)
{
	struct range range = {(uintptr_t)address, size};

	if (engine.written)
		g_array_append_val(engine.written, range);
}

static void evict(uintptr_t line)
{
#if defined(__x86_64__)
	__builtin_ia32_clflush((void *)line);
#elif defined(__aarch64__)
	__asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#else
#error "qpmd_sim_flush() needs this processor's cache flush"
#endif
}

void qpmd_sim_flush(void)
{
	for (unsigned i = 0; engine.written && i < engine.written->len; i++) {
		struct range range = g_array_index(engine.written, struct range, i);

		for (uintptr_t line = range.address & -(uintptr_t)CACHE_LINE;
		     line < range.address + range.size; line += CACHE_LINE)
			evict(line);
	}
	atomic_thread_fence(memory_order_seq_cst);
}

/* The parent keeps its NICs and its seat. The child starts with none, and may open its own. */
static void after_fork(void)
{
	int locks = shim.wire ? shim.wire->locks : -1;

	pthread_setcancelstate(engine.cancel_state, NULL);
	engine = (struct engine){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				 .wake = PTHREAD_COND_INITIALIZER};
	shim = (struct shim){.rig = shim.rig};
	pins_forget();
	if (locks >= 0)
		close(locks);
}

__attribute__((constructor)) static void load(void)
{
	sched_getaffinity(0, sizeof(first_affinity), &first_affinity);
	pthread_atfork(shim_lock, shim_unlock, after_fork);
}

/* What was rung before exit() still leaves. Nothing is a leak: the kernel would free it all. */
__attribute__((destructor)) static void unload(void)
{
	bool sent = true;

	if (!shim.open_contexts)
		return;
	shim_lock();
	while (sent)
		pass(0, &sent);
	engine.exiting = true;
	shim_unlock();
}
