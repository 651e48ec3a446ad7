/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a function, and the objects that all its queues share. */
#include "backend/nic.h"

#include <stdlib.h>

#include <rte_malloc.h>

#include "backend/command.h"
#include "backend/devx/table.h"
#include "common/sysfs.h"
#include "prm/queues.h"

static int create_td(struct nic *nic, struct transport_domain *domain)
{
	uint8_t in[PRM_HEADER_SIZE] = {0};

	return command_create(nic,
			      (struct command){MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN,
					       "allocate a transport domain", COMMAND_IN(in)},
			      &domain->td);
}

int transport_domain_create_tis(struct nic *nic, struct transport_domain *domain)
{
	uint8_t in[CREATE_TIS_SIZE] = {0};

	prm_set(in + IN_CONTEXT, tisc_transport_domain, domain->td.number);
	prm_set(in + IN_CONTEXT, tisc_underlay_qpn, nic->underlay_qpn);
	return command_create(
		nic, (struct command){MLX5_CMD_OP_CREATE_TIS, "create a TIS", COMMAND_IN(in)},
		&domain->tis);
}

int transport_domain_open(struct nic *nic, struct transport_domain *domain)
{
	int err;

	if (!nic_has(nic, QPMD_CAP_DEVX))
		return 0;
	err = create_td(nic, domain);
	return err != 0 ? err : transport_domain_create_tis(nic, domain);
}

void transport_domain_close(struct nic *nic, struct transport_domain *domain)
{
	command_destroy(nic, &domain->tis);
	command_destroy(nic, &domain->td);
}

const struct transport_domain *transport_domain_in_use(const struct nic *nic,
						       const struct transport_domain *domain)
{
	return domain->td.handle != NULL ? domain : &nic->domain;
}

struct transport_domain *nic_transport_domain(struct nic *nic)
{
	return &nic->domain;
}

/*
 * A function may have none to spare, as virtual ones often do not. Its queues work all the same.
 * Before 5.18, Linux passes on no status, and turns the firmware's internal error into EIO.
 */
static int create_missed_counter(struct nic *nic)
{
	uint8_t in[PRM_HEADER_SIZE] = {0}, out[PRM_HEADER_SIZE];
	int err = command_create(nic,
				 (struct command){MLX5_CMD_OP_ALLOC_Q_COUNTER,
						  "allocate a queue counter", COMMAND_IN(in),
						  COMMAND_OUT(out)},
				 &nic->missed_counter);

	if (err == 0)
		nic->caps.flags |= QPMD_CAP_MISSED;
	if (prm_get(out, mbox_out_status) > MLX5_CMD_STAT_INT_ERR)
		return 0;
	return err == -EIO ? err : 0;
}

static int create_shared_objects(struct nic *nic)
{
	struct mlx5dv_pd pd;
	int err = mlx5dv_init_obj(&(struct mlx5dv_obj){.pd = {nic->verbs.pd, &pd}}, MLX5DV_OBJ_PD);

	if (err == 0)
		err = mlx5dv_devx_query_eqn(nic->verbs.context, 0, &nic->eqn);
	if (err != 0)
		return error_from_system(abs(err), "find the event queue");
	nic->pdn = pd.pdn;
	/* Uncached: a doorbell then needs no second barrier to push it out. */
	nic->uar = mlx5dv_devx_alloc_uar(nic->verbs.context, MLX5DV_UAR_ALLOC_TYPE_NC);
	if (nic->uar == NULL && errno == EOPNOTSUPP)
		return FAIL(ENOTSUP, "this kernel is too old to map a doorbell uncached: update "
				     "it, or use devx=0");
	if (nic->uar == NULL)
		return error_from_system(errno, "map the doorbell page");

	nic->verbs.doorbell = (struct doorbell){nic->uar->base_addr, nic->uar->mmap_off,
						nic->verbs.context->cmd_fd};
	err = create_td(nic, &nic->domain);
	return err != 0 ? err : create_missed_counter(nic);
}

static int start(struct nic *nic, const struct qpmd_options *options)
{
	int err = nic->ops->open(nic, options);

	if (err == 0)
		err = caps_query(nic);
	if (err == 0)
		err = command_alloc_pd(nic, &nic->verbs);
	if (err == 0 && nic_has(nic, QPMD_CAP_DEVX))
		err = create_shared_objects(nic);
	if (err == 0)
		err = nic->ops->prepare(nic);
	nic->caps.inline_queues = caps_inline_queues(nic);
	if (options->no_compression)
		nic->caps.flags &= ~QPMD_CAP_COMPRESSION;
	if (options->no_multi_packet)
		nic->caps.flags &= ~QPMD_CAP_MULTI_PACKET;
	return err;
}

int nic_open(const struct qpmd_identity *identity, const struct qpmd_options *options,
	     struct nic **result)
{
	struct nic *nic = calloc(1, sizeof(*nic));
	int err;

	if (nic == NULL)
		return error_from_system(ENOMEM, "open the device");
	nic->ops = strcmp(identity->driver, "vfio-pci") == 0 ? &vfio_ops : &kernel_ops;
	nic->caps.identity = *identity;
	nic->trace = options->trace;
	err = start(nic, options);
	if (err != 0) {
		nic_close(nic);
		return err;
	}
	*result = nic;
	return 0;
}

int nic_start_ethernet(struct nic *nic)
{
	const int err =
		nic_has(nic, QPMD_CAP_DEVX) ? transport_domain_create_tis(nic, &nic->domain) : 0;

	return err == 0 && nic->ops->start_ethernet != NULL ? nic->ops->start_ethernet(nic) : err;
}

void nic_close(struct nic *nic)
{
	if (nic == NULL)
		return;
	nic->ops->close(nic);
	table_destroy(nic->rules);
	for (size_t group = 0; group < RTE_DIM(nic->groups); group++)
		table_destroy(nic->groups[group]);
	command_destroy(nic, &nic->missed_counter);
	transport_domain_close(nic, &nic->domain);
	if (nic->uar != NULL)
		mlx5dv_devx_free_uar(nic->uar);
	command_free_pd(nic, &nic->verbs);
	command_close_context(nic, &nic->verbs);
	free(nic->port);
	free(nic);
}

const struct qpmd_caps *nic_caps(const struct nic *nic)
{
	return &nic->caps;
}

const struct nic_limits *nic_limits(const struct nic *nic)
{
	return &nic->limits;
}

bool nic_doorbell(const struct nic *nic, struct doorbell *doorbell)
{
	*doorbell = (nic->tx_verbs != NULL ? nic->tx_verbs : &nic->verbs)->doorbell;
	return !nic_has(nic, QPMD_CAP_VFIO) && doorbell->address != NULL;
}

enum nic_event nic_poll(struct nic *nic)
{
	const enum nic_event event = nic->ops->poll(nic);

	if (event < NIC_EVENT_FAILED)
		return nic->failed ? NIC_EVENT_FAILED : event;
	nic->failed = true;
	return event;
}

bool nic_has_failed(const struct nic *nic)
{
	return nic->failed;
}

int nic_query_port(struct nic *nic, struct qpmd_port *port)
{
	return nic->ops->query(nic, port);
}

int nic_set_mtu(struct nic *nic, uint16_t mtu)
{
	return nic->ops->set_mtu(nic, mtu);
}

int error_fixed_mtu(unsigned int mtu)
{
	return FAIL(EPERM, "the firmware keeps this function's MTU at %u: have its host raise that",
		    mtu);
}

/* Setting a virtual function's netdev down would stop only the kernel's queues. */
int nic_set_link(struct nic *nic, bool up)
{
	if (!up && nic->caps.identity.is_virtual)
		return FAIL(ENOTSUP, "a virtual function or subfunction cannot take the link down: "
				     "stop the port, or use `ip link set PF vf N state disable` "
				     "on the host");
	return nic->ops->set_link(nic, up);
}

static int check_physical(const struct nic *nic, const char *setting)
{
	if (nic->caps.identity.is_virtual)
		return FAIL(ENOTSUP,
			    "a virtual function or subfunction cannot change %s: use ethtool on "
			    "its physical function",
			    setting);
	return 0;
}

int nic_query_modes(struct nic *nic, struct link_modes *modes)
{
	*modes = (struct link_modes){0};
	return nic->ops->query_modes(nic, modes);
}

int nic_set_modes(struct nic *nic, const struct link_modes *modes)
{
	const int err = check_physical(nic, "the link's speed");

	return err != 0 ? err : nic->ops->set_modes(nic, modes);
}

uint32_t link_modes_speeds(const struct link_modes *modes, bool only_allowed)
{
	uint32_t speeds = 0;

	for (size_t i = 0; i < LINK_MODES; i++)
		if (modes->allowed[i] || !only_allowed)
			speeds |= modes->speeds[i];
	return speeds;
}

uint32_t qpmd_speed_mbps(uint32_t speeds)
{
	static const uint32_t mbps[] = {100,   1000,  5000,   10000,  20000,  25000, 40000,
					50000, 56000, 100000, 200000, 400000, 800000};
	uint32_t highest = 0;

	for (size_t bit = 0; bit < RTE_DIM(mbps); bit++)
		if (speeds >> bit & 1)
			highest = mbps[bit];
	return highest;
}

int nic_query_pause(struct nic *nic, struct qpmd_pause *pause)
{
	return nic->ops->query_pause(nic, pause);
}

int nic_set_pause(struct nic *nic, const struct qpmd_pause *pause)
{
	const int err = check_physical(nic, "pause frames");

	return err != 0 ? err : nic->ops->set_pause(nic, pause);
}

int nic_query_module(struct nic *nic, struct qpmd_module *module)
{
	return nic->ops->query_module(nic, module);
}

int nic_read_module(struct nic *nic, const struct qpmd_module *module, uint32_t offset,
		    uint32_t length, uint8_t *data)
{
	return nic->ops->read_module(nic, module, offset, length, data);
}

int error_no_module(void)
{
	return FAIL(EIO, "the port has no SFP or QSFP module that it can read: plug one in");
}

int nic_set_addresses(struct nic *nic, const struct qpmd_filter *from, const struct qpmd_filter *to)
{
	return nic->ops->set_addresses(nic, from, to);
}

int nic_enable_loopback(struct nic *nic)
{
	return nic->ops->enable_loopback(nic);
}

int nic_read_clock(struct nic *nic, uint64_t *ticks)
{
	return nic->ops->read_clock(nic, ticks);
}

void *allocate_near(int numa_node, size_t size, size_t alignment)
{
	void *memory = rte_zmalloc_socket("qpmd", size, alignment, numa_node);

	return memory != NULL ? memory : rte_zmalloc("qpmd", size, alignment);
}

void *nic_allocate(const struct nic *nic, size_t size, size_t alignment)
{
	return allocate_near(nic->caps.identity.numa_node, size, alignment);
}

int nic_query_missed(struct nic *nic, uint32_t *missed)
{
	uint8_t in[QUERY_Q_COUNTER_SIZE] = {0}, out[Q_COUNTER_OUT_SIZE];
	int err;

	*missed = 0;
	if (!nic_has(nic, QPMD_CAP_MISSED))
		return 0;
	/* The kernel ties verbs QPs to the counter of the whole port. */
	if (!nic_has(nic, QPMD_CAP_DEVX)) {
		*missed = sysfs_number(0, "class/infiniband/%s/ports/1/hw_counters/out_of_buffer",
				       nic->caps.identity.rdma);
		return 0;
	}
	prm_set(in, query_q_counter_in_counter_set_id, nic->missed_counter.number);
	err = command_query(nic,
			    (struct command){MLX5_CMD_OP_QUERY_Q_COUNTER, "read the queue counter",
					     COMMAND_IN(in), COMMAND_OUT(out)},
			    &nic->missed_counter);
	*missed = prm_get(out, query_q_counter_out_out_of_buffer);
	return err;
}
