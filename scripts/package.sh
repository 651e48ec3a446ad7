#!/bin/sh
# Usage: package.sh
# Installs what is missing, and makes a source archive and Debian packages of the last commit, in
# packages/ under $QPMD_BUILD (by default, build/ in the checkout).
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
if [ $# -ne 0 ]; then
	sed -n '2,4s/^# //p' "$0"
	[ "$1" = --help ] && exit 0
	exit 2
fi
"$root/scripts/prerequisites.sh" build package

packages=${QPMD_BUILD:-$root/build}/packages
rm -rf "$packages"
mkdir -p "$packages/work"
cd "$packages/work"
meson setup -Dtests=disabled dist "$root" >setup.log || {
	cat setup.log
	exit 1
}
meson dist --no-tests -C dist
tar --extract --file dist/meson-dist/qpmd-*.tar.xz
(cd qpmd-*/ && dpkg-buildpackage --build=binary --no-sign)
mv dist/meson-dist/* ./*.deb ..
cd ..
rm -rf work
ls -d "$PWD"/*
