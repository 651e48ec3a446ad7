/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client of the subnet administrator (SA). A query is queued, and its owner is called when the
 * answer comes, so nobody waits with the lock held. Every call needs the lock.
 */
#ifndef QPMD_IPOIB_MAD_SA_H
#define QPMD_IPOIB_MAD_SA_H

#include <sys/queue.h>

#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "ipoib/mad/mad.h"

struct ipoib;
struct sa_query;

union sa_record {
	struct ibv_path_record path;
	struct umad_sa_mcmember_record member;
};

/* `record` is NULL if the SA refuses, or its answer makes no sense. */
typedef void sa_callback(struct ipoib *ipoib, struct sa_query *query,
			 const union sa_record *record);

/* Starts all zero. It is sent again and again until it is answered or cancelled. */
struct sa_query {
	TAILQ_ENTRY(sa_query) link;
	enum {
		QUERY_IDLE,
		QUERY_WAITING,
		QUERY_SENT
	} state;
	sa_callback *answered;
	uint8_t method;
	uint16_t attribute;
	uint64_t fields;
	union sa_record record;
	uint32_t serial; /* the part of the transaction ID that all its tries share */
	unsigned int tries;
	uint64_t first_sent, deadline;
};

struct sa_client {
	struct qpmd_gsi *gsi; /* NULL if there is no way to the SA */
	TAILQ_HEAD(, sa_query) waiting, sent;
	unsigned int sent_count;
	uint32_t serial;
	uint16_t pkey_index;
	uint64_t last_answer, latency;
	unsigned int misses; /* tries that ran out of time since it fell silent */
	struct mad answer;
	bool listening, answers;
	char problem[160];
};

static inline bool sa_is_busy(const struct sa_client *sa)
{
	return sa->sent_count != 0 || !TAILQ_EMPTY(&sa->waiting);
}

/* `first`, doubled for each failure, up to `most`. */
uint64_t sa_back_off(uint64_t first, unsigned int failures, uint64_t most);

void sa_open(struct ipoib *ipoib);
/* After a port event: asks all open queries anew, and ignores the answers to earlier tries. */
void sa_restart(struct ipoib *ipoib);
/* Takes answers, and sends what is due. Never waits. */
void sa_poll(struct ipoib *ipoib);
/*
 * Polls until `done`, releasing the lock in between, and lets the groups ask again after a refusal.
 * If the time runs out, the error says why there is no answer.
 */
int sa_wait(struct ipoib *ipoib, bool (*done)(const struct ipoib *ipoib, const void *arg),
	    const void *arg, unsigned int milliseconds);
/* Accepts an idle query. */
void sa_cancel(struct ipoib *ipoib, struct sa_query *query);

void sa_ask_path(struct ipoib *ipoib, struct sa_query *query, const struct qpmd_gid *gid,
		 sa_callback *answered);
struct qpmd_path sa_read_path(const struct ibv_path_record *record);
/* For qpmd_query_path(). Waits for the answer. */
int sa_path(struct ipoib *ipoib, const struct qpmd_gid *gid, struct qpmd_path *path);

/*
 * Reads, joins or leaves, by `method`. A join that creates the group makes it like the broadcast
 * group, which must be known by then.
 */
void sa_ask_membership(struct ipoib *ipoib, struct sa_query *query, uint8_t method,
		       uint8_t join_state, const struct qpmd_gid *group, sa_callback *answered);
struct address_vector sa_read_membership(const struct umad_sa_mcmember_record *record);
/* In bytes; 0 if the code stands for none. */
uint16_t sa_mtu(uint8_t code);

#endif
