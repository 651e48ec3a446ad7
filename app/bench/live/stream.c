/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream.h"

#include "allocate.h"

/* It covers the stamp, and an ARP or ND message that the mbuf may have carried before. */
static inline size_t template_size(uint8_t version)
{
	return version == 4 ? 64 : FRAME_LONGEST_START;
}

/* It takes at most `b` steps. */
static uint64_t least_common_multiple(uint64_t a, uint32_t b)
{
	uint64_t multiple = a;

	while (multiple % b != 0)
		multiple += a;
	return multiple;
}

/* All ranges advance together. If there is room, each goes round a whole number of times. */
uint32_t stream_flows(const struct plan *plan)
{
	const struct headers *headers = &plan->headers;
	const uint32_t counts[] = {headers->src_ip.count, headers->dst_ip.count,
				   headers->src_port.count, headers->dst_port.count};
	uint64_t period = 1, longest = 1;

	for (size_t i = 0; i < RTE_DIM(counts); i++) {
		period = least_common_multiple(period, counts[i]);
		longest = RTE_MAX(longest, counts[i]);
	}
	if (period < plan->queues)
		return least_common_multiple(period, plan->queues);
	return period <= MAX_FLOWS ? period : RTE_MAX(longest, plan->queues);
}

static inline uint16_t checksum(uint64_t sum)
{
	sum = (sum & UINT32_MAX) + (sum >> 32);
	sum = (sum & UINT32_MAX) + (sum >> 32);
	return ~__rte_raw_cksum_reduce(sum);
}

/* A template's checksum field holds the sum of what this leaves as it is. */
static __rte_always_inline void finish_ipv4(struct rte_ipv4_hdr *ip, uint16_t sum,
					    const struct lengths *lengths)
{
	ip->total_length = lengths->ip;
	ip->hdr_checksum = ~__rte_raw_cksum_reduce((uint32_t)sum + lengths->ip);
	((struct rte_udp_hdr *)(ip + 1))->dgram_len = lengths->udp;
}

/* IPv6 requires the UDP checksum, in which the length counts twice. */
static __rte_always_inline void finish_ipv6(struct rte_ipv6_hdr *ip, uint64_t sum,
					    const struct lengths *lengths)
{
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(ip + 1);
	const uint16_t result = checksum(sum + 2 * (uint64_t)lengths->udp);

	ip->payload_len = udp->dgram_len = lengths->udp;
	udp->dgram_cksum = result != 0 ? result : UINT16_MAX;
}

static __rte_always_inline void fill(const struct stream *stream, uint64_t sent, uint64_t now,
				     struct rte_mbuf *const *packets, uint16_t count,
				     const uint8_t version, const bool mixed)
{
	const size_t size = template_size(version), ip_at = stream->link_length;
	const size_t udp_at = ip_at + ip_header_size(version);
	const uint8_t *const first = stream->templates, *const end =
								first + stream->flow_count * size;
	const uint8_t *template = first + sent % stream->flow_count * size;
	const struct lengths *const mix = &stream->lengths[sent % MIX_PERIOD], only = *mix;
	const rte_le64_t sent_at = rte_cpu_to_le_64(now);
	uint32_t number = sent / stream->flow_count;

	for (uint16_t i = 0; i < count; i++) {
		const struct lengths lengths = mixed ? mix[i] : only;
		struct rte_mbuf *packet = packets[i];
		uint8_t *frame = RTE_PTR_ADD(packet->buf_addr, RTE_PKTMBUF_HEADROOM);
		struct stamp *stamp = (struct stamp *)(frame + udp_at + sizeof(struct rte_udp_hdr));

		/* A free mbuf is one segment. Only a driver can have changed the rest. */
		packet->data_off = RTE_PKTMBUF_HEADROOM;
		packet->ol_flags = 0;
		packet->pkt_len = packet->data_len = lengths.frame;
		memcpy(frame, template, size);
		stamp->number = rte_cpu_to_le_32(number);
		stamp->sent_at = sent_at;
		if (version == 6)
			finish_ipv6((void *)(frame + ip_at),
				    (sent_at >> 32) + (sent_at & UINT32_MAX) +
					    rte_cpu_to_le_32(number) +
					    ((const struct rte_udp_hdr *)(template + udp_at))
						    ->dgram_cksum,
				    &lengths);
		else if (mixed)
			finish_ipv4((void *)(frame + ip_at),
				    ((const struct rte_ipv4_hdr *)(template + ip_at))->hdr_checksum,
				    &lengths);
		template += size;
		if (template == end) {
			template = first;
			number++;
		}
	}
}

static void fill_ipv4(const struct stream *stream, uint64_t sent, uint64_t now,
		      struct rte_mbuf *const *packets, uint16_t count)
{
	fill(stream, sent, now, packets, count, 4, false);
}

static void fill_mixed_ipv4(const struct stream *stream, uint64_t sent, uint64_t now,
			    struct rte_mbuf *const *packets, uint16_t count)
{
	fill(stream, sent, now, packets, count, 4, true);
}

static void fill_ipv6(const struct stream *stream, uint64_t sent, uint64_t now,
		      struct rte_mbuf *const *packets, uint16_t count)
{
	fill(stream, sent, now, packets, count, 6, true);
}

static void write_ipv4(struct rte_ipv4_hdr *ip, const struct ip_address *source,
		       const struct ip_address *destination)
{
	ip->version_ihl = RTE_IPV4_VHL_DEF;
	ip->time_to_live = IPDEFTTL;
	ip->next_proto_id = IPPROTO_UDP;
	memcpy(&ip->src_addr, source->bytes, sizeof(ip->src_addr));
	memcpy(&ip->dst_addr, destination->bytes, sizeof(ip->dst_addr));
	ip->hdr_checksum = rte_raw_cksum(ip, sizeof(*ip));
}

/* The UDP header and the stamp are already there. */
static void write_ipv6(struct rte_ipv6_hdr *ip, const struct ip_address *source,
		       const struct ip_address *destination)
{
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(ip + 1);

	ip->vtc_flow = RTE_BE32(6 << 28);
	ip->proto = IPPROTO_UDP;
	ip->hop_limits = IPDEFTTL;
	memcpy(&ip->src_addr, source->bytes, sizeof(ip->src_addr));
	memcpy(&ip->dst_addr, destination->bytes, sizeof(ip->dst_addr));
	udp->dgram_cksum =
		__rte_raw_cksum_reduce((uint32_t)rte_ipv6_phdr_cksum(ip, 0) +
				       rte_raw_cksum(udp, sizeof(*udp) + sizeof(struct stamp)));
}

/* `frame` is zeroed, and its lengths stay so. Returns the IP header. */
static void *write_template(uint8_t *frame, const struct ports *ports, uint16_t trial,
			    uint32_t flow)
{
	const struct headers *headers = &ports->plan->headers;
	const struct ip_address source = range_address(&headers->src_ip, flow),
				destination = range_address(&headers->dst_ip, flow);
	void *ip = frame_write_link(frame, &ports->next_hop, &ports->mac[TX], headers->vlan,
				    ip_ether_type(headers->ip_version));
	struct rte_udp_hdr *udp = RTE_PTR_ADD(ip, ip_header_size(headers->ip_version));

	udp->src_port = rte_cpu_to_be_16(range_port(&headers->src_port, flow));
	udp->dst_port = rte_cpu_to_be_16(range_port(&headers->dst_port, flow));
	*(struct stamp *)(udp + 1) = (struct stamp){RTE_BE16(FRAME_MAGIC), rte_cpu_to_le_16(trial),
						    rte_cpu_to_le_16(flow)};
	if (headers->ip_version == 4)
		write_ipv4(ip, &source, &destination);
	else
		write_ipv6(ip, &source, &destination);
	return ip;
}

static void set_lengths(struct stream *stream, const struct ports *ports, unsigned int size)
{
	const struct mix mix = ports_mix(ports, size);
	const unsigned int ip_header = ip_header_size(ports->plan->headers.ip_version);

	for (size_t i = 0; i < RTE_DIM(stream->lengths); i++) {
		const uint16_t frame = mix.lengths[i % MIX_PERIOD],
			       ip = frame - stream->link_length;

		stream->lengths[i] = (struct lengths){frame, rte_cpu_to_be_16(ip),
						      rte_cpu_to_be_16(ip - ip_header)};
	}
	for (size_t i = 0; i < MIX_PERIOD; i++) {
		stream->bytes[i + 1] = stream->bytes[i] + mix.lengths[i];
		stream->wire_bytes[i + 1] =
			stream->wire_bytes[i] + framing_wire_bytes(ports->framing, mix.lengths[i]);
	}
}

void stream_init(struct stream *stream, const struct ports *ports, unsigned int size,
		 uint16_t trial, uint16_t queue)
{
	const struct plan *plan = ports->plan;
	const uint8_t version = plan->headers.ip_version;
	const size_t each = template_size(version);

	*stream = (struct stream){version == 6        ? fill_ipv6
				  : size == SIZE_IMIX ? fill_mixed_ipv4
						      : fill_ipv4,
				  .flow_count = plan_share(plan, stream_flows(plan), queue),
				  .link_length = frame_link_length(plan->headers.vlan != 0)};
	set_lengths(stream, ports, size);
	stream->templates = allocate(stream->flow_count * each);
	for (uint32_t i = 0; i < stream->flow_count; i++) {
		struct rte_ipv4_hdr *ip = write_template(stream->templates + i * each, ports, trial,
							 i * plan->queues + queue);

		if (stream->fill == fill_ipv4)
			finish_ipv4(ip, ip->hdr_checksum, stream->lengths);
	}
}
