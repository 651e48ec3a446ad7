/* SPDX-License-Identifier: BSD-3-Clause */
#include "rss.h"

void rss_config_init(struct rss_config *rss_config, const uint16_t *queues, uint16_t count)
{
	struct qpmd_rss_attr defaults;

	qpmd_init_rss_attr(&defaults, NULL, 0);
	memset(rss_config, 0, sizeof(*rss_config));
	memcpy(rss_config->key, defaults.key, sizeof(rss_config->key));
	for (unsigned int i = 0, at = 0; i < QPMD_MAX_RSS_TABLE && count != 0; i++) {
		rss_config->table[i] = queues != NULL ? queues[at] : at;
		at = at + 1 < count ? at + 1 : 0;
	}
	rss_config->default_queue = rss_config->table[0];
}

static void translate(const struct rte_eth_dev *dev, const struct rss_config *rss_config,
		      struct qpmd_rss_attr *attr)
{
	static const struct {
		uint64_t functions;
		uint32_t type, ignored;
	} meanings[] = {
		{RSS_IPV4_ADDRESSES, .type = QPMD_RSS_IPV4},
		{RTE_ETH_RSS_NONFRAG_IPV4_TCP, .type = QPMD_RSS_IPV4_TCP},
		{RTE_ETH_RSS_NONFRAG_IPV4_UDP, .type = QPMD_RSS_IPV4_UDP},
		{RSS_IPV6_ADDRESSES, .type = QPMD_RSS_IPV6},
		{RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_IPV6_TCP_EX, .type = QPMD_RSS_IPV6_TCP},
		{RTE_ETH_RSS_NONFRAG_IPV6_UDP | RTE_ETH_RSS_IPV6_UDP_EX, .type = QPMD_RSS_IPV6_UDP},
		{RTE_ETH_RSS_ESP, .type = QPMD_RSS_IPV4_ESP | QPMD_RSS_IPV6_ESP},
		{RTE_ETH_RSS_L3_SRC_ONLY, .ignored = QPMD_RSS_DST_IP},
		{RTE_ETH_RSS_L3_DST_ONLY, .ignored = QPMD_RSS_SRC_IP},
		{RTE_ETH_RSS_L4_SRC_ONLY, .ignored = QPMD_RSS_DST_PORT},
		{RTE_ETH_RSS_L4_DST_ONLY, .ignored = QPMD_RSS_SRC_PORT},
	};
	const uint64_t functions = rte_eth_rss_hf_refine(rss_config->hash_functions);

	*attr = (struct qpmd_rss_attr){
		.default_queue = dev->data->rx_queues[rss_config->default_queue],
		.symmetric = rss_config->symmetric,
		.tunnel_offload = rss_config->tunnel_offload,
		.inner = rss_config->inner,
		.fixed = rss_config->fixed,
	};
	memcpy(attr->key, rss_config->key, sizeof(attr->key));
	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE; i++)
		attr->table[i] = dev->data->rx_queues[rss_config->table[i]];
	for (size_t i = 0; i < RTE_DIM(meanings); i++)
		if (functions & meanings[i].functions) {
			attr->types |= meanings[i].type;
			attr->ignored |= meanings[i].ignored;
		}
}

int rss_create_context(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		       struct qpmd_rss **rss)
{
	struct qpmd_rss_attr attr;

	translate(dev, rss_config, &attr);
	return qpmd_create_rss(port_of(dev)->device, &attr, rss);
}

int rss_modify_context(struct rte_eth_dev *dev, const struct rss_config *rss_config,
		       struct qpmd_rss *rss)
{
	struct qpmd_rss_attr attr;

	translate(dev, rss_config, &attr);
	return qpmd_modify_rss(rss, &attr);
}

static int commit(struct rte_eth_dev *dev, const struct rss_config *rss_config)
{
	struct port *port = port_of(dev);
	const int err =
		port->rss != NULL ? logged(dev, rss_modify_context(dev, rss_config, port->rss)) : 0;

	if (err == 0)
		port->rss_config = *rss_config;
	return err;
}

/* ethdev lets a key of the usual 40 bytes go without its length. */
static int check_key(struct rte_eth_dev *dev, const struct rte_eth_rss_conf *conf)
{
	if (conf->rss_key == NULL || conf->rss_key_len == 0 ||
	    conf->rss_key_len == QPMD_RSS_KEY_SIZE)
		return 0;
	return REFUSE(dev, EINVAL, "the RSS key has %u bytes: give one of %d", conf->rss_key_len,
		      QPMD_RSS_KEY_SIZE);
}

static int read_hash(struct rte_eth_dev *dev, const struct rte_eth_rss_conf *conf,
		     struct rss_config *rss_config)
{
	int err = check_key(dev, conf);

	if (err == 0 && conf->rss_key != NULL)
		memcpy(rss_config->key, conf->rss_key, sizeof(rss_config->key));
	rss_config->hash_functions = conf->rss_hf;
	return err;
}

int rss_configure(struct rte_eth_dev *dev, struct rss_config *rss_config)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	const struct port *port = port_of(dev);

	rss_config_init(rss_config, NULL, dev->data->nb_rx_queues);
	if (port->rss_queue_count == dev->data->nb_rx_queues)
		memcpy(rss_config->table, port->rss_config.table, sizeof(rss_config->table));
	return conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG
		       ? read_hash(dev, &conf->rx_adv_conf.rss_conf, rss_config)
		       : 0;
}

int rss_set_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct rss_config rss_config = port_of(dev)->rss_config;
	int err = read_hash(dev, conf, &rss_config);

	if (err == 0)
		err = commit(dev, &rss_config);
	if (err == 0)
		dev->data->dev_conf.rx_adv_conf.rss_conf.rss_hf = conf->rss_hf;
	return err;
}

int rss_get_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct rss_config *rss_config = &port_of(dev)->rss_config;

	if (conf->rss_key != NULL && conf->rss_key_len != 0 &&
	    conf->rss_key_len < QPMD_RSS_KEY_SIZE)
		return check_key(dev, conf);
	if (conf->rss_key != NULL)
		memcpy(conf->rss_key, rss_config->key, sizeof(rss_config->key));
	conf->rss_key_len = QPMD_RSS_KEY_SIZE;
	conf->rss_hf = rss_config->hash_functions;
	return 0;
}

static int check_size(struct rte_eth_dev *dev, uint16_t size)
{
	const uint32_t own = port_of(dev)->caps.rss_table_size;

	if (rte_is_power_of_2(size) && size <= own)
		return 0;
	return REFUSE(dev, EINVAL,
		      "a table cannot have %u entries: give %u, or a smaller power of two", size,
		      own);
}

static uint16_t *chosen_entry(struct rte_eth_rss_reta_entry64 *entries, uint16_t index)
{
	struct rte_eth_rss_reta_entry64 *group = &entries[index / RTE_ETH_RETA_GROUP_SIZE];
	const unsigned int within = index % RTE_ETH_RETA_GROUP_SIZE;

	return group->mask >> within & 1 ? &group->reta[within] : NULL;
}

/* A smaller table is repeated, which spreads packets exactly as it would alone. */
int rss_set_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	struct rss_config rss_config = port_of(dev)->rss_config;
	int err = check_size(dev, size);

	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE && err == 0; i++) {
		const uint16_t *entry = chosen_entry(entries, i % size);

		if (entry != NULL)
			rss_config.table[i] = *entry;
	}
	return err != 0 ? err : commit(dev, &rss_config);
}

int rss_get_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	int err = check_size(dev, size);

	for (uint16_t i = 0; i < size && err == 0; i++) {
		uint16_t *entry = chosen_entry(entries, i);

		if (entry != NULL)
			*entry = port_of(dev)->rss_config.table[i];
	}
	return err;
}
