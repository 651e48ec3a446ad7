/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages of rte_flow errors. */
#include "flow/parse.h"

int flow_refuse(struct rte_flow_error *error, int code, enum rte_flow_error_type type,
		const void *cause, const char *format, ...)
{
	static __thread char message[320];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	rte_flow_error_set(error, code, type, cause, message);
	return -code;
}

int flow_pass_on(struct rte_flow_error *error, int err)
{
	return err != 0 ? flow_refuse(error, -err, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, "%s",
				      qpmd_last_error())
			: 0;
}

int flow_no_memory(struct rte_flow_error *error)
{
	return flow_refuse(error, ENOMEM, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL,
			   "no memory for a rule or an action");
}

const char *flow_name(enum rte_flow_conv_op what, int type)
{
	const char *name = NULL;

	rte_flow_conv(what, &name, sizeof(name), (void *)(uintptr_t)type, NULL);
	return name != NULL ? name : "of an unknown type";
}
