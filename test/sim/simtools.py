"""What the model's end-to-end tests share."""

import contextlib
import functools
import os
import re
import subprocess

import pytest

import frames
from harness import BUILD, ENV, TIMEOUT, SIM, Testpmd

CLIENT = BUILD / "test/sim/client"
KERNEL_CONTRACT = BUILD / "test/sim/kernel_contract"

TCP_TRANSFER = """
import socket, sys
data = bytes(range(251)) * 4000
family, server = (socket.AF_INET6 if ":" in sys.argv[2] else socket.AF_INET), (sys.argv[2], 5001)
if sys.argv[1] == "serve":
    peer = socket.create_server(server, family=family).accept()[0]
    print("intact" if peer.makefile("rb").read() == data else "damaged")
else:
    while (peer := socket.socket(family)).connect_ex(server):
        peer.close()
    peer.sendall(data)
"""

# net_mlx5 applies new hash types when the port next starts.
HASH_PORTS_TOO = "port config all rss all", "port stop 0", "port start 0"


def stock(machine, *options, devargs=""):
    return Testpmd(machine, *options, driver="mlx5", devargs=devargs)


def counters(machine):
    return machine.report()["nics"][0]["counters"]


def forward_with_rss(machine, devargs="", ports=True):
    packets = list(frames.flows(300, seed=1))
    with stock(machine, "--rxq=4", "--txq=4", devargs=devargs) as pmd:
        modes = pmd("show rxq info 0 0", "show txq info 0 0")
        pmd(*HASH_PORTS_TOO * ports, "start")
        machine.replay(packets)
        assert sorted(machine.sent(len(packets))) == sorted(map(bytes, packets))
        spread = re.findall(r"Queue= (\d) -> TX.*\n +RX-packets: (\d+)", pmd("stop"))
    queues = [frames.rss_hash(packet, ports=ports) % 4 for packet in packets]
    assert spread == [(str(queue), str(queues.count(queue))) for queue in range(4)]
    return modes


def sim(*words, **options):
    """Runs qpmd-sim to its end."""
    options = {"env": ENV, "input": "", "timeout": TIMEOUT, **options}
    return subprocess.run([SIM, *map(str, words)], capture_output=True, text=True, **options)


@functools.cache
def guest_obstacle():
    return sim("prepare", timeout=None)


def need_guest():
    """Skips the test where no guest can run, except in CI, which must run them all."""
    if guest_obstacle().returncode:
        (pytest.fail if "CI" in os.environ else pytest.skip)(guest_obstacle().stderr)


def separate(guest, link):
    """Gives the two interfaces addresses, the second in the network namespace `peer`."""
    guest.run(f"ip netns add peer && ip link set {link}1 netns peer")
    guest.run(f"ip addr add 192.0.2.1/24 dev {link}0")
    guest.run(f"ip -n peer addr add 192.0.2.2/24 dev {link}1 && ip -n peer link set {link}1 up")


def transfer_by_tcp(guest, address="192.0.2.2"):
    (guest.folder / "transfer.py").write_text(TCP_TRANSFER)
    assert "intact" in guest.run(
        f"ip netns exec peer /usr/bin/python3 transfer.py serve {address} &"
        f" /usr/bin/python3 transfer.py send {address}; wait $!")


def add_ipv6(guest, inside, interface, address):
    guest.run(f"{inside} sysctl net.ipv6.conf.{interface}.disable_ipv6=0 && "
              f"{inside} ip addr add {address}/64 dev {interface} nodad")


@contextlib.contextmanager
def tunnel(guest, kind, subnet="192.0.2."):
    """Its far end has the addresses 198.51.100.2 and 2001:db8:1::2."""
    for inside, own, other in ("", 1, 2), ("ip netns exec peer", 2, 1):
        local = f"local {subnet}{own}" * ("gre" in kind)
        guest.run(f"{inside} ip link add tunnel up type {kind} {local} remote {subnet}{other} && "
                  f"{inside} ip addr add 198.51.100.{own}/24 dev tunnel")
        add_ipv6(guest, inside, "tunnel", f"2001:db8:1::{own}")
    try:
        yield
    finally:
        guest.run("ip link del tunnel && ip -n peer link del tunnel")
