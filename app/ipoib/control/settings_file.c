/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The configuration file. rte_cfgfile knows no line numbers and skips the lines that it cannot
 * read, so it is given one line at a time.
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cfgfile.h>

#include "ipoib/error.h"
#include "settings.h"

enum {
	MAX_FILE_SIZE = 1 << 20
};

struct reader {
	struct settings *settings;
	struct rte_cfgfile *seen; /* the settings that may only be given once */
	int scratch;
	bool has_heading;
};

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, " \t\r");
	for (length = strlen(text); length != 0 && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

/* Cuts the comment off the line, and returns its text. `mark` gets the # or ; before it. */
static const char *cut_comment(char *line, char *mark)
{
	for (char *at = line; *at != '\0'; at++)
		if ((*at == '#' || *at == ';') && (at == line || isblank((unsigned char)at[-1]))) {
			*mark = *at;
			*at = '\0';
			return trim(at + 1);
		}
	return "";
}

/* Whether the first word is a claim, an address, a peer's argument or an EAL option. */
static bool looks_like_a_value(const char *comment)
{
	char word[CFG_VALUE_LEN];
	struct sidecar_claim claim;
	const char *sign;

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(comment, " \t,;\"'"), comment);
	sign = strpbrk(word, ":=");
	return claim_parse(word, &claim) || (sign != NULL && sign[1] != '\0') ||
	       (word[0] == '-' && word[strspn(word, "-")] != '\0') ||
	       (isdigit((unsigned char)word[0]) && strchr(word, '.') != NULL);
}

static char *unquote(char *value)
{
	const size_t length = strlen(value);

	if (length < 2 || (value[0] != '"' && value[0] != '\'') || value[length - 1] != value[0])
		return value;
	value[length - 1] = '\0';
	return trim(value + 1);
}

static bool apply(struct reader *reader, struct rte_cfgfile_entry *entry)
{
	for (char *at = entry->name; *at != '\0'; at++)
		*at = *at == '_' ? '-' : tolower((unsigned char)*at);
	if (!settings_is_list(entry->name) &&
	    rte_cfgfile_add_entry(reader->seen, "GLOBAL", entry->name, "") == -EEXIST)
		return set_error("%s is set twice: keep one", entry->name);
	return settings_set(reader->settings, entry->name, unquote(entry->value));
}

static struct rte_cfgfile *parse_alone(const struct reader *reader, const char *line)
{
	struct rte_cfgfile *parsed;
	char path[32];

	if (ftruncate(reader->scratch, 0) != 0 ||
	    pwrite(reader->scratch, line, strlen(line), 0) < 0)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", reader->scratch);
	log_capture();
	parsed = rte_cfgfile_load_with_params(path, CFG_FLAG_GLOBAL_SECTION | CFG_FLAG_EMPTY_VALUES,
					      &(struct rte_cfgfile_parameters){'#'});
	log_release();
	return parsed;
}

static bool read_line(struct reader *reader, const char *line)
{
	struct rte_cfgfile_entry entry;
	struct rte_cfgfile *parsed;
	bool ok;

	if (line[0] == '\0')
		return true;
	if (strlen(line) >= CFG_VALUE_LEN)
		return set_error("it is over %d bytes long: spread a list over several lines, each "
				 "with its NAME =",
				 CFG_VALUE_LEN - 1);
	if (strchr(line, '#') != NULL)
		return set_error("a value cannot hold #: put a blank before a comment");
	parsed = parse_alone(reader, line);
	if (parsed != NULL && rte_cfgfile_section_entries(parsed, "GLOBAL", &entry, 1) == 1) {
		ok = apply(reader, &entry);
	} else if (parsed != NULL && line[0] == '[' && line[strlen(line) - 1] == ']') {
		ok = !reader->has_heading ||
		     set_error("this is a second section: use a file for each");
		reader->has_heading = true;
	} else {
		ok = set_error("\"%.80s\" is not NAME = VALUE; begin a comment with #", line);
	}
	if (parsed != NULL)
		rte_cfgfile_close(parsed);
	return ok;
}

static bool read_lines(struct reader *reader, const char *path, char *text)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf", no_break_space[] = "\xc2\xa0";

	/* Text pasted from a web page has these. */
	for (char *at = text; (at = strstr(at, no_break_space)) != NULL;)
		memset(at, ' ', strlen(no_break_space));
	if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
		text += strlen(byte_order_mark);
	for (unsigned int number = 1; text != NULL; number++) {
		char *line = trim(strsep(&text, "\n")), mark = '\0';
		const char *comment;

		if (strchr(line, '\r') != NULL)
			return set_error("%s, line %u: lines must end with LF or CR LF", path,
					 number);
		comment = cut_comment(line, &mark);
		if (!read_line(reader, trim(line)))
			return set_error("%s, line %u: %s", path, number, last_error());
		if (mark == ';' && line[0] != '\0' && looks_like_a_value(comment))
			warnx("%s, line %u: warning: the rest of the line after \";\" is a "
			      "comment, and is ignored: separate values with commas, or begin the "
			      "comment with #",
			      path, number);
	}
	return true;
}

static bool read_text(const char *path, char text[MAX_FILE_SIZE + 1])
{
	FILE *file = fopen(path, "re");
	const size_t size = file != NULL ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
	const int error = file == NULL || ferror(file) ? errno : 0;

	if (file != NULL)
		fclose(file);
	if (error != 0)
		return set_error("cannot read %s: %s", path, strerror(error));
	if (size > MAX_FILE_SIZE)
		return set_error("%s is over 1 MiB: is it the right file?", path);
	text[size] = '\0';
	return strlen(text) == size || set_error("%s is not plain text: save it as UTF-8", path);
}

bool settings_load(struct settings *settings, const char *path)
{
	static char text[MAX_FILE_SIZE + 1];
	struct reader reader = {settings, rte_cfgfile_create(CFG_FLAG_GLOBAL_SECTION),
				memfd_create("line", MFD_CLOEXEC)};
	const bool ok = reader.seen == NULL || reader.scratch < 0
				? set_error("cannot read %s: %s", path, strerror(errno))
				: read_text(path, text) && read_lines(&reader, path, text);

	if (reader.seen != NULL)
		rte_cfgfile_close(reader.seen);
	close(reader.scratch);
	settings->file = path;
	return ok;
}
