/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Usage: backlog socket|sink|memif ADDRESS SIZE,... [EAL OPTIONS]
 *        backlog loop TURNS
 *
 * For each size, it sends that many UDP packets from the namespace "remote" to ADDRESS, and
 * meanwhile keeps the counted CPU to itself, so that they wait in the NIC's Rx ring. Then, between
 * two markers, it lets that CPU's real-time threads run until all of them sleep, and receives the
 * packets from a socket or from memif. As a sink it receives after the second marker, and so
 * stands for another host. It prints a line for each size, which says whether the count is valid.
 *
 * `loop` puts two instructions for each turn between the markers, to test the counting.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "marker.h"

#define QUOTE(...)    #__VA_ARGS__
#define EXPANDED(...) QUOTE(__VA_ARGS__)
#define MARKER        ".byte " EXPANDED(MARKER_BYTES) "\n"

enum {
	PORT = 7000,
	PAYLOAD = 18, /* as in the shortest Ethernet frame */
	BURST = 32,
	RING = 1024,
	SOCKET_BUFFER = 16 << 20,
	HOLDING = 99, /* real-time priorities, above and below those of the threads that are counted
		       */
	YIELDING = 1,
	ARRIVAL_MS = 30,
	SINK_MS = 2000,
	GIVE_UP_MS = 4000
};

static int sender, receiver;
static bool is_sink;
static unsigned int (*receive_burst)(void);

static void require(bool ok, const char *what)
{
	if (!ok)
		err(EXIT_FAILURE, "cannot %s", what);
}

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void set_priority(int priority)
{
	require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0,
		"set the priority");
}

static void hold_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(COUNTED_CPU, &cpus);
	require(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "take the CPU");
	require(mlockall(MCL_CURRENT | MCL_ONFAULT) == 0, "lock memory");
	set_priority(HOLDING);
}

static void let_others_finish(void)
{
	set_priority(YIELDING);
	set_priority(HOLDING);
}

static int open_socket(int buffer_option)
{
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

	require(setsockopt(fd, SOL_SOCKET, buffer_option, &(int){SOCKET_BUFFER}, sizeof(int)) == 0,
		"open a socket");
	return fd;
}

static unsigned int receive_from_socket(void)
{
	static char buffers[BURST][RTE_MBUF_DEFAULT_DATAROOM];
	static struct mmsghdr messages[BURST];
	static struct iovec parts[BURST];
	int count;

	for (size_t i = 0; i < BURST && parts[BURST - 1].iov_len == 0; i++) {
		parts[i] = (struct iovec){buffers[i], sizeof(buffers[i])};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
	}
	count = recvmmsg(receiver, messages, BURST, 0, NULL);
	return RTE_MAX(count, 0);
}

/* The sidecar's ARP requests do not count. */
static unsigned int receive_from_memif(void)
{
	struct rte_mbuf *packets[BURST];
	const uint16_t count = rte_eth_rx_burst(0, 0, packets, BURST);
	unsigned int ip = 0;

	for (uint16_t i = 0; i < count; i++)
		ip += rte_pktmbuf_mtod(packets[i], struct rte_ether_hdr *)->ether_type ==
		      RTE_BE16(RTE_ETHER_TYPE_IPV4);
	rte_pktmbuf_free_bulk(packets, count);
	return ip;
}

static unsigned int receive_all(void)
{
	unsigned int total = 0;

	for (unsigned int count; (count = receive_burst()) != 0;)
		total += count;
	return total;
}

static void open_memif(int argc, char **argv)
{
	struct rte_eth_link link = {0};
	struct rte_mempool *pool;

	require(rte_eal_init(argc, argv) >= 0, "start EAL");
	pool = rte_pktmbuf_pool_create("packets", 4 * RING, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	require(pool != NULL && rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){0}) == 0 &&
			rte_eth_rx_queue_setup(0, 0, RING, 0, NULL, pool) == 0 &&
			rte_eth_tx_queue_setup(0, 0, RING, 0, NULL) == 0 &&
			rte_eth_dev_start(0) == 0,
		"start memif");
	while (rte_eth_link_get_nowait(0, &link) == 0 && !link.link_status)
		usleep(1000);
	receive_burst = receive_from_memif;
}

/* It never sleeps. The pause instruction lets QEMU run the other CPU. */
static void fill_ring(unsigned int size)
{
	const uint64_t deadline = now_ms() + GIVE_UP_MS;
	static const char payload[PAYLOAD];
	int unsent;

	for (unsigned int i = 0; i < size; i++)
		require(send(sender, payload, sizeof(payload), 0) > 0, "send");
	while (ioctl(sender, SIOCOUTQ, &unsent) == 0 && unsent != 0 && now_ms() < deadline)
		rte_pause();
	for (const uint64_t end = now_ms() + ARRIVAL_MS; now_ms() < end;)
		rte_pause();
}

/* The count is valid if no packet came before the markers, and none needed work after them. */
static bool measure(unsigned int size)
{
	unsigned int early, received;
	uint64_t start;
	bool valid;

	fill_ring(size);
	early = receive_all();
	asm volatile(MARKER ::: "memory");
	let_others_finish();
	received = is_sink ? 0 : receive_all();
	asm volatile(MARKER ::: "memory");
	start = now_ms();
	for (; is_sink && early + received < size && now_ms() < start + SINK_MS; rte_pause())
		received += receive_all();
	valid = early == 0 && received == size;
	for (; early + received < size && now_ms() < start + GIVE_UP_MS; rte_pause()) {
		let_others_finish();
		received += receive_all();
	}
	return valid;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, htons(PORT)};
	static char results[BUFSIZ];
	char *sizes;

	if (argc == 3 && strcmp(argv[1], "loop") == 0) {
		unsigned long turns = strtoul(argv[2], NULL, 10);

		hold_cpu();
		asm volatile(MARKER "jmp 1f\n1: dec %0\njnz 1b\n" MARKER : "+r"(turns));
		return EXIT_SUCCESS;
	}
	if (argc < 4)
		errx(EXIT_FAILURE, "see the source for its usage");
	/* Writing could sleep, so the results wait until the end. */
	setvbuf(stdout, results, _IOFBF, sizeof(results));
	sizes = argv[3]; /* EAL reorders the arguments */
	is_sink = strcmp(argv[1], "sink") == 0;
	receiver = open_socket(SO_RCVBUFFORCE);
	require(bind(receiver, (void *)&address, sizeof(address)) == 0, "bind");
	receive_burst = receive_from_socket;
	if (strcmp(argv[1], "memif") == 0)
		open_memif(argc - 3, argv + 3);
	require(setns(open("/run/netns/remote", O_RDONLY), CLONE_NEWNET) == 0, "enter \"remote\"");
	sender = open_socket(SO_SNDBUFFORCE);
	require(inet_pton(AF_INET, argv[2], &address.sin_addr) == 1 &&
			connect(sender, (void *)&address, sizeof(address)) == 0,
		"connect");
	hold_cpu();
	while (sizes != NULL) {
		const unsigned int size = strtoul(strsep(&sizes, ","), NULL, 10);

		printf("backlog %u %s\n", size, measure(size) ? "valid" : "spoiled");
	}
	return EXIT_SUCCESS;
}
