/* SPDX-License-Identifier: BSD-3-Clause */
#include "fragment_reader.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_ip.h>

#include "common/ip.h"
#include "fragment_filter.h"
#include "ipoib/error.h"
#include "packet_socket.h"
#include "worker.h"

enum {
	FULL_RING_PAUSE_US = 200
};

static struct {
	const struct port_config *config;
	unsigned int ifindex;
	int socket, stop_event;
	struct fragment_filter *filter;
	pthread_t thread;
	bool running;
	atomic_bool stopping;
	_Atomic uint64_t missed;
} reader = {.socket = -1, .stop_event = -1};

#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)

/* IPv4 fragments and IPv6 with extension headers, sent to this host. Jumps count instructions. */
static const struct sock_filter unicast_fragments[] = {
	FILTER_LOAD(PKTTYPE),
	IF_EQUAL(PACKET_HOST, 0, 11),
	FILTER_LOAD(PROTOCOL),
	IF_EQUAL(ETH_P_IP, 0, 2),
	BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct rte_ipv4_hdr, fragment_offset)),
	BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK, 6, 7),
	IF_EQUAL(ETH_P_IPV6, 0, 6),
	BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct rte_ipv6_hdr, proto)),
	IF_EQUAL(IPPROTO_FRAGMENT, 3, 0),
	IF_EQUAL(IPPROTO_HOPOPTS, 2, 0),
	IF_EQUAL(IPPROTO_ROUTING, 1, 0),
	IF_EQUAL(IPPROTO_DSTOPTS, 0, 1),
	FILTER_ACCEPT,
	FILTER_REJECT,
};

/* While the ring is full, further fragments wait in the socket. */
static void pass_to_worker(const uint8_t *ip, uint32_t length, void *arg __rte_unused)
{
	const struct port_config *config = reader.config;
	struct rte_mbuf *packet = rte_pktmbuf_alloc(config->pool);
	struct rte_ether_hdr *ether;

	if (packet == NULL || sizeof(*ether) + length > rte_pktmbuf_tailroom(packet)) {
		rte_pktmbuf_free(packet);
		reader.missed++;
		return;
	}
	ether = (void *)rte_pktmbuf_append(packet, sizeof(*ether) + length);
	*ether = (struct rte_ether_hdr){config->own_mac, config->own_mac,
					htons(ip_ether_type(ip[0] >> 4))};
	memcpy(ether + 1, ip, length);
	while (rte_ring_sp_enqueue(config->from_kernel, packet) != 0) {
		if (reader.stopping) {
			rte_pktmbuf_free(packet);
			return;
		}
		usleep(FULL_RING_PAUSE_US);
	}
	worker_wake(config->workers[0]);
}

static void *read_fragments(void *arg __rte_unused)
{
	static uint8_t ip[UINT16_MAX];
	struct pollfd sources[] = {{reader.socket, POLLIN}, {reader.stop_event, POLLIN}};
	const uint64_t millisecond = rte_get_tsc_hz() / MS_PER_S;

	pthread_setname_np(pthread_self(), "qpmd-fragments");
	while (!reader.stopping) {
		const ssize_t size = recv(reader.socket, ip, sizeof(ip), MSG_DONTWAIT);

		if (size < 0)
			poll(sources, RTE_DIM(sources), -1);
		else if (!fragment_filter_take(reader.filter, ip, size, rte_rdtsc() / millisecond))
			reader.missed++;
	}
	return NULL;
}

static int open_socket(void)
{
	int err;

	reader.socket = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (reader.socket < 0)
		return -errno;
	/* This only saves the kernel a copy of what it sends, which the filter would reject. */
	socket_set_option(reader.socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
	err = socket_set_filter(reader.socket, unicast_fragments, RTE_DIM(unicast_fragments));
	return err != 0 ? err : packet_socket_enlarge(reader.socket);
}

bool fragment_reader_start(const struct port_config *config, unsigned int ifindex)
{
	int err = open_socket();

	reader.config = config;
	reader.ifindex = ifindex;
	reader.stopping = false;
	reader.stop_event = eventfd(0, EFD_CLOEXEC);
	reader.filter = fragment_filter_create(config->is_claimed_port, pass_to_worker, NULL);
	if (err == 0 && (reader.stop_event < 0 || reader.filter == NULL))
		err = -errno;
	if (err == 0)
		err = -pthread_create(&reader.thread, NULL, read_fragments, NULL);
	reader.running = err == 0;
	return reader.running ||
	       set_error("cannot read fragments from the kernel: %s; allow packet "
			 "sockets (AF_PACKET), or raise the limit",
			 strerror(-err));
}

void fragment_reader_stop(void)
{
	reader.stopping = true;
	if (reader.running) {
		eventfd_write(reader.stop_event, 1);
		pthread_join(reader.thread, NULL);
	}
	fragment_filter_destroy(reader.filter);
	close(reader.socket);
	close(reader.stop_event);
	reader.running = false;
	reader.filter = NULL;
	reader.socket = reader.stop_event = -1;
}

/* A packet socket cannot be unbound, so to disable it, bind it to a protocol that IPoIB lacks. */
void fragment_reader_enable(bool enable)
{
	if (reader.running)
		packet_socket_bind(reader.socket, reader.ifindex, enable ? ETH_P_ALL : ETH_P_LOOP);
}

uint64_t fragment_reader_missed(void)
{
	if (reader.running)
		reader.missed += packet_socket_drops(reader.socket);
	return reader.missed;
}
