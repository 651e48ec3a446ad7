/* SPDX-License-Identifier: BSD-3-Clause */
/* The command queue: an entry holds the first 16 bytes each way, and chained mailboxes the rest. */
#include "device.h"

enum {
	ENTRY_TYPE_PCIE = 7,
	INLINE_BYTES = WIDTH(cmd_queue_entry, command_input_inline_data) / 8,
	BLOCK_DATA_BYTES = WIDTH(cmd_if_box, mailbox_data) / 8,
	LONGEST_COMMAND = 1 << 26,
	DELIVERY_BAD_BLOCK = 0x3,
};

static const struct area bus = {.size = UINT64_MAX};

/* Copies all but the inline part of a message from, or to, its chain of mailboxes. */
static bool transfer(struct nic *nic, const uint8_t *entry, uint64_t address, uint8_t *message,
		     size_t size, bool write)
{
	uint8_t box[BYTES(cmd_if_box)];

	for (size_t at = INLINE_BYTES; at < size; at += BLOCK_DATA_BYTES) {
		size_t part = MIN(size - at, BLOCK_DATA_BYTES);

		if (!area_read(nic, &bus, address, box, sizeof(box)) ||
		    GET(cmd_if_box, box, block_number) != at / BLOCK_DATA_BYTES ||
		    GET(cmd_if_box, box, token) != GET(cmd_queue_entry, entry, token))
			return false;
		if (write)
			area_write(nic, &bus, address, message + at, part);
		else
			memcpy(message + at, box, part);
		address = load64(AT(cmd_if_box, box, next_pointer_63_32));
	}
	return true;
}

static bool run_entry(struct nic *nic, uint8_t *entry)
{
	size_t in_size = GET(cmd_queue_entry, entry, input_length);
	size_t out_size = GET(cmd_queue_entry, entry, output_length);

	if (GET(cmd_queue_entry, entry, type) != ENTRY_TYPE_PCIE ||
	    !GET(cmd_queue_entry, entry, ownership) || in_size > LONGEST_COMMAND ||
	    out_size > LONGEST_COMMAND)
		return false;
	uint64_t inbox = load64(AT(cmd_queue_entry, entry, input_mailbox_pointer_63_32));
	uint64_t outbox = load64(AT(cmd_queue_entry, entry, output_mailbox_pointer_63_32));
	uint8_t *in = g_malloc(in_size + INLINE_BYTES), *out = g_malloc0(out_size + INLINE_BYTES);

	memcpy(in, AT(cmd_queue_entry, entry, command_input_inline_data), INLINE_BYTES);
	bool delivered = transfer(nic, entry, inbox, in, in_size, false);

	if (delivered) {
		nic_record_command(nic, in, in_size);
		nic_command(nic, in, in_size, out, out_size);
		memcpy(AT(cmd_queue_entry, entry, command_output_inline_data), out, INLINE_BYTES);
		delivered = transfer(nic, entry, outbox, out, out_size, true);
	}
	g_free(in);
	g_free(out);
	return delivered;
}

void mailbox_serve(struct nic *nic, uint64_t queue, unsigned slot)
{
	uint8_t entry[BYTES(cmd_queue_entry)], event[EQE_BYTES] = {0};
	uint64_t address = queue + slot * sizeof(entry);
	/* The command that makes the EQ for these events is polled for, like all before it. */
	bool announced = eq_wanted(nic, EVENT_COMMAND);

	if (!area_read(nic, &bus, address, entry, sizeof(entry)))
		return;
	if (!run_entry(nic, entry)) {
		nic_violation(nic, VIOLATION_PARAMETER,
			      "command slot %u or its mailboxes are malformed", slot);
		SET(cmd_queue_entry, entry, status, DELIVERY_BAD_BLOCK);
	}
	SET(cmd_queue_entry, entry, ownership, 0);
	area_publish(nic, &bus, address, entry);
	SET(event, event, type, EVENT_COMMAND);
	SET(event, event, command_slots, BIT(slot));
	if (announced)
		eq_broadcast(nic, event);
}
