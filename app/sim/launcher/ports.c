/* SPDX-License-Identifier: BSD-3-Clause */
/* Where frames come from and go to: capture files and tap interfaces. */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <pcap.h>
#include <sys/ioctl.h>

#include "launcher.h"

enum {
	LARGEST_CAPTURE = 1 << 30
};

static void append_frame(GByteArray *frames, const char *path, unsigned number,
			 const struct pcap_pkthdr *header, const uint8_t *frame, bool infiniband)
{
	uint32_t size = header->caplen;

	if (size < header->len)
		die("%s: frame %u was cut to %u of its %u bytes; capture with a snapshot length of "
		    "0",
		    path, number, size, header->len);
	if (infiniband) {
		if (size < sizeof(struct erf_header) ||
		    frame[offsetof(struct erf_header, type)] != ERF_INFINIBAND)
			die("%s: record %u is not InfiniBand; remove it", path, number);
		frame += sizeof(struct erf_header);
		size -= sizeof(struct erf_header);
	}
	if (size < ETH_HLEN || size > NIC_MAX_FRAME)
		die("%s: frame %u has %u bytes, which no link carries; remove it", path, number,
		    size);
	if (frames->len > LARGEST_CAPTURE)
		die("%s holds over 1 GiB; split it, and use qpmd-sim ctl replay", path);
	g_byte_array_append(frames, (uint8_t *)&size, sizeof(size));
	g_byte_array_append(frames, frame, size);
}

/* Returns the frames as the spool holds them. */
GByteArray *capture_read(const char *path, bool *infiniband)
{
	char reason[PCAP_ERRBUF_SIZE];
	FILE *file = fopen(path, "re");

	if (!file)
		die("cannot open %s: %s; name a pcap or pcapng file", path, g_strerror(errno));
	pcap_t *capture = pcap_fopen_offline(file, reason);

	if (!capture)
		die("cannot read %s: %s; name a pcap or pcapng file", path, reason);
	*infiniband = pcap_datalink(capture) == DLT_ERF;
	if (pcap_datalink(capture) != DLT_EN10MB && !*infiniband)
		die("%s has link type %s; name an Ethernet capture, or for --link ib one of type "
		    "247",
		    path, pcap_datalink_val_to_description_or_dlt(pcap_datalink(capture)));
	GByteArray *frames = g_byte_array_new();
	struct pcap_pkthdr *header;
	const uint8_t *frame;
	int result;

	for (unsigned number = 1; (result = pcap_next_ex(capture, &header, &frame)) == 1; number++)
		append_frame(frames, path, number, header, frame, *infiniband);
	if (result != PCAP_ERROR_BREAK)
		die("cannot read %s: %s; repair it with editcap", path, pcap_geterr(capture));
	pcap_close(capture);
	return frames;
}

void capture_create(const char *path, bool infiniband)
{
	pcap_t *format = pcap_open_dead(infiniband ? DLT_ERF : DLT_EN10MB, NIC_MAX_FRAME);
	pcap_dumper_t *file = pcap_dump_open(format, path);

	if (!file)
		die("cannot create %s; name a file that can be written", pcap_geterr(format));
	if (pcap_dump_flush(file))
		die("cannot write %s: %s; name a file that can be written", path,
		    g_strerror(errno));
	pcap_dump_close(file);
	pcap_close(format);
}

int tap_open(const char *name)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};

	if (!*name || g_strlcpy(request.ifr_name, name, IFNAMSIZ) >= IFNAMSIZ)
		die("'%s' cannot name an interface; use 1 to %d characters", name, IFNAMSIZ - 1);
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || ioctl(fd, TUNSETIFF, &request))
		die("cannot attach to tap %s: %s; run under unshare -Urn, or make it with "
		    "ip tuntap add %s mode tap user $USER",
		    name, g_strerror(errno), name);
	return fd;
}
