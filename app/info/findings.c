/* SPDX-License-Identifier: BSD-3-Clause */
#include "findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define WRITE(to, ...) snprintf((to).text, sizeof(struct card_text), __VA_ARGS__)

unsigned int findings_features(const struct qpmd_caps *caps, const char *names[MAX_FEATURES])
{
	static const struct {
		enum qpmd_capability flag;
		const char *name;
	} features[] = {
		{QPMD_CAP_CHECKSUM, "checksums"},
		{QPMD_CAP_TSO, "tso"},
		{QPMD_CAP_VLAN_STRIP, "vlan-strip"},
		{QPMD_CAP_COMPRESSION, "compressed-cqes"},
		{QPMD_CAP_MULTI_PACKET, "multi-packet-send"},
		{QPMD_CAP_TIMESTAMP, "timestamps"},
		{QPMD_CAP_INTERRUPT, "interrupts"},
		{QPMD_CAP_COUNT, "flow-counters"},
		{QPMD_CAP_MISSED, "missed-counter"},
		{QPMD_CAP_RCA, "rca"},
		{QPMD_CAP_BLOCK_MCAST_LB, "loopback-blocking"},
		{QPMD_CAP_STRIDING, "striding-rq"},
		{QPMD_CAP_END_PADDING, "end-padding"},
		{QPMD_CAP_KEEP_FCS, "keep-fcs"},
		{QPMD_CAP_BUFFER_SPLIT, "buffer-split"},
		{QPMD_CAP_MONITOR, "power-monitor"},
		{QPMD_CAP_LRO, "lro"},
		{QPMD_CAP_SOFTWARE_PARSER, "software-parser"},
	};
	static const char *const tunnels[] = {
		[QPMD_TUNNEL_VXLAN] = "vxlan",   [QPMD_TUNNEL_VXLAN_GPE] = "vxlan-gpe",
		[QPMD_TUNNEL_GENEVE] = "geneve", [QPMD_TUNNEL_GRE] = "gre",
		[QPMD_TUNNEL_GTPU] = "gtp-u",    [QPMD_TUNNEL_IP] = "ip-in-ip",
	};
	unsigned int count = 0;

	static_assert(RTE_DIM(features) + RTE_DIM(tunnels) <= MAX_FEATURES, "all names must fit");
	for (size_t i = 0; i < RTE_DIM(features); i++)
		if (caps->flags & features[i].flag)
			names[count++] = features[i].name;
	for (size_t i = 0; i < RTE_DIM(tunnels); i++)
		if (caps->tunnels & 1u << i)
			names[count++] = tunnels[i];
	return count;
}

static void query(struct qpmd_device *device, struct findings *findings)
{
	const struct qpmd_identity *identity = &findings->identity;

	findings->caps = *qpmd_query_device(device);
	WRITE(findings->use_with, "--vdev net_qpmd0,dev=%s",
	      findings->caps.flags & QPMD_CAP_INFINIBAND ? findings_name(identity) : identity->pci);
	findings->has_ipoib = qpmd_query_ipoib(device, &findings->ipoib) == 0;
	if (findings->has_ipoib && findings->ipoib.mode == QPMD_IPOIB_SPLIT)
		WRITE(findings->warnings[findings->warning_count++], "%s",
		      QPMD_IPOIB_SPLIT_WARNING);
	if (findings->has_ipoib && findings->ipoib.sa_problem[0] != '\0')
		WRITE(findings->warnings[findings->warning_count++], "%s",
		      findings->ipoib.sa_problem);
}

void findings_gather(const struct qpmd_identity *identity, struct findings *findings)
{
	struct qpmd_device *device = NULL;

	*findings = (struct findings){*identity, card_describe(identity->pci)};
	findings->usable = qpmd_open(findings_name(identity), NULL, &device) == 0 &&
			   qpmd_query_port(device, &findings->port) == 0;
	if (findings->usable)
		query(device, findings);
	else
		WRITE(findings->problem, "%s", qpmd_last_error());
	qpmd_close(device);
	findings->note_count = card_notes(&findings->card, identity->pci, findings->port.speed_mbps,
					  identity->numa_node, findings->notes);
}

static bool has_free_hugepages(void)
{
	FILE *file = fopen("/proc/meminfo", "re");
	char text[128];
	bool found = false;

	while (file != NULL && !found && fgets(text, sizeof(text), file) != NULL)
		found = strncmp(text, "HugePages_Free:", 15) == 0 &&
			strtoul(text + 15, NULL, 10) != 0;
	if (file != NULL)
		fclose(file);
	return found;
}

unsigned int findings_of_host(struct card_text notes[MAX_HOST_NOTES])
{
	const rlim_t usual_pool = 256 << 20;
	unsigned int count = 0;
	struct rlimit locked;

	if (!has_free_hugepages())
		WRITE(notes[count++], "No hugepages are free: run `dpdk-hugepages.py --setup 1G`, "
				      "or give EAL --no-huge.");
	if (geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
	    locked.rlim_cur < usual_pool)
		WRITE(notes[count++],
		      "Only %llu KiB of memory may be locked, and every mbuf pool must be: run "
		      "`ulimit -l unlimited`, or grant CAP_IPC_LOCK.",
		      (unsigned long long)locked.rlim_cur >> 10);
	return count;
}
