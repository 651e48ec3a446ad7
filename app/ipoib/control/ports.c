/* SPDX-License-Identifier: BSD-3-Clause */
#include "ports.h"

#include <err.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_pci.h>
#include <rte_pmd_qpmd.h>

#include "af_packet.h"
#include "credential.h"
#include "installed.h"
#include "interface.h"
#include "ipoib/error.h"
#include "ipoib/forward/worker.h"
#include "tap.h"

#define FABRIC_NAME  "net_qpmd_ipoib"
#define MEMIF_SOCKET "/run/memif.sock" /* the default of net_memif */
#define NO_PORT      RTE_MAX_ETHPORTS
#define RX_CHECKSUMS (RTE_ETH_RX_OFFLOAD_TCP_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM)
#define TX_CHECKSUMS (RTE_ETH_TX_OFFLOAD_TCP_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM)

enum {
	RING_SIZE = 1024,
	/* net_tap passes its whole ring to each read. This many mbufs hold the longest frame. */
	TAP_RING_SIZE = 40,
	CACHE_SIZE = 256,
	MBUFS_PER_QUEUE = 4 * RING_SIZE + 2 * MAX_PENDING + FROM_KERNEL_RING_SIZE + 2 * CACHE_SIZE,
	MBUF_OVERHEAD = 512,
	LINK_HEADERS = 64, /* Ethernet's, or InfiniBand's and IPoIB's */
	MAX_FABRIC_MTU = 4092,
	MEMIF_BUFFER = 2048, /* the default of bsize */
	BASE_MEMORY = 32 << 20,
	TABLE_MEMORY = 6 << 20
};

struct port_setup {
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	uint16_t rx_ring;
	bool stays_stopped;
};

bool peer_makes_tap(const char *devargs)
{
	return devargs_driver(devargs) == DRIVER_TAP ||
	       (devargs_driver(devargs) == DRIVER_VIRTIO_USER &&
		strstr(devargs, "/dev/vhost-net") != NULL);
}

/* The others redirect traffic, leave an interface behind, or need their other end at once. */
bool peer_can_be_tried(const char *devargs)
{
	if (devargs_driver(devargs) == DRIVER_TAP)
		return devargs_find(devargs, "remote") == NULL &&
		       devargs_find(devargs, "persist") == NULL;
	if (devargs_driver(devargs) == DRIVER_VIRTIO_USER)
		return peer_makes_tap(devargs);
	return devargs[0] != '\0';
}

/* Gives the device's ethdev name. Returns true if it is a PCI device. */
static bool port_name(const char *devargs, char name[RTE_ETH_NAME_MAX_LEN])
{
	struct rte_pci_addr address;

	snprintf(name, RTE_ETH_NAME_MAX_LEN, "%.*s", (int)strcspn(devargs, ","), devargs);
	if (rte_pci_addr_parse(name, &address) != 0)
		return false;
	rte_pci_device_name(&address, name, RTE_ETH_NAME_MAX_LEN);
	return true;
}

bool peer_is_pci(const char *devargs)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	return port_name(devargs, name);
}

/* One mbuf holds any frame that fits the fabric. Longer ones from the peer may be chained. */
static uint16_t buffer_size(unsigned int mtu)
{
	return RTE_PKTMBUF_HEADROOM + RTE_MAX(RTE_ALIGN_CEIL(mtu + LINK_HEADERS, 128U),
					      (unsigned int)RTE_MBUF_DEFAULT_DATAROOM);
}

size_t ports_memory(const struct settings *settings)
{
	const size_t mbuf = MBUF_OVERHEAD +
			    buffer_size(RTE_MAX(settings->peer_mtu, (unsigned int)MAX_FABRIC_MTU));

	return BASE_MEMORY + settings->queues * (MBUFS_PER_QUEUE * mbuf + TABLE_MEMORY);
}

static bool create_pool(const struct settings *settings, struct port_config *config)
{
	struct rte_pktmbuf_pool_private layout = {
		buffer_size(RTE_MAX((unsigned int)config->mtu[FABRIC], settings->peer_mtu))};
	/* Without hugepages, IOVA-contiguous mbufs would each take a page or two. */
	const unsigned int flags = !rte_eal_has_hugepages() && rte_eal_iova_mode() == RTE_IOVA_VA
					   ? RTE_MEMPOOL_F_NO_IOVA_CONTIG
					   : 0;

	config->pool = rte_mempool_create("packets", config->queues * MBUFS_PER_QUEUE,
					  sizeof(struct rte_mbuf) + layout.mbuf_data_room_size,
					  CACHE_SIZE, sizeof(layout), rte_pktmbuf_pool_init,
					  &layout, rte_pktmbuf_init, NULL, SOCKET_ID_ANY, flags);
	if (config->pool == NULL)
		return set_error("no memory for packets: give EAL more, or use fewer --queues");
	/*
	 * DPDK marks a pool without IOVAs as unfit for I/O, and offers no call to undo that. A
	 * net_mlx5 peer would then not register the pool, although it uses only virtual addresses.
	 */
	config->pool->flags &= ~RTE_MEMPOOL_F_NON_IO;
	return true;
}

static int probe(const char *devargs, uint16_t *port, struct port_setup *setup)
{
	char name[RTE_ETH_NAME_MAX_LEN];
	int err = 0;

	port_name(devargs, name);
	if (rte_eth_dev_get_port_by_name(name, port) != 0)
		err = rte_dev_probe(devargs);
	if (err == 0)
		err = rte_eth_dev_get_port_by_name(name, port);
	if (err != 0)
		*port = NO_PORT;
	return err != 0 ? err : rte_eth_dev_info_get(*port, &setup->info);
}

static int try_start(const struct port_config *config, uint16_t port,
		     const struct port_setup *setup)
{
	uint16_t rx_ring = setup->rx_ring, tx_ring = RING_SIZE;
	const int socket = rte_eth_dev_socket_id(port);
	int err = rte_eth_dev_configure(port, config->queues, config->queues, &setup->conf);

	if (err == 0)
		err = rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx_ring, &tx_ring);
	for (uint16_t queue = 0; queue < config->queues && err == 0; queue++) {
		err = rte_eth_rx_queue_setup(port, queue, rx_ring, socket, NULL, config->pool);
		if (err == 0)
			err = rte_eth_tx_queue_setup(port, queue, tx_ring, socket, NULL);
	}
	return err != 0 || setup->stays_stopped ? err : rte_eth_dev_start(port);
}

/* dev_info does not say whether a port has Rx interrupts, so they are tried first. */
static int start(struct port_config *config, enum side side, struct port_setup *setup)
{
	int err;

	setup->conf.rxmode.offloads &= setup->info.rx_offload_capa;
	setup->conf.txmode.offloads &= setup->info.tx_offload_capa;
	setup->conf.intr_conf.rxq = 1;
	err = try_start(config, config->port[side], setup);
	if (err != 0) {
		log_capture();
		setup->conf.intr_conf.rxq = 0;
		err = try_start(config, config->port[side], setup);
	}
	config->interrupts[side] = setup->conf.intr_conf.rxq;
	return err;
}

static bool probe_fabric(const struct settings *settings, struct port_config *config,
			 struct port_setup *setup)
{
	struct qpmd_device *device;
	char devargs[128];
	int err;

	snprintf(devargs, sizeof(devargs), FABRIC_NAME ",dev=%s,ipoib_mode=%s%s",
		 settings->interface, qpmd_ipoib_mode_name(settings->mode),
		 settings->no_devx ? ",devx=0" : "");
	err = probe(devargs, &config->port[FABRIC], setup);
	if (err != 0)
		return set_error("cannot open %s: %s", settings->interface,
				 qpmd_last_error()[0] != '\0' ? qpmd_last_error() : log_cause(err));
	device = rte_pmd_qpmd_device(config->port[FABRIC]);
	if (!(qpmd_query_device(device)->flags & QPMD_CAP_INFINIBAND))
		return set_error("%s is Ethernet: name an IPoIB interface, such as ib0",
				 settings->interface);
	config->has_flow_counters = qpmd_query_device(device)->flags & QPMD_CAP_COUNT;
	config->matches_fragments = qpmd_query_device(device)->flags & QPMD_CAP_DEVX;
	config->mtu[FABRIC] = setup->info.max_mtu;
	rte_eth_macaddr_get(config->port[FABRIC], &config->own_mac);
	return true;
}

static bool start_fabric(const struct settings *settings, struct port_config *config,
			 struct port_setup *setup)
{
	int err;

	setup->rx_ring = RING_SIZE;
	setup->conf.intr_conf.rmv = 1;
	setup->conf.rxmode.mtu = config->mtu[FABRIC];
	setup->conf.rxmode.offloads = RX_CHECKSUMS;
	setup->conf.txmode.offloads =
		RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	if (config->shares_offloads)
		setup->conf.txmode.offloads |=
			TX_CHECKSUMS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_TSO;
	log_capture();
	err = start(config, FABRIC, setup);
	return err == 0 || set_error("cannot start %s: %s", settings->interface, log_cause(err));
}

/*
 * This must stay, since net_tap has no argument for it. By default it has the kernel queue a
 * real-time signal for each packet, and an overflow of that queue raises SIGIO, which ends the
 * process. If net_tap finds every real-time signal in use, it polls instead.
 */
static void disable_tap_signals(void)
{
	for (int number = SIGRTMIN + 1; number < SIGRTMAX; number++)
		signal(number, SIG_IGN);
}

/* Only virtio can pass on partial checksums and unsegmented TCP. */
static void configure_offloads(struct port_config *config, struct port_setup *setup)
{
	struct rte_eth_dev_info fabric = {0};

	config->shares_offloads = strstr(setup->info.driver_name, "virtio") != NULL &&
				  rte_eth_dev_info_get(config->port[FABRIC], &fabric) == 0 &&
				  (fabric.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS &&
				  (setup->info.tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
	if (!config->shares_offloads)
		return;
	setup->conf.txmode.offloads |= TX_CHECKSUMS;
	setup->conf.rxmode.offloads |= RX_CHECKSUMS | RTE_ETH_RX_OFFLOAD_SCATTER;
	if (fabric.tx_offload_capa & RTE_ETH_TX_OFFLOAD_TCP_TSO)
		setup->conf.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_TCP_LRO;
}

/* The other hosts on an Ethernet have the MTU of its interface, whatever the port could take. */
static unsigned int ethernet_mtu(const struct port_config *config,
				 const struct rte_eth_dev_info *info)
{
	unsigned int most = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER
				    ? MAX_MTU
				    : RTE_MAX(config->mtu[FABRIC], RTE_ETHER_MTU);
	const unsigned int mtu = interface_mtu(info->if_index);

	most = RTE_MIN(most, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
	most = RTE_MIN(most, (unsigned int)info->max_mtu);
	return mtu != 0 ? RTE_MIN(mtu, most) : RTE_ETHER_MTU;
}

/* Prefers the fabric's MTU if the peer is known to accept it, so that nothing is fragmented. */
static unsigned int default_mtu(const char *devargs, const struct port_config *config,
				const struct rte_eth_dev_info *info)
{
	if (devargs_find(devargs, "remote") != NULL) /* net_tap in front of an Ethernet port */
		return RTE_ETHER_MTU;
	if (peer_makes_tap(devargs))
		return config->mtu[FABRIC];
	/* DPDK 22.11 mishandles a frame that spans two of memif's buffers. */
	if (devargs_driver(devargs) == DRIVER_MEMIF) {
		const unsigned long buffer = devargs_number(devargs, "bsize", MEMIF_BUFFER);
		const unsigned long mtu =
			RTE_MAX(buffer, MIN_MTU + 0UL + RTE_ETHER_HDR_LEN) - RTE_ETHER_HDR_LEN;

		return RTE_MIN(mtu, (unsigned long)config->mtu[FABRIC]);
	}
	return ethernet_mtu(config, info);
}

static unsigned int choose_mtu(const struct settings *settings, const struct port_config *config,
			       const struct rte_eth_dev_info *info)
{
	const unsigned int normal = default_mtu(settings->peer, config, info);

	if (settings->peer_mtu > normal && devargs_driver(settings->peer) == DRIVER_AF_PACKET) {
		warnx("peer-mtu is lowered to %u, the MTU of the peer's interface", normal);
		return normal;
	}
	return settings->peer_mtu != 0 ? settings->peer_mtu : normal;
}

static void configure_peer(const struct settings *settings, struct port_config *config,
			   struct port_setup *setup)
{
	const bool tap = devargs_driver(settings->peer) == DRIVER_TAP;
	struct rte_eth_conf *conf = &setup->conf;

	setup->rx_ring = tap ? TAP_RING_SIZE : RING_SIZE;
	config->mtu[PEER] = choose_mtu(settings, config, &setup->info);
	/* memif and tap carry frames of any length, but report a lower limit to ethdev. */
	if (!tap && devargs_driver(settings->peer) != DRIVER_MEMIF)
		conf->rxmode.mtu = config->mtu[PEER];
	if (tap || buffer_size(config->mtu[PEER]) > rte_pktmbuf_data_room_size(config->pool))
		conf->rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER;
	conf->txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	if (config->queues > 1 && !tap && setup->info.flow_type_rss_offloads & RSS_TYPES) {
		conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf->rx_adv_conf.rss_conf.rss_hf = setup->info.flow_type_rss_offloads & RSS_TYPES;
	}
	configure_offloads(config, setup);
	/* A started port would take an Ethernet's traffic, or connect to a memif application. */
	setup->stays_stopped = config->dry_run && !peer_makes_tap(settings->peer);
}

/* The peer's hosts send to the pseudo-MAC addresses of IPoIB neighbours, not to this port's. */
static int enable_promiscuous(const struct settings *settings, uint16_t port)
{
	int err = peer_makes_tap(settings->peer) ? 0 : rte_eth_promiscuous_enable(port);

	return err == -ENOTSUP ? 0 : err;
}

static const char *peer_advice(const char *devargs)
{
	if (devargs_driver(devargs) == DRIVER_MEMIF)
		return "as a client it needs a listening server, so start that or add role=server";
	if (peer_makes_tap(devargs))
		return "check that no other interface has its name, CAP_NET_ADMIN, and the module "
		       "tun or vhost_net";
	return "check its name and arguments, as for --vdev or -a";
}

/* A datagram socket cannot connect to a listener, so the test does not disturb one. */
void unlink_stale_socket(const char *path)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = {AF_UNIX};
	struct stat status;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (lstat(address.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    connect(fd, (void *)&address, sizeof(address)) != 0 && errno == ECONNREFUSED)
		unlink(address.sun_path);
	close(fd);
}

static bool is_memif_server(const char *devargs)
{
	return devargs_driver(devargs) == DRIVER_MEMIF &&
	       (strstr(devargs, "role=server") != NULL || strstr(devargs, "role=master") != NULL);
}

static const char *socket_name(const char *devargs, char name[DEVARGS_SIZE])
{
	const char *value =
		devargs_find(devargs, devargs_driver(devargs) == DRIVER_MEMIF ? "socket" : "path");

	if (value == NULL)
		return devargs_driver(devargs) == DRIVER_MEMIF ? MEMIF_SOCKET : "";
	snprintf(name, DEVARGS_SIZE, "%.*s", (int)strcspn(value, ","), value);
	return name;
}

static bool has_memif_socket_file(const char *devargs)
{
	return strstr(devargs, "socket-abstract=no") != NULL;
}

/* A peer that is a server cannot bind its socket file while that of a killed sidecar is there. */
static void unlink_stale_peer_socket(const char *devargs)
{
	char name[DEVARGS_SIZE];

	if ((is_memif_server(devargs) && has_memif_socket_file(devargs)) ||
	    (devargs_driver(devargs) == DRIVER_VIRTIO_USER &&
	     devargs_number(devargs, "server", 0) != 0))
		unlink_stale_socket(socket_name(devargs, name));
}

/* Connects as a memif client would, and leaves before the handshake. Returns 0 or -errno. */
static int find_memif_server(const char *devargs)
{
	struct sockaddr_un address = {AF_UNIX};
	socklen_t size = sizeof(address);
	char name[DEVARGS_SIZE];
	int fd, err;

	if (devargs_driver(devargs) != DRIVER_MEMIF || is_memif_server(devargs))
		return 0;
	if (has_memif_socket_file(devargs))
		snprintf(address.sun_path, sizeof(address.sun_path), "%s",
			 socket_name(devargs, name));
	else
		size = abstract_address(socket_name(devargs, name), &address);
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	err = fd >= 0 && connect(fd, (void *)&address, size) == 0 ? 0 : -errno;
	close(fd);
	return err;
}

/*
 * If EAL's --vdev has already created the net_af_packet port, it is removed, and the sidecar's own
 * driver takes over its arguments.
 */
static int probe_peer(const char *devargs, uint16_t *port, struct port_setup *setup)
{
	char own[sizeof(AF_PACKET_DEVICE) + DEVARGS_SIZE], name[RTE_ETH_NAME_MAX_LEN];

	if (devargs_driver(devargs) != DRIVER_AF_PACKET)
		return probe(devargs, port, setup);
	port_name(devargs, name);
	snprintf(own, sizeof(own), AF_PACKET_DEVICE "%s", devargs + strcspn(devargs, ","));
	if (rte_eth_dev_get_port_by_name(name, port) == 0 &&
	    rte_eth_dev_info_get(*port, &setup->info) == 0) {
		snprintf(own, sizeof(own), AF_PACKET_DEVICE ",%s",
			 rte_dev_devargs(setup->info.device)->args);
		rte_dev_remove(setup->info.device);
	}
	return probe(own, port, setup);
}

static bool open_peer(const struct settings *settings, struct port_config *config)
{
	const char *devargs = settings->peer;
	struct port_setup setup = {0};
	int err;

	unlink_stale_peer_socket(devargs);
	log_capture();
	err = probe_peer(devargs, &config->port[PEER], &setup);
	if (err == 0 &&
	    RTE_MIN(setup.info.max_rx_queues, setup.info.max_tx_queues) < config->queues)
		return set_error(
			"peer %s has fewer than %u queues: give it more, or lower --queues",
			devargs, config->queues);
	if (err == 0) {
		configure_peer(settings, config, &setup);
		err = start(config, PEER, &setup);
	}
	if (err == 0 && peer_makes_tap(devargs))
		err = tap_attach(config->port[PEER], config->mtu[PEER]);
	if (err == 0 && config->dry_run)
		err = find_memif_server(devargs);
	else if (err == 0)
		err = enable_promiscuous(settings, config->port[PEER]);
	if (err != 0)
		return set_error("cannot start peer %s: %s; %s", devargs, log_cause(err),
				 peer_advice(devargs));
	config->peer_mac = settings->peer_mac;
	config->resolves_neighbours = rte_is_zero_ether_addr(&config->peer_mac);
	if (config->resolves_neighbours)
		rte_eth_macaddr_get(config->port[PEER], &config->peer_mac);
	return true;
}

bool ports_open(const struct settings *settings, bool dry_run, struct port_config *config)
{
	const bool with_peer = !dry_run || peer_can_be_tried(settings->peer);
	struct port_setup fabric = {0};
	bool ok;

	*config = (struct port_config){
		.port = {NO_PORT, NO_PORT},
		.queues = settings->queues,
		.peer_is_memif = devargs_driver(settings->peer) == DRIVER_MEMIF,
		.dry_run = dry_run,
		.gateways = settings->gateways,
		.is_claimed_port = installed_takes_port,
	};
	interface_addresses(settings->interface, &config->gateways);
	disable_tap_signals();
	log_capture();
	ok = probe_fabric(settings, config, &fabric) && create_pool(settings, config) &&
	     (!with_peer || open_peer(settings, config)) && start_fabric(settings, config, &fabric);
	log_release();
	return ok;
}

static void close_port(struct port_config *config, enum side side)
{
	struct rte_eth_dev_info info = {0};

	if (config->port[side] == NO_PORT)
		return;
	if (side == PEER)
		tap_detach();
	log_capture();
	if (rte_eth_dev_info_get(config->port[side], &info) != 0)
		info.device = NULL;
	rte_eth_dev_stop(config->port[side]);
	rte_eth_dev_close(config->port[side]);
	if (info.device != NULL)
		rte_dev_remove(info.device);
	log_release();
	config->port[side] = NO_PORT;
}

void ports_close(struct port_config *config)
{
	close_port(config, FABRIC);
	close_port(config, PEER);
	rte_mempool_free(config->pool);
}

bool ports_peer_is_lost(const struct settings *settings, const struct port_config *config)
{
	const uint16_t port = config->port[PEER];
	struct rte_eth_link link;
	char name[IF_NAMESIZE];

	if (port == NO_PORT)
		return true;
	/* A memif client never connects twice. */
	if (devargs_driver(settings->peer) == DRIVER_MEMIF)
		return !is_memif_server(settings->peer) &&
		       rte_eth_link_get_nowait(port, &link) == 0 && !link.link_status;
	/* A tap interface is deleted with the namespace that it was moved to. */
	return peer_makes_tap(settings->peer) && !tap_name(name);
}

static bool restart_port(uint16_t port)
{
	bool ok;

	log_capture();
	ok = rte_eth_dev_stop(port) == 0 && rte_eth_dev_start(port) == 0;
	log_release();
	return ok || set_error("the peer's memif server does not listen: start it");
}

bool ports_reopen_peer(const struct settings *settings, struct port_config *config)
{
	bool ok;

	/* net_memif leaks some 50 KiB whenever it is removed. */
	if (devargs_driver(settings->peer) == DRIVER_MEMIF)
		return restart_port(config->port[PEER]);
	close_port(config, PEER);
	ok = open_peer(settings, config);
	log_release();
	if (!ok)
		close_port(config, PEER);
	return ok;
}
