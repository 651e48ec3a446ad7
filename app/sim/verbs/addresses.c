/* SPDX-License-Identifier: BSD-3-Clause */
/* What mlx5e tells the E-switch: the netdev's addresses and its promiscuous modes. */
#include "shim.h"

static void append_address(GByteArray *in, const uint8_t *address)
{
	uint8_t entry[BYTES(mac_address_layout)] = {0};

	memcpy(entry + sizeof(entry) - ETH_ALEN, address, ETH_ALEN);
	g_byte_array_append(in, entry, sizeof(entry));
}

/* The list starts with the netdev's own address, or the broadcast one. Any excess is dropped. */
static void publish_list(struct device *device, bool multicast)
{
	const unsigned room = BIT(multicast ? CAP(device, log_max_current_mc_list)
					    : CAP(device, log_max_current_uc_list));
	COMMAND(head, modify_nic_vport_context, MODIFY_NIC_VPORT_CONTEXT);
	g_autoptr(GByteArray) in = g_byte_array_append(g_byte_array_new(), head, sizeof(head));
	uint8_t first[ETH_ALEN];
	unsigned count = 1;

	if (multicast)
		memset(first, UINT8_MAX, sizeof(first));
	else
		nic_mac(device->port, first);
	append_address(in, first);
	for (unsigned i = 0; i < device->memberships->len && count < room; i++) {
		const struct packet_mreq *one =
			&g_array_index(device->memberships, struct packet_mreq, i);

		if (one->mr_type == (multicast ? PACKET_MR_MULTICAST : PACKET_MR_UNICAST) &&
		    memcmp(one->mr_address, first, ETH_ALEN) != 0) {
			append_address(in, one->mr_address);
			count++;
		}
	}
	SET(modify_nic_vport_context_in, in->data, field_select.addresses_list, 1);
	SET(modify_nic_vport_context_in, in->data, nic_vport_context.allowed_list_type, multicast);
	SET(modify_nic_vport_context_in, in->data, nic_vport_context.allowed_list_size, count);
	device_must(device, in->data, in->len);
}

/* Returns the index of an equal membership, or their number if there is none. */
static unsigned find(const struct device *device, const struct packet_mreq *wanted)
{
	unsigned i = 0;

	for (; i < device->memberships->len; i++) {
		const struct packet_mreq *one =
			&g_array_index(device->memberships, struct packet_mreq, i);

		if (one->mr_type == wanted->mr_type &&
		    !memcmp(one->mr_address, wanted->mr_address, MIN(wanted->mr_alen, ETH_ALEN)))
			break;
	}
	return i;
}

static bool has_mode(const struct device *device, unsigned type)
{
	return find(device, &(struct packet_mreq){.mr_type = type}) < device->memberships->len;
}

/* A physical function receives whatever its flow tables take, so it is spared the commands. */
void addresses_publish(struct device *device)
{
	COMMAND(in, modify_nic_vport_context, MODIFY_NIC_VPORT_CONTEXT);

	if (!is_virtual(nic_config(device->nic)->function))
		return;
	publish_list(device, false);
	publish_list(device, true);
	SET(modify_nic_vport_context_in, in, field_select.promisc, 1);
	SET(modify_nic_vport_context_in, in, nic_vport_context.promisc_all,
	    has_mode(device, PACKET_MR_PROMISC));
	SET(modify_nic_vport_context_in, in, nic_vport_context.promisc_mc,
	    has_mode(device, PACKET_MR_ALLMULTI));
	device_must(device, in, sizeof(in));
}

void addresses_change(struct device *device, const struct packet_mreq *membership, bool add)
{
	const unsigned index = find(device, membership);

	if (add)
		g_array_append_vals(device->memberships, membership, 1);
	else if (index < device->memberships->len)
		g_array_remove_index(device->memberships, index);
	addresses_publish(device);
}
