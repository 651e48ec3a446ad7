/* SPDX-License-Identifier: BSD-3-Clause */
/* The InfiniBand port: what the subnet manager has made of it, and its datagrams in and out. */
#include "qp.h"
#include "receive.h"

enum {
	FULL_MEMBER = 0x8000,
	PORT_DOWN = 1,
	PORT_INIT = 2,
	PHYSICAL_POLLING = 2,
	PHYSICAL_UP = 5,
	SUBNET_TIMEOUT = 18,
	GIDS = 8,
	WHOLE_TABLE = 0xffff,
	JUNK = 0xa5,
};

#define CONTROLLED_QKEY 0x80000000U /* in a WQE, this bit asks for the QP's own Q_Key */

uint64_t ib_port_guid(unsigned index)
{
	return 0x0200000000000101 + 0x10 * index;
}

void ib_port_gid(unsigned index, uint8_t gid[GID_BYTES])
{
	store64(gid, 0xfe80ULL << 48);
	store64(gid + sizeof(uint64_t), ib_port_guid(index));
}

/* Raises an event for each thing that the subnet manager has changed. */
void ib_watch(struct nic *nic)
{
	const struct ib_port *now = nic->config.subnet;
	struct ib_port *before = &nic->port.reported;

	if (now->revision == before->revision)
		return;
	nic->epoch++;
	if (now->lid != before->lid)
		port_announce(nic, PORT_CHANGE_LID);
	if (memcmp(now->pkeys, before->pkeys, sizeof(now->pkeys)) != 0)
		port_announce(nic, PORT_CHANGE_PKEY);
	if (now->managers != before->managers)
		port_announce(nic, PORT_CHANGE_REREGISTER);
	*before = *now;
}

static bool require_infiniband(struct command *cmd)
{
	return REQUIRE_CAP(cmd, true, CAP, ib_virt);
}

#define VPORT(field, value) \
	SET(query_hca_vport_context_out, cmd->out, hca_vport_context.field, value)

void query_hca_vport_context(struct command *cmd)
{
	const struct nic *nic = cmd->nic;
	const struct ib_port *subnet = nic->config.subnet;
	uint64_t guid = ib_port_guid(nic->config.index);

	if (!require_infiniband(cmd))
		return;
	VPORT(has_smi, 1);
	VPORT(port_physical_state, port_is_up(nic) ? PHYSICAL_UP : PHYSICAL_POLLING);
	VPORT(port_state, port_is_up(nic) ? IB_PORT_ACTIVE : PORT_DOWN);
	VPORT(vport_state, port_is_up(nic) ? IB_PORT_ACTIVE : PORT_DOWN);
	if (has_quirk(nic, QUIRK_NEEDS_QP0)) {
		VPORT(port_state, PORT_INIT);
		VPORT(vport_state, PORT_INIT);
	}
	VPORT(port_guid, guid);
	VPORT(node_guid, guid - 1);
	VPORT(system_image_guid, guid - 1);
	VPORT(cap_mask1, nic->port.capability_mask);
	VPORT(cap_mask1_field_select, UINT32_MAX);
	VPORT(grh_required, subnet->is_virtual);
	VPORT(lid, subnet->lid);
	VPORT(sm_lid, subnet->sm_lid);
	VPORT(subnet_timeout, SUBNET_TIMEOUT);
	VPORT(qkey_violation_counter, nic->config.counters->rx_bad_qkey);
	VPORT(pkey_violation_counter, nic->config.counters->rx_bad_pkey);
}

void modify_hca_vport_context(struct command *cmd)
{
	const uint8_t *context = AT(modify_hca_vport_context_in, cmd->in, hca_vport_context);
	uint32_t *mask = &cmd->nic->port.capability_mask;

	if (require_infiniband(cmd))
		*mask ^= (*mask ^ GET(hca_vport_context, context, cap_mask1)) &
			 GET(hca_vport_context, context, cap_mask1_field_select);
}

void query_hca_vport_gid(struct command *cmd)
{
	unsigned index = GET(query_hca_vport_gid_in, cmd->in, gid_index);

	if (!require_infiniband(cmd) ||
	    !require(cmd, cmd->out_size >= BYTES(query_hca_vport_gid_out) + GID_BYTES,
		     VIOLATION_PARAMETER, "the output has no room for a GID"))
		return;
	SET(query_hca_vport_gid_out, cmd->out, gids_num, index == WHOLE_TABLE ? GIDS : 1);
	if (index == 0 || index == WHOLE_TABLE)
		ib_port_gid(cmd->nic->config.index, AT(query_hca_vport_gid_out, cmd->out, gid));
}

/* An Ethernet port has the default partition alone. */
void query_hca_vport_pkey(struct command *cmd)
{
	static const struct ib_port ethernet = {.pkeys = {DEFAULT_PKEY}};
	const struct ib_port *port = cmd->nic->config.subnet ? cmd->nic->config.subnet : &ethernet;
	unsigned index = GET(query_hca_vport_pkey_in, cmd->in, pkey_index);
	unsigned first = index == WHOLE_TABLE ? 0 : index,
		 end = index == WHOLE_TABLE ? PKEYS : index + 1;
	uint8_t *entry = AT(query_hca_vport_pkey_out, cmd->out, pkey);

	if (!require_at_most(cmd, "pkey_index", first, PKEYS - 1))
		return;
	for (; first < end && entry + BYTES(pkey) <= cmd->out + cmd->out_size; entry += BYTES(pkey))
		SET(pkey, entry, pkey, port->pkeys[first++]);
}

static bool same_partition(uint16_t a, uint16_t b)
{
	return a & ~FULL_MEMBER && !((a ^ b) & ~FULL_MEMBER) && (a | b) & FULL_MEMBER;
}

/* QP1 belongs to every partition of the port. */
static bool accepts_pkey(const struct nic *nic, const struct qp *qp, uint16_t pkey)
{
	const uint16_t *table = nic->config.subnet->pkeys;

	for (int i = 0; i < PKEYS && qp->service == MLX5_QPC_ST_QP1; i++)
		if (same_partition(table[i], pkey))
			return true;
	return same_partition(table[qp->pkey_index], pkey);
}

static bool is_addressed(const struct qp *qp, const struct datagram *datagram,
			 const struct sq *sender)
{
	unsigned position;

	if (qp->state != MLX5_QPC_STATE_RTR && qp->state != MLX5_QPC_STATE_RTS)
		return false;
	if (datagram->dlid < FIRST_MULTICAST_LID)
		return datagram->destination_qpn ==
		       (qp->service == MLX5_QPC_ST_QP1 ? GSI_QPN : qp_number(qp));
	return datagram->global && datagram->destination_qpn == MULTICAST_QPN &&
	       qp_is_attached(qp, datagram->dgid, &position) &&
	       !(sender == &qp->sq && qp->block_own_multicast);
}

static void note_origin(struct delivery *delivery, const struct qp *qp,
			const struct datagram *datagram)
{
	uint8_t cqe[CQE_BYTES] = {0};

	memcpy(cqe, delivery->findings, FINDINGS_BYTES);
	SET(cqe, cqe, slid, datagram->slid);
	SET(cqe, cqe, has_grh, datagram->global);
	SET(cqe, cqe, sl, datagram->sl);
	SET(cqe, cqe, source_qpn, datagram->source_qpn);
	memcpy(delivery->findings, cqe, FINDINGS_BYTES);
	delivery->pkey = datagram->pkey;
	/* Where Ethernet has the flow tag. Linux finds the child interface by it. */
	delivery->flow_tag = qp_number(qp);
}

static void plan_for_qp(struct nic *nic, struct plan *plan, struct qp *qp,
			const struct datagram *datagram, const struct sq *sender)
{
	bool ipoib = qp->offload && datagram->size >= IPOIB_HEADER_BYTES;
	struct packet packet = {.data = datagram->payload, .size = datagram->size};
	unsigned first = plan->count;

	if (has_quirk(nic, QUIRK_ONE_PARTITION) && plan->cast != UNICAST && qp->pkey_index)
		return;
	if (ipoib)
		packet_parse(&packet, FRAMING_IPOIB, datagram->payload, datagram->size);
	packet.destination_qpn = datagram->destination_qpn;
	if (qp->offload == OFFLOAD_UNDERLAY && ipoib)
		plan_steered(plan, object_lookup(nic, KIND_FLOW_TABLE, qp->root), &packet, sender);
	else if (qp->receives)
		plan_direct(plan, &qp->rq, &packet);
	for (unsigned i = first; i < plan->count; i++)
		note_origin(&plan->deliveries[i], qp, datagram);
}

/* A GRH names a port by its GID. A packet without one is for the physical port behind its LID. */
static bool reaches_port(const struct nic *nic, const struct datagram *datagram, bool own)
{
	const struct ib_port *port = nic->config.subnet;
	uint8_t gid[GID_BYTES];

	ib_port_gid(nic->config.index, gid);
	if (datagram->dlid >= FIRST_MULTICAST_LID)
		return own || memcmp(datagram->sgid, gid, GID_BYTES) != 0;
	return datagram->dlid == port->lid &&
	       (datagram->global ? !memcmp(datagram->dgid, gid, GID_BYTES) : !port->is_virtual);
}

/* Returns false if the switch would not have brought the packet to this port. */
bool plan_datagram(struct nic *nic, struct plan *plan, const uint8_t *packet, size_t size,
		   const struct sq *sender)
{
	struct datagram datagram;

	if (!datagram_parse(&datagram, packet, size) || datagram.size > IB_MTU)
		return false;
	plan->cast = datagram.dlid < FIRST_MULTICAST_LID ? UNICAST : MULTICAST;
	if (!reaches_port(nic, &datagram, sender != NULL))
		return false;
	for (unsigned i = 0; i < nic->qps->len; i++) {
		struct qp *qp = nic->qps->pdata[i];

		if (!is_addressed(qp, &datagram, sender))
			continue;
		if (!accepts_pkey(nic, qp, datagram.pkey))
			plan->bad_pkey = true;
		else if (datagram.qkey != (qp->service == MLX5_QPC_ST_QP1 ? GSI_QKEY : qp->qkey))
			plan->bad_qkey = true;
		else
			plan_for_qp(nic, plan, qp, &datagram, sender);
	}
	return true;
}

/* A buffer starts with room for the GRH, which holds nothing of use if the packet had none. */
const uint8_t *datagram_for_buffer(struct nic *nic, const uint8_t *packet)
{
	struct datagram datagram = {0};

	datagram_parse(&datagram, packet, DATAGRAM_MAX_BYTES);
	if (datagram.global)
		memcpy(nic->incoming, datagram_grh(packet), GRH_BYTES);
	else
		memset(nic->incoming, JUNK, GRH_BYTES);
	if (datagram.payload)
		memcpy(nic->incoming + GRH_BYTES, datagram.payload, datagram.size);
	return nic->incoming;
}

/* The QP in whose name a send queue sends, or NULL. */
static const struct qp *sending_qp(const struct nic *nic, const struct sq *sq)
{
	return sq->wq.object.kind == KIND_QP ? (const struct qp *)sq
					     : object_lookup(nic, KIND_QP, sq->underlay);
}

bool ib_has_ethernet_segment(const struct sq *sq)
{
	return sq->wq.object.kind != KIND_QP || ((const struct qp *)sq)->offload;
}

static struct datagram address(const struct nic *nic, const struct qp *qp, const uint8_t *vector)
{
	uint32_t qkey = GET(address_vector, vector, qkey);
	bool gsi = qp->service == MLX5_QPC_ST_QP1;
	struct datagram datagram = {
		.dlid = GET(address_vector, vector, dlid),
		.slid = nic->config.subnet->lid,
		.sl = GET(address_vector, vector, sl),
		.pkey = nic->config.subnet->pkeys[qp->pkey_index],
		.source_qpn = gsi             ? GSI_QPN
			      : qp->deth_sqpn ? qp->deth_sqpn
					      : qp_number(qp),
		.destination_qpn = GET(address_vector, vector, qpn),
		.qkey = gsi                      ? GSI_QKEY
			: qkey & CONTROLLED_QKEY ? qp->qkey
						 : qkey,
		.global = GET(address_vector, vector, grh),
		.traffic_class = GET(address_vector, vector, traffic_class),
		.hop_limit = GET(address_vector, vector, hop_limit),
		.flow_label = GET(address_vector, vector, flow_label),
	};

	ib_port_gid(nic->config.index, datagram.sgid);
	memcpy(datagram.dgid, AT(address_vector, vector, dgid), GID_BYTES);
	return datagram;
}

/* An underlay that is not ready, or a P_Key that has left the table, sends nothing. */
bool ib_sends_mads(const struct sq *sq)
{
	return sq->wq.object.kind == KIND_QP && ((const struct qp *)sq)->service == MLX5_QPC_ST_QP1;
}

bool ib_can_send(const struct nic *nic, const struct sq *sq)
{
	const struct qp *qp = sending_qp(nic, sq);

	if (has_quirk(nic, QUIRK_MUTE_OVERLAY) && sq->underlay && !wq_is_kernels(&sq->wq))
		return false;
	return qp && qp->state == MLX5_QPC_STATE_RTS && qp->service != MLX5_QPC_ST_QP0 &&
	       nic->config.subnet->pkeys[qp->pkey_index] & ~FULL_MEMBER;
}

void ib_transmit(struct nic *nic, const struct sq *sq, const uint8_t *vector,
		 const uint8_t *payload, size_t size)
{
	struct datagram datagram = address(nic, sending_qp(nic, sq), vector);
	bool multicast = datagram.dlid >= FIRST_MULTICAST_LID;
	uint8_t packet[DATAGRAM_MAX_BYTES];

	if (nic->config.subnet->is_virtual && !datagram.global) {
		nic_violation(nic, VIOLATION_WQE, "a virtual port sends a datagram without a GRH");
		return;
	}
	datagram.payload = payload;
	datagram.size = size;
	size_t length = datagram_build(&datagram, packet);

	traffic_add(&nic->config.counters->sent[multicast ? MULTICAST : UNICAST], length);
	/* On a looped cable, a packet to the port's own LID comes back by that way alone. */
	if (multicast || !nic->config.looped)
		receive_own(nic, sq, packet, length);
	nic->config.host.transmit(nic->config.host.opaque, packet, length);
}
