/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that make flow tables and their destinations. */
#ifndef QPMD_PRM_STEERING_H
#define QPMD_PRM_STEERING_H

#include "prm/commands.h"

enum {
	rqtc_rqt_max_size = PRM_FIELD(0xb0, 16),
	rqtc_rqt_actual_size = PRM_FIELD(0xd0, 16),
	rqtc_rq_num = PRM_BYTE(0x780),
	rq_num_rq_num = PRM_FIELD(0x8, 24),
	RQT_ENTRY_SIZE = 4,
	MODIFY_RQT_RQN_LIST = 1 << 0,
};

enum {
	tirc_disp_type = PRM_FIELD(0x20, 4),
	tirc_lro_timeout_period_usecs = PRM_FIELD(0x84, 16),
	tirc_packet_merge_mask = PRM_FIELD(0x94, 4),
	tirc_lro_max_ip_payload_size = PRM_FIELD(0x98, 8),
	tirc_inline_rqn = PRM_FIELD(0xe8, 24),
	tirc_rx_hash_symmetric = PRM_FIELD(0x100, 1),
	tirc_tunneled_offload_en = PRM_FIELD(0x102, 1),
	tirc_indirect_table = PRM_FIELD(0x108, 24),
	tirc_rx_hash_fn = PRM_FIELD(0x120, 4),
	tirc_self_lb_block = PRM_FIELD(0x126, 2),
	tirc_transport_domain = PRM_FIELD(0x128, 24),
	tirc_rx_hash_toeplitz_key = PRM_BYTE(0x140),
	tirc_rx_hash_field_selector_outer = PRM_BYTE(0x280),
	tirc_rx_hash_field_selector_inner = PRM_BYTE(0x2a0),
	rx_hash_field_select_l3_prot_type = PRM_FIELD(0x0, 1),
	rx_hash_field_select_l4_prot_type = PRM_FIELD(0x1, 1),
	/* from bit 0: source and destination IP, ports, and the SPI */
	rx_hash_field_select_selected_fields = PRM_FIELD(0x2, 30),

	MLX5_HASH_FIELD_SEL_IPSEC_SPI = 1 << 4,
	MLX5_TIRC_PACKET_MERGE_MASK_IPV4_LRO = 1 << 0,
	MLX5_TIRC_PACKET_MERGE_MASK_IPV6_LRO = 1 << 1,
	MLX5_LRO_SEG_CHUNK_SIZE = 256, /* the unit of `lro_max_ip_payload_size` */
	MLX5_RX_HASH_FN_TOEPLITZ = 2,
	MODIFY_TIR_HASH = 1 << 2,
};

/* A match starts with the outer headers. The inner ones, and a mask, have the same layout. */
enum {
	match_smac = PRM_BYTE(0x0),
	match_ethertype = PRM_FIELD(0x30, 16),
	match_dmac = PRM_BYTE(0x40),
	MATCH_VLAN_TCI = PRM_FIELD(0x70, 16), /* first_prio, first_cfi and first_vid */
	match_ip_protocol = PRM_FIELD(0x80, 8),
	MATCH_TOS = PRM_FIELD(0x88, 8), /* ip_dscp and ip_ecn */
	match_cvlan_tag = PRM_FIELD(0x90, 1),
	match_svlan_tag = PRM_FIELD(0x91, 1),
	match_frag = PRM_FIELD(0x92, 1),
	match_ip_version = PRM_FIELD(0x93, 4),
	match_tcp_flags = PRM_FIELD(0x97, 9),
	match_tcp_sport = PRM_FIELD(0xa0, 16),
	match_tcp_dport = PRM_FIELD(0xb0, 16),
	match_ttl_hoplimit = PRM_FIELD(0xd8, 8),
	match_udp_sport = PRM_FIELD(0xe0, 16),
	match_udp_dport = PRM_FIELD(0xf0, 16),
	match_src_ipv4_src_ipv6 = PRM_BYTE(0x100),
	MATCH_SRC_IPV4 = PRM_BYTE(0x160),
	match_dst_ipv4_dst_ipv6 = PRM_BYTE(0x180),
	MATCH_DST_IPV4 = PRM_BYTE(0x1e0),

	/* Beyond the outer headers. */
	match_gre_c_present = PRM_FIELD(0x200, 1),
	match_gre_k_present = PRM_FIELD(0x202, 1),
	match_gre_s_present = PRM_FIELD(0x203, 1),
	match_outer_second_cvlan_tag = PRM_FIELD(0x260, 1),
	match_outer_second_svlan_tag = PRM_FIELD(0x262, 1),
	match_gre_protocol = PRM_FIELD(0x270, 16),
	match_gre_key = PRM_FIELD(0x280, 32),
	match_vxlan_vni = PRM_FIELD(0x2a0, 24),
	match_geneve_vni = PRM_FIELD(0x2c0, 24),
	match_geneve_oam = PRM_FIELD(0x2df, 1),
	match_outer_ipv6_flow_label = PRM_FIELD(0x2ec, 20),
	match_inner_ipv6_flow_label = PRM_FIELD(0x30c, 20),
	match_geneve_opt_len = PRM_FIELD(0x32a, 6),
	match_geneve_protocol_type = PRM_FIELD(0x330, 16),
	match_bth_dst_qp = PRM_FIELD(0x348, 24),
	match_outer_esp_spi = PRM_FIELD(0x380, 32),
	match_inner_headers = PRM_BYTE(0x400),
	match_outer_vxlan_gpe_vni = PRM_FIELD(0x888, 24),
	match_outer_vxlan_gpe_next_protocol = PRM_FIELD(0x8a0, 8),
	match_outer_vxlan_gpe_flags = PRM_FIELD(0x8a8, 8),
	match_icmp_header_data = PRM_FIELD(0x8c0, 32),
	match_icmp_type = PRM_FIELD(0x900, 8),
	match_icmp_code = PRM_FIELD(0x908, 8),
	match_icmpv6_type = PRM_FIELD(0x910, 8),
	match_icmpv6_code = PRM_FIELD(0x918, 8),
	match_gtpu_teid = PRM_FIELD(0x940, 32),
	match_gtpu_msg_type = PRM_FIELD(0x960, 8),
	match_gtpu_msg_flags = PRM_FIELD(0x968, 8),
	MATCH_SIZE = PRM_BYTE(0xa00),

	/* A match has parts of equal size. Each has a bit in `match_criteria_enable`, in their
	 * order. */
	MATCH_PART_SIZE = PRM_BYTE(0x200),
	MLX5_MATCH_MISC_PARAMETERS = 1 << 1,
	MLX5_MATCH_MISC_PARAMETERS_3 = 1 << 4,
};

/* Table, group and entry commands name their table alike. Type 0, left unset, is NIC receive. */
enum {
	fte_in_table_id = PRM_FIELD(0xa8, 24),
	FT_IN_SIZE = PRM_BYTE(0x200),
	set_root_in_underlay_qpn = PRM_FIELD(0xc8, 24),
	SET_ROOT_DISCONNECT = 1, /* its op_mod */
	create_ft_in_level = PRM_FIELD(0xc8, 8),
	create_ft_in_log_size = PRM_FIELD(0xd8, 8),
};

enum {
	group_in_start_flow_index = PRM_FIELD(0xe0, 32),
	group_in_end_flow_index = PRM_FIELD(0x120, 32),
	group_in_match_criteria_enable = PRM_FIELD(0x1f8, 8),
	group_in_match_criteria = PRM_BYTE(0x200),
	GROUP_IN_SIZE = PRM_BYTE(0x2000),
};

enum {
	fte_in_modify_enable_mask = PRM_FIELD(0xd8, 8),
	fte_in_flow_index = PRM_FIELD(0x100, 32),
	fte_in_group_id = PRM_FIELD(0x220, 32),
	fte_in_flow_tag = PRM_FIELD(0x248, 24),
	fte_in_action = PRM_FIELD(0x270, 16),
	fte_in_destination_list_size = PRM_FIELD(0x288, 24),
	fte_in_flow_counter_list_size = PRM_FIELD(0x2a8, 24),
	fte_in_match_value = PRM_BYTE(0x400),
	fte_in_destination = PRM_BYTE(0x1a00), /* the destinations, then the counters */
	FTE_ITEM_SIZE = 8,
	dest_destination_type = PRM_FIELD(0x0, 8),
	dest_destination_id = PRM_FIELD(0x8, 24),
	counter_list_flow_counter_id = PRM_FIELD(0x0, 32),

	FTE_OP_MODIFY = 1,
	FTE_MODIFY_DESTINATIONS = 1 << 2,
	MLX5_FLOW_CONTEXT_ACTION_DROP = 1 << 1,
	MLX5_FLOW_CONTEXT_ACTION_FWD_DEST = 1 << 2,
	MLX5_FLOW_CONTEXT_ACTION_COUNT = 1 << 3,
	MLX5_FLOW_DESTINATION_TYPE_FLOW_TABLE = 1,
	MLX5_FLOW_DESTINATION_TYPE_TIR = 2,
};

enum {
	query_counter_in_flow_counter_id = PRM_FIELD(0xe0, 32),
	QUERY_FLOW_COUNTER_SIZE = PRM_BYTE(0x100),
	query_counter_out_packets = PRM_FIELD(0x80, 64),
	query_counter_out_octets = PRM_FIELD(0xc0, 64),
	FLOW_COUNTER_OUT_SIZE = PRM_BYTE(0x100),
};

#endif
