/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @mainpage
 * libqpmd: packet queues on ConnectX NICs, for programs that have called rte_eal_init().
 *
 * **Errors.** A call that returns `int` gives 0 or `-errno`. After a failure qpmd_last_error()
 * names the cause and the fix, and the previous settings are still in force.
 *
 * **Threads.** One thread at a time may use a queue; its bursts take no lock. Starting, stopping or
 * destroying a queue counts as using it. Every other call is safe from any thread, under traffic.
 *
 * **Processes.** Handles are valid in DPDK secondary processes too. There the bursts, every query
 * but qpmd_query_flow(), and qpmd_set_filter() work; other calls return `-EPERM`.
 */
#ifndef QPMD_H
#define QPMD_H

#include <qpmd/device.h>
#include <qpmd/flow.h>
#include <qpmd/gsi.h>
#include <qpmd/ipoib.h>
#include <qpmd/qp.h>
#include <qpmd/queue.h>
#include <qpmd/rss.h>

#endif
