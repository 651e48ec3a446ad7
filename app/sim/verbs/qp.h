/* SPDX-License-Identifier: BSD-3-Clause */
/* A verbs QP: raw packet, RSS, overlay or UD. */
#pragma once

#include <infiniband/verbs.h>

#include "shim.h"

struct qp {
	struct uobject object;
	struct mlx5_ib_create_qp_resp numbers; /* of the parts of any but a UD QP */
	struct ib_uverbs_qp_cap cap;
	enum ibv_qp_state state;
	unsigned rq_state, sq_state;
	bool rss;
	uint32_t underlay; /* of an overlay */
	uint32_t qpn;      /* of a UD QP, the only kind that firmware knows as one */
};

uint32_t hold_attribute(struct call *call, enum object_type type, uint16_t id);
void make_ud(struct call *call, struct qp *qp, uint32_t pdn);
void modify_ud(struct call *call, const struct qp *qp, const struct ib_uverbs_modify_qp *request,
	       enum ibv_qp_state to);
enum ibv_qp_state ud_state(struct call *call, const struct qp *qp);
