/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * IP over InfiniBand (IPoIB).
 *
 * On an InfiniBand port the bursts still carry Ethernet frames, and qpmd converts them. Each MAC
 * address stands for a peer's IPoIB link address. Its bytes are 02, then the peer's QP number in
 * three bytes, then a number for the peer's port in two bytes, which is usually that port's LID. So
 * swapping a frame's two MAC addresses answers its sender. qpmd itself answers the ARP requests and
 * neighbour solicitations that the application sends.
 *
 * With qpmd_options::ipoib_native the bursts carry bare IP packets instead.
 */
#ifndef QPMD_IPOIB_H
#define QPMD_IPOIB_H

#include <qpmd/flow.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * With qpmd_options::ipoib_native, the name of the mbuf dynamic field that holds a packet's sender
 * or receiver, as a struct rte_ether_addr. A multicast MAC address there sends the packet to the
 * group of its IP destination. For a packet to send, rte_mbuf::packet_type must say IPv4 or IPv6.
 */
#define QPMD_IPOIB_PEER_FIELD "qpmd_ipoib_peer"

/** When the port has this many neighbours, it forgets them all and learns them again. */
#define QPMD_MAX_NEIGHBOURS 12288
/** The most multicast groups that a port can be in, for receiving and sending together. */
#define QPMD_MAX_GROUPS 256

/** What to tell the user when QPMD_IPOIB_AUTO has ended in QPMD_IPOIB_SPLIT. */
#define QPMD_IPOIB_SPLIT_WARNING                                                                  \
	"split is the only mode left: it sends from QPs that cannot receive, so a peer that "     \
	"learns QP numbers from packets (as Windows may) can misdirect all its traffic for this " \
	"host. Update the firmware, or use ipoib_mode=ud"

/** Returns the name of a mode, such as "overlay", or NULL if there is no such mode. */
const char *qpmd_ipoib_mode_name(enum qpmd_ipoib_mode mode);

/**
 * A claim names traffic to take from the kernel, as the driver's `claim` argument does. One
 * with neither an IP version nor a protocol names all unicast IP.
 */
struct qpmd_claim {
	union qpmd_ip address, mask; /**< The IP destination. */
	uint8_t ip_version;          /**< 4 or 6 if it has an address. Otherwise 0, for both. */
	uint8_t prefix;              /**< The number of bits that `mask` has set. */
	uint8_t protocol; /**< IPPROTO_UDP or IPPROTO_TCP if it has a port. Otherwise 0. */
	uint16_t port;    /**< The destination port. */
	char name[52];    /**< Its canonical text, however it was spelled. */
	uint32_t reserved[9];
};

/**
 * Parses `ADDRESS[/PREFIX]`, `udp:PORT`, `tcp:PORT` or `all`. It returns `-EINVAL` for any other
 * text, for a prefix with host bits set, and for a prefix of multicast groups. It works without
 * EAL.
 */
int qpmd_parse_claim(const char *text, struct qpmd_claim *claim);

/** The global identifier of a port or a multicast group. */
struct qpmd_gid {
	uint8_t bytes[16];
};

/**
 * Packets that were dropped since the device was opened. Those that a queue dropped are also
 * counted in its qpmd_queue_stats::errors.
 */
struct qpmd_ipoib_drops {
	/** ARP and ND messages that were invalid, or that came faster than qpmd could read them. */
	uint64_t malformed;
	/** Frames to send that were not IP, or whose MAC address stands for no link address. */
	uint64_t unroutable;
	/** The port's own multicast, and multicast of other partitions. These are not errors. */
	uint64_t looped;
	uint64_t reserved[5];
};

struct qpmd_ipoib_info {
	enum qpmd_ipoib_mode mode; /**< The mode in use, which is never QPMD_IPOIB_AUTO. */
	struct qpmd_gid gid;
	/** The QP number that peers send to. It is the netdev's, except in modes ud and vfio. */
	uint32_t qpn;
	uint32_t qkey;
	uint16_t lid, sm_lid; /**< The port's own LID, and the subnet manager's. */
	uint16_t pkey, pkey_index;
	/**
	 * Whether the subnet administrator (SA) answers. Without it the port can reply to the
	 * packets that it receives, but it cannot resolve neighbours or use multicast.
	 */
	bool has_sa;
	char sa_problem[160];        /**< If the SA does not answer: the cause and the fix. */
	uint32_t neighbours, groups; /**< How many the port has. */
	struct qpmd_ipoib_drops drops;
	uint64_t reserved[8];
};

/**
 * Reads the port's mode, addresses and counters. It returns `-ENOTSUP` on Ethernet, as
 * qpmd_query_path() and qpmd_list_neighbours() do. Unlike them, it works in a secondary process
 * too.
 */
int qpmd_query_ipoib(struct qpmd_device *device, struct qpmd_ipoib_info *info);

/** The path to another port, from the SA's path record. */
struct qpmd_path {
	struct qpmd_gid gid;
	uint16_t lid;
	uint16_t mtu;     /**< In bytes. */
	uint8_t sl, rate; /**< The service level, and a value of enum ibv_rate. */
	uint32_t reserved[6];
};

/**
 * Asks the SA for the path to a port, and waits up to 5 seconds for the answer. It returns
 * `-EHOSTUNREACH` if the SA knows no path.
 */
int qpmd_query_path(struct qpmd_device *device, const struct qpmd_gid *gid, struct qpmd_path *path);

struct qpmd_neighbour {
	union qpmd_ip ip;
	uint8_t ip_version;
	struct rte_ether_addr mac; /**< The MAC address that stands for it. */
	uint32_t qpn;
	struct qpmd_path path; /**< Its LID is 0 until the path is known. */
	uint32_t reserved[6];
};

/** Copies up to `room` neighbours to `list`. Returns how many it copied, or `-errno`. */
int qpmd_list_neighbours(struct qpmd_device *device, struct qpmd_neighbour *list,
			 unsigned int room);

#ifdef __cplusplus
}
#endif
#endif
