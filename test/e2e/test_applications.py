"""Debian's dpdk-telemetry.py, dpdk-test and Open vSwitch, unmodified."""

import json
import re

import frames
from harness import BUILD, PCI, Machine, Program, Testpmd, leave_out, until

PACKETS = list(map(bytes, frames.flows(50, seed=9)))
OVS = BUILD / "unpacked/usr"


def test_telemetry_reports_the_port(tmp_path):
    with Machine(tmp_path) as machine:
        eal = [option for option in machine.eal() if option != "--no-shconf"]
        with Testpmd(machine, eal=eal) as pmd:
            pmd("start")
            machine.replay(PACKETS)
            machine.sent(len(PACKETS))
            pmd("stop")
            output = machine.run("printf '/ethdev/%s,0\\n' stats xstats link_status info | "
                                 "/usr/bin/python3 /usr/bin/dpdk-telemetry.py")
    stats, xstats, link, info = (next(iter(json.loads(line).values()))
                                 for line in output.splitlines() if line.startswith('{"/ethdev'))
    assert stats["ipackets"] == stats["opackets"] == xstats["rx_q0_packets"] == len(PACKETS)
    assert stats["ibytes"] == xstats["tx_good_bytes"] == sum(map(len, PACKETS))
    assert xstats["rx_out_of_buffer"] == 0
    assert (link["status"], link["speed"]) == ("UP", 100000)
    assert (info["name"], info["mtu"]) == ("net_qpmd0", 1500)


def test_open_vswitch_plugs_the_port_in_forwards_and_reconfigures(tmp_path):
    if not OVS.is_dir():
        leave_out("Open vSwitch is not unpacked: run test/run.sh")

    def get(column):
        return machine.attempt(f"ovs-vsctl get Interface p0 {column}")[1].split()[-1]

    with Machine(tmp_path, attach="vm") as machine:
        machine.run(f"modprobe tun && export PATH={OVS}/bin:{OVS}/sbin:$PATH "
                    "OVS_RUNDIR=/run OVS_DBDIR=/run OVS_LOGDIR=/run")
        machine.run(f"ovsdb-tool create /run/conf.db {OVS}/share/openvswitch/vswitch.ovsschema && "
                    "ovsdb-server --remote=punix:/run/db.sock --pidfile --detach && "
                    "ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:dpdk-init=true "
                    "other_config:per-port-memory=true other_config:pmd-cpu-mask=2 "
                    "other_config:dpdk-extra='--no-pci -d librte_net_qpmd.so'")
        with Program(machine, OVS / "lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk", "--pidfile",
                     "-vconsole:warn"):
            machine.run("ovs-vsctl add-br br0 -- set Bridge br0 datapath_type=netdev "
                        "fail_mode=secure -- add-port br0 p0 -- set Interface p0 type=dpdk "
                        f"options:dpdk-devargs=net_qpmd0,dev={PCI[0]}")
            machine.run("ovs-ofctl add-flow br0 in_port=p0,actions=in_port")
            assert get("link_state") == "up"
            machine.replay(PACKETS)
            assert sorted(machine.sent(len(PACKETS))) == sorted(PACKETS)

            jumbo = [frame + bytes(7000) for frame in PACKETS]
            machine.run("ovs-vsctl set Interface p0 mtu_request=9000 options:n_rxq=3")
            until(lambda: get("mtu") == "9000", "the new MTU")
            machine.replay(jumbo)
            assert sorted(machine.sent(len(jumbo))) == sorted(jumbo)
            until(lambda: get("statistics:rx_packets") == str(2 * len(PACKETS)), "the count")
        machine.run("ovs-appctl -t ovsdb-server exit")


def test_pmd_perf_autotest_passes_in_loopback_mode(tmp_path):
    with Machine(tmp_path, capture=False) as machine:
        with Program(machine, "env", "DPDK_TEST=pmd_perf_autotest", "dpdk-test",
                     *machine.eal(megabytes=512)) as program:
            until(lambda: machine.counter("rx_packets") > 200_000, "frames to go round")
            # Its own way to stop short of two seconds' worth of packets at the link's speed.
            assert program.kill("USR1") == 0
        forwarded = int(program.says(r"(\d+) packet, ")[1])
        assert 100_000 < forwarded <= machine.counter("rx_packets") <= machine.counter("tx_packets")
        assert re.search(r"Result: \d+ cycles per packet\nTest OK", program.output())
