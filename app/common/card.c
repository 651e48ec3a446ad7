/* SPDX-License-Identifier: BSD-3-Clause */
#include "card.h"

#include <limits.h>
#include <linux/pci_regs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/sysfs.h"

#define PCI_FUNCTION "bus/pci/devices/%s/"

enum {
	SMALLEST_READ_REQUEST = 128,
	USUAL_READ_REQUEST = 512,
	READ_REQUEST_SHIFT = 12
};

/* The gigatransfers a second of each generation, and the data that one lane then carries. */
static const struct {
	double gigatransfers, gbps;
} generations[] = {{0}, {2.5, 2}, {5, 4}, {8, 7.877}, {16, 15.754}, {32, 31.508}, {64, 60.5}};

/* `which` is "current" or "max". */
static struct pcie_link read_link(const char *pci, const char *which)
{
	const long long lanes = sysfs_number(0, PCI_FUNCTION "%s_link_width", pci, which);
	char speed[32];

	sysfs_text(speed, sizeof(speed), PCI_FUNCTION "%s_link_speed", pci, which);
	for (unsigned int i = 1; i < RTE_DIM(generations); i++)
		if (generations[i].gigatransfers == strtod(speed, NULL) && lanes >= 1 &&
		    lanes <= 32)
			return (struct pcie_link){i, lanes};
	return (struct pcie_link){0};
}

static unsigned int read_request_size(const char *pci)
{
	uint8_t config[PCI_CFG_SPACE_SIZE] = {0};
	unsigned int at;

	if (sysfs_bytes(config, sizeof(config), PCI_FUNCTION "config", pci) < sizeof(config))
		return 0;
	at = config[PCI_CAPABILITY_LIST];
	/* The steps are counted, since a broken list may be a circle. */
	for (size_t step = 0;
	     step < sizeof(config) && at != 0 && at + PCI_EXP_DEVSTA <= sizeof(config); step++) {
		const uint16_t control = config[at + PCI_EXP_DEVCTL + 1] << CHAR_BIT;

		if (config[at + PCI_CAP_LIST_ID] == PCI_CAP_ID_EXP)
			return SMALLEST_READ_REQUEST
			       << ((control & PCI_EXP_DEVCTL_READRQ) >> READ_REQUEST_SHIFT);
		at = config[at + PCI_CAP_LIST_NEXT];
	}
	return 0;
}

static const char *model_of(unsigned int device_id)
{
	static const struct {
		uint16_t id;
		const char *name;
	} models[] = {
		{0x1013, "ConnectX-4"},
		{0x1014, "ConnectX-4 VF"},
		{0x1015, "ConnectX-4 Lx"},
		{0x1016, "ConnectX-4 Lx VF"},
		{0x1017, "ConnectX-5"},
		{0x1018, "ConnectX-5 VF"},
		{0x1019, "ConnectX-5 Ex"},
		{0x101a, "ConnectX-5 Ex VF"},
		{0x101b, "ConnectX-6"},
		{0x101c, "ConnectX-6 VF"},
		{CARD_CONNECTX_6_DX, "ConnectX-6 Dx"},
		{0x101e, "ConnectX VF"},
		{0x101f, "ConnectX-6 Lx"},
		{0x1021, "ConnectX-7"},
		{0x1023, "ConnectX-8"},
		{0x1025, "ConnectX-9"},
		{0xa2d2, "BlueField"},
		{0xa2d3, "BlueField VF"},
		{0xa2d6, "BlueField-2"},
		{0xa2dc, "BlueField-3"},
	};

	for (size_t i = 0; i < RTE_DIM(models); i++)
		if (models[i].id == device_id)
			return models[i].name;
	return "ConnectX";
}

struct card_facts card_describe(const char *pci)
{
	const unsigned int id = sysfs_number(0, PCI_FUNCTION "device", pci);

	return (struct card_facts){id, model_of(id), read_link(pci, "current"),
				   read_link(pci, "max"), read_request_size(pci)};
}

struct card_text card_link_text(const struct card_facts *card)
{
	struct card_text link = {""};
	int used = 0;

	if (card->link.lanes != 0)
		used = snprintf(link.text, sizeof(link.text), "Gen%u x%u", card->link.generation,
				card->link.lanes);
	if (card->read_request != 0)
		snprintf(link.text + used, sizeof(link.text) - used, "%sread requests of %u bytes",
			 used != 0 ? ", " : "", card->read_request);
	return link;
}

/* Of any size. `node` is a number or a pattern. */
static long long free_hugepages(const char *node)
{
	long long count = 0;
	glob_t found;

	sysfs_list(&found, "devices/system/node/node%s/hugepages/*/free_hugepages", node);
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += sysfs_number(0, "%s", strstr(found.gl_pathv[i], "devices/system/node/"));
	globfree(&found);
	return count;
}

#define NOTE(...) snprintf(notes[count++].text, sizeof(notes->text), __VA_ARGS__)

unsigned int card_notes(const struct card_facts *card, const char *name, unsigned int port_mbps,
			int numa_node, struct card_text notes[CARD_MAX_NOTES])
{
	const struct pcie_link link = card->link, best = card->best_link;
	const double gbps = generations[link.generation].gbps * link.lanes;
	unsigned int count = 0;
	char node[16];

	if (link.lanes != 0 && (link.lanes < best.lanes || link.generation < best.generation))
		NOTE("the PCIe link is Gen%u x%u, and the card can do Gen%u x%u: "
		     "use a %s slot, and check the BIOS's settings for it",
		     link.generation, link.lanes, best.generation, best.lanes,
		     link.lanes >= best.lanes             ? "faster"
		     : link.generation >= best.generation ? "wider"
							  : "wider and faster");
	if (link.lanes != 0 && gbps * 1000 < port_mbps)
		NOTE("the PCIe link carries at most %.0f Gb/s, "
		     "so it cannot fill the port's %g Gb/s",
		     gbps, port_mbps / 1000.0);
	if (card->read_request != 0 && card->read_request < USUAL_READ_REQUEST)
		NOTE("PCIe read requests have only %u bytes, so the card needs more of them: "
		     "for 1024 until the next reboot, run `setpci -s %s CAP_EXP+8.w=3000:7000`",
		     card->read_request, name);
	snprintf(node, sizeof(node), "%d", numa_node);
	if (numa_node >= 0 && free_hugepages(node) == 0 && free_hugepages("*") != 0)
		NOTE("all free hugepages are on other NUMA nodes than the card: run "
		     "`dpdk-hugepages.py --node %d --reserve 1G`",
		     numa_node);
	return count;
}
