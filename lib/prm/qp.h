/* SPDX-License-Identifier: BSD-3-Clause */
/* InfiniBand under VFIO: the commands for QPs, groups and the port's place in the subnet. */
#ifndef QPMD_PRM_QP_H
#define QPMD_PRM_QP_H

#include "prm/commands.h"

enum {
	create_qp_in_qpc = PRM_BYTE(0xc0),
	QP_CONTEXT_SIZE = PRM_BYTE(0x740),
	create_qp_in_wq_umem_id = PRM_FIELD(0x840, 32),
	create_qp_in_wq_umem_valid = PRM_FIELD(0x860, 1),

	qpc_st = PRM_FIELD(0x8, 8),
	qpc_pm_state = PRM_FIELD(0x13, 2),
	qpc_pd = PRM_FIELD(0x28, 24),
	qpc_mtu = PRM_FIELD(0x40, 3),
	qpc_log_msg_max = PRM_FIELD(0x43, 5),
	qpc_log_rq_size = PRM_FIELD(0x49, 4),
	qpc_no_sq = PRM_FIELD(0x50, 1),
	qpc_log_sq_size = PRM_FIELD(0x51, 4),
	qpc_ts_format = PRM_FIELD(0x58, 2),
	qpc_rlky = PRM_FIELD(0x5b, 1),
	qpc_ulp_stateless_offload_mode = PRM_FIELD(0x5c, 4),
	qpc_uar_page = PRM_FIELD(0x68, 24),
	qpc_log_page_size = PRM_FIELD(0xa3, 5),
	qpc_pkey_index = PRM_FIELD(0xd0, 16),
	qpc_grh = PRM_FIELD(0xe8, 1),
	qpc_vhca_port_num = PRM_FIELD(0x1e8, 8),
	qpc_log_ack_req_freq = PRM_FIELD(0x380, 4),
	qpc_fre = PRM_FIELD(0x394, 1),
	qpc_cqn_snd = PRM_FIELD(0x3e8, 24),
	qpc_deth_sqpn = PRM_FIELD(0x408, 24),
	qpc_cqn_rcv = PRM_FIELD(0x4e8, 24),
	qpc_dbr_addr = PRM_FIELD(0x500, 64),
	qpc_q_key = PRM_FIELD(0x540, 32),
	qpc_rq_type = PRM_FIELD(0x565, 3),
	qpc_dbr_umem_valid = PRM_FIELD(0x683, 1),
	qpc_dbr_umem_id = PRM_FIELD(0x720, 32),

	MLX5_QP_ST_UD = 2,
	MLX5_QP_ST_QP1 = 8,
	MLX5_QP_PM_MIGRATED = 3,
	MLX5_QP_ENHANCED_ULP_STATELESS_MODE = 2,
	MLX5_ZERO_LEN_RQ = 3,
};

#define GSI_QKEY 0x80010000u

enum {
	attach_to_mcg_in_multicast_gid = PRM_BYTE(0x80),
	ATTACH_IN_SIZE = PRM_BYTE(0x100)
};

enum {
	query_pkey_in_pkey_index = PRM_FIELD(0x70, 16), /* `gid_index` lies there too */
	query_pkey_out_pkey = PRM_FIELD(0x90, 16),
	HCA_VPORT_CONTEXT_SIZE = PRM_BYTE(0x1000),
	hca_vport_grh_required = PRM_FIELD(0x103, 1),
	hca_vport_vport_state = PRM_FIELD(0x11c, 4),
	hca_vport_lid = PRM_FIELD(0x300, 16),
	hca_vport_sm_lid = PRM_FIELD(0x320, 16),
	hca_vport_sm_sl = PRM_FIELD(0x330, 4),
};

#endif
