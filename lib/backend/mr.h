/* SPDX-License-Identifier: BSD-3-Clause */
/* A memory region (MR) for packets, in each verbs context that the device has queues in. */
#ifndef QPMD_BACKEND_MR_H
#define QPMD_BACKEND_MR_H

#include "backend/nic.h"

/* All zero while it is not registered. */
struct mr {
	uint32_t lkey, tx_lkey;
	struct ibv_mr *handle;
	struct ibv_mr *tx_handle; /* in the context of the send queues, if that is another */
	/* Instead of `handle`, if the key was made through DevX. */
	struct mlx5dv_devx_umem *umem;
	struct object mkey;
};

int mr_register(struct nic *nic, void *address, size_t length, struct mr *mr);
/* Accepts an MR that is not registered. */
void mr_unregister(struct nic *nic, struct mr *mr);

#endif
