/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Multicast groups. The SA keeps one membership for a whole port, which any leave ends. So beside
 * the kernel a socket on the netdev joins, the kernel counts its members, and qpmd only reads the
 * record.
 */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "ib/ib.h"

struct mc_group {
	LIST_ENTRY(mc_group) link;
	struct qpmd_gid gid;
	struct attachment attachment;
	bool attached, wanted;
	unsigned int users;
	int socket;               /* or -1 */
	struct address_vector to; /* its LID is 0 until the SA has confirmed it */
};

static bool is_broadcast(const struct ib *ib, const struct mc_group *group)
{
	return memcmp(&group->gid, &ib->nic->underlay.broadcast, sizeof(group->gid)) == 0;
}

static bool joins_by_itself(const struct ib *ib)
{
	return ib->nic->underlay.mode == QPMD_IPOIB_VFIO;
}

static void publish(struct ib *ib)
{
	struct group_routes *routes = &ib->link->groups;
	const struct mc_group *group;

	rte_seqcount_write_begin(&routes->generation);
	routes->to[0].lid = 0;
	routes->count = 1;
	LIST_FOREACH(group, &ib->groups, link)
		if (group->to.lid != 0)
			routes->to[is_broadcast(ib, group) ? 0 : routes->count++] = group->to;
	rte_seqcount_write_end(&routes->generation);
}

static int confirm(struct ib *ib, struct mc_group *group)
{
	uint16_t mtu;
	int err = sa_membership(ib, joins_by_itself(ib) ? MEMBERSHIP_JOIN : MEMBERSHIP_READ,
				&group->gid, &group->to, &mtu);

	if (err == -ENOENT)
		group->to.lid = 0;
	if (err == 0 && is_broadcast(ib, group)) {
		ib->group_mtu = mtu;
		ib->nic->underlay.qkey = rte_be_to_cpu_32(group->to.qkey);
		ib->link->qkey = group->to.qkey;
		/* Not its rate: that suits the slowest member, and is often just 10 Gb/s. */
		ib->link->rate_sl = av_rate_sl(0, group->to.rate_sl);
	}
	publish(ib);
	return err;
}

static int join_by_socket(const struct ib *ib, struct mc_group *group, const struct ip_address *ip)
{
	struct group_req request = {ib->nic->caps.ifindex,
				    {.ss_family = ip->version == 4 ? AF_INET : AF_INET6}};
	const size_t address_at = ip->version == 4 ? offsetof(struct sockaddr_in, sin_addr)
						   : offsetof(struct sockaddr_in6, sin6_addr);

	memcpy(RTE_PTR_ADD(&request.gr_group, address_at), ip->bytes, ip_size(ip->version));
	group->socket = socket(request.gr_group.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (group->socket < 0 ||
	    setsockopt(group->socket, ip->version == 4 ? IPPROTO_IP : IPPROTO_IPV6,
		       MCAST_JOIN_GROUP, &request, sizeof(request)) != 0)
		return error_from_system(errno, "join a group on the netdev");
	return 0;
}

static void release(struct ib *ib, struct mc_group *group)
{
	uint16_t mtu;

	LIST_REMOVE(group, link);
	ib->group_count--;
	publish(ib);
	if (group->attached)
		ib->nic->subnet->detach(ib->nic, &group->gid, &group->attachment);
	if (group->socket >= 0)
		close(group->socket);
	if (joins_by_itself(ib) && group->to.lid != 0 && !ib->nic->failed)
		sa_membership(ib, MEMBERSHIP_LEAVE, &group->gid, &group->to, &mtu);
	free(group);
}

static int create(struct ib *ib, const struct qpmd_gid *gid, const struct ip_address *ip,
		  struct ibv_qp *qp, struct mc_group **result)
{
	struct mc_group *group;
	int err;

	if (ib->group_count == QPMD_MAX_GROUPS)
		return FAIL(ENOSPC, "the port is in %d multicast groups already: leave some",
			    QPMD_MAX_GROUPS);
	group = malloc(sizeof(*group));
	if (group == NULL)
		return error_from_system(ENOMEM, "join a group");
	*group = (struct mc_group){.gid = *gid, .attachment.qp = qp, .socket = -1};
	LIST_INSERT_HEAD(&ib->groups, group, link);
	ib->group_count++;
	err = ip != NULL && !joins_by_itself(ib) ? join_by_socket(ib, group, ip) : 0;
	if (err != 0) {
		release(ib, group);
		return err;
	}
	/* If the SA has no record yet, or no answer, groups_refresh() asks again. */
	if (ip == NULL || ib->sa_answers)
		confirm(ib, group);
	*result = group;
	return 0;
}

static int find(struct ib *ib, const struct ip_address *ip, struct ibv_qp *qp,
		struct mc_group **found)
{
	const struct qpmd_gid gid = ip != NULL ? ipoib_group(ib->link, ip->version, ip->bytes)
					       : ib->nic->underlay.broadcast;

	LIST_FOREACH(*found, &ib->groups, link)
		if (memcmp(&(*found)->gid, &gid, sizeof(gid)) == 0 && (*found)->attachment.qp == qp)
			return 0;
	return create(ib, &gid, ip, qp, found);
}

int group_join(struct ib *ib, const struct ip_address *ip, struct ibv_qp *qp,
	       struct mc_group **result)
{
	struct mc_group *group;
	int err = find(ib, ip, qp, &group);

	if (err != 0)
		return err;
	group->users++;
	if (!group->attached)
		err = ib->nic->subnet->attach(ib->nic, &group->gid, &group->attachment);
	group->attached = err == 0;
	if (err != 0)
		group_leave(ib, group);
	else
		*result = group;
	return err;
}

void group_leave(struct ib *ib, struct mc_group *group)
{
	if (group != NULL && --group->users == 0 && !group->wanted)
		release(ib, group);
}

/* Half the table is kept for receiving; packets for further groups go on being broadcast. */
void group_want(struct ib *ib, const struct ip_address *ip)
{
	struct mc_group *group;

	if (ib->group_count < QPMD_MAX_GROUPS / 2 && find(ib, ip, NULL, &group) == 0)
		group->wanted = true;
}

void groups_refresh(struct ib *ib, bool all)
{
	struct mc_group *group;
	int err = 0;

	/* The broadcast group goes first: the others are made like it. */
	for (int first = 1; first >= 0; first--)
		LIST_FOREACH(group, &ib->groups, link)
			if (is_broadcast(ib, group) == first && (all || group->to.lid == 0) &&
			    (err == 0 || err == -ENOENT))
				err = confirm(ib, group);
}

bool groups_hold(struct ib *ib)
{
	struct address_vector to;
	uint16_t mtu;

	return sa_membership(ib, MEMBERSHIP_READ, &ib->nic->underlay.broadcast, &to, &mtu) == 0;
}

void groups_close(struct ib *ib)
{
	for (struct mc_group *group; (group = LIST_FIRST(&ib->groups)) != NULL;) {
		LIST_FIRST(&ib->groups) =
			LIST_NEXT(group, link); /* as LIST_REMOVE() will, unseen by the analyser */
		release(ib, group);
	}
}
