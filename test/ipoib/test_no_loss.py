"""With its defaults the sidecar loses nothing that the kernel would have delivered."""

import re

import pytest

from fabric import GROUPS, OWN, REMOTE, TALK, TAP, UNIT, VIRTIO, Fabric, Sidecar, claims, inside

# Around Ethernet's MTU and IPoIB's, for each IP version, and the most that an echo can return.
SIZES = 1452, 1453, 1472, 1473, 1996, 1997, 2016, 2017, 9000, 65500
SERVICE, FREE, LOW = 7000, 7001, 53
NO_ADMIN = "setpriv", "--bounding-set=-all,+net_raw,+ipc_lock"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("no-loss")) as machine:
        with machine.echo(None, SERVICE), machine.echo("remote", 7002):
            yield machine


def assert_the_sender_kept_its_mtu(guest):
    for address in OWN:
        assert "mtu" not in guest.run(f"ip -n remote route get {address}")


class TestAPortClaim:
    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        ports = claims(f"udp:{SERVICE}", f"udp:{FREE}", f"udp:{LOW}")
        with Sidecar(guest, "ib0", *ports, "--peer", TAP, wrapper=UNIT) as sidecar:
            with guest.pod(OWN):
                yield sidecar

    def test_gives_the_tap_the_mtu_of_ib0(self, guest, sidecar):
        assert " mtu 2044 " in guest.run("ip -n pod link show pod0")

    @pytest.mark.parametrize("port", [FREE, SERVICE, LOW], ids=["free", "in use", "privileged"])
    def test_brings_datagrams_of_any_size_to_the_peer_alone(self, guest, sidecar, port):
        with guest.echo("pod", port):
            assert guest.sweep(OWN, [port], SIZES) == "pod"
        assert_the_sender_kept_its_mtu(guest)

    def test_leaves_other_ports_and_their_fragments_to_the_kernel(self, guest, sidecar):
        sidecar("claim", "remove", f"udp:{SERVICE}")
        before = sidecar.stats()["totals"]["from_kernel"]
        assert guest.sweep(OWN, [SERVICE], [100, 9000]) == "kernel"
        assert sidecar.stats()["totals"]["from_kernel"] == before

    def test_lets_a_host_service_start_on_its_port(self, guest, sidecar):
        with guest.echo(None, FREE):
            assert guest.ask(OWN[0], FREE, namespace=None) == "kernel"

    def test_keeps_its_port_from_outgoing_connections(self, guest, sidecar):
        def given_from(first):
            """Of that port and the next."""
            guest.run(f"sysctl -qw net.ipv4.ip_local_port_range='{first} {first + 1}'")
            output = guest.run([*TALK, "connect", ",".join(REMOTE), 7002])
            guest.run("sysctl -qw net.ipv4.ip_local_port_range='32768 60999'")
            return re.search("connected from (.*)", output)[1]

        sidecar("claim", "add", "tcp:50051", "udp:50051", "tcp:8000", "udp:8001")
        assert given_from(50051) == "tcp:50052 udp:50052"
        assert given_from(8000) == "tcp:8001 udp:8000"
        sidecar("claim", "remove", "tcp:50051", "udp:50051")
        assert given_from(50051) == "tcp:50051 tcp:50052 udp:50051 udp:50052"

    def test_ends_with_the_process(self, guest, sidecar):
        sidecar("claim", "add", f"udp:{SERVICE}")
        sidecar.kill()
        assert guest.sweep(OWN, [SERVICE], [100, 9000]) == "kernel"


@pytest.mark.parametrize("peer, options, mtu", [
    (TAP, ["--peer-mtu=1500", "--queues=2"], 1500),
    (VIRTIO, [], 2044),
    pytest.param(TAP, ["--peer-mtu=9000"], 9000, marks=pytest.mark.long),
], ids=["small tap", "virtio-user", "large tap"])
def test_any_size_reaches_a_port_or_a_group_whatever_the_peers_mtu(guest, peer, options, mtu):
    with Sidecar(guest, "ib0", *claims(f"udp:{FREE}", *GROUPS), "--peer", peer, *options):
        with guest.pod(OWN), guest.echo("pod", FREE, GROUPS[0], "pod0", GROUPS[1], "pod0"):
            assert f" mtu {mtu} " in guest.run("ip -n pod link show pod0")
            # The pod's IPv6 answers must fit the fabric at the first try.
            guest.run(f"ip -n pod route add {REMOTE[1]} dev pod0 mtu {min(mtu, 2044)}")
            assert guest.sweep([*OWN, *GROUPS], [FREE], SIZES) == "pod"
    assert_the_sender_kept_its_mtu(guest)


class TestTheGateway:
    HOST, GATEWAYS = ("198.51.100.7", "2001:db8:1::7"), ("198.51.100.1", "2001:db8:1::1")
    NETWORKS = "198.51.100.0/24", "2001:db8:1::/64"

    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        guest.run("ip link add wire up type veth peer name lan")
        options = [*claims(*self.NETWORKS), "--queues=2",
                   *(f"--gateway={address}" for address in self.GATEWAYS)]
        with guest.pod(self.HOST, "lan"):
            for network, gateway, own in zip(self.NETWORKS, self.GATEWAYS, OWN):
                guest.run(f"ip -n pod route add default via {gateway} && "
                          f"ip -n remote route replace {network} via {own}")
            with Sidecar(guest, "ib0", *options, "--peer", "net_af_packet0, iface=wire",
                         wrapper=NO_ADMIN) as sidecar:
                yield sidecar

    def upload_without_drops(self, guest, sidecar, *addresses):
        for address in addresses:
            guest.run(inside("pod", *TALK, "upload", address, 7002, 200000))
        drops = sidecar.stats()["drops"]
        assert [drops[cause] for cause in ("malformed", "too_big", "peer_errors")] == [0, 0, 0]

    def test_carries_fragments_and_unfinished_checksums(self, guest, sidecar):
        assert guest.sweep(REMOTE, [7002], [100, 1400, 3000, 65500], "pod", "lan") == "remote"

    @pytest.mark.parametrize("tso, gro", [("on", "off"), ("off", "on")], ids=["tso", "gro"])
    def test_splits_merged_frames(self, guest, sidecar, tso, gro):
        guest.run(f"ip netns exec pod ethtool -K lan tso {tso} && ethtool -K wire gro {gro}")
        self.upload_without_drops(guest, sidecar, *REMOTE)

    @pytest.mark.long
    def test_splits_merged_frames_in_a_tunnel(self, guest, sidecar):
        guest.run("ip netns exec pod ethtool -K lan tso on && ethtool -K wire gro off")
        for namespace, other, number in ("pod", REMOTE[0], 1), ("remote", self.HOST[0], 2):
            guest.run(inside(namespace, "sh", "-ec", f"""
                ip link add tunnel up mtu 1400 type vxlan id 1 remote {other} dstport 4789 udpcsum
                ip addr add 203.0.113.{number}/24 dev tunnel"""))
        self.upload_without_drops(guest, sidecar, "203.0.113.2")

    def test_is_the_first_hop(self, guest, sidecar):
        for gateway, remote in zip(self.GATEWAYS, REMOTE):
            _, output = guest.attempt(inside("pod", "ping", "-c1", "-t1", "-W30", remote))
            assert f"From {gateway} " in output

    def test_leaves_the_port_as_it_was_even_if_killed(self, guest, sidecar):
        assert "promiscuity 1 " in guest.run("ip -d link show wire")
        sidecar.kill()
        assert "promiscuity 0 " in guest.run("ip -d link show wire")


def test_any_size_reaches_a_port_without_cap_net_admin(guest):
    guest.run("ip link add outer up type veth peer name inner")
    with guest.pod(OWN, "inner"), guest.echo("pod", FREE):
        with Sidecar(guest, "ib0", f"--claim=udp:{FREE}", "--peer", "net_af_packet0,iface=outer",
                     wrapper=NO_ADMIN) as sidecar:
            assert guest.sweep(OWN, [FREE], SIZES) == "pod"
            sidecar("claim", "add", f"udp:{SERVICE}", f"udp:{LOW}")
            sidecar.says(f"the kernel gets a copy of each fragmented datagram to udp:{LOW}")
            with guest.echo("pod", LOW):
                assert guest.ask(OWN[0], LOW, size=9000) == "pod"


def test_it_runs_without_devx_on_request(guest):
    with Sidecar(guest, "ib0", f"--claim=udp:{FREE}", "--devx=0", "--queues=2",
                 "--peer", "net_tap0, iface = pod0") as sidecar:
        with guest.pod(OWN), guest.echo("pod", FREE):
            assert guest.sweep(OWN, [FREE], [9000, 100]) == "pod"
        assert "packets" not in sidecar.stats()["claims"][0], "only DevX has flow counters"
