/* SPDX-License-Identifier: BSD-3-Clause */
/* lib/ib on subnets that the model cannot be, and at its limits. */
#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

#include "check.h"
#include "stage.h"

static const struct link_peer peer = {0x108, {{0xfe, 0x80, [15] = 7}}};
static struct ib *ib;

static int before(void **state __rte_unused)
{
	stage_reset();
	return 0;
}

static int after(void **state __rte_unused)
{
	ib_close(ib);
	ib = NULL;
	return 0;
}

static struct ip_address numbered(uint8_t first, uint32_t number)
{
	return (struct ip_address){{first, number >> 16, number >> 8, number}, 4};
}

TEST(rates_are_rounded_up_to_the_next_that_the_nic_has)
{
	for (enum ibv_rate rate = IBV_RATE_2_5_GBPS; rate <= IBV_RATE_600_GBPS; rate++) {
		const int mbps = ibv_rate_to_mbps(rate);
		int best = 0;

		for (int own = IBV_RATE_2_5_GBPS; own <= IBV_RATE_120_GBPS; own++)
			if (ibv_rate_to_mbps(own) >= mbps &&
			    (best == 0 || ibv_rate_to_mbps(own) < ibv_rate_to_mbps(best)))
				best = own;
		assert_int_equal(av_rate_sl(rate, 9), (best != 0 ? best + 5 : 0) << 4 | 9);
	}
}

TEST(a_reply_is_not_held_to_the_rate_of_the_broadcast_group)
{
	ib = stage_open();
	assert_int_equal(ib->link->groups.to[0].rate_sl, av_rate_sl(IBV_RATE_10_GBPS, STAGE_SL));
	assert_int_equal(ib->link->rate_sl, STAGE_SL);
}

TEST(a_full_membership_wins_over_a_limited_one)
{
	memcpy(stage.pkeys, (uint16_t[]){0x0005, 0x7fff, 0x8006, 0x8005}, sizeof(stage.pkeys));
	ib = stage_open();
	assert_int_equal(ib->nic->underlay.pkey, 0x8005);
	assert_int_equal(ib->nic->underlay.pkey_index, 3);
}

TEST(a_virtual_function_names_the_administrator_by_its_gid)
{
	const struct qpmd_gid well_known = {{0xfe, 0x80, [8] = 2, [15] = 2}};
	const struct mad other = {.header = {UMAD_BASE_VERSION, UMAD_CLASS_PERF_MGMT}};

	stage.port.grh_required = true;
	ib = stage_open();
	assert_int_equal(stage.last_mad_to.route, RTE_BE32(AV_HAS_GRH));
	assert_memory_equal(stage.last_mad_to.gid, &well_known, sizeof(well_known));
	assert_int_equal(qpmd_gsi_post_send(ib->sa, 0, &other, &(struct qpmd_mad_peer){9}),
			 -ENOTSUP);
}

static void name_a_group(struct arrival *answer)
{
	((struct ibv_path_record *)answer->mad.data)->dlid = RTE_BE16(STAGE_GROUP_LID);
}

static void name_no_mtu(struct arrival *answer)
{
	((struct umad_sa_mcmember_record *)answer->mad.data)->mtu = 0;
}

TEST(a_senseless_record_is_counted_and_not_used)
{
	struct qpmd_path path;

	ib = stage_open();
	stage.tamper = name_a_group;
	assert_int_equal(sa_path(ib, &peer.gid, &path), -EHOSTUNREACH);
	stage.tamper = name_no_mtu;
	groups_refresh(ib, true);
	assert_int_equal(ib->group_mtu, 2048);
	assert_int_equal(ib->link->drops.malformed, 2);
}

TEST(neighbours_start_afresh_at_the_limit_and_keep_their_routes)
{
	const uint64_t first = link_address(peer.qpn, STAGE_PEER_LID);

	ib = stage_open();
	for (uint32_t i = 0; i <= QPMD_MAX_NEIGHBOURS; i++) {
		const struct ip_address ip = numbered(10, i);

		assert_int_equal(ib->neighbour_count, i);
		neighbour_learn(ib, &ip, &(struct link_peer){peer.qpn + i, peer.gid});
	}
	assert_int_equal(ib->neighbour_count, 1);
	assert_int_equal(route_slot(ib->link, first)->address, first);
}

TEST(groups_end_at_the_limit)
{
	struct ip_address ip;
	struct mc_group *group;

	ib = stage_open();
	for (uint32_t i = 1; i < QPMD_MAX_GROUPS; i++) {
		ip = numbered(239, i);
		assert_ok(group_join(ib, &ip, NULL, &group));
	}
	ip = numbered(239, QPMD_MAX_GROUPS);
	assert_int_equal(group_join(ib, &ip, NULL, &group), -ENOSPC);
	assert_non_null(strstr(qpmd_last_error(), "256 multicast groups"));
	assert_int_equal(ib->link->groups.count, QPMD_MAX_GROUPS);
}

int main(int argc, char **argv)
{
#define STAGED(name) cmocka_unit_test_setup_teardown(name, before, after)
	static const struct CMUnitTest tests[] = {
		STAGED(rates_are_rounded_up_to_the_next_that_the_nic_has),
		STAGED(a_reply_is_not_held_to_the_rate_of_the_broadcast_group),
		STAGED(a_full_membership_wins_over_a_limited_one),
		STAGED(a_virtual_function_names_the_administrator_by_its_gid),
		STAGED(a_senseless_record_is_counted_and_not_used),
		STAGED(neighbours_start_afresh_at_the_limit_and_keep_their_routes),
		STAGED(groups_end_at_the_limit),
	};

	return check_main(argc, argv,
			  (const struct suite *[]){&(struct suite){tests, RTE_DIM(tests)}, NULL});
}
