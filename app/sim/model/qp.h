/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs: UD ones, the management ones, and IPoIB's underlay, which has no queues. */
#pragma once

#include "datagram.h"
#include "device.h"

struct qp {
	struct sq sq; /* its object is the QP's */
	struct rq rq;
	unsigned service, state, offload;
	bool sends, receives;
	bool block_own_multicast, has_tis;
	uint16_t pkey_index;
	uint32_t qkey;
	uint32_t deth_sqpn; /* the source QPN of its packets, if not its own */
	uint32_t root;      /* an underlay's flow table */
	GArray *groups;     /* of MGIDs */
};

static inline uint32_t qp_number(const struct qp *qp)
{
	return qp->sq.wq.object.number;
}

bool qp_is_attached(const struct qp *qp, const uint8_t *mgid, unsigned *position);
