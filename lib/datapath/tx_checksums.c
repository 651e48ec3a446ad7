/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet segment's checksum bits, for every combination of an mbuf's flags. */
#include "datapath/tx.h"

uint8_t tx_checksums[];

/* IPv6 has no header checksum, so it asks for one as Linux does, and can share a WQE with IPv4. */
static uint8_t checksums(uint64_t flags)
{
	if (!(flags & RTE_MBUF_F_TX_L4_MASK))
		return flags & RTE_MBUF_F_TX_IP_CKSUM ? WQE_CHECKSUM_L3 : 0;
	return flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_IPV6)
		       ? WQE_CHECKSUM_L3 | WQE_CHECKSUM_L4
		       : WQE_CHECKSUM_L4;
}

RTE_INIT(fill_tx_checksums)
{
	for (uint64_t i = 0; i < RTE_DIM(tx_checksums); i++)
		tx_checksums[i] = checksums(i << TX_CHECKSUM_SHIFT);
}
