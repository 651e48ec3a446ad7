/* SPDX-License-Identifier: BSD-3-Clause */
#include "backend/spreader.h"

#include <netinet/in.h>

#include "backend/command.h"
#include "backend/table.h"

enum {
	BY_PORTS,
	BY_ADDRESSES,
	UNHASHED
};

static const struct table_shape sorter_shape = {
	.level = TABLE_LEVEL_SPREADER, .log_size = 4, .priorities = 4, .first_group_size = 4};

/* In the order of enum qpmd_rss_type. */
static const struct packet_class {
	uint8_t ip_version, protocol;
} classes[SPREADER_TYPES] = {
	{4, 0}, {4, IPPROTO_TCP}, {4, IPPROTO_UDP}, {6, 0}, {6, IPPROTO_TCP}, {6, IPPROTO_UDP},
};

/* `in` says where the TIR leads. */
static int create_tir(struct nic *nic, const struct endpoint *endpoint, uint8_t in[IN_CONTEXT_SIZE],
		      struct object *tir)
{
	/* Like the netdev, IPoIB hears all, and drops its own multicast in software. */
	prm_set(in + IN_CONTEXT, TIRC_HEARS_OWN,
		nic->subnet != NULL ? HEARS_UNICAST | HEARS_MULTICAST : endpoint->hears);
	prm_set(in + IN_CONTEXT, TIRC_DOMAIN, endpoint_objects(nic, endpoint)->domain.number);
	return command_create(
		nic, (struct command){OP_CREATE_TIR, "create a TIR", in, IN_CONTEXT_SIZE}, tir);
}

static int create_direct_tir(const struct nic_queue *queue, const struct endpoint *endpoint,
			     struct object *tir)
{
	uint8_t in[IN_CONTEXT_SIZE] = {0};

	prm_set(in + IN_CONTEXT, TIRC_RQN, queue->number);
	return create_tir(queue->nic, endpoint, in, tir);
}

int nic_queue_destination(struct nic_queue *queue, struct destination *to)
{
	if (queue->verbs_qp != NULL) {
		*to = (struct destination){.qp = queue->verbs_qp};
		return 0;
	}
	*to = (struct destination){.tir = &queue->tir};
	return queue->tir.handle == NULL
		       ? create_direct_tir(queue, queue->attr.endpoint, &queue->tir)
		       : 0;
}

static int apply_rqt(struct nic *nic, struct spreader *spreader, const uint32_t *entries)
{
	uint8_t in[IN_CONTEXT + RQTC_ENTRIES + QPMD_MAX_RSS_TABLE * RQT_ENTRY_SIZE] = {0};
	const uint32_t size = nic->caps.rss_table_size;
	struct command command = {OP_CREATE_RQT, "set an indirection table", .in = in,
				  .in_size = IN_CONTEXT + RQTC_ENTRIES + size * RQT_ENTRY_SIZE};
	uint8_t *context = in + IN_CONTEXT;
	int err;

	if (spreader->rqt.handle != NULL &&
	    memcmp(spreader->rqt_entries, entries, size * sizeof(*entries)) == 0)
		return 0;
	prm_set(context, RQTC_SIZE, size);
	for (uint32_t i = 0; i < size; i++)
		prm_set(context + RQTC_ENTRIES + i * RQT_ENTRY_SIZE, RQT_ENTRY_RQN, entries[i]);
	if (spreader->rqt.handle == NULL) {
		prm_set(context, RQTC_MAX_SIZE, size);
		err = command_create(nic, command, &spreader->rqt);
	} else {
		command.opcode = OP_MODIFY_RQT;
		prm_set(in, IN_NUMBER, spreader->rqt.number);
		prm_set(in, IN_MODIFY_MASK, MODIFY_RQT_ENTRIES);
		err = command_modify(nic, command, &spreader->rqt);
	}
	if (err == 0)
		memcpy(spreader->rqt_entries, entries, size * sizeof(*entries));
	return err;
}

static int apply_tir(struct nic *nic, const struct spreader *spreader, struct hasher *hasher,
		     const struct packet_class *class, const struct spreader_setting *setting)
{
	const uint32_t ports = class->protocol != 0 ? QPMD_RSS_SRC_PORT | QPMD_RSS_DST_PORT : 0;
	const uint32_t fields = (QPMD_RSS_SRC_IP | QPMD_RSS_DST_IP | ports) & ~setting->ignored;
	uint8_t in[IN_CONTEXT_SIZE] = {0}, *context = in + IN_CONTEXT;
	int err;

	if (hasher->tir.handle != NULL && hasher->fields == fields &&
	    memcmp(hasher->key, setting->key, sizeof(hasher->key)) == 0)
		return 0;
	prm_set(context, TIRC_HASH_FUNCTION, HASH_TOEPLITZ);
	prm_set(context, TIRC_HASH_IPV6, class->ip_version == 6);
	prm_set(context, TIRC_HASH_UDP, class->protocol == IPPROTO_UDP);
	prm_set(context, TIRC_HASH_FIELDS, fields);
	memcpy(context + TIRC_KEY, setting->key, sizeof(setting->key));
	if (hasher->tir.handle == NULL) {
		prm_set(context, TIRC_INDIRECT, 1);
		prm_set(context, TIRC_RQT, spreader->rqt.number);
		err = create_tir(nic, setting->endpoint, in, &hasher->tir);
	} else {
		prm_set(in, IN_NUMBER, hasher->tir.number);
		prm_set(in, IN_MODIFY_MASK, MODIFY_TIR_HASH);
		err = command_modify(
			nic, (struct command){OP_MODIFY_TIR, "change a hash", COMMAND_IN(in)},
			&hasher->tir);
	}
	if (err == 0) {
		hasher->fields = fields;
		memcpy(hasher->key, setting->key, sizeof(hasher->key));
	}
	return err;
}

static int apply_hasher(struct nic *nic, struct spreader *spreader, unsigned int type,
			const struct spreader_setting *setting)
{
	const struct packet_class *class = &classes[type];
	struct hasher *hasher = &spreader->hashers[type];
	struct qpmd_match match = {
		.value = {.ip_version = class->ip_version, .protocol = class->protocol},
		.mask = {.ip_version = UINT8_MAX},
		.priority = BY_ADDRESSES,
	};
	int err = apply_tir(nic, spreader, hasher, class, setting);

	if (err != 0 || hasher->entry.group != NULL)
		return err;
	if (class->protocol != 0) {
		match.mask.protocol = UINT8_MAX;
		match.mask.fragment = nic->limits.match_fragment;
		match.priority = BY_PORTS;
	}
	return table_add(spreader->sorter, &(struct nic_rule){&match, .to.tir = &hasher->tir},
			 &hasher->entry);
}

static void release_hasher(struct nic *nic, struct hasher *hasher)
{
	table_remove(nic, &hasher->entry);
	command_destroy(nic, &hasher->tir);
}

static int apply_default(struct nic *nic, struct spreader *spreader,
			 const struct spreader_setting *setting)
{
	struct object tir = {0};
	const struct nic_rule rule = {&(struct qpmd_match){.priority = UNHASHED}, .to.tir = &tir};
	int err;

	if (spreader->default_queue == setting->default_queue)
		return 0;
	err = create_direct_tir(setting->default_queue, setting->endpoint, &tir);
	if (err == 0)
		err = spreader->default_queue == NULL
			      ? table_add(spreader->sorter, &rule, &spreader->default_entry)
			      : table_redirect(&rule, &spreader->default_entry);
	command_destroy(nic, err == 0 ? &spreader->default_tir : &tir);
	if (err == 0) {
		spreader->default_queue = setting->default_queue;
		spreader->default_tir = tir;
	}
	return err;
}

int spreader_apply(struct nic *nic, struct spreader *spreader,
		   const struct spreader_setting *setting)
{
	int err =
		spreader->sorter == NULL ? table_create(nic, &sorter_shape, &spreader->sorter) : 0;

	if (err == 0)
		err = apply_default(nic, spreader, setting);
	if (err == 0)
		err = apply_rqt(nic, spreader, setting->table);
	for (unsigned int type = 0; type < SPREADER_TYPES && err == 0; type++)
		if (setting->types & 1u << type)
			err = apply_hasher(nic, spreader, type, setting);
	for (unsigned int type = 0; type < SPREADER_TYPES && err == 0; type++)
		if (!(setting->types & 1u << type))
			release_hasher(nic, &spreader->hashers[type]);
	return err;
}

void spreader_release(struct nic *nic, struct spreader *spreader)
{
	for (unsigned int type = 0; type < SPREADER_TYPES; type++)
		release_hasher(nic, &spreader->hashers[type]);
	table_remove(nic, &spreader->default_entry);
	table_destroy(spreader->sorter);
	command_destroy(nic, &spreader->default_tir);
	command_destroy(nic, &spreader->rqt);
}
