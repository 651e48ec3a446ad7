/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters of the physical port, of the vport and of the PCIe link. */
#include "device.h"

enum {
	PPCNT_IEEE_802_3 = 0,
	PPCNT_RFC_2863 = 1,
	PPCNT_RFC_2819 = 2,
	PPCNT_PER_CLASS = 0x11,
	PPCNT_PER_CLASS_CONGESTION = 0x13,
	PNAT_HOST_PORT = 2,
};

struct traffic traffic_on_the_wire(const struct traffic by_cast[CASTS])
{
	struct traffic sum = {0};

	for (int cast = 0; cast < CASTS; cast++) {
		sum.packets += by_cast[cast].packets;
		sum.octets += by_cast[cast].octets + by_cast[cast].packets * ETH_FCS_LEN;
	}
	return sum;
}

static uint64_t errors(const struct command *cmd, enum port_error kind)
{
	return cmd->nic->config.counters->port_errors * kind;
}

#define PUT(group, name, value) store64(AT(group##_grp_data_layout, set, name##_high), value)

static void put_802_3(const struct command *cmd, uint8_t *set)
{
	const struct nic_counters *counters = cmd->nic->config.counters;

	PUT(eth_802_3_cntrs, a_frames_transmitted_ok, traffic_on_the_wire(counters->sent).packets);
	PUT(eth_802_3_cntrs, a_octets_transmitted_ok, traffic_on_the_wire(counters->sent).octets);
	PUT(eth_802_3_cntrs, a_frames_received_ok, traffic_on_the_wire(counters->received).packets);
	PUT(eth_802_3_cntrs, a_octets_received_ok, traffic_on_the_wire(counters->received).octets);
	PUT(eth_802_3_cntrs, a_multicast_frames_xmitted_ok, counters->sent[MULTICAST].packets);
	PUT(eth_802_3_cntrs, a_broadcast_frames_xmitted_ok, counters->sent[BROADCAST].packets);
	PUT(eth_802_3_cntrs, a_multicast_frames_received_ok, counters->received[MULTICAST].packets);
	PUT(eth_802_3_cntrs, a_broadcast_frames_received_ok, counters->received[BROADCAST].packets);
	PUT(eth_802_3_cntrs, a_frame_too_long_errors, counters->rx_oversize);
	PUT(eth_802_3_cntrs, a_frame_check_sequence_errors, errors(cmd, ERROR_FCS));
	PUT(eth_802_3_cntrs, a_in_range_length_errors, errors(cmd, ERROR_LENGTH));
	PUT(eth_802_3_cntrs, a_symbol_error_during_carrier, errors(cmd, ERROR_SYMBOL));
}

/* The other groups read as zero, and to a virtual function all do. */
void access_counters(struct command *cmd, uint8_t *reg)
{
	unsigned group = GET(ppcnt_reg, reg, grp), class = GET(ppcnt_reg, reg, prio_tc);
	bool per_class = group == PPCNT_PER_CLASS || group == PPCNT_PER_CLASS_CONGESTION;
	uint8_t *set = AT(ppcnt_reg, reg, counter_set);

	REQUIRE_CAP(cmd, per_class, CAP, sbcam_reg);
	require(cmd, GET(ppcnt_reg, reg, pnat) == (per_class ? PNAT_HOST_PORT : 0),
		VIOLATION_UNMODELLED, "group %#x is not modelled with this pnat", group);
	memset(set, 0, WIDTH(ppcnt_reg, counter_set) / 8);
	if (is_virtual(cmd->nic->config.function))
		return;
	if (group == PPCNT_IEEE_802_3) {
		put_802_3(cmd, set);
	} else if (group == PPCNT_RFC_2863) {
		PUT(eth_2863_cntrs, if_in_discards, errors(cmd, ERROR_IN_DISCARD));
		PUT(eth_2863_cntrs, if_out_discards, errors(cmd, ERROR_OUT_DISCARD));
		PUT(eth_2863_cntrs, if_out_errors, errors(cmd, ERROR_OUT));
	} else if (group == PPCNT_RFC_2819) {
		PUT(eth_2819_cntrs, ether_stats_oversize_pkts,
		    cmd->nic->config.counters->rx_oversize);
	} else if (group == PPCNT_PER_CLASS) {
		PUT(eth_per_tc_prio, no_buffer_discard_uc, errors(cmd, ERROR_NO_BUFFER + class));
	} else if (group == PPCNT_PER_CLASS_CONGESTION) {
		PUT(eth_per_tc_congest_prio, wred_discard, errors(cmd, ERROR_CONGESTION + class));
	}
}

#define FEATURE(name) SET(mcam_reg, reg, mng_feature_cap_mask.enhanced_features.name, 1)

void access_management_features(struct command *cmd, uint8_t *reg)
{
	REQUIRE_CAP(cmd, true, CAP, mcam_reg);
	FEATURE(pcie_performance_group);
	FEATURE(tx_overflow_buffer_pkt);
	FEATURE(pcie_outbound_stalled);
}

#define SET_PCIE(name, kind) SET(pcie_perf_cntrs_grp_data_layout, set, name, errors(cmd, kind))

void access_pcie_counters(struct command *cmd, uint8_t *reg)
{
	uint8_t *set = AT(mpcnt_reg, reg, counter_set);

	REQUIRE_CAP(cmd, true, CAP, mcam_reg);
	require(cmd, !GET(mpcnt_reg, reg, grp) && !GET(mpcnt_reg, reg, pcie_index),
		VIOLATION_UNMODELLED,
		"only the performance counters of the first PCIe link are modelled");
	SET_PCIE(rx_errors, ERROR_PCIE_RX);
	SET_PCIE(tx_errors, ERROR_PCIE_TX);
	SET_PCIE(outbound_stalled_reads, ERROR_STALLED_READS);
	SET_PCIE(outbound_stalled_writes, ERROR_STALLED_WRITES);
	SET_PCIE(outbound_stalled_reads_events, ERROR_STALLED_READ_EVENTS);
	SET_PCIE(outbound_stalled_writes_events, ERROR_STALLED_WRITE_EVENTS);
	PUT(pcie_perf_cntrs, tx_overflow_buffer_pkt, errors(cmd, ERROR_PCIE_OVERFLOW));
}

static void put_traffic(uint8_t *counter, const struct traffic *traffic)
{
	SET(traffic_counter, counter, packets, traffic->packets);
	SET(traffic_counter, counter, octets, traffic->octets);
}

#define PUT_TRAFFIC(name, from) put_traffic(AT(query_vport_counter_out, cmd->out, name), from)

void query_vport_counter(struct command *cmd)
{
	const struct nic_counters *counters = cmd->nic->config.counters;

	require(cmd, !GET(query_vport_counter_in, cmd->in, clear), VIOLATION_UNMODELLED,
		"clearing the vport's counters is not modelled");
	if (cmd->nic->config.subnet) {
		PUT_TRAFFIC(received_ib_unicast, &counters->received[UNICAST]);
		PUT_TRAFFIC(received_ib_multicast, &counters->received[MULTICAST]);
		PUT_TRAFFIC(transmitted_ib_unicast, &counters->sent[UNICAST]);
		PUT_TRAFFIC(transmitted_ib_multicast, &counters->sent[MULTICAST]);
		return;
	}
	PUT_TRAFFIC(received_eth_unicast, &counters->received[UNICAST]);
	PUT_TRAFFIC(received_eth_multicast, &counters->received[MULTICAST]);
	PUT_TRAFFIC(received_eth_broadcast, &counters->received[BROADCAST]);
	PUT_TRAFFIC(transmitted_eth_unicast, &counters->sent[UNICAST]);
	PUT_TRAFFIC(transmitted_eth_multicast, &counters->sent[MULTICAST]);
	PUT_TRAFFIC(transmitted_eth_broadcast, &counters->sent[BROADCAST]);
	SET(query_vport_counter_out, cmd->out, transmit_errors.packets, counters->tx_oversize);
}

void query_vnic_env(struct command *cmd)
{
	REQUIRE_CAP(cmd, true, CAP, vnic_env_int_rq_oob);
	SET(query_vnic_env_out, cmd->out, vport_env.internal_rq_out_of_buffer,
	    errors(cmd, ERROR_INTERNAL_RQ));
}
