/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading claims, and which of them overlap. */
#include <rte_bitops.h>
#include <rte_random.h>

#include "ipoib/control/claim.h"
#include "ipoib/error.h"
#include "rig.h"

static struct claim_list list;

static bool accepts(const char *text)
{
	claim_list_clear(&list);
	return claim_list_add(&list, text);
}

static void assert_refused(const char *text, const char *reason)
{
	if (accepts(text) || strstr(last_error(), reason) == NULL)
		fail_msg("\"%s\": expected \"%s\", and the last error is \"%s\"", text, reason,
			 last_error());
}

TEST(claim_spellings_have_one_name)
{
	static const char *const cases[][2] = {
		{"UDP:7000", "udp:7000"},
		{" tcp:080\r\n", "tcp:80"},
		{"192.0.2.7/32", "192.0.2.7"},
		{"192.0.2.128/25", "192.0.2.128/25"},
		{"2001:DB8:0::07", "2001:db8::7"},
		{"2001:db8::/32,", "2001:db8::/32"},
		{"0.0.0.0/0", "0.0.0.0/0"},
		{"All", "all"},
		{"udp:07000-7100", "udp:7000-7100"},
		{"tcp:80-80", "tcp:80"},
		{"udp:[192.0.2.7]:53", "udp:192.0.2.7:53"},
		{"TCP:[2001:DB8::07]:80-89", "tcp:[2001:db8::7]:80-89"},
		{"::ffff:192.0.2.0/24", "192.0.2.0/24"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_true(accepts(cases[i][0]));
		assert_int_equal(list.count, 1);
		assert_string_equal(list.at[0].name, cases[i][1]);
	}
}

TEST(claim_that_is_malformed_is_refused_with_the_fix)
{
	static const char *const cases[][2] = {
		{"", "ADDRESS[/PREFIX]"},
		{"sctp:9", "ADDRESS[/PREFIX]"},
		{"192.0.2", "ADDRESS[/PREFIX]"},
		{"192.0.2.256", "ADDRESS[/PREFIX]"},
		{"udp:", "1 to 65535"},
		{"udp:0", "1 to 65535"},
		{"udp:65536", "1 to 65535"},
		{"udp:-1", "1 to 65535"},
		{"udp:7010-7000", "rising range"},
		{"udp:7000-", "rising range"},
		{"udp:1-2-3", "rising range"},
		{"udp:192.0.2.7", "end with a port"},
		{"udp:2001:db8::7:53", "udp:[2001:db8::7]:53"},
		{"udp:192.0.2.0/24:53", "one unicast address"},
		{"udp:239.1.2.3:53", "one unicast address"},
		{"192.0.2.7:53", "udp:[ADDRESS:]PORT"},
		{"udp:18446744073709558616", "1 to 65535"},
		{"192.0.2.0/33", "0 to 32"},
		{"192.0.2.0/", "0 to 32"},
		{"2001:db8::/129", "0 to 128"},
		{"192.0.2.7/24", "192.0.2.7 for the host or 192.0.2.0/24"},
		{"239.1.0.0/16", "one by one"},
		{"::", "real address"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

TEST(claim_overlaps_are_of_one_kind)
{
	assert_refused("udp:7000-7100 udp:7100-7200", "overlaps claim udp:7000-7100");
	assert_refused("udp:192.0.2.7:50-60 udp:192.0.2.7:53", "overlaps");
	assert_true(accepts("udp:53 192.0.2.7 udp:192.0.2.7:53 udp:192.0.2.8:53"));
	assert_refused("192.0.2.0/24 192.0.2.7", "192.0.2.7 overlaps claim 192.0.2.0/24");
	assert_refused("2001:db8::7 2001:db8::/64", "overlaps");
	assert_refused("tcp:22 all", "overlaps");
	assert_true(accepts("udp:7000 tcp:7000 192.0.2.7 192.0.2.8/30 ::/0 239.1.2.3 ff05::3"));
	assert_true(accepts("all 239.1.2.3"));
}

TEST(claim_that_is_repeated_is_listed_once)
{
	assert_true(accepts("udp:7000 192.0.2.7 UDP:07000 192.0.2.7/32"));
	assert_int_equal(list.count, 2);
}

static void assert_limit(const char *start, const char *end, int limit, const char *reason)
{
	char text[64];

	claim_list_clear(&list);
	for (int i = 1; i <= limit + 1; i++) {
		snprintf(text, sizeof(text), "%s%d%s", start, i, end);
		assert_int_equal(claim_list_add(&list, text), i <= limit);
	}
	assert_non_null(strstr(last_error(), reason));
}

TEST(claim_lists_end_at_the_limit)
{
	assert_limit("udp:", "", MAX_CLAIMS, "4096 claims");
	assert_limit("ff05::", "", QPMD_MAX_GROUPS, "256 multicast groups");
	assert_limit("udp:[2001:db8::", "]:1-65534", QPMD_MAX_FLOWS / 30, "16384 flow rules");
}

TEST(claim_ranges_split_into_aligned_blocks_that_cover_them)
{
	rte_srand(1);
	for (int i = 0; i < 2000; i++) {
		const uint16_t first = 1 + rte_rand_max(UINT16_MAX);
		const struct sidecar_claim claim = {CLAIM_PORT, .protocol = IPPROTO_UDP, first,
						    first + rte_rand_max(UINT16_MAX + 1 - first)};
		unsigned int port = first, blocks = 0;

		for (unsigned int size; port <= claim.last_port; port += size, blocks++) {
			size = claim_port_block(&claim, port);
			assert_true(rte_is_power_of_2(size) && port % size == 0);
		}
		assert_int_equal(port, claim.last_port + 1);
		assert_int_equal(claim_rule_count(&claim), 2 * blocks);
		assert_in_range(blocks, 1, 30);
	}
}

/* Each kind of claim takes a run of cells in a row of its own, and no cell may be taken twice. */
TEST(claim_overlaps_agree_with_a_table_of_what_is_taken)
{
	static const char *const ranges[] = {
		"udp:", "tcp:", "udp:192.0.2.7:", "udp:[2001:db8::7]:"};
	enum {
		RANGES = RTE_DIM(ranges),
		CELLS = 256
	};
	unsigned int taken[RANGES + 2][CELLS] = {0};

	rte_srand(2);
	claim_list_clear(&list);
	for (int i = 0; i < 3000; i++) {
		const unsigned int row = rte_rand_max(RANGES + 2), bits = rte_rand_max(4);
		const unsigned int first =
			rte_rand_max(CELLS - 8) >> bits * (row >= RANGES) << bits * (row >= RANGES);
		const unsigned int end = first + (1 << bits), id = first * CELLS + end;
		bool fits = true;
		char text[64];

		if (row < RANGES)
			snprintf(text, sizeof(text), "%s%u-%u", ranges[row], first + 1, end);
		else if (row == RANGES)
			snprintf(text, sizeof(text), "192.0.2.%u/%u", first, 32 - bits);
		else
			snprintf(text, sizeof(text), "2001:db8::%x/%u", first, 128 - bits);
		for (unsigned int cell = first; cell < end; cell++)
			fits &= taken[row][cell] == 0 || taken[row][cell] == id;
		assert_int_equal(claim_list_add(&list, text), fits);
		for (unsigned int cell = first; fits && cell < end; cell++)
			taken[row][cell] = id;
		assert_int_equal(claim_list_has_port(&list, IPPROTO_TCP, NULL, first + 1),
				 taken[1][first] != 0);
	}
}

static const struct CMUnitTest tests[] = {
	cmocka_unit_test(claim_spellings_have_one_name),
	cmocka_unit_test(claim_that_is_malformed_is_refused_with_the_fix),
	cmocka_unit_test(claim_overlaps_are_of_one_kind),
	cmocka_unit_test(claim_that_is_repeated_is_listed_once),
	cmocka_unit_test(claim_ranges_split_into_aligned_blocks_that_cover_them),
	cmocka_unit_test(claim_overlaps_agree_with_a_table_of_what_is_taken),
	cmocka_unit_test(claim_lists_end_at_the_limit),
};
const struct suite claim_suite = {tests, RTE_DIM(tests)};
