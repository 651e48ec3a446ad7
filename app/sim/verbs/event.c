/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels. Each is a socket pair, of which the application reads one end. */
#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shim.h"

enum channel_type {
	CHANNEL_ASYNC,
	CHANNEL_COMPLETION,
	CHANNEL_DEVX,
	CHANNEL_COMMAND
};

struct subscription {
	struct uobject *object; /* a CQ, or NULL for the device's own events */
	unsigned event_type;
	uint64_t cookie;
	int eventfd; /* signalled in place of the channel, or -1 */
};

struct channel {
	enum channel_type type;
	int theirs, ours;
	bool omit_data;
	GArray *subscriptions;
};

static struct channel *channel_new(struct call *call, enum channel_type type)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		call->error = errno;
		return NULL;
	}
	struct channel *channel = g_new(struct channel, 1);

	*channel = (struct channel){type, ends[0], ends[1], false,
				    g_array_new(false, false, sizeof(struct subscription))};
	g_ptr_array_add(call->context->channels, channel);
	return channel;
}

static void channel_free(struct context *context, unsigned index)
{
	struct channel *channel = g_ptr_array_remove_index(context->channels, index);

	close(channel->ours);
	g_array_unref(channel->subscriptions);
	g_free(channel);
}

void channels_free(struct context *context)
{
	while (context->channels->len)
		channel_free(context, 0);
	g_ptr_array_unref(context->channels);
}

static int channel_index(const struct context *context, int fd)
{
	for (unsigned i = 0; i < context->channels->len; i++)
		if (((struct channel *)context->channels->pdata[i])->theirs == fd)
			return i;
	return -1;
}

void channel_closed(int fd)
{
	for (unsigned i = 0; i < shim.open_contexts; i++) {
		int index = channel_index(shim.contexts->pdata[i], fd);

		if (index >= 0)
			channel_free(shim.contexts->pdata[i], index);
	}
}

void channels_forget(struct uobject *object)
{
	for (unsigned i = 0; i < object->context->channels->len; i++) {
		GArray *all =
			((struct channel *)object->context->channels->pdata[i])->subscriptions;

		for (unsigned j = all->len; j-- > 0;)
			if (g_array_index(all, struct subscription, j).object == object)
				g_array_remove_index_fast(all, j);
	}
}

static void post(const struct channel *channel, const void *data, size_t size)
{
	send(channel->ours, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static GPtrArray *channels_of(const struct device *device)
{
	GPtrArray *all = g_ptr_array_new();

	for (unsigned i = 0; i < shim.open_contexts; i++) {
		struct context *context = shim.contexts->pdata[i];

		if (context->device == device)
			g_ptr_array_extend(all, context->channels, NULL, NULL);
	}
	return all;
}

void events_announce(struct device *device, unsigned ibv_event)
{
	g_autoptr(GPtrArray) channels = channels_of(device);
	struct ib_uverbs_async_event_desc event = {
		.element = ibv_event != IBV_EVENT_DEVICE_FATAL, /* the port */
		.event_type = ibv_event,
	};

	for (unsigned i = 0; i < channels->len; i++)
		if (((struct channel *)channels->pdata[i])->type == CHANNEL_ASYNC)
			post(channels->pdata[i], &event, sizeof(event));
}

static bool concerns(const struct subscription *subscription, const uint8_t *event)
{
	unsigned type = GET(event, event, type);

	if (subscription->event_type != type || !subscription->object)
		return subscription->event_type == type;
	const struct part *cq = uobject_part(subscription->object, OP(CREATE_CQ));

	return cq && cq->number == (type == EVENT_COMPLETION ? GET(event, event, cqn)
							     : GET(event, event, failed_cqn));
}

static void notify(const struct channel *channel, const struct subscription *subscription,
		   const uint8_t *event)
{
	struct {
		uint64_t cookie;
		uint8_t event[EQE_BYTES];
	} record = {.cookie = subscription->cookie};

	memcpy(record.event, event, EQE_BYTES);
	if (subscription->eventfd >= 0)
		eventfd_write(subscription->eventfd, 1);
	else
		post(channel, &record, channel->omit_data ? sizeof(record.cookie) : sizeof(record));
	if (channel->type == CHANNEL_COMPLETION && subscription->object)
		subscription->object->events_reported++;
}

void events_dispatch(struct device *device, const uint8_t *event)
{
	g_autoptr(GPtrArray) channels = channels_of(device);

	if (GET(event, event, type) == EVENT_PORT_CHANGE)
		events_announce(device, GET(event, event, subtype) == PORT_CHANGE_ACTIVE
						? IBV_EVENT_PORT_ACTIVE
						: IBV_EVENT_PORT_ERR);
	for (unsigned i = 0; i < channels->len; i++) {
		const struct channel *channel = channels->pdata[i];

		for (unsigned j = 0; j < channel->subscriptions->len; j++) {
			const struct subscription *subscription =
				&g_array_index(channel->subscriptions, struct subscription, j);

			if (concerns(subscription, event))
				notify(channel, subscription, event);
		}
	}
}

static void subscribe(struct call *call, int fd, enum channel_type type,
		      struct subscription subscription)
{
	int index = channel_index(call->context, fd);
	struct channel *channel = index < 0 ? NULL : call->context->channels->pdata[index];

	if (expect(call, channel && channel->type == type, EBADF))
		g_array_append_val(channel->subscriptions, subscription);
}

/* For the verbs CQ being created. */
void subscribe_completions(struct call *call, int fd, uint64_t cookie)
{
	subscribe(call, fd, CHANNEL_COMPLETION,
		  (struct subscription){call->created, EVENT_COMPLETION, cookie, -1});
}

void subscribe_event(struct call *call)
{
	struct subscription subscription = {
		.cookie = call_option(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE),
		.eventfd = -1,
	};
	int fd = call_number(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE);
	size_t size;
	const uint16_t *types =
		call_data(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, &size);

	if (call_attribute(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM))
		subscription.eventfd = call_number(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM);
	if (call_attribute(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE))
		subscription.object =
			call_find(call, TYPES,
				  call_number(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE));
	expect(call, call->context->uid, EINVAL);
	for (size_t i = 0; i < size / sizeof(*types); i++) {
		subscription.event_type = types[i];
		subscribe(call, fd, CHANNEL_DEVX, subscription);
	}
}

void alloc_async_channel(struct call *call)
{
	const struct channel *channel = channel_new(call, CHANNEL_ASYNC);

	if (channel)
		call_return(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, channel->theirs);
}

void alloc_completion_channel(struct call *call)
{
	struct channel *channel = channel_new(call, CHANNEL_COMPLETION);

	if (!channel)
		return;
	channel->omit_data = true;
	CALL_WRITE(call, UVERBS_ATTR_CORE_OUT, struct ib_uverbs_create_comp_channel_resp,
		   channel->theirs);
}

void alloc_devx_channel(struct call *call)
{
	struct channel *channel = channel_new(call, CHANNEL_DEVX);

	if (!channel)
		return;
	channel->omit_data = call_option(call, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS) &
			     MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA;
	call_return(call, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, channel->theirs);
}

/* net_mlx5 opens one at probe, but sends asynchronous queries only for bulk counters. */
void alloc_command_channel(struct call *call)
{
	const struct channel *channel = channel_new(call, CHANNEL_COMMAND);

	if (channel)
		call_return(call, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, channel->theirs);
}
