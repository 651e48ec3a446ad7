#!/bin/sh
# QEMU with the plugin that counts instructions, for qpmd-sim's $QPMD_QEMU.
exec "$QPMD_PLAIN_QEMU" "$@" -plugin "$QPMD_COUNTER"
