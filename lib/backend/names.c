/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ConnectX functions there are, and what each is called. */
#include <stdlib.h>

#include <rte_pci.h>
#include <rte_string_fns.h>

#include "backend/kernel/kernel.h"
#include "common/sysfs.h"

/* A function's folder: a format, and its arguments. `pci` may also hold a subfunction's name. */
#define FUNCTION "bus/%s/devices/%s"
#define OF(name) (is_subfunction(name) ? "auxiliary" : "pci"), (name)

#define SUBFUNCTION_PREFIX "mlx5_core.sf."

enum {
	VENDOR_MELLANOX = 0x15b3,
	CLASS_NETWORK = 0x02,
	FIRST_MLX5_DEVICE = 0x1011,
	GENERIC_VF = 0x101e, /* from ConnectX-6 Dx on; before, each card's ID plus one */
	BLUEFIELD_VF = 0xa2d3,
	IPOIB_ADDRESS_DIGITS = 40,
	GUID_DIGITS = 16
};

static bool is_subfunction(const char *name)
{
	return strncmp(name, SUBFUNCTION_PREFIX, strlen(SUBFUNCTION_PREFIX)) == 0;
}

static bool is_connectx(const char *pci)
{
	return sysfs_number(0, FUNCTION "/vendor", OF(pci)) == VENDOR_MELLANOX &&
	       sysfs_number(0, FUNCTION "/class", OF(pci)) >> 16 == CLASS_NETWORK &&
	       sysfs_number(0, FUNCTION "/device", OF(pci)) >= FIRST_MLX5_DEVICE;
}

/* By its device ID, since a virtual machine does not see the physical function. */
static bool is_virtual_function(const char *pci)
{
	const long long id = sysfs_number(0, FUNCTION "/device", OF(pci));

	return (id > FIRST_MLX5_DEVICE && id <= GENERIC_VF && id % 2 == 0) || id == BLUEFIELD_VF;
}

static void find_rdma_device(struct qpmd_identity *identity)
{
	char pci[sizeof(identity->pci)];
	glob_t devices;

	sysfs_list(&devices, "class/infiniband/*");
	for (size_t i = 0; i < devices.gl_pathc && identity->rdma[0] == '\0'; i++) {
		const char *name = basename(devices.gl_pathv[i]);

		sysfs_link(pci, sizeof(pci), "class/infiniband/%s/device", name);
		if (strcmp(pci, identity->pci) == 0)
			rte_strlcpy(identity->rdma, name, sizeof(identity->rdma));
	}
	globfree(&devices);
}

/* An IPoIB child links to its parent. Only one made through sysfs has a file "parent" too. */
static bool is_child(const char *pci, const char *netdev)
{
	return sysfs_number(0, FUNCTION "/net/%s/iflink", OF(pci), netdev) !=
	       sysfs_number(0, FUNCTION "/net/%s/ifindex", OF(pci), netdev);
}

/* In switchdev mode a function also has netdevs that stand for others, with ports like "pf0vf1". */
static void find_netdev(struct qpmd_identity *identity)
{
	char port[32];
	glob_t netdevs;

	sysfs_list(&netdevs, FUNCTION "/net/*", OF(identity->pci));
	for (size_t i = 0; i < netdevs.gl_pathc && identity->netdev[0] == '\0'; i++) {
		const char *name = basename(netdevs.gl_pathv[i]);

		sysfs_text(port, sizeof(port), FUNCTION "/net/%s/phys_port_name", OF(identity->pci),
			   name);
		if (strstr(port, "pf") == NULL && !is_child(identity->pci, name))
			rte_strlcpy(identity->netdev, name, sizeof(identity->netdev));
	}
	globfree(&netdevs);
}

static void identify(const char *pci, struct qpmd_identity *identity)
{
	/* A subfunction's folder lies in that of its PCI function. */
	*identity = (struct qpmd_identity){
		.numa_node = sysfs_number(-1, FUNCTION "/%snuma_node", OF(pci),
					  is_subfunction(pci) ? "../" : ""),
		.is_virtual = is_subfunction(pci) || is_virtual_function(pci)};
	rte_strlcpy(identity->pci, pci, sizeof(identity->pci));
	sysfs_link(identity->driver, sizeof(identity->driver), FUNCTION "/driver", OF(pci));
	find_rdma_device(identity);
	find_netdev(identity);
}

int nic_list(struct qpmd_identity **list, unsigned int *count)
{
	glob_t functions, subfunctions;

	sysfs_list(&functions, FUNCTION, OF("*"));
	sysfs_list(&subfunctions, FUNCTION, OF(SUBFUNCTION_PREFIX "*"));
	*count = 0;
	*list = calloc(functions.gl_pathc + subfunctions.gl_pathc + 1, sizeof(**list));
	for (size_t i = 0; i < functions.gl_pathc && *list != NULL; i++)
		if (is_connectx(basename(functions.gl_pathv[i])))
			identify(basename(functions.gl_pathv[i]), &(*list)[(*count)++]);
	for (size_t i = 0; i < subfunctions.gl_pathc && *list != NULL; i++)
		identify(basename(subfunctions.gl_pathv[i]), &(*list)[(*count)++]);
	globfree(&functions);
	globfree(&subfunctions);
	return *list != NULL ? 0 : error_from_system(ENOMEM, "list the devices");
}

bool netdev_is_bond(const char *netdev)
{
	return sysfs_number(-1, "class/net/%s/bonding/miimon", netdev) >= 0;
}

static void drop_colons(char *text)
{
	for (char *colon; (colon = strchr(text, ':')) != NULL;)
		memmove(colon, colon + 1, strlen(colon));
}

/* sysfs ties an IPoIB child to no function, but its link address ends with the port's GUID. */
static bool is_ipoib_of(const struct qpmd_identity *identity, const char *netdev)
{
	char address[64], gid[64];

	sysfs_text(address, sizeof(address), "class/net/%s/address", netdev);
	sysfs_text(gid, sizeof(gid), "class/infiniband/%s/ports/1/gids/0", identity->rdma);
	drop_colons(address);
	drop_colons(gid);
	return strlen(address) == IPOIB_ADDRESS_DIGITS && strlen(gid) == 2 * GUID_DIGITS &&
	       strcmp(address + IPOIB_ADDRESS_DIGITS - GUID_DIGITS, gid + GUID_DIGITS) == 0;
}

/* An ioctl would cut the address short. */
bool netdev_read_address(const char *netdev, const char *file, struct ipoib_address *address)
{
	char text[3 * sizeof(*address) + 1];

	*address = (struct ipoib_address){0};
	sysfs_text(text, sizeof(text), "class/net/%s/%s", netdev, file);
	if (strlen(text) != 3 * sizeof(*address) - 1)
		return false;
	for (size_t i = 0; i < sizeof(*address); i++)
		((uint8_t *)address)[i] = strtoul(&text[3 * i], NULL, 16);
	return true;
}

static bool has_qpn(const struct qpmd_identity *identity, const char *netdev, uint32_t qpn)
{
	struct ipoib_address address;

	return netdev_read_address(netdev, "address", &address) &&
	       ipoib_address_qpn(&address) == qpn && is_ipoib_of(identity, netdev);
}

int netdev_choose_by_qpn(struct qpmd_identity *identity, uint32_t qpn)
{
	bool found = has_qpn(identity, identity->netdev, qpn);
	glob_t netdevs;

	sysfs_list(&netdevs, "class/net/*");
	for (size_t i = 0; i < netdevs.gl_pathc && !found; i++) {
		const char *name = basename(netdevs.gl_pathv[i]);

		found = has_qpn(identity, name, qpn);
		if (found)
			rte_strlcpy(identity->netdev, name, sizeof(identity->netdev));
	}
	globfree(&netdevs);
	return found ? 0
		     : FAIL(ENODEV,
			    "no IPoIB interface of %s in this network namespace has QP number %#x: "
			    "give bytes 2 to 4 of the link address that `ip link` shows",
			    identity->pci, qpn);
}

/* Makes `name` the netdev if it is another of the function's. */
static bool answers_to(struct qpmd_identity *identity, const char *name)
{
	struct rte_pci_addr wanted, own;

	if (rte_pci_addr_parse(name, &wanted) == 0 && rte_pci_addr_parse(identity->pci, &own) == 0)
		return rte_pci_addr_cmp(&wanted, &own) == 0;
	if (name[0] == '\0' || strcmp(name, identity->pci) == 0 ||
	    strcmp(name, identity->rdma) == 0 || strcmp(name, identity->netdev) == 0)
		return name[0] != '\0';
	/* An IPoIB interface may have children, one for each further partition. */
	if (strlen(name) >= sizeof(identity->netdev) || strchr(name, '/') != NULL ||
	    !is_ipoib_of(identity, name))
		return false;
	rte_strlcpy(identity->netdev, name, sizeof(identity->netdev));
	return true;
}

int nic_find(const char *name, struct qpmd_identity *identity)
{
	struct qpmd_identity *list;
	unsigned int count, i = 0;
	int err = nic_list(&list, &count);

	if (err != 0)
		return err;
	while (i < count && !answers_to(&list[i], name))
		i++;
	if (i < count)
		*identity = list[i];
	else if (count == 0)
		err = FAIL(ENODEV,
			   "no device \"%.64s\": this host has no ConnectX; to use a modelled "
			   "one, run the command under `qpmd-sim --`",
			   name);
	else if (netdev_is_bond(name))
		err = FAIL(
			ENODEV,
			"%.64s is a bond, which qpmd can open only on InfiniBand: name one of its "
			"members, or a virtual function",
			name);
	else
		err = FAIL(ENODEV,
			   "no ConnectX is called \"%.64s\": give a PCI address, RDMA device "
			   "or netdev that qpmd-info lists, such as %s",
			   name, list[0].pci);
	free(list);
	return err;
}
