#!/bin/sh
# Usage: setup.sh "SECTION..." [MESON-OPTION...]
# Installs what is missing from those sections of packages.txt, then builds in $QPMD_BUILD
# (by default, build/ in the checkout).
set -euf

root=$(cd "$(dirname "$0")/.." && pwd)
build=${QPMD_BUILD:-$root/build}
sections=$1
shift

wants() {
	case " $sections " in *" $1 "*) ;; *) false ;; esac
}

packages_of() {
	sed -n "/^\[$1\]/,/^\$/{/^[a-z]/p}" "$root/scripts/packages.txt"
}

missing=
for package in $(for section in $sections; do [ "$section" = unpack ] || packages_of "$section"; done); do
	dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
		grep -qx installed || missing="$missing $package"
done

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if [ -n "$missing" ]; then
	echo "Installing:$missing"
	as_root apt-get update -qq
	# This name changes with each kernel, and the package with a fixed name may install a kernel.
	headers=$(apt-cache depends --recurse --important "linux-headers-$(dpkg --print-architecture)" |
		grep -x -m 1 'linux-headers-.*-common')
	missing=$(echo "$missing" | sed "s/linux-headers-\*-common/$headers/")
	# shellcheck disable=SC2086 # one word for each package
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
		$missing </dev/null >/dev/null
elif [ -z "$(apt-get indextargets 'Origin: Debian')" ] && [ ! -f "$build/build.ninja" ]; then
	as_root apt-get update -qq # what is fetched below needs the archive's lists
fi

if [ -f "$build/build.ninja" ]; then
	meson setup --reconfigure "$@" "$build" "$root" >"$build/setup.log" || {
		cat "$build/setup.log"
		exit 1
	}
else
	meson setup "$@" "$build" "$root"
fi
ninja -C "$build"

if wants unpack && [ ! -d "$build/unpacked" ]; then
	mkdir -p "$build/unpacking"
	(
		cd "$build/unpacking"
		packages_of unpack | xargs apt-get -qq -o "APT::Sandbox::User=$(id -un)" download
		find . -maxdepth 1 -name '*.deb' -exec dpkg-deb --extract {} . ';'
	)
	mv "$build/unpacking" "$build/unpacked"
fi

# Status 69 says that no guest can run here, which only the tests that need one will mind.
if wants vm; then
	"$build/app/sim/qpmd-sim" prepare || [ $? -eq 69 ]
fi
