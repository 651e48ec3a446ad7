/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames of --generate. Each is a function of its number, which begins its payload. */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "model/datagram.h"
#include "model/ifc.h"
#include "model/packet.h"
#include "wire.h"

enum {
	FIRST_PORT = 1024,
	DISCARD_PORT = 9,
	IPOIB_PORT = 7000,
	VXLAN_PORT = 4789,
	VXLAN_HEADER = 8,
	VXLAN_HAS_VNI = 0x08,
	FIRST_PEER_LID = 0x100,
	FIRST_PEER_QPN = 0x2000,
	TTL = 64
};

/* From the ranges set aside for benchmarks: 198.18.0.0/15 and 2001:2::/48. */
static const uint32_t ipv4_network = 0xc6120000, ipv4_server = 0xc6130001;
static const uint32_t ipoib_server = 0xc0000201; /* 192.0.2.1 */
static const uint32_t ipv6_network = 0x20010002;

static uint32_t scramble(uint64_t number)
{
	number *= 0x9e3779b97f4a7c15;
	return (number ^ number >> 29) * 0xbf58476d1ce4e5b9 >> 32;
}

/* Seven small frames, four of middle size and one large. */
static size_t imix_size(unsigned flow)
{
	static const uint16_t sizes[] = {60, 590, 60, 60, 590, 60, 1514, 60, 590, 60, 590, 60};

	return sizes[flow % G_N_ELEMENTS(sizes)];
}

static size_t put_ethernet(uint8_t *frame, unsigned vlan, bool ipv6)
{
	uint8_t *type = frame + offsetof(struct ether_header, ether_type);

	nic_mac(0, frame);
	memcpy(frame + ETH_ALEN, (uint8_t[]){2, 0, 0, 0, 1, 0}, ETH_ALEN);
	if (vlan) {
		store16(type, ETH_P_8021Q);
		store16(type + ETH_TLEN, vlan);
		type += sizeof(struct vlan_tag);
	}
	store16(type, ipv6 ? ETH_P_IPV6 : ETH_P_IP);
	return type + ETH_TLEN - frame;
}

static void put_ipv4(uint8_t *to, unsigned flow, uint8_t protocol, size_t size, uint32_t server)
{
	struct iphdr ip = {
		.version = 4,
		.ihl = sizeof(ip) / 4,
		.tot_len = htons(size),
		.ttl = TTL,
		.protocol = protocol,
		.saddr = htonl(ipv4_network + 1 + flow),
		.daddr = htonl(server),
	};

	memcpy(to, &ip, sizeof(ip));
}

static void put_ipv6(uint8_t *to, unsigned flow, uint8_t protocol, size_t size)
{
	struct ip6_hdr ip = {
		.ip6_src.s6_addr32 = {htonl(ipv6_network), 0, 0, htonl(1 + flow)},
		.ip6_dst.s6_addr32 = {htonl(ipv6_network), htonl(1), 0, htonl(1)},
	};

	ip.ip6_vfc = 6 << 4;
	ip.ip6_plen = htons(size - sizeof(ip));
	ip.ip6_nxt = protocol;
	ip.ip6_hlim = TTL;
	memcpy(to, &ip, sizeof(ip));
}

static void put_transport(uint8_t *to, unsigned flow, bool tcp, size_t size, uint16_t port)
{
	uint16_t source = htons(FIRST_PORT + scramble(flow) % 60000), target = htons(port);

	if (tcp)
		memcpy(to, &(struct tcphdr){.source = source, .dest = target, .doff = 5, .ack = 1},
		       sizeof(struct tcphdr));
	else
		memcpy(to, &(struct udphdr){.source = source, .dest = target, .len = htons(size)},
		       sizeof(struct udphdr));
}

/* The segments in a row follow each other without a gap, and the last has PSH. */
static void number_segment(uint8_t *tcp, uint64_t sequence, unsigned segments, size_t payload)
{
	store32(tcp + offsetof(struct tcphdr, seq), sequence % segments * payload);
	if (sequence % segments == segments - 1)
		tcp[offsetof(struct tcphdr, th_flags)] |= TH_PUSH;
}

static uint64_t turn_of(const struct generator *generator, uint64_t sequence)
{
	return sequence / MAX(generator->segments, 1);
}

/* `outer` bytes of a tunnel's headers lie before it, and count towards its size. */
static size_t generate_frame(const struct generator *generator, uint64_t sequence, uint8_t *frame,
			     size_t outer)
{
	unsigned flow = turn_of(generator, sequence) % NIC_FLOWS;
	unsigned kind = generator->mixed ? scramble(flow + NIC_FLOWS) : 0;
	bool ipv6 = kind & 1, tcp = kind & 2 || generator->segments;
	size_t l3 = put_ethernet(frame, outer ? 0 : generator->vlan, ipv6);
	size_t l4 = l3 + (ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
	size_t payload = l4 + (tcp ? sizeof(struct tcphdr) : sizeof(struct udphdr));
	size_t size =
		MAX(outer + payload, generator->size ? generator->size : imix_size(flow)) - outer;
	uint8_t protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP;

	if (ipv6)
		put_ipv6(frame + l3, flow, protocol, size - l3);
	else
		put_ipv4(frame + l3, flow, protocol, size - l3,
			 generator->peers ? ipoib_server : ipv4_server);
	put_transport(frame + l4, flow, tcp, size - l4,
		      generator->peers ? IPOIB_PORT : DISCARD_PORT);
	if (generator->segments)
		number_segment(frame + l4, sequence, generator->segments, size - payload);
	memset(frame + payload, 0, size - payload);
	if (size - payload >= sizeof(sequence))
		store64(frame + payload, sequence);
	frame_fill_checksums(FRAMING_ETHERNET, frame, size, true, true);
	return size;
}

static size_t generate_vxlan(const struct generator *generator, uint64_t sequence, uint8_t *frame)
{
	size_t l3 = put_ethernet(frame, generator->vlan, false), l4 = l3 + sizeof(struct iphdr);
	size_t vxlan = l4 + sizeof(struct udphdr), inner = vxlan + VXLAN_HEADER;
	size_t size = inner + generate_frame(generator, sequence, frame + inner, inner);

	put_ipv4(frame + l3, 0, IPPROTO_UDP, size - l3, ipv4_server);
	put_transport(frame + l4, 0, false, size - l4, VXLAN_PORT);
	memcpy(frame + vxlan, (uint8_t[VXLAN_HEADER]){VXLAN_HAS_VNI}, VXLAN_HEADER);
	frame_fill_checksums(FRAMING_ETHERNET, frame, size, true, false);
	return size;
}

/* Where senders outnumber the IP flows, each of those comes from several. */
unsigned generated_flow(const struct generator *generator, uint64_t sequence)
{
	return turn_of(generator, sequence) %
	       (generator->peers > NIC_FLOWS ? NIC_MAX_FLOWS : NIC_FLOWS);
}

/* An IPoIB packet carries the same IP packet as the Ethernet frame of that size would. */
size_t generate(const struct generator *generator, uint64_t sequence, uint8_t *frame)
{
	if (!generator->peers)
		return generator->vxlan ? generate_vxlan(generator, sequence, frame)
					: generate_frame(generator, sequence, frame, 0);
	uint8_t *ethernet = frame + DATAGRAM_MAX_BYTES,
		*header = ethernet + ETH_HLEN - IPOIB_HEADER_BYTES;
	size_t size = generate_frame(generator, sequence, ethernet, 0);
	unsigned peer = generated_flow(generator, sequence) % generator->peers;
	struct datagram datagram = {.dlid = FIRST_LID,
				    .slid = FIRST_PEER_LID + (generator->grh ? 0 : peer),
				    .pkey = DEFAULT_PKEY,
				    .source_qpn = FIRST_PEER_QPN + peer,
				    .destination_qpn = FIRST_IPOIB_QPN,
				    .qkey = IPOIB_QKEY,
				    .global = generator->grh,
				    .payload = header,
				    .size = size - ETH_HLEN + IPOIB_HEADER_BYTES};

	store32(header, (uint32_t)load16(ethernet + ETH_HLEN - ETH_TLEN) << 16);
	ib_port_gid(0, datagram.dgid);
	ib_port_gid(FIRST_PEER_LID + peer, datagram.sgid);
	return datagram_build(&datagram, frame);
}
