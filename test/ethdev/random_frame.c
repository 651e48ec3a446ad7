/* SPDX-License-Identifier: BSD-3-Clause */
#include "random_frame.h"

#include "port.h"

enum {
	LOCAL_TYPE = 0x88b5
};

static uint8_t *put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value;
	return at + sizeof(value);
}

/* Fields take few values, so that a rule made from one frame often matches others. */
static void write_address(void *address, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(rte_be32_t))
		((uint8_t *)address)[at] = PICK(10, 10, 10, 0xe0);
	((uint8_t *)address)[size - 1] = PICK(1, 2);
}

static uint8_t *write_ipv4(uint8_t *at, size_t size, uint8_t protocol)
{
	const size_t options = PICK(0, 0, 4, 40);
	struct rte_ipv4_hdr header = {.version_ihl = RTE_IPV4_VHL_DEF + options / 4,
				      .total_length = rte_cpu_to_be_16(size),
				      .next_proto_id = protocol};

	header.type_of_service = PICK(0, 0xb8, 0xb9);
	header.time_to_live = PICK(1, 64);
	put16((uint8_t *)&header.fragment_offset,
	      PICK(0, 0, 0, RTE_IPV4_HDR_DF_FLAG, RTE_IPV4_HDR_MF_FLAG, RTE_IPV4_HDR_MF_FLAG | 3,
		   3));
	write_address(&header.src_addr, sizeof(header.src_addr));
	write_address(&header.dst_addr, sizeof(header.dst_addr));
	memcpy(at, &header, sizeof(header));
	return at + sizeof(header) + options;
}

static uint8_t *write_ipv6(uint8_t *at, size_t size, uint8_t protocol)
{
	static const uint8_t extensions[] = {IPPROTO_HOPOPTS, IPPROTO_DSTOPTS, IPPROTO_ROUTING,
					     IPPROTO_FRAGMENT};
	struct rte_ipv6_hdr header = {.payload_len = rte_cpu_to_be_16(size - sizeof(header))};
	uint8_t *next_header = at + offsetof(struct rte_ipv6_hdr, proto);

	header.vtc_flow = rte_cpu_to_be_32(6u << 28 | PICK(0, 0xb8, 0xb9) << RTE_IPV6_HDR_TC_SHIFT |
					   PICK(0, 5, 0x8000) << 4);
	header.hop_limits = PICK(1, 64);
	write_address(&header.src_addr, sizeof(header.src_addr));
	write_address(&header.dst_addr, sizeof(header.dst_addr));
	memcpy(at, &header, sizeof(header));
	at += sizeof(header);
	for (size_t i = 0; i < RTE_DIM(extensions); i++) {
		if (!one_in(4))
			continue;
		*next_header = extensions[i];
		next_header = at;
		if (extensions[i] == IPPROTO_FRAGMENT)
			put16(at + 2, PICK(RTE_IPV6_EHDR_MF_MASK, 3 << RTE_IPV6_EHDR_FO_SHIFT));
		at += RTE_IPV6_FRAG_HDR_SIZE;
	}
	*next_header = protocol;
	return at;
}

static uint16_t pick_ip(void)
{
	return PICK(RTE_ETHER_TYPE_IPV4, RTE_ETHER_TYPE_IPV6);
}

/* Each of these two returns where the next header goes. */

static uint8_t *write_ethernet(uint8_t *at, uint32_t serial, uint16_t *type, unsigned int most_tags)
{
	const struct rte_ether_addr targets[] = {
		nic_mac, nic_mac, broadcast_mac, {{1, 0, 0x5e, 0, 0, 1}}};
	const unsigned int wanted = PICK(0, 0, 1, 1, 2);

	*type = one_in(5) ? PICK(RTE_ETHER_TYPE_ARP, LOCAL_TYPE) : pick_ip();
	memcpy(at, &targets[rte_rand_max(RTE_DIM(targets))], RTE_ETHER_ADDR_LEN);
	at[RTE_ETHER_ADDR_LEN] = PICK(2, 6);
	at += offsetof(struct rte_ether_hdr, ether_type);
	memcpy(at - sizeof(serial), &serial, sizeof(serial));
	for (unsigned int tags = RTE_MIN(wanted, most_tags); tags != 0; tags--) {
		at = put16(at, PICK(RTE_ETHER_TYPE_VLAN, RTE_ETHER_TYPE_QINQ));
		at = put16(at, PICK(0, 40, 41, 0xb000 | 40));
	}
	return put16(at, *type);
}

static uint8_t *write_ip(uint8_t *at, const uint8_t *end, uint16_t type, uint8_t protocol)
{
	return (type == RTE_ETHER_TYPE_IPV4 ? write_ipv4 : write_ipv6)(at, end - at, protocol);
}

/* The first bytes serve as ports, as ICMP's fields and as the SPI alike. */
static void write_plain(uint8_t *at, const uint8_t *end, uint16_t type)
{
	const uint8_t icmp = type == RTE_ETHER_TYPE_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6;

	at = write_ip(at, end, type,
		      one_in(6) ? icmp
				: PICK(IPPROTO_TCP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_UDP,
				       IPPROTO_SCTP, IPPROTO_ESP));
	for (size_t word = 0; word < 3; word++)
		put16(at + word * sizeof(rte_be16_t), PICK(0, 53, 7000));
	at[offsetof(struct rte_tcp_hdr, data_off)] = 5 << 4;
	at[offsetof(struct rte_tcp_hdr, tcp_flags)] = PICK(RTE_TCP_SYN_FLAG, RTE_TCP_ACK_FLAG);
}

/* Each of these two writes a tunnel's header for an inner `type`, which is TEB for Ethernet. */

static uint8_t *write_gre(uint8_t *at, uint16_t type)
{
	const uint8_t flags = PICK(0, 0x20, 0x20, 0xb0);

	at = put16(put16(at, flags << 8), type);
	for (int word = __builtin_popcount(flags); word > 0; word--)
		at = put16(put16(at, PICK(0, 0x8000)), PICK(0, 7));
	return at;
}

static uint8_t *write_udp_tunnel(uint8_t *at, uint16_t type)
{
	const bool ethernet = type == RTE_ETHER_TYPE_TEB;
	const uint16_t port = PICK(4790, 6081, 0, 0), words = PICK(0, 1);

	put16(put16(at, PICK(53, 7000)), port != 0 ? port : ethernet ? 4789 : 2152);
	at += sizeof(struct rte_udp_hdr);
	put16(put16(at + 4, PICK(0, 0x8000)), PICK(0, 0x700));
	if (port == 4790)
		put16(put16(at, PICK(0xc00, 0xd00)), ethernet                      ? 3
						     : type == RTE_ETHER_TYPE_IPV4 ? 1
										   : 2);
	else if (port == 6081)
		put16(put16(at, words << 8 | PICK(0, 0x80)), type);
	else
		put16(at, ethernet ? 0x800 : 0x30ff | words << 9);
	return at + 8 + (port == 6081 || (port == 0 && !ethernet) ? 4 * words : 0);
}

void random_frame(uint8_t frame[FRAME_SIZE], uint32_t serial)
{
	const uint8_t *end = frame + FRAME_SIZE;
	uint16_t type, inner = one_in(2) ? RTE_ETHER_TYPE_TEB : pick_ip();
	uint8_t *at = write_ethernet(memset(frame, 0, FRAME_SIZE), serial, &type, 2);

	if ((type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6) && one_in(2)) {
		if (inner != RTE_ETHER_TYPE_TEB && one_in(4))
			at = write_ip(at, end, type,
				      inner == RTE_ETHER_TYPE_IPV4 ? IPPROTO_IPIP : IPPROTO_IPV6);
		else if (one_in(3))
			at = write_gre(write_ip(at, end, type, IPPROTO_GRE), inner);
		else
			at = write_udp_tunnel(write_ip(at, end, type, IPPROTO_UDP), inner);
		type = inner;
	}
	if (type == RTE_ETHER_TYPE_TEB)
		at = write_ethernet(at, 0, &type, 1);
	if (type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6)
		write_plain(at, end, type);
}
