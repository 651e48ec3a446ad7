/* SPDX-License-Identifier: BSD-3-Clause */
/* A secondary process's mapping of the doorbell page. */
#include <sys/mman.h>

#include <rte_alarm.h>

#include "core/remote.h"
#include "datapath/tx.h"

enum {
	CHECK_US = 100000
};

/* By the device's index. The device itself may be gone by the time that it is detached. */
static struct attachment {
	const struct qpmd_device *device;
	void *page;
} attachments[TX_MAX_DEVICES];

/*
 * The mapping keeps the primary's verbs context alive, and with it the rules that take traffic from
 * the kernel. So when the primary dies, plain memory takes the page's place.
 */
static void outlive_primary(void *page)
{
	if (rte_eal_primary_proc_alive(NULL) ||
	    mmap(page, getpagesize(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED)
		rte_eal_alarm_set(CHECK_US, outlive_primary, page);
}

static void unmap(struct attachment *attachment)
{
	if (attachment->page == NULL)
		return;
	rte_eal_alarm_cancel(outlive_primary, attachment->page);
	munmap(attachment->page, getpagesize());
	*attachment = (struct attachment){0};
}

int qpmd_attach(struct qpmd_device *device)
{
	struct remote_doorbell doorbell;
	void *page;
	int fd, err;

	if (!in_secondary())
		return 0;
	bursts_choose();
	err = remote_doorbell(device, &doorbell, &fd);
	if (err != 0)
		return err;
	page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, fd, doorbell.offset);
	err = page == MAP_FAILED ? error_from_system(errno, "map the doorbell page") : 0;
	close(fd);
	if (err != 0)
		return err;
	unmap(&attachments[device->index]);
	attachments[device->index] = (struct attachment){device, page};
	tx_doorbell_shift[device->index] = (uintptr_t)page - doorbell.page;
	outlive_primary(page);
	return 0;
}

void qpmd_detach(struct qpmd_device *device)
{
	for (size_t i = 0; i < RTE_DIM(attachments); i++)
		if (attachments[i].device == device)
			unmap(&attachments[i]);
}
