/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's counters, speeds, flow control and module. */
#include "port.h"

#define FIXED(speed) (RTE_ETH_LINK_SPEED_FIXED | RTE_ETH_LINK_SPEED_##speed)

static void reopen(void)
{
	port_receive(0);
	assert_ok(rte_eth_dev_stop(PORT));
	port_remove();
	assert_ok(port_probe());
}

TEST(phy_counters_count_from_the_probe_and_from_a_reset)
{
	port_start((struct setup){0});
	port_echo((struct frame){0});
	sim_ctl("fault port-errors");
	reopen();
	port_start((struct setup){0});
	assert_true(port_xstat("tx_phy_packets") == 0 && port_xstat("rx_phy_crc_errors") == 0);

	port_echo((struct frame){.length = 100});
	port_echo((struct frame){.to = broadcast_mac, .length = 200});
	sim_ctl("fault port-errors");
	assert_int_equal(port_xstat("tx_unicast_bytes"), 100);
	assert_int_equal(port_xstat("rx_broadcast_bytes"), 200);
	assert_int_equal(port_xstat("rx_phy_bytes"), 300 + 2 * RTE_ETHER_CRC_LEN);
	assert_int_equal(port_xstat("rx_phy_crc_errors"), 1);
	assert_ok(rte_eth_stats_reset(PORT));
	assert_int_equal(port_xstat("tx_phy_packets"), 2);
	assert_ok(rte_eth_xstats_reset(PORT));
	assert_int_equal(port_xstat("tx_phy_packets"), 0);

	port_echo((struct frame){0});
	port_receive(0);
	assert_ok(rte_eth_dev_reset(PORT));
	port_start((struct setup){0});
	port_echo((struct frame){0});
	assert_int_equal(port_xstat("tx_phy_packets"), 2);
}

static struct rte_eth_link link_now(void)
{
	struct rte_eth_link link;

	assert_ok(rte_eth_link_get_nowait(PORT, &link));
	return link;
}

static void start_at(uint32_t link_speeds, uint32_t mbps)
{
	assert_ok(rte_eth_dev_stop(PORT));
	port_start((struct setup){.link_speeds = link_speeds});
	assert_soon(link_now().link_speed == mbps);
	assert_int_equal(link_now().link_autoneg, !(link_speeds & RTE_ETH_LINK_SPEED_FIXED));
}

TEST(phy_the_speed_is_fixed_or_limited_and_then_restored)
{
	const uint32_t slower = RTE_ETH_LINK_SPEED_1G | RTE_ETH_LINK_SPEED_10G;
	uint32_t highest;

	port_start((struct setup){0});
	highest = link_now().link_speed;
	assert_in_range(highest, 25000, 400000);
	assert_int_equal(info.speed_capa & slower, slower);
	start_at(FIXED(10G), 10000);
	start_at(slower | RTE_ETH_LINK_SPEED_56G, 10000);
	start_at(RTE_ETH_LINK_SPEED_AUTONEG, highest);
	start_at(FIXED(1G), 1000);
	reopen();
	start_at(RTE_ETH_LINK_SPEED_AUTONEG, highest);
	assert_soon(port_takes((struct frame){0}));
}

TEST(phy_a_refused_configuration_leaves_the_speed)
{
	const struct rte_eth_conf too_slow = {.link_speeds = FIXED(10M)};

	assert_int_equal(port_try_configure((struct setup){.link_speeds = FIXED(56G)}), -EINVAL);
	assert_logged("choose from 1000, 10000, 25000");
	assert_int_equal(rte_eth_dev_configure(PORT, 1, 1, &too_slow), -EINVAL);
	assert_logged("no ConnectX has that link speed");
	assert_int_equal(port_try_configure((struct setup){.link_speeds = FIXED(1G) | FIXED(10G)}),
			 -EINVAL);
	assert_logged("name exactly one");
	assert_int_equal(link_now().link_autoneg, RTE_ETH_LINK_AUTONEG);
}

static enum rte_eth_fc_mode flow_control(void)
{
	struct rte_eth_fc_conf conf;

	assert_ok(rte_eth_dev_flow_ctrl_get(PORT, &conf));
	return conf.mode;
}

TEST(phy_flow_control_is_set_and_then_restored)
{
	struct rte_eth_fc_conf conf = {0};

	port_start((struct setup){0});
	assert_int_equal(flow_control(), RTE_ETH_FC_NONE);
	for (conf.mode = RTE_ETH_FC_RX_PAUSE; conf.mode <= RTE_ETH_FC_FULL; conf.mode++) {
		assert_ok(rte_eth_dev_flow_ctrl_set(PORT, &conf));
		assert_int_equal(flow_control(), conf.mode);
	}
	assert_int_equal(rte_eth_dev_flow_ctrl_set(PORT, &(struct rte_eth_fc_conf){.autoneg = 1}),
			 -EINVAL);
	assert_logged("turn its autoneg off");
	assert_int_equal(flow_control(), RTE_ETH_FC_FULL);
	reopen();
	assert_int_equal(flow_control(), RTE_ETH_FC_NONE);
}

static int read_module(uint32_t offset, uint32_t length, uint8_t *data)
{
	return rte_eth_dev_get_module_eeprom(PORT,
					     &(struct rte_dev_eeprom_info){data, offset, length});
}

TEST(phy_any_part_of_the_module_is_read)
{
	uint8_t whole[RTE_ETH_MODULE_SFF_8636_MAX_LEN], part[sizeof(whole)];
	struct rte_eth_dev_module_info module;

	assert_ok(rte_eth_dev_get_module_info(PORT, &module));
	assert_int_equal(module.eeprom_len, module.type == RTE_ETH_MODULE_SFF_8472
						    ? RTE_ETH_MODULE_SFF_8472_LEN
						    : sizeof(whole));
	assert_ok(read_module(0, module.eeprom_len, whole));
	assert_non_null(memmem(whole, module.eeprom_len, "QPMD_SIM", strlen("QPMD_SIM")));
	for (uint32_t i = 256; i < module.eeprom_len; i++)
		assert_int_equal(whole[i], i % 251);
	for (uint32_t offset = 127; offset < module.eeprom_len - 2; offset += 128) {
		assert_ok(read_module(offset, 3, part));
		assert_memory_equal(part, whole + offset, 3);
	}
	assert_int_equal(read_module(1, module.eeprom_len, part), -EINVAL);
	assert_int_equal(read_module(UINT32_MAX, 2, part), -EINVAL);
	assert_logged("stay within its");

	sim_ctl("link down");
	assert_int_equal(rte_eth_dev_get_module_info(PORT, &module), -EIO);
	sim_ctl("link up");
	assert_logged("plug one in");
}

TEST(life_calls_for_ethernet_are_refused_on_infiniband)
{
	const int expected = frame_uses_ipoib() ? -ENOTSUP : 0;
	struct rte_eth_dev_module_info module;
	struct rte_eth_fc_conf pause = {0};
	uint64_t id;

	assert_int_equal(rte_eth_dev_flow_ctrl_get(PORT, &pause), expected);
	assert_int_equal(rte_eth_dev_flow_ctrl_set(PORT, &pause), expected);
	assert_int_equal(rte_eth_dev_get_module_info(PORT, &module), expected);
	assert_int_equal(rte_eth_xstats_get_id_by_name(PORT, "rx_phy_bytes", &id) == 0,
			 expected == 0);
	assert_ok(rte_eth_xstats_get_id_by_name(PORT, "rx_phy_crc_errors", &id));
	if (expected == 0)
		return;
	assert_false(info.rx_offload_capa &
		     (RTE_ETH_RX_OFFLOAD_KEEP_CRC | RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT));
	assert_int_equal(port_try_configure((struct setup){.link_speeds = FIXED(1G)}), -ENOTSUP);
	assert_logged("only on Ethernet");
	port_start((struct setup){0});
	assert_int_equal(rte_eth_get_monitor_addr(PORT, 0, &(struct rte_power_monitor_cond){0}),
			 -ENOTSUP);
}

static const struct CMUnitTest tests[] = {
	PORT_TEST(phy_counters_count_from_the_probe_and_from_a_reset),
	PORT_TEST(phy_the_speed_is_fixed_or_limited_and_then_restored),
	PORT_TEST(phy_a_refused_configuration_leaves_the_speed),
	PORT_TEST(phy_flow_control_is_set_and_then_restored),
	PORT_TEST(phy_any_part_of_the_module_is_read),
	PORT_TEST(life_calls_for_ethernet_are_refused_on_infiniband),
};
const struct suite phy_suite = {tests, RTE_DIM(tests)};
