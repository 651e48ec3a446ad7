/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Flows and the filter, which decide what the application receives. A flow steers the frames that
 * match it to a target. With the kernel backend, the kernel's netdev keeps all other frames.
 */
#ifndef QPMD_FLOW_H
#define QPMD_FLOW_H

#include <qpmd/rss.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qpmd_counter;
struct qpmd_flow;
struct qpmd_qp;

/** Priority 0 is the highest. The filter comes after all the priorities. */
#define QPMD_FLOW_PRIORITIES 15
/**
 * The most flows of one priority in group 0. Those that match QPMD_TAG_8021AD are counted
 * separately. In other groups, only the size of the card's flow tables limits them.
 */
#define QPMD_MAX_FLOWS 16384
/** The most flows that can each get a copy of one multicast group's frames. */
#define QPMD_MAX_LISTENERS 8
/** The highest value of qpmd_target::mark. */
#define QPMD_MAX_MARK 0xffffef

/** An IP address, in network byte order. */
union qpmd_ip {
	rte_be32_t v4;
	uint8_t v6[16];
};

/**
 * The values of qpmd_fields::tagged. The first three give the kind of the first VLAN tag. To that
 * you may add one of the QPMD_SECOND_TAG values. Without one, a second tag is allowed but not
 * needed.
 */
enum qpmd_tags {
	QPMD_TAG_NONE = 0,
	QPMD_TAG_8021Q = 1,  /**< TPID 0x8100. */
	QPMD_TAG_8021AD = 2, /**< TPID 0x88a8. */
	QPMD_TAG_MASK = 3,

	QPMD_SECOND_TAG_NONE = 1 << 2,
	QPMD_SECOND_TAG_8021Q = 2 << 2,
	QPMD_SECOND_TAG_8021AD = 3 << 2,
	QPMD_SECOND_TAG_MASK = 3 << 2,
};

/**
 * A frame's header fields. The integers are in host byte order. A match on any IP field must also
 * match `ip_version`.
 */
struct qpmd_fields {
	union qpmd_ip src_ip, dst_ip;
	struct rte_ether_addr dst_mac, src_mac;
	uint16_t ether_type; /**< The EtherType that follows any VLAN tags. */
	uint16_t vlan_tci;   /**< That of the first tag. It needs a match on `tagged`. */
	/** These need `protocol` to be TCP or UDP. A fragment has no ports. */
	uint16_t src_port, dst_port;
	uint16_t tcp_flags; /**< It needs `protocol` to be TCP. */
	uint8_t tagged;     /**< See enum qpmd_tags. Any mask but 0 selects the whole value. */
	uint8_t ip_version; /**< 4 or 6. */
	uint8_t fragment;   /**< 1 for an IP fragment, and 0 for a whole packet. */
	uint8_t protocol;   /**< The protocol that follows any IPv6 extension headers. */
	uint8_t tos;        /**< IPv4's type of service, or IPv6's traffic class. */
	uint8_t ttl;        /**< IPv4's time to live, or IPv6's hop limit. */
	__extension__ union {
		uint32_t reserved[5];
		struct {
			uint32_t flow_label; /**< IPv6's. */
			/** These four exist only for the outer headers. */
			uint32_t spi; /**< ESP's. It needs `protocol` to be ESP. */
				      /** The identifier and sequence number of ICMP for IPv4. */
			uint32_t icmp_data;
			/** They need `protocol` to be ICMP or ICMPv6. */
			uint8_t icmp_type, icmp_code;
		};
	};
};

/** The fields of a tunnel's header. The integers are in host byte order. */
struct qpmd_tunnel_fields {
	uint32_t id; /**< The VNI, GRE's key, or GTP-U's TEID. */
	/** What follows: an EtherType for GRE and Geneve, and the next protocol for VXLAN-GPE. */
	uint16_t protocol;
	/**
	 * The header's first 16 bits. A card can match the flags of VXLAN-GPE, the C, K and S bits
	 * of GRE, the option length and O bit of Geneve, and the E, S and PN bits and the message
	 * type of GTP-U.
	 */
	uint16_t flags;
	uint32_t reserved[2];
};

/**
 * A frame matches if it equals `value` in every bit that `mask` has set. As in rte_flow, a value
 * without its mask is ignored, and an empty mask matches every frame. This matches UDP port 7000
 * over IPv4:
 *
 *     {.value = {.ip_version = 4, .protocol = IPPROTO_UDP, .dst_port = 7000},
 *      .mask = {.ip_version = 0xff, .protocol = 0xff, .dst_port = 0xffff}}
 */
struct qpmd_match {
	struct qpmd_fields value, mask;
	unsigned int priority;
	__extension__ union {
		uint32_t reserved[63];
		struct {
			/**
			 * Every frame meets the flows of group 0. It meets those of another group,
			 * up to qpmd_caps::max_group, only after a flow has jumped there. If it
			 * matches none of them, it is dropped.
			 */
			uint32_t group;
			/**
			 * The fields below need a tunnel. It implies its IP protocol and UDP port,
			 * but you must match the outer `ip_version`. The packet types and checksum
			 * flags of frames that such a flow steers to a queue describe the inner
			 * headers too.
			 */
			enum qpmd_tunnel tunnel;
			struct qpmd_tunnel_fields tunnel_value, tunnel_mask;
			struct qpmd_fields inner_value, inner_mask;
		};
	};
};

/** What a flow writes into the mbufs of its frames, as rte_flow's FLAG and MARK actions do. */
enum qpmd_marking {
	QPMD_MARK_NONE,
	QPMD_MARK_FLAG, /**< Sets RTE_MBUF_F_RX_FDIR. */
	/**
	 * Also sets RTE_MBUF_F_RX_FDIR_ID, and puts qpmd_target::mark in rte_mbuf::hash.fdir.hi.
	 */
	QPMD_MARK_ID,
};

/** What a flow does with its frames. Set exactly one of `queue`, `rss`, `drop` and `jump`. */
struct qpmd_target {
	struct qpmd_rxq *queue;
	struct qpmd_rss *rss;
	bool drop;
	bool count; /**< Count the frames, for qpmd_query_flow(). */
	enum qpmd_marking marking;
	uint32_t mark;            /**< Used only with QPMD_MARK_ID. */
	const struct qpmd_qp *qp; /**< qpmd_qp_target() sets this, for error messages. Else NULL. */
	__extension__ union {
		uint64_t reserved[8];
		struct {
			/** In place of `count`: a counter that flows can share. */
			struct qpmd_counter *counter;
			/** Go on to this group, which is higher than the flow's own. */
			uint32_t jump;
		};
	};
};

/** Checks that the device can match this, and has room for another flow of its priority. */
int qpmd_check_match(struct qpmd_device *device, const struct qpmd_match *match);

/**
 * Steers the frames that match to the target.
 *
 * It returns `-EEXIST` if another flow has the same match and priority. The exception is a match on
 * a multicast destination in group 0: up to QPMD_MAX_LISTENERS such flows may each steer it to a
 * queue, with no mark or count. Each of those queues gets a copy of every frame.
 *
 * Without QPMD_CAP_DEVX a flow can only steer, and can match only addresses, the EtherType, the
 * protocol, the TOS and ports. On InfiniBand a flow cannot mark or jump, and cannot match
 * Ethernet's fields, tunnels, the flow label, or the fields of ICMP and ESP. There, a flow for a
 * multicast group also joins that group.
 */
int qpmd_create_flow(struct qpmd_device *device, const struct qpmd_match *match,
		     const struct qpmd_target *target, struct qpmd_flow **flow);

/**
 * Like qpmd_create_flow(), but other flows may have the same match and priority. This flow then
 * takes no frame until all those older ones are destroyed. So you can change a target by creating
 * the new flow and then destroying the old one, and each frame reaches exactly one of the two.
 */
int qpmd_create_standby_flow(struct qpmd_device *device, const struct qpmd_match *match,
			     const struct qpmd_target *target, struct qpmd_flow **flow);

/** Reads what a flow with qpmd_target::count has matched since it was created. */
int qpmd_query_flow(struct qpmd_flow *flow, uint64_t *packets, uint64_t *bytes);

/**
 * Destroys the flow. Accepts NULL. It can fail only if another flow has the same match and
 * priority, since the NIC must then be given a new rule. After such a failure the flow is still in
 * effect.
 */
int qpmd_destroy_flow(struct qpmd_flow *flow);

/** The longest timeout of a counter, in seconds. */
#define QPMD_MAX_TIMEOUT 0xffffff

struct qpmd_counter_attr {
	/**
	 * If this is not 0, the counter ages once it has counted no frame for this many seconds. It
	 * then raises QPMD_EVENT_AGED, and stays aged. Its flows go on working until you destroy
	 * them.
	 *
	 * It never ages early. It may age late by a second plus an eighth of the timeout, and by
	 * more if the firmware cannot read all such counters eight times within their timeouts.
	 */
	uint32_t timeout;
	void *context; /**< What qpmd_list_aged() gives for it. */
	uint64_t reserved[6];
};

struct qpmd_counter_state {
	uint64_t packets, bytes; /**< Since the counter was created. */
	uint32_t idle_seconds;   /**< With a timeout: since a new frame was last noticed. */
	bool aged;
	uint64_t reserved[5];
};

/** Creates a counter for qpmd_target::counter. It needs QPMD_CAP_COUNT. `attr` may be NULL. */
int qpmd_create_counter(struct qpmd_device *device, const struct qpmd_counter_attr *attr,
			struct qpmd_counter **result);

/** Reads the counter from the NIC. */
int qpmd_query_counter(struct qpmd_counter *counter, struct qpmd_counter_state *state);

/** Destroys the counter. It returns `-EBUSY` while a flow uses it. Accepts NULL. */
int qpmd_destroy_counter(struct qpmd_counter *counter);

/**
 * Stores the contexts of up to `max` aged counters, in the order in which they aged. Returns how
 * many counters have aged, which may be more than `max`.
 */
int qpmd_list_aged(struct qpmd_device *device, void **contexts, unsigned int max);

#define QPMD_MAX_FILTER_MACS  256
#define QPMD_MAX_FILTER_VLANS 128

/** An Ethernet port's MAC and VLAN filter. Broadcast and IPv6 multicast (33:33:*) always pass. */
struct qpmd_filter {
	bool promiscuous;   /**< Accept every frame, whatever its address and VLAN. */
	bool all_multicast; /**< Accept every multicast address. */
	/** Accept only untagged frames, and those with an 802.1Q tag that is in `vlans`. */
	bool filter_vlans;
	uint8_t reserved;
	unsigned int mac_count, vlan_count;
	/** Unicast and multicast addresses. The port's own address passes only if it is listed. */
	struct rte_ether_addr macs[QPMD_MAX_FILTER_MACS];
	uint16_t vlans[QPMD_MAX_FILTER_VLANS];
	uint32_t reserved2[17];
};

/**
 * Steers to `rss` the frames that pass the filter and match no flow. The filter replaces the
 * previous one, and no frame that both accept is lost.
 *
 * If `rss` is NULL, the NIC still lets the filter's addresses in, but only flows receive frames. A
 * NULL `filter` removes the filter. Remove it before you change to another `rss`. The number of
 * addresses times the number of VLANs may not exceed QPMD_MAX_FLOWS.
 */
int qpmd_set_filter(struct qpmd_device *device, const struct qpmd_filter *filter,
		    struct qpmd_rss *rss);

#ifdef __cplusplus
}
#endif
#endif
