/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing. */
#include "core/device.h"

#include <rte_malloc.h>
#include <rte_time.h>

#include "core/flow.h"
#include "core/flow_counter.h"
#include "core/memory.h"
#include "core/qp.h"
#include "core/remote.h"
#include "core/rss.h"
#include "dpdk_compat.h"

enum {
	LOCK_TIMEOUT_NS = 10000000
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct qpmd_device *registry[MAX_DEVICES];

static unsigned int registry_find(const struct qpmd_device *device)
{
	unsigned int index = 0;

	while (index < MAX_DEVICES && registry[index] != device)
		index++;
	return index;
}

/* Puts `to` in the place of `from`. Returns that place, or MAX_DEVICES if there is none. */
static unsigned int registry_replace(const struct qpmd_device *from, struct qpmd_device *to)
{
	unsigned int index;

	pthread_mutex_lock(&registry_lock);
	index = registry_find(from);
	if (index < MAX_DEVICES)
		registry[index] = to;
	pthread_mutex_unlock(&registry_lock);
	return index;
}

static int run_if_unlocked(struct qpmd_device *device, int (*job)(void *arg), void *arg)
{
	struct timespec deadline;
	int err;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline = rte_ns_to_timespec(rte_timespec_to_ns(&deadline) + LOCK_TIMEOUT_NS);
	if (pthread_mutex_timedlock(&device->lock, &deadline) != 0)
		return FAIL(EAGAIN, "the primary process is busy with the device: try again");
	err = device->nic != NULL
		      ? job(arg)
		      : FAIL(ENODEV,
			     "the device could not be reset: reset it in the primary process");
	pthread_mutex_unlock(&device->lock);
	return err;
}

int device_if_open(struct qpmd_device *device, int (*job)(void *arg), void *arg)
{
	int err;

	pthread_mutex_lock(&registry_lock);
	if (device != NULL && registry_find(device) < MAX_DEVICES)
		err = run_if_unlocked(device, job, arg);
	else
		err = FAIL(ENODEV, "the primary process has closed the device");
	pthread_mutex_unlock(&registry_lock);
	return err;
}

void device_write_attr(struct qpmd_device *device, void *attr, const void *from, size_t size)
{
	rte_seqcount_write_begin(&device->attributes);
	memcpy(attr, from, size);
	rte_seqcount_write_end(&device->attributes);
}

/* A secondary process cannot take the lock, so it reads until no write has come between. */
void device_read_attr(struct qpmd_device *device, void *to, const void *attr, size_t size)
{
	uint32_t sequence;

	if (!in_secondary())
		device_lock(device);
	do {
		sequence = rte_seqcount_read_begin(&device->attributes);
		memcpy(to, attr, size);
	} while (rte_seqcount_read_retry(&device->attributes, sequence));
	if (!in_secondary())
		device_unlock(&device);
}

/* Destroys all that is made on the NIC, and closes that. Accepts a device that is half started. */
static void stop(struct qpmd_device *device)
{
	if (device->nic == NULL)
		return;
	flow_close(device);
	flow_counters_close(device);
	rss_close(device);
	while (!LIST_EMPTY(&device->rxqs))
		rxq_release(LIST_FIRST(&device->rxqs));
	while (!LIST_EMPTY(&device->txqs))
		txq_release(LIST_FIRST(&device->txqs));
	qp_close(device);
	memory_stop(device);
	if (link_of(device)->close != NULL)
		link_of(device)->close(device);
	port_restore(device);
	phy_restore(device);
	nic_close(device->nic);
	memset(&device->nic, 0, sizeof(*device) - offsetof(struct qpmd_device, nic));
}

static int open_nic(struct qpmd_device *device, const struct qpmd_identity *identity, bool no_devx,
		    bool *needs_verbs)
{
	struct qpmd_options options = device->options;
	int err;

	options.no_devx |= no_devx;
	err = nic_open(identity, &options, &device->nic);
	if (err != 0)
		return err;
	device->link_type = link_type_of(device->nic);
	err = link_of(device)->open(device, needs_verbs);
	device->caps = *nic_caps(device->nic);
	link_allow_sending(device);
	return err;
}

static int start(struct qpmd_device *device, const struct qpmd_identity *identity)
{
	bool needs_verbs = false;
	int err = open_nic(device, identity, false, &needs_verbs);

	if (needs_verbs) {
		stop(device);
		err = open_nic(device, identity, true, &needs_verbs);
	}
	if (err == 0)
		err = port_start(device);
	if (err == 0)
		err = counters_start(device);
	if (err == 0)
		err = memory_start(device);
	if (err == 0 && device->doorbell_lent)
		err = remote_renew_doorbell(device);
	if (err == 0)
		err = health_start(device);
	if (err != 0)
		stop(device);
	return err;
}

int qpmd_list_devices(struct qpmd_identity **list, unsigned int *count)
{
	return nic_list(list, count);
}

int qpmd_find_device(const char *name, struct qpmd_identity *identity)
{
	return nic_find(name, identity);
}

int qpmd_open(const char *name, const struct qpmd_options *options, struct qpmd_device **result)
{
	struct qpmd_identity identity;
	struct qpmd_device *device;
	int err;

	if (!dpdk_is_as_built())
		return FAIL(ENOEXEC, DPDK_MISMATCH, DPDK_VERSIONS);
	if (rte_lcore_count() == 0 || in_secondary())
		return FAIL(EPERM,
			    "a device is opened by the primary process, after rte_eal_init()");
	err = qpmd_find_device(name, &identity);
	if (err != 0)
		return err;
	device = allocate_near(identity.numa_node, sizeof(*device), 0);
	if (device == NULL)
		return error_no_memory("the device");
	device->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	if (options != NULL)
		device->options = *options;
	link_choose_bursts();
	device->index = registry_replace(NULL, device);
	if (device->index == MAX_DEVICES)
		err = FAIL(ENOSPC, "%d devices are open already: close one", MAX_DEVICES);
	if (err == 0)
		err = memory_open(device);
	if (err == 0)
		err = remote_serve();
	if (err == 0)
		err = start(device, &identity);
	if (err != 0) {
		qpmd_close(device);
		return err;
	}
	*result = device;
	return 0;
}

int qpmd_reopen(struct qpmd_device *device, const char *name)
{
	/* Before the lock is taken: this waits for an event handler, which may want the lock. */
	if (!in_secondary())
		health_stop(device);
	CONTROL_CALL(device);
	struct qpmd_identity identity;
	int err;

	device->reopenings++;
	counters_update(device); /* a reset must go on even if they cannot be read */
	stop(device);
	err = qpmd_find_device(name, &identity);
	return err != 0 ? err : start(device, &identity);
}

void qpmd_close(struct qpmd_device *device)
{
	if (device == NULL || in_secondary())
		return;
	registry_replace(device, NULL);
	health_stop(device);
	stop(device);
	memory_close(device);
	rte_free(device);
}

const struct qpmd_caps *qpmd_query_device(const struct qpmd_device *device)
{
	return &device->caps;
}
