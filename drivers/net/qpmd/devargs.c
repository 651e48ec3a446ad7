/* SPDX-License-Identifier: BSD-3-Clause */
#include "devargs.h"

#include <ctype.h>
#include <stdlib.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "claims.h"

static const char *const needless[] = {
	"allow_duplicate_pattern",
	"decap_en",
	"dv_flow_en",
	"fdb_def_rule_en",
	"hp_buf_log_sz",
	"l3_vxlan_en",
	"lacp_by_user",
	"max_dump_files_num",
	"mr_ext_memseg_en",
	"mr_mempool_reg_en",
	"probe_opt_en",
	"reclaim_mem_mode",
	"repr_matching_en",
	"service_core",
	"sq_db_nc",
	"svc_cycle_time",
	"sys_mem_en",
	"tx_db_nc",
	"tx_skew",
	"txq_max_inline_len",
	"txq_mem_algn",
	"txq_mpw_hdr_dseg_en",
	"txqs_max_vec",
	"vf_nl_en",
};

#define STAY "qpmd lacks this; stay on net_mlx5 if you need it, or leave it out"

/* These are what qpmd does anyway when they have the value `usual`. */
static const struct foreign {
	const char *name, *usual, *advice;
} foreign[] = {
	{"rx_vec_en", "1", "give EAL --force-max-simd-bitwidth=64 instead"},
	{"tx_vec_en", "1", "give EAL --force-max-simd-bitwidth=64 instead"},
	{"class", "eth", STAY},
	{"delay_drop", "0", STAY},
	{"dv_esw_en", "0", STAY},
	{"dv_xmeta_en", "0", STAY},
	{"tx_pp", "0", STAY},
	{"cmd_fd", NULL, STAY},
	{"pd_handle", NULL, STAY},
	{"representor", NULL, STAY},
};

static void trace(const char *line)
{
	LOG(NOTICE, DRIVER_NAME, "%s", line);
}

/* Sets `flag` if the value is `when`. */
static int parse_switch(const char *port, const char *key, const char *value, char when, bool *flag)
{
	*flag = value[0] == when;
	if (strcmp(value, "0") == 0 || strcmp(value, "1") == 0)
		return 0;
	LOG(ERR, port, "%s cannot be \"%s\": give %s=0 or %s=1", key, value, key, key);
	return -EINVAL;
}

static int parse_mode(const char *port, const char *value, enum qpmd_ipoib_mode *mode)
{
	for (*mode = 0; qpmd_ipoib_mode_name(*mode) != NULL; ++*mode)
		if (strcasecmp(value, qpmd_ipoib_mode_name(*mode)) == 0)
			return 0;
	LOG(ERR, port, "ipoib_mode cannot be \"%s\": give auto, overlay, overlay-uid0, split or ud",
	    value);
	return -EINVAL;
}

/* In hex, as in the name of a child, with or without 0x. */
static int parse_pkey(const char *port, const char *value, uint16_t *pkey)
{
	char *end;
	const unsigned long number = strtoul(value, &end, 16);

	*pkey = number;
	if (isxdigit((unsigned char)value[0]) && *end == '\0' && number <= UINT16_MAX &&
	    (number & INT16_MAX) != 0)
		return 0;
	LOG(ERR, port, "pkey cannot be \"%s\": give one in hex, such as 0x8001", value);
	return -EINVAL;
}

/* The numbers in struct tuning, with their ranges. All but the first have net_mlx5's names. */
static const struct number {
	const char *name, *meaning;
	int least, most;
	size_t offset;
} numbers[] = {
#define AT(member) offsetof(struct tuning, member)
	{"tx_inline", "a length in bytes", 0, QPMD_MAX_INLINE, AT(tx_inline)},
	{"txqs_min_inline", "a number of queues", 0, UINT16_MAX, AT(txqs_min_inline)},
	{"txq_inline_mpw", "a length in bytes", 0, QPMD_MAX_INLINE, AT(txq_inline_mpw)},
	{"txq_inline_max", "a length in bytes", 0, QPMD_MAX_INLINE, AT(txq_inline_max)},
	{"txq_inline", "a length in bytes", 0, QPMD_MAX_INLINE, AT(txq_inline_max)},
	{"txq_inline_min", "a length in bytes", 0, QPMD_MAX_INLINE_HEADER, AT(txq_inline_min)},
	{"rxq_pkt_pad_en", "a value", 0, 1, AT(rxq_pkt_pad_en)},
	{"lro_timeout_usec", "a time in microseconds", 0, UINT16_MAX, AT(lro_timeout_usec)},
	{"mprq_en", "a value", 0, 1, AT(mprq_en)},
	{"rxqs_min_mprq", "a number of queues", 0, UINT16_MAX, AT(rxqs_min_mprq)},
	{"mprq_log_stride_num", "the log2 of a number of strides", QPMD_MIN_LOG_STRIDES,
	 QPMD_MAX_LOG_STRIDES, AT(mprq_log_stride_num)},
	{"mprq_log_stride_size", "the log2 of a size in bytes", QPMD_MIN_LOG_STRIDE_SIZE,
	 QPMD_MAX_LOG_STRIDE_SIZE, AT(mprq_log_stride_size)},
	{"mprq_max_memcpy_len", "a length in bytes", 0, UINT16_MAX, AT(mprq_max_memcpy_len)},
#undef AT
};

static int *value_of(const struct number *number, struct tuning *tuning)
{
	return RTE_PTR_ADD(tuning, number->offset);
}

static int parse_number(const char *port, const struct number *number, const char *text,
			struct tuning *tuning)
{
	char *end;
	const long value = strtol(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);

	if (!isdigit((unsigned char)text[0]) || *end != '\0' || value < number->least ||
	    value > number->most) {
		LOG(ERR, port, "%s cannot be \"%s\": give %s, from %d to %d", number->name, text,
		    number->meaning, number->least, number->most);
		return -EINVAL;
	}
	if (*value_of(number, tuning) != NOT_GIVEN) {
		LOG(ERR, port, "txq_inline is the former name of txq_inline_max: keep one");
		return -EINVAL;
	}
	*value_of(number, tuning) = (int)value;
	return 0;
}

static int check_tuning(const char *port, const struct tuning *tuning)
{
	if (tuning->tx_inline == NOT_GIVEN ||
	    (tuning->txqs_min_inline == NOT_GIVEN && tuning->txq_inline_mpw == NOT_GIVEN &&
	     tuning->txq_inline_max == NOT_GIVEN))
		return 0;
	LOG(ERR, port,
	    "tx_inline replaces txqs_min_inline, txq_inline_mpw and txq_inline_max: give either "
	    "it or those");
	return -EINVAL;
}

static int parse_other(const char *port, const char *key, const char *value)
{
	for (size_t i = 0; i < RTE_DIM(needless); i++)
		if (strcmp(key, needless[i]) == 0) {
			LOG(NOTICE, port, "%s tunes net_mlx5 and has no effect here: leave it out",
			    key);
			return 0;
		}
	for (const struct foreign *arg = foreign; arg < foreign + RTE_DIM(foreign); arg++)
		if (strcmp(key, arg->name) == 0) {
			if (arg->usual != NULL && strcmp(value, arg->usual) == 0)
				return 0;
			LOG(ERR, port, "%s=%s: %s", key, value, arg->advice);
			return -ENOTSUP;
		}
	LOG(ERR, port,
	    "unknown argument \"%s\": use dev, devx, rxq_cqe_comp_en, txq_mpw_en, trace, "
	    "scatter, tx_inline, claim, ipoib_mode, ipoib_native or pkey, or net_mlx5's arguments "
	    "for inlining, MPRQ and LRO",
	    key);
	return -EINVAL;
}

static bool is_own_class(const char *value)
{
	static const char *const spellings[] = {"qpmd", DRIVER_NAME, "eth:qpmd", "qpmd:eth"};

	for (size_t i = 0; i < RTE_DIM(spellings); i++)
		if (strcasecmp(value, spellings[i]) == 0)
			return true;
	return false;
}

static int parse_one(const char *port, const char *key, const char *value, struct devargs *args)
{
	bool tracing;
	int err;

	if (strcmp(key, "dev") == 0) {
		rte_strlcpy(args->device, value, sizeof(args->device));
		return 0;
	}
	/* These have chosen the driver. EAL's generic syntax puts `driver` among the arguments. */
	if (strcmp(key, "driver") == 0 || (strcasecmp(key, "class") == 0 && is_own_class(value)))
		return 0;
	if (strcmp(key, "claim") == 0)
		return claims_parse(port, value, &args->claims);
	if (strcmp(key, "ipoib_mode") == 0)
		return parse_mode(port, value, &args->options.ipoib_mode);
	if (strcmp(key, "ipoib_native") == 0)
		return parse_switch(port, key, value, '1', &args->options.ipoib_native);
	if (strcmp(key, "pkey") == 0)
		return parse_pkey(port, value, &args->options.pkey);
	if (strcmp(key, "scatter") == 0)
		return parse_switch(port, key, value, '1', &args->scatter);
	for (const struct number *number = numbers; number < numbers + RTE_DIM(numbers); number++)
		if (strcmp(key, number->name) == 0)
			return parse_number(port, number, value, &args->tuning);
	if (strcmp(key, "devx") == 0)
		return parse_switch(port, key, value, '0', &args->options.no_devx);
	if (strcmp(key, "txq_mpw_en") == 0)
		return parse_switch(port, key, value, '0', &args->options.no_multi_packet);
	/* net_mlx5's values 2 to 4 pick other formats of the same thing. */
	if (strcmp(key, "rxq_cqe_comp_en") == 0)
		return parse_switch(port, key,
				    strlen(value) == 1 && strchr("234", value[0]) != NULL ? "1"
											  : value,
				    '0', &args->options.no_compression);
	if (strcmp(key, "trace") != 0)
		return parse_other(port, key, value);
	err = parse_switch(port, key, value, '1', &tracing);
	args->options.trace = tracing ? trace : NULL;
	return err;
}

static struct rte_kvargs *split(const char *port, const char *text)
{
	struct rte_kvargs *list = rte_kvargs_parse(text != NULL ? text : "", NULL);

	if (list == NULL)
		LOG(ERR, port,
		    "cannot read \"%s\": give at most %d of KEY=VALUE, with commas between", text,
		    RTE_KVARGS_MAX);
	return list;
}

/* Skips the keys that are in `overrides`, unless that is NULL. */
static int parse_list(const char *port, const struct rte_kvargs *list,
		      const struct rte_kvargs *overrides, struct devargs *args)
{
	int err = 0;

	for (const struct rte_kvargs_pair *pair = list->pairs;
	     pair < list->pairs + list->count && err == 0; pair++) {
		if (overrides != NULL && rte_kvargs_count(overrides, pair->key) != 0)
			continue;
		if (rte_kvargs_count(list, pair->key) == 1 || strcmp(pair->key, "claim") == 0) {
			err = parse_one(port, pair->key, pair->value != NULL ? pair->value : "",
					args);
		} else {
			LOG(ERR, port, "%s is given more than once: keep one", pair->key);
			err = -EINVAL;
		}
	}
	return err;
}

int devargs_parse(const char *port, const char *text, const char *overrides, struct devargs *args)
{
	struct rte_kvargs *first = split(port, text);
	struct rte_kvargs *second = first != NULL ? split(port, overrides) : NULL;
	int err;

	*args = (struct devargs){.text = text != NULL ? text : ""};
	for (size_t i = 0; i < RTE_DIM(numbers); i++)
		*value_of(&numbers[i], &args->tuning) = NOT_GIVEN;
	err = second != NULL ? parse_list(port, first, second, args) : -EINVAL;
	if (err == 0)
		err = parse_list(port, second, NULL, args);
	rte_kvargs_free(first);
	rte_kvargs_free(second);
	return err != 0 ? err : check_tuning(port, &args->tuning);
}

RTE_PMD_REGISTER_PARAM_STRING(
	net_qpmd,
	"class=<qpmd> dev=<name> devx=<0|1> rxq_cqe_comp_en=<0|1> txq_mpw_en=<0|1> trace=<0|1> "
	"scatter=<0|1> lro_timeout_usec=<microseconds> "
	"tx_inline=<bytes> txqs_min_inline=<queues> txq_inline_mpw=<bytes> txq_inline_max=<bytes> "
	"txq_inline_min=<bytes> rxq_pkt_pad_en=<0|1> mprq_en=<0|1> rxqs_min_mprq=<queues> "
	"mprq_log_stride_num=<log2> mprq_log_stride_size=<log2> mprq_max_memcpy_len=<bytes> "
	"claim=<address|udp:port|tcp:port|all> ipoib_mode=<mode> ipoib_native=<0|1> pkey=<hex>");
