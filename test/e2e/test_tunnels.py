"""Stock net_mlx5 and qpmd get the same tunnels and TCP streams, and must agree."""

import random

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

import frames
from differential import Scenario, assert_same_mbufs, observe, rule
from harness import Machine, Testpmd

INNER_ETHER = Ether(dst="02:00:00:00:01:01", src="02:00:00:00:01:02")
# For each tunnel: its items, and its headers between the two IP headers.
TUNNELS = {
    "vxlan": ("udp dst is 4789 / vxlan",
              UDP(dport=4789, chksum=0) / VXLAN(flags=8, vni=7) / INNER_ETHER),
    "vxlan-gpe": ("udp dst is 4790 / vxlan-gpe vni is 7",
                  UDP(dport=4790, chksum=0) / VXLAN(flags=12, NextProtocol=3, vni=7) / INNER_ETHER),
    "geneve": ("udp dst is 6081 / geneve",
               UDP(dport=6081, chksum=0) / GENEVE(proto=0x6558, vni=7) / INNER_ETHER),
    "gre": ("gre", GRE(key_present=1, key=7)),
    "gtp": ("udp dst is 2152 / gtp",
            UDP(dport=2152, chksum=0) / GTP_U_Header(teid=7, gtp_type=255)),
    "ipip": (None, None),
}
QUEUES = "--rxq=4", "--txq=4", "--enable-rx-cksum"


def random_ip(rng, version):
    if version == 6:
        return IPv6(src=f"2001:db8::{rng.randrange(256):x}", dst="2001:db8:1::1")
    return IP(src=f"192.0.2.{rng.randrange(256)}", dst="198.51.100.1",
              chksum=1 if rng.random() < 0.1 else None)


def random_packet(rng, size):
    l3 = random_ip(rng, rng.choice((4, 6)))
    l4 = rng.choice((TCP, TCP, UDP, ICMP if IP in l3 else UDP))
    wrong = 1 if rng.random() < 0.1 else None
    l3 /= ICMP() if l4 is ICMP else l4(sport=rng.randrange(10000, 65536), dport=9000, chksum=wrong)
    return l3 / rng.randbytes(size)


def wrapped(rng, name, version, packet):
    outer, between = random_ip(rng, version), TUNNELS[name][1]
    return outer / between / packet if between else outer / packet


def traffic(name, version, odd, longest=1200):
    """If `odd`, some frames have no tunnel, some have two, and some end too soon."""
    rng = random.Random(f"{name}{version}")
    for _ in range(100):
        packet = random_packet(rng, rng.randrange(18, longest))
        for _ in range(rng.choice((0, 1, 1, 1, 1, 2)) if odd else 1):
            packet = wrapped(rng, name, version, packet)
        frame = bytes(frames.ether() / Dot1Q(vlan=5) / packet if rng.random() < 0.2
                      else frames.ether() / packet)
        yield frame[:rng.randrange(60, 130)] if odd and rng.random() < 0.2 else frame


def inner_rss(name, version, types="ip tcp udp"):
    """Queue 0 must not come first: see "A tunnel rule's first queue" in doc/net_mlx5.md."""
    items = f"/ {TUNNELS[name][0]}" if name != "ipip" else "proto is 41"
    return [rule(f"eth / ipv{version} {items}",
                 f"mark id 9 / rss level 2 types {types} end queues 1 2 3 0 end")]


def on_both(folder, scenario):
    stock, ours = (observe(folder, driver, scenario) for driver in ("mlx5", "qpmd"))
    for number, mbuf in stock.mbufs.items():
        if "TUNNEL_GTPU" in ours.mbufs[number].types:  # which stock may leave out
            stock.mbufs[number] = mbuf._replace(types=mbuf.types | {"L4_UDP", "TUNNEL_GTPU"})
    assert_same_mbufs(ours.mbufs, stock.mbufs)
    assert ours.wire == stock.wire
    return ours


def cases(*usual, but=None):
    return [pytest.param(name, version, marks=[pytest.mark.long] * ((name, version) not in usual))
            for name in TUNNELS for version in (4, 6) if (name, version) != but]


@pytest.mark.parametrize("name, version", cases(
    ("vxlan", 4), ("vxlan-gpe", 6), ("geneve", 6), ("gre", 4), ("gtp", 4), ("ipip", 6),
    but=("ipip", 4)))  # of IP in IP, stock's rules take only IPv6 in IPv6
def test_inner_rss_and_packet_types_agree_with_stock(tmp_path, name, version):
    packets = frames.numbered(traffic(name, version, odd=True))
    ours = on_both(tmp_path, Scenario("cx6dx" if name == "gtp" else "cx5", "l3_vxlan_en=1", QUEUES,
                                      [], inner_rss(name, version), "io", packets))
    assert ours.wire == sorted(packets)
    assert {mbuf.queue for mbuf in ours.mbufs.values()
            if mbuf.mark and "INNER_L4_TCP" in mbuf.types} == {0, 1, 2, 3}


def test_packets_that_inner_rss_does_not_hash_have_inner_types_and_flags_too(tmp_path):
    packets = frames.numbered(traffic("vxlan", 4, odd=False))
    ours = on_both(tmp_path, Scenario("cx5", "", QUEUES, [], inner_rss("vxlan", 4, "esp"), "io",
                                      packets))
    assert all(mbuf.queue == 1 and "TUNNEL_VXLAN" in mbuf.types for mbuf in ours.mbufs.values())
    assert any("L4_CKSUM_UNKNOWN" in mbuf.flags and "INNER_L4_TCP" in mbuf.types
               for mbuf in ours.mbufs.values())


def test_inner_rss_agrees_with_stock_on_the_public_captures(tmp_path, shared):
    packets = frames.numbered(frame for path in frames.ethernet_captures(shared)
                              for frame in frames.read(path) if len(frame) <= 1518)
    ours = on_both(tmp_path, Scenario("cx5", "", QUEUES, [], inner_rss("vxlan", 4), "io", packets))
    assert any("TUNNEL_VXLAN" in mbuf.types for mbuf in ours.mbufs.values())


OFFLOADS = [*(f"csum set {layer} hw 0" for layer in ("ip", "tcp", "udp", "outer-ip")),
            "csum parse-tunnel on 0"]


@pytest.mark.parametrize("name, version", cases(("vxlan", 4), ("geneve", 6), ("gre", 6),
                                                ("gtp", 4), ("ipip", 4)))
@pytest.mark.parametrize("mss", [0, 500])
def test_checksums_and_tso_agree_with_stock(tmp_path, name, version, mss):
    if mss and name == "gtp":  # which stock segments with wrong lengths, and qpmd drops
        name = "vxlan-gpe"
    packets = frames.numbered(traffic(name, version, odd=False))
    settings = [*OFFLOADS, *[f"tunnel_tso set {mss} 0"] * bool(mss)]
    ours = on_both(tmp_path, Scenario("cx6dx", "", QUEUES, settings, [], "csum", packets))
    assert (len(ours.wire) > len(packets)) == bool(mss)


def stream(version, port, sizes):
    l3, sequence = frames.ether() / random_ip(random.Random(3), version), 1000
    for size in sizes:
        yield l3 / TCP(sport=port, flags="A", seq=sequence) / random.Random(size).randbytes(size)
        sequence += size


@pytest.mark.parametrize("devargs", ["", "mprq_en=1,rxqs_min_mprq=1"])
def test_lro_agrees_with_stock(tmp_path, devargs):
    packets = [*stream(4, 1, [1400] * 9), *stream(6, 2, [1400, 1400, 300]), *stream(4, 3, [100])]
    packets.append(frames.ether() / IP() / UDP() / bytes(30))
    outcomes = []
    for driver in "mlx5", "qpmd":
        with Machine(tmp_path) as machine, Testpmd(
                machine, *QUEUES, "--enable-lro", "--max-lro-pkt-size=8192", "--mbuf-size=9000",
                "--max-pkt-len=8500", eal=machine.eal(driver, devargs, megabytes=1024)) as pmd:
            mbufs = pmd.receive(packets, "io")
            outcomes.append((sorted(mbufs, key=lambda mbuf: (mbuf.queue, mbuf.length)),
                             sorted(machine.sent(len(mbufs)))))
    assert outcomes[1] == outcomes[0]
    mbufs, wire = outcomes[1]
    assert sum("LRO" in mbuf.flags for mbuf in mbufs) == 3
    assert bytes(*stream(6, 2, [3100]))[:60] in [frame[:60] for frame in wire]
