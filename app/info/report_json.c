/* SPDX-License-Identifier: BSD-3-Clause */
#include "report_json.h"

#include <err.h>
#include <stdlib.h>

#include "common/host.h"

static json_t *list_texts(const struct card_text *texts, unsigned int count)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(list, text_or_null(texts[i].text));
	return list;
}

json_t *report_json_host(void)
{
	const struct host host = host_describe();

	return json_pack("{s:s, s:b, s:o, s:o, s:s}", "qpmd", QPMD_VERSION, "model", host.modelled,
			 "cpu", text_or_null(host.cpu), "kernel", text_or_null(host.kernel), "dpdk",
			 host.dpdk);
}

json_t *report_json_host_notes(void)
{
	struct card_text notes[MAX_HOST_NOTES];

	return list_texts(notes, findings_of_host(notes));
}

json_t *report_json_card(const struct card_facts *card)
{
	return json_pack("{s:s, s:o, s:{s:o, s:o, s:o, s:o, s:o}}", "card", card->model,
			 "pci_device_id", count_or_null(card->device_id), "pcie", "generation",
			 count_or_null(card->link.generation), "lanes",
			 count_or_null(card->link.lanes), "max_generation",
			 count_or_null(card->best_link.generation), "max_lanes",
			 count_or_null(card->best_link.lanes), "read_request_bytes",
			 count_or_null(card->read_request));
}

json_t *report_json_abilities(const struct qpmd_caps *caps, const struct qpmd_port *port)
{
	const char *names[MAX_FEATURES];
	const unsigned int count = findings_features(caps, names);
	json_t *features = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(features, json_string(names[i]));
	return json_pack("{s:o, s:s, s:b, s:o, s:{s:i, s:i, s:i, s:i, s:i}, s:s, s:b, s:o, s:i}",
			 "firmware", text_or_null(caps->firmware), "backend",
			 caps->flags & QPMD_CAP_VFIO ? "vfio" : "kernel", "devx",
			 (caps->flags & QPMD_CAP_DEVX) != 0, "features", features, "limits", "mtu",
			 caps->max_mtu, "descriptors", caps->max_descriptors, "rss_entries",
			 caps->rss_table_size, "min_inline_bytes", caps->min_inline,
			 "max_flow_group", caps->max_group, "link",
			 caps->flags & QPMD_CAP_INFINIBAND ? "InfiniBand" : "Ethernet", "link_up",
			 port->link_up, "link_mbps",
			 count_or_null(port->link_up ? port->speed_mbps : 0), "mtu", port->mtu);
}

static void add_usable(json_t *device, const struct findings *findings)
{
	const struct qpmd_ipoib_info *ipoib = &findings->ipoib;
	char mac[RTE_ETHER_ADDR_FMT_SIZE];

	rte_ether_format_addr(mac, sizeof(mac), &findings->port.mac);
	json_object_update_new(device, report_json_abilities(&findings->caps, &findings->port));
	json_object_set_new(device, "mac", json_string(mac));
	if (findings->has_ipoib)
		json_object_set_new(device, "ipoib",
				    json_pack("{s:s, s:i, s:i, s:i}", "mode",
					      qpmd_ipoib_mode_name(ipoib->mode), "pkey",
					      ipoib->pkey, "qpn", ipoib->qpn, "lid", ipoib->lid));
	json_object_set_new(device, "use_with", text_or_null(findings->use_with.text));
}

json_t *report_json_device(const struct findings *findings)
{
	const struct qpmd_identity *identity = &findings->identity;
	json_t *device = json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:b, s:o, s:o, s:o}", "pci", identity->pci, "rdma",
		text_or_null(identity->rdma), "netdev", text_or_null(identity->netdev),
		"kernel_driver", text_or_null(identity->driver), "numa_node",
		identity->numa_node >= 0 ? json_integer(identity->numa_node) : json_null(),
		"usable", findings->usable, "problem", text_or_null(findings->problem.text),
		"warnings", list_texts(findings->warnings, findings->warning_count), "speed_notes",
		list_texts(findings->notes, findings->note_count));

	json_object_update_new(device, report_json_card(&findings->card));
	if (findings->usable)
		add_usable(device, findings);
	return device;
}

void report_json_print(json_t *report)
{
	if (json_dumpf(report, stdout, JSON_INDENT(2)) != 0 || putchar('\n') == EOF ||
	    fflush(stdout) != 0)
		err(EXIT_FAILURE, "cannot write the report");
	json_decref(report);
}
