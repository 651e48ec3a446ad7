/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of an open function, for the backends' own use. */
#ifndef QPMD_BACKEND_BACKEND_H
#define QPMD_BACKEND_BACKEND_H

#include "backend/nic.h"

struct nic_entry;
struct nic_queue;
struct nic_rule;
struct table;

/* What differs between the two backends. Most of these are described in nic.h. */
struct backend_ops {
	/* Makes the verbs context. */
	int (*open)(struct nic *nic, const struct qpmd_options *options);
	/* Runs once the capabilities are known and the shared objects made. */
	int (*prepare)(struct nic *nic);
	/* May be NULL. */
	int (*start_ethernet)(struct nic *nic);
	/*
	 * Releases what `open` and `prepare` made, but for the verbs context. Accepts either half
	 * done.
	 */
	void (*close)(struct nic *nic);
	/*
	 * Runs a job that issues firmware commands. False if the firmware did not answer. A `slow`
	 * one pins memory or changes the physical port, which may take many seconds.
	 */
	bool (*run)(struct nic *nic, bool slow, void *(*job)(void *), void *arg);
	enum nic_event (*poll)(struct nic *nic);

	int (*query)(struct nic *nic, struct qpmd_port *port);
	int (*query_counters)(struct nic *nic, struct nic_counters *counters);
	int (*read_clock)(struct nic *nic, uint64_t *ticks);
	int (*set_mtu)(struct nic *nic, uint16_t mtu);
	int (*set_link)(struct nic *nic, bool up);
	int (*set_addresses)(struct nic *nic, const struct qpmd_filter *from,
			     const struct qpmd_filter *to);
	int (*enable_loopback)(struct nic *nic);
	int (*query_modes)(struct nic *nic, struct link_modes *modes);
	int (*set_modes)(struct nic *nic, const struct link_modes *modes);
	int (*query_pause)(struct nic *nic, struct qpmd_pause *pause);
	int (*set_pause)(struct nic *nic, const struct qpmd_pause *pause);
	int (*query_module)(struct nic *nic, struct qpmd_module *module);
	int (*read_module)(struct nic *nic, const struct qpmd_module *module, uint32_t offset,
			   uint32_t length, uint8_t *data);

	int (*add_rule)(struct nic *nic, const struct nic_rule *rule, struct nic_entry *entry);

	/* A queue's interrupt: opened before its CQ is made, and bound to it after. */
	int (*open_interrupt)(struct nic *nic, struct nic_queue *queue);
	int (*bind_interrupt)(struct nic *nic, struct nic_queue *queue);
	unsigned int (*take_interrupts)(struct nic *nic, struct nic_queue *queue);
	void (*close_interrupt)(struct nic *nic, struct nic_queue *queue);
};

extern const struct backend_ops kernel_ops, vfio_ops;

/* A verbs context, with the objects that all its queues and MRs share. */
struct nic_context {
	struct ibv_context *context;
	struct ibv_pd *pd;
	/*
	 * For queues made through verbs: a parent domain, which puts their rings in EAL's memory.
	 */
	struct ibv_pd *ring_pd;
	struct ibv_td *ring_td;
	struct doorbell doorbell; /* if all its send queues share one */
};

struct nic {
	const struct backend_ops *ops;
	void *port; /* belongs to `ops` */
	struct qpmd_caps caps;
	struct nic_limits limits;
	void (*trace)(const char *line);

	struct nic_context verbs;
	struct transport_domain domain;

	/* With DevX. */
	struct mlx5dv_devx_uar *uar;
	uint32_t pdn, eqn;
	struct object missed_counter;
	struct table *rules;             /* made when first needed; see nic_rule_table() */
	struct table *groups[UINT8_MAX]; /* likewise, for each group of flows but 0 */
	void *matchers;                  /* a tsearch() tree; see kernel/matcher.h */
	void *fixed_rqts;                /* likewise; see devx/rqt.h */

	/* A link type other than Ethernet may set these. */
	struct nic_context *tx_verbs; /* where its send queues are, if not in `verbs` */
	uint32_t underlay_qpn;        /* for the TIS and the root flow table */
	uint8_t forced_loopback;      /* for every TIR, if the link blocks loopback in software */

	_Atomic bool failed;
	/*
	 * A command has timed out. Nothing can then stop the NIC's DMA, so its memory is not freed.
	 */
	_Atomic bool timed_out;
};

int transport_domain_create_tis(struct nic *nic, struct transport_domain *domain);
/* The domain whose firmware objects `domain` uses. */
const struct transport_domain *transport_domain_in_use(const struct nic *nic,
						       const struct transport_domain *domain);

/* Records that a function may not change its MTU, and returns -EPERM. */
int error_fixed_mtu(unsigned int mtu);
/* Records why a module cannot be read, and returns -EIO. */
int error_no_module(void);

/* caps.c: fills `caps` and `limits`. */
int caps_query(struct nic *nic);
/* It needs the firmware's version, which the backend's prepare() reads. */
uint16_t caps_inline_queues(const struct nic *nic);

#endif
