/* SPDX-License-Identifier: BSD-3-Clause */
/* What the launcher's sysfs tree and the shim must agree on. */
#pragma once

enum {
	UVERBS_MAJOR = 231,
	UVERBS_FIRST_MINOR = 192
};
