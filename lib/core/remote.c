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
			const struct qpmd_filter *filter; /* in shared memory */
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
	if (nic_has(nic, QPMD_CAP_VFIO) || !nic_has(nic, QPMD_CAP_DEVX))
		return FAIL(ENOTSUP, "a secondary process can only send beside the kernel's "
				     "driver, with DevX: send from the primary");
	job->exchange.data.doorbell = (struct remote_doorbell){
		nic->uar->mmap_off, RTE_ALIGN_FLOOR((uintptr_t)nic->uar->base_addr, getpagesize())};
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
		return qpmd_set_filter(exchange->device, exchange->data.filter, exchange->data.rss);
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

int remote_set_filter(struct qpmd_device *device, const struct qpmd_filter *filter,
		      struct qpmd_rss *rss)
{
	struct qpmd_filter *copy = rte_malloc("qpmd", sizeof(*copy), 0);
	struct exchange exchange = {
		.device = device, .call = REMOTE_FILTER, .data = {.filter = copy, .rss = rss}};
	int err;

	if (copy == NULL)
		return error_no_memory("a filter");
	*copy = *filter;
	err = ask(&exchange, NULL);
	/* A primary that is merely late may still read it. */
	if (err != -ETIMEDOUT)
		rte_free(copy);
	return err;
}

int remote_doorbell(struct qpmd_device *device, struct remote_doorbell *doorbell, int *fd)
{
	struct exchange exchange = {.device = device, .call = REMOTE_DOORBELL};
	int err = ask(&exchange, fd);

	*doorbell = exchange.data.doorbell;
	return err;
}
