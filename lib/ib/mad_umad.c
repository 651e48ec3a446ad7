/* SPDX-License-Identifier: BSD-3-Clause */
/* MADs beside the kernel, which owns QP 1. A client is a descriptor of libibumad. */
#include <stdlib.h>

#include <infiniband/umad.h>

#include "backend/sysfs.h"
#include "ib/mad.h"

enum {
	ANSWER_MS = 10000,
	MAX_AGENTS = 32
};

struct client {
	int port;
	unsigned int agent_count;
	struct agent {
		uint8_t class, version;
		int id;
	} agents[MAX_AGENTS];
};

union buffer {
	struct ib_user_mad user;
	uint8_t bytes[sizeof(struct ib_user_mad) + QPMD_MAD_SIZE];
};

/* The kernel wants an agent for each class and version. Returns its ID, or -errno. */
static int agent_for(struct client *client, uint8_t class, uint8_t version, bool serve)
{
	long methods[16 / sizeof(long)] = {1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET};
	int id;

	for (unsigned int i = 0; i < client->agent_count; i++)
		if (client->agents[i].class == class && client->agents[i].version == version)
			return client->agents[i].id;
	id = client->agent_count < MAX_AGENTS
		     ? umad_register(client->port, class, version, 0, serve ? methods : NULL)
		     : -ENOSPC;
	if (id < 0)
		return FAIL(EINVAL,
			    "the kernel refuses MADs of class %#x, version %u: it may be served "
			    "already, "
			    "belong to QP 0, or be beyond the %d classes of one QP",
			    class, version, MAX_AGENTS);
	client->agents[client->agent_count++] = (struct agent){class, version, id};
	return id;
}

static void close_client(struct mad_carrier *carrier __rte_unused, void *arg)
{
	struct client *client = arg;

	umad_close_port(client->port);
	free(client);
}

static int open_client(struct mad_carrier *carrier, const struct qpmd_gsi_attr *attr, void **result)
{
	const char *device = carrier->nic->caps.identity.rdma;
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
		id = agent_for(client, attr->serve_class, attr->serve_version, true);
	if (id < 0)
		close_client(carrier, client);
	else
		*result = client;
	return RTE_MIN(id, 0);
}

static int send_mad(struct mad_carrier *carrier __rte_unused, void *arg, const struct mad *mad)
{
	const bool request = !(mad->header.method & UMAD_METHOD_RESP_MASK);
	const int agent = agent_for(arg, mad->header.mgmt_class, mad->header.class_version, false);
	union buffer buffer = {.bytes = {0}};

	if (agent < 0)
		return agent;
	memcpy(umad_get_mad(&buffer), mad->bytes, sizeof(mad->bytes));
	umad_set_addr(&buffer, mad->peer.lid, 1, mad->peer.sl, UMAD_QKEY);
	buffer.user.addr.grh_present = mad->has_grh;
	memcpy(buffer.user.addr.gid, &mad->gid, sizeof(mad->gid));
	umad_set_pkey(&buffer, mad->peer.pkey_index);
	/* The kernel drops an answer unless a request with a time limit waits for it. */
	if (umad_send(((struct client *)arg)->port, agent, &buffer, sizeof(mad->bytes),
		      request ? ANSWER_MS : 0, 0) != 0)
		return error_from_system(errno, "send a MAD");
	return 0;
}

static bool receive_mad(struct mad_carrier *carrier __rte_unused, void *arg, struct mad *mad)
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
