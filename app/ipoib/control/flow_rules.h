/* SPDX-License-Identifier: BSD-3-Clause */
/* The rte_flow rules on the IPoIB port that implement the claims. */
#ifndef QPMD_IPOIB_FLOW_RULES_H
#define QPMD_IPOIB_FLOW_RULES_H

#include "claim.h"
#include "ipoib/forward/port_config.h"

/* After a failure the claim may have some of its rules. A dry run only validates them. */
bool flow_rules_install(const struct port_config *config, struct sidecar_claim *claim);
void flow_rules_remove(const struct port_config *config, struct sidecar_claim *claim);

/* Reads the claim's flow counters. Returns false if the NIC has none. */
bool flow_rules_count(const struct port_config *config, const struct sidecar_claim *claim,
		      uint64_t *packets, uint64_t *bytes);

#endif
