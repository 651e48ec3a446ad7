/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping firmware: its pages, its capabilities and user contexts. */
#include "device.h"

enum {
	ISSI = 1,
	MELLANOX_OUI = 0x0002c9
};

void hca_reset(struct nic *nic)
{
	nic->phase = PHASE_DISABLED;
	nic->issi = 0;
	g_array_set_size(nic->pages, 0);
	memset(nic->maximum, 0, sizeof(nic->maximum));
	nic->config.profile->describe(nic->maximum);
	if (nic->config.subnet)
		profile_infiniband(nic->maximum, !nic->config.faults->basic_ipoib);
	if (has_quirk(nic, QUIRK_NO_DESTINATION_QP))
		SET(flow_table_nic_cap, nic->maximum[CAPS_FLOW_TABLE],
		    flow_table_properties_nic_receive.ft_field_support.bth_dst_qp, 0);
	function_limit(nic->config.function, nic->maximum[CAPS_GENERAL]);
	if (has_quirk(nic, QUIRK_NO_L2_TABLE))
		SET(cmd_hca_cap, nic->maximum[CAPS_GENERAL], log_max_l2_table, 0);
	if (has_quirk(nic, QUIRK_NO_UMEM_UID_0))
		SET(cmd_hca_cap, nic->maximum[CAPS_GENERAL], umem_uid_0, 0);
	if (nic->config.faults->no_devx)
		SET(cmd_hca_cap, nic->maximum[CAPS_GENERAL], log_max_uctx, 0);
	memcpy(nic->current, nic->maximum, sizeof(nic->current));
	profile_defaults(nic->current[CAPS_GENERAL]);
}

/* A driver that was killed never said goodbye, so this starts afresh from any phase. */
void enable_hca(struct command *cmd)
{
	nic_reset(cmd->nic);
	cmd->nic->phase = PHASE_ENABLED;
}

static bool require_not_running(struct command *cmd)
{
	return require(cmd, cmd->nic->phase != PHASE_RUNNING, VIOLATION_STATE,
		       "comes between INIT_HCA and TEARDOWN_HCA");
}

void disable_hca(struct command *cmd)
{
	if (require_not_running(cmd))
		nic_reset(cmd->nic);
}

void init_hca(struct command *cmd)
{
	struct nic *nic = cmd->nic;
	unsigned needed = nic->config.profile->boot_pages + nic->config.profile->init_pages;

	require_not_running(cmd);
	if (!require(cmd, nic->pages->len >= needed, VIOLATION_STATE,
		     "firmware has %u of the %u pages that it asked for", nic->pages->len, needed))
		return;
	nic->phase = PHASE_RUNNING;
	phy_negotiate(nic);
	nic->port.enabled = !CAP(nic, disable_link_up);
	nic->port.reported_up = port_is_up(nic);
	if (nic->config.subnet)
		nic->port.reported = *nic->config.subnet;
}

void teardown_hca(struct command *cmd)
{
	unsigned profile = GET(teardown_hca_in, cmd->in, profile);

	if (!REQUIRE_CAP(cmd, profile != MLX5_TEARDOWN_HCA_IN_PROFILE_GRACEFUL_CLOSE, CAP,
			 force_teardown))
		return;
	objects_report_leaks(cmd->nic, ANY_UID);
	objects_free_all(cmd->nic);
	cmd->nic->phase = PHASE_ENABLED;
}

void query_issi(struct command *cmd)
{
	SET(query_issi_out, cmd->out, current_issi, cmd->nic->issi);
	SET(query_issi_out, cmd->out, supported_issi_dw0, BIT(ISSI));
}

void set_issi(struct command *cmd)
{
	unsigned issi = GET(set_issi_in, cmd->in, current_issi);

	if (require(cmd, issi == ISSI, VIOLATION_CAPABILITY, "ISSI %u is not offered", issi))
		cmd->nic->issi = issi;
}

void query_pages(struct command *cmd)
{
	const struct profile *profile = cmd->nic->config.profile;

	if (cmd->op_mod == MLX5_QUERY_PAGES_IN_OP_MOD_BOOT_PAGES)
		SET(query_pages_out, cmd->out, num_pages, profile->boot_pages);
	else if (cmd->op_mod == MLX5_QUERY_PAGES_IN_OP_MOD_INIT_PAGES)
		SET(query_pages_out, cmd->out, num_pages, profile->init_pages);
}

/* The model keeps nothing in these pages, so it keeps their addresses as they came. */
void manage_pages(struct command *cmd)
{
	GArray *pages = cmd->nic->pages;
	uint64_t count = GET(manage_pages_in, cmd->in, input_num_entries);
	const uint8_t *given = AT(manage_pages_in, cmd->in, pas);

	if (cmd->op_mod == MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_SUCCESS) {
		if (require_input(cmd, given, count * sizeof(uint64_t)))
			g_array_append_vals(pages, given, count);
	} else if (cmd->op_mod == MLX5_MANAGE_PAGES_IN_OP_MOD_HCA_RETURN_PAGES) {
		count = MIN(count, (cmd->out_size - BYTES(manage_pages_out)) / sizeof(uint64_t));
		count = MIN(count, cmd->nic->phase == PHASE_RUNNING ? 0 : pages->len);
		SET(manage_pages_out, cmd->out, output_num_entries, count);
		if (count)
			memcpy(AT(manage_pages_out, cmd->out, pas),
			       &g_array_index(pages, uint64_t, pages->len - count),
			       count * sizeof(uint64_t));
		g_array_set_size(pages, pages->len - count);
	}
}

/* Pages that the profile lacks read as zeros: stock drivers ask for them regardless. */
void query_hca_cap(struct command *cmd)
{
	unsigned page = cmd->op_mod >> 1;
	bool current = cmd->op_mod & 1;

	if (cmd->nic->config.subnet && (page == CAPS_ETHERNET || page == CAPS_IPOIB))
		page = CAPS_ETHERNET + CAPS_IPOIB - page;
	if (page < CAPS_PAGES)
		memcpy(AT(query_hca_cap_out, cmd->out, capability),
		       current ? cmd->nic->current[page] : cmd->nic->maximum[page], CAPS_BYTES);
	/* Debian's kernel has no switch for enhanced IPoIB, so it alone is not told of it. */
	if (page == CAPS_GENERAL && cmd->nic->config.faults->plain_ipoib && !cmd->uid)
		SET(query_hca_cap_out, cmd->out, capability.cmd_hca_cap.ipoib_enhanced_offloads, 0);
}

#define SET_UP_TO_MAXIMUM(field)                                          \
	if (require_at_most(cmd, #field, GET(cmd_hca_cap, wanted, field), \
			    GET(cmd_hca_cap, maximum, field)))            \
	COPY(cmd_hca_cap, current, wanted, field)

/* Like firmware, this takes the few fields that can be set and ignores the rest. */
void set_hca_cap(struct command *cmd)
{
	const uint8_t *wanted = AT(set_hca_cap_in, cmd->in, capability);
	const uint8_t *maximum = cmd->nic->maximum[CAPS_GENERAL];
	uint8_t *current = cmd->nic->current[CAPS_GENERAL];

	if (!require_not_running(cmd) || cmd->op_mod >> 1 != CAPS_GENERAL)
		return;
	SET_UP_TO_MAXIMUM(log_max_qp);
	SET_UP_TO_MAXIMUM(pkey_table_size);
	SET_UP_TO_MAXIMUM(cmdif_checksum);
	SET_UP_TO_MAXIMUM(log_uar_page_sz);
	COPY(cmd_hca_cap, current, wanted, disable_link_up);
}

void query_adapter(struct command *cmd)
{
	uint8_t *block = AT(query_adapter_out, cmd->out, query_adapter_struct);
	static const char board[] = "QPMD_SIM";

	SET(query_adapter_param_block, block, ieee_vendor_id, MELLANOX_OUI);
	SET(query_adapter_param_block, block, vsd_vendor_id, NIC_VENDOR);
	memcpy(AT(query_adapter_param_block, block, vsd_contd_psid), board, sizeof(board));
}

void query_special_contexts(struct command *cmd)
{
	SET(query_special_contexts_out, cmd->out, resd_lkey, TERMINATOR_LKEY);
}

void create_uctx(struct command *cmd)
{
	if (REQUIRE_CAP(cmd, true, CAP, log_max_uctx))
		create_plain(cmd);
}

void destroy_uctx(struct command *cmd)
{
	struct object *uctx = object_named(cmd);

	if (uctx)
		objects_report_leaks(cmd->nic, uctx->number);
	object_destroy(cmd, uctx);
}
