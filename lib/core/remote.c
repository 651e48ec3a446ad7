/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/remote.h"

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#define CHANNEL "qpmd"

enum {
	TIMEOUT_SECONDS = 10
};

/* Goes to the primary, and comes back filled in. */
struct exchange {
	struct qpmd_device *device;
	enum remote_call call;
	int err;
	union {
		struct qpmd_port port;
		struct qpmd_port_drops drops;
		struct remote_doorbell doorbell;
		uint64_t number;
		struct {
			void *shared; /* what is too large for a message */
			struct qpmd_rss *rss;
		};
	} data;
	char sentence[208];
};
static_assert(sizeof(struct exchange) <= RTE_MP_MAX_PARAM_LEN, "an exchange fits a message");

struct job {
	struct exchange exchange;
	struct rte_mp_msg reply;
};

static int lend_doorbell(const struct nic *nic, struct job *job)
{
	if (nic->sender != NULL)
		nic = nic->sender;
	if (nic_has(nic, QPMD_CAP_VFIO) || nic->doorbell.address == NULL)
		return FAIL(ENOTSUP, "a secondary process can only send beside the kernel's "
				     "driver, and on Ethernet with DevX: send from the primary");
	job->exchange.data.doorbell = (struct remote_doorbell){
		nic->doorbell.offset,
		RTE_ALIGN_FLOOR((uintptr_t)nic->doorbell.address, getpagesize())};
	job->reply.fds[job->reply.num_fds++] = nic->context->cmd_fd;
	return 0;
}

/* None of these allocates from EAL, which an IPC handler must not. */
static int perform(void *arg)
{
	struct job *job = arg;
	struct exchange *exchange = &job->exchange;

	switch (exchange->call) {
	case REMOTE_PORT:
		return qpmd_query_port(exchange->device, &exchange->data.port);
	case REMOTE_MISSED:
		return qpmd_query_missed(exchange->device, &exchange->data.number);
	case REMOTE_DROPS:
		return qpmd_query_port_drops(exchange->device, &exchange->data.drops);
	case REMOTE_CLOCK:
		return qpmd_read_clock(exchange->device, &exchange->data.number);
	case REMOTE_FILTER:
		return qpmd_set_filter(exchange->device, exchange->data.shared, exchange->data.rss);
	case REMOTE_IPOIB:
		return qpmd_query_ipoib(exchange->device, exchange->data.shared);
	case REMOTE_DOORBELL:
		return lend_doorbell(exchange->device->nic, job);
	}
	return FAIL(EINVAL, "the processes run different versions of qpmd: use one");
}

static int answer(const struct rte_mp_msg *request, const void *peer)
{
	struct job job = {.reply = {.name = CHANNEL, .len_param = sizeof(job.exchange)}};

	memcpy(&job.exchange, request->param, sizeof(job.exchange));
	job.exchange.err = device_if_open(job.exchange.device, perform, &job);
	if (job.exchange.err != 0)
		rte_strlcpy(job.exchange.sentence, qpmd_last_error(),
			    sizeof(job.exchange.sentence));
	memcpy(job.reply.param, &job.exchange, sizeof(job.exchange));
	return rte_mp_reply(&job.reply, peer);
}

int remote_serve(void)
{
	/* EAL has no IPC where there can be no secondary. */
	if (rte_mp_action_register(CHANNEL, answer) == 0 || rte_errno == EEXIST ||
	    rte_errno == ENOTSUP)
		return 0;
	return error_from_system(rte_errno, "listen to secondary processes");
}

static int ask(struct exchange *exchange, int *fd)
{
	struct rte_mp_msg request = {.name = CHANNEL, .len_param = sizeof(*exchange)};
	struct rte_mp_reply reply;

	memcpy(request.param, exchange, sizeof(*exchange));
	if (rte_mp_request_sync(&request, &reply, &(struct timespec){.tv_sec = TIMEOUT_SECONDS}) !=
		    0 ||
	    reply.nb_received != 1)
		return FAIL(ETIMEDOUT,
			    "the primary process does not answer: see that it still runs");
	memcpy(exchange, reply.msgs->param, sizeof(*exchange));
	if (fd != NULL)
		*fd = reply.msgs->fds[0];
	free(reply.msgs);
	return exchange->err != 0 ? FAIL(-exchange->err, "%s", exchange->sentence) : 0;
}

int remote_query(struct qpmd_device *device, enum remote_call call, void *result, size_t size)
{
	struct exchange exchange = {.device = device, .call = call};
	int err = ask(&exchange, NULL);

	memcpy(result, &exchange.data, size);
	return err;
}

/* Lends the primary a copy of `in`, and copies it back to `out`. Either may be NULL. */
static int ask_with(struct exchange *exchange, const void *in, void *out, size_t size)
{
	void *copy = exchange->data.shared = rte_zmalloc("qpmd", size, 0);
	int err;

	if (copy == NULL)
		return error_no_memory("a request to the primary process");
	if (in != NULL)
		memcpy(copy, in, size);
	err = ask(exchange, NULL);
	if (out != NULL)
		memcpy(out, copy, size);
	/* A primary that is merely late may still use it. */
	if (err != -ETIMEDOUT)
		rte_free(copy);
	return err;
}

int remote_set_filter(struct qpmd_device *device, const struct qpmd_filter *filter,
		      struct qpmd_rss *rss)
{
	return ask_with(&(struct exchange){device, REMOTE_FILTER, .data.rss = rss}, filter, NULL,
			sizeof(*filter));
}

int remote_query_ipoib(struct qpmd_device *device, struct qpmd_ipoib_info *info)
{
	return ask_with(&(struct exchange){device, REMOTE_IPOIB}, NULL, info, sizeof(*info));
}

int remote_doorbell(struct qpmd_device *device, struct remote_doorbell *doorbell, int *fd)
{
	struct exchange exchange = {.device = device, .call = REMOTE_DOORBELL};
	int err = ask(&exchange, fd);

	*doorbell = exchange.data.doorbell;
	return err;
}
