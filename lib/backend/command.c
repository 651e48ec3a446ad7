/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/*
 * Under VFIO each call must run on another thread (see vfio/deadline.h), and C has no closures. So
 * a call is described by one of these and its arguments.
 */
enum verb {
	GENERAL,
	CREATE,
	MODIFY,
	QUERY,
	CREATE_EQ,
	ALLOC_PD,
	REGISTER,
	REGISTER_UMEM,
	DESTROY,
	DESTROY_EQ,
	DESTROY_QP,
	DESTROY_CQ,
	DESTROY_FLOW,
	DESTROY_MATCHER,
	FREE_PD,
	UNREGISTER,
	UNREGISTER_UMEM,
	CLOSE,
};

/* One call into rdma-core, in a form that another thread can make. */
struct call {
	enum verb verb;
	struct nic *nic;
	void *subject; /* what it acts on, or what it made */
	void *in, *out;
	size_t in_size, out_size;
	bool slow;
	int error;
};

/* net_mlx5 makes the same two exceptions. */
bool cpu_gains_by_relaxed_ordering(void)
{
#ifdef RTE_ARCH_X86
	return !__builtin_cpu_is("haswell") && !__builtin_cpu_is("broadwell");
#else
	return true;
#endif
}

static int made(struct call *call, void *subject)
{
	call->subject = subject;
	return subject != NULL ? 0 : errno != 0 ? errno : EIO;
}

static int dispatch(struct call *c)
{
	struct ibv_context *context = c->nic->verbs.context;

	switch (c->verb) {
	case GENERAL:
		return mlx5dv_devx_general_cmd(context, c->in, c->in_size, c->out, c->out_size);
	case CREATE:
		return made(
			c, mlx5dv_devx_obj_create(context, c->in, c->in_size, c->out, c->out_size));
	case MODIFY:
		return mlx5dv_devx_obj_modify(c->subject, c->in, c->in_size, c->out, c->out_size);
	case QUERY:
		return mlx5dv_devx_obj_query(c->subject, c->in, c->in_size, c->out, c->out_size);
	case CREATE_EQ:
		return made(c,
			    mlx5dv_devx_create_eq(context, c->in, c->in_size, c->out, c->out_size));
	case ALLOC_PD:
		return made(c, ibv_alloc_pd(c->subject));
	case REGISTER:
		return made(c, ibv_reg_mr(c->subject, c->in, c->in_size,
					  IBV_ACCESS_LOCAL_WRITE |
						  (cpu_gains_by_relaxed_ordering()
							   ? IBV_ACCESS_RELAXED_ORDERING
							   : 0)));
	case REGISTER_UMEM:
		return made(c, mlx5dv_devx_umem_reg(context, c->in, c->in_size,
						    IBV_ACCESS_LOCAL_WRITE));
	case DESTROY:
		return mlx5dv_devx_obj_destroy(c->subject);
	case DESTROY_EQ:
		return mlx5dv_devx_destroy_eq(c->subject);
	case DESTROY_QP:
		return ibv_destroy_qp(c->subject);
	case DESTROY_CQ:
		return ibv_destroy_cq(c->subject);
	case DESTROY_FLOW:
		return ibv_destroy_flow(c->subject);
	case DESTROY_MATCHER:
		return mlx5dv_destroy_flow_matcher(c->subject);
	case FREE_PD:
		return ibv_dealloc_pd(c->subject);
	case UNREGISTER:
		return ibv_dereg_mr(c->subject);
	case UNREGISTER_UMEM:
		return mlx5dv_devx_umem_dereg(c->subject);
	case CLOSE:
		return ibv_close_device(c->subject);
	}
	return EINVAL;
}

static void *perform(void *call)
{
	errno = 0;
	((struct call *)call)->error = abs(dispatch(call));
	return NULL;
}

int command_traced(const struct nic *nic, const char *action, int code)
{
	char line[96];

	if (nic->trace != NULL) {
		snprintf(line, sizeof(line), "call (%s): errno %d", action, code);
		nic->trace(line);
	}
	return code;
}

/* Of the calls whose command rdma-core writes. The others have a fuller line. */
static const char *const actions[] = {
	[ALLOC_PD] = "allocate a protection domain",
	[REGISTER] = "register packet memory",
	[REGISTER_UMEM] = "register a umem",
	[DESTROY] = "destroy an object",
	[DESTROY_EQ] = "destroy an event queue",
	[DESTROY_QP] = "destroy a QP",
	[DESTROY_CQ] = "destroy a CQ",
	[DESTROY_FLOW] = "destroy a flow rule",
	[FREE_PD] = "free a protection domain",
	[UNREGISTER] = "unregister packet memory",
	[UNREGISTER_UMEM] = "unregister a umem",
	[CLOSE] = "close the device",
};

/* Returns a positive errno. */
static int run(struct nic *nic, struct call *call)
{
	call->nic = nic;
	if (nic->timed_out || !nic->ops->run(nic, call->slow, perform, call))
		call->error = ETIMEDOUT;
	return actions[call->verb] != NULL ? command_traced(nic, actions[call->verb], call->error)
					   : call->error;
}

static int refusal(const struct nic *nic, int code, const char *action)
{
	if (nic->failed)
		return FAIL(EIO, "cannot %s: the device has failed; close it and open it again",
			    action);
	return error_from_system(code, action);
}

static void trace(const struct nic *nic, const struct command *command, const uint8_t *out,
		  int code)
{
	char line[160];

	snprintf(line, sizeof(line), "command %#05x (%s): errno %d, status %#x, syndrome %#x",
		 command->opcode, command->action, code,
		 (unsigned int)prm_get(out, mbox_out_status),
		 (unsigned int)prm_get(out, mbox_out_syndrome));
	nic->trace(line);
}

static int execute(struct nic *nic, struct command *command, struct call *call, uint32_t *number)
{
	uint8_t header[PRM_HEADER_SIZE];
	uint8_t *out = command->out != NULL ? command->out : header;
	int code;

	prm_set(command->in, mbox_in_opcode, command->opcode);
	call->slow = command->slow;
	call->in = command->in;
	call->in_size = command->in_size;
	call->out_size = command->out != NULL ? command->out_size : sizeof(header);
	call->out = memset(out, 0, call->out_size);
	code = run(nic, call);
	call->out = NULL;
	if (nic->trace != NULL)
		trace(nic, command, out, code);
	if (code != 0 && !nic->failed && prm_get(out, mbox_out_status) != 0)
		return FAIL(EIO,
			    "cannot %s: the firmware refused command %#x with status %#x, "
			    "syndrome %#x; please report these and the firmware's version",
			    command->action, command->opcode,
			    (unsigned int)prm_get(out, mbox_out_status),
			    (unsigned int)prm_get(out, mbox_out_syndrome));
	if (code != 0)
		return refusal(nic, code, command->action);
	if (number != NULL)
		*number = prm_get(out, OUT_OBJECT_ID) &
			  (command->opcode == MLX5_CMD_OP_ALLOC_FLOW_COUNTER ? UINT32_MAX
									     : OUT_OBJECT_ID_MASK);
	return 0;
}

int command_general(struct nic *nic, struct command command)
{
	return execute(nic, &command, &(struct call){.verb = GENERAL}, NULL);
}

int command_create(struct nic *nic, struct command command, struct object *object)
{
	struct call call = {.verb = CREATE};
	int err = execute(nic, &command, &call, &object->number);

	object->handle = err == 0 ? call.subject : NULL;
	return err;
}

int command_modify(struct nic *nic, struct command command, const struct object *object)
{
	return execute(nic, &command, &(struct call){.verb = MODIFY, .subject = object->handle},
		       NULL);
}

int command_query(struct nic *nic, struct command command, const struct object *object)
{
	return execute(nic, &command, &(struct call){.verb = QUERY, .subject = object->handle},
		       NULL);
}

int command_create_eq(struct nic *nic, struct command command, struct mlx5dv_devx_eq **eq)
{
	struct call call = {.verb = CREATE_EQ};
	int err = execute(nic, &command, &call, NULL);

	*eq = err == 0 ? call.subject : NULL;
	return err;
}

/* No caller could do more about a failure than try again, so that is done here. */
static bool release(struct nic *nic, enum verb verb, void *subject)
{
	struct call call = {.verb = verb, .subject = subject, .slow = verb == UNREGISTER};

	for (int tries = 0; subject != NULL && tries < 2; tries++)
		if (run(nic, &call) == 0)
			return true;
	/* The kernel stops the DMA of a function that has failed. */
	return subject == NULL || (nic->failed && !nic->timed_out);
}

bool command_destroy(struct nic *nic, struct object *object)
{
	bool gone = release(nic, DESTROY, object->handle);

	*object = (struct object){0};
	return gone;
}

void command_destroy_eq(struct nic *nic, struct mlx5dv_devx_eq *eq)
{
	release(nic, DESTROY_EQ, eq);
}

bool command_destroy_qp(struct nic *nic, struct ibv_qp *qp, struct ibv_cq *cq)
{
	return release(nic, DESTROY_QP, qp) && release(nic, DESTROY_CQ, cq);
}

void command_destroy_flow(struct nic *nic, struct ibv_flow *flow)
{
	release(nic, DESTROY_FLOW, flow);
}

void command_destroy_matcher(struct nic *nic, struct mlx5dv_flow_matcher *matcher)
{
	release(nic, DESTROY_MATCHER, matcher);
}

int command_alloc_pd(struct nic *nic, struct nic_context *verbs)
{
	struct call call = {.verb = ALLOC_PD, .subject = verbs->context};
	int code = run(nic, &call);

	if (code != 0)
		return refusal(nic, code, actions[ALLOC_PD]);
	verbs->pd = call.subject;
	return 0;
}

void command_free_pd(struct nic *nic, struct nic_context *verbs)
{
	release(nic, FREE_PD, verbs->ring_pd);
	if (verbs->ring_td != NULL)
		ibv_dealloc_td(verbs->ring_td);
	release(nic, FREE_PD, verbs->pd);
}

int error_from_pinning(int code, const char *action)
{
	struct rlimit limit;

	if ((code != ENOMEM && code != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return error_from_system(code, action);
	return FAIL(code,
		    "cannot %s within the locked-memory limit (now %lld KiB): run "
		    "`ulimit -l unlimited` first, or grant CAP_IPC_LOCK",
		    action, (long long)limit.rlim_cur >> 10);
}

static int pin(struct nic *nic, enum verb verb, struct ibv_pd *pd, void *address, size_t length,
	       void **handle)
{
	struct call call = {
		.verb = verb, .subject = pd, .in = address, .in_size = length, .slow = true};
	int code = run(nic, &call);
	char action[48];

	*handle = code == 0 ? call.subject : NULL;
	if (code == 0)
		return 0;
	snprintf(action, sizeof(action), "pin %zu KiB", (length + 1023) >> 10);
	return nic->failed ? refusal(nic, code, action) : error_from_pinning(code, action);
}

int command_register(struct nic *nic, struct ibv_pd *pd, void *address, size_t length,
		     struct ibv_mr **mr)
{
	return pin(nic, REGISTER, pd, address, length, (void **)mr);
}

void command_unregister(struct nic *nic, struct ibv_mr *mr)
{
	release(nic, UNREGISTER, mr);
}

int command_register_umem(struct nic *nic, void *address, size_t length,
			  struct mlx5dv_devx_umem **umem)
{
	return pin(nic, REGISTER_UMEM, NULL, address, length, (void **)umem);
}

void command_unregister_umem(struct nic *nic, struct mlx5dv_devx_umem *umem)
{
	release(nic, UNREGISTER_UMEM, umem);
}

void command_close_context(struct nic *nic, struct nic_context *verbs)
{
	if (verbs->context != NULL)
		run(nic, &(struct call){.verb = CLOSE, .subject = verbs->context});
}
