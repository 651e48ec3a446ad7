/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any rte_flow rule, on a modelled card that judges the commands. A rule can be created if and only
 * if it validates. The input has the attributes, then the items, then the actions.
 */
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

#include <rte_ethdev.h>
#include <rte_flow.h>

#include "input.h"

enum {
	PORT,
	QUEUES = 4,
	LOW = 64,
	MAX_STEPS = 8,
	MAX_BLOCKS = 8 * MAX_STEPS
};

enum {
	HAS_SPEC = 1 << 0,
	HAS_MASK = 1 << 1,
	HAS_LAST = 1 << 2
};

static void *blocks[MAX_BLOCKS];
static unsigned int block_count;

/* A queue keeps the TIR that its first rule made. */
static void use_once(uint16_t queue)
{
	const struct rte_flow_item items[] = {{RTE_FLOW_ITEM_TYPE_IPV4}, {0}};
	const struct rte_flow_action actions[] = {
		{RTE_FLOW_ACTION_TYPE_QUEUE, &(struct rte_flow_action_queue){queue}}, {0}};

	RTE_VERIFY(rte_flow_create(PORT, &(struct rte_flow_attr){.ingress = 1}, items, actions,
				   NULL) != NULL &&
		   rte_flow_flush(PORT, NULL) == 0);
}

int LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	struct rte_mempool *pool;

	/* The port stays open, and LSan does not search EAL's memory for its pointers. */
	__lsan_disable();
	start_eal("net_qpmd0,dev=mlx5_0");
	pool = rte_pktmbuf_pool_create("pool", 1024, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	RTE_VERIFY(rte_eth_dev_configure(PORT, QUEUES, 0, &(struct rte_eth_conf){0}) == 0);
	for (int queue = 0; queue < QUEUES; queue++)
		RTE_VERIFY(rte_eth_rx_queue_setup(PORT, queue, 64, 0, NULL, pool) == 0);
	RTE_VERIFY(rte_eth_dev_start(PORT) == 0);
	for (int queue = 0; queue < QUEUES; queue++)
		use_once(queue);
	__lsan_enable();
	return 0;
}

/* Of exactly this size, so that ASan sees any read beyond. Mostly zero, as real masks are. */
static void *take_block(struct input *input, size_t size)
{
	void *block = blocks[block_count++] = calloc(1, RTE_MAX(size, (size_t)1));

	take_changes(input, block, RTE_MAX(size, (size_t)1));
	return block;
}

struct kind {
	int type;
	size_t size;
};

/* A low byte picks a type that qpmd knows. Any other is itself the type. */
static struct kind kind_of(uint8_t byte, const struct kind *known, size_t count)
{
	if (byte < LOW)
		return known[byte % count];
	for (size_t i = 0; i < count; i++)
		if (known[i].type == (int8_t)byte)
			return known[i];
	return (struct kind){(int8_t)byte};
}

#define ITEM(NAME, name)                                                       \
	{                                                                      \
		RTE_FLOW_ITEM_TYPE_##NAME, sizeof(struct rte_flow_item_##name) \
	}
#define ACTION(NAME, name)                                                         \
	{                                                                          \
		RTE_FLOW_ACTION_TYPE_##NAME, sizeof(struct rte_flow_action_##name) \
	}

static bool take_item(struct input *input, struct rte_flow_item *item)
{
	static const struct kind known[] = {
		{RTE_FLOW_ITEM_TYPE_END},
		{RTE_FLOW_ITEM_TYPE_VOID},
		ITEM(ETH, eth),
		ITEM(VLAN, vlan),
		ITEM(IPV4, ipv4),
		ITEM(IPV6, ipv6),
		ITEM(UDP, udp),
		ITEM(TCP, tcp),
		ITEM(IPV6_FRAG_EXT, ipv6_frag_ext),
		ITEM(ICMP, icmp),
		ITEM(ICMP6, icmp6),
		ITEM(ESP, esp),
		ITEM(VXLAN, vxlan),
		ITEM(VXLAN_GPE, vxlan_gpe),
		ITEM(GENEVE, geneve),
		ITEM(GTP, gtp),
		ITEM(GTPU, gtp),
		ITEM(GRE, gre),
		{RTE_FLOW_ITEM_TYPE_GRE_KEY, sizeof(rte_be32_t)},
	};
	const uint8_t byte = take_byte(input), parts = byte != 0 ? take_byte(input) : 0;
	const struct kind kind = kind_of(byte, known, RTE_DIM(known));

	item->type = kind.type;
	item->spec = parts & HAS_SPEC ? take_block(input, kind.size) : NULL;
	item->mask = parts & HAS_MASK ? take_block(input, kind.size) : NULL;
	item->last = parts & HAS_LAST ? take_block(input, kind.size) : NULL;
	return kind.type != RTE_FLOW_ITEM_TYPE_END;
}

static const void *take_rss(struct input *input)
{
	struct rte_flow_action_rss *rss = take_block(input, sizeof(*rss));

	rss->key_len %= 64;
	rss->queue_num %= 1024;
	rss->key = rss->key == NULL ? take_block(input, rss->key_len) : NULL;
	rss->queue =
		rss->queue == NULL ? take_block(input, rss->queue_num * sizeof(uint16_t)) : NULL;
	return rss;
}

static bool take_action(struct input *input, struct rte_flow_action *action)
{
	static const struct kind known[] = {
		{RTE_FLOW_ACTION_TYPE_END},
		{RTE_FLOW_ACTION_TYPE_VOID},
		ACTION(MARK, mark),
		{RTE_FLOW_ACTION_TYPE_FLAG},
		ACTION(QUEUE, queue),
		{RTE_FLOW_ACTION_TYPE_DROP},
		ACTION(COUNT, count),
		{RTE_FLOW_ACTION_TYPE_RSS},
		ACTION(JUMP, jump),
		ACTION(AGE, age),
		{RTE_FLOW_ACTION_TYPE_INDIRECT},
	};
	const struct kind kind = kind_of(take_byte(input), known, RTE_DIM(known));
	const int type = kind.type;

	action->type = type;
	if (type == RTE_FLOW_ACTION_TYPE_END || take_byte(input) == 0)
		action->conf = NULL;
	else if (type == RTE_FLOW_ACTION_TYPE_RSS)
		action->conf = take_rss(input);
	else
		action->conf = take_block(input, kind.size);
	return type != RTE_FLOW_ACTION_TYPE_END;
}

static void try_rule(struct input *input)
{
	struct rte_flow_action actions[MAX_STEPS + 1] = {0};
	struct rte_flow_item items[MAX_STEPS + 1] = {0};
	struct rte_flow_attr attr = {.ingress = 1};
	struct rte_flow_error error = {0};
	bool valid;

	take_changes(input, &attr, sizeof(attr));
	for (int i = 0; i < MAX_STEPS && take_item(input, &items[i]);)
		i++;
	for (int i = 0; i < MAX_STEPS && take_action(input, &actions[i]);)
		i++;
	valid = rte_flow_validate(PORT, &attr, items, actions, &error) == 0;
	if (rte_flow_create(PORT, &attr, items, actions, &error) != NULL)
		RTE_VERIFY(valid);
	else if (valid)
		rte_panic("a valid rule is refused: %s\n", error.message);
	else
		RTE_VERIFY(error.type != RTE_FLOW_ERROR_TYPE_NONE && error.message[0] != '\0');
	while (block_count != 0)
		free(blocks[--block_count]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	for (int rules = 0; rules < 4 && input.left != 0; rules++)
		try_rule(&input);
	RTE_VERIFY(rte_flow_flush(PORT, NULL) == 0);
	return 0;
}
