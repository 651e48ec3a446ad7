/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest's life, and the loop that runs the model beside it. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "vm.h"

enum {
	BUDGET = 64,
	POLL_MILLISECONDS = 1,
	BOOT_SECONDS = 180
};

struct function {
	struct machine *machine;
	unsigned slot;
	struct nic *nic;
	struct pci *pci;
};

struct machine {
	struct wire *wire;
	struct transport *transport;
	struct iommu iommu;
	struct function functions[MAX_PORTS];
	struct channel channel;
	int stopped_by; /* a signal that came before the command had started */
};

/* Without bus mastering a function is silent; that is how vfio-pci stops one. */
static void *map(void *opaque, uint64_t address, size_t size, bool write)
{
	const struct function *function = opaque;
	struct machine *machine = function->machine;
	uint64_t physical = address;
	void *host = NULL;

	if (!pci_is_master(function->pci))
		return NULL;
	if (!machine->iommu.transport ||
	    iommu_translate(&machine->iommu, function->slot, &physical, write))
		host = transport_memory(machine->transport, physical);
	if (!host)
		nic_violation(function->nic, VIOLATION_DMA, "%s of %zu bytes at %#lx, which %s",
			      write ? "write" : "read", size, address,
			      machine->iommu.transport ? "the IOMMU refuses" : "is not memory");
	return host;
}

static void interrupt(void *opaque, unsigned vector)
{
	pci_interrupt(((const struct function *)opaque)->pci, vector);
}

static void add_functions(struct machine *machine, GPtrArray *arguments)
{
	for (unsigned port = 0; port < machine->wire->rig->settings.ports; port++) {
		struct function *function = &machine->functions[port];

		*function = (struct function){.machine = machine, .slot = NIC_FIRST_SLOT + port};
		function->nic =
			wire_plug(machine->wire, port, &(struct bus){function, map, interrupt});
		function->pci = pci_new(function->nic, transport_signal, machine->transport);
		transport_attach(machine->transport, arguments, function->slot, function->pci);
	}
}

static bool pass(struct machine *machine)
{
	bool commands = false, sent;

	wire_begin(machine->wire);
	for (unsigned port = 0; port < machine->wire->rig->settings.ports; port++)
		commands |= pci_work(machine->functions[port].pci);
	return wire_run(machine->wire, BUDGET, &sent) || sent || commands;
}

static void forward_signal(int signal, bool from_terminal, void *opaque)
{
	struct machine *machine = opaque;

	(void)from_terminal;
	if (machine->channel.started)
		channel_send(&machine->channel, GUEST_SIGNAL, &(uint8_t){signal}, 1);
	else
		machine->stopped_by = signal;
}

/* Posting receive buffers rings no doorbell, so the loop has to wake up by itself. */
static gboolean tick(void *unused)
{
	(void)unused;
	return G_SOURCE_CONTINUE;
}

static void note_end(GPid pid, int wait_status, void *ended)
{
	(void)pid, (void)wait_status;
	*(bool *)ended = true;
}

static void run_until_done(struct machine *machine, GPid qemu)
{
	uint64_t deadline = monotonic_time() + BOOT_SECONDS * 1000 * MILLISECOND;
	bool ended = false, worked = false;

	g_child_watch_add(qemu, note_end, &ended);
	g_timeout_add(POLL_MILLISECONDS, tick, NULL);
	while (!ended && machine->channel.status < 0 && !machine->stopped_by &&
	       (machine->channel.started || monotonic_time() < deadline)) {
		g_main_context_iteration(NULL, !worked);
		worked = pass(machine);
	}
	/* The guest has no disk, so there is nothing to shut down. */
	if (!ended)
		kill(qemu, SIGKILL);
	while (!ended)
		g_main_context_iteration(NULL, true);
}

int run_in_guest(struct control *control, char **command)
{
	static struct machine machine;
	GPtrArray *arguments = qemu_arguments(control->rig);
	int output;

	machine.wire = wire_new(control->rig, control->tap);
	machine.transport = transport_new(arguments);
	if (control->rig->settings.attachment == ATTACH_VFIO)
		machine.iommu.transport = machine.transport;
	if (has_subnet(&control->rig->settings))
		subnet_start(machine.wire);
	add_functions(&machine, arguments);
	channel_open(&machine.channel, control, command,
		     qemu_socket(arguments, "-chardev", "socket,id=channel"));
	GPid qemu = qemu_start(arguments, &output);
	struct console *console = console_watch(control->rig, output);

	signals_watch(forward_signal, &machine);
	run_until_done(&machine, qemu);
	console_drain(console);
	if (machine.stopped_by)
		return EXIT_SIGNAL + machine.stopped_by;
	if (machine.channel.status >= 0)
		return machine.channel.status;
	console_show(console);
	fprintf(stderr,
		"qpmd-sim: the guest stopped before the command had %s; its last words are above\n",
		machine.channel.started ? "ended" : "started");
	return EXIT_NO_GUEST;
}
