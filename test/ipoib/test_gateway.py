"""The sidecar between IPoIB and Ethernet, with a qpmd port on both sides."""

import json

import pytest

from fabric import IPOIB, OWN, REMOTE, TALK, Chat, Gateway, inside
from harness import BUILD

SIZES = 100, 1400, 1800, 9000


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway")) as machine:
        yield machine


def test_udp_and_tcp_cross_the_gateway_both_ways(guest):
    with guest.gateway("--queues=2") as sidecar, guest.echo("remote", 7002):
        for address in REMOTE:
            guest.await_ping("lan", address)
        assert guest.sweep(REMOTE[:1], [7002], SIZES, "lan", "eth3") == "remote"
        for address in REMOTE:
            assert guest.ask(address, 7002, flows=8, rounds=8, namespace="lan") == "remote"
            guest.run(inside("lan", *TALK, "upload", address, 7002, 200000))
        stats = sidecar.stats()
        assert stats["healthy"] and stats["peer"]["mtu"] == 1500
        assert all(queue["to_peer_packets"] and queue["to_ipoib_packets"]
                   for queue in stats["queues"])
        guest.ctl("link", "down", "mlx5_2")
        sidecar.says("unhealthy: the peer's link is down")
        guest.ctl("link", "up", "mlx5_2")
        guest.await_ping("lan", REMOTE[0])


def test_check_leaves_the_ethernet_port_with_the_kernel(guest):
    guest.run(f"ip addr add {guest.NEXT_HOPS[0]}/24 dev eth2 && ip -n lan neigh flush all")
    guest.await_ping("lan", guest.NEXT_HOPS[0])
    with guest.echo(None, 7000), Chat(guest, "udp", guest.NEXT_HOPS[0], 7000, "lan") as chat:
        assert chat.partner() == "kernel"
        assert "would start\n" in guest.run([IPOIB, "check", "ib0", "--peer=net_qpmd0,dev=eth2"])
        assert chat.partner() == "kernel"
    guest.run("ip addr flush dev eth2 && ip -n lan neigh flush all")


@pytest.mark.parametrize("ports, hop, source, destination", [
    ("eth3,ib1", Gateway.NEXT_HOPS[0], "198.51.100.9", REMOTE[0]),
    ("ib1,eth3", OWN[0], REMOTE[0], "198.51.100.9"),
], ids=["to IPoIB", "to Ethernet"])
def test_the_traffic_generator_measures_the_gateway(guest, ports, hop, source, destination):
    """It needs both of its ports in one namespace."""
    guest.run("ip -n lan link set eth3 netns remote && ip -n remote link set eth3 up")
    try:
        with guest.gateway():
            status, output = guest.attempt(inside(
                "remote", "sh", "-c", 'exec "$@" >/run/result', "-", BUILD / "app/bench/qpmd-bench",
                "generate", "--device", ports, "--to", hop, "--src-ip", source, "--dst-ip",
                destination, "--rate=100", "--seconds=2", "--wait=60", "--json", "--",
                "--in-memory"))
            assert status == 0 or "short of --rate" in output, output
        (queue,) = json.loads(guest.run("cat /run/result"))["rows"][0]["queues"]
        assert queue["rx_packets"] == queue["tx_packets"] > 0
    finally:
        guest.run("ip -n remote link set eth3 netns lan")
