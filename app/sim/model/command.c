/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of firmware commands, and the checks that all of them pass. */
#include "layouts.h"
#include "record.h"

enum {
	SHARED_UID = 0xffff
}; /* the kernel's, on objects that any context may use */

struct bit_range {
	uint32_t first, end;
};

struct command_type {
	const char *name;
	void (*run)(struct command *cmd);
	enum phase earliest;
	enum object_kind kind;
	size_t in_size, out_size;
	const struct bit_range *reserved;
	const struct field *fields;
};

/* For commands whose whole effect is to be checked, and whose answer is all zeros. */
static void acknowledge(struct command *cmd)
{
	(void)cmd;
}

/* clang-format off */
#define COMMAND(NAME, layout, handler, phase, object)                                   \
	[OP(NAME)] = &(const struct command_type){                                      \
		#NAME, handler, phase, object, BYTES(layout##_in), BYTES(layout##_out), \
		(const struct bit_range[])RESERVED_##layout##_in, FIELDS(layout##_in)}
/* clang-format on */
#define STARTUP(NAME, layout) COMMAND(NAME, layout, layout, PHASE_ENABLED, KINDS)
#define GENERAL(NAME, layout) COMMAND(NAME, layout, layout, PHASE_RUNNING, KINDS)
#define OBJECT(NAME, layout, handler, kind) \
	COMMAND(NAME, layout, handler, PHASE_RUNNING, KIND_##kind)

static const struct command_type *const commands[NIC_OPCODES] = {
	COMMAND(ENABLE_HCA, enable_hca, enable_hca, PHASE_DISABLED, KINDS),
	COMMAND(NOP, nop, acknowledge, PHASE_ENABLED, KINDS),
	COMMAND(QUERY_ESW_FUNCTIONS, query_esw_functions, acknowledge, PHASE_ENABLED, KINDS),
	STARTUP(DISABLE_HCA, disable_hca),
	STARTUP(QUERY_ISSI, query_issi),
	STARTUP(SET_ISSI, set_issi),
	STARTUP(QUERY_PAGES, query_pages),
	STARTUP(MANAGE_PAGES, manage_pages),
	STARTUP(QUERY_HCA_CAP, query_hca_cap),
	STARTUP(SET_HCA_CAP, set_hca_cap),
	STARTUP(QUERY_ADAPTER, query_adapter),
	STARTUP(INIT_HCA, init_hca),
	COMMAND(ACCESS_REG, access_register, access_register, PHASE_ENABLED, KINDS),
	GENERAL(TEARDOWN_HCA, teardown_hca),
	GENERAL(QUERY_SPECIAL_CONTEXTS, query_special_contexts),

	GENERAL(QUERY_VPORT_STATE, query_vport_state),
	GENERAL(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context),
	GENERAL(MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context),
	GENERAL(QUERY_VPORT_COUNTER, query_vport_counter),
	GENERAL(QUERY_ESW_VPORT_CONTEXT, query_esw_vport_context),
	GENERAL(QUERY_VNIC_ENV, query_vnic_env),
	GENERAL(SET_L2_TABLE_ENTRY, set_l2_table_entry),
	GENERAL(DELETE_L2_TABLE_ENTRY, delete_l2_table_entry),
	OBJECT(ALLOC_Q_COUNTER, alloc_q_counter, alloc_q_counter, Q_COUNTER),
	OBJECT(QUERY_Q_COUNTER, query_q_counter, query_q_counter, Q_COUNTER),
	OBJECT(DEALLOC_Q_COUNTER, dealloc_q_counter, destroy_named, Q_COUNTER),

	OBJECT(CREATE_UCTX, create_uctx, create_uctx, UCTX),
	OBJECT(DESTROY_UCTX, destroy_uctx, destroy_uctx, UCTX),
	OBJECT(ALLOC_UAR, alloc_uar, create_plain, UAR),
	OBJECT(DEALLOC_UAR, dealloc_uar, destroy_named, UAR),
	OBJECT(ALLOC_PD, alloc_pd, create_pd, PD),
	OBJECT(DEALLOC_PD, dealloc_pd, destroy_named, PD),
	OBJECT(ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain, create_plain, TRANSPORT_DOMAIN),
	OBJECT(DEALLOC_TRANSPORT_DOMAIN, dealloc_transport_domain, destroy_named, TRANSPORT_DOMAIN),
	OBJECT(CREATE_UMEM, create_umem, create_umem, UMEM),
	OBJECT(DESTROY_UMEM, destroy_umem, destroy_named, UMEM),
	OBJECT(CREATE_MKEY, create_mkey, create_mkey, MKEY),
	OBJECT(QUERY_MKEY, query_mkey, query_named, MKEY),
	OBJECT(DESTROY_MKEY, destroy_mkey, destroy_named, MKEY),

	OBJECT(CREATE_EQ, create_eq, create_eq, EQ),
	OBJECT(DESTROY_EQ, destroy_eq, destroy_named, EQ),
	OBJECT(CREATE_CQ, create_cq, create_cq, CQ),
	OBJECT(MODIFY_CQ, modify_cq, modify_cq, CQ),
	OBJECT(QUERY_CQ, query_cq, query_cq, CQ),
	OBJECT(DESTROY_CQ, destroy_cq, destroy_named, CQ),
	OBJECT(CREATE_RQ, create_rq, create_rq, RQ),
	OBJECT(MODIFY_RQ, modify_rq, modify_rq, RQ),
	OBJECT(QUERY_RQ, query_rq, query_rq, RQ),
	OBJECT(DESTROY_RQ, destroy_rq, destroy_named, RQ),
	OBJECT(CREATE_TIS, create_tis, create_tis, TIS),
	OBJECT(MODIFY_TIS, modify_tis, modify_tis, TIS),
	OBJECT(QUERY_TIS, query_tis, query_named, TIS),
	OBJECT(DESTROY_TIS, destroy_tis, destroy_named, TIS),
	OBJECT(CREATE_SQ, create_sq, create_sq, SQ),
	OBJECT(MODIFY_SQ, modify_sq, modify_sq, SQ),
	OBJECT(QUERY_SQ, query_sq, query_sq, SQ),
	OBJECT(DESTROY_SQ, destroy_sq, destroy_sq, SQ),

	OBJECT(CREATE_RQT, create_rqt, create_rqt, RQT),
	OBJECT(MODIFY_RQT, modify_rqt, modify_rqt, RQT),
	OBJECT(QUERY_RQT, query_rqt, query_named, RQT),
	OBJECT(DESTROY_RQT, destroy_rqt, destroy_named, RQT),
	OBJECT(CREATE_TIR, create_tir, create_tir, TIR),
	OBJECT(MODIFY_TIR, modify_tir, modify_tir, TIR),
	OBJECT(QUERY_TIR, query_tir, query_named, TIR),
	OBJECT(DESTROY_TIR, destroy_tir, destroy_named, TIR),

	OBJECT(ADD_VXLAN_UDP_DPORT, add_vxlan_udp_dport, add_vxlan_port, VXLAN_PORT),
	OBJECT(DELETE_VXLAN_UDP_DPORT, delete_vxlan_udp_dport, delete_vxlan_port, VXLAN_PORT),
	OBJECT(CREATE_FLOW_TABLE, create_flow_table, create_flow_table, FLOW_TABLE),
	OBJECT(MODIFY_FLOW_TABLE, modify_flow_table, modify_flow_table, FLOW_TABLE),
	OBJECT(DESTROY_FLOW_TABLE, destroy_flow_table, destroy_flow_table, FLOW_TABLE),
	GENERAL(SET_FLOW_TABLE_ROOT, set_flow_table_root),
	OBJECT(CREATE_FLOW_GROUP, create_flow_group, create_flow_group, FLOW_GROUP),
	OBJECT(DESTROY_FLOW_GROUP, destroy_flow_group, destroy_flow_group, FLOW_GROUP),
	OBJECT(SET_FLOW_TABLE_ENTRY, set_fte, set_fte, FLOW_ENTRY),
	OBJECT(DELETE_FLOW_TABLE_ENTRY, delete_fte, delete_fte, FLOW_ENTRY),
	OBJECT(ALLOC_FLOW_COUNTER, alloc_flow_counter, alloc_flow_counter, FLOW_COUNTER),
	OBJECT(QUERY_FLOW_COUNTER, query_flow_counter, query_flow_counter, FLOW_COUNTER),
	OBJECT(DEALLOC_FLOW_COUNTER, dealloc_flow_counter, destroy_named, FLOW_COUNTER),

	GENERAL(QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context),
	GENERAL(MODIFY_HCA_VPORT_CONTEXT, modify_hca_vport_context),
	GENERAL(QUERY_HCA_VPORT_GID, query_hca_vport_gid),
	GENERAL(QUERY_HCA_VPORT_PKEY, query_hca_vport_pkey),
	OBJECT(ALLOC_XRCD, alloc_xrcd, create_plain, XRCD),
	OBJECT(DEALLOC_XRCD, dealloc_xrcd, destroy_named, XRCD),
	OBJECT(CREATE_XRC_SRQ, create_xrc_srq, create_xrc_srq, SRQ),
	OBJECT(DESTROY_XRC_SRQ, destroy_xrc_srq, destroy_named, SRQ),
	OBJECT(CREATE_RMP, create_rmp, create_rmp, SRQ),
	OBJECT(DESTROY_RMP, destroy_rmp, destroy_named, SRQ),
	OBJECT(CREATE_QP, create_qp, create_qp, QP),
	OBJECT(RST2INIT_QP, rst2init_qp, move_qp, QP),
	OBJECT(INIT2RTR_QP, init2rtr_qp, move_qp, QP),
	OBJECT(RTR2RTS_QP, rtr2rts_qp, move_qp, QP),
	OBJECT(INIT2INIT_QP, init2init_qp, move_qp, QP),
	OBJECT(RTS2RTS_QP, rts2rts_qp, move_qp, QP),
	OBJECT(SQERR2RTS_QP, sqerr2rts_qp, move_qp, QP),
	OBJECT(2ERR_QP, qp_2err, move_qp, QP),
	OBJECT(QUERY_QP, query_qp, query_qp, QP),
	OBJECT(ATTACH_TO_MCG, attach_to_mcg, change_group, QP),
	OBJECT(DETACH_FROM_MCG, detach_from_mcg, change_group, QP),
	OBJECT(2RST_QP, qp_2rst, move_qp, QP),
	OBJECT(DESTROY_QP, destroy_qp, destroy_named, QP),
};

static const struct command_type *type_of(unsigned opcode)
{
	return opcode < NIC_OPCODES ? commands[opcode] : NULL;
}

const char *opcode_name(unsigned opcode)
{
	return type_of(opcode) ? type_of(opcode)->name : "unknown";
}

const struct field *opcode_fields(unsigned opcode)
{
	return type_of(opcode) ? type_of(opcode)->fields : NULL;
}

static enum command_status status_for(enum violation kind)
{
	switch (kind) {
	case VIOLATION_UNKNOWN_COMMAND:
		return STATUS_BAD_OPCODE;
	case VIOLATION_OBJECT:
		return STATUS_BAD_RESOURCE;
	case VIOLATION_STATE:
		return STATUS_BAD_RESOURCE_STATE;
	default:
		return STATUS_BAD_PARAMETER;
	}
}

bool require(struct command *cmd, bool condition, enum violation kind, const char *format, ...)
{
	va_list arguments;

	if (condition || cmd->status)
		return !cmd->status;
	va_start(arguments, format);
	char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	nic_violation(cmd->nic, kind, "%s: %s", opcode_name(cmd->opcode), text);
	g_free(text);
	cmd->status = status_for(kind);
	return false;
}

bool require_capability(struct command *cmd, bool wanted, bool present, const char *name)
{
	return require(cmd, !wanted || present, VIOLATION_CAPABILITY,
		       "needs the capability %s, which is off", name);
}

bool require_at_most(struct command *cmd, const char *field, uint64_t value, uint64_t limit)
{
	return require(cmd, value <= limit, VIOLATION_CAPABILITY, "%s is %lu; the limit is %lu",
		       field, value, limit);
}

/* Checks that an array at the end of the input was really sent. */
bool require_input(struct command *cmd, const uint8_t *array, uint64_t size)
{
	uint64_t needed = array - cmd->in + size;

	return require(cmd, needed <= cmd->in_size, VIOLATION_PARAMETER,
		       "the input has %zu bytes and needs %lu", cmd->in_size, needed);
}

static bool require_reserved_clear(struct command *cmd, const struct bit_range *range)
{
	for (; range->end; range++) {
		for (uint32_t bit = range->first; bit < range->end; bit++) {
			uint8_t byte = cmd->in[bit / 8];

			if (!byte)
				bit |= 7;
			else if (byte << bit % 8 & 0x80)
				return require(cmd, false, VIOLATION_RESERVED_BIT,
					       "reserved bit %#x is set", bit);
		}
	}
	return true;
}

static void run(struct command *cmd, const struct command_type *type)
{
	cmd->kind = type->kind;
	cmd->nic->epoch++;
	require(cmd, cmd->nic->phase >= type->earliest, VIOLATION_STATE, "comes before %s",
		cmd->nic->phase == PHASE_DISABLED ? "ENABLE_HCA" : "INIT_HCA");
	/* INIT_HCA has grown, and libmlx5 sends the older form. */
	require_input(cmd, cmd->in,
		      cmd->opcode == OP(INIT_HCA) ? BYTES(command_in) : type->in_size);
	if (cmd->uid)
		object_find(cmd, KIND_UCTX, cmd->uid);
	if (!cmd->status && require_reserved_clear(cmd, type->reserved))
		type->run(cmd);
	if (cmd->created)
		object_commit(cmd);
}

static uint8_t answer_failure(void *out, size_t out_size, enum command_status status)
{
	uint8_t header[BYTES(command_out)] = {0};

	SET(command_out, header, status, status);
	memset(out, 0, out_size);
	memcpy(out, header, MIN(out_size, sizeof(header)));
	return status;
}

uint8_t nic_execute(struct nic *nic, const void *in, size_t in_size, void *out, size_t out_size)
{
	if (in_size < OFFSET(command_in, reserved_at_40) / 8) {
		nic_violation(nic, VIOLATION_PARAMETER, "a command of %zu bytes", in_size);
		return answer_failure(out, out_size, STATUS_BAD_INPUT_LENGTH);
	}
	unsigned opcode = GET(command_in, in, opcode);
	const struct command_type *type = type_of(opcode);

	if (!type) {
		nic_violation(nic, VIOLATION_UNKNOWN_COMMAND, "unknown command %#x", opcode);
		return answer_failure(out, out_size, STATUS_BAD_OPCODE);
	}
	g_autofree uint8_t *padded = memcpy(g_malloc0(MAX(in_size, type->in_size)), in, in_size);
	g_autofree uint8_t *answer = g_malloc0(MAX(out_size, type->out_size));
	struct command cmd = {
		.nic = nic,
		.in = padded,
		.in_size = in_size,
		.out = answer,
		.out_size = MAX(out_size, type->out_size),
		.opcode = opcode,
		.uid = GET(command_in, in, uid) == SHARED_UID ? 0 : GET(command_in, in, uid),
		.op_mod = GET(command_in, in, op_mod),
	};

	run(&cmd, type);
	if (nic->config.trace)
		g_printerr(
			"qpmd-sim: mlx5_%u: %s uid %#x op_mod %#x on %#x: status %#x, number %#x\n",
			nic->config.index, type->name, cmd.uid, cmd.op_mod,
			GET(command_in, padded, number), cmd.status,
			GET(command_out, answer, number));
	if (cmd.status)
		return answer_failure(out, out_size, cmd.status);
	memcpy(out, answer, out_size);
	return STATUS_OK;
}

uint8_t nic_command(struct nic *nic, const void *in, size_t in_size, void *out, size_t out_size)
{
	struct nic_faults *faults = nic->config.faults;

	COUNT(nic, commands, 1);
	if (in_size >= sizeof(uint32_t) && type_of(GET(command_in, in, opcode)))
		COUNT(nic, by_opcode[GET(command_in, in, opcode)], 1);
	if (has_quirk(nic, QUIRK_TIRES) && nic->config.live[KIND_FLOW_ENTRY] >= TIRING_ENTRIES)
		faults->health = HEALTH_HUNG;
	if (faults->fail_command && --faults->fail_command == 0)
		return answer_failure(out, out_size, STATUS_INTERNAL_ERROR);
	return nic_execute(nic, in, in_size, out, out_size);
}
