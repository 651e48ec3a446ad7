/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <stdio.h>

void report_line(const char *label, const char *text)
{
	if (text[0] != '\0')
		printf("  %-14s %s\n", label, text);
}

static void print_features(const struct qpmd_caps *caps)
{
	const char *names[MAX_FEATURES];
	const unsigned int count = findings_features(caps, names);

	printf("  %-14s", "features");
	for (unsigned int i = 0; i < count; i++)
		printf(" %s", names[i]);
	printf("\n  %-14s MTU %u, %u descriptors, %u RSS entries, %u bytes inline, flow groups 0 "
	       "to %u\n",
	       "limits", caps->max_mtu, caps->max_descriptors, caps->rss_table_size,
	       caps->min_inline, caps->max_group);
}

void report_abilities(const struct qpmd_caps *caps)
{
	report_line("firmware", caps->firmware);
	if (caps->flags & QPMD_CAP_VFIO)
		report_line("access", "VFIO");
	else
		report_line("access", caps->flags & QPMD_CAP_DEVX
					      ? "verbs with DevX"
					      : "verbs without DevX: RSS in software");
	print_features(caps);
}

static void print_port(const struct qpmd_identity *identity, const struct qpmd_port *port)
{
	printf("  %-14s " RTE_ETHER_ADDR_PRT_FMT ", MTU %u, ", "port",
	       RTE_ETHER_ADDR_BYTES(&port->mac), port->mtu);
	if (port->link_up)
		printf("link up, %u Mb/s\n", port->speed_mbps);
	else if (identity->netdev[0] != '\0')
		printf("link down: run `ip link set %s up`, and check the cable\n",
		       identity->netdev);
	else
		printf("link down until a program starts the port\n");
}

void report_card(const struct card_facts *card)
{
	if (card->device_id != 0)
		printf("  %-14s %s, PCI device ID %#06x\n", "card", card->model, card->device_id);
	report_line("PCIe", card_link_text(card).text);
}

static void print_usable(const struct findings *findings)
{
	const struct qpmd_ipoib_info *ipoib = &findings->ipoib;

	report_abilities(&findings->caps);
	print_port(&findings->identity, &findings->port);
	if (findings->has_ipoib)
		printf("  %-14s mode %s, P_Key %#06x, QP %#x, LID %u\n", "IPoIB",
		       qpmd_ipoib_mode_name(ipoib->mode), ipoib->pkey, ipoib->qpn, ipoib->lid);
	for (unsigned int i = 0; i < findings->warning_count; i++)
		report_line("warning", findings->warnings[i].text);
	report_line("use with", findings->use_with.text);
}

void report_device(const struct findings *findings)
{
	const struct qpmd_identity *identity = &findings->identity;

	printf("%s\n", identity->pci);
	report_line("RDMA device", identity->rdma);
	report_line("netdev", identity->netdev);
	report_line("kernel driver", identity->driver);
	if (identity->numa_node >= 0)
		printf("  %-14s %d\n", "NUMA node", identity->numa_node);
	report_card(&findings->card);
	if (findings->usable)
		print_usable(findings);
	report_line("problem", findings->problem.text);
	for (unsigned int i = 0; i < findings->note_count; i++)
		report_line("speed", findings->notes[i].text);
}

void report_host(void)
{
	struct card_text notes[MAX_HOST_NOTES];
	const unsigned int count = findings_of_host(notes);

	for (unsigned int i = 0; i < count; i++)
		puts(notes[i].text);
}
