/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: client verbs|vfio STEP...
 * Opens the first NIC, allocates a PD, and takes each step in turn, printing its result.
 */
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/descriptors.h"

static struct ibv_context *context;
static struct ibv_pd *pd;
static uint8_t memory[1 << 20];

static int open_device(bool vfio)
{
	struct mlx5dv_vfio_context_attr attributes = {.pci_name = "0000:00:10.0"};
	struct ibv_device **devices =
		vfio ? mlx5dv_get_vfio_device_list(&attributes) : ibv_get_device_list(NULL);

	context = devices && *devices ? ibv_open_device(*devices) : NULL;
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (devices)
		ibv_free_device_list(devices);
	return pd ? 0 : errno;
}

static int register_memory(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static int register_umem(void)
{
	struct mlx5dv_devx_umem *umem =
		mlx5dv_devx_umem_reg(context, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);

	return umem ? mlx5dv_devx_umem_dereg(umem) : errno;
}

static int raw_qp(void)
{
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_qp *qp =
		ibv_create_qp(pd, &(struct ibv_qp_init_attr){.send_cq = cq,
							     .recv_cq = cq,
							     .cap = {1, 1, 1, 1, 0},
							     .qp_type = IBV_QPT_RAW_PACKET});
	int error = qp ? ibv_destroy_qp(qp) : errno;

	ibv_destroy_cq(cq);
	return error;
}

/* Makes a raw QP with each kind of loopback, and takes it through its states and a query. */
static int raw_qp_states(void)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
						   IBV_QPS_ERR, IBV_QPS_RESET};
	const uint32_t multicast = MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_MC,
		       kinds[] = {multicast,
				  multicast | MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC};
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	int error = cq ? 0 : errno;

	for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds) && !error; kind++) {
		struct ibv_qp *qp = mlx5dv_create_qp(
			context,
			&(struct ibv_qp_init_attr_ex){.send_cq = cq,
						      .recv_cq = cq,
						      .cap = {1, 1, 1, 1, 0},
						      .qp_type = IBV_QPT_RAW_PACKET,
						      .comp_mask = IBV_QP_INIT_ATTR_PD,
						      .pd = pd},
			&(struct mlx5dv_qp_init_attr){
				.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
				.create_flags = kinds[kind]});

		if (!qp)
			return errno;
		for (size_t i = 0; i < sizeof(states) / sizeof(*states) && !error; i++)
			error = ibv_modify_qp(
				qp, &(struct ibv_qp_attr){.qp_state = states[i], .port_num = 1},
				IBV_QP_STATE | (i ? 0 : IBV_QP_PORT));
		if (!error)
			error = ibv_query_qp(qp, &(struct ibv_qp_attr){0}, IBV_QP_STATE,
					     &(struct ibv_qp_init_attr){0});
		ibv_destroy_qp(qp);
	}
	return error ? error : ibv_destroy_cq(cq);
}

static int await_fatal(void)
{
	struct ibv_async_event event;

	do {
		if (ibv_get_async_event(context, &event))
			return errno;
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
	return 0;
}

/* Makes an EQ for command events at an address that was never mapped, and causes such an event. */
static int stray_dma(void)
{
	uint8_t in[BYTES(create_eq_in) + sizeof(uint64_t)] = {0}, out[BYTES(create_eq_out)];

	SET(create_eq_in, in, opcode, OP(CREATE_EQ));
	SET(create_eq_in, in, eq_context_entry.log_eq_size, 6);
	SET(create_eq_in, in, eq_context_entry.uar_page,
	    mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC)->page_id);
	SET(create_eq_in, in, event_bitmask[0], BIT(EVENT_COMMAND));
	store64(AT(create_eq_in, in, pas), 1 << 30);
	return mlx5dv_devx_general_cmd(context, in, sizeof(in), out, sizeof(out));
}

static int take(const char *step)
{
	if (!strcmp(step, "register"))
		return register_memory();
	if (!strcmp(step, "umem"))
		return register_umem();
	if (!strcmp(step, "raw-qp"))
		return raw_qp();
	if (!strcmp(step, "raw-qp-states"))
		return raw_qp_states();
	if (!strcmp(step, "await-fatal"))
		return await_fatal();
	if (!strcmp(step, "stray-dma"))
		return stray_dma();
	if (!strcmp(step, "free"))
		return ibv_dealloc_pd(pd);
	if (!strcmp(step, "close"))
		return ibv_close_device(context);
	return system(step) ? ECHILD : 0;
}

int main(int argc, char **argv)
{
	int error = open_device(argc > 1 && !strcmp(argv[1], "vfio"));

	setlinebuf(stdout);
	printf("open: %s\n", error ? strerrorname_np(error) : "ok");
	for (int i = 2; pd && i < argc; i++) {
		error = take(argv[i]);
		printf("%s: %s\n", argv[i], error ? strerrorname_np(error) : "ok");
	}
	return 0;
}
