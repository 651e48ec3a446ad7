/* SPDX-License-Identifier: BSD-3-Clause */
/* What crosses rings and the UAR, in the notation of mlx5_ifc.h, which does not cover these. */
#pragma once

#include "ifc.h"

enum {
	WQEBB_BYTES = 64, /* a send WQE is a whole number of basic blocks (WQEBBs) */
	DS_BYTES = 16,    /* its size is counted in data segments (DS) */
	WQE_MAX_BYTES = 1024,
	RECEIVE_WQE_MAX_BYTES = 512,
	CQE_BYTES = 64,
	EQE_BYTES = 64,
	MINI_CQES_PER_SLOT = 8,
	TERMINATOR_LKEY = 0x100, /* ends a short scatter list */
	INDEX_MASK = 0xffffff,   /* of a CQ's or an EQ's counters */
};

/* Byte offsets in a UAR page and in a doorbell record (DBR). */
enum {
	UAR_CQ_ARM = 0x20,
	UAR_EQ_ARM = 0x40,
	UAR_EQ_UPDATE = 0x48,
	UAR_SEND = 0x800,
	UAR_SEND_STRIDE = 0x100,
	DBR_RECEIVE = 0,
	DBR_SEND = 4,
	DBR_CQ_CONSUMER = 0,
	DBR_CQ_ARM = 4,
	DBR_BYTES = 8,
};

enum wqe_opcode {
	WQE_NOP = 0x00,
	WQE_SEND = 0x0a,
	WQE_LSO = 0x0e,
	WQE_UMR = 0x25,
	WQE_ENHANCED_MPSW = 0x29,
};

enum completion_mode {
	COMPLETE_ON_ERROR,
	COMPLETE_ON_FIRST_ERROR,
	COMPLETE_ALWAYS,
};

/* Its first eight bytes are also the send doorbell. */
struct mlx5_ifc_control_segment_bits {
	u8 opcode_modifier[0x8];
	u8 wqe_index[0x10];
	u8 opcode[0x8];
	u8 sqn[0x18];
	u8 reserved_at_38[0x2];
	u8 ds[0x6];
	u8 signature[0x8];
	u8 reserved_at_48[0x10];
	u8 fence[0x3];
	u8 reserved_at_5b[0x1];
	u8 completion_mode[0x2];
	u8 solicited[0x1];
	u8 reserved_at_5f[0x1];
	u8 umr_mkey[0x20];
};

enum {
	MKEY_MASK_FREE = 1 << 29
};

/* In a UMR WQE it follows the control segment. A key's context and the page list come next. */
struct mlx5_ifc_umr_control_segment_bits {
	u8 is_inline[0x1];
	u8 check_free[0x2];
	u8 translation_offset_en[0x1];
	u8 reserved_at_4[0x1c];
	u8 xlt_octowords[0x10];
	u8 xlt_offset[0x10];
	u8 mkey_mask[0x40];
	u8 reserved_at_80[0x100];
};

/*
 * On InfiniBand it follows the control segment. A segment of padding precedes any Ethernet segment.
 */
struct mlx5_ifc_address_vector_bits {
	u8 qkey[0x20];
	u8 reserved_at_20[0x20];
	u8 extended[0x1];
	u8 reserved_at_41[0x7];
	u8 qpn[0x18];
	u8 rate[0x4];
	u8 sl[0x4];
	u8 path_bits[0x8];
	u8 dlid[0x10];
	u8 reserved_at_80[0x50];
	u8 traffic_class[0x8];
	u8 hop_limit[0x8];
	u8 reserved_at_e0[0x1];
	u8 grh[0x1];
	u8 reserved_at_e2[0x2];
	u8 sgid_index[0x8];
	u8 flow_label[0x14];
	u8 dgid[0x80];
};

struct mlx5_ifc_ethernet_segment_bits {
	u8 swp_outer_l4_offset[0x8]; /* for the software parser, in units of two bytes */
	u8 swp_outer_l3_offset[0x8];
	u8 swp_inner_l4_offset[0x8];
	u8 swp_inner_l3_offset[0x8];
	u8 l4_checksum[0x1];
	u8 l3_checksum[0x1];
	u8 inner_l4_checksum[0x1];
	u8 inner_l3_checksum[0x1];
	u8 reserved_at_24[0x4];
	u8 swp_flags[0x8];
	u8 mss[0x10];
	u8 metadata[0x20];
	u8 insert_vlan[0x1];
	u8 reserved_at_61[0x5];
	u8 inline_size[0xa];   /* with insert_vlan, 1 asks for a service tag */
	u8 inline_start[0x10]; /* with insert_vlan, the tag */
};

/* In swp_flags. */
enum {
	SWP_INNER_IPV6 = 1 << 0,
	SWP_INNER_UDP = 1 << 1,
	SWP_OUTER_IPV6 = 1 << 4,
	SWP_OUTER_UDP = 1 << 5,
};

struct mlx5_ifc_data_segment_bits {
	u8 is_inline[0x1];
	u8 byte_count[0x1f];
	u8 lkey[0x20]; /* inline data starts here */
	u8 address[0x40];
};

/* The size of a receive buffer. A count of zero stands for 2 GiB. */
static inline size_t data_segment_room(const uint8_t *segment)
{
	size_t count = GET(data_segment, segment, byte_count);

	return count ? count : BIT(WIDTH(data_segment, byte_count));
}

struct mlx5_ifc_striding_wqe_bits {
	u8 reserved_at_0[0x10];
	u8 next_wqe_index[0x10]; /* only in a linked list */
	u8 reserved_at_20[0x60];
	struct mlx5_ifc_data_segment_bits data;
};

enum cqe_opcode {
	CQE_SENT = 0x0,
	CQE_RECEIVED = 0x2,
	CQE_SEND_ERROR = 0xd,
	CQE_RECEIVE_ERROR = 0xe,
};

enum syndrome {
	SYNDROME_NONE = 0x0,
	SYNDROME_LOCAL_LENGTH = 0x1,
	SYNDROME_LOCAL_OPERATION = 0x2,
	SYNDROME_LOCAL_PROTECTION = 0x4,
	SYNDROME_FLUSHED = 0x5,
};

enum {
	CQE_FORMAT_COMPRESSED = 3,
	CQE_L3_IPV6 = 1,
	CQE_L3_IPV4 = 2,
	CQE_L4_TCP = 1,
	CQE_L4_UDP = 2,
	CQE_L4_TCP_EMPTY_ACK = 3,
	CQE_L4_TCP_DATA_ACK = 4,
	CQE_HASHED_IPV4 = 1,
	CQE_HASHED_IPV6 = 2,
	CQE_HASHED_TCP = 1,
	CQE_HASHED_UDP = 2,
	CQE_HASHED_SPI = 3,
};

struct mlx5_ifc_cqe_bits {
	u8 reserved_at_0[0x6];
	u8 outer_ipv6[0x1];
	u8 tunneled[0x1]; /* the header types are then those of the inner packet */
	u8 reserved_at_8[0x8];
	u8 wqe_id[0x10]; /* of a striding RQ, whose wqe_counter is the stride's index */
	u8 reserved_at_20[0x1];
	u8 lro_tcppsh[0x1];
	u8 reserved_at_22[0x6];
	u8 lro_min_ttl[0x8];
	u8 lro_tcp_win[0x10];
	u8 lro_ack_seq_num[0x20];
	u8 rx_hash_res[0x20];
	u8 hashed_l4[0x2];
	u8 reserved_at_82[0x2];
	u8 hashed_l3[0x2];
	u8 reserved_at_86[0x1a];
	u8 checksum[0x10];
	u8 slid[0x10];
	u8 reserved_at_c0[0x2];
	u8 has_grh[0x2];
	u8 sl[0x4];
	u8 source_qpn[0x18];
	u8 reserved_at_e0[0x5];
	u8 l4_ok[0x1];
	u8 l3_ok[0x1];
	u8 l2_ok[0x1];
	union {
		u8 hdr_type_etc[0x8];
		struct {
			u8 ip_fragment[0x1];
			u8 l4_type[0x3];
			u8 l3_type[0x2];
			u8 ip_options[0x1];
			u8 vlan_stripped[0x1];
		};
	};
	u8 vlan_tci[0x10];
	u8 lro_num_seg[0x8];
	u8 user_index[0x18];
	u8 pkey[0x20];
	u8 reserved_at_140[0x20];
	union {
		u8 byte_cnt[0x20]; /* in a title, the length of the session */
		struct {           /* of a striding RQ */
			u8 filler[0x1];
			u8 consumed_strides[0xf];
		};
	};
	union {
		u8 timestamp[0x40];
		struct {
			u8 reserved_at_180[0x30];
			u8 vendor_syndrome[0x8];
			u8 syndrome[0x8];
		};
	};
	u8 wqe_opcode[0x8];
	union {
		u8 queue_number[0x18];
		u8 flow_tag[0x18];
	};
	u8 wqe_counter[0x10];
	u8 signature[0x8];
	u8 opcode[0x4];
	u8 format[0x2];
	u8 solicited[0x1];
	u8 owner[0x1];
};

enum mini_cqe_format {
	MINI_HASH,
	MINI_CHECKSUM,
	MINI_FLOW_TAG,
	MINI_CHECKSUM_INDEX,
	MINI_HEADER_TYPES,
};

struct mlx5_ifc_mini_cqe_bits {
	union {
		u8 rx_hash_result[0x20];
		struct {
			union {
				u8 checksum[0x10];
				u8 flow_tag_low[0x10];
				u8 hdr_type_etc[0x8];
			};
			u8 wqe_counter[0x10];
		};
	};
	union {
		u8 byte_cnt[0x20];
		u8 flow_tag_high[0x8];
	};
};

/* The first word is also the CQ's arm record. */
struct mlx5_ifc_cq_doorbell_bits {
	u8 reserved_at_0[0x2];
	u8 sequence[0x2];
	u8 reserved_at_4[0x3];
	u8 solicited_only[0x1];
	u8 consumer_index[0x18];
	u8 reserved_at_20[0x8];
	u8 cqn[0x18];
};

struct mlx5_ifc_eq_doorbell_bits {
	u8 eqn[0x8];
	u8 consumer_index[0x18];
};

enum event_type {
	EVENT_COMPLETION = 0x00,
	EVENT_CQ_ERROR = 0x04,
	EVENT_PORT_CHANGE = 0x09,
	EVENT_COMMAND = 0x0a,
};

enum {
	PORT_CHANGE_DOWN = 1,
	PORT_CHANGE_ACTIVE = 4,
	PORT_CHANGE_LID = 6,
	PORT_CHANGE_PKEY = 7,
	PORT_CHANGE_REREGISTER = 9,
	CQ_ERROR_OVERRUN = 1,
};

struct mlx5_ifc_event_bits {
	u8 reserved_at_0[0x8];
	u8 type[0x8];
	u8 reserved_at_10[0x8];
	u8 subtype[0x8];
	u8 reserved_at_20[0xe0];
	union {
		u8 command_slots[0x20];
		u8 failed_cqn[0x20];
	};
	u8 reserved_at_120[0x20];
	u8 port[0x4];
	u8 reserved_at_144[0x14];
	u8 cq_syndrome[0x8];
	u8 reserved_at_160[0x60];
	u8 cqn[0x20];
	u8 reserved_at_1e0[0x1f];
	u8 owner[0x1];
};
