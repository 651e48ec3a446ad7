"""The model as a benchmark drives it: stepped by the application, here on net_mlx5."""

import platform
import re

import pytest

from harness import BUILD, PCI
from simtools import sim


def run(*options):
    result = sim("--lockstep", "--generate", *options, "--", BUILD / "test/sim/lockstep", "-l", 0,
                 "--no-huge", "-m", 64, "--no-shconf", "--no-telemetry", "-a", PCI[0])
    assert result.returncode == 0, result.stdout + result.stderr
    return {name: int(n) for name, n in re.findall(r"^(\w+)=(\d+)$", result.stdout, re.M)}


def test_each_step_is_one_session_and_sends_all_that_was_rung():
    counted = run()
    assert counted["rx_packets"] == counted["rx_compressed"] == counted["tx_packets"] == 3200
    assert counted["written"] == 3200


def test_without_payload_buffers_are_untouched_but_their_bytes_are_counted():
    assert run("--no-payload") == {**run(), "written": 0}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the trap needs x86-64")
def test_only_the_trap_sees_two_doorbells_of_one_queue_between_steps():
    assert run()["doorbells"] == 100
    assert run("--trap-doorbells")["doorbells"] == 200
