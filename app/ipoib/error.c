/* SPDX-License-Identifier: BSD-3-Clause */
#include "error.h"

#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>
#include <rte_log.h>

static __thread char message[ERROR_SIZE], cause[384];
static __thread bool capturing;
static struct streams {
	FILE *output, *errors;
} real, captured;

bool set_error(const char *format, ...)
{
	char text[sizeof(message)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* The message may quote the user's text, and must stay on one line. */
	for (char *at = text; *at != '\0'; at++)
		if (iscntrl((unsigned char)*at))
			*at = '?';
	memcpy(message, text, sizeof(message));
	return false;
}

const char *last_error(void)
{
	return message;
}

void exit_unless(bool ok)
{
	if (!ok)
		errx(EXIT_FAILURE, "%s", message);
}

static ssize_t save_cause(void *cookie __rte_unused, const char *text, size_t size)
{
	const char *end = memchr(text, '\n', size);

	if (cause[0] == '\0')
		snprintf(cause, sizeof(cause), "%.*s", end != NULL ? (int)(end - text) : (int)size,
			 text);
	return size;
}

static ssize_t write_log(void *cookie, const char *text, size_t size)
{
	if (!capturing || rte_log_cur_msg_loglevel() > (int)RTE_LOG_WARNING)
		return fwrite(text, 1, size, real.errors);
	return save_cause(cookie, text, size);
}

static FILE *open_stream(cookie_write_function_t *write)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write});

	if (stream == NULL)
		err(EXIT_FAILURE, "cannot open the log");
	setlinebuf(stream);
	return stream;
}

void log_open(void)
{
	real = (struct streams){stdout, stderr};
	captured = (struct streams){open_stream(NULL), open_stream(save_cause)};
	rte_openlog_stream(open_stream(write_log));
}

void log_capture_streams(bool capture)
{
	stdout = (capture ? captured : real).output;
	stderr = (capture ? captured : real).errors;
}

void log_capture(void)
{
	capturing = true;
	cause[0] = '\0';
}

const char *log_cause(int error)
{
	return cause[0] != '\0' ? cause : rte_strerror(abs(error));
}

void log_release(void)
{
	capturing = false;
}
