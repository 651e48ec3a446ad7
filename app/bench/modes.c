/* SPDX-License-Identifier: BSD-3-Clause */
#include "modes.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "devargs.h"

#define SCALAR ",rx_vec_en=0"

enum {
	QUEUES_THAT_INLINE = 8, /* from so many on, both drivers inline by default */
	/* rte_dev_probe() of DPDK 24.11 takes 127 characters, of which the address uses 12. */
	MAX_DEVARGS_LENGTH = 127 - 12,
};

/* The vector burst returns nothing unless it is asked for four packets. */
static bool stock_has_vectors(const struct bench_case *workload)
{
	return workload->burst >= 4 || workload->work == WORK_SEND;
}

/* The older kind of multi-packet WQE, which net_mlx5 leaves off by default, is not modelled. */
static bool stock_has_multi_packet(const struct bench_case *workload)
{
	return strcmp(workload->profile, "cx4lx") != 0;
}

static bool must_ask_for_inlining(const struct bench_case *workload)
{
	return workload->features & INLINE && workload->queues < QUEUES_THAT_INLINE;
}

static void append(struct setting *setting, const char *devargs)
{
	const size_t used = strlen(setting->devargs);

	snprintf(setting->devargs + used, sizeof(setting->devargs) - used, "%s", devargs);
}

/* Both drivers take these arguments, with the same meaning. */
static struct setting common_setting(const struct bench_case *workload, bool stock)
{
	struct setting setting = {stock};

	if (workload->features & PLAIN_CQES)
		append(&setting, DEVARGS_PLAIN_CQES);
	if (must_ask_for_inlining(workload))
		append(&setting, DEVARGS_INLINE);
	if (workload->features & STRIDING)
		append(&setting, DEVARGS_STRIDING);
	return setting;
}

/* Repeats the settings that have room for these arguments, and returns their new number. */
static size_t also_try(struct setting *settings, size_t count, const char *devargs)
{
	size_t total = count;

	for (size_t i = 0; i < count; i++) {
		if (strlen(settings[i].devargs) + strlen(devargs) > MAX_DEVARGS_LENGTH)
			continue;
		settings[total] = settings[i];
		append(&settings[total++], devargs);
	}
	return total;
}

static size_t list_stock(const struct bench_case *workload, struct setting *settings)
{
	size_t count = 1;

	settings[0] = common_setting(workload, true);
	append(&settings[0], ",sq_db_nc=1");
	if (!stock_has_vectors(workload))
		append(&settings[0], SCALAR);
	else if (workload->features & STRIDING)
		count = also_try(settings, count, SCALAR);
	if (!(workload->features & PLAIN_CQES) && workload->work != WORK_SEND)
		count = also_try(settings, count, DEVARGS_PLAIN_CQES);
	/* This makes its SQ smaller. No frame of these cases lies between this and the default. */
	if (must_ask_for_inlining(workload))
		count = also_try(settings, count, ",txq_inline_mpw=128,txq_inline_max=128");
	return count;
}

size_t modes_list(const struct bench_case *workload, struct setting settings[MAX_SETTINGS])
{
	settings[0] = common_setting(workload, false);
	append(&settings[0], workload->devargs);
	if (!(workload->features & IPOIB))
		return 1 + list_stock(workload, &settings[1]);
	settings[1] = (struct setting){.stock = true};
	return 2;
}

static void expect(const struct bench_case *workload, bool stock, const char *mode,
		   const char *word, bool wanted)
{
	if ((strstr(mode, word) != NULL) != wanted)
		errx(EXIT_FAILURE,
		     "%s: %s ran in the burst mode \"%s\", but the case needs one %s \"%s\"",
		     workload->name, stock ? "net_mlx5" : "qpmd", mode, wanted ? "with" : "without",
		     word);
}

/* net_mlx5 falls back to slower bursts without a word, which would flatter qpmd. */
static void check_stock_is_quick(const struct bench_case *workload, const struct setting *setting,
				 const struct slice *slice)
{
	if (strstr(setting->devargs, SCALAR) == NULL && !(workload->features & (CHAINS | LRO)))
		expect(workload, true, slice->rx_mode, "Vector", true);
	expect(workload, true, slice->tx_mode, "Enhanced MPW", stock_has_multi_packet(workload));
}

void modes_check(const struct bench_case *workload, const struct setting *setting,
		 const struct slice *slice)
{
	const bool stock = setting->stock, inlines = workload->features & INLINE;

	if (workload->features & IPOIB)
		return;
	if (stock)
		check_stock_is_quick(workload, setting, slice);
	expect(workload, stock, slice->rx_mode, devargs_striding_word(stock),
	       workload->features & STRIDING);
	if (!case_sends(workload))
		return;
	if (!stock || inlines || !case_inlines_headers(workload))
		expect(workload, stock, slice->tx_mode, devargs_inline_word(stock), inlines);
}
