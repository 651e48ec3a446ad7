"""Rules as programs write them: qpmd takes each that net_mlx5 takes, and matches what it says."""

import ipaddress
import re

from scapy.contrib.gtp import GTP_U_Header
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, ICMPv6ND_NS, IPv6, IPv6ExtHdrFragment, _ICMPv6
from scapy.layers.ipsec import ESP
from scapy.layers.l2 import ARP, GRE, Dot1AD, Dot1Q, Ether
from scapy.layers.sctp import SCTP
from scapy.layers.vxlan import VXLAN

import frames
from differential import rule
from harness import Machine, Testpmd

LAYERS = {"eth": Ether, "vlan": Dot1Q, "ipv4": IP, "ipv6": IPv6, "udp": UDP, "icmp": ICMP,
          "icmp6": _ICMPv6, "esp": ESP, "vxlan": VXLAN, "gre": GRE, "gtp": GTP_U_Header,
          "ipv6_frag_ext": IPv6ExtHdrFragment, "sctp": SCTP}
FIELDS = {
    "has_vlan": lambda layer: isinstance(layer.payload, Dot1Q),
    "has_more_vlan": lambda layer: isinstance(layer.payload, Dot1Q),
    "fragment_offset": lambda layer: int(layer.flags) << 13 | layer.frag,
    "inner_type": lambda layer: layer.type,
    "vid": lambda layer: layer.vlan,
    "flow": lambda layer: layer.fl,
    "dst": lambda layer: layer.dport if isinstance(layer, UDP) else layer.dst,
}


def probes():
    def v4(**fields):
        return IP(**{"src": "10.0.0.1", "dst": "10.0.1.1", **fields})

    def v6(**fields):
        return IPv6(src="2001:db8::1", dst="2001:db8::2", **fields)

    inner = frames.ether() / v4() / TCP()
    payloads = [
        *(v4(dst=f"10.0.0.{host}") / TCP() for host in range(2, 10)),
        *(v4(**fields) / UDP(dport=53) for fields in ({}, {"src": "10.0.0.2"}, {"flags": "DF"})),
        v4(flags="MF", proto=253), v4(frag=8, proto=253), v4(flags="MF", frag=8, proto=253),
        v4() / ICMP(type=8), v4() / ICMP(type=0), v4() / SCTP(), v4() / GRE() / v4() / TCP(),
        v4() / v4() / TCP(), v6() / ICMPv6ND_NS(), v6() / ICMPv6EchoRequest(), v6(fl=5) / TCP(),
        v6() / IPv6ExtHdrFragment(m=1), ARP(hwsrc=frames.PEER_MAC, psrc="10.0.0.1"),
        *(v4() / ESP(spi=spi) for spi in (5, 6)),
        *(v4() / UDP(dport=4789) / VXLAN(flags=8, vni=vni) / inner for vni in (7, 8)),
        *(v4() / UDP(dport=2152) / GTP_U_Header(teid=teid) / v4() / TCP() for teid in (1, 2)),
        Dot1Q(vlan=5, type=0xaefe), Dot1Q(vlan=6, type=0xaefe), Dot1AD(vlan=6) / v4() / TCP(),
        *(Dot1Q(vlan=vlan) / v4() / TCP() for vlan in (9, 11)),
        *(Dot1Q(vlan=outer) / Dot1Q(vlan=5) / v4() / TCP() for outer in (6, 9))]
    built = [*(frames.ether() / payload for payload in payloads),
             Ether(dst=frames.NIC_MAC, src=frames.PEER_MAC, type=0x8809)]
    # Each has a length of its own, by which it is recognised.
    return [Ether(bytes(frame / bytes(200 + index - len(frame))))
            for index, frame in enumerate(built)]


def number(value):
    text = str(int(value) if isinstance(value, bool) else value)
    if "." in text:
        return int(ipaddress.ip_address(text))
    return int(text.replace(":", ""), 16) if ":" in text else int(text, 0)


def item_matches(words, layer):
    """`words` come in threes, such as `vid is 5` or `fragment_offset mask 0x3fff`."""
    fields = {}
    for name, kind, value in zip(words[::3], words[1::3], words[2::3]):
        fields.setdefault(name, {})["spec" if kind == "is" else kind] = number(value)
    for name, given in fields.items():
        value = number(FIELDS[name](layer) if name in FIELDS else getattr(layer, name))
        mask = given.get("mask", -1)
        if not given["spec"] & mask <= value & mask <= given.get("last", given["spec"]) & mask:
            return False
    return True


def matches(pattern, layer):
    for item in filter(None, pattern.split(" / ")):
        name, *words = item.split()
        while name != "vlan" and isinstance(layer, Dot1Q):
            layer = layer.payload
        if not isinstance(layer, LAYERS[name]) or not item_matches(words, layer):
            return False
        layer = layer.payload
    return True


def accepted(pmd, lines):
    return [line for line in lines if "Caught PMD error" not in pmd(line, "flow flush 0")]


def test_each_rule_that_stock_takes_is_taken_and_matches_the_right_frames(tmp_path, shared):
    lines = re.findall("^flow .*", (shared / "findings/repro/flows.txt").read_text(), re.M)
    with Machine(tmp_path, profile="cx6dx") as machine:
        with Testpmd(machine, "--rxq=2", "--txq=2", driver="mlx5") as pmd:
            stock = accepted(pmd, lines)
    with Machine(tmp_path, profile="cx6dx") as machine:
        with Testpmd(machine, "--rxq=2", "--txq=2") as pmd:
            ours = accepted(pmd, lines)
            assert len(stock) > 20 and [line for line in stock if line not in ours] == []
            sent = probes()
            for pattern in sorted({*re.findall(r"pattern (.*?)(?: / )?end ", "\n".join(ours))}):
                assert "created" in pmd(rule(pattern or "eth", "mark id 7 / queue index 1"))
                mbufs = pmd.receive(sent)
                expected = sorted(len(frame) for frame in sent if matches(pattern, frame))
                assert expected and sorted(m.length for m in mbufs if m.mark) == expected, pattern
                pmd("flow flush 0")
