"""What the model's end-to-end tests share."""

import functools
import os
import re
import subprocess

import pytest

import frames
from harness import BUILD, ENV, PATIENCE, SIM, Testpmd

CLIENT = BUILD / "test/sim/client"
KERNEL_CONTRACT = BUILD / "test/sim/kernel_contract"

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
    options = {"env": ENV, "input": "", "timeout": PATIENCE, **options}
    return subprocess.run([SIM, *map(str, words)], capture_output=True, text=True, **options)


@functools.cache
def guest_obstacle():
    return sim("prepare", timeout=None)


def need_guest():
    """Skips the test where no guest can run, except in CI, which must run them all."""
    if guest_obstacle().returncode:
        (pytest.fail if "CI" in os.environ else pytest.skip)(guest_obstacle().stderr)
