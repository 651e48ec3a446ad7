#!/bin/busybox sh
# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=dash disable=SC2154
# The guest's first process. It makes the host's files the root, brings the NICs up and starts the
# agent. $qpmd_settings, from the kernel's command line, sets agent, kernel, temporary, share,
# attach and netdevs. If anything fails the script ends, and with it the guest.
set -eu
/bin/busybox --install -s /bin
export PATH=/bin
trap 'poweroff -f' EXIT
eval "$(echo "$qpmd_settings" | base64 -d)"

mount_9p() {
	mkdir "/$1"
	mount -t 9p -o "ro,trans=virtio,version=9p2000.L,msize=512000,cache=$2" "$1" "/$1"
}

# The guest's writes stay in the guest, and the host's later writes are seen.
make_writable() {
	[ -d "/fresh$1" ] || return 0
	layer=$(mktemp -d /layers/XXXXXX)
	mkdir "$layer/work"
	mkdir -m 1777 "$layer/upper"
	ln -s "/fresh$1" "$layer/lower"
	mount -t overlay -o "lowerdir=$layer/lower,upperdir=$layer/upper,workdir=$layer/work" \
		overlay "/cached$1"
}

on_host() {
	chroot /cached /usr/bin/env PATH=/usr/sbin:/usr/bin \
		MODPROBE_OPTIONS='-d /run/qpmd-sim/kernel' "$@"
}

mount_files() {
	for module in /modules/*; do
		insmod "$module"
	done
	mount_9p cached loose
	mount_9p fresh none
	mount -t tmpfs tmpfs /layers
	make_writable /tmp
	make_writable /var/tmp
	case $temporary in
	/tmp | /tmp/* | /var/tmp | /var/tmp/*) ;;
	*) make_writable "$temporary" ;;
	esac
	[ -z "$share" ] || mount -t 9p -o trans=virtio,version=9p2000.L share "/cached$share"
	mount -t proc proc /cached/proc
	mount -t sysfs sysfs /cached/sys
	mount -t tmpfs -o mode=755 tmpfs /cached/run
	mount -t devtmpfs devtmpfs /cached/dev
	cd /cached
	mkdir dev/shm dev/pts dev/hugepages run/qpmd-sim
	mount -t tmpfs tmpfs dev/shm
	mount -t devpts devpts dev/pts
	mount -t hugetlbfs hugetlbfs dev/hugepages
	ln -s /proc/self/fd dev/fd
	ln -s fd/0 dev/stdin
	ln -s fd/1 dev/stdout
	ln -s fd/2 dev/stderr
	echo 512 >proc/sys/vm/nr_hugepages
}

# The kernel's own requests for modules have to look in the same place as the command's.
offer_modules() {
	ln -s "$kernel" run/qpmd-sim/kernel
	printf '#!/bin/sh\nexec /sbin/modprobe -d /run/qpmd-sim/kernel "$@"\n' >run/qpmd-sim/modprobe
	chmod +x run/qpmd-sim/modprobe
}

start_nics() {
	if [ "$attach" = vfio ]; then
		echo vfio-pci >sys/bus/pci/devices/0000:00:10.0/driver_override
		# Interrupts are not remapped: the model writes them to the APIC.
		on_host modprobe vfio_iommu_type1 allow_unsafe_interrupts=1
		on_host modprobe vfio-pci
	fi
	ip link set lo up
	[ -n "$netdevs" ] || return 0
	on_host modprobe mlx5_ib
	case $netdevs in *ib*) on_host modprobe -a ib_ipoib ib_umad rdma_ucm ;; esac
	# A NIC's names end in its own number, whatever the others are. The list starts with the last
	# NIC, so that each new name is free.
	for netdev in $netdevs; do
		port=${netdev##*[a-z]}
		device=sys/bus/pci/devices/0000:00:1$port.0
		[ -d "$device/net/$netdev" ] || ip link set "$(ls "$device/net")" name "$netdev"
		[ -d "$device/infiniband/mlx5_$port" ] ||
			on_host rdma dev set "$(ls "$device/infiniband")" name "mlx5_$port"
		ip link set "$netdev" up
	done
	# IPoIB has a carrier once it has joined its broadcast group.
	for netdev in $netdevs; do
		until [ "$(cat "sys/class/net/$netdev/carrier")" = 1 ]; do
			sleep 0.02
		done
	done
}

mount_files
offer_modules
start_nics
echo /run/qpmd-sim/modprobe >proc/sys/kernel/modprobe
channel=$(echo dev/vport*p1)
# Moved over the old root, so that the command is not in a chroot and may make namespaces.
mount --move . /
# A shell stays as the first process, to reap orphans.
# shellcheck disable=SC2016
QPMD_SIM_CHANNEL=/$channel exec chroot . /bin/sh -c '"$0" agent; exit' "$agent"
