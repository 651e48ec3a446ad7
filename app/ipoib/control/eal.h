/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts EAL with the user's options, and with working defaults for the rest. */
#ifndef QPMD_IPOIB_EAL_H
#define QPMD_IPOIB_EAL_H

#include "settings.h"

bool eal_start(const struct settings *settings, size_t bytes);

#endif
