#!/bin/sh
# For $QPMD_QEMU: gives the guest the CPU model in $GUEST_CPU. QEMU obeys the last -cpu.
exec qemu-system-x86_64 "$@" -cpu "$GUEST_CPU,check=off"
