/* SPDX-License-Identifier: BSD-3-Clause */
/* The underlay with the kernel backend. It is the netdev's QP, which qpmd never changes. */
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rte_string_fns.h>

#include "backend/command.h"
#include "common/sysfs.h"
#include "ipoib/backend/underlay.h"
#include "prm/steering.h"

#define NETDEV "class/net/%s"

static int query(struct underlay *underlay, struct ib_port *port)
{
	struct nic *nic = underlay->nic;
	static const uint8_t lanes[] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
	struct ibv_port_attr attr;
	union ibv_gid gid;
	int err = ibv_query_port(nic->verbs.context, 1, &attr);

	if (err == 0 && ibv_query_gid(nic->verbs.context, 1, 0, &gid) != 0)
		err = errno;
	if (err != 0)
		return error_from_system(err, "read the port's settings");
	*port = (struct ib_port){
		.active = attr.state == IBV_PORT_ACTIVE && netdev_is_up(nic),
		.grh_required = attr.flags & IBV_QPF_GRH_REQUIRED,
		.lid = attr.lid,
		.sm_lid = attr.sm_lid,
		.sm_sl = attr.sm_sl,
		.speed_mbps = ib_port_speed(
			attr.active_width < RTE_DIM(lanes) ? lanes[attr.active_width] : 0,
			attr.active_speed),
	};
	memcpy(&port->gid, &gid, sizeof(gid));
	return 0;
}

static int query_pkey(struct underlay *underlay, uint16_t index, uint16_t *pkey)
{
	rte_be16_t raw;

	if (ibv_query_pkey(underlay->nic->verbs.context, 1, index, &raw) != 0)
		return error_from_system(errno, "read a P_Key");
	*pkey = rte_be_to_cpu_16(raw);
	return 0;
}

/* The netdev that owns the QP: a bond's active member, or else the port's netdev itself. */
static int find_owner(struct underlay *underlay, char owner[IF_NAMESIZE])
{
	const char *netdev = underlay->nic->caps.identity.netdev;

	if (!netdev_is_bond(netdev))
		rte_strlcpy(owner, netdev, IF_NAMESIZE);
	else
		sysfs_text(owner, IF_NAMESIZE, NETDEV "/bonding/active_slave", netdev);
	if (owner[0] == '\0')
		return FAIL(ENETDOWN, "the bond %s has no active member: check its members' links",
			    netdev);
	underlay->owner_index = if_nametoindex(owner);
	return 0;
}

/*
 * Whether the netdev has left this network namespace, or now stands for another QP or port.
 *
 * A bond takes the address of its active member. The subnet prefix is left out of the comparison,
 * since the subnet manager may change it. A failure to look, such as EMFILE, proves nothing.
 */
static bool netdev_is_lost(const struct underlay *underlay)
{
	const struct ipoib_address *opened = &underlay->address;
	const struct nic *nic = underlay->nic;
	struct ipoib_address now;
	char name[IF_NAMESIZE];

	if ((underlay->owner_index != nic->caps.ifindex &&
	     if_indextoname(underlay->owner_index, name) == NULL) ||
	    if_indextoname(nic->caps.ifindex, name) == NULL)
		return errno == ENXIO;
	return netdev_read_address(name, "address", &now) &&
	       (ipoib_address_qpn(&now) != ipoib_address_qpn(opened) ||
		memcmp(now.guid, opened->guid, sizeof(now.guid)) != 0);
}

/* An enhanced netdev names its driver "mlx5_core[ib_ipoib]". */
static bool netdev_is_plain_ipoib(const struct nic *nic, const char *netdev)
{
	const struct kernel_port *port = nic->port;
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct ifreq data = {.ifr_data = (void *)&info};

	rte_strlcpy(data.ifr_name, netdev, sizeof(data.ifr_name));
	return ioctl(port->socket, SIOCETHTOOL, &data) == 0 && strcmp(info.driver, "ib_ipoib") == 0;
}

static enum nic_event poll_netdev(struct underlay *underlay, enum nic_event event)
{
	if (event >= NIC_EVENT_FAILED)
		return event;
	if (netdev_is_lost(underlay))
		return NIC_EVENT_NETDEV_LOST;
	/* An IPoIB netdev goes down and up with no event from its port. */
	if (underlay->netdev_up != netdev_is_up(underlay->nic)) {
		underlay->netdev_up = !underlay->netdev_up;
		event = NIC_EVENT_LINK;
	}
	if (event == NIC_EVENT_LINK)
		__atomic_add_fetch(&underlay->port_events, 1, __ATOMIC_RELAXED);
	return event;
}

/* Only an enhanced netdev ties its QP to the flow tables, and it is never in connected mode. */
static int check_steerable(const struct underlay *underlay, const char *netdev)
{
	const struct nic *nic = underlay->nic;

	if (netdev_is_plain_ipoib(nic, netdev))
		return FAIL(
			ENOTSUP,
			"%s is plain IPoIB%s, not enhanced: %s, or take a link address of your "
			"own with ipoib_mode=ud",
			netdev, underlay->connected ? " in connected mode" : "",
			nic->limits.ipoib_enhanced_offloads
				? "load ib_ipoib with ipoib_enhanced=1 (MLNX_OFED), use a "
				  "kernel with CONFIG_MLX5_CORE_IPOIB"
				: "update the firmware and load ib_ipoib with ipoib_enhanced=1");
	if (!nic->limits.ipoib_enhanced_offloads ||
	    (nic_has(nic, QPMD_CAP_DEVX) && !nic->limits.match_bth_dst_qp))
		return FAIL(
			ENOTSUP,
			"%s has no enhanced IPoIB to steer from: update the firmware, or take a "
			"link address of your own with ipoib_mode=ud",
			netdev);
	return 0;
}

static int prepare(struct underlay *underlay, const struct qpmd_options *options __rte_unused)
{
	struct nic *nic = underlay->nic;
	const char *netdev = nic->caps.identity.netdev;
	struct ib_port port;
	struct ipoib_address broadcast;
	char owner[IF_NAMESIZE], mode[16];
	int err = find_owner(underlay, owner);

	sysfs_text(mode, sizeof(mode), NETDEV "/mode", owner);
	underlay->connected = strcmp(mode, "connected") == 0;
	if (err == 0 && underlay->mode != QPMD_IPOIB_UD)
		err = check_steerable(underlay, owner);
	if (err == 0 && !netdev_is_up(nic))
		return FAIL(ENETDOWN,
			    "%s is down, so its QP is not in RTR or RTS: run `ip link set %s up`",
			    netdev, netdev);
	if (err == 0)
		err = query(underlay, &port);
	/* A child that `ip link` made has no file "pkey", but its broadcast GID holds the P_Key. */
	netdev_read_address(netdev, "broadcast", &broadcast);
	if (err == 0)
		err = port.active ? underlay_find_partition(underlay,
							    broadcast.subnet_prefix[4] << 8 |
								    broadcast.subnet_prefix[5])
				  : underlay_not_active(underlay);
	if (err != 0)
		return err;
	underlay->netdev_up = true;
	nic->caps.max_mtu = sysfs_number(0, NETDEV "/mtu", netdev);
	netdev_read_address(netdev, "address", &underlay->address);
	underlay->qpn = ipoib_address_qpn(&underlay->address);
	underlay->broadcast.bytes[1] = broadcast.subnet_prefix[1]; /* its scope */
	return 0;
}

/* libmlx5 asks for DevX in every context that it opens, so this one is opened for it. */
static struct ibv_context *open_without_devx(const struct ibv_device *device)
{
	struct {
		struct ib_uverbs_get_context_resp core;
		struct mlx5_ib_alloc_ucontext_resp driver;
	} answer;
	const struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t answer;
		struct mlx5_ib_alloc_ucontext_req_v2 driver;
	} request = {
		{IB_USER_VERBS_CMD_GET_CONTEXT, sizeof(request) / 4, sizeof(answer) / 4},
		(uintptr_t)&answer,
		{.total_num_bfregs = 16,
		 .num_low_latency_bfregs = 4,
		 .max_cqe_version = 1,
		 .lib_caps = MLX5_LIB_CAP_4K_UAR | MLX5_LIB_CAP_DYN_UAR},
	};
	struct ibv_context *context = NULL;
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->dev_name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd >= 0 && write(fd, &request, sizeof(request)) == sizeof(request)) {
		close(answer.core.async_fd); /* the import opens another */
		context = ibv_import_device(fd);
	}
	if (fd >= 0 && context == NULL)
		close(fd);
	return context;
}

static void close_tx_verbs(struct underlay *underlay)
{
	struct nic_context *verbs = &underlay->tx_verbs;
	struct nic *nic = underlay->nic;

	/* Unless it has a context of its own, it has only borrowed these two. */
	if (verbs->context == nic->verbs.context) {
		verbs->context = NULL;
		verbs->pd = NULL;
	}
	command_free_pd(nic, verbs);
	command_close_context(nic, verbs);
	*verbs = (struct nic_context){0};
	nic->tx_verbs = NULL;
}

/* Send queues have a parent domain of their own, so that they share one doorbell. */
static int open_tx_verbs(struct underlay *underlay)
{
	struct nic_context *verbs = &underlay->tx_verbs;
	struct nic *nic = underlay->nic;

	nic->tx_verbs = verbs;
	if (underlay->mode != QPMD_IPOIB_OVERLAY_UID0) {
		*verbs = (struct nic_context){nic->verbs.context, nic->verbs.pd};
		return 0;
	}
	verbs->context = open_without_devx(nic->verbs.context->device);
	/* This needs no capability, so EPERM does not mean that one is missing. */
	if (verbs->context == NULL)
		return FAIL(errno,
			    "the kernel refuses a verbs context without DevX (%s): use another "
			    "ipoib_mode",
			    strerror(errno));
	return command_alloc_pd(nic, verbs);
}

static void close_underlay(struct underlay *underlay)
{
	for (size_t i = 0; i < RTE_DIM(underlay->nd_rules); i++)
		nic_remove_rule(underlay->nic, &underlay->nd_rules[i]);
	close_tx_verbs(underlay);
}

/* ASSUMED: the firmware accepts one of these modes. To confirm, see which one qpmd-info reports. */
static int try_mode(struct underlay *underlay, enum qpmd_ipoib_mode mode)
{
	struct nic_queue_attr smallest = {&underlay->nic->domain, .send = true, .log_size = 3,
					  .log_stride = MLX5_SEND_WQE_SHIFT, .log_cq_size = 3};
	struct nic_queue queue;
	int err;

	underlay->mode = mode;
	err = open_tx_verbs(underlay);
	if (err == 0) {
		underlay_queue_attr(underlay, &smallest);
		err = nic_queue_create(underlay->nic, &smallest, &queue);
		nic_queue_destroy(&queue);
	}
	if (err != 0)
		close_tx_verbs(underlay);
	return err;
}

static int start(struct underlay *underlay)
{
	const enum qpmd_ipoib_mode asked = underlay->mode;
	enum qpmd_ipoib_mode mode = asked != QPMD_IPOIB_AUTO ? asked : QPMD_IPOIB_OVERLAY;
	int err;

	while ((err = try_mode(underlay, mode)) != 0 && asked == QPMD_IPOIB_AUTO &&
	       mode < QPMD_IPOIB_SPLIT)
		mode++;
	if (err != 0 && mode < QPMD_IPOIB_SPLIT && err != -EPERM && err != -ENOMEM)
		return FAIL(ENOTSUP,
			    "the firmware refuses an overlay QP on %s in mode %s: leave ipoib_mode "
			    "out, or use ipoib_mode=split",
			    underlay->nic->caps.identity.netdev, qpmd_ipoib_mode_name(mode));
	if (mode >= QPMD_IPOIB_SPLIT)
		underlay->nic->caps.flags &=
			~(QPMD_CAP_TSO | (mode == QPMD_IPOIB_UD ? QPMD_CAP_CHECKSUM : 0));
	return err;
}

/* The kernel attaches the underlay when a socket joins. mlx5 makes no use of the LID. */
static int attach(struct underlay *underlay __rte_unused, const struct qpmd_gid *group,
		  struct mcast_attachment *attachment)
{
	union ibv_gid gid;
	int err;

	memcpy(&gid, group, sizeof(gid));
	err = attachment->qp != NULL ? ibv_attach_mcast(attachment->qp, &gid, FIRST_MULTICAST_LID)
				     : 0;
	return err != 0 ? error_from_system(err, "attach a QP to a group") : 0;
}

static void detach(struct underlay *underlay __rte_unused, const struct qpmd_gid *group,
		   struct mcast_attachment *attachment)
{
	union ibv_gid gid;

	memcpy(&gid, group, sizeof(gid));
	if (attachment->qp != NULL)
		ibv_detach_mcast(attachment->qp, &gid, FIRST_MULTICAST_LID);
}

const struct underlay_ops kernel_underlay_ops = {
	.prepare = prepare,
	.start = start,
	.close = close_underlay,
	.poll = poll_netdev,
	.query = query,
	.query_pkey = query_pkey,
	.attach = attach,
	.detach = detach,
	.add_rule = kernel_underlay_add_rule,
};
