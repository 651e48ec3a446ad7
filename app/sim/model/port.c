/* SPDX-License-Identifier: BSD-3-Clause */
/* The physical port and the function's vport: link, MTU, addresses and queue counters. */
#include "datagram.h"
#include "device.h"

enum {
	MIN_MTU = 64,
	VPORT_INLINE_L2 = 1,
	L2_INLINE_BYTES = ETH_HLEN + VLAN_BYTES,
	PVLC_EIGHT_LANES = 4,
};

uint64_t nic_guid(unsigned index)
{
	return 0x0200000000000001 + index;
}

void nic_mac(unsigned index, uint8_t mac[ETH_ALEN])
{
	memcpy(mac, (uint8_t[ETH_ALEN]){2, 0, 0, 0, 0, index + 1}, ETH_ALEN);
}

void port_clear(struct port *port)
{
	for (size_t i = 0; i < G_N_ELEMENTS(port->address_lists); i++)
		g_bytes_unref(port->address_lists[i]);
	if (port->l2_table)
		g_hash_table_unref(port->l2_table);
	*port = (struct port){0};
}

void port_reset(struct nic *nic)
{
	struct port *port = &nic->port;
	uint64_t guid = nic_guid(nic->config.index);

	port_clear(port);
	port->mtu = nic->config.subnet ? IB_MTU : ETH_DATA_LEN + PORT_MTU_OVERHEAD;
	port->l2_table = g_hash_table_new(NULL, NULL);
	nic_mac(nic->config.index,
		AT(nic_vport_context, port->vport, permanent_address) + MAC_PADDING);
	SET(nic_vport_context, port->vport, mtu, port->mtu);
	SET(nic_vport_context, port->vport, node_guid, guid);
	SET(nic_vport_context, port->vport, port_guid, guid);
	SET(nic_vport_context, port->vport, system_image_guid, guid);
	if (ETH_CAP(nic, wqe_inline_mode) == INLINE_BY_VPORT)
		SET(nic_vport_context, port->vport, min_wqe_inline_mode, VPORT_INLINE_L2);
}

bool port_is_up(const struct nic *nic)
{
	return (nic->port.enabled || is_virtual(nic->config.function)) &&
	       !nic->config.faults->unplugged &&
	       (!nic->config.subnet || nic->config.subnet->active);
}

void port_announce(struct nic *nic, unsigned change)
{
	uint8_t event[EQE_BYTES] = {0};

	SET(event, event, type, EVENT_PORT_CHANGE);
	SET(event, event, subtype, change);
	SET(event, event, port, 1);
	eq_broadcast(nic, event);
}

void port_watch(struct nic *nic)
{
	bool up = port_is_up(nic);

	if (nic->config.subnet)
		ib_watch(nic);
	if (up != nic->port.reported_up)
		port_announce(nic, up ? PORT_CHANGE_ACTIVE : PORT_CHANGE_DOWN);
	nic->port.reported_up = up;
}

/* A virtual function may set an MTU, but the physical function's counts. */
static unsigned effective_mtu(const struct nic *nic)
{
	const unsigned pf_mtu = nic->config.faults->pf_mtu;

	if (!is_virtual(nic->config.function))
		return nic->port.mtu;
	return (pf_mtu ? pf_mtu : ETH_DATA_LEN) + PORT_MTU_OVERHEAD;
}

/* For a frame, or for a datagram's payload. */
bool port_fits(const struct nic *nic, size_t size)
{
	return nic->config.subnet ? size <= IB_MTU : size + ETH_FCS_LEN <= effective_mtu(nic);
}

size_t port_min_inline(const struct nic *nic)
{
	return GET(nic_vport_context, nic->port.vport, min_wqe_inline_mode) ? L2_INLINE_BYTES : 0;
}

bool port_loops_back(const struct nic *nic, enum cast cast)
{
	return cast == UNICAST ? !GET(nic_vport_context, nic->port.vport, disable_uc_local_lb)
			       : !GET(nic_vport_context, nic->port.vport, disable_mc_local_lb);
}

enum cast cast_of(const uint8_t *frame)
{
	static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

	if (!(frame[0] & 1))
		return UNICAST;
	return memcmp(frame, broadcast, ETH_ALEN) ? MULTICAST : BROADCAST;
}

static void access_mtu(struct command *cmd, uint8_t *reg, bool write)
{
	struct port *port = &cmd->nic->port;
	unsigned mtu = GET(pmtu_reg, reg, admin_mtu);

	if (write && require(cmd, mtu >= MIN_MTU && mtu <= PORT_MAX_MTU, VIOLATION_PARAMETER,
			     "an MTU of %u is outside %d to %d", mtu, MIN_MTU, PORT_MAX_MTU))
		port->mtu = mtu;
	SET(pmtu_reg, reg, max_mtu, cmd->nic->config.subnet ? IB_MTU : PORT_MAX_MTU);
	if (has_quirk(cmd->nic, QUIRK_SMALL_MTU))
		SET(pmtu_reg, reg, max_mtu, IB_MTU);
	SET(pmtu_reg, reg, admin_mtu, port->mtu);
	SET(pmtu_reg, reg, oper_mtu, port->mtu);
}

static void access_status(struct command *cmd, uint8_t *reg, bool write)
{
	struct port *port = &cmd->nic->port;

	if (write && !port->enabled)
		phy_negotiate(cmd->nic);
	if (write && GET(paos_reg, reg, ase))
		port->enabled = GET(paos_reg, reg, admin_status) != PAOS_DOWN;
	SET(paos_reg, reg, admin_status, port->enabled ? PAOS_UP : PAOS_DOWN);
	SET(paos_reg, reg, oper_status, port_is_up(cmd->nic) ? PAOS_UP : PAOS_DOWN);
}

static void access_stored(uint8_t *reg, uint8_t *stored, size_t size, bool write)
{
	memcpy(write ? stored : reg, write ? reg : stored, size);
}

static void require_first_port(struct command *cmd, const uint8_t *reg)
{
	/* Every port register has the port's number in the same place. */
	require(cmd, GET(pmtu_reg, reg, local_port) == 1, VIOLATION_PARAMETER,
		"local_port must be 1");
}

void access_register(struct command *cmd)
{
	struct port *port = &cmd->nic->port;
	unsigned id = GET(access_register_in, cmd->in, register_id);
	bool write = cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
	uint8_t reg[BYTES(ppcnt_reg)] = {0};

	memcpy(reg, AT(access_register_in, cmd->in, register_data),
	       MIN(sizeof(reg), cmd->in_size - BYTES(access_register_in)));
	if (id >= REG_PMLP && id <= REG_PPCNT && !(id == REG_PPCNT && GET(ppcnt_reg, reg, pnat)))
		require_first_port(cmd, reg);
	/* Linux lets a virtual function try, so this is no violation. */
	if (write && (id == REG_PTYS || id == REG_PFCC) && is_virtual(cmd->nic->config.function))
		cmd->status = STATUS_BAD_PARAMETER;
	if (cmd->status)
		return;
	if (id == REG_PMTU)
		access_mtu(cmd, reg, write);
	else if (id == REG_PAOS)
		access_status(cmd, reg, write);
	else if (id == REG_PTYS)
		access_speed(cmd, reg, write);
	else if (id == REG_PPCNT)
		access_counters(cmd, reg);
	else if (id == REG_PMLP)
		access_lanes(reg);
	else if (id == REG_MCIA)
		access_module(cmd, reg, write);
	else if (id == REG_PCAM)
		access_port_features(cmd, reg);
	else if (id == REG_MCAM)
		access_management_features(cmd, reg);
	else if (id == REG_MPCNT)
		access_pcie_counters(cmd, reg);
	else if (id == REG_PVLC)
		SET(pvlc_reg, reg, vl_hw_cap, PVLC_EIGHT_LANES);
	else if (id == REG_PFCC)
		access_stored(reg, cmd->nic->phy.pause, sizeof(cmd->nic->phy.pause), write);
	else if (id == REG_NODE_DESCRIPTION)
		access_stored(reg, port->description, sizeof(port->description), write);
	else if (id != REG_HOST_ENDIANNESS)
		cmd->status = STATUS_BAD_PARAMETER; /* Linux finds optional registers by trying */
	memcpy(AT(access_register_out, cmd->out, register_data), reg,
	       MIN(sizeof(reg), cmd->out_size - BYTES(access_register_out)));
}

void query_vport_state(struct command *cmd)
{
	SET(query_vport_state_out, cmd->out, admin_state, MLX5_QUERY_VPORT_STATE_OUT_STATE_UP);
	SET(query_vport_state_out, cmd->out, state, port_is_up(cmd->nic));
}

static bool require_list_type(struct command *cmd, unsigned type)
{
	return require(cmd, type < G_N_ELEMENTS(cmd->nic->port.address_lists), VIOLATION_PARAMETER,
		       "there is no allowed_list_type %u", type);
}

void query_nic_vport_context(struct command *cmd)
{
	const struct port *port = &cmd->nic->port;
	uint8_t *context = AT(query_nic_vport_context_out, cmd->out, nic_vport_context);
	unsigned type = GET(query_nic_vport_context_in, cmd->in, allowed_list_type);
	size_t size;

	memcpy(context, port->vport, sizeof(port->vport));
	if (!require_list_type(cmd, type) || !port->address_lists[type])
		return;
	const void *list = g_bytes_get_data(port->address_lists[type], &size);

	SET(nic_vport_context, context, allowed_list_type, type);
	SET(nic_vport_context, context, allowed_list_size, size / sizeof(uint64_t));
	if (list)
		memcpy(AT(nic_vport_context, context, current_uc_mac_address), list,
		       MIN(size, cmd->out_size - BYTES(query_nic_vport_context_out)));
}

/* The lists matter only to a virtual function; see eswitch_delivers(). */
static void set_address_list(struct command *cmd, const uint8_t *context)
{
	struct nic *nic = cmd->nic;
	const unsigned log_limits[] = {CAP(nic, log_max_current_uc_list),
				       CAP(nic, log_max_current_mc_list),
				       CAP(nic, log_max_vlan_list)};
	unsigned type = GET(nic_vport_context, context, allowed_list_type);
	size_t count = GET(nic_vport_context, context, allowed_list_size);
	const uint8_t *list = AT(nic_vport_context, context, current_uc_mac_address);

	if (!require_list_type(cmd, type) ||
	    !require_at_most(cmd, "allowed_list_size", count, BIT(log_limits[type])) ||
	    !require_input(cmd, list, count * sizeof(uint64_t)))
		return;
	g_bytes_unref(nic->port.address_lists[type]);
	nic->port.address_lists[type] = g_bytes_new(list, count * sizeof(uint64_t));
}

#define SELECTED(flag) GET(modify_nic_vport_context_in, cmd->in, field_select.flag)
#define MODIFY(flag, field) \
	if (SELECTED(flag)) \
	COPY(nic_vport_context, vport, context, field)

void modify_nic_vport_context(struct command *cmd)
{
	const uint8_t *context = AT(modify_nic_vport_context_in, cmd->in, nic_vport_context);
	uint8_t *vport = cmd->nic->port.vport;

	REQUIRE_CAP(cmd, SELECTED(disable_uc_local_lb), CAP, disable_local_lb_uc);
	REQUIRE_CAP(cmd, SELECTED(disable_mc_local_lb), CAP, disable_local_lb_mc);
	if (SELECTED(mtu) && has_quirk(cmd->nic, QUIRK_FIXED_MTU))
		cmd->status = STATUS_BAD_PARAMETER;
	if (SELECTED(addresses_list))
		set_address_list(cmd, context);
	if (cmd->status)
		return;
	MODIFY(mtu, mtu);
	MODIFY(promisc, promisc_uc);
	MODIFY(promisc, promisc_mc);
	MODIFY(promisc, promisc_all);
	MODIFY(roce_en, roce_en);
	MODIFY(disable_uc_local_lb, disable_uc_local_lb);
	MODIFY(disable_mc_local_lb, disable_mc_local_lb);
	MODIFY(permanent_address, permanent_address);
}

/* The context is all zeros: the E-switch changes no tag, and passes no metadata to the vport. */
void query_esw_vport_context(struct command *cmd)
{
	REQUIRE_CAP(cmd, true, CAP, eswitch_manager);
}

void set_l2_table_entry(struct command *cmd)
{
	uint32_t index = GET(set_l2_table_entry_in, cmd->in, table_index);

	REQUIRE_CAP(cmd, true, CAP, eswitch_manager);
	REQUIRE_CAP(cmd, true, CAP, log_max_l2_table);
	if (require_at_most(cmd, "table_index", index, BIT(CAP(cmd->nic, log_max_l2_table)) - 1))
		g_hash_table_add(cmd->nic->port.l2_table, GUINT_TO_POINTER(index));
}

void delete_l2_table_entry(struct command *cmd)
{
	uint32_t index = GET(delete_l2_table_entry_in, cmd->in, table_index);

	require(cmd, g_hash_table_remove(cmd->nic->port.l2_table, GUINT_TO_POINTER(index)),
		VIOLATION_OBJECT, "entry %u is not set", index);
}

void alloc_q_counter(struct command *cmd)
{
	struct q_counter *counter = object_new(cmd, sizeof(*counter));

	if (!function_has_q_counter(cmd->nic, cmd->uid))
		cmd->status = STATUS_LIMIT_EXCEEDED;
	if (cmd->nic->whim)
		counter->out_of_buffer = UINT32_MAX - 9;
}

void query_q_counter(struct command *cmd)
{
	struct q_counter *counter =
		object_find(cmd, KIND_Q_COUNTER, GET(query_q_counter_in, cmd->in, counter_set_id));

	if (!counter)
		return;
	SET(query_q_counter_out, cmd->out, out_of_buffer, counter->out_of_buffer);
	if (GET(query_q_counter_in, cmd->in, clear))
		counter->out_of_buffer = 0;
}
