/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The RDMA objects that mlx5_ib makes for itself at probe. With UMR disabled it never uses them,
 * so they have a life cycle and no data path.
 */
#include "device.h"

void create_xrc_srq(struct command *cmd)
{
	struct object *srq = object_new(cmd, sizeof(*srq));
	const uint8_t *context = AT(create_xrc_srq_in, cmd->in, xrc_srq_context_entry);

	object_hold(cmd, srq, KIND_XRCD, GET(xrc_srqc, context, xrcd));
	object_hold(cmd, srq, KIND_CQ, GET(xrc_srqc, context, cqn));
	object_hold(cmd, srq, KIND_PD, GET(xrc_srqc, context, pd));
}

void create_rmp(struct command *cmd)
{
	struct object *rmp = object_new(cmd, sizeof(*rmp));

	object_hold(cmd, rmp, KIND_PD, GET(create_rmp_in, cmd->in, ctx.wq.pd));
}

void create_qp(struct command *cmd)
{
	struct object *qp = object_new(cmd, sizeof(*qp));
	const uint8_t *context = AT(create_qp_in, cmd->in, qpc);

	require(cmd, GET(qpc, context, st) == MLX5_QPC_ST_REG_UMR, VIOLATION_UNMODELLED,
		"RDMA transports are not modelled");
	object_hold(cmd, qp, KIND_CQ, GET(qpc, context, cqn_snd));
}

void move_qp(struct command *cmd)
{
	struct object *qp = object_named(cmd);
	/* RST2INIT, INIT2RTR and RTR2RTS are consecutive opcodes, as the states that they leave. */
	unsigned from = cmd->opcode - OP(RST2INIT_QP);

	if (!qp)
		return;
	if (cmd->opcode == OP(2RST_QP))
		SET(create_qp_in, qp->input, qpc.state, MLX5_QPC_STATE_RST);
	else if (require(cmd, GET(create_qp_in, qp->input, qpc.state) == from, VIOLATION_STATE,
			 "QP %#x is in another state", qp->number))
		SET(create_qp_in, qp->input, qpc.state, from + 1);
}

/* An Ethernet port has the default partition alone. */
void query_hca_vport_pkey(struct command *cmd)
{
	if (cmd->out_size >= BYTES(query_hca_vport_pkey_out) + BYTES(pkey))
		SET(pkey, AT(query_hca_vport_pkey_out, cmd->out, pkey), pkey, UINT16_MAX);
}
