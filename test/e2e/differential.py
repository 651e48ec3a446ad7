"""Runs one scenario in testpmd on a driver, and compares what two drivers did."""

import re
import typing

import frames
from harness import Machine, Testpmd, until


class Scenario(typing.NamedTuple):
    profile: str
    devargs: str
    options: list
    while_stopped: list
    rules: list
    mode: str
    packets: list


class Outcome(typing.NamedTuple):
    mbufs: dict
    wire: list
    stats: dict
    hits: list


def rule(pattern, actions="queue index 1", priority=0):
    return (f"flow create 0 priority {priority} ingress pattern {pattern} / end "
            f"actions {actions} / end")


def observe(folder, driver, scenario):
    splits = any(option.startswith("--rxpkts") for option in scenario.options)
    with Machine(folder, profile=scenario.profile) as machine:
        eal = machine.eal(driver, scenario.devargs,
                          megabytes=1024 if "mprq_en" in scenario.devargs or splits else 256)
        with Testpmd(machine, *scenario.options, "--total-num-mbufs=32768", eal=eal) as pmd:
            pmd("port stop 0", *scenario.while_stopped, "port start 0")
            for rule in scenario.rules:
                assert "created" in pmd(rule)
            mbufs = pmd.receive(scenario.packets, scenario.mode)
            until(lambda: machine.counter("tx_packets") >= len(mbufs), "the frames to leave")
            machine.ctl("wait")  # for the rest of the last TSO packets
            if "mprq_en" in scenario.devargs:
                assert re.search("Burst mode: .*(MPRQ|Multi-Packet|striding)",
                                 pmd("show rxq info 0 0"))
            if "inline" in scenario.devargs:
                assert re.search("Burst mode: .*(INLINE|inline frames)", pmd("show txq info 0 0"))
            hits = [re.findall(r"(hits|bytes): (\d+)", pmd(f"flow query 0 {index} count"))
                    for index, rule in enumerate(scenario.rules) if "count" in rule]
            return Outcome({frames.number(mbuf): mbuf for mbuf in mbufs},
                           sorted(machine.sent(len(mbufs))), pmd.stats(), hits)


def comparable(mbuf, verdicts):
    """A hash of 0 counts as none."""
    return mbuf._replace(hash=mbuf.hash or None, flags={
        flag for flag in mbuf.flags
        if (verdicts or "CKSUM" not in flag) and (mbuf.hash or flag != "RSS_HASH")})


def assert_same_mbufs(ours, stock, verdicts=True):
    assert ours and sorted(ours) == sorted(stock)
    for number in ours:
        both = comparable(ours[number], verdicts), comparable(stock[number], verdicts)
        assert both[0] == both[1], both
