/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A hardware queue: an SQ or an RQ, and its CQ. It is made through DevX or through verbs. Either
 * way the result is the same pointers to its rings, so there is only one datapath.
 */
#ifndef QPMD_BACKEND_QUEUE_H
#define QPMD_BACKEND_QUEUE_H

#include "backend/nic.h"
#include "prm/descriptors.h"

struct nic_queue;

/* All zero without LRO. */
struct nic_lro {
	uint32_t max_frame;
	uint16_t timeout_us;
};

struct nic_queue_attr {
	const struct transport_domain *domain;
	bool send;
	uint32_t log_size;   /* WQEs, or the WQEBBs of an SQ */
	uint32_t log_stride; /* the bytes in each */
	uint32_t log_cq_size;
	bool compress, vlan_strip, interrupt, end_padding, scatter_fcs;
	/* For a striding RQ, which needs DevX. Otherwise both are 0. */
	uint8_t log_wqe_num_of_strides, log_wqe_stride_size;
	struct nic_lro lro; /* which needs DevX too */

	/* The rest is for link types other than Ethernet. */
	const struct queue_ops *ops; /* NULL for DevX if there is that, and otherwise verbs */
	struct nic_context *verbs;   /* for verbs_queue_ops; NULL for the NIC's own */
	struct ud_attr {
		bool enabled;        /* the queue is half of a UD QP, not of a raw-packet QP */
		uint32_t source_qpn; /* makes that an overlay QP of this underlay; or 0 */
		uint32_t qkey;
		uint16_t pkey_index;
	} ud;
};

/* What a burst needs of a hardware queue. */
struct nic_rings {
	void *wq; /* an SQ has WQE_MAX_SIZE spare bytes behind it */
	struct cqe *cq;
	volatile rte_be32_t *wq_dbrec, *cq_dbrec;
	void *doorbell;
	bool write_combining;
	uint32_t number; /* of the SQ, the RQ or the QP */
};

/* A ring in EAL's memory, with its doorbell record behind it. */
struct ring_memory {
	void *start;
	size_t dbrec_offset;
	struct mlx5dv_devx_umem *umem;
};

/* All but `attr` and `rings` is private to the backends. */
struct nic_queue {
	struct nic *nic;
	struct nic_queue_attr attr;
	struct nic_rings rings;

	/* With DevX. */
	struct ring_memory wq_memory, cq_memory;
	struct object wq_object, cq_object;
	/* For rules that steer straight to it; see nic_queue_destination(). */
	struct object tir, tunnel_tir;
	struct rqt *rqt;    /* of this queue alone, if a TIR needs one */
	bool strip_pending; /* `attr.vlan_strip` changed while it was not ready */

	/* With verbs. */
	struct ibv_cq *verbs_cq;
	struct ibv_qp *verbs_qp;

	int interrupt_fd;
	void *interrupt; /* belongs to the backend's operations */
	uint32_t eqn, interrupts_taken;
};

/* Makes it in the reset state. After a failure it must still be destroyed. */
int nic_queue_create(struct nic *nic, const struct nic_queue_attr *attr, struct nic_queue *queue);
/* From reset to ready. The WQE counter starts at zero, in the NIC and in the doorbell record. */
int nic_queue_start(struct nic_queue *queue);
/* From any state to reset. Afterwards the NIC owns none of its buffers. */
int nic_queue_reset(struct nic_queue *queue);
/* From ready to the error state, in which the NIC completes every WQE with an error. */
int nic_queue_flush(struct nic_queue *queue);
/* Accepts a queue that is half made, or all zero. False if the NIC may still own its buffers. */
bool nic_queue_destroy(struct nic_queue *queue);

/* The descriptor that its interrupt makes readable, or -1. */
int nic_queue_fd(const struct nic_queue *queue);
/* Acknowledges the interrupts that have come. */
void nic_queue_disarm(struct nic_queue *queue);

/* These two need DevX. */
int nic_queue_set_vlan_strip(struct nic_queue *queue, bool on);
/* Requests an interrupt once the CQ has an entry at `index`. */
void nic_queue_arm(struct nic_queue *queue, uint32_t index);

/* One way to make queues. Each operation does what the function of its name above says. */
struct queue_ops {
	int (*create)(struct nic_queue *queue);
	int (*start)(struct nic_queue *queue);
	int (*reset)(struct nic_queue *queue);
	bool (*destroy)(struct nic_queue *queue);
	int (*flush)(struct nic_queue *queue);
};

extern const struct queue_ops devx_queue_ops, verbs_queue_ops;

/* The parts of devx_queue_ops that a QP made through DevX can use too. */
uint32_t devx_log_page(void);
int devx_create_rings(struct nic_queue *queue);
bool devx_destroy_queue(struct nic_queue *queue);

#endif
