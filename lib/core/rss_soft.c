/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting up the software spreader of datapath/spread.h. */
#include <rte_malloc.h>
#include <rte_thash.h>

#include "core/rss.h"

static int create(struct qpmd_rss *rss, const struct qpmd_rxq *model)
{
	int err;

	rss->soft = nic_allocate(rss->device->nic, sizeof(*rss->soft), 0);
	if (rss->soft == NULL)
		return error_no_memory("a spreader");
	err = rxq_create(rss->device, rss->endpoint, &model->attr, &rss->source);
	if (err != 0)
		return err;

	rss->soft->source = &rss->source->ring;
	return qpmd_start_rxq(rss->source);
}

static bool is_free_for(const struct qpmd_rss *rss, const struct qpmd_rxq *rxq)
{
	return rxq->member.spreader == NULL || rxq->member.spreader == rss->soft;
}

/* A queue stays a member until the spreader ends, even if a later setting leaves it out. */
static struct member *join(struct soft_spreader *soft, struct qpmd_rxq *rxq)
{
	__atomic_store_n(&rxq->member.spreader, soft, __ATOMIC_RELEASE);
	return &rxq->member;
}

/* For a byte whose window of the key starts at `key`. */
static void set_byte_hashes(byte_hashes hashes, const uint8_t *key)
{
	uint32_t window[2] = {0};

	memcpy(window, key, sizeof(uint32_t) + 1);
	for (uint32_t value = 1; value <= UINT8_MAX; value++)
		hashes[value] =
			rte_is_power_of_2(value)
				? rte_softrss(&(uint32_t){value << 24}, 1, (const uint8_t *)window)
				: hashes[value & -value] ^ hashes[value & (value - 1)];
}

static void set_tuple_hashes(byte_hashes *hashes, size_t address_size,
			     const struct qpmd_rss_attr *attr)
{
	const struct {
		uint32_t field;
		size_t size;
	} tuple[] = {{QPMD_RSS_SRC_IP, address_size},
		     {QPMD_RSS_DST_IP, address_size},
		     {QPMD_RSS_SRC_PORT, sizeof(rte_be16_t)},
		     {QPMD_RSS_DST_PORT, sizeof(rte_be16_t)}};
	const uint8_t *key = attr->key;

	for (size_t i = 0; i < RTE_DIM(tuple); i++)
		for (size_t byte = 0; byte < tuple[i].size; byte++, hashes++)
			if (attr->ignored & tuple[i].field)
				memset(hashes, 0, sizeof(*hashes));
			else
				set_byte_hashes(*hashes, key++);
}

int soft_apply(struct qpmd_rss *rss, const struct qpmd_rss_attr *attr)
{

	bool available = is_free_for(rss, attr->default_queue);
	struct soft_spreader *soft;
	int err;

	for (uint32_t i = 0; i < QPMD_MAX_RSS_TABLE; i++)
		available &= is_free_for(rss, attr->table[i]);
	if (!available)
		return FAIL(
			EBUSY,
			"without DevX a queue belongs to one spreader: destroy the other first");
	err = rss->soft == NULL ? create(rss, attr->default_queue) : 0;
	if (err != 0)
		return err;
	soft = rss->soft;

	rte_spinlock_lock(&soft->lock);
	set_tuple_hashes(soft->v4, IPV4_SIZE, attr);
	set_tuple_hashes(soft->v6, IPV6_SIZE, attr);
	soft->types = attr->types;

	soft->default_member = join(soft, attr->default_queue);
	for (uint32_t i = 0; i < QPMD_MAX_RSS_TABLE; i++)
		soft->table[i] = join(soft, attr->table[i]);
	rte_spinlock_unlock(&soft->lock);
	return 0;
}

void soft_release(struct qpmd_rss *rss)
{
	struct qpmd_rxq *rxq;

	if (rss->soft == NULL)
		return;
	LIST_FOREACH(rxq, &rss->device->rxqs, link)
		if (rxq->member.spreader == rss->soft)
			rxq->member.spreader = NULL;
	if (rss->source != NULL)
		rxq_release(rss->source);
	rss->device->missed += rss->soft->missed;
	rte_free(rss->soft);
}
