/* SPDX-License-Identifier: BSD-3-Clause */
/* The VFIO context: opening it, keeping its commands from hanging, and watching its health. */
#include "backend/vfio/vfio.h"

#include <poll.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_io.h>

#include "backend/command.h"
#include "backend/devx/table.h"
#include "backend/vfio/deadline.h"
#include "prm/descriptors.h"
#include "prm/port.h"
#include "prm/steering.h"

/*
 * ASSUMED: the firmware answers all but the slow commands within 4 s, though the kernel allows 60.
 * To confirm, add and remove many rules under VFIO, and see no failure event.
 */
enum {
	COMMAND_SECONDS = 4,
	SLOW_SECONDS = 120, /* also to open and close, which move megabytes of firmware pages */
	HEALTH_SECONDS = 4,
	POLLS_PER_SECOND = 4,
};

/* One at a time: a cancelled job leaves libmlx5's lock held, and a wait for that never ends. */
static bool vfio_run(struct nic *nic, bool slow, void *(*job)(void *), void *arg)
{
	struct vfio_port *port = nic->port;

	pthread_mutex_lock(&port->command_lock);
	if (!nic->timed_out &&
	    !run_within(slow || port->closing ? SLOW_SECONDS : COMMAND_SECONDS, job, arg))
		nic->failed = nic->timed_out = true;
	pthread_mutex_unlock(&port->command_lock);
	return !nic->timed_out;
}

struct opening {
	struct ibv_device *device;
	struct ibv_context *context;
	int error;
};

static void *open_context(void *arg)
{
	struct opening *opening = arg;

	opening->context = ibv_open_device(opening->device);
	opening->error = errno;
	return NULL;
}

static int vfio_open(struct nic *nic, const struct qpmd_options *options)
{
	const char *pci = nic->caps.identity.pci;
	struct opening opening = {0};
	struct ibv_device **devices;
	int err;

	if (options->no_devx)
		return FAIL(EINVAL, "%s is bound to vfio-pci, which needs DevX: drop devx=0", pci);
	/* libmlx5 asks the firmware for UAR pages of the host's size, and then steps by 4 KiB. */
	if (getpagesize() != UAR_PAGE)
		return FAIL(
			ENOTSUP,
			"libmlx5's VFIO driver needs a kernel with 4 KiB pages: boot one, or run "
			"`dpdk-devbind.py -b mlx5_core %s`",
			pci);
	err = vfio_check_group(pci);
	if (err != 0)
		return err;
	nic->port = calloc(1, sizeof(struct vfio_port));
	if (nic->port == NULL)
		return error_from_system(ENOMEM, "open the device");
	devices = mlx5dv_get_vfio_device_list(&(struct mlx5dv_vfio_context_attr){.pci_name = pci});
	if (devices == NULL)
		return error_from_system(errno, "find the VFIO device");
	pthread_mutex_init(&port_of(nic)->command_lock, NULL);
	opening.device = devices[0];
	if (!run_within(SLOW_SECONDS, open_context, &opening))
		return FAIL(ETIMEDOUT,
			    "the firmware of %s does not answer: run `echo 1 > "
			    "/sys/bus/pci/devices/%s/reset`",
			    pci, pci);
	ibv_free_device_list(devices);
	nic->verbs.context = opening.context;
	nic->caps.flags |= QPMD_CAP_VFIO | QPMD_CAP_DEVX;
	if (nic->verbs.context == NULL && opening.error == EOPNOTSUPP)
		return FAIL(ENOTSUP,
			    "the firmware of %s is too old for VFIO: update it, or run "
			    "`dpdk-devbind.py -b mlx5_core %s`",
			    pci, pci);
	return nic->verbs.context != NULL ? 0
					  : error_from_pinning(opening.error, "start the firmware");
}

/*
 * ASSUMED: libmlx5 maps all of BAR 0 in one piece, where UAR page n lies n pages after the
 * initialisation segment. To confirm, compare the firmware version with that of `ibv_devinfo`.
 */
static uint32_t read_init_segment(const struct nic *nic, size_t offset)
{
	const char *bar = (const char *)nic->uar->base_addr - (size_t)nic->uar->page_id * UAR_PAGE;

	return rte_be_to_cpu_32(rte_read32(bar + offset));
}

static int change_root(struct nic *nic, uint8_t in[FT_IN_SIZE])
{
	prm_set(in, set_root_in_underlay_qpn, nic->underlay_qpn);
	return command_general(nic, (struct command){MLX5_CMD_OP_SET_FLOW_TABLE_ROOT,
						     "set the root flow table", in, FT_IN_SIZE});
}

int vfio_set_root(struct nic *nic)
{
	uint8_t in[FT_IN_SIZE] = {0};
	struct table *table;
	int err = nic_rule_table(nic, &table);

	if (err != 0)
		return err;
	prm_set(in, fte_in_table_id, table_object(table)->number);
	err = change_root(nic, in);
	port_of(nic)->has_root = err == 0;
	return err;
}

static int vfio_prepare(struct nic *nic)
{
	const uint32_t version = read_init_segment(nic, INIT_SEG_FW_REV);
	struct vfio_port *port = nic->port;

	snprintf(nic->caps.firmware, sizeof(nic->caps.firmware), "%u.%u.%04u", version & UINT16_MAX,
		 version >> 16, read_init_segment(nic, INIT_SEG_CMDIF_REV_FW_SUB) & UINT16_MAX);
	port->health_moved = rte_get_timer_cycles();
	return 0;
}

static int vfio_start_ethernet(struct nic *nic)
{
	const int err = vfio_set_root(nic);

	return err != 0 ? err : vport_prepare(nic);
}

/* As in Linux, only an underlay QP is disconnected from the root, before either is destroyed. */
void vfio_unset_root(struct nic *nic)
{
	uint8_t in[FT_IN_SIZE] = {0};

	prm_set(in, mbox_in_op_mod, SET_ROOT_DISCONNECT);
	if (port_of(nic)->has_root && nic->underlay_qpn != 0)
		change_root(nic, in);
	port_of(nic)->has_root = false;
}

static void vfio_close(struct nic *nic)
{
	if (nic->port == NULL)
		return;
	vfio_unset_root(nic);
	port_of(nic)->closing = true;
}

/* libmlx5's own health check ends in abort(), so mlx5dv_vfio_process_events() is never called. */
static enum nic_event check_health(struct nic *nic, uint64_t now)
{
	const uint32_t health = read_init_segment(nic, INIT_SEG_HEALTH_COUNTER);
	struct vfio_port *port = nic->port;

	if (read_init_segment(nic, INIT_SEG_FW_REV) == UINT32_MAX)
		return NIC_EVENT_REMOVED;
	if (health != port->health) {
		port->health = health;
		port->health_moved = now;
	}
	return nic->timed_out || now - port->health_moved > HEALTH_SECONDS * rte_get_timer_hz()
		       ? NIC_EVENT_FAILED
		       : NIC_EVENT_NONE;
}

/*
 * Nothing announces a change of link, so the caller is told to look several times a second. Its
 * commands also find a hung firmware, and let libmlx5 serve any request for pages.
 */
static enum nic_event vfio_poll(struct nic *nic)
{
	struct pollfd events = {.fd = mlx5dv_vfio_get_events_fd(nic->verbs.context),
				.events = POLLIN};
	const uint64_t now = rte_get_timer_cycles();
	struct vfio_port *port = nic->port;
	enum nic_event event;

	if (now < port->next_poll && (nic->timed_out || poll(&events, 1, 0) <= 0))
		return NIC_EVENT_NONE;
	port->next_poll = now + rte_get_timer_hz() / POLLS_PER_SECOND;
	event = check_health(nic, now);
	if (event == NIC_EVENT_NONE)
		return NIC_EVENT_LINK;
	nic->timed_out = true;
	return event;
}

static int vfio_read_clock(struct nic *nic, uint64_t *ticks)
{
	uint32_t high, low;

	do {
		high = read_init_segment(nic, INIT_SEG_INTERNAL_TIMER_H);
		low = read_init_segment(nic, INIT_SEG_INTERNAL_TIMER_L);
	} while (high != read_init_segment(nic, INIT_SEG_INTERNAL_TIMER_H));
	*ticks = (uint64_t)high << 32 | low;
	return 0;
}

static int vfio_add_rule(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry)
{
	return table_add(nic->rules, rule, entry);
}

const struct backend_ops vfio_ops = {
	.open = vfio_open,
	.prepare = vfio_prepare,
	.start_ethernet = vfio_start_ethernet,
	.close = vfio_close,
	.run = vfio_run,
	.poll = vfio_poll,
	.query = vport_query,
	.query_counters = vport_query_counters,
	.read_clock = vfio_read_clock,
	.set_mtu = vport_set_mtu,
	.set_link = vport_set_link,
	.set_addresses = vport_set_addresses,
	.enable_loopback = vport_enable_loopback,
	.query_modes = vport_query_modes,
	.set_modes = vport_set_modes,
	.query_pause = vport_query_pause,
	.set_pause = vport_set_pause,
	.query_module = vport_query_module,
	.read_module = vport_read_module,
	.add_rule = vfio_add_rule,
	.open_interrupt = vfio_open_interrupt,
	.bind_interrupt = vfio_bind_interrupt,
	.take_interrupts = vfio_take_interrupts,
	.close_interrupt = vfio_close_interrupt,
};
