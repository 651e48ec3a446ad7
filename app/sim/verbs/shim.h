/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The shim plays the kernel inside one process: it turns uverbs calls into the firmware commands
 * that mlx5_ib would issue. One lock covers the shim and the model.
 */
#pragma once

#include <errno.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "model/descriptors.h"
#include "rig/wire.h"
#include "sysfs.h"

#define EXPORT __attribute__((visibility("default")))

#define CAP(device, field) GET(cmd_hca_cap, (device)->caps[CAPS_GENERAL], field)
#define ETH_CAP(device, field) \
	GET(per_protocol_networking_offload_caps, (device)->caps[CAPS_ETHERNET], field)

/* Declares the input of a command, and fills in its opcode. */
#define COMMAND(in, layout, OPCODE) \
	uint8_t in[BYTES(layout##_in)] = {OP(OPCODE) >> 8, OP(OPCODE) & 0xff}

enum {
	LOG_EVENTS = 8,
	FLOW_LEVELS = 34, /* two for each of 16 priorities, then multicast, then leftovers */
	/* In pages: where a context's file holds the clock and its UARs. */
	CLOCK_PAGE = MLX5_IB_MMAP_CORE_CLOCK << 8,
	CLOCK_INFO_PAGE = MLX5_IB_MMAP_CLOCK_INFO << 8,
	FIRST_UAR_PAGE = 9 << 8,
	CONTEXT_PAGES = FIRST_UAR_PAGE + NIC_UARS,
};

/* A NIC that this process has open. */
struct device {
	_Alignas(ADAPTER_PAGE) uint8_t events[1 << LOG_EVENTS][EQE_BYTES];
	unsigned port;
	struct nic *nic;
	unsigned contexts;
	uint8_t caps[CAPS_PAGES][4096];
	uint32_t uar, eqn, events_taken;
	uint32_t underlay, underlay_domain, underlay_tis; /* ib0's */
	int mtu;
	bool up;
	enum health health;            /* as the contexts have been told */
	unsigned domains, looping_qps; /* the reasons for local loopback */
	bool loops_back;
	GArray *memberships; /* of this process's sockets, as struct packet_mreq */
	struct table *tables[FLOW_LEVELS];
};

/* One open of a device. */
struct context {
	struct device *device;
	GArray *fds;    /* the descriptor, and its duplicates */
	uint8_t *pages; /* the shim's own view of the file */
	bool excused;   /* a fault kept it from clearing up */
	bool removed;
	uint16_t uid;
	struct uobject *own; /* what the kernel made for the context itself */
	uint32_t transport_domain;
	GHashTable *objects; /* by handle */
	GPtrArray *uars, *channels;
	uint32_t last_handle;
};

struct shim {
	struct rig *rig;
	struct wire *wire; /* while any device is open */
	struct device *devices[MAX_PORTS];
	GPtrArray *contexts;
	_Atomic unsigned open_contexts; /* for the hooks to read without the lock */
};

extern struct shim shim;

/* engine.c */

struct rig *shim_rig(void);
void shim_lock(void);
void shim_unlock(void);
void engine_start(void);
void engine_catch_up(void);
void engine_note_write(const void *address, size_t size);

/* device.c */

struct device *device_get(unsigned port);
void device_put(struct device *device);
void device_review_loopback(struct device *device);
void device_catch_up(struct device *device);
int device_command(struct device *device, const void *in, size_t in_size, void *out,
		   size_t out_size);
uint32_t device_must(struct device *device, const void *in, size_t size);
int errno_of(int error, const void *out);

/* addresses.c */

void addresses_publish(struct device *device);
void addresses_change(struct device *device, const struct packet_mreq *membership, bool add);

/* object.c */

enum object_type {
	TYPE_CONTEXT,
	TYPE_UAR,
	TYPE_PD,
	TYPE_MR,
	TYPE_UMEM,
	TYPE_DEVX,
	TYPE_CQ,
	TYPE_WQ,
	TYPE_TABLE,
	TYPE_QP,
	TYPE_MATCHER,
	TYPE_FLOW,
	TYPES,
};

/* A firmware object, and the command that destroys it. */
struct part {
	uint16_t opcode; /* that created it */
	uint32_t number;
	uint8_t destroy[BYTES(delete_fte_in)];
};

/* What a handle stands for. */
struct uobject {
	enum object_type type;
	struct context *context;
	uint32_t handle;
	unsigned users;
	GPtrArray *held;
	GArray *parts;
	uint32_t events_reported; /* on a completion channel */
	void (*release)(struct uobject *object);
};

struct uobject *uobject_new(struct context *context, enum object_type type, size_t size);
int uobject_add_part(struct uobject *object, uint8_t *in, size_t in_size, uint8_t *out,
		     size_t out_size);
const struct part *uobject_part(const struct uobject *object, uint16_t opcode);
int uobject_destroy(struct uobject *object, bool forced);
bool devx_may_create(uint16_t opcode);
void uobjects_report_leaks(struct context *context);
void uobjects_destroy_all(struct context *context);

/* call.c */

/* An ioctl being served. The first error sticks, and is what the caller gets. */
struct call {
	struct context *context;
	struct device *device;
	struct ib_uverbs_ioctl_hdr *header;
	struct uobject *created; /* undone if the call fails */
	int error;
};

/* Unless `condition` holds, fails the call. Returns whether all is well so far. */
static inline bool expect(struct call *call, bool condition, int error)
{
	if (!condition && !call->error)
		call->error = error;
	return !call->error;
}

static inline bool succeeds(struct call *call, int error)
{
	return expect(call, !error, error);
}

int call_serve(struct context *context, struct ib_uverbs_ioctl_hdr *header);
struct ib_uverbs_attr *call_attribute(const struct call *call, uint16_t id);
const void *call_data(struct call *call, uint16_t id, size_t *size);
void call_read(struct call *call, uint16_t id, void *to, size_t size);
uint64_t call_number(struct call *call, uint16_t id);
uint64_t call_option(const struct call *call, uint16_t id);
void call_write(struct call *call, uint16_t id, const void *from, size_t size);
void call_return(struct call *call, uint16_t id, uint64_t handle);
void *call_find(struct call *call, enum object_type type, uint64_t handle);
void *call_hold(struct call *call, enum object_type type, uint64_t handle);
uint32_t call_hold_number(struct call *call, enum object_type type, uint64_t handle);
void *call_create(struct call *call, enum object_type type, size_t size);
uint32_t call_make(struct call *call, uint8_t *in, size_t size);
bool call_run(struct call *call, uint8_t *in, size_t size);

#define CALL_WRITE(call, id, type, ...) call_write(call, id, &(type){__VA_ARGS__}, sizeof(type))

/* context.c */

struct uar {
	struct uobject object;
	uint32_t number;
};

int context_open(unsigned port);
struct context *context_of(int fd);
void context_close(struct context *context, int fd);
void context_remove(struct context *context);
void context_sample(struct context *context);
void get_context(struct call *call);
void query_context(struct call *call);
struct mlx5_ib_striding_rq_caps striding_rq_caps(const struct device *device);
void query_device(struct call *call);
void query_device_ex(struct call *call);
void query_port(struct call *call);
void query_vport(struct call *call);
void alloc_uar(struct call *call);

/* event.c */

void channels_free(struct context *context);
void channel_closed(int fd);
void channels_forget(struct uobject *object);
void events_announce(struct device *device, unsigned ibv_event);
void events_dispatch(struct device *device, const uint8_t *event);
void subscribe_completions(struct call *call, int fd, uint64_t cookie);
void alloc_async_channel(struct call *call);
void alloc_completion_channel(struct call *call);
void alloc_devx_channel(struct call *call);
void alloc_command_channel(struct call *call);
void subscribe_event(struct call *call);

/* memory.c */

bool pin(struct call *call, uint64_t address, uint64_t size);
void unpin(const struct uobject *object);
void pins_forget(void);
void memory_unmapping(uint64_t address, uint64_t size);
void *memory_map(void *opaque, uint64_t address, size_t size, bool write);
uint8_t *command_with_pages(const uint8_t *head, size_t *size, uint64_t address, uint64_t length,
			    unsigned page_shift);
uint32_t make_on_pages(struct call *call, const uint8_t *head, size_t size, uint64_t address,
		       uint64_t length, unsigned page_shift);
void alloc_pd(struct call *call);
void register_mr(struct call *call);
void register_umem(struct call *call);

/* devx.c */

void devx_general(struct call *call);
void devx_create(struct call *call);
void devx_modify(struct call *call);
void devx_query(struct call *call);
void devx_query_eqn(struct call *call);

/* queues.c, qp.c, ud.c */

struct ring {
	const struct mlx5_ib_create_wq *striding; /* NULL unless it is a striding RQ's */
	uint64_t buffer, dbr;
	unsigned log_size, log_stride;
	uint32_t user_index, pdn, cqn;
};

unsigned page_64ths(struct call *call, uint64_t address, unsigned width);
void underlay_start(struct device *device);
void change_membership(struct call *call);
uint32_t make_queue(struct call *call, uint8_t *in, size_t size, uint8_t *wq,
		    const struct ring *ring);
uint32_t make_rq(struct call *call, const struct ring *ring, uint64_t wq_flags);
void create_verbs_cq(struct call *call);
void create_wq(struct call *call);
void modify_wq(struct call *call);
void create_table(struct call *call);
void create_verbs_qp(struct call *call);
void modify_qp(struct call *call);
void query_verbs_qp(struct call *call);

/* steering.c, flow.c */

enum {
	NO_TARGET = -1
};

struct rule {
	unsigned level;
	uint8_t criteria;
	uint8_t mask[BYTES(fte_match_param)], value[BYTES(fte_match_param)];
	uint32_t action;
	bool tagged;
	uint32_t tag;
	int64_t destination; /* the first word of a dest_format_struct, or NO_TARGET */
	int64_t counter;     /* or NO_TARGET */
};

struct entry;

int steering_add(struct device *device, const struct rule *rule, struct entry **added);
void steering_remove(struct device *device, const struct rule *rule, struct entry *entry);
void create_matcher(struct call *call);
void create_dv_flow(struct call *call);
void create_verbs_flow(struct call *call);

/* trap.c */

void trap_mapping(struct context *context, void *page, off_t offset);
void trap_dbrs(bool on);
void traps_forget(const struct context *context);

/* netdev.c */

enum {
	FIRST_IFINDEX = 0x7ff0
};

char *netdev_name(unsigned port, char name[IF_NAMESIZE]);
int netdev_named(const char *name);
int netdev_numbered(unsigned ifindex);
bool netdev_running(unsigned port);
/* In ethtool.c. Like netdev_ioctl(), it returns the errno. */
int ethtool_ioctl(unsigned port, void *data);
int netdev_ioctl(unsigned port, unsigned long request, struct ifreq *ifr);
