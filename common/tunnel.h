/* SPDX-License-Identifier: BSD-3-Clause */
/* The numbers of the tunnel protocols. */
#ifndef QPMD_COMMON_TUNNEL_H
#define QPMD_COMMON_TUNNEL_H

enum {
	UDP_PORT_VXLAN = 4789,
	UDP_PORT_VXLAN_GPE = 4790,
	UDP_PORT_GENEVE = 6081,
	UDP_PORT_GTPU = 2152,
};

/* In the first 16 bits of each header. */
enum {
	GRE_HAS_CHECKSUM = 0x8000,
	GRE_HAS_KEY = 0x2000,
	GRE_HAS_SEQUENCE = 0x1000,
	GENEVE_OPTION_LENGTH = 0x3f00,
	GENEVE_OAM = 0x0080,
	VXLAN_GPE_FLAGS = 0xff00,
	GTP_OPTION_FLAGS = 0x0700,
	GTP_MESSAGE_TYPE = 0x00ff,
};

#endif
