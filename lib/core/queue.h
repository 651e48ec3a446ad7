/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue joins a ring, which the bursts use, to a hardware queue. Each starts with its ring. */
#ifndef QPMD_CORE_QUEUE_H
#define QPMD_CORE_QUEUE_H

#include "backend/mr.h"
#include "backend/queue.h"
#include "core/device.h"
#include "datapath/rx/soft_rss.h"
#include "datapath/tx/ring.h"

/* What both directions have. */
struct queue {
	struct qpmd_device *device;
	struct nic_queue nic; /* for the primary process only */
	uint32_t *state;      /* the ring's */
	bool running;         /* between start and stop, whatever the ring's state */
	bool half_started;
	bool in_qp;         /* then only the QP starts and stops it */
	unsigned int users; /* flows, RSS contexts and QPs */
};

struct qpmd_rxq {
	union {
		struct rx_ring ring;
		struct soft_rss_queue soft_rss; /* it starts with the same ring */
	};
	uint8_t burst; /* index into rx_bursts */
	struct queue base;
	LIST_ENTRY(qpmd_rxq) link;
	struct qpmd_rxq_attr attr;
	unsigned int hashing_users;
	unsigned int tunnel_users[TUNNEL_TYPES];
	int interrupt_fd; /* or -1 */
	struct mr striding_mr;
};

struct qpmd_txq {
	struct tx_ring ring;
	struct queue base;
	LIST_ENTRY(qpmd_txq) link;
	struct qpmd_txq_attr attr;
	struct mr copy_mr;
};

/* queue.c */

/* Rounds a number of descriptors up to a power of two of at least `least`. */
int queue_log_size(const struct qpmd_device *device, uint32_t descriptors, uint32_t least,
		   uint32_t *log_size);
int queue_create(struct queue *queue, struct qpmd_device *device, uint32_t *state,
		 struct nic_queue_attr *attr);
/* Refuses to start or stop a queue of a QP. */
int queue_check_not_in_qp(const struct queue *queue);
int queue_start(struct queue *queue);
/*
 * Halts the bursts and resets the queue. If the device has failed that succeeds too, but without
 * `reclaim`: the buffers must then wait for queue_destroy().
 */
int queue_stop(struct queue *queue, bool *reclaim);
/* Resets a queue that a burst has marked as failed, and hands it back. */
void queue_recover(struct queue *queue);
/* False if the NIC may still own its buffers. */
bool queue_destroy(struct queue *queue);

/* rxq.c */

/* Without DevX any queue may come to be in an RSS context, which is then in software. */
static inline uint8_t rxq_burst_index(const struct qpmd_device *device)
{
	return device->caps.flags & QPMD_CAP_DEVX ? device->link_type : RX_BURST_SOFT_RSS;
}

static inline uint32_t rxq_fcs_size(const struct qpmd_rxq_attr *attr)
{
	return attr->keep_fcs ? RTE_ETHER_CRC_LEN : 0;
}

static inline bool rxq_pool_has_mbufs(const struct rte_mempool *pool)
{
	return pool != NULL && pool->private_data_size >= sizeof(struct rte_pktmbuf_pool_private);
}

/* Registers a pool's memory, and describes its buffers. Release `ranges` with rte_free(). */
int rxq_find_buffers(const struct qpmd_rxq *rxq, struct rte_mempool *pool,
		     struct rx_buffers *buffers);
int rxq_copy_buffers(const struct qpmd_rxq *rxq, const struct rx_buffers *from,
		     struct rx_buffers *to);
int rxq_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_rxq_attr *attr, struct qpmd_rxq **result);
int rxq_start(struct qpmd_rxq *rxq);
int rxq_stop(struct qpmd_rxq *rxq);
uint32_t rxq_max_frame(const struct qpmd_rxq *rxq);
void rxq_set_offload(struct qpmd_rxq *rxq, enum rx_offload offload, bool on);
/* Counts the RSS contexts that hash into it; while there are any, its mbufs claim a hash. */
void rxq_add_hashing(struct qpmd_rxq *rxq, int users);
/* Counts the users whose CQEs describe inner headers. QPMD_TUNNEL_NONE stands for any tunnel. */
void rxq_add_tunnel(struct qpmd_rxq *rxq, enum qpmd_tunnel tunnel, int users);
/* Destroys it whoever uses it. */
void rxq_release(struct qpmd_rxq *rxq);

/* split.c */

/* Checks the segments of a buffer split, and gives the number of buffers in each WQE. */
int split_count_segments(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
			 uint32_t *log_segments);
/* Gives a queue its own copy of those segments. After a failure it must still be released. */
int split_create(struct qpmd_rxq *rxq);
/* Does rxq_find_buffers() for each of them. `first` is its result for the first. */
int split_find_buffers(struct qpmd_rxq *rxq, const struct rx_buffers *first);
/* Accepts any queue. */
void split_release(struct qpmd_rxq *rxq);

/* striding.c */

/* Checks the attributes of a striding RQ, and sets the sizes of its hardware queue. */
int striding_choose_sizes(const struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
			  struct nic_queue_attr *sizes);
/* Gives a queue its buffers. After a failure they must still be released. */
int striding_create(struct qpmd_rxq *rxq);
/* Call it once the NIC owns none of the buffers. Accepts any queue. */
void striding_release(struct qpmd_rxq *rxq);

/* txq.c */
int txq_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_txq_attr *attr, struct qpmd_txq **result);
int txq_start(struct qpmd_txq *txq);
int txq_stop(struct qpmd_txq *txq);
void txq_release(struct qpmd_txq *txq);

#endif
