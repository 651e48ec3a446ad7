/* SPDX-License-Identifier: BSD-3-Clause */
#include "notify.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "credential.h"
#include "ipoib/error.h"

void notify_systemd(const char *name, const char *value)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {AF_UNIX};
	socklen_t size = sizeof(address);
	char message[2 * ERROR_SIZE];
	int fd;

	if (path == NULL)
		return;
	if (path[0] == '@')
		size = abstract_address(path + 1, &address);
	else
		snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	snprintf(message, sizeof(message), "%s=%s", name, value);
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return;
	sendto(fd, message, strlen(message), MSG_NOSIGNAL, (void *)&address, size);
	close(fd);
}
