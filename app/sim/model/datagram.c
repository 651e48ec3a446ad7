/* SPDX-License-Identifier: BSD-3-Clause */
#include "datagram.h"

#include "ifc.h"
#include "packet.h"

struct mlx5_ifc_lrh_bits {
	u8 virtual_lane[0x4];
	u8 version[0x4];
	u8 sl[0x4];
	u8 reserved_at_c[0x2];
	u8 next_header[0x2];
	u8 dlid[0x10];
	u8 reserved_at_20[0x5];
	u8 words[0xb]; /* up to the ICRC */
	u8 slid[0x10];
};

struct mlx5_ifc_grh_bits {
	u8 version[0x4];
	u8 traffic_class[0x8];
	u8 flow_label[0x14];
	u8 payload_length[0x10];
	u8 next_header[0x8];
	u8 hop_limit[0x8];
	u8 sgid[0x80];
	u8 dgid[0x80];
};

/* The BTH and the DETH. */
struct mlx5_ifc_transport_bits {
	u8 opcode[0x8];
	u8 flags[0x2];
	u8 padding[0x2];
	u8 version[0x4];
	u8 pkey[0x10];
	u8 congestion[0x8];
	u8 destination_qpn[0x18];
	u8 psn[0x20];
	u8 qkey[0x20];
	u8 reserved_at_80[0x8];
	u8 source_qpn[0x18];
};

enum {
	NEXT_IS_BTH = 2,
	NEXT_IS_GRH = 3,
	GRH_VERSION = 6,
	GRH_NEXT_IS_BTH = 0x1b,
	UD_SEND_ONLY = 0x64,
	ICRC_BYTES = 4,
	VCRC_BYTES = 2,
};

static size_t transport_offset(bool global)
{
	return BYTES(lrh) + (global ? BYTES(grh) : 0);
}

static void build_grh(const struct datagram *datagram, uint8_t *grh, size_t length)
{
	SET(grh, grh, version, GRH_VERSION);
	SET(grh, grh, traffic_class, datagram->traffic_class);
	SET(grh, grh, flow_label, datagram->flow_label);
	SET(grh, grh, payload_length, length);
	SET(grh, grh, next_header, GRH_NEXT_IS_BTH);
	SET(grh, grh, hop_limit, datagram->hop_limit);
	memcpy(AT(grh, grh, sgid), datagram->sgid, GID_BYTES);
	memcpy(AT(grh, grh, dgid), datagram->dgid, GID_BYTES);
}

size_t datagram_build(const struct datagram *datagram, uint8_t packet[DATAGRAM_MAX_BYTES])
{
	size_t start = transport_offset(datagram->global), padding = -datagram->size % 4;
	size_t length = BYTES(transport) + datagram->size + padding + ICRC_BYTES;
	uint8_t *transport = packet + start;

	memset(packet, 0, start + BYTES(transport));
	SET(lrh, packet, sl, datagram->sl);
	SET(lrh, packet, next_header, datagram->global ? NEXT_IS_GRH : NEXT_IS_BTH);
	SET(lrh, packet, dlid, datagram->dlid);
	SET(lrh, packet, words, (start + length) / 4);
	SET(lrh, packet, slid, datagram->slid);
	if (datagram->global)
		build_grh(datagram, packet + BYTES(lrh), length);
	SET(transport, transport, opcode, UD_SEND_ONLY);
	SET(transport, transport, padding, padding);
	SET(transport, transport, pkey, datagram->pkey);
	SET(transport, transport, destination_qpn, datagram->destination_qpn);
	SET(transport, transport, qkey, datagram->qkey);
	SET(transport, transport, source_qpn, datagram->source_qpn);
	memset(mempcpy(transport + BYTES(transport), datagram->payload, datagram->size), 0,
	       padding + ICRC_BYTES + VCRC_BYTES);
	return start + length + VCRC_BYTES;
}

const uint8_t *datagram_grh(const uint8_t *packet)
{
	return packet + BYTES(lrh);
}

bool datagram_parse(struct datagram *datagram, const uint8_t *packet, size_t size)
{
	if (size < BYTES(lrh) || GET(lrh, packet, next_header) < NEXT_IS_BTH)
		return false;
	bool global = GET(lrh, packet, next_header) == NEXT_IS_GRH;
	const uint8_t *transport = packet + transport_offset(global);
	size_t headers = transport_offset(global) + BYTES(transport);
	size_t length = GET(lrh, packet, words) * 4UL;

	if (length > size || length < headers + ICRC_BYTES ||
	    GET(transport, transport, opcode) != UD_SEND_ONLY ||
	    length < headers + ICRC_BYTES + GET(transport, transport, padding))
		return false;
	*datagram = (struct datagram){
		.dlid = GET(lrh, packet, dlid),
		.slid = GET(lrh, packet, slid),
		.sl = GET(lrh, packet, sl),
		.pkey = GET(transport, transport, pkey),
		.source_qpn = GET(transport, transport, source_qpn),
		.destination_qpn = GET(transport, transport, destination_qpn),
		.qkey = GET(transport, transport, qkey),
		.global = global,
		.payload = packet + headers,
		.size = length - headers - ICRC_BYTES - GET(transport, transport, padding),
	};
	if (global) {
		memcpy(datagram->sgid, AT(grh, datagram_grh(packet), sgid), GID_BYTES);
		memcpy(datagram->dgid, AT(grh, datagram_grh(packet), dgid), GID_BYTES);
	}
	return true;
}

/* The fields that a switch or a router may change count as ones. */
void datagram_seal(uint8_t *packet, size_t size)
{
	bool global = GET(lrh, packet, next_header) == NEXT_IS_GRH;
	size_t covered = size - ICRC_BYTES - VCRC_BYTES;
	uint8_t masked[DATAGRAM_MAX_BYTES];

	memcpy(masked, packet, covered);
	SET(lrh, masked, virtual_lane, UINT32_MAX);
	SET(transport, masked + transport_offset(global), congestion, UINT32_MAX);
	if (global) {
		memset(masked, UINT8_MAX, BYTES(lrh));
		SET(grh, masked + BYTES(lrh), traffic_class, UINT32_MAX);
		SET(grh, masked + BYTES(lrh), flow_label, UINT32_MAX);
		SET(grh, masked + BYTES(lrh), hop_limit, UINT32_MAX);
	}
	memcpy(packet + covered, &(uint32_t){htole32(frame_fcs(masked, covered))}, ICRC_BYTES);
}
