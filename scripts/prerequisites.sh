#!/bin/sh
# Usage: prerequisites.sh [--list] SECTION...
# Installs what is missing from those sections of packages.txt, as root or through sudo.
set -euf

packages_of() {
	for section; do
		sed -n "/^\[$section\]/,/^\$/{/^[a-z]/p}" "$(dirname "$0")/packages.txt"
	done
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

if [ "$1" = --list ]; then
	shift
	packages_of "$@"
	exit 0
fi

missing=
for package in $(packages_of "$@"); do
	dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
		grep -qx installed || missing="$missing $package"
done

# The build fetches DPDK's driver headers, so it needs the archive's lists in any case.
if [ -n "$missing" ] || [ -z "$(apt-get indextargets 'Origin: Debian')" ]; then
	as_root apt-get update -qq
fi
[ -n "$missing" ] || exit 0

# This name changes with each kernel, and the package with a fixed name may install a kernel.
headers=$(apt-cache depends --recurse --important "linux-headers-$(dpkg --print-architecture)" |
	grep -x -m 1 'linux-headers-.*-common')
missing=$(echo "$missing" | sed "s/linux-headers-\*-common/$headers/")
echo "Installing:$missing"
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
	$missing </dev/null >/dev/null
