/* SPDX-License-Identifier: BSD-3-Clause */
/* The physical port's link modes, and the module at the end of its cable. */
#include "device.h"

enum {
	PTYS_WIDTH_4X = 1 << 2,
	PTYS_EDR = 1 << 5,

	MODULE = 1, /* its number in PMLP and MCIA */
	MCIA_DATA = 16,
	MCIA_MAX_BYTES = 48,
	MCIA_NOT_CONNECTED = 3,
	MCIA_I2C_ERROR = 9,
	I2C_FIRST = 0x50,
	I2C_SECOND = 0x51,
	I2C_BYTES = 256,
	UPPER_PAGE = 128,
};

/*
 * By rising speed, with their bits in PTYS. A card has those up to its own speed. The legacy
 * numbering ends at 100 Gb/s.
 */
static const struct {
	uint32_t megabits;
	uint32_t legacy, extended;
} modes[] = {
	{1000, BIT(1), BIT(1)},  {10000, BIT(12), BIT(4)}, {25000, BIT(27), BIT(6)},
	{40000, BIT(6), BIT(5)}, {50000, BIT(30), BIT(7)}, {100000, BIT(20), BIT(9)},
	{200000, 0, BIT(13)},    {400000, 0, BIT(16)},     {800000, 0, BIT(19)},
};

static uint32_t capability(const struct nic *nic, bool extended)
{
	const struct profile *profile = nic->config.profile;
	const uint32_t highest = has_quirk(nic, QUIRK_800G) ? 800000 : profile->megabits;
	uint32_t bits = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(modes) && modes[i].megabits <= highest; i++)
		bits |= extended ? modes[i].extended : modes[i].legacy;
	return extended && !profile->extended_modes ? 0 : bits;
}

static uint32_t admin(const struct nic *nic, bool extended)
{
	if (nic->phy.admin || nic->phy.extended_admin)
		return extended ? nic->phy.extended_admin : nic->phy.admin;
	return extended == nic->config.profile->extended_modes ? capability(nic, extended) : 0;
}

/*
 * The peer has every mode, so the fastest that is allowed wins. ASSUMED: a card chooses only when
 * its port is enabled, which is why Linux turns the port off and on after a change.
 */
void phy_negotiate(struct nic *nic)
{
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		if (admin(nic, false) & modes[i].legacy || admin(nic, true) & modes[i].extended)
			nic->phy.mode = i;
}

static void set_modes(struct command *cmd, const uint8_t *reg)
{
	uint32_t legacy = GET(ptys_reg, reg, eth_proto_admin),
		 extended = GET(ptys_reg, reg, ext_eth_proto_admin);
	struct nic *nic = cmd->nic;

	if (!require(cmd, !legacy != !extended, VIOLATION_PARAMETER,
		     "exactly one of eth_proto_admin and ext_eth_proto_admin must be set") ||
	    !require(cmd,
		     !(legacy & ~capability(nic, false)) && !(extended & ~capability(nic, true)),
		     VIOLATION_CAPABILITY, "the port lacks some of those link modes"))
		return;
	nic->phy.admin = legacy;
	nic->phy.extended_admin = extended;
	nic->phy.no_autonegotiation = GET(ptys_reg, reg, an_disable_admin);
}

void access_speed(struct command *cmd, uint8_t *reg, bool write)
{
	struct nic *nic = cmd->nic;
	bool up = port_is_up(nic);

	if (nic->config.subnet) {
		SET(ptys_reg, reg, ib_link_width_oper, PTYS_WIDTH_4X);
		SET(ptys_reg, reg, ib_proto_oper, PTYS_EDR);
		return;
	}
	if (write)
		set_modes(cmd, reg);
	SET(ptys_reg, reg, an_disable_cap, 1);
	SET(ptys_reg, reg, an_disable_admin, nic->phy.no_autonegotiation);
	SET(ptys_reg, reg, eth_proto_capability, capability(nic, false));
	SET(ptys_reg, reg, ext_eth_proto_capability, capability(nic, true));
	SET(ptys_reg, reg, eth_proto_admin, admin(nic, false));
	SET(ptys_reg, reg, ext_eth_proto_admin, admin(nic, true));
	SET(ptys_reg, reg, eth_proto_oper, up ? modes[nic->phy.mode].legacy : 0);
	SET(ptys_reg, reg, ext_eth_proto_oper,
	    up ? modes[nic->phy.mode].extended & capability(nic, true) : 0);
}

void access_port_features(struct command *cmd, uint8_t *reg)
{
	REQUIRE_CAP(cmd, true, CAP, pcam_reg);
	SET(pcam_reg, reg, feature_cap_mask.enhanced_features.ptys_extended_ethernet, 1);
}

/* An SFP28 cable for 25 Gb/s (SFF-8472), or a QSFP28 one (SFF-8636). */
size_t module_eeprom(const struct profile *profile, uint8_t eeprom[QSFP_BYTES])
{
	enum {
		ID_SFP = 0x3,
		ID_QSFP28 = 0x11,
		VENDOR_NAME = 20, /* in an SFP, or in a QSFP's upper page */
	};
	static const char vendor[] = "QPMD_SIM        ";
	bool sfp = profile->megabits <= 25000;
	size_t size = sfp ? SFP_BYTES : QSFP_BYTES, identity = sfp ? 0 : UPPER_PAGE;

	memset(eeprom, 0, QSFP_BYTES);
	eeprom[0] = eeprom[identity] = sfp ? ID_SFP : ID_QSFP28;
	memcpy(eeprom + identity + VENDOR_NAME, vendor, sizeof(vendor) - 1);
	/* The further pages hold a pattern in which no two are alike. */
	for (size_t i = I2C_BYTES; i < size; i++)
		eeprom[i] = i % 251;
	return size;
}

void access_lanes(uint8_t *reg)
{
	SET(pmlp_reg, reg, width, 1);
	store32(AT(pmlp_reg, reg, lane0_module_mapping), MODULE);
}

void access_module(struct command *cmd, uint8_t *reg, bool write)
{
	unsigned device = GET(mcia_reg, reg, i2c_device_address),
		 page = GET(mcia_reg, reg, page_number);
	unsigned address = GET(mcia_reg, reg, device_address), size = GET(mcia_reg, reg, size);
	uint8_t eeprom[QSFP_BYTES];
	size_t total = module_eeprom(cmd->nic->config.profile, eeprom);
	bool second = device == I2C_SECOND && total == SFP_BYTES;
	size_t start = address + (second ? I2C_BYTES : 0) +
		       (address >= UPPER_PAGE ? page * UPPER_PAGE : 0);

	if (!require(cmd, !write, VIOLATION_UNMODELLED, "writing to a module is not modelled") ||
	    !require(cmd, GET(mcia_reg, reg, module) == MODULE, VIOLATION_PARAMETER,
		     "PMLP names another module") ||
	    !require_at_most(cmd, "size", size, MCIA_MAX_BYTES) ||
	    !require_at_most(cmd, "device_address + size", address + size, I2C_BYTES))
		return;
	if (cmd->nic->config.faults->unplugged)
		SET(mcia_reg, reg, status, MCIA_NOT_CONNECTED);
	else if ((device != I2C_FIRST && !second) || (page && total == SFP_BYTES) ||
		 start + size > total)
		SET(mcia_reg, reg, status, MCIA_I2C_ERROR);
	else
		memcpy(reg + MCIA_DATA, eeprom + start, size);
}
