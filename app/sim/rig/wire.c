/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "message.h"
#include "model/datagram.h"

enum {
	CAPTURE_BUFFER = 1 << 20,
	GUEST_SLOWNESS = 5
};

/*
 * A driver installs its rules one by one, and replaces them when it turns promiscuous. So a source
 * waits until they have stood for a moment, and a while longer before it loses a frame to them.
 */
#define SETTLED (100 * MILLISECOND)
#define FINAL   (1000 * MILLISECOND)

/* Returns -1 if the path is empty. */
static int open_to_append(const char *path)
{
	int fd = *path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	if (*path && fd < 0)
		die("cannot append to %s: %s", path, g_strerror(errno));
	return fd;
}

struct wire *wire_new(struct rig *rig, int tap)
{
	struct wire *wire = g_new(struct wire, 1);

	*wire = (struct wire){
		.rig = rig,
		.locks = rig_locks(rig),
		.tap = tap,
		.capture = open_to_append(rig->settings.tx_pcap),
		.record = open_to_append(rig->settings.record),
		.captured = g_byte_array_new(),
		.frame = g_malloc(NIC_MAX_FRAME),
	};
	for (unsigned i = 0; i < MAX_SEATS; i++) {
		if (rig_lock(wire->locks, i, true)) {
			wire->seat = &rig->seats[i];
			memset(wire->seat->live, 0, sizeof(wire->seat->live));
			return wire;
		}
	}
	wire_free(wire);
	return NULL;
}

static void flush_capture(struct wire *wire)
{
	if (!write_all(wire->capture, wire->captured->data, wire->captured->len))
		die("cannot append to %s: %s", wire->rig->settings.tx_pcap, g_strerror(errno));
	g_byte_array_set_size(wire->captured, 0);
}

void wire_free(struct wire *wire)
{
	flush_capture(wire);
	g_byte_array_unref(wire->captured);
	g_free(wire->frame);
	if (wire->spool)
		g_mapped_file_unref(wire->spool);
	if (wire->tap >= 0)
		close(wire->tap);
	if (wire->capture >= 0)
		close(wire->capture);
	if (wire->record >= 0)
		close(wire->record);
	close(wire->locks);
	g_free(wire);
}

/* The launcher wrote the file's header. Whole records are appended, so processes can take turns. */
static void capture(struct wire *wire, const uint8_t *frame, size_t size)
{
	int64_t now = g_get_real_time();
	uint32_t seconds = now / G_USEC_PER_SEC, microseconds = now % G_USEC_PER_SEC;
	uint32_t prefix = wire->rig->settings.infiniband[0] ? sizeof(struct erf_header) : 0;
	uint32_t record[] = {seconds, microseconds, prefix + size, prefix + size};
	struct erf_header erf = {
		.time = htole64((uint64_t)seconds << 32 |
				((uint64_t)microseconds << 32) / G_USEC_PER_SEC),
		.type = ERF_INFINIBAND,
		.flags = ERF_VARIABLE_SIZE,
		.record_size = htobe16(prefix + size),
		.wire_size = htobe16(size),
	};

	g_byte_array_append(wire->captured, (uint8_t *)record, sizeof(record));
	g_byte_array_append(wire->captured, (uint8_t *)&erf, prefix);
	g_byte_array_append(wire->captured, frame, size);
	if (wire->rig->settings.infiniband[0])
		datagram_seal(wire->captured->data + wire->captured->len - size, size);
	if (wire->captured->len >= CAPTURE_BUFFER)
		flush_capture(wire);
}

/* There is one cable for each link type. */
static bool share_cable(const struct plug *a, const struct plug *b)
{
	const struct wire *wire = a->wire;
	const bool *infiniband = wire->rig->settings.infiniband;

	return infiniband[a - wire->plugs] == infiniband[b - wire->plugs];
}

static void plug_transmit(void *opaque, const uint8_t *frame, size_t size)
{
	struct plug *from = opaque;
	struct wire *wire = from->wire;
	bool first = from == wire->plugs;

	if ((first || wire->rig->settings.generator.on) && wire->capture >= 0 &&
	    share_cable(from, wire->plugs))
		capture(wire, frame, size);
	if (first && wire->tap >= 0)
		write_all(wire->tap, frame, size); /* fails while the interface is down */
	if (wire->uplink)
		wire->uplink(wire->uplink_opaque, from - wire->plugs, frame, size);
	/* A first NIC that has the generator receives nothing else. */
	for (struct plug *to = wire->plugs + wire->rig->settings.generator.on;
	     to < wire->plugs + MAX_PORTS; to++)
		if (to->nic && share_cable(from, to) &&
		    (to != from || (first && wire->rig->settings.loopback)))
			nic_receive(to->nic, frame, size, 0);
}

static void *plug_map(void *opaque, uint64_t address, size_t size, bool write)
{
	const struct plug *plug = opaque;

	return plug->bus.map(plug->bus.opaque, address, size, write);
}

static void plug_interrupt(void *opaque, unsigned vector)
{
	const struct plug *plug = opaque;

	plug->bus.interrupt(plug->bus.opaque, vector);
}

static void plug_violation(void *opaque, enum violation kind, const char *text)
{
	const struct plug *plug = opaque;
	g_autofree char *line = g_strdup_printf("mlx5_%td: %s", plug - plug->wire->plugs, text);

	rig_violation(plug->wire->rig, kind, line);
}

static void plug_record(void *opaque, const char *text)
{
	const struct plug *plug = opaque;
	const struct wire *wire = plug->wire;
	g_autofree char *line = g_strdup_printf("mlx5_%td %s\n", plug - wire->plugs, text);

	if (!write_all(wire->record, line, strlen(line)))
		die("cannot append to %s: %s", wire->rig->settings.record, g_strerror(errno));
}

struct nic *wire_plug(struct wire *wire, unsigned port, const struct bus *bus)
{
	struct plug *plug = &wire->plugs[port];
	const struct settings *settings = &wire->rig->settings;
	struct nic_config config = {
		.index = port,
		.profile = profile_named(settings->profile),
		.function = settings->functions[port],
		.subnet = settings->infiniband[port] ? &wire->rig->ports[port].subnet : NULL,
		.looped = settings->loopback && port == 0,
		.same_qpns = settings->virtual_ports != 0,
		.no_payload = settings->no_payload,
		.trace = settings->trace,
		.unkind = settings->unkind,
		.seed = settings->seed,
		.host = {plug, plug_map, plug_interrupt, plug_transmit, plug_violation,
			 wire->record >= 0 ? plug_record : NULL},
		.counters = &wire->rig->ports[port].counters,
		.faults = &wire->rig->ports[port].faults,
		.live = wire->seat->live[port],
	};

	*plug = (struct plug){wire, nic_new(&config), *bus};
	return plug->nic;
}

void wire_unplug(struct wire *wire, unsigned port)
{
	nic_free(g_steal_pointer(&wire->plugs[port].nic));
}

static GMappedFile *map_spool(const struct rig *rig)
{
	g_autofree char *path = rig_path(rig, "spool");
	GError *error = NULL;
	GMappedFile *spool = g_mapped_file_new(path, false, &error);

	if (!spool)
		die("%s", error->message);
	return spool;
}

static const uint8_t *spooled(GMappedFile *spool, uint64_t offset, uint32_t *size)
{
	const uint8_t *record = (uint8_t *)g_mapped_file_get_contents(spool) + offset;

	memcpy(size, record, sizeof(*size));
	return record + sizeof(*size);
}

void spool_discard(struct rig *rig)
{
	g_autoptr(GMappedFile) spool = map_spool(rig);

	for (uint32_t size; rig->spool.next < rig->spool.awaited;) {
		spooled(spool, rig->spool.next, &size);
		rig->spool.next += sizeof(size) + size;
		rig->ports[0].counters.rx_unsteered++;
	}
}

/* How a source should offer its frames now, or -1 if it should keep them. */
static int wait_flags_of(const struct wire *wire, bool awaited, bool kernel_too)
{
	const struct settings *settings = &wire->rig->settings;
	struct nic *nic = wire->plugs[0].nic;
	int waits_for = settings->lossy      ? 0
			: settings->lockstep ? WAIT_FOR_BUFFER
					     : WAIT_FOR_BUFFER | WAIT_FOR_READER;
	uint64_t age = nic_steering_age(nic);

	if (awaited)
		return waits_for;
	if (!nic_listens(nic, kernel_too))
		return -1;
	if (settings->lockstep)
		return waits_for;
	if (!kernel_too)
		waits_for |= WAIT_FOR_FIRST_READ;
	if (settings->attachment != ATTACH_VERBS)
		age /= GUEST_SLOWNESS;
	return age < SETTLED ? -1 : age < FINAL ? waits_for | WAIT_FOR_RULE : waits_for;
}

/* Offers frames from `*next` up to `end`. */
static unsigned feed_range(struct wire *wire, uint64_t *next, uint64_t end, int waits_for,
			   unsigned budget)
{
	unsigned count = 0;

	if (!wire->spool || g_mapped_file_get_length(wire->spool) < end) {
		g_clear_pointer(&wire->spool, g_mapped_file_unref);
		wire->spool = map_spool(wire->rig);
	}
	for (uint32_t size; waits_for >= 0 && count < budget && *next < end; count++) {
		const uint8_t *frame = spooled(wire->spool, *next, &size);

		if (!nic_receive(wire->plugs[0].nic, frame, size, waits_for))
			break;
		*next += sizeof(size) + size;
	}
	return count;
}

/* --rx-pcap's frames are for an application; replayed ones may be for the kernel too. */
static unsigned feed_spool(struct wire *wire, unsigned budget)
{
	struct spool *spool = &wire->rig->spool;
	uint64_t next = spool->next, awaited = spool->awaited;
	bool replayed = next >= spool->file_end;
	uint64_t end = next < awaited ? awaited : replayed ? spool->end : spool->file_end;

	if (next >= end)
		return 0;
	unsigned count =
		feed_range(wire, &next, end, wait_flags_of(wire, next < awaited, replayed), budget);

	spool->next = next;
	return count;
}

static unsigned feed_repeated(struct wire *wire, unsigned budget)
{
	struct spool *spool = &wire->rig->spool;
	int waits_for = wait_flags_of(wire, false, false);
	unsigned count = 0, part;

	do {
		part = feed_range(wire, &spool->next_repeated, spool->file_end, waits_for,
				  budget - count);
		count += part;
		if (spool->next_repeated == spool->file_end)
			spool->next_repeated = 0;
	} while (part);
	return count;
}

static unsigned feed_generated(struct wire *wire, unsigned budget)
{
	struct rig *rig = wire->rig;
	int waits_for = wait_flags_of(wire, false, false);
	struct nic *nic = wire->plugs[0].nic;
	unsigned count = 0;

	for (; waits_for >= 0 && count < budget; count++, rig->generated++) {
		unsigned flow = generated_flow(&rig->settings.generator, rig->generated);
		bool needless = rig->settings.no_payload && nic_knows_flow(nic, flow);
		size_t size =
			needless ? 0
				 : generate(&rig->settings.generator, rig->generated, wire->frame);

		if (!nic_receive_flow(nic, flow, wire->frame, size, waits_for))
			break;
	}
	return count;
}

static unsigned feed_tap(struct wire *wire, unsigned budget)
{
	unsigned count = 0;

	for (ssize_t size;
	     count < budget && (size = read(wire->tap, wire->frame, NIC_MAX_FRAME)) > 0; count++)
		nic_receive(wire->plugs[0].nic, wire->frame, size, 0);
	return count;
}

/* Of the processes that have the first NIC open, the first to install a rule gets the frames. */
bool wire_claim_sources(struct wire *wire)
{
	const struct nic *nic = wire->plugs[0].nic;
	bool wanted = nic && nic_has_rules(nic);

	if (wanted != wire->receiving && rig_lock(wire->locks, LOCK_WIRE, wanted))
		wire->receiving = wanted;
	return wire->receiving;
}

static unsigned feed(struct wire *wire, unsigned budget)
{
	const struct settings *settings = &wire->rig->settings;
	unsigned count = feed_spool(wire, budget);

	if (settings->repeat)
		count += feed_repeated(wire, budget - count);
	if (settings->generator.on)
		count += feed_generated(wire, budget - count);
	if (wire->tap >= 0)
		count += feed_tap(wire, budget - count);
	return count;
}

void wire_begin(struct wire *wire)
{
	uint64_t now = monotonic_time();

	wire->ticket = wire->rig->ticket;
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (wire->plugs[i].nic)
			nic_set_time(wire->plugs[i].nic, now);
}

static bool any_nic_busy(const struct wire *wire)
{
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (wire->plugs[i].nic && nic_busy(wire->plugs[i].nic))
			return true;
	return false;
}

unsigned wire_run(struct wire *wire, unsigned budget, bool *sent)
{
	/* An unkind NIC is late, not slow: it takes in no more until it has caught up. */
	bool behind = wire->rig->settings.unkind && any_nic_busy(wire);

	*sent = behind;
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (wire->plugs[i].nic)
			*sent |= nic_work(wire->plugs[i].nic);
	unsigned count = wire_claim_sources(wire) && !behind ? feed(wire, budget) : 0;

	/* A frame is in the capture before its completion says that it has left. */
	flush_capture(wire);
	for (unsigned i = 0; i < MAX_PORTS; i++)
		if (wire->plugs[i].nic)
			nic_complete(wire->plugs[i].nic);
	wire->seat->seen = wire->ticket;
	if (!any_nic_busy(wire) && wire->rig->spool.next >= wire->rig->spool.awaited)
		wire->seat->idle = wire->ticket;
	return count;
}
