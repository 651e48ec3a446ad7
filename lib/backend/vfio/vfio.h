/* SPDX-License-Identifier: BSD-3-Clause */
/* The VFIO backend. There is no kernel driver, and libmlx5's VFIO driver takes its place. */
#ifndef QPMD_BACKEND_VFIO_VFIO_H
#define QPMD_BACKEND_VFIO_VFIO_H

#include <pthread.h>

#include "backend/backend.h"
#include "backend/rule.h"

struct vfio_port {
	pthread_mutex_t command_lock;
	bool has_root, closing;
	struct rte_ether_addr mac;
	uint16_t mtu;
	uint32_t health;       /* the counter, as last seen */
	uint64_t health_moved; /* when, in timer cycles */
	uint64_t next_poll;    /* when to ask the firmware about the link */
	struct rte_ether_addr l2_table[QPMD_MAX_FILTER_MACS];
};

static inline struct vfio_port *port_of(const struct nic *nic)
{
	return nic->port;
}

/* port.c */
/* Reads or writes a register of the physical port, in place. */
int access_register(struct nic *nic, unsigned int id, unsigned int operation, uint8_t *data,
		    size_t size);
/* The same for a register that takes no port number. */
int access_any_register(struct nic *nic, unsigned int id, unsigned int operation, uint8_t *data,
			size_t size);
int vport_prepare(struct nic *nic);
int vport_query(struct nic *nic, struct qpmd_port *result);
int vport_set_mtu(struct nic *nic, uint16_t mtu);
int vport_set_link(struct nic *nic, bool up);
int vport_query_pause(struct nic *nic, struct qpmd_pause *pause);
int vport_set_pause(struct nic *nic, const struct qpmd_pause *pause);

/* counters.c */
int vport_query_counters(struct nic *nic, struct nic_counters *counters);

/* modes.c */
int vport_query_speeds(struct nic *nic, struct qpmd_port *port);
int vport_query_modes(struct nic *nic, struct link_modes *modes);
int vport_set_modes(struct nic *nic, const struct link_modes *modes);

/* module.c */
int vport_query_module(struct nic *nic, struct qpmd_module *module);
int vport_read_module(struct nic *nic, const struct qpmd_module *module, uint32_t offset,
		      uint32_t length, uint8_t *data);

/* addresses.c */
int vport_set_addresses(struct nic *nic, const struct qpmd_filter *from,
			const struct qpmd_filter *to);
int vport_enable_loopback(struct nic *nic);

/* vfio.c */
int vfio_set_root(struct nic *nic);
void vfio_unset_root(struct nic *nic);

/* interrupt.c */
int vfio_open_interrupt(struct nic *nic, struct nic_queue *queue);
int vfio_bind_interrupt(struct nic *nic, struct nic_queue *queue);
unsigned int vfio_take_interrupts(struct nic *nic, struct nic_queue *queue);
void vfio_close_interrupt(struct nic *nic, struct nic_queue *queue);

/* group.c: whether this process could open the function, and if not, the fix. */
int vfio_check_group(const char *pci);

#endif
