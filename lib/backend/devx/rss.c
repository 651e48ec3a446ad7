/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/rss.h"

#include <netinet/in.h>
#include <stdlib.h>

#include <rte_ip.h>

#include "backend/command.h"
#include "backend/devx/rqt.h"
#include "backend/devx/table.h"
#include "prm/steering.h"

enum {
	RSS_TYPES = 8,
	DEFAULT_QUEUE = 1 << RSS_TYPES, /* beside the bits of enum qpmd_rss_type */
	/* The NIC may count a merged packet's size from behind two VLAN tags and IPv6. */
	LRO_HEADERS = RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + sizeof(struct rte_ipv6_hdr)
};
static_assert(QPMD_MIN_LRO >= LRO_HEADERS + MLX5_LRO_SEG_CHUNK_SIZE, "LRO needs one whole unit");

struct nic_rss {
	struct nic_rss_conf conf;
	struct table *ttc;
	struct nic_entry default_entry;
	struct nic_queue *default_queue; /* of `default_tir` */
	struct object default_tir;
	struct rqt *rqt;
	struct hash_tir {
		struct object tir;
		struct nic_entry entry;
		uint8_t key[QPMD_RSS_KEY_SIZE];
		uint32_t fields;
		bool symmetric;
	} hash_tirs[RSS_TYPES];
};

/* The priorities in the TTC table. */
enum {
	BY_PORTS,
	BY_ADDRESSES,
	UNHASHED
};

/* In the order of enum qpmd_rss_type. */
static const struct packet_class {
	uint8_t ip_version, protocol;
} classes[RSS_TYPES] = {
	{4, 0},           {4, IPPROTO_TCP}, {4, IPPROTO_UDP}, {6, 0},
	{6, IPPROTO_TCP}, {6, IPPROTO_UDP}, {4, IPPROTO_ESP}, {6, IPPROTO_ESP},
};

static uint32_t type_by_addresses(uint8_t ip_version)
{
	return ip_version == 4 ? QPMD_RSS_IPV4 : QPMD_RSS_IPV6;
}

/* `in` says where the TIR leads. The burst could not correct the headers of a merged tunnel. */
static int create_tir(struct nic *nic, const struct nic_rss_conf *conf, uint8_t in[IN_CONTEXT_SIZE],
		      struct object *tir)
{
	uint8_t *context = in + IN_CONTEXT;

	prm_set(context, tirc_self_lb_block, conf->domain->loopback | nic->forced_loopback);
	prm_set(context, tirc_transport_domain,
		transport_domain_in_use(nic, conf->domain)->td.number);
	prm_set(context, tirc_tunneled_offload_en, conf->tunneled);
	if (conf->lro.max_frame != 0 && !conf->tunneled) {
		prm_set(context, tirc_packet_merge_mask,
			MLX5_TIRC_PACKET_MERGE_MASK_IPV4_LRO |
				MLX5_TIRC_PACKET_MERGE_MASK_IPV6_LRO);
		prm_set(context, tirc_lro_max_ip_payload_size,
			(conf->lro.max_frame - LRO_HEADERS) / MLX5_LRO_SEG_CHUNK_SIZE);
		prm_set(context, tirc_lro_timeout_period_usecs, conf->lro.timeout_us);
	}
	return command_create(
		nic, (struct command){MLX5_CMD_OP_CREATE_TIR, "create a TIR", in, IN_CONTEXT_SIZE},
		tir);
}

/* Other drivers use LRO and tunnel offloads only through an RQT, so those get one of one entry. */
static int create_direct_tir(const struct nic_rss_conf *conf, struct object *tir)
{
	struct nic_queue *queue = conf->default_queue;
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + IN_CONTEXT;
	int err;

	if (!conf->tunneled && conf->lro.max_frame == 0) {
		prm_set(context, tirc_inline_rqn, queue->rings.number);
		return create_tir(queue->nic, conf, in, tir);
	}
	err = rqt_set(queue->nic, &queue->rqt, &queue->rings.number, 1, true);
	if (err != 0)
		return err;
	prm_set(context, tirc_disp_type, 1);
	prm_set(context, tirc_indirect_table, queue->rqt->object.number);
	prm_set(context, tirc_rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	return create_tir(queue->nic, conf, in, tir);
}

int nic_queue_destination(struct nic_queue *queue, bool tunneled, struct destination *to)
{
	const struct nic_rss_conf conf = {queue->attr.domain, queue, .tunneled = tunneled,
					  .lro = queue->attr.lro};
	struct object *tir = tunneled ? &queue->tunnel_tir : &queue->tir;

	if (queue->verbs_qp != NULL) {
		*to = (struct destination){.qp = queue->verbs_qp};
		return 0;
	}
	*to = (struct destination){.tir = tir};
	return tir->handle == NULL ? create_direct_tir(&conf, tir) : 0;
}

static uint32_t hashed_fields(const struct packet_class *class, const struct nic_rss_conf *conf)
{
	const uint32_t addresses = (QPMD_RSS_SRC_IP | QPMD_RSS_DST_IP) & ~conf->ignored,
		       ports = (QPMD_RSS_SRC_PORT | QPMD_RSS_DST_PORT) & ~conf->ignored;

	if (class->protocol == IPPROTO_ESP)
		return MLX5_HASH_FIELD_SEL_IPSEC_SPI |
		       (conf->types & type_by_addresses(class->ip_version) ? addresses : 0);
	return addresses | (class->protocol != 0 ? ports : 0);
}

static int apply_hash_tir(struct nic *nic, struct nic_rss *rss, unsigned int type)
{
	const struct nic_rss_conf *conf = &rss->conf;
	const struct packet_class *class = &classes[type];
	const uint32_t fields = hashed_fields(class, conf);
	struct hash_tir *hash_tir = &rss->hash_tirs[type];
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + IN_CONTEXT;
	uint8_t *selector = context + (conf->inner ? tirc_rx_hash_field_selector_inner
						   : tirc_rx_hash_field_selector_outer);
	int err;

	if (hash_tir->tir.handle != NULL && hash_tir->fields == fields &&
	    hash_tir->symmetric == conf->symmetric &&
	    memcmp(hash_tir->key, conf->key, sizeof(hash_tir->key)) == 0)
		return 0;
	prm_set(context, tirc_rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	prm_set(context, tirc_rx_hash_symmetric, conf->symmetric);
	prm_set(selector, rx_hash_field_select_l3_prot_type, class->ip_version == 6);
	prm_set(selector, rx_hash_field_select_l4_prot_type, class->protocol == IPPROTO_UDP);
	prm_set(selector, rx_hash_field_select_selected_fields, fields);
	memcpy(context + tirc_rx_hash_toeplitz_key, conf->key, sizeof(conf->key));
	if (hash_tir->tir.handle == NULL) {
		prm_set(context, tirc_disp_type, 1);
		prm_set(context, tirc_indirect_table, rss->rqt->object.number);
		err = create_tir(nic, conf, in, &hash_tir->tir);
	} else {
		/* ASSUMED: this works with rx_hash_symmetric off. Linux always sets it. */
		prm_set(in, IN_OBJECT_ID, hash_tir->tir.number);
		prm_set(in, IN_MODIFY_BITMASK, MODIFY_TIR_HASH);
		err = command_modify(
			nic,
			(struct command){MLX5_CMD_OP_MODIFY_TIR, "change a hash", COMMAND_IN(in)},
			&hash_tir->tir);
	}
	if (err == 0) {
		hash_tir->fields = fields;
		hash_tir->symmetric = conf->symmetric;
		memcpy(hash_tir->key, conf->key, sizeof(hash_tir->key));
	}
	return err;
}

static int apply_type(struct nic *nic, struct nic_rss *rss, unsigned int type)
{
	const struct packet_class *class = &classes[type];
	struct hash_tir *hash_tir = &rss->hash_tirs[type];
	const bool inner = rss->conf.inner, has_l4 = class->protocol != 0;
	/* Any kind of tunnel will do, since the match has only inner fields. */
	struct qpmd_match match = {.priority = has_l4 ? BY_PORTS : BY_ADDRESSES,
				   .tunnel = inner ? QPMD_TUNNEL_IP : QPMD_TUNNEL_NONE};
	const int err = apply_hash_tir(nic, rss, type);

	if (err != 0 || hash_tir->entry.group != NULL)
		return err;
	*(inner ? &match.inner_value : &match.value) =
		(struct qpmd_fields){.ip_version = class->ip_version, .protocol = class->protocol};
	*(inner ? &match.inner_mask : &match.mask) =
		(struct qpmd_fields){.ip_version = UINT8_MAX,
				     .protocol = has_l4 ? UINT8_MAX : 0,
				     .fragment = has_l4 && nic->limits.match_fragment};
	return table_add(rss->ttc, &(struct nic_rule){&match, .to.tir = &hash_tir->tir},
			 &hash_tir->entry);
}

static void release_hash_tir(struct nic *nic, struct hash_tir *hash_tir)
{
	table_remove(nic, &hash_tir->entry);
	command_destroy(nic, &hash_tir->tir);
}

static int apply_default(struct nic *nic, struct nic_rss *rss)
{
	struct object tir = {0};
	const struct nic_rule rule = {&(struct qpmd_match){.priority = UNHASHED}, .to.tir = &tir};
	int err;

	if (rss->default_queue == rss->conf.default_queue)
		return 0;
	err = create_direct_tir(&rss->conf, &tir);
	if (err == 0)
		err = rss->default_queue == NULL ? table_add(rss->ttc, &rule, &rss->default_entry)
						 : nic_redirect_rule(&rule, &rss->default_entry);
	command_destroy(nic, err == 0 ? &rss->default_tir : &tir);
	if (err == 0) {
		rss->default_queue = rss->conf.default_queue;
		rss->default_tir = tir;
	}
	return err;
}

/* Brings the TTC table up to date for some types, and for DEFAULT_QUEUE. */
static int apply_ttc(struct nic *nic, struct nic_rss *rss, uint32_t types)
{
	const struct table_shape shape = {table_level_ttc(nic), .log_size = 5, .priorities = 4};
	int err = rss->ttc == NULL ? table_create(nic, &shape, &rss->ttc) : 0;

	if (err == 0 && types & DEFAULT_QUEUE)
		err = apply_default(nic, rss);
	for (unsigned int type = 0; type < RSS_TYPES && err == 0; type++)
		if (types & 1u << type)
			err = apply_type(nic, rss, type);
	return err;
}

int nic_rss_apply(struct nic *nic, struct nic_rss **context, const struct nic_rss_conf *conf,
		  const uint32_t *table)
{
	struct nic_rss *rss = *context != NULL ? *context : calloc(1, sizeof(*rss));
	int err;

	if (rss == NULL)
		return error_from_system(ENOMEM, "create an RSS context");
	*context = rss;
	rss->conf = *conf;
	err = rqt_set(nic, &rss->rqt, table, nic->caps.rss_table_size, conf->fixed);
	if (err == 0 && !conf->fixed)
		err = apply_ttc(nic, rss, conf->types | DEFAULT_QUEUE);
	for (unsigned int type = 0; type < RSS_TYPES && err == 0; type++)
		if (!(conf->types & 1u << type))
			release_hash_tir(nic, &rss->hash_tirs[type]);
	return err;
}

/* Which of `types`, and whether DEFAULT_QUEUE, get some packet of a match with this IP version. */
static uint32_t types_reached(uint32_t types, uint8_t ip_version, const struct qpmd_fields *value,
			      const struct qpmd_fields *mask)
{
	const bool never_fragments = mask->fragment != 0
					     ? value->fragment == 0
					     : mask->src_port != 0 || mask->dst_port != 0 ||
						       mask->tcp_flags != 0 || mask->spi != 0;
	const uint32_t by_addresses = type_by_addresses(ip_version);
	uint32_t by_l4 = 0;

	if (mask->ip_version != 0 && value->ip_version != ip_version)
		return 0;
	for (unsigned int type = 0; type < RSS_TYPES; type++)
		if (classes[type].ip_version == ip_version && classes[type].protocol != 0 &&
		    (classes[type].protocol & mask->protocol) == value->protocol)
			by_l4 |= types & 1u << type;
	if (by_l4 != 0 && mask->protocol == UINT8_MAX && never_fragments)
		return by_l4;
	return by_l4 | (types & by_addresses ? by_addresses : DEFAULT_QUEUE);
}

int nic_rss_destination(struct nic *nic, struct nic_rss *rss, const struct qpmd_match *match,
			struct destination *to)
{
	const struct nic_rss_conf *conf = &rss->conf;
	const struct qpmd_fields *value = conf->inner ? &match->inner_value : &match->value,
				 *mask = conf->inner ? &match->inner_mask : &match->mask;
	const uint32_t reached = types_reached(conf->types, 4, value, mask) |
				 types_reached(conf->types, 6, value, mask) |
				 (mask->ip_version == 0 ? DEFAULT_QUEUE : 0);
	int err;

	if (conf->fixed && rte_is_power_of_2(reached) && reached != DEFAULT_QUEUE) {
		*to = (struct destination){.tir = &rss->hash_tirs[rte_bsf32(reached)].tir};
		return apply_hash_tir(nic, rss, rte_bsf32(reached));
	}
	err = conf->fixed ? apply_ttc(nic, rss, reached) : 0;
	if (err == 0)
		*to = (struct destination){.table = table_object(rss->ttc)};
	return err;
}

void nic_rss_destroy(struct nic *nic, struct nic_rss *rss)
{
	if (rss == NULL)
		return;
	for (unsigned int type = 0; type < RSS_TYPES; type++)
		release_hash_tir(nic, &rss->hash_tirs[type]);
	table_remove(nic, &rss->default_entry);
	table_destroy(rss->ttc);
	command_destroy(nic, &rss->default_tir);
	rqt_release(nic, &rss->rqt);
	free(rss);
}
