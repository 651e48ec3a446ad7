/* SPDX-License-Identifier: BSD-3-Clause */
/* `qpmd-sim ctl`, which the command runs to work the rig from inside. */
#include <errno.h>
#include <stdio.h>

#include "launcher.h"

enum {
	DEFAULT_PATIENCE = 60,
	LONGEST_PATIENCE = 86400,
	POLL_MICROSECONDS = 1000
};

static int connect_to_launcher(void)
{
	const char *folder = getenv(RIG_VARIABLE);

	if (!folder)
		die("ctl works only inside a command that qpmd-sim runs");
	int fd = control_socket(folder, false);

	if (fd < 0)
		die("cannot reach the qpmd-sim that set %s: %s", RIG_VARIABLE, g_strerror(errno));
	return fd;
}

static struct message *ask(enum message_type type, const void *data, size_t size)
{
	static int launcher = -1;

	if (launcher < 0)
		launcher = connect_to_launcher();
	struct message *reply =
		message_send(launcher, type, data, size) ? message_receive(launcher) : NULL;

	if (!reply)
		die("the qpmd-sim that ran this command has ended");
	if (reply->type == REPLY_ERROR)
		die("%s", reply->data);
	return reply;
}

/* Makes a request, and waits until `question` about its ticket is answered with yes. */
static int ask_and_wait(enum message_type type, const char *text, enum message_type question,
			uint64_t seconds)
{
	g_autofree struct message *ticket = ask(type, text, strlen(text));
	uint64_t deadline = monotonic_time() + seconds * 1000 * MILLISECOND;

	do {
		g_autofree struct message *reply = ask(question, ticket->data, ticket->size);

		if (reply->type == REPLY_DONE)
			return 0;
		g_usleep(POLL_MICROSECONDS);
	} while (monotonic_time() < deadline);
	fprintf(stderr,
		"qpmd-sim: the NIC is still busy after %lu s; poll its queues, or use --lossy\n",
		seconds);
	return 1;
}

static int replay(const char *path)
{
	bool infiniband;
	g_autoptr(GByteArray) frames = capture_read(path, &infiniband);

	g_free(ask(infiniband ? ASK_REPLAY_INFINIBAND : ASK_REPLAY, frames->data, frames->len));
	return 0;
}

static int report(void)
{
	g_autofree struct message *reply = ask(ASK_REPORT, NULL, 0);

	return fputs(reply->data, stdout) == EOF;
}

static int change_link(char **words)
{
	g_autofree char *request = g_strjoinv(" ", words);

	return ask_and_wait(ASK_LINK, request, ASK_IF_SEEN, DEFAULT_PATIENCE);
}

static enum sm_wish wish_from(int count, char **words)
{
	if (count > 2 || strcmp(words[0], "restart") != 0)
		return SM_NO_WISH;
	if (count == 1)
		return SM_RESTART;
	return !strcmp(words[1], "new-lids")    ? SM_NEW_LIDS
	       : !strcmp(words[1], "next-lids") ? SM_NEXT_LIDS
	       : !strcmp(words[1], "new-pkeys") ? SM_NEW_PKEYS
						: SM_NO_WISH;
}

int ctl_main(int argc, char **argv)
{
	const char *verb = argc > 0 ? argv[0] : "";
	const char *word = argc == 2 ? argv[1] : NULL;
	enum sm_wish wish = argc > 1 ? wish_from(argc - 1, argv + 1) : SM_NO_WISH;
	guint64 seconds = DEFAULT_PATIENCE;

	if (!strcmp(verb, "replay") && word)
		return replay(word);
	if (!strcmp(verb, "report") && argc == 1)
		return report();
	if (!strcmp(verb, "sm") && wish)
		return ask_and_wait(ASK_SM, (char[]){wish, 0}, ASK_IF_SEEN, seconds);
	if (!strcmp(verb, "fault") && word)
		return ask_and_wait(ASK_FAULT, word, ASK_IF_SEEN, seconds);
	if (!strcmp(verb, "link") && (argc == 2 || argc == 3) &&
	    (!strcmp(argv[1], "up") || !strcmp(argv[1], "down")))
		return change_link(argv + 1);
	if (!strcmp(verb, "wait") &&
	    (argc == 1 ||
	     (word && g_ascii_string_to_unsigned(word, 10, 1, LONGEST_PATIENCE, &seconds, NULL))))
		return ask_and_wait(ASK_WAIT, "", ASK_IF_IDLE, seconds);
	die("ctl takes replay FILE, wait [SECONDS], link up|down [NIC], fault SPEC, report, or "
	    "sm restart [new-lids|next-lids|new-pkeys]");
}
