#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# Usage: guest-prepare.sh KERNEL
# Checks that a guest can run, and prints a folder with links to QEMU, a kernel and its modules, and
# an initramfs. KERNEL is one of Debian 12's series, or a folder in which kernel packages were
# unpacked. If a series is not installed, its package is unpacked in the user's cache. Nothing is
# installed, and the host's boot set-up is not touched.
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

# Sets image, modules and release to the newest usable kernel under the root $1 whose release
# matches the pattern $2, if there is one.
find_kernel() {
	for parent in "$1/lib/modules" "$1/usr/lib/modules"; do
		# shellcheck disable=SC2086 # it is a pattern
		for release in $(cd "$parent" 2>/dev/null && printf '%s\n' $2 | sort -rV); do
			modules=$parent/$release
			for image in "$1/boot/vmlinuz-$release" "$modules"/vmlinuz*; do
				if [ -r "$image" ] && [ -d "$modules/kernel" ]; then
					return 0
				fi
			done
		done
	done
	return 1
}

# Unpacks the package that the metapackage $2 leads to, of the series $1, as the folder $3.
unpack_kernel() {
	package=$(apt-cache depends "$2" 2>/dev/null |
		sed -n "s/^ *Depends: \(linux-image-$1\..*\)/\1/p" | head -n 1)
	[ -n "$package" ] || fail "apt knows no Linux $1 for a guest; run apt-get update on Debian 12"
	echo "qpmd-sim: unpacking $package in $cache, once" >&2
	rm -rf "$cache/partial" "$3"
	mkdir "$cache/partial"
	(cd "$cache/partial" && apt-get download -qq "$package" >/dev/null 2>&1) ||
		fail "cannot download $package; check the network, and run apt-get update"
	dpkg-deb -x "$cache/partial"/*.deb "$cache/partial/root" ||
		fail "cannot unpack $package; set XDG_CACHE_HOME to a folder with 500 MB free"
	mv "$cache/partial/root" "$3"
	rm -r "$cache/partial"
}

# Takes the arguments of unpack_kernel.
find_series() {
	pattern="$1.*[0-9]-amd64"
	if ! find_kernel "" "$pattern" && ! find_kernel "$3" "$pattern"; then
		unpack_kernel "$@"
		find_kernel "$3" "$pattern" || fail "$package holds no kernel; remove $cache and try again"
	fi
}

# An unpacked package has no module index, so one is built beside a link to its modules.
index_modules() {
	index=$1/lib/modules/$release
	mkdir -p "$index"
	cp "$modules"/modules.builtin* "$modules/modules.order" "$index"
	ln -s "$modules/kernel" "$index"
	depmod -b "$1" "$release"
}

# Prints $3 bytes of the file $1, from offset $2 on, and expands them if they are compressed.
extract() {
	case $(od -An -t x1 -j "$2" -N 2 "$1") in
	' fd 37') filter='xz -dc' ;;
	' 28 b5') need zstd zstd && filter='zstd -dcq' ;;
	' 7f 45') filter='cat' ;;
	*) fail "$1 is not compressed with xz or zstd; give --kernel another kernel" ;;
	esac
	tail -c +$(($2 + 1)) "$1" | head -c "$3" | $filter
}

# Under emulation the kernel would take seconds to do this itself. The offsets are those of
# setup_sects, payload_offset and payload_length in the x86 boot protocol. The payload ends with
# four bytes that give its expanded size.
decompress_kernel() {
	[ "$(od -An -t x1 -j $((0x202)) -N 4 "$1" 2>/dev/null)" = ' 48 64 72 53' ] ||
		fail "$1 is not an x86 kernel; give --kernel another kernel"
	sectors=$(od -An -t u1 -j $((0x1f1)) -N 1 "$1")
	offset=$(od -An -t u4 -j $((0x248)) -N 4 "$1")
	length=$(od -An -t u4 -j $((0x24c)) -N 4 "$1")
	extract "$1" $(((sectors + 1) * 512 + offset)) $((length - 4))
}

make_initramfs() {
	tree=$1/tree
	mkdir -p "$tree/bin" "$tree/modules" "$tree/layers"
	cp "$busybox" "$tree/bin/busybox"
	install -m 755 "$init" "$tree/init"
	modprobe -d "$1" -S "$release" -C /dev/null -a --show-depends \
		virtio_pci virtio_console 9pnet_virtio 9p overlay |
		sed -n 's/^insmod \(.*\.ko[.a-z]*\) *$/\1/p' | awk '!seen[$0]++' | nl -w 2 -n rz |
		while read -r order module; do
			extract "$module" 0 "$(wc -c <"$module")" >"$tree/modules/$order.ko"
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
case $1 in
6.1) find_series 6.1 linux-image-amd64 "$cache/package" ;;
6.12) find_series 6.12 linux-image-6.12-amd64 "$cache/package-6.12" ;;
*) find_kernel "$1" '[0-9]*' ||
	fail "$1 holds no kernel with its modules; unpack Debian's packages there with dpkg-deb -x" ;;
esac
guest=$cache/$release-$(stat -L -c "%n %s %Y" "$image" "$qemu" | cat - "$0" "$init" | cksum | cut -d ' ' -f 1)
if [ ! -d "$guest" ]; then
	rm -rf "$cache/partial"
	mkdir "$cache/partial"
	decompress_kernel "$image" >"$cache/partial/vmlinux"
	index_modules "$cache/partial"
	make_initramfs "$cache/partial"
	ln -s "$(realpath "$qemu")" "$cache/partial/qemu"
	mv "$cache/partial" "$guest"
fi
echo "$guest"
