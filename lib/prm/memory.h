/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory keys. */
#ifndef QPMD_PRM_MEMORY_H
#define QPMD_PRM_MEMORY_H

#include "prm/field.h"

enum {
	create_mkey_in_mkey_umem_valid = PRM_FIELD(0x61, 1),
	create_mkey_in_memory_key_mkey_entry = PRM_BYTE(0x80),
	create_mkey_in_translations_octword_actual_size = PRM_FIELD(0x300, 32),
	create_mkey_in_mkey_umem_id = PRM_FIELD(0x320, 32),
	CREATE_MKEY_SIZE = PRM_BYTE(0x880),

	mkc_relaxed_ordering_write = PRM_FIELD(0xd, 1),
	mkc_lw = PRM_FIELD(0x14, 1),
	mkc_lr = PRM_FIELD(0x15, 1),
	mkc_access_mode_1_0 = PRM_FIELD(0x16, 2),
	mkc_qpn = PRM_FIELD(0x20, 24),
	mkc_mkey_7_0 = PRM_FIELD(0x38, 8),
	mkc_pd = PRM_FIELD(0x68, 24),
	mkc_start_addr = PRM_FIELD(0x80, 64),
	mkc_len = PRM_FIELD(0xc0, 64),
	mkc_translations_octword_size = PRM_FIELD(0x1a0, 32),
	mkc_relaxed_ordering_read = PRM_FIELD(0x1d9, 1),
	mkc_log_page_size = PRM_FIELD(0x1db, 5),

	MLX5_MKC_ACCESS_MODE_MTT = 1,
	MKEY_ANY_QP = 0xffffff,
};

#endif
