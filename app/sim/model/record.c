/* SPDX-License-Identifier: BSD-3-Clause */
/* --record: a line for each distinct command, WQE form and doorbell, with its non-zero fields. */
#include "record.h"

#include "layouts.h"

/* Returns NULL if this key has been seen before, and else a line that starts with `name`. */
static GString *line_begin(struct nic *nic, const char *name, const void *key, size_t size)
{
	GHashTable *seen = g_hash_table_lookup(nic->recorded, name);

	if (!seen) {
		seen = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					     (GDestroyNotify)g_bytes_unref, NULL);
		g_hash_table_insert(nic->recorded, (char *)name, seen);
	}
	return g_hash_table_add(seen, g_bytes_new(key, size)) ? g_string_new(name) : NULL;
}

static void line_end(struct nic *nic, GString *line)
{
	nic->config.host.record(nic->config.host.opaque, line->str);
	g_string_free(line, true);
}

static void add_value(GString *line, const char *prefix, const char *name, uint64_t value)
{
	if (value)
		g_string_append_printf(line, " %s%s=%#lx", prefix, name, value);
}

/* One that is too wide for a number, such as a key or an IPv6 address, reads as 1 unless zero. */
static uint64_t field_value(const uint8_t *data, const struct field *field)
{
	uint64_t value = 0;

	for (unsigned bit = field->offset; bit < field->offset + field->width; bit++) {
		if (field->width <= 64)
			value <<= 1;
		value |= data[bit / 8] >> (7 - bit % 8) & 1;
	}
	return value;
}

static void add_fields(GString *line, const char *prefix, const struct field *field,
		       const uint8_t *data, size_t size)
{
	for (; field->name; field++)
		if (field->offset + field->width <= size * 8)
			add_value(line, prefix, field->name, field_value(data, field));
}

static const struct {
	enum register_id id;
	const struct field *fields;
} registers[] = {
	{REG_PMLP, FIELDS(pmlp_reg)}, {REG_PMTU, FIELDS(pmtu_reg)}, {REG_PTYS, FIELDS(ptys_reg)},
	{REG_PAOS, FIELDS(paos_reg)}, {REG_PFCC, FIELDS(pfcc_reg)}, {REG_PPCNT, FIELDS(ppcnt_reg)},
	{REG_PVLC, FIELDS(pvlc_reg)}, {REG_MCIA, FIELDS(mcia_reg)}, {REG_MPCNT, FIELDS(mpcnt_reg)},
	{REG_MCAM, FIELDS(mcam_reg)},
};

static const struct field *register_fields(enum register_id id)
{
	static const struct field none;

	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
		if (registers[i].id == id)
			return registers[i].fields;
	return &none;
}

/* What lies in the array at the end of a command, unless that is only numbers or addresses. */
static void add_array(GString *line, const uint8_t *in, size_t size)
{
	static const struct field destination[] = FIELDS_dest_format_struct;
	unsigned opcode = GET(command_in, in, opcode);

	if (opcode == OP(ACCESS_REG) && size > BYTES(access_register_in))
		add_fields(line, "register.",
			   register_fields(GET(access_register_in, in, register_id)),
			   in + BYTES(access_register_in), size - BYTES(access_register_in));
	if (opcode == OP(SET_FLOW_TABLE_ENTRY) && size > BYTES(set_fte_in) &&
	    GET(set_fte_in, in, flow_context.destination_list_size))
		add_fields(line, "destination.", destination, in + BYTES(set_fte_in),
			   size - BYTES(set_fte_in));
	if (opcode == OP(CREATE_UMEM) && size >= BYTES(create_umem_in) + sizeof(uint64_t))
		add_value(line, "", "mtt.access",
			  load64(in + BYTES(create_umem_in)) % ADAPTER_PAGE);
}

void nic_record_command(struct nic *nic, const uint8_t *in, size_t size)
{
	if (!nic->recorded || size < BYTES(command_in))
		return;
	unsigned opcode = GET(command_in, in, opcode);
	const struct field *fields = opcode_fields(opcode);
	GString *line = fields ? line_begin(nic, opcode_name(opcode), in, size) : NULL;

	if (!line)
		return;
	add_value(line, "", "uid", GET(command_in, in, uid));
	add_fields(line, "", fields, in, size);
	add_array(line, in, size);
	line_end(nic, line);
}

void record_doorbell(struct nic *nic, unsigned offset, const uint8_t *value)
{
	const char *name = offset >= UAR_SEND     ? "SQ_DOORBELL"
			   : offset == UAR_CQ_ARM ? "CQ_DOORBELL"
						  : "EQ_DOORBELL";
	static const struct field cq_doorbell[] = FIELDS_cq_doorbell;
	struct {
		uint32_t offset;
		uint8_t request[BYTES(cq_doorbell)];
	} form = {offset, {0}};

	if (!nic->recorded)
		return;
	if (offset == UAR_CQ_ARM) {
		memcpy(form.request, value, sizeof(form.request));
		SET(cq_doorbell, form.request, consumer_index, 0);
		SET(cq_doorbell, form.request, cqn, 0);
	}
	GString *line = line_begin(nic, name, &form, sizeof(form));

	if (!line)
		return;
	add_value(line, "", "offset", offset);
	add_fields(line, "", cq_doorbell, form.request, sizeof(form.request));
	line_end(nic, line);
}

void record_receive_wqe(struct nic *nic, const struct rq *rq, const uint8_t *wqe)
{
	const uint8_t *end = wqe + BIT(rq->wq.log_stride);
	struct {
		uint8_t kernel, striding, pointers, empty, terminated;
	} form = {.kernel = wq_is_kernels(&rq->wq), .striding = rq_is_striding(rq)};

	for (const uint8_t *at = form.striding ? AT(striding_wqe, wqe, data) : wqe;
	     at < end && !form.terminated; at += DS_BYTES) {
		form.terminated = GET(data_segment, at, lkey) == TERMINATOR_LKEY;
		form.pointers += !form.terminated;
		form.empty |= !form.terminated && !GET(data_segment, at, byte_count);
	}
	GString *line = line_begin(nic, "RQ_WQE", &form, sizeof(form));

	if (!line)
		return;
	add_value(line, "", "kernel", form.kernel);
	add_value(line, "", "striding", form.striding);
	add_value(line, "", "pointers", form.pointers);
	add_value(line, "", "zero_byte_count", form.empty);
	add_value(line, "", "terminated", form.terminated);
	line_end(nic, line);
}

void record_send_wqe(struct nic *nic, const struct sq *sq, struct send_form *form)
{
	static const struct field control[] = FIELDS_control_segment,
				  vector[] = FIELDS_address_vector,
				  ethernet[] = FIELDS_ethernet_segment;
	const char *name = sq->wq.object.kind == KIND_QP ? "QP_WQE" : "SQ_WQE";

	form->kernel = wq_is_kernels(&sq->wq);
	SET(control_segment, form->control, wqe_index, 0);
	SET(control_segment, form->control, sqn, 0);
	SET(ethernet_segment, form->ethernet, inline_start, 0);
	GString *line = line_begin(nic, name, form, sizeof(*form));

	if (!line)
		return;
	add_value(line, "", "kernel", form->kernel);
	add_fields(line, "", control, form->control, sizeof(form->control));
	add_fields(line, "av.", vector, form->vector, sizeof(form->vector));
	add_fields(line, "eth.", ethernet, form->ethernet, sizeof(form->ethernet));
	add_value(line, "", "pointers", form->pointers);
	add_value(line, "", "inline_segments", form->inline_segments);
	add_value(line, "", "pointer_after_inline", form->pointer_after_inline);
	add_value(line, "", "inline_after_pointer", form->inline_after_pointer);
	add_value(line, "", "wraps", form->wraps);
	line_end(nic, line);
}
