/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's matchers. Rules with one mask and priority share one, which saves each a call. */
#ifndef QPMD_BACKEND_KERNEL_MATCHER_H
#define QPMD_BACKEND_KERNEL_MATCHER_H

#include "backend/backend.h"
#include "prm/steering.h"

union match_parameters {
	uint8_t with_buffer[sizeof(struct mlx5dv_flow_match_parameters) + MATCH_SIZE];
	struct mlx5dv_flow_match_parameters match;
};

/* Compared as bytes. */
struct matcher_key {
	union match_parameters mask;
	unsigned int criteria, priority;
};

struct matcher {
	struct matcher_key key;
	struct mlx5dv_flow_matcher *handle;
	unsigned int users;
};

/* Returns NULL and sets errno if it fails. */
struct matcher *matcher_get(struct nic *nic, const struct matcher_key *key);
/* Accepts NULL. */
void matcher_put(struct nic *nic, struct matcher *matcher);

#endif
