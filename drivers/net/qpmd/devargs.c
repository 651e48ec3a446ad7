/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's arguments: qpmd's own, and an answer to each of net_mlx5's. */
#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "port.h"

static const char *const needless[] = {
	"allow_duplicate_pattern",
	"decap_en",
	"dv_flow_en",
	"fdb_def_rule_en",
	"hp_buf_log_sz",
	"l3_vxlan_en",
	"lacp_by_user",
	"lro_timeout_usec",
	"max_dump_files_num",
	"mprq_en",
	"mprq_log_stride_num",
	"mprq_log_stride_size",
	"mprq_max_memcpy_len",
	"mr_ext_memseg_en",
	"mr_mempool_reg_en",
	"reclaim_mem_mode",
	"repr_matching_en",
	"rxq_pkt_pad_en",
	"rxqs_min_mprq",
	"service_core",
	"sq_db_nc",
	"svc_cycle_time",
	"sys_mem_en",
	"tx_db_nc",
	"tx_skew",
	"txq_inline",
	"txq_inline_max",
	"txq_inline_min",
	"txq_inline_mpw",
	"txq_max_inline_len",
	"txq_mpw_hdr_dseg_en",
	"txqs_max_vec",
	"txqs_min_inline",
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
	LOG(NOTICE, "net_qpmd", "%s", line);
}

static int parse_switch(const char *port, const char *key, const char *value, bool *off)
{
	*off = strcmp(value, "0") == 0;
	if (*off || strcmp(value, "1") == 0)
		return 0;
	LOG(ERR, port, "%s cannot be \"%s\": give %s=0 or %s=1", key, value, key, key);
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
	    "unknown argument \"%s\": use dev, devx, rxq_cqe_comp_en, txq_mpw_en or trace", key);
	return -EINVAL;
}

static int parse_one(const char *port, const char *key, const char *value, struct devargs *args)
{
	bool quiet;
	int err;

	if (strcmp(key, "dev") == 0) {
		rte_strlcpy(args->device, value, sizeof(args->device));
		return 0;
	}
	if (strcmp(key, "devx") == 0)
		return parse_switch(port, key, value, &args->options.no_devx);
	if (strcmp(key, "txq_mpw_en") == 0)
		return parse_switch(port, key, value, &args->options.no_multi_packet);
	/* net_mlx5's values 2 to 4 pick other formats of the same thing. */
	if (strcmp(key, "rxq_cqe_comp_en") == 0)
		return parse_switch(port, key,
				    strlen(value) == 1 && strchr("234", value[0]) != NULL ? "1"
											  : value,
				    &args->options.no_compression);
	if (strcmp(key, "trace") != 0)
		return parse_other(port, key, value);
	err = parse_switch(port, key, value, &quiet);
	args->options.trace = quiet ? NULL : trace;
	return err;
}

int devargs_parse(const char *port, const char *text, struct devargs *args)
{
	struct rte_kvargs *list = rte_kvargs_parse(text != NULL ? text : "", NULL);
	int err = 0;

	*args = (struct devargs){0};
	if (list == NULL) {
		LOG(ERR, port,
		    "cannot read \"%s\": give at most %d of KEY=VALUE, with commas between", text,
		    RTE_KVARGS_MAX);
		return -EINVAL;
	}
	for (const struct rte_kvargs_pair *pair = list->pairs;
	     pair < list->pairs + list->count && err == 0; pair++) {
		if (rte_kvargs_count(list, pair->key) == 1) {
			err = parse_one(port, pair->key, pair->value != NULL ? pair->value : "",
					args);
		} else {
			LOG(ERR, port, "%s is given more than once: keep one", pair->key);
			err = -EINVAL;
		}
	}
	rte_kvargs_free(list);
	if (err == 0 && args->device[0] == '\0') {
		LOG(ERR, port,
		    "no device is named: add dev=NAME, with a name that qpmd-info lists");
		err = -EINVAL;
	}
	return err;
}
