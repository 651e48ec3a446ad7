"""qpmd-ipoib in the guest, between Linux's IPoIB and each kind of peer."""

import json
import re

import pytest

from fabric import (GROUPS, IPOIB, OWN, POD, REMOTE, TALK, TAP, Chat, Fabric, Sidecar, claims,
                    inside)
from harness import BUILD, Program, Testpmd, until

REPORT = "/run/iperf3.json"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("fabric")) as machine:
        machine.advice = machine.follow_advice("ib0", *claims(*POD))
        with machine.echo(None, 7000), machine.echo("remote", 7002):
            yield machine


def iperf(guest, address, *options):
    with Program(guest, *inside("pod", "iperf3", "-s", "-1", "--forceflush")) as server:
        server.says("Server listening")
        # The server is still printing, and would tear the JSON on their one console.
        guest.run(inside("remote", "iperf3", "-c", address, "-J", "--logfile", REPORT, *options))
        assert server.ended() == 0
    output = guest.run(f"cat {REPORT} && rm {REPORT}")
    return json.JSONDecoder().raw_decode(output, output.index("{"))[0]["end"]


def test_check_reports_what_works(guest):
    for line in ("privileges +CAP_NET_RAW", "IPoIB mode +datagram", "subnet manager +answers",
                 "mode overlay +works", "mode split +works", "capabilities +hardware RSS"):
        assert re.search(f"^ok +{line}", guest.advice, re.M), guest.advice
    assert f"ip neigh add proxy {POD[1]} dev ib0" in guest.advice


def test_iperf3_reaches_a_tap_while_the_kernel_keeps_its_connection(guest):
    with Chat(guest, "tcp", OWN[0], 7000) as unclaimed:
        assert unclaimed.partner() == "kernel"
        with Sidecar(guest, "ib0", *claims("udp:7000", POD[0]), "--peer", TAP) as sidecar:
            sidecar("claim", "add", POD[1])
            with guest.pod():
                for address in POD:
                    assert iperf(guest, address, "-t1", "--bidir")["sum_received"]["bytes"] > 0
                    udp = iperf(guest, address, "-u", "-k200", "-b1M", "-l1000")["sum"]
                    assert (udp["packets"], udp["lost_packets"]) == (200, 0)
                sidecar("claim", "remove", POD[1])
                assert unclaimed.partner() == "kernel"
                sidecar.kill()
        assert unclaimed.partner() == "kernel"
    assert guest.ask(OWN[0], 7000) == "kernel"


def test_a_start_after_sigkill_replaces_what_was_left_and_an_exit_leaves_nothing(guest):
    arguments = "ib0", "--peer=net_memif0,role=server,socket=/run/qpmd.sock,socket-abstract=no"
    files = "find $RUNTIME_DIRECTORY /dev/hugepages /run/qpmd.sock 2>/dev/null | grep -E 'qpmd|map'"
    with Sidecar(guest, *arguments) as killed:
        children = guest.attempt(f"grep -s '^PPid:.{killed.pid}$' /proc/[0-9]*/status")[1]
        assert "PPid" not in children
        killed.kill()
    assert re.search("dpdk_telemetry.*/run/qpmd.sock", guest.run(files), re.S)
    with Sidecar(guest, *arguments):
        output = guest.run("echo /qpmd_ipoib/stats | dpdk-telemetry.py -f qpmd-ipoib-ib0")
        assert re.search(r'"queues": ?1', output)
    status, leftovers = guest.attempt(f"{files} || grep qpmd-ipoib /proc/net/unix")
    assert status == 1, leftovers


def test_testpmd_behind_memif_echoes_udp_and_may_be_killed(guest):
    memif = "net_memif0,socket=/run/sidecar.sock"
    eal = ["--lcores", "(0,1)@(0,1)", "--no-pci", "--in-memory", "--no-telemetry", "--vdev", memif]
    with Sidecar(guest, "ib0", "--claim", "udp:7000", "--peer", f"{memif},role=server") as sidecar:
        for _ in range(2):
            with Testpmd(guest, "--forward-mode=5tswap", eal=eal) as pmd:
                pmd("start")
                until(lambda: sidecar.stats()["peer"]["up"], "memif to connect")
                assert [guest.ask(address, 7000, rounds=20) for address in OWN] == ["mirror"] * 2
                assert guest.sweep(OWN[:1], [7000], [1473, 2006]) == "mirror"
                pmd.kill()
    assert guest.ask(OWN[1], 7000) == "kernel"


def test_an_ethernet_host_pings_an_ipoib_host_through_the_gateway(guest):
    host, gateways = ("198.51.100.7", "2001:db8:1::7"), ("198.51.100.1", "2001:db8:1::1")
    networks = "198.51.100.0/24", "2001:db8:1::/64"
    guest.run("ip link add wire up type veth peer name lan && ip link set lan up")
    with guest.pod(host, "lan"), Sidecar(guest, "ib0", *claims(*networks),
                                         *(f"--gateway={address}" for address in gateways),
                                         "--peer", "net_af_packet0,iface=wire"):
        for network, gateway, own, remote in zip(networks, gateways, OWN, REMOTE):
            guest.run(f"ip -n pod route add default via {gateway} && "
                      f"ip -n remote route replace {network} via {own}")
            assert " 3 received" in guest.run(inside("pod", "ping", "-Ac3", "-w30", remote))


class TestBehindATap:
    @pytest.fixture(scope="class")
    def sidecar(self, guest):
        with Sidecar(guest, "ib0", *claims(*POD, *GROUPS), "--peer", TAP, "--queues", 4,
                     "--peer-mtu", 1500) as sidecar:
            with guest.pod(), guest.echo("pod", 7001, GROUPS[0], "pod0", GROUPS[1], "pod0"):
                yield sidecar

    def test_flows_spread_over_the_queues_in_order(self, guest, sidecar):
        for address in POD:
            before = sidecar.stats()
            assert guest.ask(address, 7001, flows=48, rounds=8) == "pod"
            after = sidecar.stats()
            assert all(new["to_peer_packets"] >= old["to_peer_packets"] + 8
                       for old, new in zip(before["queues"], after["queues"], strict=True))
            assert {row["claim"]: row["packets"] for row in after["claims"]}[address] == 48 * 8
        assert {row["address"] for row in after["neighbours"]} >= set(REMOTE)

    def test_multicast_goes_both_ways(self, guest, sidecar):
        outward = "239.3.2.1", "ff05::3:2:1"
        with guest.echo("remote", 7003, outward[0], "ib1", outward[1], "ib1"):
            for claimed, group in zip(GROUPS, outward):
                assert guest.ask(claimed, 7001, via=["ib1"]) == "pod"
                assert guest.ask(group, 7003, via=["pod0"], namespace="pod") == "remote"

    def test_large_packets_are_fragmented_or_refused(self, guest, sidecar):
        guest.run("ip -n pod link set pod0 mtu 9000")
        assert guest.ask(POD[0], 7001, size=2000) == "pod"
        assert guest.ask(REMOTE[0], 7002, size=8000, namespace="pod") == "remote"
        for namespace, addresses, mtu in (("remote", POD, 1500), ("pod", REMOTE, 2044)):
            for address in addresses:
                ping = inside(namespace, "ping", "-c1", "-W30", "-Mdo", f"-s{mtu}", address)
                assert re.search(rf"mtu ?= ?{mtu}", guest.attempt(ping)[1])
        guest.run("ip -n pod link set pod0 mtu 1500")
        assert sidecar.stats()["drops"]["too_big"] == 4

    def test_claims_change_with_no_loss_to_other_flows(self, guest, sidecar):
        ports = [f"udp:{port}" for port in range(9000, 9020)]
        with Chat(guest, "udp", POD[0], 7001) as claimed:
            assert claimed.partner() == "pod"
            sidecar("claim", "add", "ib0", *ports)
            assert sidecar.query("claim", "list") == [*POD, *GROUPS, *ports]
            sidecar("claim", "remove", *ports)
            assert claimed.partner() == "pod"

    @pytest.mark.parametrize("words, complaint", [
        (["claim", "add", "tcp:9", "192.0.2.0/24"], "overlaps claim 192.0.2.7"),
        (["claim", "remove", POD[0], "tcp:9"], "tcp:9 is not claimed"),
        (["claim", "remove", "192.0.2.0/24"], "but overlaps claim 192.0.2.7: remove that"),
        (["run", "ib0", "--peer", "net_null0"], "another sidecar runs on ib0"),
    ])
    def test_a_refused_request_changes_nothing(self, guest, sidecar, words, complaint):
        status, output = guest.attempt([IPOIB, *words])
        assert status == 1 and complaint in output
        assert sidecar.query("claim", "list") == [*POD, *GROUPS]

    def test_the_table_and_telemetry_show_the_counters(self, guest, sidecar):
        assert guest.ask(POD[0], 7001) == "pod"
        packets = sidecar.stats()["claims"][0]["packets"]
        assert re.search(rf"^{POD[0]} +{packets} +0 ", sidecar("stats", "--interval=0.1"), re.M)
        output = guest.run(f"echo /qpmd_ipoib/claim,{POD[0]} | dpdk-telemetry.py -f qpmd-ipoib-ib0")
        assert json.loads(output)["/qpmd_ipoib/claim"]["packets"] == packets

    @pytest.mark.long
    def test_a_scan_leaves_the_tables_bounded(self, guest, sidecar):
        sidecar("claim", "add", "10.1.0.0/16")
        guest.run(f"ip -n remote route add 10.1.0.0/16 via {OWN[0]}")
        for first in range(0, 1 << 16, 1 << 13):
            guest.run(inside("remote", *TALK, "scan", "10.1", first, 1 << 13))
        sidecar("claim", "remove", "10.1.0.0/16")
        assert all(0 < queue["peer_hosts"] <= 16384 for queue in sidecar.stats()["queues"])
        assert guest.ask(POD[0], 7001) == "pod"


def test_virtio_user_hands_checksums_and_segmentation_to_the_nic(guest):
    peer = "virtio_user0,path=/dev/vhost-net,iface=pod0,queue_size=1024"
    with Sidecar(guest, "ib0", *claims(*POD), "--peer", peer) as sidecar, guest.pod():
        for address in POD:
            before = sidecar.stats()["totals"]["segmented"]
            assert iperf(guest, address, "-R", "-n2M")["sum_received"]["bytes"] >= 2 << 20
            assert sidecar.stats()["totals"]["segmented"] > before
            assert guest.ask(REMOTE[POD.index(address)], 7002, namespace="pod") == "remote"


@pytest.mark.parametrize("peer", ["net_nothing0", "net_memif0,socket=/run/absent.sock"])
def test_a_peer_that_fails_is_refused_before_anything_is_taken(guest, peer):
    """The mode is given, since `auto` tries the receiving side with a rule of its own."""
    def rules():
        return guest.report()["nics"][0]["commands"]["SET_FLOW_TABLE_ENTRY"]

    before = rules()
    status, output = guest.attempt([IPOIB, "run", "ib0", "--mode=overlay", "--claim", "all",
                                    "--peer", peer])
    assert status == 1 and re.fullmatch(r"qpmd-ipoib: cannot start peer .*\n", output)
    assert rules() == before


class TestControl:
    # Other users may not be able to reach a build below a private folder.
    PROGRAM = "/run/build/app/ipoib/qpmd-ipoib"

    @staticmethod
    def user(number, *capabilities):
        names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups",
                f"--bounding-set={names}", f"--inh-caps={names}", f"--ambient-caps={names}"]

    @pytest.fixture(scope="class", autouse=True)
    def public_build(self, guest):
        guest.run(f"mkdir /run/build && mount --bind {BUILD} /run/build && "
                  "chmod a+rwx $RUNTIME_DIRECTORY && chmod a+rw /dev/infiniband/*")

    def claim(self, guest, wrapper, *words):
        return guest.attempt([*wrapper, self.PROGRAM, "claim", *words])

    def test_a_change_needs_cap_net_raw_over_the_interface(self, guest):
        refused = [self.user(0), self.user(0, "net_admin", "sys_admin"), self.user(1000),
                   [*self.user(1000), "unshare", "-Ur"],
                   [*self.user(0, "setfcap"), "unshare", "-Ur"]]
        allowed = [self.user(1000, "net_raw"), ["unshare", "--pid", "--fork", "--mount-proc"]]
        with Sidecar(guest, "ib0", "--claim=udp:9", "--peer=net_null0,no-rx=1") as sidecar:
            for wrapper in refused:
                for words in ("add", "tcp:22"), ("remove", "udp:9"):
                    status, output = self.claim(guest, wrapper, *words)
                    assert status == 1 and "permission denied" in output, wrapper
            assert self.claim(guest, self.user(0), "list") == (0, "udp:9\n")
            for port, wrapper in enumerate(allowed, 10):
                assert self.claim(guest, wrapper, "add", f"udp:{port}")[0] == 0, wrapper
            assert sidecar.query("claim", "list") == ["udp:9", "udp:10", "udp:11"]

    def test_the_sidecars_own_user_needs_no_capability(self, guest):
        owner = self.user(1000, "net_raw", "ipc_lock", "dac_override")
        with Sidecar(guest, "ib0", "--peer=net_null0,no-rx=1", wrapper=owner):
            assert self.claim(guest, self.user(1000), "add", "udp:9")[0] == 0
            assert self.claim(guest, self.user(1001), "add", "udp:10")[0] == 1

    def test_a_squatter_is_neither_believed_nor_in_the_way(self, guest):
        arguments = "ib0", "--claim=udp:9", "--peer=net_null0,no-rx=1"
        with Sidecar(guest, *arguments):
            last_name = re.search(r"@(qpmd-ipoib/\S+)", guest.run("cat /proc/net/unix"))[1]
        names = {last_name, "qpmd-ipoib/ib0", "qpmd-ipoib/ib7/100.1"}
        with Program(guest, *self.user(0), *TALK, "squat", *names) as squatter:
            squatter.says("squatter listens")
            for words in ["list"], ["add", "ib0", "udp:10"]:
                status, output = self.claim(guest, [], *words)
                assert status == 1 and "no sidecar runs" in output
            with Sidecar(guest, *arguments) as sidecar:
                assert sidecar.query("claim", "list") == ["udp:9"]
