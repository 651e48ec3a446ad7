/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into `qpmd-bench compare`, it makes every driver get one packet in 500 wrong, in the
 * way that $SPOIL names.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include <rte_ethdev.h>

enum {
	PERIOD = 500
};

static void spoil(struct rte_mbuf **packets, const char *way)
{
	struct rte_mbuf *first = packets[0];

	if (strcmp(way, "rx-length") == 0) {
		first->pkt_len = --first->data_len;
	} else if (strcmp(way, "rx-hash") == 0) {
		first->hash.rss++;
	} else if (strcmp(way + strlen("rx-"), "order") == 0) {
		packets[0] = packets[1];
		packets[1] = first;
	} else if (strcmp(way + strlen("rx-"), "byte") == 0) {
		++*rte_pktmbuf_mtod_offset(first, uint8_t *, first->data_len - 1);
	} else {
		first->ol_flags &= ~RTE_MBUF_F_TX_L4_MASK;
	}
}

static uint16_t on_send(uint16_t port __rte_unused, uint16_t queue __rte_unused,
			struct rte_mbuf **packets, uint16_t count, void *way)
{
	static unsigned int since;

	since += count;
	if (since >= PERIOD && count >= 2) {
		spoil(packets, way);
		since = 0;
	}
	return count;
}

static uint16_t on_receive(uint16_t port, uint16_t queue, struct rte_mbuf **packets, uint16_t count,
			   uint16_t room __rte_unused, void *way)
{
	return on_send(port, queue, packets, count, way);
}

int rte_eth_dev_start(uint16_t port_id)
{
	int (*start)(uint16_t) = dlsym(RTLD_NEXT, "rte_eth_dev_start");
	char *way = getenv("SPOIL");

	if (way == NULL ||
	    (way[0] == 'r' ? rte_eth_add_rx_callback(port_id, 0, on_receive, way)
			   : rte_eth_add_tx_callback(port_id, 0, on_send, way)) == NULL)
		abort();
	return start(port_id);
}
