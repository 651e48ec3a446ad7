"""A port among the host's other IPoIB interfaces: partitions, children that go, and a bond."""

import contextlib

import pytest

from fabric import IPOIB, REMOTE, TAP, Fabric, Sidecar, inside
from harness import Testpmd, until

GROUPS = "239.1.1.1", "ff05::1:1:1"
CHILD = "203.0.113.1", "2001:db8:2::1"
REMOTE_CHILD = "203.0.113.2", "2001:db8:2::2"
PORT = 7000


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("interfaces"), ports=3) as machine:
        machine.run("ip -n remote link add link ib1 name ib1.8001 type ipoib pkey 0x8001")
        machine.configure("remote", "ib1.8001", REMOTE_CHILD)
        machine.run("echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts")
        yield machine


def add_child(guest, name="child", parent="ib0"):
    guest.run(f"ip link add link {parent} name {name} type ipoib pkey 0x8001")


@contextlib.contextmanager
def child(guest):
    add_child(guest)
    try:
        guest.configure(None, "child", CHILD)
        guest.run("ip -n remote neigh flush all")
        guest.await_ping("remote", CHILD[0])
        yield
    finally:
        guest.attempt("ip link del child")


@contextlib.contextmanager
def receiving(guest, *ports):
    vdevs = [f"--vdev=net_qpmd{index},{devargs}" for index, devargs in enumerate(ports)]
    with Testpmd(guest, "--forward-mode=rxonly", eal=[*guest.eal(None), *vdevs]) as testpmd:
        testpmd("start")
        yield testpmd


def assert_received(testpmd, *counts):
    def received():
        return tuple(testpmd.stats(port)["RX-packets"] for port in range(len(counts)))

    until(lambda: all(got >= count for got, count in zip(received(), counts)), f"{counts} packets")
    assert received() == counts


def assert_kernel_answers(guest, group, interface, count):
    ping = inside("remote", "ping", f"-c{count}", f"-l{count}", "-W60", "-I", interface, group)
    assert f" {count} received" in guest.run(ping)


class TestPartitions:
    """The kernel is in the groups in both partitions. The remote host pings them."""

    @pytest.fixture(scope="class", autouse=True)
    def listener(self, guest):
        joins = [word for group in GROUPS for name in ("ib0", "child") for word in (group, name)]
        with child(guest), guest.echo(None, PORT, *joins):
            for group in GROUPS:
                for interface in "ib1", "ib1.8001":
                    ping = inside("remote", "ping", "-c1", "-W2", "-I", interface, group)
                    until(lambda: guest.attempt(ping)[0] == 0, f"{group} to answer")
            yield

    @pytest.mark.parametrize("devargs, groups", [("", GROUPS), (",devx=0", GROUPS[:1])],
                             ids=["devx", "verbs"])
    def test_a_group_claim_takes_nothing_from_another_partition(self, guest, devargs, groups):
        claims = "".join(f",claim={group}" for group in groups) + devargs
        with receiving(guest, f"dev=child{claims}", f"dev=ib0{devargs}") as testpmd:
            for group in groups:
                assert_kernel_answers(guest, group, "ib1", 5)
                assert_kernel_answers(guest, group, "ib1.8001", 2)
            assert_received(testpmd, 2 * len(groups), 0)

            # Nor do two ports take from each other, though one's rule is narrower.
            for group in groups:
                version, source = (6, REMOTE[1]) if ":" in group else (4, REMOTE[0])
                for port in 0, 1:
                    testpmd(f"flow create {port} ingress pattern ipv{version} src is {source} "
                            f"dst is {group} / end actions queue index 0 / end")
                assert_kernel_answers(guest, group, "ib1", 5)
                assert_kernel_answers(guest, group, "ib1.8001", 2)
            assert_received(testpmd, 4 * len(groups), 5 * len(groups))

            testpmd("flow flush 0", "flow flush 1")
            assert_kernel_answers(guest, groups[0], "ib1.8001", 1)
            assert_received(testpmd, 4 * len(groups) + 1, 5 * len(groups))

    @pytest.mark.parametrize("devargs", ["", pytest.param(",devx=0", marks=pytest.mark.long)],
                             ids=["devx", "verbs"])
    def test_a_group_claim_lets_in_no_unicast_of_another_partition(self, guest, devargs):
        with receiving(guest, f"dev=child,claim={GROUPS[0]}{devargs}") as testpmd:
            guest.run(f"ip -n remote neigh replace {GROUPS[0]} dev ib1 nud permanent "
                      "lladdr $(cat /sys/class/net/ib0/address)")
            try:
                assert_kernel_answers(guest, GROUPS[0], "ib1", 6)
            finally:
                guest.run(f"ip -n remote neigh del {GROUPS[0]} dev ib1")
            assert_kernel_answers(guest, GROUPS[0], "ib1.8001", 1)
            assert_received(testpmd, 1)


def test_the_sidecar_exits_with_1_when_its_child_is_replaced(guest):
    with child(guest), Sidecar(guest, "child", "--claim=udp:7000", "--peer", TAP) as sidecar:
        guest.run("ip link del child")
        add_child(guest)
        sidecar.says("qpmd-ipoib: child is gone")
        assert sidecar.ended() == 1


class TestBond:
    @pytest.fixture(autouse=True)
    def bond(self, guest):
        add_child(guest, "left", "ib0")
        add_child(guest, "right", "ib2")
        guest.run("modprobe bonding max_bonds=0 && ip link set ib2 up && "
                  "ip link add bond0 type bond mode active-backup miimon 100 && "
                  "ip link set left master bond0 && ip link set right master bond0")
        guest.configure(None, "bond0", CHILD)
        yield
        guest.attempt("for name in bond0 left right; do ip link del $name; done")

    @staticmethod
    def activate(guest, member):
        command = f"ip link set bond0 type bond active_slave {member}"
        until(lambda: guest.attempt(command)[0] == 0, f"{member} to be up")

    def test_the_sidecar_exits_with_1_at_a_failover_and_works_when_restarted(self, guest):
        for active, standby in ("left", "right"), ("right", "left"):
            self.activate(guest, active)
            guest.run("ip -n remote neigh flush all")
            guest.await_ping("remote", CHILD[0])
            with Sidecar(guest, "bond0", "--claim=udp:7000", "--peer", TAP) as sidecar:
                with guest.pod(CHILD), guest.echo("pod", PORT):
                    assert guest.ask(CHILD[0], PORT) == "pod"
                    self.activate(guest, standby)
                    sidecar.says("qpmd-ipoib: bond0 is gone")
                    assert sidecar.ended() == 1

    @pytest.mark.long
    def test_a_pulled_cable_fails_the_bond_over_and_the_next_sidecar_serves(self, guest):
        self.activate(guest, "right")
        self.activate(guest, "left")
        arguments = "bond0", "--claim=udp:7000", "--peer", TAP
        try:
            with Sidecar(guest, *arguments) as sidecar:
                guest.ctl("link", "down", "mlx5_0")
                sidecar.says("qpmd-ipoib: bond0 is gone")
                assert sidecar.ended() == 1
            guest.run("ip -n remote neigh flush all")
            guest.await_ping("remote", CHILD[0])
            assert guest.run("cat /sys/class/net/bond0/bonding/active_slave") == "right\n"
            with Sidecar(guest, *arguments), guest.pod(CHILD), guest.echo("pod", PORT):
                assert guest.ask(CHILD[0], PORT) == "pod"
        finally:
            guest.ctl("link", "up")

    @pytest.mark.long
    def test_the_sidecar_exits_with_1_when_the_only_working_member_is_deleted(self, guest):
        self.activate(guest, "left")
        guest.run("ip link set right down")
        with Sidecar(guest, "bond0", "--claim=udp:7000", "--peer", TAP) as sidecar:
            guest.run("ip link del left")
            sidecar.says("qpmd-ipoib: bond0 is gone")
            assert sidecar.ended() == 1
        assert "has no active member" in guest.attempt([IPOIB, "check", "bond0"])[1]
