/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Receive side scaling (RSS). An RSS context distributes the packets that flows steer to it among
 * receive queues, by a Toeplitz hash of their addresses and ports.
 */
#ifndef QPMD_RSS_H
#define QPMD_RSS_H

#include <qpmd/queue.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qpmd_rss;

#define QPMD_RSS_KEY_SIZE  40
#define QPMD_MAX_RSS_TABLE 512

/** The packets to hash. Each packet is hashed by the most specific type that covers it. */
enum qpmd_rss_type {
	QPMD_RSS_IPV4 = 1 << 0,     /**< Any IPv4 packet, even a fragment, by its addresses. */
	QPMD_RSS_IPV4_TCP = 1 << 1, /**< TCP that is not a fragment, by its addresses and ports. */
	QPMD_RSS_IPV4_UDP = 1 << 2,
	QPMD_RSS_IPV6 = 1 << 3,
	QPMD_RSS_IPV6_TCP = 1 << 4,
	QPMD_RSS_IPV6_UDP = 1 << 5,
	QPMD_RSS_ALL = (1 << 6) - 1, /**< All of the above. */
	/** ESP by its SPI, and by its addresses too with QPMD_RSS_IPV4. It needs QPMD_CAP_DEVX. */
	QPMD_RSS_IPV4_ESP = 1 << 6,
	QPMD_RSS_IPV6_ESP = 1 << 7,
};

/** The inputs of the hash, in the order in which it reads them. */
enum qpmd_rss_field {
	QPMD_RSS_SRC_IP = 1 << 0,
	QPMD_RSS_DST_IP = 1 << 1,
	QPMD_RSS_SRC_PORT = 1 << 2,
	QPMD_RSS_DST_PORT = 1 << 3,
};

/** Start from qpmd_init_rss_attr(), since a key of all zeros gives every packet the hash 0. */
struct qpmd_rss_attr {
	/**
	 * The indirection table. A hashed packet goes to `table[hash % qpmd_caps::rss_table_size]`.
	 */
	struct qpmd_rxq *table[QPMD_MAX_RSS_TABLE];
	struct qpmd_rxq *default_queue; /**< It gets the packets that none of `types` covers. */
	uint8_t key[QPMD_RSS_KEY_SIZE];
	uint32_t types;   /**< Bits of enum qpmd_rss_type. */
	uint32_t ignored; /**< Bits of enum qpmd_rss_field: the inputs to leave out of the hash. */
	__extension__ union {
		uint64_t reserved[8];
		/** All of these but `fixed` need QPMD_CAP_DEVX. */
		struct {
			/** A reply gets the same hash as its request. `ignored` must be 0. */
			bool symmetric;
			/**
			 * The packet types and checksum flags of tunnelled packets describe the
			 * inner headers too. This and `inner` cannot be changed later.
			 */
			bool tunnel_offload;
			/** `types` apply to the inner headers. Implies `tunnel_offload`. */
			bool inner;
			/**
			 * You will never call qpmd_modify_rss(). The context then makes only those
			 * of the NIC's objects that its flows need, which is quicker.
			 */
			bool fixed;
		};
	};
};

/**
 * Fills `attr` so that all types are distributed evenly among `count` queues, with net_mlx5's
 * default key. `count` may be any number up to the table's size. The first queue is the default
 * queue.
 */
void qpmd_init_rss_attr(struct qpmd_rss_attr *attr, struct qpmd_rxq *const *queues,
			unsigned int count);

/**
 * Creates an RSS context.
 *
 * Without QPMD_CAP_DEVX, RSS is done in software, and a queue can be in only one context. The
 * context then has a hardware queue of its own, with as many buffers as the default queue. If all
 * its queues have the same multi-consumer pool, the buffers come from that. Otherwise the context
 * makes a pool, and each queue's burst copies the packets into that queue's own pool.
 */
int qpmd_create_rss(struct qpmd_device *device, const struct qpmd_rss_attr *attr,
		    struct qpmd_rss **result);

/**
 * Changes the attributes. It may be called under traffic, and loses no packet. If all the context's
 * first queues had LRO, every new queue needs a qpmd_rxq_attr::max_lro at least as large as theirs.
 */
int qpmd_modify_rss(struct qpmd_rss *rss, const struct qpmd_rss_attr *attr);

/** Reads the attributes that are in force. */
void qpmd_query_rss(const struct qpmd_rss *rss, struct qpmd_rss_attr *attr);

/**
 * Destroys the context. It returns `-EBUSY` while a flow or the filter steers to it. With RSS in
 * software, no thread may poll its queues meanwhile. Accepts NULL.
 */
int qpmd_destroy_rss(struct qpmd_rss *rss);

#ifdef __cplusplus
}
#endif
#endif
