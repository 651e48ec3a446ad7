/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The counters, link speeds, pause frames and transceiver module of an Ethernet port.
 *
 * An InfiniBand port has none of these counters, and the other calls need QPMD_CAP_PORT_CONTROL.
 *
 * The speeds and the pause frames belong to the physical port. With the kernel backend a change
 * therefore applies to the netdev too, and needs CAP_NET_ADMIN. A virtual function cannot change
 * them. qpmd_close() and qpmd_reopen() restore both.
 */
#ifndef QPMD_PORT_H
#define QPMD_PORT_H

#include <qpmd/device.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QPMD_MAX_PORT_COUNTERS 128

/**
 * Returns the name of the port's counter number `index`, or NULL if it has no more. The names are
 * those of net_mlx5's extended statistics, such as "rx_phy_bytes". Which of them exist depends on
 * the card.
 */
const char *qpmd_port_counter_name(const struct qpmd_device *device, unsigned int index);

struct qpmd_port_counters {
	uint64_t values[QPMD_MAX_PORT_COUNTERS]; /**< By the index of qpmd_port_counter_name(). */
	uint64_t reserved[8];
};

/**
 * Reads the port's counters, which include the kernel's traffic. They count from qpmd_open(), and
 * go on across qpmd_reopen(). This is slow, since it takes many firmware commands.
 */
int qpmd_query_port_counters(struct qpmd_device *device, struct qpmd_port_counters *counters);

/** Makes those counters start from zero. It works in a secondary process too. */
int qpmd_reset_port_counters(struct qpmd_device *device);

/** The bits of a set of link speeds. All are full duplex. */
enum qpmd_speed {
	QPMD_SPEED_100M = 1 << 0,
	QPMD_SPEED_1G = 1 << 1,
	QPMD_SPEED_5G = 1 << 2,
	QPMD_SPEED_10G = 1 << 3,
	QPMD_SPEED_20G = 1 << 4,
	QPMD_SPEED_25G = 1 << 5,
	QPMD_SPEED_40G = 1 << 6,
	QPMD_SPEED_50G = 1 << 7,
	QPMD_SPEED_56G = 1 << 8,
	QPMD_SPEED_100G = 1 << 9,
	QPMD_SPEED_200G = 1 << 10,
	QPMD_SPEED_400G = 1 << 11,
	QPMD_SPEED_800G = 1 << 12,
};

/** Returns the highest of a set of speeds, in Mb/s. That is 0 for an empty set. */
uint32_t qpmd_speed_mbps(uint32_t speeds);

/**
 * Limits the link to those of `speeds` that are in qpmd_port::supported_speeds. With `fixed`, it
 * takes one speed and turns autonegotiation off. A change takes the link down for a moment.
 * `speeds` of 0, without `fixed`, restores what the port had before the first change.
 *
 * If the caller may not change the port, or the port is InfiniBand, the call succeeds only if the
 * link already runs at one of those speeds. It then changes nothing.
 */
int qpmd_set_speeds(struct qpmd_device *device, uint32_t speeds, bool fixed);

/** IEEE 802.3x flow control. The port does not negotiate it. */
struct qpmd_pause {
	bool rx; /**< The port obeys the pause frames that it receives. */
	bool tx; /**< The port sends pause frames when its own buffer fills. */
	uint16_t reserved[7];
};

/** Reads the port's flow control. */
int qpmd_query_pause(struct qpmd_device *device, struct qpmd_pause *pause);

/** Sets the port's flow control. Asking for the present setting needs no capability. */
int qpmd_set_pause(struct qpmd_device *device, const struct qpmd_pause *pause);

/** The standard that gives the layout of a module's EEPROM. The values are ethtool's and DPDK's. */
enum qpmd_module_type {
	QPMD_MODULE_SFF_8079 = 1,
	QPMD_MODULE_SFF_8472,
	QPMD_MODULE_SFF_8636,
	QPMD_MODULE_SFF_8436,
};

/** The transceiver module, or the cable, that is plugged into the port. */
struct qpmd_module {
	enum qpmd_module_type type;
	uint32_t eeprom_size;
	uint64_t reserved[3];
};

/**
 * Identifies an SFP or QSFP module. It returns `-EIO` if none is plugged in. With the kernel
 * backend it needs CAP_NET_ADMIN.
 */
int qpmd_query_module(struct qpmd_device *device, struct qpmd_module *module);

/**
 * Reads part of that module's EEPROM, whose pages follow each other as in `ethtool -m`. It needs
 * what qpmd_query_module() needs, and works in a secondary process too.
 */
int qpmd_read_module(struct qpmd_device *device, uint32_t offset, uint32_t length, void *data);

#ifdef __cplusplus
}
#endif
#endif
