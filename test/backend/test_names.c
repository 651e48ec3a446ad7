/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions and netdevs as other hosts' sysfs shows them, added to the simulator's tree. */
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "firmware.h"

#define OTHER "0000:5e:00.2"

/* A folder if `text` is NULL. */
static void put(const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/bus/pci/devices/" OTHER "/%s", getenv("SYSFS_PATH"), name);
	if (text == NULL) {
		assert_true(mkdir(path, S_IRWXU) == 0 || errno == EEXIST);
		return;
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

TEST(a_virtual_function_is_known_without_its_parent)
{
	static const struct {
		const char *id;
		bool virtual;
	} cases[] = {{"0x1015", false}, {"0x1016", true},  {"0x101d", false}, {"0x101e", true},
		     {"0x1021", false}, {"0xa2d2", false}, {"0xa2d3", true},  {"0xa2d6", false},
		     {"0x1023", false}, {"0x1025", false}, {"0xa2dc", false}};
	struct qpmd_identity identity;

	put("", NULL);
	put("vendor", "0x15b3");
	put("class", "0x020000");
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		put("device", cases[i].id);
		assert_ok(qpmd_find_device(OTHER, &identity));
		assert_int_equal(identity.is_virtual, cases[i].virtual);
	}
}

TEST(a_function_does_not_go_by_an_ipoib_child)
{
	static const char *const files[][2] = {
		{""},
		{"vendor", "0x15b3"},
		{"device", "0x1017"},
		{"class", "0x020700"},
		{"net"},
		{"net/data"},
		{"net/data/ifindex", "8"},
		{"net/data/iflink", "7"},
		{"net/ib5"},
		{"net/ib5/ifindex", "7"},
		{"net/ib5/iflink", "7"},
	};
	struct qpmd_identity identity;

	for (size_t i = 0; i < RTE_DIM(files); i++)
		put(files[i][0], files[i][1]);
	assert_ok(qpmd_find_device(OTHER, &identity));
	assert_string_equal(identity.netdev, "ib5");
}

static const struct CMUnitTest tests[] = {
	cmocka_unit_test(a_virtual_function_is_known_without_its_parent),
	cmocka_unit_test(a_function_does_not_go_by_an_ipoib_child),
};
const struct suite names_suite = {tests, RTE_DIM(tests)};
