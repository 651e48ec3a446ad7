#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# Checks that a guest can run, and prints a folder with links to QEMU, Debian's kernel and its
# modules, and an initramfs. An installed kernel is used if there is one; otherwise the package is
# unpacked in the user's cache. Nothing is installed, and the host's boot set-up is not touched.
set -eu
PATH=$PATH:/usr/sbin:/sbin
init=$(dirname "$0")/guest-init.sh
cache=${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/qpmd-sim

fail() {
	echo "qpmd-sim: $*" >&2
	exit 1
}

need() {
	command -v "$1" >/dev/null || fail "a guest needs $1; install the package $2"
}

check_tools() {
	[ "$(uname -m)" = x86_64 ] || fail "a guest needs an x86-64 host; use --attach verbs"
	need "${QPMD_QEMU:=qemu-system-x86_64}" qemu-system-x86
	qemu=$(command -v "$QPMD_QEMU")
	version=$("$qemu" --version | sed -n 's/^QEMU emulator version \([0-9.]*\).*/\1/p')
	case $version in
	7.2.*) ;;
	*) fail "QEMU ${version:-of unknown version} cannot be used (10.0 crashes on the proxy device" \
		"under TCG); set QPMD_QEMU to Debian 12's QEMU 7.2, or use --attach verbs" ;;
	esac
	need busybox busybox-static
	need cpio cpio
	need xz xz-utils
	need depmod kmod
	need rdma iproute2
	busybox=$(command -v busybox)
	! ldd "$busybox" >/dev/null 2>&1 || fail "a guest needs a static busybox; install busybox-static"
}

# Sets root and release to the newest usable Linux 6.1 under the given root, if there is one.
find_kernel() {
	root=$1
	for image in $(cd "$root/boot" 2>/dev/null && printf '%s\n' vmlinuz-6.1.*[0-9]-amd64 | sort -rV); do
		release=${image#vmlinuz-}
		if [ -r "$root/boot/$image" ] && [ -d "$root/lib/modules/$release/kernel" ]; then
			return 0
		fi
	done
	return 1
}

unpack_kernel() {
	package=$(apt-cache depends linux-image-amd64 2>/dev/null |
		sed -n 's/^ *Depends: \(linux-image-6\.1\..*\)/\1/p' | head -n 1)
	[ -n "$package" ] || fail "apt knows no Linux 6.1 for a guest; run apt-get update on Debian 12"
	echo "qpmd-sim: unpacking $package in $cache, once" >&2
	rm -rf "$cache/partial" "$cache/package"
	mkdir "$cache/partial"
	(cd "$cache/partial" && apt-get download -qq "$package" >/dev/null 2>&1) ||
		fail "cannot download $package; check the network, and run apt-get update"
	dpkg-deb -x "$cache/partial"/*.deb "$cache/partial/root" ||
		fail "cannot unpack $package; set XDG_CACHE_HOME to a folder with 500 MB free"
	mv "$cache/partial/root" "$cache/package"
	rm -r "$cache/partial"
}

# An unpacked package has no module index, so one is built beside a link to its modules.
index_modules() {
	modules=$1/lib/modules/$release
	mkdir -p "$modules"
	cp "$root/lib/modules/$release"/modules.builtin* "$root/lib/modules/$release/modules.order" "$modules"
	ln -s "$root/lib/modules/$release/kernel" "$modules"
	depmod -b "$1" "$release"
}

# Under emulation the kernel would take seconds to do this itself. The offsets are those of
# setup_sects and payload_offset in the x86 boot protocol.
decompress_kernel() {
	sectors=$(od -An -t u1 -j $((0x1f1)) -N 1 "$1")
	offset=$(od -An -t u4 -j $((0x248)) -N 4 "$1")
	tail -c +$(((sectors + 1) * 512 + offset + 1)) "$1" | xz -dc --single-stream
}

make_initramfs() {
	tree=$1/tree
	mkdir -p "$tree/bin" "$tree/modules" "$tree/layers"
	cp "$busybox" "$tree/bin/busybox"
	install -m 755 "$init" "$tree/init"
	modprobe -d "$1" -S "$release" -C /dev/null -a --show-depends \
		virtio_pci virtio_console 9pnet_virtio 9p overlay |
		sed -n 's/^insmod \(.*\.ko\) *$/\1/p' | awk '!seen[$0]++' | nl -w 2 -n rz |
		while read -r order module; do
			cp "$module" "$tree/modules/$order.ko"
		done
	(cd "$tree" && find . | cpio -o -H newc -R 0:0 --quiet) >"$1/initrd"
	rm -r "$tree"
}

check_tools
mkdir -p "$cache" 2>/dev/null || true
[ -w "$cache" ] || fail "cannot write in $cache; set XDG_CACHE_HOME to a folder with 500 MB free"
cache=$(realpath "$cache")
exec 9>"$cache/lock"
flock 9
if ! find_kernel "" && ! find_kernel "$cache/package"; then
	unpack_kernel
	find_kernel "$cache/package" || fail "$package holds no kernel; remove $cache and try again"
fi
guest=$cache/$release-$(echo "$root $qemu" | cat - "$0" "$init" | cksum | cut -d ' ' -f 1)
if [ ! -d "$guest" ]; then
	rm -rf "$cache/partial"
	index_modules "$cache/partial"
	make_initramfs "$cache/partial"
	decompress_kernel "$root/boot/vmlinuz-$release" >"$cache/partial/vmlinux"
	ln -s "$(realpath "$qemu")" "$cache/partial/qemu"
	mv "$cache/partial" "$guest"
fi
echo "$guest"
