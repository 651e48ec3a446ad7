/* SPDX-License-Identifier: BSD-3-Clause */
/* The record of what drivers send. Its WQE functions may be called only if `nic->recorded`. */
#pragma once

#include "device.h"

/* In bits. layouts.py makes a table of these for a layout, which ends with one that has no name. */
struct field {
	const char *name;
	uint32_t offset, width;
};

#define FIELDS(layout) ((const struct field[])FIELDS_##layout)

/* A send WQE without its data. It has no padding, since its bytes are compared. */
struct send_form {
	uint8_t control[BYTES(control_segment)];
	uint8_t vector[BYTES(address_vector)];
	uint8_t ethernet[BYTES(ethernet_segment)];
	uint8_t pointers, inline_segments; /* its data segments, of each kind */
	bool pointer_after_inline, inline_after_pointer;
	bool wraps; /* round the end of the SQ */
	bool kernel;
};

/* In command.c. NULL if the opcode is unknown. */
const struct field *opcode_fields(unsigned opcode);

void record_doorbell(struct nic *nic, unsigned offset, const uint8_t *value);
void record_receive_wqe(struct nic *nic, const struct rq *rq, const uint8_t *wqe);
void record_send_wqe(struct nic *nic, const struct sq *sq, struct send_form *form);
