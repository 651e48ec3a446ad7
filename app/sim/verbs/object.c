/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects behind handles, and the firmware objects that each consists of. */
#include "shim.h"

/* All that the model can create, and DevX may. */
static const struct {
	uint16_t create, destroy;
	bool devx;
} life_cycles[] = {
	{OP(CREATE_UCTX), OP(DESTROY_UCTX), false},
	{OP(ALLOC_UAR), OP(DEALLOC_UAR), false},
	{OP(CREATE_UMEM), OP(DESTROY_UMEM), false},
	{OP(CREATE_QP), OP(DESTROY_QP), false},
	{OP(ALLOC_PD), OP(DEALLOC_PD), true},
	{OP(ALLOC_TRANSPORT_DOMAIN), OP(DEALLOC_TRANSPORT_DOMAIN), true},
	{OP(ALLOC_Q_COUNTER), OP(DEALLOC_Q_COUNTER), true},
	{OP(CREATE_MKEY), OP(DESTROY_MKEY), true},
	{OP(CREATE_CQ), OP(DESTROY_CQ), true},
	{OP(CREATE_RQ), OP(DESTROY_RQ), true},
	{OP(CREATE_SQ), OP(DESTROY_SQ), true},
	{OP(CREATE_TIS), OP(DESTROY_TIS), true},
	{OP(CREATE_RQT), OP(DESTROY_RQT), true},
	{OP(CREATE_TIR), OP(DESTROY_TIR), true},
	{OP(CREATE_FLOW_TABLE), OP(DESTROY_FLOW_TABLE), true},
	{OP(CREATE_FLOW_GROUP), OP(DESTROY_FLOW_GROUP), true},
	{OP(SET_FLOW_TABLE_ENTRY), OP(DELETE_FLOW_TABLE_ENTRY), true},
	{OP(ALLOC_FLOW_COUNTER), OP(DEALLOC_FLOW_COUNTER), true},
	{OP(SET_L2_TABLE_ENTRY), OP(DELETE_L2_TABLE_ENTRY), true},
};

static int life_cycle(uint16_t create)
{
	for (size_t i = 0; i < G_N_ELEMENTS(life_cycles); i++)
		if (life_cycles[i].create == create)
			return i;
	return -1;
}

bool devx_may_create(uint16_t opcode)
{
	return life_cycle(opcode) >= 0 && life_cycles[life_cycle(opcode)].devx;
}

/* As the kernel does, builds the destroy command from the create command and its answer. */
static struct part part_of(const uint8_t *in, const uint8_t *out)
{
	struct part part = {GET(command_in, in, opcode), GET(command_out, out, number), {0}};

	SET(command_in, part.destroy, opcode, life_cycles[life_cycle(part.opcode)].destroy);
	COPY(command_in, part.destroy, in, uid);
	switch (part.opcode) {
	case OP(CREATE_FLOW_TABLE):
		SET(destroy_flow_table_in, part.destroy, table_id, part.number);
		break;
	case OP(CREATE_FLOW_GROUP):
		COPY(destroy_flow_group_in, part.destroy, in, table_id);
		SET(destroy_flow_group_in, part.destroy, group_id, part.number);
		break;
	case OP(SET_FLOW_TABLE_ENTRY):
		part.number = GET(set_fte_in, in, flow_index);
		COPY(delete_fte_in, part.destroy, in, table_id);
		COPY(delete_fte_in, part.destroy, in, flow_index);
		break;
	case OP(SET_L2_TABLE_ENTRY):
		COPY(delete_l2_table_entry_in, part.destroy, in, table_index);
		break;
	default:
		SET(command_in, part.destroy, number, part.number);
	}
	return part;
}

struct uobject *uobject_new(struct context *context, enum object_type type, size_t size)
{
	struct uobject *object = g_malloc0(size);

	*object = (struct uobject){
		.type = type,
		.context = context,
		.handle = ++context->last_handle,
		.held = g_ptr_array_new(),
		.parts = g_array_new(false, false, sizeof(struct part)),
	};
	g_hash_table_insert(context->objects, GUINT_TO_POINTER(object->handle), object);
	return object;
}

/* Runs a create command in the context's name. Errors are device_command()'s. */
int uobject_add_part(struct uobject *object, uint8_t *in, size_t in_size, uint8_t *out,
		     size_t out_size)
{
	SET(command_in, in, uid, object->context->uid);
	int error = device_command(object->context->device, in, in_size, out, out_size);

	if (!error) {
		struct part part = part_of(in, out);

		g_array_append_val(object->parts, part);
	}
	return error;
}

const struct part *uobject_part(const struct uobject *object, uint16_t opcode)
{
	for (unsigned i = 0; i < object->parts->len; i++)
		if (g_array_index(object->parts, struct part, i).opcode == opcode)
			return &g_array_index(object->parts, struct part, i);
	return NULL;
}

/* On a dead device the kernel pretends that every destroy command succeeds. */
static int destroy_part(struct context *context, const struct part *part, bool forced)
{
	struct device *device = context->device;
	uint8_t out[BYTES(command_out)];
	uint8_t status = (forced || device->health != HEALTHY ? nic_execute : nic_command)(
		device->nic, part->destroy, sizeof(part->destroy), out, sizeof(out));

	context->excused |= status == STATUS_INTERNAL_ERROR;
	return status ? errno_of(EREMOTEIO, out) : 0;
}

/* `forced` is for the kernel's own clearing up, where no fault is injected. */
int uobject_destroy(struct uobject *object, bool forced)
{
	GArray *parts = object->parts;

	if (object->users)
		return EBUSY;
	for (; parts->len; g_array_set_size(parts, parts->len - 1)) {
		int error =
			destroy_part(object->context,
				     &g_array_index(parts, struct part, parts->len - 1), forced);

		if (error)
			return error;
	}
	if (object->release)
		object->release(object);
	channels_forget(object);
	unpin(object);
	for (unsigned i = 0; i < object->held->len; i++)
		((struct uobject *)object->held->pdata[i])->users--;
	g_hash_table_remove(object->context->objects, GUINT_TO_POINTER(object->handle));
	g_ptr_array_unref(object->held);
	g_array_unref(parts);
	g_free(object);
	return 0;
}

static const char *describe(const struct uobject *object)
{
	static const char *const names[TYPES] = {
		[TYPE_PD] = "a PD",     [TYPE_MR] = "an MR",
		[TYPE_UMEM] = "a umem", [TYPE_CQ] = "a CQ",
		[TYPE_WQ] = "a WQ",     [TYPE_TABLE] = "an indirection table",
		[TYPE_QP] = "a QP",     [TYPE_MATCHER] = "a flow matcher",
		[TYPE_FLOW] = "a flow",
	};

	if (object->type == TYPE_DEVX)
		return opcode_name(g_array_index(object->parts, struct part, 0).opcode);
	return names[object->type];
}

/* UARs are libmlx5's to free, and it leaves some to the kernel. */
void uobjects_report_leaks(struct context *context)
{
	g_autoptr(GList) all = g_hash_table_get_values(context->objects);
	g_autoptr(GString) left = g_string_new(NULL);

	for (GList *link = all; link; link = link->next)
		if (describe(link->data))
			g_string_append_printf(left, "%s%s", left->len ? ", " : "",
					       describe(link->data));
	if (left->len)
		nic_violation(context->device->nic, VIOLATION_LEAK, "closed with objects left: %s",
			      left->str);
}

static int newest_first(const void *a, const void *b)
{
	return (int)(((const struct uobject *)b)->handle - ((const struct uobject *)a)->handle);
}

/* An object that is still in use goes in a later round. The context's own goes last. */
void uobjects_destroy_all(struct context *context)
{
	for (bool progress = true; progress;) {
		g_autoptr(GList) all =
			g_list_sort(g_hash_table_get_values(context->objects), newest_first);

		progress = false;
		for (GList *link = all; link; link = link->next)
			if (link->data != context->own)
				progress |= !uobject_destroy(link->data, true);
	}
	if (context->own)
		uobject_destroy(g_steal_pointer(&context->own), true);
}
