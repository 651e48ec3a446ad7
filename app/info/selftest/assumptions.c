/* SPDX-License-Identifier: BSD-3-Clause */
/* One entry for each thing that the library takes for granted; doc/hardware.md lists them too. */
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_vxlan.h>

#include "checks.h"

enum {
	NETLINK_BUFFER = 32768,
	MANY_RULES = 256
};

static void check_outer_headers(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_receiver(loop, (struct qpmd_rxq_attr){0});
	const struct rte_vxlan_hdr vxlan = {.vx_flags = RTE_BE32(1 << 27),
					    .vx_vni = RTE_BE32(1 << 8)};
	const struct frame inner = frame_make(loop, (struct shape){.v6 = true, .tcp = true});
	struct frame outer = frame_make(loop, (struct shape){0});

	outer = frame_make(loop, (struct shape){.size = outer.payload + sizeof(vxlan) + inner.size,
						.dst_port = RTE_VXLAN_DEFAULT_PORT});
	memcpy(mempcpy(outer.bytes + outer.payload, &vxlan, sizeof(vxlan)), inner.bytes,
	       inner.size);
	frame_seal(&outer);
	expect_type(loop, round_trip(loop, new_txq(loop, (struct qpmd_txq_attr){0}), rxq, &outer),
		    false, RTE_PTYPE_L4_UDP, "VXLAN over IPv4");
}

/* An RSS context with one queue, and a frame for it. */
struct hashing {
	struct qpmd_txq *txq;
	struct qpmd_rxq *rxq;
	struct qpmd_rss_attr attr;
	struct qpmd_rss *rss;
	struct frame frame;
};

static void start_hashing(struct loop *loop, struct hashing *hashing)
{
	*hashing = (struct hashing){.frame = frame_make(loop, (struct shape){0})};
	hashing->txq = new_txq(loop, (struct qpmd_txq_attr){0});
	hashing->rxq = new_rxq(loop, (struct qpmd_rxq_attr){0});
	qpmd_init_rss_attr(&hashing->attr, &hashing->rxq, 1);
	hashing->rss = new_rss(loop, &hashing->attr);
	take_all(loop, (struct qpmd_target){.rss = hashing->rss});
}

static uint32_t received_hash(struct loop *loop, const struct hashing *hashing)
{
	return round_trip(loop, hashing->txq, hashing->rxq, &hashing->frame)->hash.rss;
}

static void check_table_levels(struct loop *loop)
{
	struct hashing hashing;

	start_hashing(loop, &hashing);
	received_hash(loop, &hashing);
}

static void check_new_key(struct loop *loop)
{
	struct hashing hashing;
	uint32_t before;

	start_hashing(loop, &hashing);
	before = received_hash(loop, &hashing);
	for (size_t i = 0; i < sizeof(hashing.attr.key); i++)
		hashing.attr.key[i] += i;
	must(loop, qpmd_modify_rss(hashing.rss, &hashing.attr));
	EXPECT(loop, received_hash(loop, &hashing) != before,
	       "the hash is still that of the old key");
}

static int note_max_mtu(const struct nlattr *attribute, void *mtu)
{
	if (mnl_attr_get_type(attribute) == IFLA_MAX_MTU)
		*(uint32_t *)mtu = mnl_attr_get_u32(attribute);
	return MNL_CB_OK;
}

static int read_link(const struct nlmsghdr *message, void *mtu)
{
	return mnl_attr_parse(message, sizeof(struct ifinfomsg), note_max_mtu, mtu);
}

/* 0 if the kernel does not say. */
static uint32_t kernels_max_mtu(uint32_t ifindex)
{
	uint8_t buffer[NETLINK_BUFFER] __rte_aligned(MNL_ALIGNTO);
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(request, sizeof(*link));
	struct mnl_socket *socket = mnl_socket_open(NETLINK_ROUTE);
	uint32_t mtu = 0;
	ssize_t size;

	if (socket == NULL)
		return 0;
	request->nlmsg_type = RTM_GETLINK;
	request->nlmsg_flags = NLM_F_REQUEST;
	link->ifi_index = ifindex;
	size = mnl_socket_sendto(socket, request, request->nlmsg_len);
	if (size > 0)
		size = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
	if (size > 0)
		mnl_cb_run(buffer, size, 0, 0, read_link, &mtu);
	mnl_socket_close(socket);
	return mtu;
}

static void check_max_mtu(struct loop *loop)
{
	const struct qpmd_caps *caps = qpmd_query_device(loop->at.device);
	const uint32_t mtu = kernels_max_mtu(caps->ifindex);

	if (mtu == 0)
		conclude(loop, UNSETTLED,
			 "netlink does not say: look for maxmtu %u in `ip -d link`", caps->max_mtu);
	EXPECT(loop, mtu >= caps->max_mtu, "qpmd offers an MTU of %u, and the kernel only %u",
	       caps->max_mtu, mtu);
}

static struct qpmd_rxq *new_listener(struct loop *loop)
{
	struct qpmd_rxq *rxq = new_rxq(loop, (struct qpmd_rxq_attr){0});

	new_flow(loop, match_of(loop, (struct shape){.to_group = true}, OWN_PRIORITY),
		 (struct qpmd_target){.queue = rxq});
	return rxq;
}

/* To the kernel and the NIC, a second context is a second program. */
static void check_shared_group(struct loop *loop)
{
	const struct frame frame = frame_make(loop, (struct shape){.to_group = true});
	struct qpmd_rxq *first, *second;

	need_groups(loop);
	first = new_listener(loop);
	must(loop, loop_open(loop, loop->name, NULL));
	second = new_listener(loop);
	round_trip(loop, new_txq(loop, (struct qpmd_txq_attr){0}), first, &frame);
	expect_frame(loop, second, &frame);
}

static struct qpmd_ipoib_info ipoib_info(struct loop *loop, struct qpmd_device *device)
{
	struct qpmd_ipoib_info info = {0};

	must(loop, qpmd_query_ipoib(device, &info));
	return info;
}

/* Opens the first of the function's other netdevs that is up. */
static void open_other_partition(struct loop *loop)
{
	struct if_nameindex *netdevs = if_nameindex();
	struct qpmd_identity others[8] = {0};
	size_t count = 0;

	for (size_t i = 0; netdevs != NULL && netdevs[i].if_name != NULL && count < RTE_DIM(others);
	     i++)
		count += qpmd_find_device(netdevs[i].if_name, &others[count]) == 0 &&
			 strcmp(others[count].pci, loop->identity.pci) == 0 &&
			 strcmp(others[count].netdev, loop->identity.netdev) != 0;
	if (netdevs != NULL)
		if_freenameindex(netdevs);
	if (count == 0)
		conclude(loop, UNSETTLED,
			 "it takes a second partition: run `ip link add link NETDEV name CHILD up "
			 "type ipoib pkey PKEY`, and this again");
	for (size_t i = 0; i < count; i++)
		if (loop_open(loop, others[i].netdev, NULL) == 0)
			return;
	conclude(loop, UNSETTLED, "no other partition opens: %s", qpmd_last_error());
}

static void check_every_partition(struct loop *loop)
{
	struct qpmd_device *device = loop->at.device;
	const struct frame frame = frame_make(loop, (struct shape){.to_group = true});
	const struct qpmd_ipoib_info before = ipoib_info(loop, device);
	struct qpmd_rxq *rxq;

	need_groups(loop);
	rxq = new_listener(loop);
	open_other_partition(loop);
	if (ipoib_info(loop, loop->at.device).pkey == before.pkey)
		conclude(loop, UNSETTLED,
			 "the other netdev has the same P_Key: set it down, and add one with "
			 "another");
	send_frame(loop, new_txq(loop, (struct qpmd_txq_attr){0}), &frame);
	for (unsigned int naps = 0; ipoib_info(loop, device).drops.looped == before.drops.looped;) {
		EXPECT(loop, !poll_frame(loop, rxq), "another partition's packet was delivered");
		EXPECT(loop, nap(loop, &naps), "another partition's packet did not meet the rule");
	}
}

static void try_without_devx(struct loop *loop)
{
	must(loop, loop_open(loop, loop->name, &(struct qpmd_options){.no_devx = true}));
	check_loopback(loop);
}

/* With a mode named, qpmd_open() does not fall back to plain verbs. */
static void try_with_devx(struct loop *loop)
{
	const enum qpmd_ipoib_mode mode = ipoib_info(loop, loop->at.device).mode;

	must(loop, loop_open(loop, loop->name, &(struct qpmd_options){.ipoib_mode = mode}));
	if (!loop_has(loop, QPMD_CAP_DEVX))
		conclude(loop, ABSENT, "%s", "");
	check_loopback(loop);
}

/* The loss of a packet is this assumption's fault only if plain verbs do get one. */
static void check_devx_steering(struct loop *loop)
{
	const enum verdict verdict = loop_try(loop, try_with_devx, false);

	if (verdict == PASSED || verdict == ABSENT)
		conclude(loop, verdict, "%s", "");
	EXPECT(loop, loop_try(loop, try_without_devx, false) != PASSED,
	       "packets arrive only without DevX: leave ipoib_mode out, or use devx=0");
	conclude(loop, NOT_RUN, "none arrives without DevX either");
}

static void try_mode(struct loop *loop)
{
	if (loop_open(loop, loop->name,
		      &(struct qpmd_options){.no_devx = !loop_has(loop, QPMD_CAP_DEVX),
					     .ipoib_mode = loop->mode}) != 0)
		conclude(loop, ABSENT, "%s", qpmd_last_error());
	check_loopback(loop);
}

static void check_ipoib_modes(struct loop *loop)
{
	static const char *const outcomes[VERDICTS] = {
		[PASSED] = "works", [FAILED] = "opens, but ", [ABSENT] = "does not open: "};
	const enum qpmd_ipoib_mode chosen = ipoib_info(loop, loop->at.device).mode;
	enum verdict verdict = FAILED;
	char list[DETAIL_SIZE] = "";

	for (loop->mode = QPMD_IPOIB_OVERLAY; loop->mode <= QPMD_IPOIB_UD; loop->mode++) {
		const enum verdict outcome = loop_try(loop, try_mode, false);
		const size_t used = strlen(list);

		if (loop->mode == chosen && outcome == PASSED)
			verdict = PASSED;
		snprintf(list + used, sizeof(list) - used, "\n%s %s%s",
			 qpmd_ipoib_mode_name(loop->mode), outcomes[outcome], loop->detail);
	}
	conclude(loop, verdict, "qpmd chooses %s%s%s", qpmd_ipoib_mode_name(chosen),
		 chosen == QPMD_IPOIB_SPLIT ? "\n" QPMD_IPOIB_SPLIT_WARNING : "", list);
}

/*
 * The clock is read from the segment, and a frame's time is not, so they agree only if it is found.
 */
static void check_bar(struct loop *loop)
{
	EXPECT(loop, strtoul(qpmd_query_device(loop->at.device)->firmware, NULL, 10) != 0,
	       "the firmware's version reads as 0");
	if (!loop_has(loop, QPMD_CAP_TIMESTAMP))
		conclude(loop, UNSETTLED,
			 "compare the firmware's version with that of `ibv_devinfo`");
	check_timestamps(loop);
}

static void check_no_qp0(struct loop *loop)
{
	if (loop->at.device != NULL)
		return;
	if (strcmp(loop->identity.driver, "vfio-pci") != 0 || loop->open_error != -ENETDOWN)
		conclude(loop, NOT_RUN, "%s", "");
	conclude(loop, FAILED,
		 "the port did not become active; this is the cause if it does so under mlx5_core");
}

static void check_umem_key(struct loop *loop)
{
	static uint8_t area[(1 << 20) + 1];

	send_from_own_memory(loop, area + 1, sizeof(area) - 1);
}

/* The driver gives up on a late answer, so a call fails if one comes. */
static void check_command_time(struct loop *loop)
{
	struct qpmd_flow *flows[MANY_RULES];
	uint64_t slowest = 0;

	for (unsigned int i = 0; i < 2 * MANY_RULES; i++) {
		const struct qpmd_match match =
			match_of(loop, (struct shape){.dst_port = i + 1}, 0);
		const uint64_t start = rte_get_timer_cycles();

		must(loop, i < MANY_RULES ? qpmd_create_flow(loop->at.device, &match,
							     &(struct qpmd_target){.drop = true},
							     &flows[i])
					  : qpmd_destroy_flow(flows[i - MANY_RULES]));
		slowest = RTE_MAX(slowest, rte_get_timer_cycles() - start);
	}
	must(loop, qpmd_query_port(loop->at.device, &(struct qpmd_port){0}));
	conclude(loop, PASSED, "the slowest of %d rules took %.1f ms", MANY_RULES,
		 (double)slowest * MS_PER_S / rte_get_timer_hz());
}

const struct check assumptions[] = {
	{"outer-headers", "A completion describes a tunnel's outer headers", check_outer_headers,
	 QPMD_CAP_CHECKSUM, .source = "lib/datapath/rx/offloads.c"},
	{"table-levels", "Flow tables at levels from 63 up steer frames", check_table_levels,
	 QPMD_CAP_DEVX, .source = "lib/backend/devx/table.h"},
	{"new-key", "A TIR whose hash is not symmetric takes a new key", check_new_key,
	 QPMD_CAP_DEVX, .source = "lib/backend/devx/rss.c"},
	{"max-mtu", "The port takes frames of 10,000 bytes", check_max_mtu,
	 .excludes = QPMD_CAP_VFIO | QPMD_CAP_INFINIBAND, NEEDS_DEVICE,
	 "lib/backend/kernel/netdev.c"},
	{"shared-group", "Two programs that take one group both get it", check_shared_group,
	 QPMD_CAP_DEVX, QPMD_CAP_VFIO, .source = "lib/backend/kernel/devx_rules.c"},
	{"every-partition", "A rule for a group matches it in every partition",
	 check_every_partition, QPMD_CAP_INFINIBAND | QPMD_CAP_DEVX, QPMD_CAP_VFIO,
	 .source = "lib/ipoib/backend/kernel_rules.c"},
	{"devx-steering", "A DevX queue can take packets from the netdev's QP", check_devx_steering,
	 QPMD_CAP_INFINIBAND, QPMD_CAP_VFIO, NEEDS_DEVICE, "lib/ipoib/backend/kernel_rules.c"},
	{"ipoib-modes", "The first IPoIB mode that the firmware accepts works", check_ipoib_modes,
	 QPMD_CAP_INFINIBAND, QPMD_CAP_VFIO, NEEDS_DEVICE, "lib/ipoib/backend/kernel.c"},
	{"first-error", "A datagram may ask to be completed only on the first error", check_bursts,
	 QPMD_CAP_INFINIBAND, .source = "lib/ipoib/datapath/tx.h"},
	{"gsi-qps", "QP 1 works in a umem, with no XRC domain, SRQ or counter", check_subnet,
	 QPMD_CAP_VFIO | QPMD_CAP_INFINIBAND, 0, NEEDS_DEVICE, "lib/ipoib/backend/devx_qp.c"},
	{"bar-layout", "The doorbell page leads back to the initialisation segment", check_bar,
	 QPMD_CAP_VFIO, .source = "lib/backend/vfio/vfio.c"},
	{"umem-key", "A memory key reaches the end of an unaligned area of many pages",
	 check_umem_key, QPMD_CAP_VFIO, .source = "lib/backend/mr.c"},
	{"no-qp0", "The firmware answers the subnet manager with no QP 0", check_no_qp0,
	 QPMD_CAP_VFIO | QPMD_CAP_INFINIBAND, 0, NEEDS_NOTHING, "lib/ipoib/backend/vfio.c"},
	/* Last, since a firmware that fails it is given up. */
	{"command-time", "The firmware answers each command within 4 s", check_command_time,
	 QPMD_CAP_VFIO, 0, NEEDS_DEVICE, "lib/backend/vfio/vfio.c"},
	{0},
};
