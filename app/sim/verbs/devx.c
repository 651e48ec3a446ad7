/* SPDX-License-Identifier: BSD-3-Clause */
/* DevX: firmware commands from user space, filtered and stamped as mlx5_ib does. */
#include "shim.h"

/* A command and its answer, in the kernel's own buffers. */
struct exchange {
	uint8_t *in, *out;
	size_t in_size, out_size;
	uint16_t opcode, out_id;
};

static void exchange_clear(struct exchange *exchange)
{
	g_free(exchange->in);
	g_free(exchange->out);
}

/* The output's attribute follows the input's in every method. */
static bool exchange_init(struct exchange *exchange, struct call *call, uint16_t in_id)
{
	const struct ib_uverbs_attr *out = call_attribute(call, in_id + 1);
	const void *in = call_data(call, in_id, &exchange->in_size);

	exchange->out_id = in_id + 1;
	exchange->out_size = out ? out->len : 0;
	/* Padded, so that the fields below can be reached in a command that is too short. */
	exchange->in =
		memcpy(g_malloc0(exchange->in_size + BYTES(create_cq_in)), in, exchange->in_size);
	exchange->out = g_malloc0(exchange->out_size);
	exchange->opcode = GET(command_in, exchange->in, opcode);
	SET(command_in, exchange->in, uid, call->context->uid);
	return expect(call,
		      exchange->in_size >= BYTES(command_in) &&
			      exchange->out_size >= BYTES(command_out),
		      EINVAL);
}

/* From Linux 5.18 on, the firmware's refusal is passed on with its status and syndrome. */
static void exchange_finish(const struct exchange *exchange, struct call *call, int error)
{
	if (shim.rig->old_kernel)
		error = errno_of(error, exchange->out);
	if (!error || error == EREMOTEIO)
		call_write(call, exchange->out_id, exchange->out, exchange->out_size);
	call->error = error;
}

static void exchange_run(const struct exchange *exchange, struct call *call)
{
	nic_record_command(call->device->nic, exchange->in, exchange->in_size);
	exchange_finish(exchange, call,
			device_command(call->device, exchange->in, exchange->in_size, exchange->out,
				       exchange->out_size));
}

static bool is_general(uint16_t opcode)
{
	switch (opcode) {
	case OP(QUERY_HCA_CAP):
	case OP(QUERY_HCA_VPORT_CONTEXT):
	case OP(QUERY_ESW_VPORT_CONTEXT):
	case OP(QUERY_VPORT_STATE):
	case OP(QUERY_ADAPTER):
	case OP(QUERY_ISSI):
	case OP(QUERY_NIC_VPORT_CONTEXT):
	case OP(QUERY_ROCE_ADDRESS):
	case OP(QUERY_VNIC_ENV):
	case OP(QUERY_VPORT_COUNTER):
	case OP(GET_DROPPED_PACKET_LOG):
	case OP(NOP):
	case OP(QUERY_CONG_STATUS):
	case OP(QUERY_CONG_PARAMS):
	case OP(QUERY_CONG_STATISTICS):
	case OP(QUERY_LAG):
	case OP(QUERY_ESW_FUNCTIONS):
		return true;
	default:
		return opcode >= OP(GENERAL_START) && opcode < OP(GENERAL_END);
	}
}

void devx_general(struct call *call)
{
	struct exchange exchange;

	if (exchange_init(&exchange, call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN) &&
	    expect(call, is_general(exchange.opcode), EINVAL) &&
	    expect(call, call->context->uid || exchange.opcode == OP(QUERY_HCA_CAP), EINVAL) &&
	    expect(call, !nic_config(call->device->nic)->faults->no_devx || call->context->uid,
		   EOPNOTSUPP))
		exchange_run(&exchange, call);
	exchange_clear(&exchange);
}

/* So that user space can never name a physical address. */
static void force_umems(uint8_t *in, uint16_t opcode)
{
	if (opcode == OP(CREATE_MKEY)) {
		SET(create_mkey_in, in, mkey_umem_valid, 1);
	} else if (opcode == OP(CREATE_CQ)) {
		SET(create_cq_in, in, cq_umem_valid, 1);
		SET(create_cq_in, in, cq_context.dbr_umem_valid, 1);
	} else if (opcode == OP(CREATE_RQ) || opcode == OP(CREATE_SQ)) {
		/* The two have their work queue in the same place. */
		SET(create_rq_in, in, ctx.wq.wq_umem_valid, 1);
		SET(create_rq_in, in, ctx.wq.dbr_umem_valid, 1);
	}
}

void devx_create(struct call *call)
{
	struct uobject *object = call_create(call, TYPE_DEVX, sizeof(*object));
	struct exchange exchange;

	exchange_init(&exchange, call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);
	expect(call, call->context->uid && devx_may_create(exchange.opcode), EINVAL);
	expect(call,
	       !GET(command_in, exchange.in, op_mod) || exchange.opcode != OP(SET_FLOW_TABLE_ENTRY),
	       EINVAL);
	call_return(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, object->handle);
	force_umems(exchange.in, exchange.opcode);
	if (!call->error) {
		nic_record_command(call->device->nic, exchange.in, exchange.in_size);
		exchange_finish(&exchange, call,
				uobject_add_part(object, exchange.in, exchange.in_size,
						 exchange.out, exchange.out_size));
	}
	exchange_clear(&exchange);
}

/* The commands for an existing object, by the command that made it. */
static const struct access {
	uint16_t create, modify, query;
} accesses[] = {
	{OP(CREATE_MKEY), 0, OP(QUERY_MKEY)},
	{OP(CREATE_CQ), OP(MODIFY_CQ), OP(QUERY_CQ)},
	{OP(CREATE_RQ), OP(MODIFY_RQ), OP(QUERY_RQ)},
	{OP(CREATE_SQ), OP(MODIFY_SQ), OP(QUERY_SQ)},
	{OP(CREATE_TIS), OP(MODIFY_TIS), OP(QUERY_TIS)},
	{OP(CREATE_RQT), OP(MODIFY_RQT), OP(QUERY_RQT)},
	{OP(CREATE_TIR), OP(MODIFY_TIR), OP(QUERY_TIR)},
	{OP(ALLOC_Q_COUNTER), 0, OP(QUERY_Q_COUNTER)},
	{OP(ALLOC_FLOW_COUNTER), 0, OP(QUERY_FLOW_COUNTER)},
	{OP(CREATE_FLOW_TABLE), OP(MODIFY_FLOW_TABLE), OP(QUERY_FLOW_TABLE)},
	{OP(SET_FLOW_TABLE_ENTRY), OP(SET_FLOW_TABLE_ENTRY), OP(QUERY_FLOW_TABLE_ENTRY)},
};

static uint32_t number_named(const uint8_t *in, uint16_t create)
{
	switch (create) {
	case OP(ALLOC_Q_COUNTER):
		return GET(query_q_counter_in, in, counter_set_id);
	case OP(ALLOC_FLOW_COUNTER):
		return GET(query_flow_counter_in, in, flow_counter_id);
	case OP(CREATE_FLOW_TABLE):
		return GET(modify_flow_table_in, in, table_id);
	case OP(SET_FLOW_TABLE_ENTRY):
		return GET(set_fte_in, in, flow_index);
	default:
		return GET(command_in, in, number);
	}
}

/* The command must name a firmware object behind the handle, which may be a verbs object's. */
static bool names_part_of(const struct uobject *object, const struct exchange *exchange,
			  bool modify)
{
	for (const struct access *access = accesses; access < accesses + G_N_ELEMENTS(accesses);
	     access++) {
		if (exchange->opcode != (modify ? access->modify : access->query))
			continue;
		const struct part *part = uobject_part(object, access->create);

		return part && part->number == number_named(exchange->in, access->create);
	}
	return false;
}

static void access_object(struct call *call, bool modify)
{
	const struct uobject *object =
		call_find(call, TYPES, call_number(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE));
	struct exchange exchange;

	if (exchange_init(&exchange, call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN) && object &&
	    expect(call, call->context->uid && names_part_of(object, &exchange, modify), EINVAL) &&
	    expect(call,
		   exchange.opcode != OP(SET_FLOW_TABLE_ENTRY) ||
			   GET(command_in, exchange.in, op_mod),
		   EINVAL))
		exchange_run(&exchange, call);
	exchange_clear(&exchange);
}

void devx_modify(struct call *call)
{
	access_object(call, true);
}

void devx_query(struct call *call)
{
	access_object(call, false);
}

void devx_query_eqn(struct call *call)
{
	if (expect(call, call_number(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC) == 0, ENOENT))
		CALL_WRITE(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, uint32_t, call->device->eqn);
}
