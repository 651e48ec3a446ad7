/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that carry a serial number, and can be built again from it to check what arrives. */
#ifndef QPMD_TEST_FRAME_H
#define QPMD_TEST_FRAME_H

#include <netinet/in.h>

#include <rte_ether.h>
#include <rte_mbuf.h>

enum {
	FRAME_MAX = 16384
};

/* All zero: 128 bytes of UDP over IPv4 to the first NIC. */
struct frame {
	struct rte_ether_addr to;
	uint16_t vlan; /* its TCI; 0 for no tag */
	bool arp, v6, fragment;
	bool service_tag; /* the tag is 802.1ad's */
	uint8_t protocol, tos, ttl, tcp_flags;
	uint8_t src[16], dst[16];
	uint16_t src_port, dst_port;
	uint16_t length;
	uint32_t serial;
};

extern const struct rte_ether_addr nic_mac, broadcast_mac;

/* From now on frames go from this IPoIB port to itself, with the serial number at their end. */
void frame_use_ipoib(struct rte_ether_addr own);
bool frame_uses_ipoib(void);

/* A TCP or UDP flow over IPv4 or IPv6, from rte_rand(). */
struct frame frame_random(uint32_t serial);

uint32_t frame_l2_length(const struct frame *frame);
uint32_t frame_l3_length(const struct frame *frame);

/* Writes it with right checksums. Returns its length. */
uint32_t frame_write(const struct frame *frame, uint8_t bytes[FRAME_MAX]);

/* In segments of at most `segment` bytes, or 0 for as few as fit. It has l2_len to l4_len set. */
struct rte_mbuf *frame_packet(const struct frame *frame, struct rte_mempool *pool,
			      uint32_t segment);

uint32_t frame_serial(const struct rte_mbuf *packet);
void assert_frame(const struct rte_mbuf *packet, const struct frame *frame);

/* By rte_softrss(). `fields` has a bit each for source and destination address, then ports. */
uint32_t frame_hash(const struct frame *frame, const uint8_t *key, unsigned int fields);

#endif
