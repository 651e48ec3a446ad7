/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux forgets proxy neighbours when their link falls. This puts back those that are claimed. */
#ifndef QPMD_IPOIB_KEEPER_H
#define QPMD_IPOIB_KEEPER_H

#include "settings.h"

/* Call it each second. */
void keeper_tick(const struct settings *settings);

#endif
