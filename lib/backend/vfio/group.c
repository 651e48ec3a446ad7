/* SPDX-License-Identifier: BSD-3-Clause */
/* libmlx5 gives a bare errno for a VFIO group that cannot be used; this finds the reason first. */
#include <fcntl.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>

#include "backend/vfio/vfio.h"
#include "common/sysfs.h"

static int not_viable(const char *pci, const char *group)
{
	const char *culprit = "DEVICE";
	char driver[32];
	glob_t members;
	int err;

	sysfs_list(&members, "kernel/iommu_groups/%s/devices/*", group);
	for (size_t i = 0; i < members.gl_pathc; i++) {
		const char *member = basename(members.gl_pathv[i]);

		sysfs_link(driver, sizeof(driver), "bus/pci/devices/%s/driver", member);
		if (driver[0] != '\0' && strcmp(driver, "vfio-pci") != 0 &&
		    strcmp(driver, "pcieport") != 0)
			culprit = member;
	}
	err = FAIL(EBUSY,
		   "%s shares IOMMU group %s with a device that the kernel drives: run "
		   "`dpdk-devbind.py -b vfio-pci %s`",
		   pci, group, culprit);
	globfree(&members);
	return err;
}

int vfio_check_group(const char *pci)
{
	struct vfio_group_status status = {.argsz = sizeof(status)};
	char group[16], kind[32], path[32];
	int fd, failed;

	sysfs_link(group, sizeof(group), "bus/pci/devices/%s/iommu_group", pci);
	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	sysfs_text(kind, sizeof(kind), "kernel/iommu_groups/%s/name", group);
	if (group[0] == '\0' || strcmp(kind, "vfio-noiommu") == 0)
		return FAIL(ENODEV,
			    "%s is behind no IOMMU: boot with `intel_iommu=on` or `amd_iommu=on`, "
			    "or run `dpdk-devbind.py -b mlx5_core %s`",
			    pci, pci);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == EBUSY)
		return FAIL(EBUSY, "%s is in use: end the process that `fuser %s` shows", pci,
			    path);
	if (fd < 0)
		return FAIL(errno, "cannot open %s: %s; run `chown $USER %s` as root", path,
			    strerror(errno), path);
	failed = ioctl(fd, VFIO_GROUP_GET_STATUS, &status);
	close(fd);
	return failed == 0 && status.flags & VFIO_GROUP_FLAGS_VIABLE ? 0 : not_viable(pci, group);
}
