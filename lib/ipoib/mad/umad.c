/* SPDX-License-Identifier: BSD-3-Clause */
/* MADs beside the kernel, which owns QP 1. A client is a descriptor of libibumad. */
#include <stdlib.h>

#include <infiniband/umad.h>
#include <rte_cycles.h>

#include "common/sysfs.h"
#include "ipoib/mad/mad.h"

enum {
	ANSWER_MS = 10000,
	MAX_AGENTS = 32,
	RESPONSE_TRIES = 100,
	RESPONSE_WAIT_US = 1000
};

struct client {
	int port;
	unsigned int agent_count;
	struct agent {
		uint8_t class, version;
		bool for_retries;
		int id;
	} agents[MAX_AGENTS]; /* the oldest first */
};

union buffer {
	struct ib_user_mad user;
	uint8_t bytes[sizeof(struct ib_user_mad) + QPMD_MAD_SIZE];
};

/* The kernel cancels the requests that the agent still waits for. */
static void remove_agent(struct client *client, struct agent *agent)
{
	umad_unregister(client->port, agent->id);
	client->agent_count--;
	memmove(agent, agent + 1, (client->agents + client->agent_count - agent) * sizeof(*agent));
}

/* Returns its ID, or -errno. If the table is full, the oldest agent for retries gives way. */
static int add_agent(struct client *client, struct agent agent, bool serve)
{
	long methods[16 / sizeof(long)] = {1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET};

	for (unsigned int i = 0; i < MAX_AGENTS && client->agent_count == MAX_AGENTS; i++)
		if (client->agents[i].for_retries)
			remove_agent(client, &client->agents[i]);
	agent.id = client->agent_count < MAX_AGENTS
			   ? umad_register(client->port, agent.class, agent.version, 0,
					   serve ? methods : NULL)
			   : -ENOSPC;
	if (agent.id < 0)
		return FAIL(EINVAL,
			    "the kernel refuses MADs of class %#x, version %u: it may be served "
			    "already, belong to QP 0, or be beyond the %d classes of one QP",
			    agent.class, agent.version, MAX_AGENTS);
	client->agents[client->agent_count++] = agent;
	return agent.id;
}

static bool is_for(const struct agent *agent, const struct umad_hdr *header)
{
	return agent->class == header->mgmt_class && agent->version == header->class_version;
}

/* The kernel wants an agent for each class and version. Returns its ID, or -errno. */
static int agent_for(struct client *client, const struct umad_hdr *header)
{
	for (unsigned int i = 0; i < client->agent_count; i++)
		if (is_for(&client->agents[i], header))
			return client->agents[i].id;
	return add_agent(client, (struct agent){header->mgmt_class, header->class_version}, false);
}

static void close_client(struct mad_transport *transport __rte_unused, void *arg)
{
	struct client *client = arg;

	umad_close_port(client->port);
	free(client);
}

static int open_client(struct mad_transport *transport, const struct qpmd_gsi_attr *attr,
		       void **result)
{
	const char *device = transport->underlay->nic->caps.identity.rdma;
	/* libibumad would print a warning of its own if the module is missing. */
	const int port = sysfs_number(0, "class/infiniband_mad/abi_version") != 0
				 ? umad_open_port(device, 1)
				 : -ENODEV;
	struct client *client;
	int id = 0;

	if (port < 0)
		return FAIL(-port,
			    "cannot open the MAD device of %s: run `modprobe ib_umad`, and make "
			    "/dev/infiniband/umad* readable and writable for this user",
			    device);
	client = calloc(1, sizeof(*client));
	if (client == NULL) {
		umad_close_port(port);
		return error_from_system(ENOMEM, "open the MAD device");
	}
	client->port = port;
	if (attr->serve_class != 0)
		id = add_agent(client, (struct agent){attr->serve_class, attr->serve_version},
			       true);
	if (id < 0)
		close_client(transport, client);
	else
		*result = client;
	return RTE_MIN(id, 0);
}

/* Returns a positive errno. */
static int write_mad(const struct client *client, int agent, union buffer *buffer, int timeout_ms)
{
	return umad_send(client->port, agent, buffer, QPMD_MAD_SIZE, timeout_ms, 0) != 0 ? errno
											 : 0;
}

/*
 * The kernel drops an answer unless a request with a time limit waits for it, and refuses with
 * EINVAL a request whose transaction ID is still waiting. The high half of that ID is the agent's,
 * so a retry goes through another agent, and an answer to either try is received.
 */
static int send_request(struct client *client, const struct umad_hdr *header, union buffer *buffer)
{
	int code = EINVAL, agent;

	for (unsigned int i = 0; i < client->agent_count && code == EINVAL; i++)
		if (is_for(&client->agents[i], header))
			code = write_mad(client, client->agents[i].id, buffer, ANSWER_MS);
	if (code == EINVAL) {
		agent = add_agent(client,
				  (struct agent){header->mgmt_class, header->class_version, true},
				  false);
		if (agent < 0)
			return agent;
		code = write_mad(client, agent, buffer, ANSWER_MS);
		if (code != 0)
			remove_agent(client, &client->agents[client->agent_count - 1]);
	}
	return code != 0 ? error_from_system(code, "send a MAD") : 0;
}

/* The kernel refuses the response to a retry until the first response has left the port. */
static int send_response(const struct client *client, int agent, union buffer *buffer)
{
	int code = write_mad(client, agent, buffer, 0);

	for (int tries = 1; code == EINVAL && tries < RESPONSE_TRIES; tries++) {
		rte_delay_us_sleep(RESPONSE_WAIT_US);
		code = write_mad(client, agent, buffer, 0);
	}
	return code != 0 ? error_from_system(code, "send a MAD") : 0;
}

static int send_mad(struct mad_transport *transport __rte_unused, void *arg, const struct mad *mad)
{
	const int agent = agent_for(arg, &mad->header);
	union buffer buffer = {.bytes = {0}};

	if (agent < 0)
		return agent;
	memcpy(umad_get_mad(&buffer), mad->bytes, sizeof(mad->bytes));
	umad_set_addr(&buffer, mad->peer.lid, 1, mad->peer.sl, UMAD_QKEY);
	buffer.user.addr.grh_present = mad->has_grh;
	memcpy(buffer.user.addr.gid, &mad->gid, sizeof(mad->gid));
	umad_set_pkey(&buffer, mad->peer.pkey_index);
	return mad->header.method & UMAD_METHOD_RESP_MASK
		       ? send_response(arg, agent, &buffer)
		       : send_request(arg, &mad->header, &buffer);
}

static bool receive_mad(struct mad_transport *transport __rte_unused, void *arg, struct mad *mad)
{
	const struct client *client = arg;
	union buffer buffer;
	int length;

	/* A request that ran out of time comes back with a status. */
	do {
		length = QPMD_MAD_SIZE;
		memset(&buffer, 0, sizeof(buffer));
		if (umad_recv(client->port, &buffer, &length, 0) < 0)
			return false;
	} while (umad_status(&buffer) != 0);
	memcpy(mad->bytes, umad_get_mad(&buffer), sizeof(mad->bytes));
	mad->peer = (struct qpmd_mad_peer){rte_be_to_cpu_16(buffer.user.addr.lid),
					   umad_get_pkey(&buffer), buffer.user.addr.sl};
	return true;
}

const struct mad_ops umad_ops = {open_client, close_client, send_mad, receive_mad};
