/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames in tunnels: the mbufs that ask for offloads, and the bytes that must then arrive. */
#ifndef QPMD_TEST_TUNNELED_H
#define QPMD_TEST_TUNNELED_H

#include "port.h"

enum {
	BATCH = 60,
	MSS = 1000,
	STANDARD_TUNNELS = 4, /* the first so many of `tunnels` */
	FIRST_MISNAMED = 8,
	TUNNELS = 14
};

#define CHECKSUMS                                                             \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |       \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

struct tunnel {
	uint64_t flag, tso_offload; /* a card that has this offload can send the tunnel */
	uint8_t protocol;           /* 0 for IP in IP */
	uint16_t port;
	bool has_ethernet;
	uint8_t size, header[68];
};

extern const struct tunnel tunnels[TUNNELS];

struct tunneled {
	const struct tunnel *tunnel;
	bool outer_v6;
	uint16_t vlan;
	struct frame inner;
};

/* A frame's bytes, and where its headers are. */
struct image {
	uint8_t bytes[FRAME_MAX] __rte_aligned(16);
	uint32_t length, outer_l3, outer_l4, inner_l3, inner_l4;
};

void set_ip_length(uint8_t *ip, uint32_t size, uint16_t id_step);
void set_outer_lengths(struct image *image, const struct tunnel *tunnel, uint16_t id_step);
void draw(struct image *image, const struct tunneled *from, uint16_t vlan);
/* Its checksums are wrong, and its flags ask the NIC for right ones. */
struct rte_mbuf *request(const struct tunneled *from, uint32_t segment);
void assert_image(const struct rte_mbuf *packet, const struct image *image);
bool can_send(const struct tunnel *tunnel);
/* In one of the first `choices` tunnels. */
struct tunneled random_among(size_t choices);
struct tunneled random_tunneled(void);
/* Changes one of the lengths that say where the headers are. */
void misplace_headers(struct rte_mbuf *packet, unsigned int which, int change);

#endif
