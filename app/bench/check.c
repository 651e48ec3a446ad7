/* SPDX-License-Identifier: BSD-3-Clause */
#include "check.h"

#include <err.h>
#include <stdlib.h>

#include <rte_mbuf_dyn.h>
#include <rte_net.h>
#include <rte_tcp.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include <qpmd/ipoib.h>

/* What `qpmd-sim --generate` sends. */
enum {
	FLOWS = 4096
};

static struct {
	uint64_t received, by_flow[FLOWS];
	rte_mbuf_timestamp_t time;
	struct tally sent;
} seen;

/* An IP packet's parts, in a copy of it. */
struct parts {
	struct frame_view frame;
	struct rte_ipv4_hdr *v4; /* one of these two */
	struct rte_ipv6_hdr *v6;
	uint8_t *addresses, *l4;
	bool tcp;
};

static void expect(bool holds, const char *what)
{
	if (!holds)
		errx(EXIT_FAILURE, "packet %" PRIu64 " has the wrong %s", seen.received, what);
}

static struct frame_view view_packet(const struct bench *bench, const struct rte_mbuf *packet)
{
	static uint8_t copy[UINT16_MAX + 1] __rte_aligned(8);
	const bool ipoib = bench->workload.features & IPOIB;
	struct frame_view frame = {.ip = copy};

	expect(packet->pkt_len <= UINT16_MAX &&
		       rte_mbuf_check(packet, true, &(const char *){0}) == 0,
	       "chain");
	frame.length = packet->pkt_len;
	memmove(copy, rte_pktmbuf_read(packet, 0, frame.length, copy), frame.length);
	if (!ipoib || bench->workload.work == WORK_MAC_SWAP)
		return view_ethernet(copy, frame.length);
	frame.link.to = frame.link.from =
		*RTE_MBUF_DYNFIELD(packet, rte_mbuf_dynfield_lookup(QPMD_IPOIB_PEER_FIELD, NULL),
				   struct rte_ether_addr *);
	return frame;
}

static struct parts parts_of(struct frame_view frame)
{
	struct rte_ipv4_hdr *v4 = (void *)frame.ip;
	struct rte_ipv6_hdr *v6 = (void *)frame.ip;

	if (v4->version_ihl == RTE_IPV4_VHL_DEF)
		return (struct parts){frame, .v4 = v4, .addresses = (uint8_t *)&v4->src_addr,
				      (uint8_t *)(v4 + 1), v4->next_proto_id == IPPROTO_TCP};
	return (struct parts){frame, .v6 = v6, .addresses = (uint8_t *)&v6->src_addr,
			      (uint8_t *)(v6 + 1), v6->proto == IPPROTO_TCP};
}

/* The packet in the case's tunnel, or else the packet itself. */
static struct parts innermost(const struct bench *bench, struct parts outer)
{
	uint8_t *ip = outer.l4 + VXLAN_OVERHEAD;

	if (!(bench->workload.features & TUNNEL))
		return outer;
	return parts_of((struct frame_view){.ip = ip,
					    .length = outer.frame.length - (ip - outer.frame.ip)});
}

static size_t l4_checksum_offset(const struct parts *parts)
{
	return parts->tcp ? offsetof(struct rte_tcp_hdr, cksum)
			  : offsetof(struct rte_udp_hdr, dgram_cksum);
}

static void fill_checksums(const struct parts *parts)
{
	unaligned_uint16_t *sum = (void *)(parts->l4 + l4_checksum_offset(parts));

	*sum = 0;
	*sum = parts->v4 != NULL ? rte_ipv4_udptcp_cksum(parts->v4, parts->l4)
				 : rte_ipv6_udptcp_cksum(parts->v6, parts->l4);
	if (parts->v4 != NULL) {
		parts->v4->hdr_checksum = 0;
		parts->v4->hdr_checksum = rte_ipv4_cksum(parts->v4);
	}
}

/* The cases in a tunnel carry UDP over IPv4. */
static uint32_t type_of(const struct bench *bench, const struct parts *parts)
{
	if (bench->workload.features & TUNNEL)
		return RTE_PTYPE_L3_IPV4_EXT_UNKNOWN | RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_VXLAN |
		       RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN | RTE_PTYPE_INNER_L4_UDP;
	return (parts->v4 != NULL ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN : RTE_PTYPE_L3_IPV6_EXT_UNKNOWN) |
	       (parts->tcp ? RTE_PTYPE_L4_TCP : RTE_PTYPE_L4_UDP);
}

static void check_bytes(const struct parts *parts)
{
	expect(parts->frame.length ==
		       (parts->v4 != NULL
				? rte_be_to_cpu_16(parts->v4->total_length)
				: sizeof(*parts->v6) + rte_be_to_cpu_16(parts->v6->payload_len)),
	       "length");
	expect((parts->v4 != NULL ? rte_ipv4_udptcp_cksum_verify(parts->v4, parts->l4)
				  : rte_ipv6_udptcp_cksum_verify(parts->v6, parts->l4)) == 0,
	       "bytes");
}

/* The low bits of the source address count the flows from 1. */
static void check_order(const struct bench *bench, const struct parts *parts)
{
	const uint8_t *low = parts->addresses + (parts->v4 != NULL ? 4 : 16) - 2;
	const unsigned int flow = ((low[0] << 8 | low[1]) - 1) & (FLOWS - 1);

	expect(bench->workload.queues > 1 || flow == seen.received % FLOWS, "place in the order");
	seen.by_flow[flow]++;
}

static void check_hash(const struct parts *parts, const struct rte_mbuf *packet)
{
	const size_t words = parts->v4 != NULL ? 2 : 8;
	static uint8_t key[40] __rte_aligned(4);
	uint32_t tuple[9];

	if (seen.received == 0)
		require(rte_eth_dev_rss_hash_conf_get(0,
						      &(struct rte_eth_rss_conf){key, sizeof(key)}),
			"read the key");
	/* The ports follow the addresses. */
	memcpy(tuple, parts->addresses, (words + 1) * sizeof(tuple[0]));
	for (size_t i = 0; i <= words; i++)
		tuple[i] = rte_be_to_cpu_32(tuple[i]);
	expect(packet->ol_flags & RTE_MBUF_F_RX_RSS_HASH &&
		       packet->hash.rss == rte_softrss(tuple, words + 1, key),
	       "hash");
}

static uint32_t peer_of(const struct rte_ether_addr *mac)
{
	const uint8_t *bytes = mac->addr_bytes;

	return (bytes[1] << 16 | bytes[2] << 8 | bytes[3]) - FIRST_PEER_QPN;
}

/*
 * With a GRH the MAC address ends in a number of qpmd's choice. The capture shows where it leads.
 */
static void check_sender(const struct bench *bench, const struct parts *parts)
{
	const uint8_t *mac = parts->frame.link.from.addr_bytes;
	const uint32_t peer = peer_of(&parts->frame.link.from),
		       peers = case_peers(&bench->workload);
	rte_be64_t number;

	memcpy(&number, parts->l4 + sizeof(struct rte_udp_hdr), sizeof(number));
	expect((bench->workload.features & GRH ||
		(uint32_t)(mac[4] << 8 | mac[5]) == FIRST_PEER_LID + peer) &&
		       peer == rte_be_to_cpu_64(number) % (peers > FLOWS ? 4 * FLOWS : FLOWS) %
				       peers,
	       "sender");
}

static void check_time(const struct rte_mbuf *packet)
{
	const rte_mbuf_timestamp_t before = seen.time;
	uint64_t flag;
	int field;

	require(rte_mbuf_dyn_rx_timestamp_register(&field, &flag), "find the timestamp");
	seen.time = *RTE_MBUF_DYNFIELD(packet, field, rte_mbuf_timestamp_t *);
	expect(packet->ol_flags & flag && seen.time != 0 && seen.time >= before, "timestamp");
}

void check_received(const struct bench *bench, struct rte_mbuf *packet)
{
	const unsigned int features = bench->workload.features;
	const struct parts parts = innermost(bench, parts_of(view_packet(bench, packet)));
	const uint64_t flags = packet->ol_flags;

	check_bytes(&parts);
	expect((packet->packet_type & ~RTE_PTYPE_L2_MASK) == type_of(bench, &parts), "type");
	check_order(bench, &parts);
	if (bench->workload.queues > 1)
		check_hash(&parts, packet);
	if (features & IPOIB)
		check_sender(bench, &parts);
	if (features & TIMESTAMPS)
		check_time(packet);
	expect(!(features & CHECKSUMS) ||
		       (flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD,
	       "verdict on its checksum");
	expect(!(features & VLAN) || (parts.frame.link.vlan == 0 && packet->vlan_tci == CASE_VLAN &&
				      flags & RTE_MBUF_F_RX_VLAN_STRIPPED),
	       "tag");
	expect(!(features & MARKS) ||
		       (flags & RTE_MBUF_F_RX_FDIR_ID && packet->hash.fdir.hi == CASE_MARK),
	       "mark");
	expect(!(features & LRO) || (flags & RTE_MBUF_F_RX_LRO && parts.v4 != NULL &&
				     rte_ipv4_cksum(parts.v4) == 0 &&
				     packet->pkt_len > (LRO_SEGMENTS - 1) * bench->workload.size),
	       "segments");
	seen.received++;
}

/* The outer headers of a tunnel follow the length and the ID of the inner packet. */
static void add_frame(const struct bench *bench, struct parts outer, const struct parts *inner)
{
	outer.frame.length = inner->frame.ip + inner->frame.length - outer.frame.ip;
	if (bench->workload.features & TUNNEL && bench->workload.work == WORK_SEND &&
	    outer.v4 != NULL && inner->v4 != NULL) {
		((struct rte_udp_hdr *)outer.l4)->dgram_len =
			rte_cpu_to_be_16(outer.frame.length - sizeof(*outer.v4));
		outer.v4->total_length = rte_cpu_to_be_16(outer.frame.length);
		outer.v4->packet_id = inner->v4->packet_id;
		outer.v4->hdr_checksum = 0;
		outer.v4->hdr_checksum = rte_ipv4_cksum(outer.v4);
	}
	tally_add(&seen.sent, &bench->workload, &outer.frame);
}

/* The cases use TSO on IPv4 only. */
static void add_segments(const struct bench *bench, struct parts outer, struct parts parts,
			 uint32_t mss)
{
	struct rte_tcp_hdr *tcp = (void *)parts.l4;
	uint8_t *payload = (uint8_t *)(tcp + 1);
	const uint32_t header = payload - parts.frame.ip, size = parts.frame.length - header;

	for (uint32_t at = 0; at < size; at += mss) {
		parts.frame.length = header + RTE_MIN(mss, size - at);
		memmove(payload, payload + at, parts.frame.length - header);
		parts.v4->total_length = rte_cpu_to_be_16(parts.frame.length);
		parts.v4->packet_id = rte_cpu_to_be_16(at / mss);
		tcp->sent_seq = rte_cpu_to_be_32(at);
		fill_checksums(&parts);
		add_frame(bench, outer, &parts);
	}
}

/* Makes each mbuf of a packet that the application made unlike any other. */
static void stamp(struct rte_mbuf *mbuf)
{
	static uint32_t serial;

	for (; mbuf != NULL; mbuf = mbuf->next, serial++)
		memcpy(rte_pktmbuf_mtod_offset(mbuf, void *, mbuf->data_len - sizeof(serial)),
		       &serial, sizeof(serial));
}

void check_sending(const struct bench *bench, struct rte_mbuf *packet)
{
	const uint64_t flags = packet->ol_flags;
	struct parts parts, inner;

	if (bench->workload.work == WORK_SEND)
		stamp(packet);
	parts = parts_of(view_packet(bench, packet));
	if (bench->workload.features & IPOIB)
		parts.frame.link.from = (struct rte_ether_addr){0};
	if (bench->workload.features & GRH) {
		parts.frame.link.guid =
			FIRST_PEER_GUID + PEER_GUID_STEP * peer_of(&parts.frame.link.to);
		memcpy(&parts.frame.link.to.addr_bytes[4], &(rte_be16_t){RTE_BE16(FIRST_PEER_LID)},
		       sizeof(rte_be16_t));
	}
	if (flags & RTE_MBUF_F_TX_VLAN)
		parts.frame.link.vlan = packet->vlan_tci;
	inner = innermost(bench, parts);
	if (flags & RTE_MBUF_F_TX_L4_MASK) {
		/* A checksum that was right already would prove nothing. */
		*rte_pktmbuf_mtod_offset(packet, uint8_t *,
					 packet->outer_l2_len + packet->outer_l3_len +
						 packet->l2_len + packet->l3_len +
						 l4_checksum_offset(&inner)) ^= 1;
		fill_checksums(&inner);
	}
	if (flags & RTE_MBUF_F_TX_TCP_SEG && inner.v4 != NULL)
		add_segments(bench, parts, inner, packet->tso_segsz);
	else
		add_frame(bench, parts, &inner);
}

struct tally check_finish(uint64_t delivered)
{
	for (uint32_t flow = 0; flow < FLOWS; flow++)
		if (seen.by_flow[flow] != delivered / FLOWS + (flow < delivered % FLOWS))
			errx(EXIT_FAILURE, "packets of flow %u were lost or repeated", flow);
	return seen.sent;
}
