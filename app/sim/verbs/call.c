/* SPDX-License-Identifier: BSD-3-Clause */
/* The uverbs ioctl: its methods, and access to their attributes. */
#include "shim.h"

#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

struct ib_uverbs_attr *call_attribute(const struct call *call, uint16_t id)
{
	for (unsigned i = 0; i < call->header->num_attrs; i++)
		if (call->header->attrs[i].attr_id == id)
			return &call->header->attrs[i];
	return NULL;
}

/* A required input. One of eight bytes or fewer lies in the attribute itself. */
const void *call_data(struct call *call, uint16_t id, size_t *size)
{
	const struct ib_uverbs_attr *attribute = call_attribute(call, id);

	*size = attribute ? attribute->len : 0;
	if (!attribute) {
		expect(call, false, EINVAL);
		return "";
	}
	return *size <= sizeof(attribute->data) ? &attribute->data
						: (void *)(uintptr_t)attribute->data;
}

/* Copies a required input, padding it with zeros. */
void call_read(struct call *call, uint16_t id, void *to, size_t size)
{
	size_t given;
	const void *data = call_data(call, id, &given);

	memset(to, 0, size);
	memcpy(to, data, MIN(size, given));
}

/* A number, a handle or a descriptor; zero if it is absent. */
uint64_t call_option(const struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attribute = call_attribute(call, id);

	if (!attribute)
		return 0;
	return attribute->len == sizeof(uint32_t) ? (uint32_t)attribute->data : attribute->data;
}

uint64_t call_number(struct call *call, uint16_t id)
{
	expect(call, call_attribute(call, id), EINVAL);
	return call_option(call, id);
}

/* Fills an output, if the caller asked for it. */
void call_write(struct call *call, uint16_t id, const void *from, size_t size)
{
	struct ib_uverbs_attr *attribute = call_attribute(call, id);

	if (!attribute)
		return;
	void *to = (void *)(uintptr_t)attribute->data;

	memset(to, 0, attribute->len);
	memcpy(to, from, MIN(size, attribute->len));
	attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

/* A new handle or descriptor goes back in the attribute itself. */
void call_return(struct call *call, uint16_t id, uint64_t handle)
{
	struct ib_uverbs_attr *attribute = call_attribute(call, id);

	if (expect(call, attribute, EINVAL))
		attribute->data = handle;
}

void *call_find(struct call *call, enum object_type type, uint64_t handle)
{
	struct uobject *object =
		g_hash_table_lookup(call->context->objects, GUINT_TO_POINTER(handle));

	if (!expect(call, object, ENOENT) ||
	    !expect(call, type == TYPES || object->type == type, EINVAL))
		return NULL;
	return object;
}

/* Finds an object that the one being created depends on. */
void *call_hold(struct call *call, enum object_type type, uint64_t handle)
{
	struct uobject *object = call_find(call, type, handle);

	if (object) {
		object->users++;
		g_ptr_array_add(call->created->held, object);
	}
	return object;
}

/* The same, for the firmware number of a PD, a CQ, a WQ or an indirection table. */
uint32_t call_hold_number(struct call *call, enum object_type type, uint64_t handle)
{
	const struct uobject *object = call_hold(call, type, handle);

	return object ? g_array_index(object->parts, struct part, 0).number : 0;
}

void *call_create(struct call *call, enum object_type type, size_t size)
{
	return call->created = uobject_new(call->context, type, size);
}

/* Adds a firmware object to the one being created, and returns its number. */
uint32_t call_make(struct call *call, uint8_t *in, size_t size)
{
	uint8_t out[BYTES(command_out)] = {0};

	if (!call->error)
		call->error =
			errno_of(uobject_add_part(call->created, in, size, out, sizeof(out)), out);
	return GET(command_out, out, number);
}

/* Runs a command without an answer in the context's name. */
bool call_run(struct call *call, uint8_t *in, size_t size)
{
	uint8_t out[BYTES(command_out)];

	SET(command_in, in, uid, call->context->uid);
	if (!call->error)
		call->error =
			errno_of(device_command(call->device, in, size, out, sizeof(out)), out);
	return !call->error;
}

/* The handle is a method's first attribute. In the core's, the second counts reported events. */
static void destroy(struct call *call, enum object_type type)
{
	uint16_t first = call->header->method_id & UVERBS_ID_NS_MASK;
	struct uobject *object = call_find(call, type, call_number(call, first));

	if (!object)
		return;
	uint32_t events = object->events_reported;

	if (succeeds(call, uobject_destroy(object, false)) && !first)
		CALL_WRITE(call, UVERBS_ATTR_DESTROY_CQ_RESP, struct ib_uverbs_destroy_cq_resp,
			   events, 0);
}

static void (*write_handler(uint32_t command))(struct call *)
{
	switch (command) {
	case IB_USER_VERBS_CMD_QUERY_DEVICE:
		return query_device;
	case EXTENDED(QUERY_DEVICE):
		return query_device_ex;
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return alloc_pd;
	case IB_USER_VERBS_CMD_REG_MR:
		return register_mr;
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
		return alloc_completion_channel;
	case IB_USER_VERBS_CMD_MODIFY_QP:
	case EXTENDED(MODIFY_QP):
		return modify_qp;
	case IB_USER_VERBS_CMD_ATTACH_MCAST:
	case IB_USER_VERBS_CMD_DETACH_MCAST:
		return change_membership;
	case IB_USER_VERBS_CMD_QUERY_QP:
		return query_verbs_qp;
	case EXTENDED(MODIFY_WQ):
		return modify_wq;
	case EXTENDED(CREATE_RWQ_IND_TBL):
		return create_table;
	case EXTENDED(CREATE_FLOW):
		return create_verbs_flow;
	default:
		return NULL;
	}
}

/* Carries the commands that older kernels took by write(). */
static void invoke_write(struct call *call)
{
	void (*handler)(struct call *) = write_handler(call_number(call, UVERBS_ATTR_WRITE_CMD));

	if (expect(call, handler, EOPNOTSUPP))
		handler(call);
}

#define CORE(object, method) UVERBS_OBJECT_##object, UVERBS_METHOD_##method
#define MLX5(object, method) MLX5_IB_OBJECT_##object, MLX5_IB_METHOD_##method

/* A method without a handler destroys an object of its type. */
static const struct method {
	uint16_t object, method;
	void (*handler)(struct call *call);
	enum object_type destroys;
} methods[] = {
	{CORE(DEVICE, INVOKE_WRITE), .handler = invoke_write},
	{CORE(DEVICE, GET_CONTEXT), .handler = get_context},
	{CORE(DEVICE, QUERY_CONTEXT), .handler = query_context},
	{CORE(DEVICE, QUERY_PORT), .handler = query_port},
	{UVERBS_OBJECT_DEVICE, MLX5_IB_METHOD_QUERY_PORT, .handler = query_vport},
	{CORE(ASYNC_EVENT, ASYNC_EVENT_ALLOC), .handler = alloc_async_channel},
	{CORE(PD, PD_DESTROY), .destroys = TYPE_PD},
	{CORE(MR, MR_DESTROY), .destroys = TYPE_MR},
	{CORE(CQ, CQ_CREATE), .handler = create_verbs_cq},
	{CORE(CQ, CQ_DESTROY), .destroys = TYPE_CQ},
	{CORE(WQ, WQ_CREATE), .handler = create_wq},
	{CORE(WQ, WQ_DESTROY), .destroys = TYPE_WQ},
	{CORE(QP, QP_CREATE), .handler = create_verbs_qp},
	{CORE(QP, QP_DESTROY), .destroys = TYPE_QP},
	{CORE(RWQ_IND_TBL, RWQ_IND_TBL_DESTROY), .destroys = TYPE_TABLE},
	{CORE(FLOW, FLOW_DESTROY), .destroys = TYPE_FLOW},
	{UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW, .handler = create_dv_flow},
	{MLX5(FLOW_MATCHER, FLOW_MATCHER_CREATE), .handler = create_matcher},
	{MLX5(FLOW_MATCHER, FLOW_MATCHER_DESTROY), .destroys = TYPE_MATCHER},
	{MLX5(UAR, UAR_OBJ_ALLOC), .handler = alloc_uar},
	{MLX5(UAR, UAR_OBJ_DESTROY), .destroys = TYPE_UAR},
	{MLX5(DEVX, DEVX_OTHER), .handler = devx_general},
	{MLX5(DEVX, DEVX_QUERY_EQN), .handler = devx_query_eqn},
	{MLX5(DEVX, DEVX_SUBSCRIBE_EVENT), .handler = subscribe_event},
	{MLX5(DEVX_UMEM, DEVX_UMEM_REG), .handler = register_umem},
	{MLX5(DEVX_UMEM, DEVX_UMEM_DEREG), .destroys = TYPE_UMEM},
	{MLX5(DEVX_OBJ, DEVX_OBJ_CREATE), .handler = devx_create},
	{MLX5(DEVX_OBJ, DEVX_OBJ_MODIFY), .handler = devx_modify},
	{MLX5(DEVX_OBJ, DEVX_OBJ_QUERY), .handler = devx_query},
	{MLX5(DEVX_OBJ, DEVX_OBJ_DESTROY), .destroys = TYPE_DEVX},
	{MLX5(DEVX_ASYNC_CMD_FD, DEVX_ASYNC_CMD_FD_ALLOC), .handler = alloc_command_channel},
	{MLX5(DEVX_ASYNC_EVENT_FD, DEVX_ASYNC_EVENT_FD_ALLOC), .handler = alloc_devx_channel},
};

static const struct method *method_of(const struct ib_uverbs_ioctl_hdr *header)
{
	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
		if (methods[i].object == header->object_id &&
		    methods[i].method == header->method_id)
			return &methods[i];
	return NULL;
}

/* Returns the errno of the ioctl. */
int call_serve(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct call call = {.context = context, .device = context->device, .header = header};
	const struct method *method = method_of(header);

	engine_catch_up();
	if (context->removed)
		return EIO;
	if (header->driver_id != RDMA_DRIVER_MLX5)
		return EINVAL;
	if (!method)
		return EPROTONOSUPPORT;
	if (method->handler)
		method->handler(&call);
	else
		destroy(&call, method->destroys);
	/* At once: `ctl wait` discards frames that nobody claims, and the thread may be late. */
	if (shim.wire)
		wire_claim_sources(shim.wire);
	if (call.error && call.created)
		uobject_destroy(call.created, true);
	if (call.error && shim.rig->settings.trace)
		g_printerr("qpmd-sim: mlx5_%u: method %#x of object %#x: %s\n", call.device->port,
			   header->method_id, header->object_id, g_strerror(call.error));
	return call.error;
}
