"""Stock net_mlx5 and qpmd get the same random settings, rules and traffic, and must agree.

Each allowance made here is a row of doc/net_mlx5.md.
"""

import random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q

import frames
from differential import Scenario, assert_same_mbufs, observe, rule
from harness import DPDK, Machine, Testpmd

EXTRA_MAC, GROUP = "02:00:00:00:00:77", "01:00:5e:00:00:05"
MACS = [*[frames.NIC_MAC] * 6, EXTRA_MAC, "02:00:00:00:00:78", GROUP, "01:00:5e:00:00:06",
        "ff:ff:ff:ff:ff:ff"]
PORTS = 7000, 7001, 7002, 9000
VLANS = 5, 202
JUMBO = "--max-pkt-len=9000", "--enable-scatter", "--tx-offloads=0x8000"  # multi-segment
STOCK_FILTERS = DPDK != (24, 11)


def random_frame(rng, longest):
    frame = frames.ether(rng.choice(MACS))
    if rng.random() < 0.3:
        frame /= rng.choice((Dot1Q, Dot1Q, Dot1AD))(vlan=rng.choice(VLANS), prio=rng.randrange(8))
    if rng.random() < 0.05:
        return frame / ARP(hwsrc=frames.PEER_MAC, psrc="192.0.2.1") / bytes(18)
    source, destination, bad = rng.randrange(256), rng.randrange(4), rng.random() < 0.1
    fragmented = rng.random() < 0.1
    if rng.random() < 0.6:
        frame /= IP(src=f"192.0.2.{source}", dst=f"198.51.100.{destination}",
                    ttl=rng.choice((1, 64)), flags="MF" * fragmented,
                    chksum=1 if rng.random() < 0.05 else None)
    else:
        frame /= IPv6(src=f"2001:db8::{source:x}", dst=f"2001:db8:1::{destination}")
        if fragmented:
            frame /= IPv6ExtHdrFragment(m=1)
    l4 = rng.choice((TCP, TCP, UDP, UDP, ICMP if IP in frame else UDP))
    frame /= ICMP() if l4 is ICMP else l4(sport=rng.randrange(10000, 65536),
                                          dport=rng.choice(PORTS), chksum=1 if bad else None)
    return frame / rng.randbytes(rng.randrange(18, rng.choice((100, longest))))


def random_rule(rng, priority, queues, modern):
    l3 = rng.choice([f"ipv4 dst is 198.51.100.{rng.randrange(4)}", "ipv6",
                     "ipv4 ttl is 1" if modern else "ipv4",
                     f"ipv4 src spec 192.0.2.{rng.randrange(256)} src mask 255.255.255.128",
                     f"ipv6 dst is 2001:db8:1::{rng.randrange(4)}"])
    l2 = rng.choice(["eth", "eth", f"eth dst is {frames.NIC_MAC}", "eth has_vlan is 0",
                     f"eth type is {0x0800 if l3.startswith('ipv4') else 0x86dd}",
                     *(f"eth type is {tpid} / vlan vid is {rng.choice(VLANS)}"
                       for tpid in (0x8100, 0x88a8))])
    pattern = [l2, l3,
               *rng.choice([[], ["udp"], [f"tcp dst is {rng.choice(PORTS)}"],
                            ["udp dst spec 7000 dst mask 0xfffe"]])]
    members = " ".join(map(str, rng.sample(range(queues), rng.randint(1, queues))))
    fate = rng.choice(["drop", f"queue index {rng.randrange(queues)}",
                       f"rss types ip end queues {members} end",
                       f"rss types ip tcp udp end queues {members} end"])
    mark = rng.choice([[], ["flag"], [f"mark id {rng.randrange(1 << 20)}"]]) * (fate != "drop")
    actions = [*mark, *["count"] * modern, fate]
    return (f"flow create 0 priority {priority} ingress pattern {' / '.join(pattern)} / end "
            f"actions {' / '.join(actions)} / end")


def random_scenario(seed, tuning):
    rng = random.Random(seed)

    def maybe(*things):
        return things * (rng.random() < 0.5)

    profile, queues = rng.choice(["cx4lx", "cx5", "cx5", "cx6dx"]), rng.randint(1, 6)
    jumbo = maybe(*JUMBO)
    options = [f"--rxq={queues}", f"--txq={queues}", *jumbo, *maybe("--enable-rx-cksum"),
               *maybe("--enable-hw-vlan-strip"), *maybe("--rxd=2048"), *maybe("--burst=8")]
    mode = rng.choice(["io", "mac", "csum"])
    while_stopped = [
        *maybe("set promisc 0 off") * STOCK_FILTERS, *maybe("set allmulti 0 on"),
        *maybe(f"mac_addr add 0 {EXTRA_MAC}"), *maybe(f"mcast_addr add 0 {GROUP}"),
        *[f"tx_vlan set 0 {rng.choice(VLANS)}"] * (mode == "mac"),
        *[f"csum set {layer} hw 0" for layer in ("ip", "tcp", "udp") if mode == "csum"]]
    rss = [*maybe(f"port config 0 rss-hash-key ipv4 {rng.randbytes(40).hex()}"),
           f"port config all rss {rng.choice(['ip', 'all', 'all'])}"] * (queues > 1)
    rules = [random_rule(rng, priority, queues, profile != "cx4lx")
             for priority in rng.sample(range(4), rng.randint(0, 4))]
    packets = frames.numbered(random_frame(rng, 8000 if jumbo else 1400) for _ in range(200))
    devargs = [*maybe("rxq_cqe_comp_en=0"), *maybe("txq_mpw_en=0")]
    if tuning == "crc":
        profile = profile.replace("cx4lx", "cx5")
        options.append("--disable-crc-strip")
    if tuning == "split":  # the offloads BUFFER_SPLIT and SCATTER; it goes first, or undoes others
        options = ["--rx-offloads=0x102000", *options, "--tx-offloads=0x8000", "--rxd=2048",
                   "--txd=2048", "--mbuf-size=512,1024,2176",
                   f"--rxoffs={rng.randrange(64)},{rng.randrange(64)}",
                   f"--rxpkts={rng.randint(128, 300)},{rng.randint(1, 900)},0"]
    if tuning in ("inline", "striding"):
        most = 428 if profile == "cx4lx" else 610  # stock refuses more than fits its largest SQ
        devargs += ["txqs_min_inline=0", *maybe("txq_inline_mpw=76", f"txq_inline_max={most}")]
    if tuning == "striding":
        devargs += ["mprq_en=1", "rxqs_min_mprq=1", *maybe("mprq_max_memcpy_len=600"),
                    *maybe("rxq_pkt_pad_en=1"), "mprq_log_stride_size=11",
                    f"mprq_log_stride_num={9 if profile == 'cx4lx' else rng.randint(4, 7)}"]
        options.append("--rxd=2048")
    return Scenario(profile, ",".join(devargs), options, while_stopped + rss, rules, mode, packets)


def seeds(tuning, usual, all_of_them):
    return [pytest.param(tuning, seed, marks=[pytest.mark.long] * (seed >= usual))
            for seed in range(all_of_them)]


@pytest.mark.parametrize("tuning, seed", [*seeds("defaults", 8, 100), *seeds("inline", 3, 20),
                                          *seeds("striding", 4, 20), *seeds("crc", 1, 10),
                                          *seeds("split", 2, 10)])
def test_agrees_with_stock(tmp_path, tuning, seed):
    scenario = random_scenario(seed, tuning)
    print(scenario._replace(packets=[]))
    stock, ours = (observe(tmp_path, driver, scenario) for driver in ("mlx5", "qpmd"))
    if "--rxq=1" in scenario.options:  # where stock reports no hash, even for an RSS rule
        ours.mbufs.update({number: mbuf._replace(hash=None) for number, mbuf in ours.mbufs.items()})
    if tuning == "striding":  # where each driver chains as suits its buffers
        for mbufs in ours.mbufs, stock.mbufs:
            mbufs.update({number: mbuf._replace(segments=1) for number, mbuf in mbufs.items()})
    assert_same_mbufs(ours.mbufs, stock.mbufs, "--enable-rx-cksum" in scenario.options)
    assert ours.wire == stock.wire
    assert ours.hits == stock.hits
    assert ours.stats["TX-bytes"] == sum(map(len, ours.wire))
    # Here stock counts more or fewer bytes than it sends.
    if scenario.mode == "csum" or (scenario.mode, tuning) == ("mac", "striding"):
        stock.stats["TX-bytes"] = sum(map(len, stock.wire))
    if tuning == "crc":  # where stock's vector burst counts the CRC of some packets
        stock.stats["RX-bytes"] = sum(mbuf.length for mbuf in stock.mbufs.values())
    assert ours.stats == stock.stats


@pytest.mark.parametrize("options", [(), JUMBO])
def test_agrees_with_stock_on_the_public_captures(tmp_path, shared, options):
    packets = frames.numbered(frame for path in frames.ethernet_captures(shared)
                              for frame in frames.read(path) if options or len(frame) <= 1518)
    scenario = Scenario("cx5", "", ["--rxq=3", "--txq=3", "--enable-rx-cksum", *options],
                        ["port config all rss all"], [], "io", packets)
    stock, ours = (observe(tmp_path, driver, scenario) for driver in ("mlx5", "qpmd"))
    assert_same_mbufs(ours.mbufs, stock.mbufs)
    assert ours.wire == stock.wire == sorted(packets)


def tagged(*tags, dst=frames.NIC_MAC):
    frame = frames.ether(dst)
    for tag in tags:
        frame /= tag
    return frame


UDP4 = IP(src="192.0.2.1", dst="198.51.100.1") / UDP(sport=9, dport=53) / bytes(30)
REQUEST = ARP(hwsrc=frames.PEER_MAC, psrc="192.0.2.1") / bytes(18)
# In a name, "c" is an 802.1Q tag and "s" an 802.1ad tag. Only "c7" is not of VLAN 5.
PROBES = {
    "udp": tagged() / UDP4, "group": tagged(dst=GROUP) / UDP4, "c7": tagged(Dot1Q(vlan=7)) / UDP4,
    "c-udp": tagged(Dot1Q(vlan=5)) / UDP4, "s-udp": tagged(Dot1AD(vlan=5)) / UDP4,
    "arp": tagged() / REQUEST, "c-arp": tagged(Dot1Q(vlan=5)) / REQUEST,
    "cc-arp": tagged(Dot1Q(vlan=5), Dot1Q(vlan=6)) / REQUEST,
    "fragment": tagged() / IP(src="192.0.2.1", dst="198.51.100.1", flags="MF") / UDP4[UDP],
    "options": tagged() / IPv6(src="::1", dst="::2") / IPv6ExtHdrHopByHop() / UDP4[UDP],
}
IPV4 = "udp group c7 c-udp s-udp fragment"

# Commands, and the probes that then arrive once on queue 1. None: the last command is refused.
AGREED = [
    ([rule("eth type is 0x0806")], "arp"),
    ([rule("eth type is 0x0800 / ipv4")], "udp group fragment"),
    ([rule("eth type is 0x8100")], "c7 c-udp c-arp cc-arp"),
    ([rule("eth type is 0x88a8")], "s-udp"),
    ([rule("eth has_vlan is 0")], "udp group arp fragment options"),
    ([rule("eth / ipv4 / udp")], IPV4),
    ([rule("eth / ipv4 / udp dst is 53")], "udp group c7 c-udp s-udp"),
    ([rule("eth / ipv6 proto is 17")], "options"),
    ([rule("eth / ipv6 proto is 0")], None),
    ([rule("eth", "rss types l3-src-only end queues 1 2 end")], None),
    ([rule("eth / ipv4"), rule("eth / ipv4")], IPV4),
    ([rule("eth / ipv4", "queue index 2"), rule("eth / ipv4"), "flow destroy 0 rule 0"], IPV4),
]
DIFFERENT = [
    ([rule("eth has_vlan is 1")], "c7 c-udp s-udp c-arp cc-arp"),
    ([rule("eth / vlan vid is 5")], "c-udp s-udp c-arp cc-arp"),
    ([rule("eth / vlan inner_type is 0x0806")], "c-arp"),
    ([rule("eth / vlan has_more_vlan is 1")], "cc-arp"),
    ([rule("eth type spec 0x0800 type mask 0xff00")], "udp group arp fragment"),
    ([rule("eth type is 0x0800 has_vlan is 1")], None),
    ([rule("eth / ipv6 has_frag_ext is 1 / udp dst is 53")], None),
    ([rule("eth / ipv6 proto is 50")], ""),
    ([rule("eth / ipv4"), rule("eth / ipv4", "queue index 2")], IPV4),
    ([rule("eth / ipv4"), rule("eth / ipv4", "drop")], IPV4),
    ([rule("eth", "queue index 2", priority=1), rule(f"eth dst is {GROUP}")], "group"),
    ([rule("eth / ipv4", priority=4)], IPV4),
    ([rule("eth / ipv4", "rss types tcp l3-src-only end queues 1 end")], IPV4),
    ([rule("eth / ipv4", "rss types ipv4-tcp end queues 1 2 0 end")], IPV4),
]


def arrivals(pmd):
    """The queues on which each probe arrives."""
    mbufs = pmd.receive(frames.numbered(PROBES.values()))
    return {name: [mbuf.queue for mbuf in mbufs if frames.number(mbuf) == index]
            for index, name in enumerate(PROBES)}


def steered(pmd, commands):
    refused = "Caught PMD error" in pmd(*commands)
    outcome = None if refused else " ".join(name for name, queues in arrivals(pmd).items()
                                            if queues == [1])
    pmd("flow flush 0")
    return outcome


@pytest.mark.parametrize("driver", ["mlx5", "qpmd"])
def test_rules_and_filters_differ_from_stock_only_as_listed(tmp_path, driver):
    with Machine(tmp_path) as machine, Testpmd(machine, "--rxq=3", "--txq=3", "--disable-rss",
                                               driver=driver) as pmd:
        for commands, expected in AGREED:
            assert steered(pmd, commands) == expected, commands
        if driver == "mlx5" and not STOCK_FILTERS:  # the manual's list is that of DPDK 22.11
            return
        for commands, expected in DIFFERENT:
            assert (steered(pmd, commands) == expected) == (driver == "qpmd"), commands
        pmd("set promisc 0 off", "vlan set filter on 0", "rx_vlan add 5 0")
        assert {name for name, queues in arrivals(pmd).items() if queues} == {
            "c-udp", "c-arp", "cc-arp", *["udp", "arp", "fragment", "options"] * (driver == "qpmd")}
