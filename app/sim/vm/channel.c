/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The launcher's end of the line to the agent. It has threads of its own: a vCPU may wait for the
 * model in the middle of a message, and the user's streams may block.
 */
#include <signal.h>
#include <sys/stat.h>

#include "vm.h"

void channel_send(struct channel *channel, enum message_type type, const void *data, size_t size)
{
	g_mutex_lock(&channel->sending);
	message_send(channel->fd, type, data, size);
	g_mutex_unlock(&channel->sending);
}

/* A piece at a time, so that a command that does not read holds nothing else up. */
static void *pass_input(void *opaque)
{
	struct channel *channel = opaque;
	char data[PIPE_BUF];

	for (ssize_t size;
	     (size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, data, sizeof(data)))) > 0;) {
		channel_send(channel, GUEST_STDIN, data, size);
		g_async_queue_pop(channel->input_taken);
	}
	channel_send(channel, GUEST_STDIN, NULL, 0);
	return NULL;
}

/* If both lead to one file, the command gets one pipe, which keeps their order. */
static bool outputs_are_one(void)
{
	struct stat out, error;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &error) &&
	       out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

static char **guest_environment(void)
{
	char **environment = g_get_environ();

	/* Under another qpmd-sim, these would hide the guest's own devices. */
	if (g_environ_getenv(environment, RIG_VARIABLE)) {
		environment = g_environ_unsetenv(environment, "SYSFS_PATH");
		environment = g_environ_unsetenv(environment, "SYSFS_PCI_DEVICES");
	}
	environment = g_environ_setenv(environment, "MODPROBE_OPTIONS",
				       "-d " GUEST_FOLDER "/kernel", true);
	return g_environ_setenv(environment, RIG_VARIABLE, GUEST_FOLDER, true);
}

static void move_queue_fault(struct queue_fault *to, struct queue_fault *from)
{
	to->passes = from->passes;
	to->syndrome = atomic_exchange(&from->syndrome, 0);
}

static void move_device_faults(struct nic_faults *to, struct nic_faults *from)
{
	to->fail_command = atomic_exchange(&from->fail_command, 0);
	move_queue_fault(&to->tx_error, &from->tx_error);
	move_queue_fault(&to->rx_error, &from->rx_error);
	to->health = atomic_exchange(&from->health, HEALTHY);
}

static void start_job(struct channel *channel)
{
	struct rig *rig = channel->control->rig;
	g_autofree char *folder = g_get_current_dir();
	g_auto(GStrv) environment = guest_environment();
	g_autoptr(GVariant) job =
		g_variant_new(JOB_FORMAT, folder, channel->command, environment, outputs_are_one(),
			      (gboolean)rig->no_net_raw, (int64_t)rig->memlock);

	move_device_faults(&rig->ports[0].faults, &channel->deferred);
	channel_send(channel, GUEST_JOB, g_variant_get_data(job), g_variant_get_size(job));
	channel->started = true;
	g_thread_unref(g_thread_new("stdin", pass_input, channel));
}

static void take_message(struct channel *channel, const struct message *message)
{
	g_autofree struct message *reply = NULL;

	switch (message->type) {
	case GUEST_READY:
		start_job(channel);
		break;
	case GUEST_STDIN_TAKEN:
		g_async_queue_push(channel->input_taken, channel);
		break;
	case GUEST_STDOUT:
	case GUEST_STDERR:
		if (!write_all(message->type == GUEST_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
			       message->data, message->size))
			channel_send(channel, GUEST_SIGNAL, &(uint8_t){SIGPIPE}, 1);
		break;
	case GUEST_EXIT:
		channel->status = (uint8_t)*message->data;
		break;
	default:
		reply = control_answer(channel->control, message);
		channel_send(channel, reply->type, reply->data, reply->size);
	}
}

static void *listen_to_agent(void *opaque)
{
	struct channel *channel = opaque;

	for (struct message *message; (message = message_receive(channel->fd)); g_free(message))
		take_message(channel, message);
	return NULL;
}

void channel_open(struct channel *channel, struct control *control, char **command, int fd)
{
	*channel = (struct channel){.control = control,
				    .command = command,
				    .fd = fd,
				    .input_taken = g_async_queue_new(),
				    .status = -1};
	move_device_faults(&channel->deferred, &control->rig->ports[0].faults);
	g_thread_unref(g_thread_new("channel", listen_to_agent, channel));
}
