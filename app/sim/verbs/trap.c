/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --trap-doorbells: UAR pages are kept read-only, so that each store faults, runs once under the
 * processor's trap flag, and reaches the model by itself. It costs two signals a doorbell. With
 * --unkind the same is done, between steps, to the pages that hold the RQs' doorbell records.
 */
#include <signal.h>
#include <sys/mman.h>

#include "shim.h"

struct trap {
	struct context *context; /* NULL for a page with doorbell records */
	uint32_t uar;
	uint8_t *page;
};

static GArray *traps;
static bool dbrs_trapped;
static struct sigaction former_action;
static _Thread_local struct trap stepping;
static _Thread_local unsigned stored_at;

static void set_trap_flag(ucontext_t *interrupted, bool on)
{
#ifdef __x86_64__
	const greg_t flag = 0x100;
	greg_t *flags = &interrupted->uc_mcontext.gregs[REG_EFL];

	*flags = on ? *flags | flag : *flags & ~flag;
#else
	(void)interrupted, (void)on;
	die("--trap-doorbells needs x86-64; drop it");
#endif
}

static void protect(uint8_t *page, bool on)
{
	mprotect(page, ADAPTER_PAGE, on ? PROT_READ : PROT_READ | PROT_WRITE);
}

static const struct trap *trap_at(const uint8_t *page)
{
	for (unsigned i = traps->len; i-- > 0;) /* an address may have been reused */
		if (g_array_index(traps, struct trap, i).page == page)
			return &g_array_index(traps, struct trap, i);
	return NULL;
}

static void on_store(int signal, siginfo_t *info, void *interrupted)
{
	shim_lock();
	stored_at = (uintptr_t)info->si_addr % ADAPTER_PAGE;
	const struct trap *trap = trap_at((uint8_t *)info->si_addr - stored_at);

	if (trap && info->si_code == SEGV_ACCERR) {
		stepping = *trap;
		protect(stepping.page, false);
		set_trap_flag(interrupted, true);
	} else {
		/* The fault is the program's own, and will recur. */
		sigaction(signal, &former_action, NULL);
	}
	shim_unlock();
}

/* Only the start of a register is a doorbell; BlueFlame goes on to copy the WQE behind it. */
static void pass_doorbell(void)
{
	if (stored_at >= UAR_SEND && stored_at % UAR_SEND_STRIDE != 0)
		return;
	nic_uar_write(stepping.context->device->nic, stepping.uar, stored_at,
		      stepping.page + stored_at);
	memset(stepping.page + stored_at, 0, sizeof(uint64_t));
}

static void on_stored(int signal, siginfo_t *info, void *interrupted)
{
	(void)signal, (void)info;
	shim_lock();
	if (stepping.context)
		pass_doorbell();
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (shim.devices[i])
			nic_prefetch(shim.devices[i]->nic);
	protect(stepping.page, stepping.context || dbrs_trapped);
	shim_unlock();
	set_trap_flag(interrupted, false);
}

/* Called with each mapping of a context's file that the application makes. */
void trap_mapping(struct context *context, void *page, off_t offset)
{
	struct trap trap = {context, offset / ADAPTER_PAGE - FIRST_UAR_PAGE, page};

	if (!shim.rig->settings.trap_doorbells || trap.uar >= NIC_UARS)
		return;
	if (!traps) {
		traps = g_array_new(false, false, sizeof(struct trap));
		sigaction(SIGSEGV,
			  &(struct sigaction){.sa_sigaction = on_store, .sa_flags = SA_SIGINFO},
			  &former_action);
		sigaction(SIGTRAP,
			  &(struct sigaction){.sa_sigaction = on_stored, .sa_flags = SA_SIGINFO},
			  NULL);
	}
	g_array_append_val(traps, trap);
	protect(page, true);
}

static void protect_dbrs(const struct nic *nic)
{
	uint64_t address;

	for (unsigned i = 0; (address = nic_rq_dbr(nic, i)); i++) {
		struct trap trap = {
			.page = (uint8_t *)(uintptr_t)(address - address % ADAPTER_PAGE)};

		if (!trap_at(trap.page))
			g_array_append_val(traps, trap);
		protect(trap.page, dbrs_trapped);
	}
}

/* These traps are off while the model works, since it may write to the pages or free an RQ. */
void trap_dbrs(bool on)
{
	if (!traps || !shim.rig->settings.unkind || on == dbrs_trapped)
		return;
	dbrs_trapped = on;
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (shim.devices[i])
			protect_dbrs(shim.devices[i]->nic);
}

void traps_forget(const struct context *context)
{
	for (unsigned i = traps ? traps->len : 0; i-- > 0;)
		if (g_array_index(traps, struct trap, i).context == context)
			g_array_remove_index_fast(traps, i);
}
