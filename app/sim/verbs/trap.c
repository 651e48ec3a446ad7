/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --trap-doorbells: UAR pages are kept read-only, so that each store faults, runs once under the
 * processor's trap flag, and reaches the model by itself. It costs two signals a doorbell.
 */
#include <signal.h>
#include <sys/mman.h>

#include "shim.h"

struct trap {
	struct context *context;
	uint32_t uar;
	uint8_t *page;
};

static GArray *traps;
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

static void on_store(int signal, siginfo_t *info, void *interrupted)
{
	stored_at = (uintptr_t)info->si_addr % ADAPTER_PAGE;
	for (unsigned i = traps->len; i-- > 0;) { /* an address may have been reused */
		stepping = g_array_index(traps, struct trap, i);
		if (stepping.page + stored_at == info->si_addr) {
			mprotect(stepping.page, ADAPTER_PAGE, PROT_READ | PROT_WRITE);
			set_trap_flag(interrupted, true);
			return;
		}
	}
	/* The fault is the program's own, and will recur. */
	sigaction(signal, &former_action, NULL);
}

/* Only the start of a register is a doorbell; BlueFlame goes on to copy the WQE behind it. */
static void on_stored(int signal, siginfo_t *info, void *interrupted)
{
	(void)signal, (void)info;
	shim_lock();
	if (stored_at < UAR_SEND || stored_at % UAR_SEND_STRIDE == 0) {
		nic_uar_write(stepping.context->device->nic, stepping.uar, stored_at,
			      stepping.page + stored_at);
		memset(stepping.page + stored_at, 0, sizeof(uint64_t));
	}
	shim_unlock();
	mprotect(stepping.page, ADAPTER_PAGE, PROT_READ);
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
	mprotect(page, ADAPTER_PAGE, PROT_READ);
}

void traps_forget(const struct context *context)
{
	for (unsigned i = traps ? traps->len : 0; i-- > 0;)
		if (g_array_index(traps, struct trap, i).context == context)
			g_array_remove_index_fast(traps, i);
}
