/* SPDX-License-Identifier: BSD-3-Clause */
/* What a running sidecar is asked to do. Each change is made wholly or not at all. */
#include <err.h>
#include <sys/stat.h>

#include "container.h"
#include "control_socket.h"
#include "installed.h"
#include "sidecar.h"

static void log_missing(const struct claim_list *claims, const struct claim_list *other,
			const char *verb, const char *end)
{
	for (unsigned int i = 0; i < claims->count; i++)
		if (claim_list_find(other, &claims->at[i]) == NULL)
			warnx("%s %s%s", verb, claims->at[i].name, end);
}

static bool change_claims(const struct sidecar *sidecar, struct claim_list *wanted)
{
	static struct claim_list before;

	before = *installed_claims();
	if (!installed_replace(&sidecar->config, wanted))
		return false;
	log_missing(wanted, &before, "claimed", "");
	log_missing(&before, wanted, "returned", " to the kernel");
	return true;
}

static bool parse_claims(struct claim_list *list, const json_t *words)
{
	const json_t *word;
	size_t i;

	json_array_foreach(words, i, word)
		if (!claim_list_add(list, json_is_string(word) ? json_string_value(word) : ""))
			return false;
	return true;
}

static bool add_claims(const struct sidecar *sidecar, const json_t *words)
{
	static struct claim_list wanted;

	wanted = *installed_claims();
	return parse_claims(&wanted, words) && change_claims(sidecar, &wanted);
}

static bool remove_claims(const struct sidecar *sidecar, const json_t *words)
{
	const struct claim_list *claims = installed_claims();
	static struct claim_list named, wanted;

	claim_list_clear(&named);
	claim_list_clear(&wanted);
	if (!parse_claims(&named, words))
		return false;
	for (unsigned int i = 0; i < named.count; i++)
		if (!claim_list_require(claims, &named.at[i]))
			return false;
	for (unsigned int i = 0; i < claims->count; i++)
		if (claim_list_find(&named, &claims->at[i]) == NULL)
			claim_list_insert(&wanted, &claims->at[i]);
	return change_claims(sidecar, &wanted);
}

/* A pipe would block, or seem to be an empty file. */
static bool can_read_again(const char *path)
{
	struct stat status;

	if (path == NULL)
		return set_error("the sidecar has no configuration file: start it with --config");
	return stat(path, &status) != 0 || S_ISREG(status.st_mode) ||
	       set_error("%s is not a regular file: restart the sidecar instead", path);
}

/* Leaves the container with only the addresses of `to`, and keeps the last error. */
static void keep_addresses(const struct sidecar *sidecar, const struct settings *from,
			   const struct settings *to)
{
	char error[ERROR_SIZE];

	snprintf(error, sizeof(error), "%s", last_error());
	container_remove_addresses(from, &to->addresses);
	container_set_up(to, sidecar->config.mtu[PEER]);
	set_error("%s", error);
}

/* A new address comes before its claim, and an old one goes after it. */
static bool apply(struct sidecar *sidecar, struct settings *fresh)
{
	struct settings *old = sidecar->settings;
	bool ok;

	if (memcmp(&old->addresses, &fresh->addresses, sizeof(old->addresses)) == 0)
		return change_claims(sidecar, &fresh->claims);
	if (!container_check(fresh))
		return false;
	ok = container_set_up(fresh, sidecar->config.mtu[PEER]) &&
	     change_claims(sidecar, &fresh->claims);
	keep_addresses(sidecar, ok ? old : fresh, ok ? fresh : old);
	if (ok)
		old->addresses = fresh->addresses;
	return ok;
}

bool requests_reload(struct sidecar *sidecar)
{
	static struct settings fresh;

	memset(&fresh, 0, sizeof(fresh));
	if (can_read_again(sidecar->settings->file) && sidecar->read_settings(&fresh) &&
	    settings_allow_reload(sidecar->settings, &fresh) && apply(sidecar, &fresh)) {
		warnx("reloaded %s", fresh.file);
		return true;
	}
	set_error("nothing is reloaded: %s", last_error());
	warnx("%s", last_error());
	return false;
}

static json_t *list_claims(const struct sidecar *sidecar)
{
	const struct claim_list *claims = installed_claims();
	json_t *names = json_array();

	for (unsigned int i = 0; i < claims->count; i++)
		json_array_append_new(names, json_string(claims->at[i].name));
	return json_pack("{s:o, s:o?}", "claims", names, "interface",
			 json_string(sidecar->settings->interface));
}

json_t *requests_handle(const json_t *request, bool may_change, void *sidecar)
{
	const json_t *words = json_object_get(request, "claims");
	const char *command = json_string_value(json_object_get(request, "command"));
	bool ok;

	command = command != NULL ? command : "";
	if (strcmp(command, "stats") == 0)
		return stats_all(sidecar);
	if (strcmp(command, "health") == 0)
		return health_check(sidecar) ? json_object() : NULL;
	if (strcmp(command, "list") == 0)
		ok = true;
	else if (!may_change)
		ok = control_deny_client();
	else if (strcmp(command, "add") == 0)
		ok = add_claims(sidecar, words);
	else if (strcmp(command, "remove") == 0)
		ok = remove_claims(sidecar, words);
	else if (strcmp(command, "reload") == 0)
		ok = requests_reload(sidecar);
	else
		ok = set_error(
			"the sidecar does not know this request: restart it after an upgrade");
	return ok ? list_claims(sidecar) : NULL;
}
