/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * InfiniBand under VFIO: an underlay QP of our own, made as the kernel makes its netdev's.
 * ASSUMED: the firmware answers the subnet manager by itself, with no QP 0. To confirm, see the
 * port become active.
 */
#include <rte_cycles.h>

#include "backend/command.h"
#include "backend/subnet.h"
#include "backend/vfio.h"
#include "prm/port.h"
#include "prm/qp.h"

enum {
	SWEEP_SECONDS = 20,
	LOOK_MS = 50,
	LARGEST_MTU = 4096
};

static int query_indexed(struct nic *nic, enum prm_opcode opcode, uint16_t index, uint8_t *out,
			 size_t size)
{
	uint8_t in[PRM_HEADER_SIZE] = {0};

	prm_set(in, HCA_VPORT_INDEX, index);
	return command_general(nic, (struct command){opcode, "read the port's settings",
						     COMMAND_IN(in), out, size});
}

static int query(struct nic *nic, struct subnet_port *port)
{
	static const uint8_t lanes[] = {[1] = 1, [2] = 2, [4] = 4, [8] = 8, [16] = 12};
	uint8_t out[PRM_HEADER_SIZE + HCA_VPORT_CONTEXT_SIZE],
		gid[PRM_HEADER_SIZE + sizeof(port->gid)], ptys[PTYS_SIZE] = {0};
	const uint8_t *context = out + PRM_HEADER_SIZE;
	int err = query_indexed(nic, OP_QUERY_HCA_VPORT_CONTEXT, 0, out, sizeof(out));

	prm_set(ptys, PTYS_PROTOCOL, PTYS_INFINIBAND);
	if (err == 0)
		err = query_indexed(nic, OP_QUERY_HCA_VPORT_GID, 0, gid, sizeof(gid));
	if (err == 0)
		err = access_register(nic, REG_PTYS, REG_OP_READ, ptys, sizeof(ptys));
	if (err != 0)
		return err;
	*port = (struct subnet_port){
		.active = prm_get(context, HCA_VPORT_STATE) == IBV_PORT_ACTIVE,
		.grh_required = prm_get(context, HCA_VPORT_GRH_REQUIRED),
		.lid = prm_get(context, HCA_VPORT_LID),
		.sm_lid = prm_get(context, HCA_VPORT_SM_LID),
		.sm_sl = prm_get(context, HCA_VPORT_SM_SL),
		.speed_mbps = subnet_speed(lanes[prm_get(ptys, PTYS_IB_WIDTH) % RTE_DIM(lanes)],
					   prm_get(ptys, PTYS_IB_SPEED)),
	};
	memcpy(&port->gid, gid + PRM_HEADER_SIZE, sizeof(port->gid));
	return 0;
}

static int query_pkey(struct nic *nic, uint16_t index, uint16_t *pkey)
{
	uint8_t out[PRM_HEADER_SIZE + sizeof(uint32_t)];
	int err = query_indexed(nic, OP_QUERY_HCA_VPORT_PKEY, index, out, sizeof(out));

	*pkey = prm_get(out, HCA_VPORT_PKEY);
	return err;
}

/* The function has only just started, and the subnet manager must find it first. */
static int prepare(struct nic *nic, const struct qpmd_options *options)
{
	struct subnet_port port = {0};
	int err;

	if (!nic->limits.enhanced_ipoib || !nic->limits.send_as_qp1)
		return FAIL(ENOTSUP,
			    "the firmware of %s is too old for IPoIB under VFIO: update it",
			    nic->caps.identity.pci);
	nic->caps.max_mtu = LARGEST_MTU - IPOIB_HEADER;
	err = vport_set_link(nic, true);
	for (int waited = 0; err == 0 && (err = query(nic, &port)) == 0 && !port.active;
	     waited += LOOK_MS) {
		if (waited > SWEEP_SECONDS * MS_PER_S)
			return subnet_not_active(nic);
		rte_delay_us_sleep(LOOK_MS * (US_PER_S / MS_PER_S));
	}
	return err != 0 ? err : subnet_find_partition(nic, options->pkey);
}

static int start(struct nic *nic)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + QP_IN_CONTEXT;
	struct object *qp = &port_of(nic)->underlay;
	int err;

	prm_set(context, QPC_SERVICE, SERVICE_UD);
	prm_set(context, QPC_MIGRATION, MIGRATED);
	prm_set(context, QPC_TS_FORMAT, nic->limits.rq_ts_format);
	prm_set(context, QPC_OFFLOAD_MODE, OFFLOAD_ENHANCED_IPOIB);
	prm_set(context, QPC_PORT, 1);
	prm_set(context, QPC_GRH, 1);
	err = command_create(
		nic, (struct command){OP_CREATE_QP, "create the underlay QP", COMMAND_IN(in)}, qp);
	nic->underlay.qpn = qp->number;
	if (err == 0)
		err = devx_qp_start(nic, qp, NULL, nic->underlay.pkey_index, nic->underlay.qkey);
	if (err == 0)
		err = endpoint_create_tis(nic, &nic->endpoint);
	return err != 0 ? err : vfio_set_root(nic);
}

static void close_underlay(struct nic *nic)
{
	command_destroy(nic, &port_of(nic)->underlay);
}

static int attach(struct nic *nic, const struct qpmd_gid *group, struct attachment *attachment)
{
	uint8_t in[ATTACH_IN_SIZE] = {0};

	prm_set(in, IN_NUMBER, nic->underlay.qpn);
	memcpy(in + ATTACH_GID, group, sizeof(*group));
	return command_create(nic,
			      (struct command){OP_ATTACH_TO_MCG, "attach the underlay to a group",
					       COMMAND_IN(in)},
			      &attachment->object);
}

static void detach(struct nic *nic, const struct qpmd_gid *group __rte_unused,
		   struct attachment *attachment)
{
	command_destroy(nic, &attachment->object);
}

const struct subnet_ops vfio_subnet_ops = {prepare,    start,  close_underlay, query,
					   query_pkey, attach, detach};
