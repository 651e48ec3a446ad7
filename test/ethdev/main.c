/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver, through rte_eth_* and rte_flow. $QPMD_DEVARGS adds to the port's arguments, and with
 * $QPMD_WATCH the pool is a watched one.
 */
#include "port.h"

int main(int argc, char **argv)
{
	static const struct suite *const suites[] = {
		&life_suite,          &rss_suite,         &filter_suite,      &offload_suite,
		&buffer_suite,        &flow_suite,        &event_suite,       &fault_suite,
		&failing_suite,       &memory_suite,      &sequence_suite,    &subnet_suite,
		&packet_memory_suite, &pool_suite,        &random_flow_suite, &tuning_suite,
		&phy_suite,           &layout_suite,      &tunnel_suite,      &tunnel_tso_suite,
		&lro_suite,           &shared_flow_suite, &death_suite,       NULL};

	return check_main(argc, argv, suites);
}
