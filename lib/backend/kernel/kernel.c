/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs context: opening it, its events and its clock. */
#include "backend/kernel/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "backend/queue.h"
#include "common/sysfs.h"

static bool has_bonded_rdma_device(void)
{
	glob_t devices;
	bool found;

	sysfs_list(&devices, "class/infiniband/mlx5_bond_*");
	found = devices.gl_pathc != 0;
	globfree(&devices);
	return found;
}

static int not_ours(const struct qpmd_identity *identity)
{
	char master[IF_NAMESIZE] = "";

	if (identity->netdev[0] != '\0')
		sysfs_link(master, sizeof(master), "class/net/%s/master", identity->netdev);
	/* For a card whose ports are all in one bond, Linux makes a single RDMA device. */
	if (identity->rdma[0] == '\0' && netdev_is_bond(master) && has_bonded_rdma_device())
		return FAIL(ENODEV,
			    "%s has no verbs device while it is in the bond %s: use the card's "
			    "first port or a virtual function, or take it out of the bond",
			    identity->pci, master);
	/* A subfunction's driver is mlx5_core.sf. */
	if (strncmp(identity->driver, "mlx5_core", strlen("mlx5_core")) == 0)
		return FAIL(ENODEV,
			    "%s has no verbs device: run `modprobe mlx5_ib`, install "
			    "ibverbs-providers, and in a container pass /dev/infiniband in",
			    identity->pci);
	return FAIL(ENODEV,
		    "%s is bound to %s: run `dpdk-devbind.py -b mlx5_core %s`, or the same "
		    "with vfio-pci",
		    identity->pci, identity->driver[0] != '\0' ? identity->driver : "no driver",
		    identity->pci);
}

static int cannot_open(const struct ibv_device *device, int code)
{
	return FAIL(code, "cannot open /dev/infiniband/%s: %s; %s", device->dev_name,
		    strerror(code),
		    code == ENOENT ? "in a container, pass /dev/infiniband in"
				   : "make it readable and writable for this user");
}

/* libibverbs would go on to wait for the node under /dev/char, and then report that as missing. */
static int check_permission(const struct ibv_device *device)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->dev_name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == EACCES || errno == EPERM ? cannot_open(device, errno) : 0;
	close(fd);
	return 0;
}

static int open_device(struct nic *nic, struct ibv_device *device, bool devx)
{
	const int err = check_permission(device);

	if (err != 0)
		return err;
	if (devx)
		nic->verbs.context = mlx5dv_open_device(
			device, &(struct mlx5dv_context_attr){.flags = MLX5DV_CONTEXT_FLAGS_DEVX});
	if (nic->verbs.context != NULL)
		nic->caps.flags |= QPMD_CAP_DEVX;
	else
		nic->verbs.context = ibv_open_device(device);
	if (nic->verbs.context == NULL && (errno == EACCES || errno == EPERM || errno == ENOENT))
		return cannot_open(device, errno);
	if (nic->verbs.context == NULL)
		return error_from_system(errno, "open the verbs device");
	return 0;
}

/*
 * In switchdev mode the RDMA device has a port for each vport, and the uplink is the last. A card
 * can also have two ports of its own, which kernels before 5.14 give no way to tell apart.
 */
static int refuse_switchdev(const struct nic *nic)
{
	struct ibv_device_attr device;
	struct mlx5dv_port uplink;
	const int err = ibv_query_device(nic->verbs.context, &device);
	bool switchdev;

	if (err != 0)
		return error_from_system(err, "read the capabilities");
	if (device.phys_port_cnt == 1)
		return 0;
	switchdev = mlx5dv_query_port(nic->verbs.context, device.phys_port_cnt, &uplink) == 0
			    ? uplink.flags & MLX5DV_QUERY_PORT_VPORT
			    : device.phys_port_cnt > 2;
	if (!switchdev)
		return 0;
	return FAIL(
		ENOTSUP,
		"%s is the uplink of an E-switch in switchdev mode, where qpmd's frames would not "
		"reach the wire: use a virtual function or a subfunction of it",
		nic->caps.identity.pci);
}

static int kernel_open(struct nic *nic, const struct qpmd_options *options)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	int err;

	while (device != NULL && *device != NULL &&
	       strcmp((*device)->name, nic->caps.identity.rdma) != 0)
		device++;
	if (device == NULL || *device == NULL)
		err = not_ours(&nic->caps.identity);
	else
		err = open_device(nic, *device,
				  !options->no_devx && options->ipoib_mode != QPMD_IPOIB_UD);
	if (devices != NULL)
		ibv_free_device_list(devices);
	if (err == 0)
		err = refuse_switchdev(nic);
	if (err == 0 && fcntl(nic->verbs.context->async_fd, F_SETFL, O_NONBLOCK) != 0)
		err = error_from_system(errno, "watch the device");
	if (err == 0 && options->underlay_qpn != 0)
		err = netdev_choose_by_qpn(&nic->caps.identity, options->underlay_qpn);
	return err != 0 ? err : netdev_open(nic);
}

static int kernel_prepare(struct nic *nic)
{
	struct ibv_device_attr device;
	int err = ibv_query_device(nic->verbs.context, &device);

	if (err != 0)
		return error_from_system(err, "read the firmware's version");
	rte_strlcpy(nic->caps.firmware, device.fw_ver, sizeof(nic->caps.firmware));
	return 0;
}

static void kernel_close(struct nic *nic)
{
	struct kernel_port *port = nic->port;

	if (port == NULL)
		return;
	nic_queue_destroy(&port->loopback);
	if (port->socket >= 0)
		close(port->socket);
}

static int enable_loopback(struct nic *nic)
{
	static const struct transport_domain domain = {.loopback = LOOPBACK_UNICAST |
								   LOOPBACK_MULTICAST};
	const struct nic_queue_attr attr = {&domain, .log_size = 3, .log_stride = WQE_DS_SHIFT,
					    .log_cq_size = 3, .ops = &verbs_queue_ops};
	struct nic_queue *queue = &((struct kernel_port *)nic->port)->loopback;
	const int err = queue->nic == NULL ? nic_queue_create(nic, &attr, queue) : 0;

	if (err != 0) {
		nic_queue_destroy(queue);
		*queue = (struct nic_queue){0};
	}
	return err;
}

/* The kernel gives up on a dead firmware by itself. */
static bool kernel_run(struct nic *nic __rte_unused, bool slow __rte_unused, void *(*job)(void *),
		       void *arg)
{
	job(arg);
	return true;
}

static bool is_about_port(enum ibv_event_type type)
{
	return type == IBV_EVENT_PORT_ACTIVE || type == IBV_EVENT_PORT_ERR ||
	       type == IBV_EVENT_LID_CHANGE || type == IBV_EVENT_PKEY_CHANGE ||
	       type == IBV_EVENT_SM_CHANGE || type == IBV_EVENT_CLIENT_REREGISTER ||
	       type == IBV_EVENT_GID_CHANGE;
}

static enum nic_event kernel_poll(struct nic *nic)
{
	enum nic_event worst = nic->failed ? NIC_EVENT_FAILED : NIC_EVENT_NONE;
	struct ibv_device_attr device;
	struct ibv_async_event event;

	while (worst != NIC_EVENT_FAILED && ibv_get_async_event(nic->verbs.context, &event) == 0) {
		if (event.event_type == IBV_EVENT_DEVICE_FATAL)
			worst = NIC_EVENT_FAILED;
		else if (is_about_port(event.event_type))
			worst = NIC_EVENT_LINK;
		ibv_ack_async_event(&event);
	}
	/* Once the kernel has let go of the function, every call gives EIO. */
	return worst == NIC_EVENT_FAILED && ibv_query_device(nic->verbs.context, &device) == EIO
		       ? NIC_EVENT_REMOVED
		       : worst;
}

static int kernel_read_clock(struct nic *nic, uint64_t *ticks)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int err = ibv_query_rt_values_ex(nic->verbs.context, &values);

	*ticks = values.raw_clock.tv_nsec; /* libmlx5 puts all the ticks there */
	return err != 0 ? error_from_system(err, "read the clock") : 0;
}

static int open_interrupt(struct nic *nic, struct nic_queue *queue)
{
	struct mlx5dv_devx_event_channel *channel = mlx5dv_devx_create_event_channel(
		nic->verbs.context, MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);

	queue->interrupt = channel;
	if (channel == NULL || fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0)
		return error_from_system(errno, "open an event channel");
	queue->interrupt_fd = channel->fd;
	return 0;
}

static int bind_interrupt(struct nic *nic __rte_unused, struct nic_queue *queue)
{
	uint16_t completion = 0;
	int err = mlx5dv_devx_subscribe_devx_event(queue->interrupt, queue->cq_object.handle,
						   sizeof(completion), &completion, 0);

	return err != 0 ? error_from_system(abs(err), "subscribe to a CQ's events") : 0;
}

static unsigned int take_interrupts(struct nic *nic __rte_unused, struct nic_queue *queue)
{
	struct mlx5dv_devx_async_event_hdr event;
	unsigned int count = 0;

	while (mlx5dv_devx_get_event(queue->interrupt, &event, sizeof(event)) > 0)
		count++;
	return count;
}

static void close_interrupt(struct nic *nic __rte_unused, struct nic_queue *queue)
{
	mlx5dv_devx_destroy_event_channel(queue->interrupt);
}

const struct backend_ops kernel_ops = {
	.open = kernel_open,
	.prepare = kernel_prepare,
	.close = kernel_close,
	.run = kernel_run,
	.poll = kernel_poll,
	.query = netdev_query,
	.query_counters = ethtool_query_counters,
	.read_clock = kernel_read_clock,
	.set_mtu = netdev_set_mtu,
	.set_link = netdev_set_link,
	.set_addresses = netdev_set_addresses,
	.enable_loopback = enable_loopback,
	.query_modes = ethtool_query_modes,
	.set_modes = ethtool_set_modes,
	.query_pause = ethtool_query_pause,
	.set_pause = ethtool_set_pause,
	.query_module = ethtool_query_module,
	.read_module = ethtool_read_module,
	.add_rule = kernel_add_rule,
	.open_interrupt = open_interrupt,
	.bind_interrupt = bind_interrupt,
	.take_interrupts = take_interrupts,
	.close_interrupt = close_interrupt,
};
