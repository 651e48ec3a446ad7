#!/bin/sh
# Usage: arm64.sh [PYTEST-ARGUMENT...]
# Cross-builds everything for arm64, checks its barriers, and runs the datapath's tests under
# qemu-user. Run it in a chroot (scripts/fresh.sh): its packages displace the host's libdpdk-dev.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
build=${QPMD_BUILD:-$root/build-arm64}
dpkg --print-foreign-architectures | grep -qx arm64 || {
	echo "apt knows no arm64 packages: in a chroot, run 'dpkg --add-architecture arm64'" >&2
	exit 1
}
QPMD_BUILD=$build "$root/scripts/setup.sh" arm64 --cross-file "$root/scripts/arm64.ini" -Dwerror=true \
	-Ddebug=true

# The tests see a build in which each program starts itself under qemu-user.
export QPMD_BUILD="$build/emulated" PKG_CONFIG_PATH=/usr/lib/aarch64-linux-gnu/pkgconfig
mkdir -p "$QPMD_BUILD/app/sim" "$QPMD_BUILD/test"
ln -sfn ../drivers "$QPMD_BUILD/drivers"
ln -sfn ../lib "$QPMD_BUILD/lib"
cd "$build"
for program in app/sim/qpmd-sim $(find test -maxdepth 1 -type f -name 'test-*'); do
	# shellcheck disable=SC2016 # the wrapper expands these
	printf '#!/bin/sh\nexec qemu-aarch64 "$(dirname "$0")/%s" "$@"\n' \
		"$(realpath --relative-to "$(dirname "emulated/$program")" "$program")" >"emulated/$program"
	chmod +x "emulated/$program"
done

cd "$root"
[ $# -ne 0 ] || set -- \
	-k '([ring- or [cx5- or [scalar- or [plain- or [unkind-2- or test_barriers) and not sanitized'
exec /usr/bin/python3 -m pytest test/test_barriers.py test/test_cmocka.py "$@"
