/* SPDX-License-Identifier: BSD-3-Clause */
/* The order of states that every kind of QP follows. */
#ifndef QPMD_BASE_STATES_H
#define QPMD_BASE_STATES_H

#include <qpmd/qp.h>

#include "base/error.h"

static inline const char *state_name(enum qpmd_qp_state state)
{
	static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "ERR"};

	return names[state];
}

static inline int state_check_step(enum qpmd_qp_state from, enum qpmd_qp_state to)
{
	if (to > QPMD_QPS_ERR)
		return FAIL(EINVAL, "unknown QP state: see <qpmd/qp.h>");
	if (to != QPMD_QPS_RESET && to != QPMD_QPS_ERR && to != from + 1 &&
	    (to != from || to == QPMD_QPS_RTR))
		return FAIL(EINVAL,
			    "a QP cannot go from %s to %s: the way is RESET, INIT, RTR, RTS",
			    state_name(from), state_name(to));
	return 0;
}

#endif
