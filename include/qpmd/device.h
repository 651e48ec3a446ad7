/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Finding and opening a device, and its port, counters, clock and registered memory.
 *
 * A device is one PCI function of a ConnectX, and has one port. There are two backends. With the
 * kernel backend, Linux's mlx5 driver stays bound to the function and keeps its netdev, as with
 * DPDK's net_mlx5. With the VFIO backend, the function is bound to vfio-pci and has no netdev.
 *
 * DevX is the interface through which rdma-core lets an application send firmware commands. Where
 * the firmware does not offer it, qpmd uses plain verbs, and has fewer features.
 */
#ifndef QPMD_DEVICE_H
#define QPMD_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_ether.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qpmd_device;

/** Returns one line that gives the cause of the calling thread's last failure, and its fix. */
const char *qpmd_last_error(void);

/**
 * The names of one PCI function or subfunction. A name that it does not have is an empty string.
 */
struct qpmd_identity {
	char pci[32];    /**< Such as "0000:03:00.0", or for a subfunction "mlx5_core.sf.2". */
	char rdma[64];   /**< Such as "mlx5_0". */
	char netdev[16]; /**< Such as "eth2". */
	char driver[32]; /**< The kernel driver that the function is bound to. */
	int numa_node;   /**< -1 if unknown. */
	__extension__ union {
		uint32_t reserved[27];
		/**
		 * It is a virtual function or a subfunction. The physical function then decides the
		 * link and the largest frame, and whether the promiscuous modes take effect.
		 */
		bool is_virtual;
	};
};

/** Lists the ConnectX functions of this host. Release `*list` with free(). It works without EAL. */
int qpmd_list_devices(struct qpmd_identity **list, unsigned int *count);

/**
 * Finds a function by the name of its RDMA device, the name of its netdev, or its PCI address. The
 * address may omit the PCI domain, and may be in either letter case. It works without EAL.
 */
int qpmd_find_device(const char *name, struct qpmd_identity *identity);

/** The events that qpmd_options::on_event is told of. */
enum qpmd_event {
	/** The link went up or down, or an InfiniBand port was given a new LID. */
	QPMD_EVENT_LINK,
	/**
	 * The firmware has failed, or the port's P_Key has moved in the P_Key table. Bursts return
	 * 0 until you call qpmd_reopen().
	 */
	QPMD_EVENT_FAILED,
	/**
	 * The function was removed. On InfiniBand it may instead be the IPoIB interface that is
	 * gone: it was deleted or moved to another network namespace, or it is a bond that has
	 * failed over. Bursts return 0, and you should close the device.
	 */
	QPMD_EVENT_REMOVED,
	/** A flow counter has aged. See qpmd_list_aged(). */
	QPMD_EVENT_AGED,
};

/**
 * How an InfiniBand port sends and receives. The QP of the kernel's IPoIB netdev is called the
 * underlay. An overlay QP is one that shares the underlay's QP number, and so its link address. In
 * every mode but `ud` and `vfio`, flows take the received packets from the underlay.
 */
enum qpmd_ipoib_mode {
	/**
	 * Uses the first of `overlay`, `overlay-uid0` and `split` that the firmware accepts. It
	 * also stops using DevX if packets turn out to reach only queues that were made through
	 * verbs.
	 */
	QPMD_IPOIB_AUTO,
	QPMD_IPOIB_OVERLAY, /**< Sends through overlay QPs. */
	/** The same, but those QPs are in a verbs context without DevX (firmware user ID 0). */
	QPMD_IPOIB_OVERLAY_UID0,
	/** Sends through plain UD QPs. Checksums are computed in software, and there is no TSO. */
	QPMD_IPOIB_SPLIT,
	/** Sends and receives through plain UD QPs, which have link addresses of their own. */
	QPMD_IPOIB_UD,
	/** qpmd makes the underlay QP itself. This is the only mode of the VFIO backend. */
	QPMD_IPOIB_VFIO,
};

/** The options of qpmd_open(). All zeros is right for most applications. */
struct qpmd_options {
	bool no_devx;         /**< Use plain verbs even if the firmware offers DevX. */
	bool no_compression;  /**< Turn CQE compression off on receive queues. */
	bool no_multi_packet; /**< Turn enhanced multi-packet write (eMPW) off on send queues. */
	enum qpmd_ipoib_mode ipoib_mode;
	bool ipoib_native; /**< The bursts carry bare IP packets. See <qpmd/ipoib.h>. */
	/**
	 * The partition, for InfiniBand with the VFIO backend. 0 takes the first in the P_Key
	 * table. The kernel backend always uses the netdev's partition.
	 */
	uint16_t pkey;
	/** Called on EAL's interrupt thread. It may call any function, even qpmd_close(). */
	void (*on_event)(enum qpmd_event event, void *arg);
	void *event_arg;
	/**
	 * Called with one line for each firmware command, and for each kernel call that issues
	 * commands.
	 */
	void (*trace)(const char *line);
	/**
	 * For InfiniBand with the kernel backend: use the port's IPoIB interface that has this QP
	 * number, whichever of the port's names was given. With 0 the name alone decides.
	 */
	uint32_t underlay_qpn;
	uint64_t reserved[16];
};

/**
 * Opens the function that qpmd_find_device() finds for `name`. A function that is bound to vfio-pci
 * gets the VFIO backend. Any other gets the kernel backend, which needs CAP_NET_RAW. `options` may
 * be NULL.
 */
int qpmd_open(const char *name, const struct qpmd_options *options, struct qpmd_device **result);

/**
 * Resets the device, as qpmd_close() and qpmd_open() with the same options would. Every queue, flow
 * and other object on it is destroyed. The handle stays valid, registered memory stays registered,
 * and secondary processes stay attached. No other call may run on the device meanwhile. If it
 * fails, you may call only qpmd_reopen(), qpmd_unregister_memory() and qpmd_close().
 */
int qpmd_reopen(struct qpmd_device *device, const char *name);

/**
 * Destroys whatever is left on the device, restores the port's MTU, speeds and pause frames, and
 * closes it. Accepts NULL.
 */
void qpmd_close(struct qpmd_device *device);

/**
 * Maps the device's doorbell into a secondary process, so that the process can send. Until then
 * qpmd_tx_burst() sends nothing there, and returns 0. It returns `-ENOTSUP` with the VFIO backend,
 * and on Ethernet without DevX. In the primary process it does nothing.
 */
int qpmd_attach(struct qpmd_device *device);

/** Undoes qpmd_attach(). */
void qpmd_detach(struct qpmd_device *device);

/** The bits of qpmd_caps::flags. */
enum qpmd_capability {
	QPMD_CAP_VFIO = 1 << 0, /**< The device has the VFIO backend. */
	/** It has DevX. RSS is then done by the NIC, and flows can have any match and target. */
	QPMD_CAP_DEVX = 1 << 1,
	QPMD_CAP_CHECKSUM = 1 << 2,     /**< IPv4, TCP and UDP checksum offload, for Rx and Tx. */
	QPMD_CAP_TSO = 1 << 3,          /**< TCP segmentation offload. */
	QPMD_CAP_VLAN_STRIP = 1 << 4,   /**< qpmd_rxq_attr::vlan_strip works. */
	QPMD_CAP_COMPRESSION = 1 << 5,  /**< Receive queues use CQE compression. */
	QPMD_CAP_MULTI_PACKET = 1 << 6, /**< Send queues use eMPW. */
	QPMD_CAP_TIMESTAMP = 1 << 7,    /**< qpmd_rxq_attr::timestamp and qpmd_read_clock() work. */
	QPMD_CAP_INTERRUPT = 1 << 8,    /**< qpmd_rxq_attr::interrupt works. */
	QPMD_CAP_COUNT = 1 << 9,        /**< qpmd_target::count works. */
	QPMD_CAP_INFINIBAND = 1 << 10,  /**< The port is InfiniBand. See <qpmd/ipoib.h>. */
	QPMD_CAP_RCA = 1 << 11,         /**< QPs can have receive core affinity (RCA). */
	QPMD_CAP_BLOCK_MCAST_LB = 1 << 12, /**< QPMD_QP_CREATE_BLOCK_MCAST_LB works. */
	/** qpmd_query_missed() includes the frames that the NIC drops. */
	QPMD_CAP_MISSED = 1 << 13,
	QPMD_CAP_STRIDING = 1 << 14,     /**< qpmd_rxq_attr::striding works. */
	QPMD_CAP_END_PADDING = 1 << 15,  /**< qpmd_rxq_attr::end_padding works. */
	QPMD_CAP_KEEP_FCS = 1 << 16,     /**< qpmd_rxq_attr::keep_fcs works. */
	QPMD_CAP_BUFFER_SPLIT = 1 << 17, /**< qpmd_rxq_attr::segments works. */
	QPMD_CAP_MONITOR = 1 << 18,      /**< qpmd_rxq_monitor() works. */
	/** The port has link speeds, pause frames and a module. See <qpmd/port.h>. */
	QPMD_CAP_PORT_CONTROL = 1 << 19,
	QPMD_CAP_LRO = 1 << 20, /**< qpmd_rxq_attr::max_lro works. */
	/**
	 * The NIC has a software parser: it can be told where a packet's inner headers are. Tx
	 * checksums and TSO then work in any tunnel over UDP or IP.
	 */
	QPMD_CAP_SOFTWARE_PARSER = 1 << 21,
};

/** The tunnels that a card may be able to parse, each on its standard UDP port or IP protocol. */
enum qpmd_tunnel {
	QPMD_TUNNEL_NONE,
	QPMD_TUNNEL_VXLAN,     /**< UDP port 4789. */
	QPMD_TUNNEL_VXLAN_GPE, /**< UDP port 4790. */
	QPMD_TUNNEL_GENEVE,    /**< UDP port 6081. */
	QPMD_TUNNEL_GRE,
	QPMD_TUNNEL_GTPU, /**< UDP port 2152. */
	QPMD_TUNNEL_IP,   /**< IPv4 or IPv6 directly in either of them. */
};

/** What a device can do. */
struct qpmd_caps {
	struct qpmd_identity identity;
	char firmware[32];        /**< The firmware's version. */
	uint32_t flags;           /**< Bits of enum qpmd_capability. */
	uint32_t ifindex;         /**< The netdev's interface index; 0 with the VFIO backend. */
	uint32_t max_descriptors; /**< The most that one queue can have. */
	uint32_t rss_table_size; /**< The entries of qpmd_rss_attr::table in use: a power of two. */
	uint32_t min_inline;     /**< The NIC needs this many bytes of each frame inside its WQE. */
	uint32_t clock_khz;      /**< The frequency of qpmd_read_clock(). */
	uint16_t max_mtu;
	/**
	 * With this many send queues or more, the NIC is likely to limit the rate of short frames
	 * unless they go inline. See qpmd_txq_attr::max_inline. It is 0 if the port cannot inline.
	 */
	uint16_t inline_queues;
	__extension__ union {
		uint64_t reserved[16];
		struct {
			/** Bit `1 << t` for each enum qpmd_tunnel that it parses. */
			uint32_t tunnels;
			uint32_t max_group; /**< The highest value of qpmd_match::group. */
		};
	};
};

/** Returns the device's capabilities. They are constant until it is closed or reopened. */
const struct qpmd_caps *qpmd_query_device(const struct qpmd_device *device);

#define QPMD_MIN_MTU 68
/** A frame can be this much longer than the MTU, for its Ethernet header and one VLAN tag. */
#define QPMD_FRAME_OVERHEAD 18

struct qpmd_port {
	struct rte_ether_addr mac;
	uint16_t mtu;
	bool link_up;
	uint32_t speed_mbps; /**< 0 if unknown. */
	__extension__ union {
		uint64_t reserved[8];
		struct {
			uint32_t supported_speeds; /**< Bits of enum qpmd_speed; 0 if unknown. */
			bool fixed_speed;          /**< Autonegotiation is off. */
		};
	};
};

/** Reads the port's present MAC address, MTU and link state. */
int qpmd_query_port(struct qpmd_device *device, struct qpmd_port *port);

/**
 * Sets the port's MTU. It fails if a running receive queue could not hold frames of that size.
 *
 * With the kernel backend it changes the netdev's MTU too, which needs CAP_NET_ADMIN. Without that
 * capability it accepts only an MTU up to the netdev's, and a longer frame is still received if it
 * fits the buffers. On InfiniBand the MTU belongs to the partition, so this call only sets the size
 * that receive queues must be able to hold. See also qpmd_identity::is_virtual.
 */
int qpmd_set_mtu(struct qpmd_device *device, uint16_t mtu);

/**
 * Sets the link up or down. With the kernel backend a change needs CAP_NET_ADMIN, and also sets the
 * netdev up or down. A virtual function or subfunction cannot set the link down.
 */
int qpmd_set_link(struct qpmd_device *device, bool up);

/**
 * Enables local loopback for the device's queues that belong to no QP. They then receive each
 * other's multicast, and on Ethernet also each other's unicast to the port's own addresses. It is
 * off at first. A change applies to the queues, RSS contexts and flows that are created after it.
 */
int qpmd_set_loopback(struct qpmd_device *device, bool on);

/** Counts the frames that were dropped for lack of a buffer, since the device was opened. */
int qpmd_query_missed(struct qpmd_device *device, uint64_t *missed);

/** Frames that the physical port dropped, whichever queue they were for. These are never reset. */
struct qpmd_port_drops {
	uint64_t oversize;  /**< The frame was longer than the MTU allows. */
	uint64_t bad_crc;   /**< The frame was damaged on the wire. */
	uint64_t congested; /**< The NIC's own buffer was full. */
	uint64_t reserved[13];
};

/**
 * Reads those counters. This is slow, since it takes several firmware commands. They are zero on a
 * virtual function, and on InfiniBand.
 */
int qpmd_query_port_drops(struct qpmd_device *device, struct qpmd_port_drops *drops);

/** Reads the clock that receive timestamps come from. Its frequency is qpmd_caps::clock_khz. */
int qpmd_read_clock(struct qpmd_device *device, uint64_t *ticks);

/**
 * Registers memory with the NIC, so that frames in it are sent without being copied. Mempools and
 * EAL's heaps are registered automatically. The memory must stay mapped until you unregister it.
 */
int qpmd_register_memory(struct qpmd_device *device, void *address, size_t length);

/** Undoes qpmd_register_memory(). Call it only when no queue holds a packet in that range. */
int qpmd_unregister_memory(struct qpmd_device *device, void *address, size_t length);

#ifdef __cplusplus
}
#endif
#endif
