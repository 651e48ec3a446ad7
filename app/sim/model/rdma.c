/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The shared receive queues that mlx5_ib makes for itself at probe. It never receives on them, so
 * they have a life cycle and no data path.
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
