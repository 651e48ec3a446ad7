/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every call into rdma-core that makes the firmware work. Each goes through the backend's `run`, so
 * that it cannot hang. An `action` completes the error message "cannot ...".
 */
#ifndef QPMD_BACKEND_COMMAND_H
#define QPMD_BACKEND_COMMAND_H

#include "backend/backend.h"

struct command {
	enum prm_opcode opcode; /* is written to `in` */
	const char *action;
	uint8_t *in;
	size_t in_size;
	uint8_t *out; /* NULL if only the status, or a new object's number, is wanted */
	size_t out_size;
	bool slow; /* see backend_ops::run */
};

#define COMMAND_IN(buffer)  .in = (buffer), .in_size = sizeof(buffer)
#define COMMAND_OUT(buffer) .out = (buffer), .out_size = sizeof(buffer)

int command_general(struct nic *nic, struct command command);
int command_create(struct nic *nic, struct command command, struct object *object);
int command_modify(struct nic *nic, struct command command, const struct object *object);
int command_query(struct nic *nic, struct command command, const struct object *object);
/* Accepts an object that does not exist. False if the NIC may still be using it. */
bool command_destroy(struct nic *nic, struct object *object);

/* Whether one of those failed because a working firmware said no. */
static inline bool command_was_refused(const struct nic *nic, int err)
{
	return err == -EIO && !nic->failed;
}

int command_alloc_pd(struct nic *nic, struct nic_context *verbs);
void command_free_pd(struct nic *nic, struct nic_context *verbs);

bool cpu_gains_by_relaxed_ordering(void);

/* Memory for packets. Beside the kernel, it has relaxed ordering where that helps. */
int command_register(struct nic *nic, struct ibv_pd *pd, void *address, size_t length,
		     struct ibv_mr **mr);
void command_unregister(struct nic *nic, struct ibv_mr *mr);

/* Memory for objects that are made through DevX. */
int command_register_umem(struct nic *nic, void *address, size_t length,
			  struct mlx5dv_devx_umem **umem);
void command_unregister_umem(struct nic *nic, struct mlx5dv_devx_umem *umem);

/* Beside the kernel only. Like command_destroy(). */
bool command_destroy_qp(struct nic *nic, struct ibv_qp *qp, struct ibv_cq *cq);
void command_destroy_flow(struct nic *nic, struct ibv_flow *flow);
void command_destroy_matcher(struct nic *nic, struct mlx5dv_flow_matcher *matcher);

/* Under VFIO only. */
int command_create_eq(struct nic *nic, struct command command, struct mlx5dv_devx_eq **eq);
void command_destroy_eq(struct nic *nic, struct mlx5dv_devx_eq *eq);

void command_close_context(struct nic *nic, struct nic_context *verbs);

/* Traces a call that makes the kernel give commands. `code` is an errno or 0, and is returned. */
int command_traced(const struct nic *nic, const char *action, int code);

/* The message for a failure to pin memory. Returns -code. */
int error_from_pinning(int code, const char *action);

#endif
