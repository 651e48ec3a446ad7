/* SPDX-License-Identifier: BSD-3-Clause */
/* rte_flow actions: one of QUEUE, RSS, DROP and JUMP, with MARK or FLAG, COUNT and AGE. */
#include "flow/shared.h"
#include "rss.h"

static const char *read_queue(const struct rte_eth_dev *dev,
			      const struct rte_flow_action_queue *conf, struct actions *parsed)
{
	if (conf == NULL || conf->index >= dev->data->nb_rx_queues)
		return "names a queue that the port does not have: they count from 0, up to the "
		       "configured number";
	parsed->target.queue = dev->data->rx_queues[conf->index];
	return NULL;
}

static const char *check_hash(const struct qpmd_caps *caps, const struct rte_flow_action_rss *conf)
{
	const bool symmetric = conf->func == RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ;

	if (conf->func != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    conf->func != RTE_ETH_HASH_FUNCTION_TOEPLITZ && !symmetric)
		return "has a func that qpmd lacks: use Toeplitz or symmetric Toeplitz";
	if (conf->level > 2)
		return "has a level above 2, and the card parses only one tunnel";
	if (conf->types & ~(RSS_FUNCTIONS | RTE_ETH_RSS_ESP))
		return "has types that the card cannot hash: use IP, TCP, UDP and ESP";
	if ((symmetric || conf->types & RTE_ETH_RSS_ESP) && !(caps->flags & QPMD_CAP_DEVX))
		return "needs DevX to be symmetric or to hash ESP";
	if (conf->level == 2 && (caps->tunnels == 0 || !(caps->flags & QPMD_CAP_DEVX)))
		return "has level 2, and this device cannot parse tunnels";
	if (conf->types != 0 && (conf->types & ~RSS_MODIFIERS) == 0)
		return "would spread nothing: its types need an IP, TCP, UDP or ESP type";
	if (symmetric && rte_eth_rss_hf_refine(conf->types) & RSS_MODIFIERS)
		return "cannot be symmetric with only the source or the destination in its types";
	if (conf->key_len != 0 && (conf->key_len != QPMD_RSS_KEY_SIZE || conf->key == NULL))
		return "needs a key of 40 bytes, or none";
	return NULL;
}

static const char *check_queues(const struct rte_eth_dev *dev, const uint16_t *queues, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (queues[i] >= dev->data->nb_rx_queues)
			return "names a queue that the port does not have: they count from 0, up "
			       "to the configured number";
	return NULL;
}

static const char *read_rss(const struct rte_eth_dev *dev, const struct rte_flow_action_rss *conf,
			    struct actions *parsed)
{
	struct rss_config *rss_config = &parsed->rss_config;
	const char *problem;

	if (conf == NULL || conf->queue == NULL || conf->queue_num == 0 ||
	    conf->queue_num > port_of(dev)->caps.rss_table_size)
		return "needs at least one queue, and no more than the table has entries";
	problem = check_hash(&port_of(dev)->caps, conf);
	if (problem != NULL)
		return problem;
	parsed->has_rss = true;
	rss_config_init(rss_config, conf->queue, conf->queue_num);
	rss_config->hash_functions = conf->types != 0 ? conf->types : RTE_ETH_RSS_IP;
	rss_config->symmetric = conf->func == RTE_ETH_HASH_FUNCTION_SYMMETRIC_TOEPLITZ;
	rss_config->inner = conf->level == 2;
	if (conf->key_len != 0)
		memcpy(rss_config->key, conf->key, conf->key_len);
	return check_queues(dev, conf->queue, conf->queue_num);
}

static const char *read_jump(const struct rte_eth_dev *dev, const struct rte_flow_action_jump *conf,
			     struct actions *parsed)
{
	if (conf == NULL || conf->group == 0)
		return "needs a group above the rule's own, since the card cannot jump back";
	if (conf->group > port_of(dev)->caps.max_group)
		return "names a group that this device does not have: qpmd-info shows the highest";
	parsed->target.jump = conf->group;
	return NULL;
}

/* COUNT or AGE. */
static const char *read_counter(const struct rte_eth_dev *dev, const struct rte_flow_action *action,
				struct actions *parsed)
{
	const struct rte_flow_action_age *age = action->conf;

	if (!(port_of(dev)->caps.flags & QPMD_CAP_COUNT))
		return "needs flow counters, which this card lacks";
	if (action->type == RTE_FLOW_ACTION_TYPE_COUNT) {
		parsed->has_count = true;
		return NULL;
	}
	if (age == NULL || age->timeout == 0)
		return "needs a timeout of at least one second";
	if (parsed->age.timeout != 0)
		return "may be given only once";
	parsed->age = *age;
	return NULL;
}

static const char *read_handle(const struct rte_eth_dev *dev, const void *handle,
			       struct actions *parsed, unsigned int *fates)
{
	struct indirect *action = indirect_find(port_of(dev), handle);

	if (action == NULL)
		return "has a handle that this port does not have";
	if (action->type != RTE_FLOW_ACTION_TYPE_RSS) {
		const bool second = parsed->indirect_counter != NULL;

		parsed->indirect_counter = action;
		return second ? "is a second COUNT or AGE, and qpmd gives a rule one counter"
			      : NULL;
	}
	++*fates;
	parsed->has_rss = true;
	parsed->indirect_rss = action;
	parsed->rss_config = action->rss_config;
	return check_queues(dev, action->rss_config.table, RTE_DIM(action->rss_config.table));
}

static const char *read_mark(const struct rte_flow_action *action, struct qpmd_target *target)
{
	const struct rte_flow_action_mark *conf = action->conf;

	if (target->marking != QPMD_MARK_NONE)
		return "follows another MARK or FLAG: keep one";
	target->marking = action->type == RTE_FLOW_ACTION_TYPE_FLAG ? QPMD_MARK_FLAG : QPMD_MARK_ID;
	if (target->marking == QPMD_MARK_FLAG)
		return NULL;
	if (conf == NULL || conf->id > QPMD_MAX_MARK)
		return "needs an id of at most " RTE_STR(QPMD_MAX_MARK);
	target->mark = conf->id;
	return NULL;
}

static const char *read_action(const struct rte_eth_dev *dev, const struct rte_flow_action *action,
			       struct actions *parsed, unsigned int *fates)
{
	switch (action->type) {
	case RTE_FLOW_ACTION_TYPE_VOID:
		return NULL;
	case RTE_FLOW_ACTION_TYPE_QUEUE:
		++*fates;
		return read_queue(dev, action->conf, parsed);
	case RTE_FLOW_ACTION_TYPE_RSS:
		++*fates;
		return read_rss(dev, action->conf, parsed);
	case RTE_FLOW_ACTION_TYPE_DROP:
		++*fates;
		parsed->target.drop = true;
		return port_of(dev)->caps.flags & QPMD_CAP_DEVX ? NULL : "needs DevX";
	case RTE_FLOW_ACTION_TYPE_MARK:
	case RTE_FLOW_ACTION_TYPE_FLAG:
		return read_mark(action, &parsed->target);
	case RTE_FLOW_ACTION_TYPE_JUMP:
		++*fates;
		return read_jump(dev, action->conf, parsed);
	case RTE_FLOW_ACTION_TYPE_COUNT:
	case RTE_FLOW_ACTION_TYPE_AGE:
		return read_counter(dev, action, parsed);
	case RTE_FLOW_ACTION_TYPE_INDIRECT:
		return read_handle(dev, action->conf, parsed, fates);
	default:
		return "is not supported by qpmd, which has QUEUE, RSS, DROP, JUMP, MARK, FLAG, "
		       "COUNT, AGE and INDIRECT";
	}
}

/* Returns 0 if `problem` is NULL. */
static int refuse(const struct rte_flow_action *action, const char *problem,
		  struct rte_flow_error *error)
{
	if (problem == NULL)
		return 0;
	return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action, "action %s %s",
			   flow_name(RTE_FLOW_CONV_OP_ACTION_NAME_PTR, action->type), problem);
}

int flow_read_actions(const struct rte_eth_dev *dev, const struct rte_flow_action *actions,
		      struct actions *parsed, struct rte_flow_error *error)
{
	unsigned int fates = 0;

	*parsed = (struct actions){0};
	for (const struct rte_flow_action *action = actions;
	     action != NULL && action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		const int err = refuse(action, read_action(dev, action, parsed, &fates), error);

		if (err != 0)
			return err;
	}
	if (fates != 1)
		return flow_refuse(error, EINVAL, RTE_FLOW_ERROR_TYPE_ACTION_NUM, actions,
				   "a rule needs exactly one of QUEUE, RSS, DROP and JUMP");
	if (parsed->indirect_counter != NULL && (parsed->has_count || parsed->age.timeout != 0))
		return flow_refuse(
			error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION_NUM, actions,
			"qpmd gives a rule one counter: beside an indirect COUNT or AGE, "
			"leave the rule's own out");
	/* Nobody sees the mark of a dropped packet. */
	if (parsed->target.drop)
		parsed->target.marking = QPMD_MARK_NONE;
	if (parsed->target.marking != QPMD_MARK_NONE && is_ipoib(dev))
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION_NUM, actions,
				   "InfiniBand completions have no room for a mark: leave it out");
	return 0;
}

int flow_read_indirect(const struct rte_eth_dev *dev, const struct rte_flow_action *action,
		       struct actions *parsed, struct rte_flow_error *error)
{
	unsigned int fates = 0;

	*parsed = (struct actions){0};
	if (action->type != RTE_FLOW_ACTION_TYPE_RSS &&
	    action->type != RTE_FLOW_ACTION_TYPE_COUNT && action->type != RTE_FLOW_ACTION_TYPE_AGE)
		return refuse(action, "cannot be indirect in qpmd: only RSS, COUNT and AGE can",
			      error);
	if (!(port_of(dev)->caps.flags & QPMD_CAP_DEVX))
		return refuse(action, "can be indirect only with DevX", error);
	return refuse(action, read_action(dev, action, parsed, &fates), error);
}
