"""The real kernel's netdev keeps what qpmd does not steer, and gets everything back."""

import pytest
from scapy.layers.inet import IP, UDP

import frames
import kernel
from harness import Machine, Testpmd


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("guest"), attach="vm") as machine:
        kernel.give_address(machine)
        yield machine


def test_an_isolated_port_takes_only_what_its_rules_name(guest):
    claimed = [bytes(frames.ether() / IP(src=kernel.PEER, dst=kernel.OWN, id=n) / UDP(dport=7000)
                     / bytes(30)) for n in range(50)]
    with Testpmd(guest, "--flow-isolate-all") as pmd:
        pmd("flow create 0 ingress pattern eth / ipv4 / udp dst is 7000 / end "
            "actions queue index 0 / end", "start")
        assert kernel.answers_ping(guest)
        before = kernel.received(guest)
        guest.replay(claimed)
        assert guest.sent(len(claimed)) == claimed
        assert kernel.received(guest) == before
        assert pmd.stats()["RX-packets"] == len(claimed)


@pytest.mark.parametrize("devargs", ["", "devx=0"])
def test_the_kernel_has_the_traffic_unless_the_port_runs(guest, devargs):
    with Testpmd(guest, devargs=devargs) as pmd:
        pmd("start")
        assert not kernel.answers_ping(guest)
        pmd("stop", "port stop 0")
        assert kernel.answers_ping(guest)
        pmd("port start 0", "start")
        assert not kernel.answers_ping(guest)
        pmd("stop", "port stop 0", "port close 0")
        assert kernel.answers_ping(guest)


def test_sigkill_under_load_gives_everything_back(guest):
    load = guest.new_path("load.pcap")
    frames.write(load, [bytes(frames.ether("02:00:00:00:77:77") / IP(dst=kernel.PEER))] * 20000)
    objects = guest.report()["nics"][0]["objects"]
    for _ in range(2):
        with Testpmd(guest, "--rxq=2", "--txq=2") as pmd:
            pmd("start")
            assert not kernel.answers_ping(guest)
            pmd("stop", "set fwd rxonly", "start")
            guest.ctl("replay", load)
            pmd.kill()
        guest.ctl("wait")
        assert kernel.answers_ping(guest)
        assert "promiscuity 0" in guest.run("ip -d link show eth0")
        assert guest.report()["nics"][0]["objects"]["rq"] == objects["rq"]
