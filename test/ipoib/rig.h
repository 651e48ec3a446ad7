/* SPDX-License-Identifier: BSD-3-Clause */
/* Two workers between ports that are rings, with a clock that the test moves. */
#ifndef QPMD_TEST_IPOIB_RIG_H
#define QPMD_TEST_IPOIB_RIG_H

#include "check.h"
#include "ipoib/forward/datagram.h"
#include "ipoib/forward/fast_path.h"

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

enum {
	RIG_RING = 1024
};

/* An ARP or ND message on Ethernet. Only a reply has target_mac. */
struct arp_nd_frame {
	bool request;
	struct in6_addr sender;
	struct rte_ether_addr sender_mac;
	struct in6_addr target;
	struct rte_ether_addr target_mac;
};

extern struct port_config rig;
extern port_test rig_every_port, rig_no_port;
extern const struct rte_ether_addr remote_mac, host_mac; /* on the fabric, and behind the peer */
extern const struct suite claim_suite, fragment_suite, gso_suite, worker_suite, router_suite;

int rig_set_up(void **state);
/* Also checks that no mbuf was lost, freed twice or overrun. */
int rig_tear_down(void **state);

struct in6_addr ip(const char *text);

/* UDP with right checksums, of `length` bytes of IP. Its MAC addresses suit the side it is from. */
struct rte_mbuf *udp(enum side from, struct in6_addr source, struct in6_addr destination,
		     uint16_t length);
struct rte_mbuf *arp_nd_packet(struct arp_nd_frame message);
struct datagram parsed(struct rte_mbuf *packet);

/* Gives a packet to a worker, and lets it run. */
void arrive_on(uint16_t queue, enum side from, struct rte_mbuf *packet);
void arrive(enum side from, struct rte_mbuf *packet);
void wait_ms(uint64_t ms);

unsigned int waiting(enum side at);
/* The next packet that worker 0 sent there. It lasts until the next of these three calls. */
struct rte_mbuf *sent(enum side to);
struct arp_nd_frame sent_arp_nd(enum side to);
void discard_sent(enum side to);

#define assert_same(a, b)          assert_memory_equal(&(a), &(b), sizeof(a))
#define assert_drops(cause, count) assert_int_equal(rig.workers[0]->counters.drops[cause], count)
void assert_ip(struct in6_addr address, const char *text);

#endif
