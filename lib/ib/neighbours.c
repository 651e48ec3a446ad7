/* SPDX-License-Identifier: BSD-3-Clause */
/* The neighbours by IP address, and the routes to them that the send bursts read. */
#include <search.h>
#include <stdlib.h>

#include "ib/ib.h"

enum {
	MAX_ROUTES = 2 * QPMD_MAX_NEIGHBOURS + 2048,
	MAX_DOUBTS = 30
};

static_assert(MAX_ROUTES + 3 < ROUTE_SLOTS, "a search for a route must end at a free slot");

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct ip_address));
}

static void clear_routes(struct ib *ib)
{
	ipoib_clear_routes(ib->link);
	ib->route_count = 0;
}

void neighbours_clear(struct ib *ib)
{
	tdestroy(ib->neighbours, free);
	ib->neighbours = NULL;
	ib->neighbour_count = 0;
}

struct neighbour *neighbour_at(struct ib *ib, const struct ip_address *ip)
{
	struct neighbour **found = tfind(ip, &ib->neighbours, compare), *neighbour;

	if (found != NULL)
		return *found;
	/* The routes stay, so traffic goes on while the neighbours in use are learned again. */
	if (ib->neighbour_count == QPMD_MAX_NEIGHBOURS)
		neighbours_clear(ib);
	neighbour = calloc(1, sizeof(*neighbour));
	if (neighbour != NULL)
		neighbour->ip = *ip;
	if (neighbour == NULL || tsearch(neighbour, &ib->neighbours, compare) == NULL) {
		free(neighbour);
		return NULL;
	}
	ib->neighbour_count++;
	return neighbour;
}

void neighbour_forget(struct ib *ib, const struct ip_address *ip)
{
	struct neighbour **found = tfind(ip, &ib->neighbours, compare),
			 *neighbour = found != NULL ? *found : NULL;

	/* One that the program knows is kept, to tell it of any change. */
	if (neighbour == NULL || (neighbour->asker.version != 0 && neighbour->path.lid != 0))
		return;
	tdelete(ip, &ib->neighbours, compare);
	free(neighbour);
	ib->neighbour_count--;
}

static uint64_t address_of(const struct neighbour *neighbour)
{
	return neighbour->path.lid != 0 ? link_address(neighbour->peer.qpn, neighbour->path.lid)
					: 0;
}

static void set_route(struct ib *ib, uint64_t address, const struct neighbour *to)
{
	const uint64_t target = target_of(address_of(to), av_rate_sl(to->path.rate, to->path.sl));

	ib->route_count += ipoib_set_route(ib->link, address, target, &to->peer.gid);
}

void neighbour_announce(struct ib *ib, const struct neighbour *neighbour)
{
	const struct rte_ether_addr mac = pseudo_mac(address_of(neighbour));
	struct message answer = {true, true, neighbour->ip, neighbour->asker};

	if (neighbour->asker.version == 0 || address_of(neighbour) == 0)
		return;
	memcpy(answer.link, &mac, sizeof(mac));
	resolver_tell_program(ib, &answer);
}

static int find_path(struct ib *ib, struct neighbour *neighbour, const struct link_peer *peer)
{
	const uint64_t old = address_of(neighbour);
	struct qpmd_path path = {0};
	int err = sa_path(ib, &peer->gid, &path);

	/* While the SA is away, the last path to the same port is the best there is. */
	if (err == 0 || memcmp(&peer->gid, &neighbour->peer.gid, sizeof(peer->gid)) != 0)
		neighbour->path = path;
	neighbour->peer = *peer;
	neighbour->doubtful = err != 0;
	if (address_of(neighbour) == 0)
		return err;
	if (ib->route_count >= MAX_ROUTES) {
		clear_routes(ib);
		ib->stale = true;
	}
	/* The program may go on using the old MAC address, unless that is another's by now. */
	if (old != 0 && memcmp(&route_slot(ib->link, old)->gid, &peer->gid, sizeof(peer->gid)) == 0)
		set_route(ib, old, neighbour);
	set_route(ib, link_address(0, neighbour->path.lid), neighbour);
	set_route(ib, address_of(neighbour), neighbour);
	if (address_of(neighbour) != old)
		neighbour_announce(ib, neighbour);
	return err;
}

void neighbour_learn(struct ib *ib, const struct ip_address *ip, const struct link_peer *peer)
{
	struct neighbour *neighbour =
		peer->qpn > 1 && peer->qpn != MULTICAST_QPN ? neighbour_at(ib, ip) : NULL;

	if (neighbour != NULL && (memcmp(&neighbour->peer, peer, sizeof(*peer)) != 0 ||
				  (neighbour->doubtful && ib->sa_answers)))
		find_path(ib, neighbour, peer);
}

struct walk {
	struct ib *ib;
	bool all;
	struct qpmd_neighbour *list;
	unsigned int count, room;
};

static struct neighbour *visited(const void *node, VISIT visit)
{
	struct neighbour *neighbour = *(struct neighbour *const *)node;

	return (visit == postorder || visit == leaf) && neighbour->peer.qpn != 0 ? neighbour : NULL;
}

static void refresh_one(const void *node, VISIT visit, void *arg)
{
	struct neighbour *neighbour = visited(node, visit);
	struct walk *walk = arg;

	if (neighbour != NULL && walk->ib->sa_answers &&
	    (walk->all || (neighbour->doubtful && neighbour->doubts++ < MAX_DOUBTS))) {
		neighbour->doubts *= !walk->all;
		find_path(walk->ib, neighbour, &neighbour->peer);
	}
}

bool neighbours_refresh(struct ib *ib, bool all)
{
	twalk_r(ib->neighbours, refresh_one, &(struct walk){ib, all});
	return ib->sa_answers;
}

static void list_one(const void *node, VISIT visit, void *arg)
{
	const struct neighbour *neighbour = visited(node, visit);
	struct walk *walk = arg;
	struct qpmd_neighbour *entry = &walk->list[walk->count];

	if (neighbour == NULL || walk->count == walk->room)
		return;
	*entry = (struct qpmd_neighbour){.ip_version = neighbour->ip.version,
					 .mac = pseudo_mac(address_of(neighbour)),
					 .qpn = neighbour->peer.qpn,
					 .path = neighbour->path};
	memcpy(&entry->ip, neighbour->ip.bytes, sizeof(entry->ip));
	entry->path.gid = neighbour->peer.gid;
	walk->count++;
}

unsigned int neighbours_list(const struct ib *ib, struct qpmd_neighbour *list, unsigned int room)
{
	struct walk walk = {.list = list, .room = room};

	twalk_r(ib->neighbours, list_one, &walk);
	return walk.count;
}
