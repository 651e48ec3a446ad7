/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds out how the firmware steers from the netdev's QP, where no capability tells. It may accept
 * a queue and a rule and still do something else, so the port sends itself a packet.
 */
#include <rte_cycles.h>

#include "ipoib/ipoib.h"

enum {
	LOG_RING_SIZE = 3,
	EXPERIMENTAL_PROTOCOL = 253, /* RFC 3692 */
	SLEEP_US = 500,
	SLEEPS_TO_SEND = 400,
	SLEEPS_TO_ARRIVE = 40 /* counted from the send's completion */
};

struct receiver_attr {
	bool devx;
	unsigned int priority;
	uint32_t other_underlay; /* a QP number to use in place of the netdev's; or 0 */
};

struct receiver {
	struct nic_queue queue;
	struct registered_buffer buffer;
	struct nic_entry rule;
	struct qpmd_match match;
};

/* The rule names the sender's QP number as the source address, so it takes no other packet. */
static int open_receiver(struct receiver *receiver, struct underlay *underlay,
			 struct receiver_attr attr, uint32_t sender)
{
	struct nic *nic = underlay->nic;
	struct nic_queue_attr queue_attr = {&nic->domain, .log_size = LOG_RING_SIZE,
					    .log_stride = WQE_DS_SHIFT,
					    .log_cq_size = LOG_RING_SIZE};
	struct nic_queue *queue = &receiver->queue;
	struct nic_rule rule = {&receiver->match, .first = true};
	int err;

	receiver->match = (struct qpmd_match){.value = {.src_ip.v4 = rte_cpu_to_be_32(sender),
							.ip_version = 4,
							.protocol = EXPERIMENTAL_PROTOCOL,
							.tos = attr.devx << 2},
					      .mask = {.src_ip.v4 = UINT32_MAX,
						       .ip_version = UINT8_MAX,
						       .protocol = UINT8_MAX,
						       .tos = UINT8_MAX},
					      .priority = attr.priority};
	underlay_queue_attr(underlay, &queue_attr);
	if (attr.other_underlay != 0)
		queue_attr.ud.source_qpn = attr.other_underlay;
	if (!attr.devx) {
		queue_attr.ops = &verbs_queue_ops;
		queue_attr.verbs = nic->tx_verbs;
	}
	err = nic_queue_create(nic, &queue_attr, queue);
	if (err == 0)
		err = registered_buffer_open(&receiver->buffer, queue, CONTROL_SQ_BUFFER_SIZE);
	if (err != 0)
		return err;
	queue->rings.cq[0].op_own = OP_OWN_INVALID | MLX5_CQE_OWNER_MASK;
	*(struct mlx5_wqe_data_seg *)queue->rings.wq = (struct mlx5_wqe_data_seg){
		RTE_BE32(CONTROL_SQ_BUFFER_SIZE), rte_cpu_to_be_32(receiver->buffer.mr->lkey),
		rte_cpu_to_be_64((uintptr_t)receiver->buffer.bytes)};
	err = nic_queue_start(queue);
	if (err != 0)
		return err;
	rte_io_wmb();
	queue->rings.wq_dbrec[MLX5_RCV_DBR] = RTE_BE32(1);
	err = nic_queue_destination(queue, false, &rule.to);
	return err != 0 ? err : underlay->ops->add_rule(underlay, &rule, &receiver->rule);
}

/* Accepts one that is half open, or all zero. */
static void close_receiver(struct receiver *receiver, struct nic *nic)
{
	nic_remove_rule(nic, &receiver->rule);
	if (nic_queue_destroy(&receiver->queue))
		registered_buffer_close(&receiver->buffer);
	*receiver = (struct receiver){0};
}

static bool has_received(const struct receiver *receiver)
{
	return receiver->rule.flow != NULL &&
	       cqe_is_new(cqe_op_own(&receiver->queue.rings.cq[0], 0, LOG_RING_SIZE));
}

/* A plain UD QP works in every mode, and no TIR blocks its packets as loopback. */
static int open_sender(struct ipoib *ipoib, struct control_sq *control_sq)
{
	struct nic_queue_attr attr = {.send = true};

	underlay_queue_attr(&ipoib->underlay, &attr);
	attr.ud.source_qpn = 0;
	return control_sq_open(control_sq, ipoib->nic, attr, false);
}

static int send_to_self(struct ipoib *ipoib, struct control_sq *control_sq,
			const struct qpmd_fields *fields)
{
	struct address_vector to;
	struct {
		rte_be16_t type, reserved;
		struct rte_ipv4_hdr ip;
	} packet = {RTE_BE16(RTE_ETHER_TYPE_IPV4),
		    .ip = {.version_ihl = RTE_IPV4_VHL_DEF,
			   .type_of_service = fields->tos,
			   .total_length = RTE_BE16(sizeof(packet.ip)),
			   .time_to_live = 1,
			   .next_proto_id = fields->protocol,
			   .src_addr = fields->src_ip.v4}};

	packet.ip.hdr_checksum = rte_ipv4_cksum(&packet.ip);
	pthread_mutex_lock(&ipoib->lock);
	ipoib_address(ipoib->shared, link_address(ipoib->underlay.qpn, ipoib->paths.own->route),
		      &to);
	pthread_mutex_unlock(&ipoib->lock);
	return control_sq_send(control_sq, &to, &packet, sizeof(packet));
}

/* `-ETIMEDOUT` if the packet did not leave, in which case its absence says nothing. */
static int try_receiver(struct ipoib *ipoib, struct control_sq *control_sq,
			struct receiver *receiver, struct receiver_attr attr)
{
	int err = open_receiver(receiver, &ipoib->underlay, attr, control_sq->queue.rings.number);

	if (err == 0)
		err = send_to_self(ipoib, control_sq, &receiver->match.value);
	if (err != 0)
		return err;
	for (int sleeps = 0; !has_received(receiver) && !control_sq_is_idle(control_sq); sleeps++) {
		if (sleeps == SLEEPS_TO_SEND)
			return -ETIMEDOUT;
		rte_delay_us_sleep(SLEEP_US);
	}
	for (int sleeps = 0; !has_received(receiver) && sleeps < SLEEPS_TO_ARRIVE; sleeps++)
		rte_delay_us_sleep(SLEEP_US);
	return 0;
}

/*
 * DevX gets two tries, so that a passing error does not cost the port its hardware RSS. A port may
 * also not receive its own packets at all, as a limited member of its partition does not. So DevX
 * is blamed only if a later packet from the same QP reaches a verbs queue.
 */
int rx_probe_devx(struct ipoib *ipoib, bool *needs_verbs)
{
	struct receiver devx = {0}, verbs = {0};
	struct control_sq control_sq = {0};
	int err = open_sender(ipoib, &control_sq);

	if (err != 0)
		return err;
	for (int tries = 0; tries < 2 && !has_received(&devx) && err != -ETIMEDOUT; tries++) {
		close_receiver(&devx, ipoib->nic);
		err = try_receiver(ipoib, &control_sq, &devx, (struct receiver_attr){.devx = true});
	}
	if (!has_received(&devx) && err != -ETIMEDOUT && err != -ENOMEM)
		try_receiver(ipoib, &control_sq, &verbs, (struct receiver_attr){0});
	*needs_verbs = has_received(&verbs) && !has_received(&devx);
	close_receiver(&verbs, ipoib->nic);
	close_receiver(&devx, ipoib->nic);
	control_sq_close(&control_sq);
	return *needs_verbs || err == -ETIMEDOUT ? 0 : err;
}

/*
 * Linux silently leaves the underlay out of a verbs rule if the firmware cannot match the
 * destination QP, and only DevX can read that capability. So a rule for another underlay goes ahead
 * of the proper one, and must not get the packet.
 */
int rx_probe_underlay(struct ipoib *ipoib)
{
	struct receiver other = {0}, own = {0};
	struct control_sq control_sq = {0};
	int err = open_sender(ipoib, &control_sq);

	if (err != 0)
		return err;
	if (open_receiver(&other, &ipoib->underlay,
			  (struct receiver_attr){.other_underlay = control_sq.queue.rings.number},
			  control_sq.queue.rings.number) == 0)
		try_receiver(ipoib, &control_sq, &own, (struct receiver_attr){.priority = 1});
	if (has_received(&other))
		err = FAIL(ENOTSUP,
			   "the firmware cannot tell %s from the port's other interfaces, so a "
			   "claim would take their packets too: update it, or take a link address "
			   "of your own with ipoib_mode=ud",
			   ipoib->nic->caps.identity.netdev);
	close_receiver(&own, ipoib->nic);
	close_receiver(&other, ipoib->nic);
	control_sq_close(&control_sq);
	return err;
}
