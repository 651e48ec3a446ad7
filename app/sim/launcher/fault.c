/* SPDX-License-Identifier: BSD-3-Clause */
/* Fault specs. Those of the device strike the first NIC; those of the system, every NIC. */
#include "launcher.h"
#include "model/descriptors.h"

enum {
	MOST_READ_LIMIT = 10000000 /* the model's clock counts whole nanoseconds */
};

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	bool hexadecimal = text && g_str_has_prefix(text, "0x");

	return text && g_ascii_string_to_unsigned(hexadecimal ? text + 2 : text,
						  hexadecimal ? 16 : 10, least, most, value, NULL);
}

static char *set_syndrome(struct queue_fault *fault, const char *text)
{
	g_auto(GStrv) parts = text ? g_strsplit(text, "@", 2) : NULL;
	uint64_t syndrome = SYNDROME_LOCAL_PROTECTION, first = 1, last = 1;

	if (text && !read_number(parts[0], 1, UINT8_MAX, &syndrome))
		return g_strdup_printf("'%s' is not a syndrome; use 1 to 0xff", text);
	if (text && parts[1]) {
		g_auto(GStrv) ends = g_strsplit(parts[1], "-", 2);

		if (!read_number(ends[0], 1, UINT32_MAX, &first) ||
		    !read_number(ends[1] ? ends[1] : ends[0], first, UINT32_MAX, &last))
			return g_strdup_printf(
				"'%s' is not a count; use SYNDROME@N or SYNDROME@N-M, from 1",
				parts[1]);
	}
	fault->passes = first - 1;
	fault->repeats = last - first;
	fault->syndrome = syndrome;
	return NULL;
}

static char *set_pkey(struct rig *rig, const char *text, bool at_launch)
{
	g_auto(GStrv) parts = g_strsplit(text ? text : "", ":", 2);
	uint64_t index, pkey;

	if (!read_number(parts[0], 0, PKEYS - 1, &index) ||
	    !read_number(parts[1], 0, UINT16_MAX, &pkey))
		return g_strdup_printf(
			"pkey needs an index below %d and 16 bits; use pkey=INDEX:PKEY", PKEYS);
	if (at_launch || !rig->settings.infiniband[0] || rig->settings.attachment == ATTACH_VERBS)
		return g_strdup(
			"only a running guest's P_Keys can change; use ctl, with --link ib");
	rig->ports[0].subnet.pkeys[index] = pkey;
	rig->ports[0].subnet.revision++;
	return NULL;
}

static char *hinder_sa(struct rig *rig, bool silent, const char *delay)
{
	uint64_t milliseconds = 0;

	if (!rig->settings.infiniband[0] || rig->settings.attachment == ATTACH_VERBS)
		return g_strdup("there is no subnet administrator; use --link ib with a guest");
	if (!silent && !read_number(delay, 0, INT32_MAX, &milliseconds))
		return g_strdup("sa-delay needs a time; use sa-delay=MILLISECONDS");
	rig->ports[0].faults.sa_silent = silent;
	rig->ports[0].faults.sa_delay = milliseconds;
	return NULL;
}

static char *set_pf_mtu(struct rig *rig, const char *text)
{
	const unsigned most = PORT_MAX_MTU - PORT_MTU_OVERHEAD;
	uint64_t mtu;

	if (!is_virtual(rig->settings.functions[0]))
		return g_strdup("a physical function sets its own MTU; use --function vf");
	if (!read_number(text, ETH_MIN_MTU, most, &mtu))
		return g_strdup_printf("pf-mtu needs an MTU from %d to %u; use pf-mtu=N",
				       ETH_MIN_MTU, most);
	rig->ports[0].faults.pf_mtu = mtu;
	return NULL;
}

static void clear_all(struct rig *rig)
{
	struct nic_faults *faults = &rig->ports[0].faults;

	faults->fail_command = 0;
	faults->tx_error.syndrome = 0;
	faults->rx_error.syndrome = 0;
	faults->compress_errors = false;
	faults->health = HEALTHY;
	faults->refuse_overlay = REFUSE_NONE;
	faults->quirk = QUIRK_NONE;
	faults->sa_delay = 0;
	faults->sa_silent = false;
	faults->read_limit = 0;
	faults->pf_mtu = 0;
	if (rig->settings.attachment != ATTACH_VERBS)
		return;
	rig->no_net_raw = false;
	rig->old_kernel = false;
	rig->memlock = NO_MEMLOCK_LIMIT;
	for (int i = 0; i < MAX_PORTS; i++)
		rig->ports[i].faults.no_devx = false;
}

static char *set_quirk(struct nic_faults *faults, const char *name)
{
#define X(symbol, text) [QUIRK_##symbol] = (text),
	static const char *const names[] = {QUIRKS(X)};
#undef X

	for (enum quirk quirk = QUIRK_NONE + 1; name && quirk < G_N_ELEMENTS(names); quirk++)
		if (!strcmp(name, names[quirk])) {
			faults->quirk = quirk;
			return NULL;
		}
#define X(symbol, text) " " text
	return g_strdup("use quirk=NAME, with one of:" QUIRKS(X));
#undef X
}

static char *inject_in_system(struct rig *rig, const char *name, const char *value)
{
	uint64_t bytes;

	if (!strcmp(name, "memlock")) {
		if (!read_number(value, 0, INT64_MAX, &bytes))
			return g_strdup("memlock needs a limit; use memlock=BYTES");
		rig->memlock = bytes;
	} else if (!strcmp(name, "no-net-raw")) {
		rig->no_net_raw = true;
	} else {
		for (int i = 0; i < MAX_PORTS; i++)
			rig->ports[i].faults.no_devx = true;
	}
	return NULL;
}

char *fault_inject(struct rig *rig, const char *spec, bool at_launch)
{
	struct nic_faults *faults = &rig->ports[0].faults;
	bool in_guest = rig->settings.attachment != ATTACH_VERBS;
	g_autofree char *name = g_strndup(spec, strcspn(spec, "="));
	const char *value = spec[strlen(name)] ? spec + strlen(name) + 1 : NULL;
	uint64_t count;

	if (!strcmp(name, "memlock") || !strcmp(spec, "no-net-raw") || !strcmp(spec, "no-devx"))
		return in_guest && !at_launch
			       ? g_strdup_printf("a guest takes %s only at boot; use --fault", name)
			       : inject_in_system(rig, name, value);
	if (!strcmp(name, "tx-error") || !strcmp(name, "rx-error"))
		return set_syndrome(*name == 't' ? &faults->tx_error : &faults->rx_error, value);
	if (!strcmp(name, "pkey"))
		return set_pkey(rig, value, at_launch);
	if (!strcmp(name, "pf-mtu"))
		return set_pf_mtu(rig, value);
	if (!strcmp(name, "sa-delay") || !strcmp(spec, "sa-silent"))
		return hinder_sa(rig, !strcmp(spec, "sa-silent"), value);
	if (!strcmp(name, "fail-command")) {
		if (!read_number(value, 0, UINT32_MAX, &count))
			return g_strdup("fail-command needs a count; use fail-command=N");
		faults->fail_command = count;
	} else if (!strcmp(spec, "port-errors")) {
		rig->ports[0].counters.port_errors++;
	} else if (!strcmp(name, "read-limit")) {
		if (!read_number(value, 0, MOST_READ_LIMIT, &count))
			return g_strdup_printf("read-limit needs the reads in a second, up to %d; "
					       "use read-limit=N",
					       MOST_READ_LIMIT);
		faults->read_limit = count;
	} else if (!strcmp(name, "quirk")) {
		return set_quirk(faults, value);
	} else if (!strcmp(spec, "compress-errors") || !strcmp(spec, "compress-errors=0")) {
		faults->compress_errors = value == NULL;
	} else if (!strcmp(spec, "fatal")) {
		faults->health = HEALTH_FATAL;
	} else if (!strcmp(spec, "remove")) {
		faults->health = HEALTH_REMOVED;
	} else if (!strcmp(spec, "hang")) {
		if (!in_guest)
			return g_strdup(
				"the shim has no command queue to hang; use --attach vm or vfio");
		faults->health = HEALTH_HUNG;
	} else if (!strcmp(spec, "old-kernel")) {
		if (in_guest)
			return g_strdup("only the shim imitates a kernel; give a guest --kernel");
		rig->old_kernel = true;
	} else if (!strcmp(spec, "none")) {
		clear_all(rig);
	} else if (!strcmp(spec, "refuse-overlay") || !strcmp(spec, "refuse-overlay=devx")) {
		faults->refuse_overlay = value ? REFUSE_DEVX : REFUSE_ALL;
	} else if (!strcmp(spec, "basic-ipoib") || !strcmp(spec, "plain-ipoib")) {
		if (!in_guest || !at_launch)
			return g_strdup_printf(
				"only a guest's kernel has basic IPoIB; use --attach vm --fault %s",
				spec);
		*(*spec == 'b' ? &faults->basic_ipoib : &faults->plain_ipoib) = true;
	} else {
		return g_strdup_printf("unknown fault '%s'; qpmd-sim --help lists them", spec);
	}
	return NULL;
}
