/* SPDX-License-Identifier: BSD-3-Clause */
/* The guest's console: silent, unless the kernel finds fault or the guest fails. */
#include <stdio.h>

#include "vm.h"

enum {
	KEPT_LINES = 60
};

struct console {
	struct rig *rig;
	int fd;
	GString *partial;
	GQueue lines;
	bool alarmed;
};

static bool is_alarming(const struct console *console, const char *line)
{
	static const char *const signs[] = {
		"WARNING: CPU", "BUG: ",          "kernel BUG", "Oops", "general protection fault",
		"Kernel panic", "hw csum failure"};

	/* With dead firmware the kernel has every reason to complain about time. */
	if (strstr(line, "timeout. Will cause a leak") || strstr(line, "NETDEV WATCHDOG"))
		return console->rig->ports[0].faults.health == HEALTHY;
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (strstr(line, signs[i]) && !strstr(line, "traps: "))
			return true;
	return false;
}

/* From the first alarm on, the kernel's words are passed on, since they explain it. */
static void take_line(struct console *console, char *line)
{
	g_strchomp(line);
	if (is_alarming(console, line)) {
		rig_violation(console->rig, VIOLATION_KERNEL, line);
		console->alarmed = true;
	} else if (console->alarmed || console->rig->settings.trace) {
		fprintf(stderr, "qpmd-sim: guest: %s\n", line);
	}
	g_queue_push_tail(&console->lines, line);
	if (console->lines.length > KEPT_LINES)
		g_free(g_queue_pop_head(&console->lines));
}

static bool read_some(struct console *console)
{
	GString *partial = console->partial;
	char data[4096];
	ssize_t size = read(console->fd, data, sizeof(data));

	if (size <= 0)
		return false;
	g_string_append_len(partial, data, size);
	for (char *end; (end = memchr(partial->str, '\n', partial->len));) {
		take_line(console, g_strndup(partial->str, end - partial->str));
		g_string_erase(partial, 0, end + 1 - partial->str);
	}
	return true;
}

static gboolean on_output(int fd, GIOCondition condition, void *console)
{
	(void)fd, (void)condition;
	return read_some(console);
}

struct console *console_watch(struct rig *rig, int fd)
{
	struct console *console = g_new(struct console, 1);

	*console = (struct console){rig, fd, g_string_new(NULL), G_QUEUE_INIT, false};
	g_unix_fd_add(fd, G_IO_IN, on_output, console);
	return console;
}

/* For when QEMU has ended. */
void console_drain(struct console *console)
{
	while (read_some(console))
		continue;
}

void console_show(const struct console *console)
{
	for (const GList *link = console->lines.head; link; link = link->next)
		fprintf(stderr, "qpmd-sim: guest: %s\n", (char *)link->data);
}
