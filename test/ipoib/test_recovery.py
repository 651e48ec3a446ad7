"""The sidecar as a pod runs it, and the events that it recovers from."""

import pytest

from fabric import IPOIB, OWN, POD, REMOTE, TAP, Fabric, Sidecar, claims, inside
from harness import Testpmd, until


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("recovery"), ports=3) as machine:
        machine.follow_advice("ib0", *claims(*POD))
        yield machine


def await_traffic(guest, namespace="remote"):
    for address in POD:
        guest.await_ping(namespace, address)


def next_pod(guest):
    """net_tap opens its queues by the interface's name, and only then sets it up."""
    until(lambda: ",UP" in guest.attempt("ip link show pod0")[1], "a new tap interface")
    return guest.pod()


class TestRecoversFrom:
    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        with Sidecar(guest, "ib0", *claims(*POD), "--peer", TAP) as sidecar:
            yield sidecar

    @pytest.fixture
    def flowing(self, guest, sidecar):
        with next_pod(guest):
            await_traffic(guest)
            yield

    def test_its_pod_being_replaced(self, guest, sidecar):
        for _ in range(2):
            with next_pod(guest):
                await_traffic(guest)
        sidecar.says("the peer is back")

    def test_a_link_flap(self, guest, sidecar, flowing):
        guest.ctl("link", "down")
        until(lambda: not sidecar.stats()["interface"]["up"], "the link to fall")
        sidecar.says("the link of ib0 is down")
        sidecar.says("unhealthy: ib0 is down")
        guest.ctl("link", "up")
        sidecar.says("the link of ib0 is up")
        guest.run("ip -n remote neigh flush all")
        await_traffic(guest)

    def test_a_subnet_manager_that_gives_new_lids(self, guest, sidecar, flowing):
        before = sidecar.stats()["lid"]
        guest.ctl("sm", "restart", "new-lids")
        until(lambda: sidecar.stats()["lid"] not in (0, before), "a new LID")
        sidecar.says(f"the LID of ib0 has changed from {before} to ")
        await_traffic(guest)

    def test_a_neighbour_that_changes_its_link_address(self, guest, sidecar, flowing):
        guest.run("ip -n remote link set ib1 down")
        guest.adopt("moved", "ib2", REMOTE)
        await_traffic(guest, "moved")
        guest.run("ip -n moved link set ib2 down && ip -n remote link set ib1 up")

    def test_ib0_going_down_and_up(self, guest, sidecar, flowing):
        guest.run("ip link set ib0 down")
        until(lambda: not sidecar.stats()["interface"]["up"], "the link to fall")
        guest.run("ip link set ib0 up")
        guest.run("ip -n remote neigh flush all")
        await_traffic(guest)


def test_it_runs_from_a_file_in_a_namespace_with_only_a_child(guest):
    own, remote = ("203.0.113.1", "2001:db8:2::1"), ("203.0.113.2", "2001:db8:2::2")
    guest.run("ip link add link ib0 name ib0.8001 type ipoib pkey 0x8001 && "
              "ip -n remote link add link ib1 name ib1.8001 type ipoib pkey 0x8001")
    guest.adopt("child", "ib0.8001", own)
    guest.configure("remote", "ib1.8001", remote)
    guest.await_ping("remote", own[0])
    config = guest.new_path("child.conf")
    config.write_text(f"interface = ib0.8001\nclaim = udp:7000\npeer = {TAP}\neal = --no-huge\n")
    confined = inside("child", "setpriv", "--bounding-set=-all,+net_raw,+ipc_lock,+net_admin")
    assert "PROBLEM" not in guest.run([*confined, IPOIB, "check", "--config", config])
    with Sidecar(guest, "--config", config, wrapper=confined) as sidecar:
        assert "hugepages: no" in sidecar.banner
        with guest.pod(own, source="child"), guest.echo("pod", 7000):
            assert [guest.ask(address, 7000) for address in own] == ["pod"] * 2


@pytest.mark.long
def test_as_a_memif_client_it_finds_its_server_again_without_cap_net_admin(guest):
    memif = "net_memif0,socket=/run/server.sock"
    eal = ["--lcores", "(0,1)@(0,1)", "--no-pci", "--in-memory", "--vdev", f"{memif},role=server"]
    confined = "setpriv", "--bounding-set=-all,+net_raw,+ipc_lock"
    with (Testpmd(guest, eal=eal) as first,
          Sidecar(guest, "ib0", "--claim=udp:7000", "--peer", memif, wrapper=confined) as sidecar):
        first.kill()
        sidecar.says("the peer is gone")
        with Testpmd(guest, "--forward-mode=5tswap", eal=eal) as second:
            second("start")
            until(lambda: sidecar.stats()["peer"]["up"], "memif to connect")
            assert guest.ask(OWN[0], 7000) == "mirror"


@pytest.mark.long
@pytest.mark.parametrize("fault, mode", [("refuse-overlay=devx", "overlay-uid0"),
                                         ("refuse-overlay", "split"), ("no-devx", "overlay")])
def test_it_falls_back_to_a_mode_that_works(tmp_path, fault, mode):
    with Fabric(tmp_path, "--fault", fault) as guest:
        assert f"will use mode {mode}\n" in guest.run([IPOIB, "check", "ib0"])
        with Sidecar(guest, "ib0", "--claim=udp:7000", "--peer", TAP, "--queues=2") as sidecar:
            assert f"mode {mode}," in sidecar.banner
            with guest.pod(OWN), guest.echo("pod", 7000):
                assert [guest.ask(address, 7000, flows=8) for address in OWN] == ["pod"] * 2
