/* SPDX-License-Identifier: BSD-3-Clause */
/* What Linux's mlx5 driver answers to the ethtool ioctl. */
#include <linux/ethtool.h>

#include "shim.h"

enum {
	LINK_MODE_WORDS = 3,
	STATISTICS = 25
};

struct statistic {
	char name[ETH_GSTRING_LEN];
	uint64_t value;
};

#define TRAFFIC(prefix, suffix, traffic)                 \
	{prefix "_packets" suffix, (traffic).packets},   \
	{                                                \
		prefix "_bytes" suffix, (traffic).octets \
	}

/* Those that every card has, and that drivers look for. */
static struct statistic statistic(unsigned port, size_t index)
{
	const struct nic_counters *counters = &shim.rig->ports[port].counters;
	/* To a virtual function, the physical port's counters read as zero. */
	static const struct nic_counters none;
	const struct nic_counters *phy =
		is_virtual(shim.rig->settings.functions[port]) ? &none : counters;
	const uint64_t errors = phy->port_errors;
	const struct statistic all[STATISTICS] = {
		/* These two cover the kernel's own queues alone, and here it has none. */
		{"rx_out_of_buffer", 0},
		{"rx_wqe_err", 0},
		TRAFFIC("rx_vport_unicast", "", counters->received[UNICAST]),
		TRAFFIC("rx_vport_multicast", "", counters->received[MULTICAST]),
		TRAFFIC("rx_vport_broadcast", "", counters->received[BROADCAST]),
		TRAFFIC("tx_vport_unicast", "", counters->sent[UNICAST]),
		TRAFFIC("tx_vport_multicast", "", counters->sent[MULTICAST]),
		TRAFFIC("tx_vport_broadcast", "", counters->sent[BROADCAST]),
		TRAFFIC("rx", "_phy", traffic_on_the_wire(phy->received)),
		TRAFFIC("tx", "_phy", traffic_on_the_wire(phy->sent)),
		{"rx_oversize_pkts_phy", phy->rx_oversize},
		{"rx_crc_errors_phy", errors * ERROR_FCS},
		{"rx_in_range_len_errors_phy", errors * ERROR_LENGTH},
		{"rx_symbol_err_phy", errors * ERROR_SYMBOL},
		{"rx_discards_phy", errors * ERROR_IN_DISCARD},
		{"tx_discards_phy", errors * ERROR_OUT_DISCARD},
		{"tx_errors_phy", errors * ERROR_OUT},
	};

	return all[index];
}

static int get_strings(unsigned port, struct ethtool_gstrings *strings)
{
	if (strings->string_set != ETH_SS_STATS)
		return EOPNOTSUPP;
	strings->len = STATISTICS;
	for (size_t i = 0; i < STATISTICS; i++) {
		struct statistic one = statistic(port, i);

		memcpy(strings->data + i * ETH_GSTRING_LEN, one.name, ETH_GSTRING_LEN);
	}
	return 0;
}

/* By rising speed. */
static const struct {
	uint32_t megabits;
	enum ethtool_link_mode_bit_indices bit;
} modes[] = {
	{1000, ETHTOOL_LINK_MODE_1000baseKX_Full_BIT},
	{10000, ETHTOOL_LINK_MODE_10000baseKR_Full_BIT},
	{25000, ETHTOOL_LINK_MODE_25000baseCR_Full_BIT},
	{40000, ETHTOOL_LINK_MODE_40000baseCR4_Full_BIT},
	{50000, ETHTOOL_LINK_MODE_50000baseCR2_Full_BIT},
	{100000, ETHTOOL_LINK_MODE_100000baseCR4_Full_BIT},
	{200000, ETHTOOL_LINK_MODE_200000baseCR2_Full_BIT},
	{400000, ETHTOOL_LINK_MODE_400000baseCR4_Full_BIT},
};

/* The card's modes of one speed, or with 0 all of them. Each has the bit of its index above. */
static uint64_t supported_modes(uint32_t megabits)
{
	uint32_t highest = profile_named(shim.rig->settings.profile)->megabits;
	uint64_t bits = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(modes) && modes[i].megabits <= highest; i++)
		if (!megabits || modes[i].megabits == megabits)
			bits |= BIT_ULL(i);
	return bits;
}

static void put_mask(uint32_t *words, uint64_t bits)
{
	memset(words, 0, LINK_MODE_WORDS * sizeof(*words));
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		if (bits & BIT_ULL(i))
			words[modes[i].bit / 32] |= BIT(modes[i].bit % 32);
}

static uint64_t get_mask(const uint32_t *words)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		if (words[modes[i].bit / 32] & BIT(modes[i].bit % 32))
			bits |= BIT_ULL(i);
	return bits;
}

/* The first call learns the size of the three masks that follow. */
static void get_link_settings(unsigned port, struct ethtool_link_settings *settings)
{
	const struct rig_port *state = &shim.rig->ports[port];
	uint64_t advertised = supported_modes(0) & ~state->barred_modes;
	bool agreed = settings->link_mode_masks_nwords == LINK_MODE_WORDS;

	*settings = (struct ethtool_link_settings){.cmd = ETHTOOL_GLINKSETTINGS,
						   .link_mode_masks_nwords = -LINK_MODE_WORDS};
	if (!agreed)
		return;
	settings->link_mode_masks_nwords = LINK_MODE_WORDS;
	settings->speed = SPEED_UNKNOWN;
	for (size_t i = 0; i < G_N_ELEMENTS(modes) && netdev_running(port); i++)
		if (advertised & BIT_ULL(i))
			settings->speed = modes[i].megabits;
	settings->duplex = netdev_running(port) ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	settings->autoneg = state->fixed_speed ? AUTONEG_DISABLE : AUTONEG_ENABLE;
	settings->port = PORT_DA;
	put_mask(settings->link_mode_masks, supported_modes(0));
	put_mask(settings->link_mode_masks + LINK_MODE_WORDS, advertised);
	put_mask(settings->link_mode_masks + 2L * LINK_MODE_WORDS, supported_modes(0));
}

static int set_link_settings(unsigned port, const struct ethtool_link_settings *settings)
{
	const uint32_t *advertised = settings->link_mode_masks + LINK_MODE_WORDS;
	struct rig_port *state = &shim.rig->ports[port];
	bool fixed = settings->autoneg == AUTONEG_DISABLE;
	uint64_t allowed;

	if (settings->link_mode_masks_nwords != LINK_MODE_WORDS || (fixed && !settings->speed))
		return EINVAL;
	allowed = fixed ? supported_modes(settings->speed)
			: supported_modes(0) & get_mask(advertised);
	if (!allowed || is_virtual(shim.rig->settings.functions[port]))
		return EINVAL;
	state->barred_modes = ~allowed;
	state->fixed_speed = fixed;
	return 0;
}

static int access_pause(unsigned port, struct ethtool_pauseparam *pause)
{
	struct rig_port *state = &shim.rig->ports[port];

	if (pause->cmd == ETHTOOL_GPAUSEPARAM) {
		*pause = (struct ethtool_pauseparam){pause->cmd, false, state->rx_pause,
						     state->tx_pause};
		return 0;
	}
	if (is_virtual(shim.rig->settings.functions[port]))
		return EOPNOTSUPP;
	if (pause->autoneg)
		return EINVAL;
	state->rx_pause = pause->rx_pause;
	state->tx_pause = pause->tx_pause;
	return 0;
}

static int read_module(unsigned port, void *data)
{
	uint8_t eeprom[QSFP_BYTES];
	size_t size = module_eeprom(profile_named(shim.rig->settings.profile), eeprom);
	struct ethtool_modinfo *info = data;
	struct ethtool_eeprom *part = data;

	if (shim.rig->ports[port].faults.unplugged)
		return EIO;
	if (info->cmd == ETHTOOL_GMODULEINFO) {
		info->type = size == SFP_BYTES ? ETH_MODULE_SFF_8472 : ETH_MODULE_SFF_8636;
		info->eeprom_len = size;
		return 0;
	}
	if (!part->len || (uint64_t)part->offset + part->len > size)
		return EINVAL;
	memcpy(part->data, eeprom + part->offset, part->len);
	return 0;
}

static void get_driver(unsigned port, struct ethtool_drvinfo *info)
{
	const uint16_t *firmware = profile_named(shim.rig->settings.profile)->firmware;

	*info = (struct ethtool_drvinfo){
		.cmd = ETHTOOL_GDRVINFO, .driver = "mlx5_core", .n_stats = STATISTICS};
	if (shim.rig->settings.infiniband[port])
		g_strlcat(info->driver, "[ib_ipoib]", sizeof(info->driver));
	g_snprintf(info->fw_version, sizeof(info->fw_version), "%u.%u.%04u", firmware[0],
		   firmware[1], firmware[2]);
	g_snprintf(info->bus_info, sizeof(info->bus_info), NIC_ADDRESS_FORMAT,
		   NIC_FIRST_SLOT + port);
}

/* The commands that an IPoIB interface lacks. */
static int ethernet_ioctl(unsigned port, void *data)
{
	switch (*(uint32_t *)data) {
	case ETHTOOL_SLINKSETTINGS:
		return set_link_settings(port, data);
	case ETHTOOL_GPAUSEPARAM:
	case ETHTOOL_SPAUSEPARAM:
		return access_pause(port, data);
	case ETHTOOL_GMODULEINFO:
	case ETHTOOL_GMODULEEEPROM:
		return read_module(port, data);
	default:
		return EOPNOTSUPP;
	}
}

int ethtool_ioctl(unsigned port, void *data)
{
	struct ethtool_sset_info *sets = data;
	struct ethtool_stats *stats = data;

	switch (*(uint32_t *)data) {
	case ETHTOOL_GLINKSETTINGS:
		get_link_settings(port, data);
		return 0;
	case ETHTOOL_GDRVINFO:
		get_driver(port, data);
		return 0;
	case ETHTOOL_GSSET_INFO:
		sets->sset_mask &= BIT(ETH_SS_STATS);
		if (sets->sset_mask)
			sets->data[0] = STATISTICS;
		return 0;
	case ETHTOOL_GSTRINGS:
		return get_strings(port, data);
	case ETHTOOL_GSTATS:
		stats->n_stats = STATISTICS;
		for (size_t i = 0; i < STATISTICS; i++)
			stats->data[i] = statistic(port, i).value;
		return 0;
	default:
		return shim.rig->settings.infiniband[port] ? EOPNOTSUPP
							   : ethernet_ioctl(port, data);
	}
}
