/* SPDX-License-Identifier: BSD-3-Clause */
/* The report: counters, live objects, firmware commands and violations, as JSON. */
#include <jansson.h>

#include "launcher.h"

static json_t *counters_of(const struct nic_counters *counters)
{
	json_t *all = json_object();

#define X(name) json_object_set_new(all, #name, json_integer(counters->name));
	NIC_COUNTERS(X)
#undef X
	return all;
}

static json_t *commands_of(const struct nic_counters *counters)
{
	json_t *all = json_object();

	for (unsigned opcode = 0; opcode < NIC_OPCODES; opcode++)
		if (counters->by_opcode[opcode])
			json_object_set_new(all, opcode_name(opcode),
					    json_integer(counters->by_opcode[opcode]));
	return all;
}

/* A process that has ended has none, however it ended. */
static json_t *objects_of(const struct control *control, unsigned port)
{
	json_t *all = json_object();
	uint64_t live[KINDS] = {0};

	for (unsigned seat = 0; seat < MAX_SEATS; seat++)
		if (rig_is_locked(control->locks, seat))
			for (int kind = 0; kind < KINDS; kind++)
				live[kind] += control->rig->seats[seat].live[port][kind];
	for (int kind = 0; kind < KINDS; kind++)
		if (live[kind])
			json_object_set_new(all, kind_name(kind), json_integer(live[kind]));
	return all;
}

static json_t *violations_of(const struct rig *rig)
{
	json_t *all = json_array();

	for (unsigned i = 0; i < MIN(rig->violation_count, KEPT_VIOLATIONS); i++) {
		g_autofree char *text = g_utf8_make_valid(rig->violations[i].text, -1);

		json_array_append_new(all, json_pack("{ss ss}", "kind",
						     violation_name(rig->violations[i].kind),
						     "message", text));
	}
	return all;
}

char *report_json(const struct control *control)
{
	const struct rig *rig = control->rig;
	json_t *nics = json_array();

	for (unsigned port = 0; port < rig->settings.ports; port++) {
		const struct nic_counters *counters = &rig->ports[port].counters;

		json_array_append_new(nics, json_pack("{so so so so}", "name",
						      json_sprintf("mlx5_%u", port), "counters",
						      counters_of(counters), "objects",
						      objects_of(control, port), "commands",
						      commands_of(counters)));
	}
	json_auto_t *report =
		json_pack("{ss ss so sI so}", "attach", attachment_name(rig->settings.attachment),
			  "profile", rig->settings.profile, "nics", nics, "violation_count",
			  (json_int_t)rig->violation_count, "violations", violations_of(rig));
	g_autofree char *text = json_dumps(report, JSON_INDENT(2));

	return g_strconcat(text, "\n", NULL);
}
