/* SPDX-License-Identifier: BSD-3-Clause */
/* The launcher's answers to `qpmd-sim ctl`. None blocks: a client that has to wait asks again. */
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/socket.h>

#include "launcher.h"
#include "rig/wire.h"

static const char other_link[] = "the capture is of another link than the NIC; check --link";

static struct message *text_reply(enum message_type type, const char *text)
{
	return message_new(type, text, strlen(text));
}

static bool spool_append(struct control *control, const void *frames, size_t size)
{
	struct spool *spool = &control->rig->spool;

	if (lseek(control->spool, spool->end, SEEK_SET) < 0 ||
	    !write_all(control->spool, frames, size))
		return false;
	spool->end += size;
	return true;
}

void control_init(struct control *control, struct rig *rig, const struct options *options)
{
	g_autofree char *path = rig_path(rig, "spool");
	bool infiniband = rig->settings.infiniband[0];
	g_autoptr(GByteArray) frames =
		options->rx_pcap ? capture_read(options->rx_pcap, &infiniband) : g_byte_array_new();

	if (infiniband != rig->settings.infiniband[0])
		die("%s", other_link);

	*control = (struct control){
		.rig = rig,
		.locks = rig_locks(rig),
		.spool = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
		.tap = options->tap ? tap_open(options->tap) : -1,
	};
	if (!spool_append(control, frames->data, frames->len))
		die("cannot write %s: %s; set TMPDIR to a folder with room", path,
		    g_strerror(errno));
	rig->spool.file_end = frames->len;
	if (rig->settings.repeat)
		rig->spool.next = frames->len;
}

static struct message *new_ticket(struct rig *rig)
{
	uint32_t ticket = ++rig->ticket;

	return message_new(REPLY_DONE, &ticket, sizeof(ticket));
}

static bool all_seats_reached(const struct control *control, const struct message *request)
{
	uint32_t ticket = 0;

	memcpy(&ticket, request->data, MIN(request->size, sizeof(ticket)));
	for (unsigned i = 0; i < MAX_SEATS; i++) {
		const struct seat *seat = &control->rig->seats[i];
		uint32_t reached = request->type == ASK_IF_SEEN ? seat->seen : seat->idle;

		if (reached < ticket && rig_is_locked(control->locks, i))
			return false;
	}
	return true;
}

/* Frames that no process has a rule for are lost, as on a port that nobody uses. */
static bool spool_drained(struct control *control)
{
	struct rig *rig = control->rig;

	if (rig->spool.next < rig->spool.awaited && rig_lock(control->locks, LOCK_WIRE, true)) {
		spool_discard(rig);
		rig_lock(control->locks, LOCK_WIRE, false);
	}
	return rig->spool.next >= rig->spool.awaited;
}

static struct message *reply_when(bool done)
{
	return text_reply(done ? REPLY_DONE : REPLY_LATER, "");
}

static struct message *queue_frames(struct control *control, const struct message *request)
{
	if ((request->type == ASK_REPLAY_INFINIBAND) != control->rig->settings.infiniband[0])
		return text_reply(REPLY_ERROR, other_link);
	if (!spool_append(control, request->data, request->size))
		return text_reply(REPLY_ERROR,
				  "no room for the frames; set TMPDIR to a folder with room");
	return reply_when(true);
}

static struct message *change_link(struct rig *rig, const char *request)
{
	const char *nic = strchr(request, ' ');
	bool found = false;

	for (unsigned port = 0; port < rig->settings.ports; port++) {
		g_autofree char *name = g_strdup_printf("mlx5_%u", port);

		if (nic && strcmp(nic + 1, name) != 0)
			continue;
		rig->ports[port].faults.unplugged = g_str_has_prefix(request, "down");
		found = true;
	}
	return found ? new_ticket(rig)
		     : text_reply(
			       REPLY_ERROR,
			       "there is no such NIC; name one as in the report, such as mlx5_0");
}

struct message *control_answer(struct control *control, const struct message *request)
{
	struct rig *rig = control->rig;
	g_autofree char *text = NULL;

	switch (request->type) {
	case ASK_REPLAY:
	case ASK_REPLAY_INFINIBAND:
		return queue_frames(control, request);
	case ASK_SM:
		if (!has_subnet(&rig->settings))
			return text_reply(REPLY_ERROR,
					  "there is no subnet manager; use --link ib with a guest");
		rig->sm_wish = *request->data;
		return new_ticket(rig);
	case ASK_LINK:
		return change_link(rig, request->data);
	case ASK_FAULT:
		text = fault_inject(rig, request->data, false);
		return text ? text_reply(REPLY_ERROR, text) : new_ticket(rig);
	case ASK_WAIT:
		rig->spool.awaited = rig->spool.end;
		return new_ticket(rig);
	case ASK_IF_SEEN: /* in lockstep the model looks when the command next steps it */
		return reply_when(rig->settings.lockstep || (rig->sm_wish == SM_NO_WISH &&
							     all_seats_reached(control, request)));
	case ASK_IF_IDLE:
		return reply_when(spool_drained(control) && all_seats_reached(control, request));
	case ASK_REPORT:
		text = report_json(control);
		return text_reply(REPLY_DONE, text);
	case ASK_TAP:
		return reply_when(true);
	default:
		return text_reply(REPLY_ERROR,
				  "unknown request; use the qpmd-sim that runs the command");
	}
}

static gboolean answer_client(int fd, GIOCondition condition, void *opaque)
{
	struct control *control = opaque;
	g_autofree struct message *request = message_receive(fd);

	(void)condition;
	if (!request) {
		close(fd);
		return G_SOURCE_REMOVE;
	}
	g_autofree struct message *reply = control_answer(control, request);

	message_send(fd, reply->type, reply->data, reply->size);
	if (request->type == ASK_TAP)
		descriptor_send(fd, control->tap);
	return G_SOURCE_CONTINUE;
}

struct server {
	GUnixFDSourceFunc serve_client;
	void *opaque;
};

static gboolean accept_client(int listener, GIOCondition condition, void *opaque)
{
	const struct server *server = opaque;
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	(void)condition;
	if (fd >= 0)
		g_unix_fd_add(fd, G_IO_IN, server->serve_client, server->opaque);
	return G_SOURCE_CONTINUE;
}

/* Opens the control socket in `folder`, and has the main loop pass on each client that speaks. */
void control_serve(const char *folder, GUnixFDSourceFunc serve_client, void *opaque)
{
	struct server server = {serve_client, opaque};
	int listener = control_socket(folder, true);

	if (listener < 0)
		die("cannot listen in %s: %s; set TMPDIR to a local folder", folder,
		    g_strerror(errno));
	g_unix_fd_add(listener, G_IO_IN, accept_client, g_memdup2(&server, sizeof(server)));
}

void control_listen(struct control *control)
{
	control_serve(control->rig->folder, answer_client, control);
}
