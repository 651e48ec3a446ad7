/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/devx/rqt.h"

#include <search.h>
#include <stdlib.h>

#include "prm/steering.h"

static int compare(const void *left, const void *right)
{
	const struct rqt *a = left, *b = right;

	return a->size != b->size ? (int)(a->size - b->size)
				  : memcmp(a->entries, b->entries, a->size * sizeof(*a->entries));
}

/* Creates the firmware's object, or changes its entries if it exists. */
static int write_entries(struct nic *nic, struct rqt *rqt, const uint32_t *entries)
{
	uint8_t in[IN_CONTEXT + rqtc_rq_num + QPMD_MAX_RSS_TABLE * RQT_ENTRY_SIZE] = {0};
	struct command command = {MLX5_CMD_OP_CREATE_RQT, "set an indirection table", .in = in,
				  .in_size = IN_CONTEXT + rqtc_rq_num + rqt->size * RQT_ENTRY_SIZE};
	uint8_t *context = in + IN_CONTEXT;
	int err;

	prm_set(context, rqtc_rqt_actual_size, rqt->size);
	for (uint32_t i = 0; i < rqt->size; i++)
		prm_set(context + rqtc_rq_num + i * RQT_ENTRY_SIZE, rq_num_rq_num, entries[i]);
	if (rqt->object.handle == NULL) {
		prm_set(context, rqtc_rqt_max_size, rqt->size);
		err = command_create(nic, command, &rqt->object);
	} else {
		command.opcode = MLX5_CMD_OP_MODIFY_RQT;
		prm_set(in, IN_OBJECT_ID, rqt->object.number);
		prm_set(in, IN_MODIFY_BITMASK, MODIFY_RQT_RQN_LIST);
		err = command_modify(nic, command, &rqt->object);
	}
	if (err == 0)
		rqt->entries = memcpy(rqt + 1, entries, rqt->size * sizeof(*entries));
	return err;
}

static int create(struct nic *nic, const struct rqt *wanted, struct rqt **result)
{
	struct rqt *rqt = malloc(sizeof(*rqt) + wanted->size * sizeof(*wanted->entries));
	int err;

	if (rqt == NULL)
		return error_from_system(ENOMEM, "create an indirection table");
	*rqt = *wanted;
	err = write_entries(nic, rqt, wanted->entries);
	if (err == 0 && rqt->fixed && tsearch(rqt, &nic->fixed_rqts, compare) == NULL)
		err = error_from_system(ENOMEM, "create an indirection table");
	if (err != 0) {
		command_destroy(nic, &rqt->object);
		free(rqt);
		return err;
	}
	*result = rqt;
	return 0;
}

int rqt_set(struct nic *nic, struct rqt **rqt, const uint32_t *entries, uint32_t size, bool fixed)
{
	const struct rqt wanted = {.users = 1, .fixed = fixed, .size = size, .entries = entries};
	struct rqt **found;

	if (*rqt != NULL)
		return compare(*rqt, &wanted) != 0 ? write_entries(nic, *rqt, entries) : 0;
	found = fixed ? tfind(&wanted, &nic->fixed_rqts, compare) : NULL;
	if (found == NULL)
		return create(nic, &wanted, rqt);
	*rqt = *found;
	(*rqt)->users++;
	return 0;
}

void rqt_release(struct nic *nic, struct rqt **rqt)
{
	if (*rqt != NULL && --(*rqt)->users == 0) {
		if ((*rqt)->fixed)
			tdelete(*rqt, &nic->fixed_rqts, compare);
		command_destroy(nic, &(*rqt)->object);
		free(*rqt);
	}
	*rqt = NULL;
}
