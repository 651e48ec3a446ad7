/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs of IPoIB packets that are one mbuf of unicast IP and need nothing from software. Built for
 * each instruction set.
 */
#include "datapath/tx_describe.h"
#include "datapath/tx_ipoib.h"
#include "datapath/tx_run.h"

/* Returns 0 if the MAC address stands for nobody. */
static __rte_always_inline rte_be64_t find_target(struct ipoib_link *link, uint64_t mac)
{
	const uint64_t address = address_in(mac);
	const struct route *route = NULL;
	uint64_t target;

	if (unlikely(address == 0))
		return 0;
	target = __atomic_load_n(&link->shortcuts[(uint16_t)address], __ATOMIC_RELAXED);
	if (target_has_qpn_of(target, address))
		return rte_cpu_to_be_64(target);
	if (unlikely(target != 0))
		route = ipoib_find_route(link, address);
	return target_by(route, link, address);
}

static __rte_always_inline uint32_t send_usual(struct tx_ring *ring, struct rte_mbuf **packets,
					       uint32_t count, const bool native,
					       const bool overlay)
{
	const uint32_t segments = wqe_segments(overlay ? sizeof(struct wqe_datagram)
						       : offsetof(struct wqe_datagram, data[2]));
	const uint64_t offloads = ring->offloads;
	const struct likeness like = {
		.tested = offloads & ~(overlay ? TX_CHECKSUM_FLAGS : 0),
		.skip = native ? 0 : RTE_ETHER_HDR_LEN,
		.stride = sizeof(struct wqe_datagram) / WQE_SEGMENT,
		.search = true,
	};
	struct run run = run_open(ring, count, WQE_SEND, wqe_blocks(segments));
	uint32_t bytes = 0;
	const size_t described = describe(ring, (struct wqe_data *)run.first + segments - 1,
					  run.kept, packets, run.most, &like, &bytes);
	struct ipoib_link *link = ring->link;
	const int peer_field = link->peer_field;
	const rte_be32_t qkey = link->qkey;
	uint64_t last_to = UINT64_MAX;
	rte_be64_t target = 0;
	size_t taken;

	for (taken = 0; taken < described; taken++) {
		const struct rte_mbuf *packet = packets[taken];
		const struct envelope envelope = read_envelope(peer_field, packet, native);
		const uint8_t *ip = rte_pktmbuf_mtod_offset(packet, const uint8_t *, envelope.skip);
		const bool v6 = envelope.type == RTE_BE16(RTE_ETHER_TYPE_IPV6);
		struct wqe_datagram *wqe = run.next;
		struct wqe_data *data;

		if (unlikely(envelope.type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) &&
		    (!v6 ||
		     (!native && ((const struct rte_ipv6_hdr *)ip)->proto == IPPROTO_ICMPV6)))
			break;
		if (envelope.to != last_to) {
			target = find_target(link, last_to = envelope.to);
			if (unlikely(target == 0))
				break;
		}
		open_datagram(wqe);
		wqe->to.qkey = qkey;
		memcpy(&wqe->to.qpn, &target, sizeof(target));
		data = write_headers(ring, overlay, wqe, envelope.type, packet->ol_flags & offloads,
				     NULL, 0);
		if (!native && packet->data_len <= MIN_ETHERNET_FRAME)
			data->length = rte_cpu_to_be_32(
				unpadded(ip, v6, packet->data_len - envelope.skip));
		run_advance(&run, segments);
	}
	for (size_t i = taken; unlikely(i < described); i++)
		bytes -= packets[i]->data_len;
	return run_close(ring, &run, (struct wqe_datagram *)run.next - 1, taken, bytes);
}

uint32_t BURST_NAME(tx_ipoib_run)(struct tx_ring *ring, struct rte_mbuf **packets, uint32_t count)
{
	const bool native = ring->link->peer_field >= 0;

	if (ring->link->grh_required)
		return 0;
	if (ring->link->overlay)
		return native ? send_usual(ring, packets, count, true, true)
			      : send_usual(ring, packets, count, false, true);
	return native ? send_usual(ring, packets, count, true, false)
		      : send_usual(ring, packets, count, false, false);
}
