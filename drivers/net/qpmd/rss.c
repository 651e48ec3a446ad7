/* SPDX-License-Identifier: BSD-3-Clause */
/* RSS: ethdev's hash functions, key and redirection table. */
#include "port.h"

void spreading_init(struct spreading *spreading, const uint16_t *queues, uint16_t count)
{
	struct qpmd_rss_attr defaults;

	qpmd_init_rss_attr(&defaults, NULL, 0);
	memset(spreading, 0, sizeof(*spreading));
	memcpy(spreading->key, defaults.key, sizeof(spreading->key));
	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE && count != 0; i++)
		spreading->table[i] = queues != NULL ? queues[i % count] : i % count;
	spreading->default_queue = spreading->table[0];
}

static void translate(const struct rte_eth_dev *dev, const struct spreading *spreading,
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
		{RTE_ETH_RSS_L3_SRC_ONLY, .ignored = QPMD_RSS_DST_IP},
		{RTE_ETH_RSS_L3_DST_ONLY, .ignored = QPMD_RSS_SRC_IP},
		{RTE_ETH_RSS_L4_SRC_ONLY, .ignored = QPMD_RSS_DST_PORT},
		{RTE_ETH_RSS_L4_DST_ONLY, .ignored = QPMD_RSS_SRC_PORT},
	};
	const uint64_t functions = rte_eth_rss_hf_refine(spreading->hash_functions);

	*attr = (struct qpmd_rss_attr){.default_queue =
					       dev->data->rx_queues[spreading->default_queue]};
	memcpy(attr->key, spreading->key, sizeof(attr->key));
	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE; i++)
		attr->table[i] = dev->data->rx_queues[spreading->table[i]];
	for (size_t i = 0; i < RTE_DIM(meanings); i++)
		if (functions & meanings[i].functions) {
			attr->types |= meanings[i].type;
			attr->ignored |= meanings[i].ignored;
		}
}

int spreading_create(struct rte_eth_dev *dev, const struct spreading *spreading,
		     struct qpmd_rss **rss)
{
	struct qpmd_rss_attr attr;

	translate(dev, spreading, &attr);
	return qpmd_create_rss(port_of(dev)->device, &attr, rss);
}

static int commit(struct rte_eth_dev *dev, const struct spreading *spreading)
{
	struct port *port = port_of(dev);
	struct qpmd_rss_attr attr;
	int err = 0;

	if (port->rss != NULL) {
		translate(dev, spreading, &attr);
		err = logged(dev, qpmd_modify_rss(port->rss, &attr));
	}
	if (err == 0)
		port->spreading = *spreading;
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
		     struct spreading *spreading)
{
	int err = check_key(dev, conf);

	if (err == 0 && conf->rss_key != NULL)
		memcpy(spreading->key, conf->rss_key, sizeof(spreading->key));
	spreading->hash_functions = conf->rss_hf;
	return err;
}

int rss_configure(struct rte_eth_dev *dev, struct spreading *spreading)
{
	const struct rte_eth_conf *conf = &dev->data->dev_conf;
	const struct port *port = port_of(dev);

	spreading_init(spreading, NULL, dev->data->nb_rx_queues);
	if (port->spread_over == dev->data->nb_rx_queues)
		memcpy(spreading->table, port->spreading.table, sizeof(spreading->table));
	return conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG
		       ? read_hash(dev, &conf->rx_adv_conf.rss_conf, spreading)
		       : 0;
}

int rss_set_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct spreading spreading = port_of(dev)->spreading;
	int err = read_hash(dev, conf, &spreading);

	if (err == 0)
		err = commit(dev, &spreading);
	if (err == 0)
		dev->data->dev_conf.rx_adv_conf.rss_conf.rss_hf = conf->rss_hf;
	return err;
}

int rss_get_hash(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct spreading *spreading = &port_of(dev)->spreading;

	if (conf->rss_key != NULL && conf->rss_key_len != 0 &&
	    conf->rss_key_len < QPMD_RSS_KEY_SIZE)
		return check_key(dev, conf);
	if (conf->rss_key != NULL)
		memcpy(conf->rss_key, spreading->key, sizeof(spreading->key));
	conf->rss_key_len = QPMD_RSS_KEY_SIZE;
	conf->rss_hf = spreading->hash_functions;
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

/* A smaller table is repeated, which spreads exactly as it would alone. */
int rss_set_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	struct spreading spreading = port_of(dev)->spreading;
	int err = check_size(dev, size);

	for (unsigned int i = 0; i < QPMD_MAX_RSS_TABLE && err == 0; i++) {
		const uint16_t *entry = chosen_entry(entries, i % size);

		if (entry != NULL)
			spreading.table[i] = *entry;
	}
	return err != 0 ? err : commit(dev, &spreading);
}

int rss_get_table(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *entries, uint16_t size)
{
	int err = check_size(dev, size);

	for (uint16_t i = 0; i < size && err == 0; i++) {
		uint16_t *entry = chosen_entry(entries, i);

		if (entry != NULL)
			*entry = port_of(dev)->spreading.table[i];
	}
	return err;
}
