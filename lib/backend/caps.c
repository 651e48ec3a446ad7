/* SPDX-License-Identifier: BSD-3-Clause */
/* What the function can do: from the firmware's own pages with DevX, and from verbs without. */
#include <stdlib.h>

#include "backend/command.h"
#include "backend/devx/table.h"
#include "prm/port.h"
#include "prm/queues.h"
#include "prm/steering.h"

enum {
	MAX_LOG_RING = 15, /* WQE counters are 16 bits wide */
	FIRMWARE_CONNECTX_6_DX = 22
};

static void set_flag(struct nic *nic, enum qpmd_capability flag, bool present)
{
	nic->caps.flags |= present ? flag : 0;
}

static uint8_t ts_format(uint64_t capability)
{
	return capability == MLX5_TIMESTAMP_FORMAT_CAP_REAL_TIME;
}

static void set_tunnel(struct nic *nic, enum qpmd_tunnel tunnel, bool parsed)
{
	nic->caps.tunnels |= (uint32_t)parsed << tunnel;
}

/* From the ConnectX-6 Dx on, these protocols need no room in the flex parser. */
static void read_flex_parser(struct nic *nic, const uint8_t *page)
{
	const uint32_t protocols =
		prm_get(page, hca_cap_steering_format_version) >= MLX5_STEERING_FORMAT_CONNECTX_6DX
			? UINT32_MAX
			: prm_get(page, hca_cap_flex_parser_protocols);

	nic->limits.match_icmp = protocols & MLX5_FLEX_PARSER_ICMP_V4_ENABLED;
	nic->limits.match_icmpv6 = protocols & MLX5_FLEX_PARSER_ICMP_V6_ENABLED;
	set_tunnel(nic, QPMD_TUNNEL_VXLAN_GPE, protocols & MLX5_FLEX_PARSER_VXLAN_GPE_ENABLED);
}

static int read_general(struct nic *nic, const uint8_t *page)
{
	struct nic_limits *limits = &nic->limits;

	set_flag(nic, QPMD_CAP_INFINIBAND,
		 prm_get(page, hca_cap_port_type) != MLX5_CAP_PORT_TYPE_ETH);
	if (!nic_has(nic, QPMD_CAP_INFINIBAND) &&
	    (!prm_get(page, hca_cap_eth_net_offloads) || !prm_get(page, hca_cap_nic_flow_table)))
		return FAIL(ENOTSUP, "the firmware of %s offers no raw Ethernet queues: update it",
			    nic->caps.identity.pci);
	limits->ipoib_enhanced_offloads = prm_get(page, hca_cap_ipoib_enhanced_offloads);
	limits->sbcam_reg = prm_get(page, hca_cap_sbcam_reg);
	limits->mcam_reg = prm_get(page, hca_cap_mcam_reg);
	limits->vnic_env_int_rq_oob = prm_get(page, hca_cap_vnic_env_int_rq_oob);
	limits->set_deth_sqpn = prm_get(page, hca_cap_set_deth_sqpn);
	limits->pkey_count = 128u << RTE_MIN(prm_get(page, hca_cap_pkey_table_size), (uint64_t)5);
	read_flex_parser(nic, page);
	limits->disable_local_lb = prm_get(page, hca_cap_disable_local_lb_uc) ||
				   prm_get(page, hca_cap_disable_local_lb_mc);
	nic->caps.max_descriptors =
		1u << RTE_MIN(prm_get(page, hca_cap_log_max_wq_sz), (uint64_t)MAX_LOG_RING);
	nic->caps.rss_table_size = RTE_MIN(1u << prm_get(page, hca_cap_log_max_rqt_size),
					   (uint32_t)QPMD_MAX_RSS_TABLE);
	nic->caps.clock_khz = prm_get(page, hca_cap_device_frequency_khz);
	limits->rq_ts_format = ts_format(prm_get(page, hca_cap_rq_ts_format));
	limits->sq_ts_format = ts_format(prm_get(page, hca_cap_sq_ts_format));

	limits->relaxed_ordering_write = prm_get(page, hca_cap_relaxed_ordering_write);
	limits->relaxed_ordering_read = prm_get(page, hca_cap_relaxed_ordering_read);

	/* Linux reads a size of one entry as no table. */
	limits->l2_table = prm_get(page, hca_cap_eswitch_manager) &&
					   prm_get(page, hca_cap_log_max_l2_table) != 0
				   ? 1u << prm_get(page, hca_cap_log_max_l2_table)
				   : 0;
	limits->max_unicast = 1u << prm_get(page, hca_cap_log_max_current_uc_list);
	limits->max_multicast = 1u << prm_get(page, hca_cap_log_max_current_mc_list);
	set_flag(nic, QPMD_CAP_COMPRESSION, prm_get(page, hca_cap_cqe_compression));
	set_flag(nic, QPMD_CAP_TIMESTAMP, nic->caps.clock_khz != 0 && limits->rq_ts_format == 0);
	set_flag(nic, QPMD_CAP_INTERRUPT, true);
	set_flag(nic, QPMD_CAP_MONITOR, true);
	set_flag(nic, QPMD_CAP_END_PADDING, prm_get(page, hca_cap_end_pad));
	set_flag(nic, QPMD_CAP_STRIDING, prm_get(page, hca_cap_striding_rq));
	limits->min_log_strides = prm_get(page, hca_cap_ext_stride_num_range)
					  ? MLX5_MPWQE_LOG_NUM_STRIDES_EXT_BASE
					  : MLX5_MPWQE_LOG_NUM_STRIDES_BASE;
	return 0;
}

static int ask_vport_for_inline_mode(struct nic *nic)
{
	uint8_t in[PRM_HEADER_SIZE] = {0},
		out[query_vport_out_nic_vport_context + vport_current_uc_mac_address];
	int err = command_general(nic, (struct command){MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT,
							"read the virtual port", COMMAND_IN(in),
							COMMAND_OUT(out)});

	nic->limits.inline_by_vport = true;
	nic->limits.inline_mode =
		prm_get(out + query_vport_out_nic_vport_context, vport_min_wqe_inline_mode);
	if (err == 0 && nic->limits.inline_mode > MLX5_INLINE_MODE_TCP_UDP)
		return FAIL(ENOTSUP,
			    "the port wants tunnel headers inline: run `devlink dev eswitch "
			    "set pci/%s inline-mode link` on its physical function",
			    nic->caps.identity.pci);
	return err;
}

static void read_tunnels(struct nic *nic, const uint8_t *page)
{
	set_tunnel(nic, QPMD_TUNNEL_VXLAN, prm_get(page, eth_cap_tunnel_stateless_vxlan));
	set_tunnel(nic, QPMD_TUNNEL_VXLAN_GPE, prm_get(page, eth_cap_tunnel_stateless_vxlan_gpe));
	set_tunnel(nic, QPMD_TUNNEL_GENEVE, prm_get(page, eth_cap_tunnel_stateless_geneve_rx));
	nic->limits.long_geneve_options = prm_get(page, eth_cap_max_geneve_opt_len);
	set_tunnel(nic, QPMD_TUNNEL_GRE, prm_get(page, eth_cap_tunnel_stateless_gre));
	set_tunnel(nic, QPMD_TUNNEL_GTPU, prm_get(page, eth_cap_tunnel_stateless_gtp));
	set_tunnel(nic, QPMD_TUNNEL_IP,
		   prm_get(page, eth_cap_tunnel_stateless_ip_over_ip) ||
			   (prm_get(page, eth_cap_tunnel_stateless_ip_over_ip_rx) &&
			    prm_get(page, eth_cap_tunnel_stateless_ip_over_ip_tx)));
	set_flag(nic, QPMD_CAP_SOFTWARE_PARSER,
		 prm_get(page, eth_cap_swp) && prm_get(page, eth_cap_swp_csum) &&
			 prm_get(page, eth_cap_swp_lso));
}

static int read_offloads(struct nic *nic, const uint8_t *page)
{
	uint32_t log_lso = prm_get(page, eth_cap_max_lso_cap),
		 rule = prm_get(page, eth_cap_wqe_inline_mode);

	/* No driver reads this on InfiniBand, so the firmware need not fill it in there. */
	if (!nic_has(nic, QPMD_CAP_INFINIBAND))
		nic->caps.rss_table_size = RTE_MIN(nic->caps.rss_table_size,
						   1u << prm_get(page, eth_cap_rss_ind_tbl_cap));
	nic->limits.max_tso = log_lso != 0 ? 1u << log_lso : 0;
	nic->limits.wqe_vlan_insert = prm_get(page, eth_cap_wqe_vlan_insert);
	nic->limits.inline_mode =
		rule == MLX5_CAP_INLINE_MODE_L2 ? MLX5_INLINE_MODE_L2 : MLX5_INLINE_MODE_NONE;
	set_flag(nic, QPMD_CAP_CHECKSUM, prm_get(page, eth_cap_csum_cap));
	set_flag(nic, QPMD_CAP_VLAN_STRIP, prm_get(page, eth_cap_vlan_cap));
	set_flag(nic, QPMD_CAP_KEEP_FCS, prm_get(page, eth_cap_scatter_fcs));
	set_flag(nic, QPMD_CAP_MULTI_PACKET, prm_get(page, eth_cap_enhanced_multi_pkt_send_wqe));
	set_flag(nic, QPMD_CAP_LRO, prm_get(page, eth_cap_lro_cap));
	nic->limits.lro_timeout_us = prm_get(page, ETH_CAP_SHORTEST_LRO_TIMEOUT);
	read_tunnels(nic, page);
	return rule == MLX5_CAP_INLINE_MODE_VPORT_CONTEXT && !nic_has(nic, QPMD_CAP_INFINIBAND)
		       ? ask_vport_for_inline_mode(nic)
		       : 0;
}

static int read_flow_table(struct nic *nic, const uint8_t *page)
{
	const uint8_t *rx = page + nic_ft_cap_flow_table_properties_nic_receive;
	const uint32_t levels = prm_get(rx, ft_cap_max_ft_level);
	struct nic_limits *limits = &nic->limits;

	if (levels <= table_level_ttc(nic))
		return FAIL(ENOTSUP,
			    "the firmware of %s has too few flow table levels: update it, or use "
			    "devx=0",
			    nic->caps.identity.pci);
	nic->caps.max_group = levels - 1 - table_level_ttc(nic);
	limits->match_inner = prm_get(rx, ft_cap_inner_sip);
	limits->match_inner_ip_version = prm_get(rx, ft_cap_inner_ip_version);
	limits->log_max_table = prm_get(rx, ft_cap_log_max_ft_size);
	limits->match_ip_version = prm_get(rx, ft_cap_outer_ip_version);
	limits->match_bth_dst_qp = prm_get(rx, ft_cap_bth_dst_qp);
	limits->match_ttl = prm_get(rx, ft_cap_outer_ipv4_ttl);
	limits->match_second_tag = prm_get(rx, ft_cap_outer_second_vid);
	limits->match_fragment = prm_get(rx, ft_cap_outer_frag);
	limits->match_tcp_flags = prm_get(rx, ft_cap_outer_tcp_flags);
	set_flag(nic, QPMD_CAP_COUNT, prm_get(rx, ft_cap_flow_counter));
	return 0;
}

static int read_page(struct nic *nic, unsigned int page,
		     int (*read)(struct nic *nic, const uint8_t *page))
{
	uint8_t in[PRM_HEADER_SIZE] = {0}, out[CAP_OUT_SIZE];
	int err;

	prm_set(in, mbox_in_op_mod, page << 1 | HCA_CAP_OPMOD_GET_CUR);
	err = command_general(nic,
			      (struct command){MLX5_CMD_OP_QUERY_HCA_CAP, "read the capabilities",
					       COMMAND_IN(in), COMMAND_OUT(out)});
	return err != 0 ? err : read(nic, out + PRM_HEADER_SIZE);
}

static int query_firmware(struct nic *nic)
{
	int err = read_page(nic, MLX5_CAP_GENERAL, read_general);
	const bool infiniband = nic_has(nic, QPMD_CAP_INFINIBAND);

	if (err != 0 || (infiniband && !nic->limits.ipoib_enhanced_offloads))
		return err;
	err = read_page(nic,
			infiniband ? MLX5_CAP_IPOIB_ENHANCED_OFFLOADS : MLX5_CAP_ETHERNET_OFFLOADS,
			read_offloads);
	return err != 0 ? err : read_page(nic, MLX5_CAP_FLOW_TABLE, read_flow_table);
}

static void read_verbs_tunnels(struct nic *nic, const struct mlx5dv_context *mlx5)
{
	const uint32_t tunnels = mlx5->tunnel_offloads_caps,
		       parser = MLX5DV_SW_PARSING | MLX5DV_SW_PARSING_CSUM | MLX5DV_SW_PARSING_LSO;

	set_tunnel(nic, QPMD_TUNNEL_VXLAN, tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_VXLAN);
	set_tunnel(nic, QPMD_TUNNEL_GENEVE,
		   tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GENEVE);
	set_tunnel(nic, QPMD_TUNNEL_GRE, tunnels & MLX5DV_RAW_PACKET_CAP_TUNNELED_OFFLOAD_GRE);
	set_flag(nic, QPMD_CAP_SOFTWARE_PARSER,
		 (mlx5->sw_parsing_caps.sw_parsing_offloads & parser) == parser);
}

static int query_verbs(struct nic *nic)
{
	struct mlx5dv_context mlx5 = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION |
						   MLX5DV_CONTEXT_MASK_SWP |
						   MLX5DV_CONTEXT_MASK_TUNNEL_OFFLOADS};
	struct ibv_device_attr_ex device = {0};
	struct ibv_port_attr port;
	int err = ibv_query_device_ex(nic->verbs.context, NULL, &device);

	if (err == 0)
		err = mlx5dv_query_device(nic->verbs.context, &mlx5);
	if (err == 0)
		err = ibv_query_port(nic->verbs.context, 1, &port);
	if (err != 0)
		return error_from_system(err, "read the capabilities");
	set_flag(nic, QPMD_CAP_INFINIBAND, port.link_layer != IBV_LINK_LAYER_ETHERNET);
	nic->limits.pkey_count = port.pkey_tbl_len;
	/* The kernel offers this on InfiniBand only with enhanced IPoIB. */
	nic->limits.ipoib_enhanced_offloads = device.device_cap_flags_ex & IBV_DEVICE_UD_IP_CSUM;
	set_flag(nic, QPMD_CAP_MISSED, true);
	set_flag(nic, QPMD_CAP_END_PADDING,
		 device.device_cap_flags_ex & IBV_DEVICE_PCI_WRITE_END_PADDING);
	set_flag(nic, QPMD_CAP_KEEP_FCS, device.raw_packet_caps & IBV_RAW_PACKET_CAP_SCATTER_FCS);
	nic->caps.max_descriptors =
		rte_align32prevpow2(RTE_MIN(device.orig_attr.max_qp_wr, 1 << MAX_LOG_RING));
	nic->caps.rss_table_size = QPMD_MAX_RSS_TABLE;
	nic->limits.max_tso = device.tso_caps.max_tso;
	/* Verbs does not say what must be inline. No card with multi-packet send needs anything. */
	nic->limits.inline_mode = mlx5.flags & MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW
					  ? MLX5_INLINE_MODE_NONE
					  : MLX5_INLINE_MODE_L2;
	set_flag(nic, QPMD_CAP_MULTI_PACKET, mlx5.flags & MLX5DV_CONTEXT_FLAGS_ENHANCED_MPW);
	set_flag(nic, QPMD_CAP_CHECKSUM,
		 device.device_cap_flags_ex & (IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_UD_IP_CSUM));
	set_flag(nic, QPMD_CAP_COMPRESSION,
		 mlx5.cqe_comp_caps.max_num != 0 &&
			 mlx5.cqe_comp_caps.supported_format & MLX5DV_CQE_RES_FORMAT_HASH);
	read_verbs_tunnels(nic, &mlx5);
	return 0;
}

/*
 * net_mlx5 inlines from eight queues on. A ConnectX-6 Dx can fetch so few frames a second that two
 * cores already exceed that; see doc/tuning.md. Its virtual functions share their PCI ID with those
 * of later cards, so the firmware's major version identifies it.
 */
uint16_t caps_inline_queues(const struct nic *nic)
{
	if (nic_has(nic, QPMD_CAP_INFINIBAND))
		return 0;
	return strtoul(nic->caps.firmware, NULL, 10) == FIRMWARE_CONNECTX_6_DX ? 2 : 8;
}

int caps_query(struct nic *nic)
{
	/* With a VLAN tag, IPv6 and TCP without options. */
	static const uint32_t inline_bytes[] = {[MLX5_INLINE_MODE_NONE] = 0,
						[MLX5_INLINE_MODE_L2] = 18,
						[MLX5_INLINE_MODE_IP] = 58,
						[MLX5_INLINE_MODE_TCP_UDP] = 78};
	int err = nic_has(nic, QPMD_CAP_DEVX) ? query_firmware(nic) : query_verbs(nic);

	if (err != 0)
		return err;
	nic->caps.flags |= QPMD_CAP_RCA | QPMD_CAP_BLOCK_MCAST_LB;
	if (nic_has(nic, QPMD_CAP_INFINIBAND)) {
		nic->limits.inline_mode = MLX5_INLINE_MODE_NONE;
		nic->caps.flags &= ~(QPMD_CAP_STRIDING | QPMD_CAP_END_PADDING | QPMD_CAP_KEEP_FCS |
				     QPMD_CAP_MONITOR | QPMD_CAP_LRO | QPMD_CAP_SOFTWARE_PARSER);
		nic->caps.tunnels = nic->caps.max_group = 0;
	} else {
		nic->caps.flags |= QPMD_CAP_BUFFER_SPLIT | QPMD_CAP_PORT_CONTROL;
	}
	nic->caps.min_inline = inline_bytes[nic->limits.inline_mode];
	if (nic->caps.min_inline != 0) {
		nic->caps.flags &= ~QPMD_CAP_MULTI_PACKET;
		nic->limits.wqe_vlan_insert = false;
	}
	set_flag(nic, QPMD_CAP_TSO, nic->limits.max_tso != 0 && nic_has(nic, QPMD_CAP_CHECKSUM));
	return 0;
}
