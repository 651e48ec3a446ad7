#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# Prints the folder of Linux 6.1's mlx5_ifc.h. Later kernels' copies do not compile on their own.
set -eu
printf '%s\n' /usr/src/linux-headers-6.1.*-common/include/linux/mlx5 | sort -V | tail -n 1
