/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kinds of function. A virtual function or a subfunction reaches the port through the E-switch,
 * which the driver of a physical function has set up. That function is not modelled.
 */
#include "device.h"

enum {
	VIRTUAL_LOG_UNICAST_LIST = 7
};

/* A subfunction is no PCI function, and goes by its parent's ID. */
uint16_t function_device_id(const struct profile *profile, enum function_kind function)
{
	return function == FUNCTION_VF || function == FUNCTION_TRUSTED_VF ? profile->vf_device_id
									  : profile->device_id;
}

void function_limit(enum function_kind function, uint8_t *general)
{
	if (!is_virtual(function))
		return;
	SET(cmd_hca_cap, general, eswitch_manager, 0);
	SET(cmd_hca_cap, general, vport_group_manager, 0);
	SET(cmd_hca_cap, general, log_max_current_uc_list, VIRTUAL_LOG_UNICAST_LIST);
}

/* ASSUMED: an untrusted function has just the queue counters that its own driver needs. */
bool function_has_q_counter(const struct nic *nic, uint16_t uid)
{
	return nic->config.function != FUNCTION_VF || !uid;
}

static bool is_listed(GBytes *list, const uint8_t *address)
{
	size_t size = 0;
	const uint8_t *entries = list ? g_bytes_get_data(list, &size) : NULL;

	for (size_t at = 0; at < size; at += BYTES(mac_address_layout))
		if (!memcmp(entries + at + MAC_PADDING, address, ETH_ALEN))
			return true;
	return false;
}

/*
 * In legacy mode, Linux steers the addresses in a virtual function's lists to it. It ignores the
 * promiscuous modes of one that is not trusted, and does not tell it so. A subfunction needs
 * switchdev mode, and is taken to have a rule that gives it all frames.
 */
bool eswitch_delivers(const struct nic *nic, const uint8_t *frame)
{
	const struct port *port = &nic->port;
	const enum function_kind function = nic->config.function;
	const bool multicast = cast_of(frame) != UNICAST;

	if (function != FUNCTION_VF && function != FUNCTION_TRUSTED_VF)
		return true;
	if (function == FUNCTION_TRUSTED_VF &&
	    (GET(nic_vport_context, port->vport, promisc_all) ||
	     (multicast && GET(nic_vport_context, port->vport, promisc_mc))))
		return true;
	return is_listed(port->address_lists[multicast], frame);
}

/* In switchdev mode, each SQ of the physical function needs a rule that no driver here adds. */
bool eswitch_transmits(const struct nic *nic)
{
	return nic->config.function != FUNCTION_SWITCHDEV;
}
