/* SPDX-License-Identifier: BSD-3-Clause */
/* Removes EAL's runtime folder when the process ends, even by SIGKILL. */
#ifndef QPMD_IPOIB_JANITOR_H
#define QPMD_IPOIB_JANITOR_H

/* Forks, so call it before EAL starts. */
void janitor_start(void);
void janitor_assign(const char *folder);

#endif
