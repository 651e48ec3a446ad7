/* SPDX-License-Identifier: BSD-3-Clause */
/* RQ tables (RQTs): the indirection tables through which a TIR chooses a receive queue. */
#ifndef QPMD_BACKEND_DEVX_RQT_H
#define QPMD_BACKEND_DEVX_RQT_H

#include "backend/command.h"

struct rqt {
	struct object object;
	uint32_t users;
	bool fixed; /* it never changes, so all who want these entries share it */
	uint32_t size;
	const uint32_t *entries; /* RQ numbers */
};

/* `*rqt` is NULL at first. Later calls change the entries of an RQT that is not `fixed`. */
int rqt_set(struct nic *nic, struct rqt **rqt, const uint32_t *entries, uint32_t size, bool fixed);
/* Destroy the TIRs that use it first. It accepts NULL. */
void rqt_release(struct nic *nic, struct rqt **rqt);

#endif
