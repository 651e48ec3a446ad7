/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Receive and send queues, and their burst functions.
 */
#ifndef QPMD_QUEUE_H
#define QPMD_QUEUE_H

#include <rte_mbuf.h>

#include <qpmd/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qpmd_rxq;
struct qpmd_txq;
struct rte_power_monitor_cond;

#define QPMD_MAX_QUEUES        1024  /**< The most queues of each direction on one device. */
#define QPMD_MAX_RX_SEGMENTS   32    /**< The most mbufs in a received packet. */
#define QPMD_MAX_TX_SEGMENTS   40    /**< A packet of up to this many mbufs can always be sent. */
#define QPMD_MAX_TSO_HEADER    192   /**< The most bytes of headers in a packet with TSO. */
#define QPMD_MIN_LRO           320   /**< The lowest value of qpmd_rxq_attr::max_lro. */
#define QPMD_MAX_LRO           65280 /**< The highest. */
#define QPMD_MAX_INLINE        908   /**< The longest frame that can go inline. */
#define QPMD_MAX_INLINE_HEADER 256   /**< The highest value of qpmd_txq_attr::min_inline. */

#define QPMD_MIN_LOG_STRIDE_SIZE 6
#define QPMD_MAX_LOG_STRIDE_SIZE 13
#define QPMD_MIN_LOG_STRIDES     3 /**< Some cards need 9. */
#define QPMD_MAX_LOG_STRIDES     11

/**
 * A striding RQ, which net_mlx5 calls a multi-packet RQ (MPRQ). The NIC writes packets into large
 * buffers that belong to the queue, and so reads one WQE for many packets. Each buffer is divided
 * into strides, and each packet takes a whole number of them. qpmd_rxq_attr::descriptors is then
 * the number of strides, and is raised to at least two buffers' worth.
 *
 * The burst copies a short packet into an mbuf. It attaches a longer one to an mbuf as an external
 * buffer, so no send queue that gets these mbufs may use `fast_free`. Such an mbuf stays valid
 * after its queue is destroyed. While too many of them are held, long packets are copied too.
 */
struct qpmd_striding {
	bool enabled;
	/** The log2 of the bytes in a stride. 0 means 11. */
	uint8_t log_stride_size;
	/**
	 * The log2 of the strides in a buffer, which must have 16 KiB or more. With 0, qpmd
	 * chooses.
	 */
	uint8_t log_strides;
	/** Packets of up to this many bytes are always copied. The ethdev driver uses 128. */
	uint16_t max_copy;
	uint16_t reserved[5];
};

/** Where one part of each received packet goes. See qpmd_rxq_attr::segments. */
struct qpmd_rx_segment {
	struct rte_mempool *pool;
	uint16_t
		length; /**< The most bytes in this part. 0 means all that the mbuf has room for. */
	uint16_t offset; /**< The mbuf's `data_off`. The first part adds RTE_PKTMBUF_HEADROOM. */
	uint32_t reserved[3];
};

struct qpmd_rxq_attr {
	struct rte_mempool *pool;
	/** How many buffers to keep posted. Rounded up to a power of two, and to at least 8. */
	uint32_t descriptors;
	uint16_t port_id; /**< The value for rte_mbuf::port. */
	bool scatter;     /**< Chain mbufs if one is too small for a frame of the MTU's size. */
	bool vlan_strip;  /**< Remove an 802.1Q tag, and put its TCI in rte_mbuf::vlan_tci. */
	bool timestamp;   /**< Fill DPDK's Rx timestamp field. This turns CQE compression off. */
	bool interrupt;   /**< Allow qpmd_arm_rxq(). */
	/**
	 * On InfiniBand, this queue gets the ARP and ND frames that qpmd makes for the application.
	 */
	bool arp;
	/**
	 * The NIC pads each packet to a whole cache line, which can make its PCIe writes cheaper.
	 */
	bool end_padding;
	struct qpmd_striding striding;
	__extension__ union {
		uint64_t reserved[6];
		struct {
			/**
			 * Buffer split: the NIC divides each packet into a chain with these parts,
			 * and `pool` and `scatter` are ignored. What is left of a long packet fills
			 * whole mbufs of the last part's pool. Each packet takes a power of two of
			 * `descriptors`, enough for the MTU. It excludes a striding RQ.
			 */
			const struct qpmd_rx_segment *segments;
			uint16_t segment_count; /**< From 0 to QPMD_MAX_RX_SEGMENTS. */
			/**
			 * Each frame's FCS follows the data of its last mbuf. No length and no
			 * byte counter includes it. The buffers must hold four more bytes.
			 */
			bool keep_fcs;
			/**
			 * Large receive offload (LRO): the NIC merges TCP segments into frames of
			 * up to this many bytes, which the buffers must hold. 0 turns it off. A
			 * merged packet has RTE_MBUF_F_RX_LRO, right headers and checksums, and the
			 * mean payload of its segments in `tso_segsz`. LRO turns CQE compression
			 * off, and excludes `keep_fcs` and `segments`. With RSS, all the context's
			 * queues need it.
			 */
			uint32_t max_lro;
			/** How long the NIC waits for more segments; 0 for its minimum. */
			uint16_t lro_timeout_us;
		};
	};
};

struct qpmd_txq_attr {
	/** How many packets can be in flight. Rounded up to a power of two, and to at least 64. */
	uint32_t descriptors;
	/**
	 * Obey the mbuf's IPv4, TCP and UDP checksum flags, and RTE_MBUF_F_TX_OUTER_IP_CKSUM. With
	 * that flag or an RTE_MBUF_F_TX_TUNNEL_* value, the others apply to the inner headers. That
	 * needs the tunnel to be in qpmd_caps::tunnels and on its standard port, or else
	 * QPMD_CAP_SOFTWARE_PARSER and the mbuf's header lengths. Any other such packet is dropped
	 * and counted.
	 */
	bool checksum;
	/**
	 * Obey RTE_MBUF_F_TX_TCP_SEG. In a tunnel other than GRE, or VXLAN on its standard port,
	 * that needs QPMD_CAP_SOFTWARE_PARSER.
	 */
	bool tso;
	bool vlan_insert; /**< Obey RTE_MBUF_F_TX_VLAN. */
	/**
	 * You promise that all mbufs are direct, have a reference count of 1, and share one pool.
	 */
	bool fast_free;
	/**
	 * Frames of up to this many bytes go inline in a multi-packet WQE: they are copied into it,
	 * and their mbufs are freed at once. That costs CPU cycles, and saves the NIC a read over
	 * PCIe. qpmd_caps::inline_queues says when it pays. The ethdev driver then uses 268.
	 */
	uint32_t max_inline;
	/**
	 * The same as ethdev's `tx_free_thresh`. A burst can free sent mbufs only after the NIC has
	 * written a completion. The queue requests one when it holds this many mbufs, or has only
	 * this many descriptors free. Even if this is 0, it requests one at least every 64 mbufs.
	 */
	uint32_t free_threshold;
	/**
	 * Like `max_inline`, for a frame that needs a WQE of its own: a chain, one that gets a VLAN
	 * tag, or any frame without QPMD_CAP_MULTI_PACKET. The ethdev driver uses 290.
	 */
	uint32_t max_inline_send;
	/**
	 * At least this many bytes of every frame go inline, and never fewer than
	 * qpmd_caps::min_inline. Any value but 0 turns multi-packet WQEs off for the queue.
	 */
	uint32_t min_inline;
	uint64_t reserved[7];
};

/** A queue's counters, since it was created. */
struct qpmd_queue_stats {
	uint64_t packets;
	uint64_t bytes;
	uint64_t errors;   /**< Packets that the NIC failed, or that qpmd_tx_burst() dropped. */
	uint64_t no_mbufs; /**< For a receive queue: buffers that the pool could not supply. */
	/** How often the NIC put it in the error state. It recovers by itself. */
	uint64_t failures;
	uint64_t copies; /**< For a send queue: packets that qpmd_tx_burst() had to copy. */
	uint64_t reserved[10];
};

struct qpmd_queue_info {
	uint32_t max_frame; /**< For a receive queue: the longest frame that its buffers hold. */
	bool scattered;     /**< For a receive queue: whether long frames arrive as chains. */
	char mode[128];     /**< The burst mode, such as "Vector AVX2, compressed CQEs". */
	struct qpmd_queue_stats stats;
	union {
		uint64_t reserved[8];
		/** A receive queue's own copy of qpmd_rxq_attr::segments, or NULL. */
		const struct qpmd_rx_segment *segments;
	};
};

/**
 * Creates a stopped receive queue that can hold frames of the port's present MTU. It gets packets
 * once it is started and a flow or the port's MAC filter steers to it.
 */
int qpmd_create_rxq(struct qpmd_device *device, const struct qpmd_rxq_attr *attr,
		    struct qpmd_rxq **result);

/** Destroys the queue. It returns `-EBUSY` while a flow or an RSS context uses it. Accepts NULL. */
int qpmd_destroy_rxq(struct qpmd_rxq *rxq);

/**
 * Starts the queue: registers the pool's memory, and posts buffers from it. It reads `buf_addr` and
 * `buf_len` of every mbuf in the pool, so you must not move those buffers while the queue runs.
 *
 * The queues of a QP follow that QP's state. For them, this call and the other three that start or
 * stop a queue return `-EBUSY`.
 */
int qpmd_start_rxq(struct qpmd_rxq *rxq);

/**
 * Stops the queue, and returns every buffer to the pool. Packets that were not yet read are lost.
 */
int qpmd_stop_rxq(struct qpmd_rxq *rxq);

/** Reads the queue's burst mode and counters. It is safe while another thread polls the queue. */
void qpmd_query_rxq(const struct qpmd_rxq *rxq, struct qpmd_queue_info *info);

/** Changes qpmd_rxq_attr::vlan_strip. The queue may be stopped or running. */
int qpmd_set_vlan_strip(struct qpmd_rxq *rxq, bool on);

/** Returns the queue's number of descriptors, after rounding. */
uint32_t qpmd_rxq_size(const struct qpmd_rxq *rxq);

/**
 * Returns how many packets a large enough qpmd_rx_burst() would return now. It is safe while
 * another thread polls the queue.
 *
 * Without QPMD_CAP_DEVX, RSS is done in software, and only hashing the waiting packets can tell.
 * The call then does the first half of a burst: it distributes them among the queues, and posts new
 * buffers from the pool.
 */
uint32_t qpmd_rxq_ready(struct qpmd_rxq *rxq);

/** Returns how many packets the posted buffers can hold, including those that are ready. */
uint32_t qpmd_rxq_posted(const struct qpmd_rxq *rxq);

/** Returns the file descriptor that an interrupt makes readable, or -1 if the queue has none. */
int qpmd_rxq_fd(const struct qpmd_rxq *rxq);

/** Requests one interrupt, which comes as soon as a packet is ready. */
int qpmd_arm_rxq(struct qpmd_rxq *rxq);

/** Acknowledges the interrupt, if one came. Call it between any two calls of qpmd_arm_rxq(). */
int qpmd_disarm_rxq(struct qpmd_rxq *rxq);

/**
 * Fills in the condition for rte_power_monitor(), which then sleeps until the next burst has work
 * to do. It holds only until that burst. It needs QPMD_CAP_MONITOR, and works in any process.
 */
int qpmd_rxq_monitor(const struct qpmd_rxq *rxq, struct rte_power_monitor_cond *condition);

/** Creates a stopped send queue. */
int qpmd_create_txq(struct qpmd_device *device, const struct qpmd_txq_attr *attr,
		    struct qpmd_txq **result);

/** Destroys the queue. Accepts NULL. */
int qpmd_destroy_txq(struct qpmd_txq *txq);

/** Turns qpmd_txq_attr::fast_free off. It is safe while another thread sends on the queue. */
void qpmd_disable_fast_free(struct qpmd_txq *txq);

/** Starts the queue, so that qpmd_tx_burst() can send. */
int qpmd_start_txq(struct qpmd_txq *txq);

/**
 * Stops the queue. It gives the packets in flight up to 100 ms to leave, and then frees them all.
 */
int qpmd_stop_txq(struct qpmd_txq *txq);

/**
 * Reads the queue's burst mode and counters. It is safe while another thread sends on the queue.
 */
void qpmd_query_txq(const struct qpmd_txq *txq, struct qpmd_queue_info *info);

/** Returns the queue's number of descriptors, after rounding. */
uint32_t qpmd_txq_size(const struct qpmd_txq *txq);

/**
 * Returns how many packets the queue holds for which the NIC has written no completion yet. It
 * holds none that went inline.
 */
uint32_t qpmd_txq_in_flight(const struct qpmd_txq *txq);

/**
 * Frees the packets that have been sent, and returns their number. It lets an idle sender get every
 * mbuf back: it requests a completion for the last packets, and waits up to 2 ms for that. If the
 * NIC takes longer, a later call frees the rest.
 */
uint32_t qpmd_tx_cleanup(struct qpmd_txq *txq);

/** Receives up to `count` frames, and returns how many. Their lengths do not include the FCS. */
uint16_t qpmd_rx_burst(struct qpmd_rxq *rxq, struct rte_mbuf **packets, uint16_t count);

/**
 * Takes frames to send until the queue is full, and returns how many it took. A stopped queue takes
 * none. A frame that cannot be sent, because it is too short, too long or has too many segments, is
 * taken, freed, and counted in qpmd_queue_stats::errors.
 *
 * A buffer may lie in any memory that the CPU can read. If that memory is not registered (see
 * qpmd_register_memory()), the frame is copied and its mbuf is freed at once. The same happens if
 * the queue could otherwise hold nearly all of a small pool, such as one of 128 mbufs or fewer.
 */
uint16_t qpmd_tx_burst(struct qpmd_txq *txq, struct rte_mbuf **packets, uint16_t count);

/** A burst function, with the same signature as ethdev's. */
typedef uint16_t (*qpmd_burst_fn)(void *queue, struct rte_mbuf **packets, uint16_t count);

/**
 * Returns the functions that qpmd_rx_burst() and qpmd_tx_burst() call for this device's queues.
 * They depend on the CPU and on EAL's SIMD limit, and are valid only in the calling process.
 */
void qpmd_query_bursts(const struct qpmd_device *device, qpmd_burst_fn *rx, qpmd_burst_fn *tx);

#ifdef __cplusplus
}
#endif
#endif
