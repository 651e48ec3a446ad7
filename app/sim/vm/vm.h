/* SPDX-License-Identifier: BSD-3-Clause */
/* --attach vm and --attach vfio: the command runs in a QEMU guest, under Debian's own kernel. */
#pragma once

#include "launcher/launcher.h"
#include "model/pci.h"
#include "rig/wire.h"

#define AGENT_VARIABLE                                                                      \
	"QPMD_SIM_CHANNEL"           /* in the guest: the device that leads to the launcher \
				      */
#define GUEST_FOLDER "/run/qpmd-sim" /* in the guest: where the control socket is */

/* The job as a GVariant: folder, command, environment, one output or two, no-net-raw, memlock. */
#define JOB_TYPE   "(ayaayaaybbx)"
#define JOB_FORMAT "(^ay^aay^aaybbx)"

/* machine.c; returns the command's exit status */
int run_in_guest(struct control *control, char **command);

/* agent.c, which runs in the guest */
int agent_main(void);

/* qemu.c */
char *guest_prepare(const char *kernel);
int qemu_socket(GPtrArray *arguments, const char *option, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
GPtrArray *qemu_arguments(const struct rig *rig);
GPid qemu_start(GPtrArray *arguments, int *output);

/* proxy.c: the transport, and all that knows how this QEMU reaches a device in another process */
struct transport *transport_new(GPtrArray *arguments);
void transport_attach(struct transport *transport, GPtrArray *arguments, unsigned slot,
		      struct pci *pci);
/* Guest RAM, or NULL. */
void *transport_memory(const struct transport *transport, uint64_t address);
uint64_t transport_read_register(struct transport *transport, uint64_t address);
pci_signal transport_signal;

/* iommu.c */
struct iommu {
	struct transport *transport;
	uint64_t root; /* zero until it has been read */
};

bool iommu_translate(struct iommu *iommu, unsigned slot, uint64_t *address, bool write);

/* subnet.c: ibsim and OpenSM */
void subnet_start(struct wire *wire);

/* ibsim.c: a NIC's port on the simulated subnet */
struct ibsim_port *ibsim_attach(const char *name, struct wire *wire, unsigned index);
void ibsim_read_port(const struct ibsim_port *port, struct ib_port *state);
void ibsim_send(struct ibsim_port *port, const uint8_t *packet, size_t size);

/* console.c */
struct console *console_watch(struct rig *rig, int fd);
void console_drain(struct console *console);
void console_show(const struct console *console);

/* channel.c */
struct channel {
	struct control *control;
	char **command;
	int fd;
	GMutex sending;
	GAsyncQueue *input_taken;
	struct nic_faults deferred; /* until the command starts */
	_Atomic bool started;
	_Atomic int status; /* -1 until the command has ended */
};

void channel_open(struct channel *channel, struct control *control, char **command, int fd);
void channel_send(struct channel *channel, enum message_type type, const void *data, size_t size);
