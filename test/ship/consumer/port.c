/* SPDX-License-Identifier: BSD-3-Clause */
/* A user's program, in both C and C++: it prints the RDMA device behind port 0. */
#include <rte_ethdev.h>
#include <rte_pmd_qpmd.h>

/* libqpmd has a function of this name inside, which must not clash. */
int nic_open(int argc, char **argv);

int nic_open(int argc, char **argv)
{
	return rte_eal_init(argc, argv);
}

int main(int argc, char **argv)
{
	if (nic_open(argc, argv) < 0 || rte_pmd_qpmd_device(0) == NULL)
		return 1;
	printf("port 0 is %s\n", qpmd_query_device(rte_pmd_qpmd_device(0))->identity.rdma);
	return rte_eth_dev_close(0) != 0 || rte_eal_cleanup() != 0;
}
