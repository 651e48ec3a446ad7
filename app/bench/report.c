/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <math.h>
#include <string.h>

static const struct figure {
	const char *key, *heading;
	int decimals;
} figures[] = {
	{"ticks", "TSC ticks/packet", 2},       {"instructions", "instructions/packet", 1},
	{"pcie_bytes", "PCIe bytes/packet", 1}, {"doorbells", "doorbells/packet", 3},
	{"milliseconds", "milliseconds", 2},    {"commands", "firmware commands", 0},
};

static const struct figure *const end = figures + sizeof(figures) / sizeof(figures[0]);

static const json_t *cell(const json_t *row, const char *column, const char *key)
{
	return json_object_get(json_object_get(row, column), key);
}

void report_add_ratios(json_t *row)
{
	json_t *ratios = json_object();

	for (const struct figure *figure = figures; figure < end; figure++) {
		const double stock = json_number_value(cell(row, "stock", figure->key));

		if (stock > 0)
			json_object_set_new(
				ratios, figure->key,
				json_real(json_number_value(cell(row, "qpmd", figure->key)) /
					  stock));
	}
	json_object_set_new(row, "ratio", ratios);
}

json_t *report_summary(const json_t *rows)
{
	const json_t *row, *worst = json_array_get(rows, 0);
	double logs = 0, warm = 0;
	size_t i;

	json_array_foreach(rows, i, row) {
		const double ratio = json_number_value(cell(row, "ratio", "ticks"));

		if (ratio > json_number_value(cell(worst, "ratio", "ticks")))
			worst = row;
		if (!json_is_true(json_object_get(row, "flushed")) &&
		    strcmp(json_string_value(json_object_get(row, "baseline")), "net_mlx5") == 0) {
			logs += log(ratio);
			warm++;
		}
	}
	return json_pack("{s:o*, s:O, s:O}", "warm_geometric_mean",
			 warm > 0 ? json_real(exp(logs / warm)) : NULL, "worst_case",
			 json_object_get(worst, "case"), "worst_ratio",
			 cell(worst, "ratio", "ticks"));
}

static void print_heading(const json_t *row)
{
	printf("%-21s", "");
	for (const struct figure *figure = figures; figure < end; figure++)
		if (cell(row, "stock", figure->key) != NULL)
			printf(" | %21s", figure->heading);
	printf("\n%-21s", "case");
	for (const struct figure *figure = figures; figure < end; figure++)
		if (cell(row, "stock", figure->key) != NULL)
			printf(" | %7s %7s %5s", "stock", "qpmd", "ratio");
	printf("\n");
}

void report_print_row(const json_t *row, bool with_heading)
{
	if (with_heading)
		print_heading(row);
	printf("%-21s", json_string_value(json_object_get(row, "case")));
	for (const struct figure *figure = figures; figure < end; figure++) {
		if (cell(row, "stock", figure->key) == NULL)
			continue;
		printf(" | %7.*f %7.*f", figure->decimals,
		       json_number_value(cell(row, "stock", figure->key)), figure->decimals,
		       json_number_value(cell(row, "qpmd", figure->key)));
		if (cell(row, "ratio", figure->key) != NULL)
			printf(" %5.2f", json_number_value(cell(row, "ratio", figure->key)));
		else
			printf(" %5s", "-");
	}
	printf("\n");
	fflush(stdout);
}

void report_print_summary(const json_t *summary)
{
	const json_t *mean = json_object_get(summary, "warm_geometric_mean");

	printf("\nTicks as a share of stock's: ");
	if (mean != NULL)
		printf("%.2f over the warm Ethernet cases (geometric mean), ",
		       json_number_value(mean));
	printf("%.2f at worst (%s).\nThese are driver cycles on a modelled card, not packet rates "
	       "on a NIC. On IPoIB, stock is batched libibverbs; for the sidecar, qpmd alone.\n",
	       json_number_value(json_object_get(summary, "worst_ratio")),
	       json_string_value(json_object_get(summary, "worst_case")));
}
