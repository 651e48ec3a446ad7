/* SPDX-License-Identifier: BSD-3-Clause */
/* TIRs and RQ tables: the hash of a packet, and the queue that it selects. */
#include "tunnel.h"

#define FIELD(name) BIT(MLX5_RX_HASH_FIELD_SELECT_SELECTED_FIELDS_##name)

enum {
	KEY_BYTES = WIDTH(tirc, rx_hash_toeplitz_key) / 8,
	PORT_BYTES = 2,
	SPI_BYTES = 4,
	LRO_UNIT = 256,  /* of lro_max_ip_payload_size */
	SELECT_IPV6 = 1, /* in l3_prot_type */
	SELECT_UDP = 1,  /* in l4_prot_type */
};

/* Its queues are the objects that it holds, in order. */
struct rqt {
	struct object object;
};

struct tir {
	struct object object;
	struct rq *rq;   /* if direct */
	struct rqt *rqt; /* if indirect */
};

struct tuple {
	uint8_t bytes[2 * (sizeof(struct in6_addr) + PORT_BYTES)];
	size_t size;
};

static uint32_t toeplitz(const uint8_t *key, const struct tuple *tuple)
{
	uint64_t window = load32(key);
	uint32_t hash = 0;

	for (size_t i = 0; i < tuple->size; i++) {
		window = window << 8 | key[i + sizeof(hash)];
		for (unsigned bits = tuple->bytes[i]; bits; bits &= bits - 1)
			hash ^= window >> (__builtin_ctz(bits) + 1);
	}
	return hash;
}

static uint32_t inverted_xor8(const struct tuple *tuple)
{
	uint8_t hash = UINT8_MAX;

	for (size_t i = 0; i < tuple->size; i++)
		hash ^= tuple->bytes[i];
	return hash;
}

/* ASSUMED: a symmetric TIR hashes the OR and the XOR of each pair, in place of the pair. */
static bool add_pair(struct tuple *tuple, const uint8_t *source, const uint8_t *destination,
		     size_t size, bool symmetric)
{
	uint8_t *to = tuple->bytes + tuple->size;

	if (source)
		tuple->size = (uint8_t *)mempcpy(to, source, size) - tuple->bytes;
	if (destination)
		tuple->size = (uint8_t *)mempcpy(tuple->bytes + tuple->size, destination, size) -
			      tuple->bytes;
	for (size_t i = 0; symmetric && source && destination && i < size; i++) {
		to[i] = source[i] | destination[i];
		to[size + i] = source[i] ^ destination[i];
	}
	return source || destination;
}

/* ASSUMED: fields of a protocol that the packet lacks are left out, and no field gives hash 0. */
static void hash_packet(const uint8_t *context, const uint8_t *select, const struct packet *packet,
			struct rss_result *rss)
{
	unsigned fields = GET(rx_hash_field_select, select, selected_fields);
	bool ipv6 = GET(rx_hash_field_select, select, l3_prot_type) == SELECT_IPV6;
	bool udp = GET(rx_hash_field_select, select, l4_prot_type) == SELECT_UDP;
	bool symmetric = GET(tirc, context, rx_hash_symmetric);
	const uint8_t *ports = packet->data + packet->l4;
	struct tuple tuple = {.size = 0};

	if (packet->ip_version == (ipv6 ? 6 : 4) &&
	    add_pair(&tuple, fields & FIELD(SRC_IP) ? packet->source : NULL,
		     fields & FIELD(DST_IP) ? packet->destination : NULL, packet->address_size,
		     symmetric))
		rss->hashed_l3 = ipv6 ? CQE_HASHED_IPV6 : CQE_HASHED_IPV4;
	if (packet->has_ports && packet->protocol == (udp ? IPPROTO_UDP : IPPROTO_TCP) &&
	    add_pair(&tuple, fields & FIELD(L4_SPORT) ? ports : NULL,
		     fields & FIELD(L4_DPORT) ? ports + PORT_BYTES : NULL, PORT_BYTES, symmetric))
		rss->hashed_l4 = udp ? CQE_HASHED_UDP : CQE_HASHED_TCP;
	if (fields & FIELD(IPSEC_SPI) && packet_has_l4(packet, IPPROTO_ESP, SPI_BYTES) &&
	    add_pair(&tuple, ports, NULL, SPI_BYTES, false))
		rss->hashed_l4 = CQE_HASHED_SPI;
	if (GET(tirc, context, rx_hash_fn) == MLX5_RX_HASH_FN_TOEPLITZ)
		rss->hash = toeplitz(AT(tirc, context, rx_hash_toeplitz_key), &tuple);
	else if (tuple.size)
		rss->hash = inverted_xor8(&tuple);
}

struct rss_result tir_select_rq(const struct tir *tir, const struct packet *packet)
{
	const uint8_t *context = AT(create_tir_in, tir->object.input, ctx);
	bool inner = GET(tirc, context, rx_hash_field_selector_inner.selected_fields);
	const struct packet *hashed = inner ? packet_inner(packet) : packet;
	struct rss_result rss = {.rq = tir->rq,
				 .tunneled = GET(tirc, context, tunneled_offload_en)};

	if (GET(tirc, context, rx_hash_fn) != MLX5_RX_HASH_FN_NONE && (!inner || hashed))
		hash_packet(context,
			    inner ? AT(tirc, context, rx_hash_field_selector_inner)
				  : AT(tirc, context, rx_hash_field_selector_outer),
			    hashed, &rss);
	if (GET(tirc, context, packet_merge_mask) &
	    (packet->ip_version == 4 ? MLX5_TIRC_PACKET_MERGE_MASK_IPV4_LRO
				     : MLX5_TIRC_PACKET_MERGE_MASK_IPV6_LRO))
		rss.lro_bytes = GET(tirc, context, lro_max_ip_payload_size) * LRO_UNIT;
	if (tir->rqt) {
		const GPtrArray *queues = tir->rqt->object.held;

		rss.rq = queues->pdata[rss.hash & (queues->len - 1)];
	}
	return rss;
}

/*
 * Whether it takes a frame that the function itself sent. Despite their name, the bits of
 * self_lb_block let in frames from the TIR's own domain. ASSUMED: domain 0, which net_mlx5 gives
 * its TIRs, counts as every sender's.
 */
bool tir_allows_loopback(const struct tir *tir, uint32_t domain, enum cast cast)
{
	const uint8_t *context = AT(create_tir_in, tir->object.input, ctx);
	uint32_t own = GET(tirc, context, transport_domain);

	return (own && own != domain) ||
	       GET(tirc, context, self_lb_block) &
		       (cast == UNICAST ? MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST
					: MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST);
}

/* Takes the list of a create or modify command, whole or not at all. */
static void fill_table(struct command *cmd, struct object *rqt, const uint8_t *context)
{
	uint32_t size = GET(rqtc, context, rqt_actual_size);
	const uint8_t *list = AT(rqtc, context, rq_num);
	size_t bytes = size * BYTES(rq_num);

	require(cmd, size && !(size & (size - 1)), VIOLATION_PARAMETER,
		"rqt_actual_size is %u, not a power of two", size);
	require_at_most(cmd, "rqt_actual_size", size,
			GET(create_rqt_in, rqt->input, rqt_context.rqt_max_size));
	require_input(cmd, list, bytes);
	for (size_t at = 0; at < bytes && !cmd->status; at += BYTES(rq_num))
		object_find(cmd, KIND_RQ, GET(rq_num, list + at, rq_num));
	if (cmd->status)
		return;
	while (rqt->held->len)
		object_drop(rqt, rqt->held->pdata[0]);
	for (size_t at = 0; at < bytes; at += BYTES(rq_num))
		object_hold(cmd, rqt, KIND_RQ, GET(rq_num, list + at, rq_num));
	rqt->input_size = BYTES(create_rqt_in) + bytes;
	rqt->input = g_realloc(rqt->input, rqt->input_size);
	SET(create_rqt_in, rqt->input, rqt_context.rqt_actual_size, size);
	memcpy(AT(create_rqt_in, rqt->input, rqt_context.rq_num), list, bytes);
	cmd->nic->steering_changed = cmd->nic->now;
}

void create_rqt(struct command *cmd)
{
	struct rqt *rqt = object_new(cmd, sizeof(*rqt));
	const uint8_t *context = AT(create_rqt_in, cmd->in, rqt_context);

	if (require_at_most(cmd, "rqt_max_size", GET(rqtc, context, rqt_max_size),
			    BIT(CAP(cmd->nic, log_max_rqt_size))))
		fill_table(cmd, &rqt->object, context);
}

void modify_rqt(struct command *cmd)
{
	struct rqt *rqt = object_named(cmd);

	if (rqt && GET(modify_rqt_in, cmd->in, bitmask.rqn_list))
		fill_table(cmd, &rqt->object, AT(modify_rqt_in, cmd->in, ctx));
}

static bool require_hash(struct command *cmd, const uint8_t *context)
{
	bool inner = GET(tirc, context, rx_hash_field_selector_inner.selected_fields);

	REQUIRE_CAP(cmd, inner, ETH_CAP, tunnel_stateless_vxlan);
	require(cmd, !inner || !GET(tirc, context, rx_hash_field_selector_outer.selected_fields),
		VIOLATION_UNMODELLED, "a hash of both outer and inner fields is not modelled");
	return require_at_most(cmd, "rx_hash_fn", GET(tirc, context, rx_hash_fn),
			       MLX5_RX_HASH_FN_TOEPLITZ);
}

void create_tir(struct command *cmd)
{
	struct tir *tir = object_new(cmd, sizeof(*tir));
	const uint8_t *context = AT(create_tir_in, cmd->in, ctx);
	unsigned type = GET(tirc, context, disp_type);
	uint32_t domain = GET(tirc, context, transport_domain);

	require_hash(cmd, context);
	require_at_most(cmd, "disp_type", type, MLX5_TIRC_DISP_TYPE_INDIRECT);
	REQUIRE_CAP(cmd, GET(tirc, context, packet_merge_mask), ETH_CAP, lro_cap);
	REQUIRE_CAP(cmd, GET(tirc, context, tunneled_offload_en), ETH_CAP, tunnel_stateless_vxlan);
	require(cmd,
		GET(tirc, context, tunneled_offload_en) ||
			!GET(tirc, context, rx_hash_field_selector_inner.selected_fields),
		VIOLATION_PARAMETER, "a hash of inner fields needs tunneled_offload_en");
	if (domain) /* net_mlx5 leaves it zero */
		object_hold(cmd, &tir->object, KIND_TRANSPORT_DOMAIN, domain);
	if (type == MLX5_TIRC_DISP_TYPE_DIRECT)
		tir->rq = object_hold(cmd, &tir->object, KIND_RQ, GET(tirc, context, inline_rqn));
	else
		tir->rqt = object_hold(cmd, &tir->object, KIND_RQT,
				       GET(tirc, context, indirect_table));
}

void modify_tir(struct command *cmd)
{
	struct tir *tir = object_named(cmd);
	const uint8_t *wanted = AT(modify_tir_in, cmd->in, ctx);
	bool loopback = GET(modify_tir_in, cmd->in, bitmask.self_lb_en);

	REQUIRE_CAP(cmd, GET(tirc, wanted, packet_merge_mask), ETH_CAP, lro_cap);
	if (!tir || !require_hash(cmd, wanted))
		return;
	uint8_t *context = AT(create_tir_in, tir->object.input, ctx);

	if (loopback)
		COPY(tirc, context, wanted, self_lb_block);
	if (GET(modify_tir_in, cmd->in, bitmask.packet_merge)) {
		COPY(tirc, context, wanted, packet_merge_mask);
		COPY(tirc, context, wanted, lro_max_ip_payload_size);
		COPY(tirc, context, wanted, lro_timeout_period_usecs);
	}
	if (!GET(modify_tir_in, cmd->in, bitmask.hash) || has_quirk(cmd->nic, QUIRK_FIXED_HASH))
		return;
	COPY(tirc, context, wanted, rx_hash_fn);
	COPY(tirc, context, wanted, rx_hash_symmetric);
	COPY(tirc, context, wanted, rx_hash_field_selector_outer);
	COPY(tirc, context, wanted, rx_hash_field_selector_inner);
	memcpy(AT(tirc, context, rx_hash_toeplitz_key), AT(tirc, wanted, rx_hash_toeplitz_key),
	       KEY_BYTES);
	cmd->nic->steering_changed = cmd->nic->now;
}
