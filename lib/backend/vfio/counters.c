/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's counters, by the commands and registers from which Linux fills `ethtool -S`. */
#include "backend/counters.h"

#include "backend/command.h"
#include "backend/vfio/vfio.h"
#include "prm/port.h"

enum {
	ANSWER_SIZE = VPORT_COUNTER_OUT_SIZE /* the longest */
};

static bool is_present(const struct nic *nic, const struct counter *counter,
		       const uint8_t *features)
{
	switch (counter->source) {
	case SOURCE_NONE:
		return false;
	case SOURCE_VNIC_ENV:
		return nic->limits.vnic_env_int_rq_oob;
	case SOURCE_PPCNT_BY_CLASS:
		return nic->limits.sbcam_reg;
	case SOURCE_MPCNT:
		return prm_get(features, mcam_pcie_performance_group) &&
		       prm_get(features, counter->feature);
	default:
		return true;
	}
}

/* The registers are closed to a virtual function, whose `answer` then stays zero. */
static int read_register(struct nic *nic, const struct counter *counter, uint8_t *answer)
{
	if (nic->caps.identity.is_virtual)
		return 0;
	if (counter->source == SOURCE_MPCNT)
		return access_any_register(nic, MLX5_REG_MPCNT, REG_OP_READ, answer, MPCNT_SIZE);
	prm_set(answer, ppcnt_grp, counter->group);
	if (counter->source == SOURCE_PPCNT)
		return access_register(nic, MLX5_REG_PPCNT, REG_OP_READ, answer, PPCNT_SIZE);
	prm_set(answer, ppcnt_pnat, PPCNT_PNAT_HOST_PORT);
	prm_set(answer, ppcnt_prio_tc, counter->traffic_class);
	return access_any_register(nic, MLX5_REG_PPCNT, REG_OP_READ, answer, PPCNT_SIZE);
}

static int ask(struct nic *nic, const struct counter *counter, uint8_t answer[ANSWER_SIZE])
{
	uint8_t in[QUERY_VPORT_COUNTER_SIZE] = {0};

	memset(answer, 0, ANSWER_SIZE);
	if (counter->source == SOURCE_KERNEL_QUEUES)
		return 0;
	if (counter->source == SOURCE_VPORT)
		return command_general(nic,
				       (struct command){MLX5_CMD_OP_QUERY_VPORT_COUNTER,
							"read the port's counters", COMMAND_IN(in),
							answer, VPORT_COUNTER_OUT_SIZE});
	if (counter->source == SOURCE_VNIC_ENV)
		return command_general(nic, (struct command){MLX5_CMD_OP_QUERY_VNIC_ENV,
							     "read the port's counters", in,
							     PRM_HEADER_SIZE, answer,
							     VNIC_ENV_OUT_SIZE});
	return read_register(nic, counter, answer);
}

static bool share_answer(const struct counter *a, const struct counter *b)
{
	return a->source == b->source && a->group == b->group &&
	       a->traffic_class == b->traffic_class;
}

/* A firmware may keep a register from the host. That must not keep the device from opening. */
int vport_query_counters(struct nic *nic, struct nic_counters *counters)
{
	uint8_t mcam[MCAM_SIZE] = {0}, answer[ANSWER_SIZE];
	const struct counter *asked = NULL;
	int err = nic->limits.mcam_reg && !nic->caps.identity.is_virtual
			  ? access_any_register(nic, MLX5_REG_MCAM, REG_OP_READ, mcam, sizeof(mcam))
			  : 0;

	for (size_t i = 0; i < NIC_COUNTERS; i++) {
		const struct counter *counter = &counter_table[i];

		if (err != 0 && !command_was_refused(nic, err))
			return err;
		if (!is_present(nic, counter, mcam + MCAM_ENHANCED_FEATURES))
			continue;
		if (asked == NULL || !share_answer(asked, counter))
			err = ask(nic, counter, answer);
		asked = counter;
		if (err == 0) {
			counters->present |= RTE_BIT64(i);
			counters->values[i] = prm_get(answer, counter->field);
		}
	}
	return command_was_refused(nic, err) ? 0 : err;
}
