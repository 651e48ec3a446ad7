"""Usage: leave_group.py MGID

Tells the subnet administrator that the port of mlx5_0 leaves a group, unknown to the kernel.
"""

import fcntl
import os
import socket
import struct
import sys

REGISTER_AGENT, SA_CLASS, SA_VERSION, DELETE, MC_MEMBER_RECORD = 0xc01c1b01, 3, 2, 0x15, 0x38
GSI_QPN, GSI_QKEY, FULL_MEMBER = 1, 0x80010000, 1
MGID_PORT_GID_AND_JOIN_STATE = 1 | 1 << 1 | 1 << 16


def port(name):
    with open(f"/sys/class/infiniband/mlx5_0/ports/1/{name}") as file:
        return file.read().strip()


umad = os.open("/dev/infiniband/umad0", os.O_RDWR)
agent = fcntl.ioctl(umad, REGISTER_AGENT, struct.pack("20x3B5x", GSI_QPN, SA_CLASS, SA_VERSION))[:4]
header = (agent + struct.pack("4I", 0, 5000, 3, 0) +
          struct.pack(">IIH26x", GSI_QPN, GSI_QKEY, int(port("sm_lid"), 16)))
gids = b"".join(socket.inet_pton(socket.AF_INET6, gid) for gid in (sys.argv[1], port("gids/0")))
mad = struct.pack(">4B4xQH30xQ32s16xB", 1, SA_CLASS, SA_VERSION, DELETE, 1, MC_MEMBER_RECORD,
                  MGID_PORT_GID_AND_JOIN_STATE, gids, FULL_MEMBER)
os.write(umad, header + mad.ljust(256, b"\0"))
answer = os.read(umad, 1024)[len(header):]
assert answer[3:6] == bytes([DELETE | 0x80, 0, 0]), answer[:8]
