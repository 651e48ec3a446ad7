/* SPDX-License-Identifier: BSD-3-Clause */
/* Indirect actions: RSS, COUNT and AGE. */
#include <search.h>
#include <stdlib.h>

#include "flow/shared.h"
#include "rss.h"

static int refuse_handle(const void *handle, struct rte_flow_error *error)
{
	return flow_refuse(error, ENOENT, RTE_FLOW_ERROR_TYPE_HANDLE, handle,
			   "there is no such indirect action: a reset removes them all");
}

static void release(struct port *port, struct indirect *action)
{
	qpmd_destroy_counter(action->counter.counter);
	qpmd_destroy_rss(action->rss);
	tdelete(action, &port->indirect_index, flow_compare_handles);
	LIST_REMOVE(action, link);
	free(action);
}

struct rte_flow_action_handle *indirect_create(struct rte_eth_dev *dev,
					       const struct rte_flow_indir_action_conf *conf,
					       const struct rte_flow_action *given,
					       struct rte_flow_error *error)
{
	struct port *port = port_of(dev);
	struct indirect *action;
	struct actions parsed;
	int err;

	if (conf != NULL && (conf->egress || conf->transfer)) {
		flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ATTR, conf,
			    "qpmd supports only ingress actions, without transfer");
		return NULL;
	}
	if (flow_read_indirect(dev, given, &parsed, error) != 0)
		return NULL;
	action = malloc(sizeof(*action));
	if (action == NULL) {
		flow_no_memory(error);
		return NULL;
	}
	*action = (struct indirect){++port->last_handle, .type = given->type,
				    .rss_config = parsed.rss_config};
	LIST_INSERT_HEAD(&port->indirect_actions, action, link);
	err = tsearch(action, &port->indirect_index, flow_compare_handles) != NULL
		      ? counter_create(port, &parsed, action->handle, &action->counter, error)
		      : flow_no_memory(error);
	if (err != 0) {
		release(port, action);
		return NULL;
	}
	return (struct rte_flow_action_handle *)action->handle;
}

int indirect_destroy(struct rte_eth_dev *dev, struct rte_flow_action_handle *handle,
		     struct rte_flow_error *error)
{
	struct indirect *action = indirect_find(port_of(dev), handle);

	if (action == NULL)
		return refuse_handle(handle, error);
	if (action->users != 0)
		return flow_refuse(error, EBUSY, RTE_FLOW_ERROR_TYPE_HANDLE, handle,
				   "%u rules use the indirect action: destroy them first",
				   action->users);
	release(port_of(dev), action);
	return 0;
}

int indirect_update(struct rte_eth_dev *dev, struct rte_flow_action_handle *handle,
		    const void *update, struct rte_flow_error *error)
{
	struct indirect *action = indirect_find(port_of(dev), handle);
	const struct rte_flow_action *given = update;
	struct actions parsed;
	int err;

	if (action == NULL)
		return refuse_handle(handle, error);
	if (action->type != RTE_FLOW_ACTION_TYPE_RSS || given == NULL ||
	    given->type != action->type)
		return flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, update,
				   "qpmd can update only an RSS action, with another RSS action");
	err = flow_read_indirect(dev, given, &parsed, error);
	if (err == 0 && parsed.rss_config.inner != action->rss_config.inner)
		err = flow_refuse(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION_CONF, update,
				  "the card cannot change the level of action RSS: create another");
	if (err == 0 && action->rss != NULL)
		err = flow_pass_on(error, rss_modify_context(dev, &parsed.rss_config, action->rss));
	if (err == 0)
		action->rss_config = parsed.rss_config;
	return err;
}

int indirect_query(struct rte_eth_dev *dev, const struct rte_flow_action_handle *handle, void *data,
		   struct rte_flow_error *error)
{
	struct indirect *action = indirect_find(port_of(dev), handle);

	return action != NULL ? counter_query(&action->counter, action->type, data, error)
			      : refuse_handle(handle, error);
}

int indirect_get_rss(struct rte_eth_dev *dev, struct indirect *action, struct qpmd_rss **rss,
		     struct rte_flow_error *error)
{
	const int err = action->rss == NULL
				? rss_create_context(dev, &action->rss_config, &action->rss)
				: 0;

	*rss = action->rss;
	return flow_pass_on(error, err);
}

void indirect_stop(struct port *port)
{
	struct indirect *action;

	LIST_FOREACH(action, &port->indirect_actions, link)
		if (qpmd_destroy_rss(action->rss) == 0)
			action->rss = NULL;
}

void indirect_remove_all(struct port *port)
{
	for (struct indirect *action = LIST_FIRST(&port->indirect_actions), *next; action != NULL;
	     action = next) {
		next = LIST_NEXT(action, link);
		release(port, action);
	}
}
