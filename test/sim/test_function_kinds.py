"""Linux and net_mlx5 judge the model's kinds of function, its cx7 profile and other kernels."""

import re
import time

import pytest
from scapy.layers.inet import IP, UDP

import frames
from harness import Machine, Testpmd, need_guest, until
from simtools import counters, forward_with_rss, separate, sim, stock

PTP_TIME = ("import os, time; "
            "print(time.clock_gettime_ns(~os.open('/dev/ptp0', os.O_RDONLY) << 3 | 3))")


def frame(dst=frames.NIC_MAC):
    return frames.ether(dst) / IP(src="192.0.2.9", dst="192.0.2.8") / UDP() / bytes(18)


def test_stock_reads_timestamps_in_real_time(tmp_path):
    with Machine(tmp_path, profile="cx7") as machine:
        with stock(machine, "--enable-rx-timestamp") as pmd:
            before = time.monotonic_ns()
            pmd.receive([frame()])
            stamp = int(re.search(r"timestamp (\d+)", pmd.output())[1])
    assert before < stamp < time.monotonic_ns()


@pytest.mark.long
def test_stock_forwards_on_a_subfunction(tmp_path):
    """It looks for the auxiliary bus in /sys alone, so that is mounted in a namespace."""
    script = 'mount --bind "$SYSFS_PATH/bus" /sys/bus && exec "$@"'
    packets = list(map(bytes, frames.flows(50, seed=1)))
    with Machine(tmp_path, "--function", "sf", profile="cx6dx") as machine:
        with Testpmd(machine, driver="mlx5",
                     env=("unshare", "-Urmn", "sh", "-c", script, "sh")) as pmd:
            pmd("start")
            machine.replay(packets)
            assert machine.sent(len(packets)) == packets


def test_an_uplink_in_switchdev_mode_is_the_last_port():
    output = sim("--function", "switchdev", "--", "ibv_devinfo").stdout
    assert re.findall(r"state:\s+PORT_(\w+)", output) == ["DOWN", "DOWN", "ACTIVE"]


@pytest.mark.long
@pytest.mark.parametrize("function, profile, kernel", [("vf", "cx7", "6.12"),
                                                       ("trusted-vf", "cx5", "6.1")])
def test_linux_and_stock_run_on_a_virtual_function(tmp_path, function, profile, kernel):
    with Machine(tmp_path, "--function", function, "--kernel", kernel, "--ports", 2,
                 attach="vm", profile=profile) as guest:
        assert guest.run("uname -r").startswith(f"{kernel}.")
        separate(guest, "eth")
        guest.run("ping -c 1 -w 60 192.0.2.2")
        assert "not supported" in guest.attempt("ethtool -A eth0 rx on")[1]

        guest.run("ip link set eth0 mtu 9000 && ip -n peer link set eth1 mtu 9000")
        guest.attempt("ping -c 1 -w 1 -s 4000 192.0.2.2")
        assert counters(guest)["tx_oversize"] > 0
        guest.ctl("fault", "pf-mtu=9000")
        guest.run("ping -c 1 -w 60 -s 4000 192.0.2.2")

        guest.run("ip -n peer link set eth1 down && ip neigh flush dev eth0")
        guest.run("ip link set eth0 mtu 1500 promisc on")
        guest.sent(0)
        forward_with_rss(guest)
        before = counters(guest)["rx_packets"]
        guest.replay([frame("02:00:00:00:00:42")])
        assert counters(guest)["rx_packets"] - before == (function == "trusted-vf")

        if profile == "cx7":
            assert "Speed: 400000Mb/s" in guest.run("ethtool eth0")
            before = time.monotonic_ns()
            clock = int(guest.run(["/usr/bin/python3", "-c", PTP_TIME]))
            assert before < clock < time.monotonic_ns()
        guest.run("rmmod mlx5_ib mlx5_core")
        until(lambda: not guest.report()["nics"][0]["objects"], "the objects to go")


@pytest.mark.long
def test_linux_does_without_an_l2_table(tmp_path):
    with Machine(tmp_path, "--kernel", "6.12", "--fault", "quirk=no-l2-table",
                 attach="vm") as guest:
        assert "SET_L2_TABLE_ENTRY" not in guest.report()["nics"][0]["commands"]


def test_a_folder_without_a_kernel_is_refused(tmp_path):
    need_guest()
    result = sim("prepare", tmp_path)
    assert result.returncode == 69 and "holds no kernel with its modules" in result.stderr
