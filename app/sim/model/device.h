/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the function, and what the parts of the model offer each other. */
#pragma once

#include <glib.h>

#include "descriptors.h"
#include "nic.h"

#define CAP(nic, field)      GET(cmd_hca_cap, (nic)->current[CAPS_GENERAL], field)
#define DEVX_CAP(nic, field) GET(cmd_hca_cap_devx, (nic)->current[CAPS_GENERAL], field)
#define ETH_CAP(nic, field) \
	GET(per_protocol_networking_offload_caps, (nic)->current[CAPS_ETHERNET], field)
#define FLOW_CAP(nic, field)                                     \
	GET(flow_table_nic_cap, (nic)->current[CAPS_FLOW_TABLE], \
	    flow_table_properties_nic_receive.field)

#define COUNT(nic, counter, n) ((nic)->config.counters->counter += (n))
#define DIV_ROUND_UP(n, unit)  (((n) + (unit)-1) / (unit))

enum {
	CAPS_BYTES = 4096,
	MAX_LSO_BYTES = 1 << 18,
	VLAN_BYTES = 4,
	MAC_PADDING = 2,        /* before an address in mac_address_layout */
	END_PAD_ALIGNMENT = 64, /* the host's cache line */
};

/* In wqe_inline_mode. */
enum {
	INLINE_BY_VPORT = 1,
	INLINE_NOT_REQUIRED = 2
};

enum phase {
	PHASE_DISABLED,
	PHASE_ENABLED,
	PHASE_RUNNING
};

struct port {
	bool enabled;
	bool reported_up;
	struct ib_port reported;
	uint32_t capability_mask;
	uint16_t mtu;
	uint8_t description[64];
	uint8_t vport[BYTES(nic_vport_context)];
	GBytes *address_lists[3]; /* unicast, multicast, VLAN */
	GHashTable *l2_table;     /* the indexes in use */
};

/* The settings of the physical port, which a reset of the function leaves alone. */
struct phy {
	uint8_t pause[BYTES(pfcc_reg)];
	uint32_t admin, extended_admin; /* as in PTYS; both are 0 at first, which allows all */
	bool no_autonegotiation;
	unsigned mode; /* chosen when the port was last enabled */
};

struct nic {
	struct nic_config config;
	bool lost_doorbells; /* while it was dead */
	enum phase phase;
	uint64_t now, clock; /* in nanoseconds, and in ticks of the device */
	uint64_t reads_end;  /* when its reads so far will be over, if their rate is limited */
	unsigned first_sq;   /* in the next pass */
	GRand *whim;         /* only when unkind */
	uint16_t issi;
	GArray *pages; /* the bus addresses that firmware was given */
	GHashTable *objects[KINDS];
	uint32_t next_number[KINDS];
	GPtrArray *sqs, *rqs, *qps;
	GPtrArray *gathering; /* CQs with completions still to write */
	struct flow_table *root;
	uint64_t steering_changed;
	uint32_t epoch; /* moves with every command */
	struct memo *memos;
	GHashTable *recorded; /* by the name that starts a line, a set of keys; or NULL */
	struct mkey *last_key;
	struct port port;
	struct phy phy;
	uint8_t current[CAPS_PAGES][CAPS_BYTES], maximum[CAPS_PAGES][CAPS_BYTES];
	uint8_t incoming[PORT_MAX_MTU];
	uint8_t outgoing[MAX_LSO_BYTES + ADAPTER_PAGE];
};

/* nic.c */

/* True once in `odds` calls when the NIC is unkind, and otherwise never. */
static inline bool on_a_whim(struct nic *nic, int odds)
{
	return nic->whim && g_rand_int_range(nic->whim, 0, odds) == 0;
}

static inline bool nic_alive(const struct nic *nic)
{
	enum health health = nic->config.faults->health;

	return nic->phase == PHASE_RUNNING && (health == HEALTHY || health == HEALTH_HUNG);
}

/* Seconds in the upper half, and nanoseconds in the lower. Nobody has set this clock. */
static inline uint64_t real_time(const struct nic *nic)
{
	const uint64_t second = 1000 * MILLISECOND;

	return nic->now / second << 32 | nic->now % second;
}

static inline bool has_quirk(const struct nic *nic, enum quirk quirk)
{
	return nic->config.faults->quirk == quirk;
}

/* command.c */

struct command {
	struct nic *nic;
	const uint8_t *in; /* zero-padded to its layout at least */
	size_t in_size;
	uint8_t *out; /* zeroed, and likewise large enough */
	size_t out_size;
	uint16_t opcode, uid, op_mod;
	enum object_kind kind;
	enum command_status status;
	struct object *created; /* kept if the command succeeds */
	uint32_t wanted_number;
};

/*
 * Unless `condition` holds, fails the command as a violation. Returns whether all is well so far.
 */
__attribute__((format(printf, 4, 5))) bool require(struct command *cmd, bool condition,
						   enum violation kind, const char *format, ...);
bool require_capability(struct command *cmd, bool wanted, bool present, const char *name);
bool require_at_most(struct command *cmd, const char *field, uint64_t value, uint64_t limit);
bool require_input(struct command *cmd, const uint8_t *array, uint64_t size);

#define REQUIRE_CAP(cmd, wanted, PAGE, field) \
	require_capability(cmd, wanted, PAGE((cmd)->nic, field), #field)

/* object.c */

struct object {
	enum object_kind kind;
	uint32_t number;
	uint16_t uid;
	unsigned users;  /* other objects that hold this one */
	GPtrArray *held; /* the objects that this one holds */
	uint8_t *input;  /* the command that made it, as later ones have changed it */
	size_t input_size;
	void (*release)(struct nic *nic, struct object *object);
};

struct pd {
	struct object object;
	bool physical; /* it has a key for physical addresses, so it is the kernel's */
};

void *object_new(struct command *cmd, size_t size);
void object_commit(struct command *cmd);
void object_free(struct nic *nic, struct object *object);
void *object_lookup(const struct nic *nic, enum object_kind kind, uint32_t number);
void *object_find(struct command *cmd, enum object_kind kind, uint32_t number);
void *object_named(struct command *cmd);
void *object_hold(struct command *cmd, struct object *holder, enum object_kind kind,
		  uint32_t number);
void object_drop(struct object *holder, void *held);
void object_destroy(struct command *cmd, struct object *object);
void objects_report_leaks(struct nic *nic, int uid);
void objects_free_all(struct nic *nic);
void create_plain(struct command *cmd);
void create_pd(struct command *cmd);
void destroy_named(struct command *cmd);
void query_named(struct command *cmd);

enum {
	ANY_UID = -1
};

/* memory.c */

/* Host memory as firmware knows it: a list of pages, or one physical range. */
struct area {
	uint64_t *pages; /* counted references; NULL when `offset` is a bus address */
	unsigned page_shift;
	uint64_t offset, size;
	bool read_only;
};

/* A queue gives the offset of its ring in 64ths of a page. */
#define PAGE_64THS(count, page_shift) ((uint64_t)(count) << ((page_shift)-6))

bool area_from_pages(struct command *cmd, struct area *area, const uint8_t *list,
		     unsigned page_shift, uint64_t offset, uint64_t size);
bool ring_from_umem(struct command *cmd, struct area *ring, uint32_t umem, unsigned page_shift,
		    uint64_t offset, uint64_t size);
bool area_for_dbr(struct command *cmd, struct area *area, bool in_umem, uint32_t umem,
		  uint64_t address);
void area_clear(struct area *area);
uint64_t area_address(const struct area *area, uint64_t offset);
bool area_peek(struct nic *nic, const struct area *area, uint64_t offset, void *to, size_t size);
bool area_read(struct nic *nic, const struct area *area, uint64_t offset, void *to, size_t size);
bool area_write(struct nic *nic, const struct area *area, uint64_t offset, const void *from,
		size_t size);
bool area_publish(struct nic *nic, const struct area *area, uint64_t offset, const uint8_t *entry);
bool dbr_peek(struct nic *nic, const struct area *dbr, unsigned offset, uint32_t *value);
bool mkey_peek(struct nic *nic, const struct pd *pd, const uint8_t *segment, void *to, size_t size);
bool mkey_read(struct nic *nic, const struct pd *pd, const uint8_t *segment, void *to, size_t size);
bool mkey_write(struct nic *nic, const struct pd *pd, const uint8_t *segment, const void *from,
		size_t size, size_t padding);
bool mkey_remap(struct nic *nic, const struct pd *pd, uint32_t lkey, size_t first,
		const uint8_t *list, size_t count);
void create_umem(struct command *cmd);
void create_mkey(struct command *cmd);

/* pcie.c */

/* False while the fault read-limit holds the NIC back. */
bool may_read(const struct nic *nic);
void count_read(struct nic *nic, size_t size);
void count_write(struct nic *nic, size_t size);
void count_uar_write(struct nic *nic);
void count_dbr(struct nic *nic);

/* hca.c, profile.c */

void hca_reset(struct nic *nic);
void profile_infiniband(uint8_t (*caps)[CAPS_BYTES], bool enhanced);
void profile_defaults(uint8_t *general);
void enable_hca(struct command *cmd);
void disable_hca(struct command *cmd);
void init_hca(struct command *cmd);
void teardown_hca(struct command *cmd);
void query_issi(struct command *cmd);
void set_issi(struct command *cmd);
void query_pages(struct command *cmd);
void manage_pages(struct command *cmd);
void query_hca_cap(struct command *cmd);
void set_hca_cap(struct command *cmd);
void query_adapter(struct command *cmd);
void query_special_contexts(struct command *cmd);
void create_uctx(struct command *cmd);
void destroy_uctx(struct command *cmd);

/* port.c */

struct q_counter {
	struct object object;
	uint32_t out_of_buffer;
};

static inline void traffic_add(struct traffic *traffic, size_t size)
{
	traffic->packets++;
	traffic->octets += size;
}

void port_reset(struct nic *nic);
void port_clear(struct port *port);
bool port_is_up(const struct nic *nic);
void port_announce(struct nic *nic, unsigned change);
void port_watch(struct nic *nic);
bool port_fits(const struct nic *nic, size_t size);
size_t port_min_inline(const struct nic *nic);
bool port_loops_back(const struct nic *nic, enum cast cast);
enum cast cast_of(const uint8_t *frame);
void access_register(struct command *cmd);
void query_vport_state(struct command *cmd);
void query_nic_vport_context(struct command *cmd);
void modify_nic_vport_context(struct command *cmd);
void query_esw_vport_context(struct command *cmd);
void set_l2_table_entry(struct command *cmd);
void delete_l2_table_entry(struct command *cmd);
void alloc_q_counter(struct command *cmd);
void query_q_counter(struct command *cmd);

/* function.c */

void function_limit(enum function_kind function, uint8_t *general);
bool function_has_q_counter(const struct nic *nic, uint16_t uid);
bool eswitch_delivers(const struct nic *nic, const uint8_t *frame);
bool eswitch_transmits(const struct nic *nic);

/* phy.c */

void phy_negotiate(struct nic *nic);
void access_speed(struct command *cmd, uint8_t *reg, bool write);
void access_port_features(struct command *cmd, uint8_t *reg);
void access_lanes(uint8_t *reg);
void access_module(struct command *cmd, uint8_t *reg, bool write);

/* counters.c */

void access_counters(struct command *cmd, uint8_t *reg);
void access_management_features(struct command *cmd, uint8_t *reg);
void access_pcie_counters(struct command *cmd, uint8_t *reg);
void query_vport_counter(struct command *cmd);
void query_vnic_env(struct command *cmd);

/* mailbox.c */

enum {
	COMMAND_SLOTS = 32
};

void mailbox_serve(struct nic *nic, uint64_t queue, unsigned slot);

/* rdma.c */

void create_xrc_srq(struct command *cmd);
void create_rmp(struct command *cmd);

/* qp.c */

void create_qp(struct command *cmd);
void move_qp(struct command *cmd);
void query_qp(struct command *cmd);
void change_group(struct command *cmd);
void underlay_add_tis(struct command *cmd, uint32_t qpn);
void underlay_set_root(struct command *cmd, uint32_t qpn, uint32_t table);

/* infiniband.c */

struct sq;

void ib_watch(struct nic *nic);
bool ib_has_ethernet_segment(const struct sq *sq);
bool ib_sends_mads(const struct sq *sq);
bool ib_can_send(const struct nic *nic, const struct sq *sq);
void ib_transmit(struct nic *nic, const struct sq *sq, const uint8_t *vector,
		 const uint8_t *payload, size_t size);
void query_hca_vport_context(struct command *cmd);
void modify_hca_vport_context(struct command *cmd);
void query_hca_vport_gid(struct command *cmd);
void query_hca_vport_pkey(struct command *cmd);

/* eq.c */

struct eq;

void eq_post(struct nic *nic, struct eq *eq, uint8_t *event);
bool eq_wanted(const struct nic *nic, enum event_type type);
void eq_broadcast(struct nic *nic, uint8_t *event);
void eq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell, bool arm);
void create_eq(struct command *cmd);

/* cq.c */

struct cq;

uint8_t *cq_add(struct nic *nic, struct cq *cq);
bool cq_has_room(struct nic *nic, struct cq *cq);
uint32_t cq_backlog(struct nic *nic, const struct cq *cq, uint32_t *consumer);
void cq_write(struct nic *nic, struct cq *cq);
void cq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell);
void cq_rearm_all(struct nic *nic, uint32_t uar);
void cqe_set_error(uint8_t *cqe, enum cqe_opcode opcode, enum syndrome syndrome);
void create_cq(struct command *cmd);
void modify_cq(struct command *cmd);
void query_cq(struct command *cmd);

/* wq.c */

enum wq_state {
	WQ_RESET = MLX5_RQC_STATE_RST,
	WQ_READY = MLX5_RQC_STATE_RDY,
	WQ_ERROR = MLX5_RQC_STATE_ERR,
};

/* What a receive queue and a send queue have in common. */
struct wq {
	struct object object;
	enum wq_state state;
	struct area ring, dbr;
	unsigned log_size, log_stride;
	uint16_t producer, consumer;
	uint32_t user_index;
	bool flush_in_error;
	bool real_time; /* the format of its timestamps */
	bool in_umem;   /* as DevX makes them */
	struct cq *cq;
	struct pd *pd;
	/* Only when unkind: for each entry, what it and its buffers held when it was posted. */
	struct digests {
		uint32_t entry, buffers;
	} * digests;
};

static inline uint32_t digest_add(uint32_t digest, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		digest = digest * 33 + bytes[i];
	return digest;
}

static inline struct digests *wq_digests(const struct wq *wq, uint16_t index)
{
	return &wq->digests[index & (BIT(wq->log_size) - 1)];
}

static inline bool wq_is_kernels(const struct wq *wq)
{
	return !wq->pd || wq->pd->physical;
}

bool wq_init(struct command *cmd, struct wq *wq, const uint8_t *context, uint32_t cqn);
void wq_clear(struct nic *nic, struct wq *wq);
bool wq_may_change(struct command *cmd, const struct wq *wq, unsigned from, unsigned to);
void wq_enter(struct nic *nic, struct wq *wq, enum wq_state state);
bool wq_read_dbr(struct nic *nic, struct wq *wq, unsigned offset);
bool wq_fetch(struct nic *nic, const struct wq *wq, uint16_t index, void *to, size_t size);
bool wq_has_changed(const struct wq *wq, uint16_t index, const uint8_t *entry);
enum syndrome wq_injected(struct queue_fault *fault);
uint8_t *wq_complete(struct nic *nic, const struct wq *wq);

/* rq.c, stride.c, lro.c */

struct strides {
	unsigned log_count, log_size; /* in each WQE; both zero unless the RQ is a striding one */
	unsigned shift;               /* the bytes before a frame in its first stride */
	bool linked;
	uint16_t head;             /* of the linked list */
	uint32_t used;             /* of the WQE being filled */
	bool fetched;              /* whether that WQE has been read, */
	uint8_t segment[DS_BYTES]; /* and its data segment at that time */
};

struct rq {
	struct wq wq;
	struct strides strides;
	bool strip_vlan, scatter_fcs, end_padding;
	bool ever_posted;
	uint64_t failed_at;    /* zero unless it is recovering from an error */
	uint32_t last_read;    /* the CQ's consumer index, */
	uint64_t last_read_at; /* and when it was seen to move */
	struct q_counter *counter;
	struct lro_session *lro; /* or NULL */
};

static inline bool rq_is_striding(const struct rq *rq)
{
	return rq->strides.log_count;
}

/* The WQE that the next frame goes to. Only a linked list's index is always within the ring. */
static inline uint16_t rq_wqe_index(const struct rq *rq)
{
	return rq->strides.linked ? rq->strides.head : rq->wq.consumer;
}

void strides_init(struct command *cmd, struct strides *strides, const uint8_t *context);
void strides_reset(struct strides *strides);
bool strides_locate(struct nic *nic, struct rq *rq, const uint8_t *wqe, uint8_t *segment);
void strides_consume(struct nic *nic, struct rq *rq, uint8_t *cqe, size_t size);
bool strides_have_room(const struct rq *rq, size_t size);
void strides_make_room(struct nic *nic, struct rq *rq, size_t size);
bool rq_has_buffer(struct nic *nic, struct rq *rq);
void rq_prefetch(struct nic *nic, struct rq *rq);
bool rq_reject(struct nic *nic, const struct rq *rq, const char *reason);
bool rq_fetch(struct nic *nic, const struct rq *rq, uint8_t *wqe);
bool rq_make_room(struct nic *nic, struct rq *rq, size_t size);
void rq_consume(struct nic *nic, struct rq *rq, uint8_t *cqe, size_t size);
void rq_flush(struct nic *nic, struct rq *rq);
void rq_enter(struct nic *nic, struct rq *rq, enum wq_state state);
void lro_end_pass(struct nic *nic, struct rq *rq);
void create_rq(struct command *cmd);
void modify_rq(struct command *cmd);
void query_rq(struct command *cmd);

/* sq.c, send.c, umr.c, receive.c */

struct sq {
	struct wq wq;
	uint32_t uar;
	uint32_t domain; /* of its TIS; zero if it has none */
	uint32_t underlay;
	bool reg_umr, allow_swp;
};

void sq_doorbell(struct nic *nic, uint32_t uar, const uint8_t *doorbell);
void sq_ring_all(struct nic *nic, uint32_t uar);
void sq_finish(struct nic *nic, struct sq *sq);
bool sq_work(struct nic *nic, struct sq *sq);
enum syndrome sq_reject(struct nic *nic, const struct sq *sq, enum violation kind,
			const char *reason);
enum syndrome umr_wqe(struct nic *nic, const struct sq *sq, const uint8_t *wqe);
uint32_t send_digest(struct nic *nic, const struct sq *sq, const uint8_t *wqe);
enum syndrome send_wqe(struct nic *nic, const struct sq *sq, const uint8_t *wqe);
void receive_own(struct nic *nic, const struct sq *sender, const uint8_t *frame, size_t size);
void create_tis(struct command *cmd);
void modify_tis(struct command *cmd);
void create_sq(struct command *cmd);
void modify_sq(struct command *cmd);
void query_sq(struct command *cmd);
void destroy_sq(struct command *cmd);

/* rss.c */

struct packet;
struct tir;

/* The queue that a TIR picks for a packet, and why. */
struct rss_result {
	struct rq *rq;
	uint32_t hash;
	uint8_t hashed_l3, hashed_l4;
	bool tunneled;      /* the CQE is to describe any inner headers */
	uint16_t lro_bytes; /* the most that a session may have behind its IP header; or 0 */
};

struct rss_result tir_select_rq(const struct tir *tir, const struct packet *packet);
bool tir_allows_loopback(const struct tir *tir, uint32_t domain, enum cast cast);
void create_rqt(struct command *cmd);
void modify_rqt(struct command *cmd);
void create_tir(struct command *cmd);
void modify_tir(struct command *cmd);

/* tunnel.c */

void add_vxlan_port(struct command *cmd);
void delete_vxlan_port(struct command *cmd);

/* flow.c, match.c */

enum {
	MAX_TARGETS = 64
};

/* The start of an fte_match_param, which has all the fields that the model can match. */
struct match {
	uint64_t words[OFFSET(fte_match_param, misc_parameters_4) / 64];
};

/* The headers that not every packet has. */
enum header {
	HEADER_PORTS = 1 << 0,
	HEADER_ICMP = 1 << 1,
	HEADER_ICMPV6 = 1 << 2,
	HEADER_ESP = 1 << 3,
	HEADER_INNER = 1 << 4,
	HEADER_INNER_PORTS = 1 << 5,
	HEADER_TUNNEL = 1 << 6, /* the first of one bit for each enum tunnel_kind */
};

struct verdict {
	bool matched;
	uint32_t flow_tag;
	unsigned tir_count, counter_count;
	const struct tir *tirs[MAX_TARGETS];
	struct traffic *counters[MAX_TARGETS];
};

/* These three return bits of enum header. */
unsigned match_packet(struct match *match, const struct packet *packet);
unsigned match_headers_needed(const void *mask);
unsigned match_headers_parsed(const struct nic *nic);
void match_widen_mask(struct match *mask);
bool match_is_modelled(const uint8_t *mask);
void steer(const struct nic *nic, const struct flow_table *root, const struct packet *packet,
	   struct verdict *verdict);
void create_flow_table(struct command *cmd);
void modify_flow_table(struct command *cmd);
void destroy_flow_table(struct command *cmd);
void set_flow_table_root(struct command *cmd);
void create_flow_group(struct command *cmd);
void destroy_flow_group(struct command *cmd);
void set_fte(struct command *cmd);
void delete_fte(struct command *cmd);
void alloc_flow_counter(struct command *cmd);
void query_flow_counter(struct command *cmd);
