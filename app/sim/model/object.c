/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware objects: their numbers, their owners and who holds whom. */
#include "device.h"

/* Numbers run from `first` to below `end`. A real card also starts UARs and EQs at 0x10. */
static const struct {
	const char *name;
	uint32_t first, end;
} kinds[KINDS] = {
	[KIND_UCTX] = {"uctx", 1, 0xffff},
	[KIND_UAR] = {"uar", 0x10, NIC_UARS},
	[KIND_PD] = {"pd", 0x11, 1 << 24},
	[KIND_TRANSPORT_DOMAIN] = {"transport_domain", 1, 1 << 16},
	[KIND_UMEM] = {"umem", 0x21, 1 << 24},
	[KIND_MKEY] = {"mkey", 0x1000, 1 << 24},
	[KIND_EQ] = {"eq", 0x10, 1 << 8},
	[KIND_CQ] = {"cq", 0x400, 1 << 24},
	[KIND_RQ] = {"rq", 0xc00000, 0xe00000},
	[KIND_SQ] = {"sq", 0x1000, 0x400000},
	[KIND_TIS] = {"tis", 0x40, 1 << 23},
	[KIND_RQT] = {"rqt", 0x80, 1 << 16},
	[KIND_TIR] = {"tir", 0x200, 1 << 23},
	[KIND_Q_COUNTER] = {"q_counter", 1, 1 << 8},
	[KIND_FLOW_TABLE] = {"flow_table", 0x300, 1 << 24},
	[KIND_FLOW_GROUP] = {"flow_group", 0x500, 1 << 24},
	[KIND_FLOW_ENTRY] = {"flow_entry", 1, 1 << 24},
	[KIND_FLOW_COUNTER] = {"flow_counter", 0x800, 1 << 23},
	[KIND_XRCD] = {"xrcd", 1, 1 << 24},
	[KIND_SRQ] = {"srq", 0x600, 1 << 23},
	[KIND_QP] = {"qp", 0x100, 0x1000},
	[KIND_VXLAN_PORT] = {"vxlan_port", 1, 1 << 16},
};

const char *kind_name(enum object_kind kind)
{
	return kinds[kind].name;
}

void *object_lookup(const struct nic *nic, enum object_kind kind, uint32_t number)
{
	return g_hash_table_lookup(nic->objects[kind], GUINT_TO_POINTER(number));
}

/* The new object of a create command. It gets its number if the command succeeds. */
void *object_new(struct command *cmd, size_t size)
{
	struct object *object = g_malloc0(size);

	object->kind = cmd->kind;
	object->uid = cmd->uid;
	object->held = g_ptr_array_new();
	object->input = g_memdup2(cmd->in, cmd->in_size);
	object->input_size = cmd->in_size;
	cmd->created = object;
	if (g_hash_table_size(cmd->nic->objects[cmd->kind]) ==
	    kinds[cmd->kind].end - kinds[cmd->kind].first)
		cmd->status = STATUS_LIMIT_EXCEEDED;
	return object;
}

/* Freed numbers are not reused at once, so that a stale one is noticed. */
static uint32_t free_number(struct nic *nic, enum object_kind kind)
{
	uint32_t count = kinds[kind].end - kinds[kind].first;
	uint32_t number;

	if (nic->whim)
		nic->next_number[kind] = g_rand_int(nic->whim);
	do
		number = kinds[kind].first + nic->next_number[kind]++ % count;
	while (object_lookup(nic, kind, number));
	return number;
}

void object_commit(struct command *cmd)
{
	struct object *object = cmd->created;

	if (cmd->status) {
		object_free(cmd->nic, object);
		return;
	}
	bool granted =
		cmd->wanted_number && !object_lookup(cmd->nic, object->kind, cmd->wanted_number);

	object->number = granted ? cmd->wanted_number : free_number(cmd->nic, object->kind);
	g_hash_table_insert(cmd->nic->objects[object->kind], GUINT_TO_POINTER(object->number),
			    object);
	cmd->nic->config.live[object->kind]++;
	if (object->kind != KIND_FLOW_ENTRY) /* the driver numbers those, within their table */
		SET(command_out, cmd->out, number, object->number);
}

/* Accepts a half-built object. */
void object_free(struct nic *nic, struct object *object)
{
	if (object->release)
		object->release(nic, object);
	for (unsigned i = 0; i < object->held->len; i++)
		((struct object *)object->held->pdata[i])->users--;
	if (object->number) {
		g_hash_table_remove(nic->objects[object->kind], GUINT_TO_POINTER(object->number));
		nic->config.live[object->kind]--;
	}
	g_ptr_array_unref(object->held);
	g_free(object->input);
	g_free(object);
}

/* A user context sees its own objects and the kernel's; the kernel sees all. */
void *object_find(struct command *cmd, enum object_kind kind, uint32_t number)
{
	struct object *object = object_lookup(cmd->nic, kind, number);

	if (!object) {
		require(cmd, false, VIOLATION_OBJECT, "there is no %s %#x", kind_name(kind),
			number);
		return NULL;
	}
	if (!require(cmd, !cmd->uid || !object->uid || object->uid == cmd->uid, VIOLATION_OBJECT,
		     "%s %#x belongs to another context", kind_name(kind), number))
		return NULL;
	return object;
}

void *object_named(struct command *cmd)
{
	return object_find(cmd, cmd->kind, GET(command_in, cmd->in, number));
}

/* Finds an object, which then cannot be destroyed until its holder drops it or goes. */
void *object_hold(struct command *cmd, struct object *holder, enum object_kind kind,
		  uint32_t number)
{
	struct object *object = object_find(cmd, kind, number);

	if (object) {
		object->users++;
		g_ptr_array_add(holder->held, object);
	}
	return object;
}

void object_drop(struct object *holder, void *held)
{
	if (held && g_ptr_array_remove_fast(holder->held, held))
		((struct object *)held)->users--;
}

/* Being refused is no violation: the kernel clears up after a process by trial and error. */
void object_destroy(struct command *cmd, struct object *object)
{
	if (!object)
		return;
	if (object->users)
		cmd->status = STATUS_RESOURCE_BUSY;
	else
		object_free(cmd->nic, object);
}

void objects_report_leaks(struct nic *nic, int uid)
{
	for (int kind = 0; kind < KINDS; kind++) {
		GList *all = g_hash_table_get_values(nic->objects[kind]);
		unsigned left = 0;

		for (GList *link = all; link; link = link->next)
			left += uid == ANY_UID || ((struct object *)link->data)->uid == uid;
		g_list_free(all);
		if (left)
			nic_violation(nic, VIOLATION_LEAK, "%u %s left behind at %s", left,
				      kind_name(kind),
				      uid == ANY_UID ? "TEARDOWN_HCA" : "DESTROY_UCTX");
	}
}

static bool free_unheld(struct nic *nic, enum object_kind kind)
{
	GList *all = g_hash_table_get_values(nic->objects[kind]);
	bool freed = false;

	for (GList *link = all; link; link = link->next) {
		struct object *object = link->data;

		if (!object->users) {
			object_free(nic, object);
			freed = true;
		}
	}
	g_list_free(all);
	return freed;
}

void objects_free_all(struct nic *nic)
{
	/* A reset writes nothing more to host memory. */
	nic->phase = PHASE_DISABLED;
	for (bool freed = true; freed;) {
		freed = false;
		for (int kind = KINDS; kind-- > 0;)
			freed |= free_unheld(nic, kind);
	}
	memset(nic->next_number, 0, sizeof(nic->next_number));
	/*
	 * QPNs cross the cable, and a driver must not get away with using its own for the peer's.
	 */
	nic->next_number[KIND_QP] = nic->config.same_qpns ? 0 : nic->config.index * 0x100;
}

void create_plain(struct command *cmd)
{
	object_new(cmd, sizeof(struct object));
}

void create_pd(struct command *cmd)
{
	object_new(cmd, sizeof(struct pd));
}

void destroy_named(struct command *cmd)
{
	object_destroy(cmd, object_named(cmd));
}

/* A query's output has the object's context where the create command had it. */
void query_named(struct command *cmd)
{
	const struct object *object = object_named(cmd);
	size_t header = BYTES(command_out);

	if (object)
		memcpy(cmd->out + header, object->input + header,
		       MIN(cmd->out_size, object->input_size) - header);
}
