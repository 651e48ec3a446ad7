/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The cards. cx4lx is what a real ConnectX-4 Lx answered, followed by each departure from it.
 * The later cards add what their drivers' sources and public reports show.
 */
#include "device.h"

#define GENERAL(field, value) SET(cmd_hca_cap, caps[CAPS_GENERAL], field, value)
#define ETHERNET(field, value) \
	SET(per_protocol_networking_offload_caps, caps[CAPS_ETHERNET], field, value)
#define RECEIVE(field, value)                                                                   \
	SET(flow_table_nic_cap, caps[CAPS_FLOW_TABLE], flow_table_properties_nic_receive.field, \
	    value)
#define MATCH(field) \
	(RECEIVE(ft_field_support.field, 1), RECEIVE(ft_field_bitmask_support.field, 1))
#define MATCH_BOTH(field) (MATCH(outer_##field), MATCH(inner_##field))

typedef uint8_t (*capabilities)[CAPS_BYTES];

static void real_limits(capabilities caps)
{
	GENERAL(log_max_srq_sz, 15);
	GENERAL(log_max_qp_sz, 15);
	GENERAL(log_max_qp, 23);
	GENERAL(log_max_srq, 23);
	GENERAL(log_max_cq_sz, 22);
	GENERAL(log_max_cq, 24);
	GENERAL(log_max_eq_sz, 22);
	GENERAL(log_max_mkey, 24);
	GENERAL(log_max_eq, 8);
	GENERAL(max_indirection, 4);
	GENERAL(log_max_mrw_sz, 64);
	GENERAL(log_max_bsf_list_size, 16);
	GENERAL(log_max_klm_list_size, 16);
	GENERAL(log_max_ra_req_dc, 4);
	GENERAL(log_max_ra_res_dc, 4);
	GENERAL(log_max_ra_req_qp, 4);
	GENERAL(log_max_ra_res_qp, 4);
	GENERAL(gid_table_size, 4);
	GENERAL(max_qp_cnt, 255);
	GENERAL(pkey_table_size, 5);
	GENERAL(local_ca_ack_delay, 16);
	GENERAL(log_max_msg, 30);
	GENERAL(uar_sz, 5);
	GENERAL(log_pg_sz, 12);
	GENERAL(log_bf_reg_size, 9);
	GENERAL(max_wqe_sz_sq, 1024);
	GENERAL(max_wqe_sz_rq, 512);
	GENERAL(max_wqe_sz_sq_dc, 256);
	GENERAL(max_qp_mcg, 48);
	GENERAL(log_max_mcg, 21);
	GENERAL(log_max_transport_domain, 16);
	GENERAL(log_max_pd, 24);
	GENERAL(log_max_xrcd, 24);
	GENERAL(log_max_rq, 23);
	GENERAL(log_max_sq, 23);
	GENERAL(log_max_tir, 23);
	GENERAL(log_max_tis, 23);
	GENERAL(log_max_rmp, 23);
	GENERAL(log_max_rqt, 16);
	GENERAL(log_max_rqt_size, 9);
	GENERAL(log_max_stride_sz_rq, 9);
	GENERAL(log_min_stride_sz_rq, 4);
	GENERAL(log_max_stride_sz_sq, 6);
	GENERAL(log_min_stride_sz_sq, 6);
	GENERAL(log_max_wq_sz, 15);
	GENERAL(log_max_vlan_list, 12);
	GENERAL(log_max_current_mc_list, 14);
	GENERAL(log_max_current_uc_list, 10);
	GENERAL(log_max_l2_table, 16);
	GENERAL(log_uar_page_sz, 8);
	GENERAL(device_frequency_mhz, 275);
	GENERAL(cqe_compression_timeout, 8);
	GENERAL(cqe_compression_max_num, 16);
}

/* Those of the real card's features that the model has, or that Linux insists on. */
static void real_features(capabilities caps)
{
	GENERAL(port_type, MLX5_CAP_PORT_TYPE_ETH);
	GENERAL(num_ports, 1);
	GENERAL(end_pad, 1);
	GENERAL(vport_counters, 1);
	GENERAL(nic_flow_table, 1);
	GENERAL(eswitch_manager, 1);
	GENERAL(vport_group_manager, 1);
	GENERAL(stat_rate_support, 1);
	GENERAL(cqe_version, 1);
	GENERAL(eth_net_offloads, 1);
	GENERAL(cq_oi, 1);
	GENERAL(cq_moderation, 1);
	GENERAL(cq_period_start_from_cqe, 1);
	GENERAL(block_lb_mc, 1);
	GENERAL(xrc, 1);
	GENERAL(bf, 1);
	GENERAL(basic_cyclic_rcv_wqe, 1);
	GENERAL(cqe_compression, 1);
	GENERAL(striding_rq, 1);
	ETHERNET(csum_cap, 1);
	ETHERNET(vlan_cap, 1);
	ETHERNET(max_lso_cap, 18);
	ETHERNET(multi_pkt_send_wqe, 1);
	ETHERNET(wqe_inline_mode, INLINE_BY_VPORT);
	ETHERNET(rss_ind_tbl_cap, 9);
	ETHERNET(tunnel_stateless_gre, 1);
	ETHERNET(tunnel_stateless_vxlan, 1);
	ETHERNET(lro_cap, 1);
	ETHERNET(lro_time_stamp, 1);
	ETHERNET(lro_min_mss_size, 1348);
	ETHERNET(lro_timer_supported_periods[0], 8);
	ETHERNET(lro_timer_supported_periods[1], 16);
	ETHERNET(lro_timer_supported_periods[2], 32);
	ETHERNET(lro_timer_supported_periods[3], 512);
}

static void real_steering(capabilities caps)
{
	RECEIVE(ft_support, 1);
	RECEIVE(modify_root, 1);
	RECEIVE(log_max_ft_size, 16);
	RECEIVE(max_ft_level, 255);
	RECEIVE(log_max_ft_num, 9);
	RECEIVE(log_max_destination, 10);
	RECEIVE(log_max_flow, 25);
	MATCH_BOTH(dmac);
	MATCH_BOTH(smac);
	MATCH_BOTH(ether_type);
	MATCH_BOTH(first_prio);
	MATCH_BOTH(first_cfi);
	MATCH_BOTH(first_vid);
	MATCH_BOTH(second_prio);
	MATCH_BOTH(second_cfi);
	MATCH_BOTH(second_vid);
	MATCH_BOTH(sip);
	MATCH_BOTH(dip);
	MATCH_BOTH(frag);
	MATCH_BOTH(ip_protocol);
	MATCH_BOTH(ip_ecn);
	MATCH_BOTH(ip_dscp);
	MATCH_BOTH(udp_sport);
	MATCH_BOTH(udp_dport);
	MATCH_BOTH(tcp_sport);
	MATCH_BOTH(tcp_dport);
	MATCH_BOTH(tcp_flags);
	MATCH(outer_gre_protocol);
	MATCH(outer_gre_key);
	MATCH(outer_vxlan_vni);
}

static void describe_cx4lx(capabilities caps)
{
	real_limits(caps);
	real_features(caps);
	real_steering(caps);
	/* DevX, and libmlx5's VFIO driver. */
	GENERAL(log_max_uctx, 16);
	GENERAL(umem_uid_0, 1);
	/* Linux then registers memory by command instead of by UMR WQE. */
	GENERAL(umr_modify_entity_size_disabled, 1);
	/* Linux 6.1 has no clock without this. */
	GENERAL(device_frequency_khz, 275000);
	/* Nor any steering for user space without these. */
	RECEIVE(flow_modify_en, 1);
	RECEIVE(identified_miss_table_mode, 1);
	RECEIVE(flow_table_modify, 1);
}

/* A real card's flex parser has room for only some of these protocols at a time. */
static void describe_later_tunnels(capabilities caps)
{
	GENERAL(flex_parser_protocols,
		MLX5_FLEX_PARSER_GENEVE_ENABLED | MLX5_FLEX_PARSER_VXLAN_GPE_ENABLED |
			MLX5_FLEX_PARSER_ICMP_V4_ENABLED | MLX5_FLEX_PARSER_ICMP_V6_ENABLED);
	ETHERNET(tunnel_stateless_geneve_rx, 1);
	ETHERNET(tunnel_stateless_vxlan_gpe, 1);
	ETHERNET(tunnel_stateless_ip_over_ip, 1);
	ETHERNET(swp, 1);
	ETHERNET(swp_csum, 1);
	ETHERNET(swp_lso, 1);
	MATCH(inner_ip_version);
	MATCH(outer_geneve_vni);
	MATCH(outer_geneve_oam);
	MATCH(outer_geneve_protocol_type);
	MATCH(outer_geneve_opt_len);
}

static void describe_cx5(capabilities caps)
{
	describe_cx4lx(caps);
	GENERAL(log_max_rqt_size, 11);
	GENERAL(cqe_compression_max_num, 64);
	GENERAL(mini_cqe_resp_stride_index, 1);
	GENERAL(ext_stride_num_range, 1);
	/* With these two, Linux prefers a striding RQ. */
	GENERAL(umr_ptr_rlky, 1);
	ETHERNET(reg_umr_sq, 1);
	GENERAL(device_frequency_mhz, 156);
	GENERAL(device_frequency_khz, 156250);
	GENERAL(modify_rq_counter_set_id, 1);
	describe_later_tunnels(caps);
	ETHERNET(lro_psh_flag, 1);
	/* Linux lets a rule pass packets on to the next table only with this. */
	SET(flow_table_nic_cap, caps[CAPS_FLOW_TABLE], nic_rx_multi_path_tirs, 1);
	GENERAL(disable_local_lb_uc, 1);
	GENERAL(disable_local_lb_mc, 1);
	GENERAL(max_flow_counter_15_0, 0xffff);
	GENERAL(log_max_flow_counter_bulk, 16);
	ETHERNET(rss_ind_tbl_cap, 11);
	ETHERNET(wqe_inline_mode, INLINE_NOT_REQUIRED);
	ETHERNET(enhanced_multi_pkt_send_wqe, 1);
	ETHERNET(wqe_vlan_insert, 1);
	ETHERNET(scatter_fcs, 1);
	ETHERNET(self_lb_en_modifiable, 1);
	RECEIVE(log_max_ft_size, 24);
	RECEIVE(flow_counter, 1);
	RECEIVE(log_max_flow_counter, 1);
	MATCH(outer_ip_version);
	MATCH(outer_ipv4_ttl);
}

static void describe_cx6dx(capabilities caps)
{
	describe_cx5(caps);
	GENERAL(device_frequency_mhz, 1000);
	GENERAL(device_frequency_khz, 1000000);
	GENERAL(relaxed_ordering_write, 1);
	GENERAL(relaxed_ordering_read, 1);
	/* Each brings further counters. */
	GENERAL(sbcam_reg, 1);
	GENERAL(mcam_reg, 1);
	GENERAL(vnic_env_int_rq_oob, 1);
	SET(cmd_hca_cap_devx, caps[CAPS_GENERAL], mini_cqe_resp_flow_tag, 1);
	SET(cmd_hca_cap_devx, caps[CAPS_GENERAL], mini_cqe_resp_l3_l4_tag, 1);
	ETHERNET(max_geneve_opt_len, 1);
	SET(ethernet_caps_devx, caps[CAPS_ETHERNET], tunnel_stateless_gtp, 1);
}

/* With REAL_TIME_CLOCK_ENABLE set in its firmware, which makes real time the default format. */
static void describe_cx7(capabilities caps)
{
	describe_cx6dx(caps);
	GENERAL(rq_ts_format, MLX5_TIMESTAMP_FORMAT_CAP_FREE_RUNNING_AND_REAL_TIME);
	GENERAL(sq_ts_format, MLX5_TIMESTAMP_FORMAT_CAP_FREE_RUNNING_AND_REAL_TIME);
	/* Linux uses the extended link modes only if this register announces them. */
	GENERAL(pcam_reg, 1);
}

/* Turns a card's port into an InfiniBand one, with or without the offloads of IPoIB. */
void profile_infiniband(capabilities caps, bool enhanced)
{
	GENERAL(port_type, MLX5_CAP_PORT_TYPE_IB);
	GENERAL(eth_net_offloads, 0);
	GENERAL(nic_flow_table, 0);
	GENERAL(eswitch_manager, 0);
	GENERAL(vport_group_manager, 0);
	GENERAL(disable_local_lb_uc, 0);
	GENERAL(disable_local_lb_mc, 0);
	GENERAL(ib_virt, 1);
	GENERAL(ud, 1);
	GENERAL(set_deth_sqpn, 1);
	GENERAL(ipoib_basic_offloads, enhanced);
	GENERAL(ipoib_enhanced_offloads, enhanced);
	ETHERNET(enhanced_multi_pkt_send_wqe, 0);
	ETHERNET(multi_pkt_send_wqe, 0);
	ETHERNET(wqe_vlan_insert, 0);
	ETHERNET(scatter_fcs, 0);
	ETHERNET(lro_cap, 0);
	ETHERNET(swp, 0);
	MATCH(bth_dst_qp);
}

/* Where the real card's values at power-on differ from its maximum. */
void profile_defaults(uint8_t *general)
{
	SET(cmd_hca_cap, general, log_max_qp, 14);
	SET(cmd_hca_cap, general, gid_table_size, 0);
	SET(cmd_hca_cap, general, pkey_table_size, 0);
	SET(cmd_hca_cap, general, log_uar_page_sz, 0);
}

const struct profile *profile_named(const char *name)
{
	static const struct profile profiles[] = {
		{"cx4lx", 0x1015, 0x1016, {14, 12, 1220}, 25000, 6, 12868, describe_cx4lx, 8, 8},
		{"cx5", 0x1017, 0x1018, {16, 35, 1012}, 100000, 6, 256, describe_cx5, 8, 16},
		{"cx6dx",
		 0x101d,
		 0x101e,
		 {22, 35, 1012},
		 100000,
		 6,
		 256,
		 describe_cx6dx,
		 16,
		 16,
		 true},
		{"cx7", 0x1021, 0x101e, {28, 48, 1000}, 400000, 6, 256, describe_cx7, 32, 16, true},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++)
		if (!strcmp(profiles[i].name, name))
			return &profiles[i];
	return NULL;
}
