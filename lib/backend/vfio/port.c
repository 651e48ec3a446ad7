/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's settings, by the commands that the kernel's driver would use. */
#include "prm/port.h"
#include "backend/command.h"
#include "backend/vfio/vfio.h"

int access_any_register(struct nic *nic, unsigned int id, unsigned int operation, uint8_t *data,
			size_t size)
{
	uint8_t in[PRM_HEADER_SIZE + REG_MAX_SIZE] = {0}, out[sizeof(in)];
	int err;

	prm_set(in, mbox_in_op_mod, operation);
	prm_set(in, access_register_in_register_id, id);
	memcpy(in + PRM_HEADER_SIZE, data, size);
	err = command_general(nic,
			      (struct command){MLX5_CMD_OP_ACCESS_REG, "access a port register", in,
					       PRM_HEADER_SIZE + size, out, PRM_HEADER_SIZE + size,
					       .slow = operation == REG_OP_WRITE});
	memcpy(data, out + PRM_HEADER_SIZE, size);
	return err;
}

int access_register(struct nic *nic, unsigned int id, unsigned int operation, uint8_t *data,
		    size_t size)
{
	prm_set(data, pmtu_local_port, 1);
	return access_any_register(nic, id, operation, data, size);
}

static int set_port_mtu(struct nic *nic, uint16_t mtu)
{
	uint8_t pmtu[PMTU_SIZE] = {0};

	prm_set(pmtu, pmtu_admin_mtu, mtu + PORT_MTU_OVERHEAD);
	return access_register(nic, MLX5_REG_PMTU, REG_OP_WRITE, pmtu, sizeof(pmtu));
}

/* A restricted function may not change its vport's MTU, which Linux then takes as the netdev's. */
int vport_set_mtu(struct nic *nic, uint16_t mtu)
{
	uint8_t in[modify_vport_in_nic_vport_context + vport_current_uc_mac_address] = {0},
						       out[PRM_HEADER_SIZE];
	struct vfio_port *port = nic->port;
	int err = set_port_mtu(nic, mtu);

	if (err != 0)
		return err;
	prm_set(in, modify_vport_in_field_select, SELECT_MTU);
	prm_set(in + modify_vport_in_nic_vport_context, vport_mtu, mtu + PORT_MTU_OVERHEAD);
	err = command_general(nic,
			      (struct command){MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT, "set the MTU",
					       COMMAND_IN(in), COMMAND_OUT(out)});
	if (err == 0)
		port->mtu = mtu;
	if (prm_get(out, mbox_out_status) <= MLX5_CMD_STAT_INT_ERR)
		return err;
	err = set_port_mtu(nic, port->mtu);
	return err != 0 ? err : error_fixed_mtu(port->mtu);
}

/* The link of a virtual function is not its own to change. */
int vport_set_link(struct nic *nic, bool up)
{
	uint8_t paos[PAOS_SIZE] = {0};

	if (nic->caps.identity.is_virtual)
		return 0;
	prm_set(paos, paos_admin_status, up ? MLX5_PORT_UP : MLX5_PORT_DOWN);
	prm_set(paos, paos_ase, 1);
	return access_register(nic, MLX5_REG_PAOS, REG_OP_WRITE, paos, sizeof(paos));
}

int vport_prepare(struct nic *nic)
{
	uint8_t in[PRM_HEADER_SIZE] = {0},
		out[query_vport_out_nic_vport_context + vport_current_uc_mac_address],
		pmtu[PMTU_SIZE] = {0};
	const uint8_t *context = out + query_vport_out_nic_vport_context;
	struct vfio_port *port = nic->port;
	int err = command_general(nic, (struct command){MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT,
							"read the virtual port", COMMAND_IN(in),
							COMMAND_OUT(out)});

	if (err == 0)
		err = access_register(nic, MLX5_REG_PMTU, REG_OP_READ, pmtu, sizeof(pmtu));
	if (err != 0)
		return err;
	nic->caps.max_mtu = prm_get(pmtu, pmtu_max_mtu) - PORT_MTU_OVERHEAD;
	memcpy(&port->mac, context + vport_permanent_address, sizeof(port->mac));
	if (rte_is_zero_ether_addr(&port->mac))
		rte_eth_random_addr(port->mac.addr_bytes);
	port->mtu = prm_get(context, vport_mtu) > PORT_MTU_OVERHEAD
			    ? prm_get(context, vport_mtu) - PORT_MTU_OVERHEAD
			    : RTE_ETHER_MTU;
	err = vport_set_mtu(nic, RTE_ETHER_MTU);
	return err == -EPERM ? 0 : err;
}

int vport_query(struct nic *nic, struct qpmd_port *result)
{
	uint8_t in[PRM_HEADER_SIZE] = {0}, out[PRM_HEADER_SIZE];
	const struct vfio_port *port = nic->port;
	int err = command_general(nic, (struct command){MLX5_CMD_OP_QUERY_VPORT_STATE,
							"read the link's state", COMMAND_IN(in),
							COMMAND_OUT(out)});

	*result = (struct qpmd_port){.mac = port->mac,
				     .mtu = port->mtu,
				     .link_up = prm_get(out, query_vport_state_out_state) == 1};
	return err != 0 ? err : vport_query_speeds(nic, result);
}

int vport_query_pause(struct nic *nic, struct qpmd_pause *pause)
{
	uint8_t pfcc[PFCC_SIZE] = {0};
	const int err = access_register(nic, MLX5_REG_PFCC, REG_OP_READ, pfcc, sizeof(pfcc));

	*pause =
		(struct qpmd_pause){.rx = prm_get(pfcc, pfcc_pprx), .tx = prm_get(pfcc, pfcc_pptx)};
	return err;
}

int vport_set_pause(struct nic *nic, const struct qpmd_pause *pause)
{
	uint8_t pfcc[PFCC_SIZE] = {0};

	prm_set(pfcc, pfcc_pprx, pause->rx);
	prm_set(pfcc, pfcc_pptx, pause->tx);
	return access_register(nic, MLX5_REG_PFCC, REG_OP_WRITE, pfcc, sizeof(pfcc));
}
