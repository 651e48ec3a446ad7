/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's counters, link modes, pause frames and module, through the kernel's ethtool ioctl. */
#include <linux/ethtool.h>
#include <stdlib.h>

#include "backend/counters.h"
#include "backend/kernel/kernel.h"

static void pick_counters(const struct ethtool_gstrings *names, const struct ethtool_stats *values,
			  struct nic_counters *counters)
{
	for (size_t i = 0; i < NIC_COUNTERS; i++) {
		const struct counter *counter = &counter_table[i];
		const char *name =
			counter->ethtool_name != NULL ? counter->ethtool_name : counter->name;

		for (size_t at = 0; at < RTE_MIN(names->len, values->n_stats); at++)
			if (strncmp(name, (const char *)&names->data[at * ETH_GSTRING_LEN],
				    ETH_GSTRING_LEN) == 0) {
				counters->present |= RTE_BIT64(i);
				counters->values[i] = values->data[at];
				break;
			}
	}
}

int ethtool_query_counters(struct nic *nic, struct nic_counters *counters)
{
	union {
		struct ethtool_sset_info sets;
		uint8_t with_count[sizeof(struct ethtool_sset_info) + sizeof(uint32_t)];
	} info = {.sets = {.cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1 << ETH_SS_STATS}};
	int err = netdev_ethtool(nic, &info);
	/* The kernel writes all that it has by then, and new channels may add some. */
	const size_t room = 2 * (size_t)info.sets.data[0] + 8192;
	struct ethtool_gstrings *names = calloc(1, sizeof(*names) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *values = calloc(1, sizeof(*values) + room * sizeof(values->data[0]));

	if (names == NULL || values == NULL)
		err = ENOMEM;
	if (err == 0) {
		*names = (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS,
						   .string_set = ETH_SS_STATS,
						   .len = info.sets.data[0]};
		*values =
			(struct ethtool_stats){.cmd = ETHTOOL_GSTATS, .n_stats = info.sets.data[0]};
		err = netdev_ethtool(nic, names);
	}
	if (err == 0)
		err = netdev_ethtool(nic, values);
	if (err == 0)
		pick_counters(names, values, counters);
	free(names);
	free(values);
	return err != 0 ? error_from_system(err, "read the port's counters") : 0;
}

#define MODE(name) ETHTOOL_LINK_MODE_##name##_Full_BIT

/* Modes that the headers of Linux 6.1 lack. */
enum {
	FIRST_800G_ON_8_LANES = 93,
	LAST_800G_ON_8_LANES = 98,
	FIRST_200G_ON_1_LANE = 103,
	FIRST_400G_ON_2_LANES = 109,
	FIRST_800G_ON_4_LANES = 115,
	LAST_800G_ON_4_LANES = 120
};

/* For the modes that Linux's mlx5 driver can report; otherwise 0. */
static uint16_t speed_of(unsigned int mode)
{
	switch (mode) {
	case MODE(100baseT):
		return QPMD_SPEED_100M;
	case MODE(1000baseT):
	case MODE(1000baseKX):
	case MODE(1000baseX):
		return QPMD_SPEED_1G;
	case MODE(5000baseT):
		return QPMD_SPEED_5G;
	case MODE(10000baseT):
	case MODE(10000baseKX4)... ETHTOOL_LINK_MODE_10000baseR_FEC_BIT:
	case MODE(10000baseCR)... MODE(10000baseER):
		return QPMD_SPEED_10G;
	case MODE(20000baseKR2):
		return QPMD_SPEED_20G;
	case MODE(25000baseCR)... MODE(25000baseSR):
		return QPMD_SPEED_25G;
	case MODE(40000baseKR4)... MODE(40000baseLR4):
		return QPMD_SPEED_40G;
	case MODE(50000baseCR2)... MODE(50000baseKR2):
	case MODE(50000baseSR2):
	case MODE(50000baseKR)... MODE(50000baseDR):
		return QPMD_SPEED_50G;
	case MODE(56000baseKR4):
		return QPMD_SPEED_56G;
	case MODE(100000baseKR4)... MODE(100000baseLR4_ER4):
	case MODE(100000baseKR2)... MODE(100000baseDR2):
	case MODE(100000baseKR)... MODE(100000baseDR):
		return QPMD_SPEED_100G;
	case MODE(200000baseKR4)... MODE(200000baseCR4):
	case MODE(200000baseKR2)... MODE(200000baseCR2):
	case FIRST_200G_ON_1_LANE ... FIRST_400G_ON_2_LANES - 1:
		return QPMD_SPEED_200G;
	case MODE(400000baseKR8)... MODE(400000baseCR8):
	case MODE(400000baseKR4)... MODE(400000baseCR4):
	case FIRST_400G_ON_2_LANES ... FIRST_800G_ON_4_LANES - 1:
		return QPMD_SPEED_400G;
	case FIRST_800G_ON_8_LANES ... LAST_800G_ON_8_LANES:
	case FIRST_800G_ON_4_LANES ... LAST_800G_ON_4_LANES:
		return QPMD_SPEED_800G;
	default:
		return 0;
	}
}

/* Three masks follow the settings: the supported modes, the advertised ones, and the peer's. */
union link_settings {
	struct ethtool_link_settings link;
	uint8_t with_masks[sizeof(struct ethtool_link_settings) + 3 * sizeof(uint32_t) * INT8_MAX];
};

static uint32_t *advertised(struct ethtool_link_settings *link)
{
	return &link->link_mode_masks[link->link_mode_masks_nwords];
}

static int mode_count(const struct ethtool_link_settings *link)
{
	return RTE_MIN(32 * link->link_mode_masks_nwords, (int)LINK_MODES);
}

/* Returns a positive errno. */
static int get_settings(const struct nic *nic, union link_settings *data, struct link_modes *modes)
{
	struct ethtool_link_settings *link = &data->link;
	int err;

	/* The first call only says, as a negative number, how long the masks are. */
	*data = (union link_settings){.link.cmd = ETHTOOL_GLINKSETTINGS};
	err = netdev_ethtool(nic, data);
	if (err != 0)
		return err;
	link->link_mode_masks_nwords = -link->link_mode_masks_nwords;
	err = netdev_ethtool(nic, data);
	for (int i = 0; err == 0 && i < mode_count(link); i++) {
		modes->speeds[i] = link->link_mode_masks[i / 32] >> i % 32 & 1 ? speed_of(i) : 0;
		modes->allowed[i] = advertised(link)[i / 32] >> i % 32 & 1;
	}
	modes->fixed = link->autoneg == AUTONEG_DISABLE;
	return err;
}

void ethtool_query_speeds(const struct nic *nic, struct qpmd_port *port)
{
	struct link_modes modes = {0};
	union link_settings data;

	if (get_settings(nic, &data, &modes) != 0)
		return;
	if (port->link_up && data.link.speed != (uint32_t)SPEED_UNKNOWN)
		port->speed_mbps = data.link.speed;
	if (!nic_has(nic, QPMD_CAP_PORT_CONTROL))
		return;
	port->supported_speeds = link_modes_speeds(&modes, false);
	port->fixed_speed = modes.fixed;
}

int ethtool_query_modes(struct nic *nic, struct link_modes *modes)
{
	const int err = get_settings(nic, &(union link_settings){0}, modes);

	return err != 0 ? error_from_system(err, "read the link's speeds") : 0;
}

int ethtool_set_modes(struct nic *nic, const struct link_modes *modes)
{
	union link_settings data;
	struct ethtool_link_settings *link = &data.link;
	int err = get_settings(nic, &data, &(struct link_modes){0});

	if (err == 0) {
		memset(advertised(link), 0, link->link_mode_masks_nwords * sizeof(uint32_t));
		for (int i = 0; i < mode_count(link); i++)
			advertised(link)[i / 32] |= (uint32_t)modes->allowed[i] << i % 32;
		link->cmd = ETHTOOL_SLINKSETTINGS;
		link->autoneg = modes->fixed ? AUTONEG_DISABLE : AUTONEG_ENABLE;
		link->speed = qpmd_speed_mbps(link_modes_speeds(modes, true));
		link->duplex = DUPLEX_FULL;
		err = netdev_ethtool(nic, &data);
	}
	/* Linux also gives EPERM if the card cannot do without autonegotiation. */
	if (err == EPERM)
		return FAIL(err,
			    "cannot change the link's speed without CAP_NET_ADMIN%s: have root run "
			    "`ethtool -s %s speed %u duplex full autoneg %s`",
			    modes->fixed ? ", or on a card that must negotiate it" : "",
			    nic->caps.identity.netdev, link->speed, modes->fixed ? "off" : "on");
	return err != 0 ? error_from_system(err, "change the link's speed") : 0;
}

int ethtool_query_pause(struct nic *nic, struct qpmd_pause *pause)
{
	struct ethtool_pauseparam data = {.cmd = ETHTOOL_GPAUSEPARAM};
	const int err = netdev_ethtool(nic, &data);

	*pause = (struct qpmd_pause){.rx = data.rx_pause, .tx = data.tx_pause};
	return err != 0 ? error_from_system(err, "read the setting of pause frames") : 0;
}

int ethtool_set_pause(struct nic *nic, const struct qpmd_pause *pause)
{
	const int err = netdev_ethtool(nic, &(struct ethtool_pauseparam){.cmd = ETHTOOL_SPAUSEPARAM,
									 .rx_pause = pause->rx,
									 .tx_pause = pause->tx});

	if (err == EPERM)
		return FAIL(err,
			    "cannot change pause frames without CAP_NET_ADMIN: have root run "
			    "`ethtool -A %s rx %s tx %s`",
			    nic->caps.identity.netdev, pause->rx ? "on" : "off",
			    pause->tx ? "on" : "off");
	return err != 0 ? error_from_system(err, "change pause frames") : 0;
}

static int ask_module(const struct nic *nic, void *command)
{
	const int err = netdev_ethtool(nic, command);

	if (err == EPERM)
		return FAIL(err,
			    "cannot read the module without CAP_NET_ADMIN: have root run `ethtool "
			    "-m %s`",
			    nic->caps.identity.netdev);
	if (err == EIO)
		return error_no_module();
	return err != 0 ? error_from_system(err, "read the module") : 0;
}

int ethtool_query_module(struct nic *nic, struct qpmd_module *module)
{
	struct ethtool_modinfo data = {.cmd = ETHTOOL_GMODULEINFO};
	const int err = ask_module(nic, &data);

	*module = (struct qpmd_module){data.type, data.eeprom_len};
	return err;
}

int ethtool_read_module(struct nic *nic, const struct qpmd_module *module __rte_unused,
			uint32_t offset, uint32_t length, uint8_t *data)
{
	struct ethtool_eeprom *eeprom = calloc(1, sizeof(*eeprom) + length);
	int err;

	if (eeprom == NULL)
		return error_from_system(ENOMEM, "read the module");
	*eeprom = (struct ethtool_eeprom){
		.cmd = ETHTOOL_GMODULEEEPROM, .offset = offset, .len = length};
	err = ask_module(nic, eeprom);
	if (err == 0)
		memcpy(data, eeprom->data, length);
	free(eeprom);
	return err;
}
