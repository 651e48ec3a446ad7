/* SPDX-License-Identifier: BSD-3-Clause */
/* Under VFIO a receive queue's interrupt is an MSI-X vector and an event queue (EQ) of its own. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include <rte_io.h>

#include "backend/command.h"
#include "backend/queue.h"
#include "backend/vfio/vfio.h"
#include "prm/queues.h"

enum {
	EQ_LOG_SIZE = 8, /* the least that Linux uses */
	EQ_SIZE = 1 << EQ_LOG_SIZE
};

struct interrupt {
	struct mlx5dv_devx_msi_vector *vector;
	struct mlx5dv_devx_eq *eq;
	uint32_t next;
};

static volatile uint8_t *owner(const struct interrupt *interrupt, uint32_t index)
{
	return RTE_PTR_ADD(interrupt->eq->vaddr, index % EQ_SIZE * EQE_SIZE + EQE_OWNER_BYTE);
}

static void arm_eq(const struct nic *nic, const struct nic_queue *queue)
{
	const struct interrupt *interrupt = queue->interrupt;

	rte_write32(
		rte_cpu_to_be_32(queue->eqn << EQ_NUMBER_SHIFT | (interrupt->next & CQ_INDEX_MASK)),
		RTE_PTR_ADD(nic->uar->base_addr, MLX5_EQ_DOORBELL_OFFSET));
}

int vfio_open_interrupt(struct nic *nic, struct nic_queue *queue)
{
	struct interrupt *interrupt = queue->interrupt = calloc(1, sizeof(*interrupt));
	uint8_t in[IN_CONTEXT_SIZE] = {0}, out[PRM_HEADER_SIZE];
	int err;

	if (interrupt != NULL)
		interrupt->vector = mlx5dv_devx_alloc_msi_vector(nic->verbs.context);
	if (interrupt == NULL || interrupt->vector == NULL)
		return FAIL(ENOSPC, "no MSI-X vector is left: use interrupts on fewer queues");
	queue->interrupt_fd = interrupt->vector->fd;
	if (fcntl(queue->interrupt_fd, F_SETFL, O_NONBLOCK) != 0)
		return error_from_system(errno, "open an interrupt");
	prm_set(in + create_eq_in_eq_context_entry, eqc_log_eq_size, EQ_LOG_SIZE);
	prm_set(in + create_eq_in_eq_context_entry, eqc_uar_page, nic->uar->page_id);
	prm_set(in + create_eq_in_eq_context_entry, eqc_intr, interrupt->vector->vector);
	err = command_create_eq(nic,
				(struct command){MLX5_CMD_OP_CREATE_EQ, "create an event queue",
						 COMMAND_IN(in), COMMAND_OUT(out)},
				&interrupt->eq);
	queue->eqn = prm_get(out, create_eq_out_eq_number);
	return err;
}

int vfio_bind_interrupt(struct nic *nic, struct nic_queue *queue)
{
	for (uint32_t i = 0; i < EQ_SIZE; i++)
		*owner(queue->interrupt, i) = 1;
	arm_eq(nic, queue);
	return 0;
}

unsigned int vfio_take_interrupts(struct nic *nic, struct nic_queue *queue)
{
	struct interrupt *interrupt = queue->interrupt;
	const uint32_t first = interrupt->next;
	eventfd_t signals;

	eventfd_read(queue->interrupt_fd, &signals);
	while ((*owner(interrupt, interrupt->next) & 1) == (interrupt->next >> EQ_LOG_SIZE & 1))
		interrupt->next++;
	if (interrupt->next != first)
		arm_eq(nic, queue);
	return interrupt->next - first;
}

void vfio_close_interrupt(struct nic *nic, struct nic_queue *queue)
{
	struct interrupt *interrupt = queue->interrupt;

	command_destroy_eq(nic, interrupt->eq);
	if (interrupt->vector != NULL)
		mlx5dv_devx_free_msi_vector(interrupt->vector);
	free(interrupt);
}
