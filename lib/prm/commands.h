/* SPDX-License-Identifier: BSD-3-Clause */
/* Opcodes, the common header, and the capability pages. */
#ifndef QPMD_PRM_COMMANDS_H
#define QPMD_PRM_COMMANDS_H

#include "prm/field.h"

enum prm_opcode {
	MLX5_CMD_OP_QUERY_HCA_CAP = 0x100,
	MLX5_CMD_OP_CREATE_MKEY = 0x200,
	MLX5_CMD_OP_CREATE_EQ = 0x301,
	MLX5_CMD_OP_CREATE_CQ = 0x400,
	MLX5_CMD_OP_CREATE_QP = 0x500,
	MLX5_CMD_OP_RST2INIT_QP = 0x502,
	MLX5_CMD_OP_INIT2RTR_QP = 0x503,
	MLX5_CMD_OP_RTR2RTS_QP = 0x504,
	MLX5_CMD_OP_2RST_QP = 0x50a,
	MLX5_CMD_OP_QUERY_VPORT_STATE = 0x750,
	MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT = 0x754,
	MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT = 0x755,
	MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT = 0x762,
	MLX5_CMD_OP_QUERY_HCA_VPORT_GID = 0x764,
	MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY = 0x765,
	MLX5_CMD_OP_QUERY_VNIC_ENV = 0x76f,
	MLX5_CMD_OP_QUERY_VPORT_COUNTER = 0x770,
	MLX5_CMD_OP_ALLOC_Q_COUNTER = 0x771,
	MLX5_CMD_OP_QUERY_Q_COUNTER = 0x773,
	MLX5_CMD_OP_ACCESS_REG = 0x805,
	MLX5_CMD_OP_ATTACH_TO_MCG = 0x806,
	MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN = 0x816,
	MLX5_CMD_OP_SET_L2_TABLE_ENTRY = 0x829,
	MLX5_CMD_OP_DELETE_L2_TABLE_ENTRY = 0x82b,
	MLX5_CMD_OP_CREATE_TIR = 0x900,
	MLX5_CMD_OP_MODIFY_TIR = 0x901,
	MLX5_CMD_OP_CREATE_SQ = 0x904,
	MLX5_CMD_OP_MODIFY_SQ = 0x905,
	MLX5_CMD_OP_QUERY_SQ = 0x907,
	MLX5_CMD_OP_CREATE_RQ = 0x908,
	MLX5_CMD_OP_MODIFY_RQ = 0x909,
	MLX5_CMD_OP_QUERY_RQ = 0x90b,
	MLX5_CMD_OP_CREATE_TIS = 0x912,
	MLX5_CMD_OP_CREATE_RQT = 0x916,
	MLX5_CMD_OP_MODIFY_RQT = 0x917,
	MLX5_CMD_OP_SET_FLOW_TABLE_ROOT = 0x92f,
	MLX5_CMD_OP_CREATE_FLOW_TABLE = 0x930,
	MLX5_CMD_OP_CREATE_FLOW_GROUP = 0x933,
	MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY = 0x936,
	MLX5_CMD_OP_ALLOC_FLOW_COUNTER = 0x939,
	MLX5_CMD_OP_QUERY_FLOW_COUNTER = 0x93b,
};

enum {
	mbox_in_opcode = PRM_FIELD(0x0, 16),
	mbox_in_op_mod = PRM_FIELD(0x30, 16),
	IN_OBJECT_ID = PRM_FIELD(0x48, 24), /* the object to modify or query */
	IN_MODIFY_BITMASK = PRM_FIELD(0x80, 64),
	IN_CONTEXT = PRM_BYTE(0x100), /* of a queue, TIS, TIR or RQT */
	IN_CONTEXT_SIZE = PRM_BYTE(0x880),

	mbox_out_status = PRM_FIELD(0x0, 8),
	MLX5_CMD_STAT_INT_ERR = 1, /* any other is a refusal */
	mbox_out_syndrome = PRM_FIELD(0x20, 32),
	OUT_OBJECT_ID = PRM_FIELD(0x40, 32), /* the new object; what lies above its bits is zero */
	OUT_OBJECT_ID_MASK = 0xffffff,

	PRM_HEADER_SIZE = PRM_BYTE(0x80),
};

/* QUERY_HCA_CAP: op_mod is the page, shifted left once, plus 1 for "as now configured". */
enum {
	MLX5_CAP_GENERAL = 0,
	MLX5_CAP_ETHERNET_OFFLOADS = 1,
	MLX5_CAP_IPOIB_ENHANCED_OFFLOADS = 6, /* laid out as the Ethernet page */
	MLX5_CAP_FLOW_TABLE = 7,
	HCA_CAP_OPMOD_GET_CUR = 1,
	CAP_OUT_SIZE = PRM_HEADER_SIZE + 4096,
};

/* The general page, struct mlx5_ifc_cmd_hca_cap_bits. */
enum {
	hca_cap_pkey_table_size = PRM_FIELD(0x190, 16), /* 128 << this */
	hca_cap_relaxed_ordering_write = PRM_FIELD(0xe8, 1),
	hca_cap_relaxed_ordering_read = PRM_FIELD(0xe9, 1),
	hca_cap_end_pad = PRM_FIELD(0x160, 1),
	hca_cap_vnic_env_int_rq_oob = PRM_FIELD(0x16c, 1),
	hca_cap_sbcam_reg = PRM_FIELD(0x16d, 1),
	hca_cap_nic_flow_table = PRM_FIELD(0x1a6, 1),
	hca_cap_eswitch_manager = PRM_FIELD(0x1a7, 1),
	hca_cap_mcam_reg = PRM_FIELD(0x1a9, 1),
	hca_cap_port_type = PRM_FIELD(0x1b6, 2),
	hca_cap_striding_rq = PRM_FIELD(0x201, 1),
	hca_cap_ipoib_enhanced_offloads = PRM_FIELD(0x203, 1),
	hca_cap_eth_net_offloads = PRM_FIELD(0x21c, 1),
	hca_cap_set_deth_sqpn = PRM_FIELD(0x238, 1),
	hca_cap_log_max_rqt_size = PRM_FIELD(0x393, 5),
	hca_cap_ext_stride_num_range = PRM_FIELD(0x3a0, 1),
	hca_cap_log_max_wq_sz = PRM_FIELD(0x3db, 5),
	hca_cap_disable_local_lb_uc = PRM_FIELD(0x3e1, 1),
	hca_cap_disable_local_lb_mc = PRM_FIELD(0x3e2, 1),
	hca_cap_log_max_current_mc_list = PRM_FIELD(0x3f3, 5),
	hca_cap_log_max_current_uc_list = PRM_FIELD(0x3fb, 5),
	hca_cap_sq_ts_format = PRM_FIELD(0x440, 2),
	hca_cap_rq_ts_format = PRM_FIELD(0x442, 2),
	hca_cap_log_max_l2_table = PRM_FIELD(0x483, 5),
	hca_cap_device_frequency_khz = PRM_FIELD(0x4e0, 32),
	hca_cap_steering_format_version = PRM_FIELD(0x444, 4),
	hca_cap_flex_parser_protocols = PRM_FIELD(0x540, 32),
	hca_cap_cqe_compression = PRM_FIELD(0x5bf, 1),

	MLX5_CAP_PORT_TYPE_ETH = 1,
	MLX5_FLEX_PARSER_VXLAN_GPE_ENABLED = 1 << 7,
	MLX5_FLEX_PARSER_ICMP_V4_ENABLED = 1 << 8,
	MLX5_FLEX_PARSER_ICMP_V6_ENABLED = 1 << 9,
	MLX5_STEERING_FORMAT_CONNECTX_6DX = 1,
	MLX5_TIMESTAMP_FORMAT_CAP_REAL_TIME = 1,
};

/* The Ethernet page, struct mlx5_ifc_per_protocol_networking_offload_caps_bits. */
enum {
	eth_cap_csum_cap = PRM_FIELD(0x0, 1),
	eth_cap_vlan_cap = PRM_FIELD(0x1, 1),
	eth_cap_lro_cap = PRM_FIELD(0x2, 1),
	eth_cap_wqe_vlan_insert = PRM_FIELD(0x7, 1),
	eth_cap_max_lso_cap = PRM_FIELD(0xb, 5),
	eth_cap_wqe_inline_mode = PRM_FIELD(0x12, 2),
	eth_cap_rss_ind_tbl_cap = PRM_FIELD(0x14, 4),
	eth_cap_scatter_fcs = PRM_FIELD(0x19, 1),
	eth_cap_enhanced_multi_pkt_send_wqe = PRM_FIELD(0x1a, 1),
	eth_cap_tunnel_stateless_gre = PRM_FIELD(0x1e, 1),
	eth_cap_tunnel_stateless_vxlan = PRM_FIELD(0x1f, 1),
	eth_cap_swp = PRM_FIELD(0x20, 1),
	eth_cap_swp_csum = PRM_FIELD(0x21, 1),
	eth_cap_swp_lso = PRM_FIELD(0x22, 1),
	eth_cap_tunnel_stateless_vxlan_gpe = PRM_FIELD(0x27, 1),
	eth_cap_tunnel_stateless_ip_over_ip = PRM_FIELD(0x29, 1),
	eth_cap_tunnel_stateless_gtp = PRM_FIELD(0x2b, 1),
	eth_cap_tunnel_stateless_ip_over_ip_rx = PRM_FIELD(0x2c, 1),
	eth_cap_tunnel_stateless_ip_over_ip_tx = PRM_FIELD(0x2d, 1),
	eth_cap_max_geneve_opt_len = PRM_FIELD(0x3e, 1),
	eth_cap_tunnel_stateless_geneve_rx = PRM_FIELD(0x3f, 1),
	ETH_CAP_SHORTEST_LRO_TIMEOUT = PRM_FIELD(0x180, 32), /* lro_timer_supported_periods[0] */

	MLX5_CAP_INLINE_MODE_L2 = 0,
	MLX5_CAP_INLINE_MODE_VPORT_CONTEXT = 1,
};

/* How much of a frame the NIC must find inside its descriptor. */
enum prm_inline_mode {
	MLX5_INLINE_MODE_NONE,
	MLX5_INLINE_MODE_L2,
	MLX5_INLINE_MODE_IP,
	MLX5_INLINE_MODE_TCP_UDP
};

/* The part of the flow table page that describes NIC receive tables. */
enum {
	nic_ft_cap_flow_table_properties_nic_receive = PRM_BYTE(0x200),
	ft_cap_flow_counter = PRM_FIELD(0x2, 1),
	ft_cap_log_max_ft_size = PRM_FIELD(0x22, 6),
	ft_cap_max_ft_level = PRM_FIELD(0x38, 8),
	ft_cap_outer_ip_version = PRM_FIELD(0x103, 1),
	ft_cap_outer_ipv4_ttl = PRM_FIELD(0x107, 1),
	ft_cap_outer_second_vid = PRM_FIELD(0x10a, 1),
	ft_cap_outer_frag = PRM_FIELD(0x10e, 1),
	ft_cap_outer_tcp_flags = PRM_FIELD(0x116, 1),
	ft_cap_inner_ip_version = PRM_FIELD(0x123, 1),
	ft_cap_inner_sip = PRM_FIELD(0x12c, 1),
	ft_cap_bth_dst_qp = PRM_FIELD(0x15a, 1),
};

#endif
