/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/mr.h"

#include <rte_bitops.h>
#include <rte_common.h>

#include "backend/command.h"
#include "prm/memory.h"

/*
 * Under VFIO, libibverbs drops the request for relaxed ordering, so the key is made by command.
 *
 * ASSUMED: a key on a umem, as DPDK makes beside the kernel, also works on the umem of libmlx5's
 * VFIO driver, which is one large page. To confirm, send from the end of a large area.
 */
static int register_relaxed(struct nic *nic, void *address, size_t length, struct mr *mr)
{
	const size_t page = getpagesize(),
		     pages = ((uintptr_t)address % page + length + page - 1) / page;
	const uint32_t octwords = (pages + 1) / 2;
	uint8_t in[CREATE_MKEY_SIZE] = {0}, *context = in + create_mkey_in_memory_key_mkey_entry;
	int err = command_register_umem(nic, address, length, &mr->umem);

	if (err != 0)
		return err;
	prm_set(in, create_mkey_in_mkey_umem_valid, 1);
	prm_set(in, create_mkey_in_mkey_umem_id, mr->umem->umem_id);
	prm_set(in, create_mkey_in_translations_octword_actual_size, octwords);
	prm_set(context, mkc_access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	prm_set(context, mkc_relaxed_ordering_write, nic->limits.relaxed_ordering_write);
	prm_set(context, mkc_relaxed_ordering_read, nic->limits.relaxed_ordering_read);
	prm_set(context, mkc_lw, 1);
	prm_set(context, mkc_lr, 1);
	prm_set(context, mkc_qpn, MKEY_ANY_QP);
	prm_set(context, mkc_mkey_7_0, (uint8_t)mr->umem->umem_id);
	prm_set(context, mkc_pd, nic->pdn);
	prm_set(context, mkc_start_addr, (uintptr_t)address);
	prm_set(context, mkc_len, length);
	prm_set(context, mkc_translations_octword_size, octwords);
	prm_set(context, mkc_log_page_size, rte_log2_u32(page));
	err = command_create(nic,
			     (struct command){MLX5_CMD_OP_CREATE_MKEY, "create a memory key",
					      COMMAND_IN(in), .slow = true},
			     &mr->mkey);
	mr->lkey = mr->tx_lkey = mr->mkey.number << 8 | (uint8_t)mr->umem->umem_id;
	if (err != 0)
		mr_unregister(nic, mr);
	return err;
}

static bool needs_own_key(const struct nic *nic)
{
	return nic_has(nic, QPMD_CAP_VFIO) && cpu_gains_by_relaxed_ordering() &&
	       (nic->limits.relaxed_ordering_write || nic->limits.relaxed_ordering_read);
}

int mr_register(struct nic *nic, void *address, size_t length, struct mr *mr)
{
	int err;

	/* If the firmware refuses that key, libmlx5's will do. */
	if (needs_own_key(nic)) {
		err = register_relaxed(nic, address, length, mr);
		if (!command_was_refused(nic, err))
			return err;
	}
	err = command_register(nic, nic->verbs.pd, address, length, &mr->handle);
	if (err == 0 && nic->tx_verbs != NULL && nic->tx_verbs->pd != nic->verbs.pd)
		err = command_register(nic, nic->tx_verbs->pd, address, length, &mr->tx_handle);
	if (err != 0) {
		mr_unregister(nic, mr);
		return err;
	}
	mr->lkey = mr->handle->lkey;
	mr->tx_lkey = mr->tx_handle != NULL ? mr->tx_handle->lkey : mr->lkey;
	return 0;
}

void mr_unregister(struct nic *nic, struct mr *mr)
{
	command_unregister(nic, mr->tx_handle);
	command_unregister(nic, mr->handle);
	if (command_destroy(nic, &mr->mkey))
		command_unregister_umem(nic, mr->umem);
	*mr = (struct mr){0};
}
