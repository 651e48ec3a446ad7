/* SPDX-License-Identifier: BSD-3-Clause */
/* One process's NICs and the cable between them, with its sources and its sinks. */
#pragma once

#include "rig.h"

/* The part of a NIC's host that depends on the attachment. */
struct bus {
	void *opaque;
	void *(*map)(void *opaque, uint64_t address, size_t size, bool write);
	void (*interrupt)(void *opaque, unsigned vector);
};

struct plug {
	struct wire *wire;
	struct nic *nic;
	struct bus bus;
};

struct wire {
	struct rig *rig;
	int locks;
	struct seat *seat;
	uint32_t ticket; /* as it was when the pass began */
	bool receiving;  /* this process takes the frames of the sources */
	struct plug plugs[MAX_PORTS];
	/* Sees every frame that a NIC sends, as the way to the subnet manager does. */
	void (*uplink)(void *opaque, unsigned port, const uint8_t *frame, size_t size);
	void *uplink_opaque;
	GMappedFile *spool;
	int tap, capture, record;
	GByteArray *captured;
	uint8_t *frame; /* from the generator or the tap */
};

/* Takes over `tap`, which may be -1. Returns NULL if every seat is taken. */
struct wire *wire_new(struct rig *rig, int tap);
void wire_free(struct wire *wire);
struct nic *wire_plug(struct wire *wire, unsigned port, const struct bus *bus);
void wire_unplug(struct wire *wire, unsigned port);

/* Takes the frames' sources while the first NIC has rules here. Returns whether it has them. */
bool wire_claim_sources(struct wire *wire);

/* A pass begins with this, after which the attachment brings the NICs up to date... */
void wire_begin(struct wire *wire);
/* ...and goes on with this: all rung sends, then up to `budget` frames. Returns their number. */
unsigned wire_run(struct wire *wire, unsigned budget, bool *sent);

/* Loses the awaited frames, for when no process can take them. */
void spool_discard(struct rig *rig);

/* Writes frame number `sequence`, and returns its size. */
size_t generate(const struct generator *generator, uint64_t sequence, uint8_t *frame);
unsigned generated_flow(const struct generator *generator, uint64_t sequence);
