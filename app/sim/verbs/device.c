/* SPDX-License-Identifier: BSD-3-Clause */
/* What mlx5_core does for a function: start-up, commands, the event queue, health and the port. */
#include <infiniband/verbs.h>
#include <unistd.h>

#include "rig/message.h"
#include "shim.h"

/* Returns EREMOTEIO if firmware refuses, with its status in the output. */
int device_command(struct device *device, const void *in, size_t in_size, void *out,
		   size_t out_size)
{
	if (device->health != HEALTHY)
		return ENXIO;
	return nic_command(device->nic, in, in_size, out, out_size) ? EREMOTEIO : 0;
}

/* The same result as the kernel's own callers see it. */
int errno_of(int error, const void *out)
{
	if (error != EREMOTEIO)
		return error == ENXIO ? ENOLINK : error;
	switch (GET(command_out, out, status)) {
	case STATUS_INTERNAL_ERROR:
		return EIO;
	case STATUS_RESOURCE_BUSY:
		return EBUSY;
	case STATUS_LIMIT_EXCEEDED:
		return ENOMEM;
	default:
		return EINVAL;
	}
}

/* For the kernel's housekeeping, where no fault is injected. Returns a new object's number. */
uint32_t device_must(struct device *device, const void *in, size_t size)
{
	uint8_t out[BYTES(command_out)];

	nic_execute(device->nic, in, size, out, sizeof(out));
	return GET(command_out, out, number);
}

static void ring_eq(struct device *device)
{
	uint8_t doorbell[sizeof(uint64_t)] = {0};

	SET(eq_doorbell, doorbell, eqn, device->eqn);
	SET(eq_doorbell, doorbell, consumer_index, device->events_taken);
	nic_uar_write(device->nic, device->uar, UAR_EQ_ARM, doorbell);
}

static void interrupt(void *opaque, unsigned vector)
{
	struct device *device = opaque;

	(void)vector;
	for (;; device->events_taken++) {
		const uint8_t *event = device->events[device->events_taken % BIT(LOG_EVENTS)];

		if (GET(event, event, owner) != (device->events_taken >> LOG_EVENTS & 1))
			break;
		events_dispatch(device, event);
	}
	ring_eq(device);
}

/* Firmware never touches its pages here, so they need not exist. */
static void give_pages(struct device *device, uint32_t count)
{
	size_t size = BYTES(manage_pages_in) + count * sizeof(uint64_t);
	g_autofree uint8_t *in = g_malloc0(size);

	SET(manage_pages_in, in, opcode, OP(MANAGE_PAGES));
	SET(manage_pages_in, in, op_mod, MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_SUCCESS);
	SET(manage_pages_in, in, input_num_entries, count);
	device_must(device, in, size);
}

static void read_capabilities(struct device *device, enum capability_page page)
{
	COMMAND(in, query_hca_cap, QUERY_HCA_CAP);
	uint8_t out[BYTES(query_hca_cap_out)];

	bool offloads = page == CAPS_ETHERNET && shim.rig->settings.infiniband[device->port];

	SET(query_hca_cap_in, in, op_mod, (offloads ? CAPS_IPOIB : page) << 1 | 1);
	nic_execute(device->nic, in, sizeof(in), out, sizeof(out));
	memcpy(device->caps[page], AT(query_hca_cap_out, out, capability),
	       sizeof(device->caps[page]));
}

static void start_events(struct device *device)
{
	COMMAND(uar, alloc_uar, ALLOC_UAR);
	COMMAND(head, create_eq, CREATE_EQ);
	size_t size = sizeof(head);

	for (size_t i = 0; i < G_N_ELEMENTS(device->events); i++)
		SET(event, device->events[i], owner, 1);
	device->uar = device_must(device, uar, sizeof(uar));
	SET(create_eq_in, head, eq_context_entry.log_eq_size, LOG_EVENTS);
	SET(create_eq_in, head, eq_context_entry.uar_page, device->uar);
	SET(create_eq_in, head, event_bitmask[0], BIT(EVENT_PORT_CHANGE) | BIT(EVENT_CQ_ERROR));
	g_autofree uint8_t *in = command_with_pages(head, &size, (uintptr_t)device->events,
						    sizeof(device->events), ADAPTER_PAGE_SHIFT);

	device->eqn = device_must(device, in, size);
	ring_eq(device);
}

static void set_loopback(struct device *device, bool on)
{
	COMMAND(in, modify_nic_vport_context, MODIFY_NIC_VPORT_CONTEXT);

	device->loops_back = on;
	SET(modify_nic_vport_context_in, in, field_select.disable_uc_local_lb,
	    CAP(device, disable_local_lb_uc));
	SET(modify_nic_vport_context_in, in, field_select.disable_mc_local_lb,
	    CAP(device, disable_local_lb_mc));
	SET(modify_nic_vport_context_in, in, nic_vport_context.disable_uc_local_lb, !on);
	SET(modify_nic_vport_context_in, in, nic_vport_context.disable_mc_local_lb, !on);
	device_must(device, in, sizeof(in));
}

/* As mlx5_ib has it: on for a second context, or for a QP that asks for self-loopback. */
void device_review_loopback(struct device *device)
{
	bool wanted = device->domains > 1 || device->looping_qps > 0;

	if (wanted != device->loops_back)
		set_loopback(device, wanted);
}

static void boot(struct device *device)
{
	const struct profile *profile = nic_config(device->nic)->profile;
	COMMAND(enable, enable_hca, ENABLE_HCA);
	COMMAND(init, init_hca, INIT_HCA);

	device_must(device, enable, sizeof(enable));
	give_pages(device, profile->boot_pages + profile->init_pages);
	device_must(device, init, sizeof(init));
	for (int page = 0; page < CAPS_PAGES; page++)
		read_capabilities(device, page);
	start_events(device);
	set_loopback(device, false);
	addresses_publish(device);
	if (shim.rig->settings.infiniband[device->port])
		underlay_start(device);
	device->up = true;
}

static void destroy(struct device *device, uint16_t opcode, uint32_t number)
{
	uint8_t in[BYTES(command_in)] = {0};

	SET(command_in, in, opcode, opcode);
	SET(command_in, in, number, number);
	device_must(device, in, sizeof(in));
}

static int borrow_tap(void)
{
	int control = shim.rig->settings.tap ? control_socket(shim.rig->folder, false) : -1;

	if (control < 0)
		return -1;
	message_send(control, ASK_TAP, NULL, 0);
	g_free(message_receive(control));
	int tap = descriptor_receive(control);

	close(control);
	return tap;
}

struct device *device_get(unsigned port)
{
	if (!shim.wire && !(shim.wire = wire_new(shim.rig, borrow_tap())))
		return NULL;
	if (!shim.devices[port]) {
		struct device *device = g_aligned_alloc0(1, sizeof(*device), ADAPTER_PAGE);

		device->port = port;
		device->memberships = g_array_new(false, false, sizeof(struct packet_mreq));
		device->nic =
			wire_plug(shim.wire, port, &(struct bus){device, memory_map, interrupt});
		boot(device);
		shim.devices[port] = device;
		engine_start();
	}
	shim.devices[port]->contexts++;
	return shim.devices[port];
}

void device_put(struct device *device)
{
	if (--device->contexts)
		return;
	if (device->underlay) {
		destroy(device, OP(DESTROY_TIS), device->underlay_tis);
		destroy(device, OP(DEALLOC_TRANSPORT_DOMAIN), device->underlay_domain);
		destroy(device, OP(DESTROY_QP), device->underlay);
	}
	destroy(device, OP(DESTROY_EQ), device->eqn);
	destroy(device, OP(DEALLOC_UAR), device->uar);
	destroy(device, OP(TEARDOWN_HCA), 0);
	wire_unplug(shim.wire, device->port);
	shim.devices[device->port] = NULL;
	g_array_unref(device->memberships);
	g_aligned_free(device);
	if (!shim.open_contexts)
		wire_free(g_steal_pointer(&shim.wire));
}

static void write_register(struct device *device, enum register_id id, uint8_t *reg, size_t size)
{
	uint8_t in[BYTES(access_register_in) + BYTES(ppcnt_reg)] = {0};

	SET(pmtu_reg, reg, local_port, 1);
	SET(access_register_in, in, opcode, OP(ACCESS_REG));
	SET(access_register_in, in, op_mod, MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE);
	SET(access_register_in, in, register_id, id);
	memcpy(AT(access_register_in, in, register_data), reg, size);
	device_must(device, in, BYTES(access_register_in) + size);
}

static void set_mtu(struct device *device, int mtu)
{
	uint8_t reg[BYTES(pmtu_reg)] = {0};
	COMMAND(vport, modify_nic_vport_context, MODIFY_NIC_VPORT_CONTEXT);

	device->mtu = mtu;
	SET(pmtu_reg, reg, admin_mtu, mtu + PORT_MTU_OVERHEAD);
	write_register(device, REG_PMTU, reg, sizeof(reg));
	SET(modify_nic_vport_context_in, vport, field_select.mtu, 1);
	SET(modify_nic_vport_context_in, vport, nic_vport_context.mtu, mtu + PORT_MTU_OVERHEAD);
	device_must(device, vport, sizeof(vport));
}

static void set_up(struct device *device, bool up)
{
	uint8_t reg[BYTES(paos_reg)] = {0};

	device->up = up;
	SET(paos_reg, reg, ase, 1);
	SET(paos_reg, reg, admin_status, up ? PAOS_UP : PAOS_DOWN);
	write_register(device, REG_PAOS, reg, sizeof(reg));
}

static void set_health(struct device *device, enum health health)
{
	if (device->health == HEALTHY)
		events_announce(device, IBV_EVENT_DEVICE_FATAL);
	device->health = health;
	for (unsigned i = 0; i < shim.contexts->len; i++) {
		struct context *context = shim.contexts->pdata[i];

		if (context->device != device)
			continue;
		context->excused = true;
		if (health == HEALTH_REMOVED)
			context_remove(context);
	}
}

/* Any process may have changed the netdev, and `ctl` the faults. */
void device_catch_up(struct device *device)
{
	const struct rig_port *port = &shim.rig->ports[device->port];
	bool up = port->flags & IFF_UP;
	enum health health = port->faults.health;

	/* An IPoIB interface has no say in its port. */
	if (device->mtu != port->mtu && !device->underlay)
		set_mtu(device, port->mtu);
	if (device->up != up && !device->underlay)
		set_up(device, up);
	if (device->health != health)
		set_health(device, health);
}
