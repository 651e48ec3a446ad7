/* SPDX-License-Identifier: BSD-3-Clause */
/* Field access for the layouts of Linux's mlx5_ifc.h, and the DevX fields that it leaves out. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* What mlx5_ifc.h expects of the kernel around it. */
typedef uint8_t u8;
#define BIT(n)                         (1UL << (n))
#define BIT_ULL(n)                     (1ULL << (n))
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
#include <mlx5_ifc.h>

/* A layout spends one byte per bit, so offsetof and sizeof give bit positions. */
#define OFFSET(layout, field) offsetof(struct mlx5_ifc_##layout##_bits, field)
#define WIDTH(layout, field)  sizeof(((struct mlx5_ifc_##layout##_bits *)0)->field)
#define BYTES(layout)         (sizeof(struct mlx5_ifc_##layout##_bits) / 8)

#define AT(layout, p, field)          ((uint8_t *)(p) + OFFSET(layout, field) / 8)
#define GET(layout, p, field)         ((uint32_t)ifc_get(p, OFFSET(layout, field), WIDTH(layout, field)))
#define GET64(layout, p, field)       ifc_get(p, OFFSET(layout, field), WIDTH(layout, field))
#define SET(layout, p, field, v)      ifc_set(p, OFFSET(layout, field), WIDTH(layout, field), v)
#define COPY(layout, to, from, field) SET(layout, to, field, GET64(layout, from, field))

#define OP(name) MLX5_CMD_OP_##name

static inline uint16_t load16(const void *p)
{
	uint16_t value;

	memcpy(&value, p, sizeof(value));
	return be16toh(value);
}

static inline uint32_t load32(const void *p)
{
	uint32_t value;

	memcpy(&value, p, sizeof(value));
	return be32toh(value);
}

static inline uint64_t load64(const void *p)
{
	uint64_t value;

	memcpy(&value, p, sizeof(value));
	return be64toh(value);
}

static inline void store16(void *p, uint16_t value)
{
	memcpy(p, &(uint16_t){htobe16(value)}, sizeof(value));
}

static inline void store32(void *p, uint32_t value)
{
	memcpy(p, &(uint32_t){htobe32(value)}, sizeof(value));
}

static inline void store64(void *p, uint64_t value)
{
	memcpy(p, &(uint64_t){htobe64(value)}, sizeof(value));
}

static inline bool is_zero(const uint8_t *bytes, size_t size)
{
	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

/* A field is 64 bits wide, or lies within one big-endian word of 32. */
static inline uint64_t ifc_get(const void *p, size_t offset, size_t width)
{
	const uint8_t *word = (const uint8_t *)p + offset / 32 * 4;

	if (width == 64)
		return load64(word);
	return load32(word) >> (32 - offset % 32 - width) & (BIT_ULL(width) - 1);
}

static inline void ifc_set(void *p, size_t offset, size_t width, uint64_t value)
{
	uint8_t *word = (uint8_t *)p + offset / 32 * 4;

	if (width == 64) {
		store64(word, value);
		return;
	}
	unsigned shift = 32 - offset % 32 - width;
	uint32_t mask = (BIT_ULL(width) - 1) << shift;

	store32(word, (load32(word) & ~mask) | (value << shift & mask));
}

/* Most commands name their object, and return a new one, in the same place. */
struct mlx5_ifc_command_in_bits {
	u8 opcode[0x10];
	u8 uid[0x10];
	u8 reserved_at_20[0x10];
	u8 op_mod[0x10];
	u8 reserved_at_40[0x8];
	u8 number[0x18];
	u8 reserved_at_60[0x20];
};

struct mlx5_ifc_command_out_bits {
	u8 status[0x8];
	u8 reserved_at_8[0x18];
	u8 syndrome[0x20];
	u8 reserved_at_40[0x8];
	u8 number[0x18];
	u8 reserved_at_60[0x20];
};

/*
 * X_devx names bits that are reserved in Linux's X because only user space sets them, as rdma-core
 * and DPDK do. layouts.py reads these too.
 */
struct mlx5_ifc_cmd_hca_cap_devx_bits {
	u8 reserved_at_0[0x5b9];
	u8 mini_cqe_resp_l3_l4_tag[0x1];
	u8 mini_cqe_resp_flow_tag[0x1];
};

struct mlx5_ifc_ethernet_caps_devx_bits {
	u8 reserved_at_0[0x2b];
	u8 tunnel_stateless_gtp[0x1];
};

struct mlx5_ifc_wq_devx_bits {
	u8 reserved_at_0[0x140];
	u8 dbr_umem_id[0x20];
	u8 wq_umem_id[0x20];
	u8 wq_umem_offset[0x40];
};

struct mlx5_ifc_cqc_devx_bits {
	u8 reserved_at_0[0x20];
	u8 dbr_umem_id[0x20];
	u8 reserved_at_40[0x1c];
	u8 mini_cqe_res_format_ext[0x2];
	u8 cq_timestamp_format[0x2];
};

struct mlx5_ifc_create_cq_in_devx_bits {
	u8 reserved_at_0[0x280];
	u8 cq_umem_offset[0x40];
	u8 cq_umem_id[0x20];
};

struct mlx5_ifc_qpc_devx_bits {
	u8 reserved_at_0[0x720];
	u8 dbr_umem_id[0x20];
};

struct mlx5_ifc_create_qp_in_devx_bits {
	u8 reserved_at_0[0x800];
	u8 wq_umem_offset[0x40];
	u8 wq_umem_id[0x20];
};

struct mlx5_ifc_create_mkey_in_devx_bits {
	u8 reserved_at_0[0x320];
	u8 mkey_umem_id[0x20];
	u8 mkey_umem_offset[0x40];
};

enum command_status {
	STATUS_OK = 0x0,
	STATUS_INTERNAL_ERROR = 0x1,
	STATUS_BAD_OPCODE = 0x2,
	STATUS_BAD_PARAMETER = 0x3,
	STATUS_BAD_SYSTEM_STATE = 0x4,
	STATUS_BAD_RESOURCE = 0x5,
	STATUS_RESOURCE_BUSY = 0x6,
	STATUS_LIMIT_EXCEEDED = 0x8,
	STATUS_BAD_RESOURCE_STATE = 0x9,
	STATUS_BAD_INPUT_LENGTH = 0x50,
};

/* The op_mod of QUERY_HCA_CAP is one of these, doubled, plus 1 for the current values. */
enum capability_page {
	CAPS_GENERAL = 0,
	CAPS_ETHERNET = 1,
	CAPS_ATOMIC = 3,
	CAPS_ROCE = 4,
	CAPS_IPOIB = 6, /* on InfiniBand, what CAPS_ETHERNET is on Ethernet */
	CAPS_FLOW_TABLE = 7,
	CAPS_PAGES,
};

/* Values in a QP's context and commands. */
enum {
	OFFLOAD_BASIC = 1,    /* in ulp_stateless_offload_mode: WQEs have an Ethernet segment */
	OFFLOAD_UNDERLAY = 2, /* SQs send in its name, and flow tables receive for it */
	RQ_OWN = 0,           /* in rq_type */
	RQ_NONE = 3,
	OPTION_PKEY_INDEX = 1 << 4, /* in opt_param_mask */
	OPTION_QKEY = 1 << 5,
};

/* The low bits of an entry in a umem's page list, or MTT. */
enum {
	MTT_READ = 1 << 0,
	MTT_WRITE = 1 << 1
};

/* The range of a striding RQ's WQEs. The wq context counts from the first and the third. */
enum {
	MIN_LOG_STRIDE_BYTES = 6,
	MAX_LOG_STRIDE_BYTES = 13,
	MIN_LOG_STRIDES = 9,
	MIN_LOG_STRIDES_EXTENDED = 3, /* with ext_stride_num_range */
	MAX_LOG_STRIDES = 16,
};

enum register_id {
	REG_PMLP = 0x5002,
	REG_PMTU = 0x5003,
	REG_PTYS = 0x5004,
	REG_PAOS = 0x5006,
	REG_PFCC = 0x5007,
	REG_PPCNT = 0x5008,
	REG_PVLC = 0x500f,
	REG_PCAM = 0x507f,
	REG_NODE_DESCRIPTION = 0x6001,
	REG_HOST_ENDIANNESS = 0x7004,
	REG_MCIA = 0x9014,
	REG_MPCNT = 0x9051,
	REG_MCAM = 0x907f,
};

enum {
	PAOS_UP = 1,
	PAOS_DOWN = 2,
	/* A port's MTU counts the Ethernet header, one VLAN tag and the FCS. */
	PORT_MTU_OVERHEAD = 22,
	PORT_MAX_MTU = 10000,
	ADAPTER_PAGE_SHIFT = 12,
	ADAPTER_PAGE = 1 << ADAPTER_PAGE_SHIFT,
};
