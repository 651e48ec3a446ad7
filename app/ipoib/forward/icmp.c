/* SPDX-License-Identifier: BSD-3-Clause */
#include "icmp.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "common/ip.h"
#include "neighbours.h"

enum {
	V4_ERROR_SIZE = 576, /* at most, by RFC 1812 and RFC 4443 */
	V6_ERROR_SIZE = 1280
};

struct icmp_error {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t mtu;
} __attribute__((packed));

static bool deserves_error(const struct datagram *datagram)
{
	const uint8_t *type = datagram_payload(datagram, 1);

	if (address_is_multicast(&datagram->source) || address_is_unspecified(&datagram->source))
		return false;
	if (datagram->v4 == NULL)
		return datagram->protocol != IPPROTO_ICMPV6 ||
		       (type != NULL && *type & ICMP6_INFOMSG_MASK);
	return rte_is_unicast_ether_addr(&datagram->ether->dst_addr) &&
	       !(datagram->v4->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK)) &&
	       (datagram->protocol != IPPROTO_ICMP || (type != NULL && ICMP_INFOTYPE(*type)));
}

/*
 * An error's source is the destination of the packet that caused it. The kernel's address cannot be
 * used: the peer may share it, and would drop a packet that seems to come from itself.
 */
static const struct in6_addr *default_source(const struct datagram *cause)
{
	static const struct in6_addr link_local = {.s6_addr = {0xfe, 0x80, [15] = 1}};

	return cause->v6 != NULL && address_is_multicast(&cause->destination) ? &link_local
									      : &cause->destination;
}

/* Returns the first gateway address that no host behind the peer has. traceroute shows it. */
static const struct in6_addr *gateway_source(const struct worker *worker,
					     const struct datagram *cause)
{
	const struct address_list *gateways = &worker->config->gateways;

	for (const struct in6_addr *at = gateways->at; at < gateways->at + gateways->count; at++)
		if (address_is_v4(at) == (cause->v4 != NULL) &&
		    !IN6_ARE_ADDR_EQUAL(at, &cause->source) &&
		    neighbours_mac(worker, PEER, at) == NULL)
			return at;
	return default_source(cause);
}

static void finish_v4(struct rte_ipv4_hdr *ip, const struct in6_addr *source,
		      const struct datagram *cause, uint16_t size)
{
	struct icmp_error *error = (void *)(ip + 1);

	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = htons(sizeof(*ip) + size),
		.time_to_live = IPDEFTTL,
		.next_proto_id = IPPROTO_ICMP,
		.src_addr = address_v4(source),
		.dst_addr = cause->v4->src_addr,
	};
	datagram_set_v4_checksum(ip);
	error->checksum = ~rte_raw_cksum(error, size);
}

static void finish_v6(struct rte_ipv6_hdr *ip, const struct in6_addr *source,
		      const struct datagram *cause, uint16_t size)
{
	struct icmp_error *error = (void *)(ip + 1);

	datagram_write_v6(ip, source, &cause->source, size);
	error->checksum = rte_ipv6_udptcp_cksum(ip, error);
}

static void send_error(struct worker *worker, enum side to, const struct in6_addr *source,
		       const struct datagram *cause, struct icmp_error error)
{
	const bool v4 = cause->v4 != NULL;
	const uint32_t header = ip_header_size(v4 ? 4 : 6);
	const uint32_t most =
		RTE_MIN(v4 ? V4_ERROR_SIZE : V6_ERROR_SIZE, (int)worker->config->mtu[to]);
	const uint32_t room = most - header - sizeof(error);
	const uint32_t available = cause->packet->data_len - RTE_ETHER_HDR_LEN;
	const uint32_t quoted = RTE_MIN(room, RTE_MIN(available, cause->length));
	struct rte_ether_hdr *ether;
	struct rte_mbuf *packet;
	uint8_t *ip;

	if (worker->icmp_tokens == 0 || !deserves_error(cause))
		return;
	packet = worker_new_frame(worker, sizeof(*ether) + header + sizeof(error) + quoted);
	if (packet == NULL)
		return;
	worker->icmp_tokens--;
	worker->counters.icmp_errors++;
	ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	*ether = (struct rte_ether_hdr){cause->ether->src_addr, worker->config->own_mac,
					cause->ether->ether_type};
	ip = (void *)(ether + 1);
	memcpy(ip + header, &error, sizeof(error));
	memcpy(ip + header + sizeof(error), cause->ether + 1, quoted);
	if (v4)
		finish_v4((void *)ip, source, cause, sizeof(error) + quoted);
	else
		finish_v6((void *)ip, source, cause, sizeof(error) + quoted);
	worker_send(worker, to, packet);
}

void icmp_too_big(struct worker *worker, enum side from, const struct datagram *datagram,
		  uint16_t mtu)
{
	send_error(worker, from, default_source(datagram), datagram,
		   datagram->v4 != NULL
			   ? (struct icmp_error){ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED,
						 .mtu = htonl(mtu)}
			   : (struct icmp_error){ICMP6_PACKET_TOO_BIG, .mtu = htonl(mtu)});
}

void icmp_expired(struct worker *worker, enum side from, const struct datagram *datagram)
{
	send_error(worker, from, gateway_source(worker, datagram), datagram,
		   (struct icmp_error){datagram->v4 != NULL ? ICMP_TIME_EXCEEDED
							    : ICMP6_TIME_EXCEEDED});
}
