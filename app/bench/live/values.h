/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the values of options. A function that is given a bad one ends the program. */
#ifndef QPMD_LIVE_VALUES_H
#define QPMD_LIVE_VALUES_H

#include <argp.h>

#include "plan.h"

/* An option's value, or one item of its list. Blanks around it are ignored. */
struct value {
	const struct argp_state *state;
	const char *option, *text;
};

double value_seconds(struct value value, double least, double most);
/* A number may end in k, M or G. */
uint64_t value_whole(struct value value, double least, double most);
/* Reads a percentage, with or without its sign, and returns it as a share of 1. */
double value_share(struct value value, double least_percent, double most_percent);
struct rate value_rate(struct value value);
/* A number or SIZE_IMIX. */
unsigned int value_size(struct value value);

/* ADDRESS, FIRST-LAST or PREFIX/LENGTH. */
struct ip_range value_ip_range(struct value value);
/* PORT or FIRST-LAST. */
struct port_range value_port_range(struct value value);
/* Sets one of the two, and clears the other. */
void value_next_hop(struct value value, struct rte_ether_addr *mac, struct ip_address *ip);

#endif
