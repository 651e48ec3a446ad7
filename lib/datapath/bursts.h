/* SPDX-License-Identifier: BSD-3-Clause */
/* The builds of rx_burst.c and tx_burst.c, named by their number of vector lanes. */
#ifndef QPMD_DATAPATH_BURSTS_H
#define QPMD_DATAPATH_BURSTS_H

#include <rte_mbuf.h>

#define BURST_JOIN(name, lanes)   name##_##lanes
#define BURST_EXPAND(name, lanes) BURST_JOIN(name, lanes)
#define BURST_NAME(name)          BURST_EXPAND(name, LANES)

typedef uint16_t burst_fn(void *queue, struct rte_mbuf **packets, uint16_t count);

burst_fn rx_burst_0, rx_burst_1, rx_burst_2;
burst_fn tx_burst_0, tx_burst_1, tx_burst_2;

#endif
