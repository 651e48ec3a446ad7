"""Runs net_mlx5, libmlx5 and Linux on the model, and stores the forms that they send.

usage: PYTHONPATH=test /usr/bin/python3 test/sim/stock_forms.py
"""

import itertools
import tempfile
from pathlib import Path

from scapy.layers.inet import IP, TCP, IPOption_NOP

import forms
import frames
from harness import BUILD, STOCK_WITHOUT_DEVX, Machine, until
from simtools import (CLIENT, HASH_PORTS_TOO, KERNEL_CONTRACT, add_ipv6, counters, separate, stock,
                      transfer_by_tcp, tunnel)

SCENARIOS = {}


def scenario(*options, attach="verbs", profiles=("cx5",)):
    def register(function):
        for profile in profiles:
            SCENARIOS[f"{function.__name__}-{profile}"] = function, options, attach, profile
    return register


def each_line(guest, commands):
    for command in commands.strip().splitlines():
        guest.run(command)


def transfer_in_a_vlan(guest):
    each_line(guest, """
        modprobe 8021q && ip addr flush dev eth0 && ip -n peer addr flush dev eth1
        ip link add link eth0 name v0 up type vlan id 5 && ip addr add 192.0.2.1/24 dev v0
        ip -n peer link add link eth1 name v1 up type vlan id 5
        ip -n peer addr add 192.0.2.2/24 dev v1
    """)
    transfer_by_tcp(guest)
    with tunnel(guest, "vxlan id 7 dstport 4789"):
        transfer_by_tcp(guest, "198.51.100.2")
    guest.run("ip link del v0")


def match_two_tags(guest):
    guest.run("modprobe -a sch_ingress cls_flower act_skbedit")
    guest.run("ethtool -K eth0 hw-tc-offload on && tc qdisc add dev eth0 ingress")
    above = ["", *(f"cvlan_ethtype {ip} ip_flags nofrag {l4}" for ip in ("ipv4", "ipv6") for l4 in (
        "", "ip_proto tcp tcp_flags 2/2 src_port 1", "ip_proto udp dst_port 2"))]
    for outer, inner, rest in itertools.product(*[("802.1q", "802.1ad")] * 2, above):
        guest.run(f"tc filter add dev eth0 ingress prio 1 protocol {outer} flower skip_sw "
                  f"vlan_id 5 vlan_ethtype {inner} cvlan_id 6 {rest} action skbedit mark 7 && "
                  "tc filter del dev eth0 ingress prio 1")


@scenario("--ports", 2, attach="vm", profiles=("cx4lx", "cx6dx", "cx7"))
def linux_on_ethernet(guest):
    separate(guest, "eth")
    transfer_by_tcp(guest)
    transfer_in_a_vlan(guest)
    each_line(guest, """
        ethtool -t eth0 && ethtool -S eth0 && ethtool -m eth0 hex on && ethtool -a eth0
        for rx in on off; do for tx in on off; do ethtool -A eth0 rx $rx tx $tx; done; done
        ethtool -s eth0 speed 25000 autoneg off && ethtool -s eth0 autoneg on
        ethtool -X eth0 hfunc toeplitz && ethtool -X eth0 equal 1
        ethtool -K eth0 ntuple on rxvlan off && ethtool -K eth0 rxvlan on
        ip link set eth0 allmulticast on && ip link set eth0 promisc on
        ip link set eth0 allmulticast off && ip link set eth0 promisc off
        ip link set eth0 mtu 9000 address 02:00:00:00:00:77
        ip link add link eth0 name m0 address 02:00:00:00:00:78 up type macvlan && ip link del m0
    """)
    guest.run("for hash in {tcp,udp}{4,6}' '{s,d,sd}{,f,n,fn}; do "
              "ethtool -N eth0 rx-flow-hash $hash || exit; done")
    if guest.profile == "cx6dx":  # once is enough, and cx4lx lacks the counters that tc needs
        match_two_tags(guest)
    guest.run("ip link set eth0 down && rmmod mlx5_ib mlx5_core")


@scenario("--ports", 2, attach="vm")
def linux_in_tunnels(guest):
    separate(guest, "eth")
    add_ipv6(guest, "", "eth0", "2001:db8::1")
    add_ipv6(guest, "ip netns exec peer", "eth1", "2001:db8::2")
    for kind, subnet in (("vxlan id 7 dstport 4789", "192.0.2."), ("gretap", "192.0.2."),
                         ("vxlan id 7 dstport 4789", "2001:db8::"),
                         ("ip6gretap encaplimit none", "2001:db8::")):
        with tunnel(guest, kind, subnet):
            for address, sessions in ("198.51.100.2", "on"), ("2001:db8:1::2", "on"), (
                    "2001:db8:1::2", "off"):
                guest.run(f"ethtool --set-priv-flags eth0 skb_tx_mpwqe {sessions}")
                transfer_by_tcp(guest, address)
                guest.run(f"echo datagram >/dev/udp/{address}/9")


@scenario("--link", "ib", "--ports", 2, attach="vm")
def linux_on_infiniband(guest):
    separate(guest, "ib")
    guest.run("ping -c 1 -w 60 192.0.2.2 && sysctl net.ipv4.tcp_timestamps=0")
    transfer_by_tcp(guest)
    guest.run("ip link add link ib0 name child type ipoib pkey 0x8001 && ip link set child up")
    until(lambda: "LOWER_UP" in guest.run("ip link show child"), "the join")
    guest.run("ip link del child && rmmod ib_ipoib mlx5_ib mlx5_core")


def run_client(guest, way, *steps):
    assert guest.run([CLIENT, way, *steps]).count(": ok") == 1 + len(steps), guest.log[-2000:]


@scenario("--loopback", attach="vm")
def libmlx5_on_ethernet(guest):
    guest.run([KERNEL_CONTRACT])
    run_client(guest, "verbs", "raw-qp-states")


@scenario("--link", "ib", "--loopback", attach="vm")
def libmlx5_on_infiniband(guest):
    guest.run([BUILD / "test/sim/ipoib_contract"])


@scenario(attach="vfio")
def libmlx5_under_vfio(guest):
    run_client(guest, "vfio", "register", "umem", "free", "close")


def tcp(size, options=0):
    ip = IP(src="192.0.2.1", dst="192.0.2.2", options=[IPOption_NOP()] * options)
    head = frames.ether() / ip / TCP(options=[("NOP", None)] * options)
    return bytes(head / bytes(size - len(head)))


MIXED = list(map(tcp, [60] * 33 + [1514] * 33 + [60, 1514, 200, 60, 900] * 9 + [460] * 4))
CHECKSUMS = "csum set ip hw 0", "csum set tcp hw 0"


def forward(pmd, packets, *setup, mode="io"):
    """The frames wait in the ring before forwarding starts, so that the bursts are always alike."""
    pmd("port stop 0", *setup, "port start 0", f"set fwd {mode}")
    for _ in range(4):
        pmd.machine.replay(packets)
        wanted = pmd.stats()["RX-packets"] + len(packets)
        pmd("start")
        until(lambda: pmd.stats()["RX-packets"] >= wanted, "testpmd to poll")
        pmd("stop")
        pmd.machine.ctl("wait")


@scenario(profiles=("cx4lx", "cx5"))
def net_mlx5_sending(machine):
    inline = "txqs_min_inline=0,txq_inline_max=920,txq_inline_mpw=920"
    for devargs in "", "txq_mpw_en=0", inline, f"{inline},txq_mpw_en=0":
        with stock(machine, "--txd=128", "--rxd=512", devargs=devargs) as pmd:
            forward(pmd, MIXED)
            forward(pmd, MIXED, "tx_vlan set 0 5", mode="mac")
            forward(pmd, MIXED, "tx_vlan reset 0", CHECKSUMS[0], mode="csum")
            forward(pmd, MIXED, *CHECKSUMS, mode="csum")
            forward(pmd, MIXED, "csum set ip sw 0", mode="csum")


@scenario()
def net_mlx5_segmenting(machine):
    large = [tcp(1514), tcp(1514, options=40)] * 20
    with stock(machine, "--txd=128") as pmd:
        forward(pmd, large * 5, *CHECKSUMS, "tso set 500 0", mode="csum")
        pmd("set txsplit on", "set txpkts 150" + ",24" * 39)
        forward(pmd, large, "port config 0 tx_offload multi_segs on", mode="csum")
        forward(pmd, large, "tso set 0 0", mode="csum")


@scenario("--loopback", profiles=("cx4lx", "cx6dx"))
def net_mlx5_sending_in_tunnels(machine):
    """Without inlining, net_mlx5 has no burst for all of these offloads together."""
    for devargs in "txqs_min_inline=0", "txqs_min_inline=0,txq_mpw_en=0":
        machine.run(["env", "QPMD_LONG=1", BUILD / "test/test-ethdev",
                     *machine.eal("mlx5", devargs), "--",
                     "offload_any_choice_of_offloads_in_a_tunnel_is_sent"])


@scenario()
def net_mlx5_receiving(machine):
    striding = "mprq_en=1,rxqs_min_mprq=1,mprq_log_stride_num={},mprq_log_stride_size={}"
    for kind in "", striding.format(3, 13), striding.format(6, 11), striding.format(9, 6):
        for writes in "rxq_pkt_pad_en=0", "rxq_pkt_pad_en=1,rxq_cqe_comp_en=0":
            with stock(machine, "--rxd=2048", devargs=f"{writes},{kind}") as pmd:
                for strip, fcs in itertools.product(("off", "on"), repeat=2):
                    forward(pmd, MIXED[:2], f"port config 0 rx_offload vlan_strip {strip}",
                            f"port config 0 rx_offload keep_crc {fcs}")
    for log_strides in 4, 5, 7, 8, 10:
        with stock(machine, "--rxd=4096", devargs=striding.format(log_strides, 11)) as pmd:
            forward(pmd, MIXED[:2])
    with stock(machine, "--mbuf-size=512", "--max-pkt-len=9000", "--enable-scatter",
               "--rxd=2048") as pmd:
        forward(pmd, MIXED[:40])
    with stock(machine, "--rxd=32768", "--txd=16384", "--total-num-mbufs=60000",
               "--mbuf-size=1700") as pmd:
        pmd("vlan set strip on 0", "vlan set strip off 0")


def try_rule(pmd, pattern, actions):
    answer = pmd(f"flow create 0 ingress pattern {pattern} / end actions {actions} / end")
    assert "created" in answer, answer
    pmd(*["flow query 0 0 count"] * ("count" in actions), "flow flush 0")


@scenario()
def net_mlx5_hashing(machine):
    rss = "rss types {} end queues 0 1 2 end"
    with stock(machine, "--rxq=3", "--txq=3") as pmd:
        pmd(*HASH_PORTS_TOO)
        for ip, l3_only in itertools.product(("ipv4", "ipv6"), ("", "l3-src-only", "l3-dst-only")):
            try_rule(pmd, f"eth / {ip}", rss.format(f"{ip} {l3_only}"))
            for l4, only in itertools.product(("tcp", "udp"), ("", "l4-src-only", "l4-dst-only")):
                try_rule(pmd, f"eth / {ip} / {l4}",
                         rss.format(f"{ip} {ip}-{l4} {l3_only} {only}"))
        for types in itertools.product(("ipv4", "ipv6"),
                                       ("", "ipv4-tcp ipv6-tcp ipv4-udp ipv6-udp")):
            for level in 1, 2:
                try_rule(pmd, "eth / ipv4 / udp / vxlan",
                         f"rss level {level} types {' '.join(types)} end queues 0 1 2 end")
        for ip, types in itertools.product(("ipv4", "ipv6"), ("esp", "ip esp")):
            try_rule(pmd, f"eth / {ip} / esp", rss.format(types))
        try_rule(pmd, "eth / ipv4 / udp / vxlan", "queue index 1")
        for verb in "create action_id 1 ingress", "update 1":
            pmd(f"flow indirect_action 0 {verb} action {rss.format('ipv4')} / end")
        pmd("port stop 0", "port config 0 loopback 1", "port start 0")
    with stock(machine, "--rxq=3", "--txq=3", "--enable-lro", "--mbuf-size=9000",
               "--max-lro-pkt-size=8192") as pmd:
        pmd(*HASH_PORTS_TOO)


@scenario("--generate")
def net_mlx5_recovering(machine):
    with stock(machine, devargs="rx_vec_en=0") as pmd:
        pmd("start")
        for fault, counter in ("tx-error", "tx_errors"), ("rx-error", "rx_errors"):
            machine.ctl("fault", fault)
            until(lambda: counters(machine)[counter] == 1, "the fault to strike")
            sent = counters(machine)["tx_packets"]
            until(lambda: counters(machine)["tx_packets"] > sent + 5000, "traffic to resume")


MACS = "eth src is 02:00:00:00:00:03 dst is 02:00:00:00:00:04"
TAG = "vlan tci spec 0xf005 tci mask 0xffff"
IPV4 = "ipv4 src is 192.0.2.1 dst is 192.0.2.2 tos is 255 ttl is 9"
IPV6 = "ipv6 src is ::1 dst is ::2 tc is 255 hop is 9"
PATTERNS = [
    *(f"{l2} / {ip} / {l4} src is 1 dst is 2" for l2 in (MACS, f"{MACS} / {TAG}")
      for ip in (IPV4, IPV6) for l4 in ("tcp flags is 2", "udp")),
    f"{MACS} type is 0x88b5", f"{MACS} / {TAG} inner_type is 0x88b5",
    f"{MACS} / {TAG} has_more_vlan is 1", f"{MACS} / {IPV6} has_frag_ext is 1",
    f"{MACS} / {TAG} / {IPV4} fragment_offset spec 1 fragment_offset last 0x3fff "
    "fragment_offset mask 0x3fff"]
INNER = [f"{MACS} / {TAG} / {IPV4} / tcp flags is 2 src is 1 dst is 2", f"{MACS} type is 0x88b5",
         f"{MACS} / {TAG} has_more_vlan is 1", f"{MACS} / {IPV6} flow is 5 / udp src is 1 dst is 2",
         f"{MACS} / {IPV6} has_frag_ext is 1"]
GENEVE = "udp / geneve vni is 7 protocol is 0x6558 optlen is 1"
GPE = "udp / vxlan-gpe vni is 7"
GTP = "udp / gtp teid is 7 msg_type is 255 v_pt_rsv_flags spec 7 v_pt_rsv_flags mask 7"
GRE = "gre protocol is 0x6558 c_bit is 1 k_bit is 1 s_bit is 1 / gre_key value is 7"
DEEPER_PATTERNS = [
    *(f"{MACS} / {TAG} / {ip} / {rest}" for ip in (IPV4, f"{IPV6} flow is 5") for rest in (
        "esp spi is 5", GENEVE, GPE, GTP, GRE, "udp / vxlan", f"{GPE} / ipv4 / udp",
        f"{GTP} / ipv4 / udp", f"{GTP} / {IPV6} flow is 5", "gre / ipv4 / udp",
        "udp / vxlan / eth / ipv4",
        *(f"udp / vxlan vni is 7 / {inner}" for inner in INNER))),
    f"{MACS} / {TAG} / {IPV4} / icmp type is 8 code is 1 ident is 1 seq is 1",
    *(f"{MACS} / {TAG} / {IPV6} {label} / icmp6 type is 128 code is 1"
      for label in ("", "flow is 5"))]


@scenario(attach="vm", profiles=("cx6dx",))
def net_mlx5_matching_deeper(machine):
    with stock(machine, "--rxq=2", "--txq=2", devargs="l3_vxlan_en=1") as pmd:
        for pattern, count in itertools.product(DEEPER_PATTERNS, ("", "count / ")):
            try_rule(pmd, pattern, f"mark id 7 / {count}queue index 1")
            try_rule(pmd, pattern, f"{count}drop")
    machine.run([BUILD / "test/test-ethdev", *machine.eal("mlx5"), "--",
                 "flow_takes_the_o_bit_of_geneve"])


@scenario(attach="vm", profiles=("cx6dx",))
def net_mlx5_beside_linux(guest):
    with stock(guest, "--rxq=2", "--txq=2") as pmd:
        for pattern, count in itertools.product(PATTERNS, ("", "count / ")):
            try_rule(pmd, pattern, f"mark id 7 / {count}queue index 1")
            try_rule(pmd, pattern, f"{count}drop")
    with stock(guest, "--rxq=2", "--txq=2", devargs=STOCK_WITHOUT_DEVX) as pmd:
        forward(pmd, MIXED[:2])


def depends_on_timing(name, fields):
    """Linux adapts its interrupt moderation, and asks for no CQE if another packet is waiting."""
    return name == "MODIFY_CQ" or (
        name == "SQ_WQE" and "kernel" in fields and "completion_mode" not in fields)


def steady_forms(text):
    return {forms.form_of(name, fields) for _, name, fields in forms.lines_of(text)
            if not depends_on_timing(name, fields)}


def record(name, folder):
    function, options, attach, profile = SCENARIOS[name]
    path = Path(folder) / f"{name}.record"
    with Machine(folder, "--record", path, *options, attach=attach, profile=profile) as machine:
        function(machine)
    return steady_forms(path.read_text())


def record_all(folder):
    return set().union(*(record(name, folder) for name in SCENARIOS))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        forms.store(record_all(temporary))
