/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open device. It lies in shared memory, but a secondary process may read only its first part.
 */
#ifndef QPMD_CORE_DEVICE_H
#define QPMD_CORE_DEVICE_H

#include <pthread.h>
#include <sys/queue.h>

#include <rte_eal.h>

#include "core/link.h"
#include "datapath/mr_table.h"

enum {
	TUNNEL_TYPES = QPMD_TUNNEL_IP + 1
};

struct qpmd_device {
	struct qpmd_caps caps;
	uint16_t index;     /* among the open devices */
	uint8_t link_type;  /* index into link_types */
	uint32_t max_frame; /* changes only together with the generation of `mr_table` */
	struct mr_table mr_table;
	_Atomic uint32_t reopenings;
	rte_seqcount_t attributes; /* see device_write_attr() */
	uint64_t counters_present; /* as in struct nic_counters */

	/* The primary process's own. */
	pthread_mutex_t lock; /* recursive; held by every call but the bursts */
	unsigned int depth;   /* of the lock */
	_Atomic bool overdue; /* the health poll found it taken */
	struct qpmd_options options;
	struct memory *memory;
	bool doorbell_lent; /* a secondary process has mapped it */
	uint64_t counter_totals[NIC_COUNTERS];

	/* All from here on starts from zero when the device is reopened. */
	struct nic *nic; /* NULL after qpmd_reopen() has failed */
	void *link_data; /* belongs to the link operations */
	LIST_HEAD(, qpmd_rxq) rxqs;
	LIST_HEAD(, qpmd_txq) txqs;
	LIST_HEAD(, qpmd_rss) rss_contexts;
	LIST_HEAD(, qpmd_flow) flows;
	unsigned int rxq_count, txq_count;
	struct qpmd_qp **qps; /* by number */

	void *flow_index;                                     /* a tsearch() tree, by match */
	unsigned int flow_count[QPMD_FLOW_PRIORITIES + 1][2]; /* [1]: those for 802.1ad tags */
	unsigned int marking_flows;
	LIST_HEAD(, qpmd_counter) flow_counters;
	struct ageing *ageing;   /* NULL until one of them has a timeout */
	bool flows_in_own_table; /* see keep_priorities() */
	struct qpmd_filter *filter;
	struct qpmd_rss *filter_target;

	uint16_t mtu_at_open; /* the port's */
	uint16_t port_mtu;
	/* What the port had before the first change, if there was one. */
	bool modes_changed, pause_changed;
	struct link_modes former_modes;
	struct qpmd_pause former_pause;
	struct nic_counters counters_seen;
	uint32_t link_address; /* as last reported; see struct link_status */
	bool link_up, link_changed;
	enum nic_event error_state;  /* NIC_EVENT_NONE while it works */
	_Atomic unsigned int events; /* a bit for each enum qpmd_event not yet delivered */
	unsigned int ticks;
	uint32_t missed_seen; /* the NIC's counter wraps */
	uint64_t missed;
};

static inline const struct link_ops *link_of(const struct qpmd_device *device)
{
	return link_types[device->link_type];
}

static inline bool in_secondary(void)
{
	return rte_eal_process_type() == RTE_PROC_SECONDARY;
}

/* health.c: handles events, and recovers failed queues. Needs the lock. */
void health_poll(struct qpmd_device *device);

/* Calls that follow each other without a gap would starve the health poll, so they run it. */
static inline struct qpmd_device *device_lock(struct qpmd_device *device)
{
	pthread_mutex_lock(&device->lock);
	if (device->depth++ == 0 && device->overdue)
		health_poll(device);
	return device;
}

static inline void device_unlock(struct qpmd_device **device)
{
	(*device)->depth--;
	pthread_mutex_unlock(&(*device)->lock);
}

/* Opens a call that only the primary process may make, and holds the lock until it returns. */
#define CONTROL_CALL(device)                                                          \
	if (in_secondary())                                                           \
		return FAIL(EPERM, "%s works only in the primary process", __func__); \
	struct qpmd_device *held __attribute__((cleanup(device_unlock), unused)) =    \
		device_lock(device)

/*
 * Runs `job` under the device's lock. Returns -ENODEV if the device is no longer open, and -EAGAIN
 * if the lock stays taken for more than a moment.
 */
int device_if_open(struct qpmd_device *device, int (*job)(void *arg), void *arg);

/* For attributes that any thread of any process may query. The writer holds the lock. */
void device_write_attr(struct qpmd_device *device, void *attr, const void *from, size_t size);
void device_read_attr(struct qpmd_device *device, void *to, const void *attr, size_t size);

/* port.c */
int port_query(struct qpmd_device *device, struct qpmd_port *port, struct link_status *status);
int port_start(struct qpmd_device *device);
void port_restore(struct qpmd_device *device);

/* counters.c */
int counters_start(struct qpmd_device *device);
/* Adds what the NIC has counted since the last call. Accepts a device without a working NIC. */
int counters_update(struct qpmd_device *device);

/* phy.c */
void phy_restore(struct qpmd_device *device);

/* health.c */
int health_start(struct qpmd_device *device);
void health_stop(struct qpmd_device *device);
/* Asks the NIC now, since a command may fail before the health poll has seen why. */
bool health_has_failed(struct qpmd_device *device);

#endif
