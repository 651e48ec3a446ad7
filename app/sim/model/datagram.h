/* SPDX-License-Identifier: BSD-3-Clause */
/* InfiniBand's unreliable datagrams as they cross the cable, from the LRH to the VCRC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	GID_BYTES = 16,
	GRH_BYTES = 40,
	IB_MTU = 4096,
	IPOIB_HEADER_BYTES = 4,
	DATAGRAM_MAX_BYTES = IB_MTU + 80,
	FIRST_MULTICAST_LID = 0xc000,
	GSI_QPN = 1,
	MULTICAST_QPN = 0xffffff,
	DEFAULT_PKEY = 0xffff,
	IPOIB_QKEY = 0x0b1b,
};

#define GSI_QKEY 0x80010000U

struct datagram {
	uint16_t dlid, slid, pkey;
	uint8_t sl;
	uint32_t source_qpn, destination_qpn, qkey;
	bool global; /* the fields of the GRH count */
	uint8_t traffic_class, hop_limit;
	uint32_t flow_label;
	uint8_t sgid[GID_BYTES], dgid[GID_BYTES];
	const uint8_t *payload;
	size_t size;
};

/* Returns the packet's size. Its CRCs are zero: nothing on this cable checks them. */
size_t datagram_build(const struct datagram *datagram, uint8_t packet[DATAGRAM_MAX_BYTES]);
/* False unless it is a whole UD SEND. */
bool datagram_parse(struct datagram *datagram, const uint8_t *packet, size_t size);
/* Of a packet that has one. */
const uint8_t *datagram_grh(const uint8_t *packet);
/* Fills in the invariant CRC, for a capture. */
void datagram_seal(uint8_t *packet, size_t size);
