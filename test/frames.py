"""Frames for the tests, built by Scapy, and a Toeplitz hash written from its definition."""

import contextlib
import ipaddress
import random
from pathlib import Path

from scapy.error import Scapy_Exception
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, RawPcapWriter

NIC_MAC = "02:00:00:00:00:01"
PEER_MAC = "02:00:00:00:00:99"
DEFAULT_KEY = bytes.fromhex(
    "2cc681d15bdbf4f7fca28319db1a3e946b9e38d92c9c03d1ad9944a7d9563d59063c25f3fc1fdc2a")


def write(path, packets):
    with RawPcapWriter(str(path), linktype=1) as writer:
        for packet in packets:
            writer.write(bytes(packet))


def read(path):
    """The whole frames of a capture, which may still be growing."""
    try:
        with contextlib.closing(RawPcapReader(str(Path(path)))) as reader:
            return [data for data, about in reader if len(data) == about.wirelen]
    except Scapy_Exception:  # not even the file's header has been written
        return []


def ethernet_captures(shared):
    paths = [path for path in sorted((shared / "users/captures").glob("*.pcap*"))
             if not path.name.startswith("ipoib")]
    assert len(paths) >= 15
    return paths


def ether(dst=NIC_MAC):
    return Ether(dst=dst, src=PEER_MAC)


def numbered(packets):
    """The frames with their index in the source MAC address, so that each can be told apart."""
    return [bytes(packet)[:8] + index.to_bytes(4, "big") + bytes(packet)[12:]
            for index, packet in enumerate(packets)]


def number(mbuf):
    return int(mbuf.src.replace(":", "")[4:], 16)


def ip(src, dst):
    return (IPv6 if ":" in src else IP)(src=src, dst=dst)


def flows(count, seed):
    """TCP and UDP frames over IPv4 and IPv6, each of its own flow and length."""
    rng = random.Random(seed)
    for _ in range(count):
        size = rng.choice((4, 16))
        src, dst = (str(ipaddress.ip_address(rng.randbytes(size))) for _ in range(2))
        l4 = rng.choice((TCP, UDP))(sport=rng.randrange(10000, 65536),
                                    dport=rng.randrange(10000, 65536))
        yield ether() / ip(src, dst) / l4 / rng.randbytes(rng.randrange(18, 1400))


def toeplitz(key, data):
    key_bits, data_bits = (f"{int.from_bytes(b, 'big'):0{8 * len(b)}b}" for b in (key, data))
    result = 0
    for at, bit in enumerate(data_bits):
        if bit == "1":
            result ^= int(key_bits[at:at + 32], 2)
    return result


def rss_hash(packet, key=DEFAULT_KEY, ports=True):
    l3 = packet.getlayer(IP) or packet.getlayer(IPv6)
    data = ipaddress.ip_address(l3.src).packed + ipaddress.ip_address(l3.dst).packed
    if ports:
        data += l3.sport.to_bytes(2, "big") + l3.dport.to_bytes(2, "big")
    return toeplitz(key, data)
