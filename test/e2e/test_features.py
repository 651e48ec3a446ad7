"""Nothing is advertised or documented that no test uses."""

import re

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.layers.ipsec import ESP

import frames
from harness import ROOT, Machine, Testpmd

V4 = frames.ether() / IP(src="192.0.2.1", dst="198.51.100.2")
V6 = frames.ether() / IPv6(src="2001:db8::1", dst="2001:db8:1::2")
V4_FRAGMENT = frames.ether() / IP(src="192.0.2.1", dst="198.51.100.2", frag=8) / bytes(40)
PORTS = {"sport": 0x1234, "dport": 0x5678}
OPTIONS = IPv6ExtHdrDestOpt()

# For each RSS type: a frame that it covers, and the bytes that must be hashed.
ADDRESSES4, ADDRESSES6, BOTH_PORTS = bytes(V4)[26:34], bytes(V6)[22:54], b"\x12\x34\x56\x78"
RSS_CASES = {
    "ipv4": (V4 / UDP(**PORTS), ADDRESSES4),
    "ipv4-frag": (V4_FRAGMENT, ADDRESSES4),
    "ipv4-other": (V4 / ICMP(), ADDRESSES4),
    "ipv4-tcp": (V4 / TCP(**PORTS), ADDRESSES4 + BOTH_PORTS),
    "ipv4-udp": (V4 / UDP(**PORTS), ADDRESSES4 + BOTH_PORTS),
    "ipv6": (V6 / TCP(**PORTS), ADDRESSES6),
    "ipv6-frag": (V6 / IPv6ExtHdrFragment(offset=8) / bytes(40), ADDRESSES6),
    "ipv6-other": (V6 / ICMPv6EchoRequest(), ADDRESSES6),
    "ipv6-tcp": (V6 / TCP(**PORTS), ADDRESSES6 + BOTH_PORTS),
    "ipv6-udp": (V6 / UDP(**PORTS), ADDRESSES6 + BOTH_PORTS),
    "ipv6-ex": (V6 / OPTIONS / ICMPv6EchoRequest(), ADDRESSES6),
    "ipv6-tcp-ex": (V6 / OPTIONS / TCP(**PORTS), ADDRESSES6 + BOTH_PORTS),
    "ipv6-udp-ex": (V6 / OPTIONS / UDP(**PORTS), ADDRESSES6 + BOTH_PORTS),
    "esp": (V4 / ESP(spi=0x12345678, data=bytes(30)), BOTH_PORTS),
    "l3-src-only": (V4 / TCP(**PORTS), ADDRESSES4[:4] + BOTH_PORTS),
    "l3-dst-only": (V4 / TCP(**PORTS), ADDRESSES4[4:] + BOTH_PORTS),
    "l4-src-only": (V4 / TCP(**PORTS), ADDRESSES4 + BOTH_PORTS[:2]),
    "l4-dst-only": (V4 / TCP(**PORTS), ADDRESSES4 + BOTH_PORTS[2:]),
}


def sources(pattern):
    return "".join(path.read_text() for path in (ROOT / "test").rglob(pattern))


@pytest.fixture(scope="module")
def pmd(tmp_path_factory):
    """On the card that can do most."""
    with Machine(tmp_path_factory.mktemp("shim"), profile="cx6dx") as machine:
        with Testpmd(machine, "--rxq=2", "--txq=2") as testpmd:
            yield testpmd


@pytest.mark.parametrize("direction", ["rx", "tx"])
def test_every_advertised_offload_is_turned_on_by_a_test(pmd, direction):
    shown = pmd(f"show port 0 {direction}_offload capabilities")
    advertised = set(" ".join(re.findall(r"Per \w+ +:(.*)", shown)).split())
    used = set(re.findall(rf"RTE_ETH_{direction.upper()}_OFFLOAD_(\w+)", sources("ethdev/*.[ch]")))
    if "CHECKSUM" in used:
        used |= {"IPV4_CKSUM", "TCP_CKSUM", "UDP_CKSUM"}
    assert advertised and advertised <= used


def test_the_only_device_capability_is_that_shared_actions_outlive_a_stop(pmd):
    assert "Device capabilities: 0x10(" in pmd("show port info 0")


def test_every_advertised_rss_type_hashes_what_it_names(pmd):
    listed = re.search(r"RSS offload flow types:\n((?:  .*\n)+)", pmd("show port info 0"))
    assert sorted(listed[1].split()) == sorted(RSS_CASES)
    for name, (frame, hashed) in RSS_CASES.items():
        types = "ipv4-tcp " * name.endswith("only") + name
        pmd(f"flow create 0 ingress pattern eth / end actions rss types {types} end "
            "queues 0 1 end / end")
        (mbuf,) = pmd.receive([frame])
        assert mbuf.hash == frames.toeplitz(frames.DEFAULT_KEY, hashed), name
        pmd("flow flush 0")


def test_the_port_reports_the_firmware_and_speed_of_its_card(pmd):
    def described(testpmd):
        return re.findall(r"(?:Firmware-version|Link speed): .*", testpmd("show port info 0"))

    with Machine(pmd.machine.folder, profile="cx6dx") as machine:
        with Testpmd(machine, driver="mlx5") as stock:
            assert described(pmd) == described(stock) and len(described(pmd)) == 2


def test_every_feature_on_the_page_names_a_test_that_exists():
    table = re.search(r"^\| Feature .*\n.*\n((?:\|.*\n)+)", (ROOT / "doc/features.md").read_text(),
                      re.M)[1]
    tests = set(re.findall(r"^(?:TEST\(|def )(\w+)", sources("*.c") + sources("*.py"), re.M))
    for row in table.splitlines():
        feature, _, *ours, named = (cell.strip() for cell in row.split("|")[1:-1])
        names = set(re.findall(r"`(\w+)`", named))
        assert bool(names) == any(ours) and names <= tests, feature
