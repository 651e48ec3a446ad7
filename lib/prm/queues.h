/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that make event, completion and work queues, and their counters. */
#ifndef QPMD_PRM_QUEUES_H
#define QPMD_PRM_QUEUES_H

#include "prm/commands.h"

enum {
	create_eq_in_eq_context_entry = PRM_BYTE(0x80),
	create_eq_out_eq_number = PRM_FIELD(0x58, 8),
	eqc_log_eq_size = PRM_FIELD(0x63, 5),
	eqc_uar_page = PRM_FIELD(0x68, 24),
	eqc_intr = PRM_FIELD(0xb4, 12),
};

enum {
	create_cq_in_cq_context = PRM_BYTE(0x80),
	create_cq_in_cq_umem_id = PRM_FIELD(0x2c0, 32),
	create_cq_in_cq_umem_valid = PRM_FIELD(0x2e0, 1),

	cqc_dbr_umem_valid = PRM_FIELD(0x6, 1),
	cqc_cqe_comp_en = PRM_FIELD(0x11, 1), /* the default mini-CQE holds hash and length */
	cqc_dbr_umem_id = PRM_FIELD(0x20, 32),
	cqc_log_cq_size = PRM_FIELD(0x63, 5),
	cqc_uar_page = PRM_FIELD(0x68, 24),
	cqc_c_eqn_or_apu_element = PRM_FIELD(0xa0, 32),
	cqc_log_page_size = PRM_FIELD(0xc3, 5),
	cqc_dbr_addr = PRM_FIELD(0x1c0, 64),
};

enum prm_wq_state {
	MLX5_RQC_STATE_RST = 0,
	MLX5_RQC_STATE_RDY = 1,
	MLX5_RQC_STATE_ERR = 3
};

/* An SQ has these fields, and those states, in the same places as an RQ. */
enum {
	modify_rq_in_rq_state = PRM_FIELD(0x40, 4),
	query_rq_out_rq_context = PRM_BYTE(0x100),
	rqc_state = PRM_FIELD(0x8, 4),
	/* 0 for the free-running clock, 1 for the default one */
	rqc_ts_format = PRM_FIELD(0x1a, 2),
	rqc_cqn = PRM_FIELD(0x48, 24),
	rqc_wq = PRM_BYTE(0x180),
};

enum {
	rqc_scatter_fcs = PRM_FIELD(0x2, 1),
	rqc_vsd = PRM_FIELD(0x3, 1),
	rqc_flush_in_error_en = PRM_FIELD(0xd, 1),
	rqc_counter_set_id = PRM_FIELD(0x60, 8),
	MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD = 1 << 1,
};

enum {
	sqc_flush_in_error_en = PRM_FIELD(0x3, 1),
	sqc_allow_multi_pkt_send_wqe = PRM_FIELD(0x4, 1),
	sqc_min_wqe_inline_mode = PRM_FIELD(0x5, 3),
	sqc_allow_swp = PRM_FIELD(0xd, 1),
	sqc_tis_lst_sz = PRM_FIELD(0x100, 16),
	sqc_tis_num_0 = PRM_FIELD(0x168, 24),
};

enum {
	wq_wq_type = PRM_FIELD(0x0, 4),
	wq_end_padding_mode = PRM_FIELD(0x5, 2),
	wq_pd = PRM_FIELD(0x48, 24),
	wq_uar_page = PRM_FIELD(0x68, 24),
	wq_dbr_addr = PRM_FIELD(0x80, 64),
	wq_log_wq_stride = PRM_FIELD(0x10c, 4),
	wq_log_wq_pg_sz = PRM_FIELD(0x113, 5),
	wq_log_wq_sz = PRM_FIELD(0x11b, 5),
	wq_dbr_umem_valid = PRM_FIELD(0x120, 1),
	wq_wq_umem_valid = PRM_FIELD(0x121, 1),
	wq_log_wqe_num_of_strides = PRM_FIELD(0x134, 4), /* signed, and less the base below */
	wq_log_wqe_stride_size = PRM_FIELD(0x13d, 3),    /* less the base below */
	wq_dbr_umem_id = PRM_FIELD(0x140, 32),
	wq_wq_umem_id = PRM_FIELD(0x160, 32),

	MLX5_WQ_TYPE_CYCLIC = 1,
	MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ = 3,
	MLX5_WQ_END_PAD_MODE_ALIGN = 1,
	MLX5_MPWQE_LOG_NUM_STRIDES_BASE = 9,
	MLX5_MPWQE_LOG_NUM_STRIDES_EXT_BASE = 3, /* the least, with `ext_stride_num_range` */
	MLX5_MPWQE_LOG_STRIDE_SZ_BASE = 6,
	MLX5_ADAPTER_PAGE_SIZE = 4096, /* the unit of the size of a ring's pages */
};

enum {
	CREATE_TIS_SIZE = PRM_BYTE(0x600),
	tisc_transport_domain = PRM_FIELD(0x128, 24),
	tisc_underlay_qpn = PRM_FIELD(0x148, 24),
};

enum {
	QUERY_Q_COUNTER_SIZE = PRM_BYTE(0x100),
	query_q_counter_in_counter_set_id = PRM_FIELD(0xf8, 8),
	Q_COUNTER_OUT_SIZE = PRM_BYTE(0x800),
	query_q_counter_out_out_of_buffer = PRM_FIELD(0x180, 32),
};

#endif
