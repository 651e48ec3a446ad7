/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/rss.h"

#include <rte_malloc.h>

enum {
	ALL_FIELDS = QPMD_RSS_SRC_IP | QPMD_RSS_DST_IP | QPMD_RSS_SRC_PORT | QPMD_RSS_DST_PORT,
	ESP_TYPES = QPMD_RSS_IPV4_ESP | QPMD_RSS_IPV6_ESP
};

void qpmd_init_rss_attr(struct qpmd_rss_attr *attr, struct qpmd_rxq *const *queues,
			unsigned int count)
{
	*attr = (struct qpmd_rss_attr){
		.default_queue = count != 0 ? queues[0] : NULL,
		.key = {0x2c, 0xc6, 0x81, 0xd1, 0x5b, 0xdb, 0xf4, 0xf7, 0xfc, 0xa2,
			0x83, 0x19, 0xdb, 0x1a, 0x3e, 0x94, 0x6b, 0x9e, 0x38, 0xd9,
			0x2c, 0x9c, 0x03, 0xd1, 0xad, 0x99, 0x44, 0xa7, 0xd9, 0x56,
			0x3d, 0x59, 0x06, 0x3c, 0x25, 0xf3, 0xfc, 0x1f, 0xdc, 0x2a},
		.types = QPMD_RSS_ALL,
	};
	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE && count != 0; i++)
		attr->table[i] = queues[i % count];
}

static bool offloads_tunnels(const struct qpmd_rss_attr *attr)
{
	return attr->tunnel_offload || attr->inner;
}

static int check_hash(const struct qpmd_device *device, const struct qpmd_rss_attr *attr)
{
	if ((attr->types & ESP_TYPES || attr->symmetric || offloads_tunnels(attr)) &&
	    !(device->caps.flags & QPMD_CAP_DEVX))
		return FAIL(ENOTSUP, "RSS on ESP or on tunnels, and a symmetric hash, need DevX: "
				     "leave them out");
	if (offloads_tunnels(attr) &&
	    (device->caps.tunnels == 0 || !nic_limits(device->nic)->match_inner))
		return FAIL(ENOTSUP, "this device cannot parse tunnels: hash the outer headers");
	if (attr->symmetric && attr->ignored != 0)
		return FAIL(EINVAL,
			    "a symmetric hash needs both addresses and both ports: ignore none");
	return 0;
}

/* The first `size` entries of the table repeat themselves after so many. */
static uint32_t period_within(const struct qpmd_rss_attr *attr, uint32_t size)
{
	uint32_t length = 1;

	while (length < size &&
	       memcmp(attr->table, &attr->table[length], (size - length) * sizeof(void *)) != 0)
		length++;
	return length;
}

/* So many entries name all the queues that the NIC uses. */
static uint32_t period(const struct qpmd_device *device, const struct qpmd_rss_attr *attr)
{
	return period_within(attr, device->caps.rss_table_size);
}

/* A context keeps the end of its attributes, from the table's last entries on. */
static size_t kept_size(uint32_t kept_entries)
{
	static_assert(offsetof(struct qpmd_rss_attr, table) == 0, "the rest follows the table");
	return sizeof(struct qpmd_rss_attr) - (QPMD_MAX_RSS_TABLE - kept_entries) * sizeof(void *);
}

/* `kept` is the context's `kept_attr`, or a copy of it. */
static void expand_attr(const struct qpmd_rss *rss, const void *kept, struct qpmd_rss_attr *attr)
{
	const size_t size = kept_size(rss->kept_entries);

	memcpy((uint8_t *)attr + sizeof(*attr) - size, kept, size);
	for (size_t i = QPMD_MAX_RSS_TABLE - rss->kept_entries; i-- > 0;)
		attr->table[i] = attr->table[i + rss->kept_entries];
}

static int check_attr(const struct qpmd_device *device, const struct qpmd_rss_attr *attr)
{
	const uint32_t addresses = QPMD_RSS_SRC_IP | QPMD_RSS_DST_IP;

	if (attr->types & ~(QPMD_RSS_ALL | ESP_TYPES) || attr->ignored & ~ALL_FIELDS)
		return FAIL(EINVAL, "unknown bits in an RSS context: take `types` from enum "
				    "qpmd_rss_type, and `ignored` from enum qpmd_rss_field");
	if ((attr->ignored & addresses) == addresses)
		return FAIL(EINVAL,
			    "the hash would ignore both addresses: keep at least one address");
	if (attr->default_queue == NULL || attr->default_queue->base.device != device)
		return FAIL(EINVAL, "the default queue is missing, or is another device's: give "
				    "the RSS context at least one queue of this device");
	for (uint32_t i = 0, end = period(device, attr); i < end; i++)
		if (attr->table[i] == NULL || attr->table[i]->base.device != device)
			return FAIL(
				EINVAL,
				"entry %u of the table names no queue of this device: fill all %u",
				i, device->caps.rss_table_size);
	return check_hash(device, attr);
}

/* The context's queues, by an index from 0 to the table's size. */
static struct qpmd_rxq *queue_at(const struct qpmd_rss_attr *attr, uint32_t index)
{
	return index == 0 ? attr->default_queue : attr->table[index - 1];
}

/* The NIC may merge only as much as every queue holds. */
static struct nic_lro common_lro(const struct qpmd_device *device, const struct qpmd_rss_attr *attr)
{
	struct nic_lro lro = attr->default_queue->base.nic.attr.lro;

	for (uint32_t i = 0, end = period(device, attr); i < end; i++)
		lro.max_frame = RTE_MIN(lro.max_frame, attr->table[i]->base.nic.attr.lro.max_frame);
	return lro;
}

static int check_change(const struct qpmd_rss *rss, const struct qpmd_rss_attr *old,
			const struct qpmd_rss_attr *attr)
{
	if (old->fixed || attr->fixed)
		return FAIL(EINVAL, "a fixed RSS context cannot change: create another");
	if (attr->inner != old->inner || offloads_tunnels(attr) != rss->offloads_tunnels)
		return FAIL(EINVAL, "an RSS context cannot change between outer and inner headers: "
				    "create another");
	if (common_lro(rss->device, attr).max_frame < rss->lro.max_frame)
		return FAIL(EINVAL,
			    "the RSS context merges frames of up to %u bytes: give every queue LRO "
			    "of that size",
			    rss->lro.max_frame);
	return 0;
}

static void count_tunnel(const struct qpmd_rss *rss, const struct qpmd_rss_attr *attr,
			 enum qpmd_tunnel tunnel, int change)
{
	for (uint32_t i = 0, last = period(rss->device, attr); i <= last; i++)
		rxq_add_tunnel(queue_at(attr, i), tunnel, change);
}

/* Counts the context (1), or stops counting it (-1), among the users of the queues in `attr`. */
static void count_use(const struct qpmd_rss *rss, const struct qpmd_rss_attr *attr, int change)
{
	const bool nic_hashes = attr->types != 0 && rss->device->caps.flags & QPMD_CAP_DEVX;

	if (attr->default_queue == NULL)
		return;
	for (uint32_t i = 0, last = period(rss->device, attr); i <= last; i++) {
		queue_at(attr, i)->base.users += change;
		rxq_add_hashing(queue_at(attr, i), nic_hashes ? change : 0);
	}
	for (unsigned int tunnel = 0; tunnel < TUNNEL_TYPES; tunnel++)
		if (rss->tunnel_flows[tunnel] != 0)
			count_tunnel(rss, attr, tunnel, change);
}

void rss_add_flow(struct qpmd_rss *rss, enum qpmd_tunnel tunnel, int change)
{
	const bool had_some = rss->tunnel_flows[tunnel] != 0;
	struct qpmd_rss_attr attr;

	rss->users += change;
	if (!rss->offloads_tunnels)
		return;
	rss->tunnel_flows[tunnel] += change;
	if (had_some == (rss->tunnel_flows[tunnel] != 0))
		return;
	expand_attr(rss, rss->kept_attr, &attr);
	count_tunnel(rss, &attr, tunnel, change);
}

static int apply_in_nic(struct qpmd_rss *rss, const struct qpmd_rss_attr *attr)
{
	struct nic_rss_conf conf = {
		.domain = rss->domain,
		.default_queue = &attr->default_queue->base.nic,
		.types = attr->types,
		.ignored = attr->ignored,
		.symmetric = attr->symmetric,
		.tunneled = offloads_tunnels(attr),
		.inner = attr->inner,
		.fixed = attr->fixed,
		.lro = rss->lro,
	};
	uint32_t table[QPMD_MAX_RSS_TABLE];

	memcpy(conf.key, attr->key, sizeof(conf.key));
	for (uint32_t i = 0; i < rss->device->caps.rss_table_size; i++)
		table[i] = attr->table[i]->base.nic.rings.number;
	return nic_rss_apply(rss->device->nic, &rss->in_nic, &conf, table);
}

/* `old` is NULL for a new context. */
static int apply(struct qpmd_rss *rss, const struct qpmd_rss_attr *old,
		 const struct qpmd_rss_attr *attr)
{
	const size_t size = kept_size(rss->kept_entries);
	const bool in_nic = rss->device->caps.flags & QPMD_CAP_DEVX;
	int err;

	count_use(rss, attr, 1);
	err = in_nic ? apply_in_nic(rss, attr) : soft_rss_apply(rss, attr);
	if (err != 0 && in_nic && old != NULL)
		apply_in_nic(rss, old);
	if (err != 0 || old != NULL)
		count_use(rss, err == 0 ? old : attr, -1);
	if (err == 0)
		device_write_attr(rss->device, rss->kept_attr, RTE_PTR_SUB(attr + 1, size), size);
	return err;
}

int qpmd_modify_rss(struct qpmd_rss *rss, const struct qpmd_rss_attr *attr)
{
	CONTROL_CALL(rss->device);
	int err = check_attr(rss->device, attr);
	struct qpmd_rss_attr old;

	expand_attr(rss, rss->kept_attr, &old);
	if (err == 0)
		err = check_change(rss, &old, attr);
	return err != 0 ? err : apply(rss, &old, attr);
}

static void release(struct qpmd_rss *rss)
{
	struct qpmd_rss_attr attr;

	expand_attr(rss, rss->kept_attr, &attr);
	nic_rss_destroy(rss->device->nic, rss->in_nic);
	soft_rss_release(rss);
	count_use(rss, &attr, -1);
	LIST_REMOVE(rss, link);
	rte_free(rss);
}

int rss_create(struct qpmd_device *device, const struct transport_domain *domain,
	       const struct qpmd_rss_attr *attr, struct qpmd_rss **result)
{
	const uint32_t kept_entries =
		attr->fixed ? period_within(attr, QPMD_MAX_RSS_TABLE) : QPMD_MAX_RSS_TABLE;
	int err = check_attr(device, attr);
	struct qpmd_rss *rss;

	if (err != 0)
		return err;
	rss = nic_allocate(device->nic, sizeof(*rss) + kept_size(kept_entries), 0);
	if (rss == NULL)
		return error_no_memory("an RSS context");
	rss->device = device;
	rss->domain = domain;
	rss->kept_entries = kept_entries;
	rss->offloads_tunnels = offloads_tunnels(attr);
	rss->lro = common_lro(device, attr);
	LIST_INSERT_HEAD(&device->rss_contexts, rss, link);
	err = apply(rss, NULL, attr);
	if (err != 0) {
		release(rss);
		return err;
	}
	*result = rss;
	return 0;
}

int qpmd_create_rss(struct qpmd_device *device, const struct qpmd_rss_attr *attr,
		    struct qpmd_rss **result)
{
	CONTROL_CALL(device);
	return rss_create(device, nic_transport_domain(device->nic), attr, result);
}

void qpmd_query_rss(const struct qpmd_rss *rss, struct qpmd_rss_attr *attr)
{
	uint8_t kept[sizeof(*attr)];

	device_read_attr(rss->device, kept, rss->kept_attr, kept_size(rss->kept_entries));
	expand_attr(rss, kept, attr);
}

int qpmd_destroy_rss(struct qpmd_rss *rss)
{
	if (rss == NULL)
		return 0;
	CONTROL_CALL(rss->device);
	if (rss->users != 0)
		return FAIL(
			EBUSY,
			"the RSS context belongs to a flow, the filter or a QP: remove that first");
	release(rss);
	return 0;
}

int rss_destination(struct qpmd_rss *rss, const struct qpmd_match *match, struct destination *to)
{
	if (rss->in_nic == NULL)
		return nic_queue_destination(&rss->source->base.nic, false, to);
	return nic_rss_destination(rss->device->nic, rss->in_nic, match, to);
}

uint64_t rss_missed(const struct qpmd_device *device)
{
	const struct qpmd_rss *rss;
	uint64_t missed = 0;

	LIST_FOREACH(rss, &device->rss_contexts, link)
		missed += rss->soft != NULL ? rss->soft->missed : 0;
	return missed;
}

void rss_close(struct qpmd_device *device)
{
	while (!LIST_EMPTY(&device->rss_contexts))
		release(LIST_FIRST(&device->rss_contexts));
}
