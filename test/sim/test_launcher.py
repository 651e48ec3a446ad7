"""qpmd-sim's command line, its control channel, and what the shim does for a whole command."""

import json
import os
import re
import signal
import struct
import subprocess
import sys

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

import frames
from harness import ENV, TIMEOUT, SIM, Machine, until
from simtools import CLIENT, KERNEL_CONTRACT, counters, sim, stock

PCAP_HEADER = struct.pack("IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)


def record(kept, length):
    return struct.pack("4I", 0, 0, kept, length) + bytes(kept)


def assert_refused(result, words):
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1 and words in result.stderr, result.stderr


@pytest.mark.parametrize("options, words", [
    ("--profile cx9", "use cx4lx, cx5, cx6dx or cx7"),
    ("--function pod", "use pf, vf, trusted-vf, sf or switchdev"),
    ("--function sf --attach vm", "only the shim has --function sf"),
    ("--function vf --link ib", "use --ib-virtual"),
    ("--kernel 6.12", "the shim has no kernel"),
    ("--kernel 2.6 --attach vm", "use 6.1, 6.12, or a folder"),
    ("--fault pf-mtu=9000", "use --function vf"),
    ("--function vf --fault pf-mtu=10000", "use pf-mtu=N"),
    ("--fault old-kernel --attach vm", "give a guest --kernel"),
    ("--attach usb", "use verbs, vm or vfio"),
    ("--link token-ring", "use eth or ib"),
    ("--link ib --profile cx4lx", "has no InfiniBand"),
    ("--link eth,ib --profile cx4lx", "has no InfiniBand"),
    ("--link ib,eth --ports 3", "names 2 links"),
    ("--link ib,ib,ib,ib,ib", "one for each of up to 4"),
    ("--link ib,eth --ib-virtual 1 --attach vm", "needs a subnet and a physical port"),
    ("--ports 0", "from 1 to 4"),
    ("--unkind x", "--unkind takes a number"),
    ("--generate=size=10", "from 60 to"),
    ("--generate=colour=red", "knows no 'colour=red'"),
    ("--generate --loopback", "one source"),
    ("--repeat", "add --rx-pcap"),
    ("--lockstep --attach vm", "use --attach verbs"),
    ("--no-payload --loopback", "--no-payload leaves no frames"),
    ("--fault gremlin", "unknown fault"),
    ("--fault fail-command", "fail-command=N"),
    ("--fault read-limit=fast", "use read-limit=N"),
    ("--fault tx-error=4@0", "use SYNDROME@N"),
    ("--fault pkey=128:1", "use pkey=INDEX:PKEY"),
    ("--fault pkey=1:0x8001", "use ctl, with --link ib"),
    ("--fault hang", "use --attach vm"),
    ("--rx-pcap /nonexistent", "No such file"),
    ("--tx-pcap /nonexistent/out", "cannot create"),
    ("--report /nonexistent/out", "cannot create"),
    ("--record /nonexistent/out", "cannot create"),
    ("--tap a-name-that-is-far-too-long", "cannot name an interface"),
    ("--frobnicate", "--help"),
    ("stray", "put -- before the command"),
])
def test_a_bad_option_gets_one_line(options, words):
    assert_refused(sim(*options.split(), "--", "echo", "ran"), words)


@pytest.mark.parametrize("content, words", [
    (b"", "truncated"),
    (b"not a capture at all, but long enough", "unknown file format"),
    (PCAP_HEADER[:-4] + struct.pack("I", 242), "name an Ethernet capture"),
    (PCAP_HEADER + record(60, 60)[:-1], "truncated"),
    (PCAP_HEADER + record(60, 60) + record(60, 100), "frame 2 was cut to 60"),
    (PCAP_HEADER + record(5, 5), "frame 1 has 5 bytes"),
])
def test_a_bad_capture_gets_one_line(tmp_path, content, words):
    path = tmp_path / "in.pcap"
    path.write_bytes(content)
    assert_refused(sim("--rx-pcap", path, "--", "echo", "ran"), words)
    assert_refused(sim("--", SIM, "ctl", "replay", path), words)


def test_ctl_says_what_it_takes_and_where():
    assert_refused(sim("ctl", "report"), "only inside a command")
    assert_refused(sim("--", SIM, "ctl", "link", "sideways"), "link up|down")
    assert_refused(sim("--", SIM, "ctl", "link", "down", "mlx5_1"), "no such NIC")
    assert_refused(sim("--", SIM, "ctl", "fault", "gremlin"), "unknown fault")


def test_each_nic_has_its_own_link_type_and_cable():
    result = sim("--link", "ib,eth,eth", "--", "sh", "-c",
                 "qpmd-sim ctl link down mlx5_1 && ibv_devinfo && ls $SYSFS_PATH/class/net")
    ports = re.findall(r"(?s)hca_id:\s+(\w+).*?state:\s+(\w+).*?link_layer:\s+(\w+)", result.stdout)
    assert sorted(ports) == [("mlx5_0", "PORT_ACTIVE", "InfiniBand"),
                             ("mlx5_1", "PORT_DOWN", "Ethernet"),
                             ("mlx5_2", "PORT_ACTIVE", "Ethernet")]
    assert result.stdout.split()[-3:] == ["eth1", "eth2", "ib0"]


def test_the_command_keeps_its_streams_preloads_and_status(tmp_path):
    result = sim("--", "sh", "-c", 'cat; echo "$LD_PRELOAD" >&2; exit 7', input="in\n",
                 env={**ENV, "LD_PRELOAD": "libm.so.6", "TMPDIR": tmp_path})
    assert (result.returncode, result.stdout) == (7, "in\n")
    assert result.stderr.startswith("libm.so.6:/")
    assert list(tmp_path.iterdir()) == []
    assert sim("--", "no-such-program").returncode == 127


def test_a_signal_reaches_the_command():
    with subprocess.Popen([SIM, "--", "sh", "-c", "echo; exec sleep 100"],
                          stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        launcher.terminate()
        assert launcher.wait(TIMEOUT) == 128 + signal.SIGTERM


def test_a_killed_run_leaves_no_folder(tmp_path):
    with subprocess.Popen([SIM, "--", "sh", "-c", "echo; exec sleep 100"], stdout=subprocess.PIPE,
                          env={**ENV, "TMPDIR": str(tmp_path)}, start_new_session=True) as launcher:
        launcher.stdout.readline()
        assert list(tmp_path.iterdir())
        os.killpg(launcher.pid, signal.SIGKILL)
    until(lambda: not list(tmp_path.iterdir()), "the folder to go")


def test_one_run_can_lie_inside_another():
    result = sim("--", SIM, "--profile", "cx6dx", "--ports", 2, "--", "ibv_devinfo", "-d", "mlx5_1")
    assert result.returncode == 0 and "4125" in result.stdout


def test_only_an_explicit_close_leaks(tmp_path):
    assert sim("--", CLIENT, "verbs", "free", "close").returncode == 0
    assert sim("--", CLIENT, "verbs").returncode == 0
    result = sim("--report", tmp_path / "report", "--", CLIENT, "verbs", "close")
    assert result.returncode == 70 and "a PD" in result.stderr
    violations = json.loads((tmp_path / "report").read_text())["violations"]
    assert [violation["kind"] for violation in violations] == ["leak"]


def test_a_killed_process_leaves_no_object_and_its_counters(tmp_path):
    with Machine(tmp_path) as machine:
        alive = machine.run([CLIENT, "verbs", "qpmd-sim ctl report"])
        machine.attempt([CLIENT, "verbs", "kill -KILL $PPID"])
        after = machine.report()["nics"][0]
    assert '"pd": 1' in alive
    assert after["objects"] == {} and after["commands"]["ALLOC_PD"] == 2


@pytest.mark.parametrize("fault, step, error", [
    ("no-net-raw", "raw-qp", "EPERM"),
    ("memlock=65536", "register", "ENOMEM"),
    ("memlock=0", "register", "EPERM"),
    ("fail-command=1", "register", "EIO"),
    ("fatal", "register", "ENOLINK"),
    ("remove", "register", "EIO"),
])
def test_a_fault_gives_the_kernels_error(fault, step, error):
    result = sim("--", CLIENT, "verbs", step, f"qpmd-sim ctl fault {fault}", step)
    assert result.returncode == 0
    assert result.stdout.splitlines()[1::2] == [f"{step}: ok", f"{step}: {error}"]


def test_the_shim_keeps_the_kernels_contract():
    result = sim("--loopback", "--", KERNEL_CONTRACT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_frames_that_nobody_takes_do_not_hold_up_a_wait(tmp_path):
    with Machine(tmp_path) as machine:
        machine.replay(frames.flows(3, seed=1))
        assert counters(machine)["rx_unsteered"] == 3


def test_a_wait_gives_up_on_a_queue_that_is_not_polled(tmp_path):
    frames.write(tmp_path / "in.pcap", [bytes(frames.ether() / IP(dst="192.0.2.1"))] * 200)
    with Machine(tmp_path) as machine, stock(machine, "--rxd=64"):
        machine.ctl("replay", "in.pcap")
        status, output = machine.attempt("qpmd-sim ctl wait 1")
    assert status == 1 and "poll its queues" in output


def first_sent(tmp_path, count, *options):
    """The first frames that net_mlx5 forwards from an endless source."""
    with Machine(tmp_path, *options) as machine, stock(machine) as pmd:
        while counters(machine)["tx_packets"] < count:
            pmd("start", "stop")
    os.truncate(machine.tx_pcap, min(count * 2000, machine.tx_pcap.stat().st_size))
    return frames.read(machine.tx_pcap)[:count]


def test_the_generator_makes_valid_numbered_frames(tmp_path):
    packets = [Ether(data) for data in first_sent(tmp_path, 48,
                                                  "--generate=size=imix,kinds=mixed,vlan=5")]
    kinds = {tuple(packet.layers()[2:4]) for packet in packets}
    assert kinds == {(IP, TCP), (IP, UDP), (IPv6, TCP), (IPv6, UDP)}
    for number, packet in enumerate(packets):
        sent = bytes(packet)
        del packet[3].chksum
        assert bytes(packet) == sent and packet[Dot1Q].vlan == 5
        payload = bytes(packet[3].payload)
        assert len(payload) < 8 or int.from_bytes(payload[:8], "big") == number


def test_a_capture_repeats(tmp_path):
    packets = list(map(bytes, frames.flows(3, seed=2)))
    frames.write(tmp_path / "in.pcap", packets)
    assert first_sent(tmp_path, 9, "--rx-pcap", "in.pcap", "--repeat") == 3 * packets


PING_THROUGH_TAP = """
import subprocess, sys
sys.path[:0] = sys.argv[2:]
from harness import Machine
from simtools import stock
with Machine(sys.argv[1], "--tap", "cable") as machine:
    with stock(machine, "--forward-mode=icmpecho") as pmd:
        pmd("start")
        subprocess.run("ip addr add 192.0.2.1/24 dev cable && ip link set cable up && "
                       "ping -c 1 -w 60 192.0.2.2", shell=True, check=True)
"""


def test_a_tap_carries_a_ping_both_ways(tmp_path):
    if not os.access("/dev/net/tun", os.W_OK) or subprocess.call(["unshare", "-Urn", "true"]):
        pytest.skip("needs /dev/net/tun and user namespaces")
    result = subprocess.run(["unshare", "-Urn", sys.executable, "-c", PING_THROUGH_TAP, tmp_path,
                             *sys.path], env=ENV, capture_output=True, text=True)
    assert result.returncode == 0 and "1 received" in result.stdout, result.stdout + result.stderr
