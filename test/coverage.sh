#!/bin/sh
# Usage: coverage.sh
# Runs the tests of the library and the driver, on the shim and in guests, in a build that counts
# lines. Prints the share of each file of lib/ and drivers/ that ran, and fails below 90% in all.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
if [ "${1:-}" = --help ]; then
	sed -n '2,4s/^# //p' "$0"
	exit 0
fi
export QPMD_BUILD="${QPMD_BUILD:-$root/build}/coverage"
# Programs in a guest write their counts there too, one guest at a time.
export QPMD_SIM_SHARE="$QPMD_BUILD"
"$root/scripts/setup.sh" "build test vm" -Db_coverage=true -Doptimization=1 \
	-Dc_args=-fprofile-update=atomic
find "$QPMD_BUILD" -name '*.gcda' -delete
cd "$root"
/usr/bin/python3 -m pytest --numprocesses 0 --quiet -k 'not sanitize and not threaded' \
	test/test_cmocka.py test/ib test/e2e/test_bad_input.py test/e2e/test_secondary.py
gcovr --filter lib/ --filter drivers/ --fail-under-line 90 "$QPMD_BUILD/lib" "$QPMD_BUILD/drivers"
