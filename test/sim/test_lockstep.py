"""The model as a benchmark drives it: stepped by the application, here on net_mlx5."""

import platform
import re

import pytest

from harness import BUILD, PCI, STOCK_WITHOUT_DEVX
from simtools import sim


PACKETS = 32000
INLINE = "txqs_min_inline=0"


def run(*options, devargs="", parts=1):
    result = sim("--lockstep", "--generate", *options, "--", BUILD / "test/sim/lockstep", "-l", 0,
                 "--no-huge", "-m", 64, "--no-shconf", "--no-telemetry", "-a",
                 f"{PCI[0]},{devargs}", "--", 1, parts)
    assert result.returncode == 0, result.stdout + result.stderr
    return {name: int(n) for name, n in re.findall(r"^(\w+)=(\d+)$", result.stdout, re.M)}


def test_each_step_is_one_session_and_sends_all_that_was_rung():
    counted = run()
    assert counted["rx_packets"] == counted["rx_compressed"] == counted["tx_packets"] == PACKETS
    assert counted["written"] == PACKETS and counted["steps"] == 1000


def test_without_payload_buffers_are_untouched_but_their_bytes_are_counted():
    assert run("--no-payload") == {**run(), "written": 0}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the trap needs x86-64")
def test_only_the_trap_sees_two_doorbells_of_one_queue_between_steps():
    assert run(parts=2)["doorbells"] == 1000
    assert run("--trap-doorbells", parts=2)["doorbells"] == 2000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the trap needs x86-64")
@pytest.mark.parametrize("devargs", ["", "rx_vec_en=0", f"{INLINE},mprq_en=1,rxqs_min_mprq=1"])
def test_net_mlx5_writes_nothing_after_its_doorbell_or_record(devargs):
    assert run("--trap-doorbells", "--unkind", 1, devargs=devargs)["tx_packets"] == PACKETS


@pytest.mark.parametrize("profile, major", [("cx4lx", 14), ("cx5", 16), ("cx6dx", 22)])
def test_the_firmware_has_the_major_version_of_the_card(profile, major):
    assert run("--profile", profile)["firmware"] == major


# The figures were worked out by hand, for frames of 60 bytes in bursts of 32. Inline, a burst
# takes WQEs of 14, 14 and 4 frames. Full WQEs alone would save 2 bytes down and 0.02 reads.
# They assume a Tx CQE for every 64 frames, or 1.4 bytes a frame. net_mlx5 asks for twice as many
# when it sends by pointer, and for almost none when it inlines.
@pytest.mark.parametrize("devargs, up, down, reads", [
    ("rxq_cqe_comp_en=0", 205, 122, 1.31),
    ("", 131, 122, 1.31),
    (INLINE, 109, 98, 0.41),
    (f"{INLINE},mprq_en=1,rxqs_min_mprq=1,rxq_pkt_pad_en=1", 107, 78, 0.16),
])
def test_forwarding_costs_what_the_model_of_the_bus_says(devargs, up, down, reads):
    counted = run("--profile", "cx6dx", devargs=devargs)
    assert counted["pcie_up_bytes"] / PACKETS == pytest.approx(up, abs=1.5)
    assert counted["pcie_down_bytes"] / PACKETS == pytest.approx(down, abs=0.6)
    assert counted["pcie_reads"] / PACKETS == pytest.approx(reads, abs=0.01)


@pytest.mark.parametrize("options, devargs", [
    ((), ""), (("--fault", "no-devx"), f"{STOCK_WITHOUT_DEVX},")])
def test_end_padding_fills_the_cache_line_in_the_same_write(options, devargs):
    plain, padded = (run(*options, devargs=f"{devargs}rxq_pkt_pad_en={on}") for on in (0, 1))
    for name in ("pcie_bytes", "pcie_up_bytes"):
        plain[name] += (64 - 60) * PACKETS
    assert padded == plain
