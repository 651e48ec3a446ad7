/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * QEMU's x-pci-proxy-dev forwards configuration and BAR accesses over a socket, and shares guest
 * RAM. It has no MSI-X, so interrupts are written to the APIC through a qtest socket.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "vm.h"

enum {
	REGIONS = 8
};

enum proxy_command {
	PROXY_SYNC_MEMORY,
	PROXY_RETURN,
	PROXY_CONFIG_WRITE,
	PROXY_CONFIG_READ,
	PROXY_BAR_WRITE,
	PROXY_BAR_READ,
	PROXY_SET_IRQ_FD,
	PROXY_RESET,
};

struct proxy_message {
	int command;
	size_t size;
	union {
		uint64_t result;
		struct {
			uint32_t offset, value;
			int size;
		} config;
		struct {
			uint64_t address, value;
			unsigned size;
		} bar;
		struct {
			uint64_t addresses[REGIONS], sizes[REGIONS];
			off_t offsets[REGIONS];
		} memory;
	};
};

#define HEADER_BYTES offsetof(struct proxy_message, result)

struct transport {
	struct {
		uint64_t address, size;
		uint8_t *host;
	} regions[REGIONS];
	FILE *qtest;
	unsigned unanswered;
};

struct proxy {
	struct transport *transport;
	struct pci *pci;
};

void *transport_memory(const struct transport *transport, uint64_t address)
{
	for (int i = 0; i < REGIONS; i++)
		if (address - transport->regions[i].address < transport->regions[i].size)
			return transport->regions[i].host +
			       (address - transport->regions[i].address);
	return NULL;
}

static void map_memory(struct transport *transport, const struct proxy_message *message,
		       const int *fds, int count)
{
	for (int i = 0; i < REGIONS; i++) {
		__auto_type region = &transport->regions[i];

		if (region->size)
			munmap(region->host, region->size);
		region->address = message->memory.addresses[i];
		region->size = i < count ? message->memory.sizes[i] : 0;
		if (!region->size)
			continue;
		region->host = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[i],
				    message->memory.offsets[i]);
		if (region->host == MAP_FAILED)
			die("cannot map the guest's memory: %s; raise ulimit -v",
			    g_strerror(errno));
	}
}

/* Reads the answers to all requests so far, and returns the last. */
static uint64_t collect_answers(struct transport *transport)
{
	char line[64] = "";

	while (transport->unanswered && fgets(line, sizeof(line), transport->qtest))
		transport->unanswered--;
	return g_str_has_prefix(line, "OK ") ? strtoull(line + strlen("OK "), NULL, 0) : 0;
}

uint64_t transport_read_register(struct transport *transport, uint64_t address)
{
	dprintf(fileno(transport->qtest), "readq %#lx\n", address);
	transport->unanswered++;
	return collect_answers(transport);
}

void transport_signal(void *opaque, uint64_t address, uint32_t data)
{
	struct transport *transport = opaque;

	/* One is left in flight, so that the model need not wait for QEMU's main loop. */
	collect_answers(transport);
	dprintf(fileno(transport->qtest), "writel %#lx %#x\n", address, data);
	transport->unanswered++;
}

static uint64_t access_device(struct pci *pci, const struct proxy_message *message)
{
	uint32_t offset = message->bar.address % PCI_BAR_BYTES;
	uint64_t result = 0;

	switch (message->command) {
	case PROXY_CONFIG_WRITE:
		pci_config_write(pci, message->config.offset, &message->config.value,
				 message->config.size);
		break;
	case PROXY_CONFIG_READ:
		pci_config_read(pci, message->config.offset, &result, message->config.size);
		break;
	case PROXY_BAR_WRITE:
		pci_bar_write(pci, offset, &message->bar.value, message->bar.size);
		break;
	case PROXY_BAR_READ:
		pci_bar_read(pci, offset, &result, message->bar.size);
		break;
	default:
		pci_reset(pci);
	}
	return result;
}

/* Returns the number of descriptors that came with the message, or -1 once QEMU has gone. */
static int receive(int socket, struct proxy_message *message, int fds[REGIONS])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(REGIONS * sizeof(int))];
	struct msghdr header = {.msg_iov = &(struct iovec){message, HEADER_BYTES},
				.msg_iovlen = 1,
				.msg_control = control,
				.msg_controllen = sizeof(control)};

	if (recvmsg(socket, &header, MSG_WAITALL | MSG_CMSG_CLOEXEC) != HEADER_BYTES ||
	    message->size > sizeof(message->memory) ||
	    (message->size &&
	     recv(socket, &message->memory, message->size, MSG_WAITALL) != (ssize_t)message->size))
		return -1;
	const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);

	if (!rights)
		return 0;
	memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	return (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
}

static gboolean serve(int socket, GIOCondition condition, void *opaque)
{
	const struct proxy *proxy = opaque;
	struct proxy_message message = {0};
	int fds[REGIONS];
	int count = receive(socket, &message, fds);

	(void)condition;
	if (count < 0)
		return G_SOURCE_REMOVE;
	if (message.command == PROXY_SYNC_MEMORY) {
		map_memory(proxy->transport, &message, fds, count);
	} else if (message.command != PROXY_SET_IRQ_FD) {
		struct proxy_message answer = {PROXY_RETURN, sizeof(answer.result),
					       .result = access_device(proxy->pci, &message)};

		write_all(socket, &answer, HEADER_BYTES + answer.size);
	}
	while (count-- > 0)
		close(fds[count]);
	return G_SOURCE_CONTINUE;
}

struct transport *transport_new(GPtrArray *arguments)
{
	struct transport *transport = g_new0(struct transport, 1);

	transport->qtest = fdopen(qemu_socket(arguments, "-chardev", "socket,id=qtest"), "r");
	g_ptr_array_add(arguments, "-object");
	g_ptr_array_add(arguments, "qtest,id=msi,chardev=qtest,log=none");
	return transport;
}

void transport_attach(struct transport *transport, GPtrArray *arguments, unsigned slot,
		      struct pci *pci)
{
	struct proxy proxy = {transport, pci};
	int socket =
		qemu_socket(arguments, "-device", "x-pci-proxy-dev,id=nic%x,addr=%x", slot, slot);

	g_unix_fd_add(socket, G_IO_IN, serve, g_memdup2(&proxy, sizeof(proxy)));
}
