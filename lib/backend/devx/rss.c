/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/rss.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "backend/command.h"
#include "backend/devx/table.h"
#include "prm/steering.h"

enum {
	RSS_TYPES = 6
};

struct nic_rss {
	struct table *ttc;
	struct nic_entry default_entry;
	struct nic_queue *default_queue;
	struct object default_tir, rqt;
	uint32_t rqt_entries[QPMD_MAX_RSS_TABLE];
	struct hash_tir {
		struct object tir;
		struct nic_entry entry;
		uint8_t key[QPMD_RSS_KEY_SIZE];
		uint32_t fields;
	} hash_tirs[RSS_TYPES];
};

/* The priorities in the TTC table. */
enum {
	BY_PORTS,
	BY_ADDRESSES,
	UNHASHED
};

static const struct table_shape ttc_shape = {
	.level = TABLE_LEVEL_TTC, .log_size = 4, .priorities = 4, .first_group_size = 4};

/* In the order of enum qpmd_rss_type. */
static const struct packet_class {
	uint8_t ip_version, protocol;
} classes[RSS_TYPES] = {
	{4, 0}, {4, IPPROTO_TCP}, {4, IPPROTO_UDP}, {6, 0}, {6, IPPROTO_TCP}, {6, IPPROTO_UDP},
};

/* `in` says where the TIR leads. */
static int create_tir(struct nic *nic, const struct transport_domain *domain,
		      uint8_t in[IN_CONTEXT_SIZE], struct object *tir)
{
	prm_set(in + IN_CONTEXT, tirc_self_lb_block, domain->loopback | nic->forced_loopback);
	prm_set(in + IN_CONTEXT, tirc_transport_domain,
		transport_domain_in_use(nic, domain)->td.number);
	return command_create(
		nic, (struct command){MLX5_CMD_OP_CREATE_TIR, "create a TIR", in, IN_CONTEXT_SIZE},
		tir);
}

static int create_direct_tir(const struct nic_queue *queue, const struct transport_domain *domain,
			     struct object *tir)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0};

	prm_set(in + IN_CONTEXT, tirc_inline_rqn, queue->rings.number);
	return create_tir(queue->nic, domain, in, tir);
}

int nic_queue_destination(struct nic_queue *queue, struct destination *to)
{
	if (queue->verbs_qp != NULL) {
		*to = (struct destination){.qp = queue->verbs_qp};
		return 0;
	}
	*to = (struct destination){.tir = &queue->tir};
	return queue->tir.handle == NULL ? create_direct_tir(queue, queue->attr.domain, &queue->tir)
					 : 0;
}

static int apply_rqt(struct nic *nic, struct nic_rss *rss, const uint32_t *entries)
{
	uint8_t in[IN_CONTEXT + rqtc_rq_num + QPMD_MAX_RSS_TABLE * RQT_ENTRY_SIZE] = {0};
	const uint32_t size = nic->caps.rss_table_size;
	struct command command = {MLX5_CMD_OP_CREATE_RQT, "set an indirection table", .in = in,
				  .in_size = IN_CONTEXT + rqtc_rq_num + size * RQT_ENTRY_SIZE};
	uint8_t *context = in + IN_CONTEXT;
	int err;

	if (rss->rqt.handle != NULL &&
	    memcmp(rss->rqt_entries, entries, size * sizeof(*entries)) == 0)
		return 0;
	prm_set(context, rqtc_rqt_actual_size, size);
	for (uint32_t i = 0; i < size; i++)
		prm_set(context + rqtc_rq_num + i * RQT_ENTRY_SIZE, rq_num_rq_num, entries[i]);
	if (rss->rqt.handle == NULL) {
		prm_set(context, rqtc_rqt_max_size, size);
		err = command_create(nic, command, &rss->rqt);
	} else {
		command.opcode = MLX5_CMD_OP_MODIFY_RQT;
		prm_set(in, IN_OBJECT_ID, rss->rqt.number);
		prm_set(in, IN_MODIFY_BITMASK, MODIFY_RQT_RQN_LIST);
		err = command_modify(nic, command, &rss->rqt);
	}
	if (err == 0)
		memcpy(rss->rqt_entries, entries, size * sizeof(*entries));
	return err;
}

static int apply_tir(struct nic *nic, const struct nic_rss *rss, struct hash_tir *hash_tir,
		     const struct packet_class *class, const struct nic_rss_conf *conf)
{
	const uint32_t ports = class->protocol != 0 ? QPMD_RSS_SRC_PORT | QPMD_RSS_DST_PORT : 0;
	const uint32_t fields = (QPMD_RSS_SRC_IP | QPMD_RSS_DST_IP | ports) & ~conf->ignored;
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + IN_CONTEXT;
	int err;

	if (hash_tir->tir.handle != NULL && hash_tir->fields == fields &&
	    memcmp(hash_tir->key, conf->key, sizeof(hash_tir->key)) == 0)
		return 0;
	prm_set(context, tirc_rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
	prm_set(context, tirc_l3_prot_type, class->ip_version == 6);
	prm_set(context, tirc_l4_prot_type, class->protocol == IPPROTO_UDP);
	prm_set(context, tirc_selected_fields, fields);
	memcpy(context + tirc_rx_hash_toeplitz_key, conf->key, sizeof(conf->key));
	if (hash_tir->tir.handle == NULL) {
		prm_set(context, tirc_disp_type, 1);
		prm_set(context, tirc_indirect_table, rss->rqt.number);
		err = create_tir(nic, conf->domain, in, &hash_tir->tir);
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
		memcpy(hash_tir->key, conf->key, sizeof(hash_tir->key));
	}
	return err;
}

static int apply_hash_tir(struct nic *nic, struct nic_rss *rss, unsigned int type,
			  const struct nic_rss_conf *conf)
{
	const struct packet_class *class = &classes[type];
	struct hash_tir *hash_tir = &rss->hash_tirs[type];
	struct qpmd_match match = {
		.value = {.ip_version = class->ip_version, .protocol = class->protocol},
		.mask = {.ip_version = UINT8_MAX},
		.priority = BY_ADDRESSES,
	};
	int err = apply_tir(nic, rss, hash_tir, class, conf);

	if (err != 0 || hash_tir->entry.group != NULL)
		return err;
	if (class->protocol != 0) {
		match.mask.protocol = UINT8_MAX;
		match.mask.fragment = nic->limits.match_fragment;
		match.priority = BY_PORTS;
	}
	return table_add(rss->ttc, &(struct nic_rule){&match, .to.tir = &hash_tir->tir},
			 &hash_tir->entry);
}

static void release_hash_tir(struct nic *nic, struct hash_tir *hash_tir)
{
	table_remove(nic, &hash_tir->entry);
	command_destroy(nic, &hash_tir->tir);
}

static int apply_default(struct nic *nic, struct nic_rss *rss, const struct nic_rss_conf *conf)
{
	struct object tir = {0};
	const struct nic_rule rule = {&(struct qpmd_match){.priority = UNHASHED}, .to.tir = &tir};
	int err;

	if (rss->default_queue == conf->default_queue)
		return 0;
	err = create_direct_tir(conf->default_queue, conf->domain, &tir);
	if (err == 0)
		err = rss->default_queue == NULL ? table_add(rss->ttc, &rule, &rss->default_entry)
						 : nic_redirect_rule(&rule, &rss->default_entry);
	command_destroy(nic, err == 0 ? &rss->default_tir : &tir);
	if (err == 0) {
		rss->default_queue = conf->default_queue;
		rss->default_tir = tir;
	}
	return err;
}

int nic_rss_apply(struct nic *nic, struct nic_rss **context, const struct nic_rss_conf *conf)
{
	struct nic_rss *rss = *context != NULL ? *context : calloc(1, sizeof(*rss));
	int err;

	if (rss == NULL)
		return error_from_system(ENOMEM, "create an RSS context");
	*context = rss;
	err = rss->ttc == NULL ? table_create(nic, &ttc_shape, &rss->ttc) : 0;
	if (err == 0)
		err = apply_default(nic, rss, conf);
	if (err == 0)
		err = apply_rqt(nic, rss, conf->table);
	for (unsigned int type = 0; type < RSS_TYPES && err == 0; type++)
		if (conf->types & 1u << type)
			err = apply_hash_tir(nic, rss, type, conf);
	for (unsigned int type = 0; type < RSS_TYPES && err == 0; type++)
		if (!(conf->types & 1u << type))
			release_hash_tir(nic, &rss->hash_tirs[type]);
	return err;
}

struct destination nic_rss_destination(const struct nic_rss *rss)
{
	return (struct destination){.table = table_object(rss->ttc)};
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
	command_destroy(nic, &rss->rqt);
	free(rss);
}
