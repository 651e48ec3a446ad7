"""Open vSwitch, Suricata and grout, as Debian ships them, on net_mlx5 and on an installed qpmd.

Each has one configuration. The two runs differ only in the variable QPMD_DEVICES.
"""

import contextlib
import itertools
import json
import os
import re
import typing
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

import frames
from harness import BUILD, PCI, Machine, Program, leave_out, until

CPUS = sorted(os.sched_getaffinity(0))
NEXT_HOP_MAC = "02:00:00:00:00:42"
FLOWS = list(frames.flows(100, seed=17))
DRIVER_NAMES = {"mlx5": "mlx5_pci", "qpmd": "net_qpmd"}


def start(machine, driver, *command):
    """These programs make tap interfaces and routes, so each gets a network namespace."""
    selection = [f"QPMD_DEVICES={PCI[0]}"] * (driver == "qpmd")
    return Program(machine, "env", *selection, "unshare", "-Urn", *command)


def on_both_drivers(observe, folder, *arguments):
    """What was observed, which must be the same on both."""
    outcomes = []
    for driver in DRIVER_NAMES:
        (folder / driver).mkdir()
        with Machine(folder / driver) as machine:
            outcomes.append(observe(machine, driver, *arguments))
    assert outcomes[1] == outcomes[0]
    return outcomes[1]


def exchange(machine, packets, answers):
    machine.replay(packets)
    return sorted(machine.sent(answers))


OVS_MEMORY = "--no-huge --legacy-mem -m 1024 --iova-mode=va"
OVS_SETTINGS = f"""
ovs-vsctl add-br br0 -- set Bridge br0 datapath_type=netdev fail_mode=secure
ovs-vsctl add-port br0 p0 -- set Interface p0 type=dpdk options:dpdk-devargs={PCI[0]} \
    options:n_rxq=2
ovs-ofctl add-flow br0 in_port=p0,udp,actions=drop
ovs-ofctl add-flow br0 in_port=p0,tcp,actions=mod_vlan_vid:5,in_port
ovs-ofctl add-flow br0 in_port=p0,ipv6,actions=mod_dl_dst:{NEXT_HOP_MAC},in_port
"""


def switched(packet):
    if IPv6 in packet:
        return bytes(frames.ether(NEXT_HOP_MAC) / packet.payload)
    return TCP in packet and bytes(frames.ether() / Dot1Q(vlan=5) / packet.payload)


@contextlib.contextmanager
def open_vswitch(machine, driver, usr, eal, settings, offload="false"):
    machine.run(f"export PATH={usr}/bin:{usr}/sbin:$PATH; "
                "export OVS_{RUN,DB,LOG}DIR=$RUNTIME_DIRECTORY")
    machine.run(f"ovsdb-tool create $OVS_DBDIR/conf.db {usr}/share/openvswitch/vswitch.ovsschema")
    with Program(machine, "sh", "-c", "exec ovsdb-server --remote=punix:$OVS_RUNDIR/db.sock"):
        machine.run("ovs-vsctl --retry --no-wait init -- set Open_vSwitch . "
                    "other_config:dpdk-init=true other_config:per-port-memory=true "
                    f"other_config:hw-offload={offload} "
                    f"other_config:pmd-cpu-mask={1 << CPUS[-1]:x} "
                    f"other_config:dpdk-extra='{OVS_MEMORY} {eal}'")
        with start(machine, driver, usr / "lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
                   "--pidfile", "-vconsole:warn") as switch:
            for line in settings.strip().splitlines():
                machine.run(line)
            yield
            machine.run("ovs-vsctl del-port p0 && ovs-appctl -t ovs-vswitchd-dpdk exit --cleanup")
            assert switch.ended() == 0


def observe_open_vswitch(machine, driver, usr, eal):
    def get(column):
        return machine.attempt(f"ovs-vsctl get Interface p0 {column}")[1].split()[-1].strip('"')

    def rules():
        return sorted(re.findall(r"n_packets=(\d+), n_bytes=(\d+), .* (\w+),in_port",
                                 machine.run("ovs-ofctl dump-flows br0")))

    with open_vswitch(machine, driver, usr, eal, OVS_SETTINGS):
        assert get("status:driver_name") == DRIVER_NAMES[driver]
        kept = [packet for packet in FLOWS if switched(packet)]
        wire = exchange(machine, FLOWS, len(kept))
        assert wire == sorted(map(switched, kept))
        until(lambda: (get("statistics:rx_packets"), get("statistics:tx_packets")) ==
              (str(len(FLOWS)), str(len(kept))), "the port's counts")
        seen = {name: get(name) for name in (
            "link_state", "link_speed", "mac_in_use", "status:numa_id", "statistics:tx_bytes",
            "statistics:rx_errors")}
        # Open vSwitch turns KEEP_CRC on, and net_mlx5's vector burst then counts each FCS.
        assert int(get("statistics:rx_bytes")) == sum(
            len(packet) + 4 * (driver == "mlx5") for packet in FLOWS)

        machine.run("ovs-vsctl set Interface p0 mtu_request=9000 options:n_rxq=3")
        until(lambda: get("mtu") == "9000", "the new MTU")
        jumbo = [packet / bytes(7000) for packet in kept]
        assert exchange(machine, jumbo, len(jumbo)) == sorted(map(switched, jumbo))

        total = len(FLOWS) + len(jumbo)
        until(lambda: sum(int(rule[0]) for rule in rules()) == total, "the rules' counts")
        seen["rules"] = rules()
    return seen


OVS_TUNNEL_SETTINGS = f"""
ovs-vsctl add-br phy -- set Bridge phy datapath_type=netdev other_config:hwaddr={frames.NIC_MAC}
ovs-vsctl add-port phy p0 -- set Interface p0 type=dpdk options:dpdk-devargs={PCI[0]} \
    options:n_rxq=2
ovs-vsctl add-br br0 -- set Bridge br0 datapath_type=netdev fail_mode=secure
ovs-vsctl add-port br0 vx -- set Interface vx type=vxlan options:remote_ip=192.0.2.2 options:key=7
nsenter --preserve-credentials -U -n -t $(<$OVS_RUNDIR/ovs-vswitchd-dpdk.pid) \
    sh -c 'ip addr add 192.0.2.1/24 dev phy && ip link set phy up'
ovs-appctl -t ovs-vswitchd-dpdk tnl/neigh/set phy 192.0.2.2 {frames.PEER_MAC}
ovs-ofctl add-flow br0 in_port=vx,actions=in_port
"""


def observe_offloaded_tunnel(machine, driver, usr, eal):
    """Open vSwitch takes each frame out of the tunnel, and puts it back in."""
    def datapath_flows():
        flows = machine.run("ovs-appctl -t ovs-vswitchd-dpdk dpctl/dump-flows -m")
        return [line for line in flows.splitlines() if "in_port(p0)" in line]

    outer = frames.ether() / IP(src="192.0.2.2", dst="192.0.2.1") / UDP() / VXLAN(flags=8, vni=7)
    inner = [bytes(packet) for packet in FLOWS[:20]]
    with open_vswitch(machine, driver, usr, eal, OVS_TUNNEL_SETTINGS, "true"):
        for _ in range(2):  # before the rules are in the NIC, and after
            returned = set()

            def all_returned():
                machine.replay([*(outer / frame for frame in inner), *FLOWS[:20]])
                returned.update(frame[len(outer):] for frame in machine.sent(0))
                return returned >= set(inner)

            until(all_returned, "the frames to come back")
            until(lambda: datapath_flows() and all("offloaded:partial" in flow
                                                   for flow in datapath_flows()), "the rules")
        return sum("tnl_pop" in flow for flow in datapath_flows())


def check_open_vswitch(folder, usr, eal=""):
    seen = on_both_drivers(observe_open_vswitch, folder, usr, eal)
    assert (seen["link_state"], seen["mac_in_use"]) == ("up", frames.NIC_MAC)
    (folder / "tunnel").mkdir()
    assert on_both_drivers(observe_offloaded_tunnel, folder / "tunnel", usr, eal) > 0


def test_open_vswitch_switches_alike(tmp_path):
    check_open_vswitch(tmp_path, Path("/usr"))


@pytest.mark.long
def test_this_debians_open_vswitch_switches_alike_with_a_driver_that_is_not_installed(tmp_path):
    if not (BUILD / "unpacked").is_dir():
        leave_out("Open vSwitch is not unpacked: run test/run.sh")
    check_open_vswitch(tmp_path, BUILD / "unpacked/usr", "-d librte_net_qpmd.so")


# No CPU is set aside for Suricata's other threads, so that two CPUs suffice for two workers.
SURICATA_SETTINGS = f"""%YAML 1.1
---
dpdk:
  eal-params:
    proc-type: primary
    no-huge:
    m: 512
    iova-mode: va
  interfaces:
    - interface: {PCI[0]}
      threads: 2
      promisc: true
      multicast: true
      checksum-checks: true
      checksum-checks-offload: true
      mtu: 1500
      mempool-size: 8191
      mempool-cache-size: 257
      rx-descriptors: 1024
      tx-descriptors: 1024
      copy-mode: ips
      copy-iface: {PCI[0]}
threading:
  set-cpu-affinity: yes
  cpu-affinity:
    management-cpu-set:
      cpu: []
    worker-cpu-set:
      cpu: {CPUS[:2]}
      mode: exclusive
stream:
  checksum-validation: yes
stats:
  enabled: yes
  interval: 1
outputs:
  - eve-log:
      enabled: yes
      filename: eve.json
      types: [alert, stats: {{threads: yes}}]
"""
SURICATA_RULES = """
alert http any any -> any any (http.uri; content:"/watched"; sid:1;)
drop http any any -> any any (http.uri; content:"/blocked"; sid:2;)
"""


class Session(typing.NamedTuple):
    port: int
    network: str
    tags: list
    path: str
    wrong_checksum: int | None

    def segment(self, src, dst, **tcp):
        frame = frames.ether()
        for tag in self.tags:
            frame /= Dot1Q(vlan=tag)
        return frame / frames.ip(src, dst) / TCP(**tcp)

    def frames(self):
        """A TCP handshake, and an HTTP request."""
        hosts = f"{self.network}{self.port % 100 + 2}", f"{self.network}1"
        request = f"GET {self.path} HTTP/1.1\r\nHost: example.com\r\n\r\n"
        return [bytes(frame).ljust(60, b"\0") for frame in (
            self.segment(*hosts, sport=self.port, flags="S", seq=0),
            self.segment(*hosts[::-1], sport=80, dport=self.port, flags="SA", seq=0, ack=1),
            self.segment(*hosts, sport=self.port, flags="A", seq=1, ack=1),
            self.segment(*hosts, sport=self.port, flags="PA", seq=1, ack=1,
                         chksum=self.wrong_checksum) / request)]


def observe_suricata(machine, driver, packets, passed):
    def events(kind):
        lines = (machine.folder / "eve.json").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event_type"] == kind]

    def final_stats():
        """A worker publishes its counts only when it receives packets."""
        machine.replay(packet for packet in FLOWS[:20] if UDP in packet)
        return [event["stats"] for event in events("stats")
                if event["stats"]["decoder"]["tcp"] == len(packets)]

    (machine.folder / "suricata.yaml").write_text(SURICATA_SETTINGS)
    (machine.folder / "test.rules").write_text(SURICATA_RULES)
    # It is killed in the end: on a busy host, its workers can miss each other as they shut down.
    with start(machine, driver, "suricata", "--dpdk", "-c", "suricata.yaml", "-S", "test.rules",
               "-l", ".") as suricata:
        suricata.says("Engine started")
        assert ("mlx5_net: " in suricata.output()) == (driver == "mlx5")
        wire = exchange(machine, packets, passed)
        stats = until(final_stats, "Suricata's counts")[-1]
    return {"wire": wire + [frame for frame in machine.sent(0) if TCP in Ether(frame)],
            "alerts": sorted((event["src_port"], event["alert"]["signature_id"])
                             for event in events("alert")),
            "by worker": [thread["decoder"]["tcp"]
                          for name, thread in sorted(stats["threads"].items()) if name[0] == "W"],
            "wrong checksums": stats["tcp"]["invalid_checksum"]}


def test_suricata_alerts_and_drops_alike(tmp_path):
    requests = ("/", None), ("/watched", None), ("/blocked", None), ("/watched", 1)
    sessions = [Session(10000 + index, network, tags, *request)
                for index, (network, tags, request) in enumerate(itertools.product(
                    ("192.0.2.", "2001:db8::"), ([], [5], [5, 6]), requests))]
    packets = [frame for session in sessions for frame in session.frames()]
    passed = [frame for frame in packets if b"/blocked" not in frame]
    seen = on_both_drivers(observe_suricata, tmp_path, packets, len(passed))
    assert seen["wire"] == sorted(passed)
    assert seen["alerts"] == [(session.port, 1 if session.path == "/watched" else 2)
                              for session in sessions
                              if session.path != "/" and not session.wrong_checksum]
    assert seen["wrong checksums"] == len(sessions) / len(requests)
    assert len(seen["by worker"]) == 2 and all(seen["by worker"])


GROUT_SETTINGS = f"""
interface add port p0 devargs {PCI[0]} rxqs 2
interface add vlan p0.5 parent p0 vlan_id 5
address add 192.0.2.1/24 iface p0
address add 2001:db8::1/64 iface p0
address add 198.51.100.1/24 iface p0.5
address add 2001:db8:1::1/64 iface p0.5
nexthop add l3 iface p0.5 id 4 address 198.51.100.2 mac {NEXT_HOP_MAC}
nexthop add l3 iface p0.5 id 6 address 2001:db8:1::2 mac {NEXT_HOP_MAC}
route add 203.0.113.0/24 via id 4
route add 2001:db8:2::/48 via id 6
"""


def to_route(index, hops=64, **header):
    """The odd ones are IPv6."""
    l3 = (IPv6(src="2001:db8::2", dst=f"2001:db8:2::{index:x}", hlim=hops) if index % 2 else
          IP(src="192.0.2.2", dst=f"203.0.113.{index}", ttl=hops, **header))
    return l3 / UDP(sport=10000 + index, dport=7000) / bytes(18 + 13 * index)


def observe_grout(machine, driver):
    def show(command):
        output = machine.run(f"grcli --json {command}")
        return json.JSONDecoder().raw_decode(output, re.search(r"^[\[{]", output, re.M).start())[0]

    def by_node():
        return {row["node"]: row["packets"] for row in show("stats show software")}

    def routed():
        return [frame for frame in frames.read(machine.tx_pcap) if UDP in Ether(frame)]

    (machine.folder / "grout.init").write_text(GROUT_SETTINGS)
    machine.run("export GROUT_SOCK_PATH=$RUNTIME_DIRECTORY/grout.sock")
    with start(machine, driver, "grout", "--test-mode", "--metrics", "unix:metrics.sock") as grout:
        until(lambda: machine.attempt("grcli interface show")[0] == 0, "grout's socket")
        machine.run("grcli --err-exit --file grout.init")
        until(lambda: "running" in show("interface show name p0")["flags"], "the link")
        port = show("interface show name p0")
        assert port["driver"] == DRIVER_NAMES[driver]
        machine.replay([
            *(frames.ether() / to_route(index, chksum=1) for index in range(0, 20, 2)),
            *(frames.ether(NEXT_HOP_MAC) / to_route(index) for index in range(10)),
            *(frames.ether() / to_route(index) for index in range(100))])
        until(lambda: len(routed()) >= 100, "the routed frames")
        until(lambda: by_node().get("ip_input", 0) + by_node().get("ip6_input", 0) == 110,
              "grout's counts")
        seen = {"port": [port[name] for name in ("mac", "mtu", "n_rxq", "flags")],
                **{node: count for node, count in by_node().items()
                   if re.match("port_rx|ip_input", node)}}
        assert grout.kill("TERM") == 0
    return {**seen, "wire": sorted(routed())}


def test_grout_routes_alike(tmp_path):
    seen = on_both_drivers(observe_grout, tmp_path)
    assert seen["port_rx-p0q0"] and seen["port_rx-p0q1"] and seen["ip_input_bad_checksum"] == 10
    header = Ether(dst=NEXT_HOP_MAC, src=frames.NIC_MAC) / Dot1Q(vlan=5)
    assert seen["wire"] == sorted(bytes(header / to_route(index, hops=63))
                                  for index in range(100))
