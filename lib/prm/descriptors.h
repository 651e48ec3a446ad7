/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the driver and the NIC write to each other: completion queue entries (CQEs), work queue
 * entries (WQEs) and doorbells. The names are those of Linux's mlx5 driver and of net_mlx5. Those
 * that rdma-core's <infiniband/mlx5dv.h> defines are taken from there.
 */
#ifndef QPMD_PRM_DESCRIPTORS_H
#define QPMD_PRM_DESCRIPTORS_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/mlx5dv.h>
#include <rte_byteorder.h>

struct cqe {
	uint8_t pkt_info; /* CQE_TUNNELED and CQE_OUTER_IPV6 */
	uint8_t reserved1[3];
	/* With LRO: what the merged packet's headers should say, since they are its first
	 * segment's. */
	uint8_t lro_tcppsh_abort_dupack;
	uint8_t lro_min_ttl;
	rte_be16_t lro_tcp_win;
	rte_be32_t lro_ack_seq_num;
	rte_be32_t rx_hash_res;
	uint8_t reserved16[4];
	rte_be16_t csum;         /* of a merged packet: the sum of its TCP payload */
	rte_be16_t slid;         /* InfiniBand: the sender's LID */
	rte_be32_t flags_rqpn;   /* InfiniBand: CQE_HAS_GRH, the SL, and the sender's QP number */
	rte_be16_t hdr_type_etc; /* MLX5_CQE_RX_* */
	rte_be16_t vlan_info;
	uint8_t lro_num_seg;
	uint8_t reserved33[3];
	rte_be32_t imm_inval_pkey; /* InfiniBand: the P_Key is its low 16 bits */
	uint8_t reserved40[4];
	rte_be32_t byte_cnt; /* in the title of a compressed session: the number of packets */
	union {
		rte_be64_t timestamp;
		struct {
			uint8_t reserved48[7];
			uint8_t syndrome;
		};
	};
	rte_be32_t sop_drop_qpn; /* its low 24 bits: the flow tag, or the underlay's QP number */
	rte_be16_t wqe_counter;
	uint8_t signature;
	uint8_t op_own; /* the NIC writes this last */
};
static_assert(sizeof(struct cqe) == 64 && offsetof(struct cqe, byte_cnt) == 44, "CQE layout");

/*
 * The parts of `op_own`. Its lowest bit is MLX5_CQE_OWNER_MASK, which the NIC sets to the parity of
 * its pass round the CQ.
 */
enum {
	OP_OWN_SOLICITED = 0x02,
	OP_OWN_COMPRESSED = 0x0c,
	OP_OWN_REQ = MLX5_CQE_REQ << 4,             /* a send is complete */
	OP_OWN_RESP_SEND = MLX5_CQE_RESP_SEND << 4, /* a packet was received */
	OP_OWN_REQ_ERR = MLX5_CQE_REQ_ERR << 4,
	OP_OWN_RESP_ERR = MLX5_CQE_RESP_ERR << 4,
	OP_OWN_INVALID = MLX5_CQE_INVALID << 4,
};

/* The parts of `hdr_type_etc`. */
enum {
	MLX5_CQE_VLAN_STRIPPED = 1 << 0,
	MLX5_CQE_RX_L3_TYPE = 3 << 2,
	MLX5_CQE_RX_IPV6_PACKET = 1 << 2,
	MLX5_CQE_RX_IPV4_PACKET = 2 << 2,
	MLX5_CQE_RX_L4_TYPE = 7 << 4,
	MLX5_CQE_RX_TCP_PACKET = 1 << 4,
	MLX5_CQE_RX_UDP_PACKET = 2 << 4,
	MLX5_CQE_RX_TCP_ACK_NO_DATA = 3 << 4,
	MLX5_CQE_RX_TCP_ACK_AND_DATA = 4 << 4,
	MLX5_CQE_RX_IP_FRAG_PACKET = 1 << 7,
	MLX5_CQE_RX_L3_HDR_VALID = 1 << 9,
	MLX5_CQE_RX_L4_HDR_VALID = 1 << 10,
	CQE_HDR_TYPE_MASK = 0x6ff, /* all of the above */
};

enum {
	CQE_TUNNELED = 1 << 0, /* `hdr_type_etc` then describes the inner headers */
	CQE_OUTER_IPV6 = 1 << 1,
	MLX5_CQE_LRO_PUSH_MASK = 0x40
};

enum {
	CQ_INDEX_MASK = 0xffffff,
	CQE_HAS_GRH = 3 << 28,
	CQE_SL_SHIFT = 24,
	QPN_MASK = 0xffffff,
	MULTICAST_QPN = QPN_MASK
};

static inline uint8_t cqe_sl(const struct cqe *cqe)
{
	return rte_be_to_cpu_32(cqe->flags_rqpn) >> CQE_SL_SHIFT & 0xf;
}

enum {
	FLOW_TAG_NONE = 0,
	FLOW_TAG_MASK = 0xffffff,
	FLOW_TAG_FLAG = FLOW_TAG_MASK
};

/*
 * With CQE compression, the NIC describes n packets that have the same header types in one session,
 * which takes n slots of the CQ. The first slot, the title, holds what the packets have in common.
 * Slots 1, 8, 16... each hold eight mini-CQEs, one for each packet. The NIC skips the other slots.
 */
struct mini_cqe {
	rte_be32_t rx_hash_result;
	rte_be32_t byte_cnt;
};
enum {
	MINI_CQES_PER_SLOT = sizeof(struct cqe) / sizeof(struct mini_cqe)
};

/*
 * A WQE of a striding RQ, which net_mlx5 calls a multi-packet RQ (MPRQ), has one buffer that is
 * divided into strides. Each packet takes the next few strides. Its `byte_cnt` says how many, above
 * the packet's length. A filler CQE stands for no packet, only for strides that the NIC has
 * skipped.
 */
struct mlx5_wqe_mprq {
	struct mlx5_wqe_srq_next_seg next_seg; /* unused in a cyclic RQ */
	struct mlx5_wqe_data_seg dseg;
};
#define MLX5_MPRQ_FILLER_MASK (1u << 31)
enum {
	MLX5_MPRQ_STRIDE_NUM_SHIFT = 16,
	MLX5_MPRQ_LEN_MASK = 0xffff
};

/*
 * A WQE is made of 16-byte units, counted in `ds`. A receive WQE is a list of data segments (struct
 * mlx5_wqe_data_seg), in which a `byte_count` of 0 means 2 GiB. A send WQE starts with this control
 * segment and Ethernet segment, and goes on with data segments. It takes a whole number of WQE
 * basic blocks (WQEBBs) of 64 bytes.
 */
struct send_wqe {
	union {
		rte_be64_t ctrl; /* opmod_idx_opcode and qpn_ds; also the doorbell's value */
		struct {
			uint8_t reserved0[3];
			uint8_t opcode;
			uint8_t reserved4[3];
			uint8_t ds;
		};
	};
	uint8_t reserved8[3];
	uint8_t fm_ce_se; /* whether the NIC writes a CQE for it */
	uint8_t reserved12[4];
	/* For the software parser (SWP): where the headers are, in units of two bytes. */
	struct swp_offsets {
		uint8_t outer_l4, outer_l3, inner_l4, inner_l3;
	} swp_offsets;
	uint8_t cs_flags;  /* MLX5_ETH_WQE_*_CSUM */
	uint8_t swp_flags; /* MLX5_ETH_WQE_SWP_* */
	rte_be16_t mss;
	uint8_t reserved24[4];
	rte_be16_t inline_hdr_sz; /* or MLX5_ETH_WQE_INSERT_VLAN */
	union {
		rte_be16_t vlan_tci;
		uint8_t inline_hdr_start[2]; /* the other inline bytes follow */
	};
};
static_assert(sizeof(struct send_wqe) == 32, "send WQE layout");

enum {
	MLX5_SEND_WQE_DS = 16,
	WQE_DS_SHIFT = 4,
	DS_PER_WQEBB = MLX5_SEND_WQE_BB / MLX5_SEND_WQE_DS,
	SEND_WQE_HEADER_DS = sizeof(struct send_wqe) / MLX5_SEND_WQE_DS,
	WQE_MAX_DS = 60,
	WQE_MAX_SIZE = WQE_MAX_DS * MLX5_SEND_WQE_DS,
	WQE_INDEX_SHIFT = 40, /* within `ctrl` */

	/*
	 * Enhanced multi-packet write (eMPW): each data segment is a whole packet. If it has
	 * MLX5_INLINE_SEG in its `byte_count`, the packet follows that in place of lkey and
	 * address.
	 */
	MLX5_OPCODE_ENHANCED_MPSW = 0x29,
	MLX5_WQE_CTRL_ONLY_FIRST_ERR = 1 << 2,
	MLX5_ETH_WQE_INSERT_VLAN = 1 << 15,
	MLX5_ETH_WQE_L3_INNER_CSUM = 1 << 4,
	MLX5_ETH_WQE_L4_INNER_CSUM = 1 << 5,
	MLX5_ETH_WQE_SWP_INNER_L3_IPV6 = 1 << 0,
	MLX5_ETH_WQE_SWP_INNER_L4_UDP = 1 << 1,
	MLX5_ETH_WQE_SWP_OUTER_L3_IPV6 = 1 << 4,
	MLX5_ETH_WQE_SWP_OUTER_L4_UDP = 1 << 5,
};

static inline rte_be64_t wqe_ctrl(uint16_t index, uint32_t opcode, uint32_t sqn, uint32_t ds)
{
	return rte_cpu_to_be_64((uint64_t)index << WQE_INDEX_SHIFT | (uint64_t)opcode << 32 |
				sqn << 8 | ds);
}

/* Doorbell records are the words in host memory from which the NIC reads the driver's indexes. */
enum {
	MLX5_CQ_SET_CI = 0,
	MLX5_CQ_ARM_DB = 1,
	DBREC_SIZE = 64
};

/* The doorbell registers are in a user access region (UAR) page. */
enum {
	MLX5_EQ_DOORBELL_OFFSET = 0x40,
	UAR_PAGE = 4096,
	CQ_ARM_SEQUENCE_SHIFT = 28
};

enum {
	EQE_SIZE = 64,
	EQE_OWNER_BYTE = 63,
	EQ_NUMBER_SHIFT = 24
};

#endif
