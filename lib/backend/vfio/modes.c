/* SPDX-License-Identifier: BSD-3-Clause */
/* The link modes, which the register PTYS has as bits in a legacy and an extended numbering. */
#include "backend/vfio/vfio.h"
#include "prm/port.h"

enum {
	EXTENDED = 32 /* the first of those in struct link_modes */
};

/*
 * The speed of each mode. Linux has their names, in enum mlx5e_link_mode and mlx5e_ext_link_mode.
 */
static const uint16_t speeds[2 * EXTENDED] = {
	[0 ... 1] = QPMD_SPEED_1G,
	[2 ... 4] = QPMD_SPEED_10G,
	[5] = QPMD_SPEED_20G,
	[6 ... 7] = QPMD_SPEED_40G,
	[8] = QPMD_SPEED_56G,
	[12 ... 14] = QPMD_SPEED_10G,
	[15 ... 16] = QPMD_SPEED_40G,
	[18] = QPMD_SPEED_50G,
	[20 ... 23] = QPMD_SPEED_100G,
	[24] = QPMD_SPEED_100M,
	[25] = QPMD_SPEED_1G,
	[26] = QPMD_SPEED_10G,
	[27 ... 29] = QPMD_SPEED_25G,
	[30 ... 31] = QPMD_SPEED_50G,

	[EXTENDED + 0] = QPMD_SPEED_100M,
	[EXTENDED + 1] = QPMD_SPEED_1G,
	[EXTENDED + 3] = QPMD_SPEED_5G,
	[EXTENDED + 4] = QPMD_SPEED_10G,
	[EXTENDED + 5] = QPMD_SPEED_40G,
	[EXTENDED + 6] = QPMD_SPEED_25G,
	[EXTENDED + 7 ... EXTENDED + 8] = QPMD_SPEED_50G,
	[EXTENDED + 9 ... EXTENDED + 11] = QPMD_SPEED_100G,
	[EXTENDED + 12 ... EXTENDED + 14] = QPMD_SPEED_200G,
	[EXTENDED + 15 ... EXTENDED + 17] = QPMD_SPEED_400G,
	[EXTENDED + 19 ... EXTENDED + 20] = QPMD_SPEED_800G,
};

static int read_ptys(struct nic *nic, uint8_t ptys[PTYS_SIZE])
{
	memset(ptys, 0, PTYS_SIZE);
	prm_set(ptys, ptys_proto_mask, MLX5_PTYS_EN);
	return access_register(nic, MLX5_REG_PTYS, REG_OP_READ, ptys, PTYS_SIZE);
}

/* The extended modes if there are any, and otherwise the legacy ones. */
static uint64_t modes_in(const uint8_t *ptys, unsigned int extended, unsigned int legacy)
{
	return prm_get(ptys, extended) != 0 ? prm_get(ptys, extended) << EXTENDED
					    : prm_get(ptys, legacy);
}

static void decode(const uint8_t *ptys, struct link_modes *modes)
{
	const uint64_t supported = modes_in(ptys, ptys_ext_eth_proto_capability,
					    ptys_eth_proto_capability),
		       allowed = modes_in(ptys, ptys_ext_eth_proto_admin, ptys_eth_proto_admin);

	for (size_t i = 0; i < RTE_DIM(speeds); i++) {
		modes->speeds[i] = supported >> i & 1 ? speeds[i] : 0;
		modes->allowed[i] = allowed >> i & 1;
	}
	modes->fixed = prm_get(ptys, ptys_an_disable_admin);
}

int vport_query_modes(struct nic *nic, struct link_modes *modes)
{
	uint8_t ptys[PTYS_SIZE];
	const int err = read_ptys(nic, ptys);

	decode(ptys, modes);
	return err;
}

int vport_query_speeds(struct nic *nic, struct qpmd_port *port)
{
	struct link_modes modes = {0};
	uint8_t ptys[PTYS_SIZE];
	const int err = read_ptys(nic, ptys);
	const uint64_t in_use = modes_in(ptys, ptys_ext_eth_proto_oper, ptys_eth_proto_oper);

	decode(ptys, &modes);
	if (port->link_up && in_use != 0)
		port->speed_mbps = qpmd_speed_mbps(speeds[rte_bsf64(in_use)]);
	port->supported_speeds = link_modes_speeds(&modes, false);
	port->fixed_speed = modes.fixed;
	return err;
}

/* New modes take effect when the link next comes up. */
static int restart_link(struct nic *nic)
{
	uint8_t paos[PAOS_SIZE] = {0};
	int err = access_register(nic, MLX5_REG_PAOS, REG_OP_READ, paos, sizeof(paos));

	if (err != 0 || prm_get(paos, paos_admin_status) != MLX5_PORT_UP)
		return err;
	err = vport_set_link(nic, false);
	return err != 0 ? err : vport_set_link(nic, true);
}

int vport_set_modes(struct nic *nic, const struct link_modes *modes)
{
	uint8_t now[PTYS_SIZE], ptys[PTYS_SIZE] = {0};
	uint64_t allowed = 0;
	int err = read_ptys(nic, now);

	if (err != 0)
		return err;
	if (modes->fixed && (!prm_get(now, ptys_an_disable_cap) ||
			     link_modes_speeds(modes, true) == QPMD_SPEED_56G))
		return FAIL(ENOTSUP,
			    "this card must negotiate that speed: ask for it without fixing it");
	for (size_t i = 0; i < RTE_DIM(speeds); i++)
		allowed |= (uint64_t)modes->allowed[i] << i;
	prm_set(ptys, ptys_proto_mask, MLX5_PTYS_EN);
	prm_set(ptys, ptys_an_disable_admin, modes->fixed);
	prm_set(ptys, ptys_ext_eth_proto_admin, allowed >> EXTENDED);
	prm_set(ptys, ptys_eth_proto_admin, (uint32_t)allowed);
	err = access_register(nic, MLX5_REG_PTYS, REG_OP_WRITE, ptys, sizeof(ptys));
	return err != 0 ? err : restart_link(nic);
}
