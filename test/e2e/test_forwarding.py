"""Stock testpmd forwards through qpmd, on every card and through every attachment."""

import re

import pytest
from scapy.layers.inet import IP, TCP, UDP

import frames
from harness import Machine, Testpmd, complaints, until

JUMBO = "--max-pkt-len=9000", "--enable-scatter"


def per_queue(summary):
    """The packets of each queue, from what testpmd prints at `stop`."""
    return {int(queue): int(count) for queue, count
            in re.findall(r"Queue= ?(\d+) -> TX.*\n +RX-packets: (\d+)", summary)}


def forward_with_rss(machine, *options, devargs="", env=()):
    packets = list(frames.flows(300, seed=1))
    queues = [frames.rss_hash(packet) % 4 for packet in packets]
    with Testpmd(machine, "--rxq=4", "--txq=4", *options, devargs=devargs, env=env) as pmd:
        pmd("port config all rss all", "start")
        machine.replay(packets)
        sent = machine.sent(len(packets))
        assert per_queue(pmd("stop")) == {queue: queues.count(queue) for queue in range(4)}
        stats = pmd.stats()
    assert sorted(sent) == sorted(map(bytes, packets))
    for queue in range(4):
        in_order = [bytes(packet) for packet, home in zip(packets, queues) if home == queue]
        assert [frame for frame in sent if frame in in_order] == in_order
    assert stats["RX-bytes"] == stats["TX-bytes"] == sum(map(len, sent))


def case(attach, profile, function="pf", kernel="", long=True):
    options = "--function", function, *("--kernel", kernel) * bool(kernel)
    return pytest.param(attach, profile, options, marks=[pytest.mark.long] * long,
                        id="-".join(filter(None, (attach, profile, function, kernel))))


GUESTS = "vm", "vfio"
OLDER_CARDS = "cx4lx", "cx5", "cx6dx"
VIRTUAL = "vf", "trusted-vf", "sf"


# doc/hardware.md has these in a table.
@pytest.mark.parametrize("attach, profile, options", [
    *(case(attach, card, long=False) for attach in ("verbs", *GUESTS) for card in OLDER_CARDS),
    *(case("verbs", "cx7", function, long=False) for function in ("pf", *VIRTUAL)),
    *(case("verbs", card, function) for card in OLDER_CARDS for function in VIRTUAL),
    *(case(attach, "cx7", function, kernel) for attach in GUESTS
      for function, kernel in [("pf", ""), ("vf", "6.12")]),
    *(case(attach, "cx5", "trusted-vf") for attach in GUESTS),
])
def test_forwards_with_rss(tmp_path, attach, profile, options):
    with Machine(tmp_path, *options, attach=attach, profile=profile) as machine:
        forward_with_rss(machine)
        assert (machine.counter("tx_empw_wqes") > 0) == (profile != "cx4lx")


@pytest.mark.long
@pytest.mark.parametrize("attach", GUESTS)
def test_forwards_on_a_virtual_function_in_a_pod(tmp_path, attach):
    """A pod has a network namespace, and a root with few capabilities."""
    pod = ("ip netns exec pod setpriv --inh-caps=-all --bounding-set=-all,+net_raw,+ipc_lock"
           ).split()
    with Machine(tmp_path, "--function", "vf", attach=attach) as machine:
        machine.run("ip netns add pod")
        if attach == "vm":
            machine.run("ip link set eth0 netns pod && ip -n pod link set eth0 up")
        assert "CapEff:\t0000000000006000" in machine.run([*pod, "cat", "/proc/self/status"])
        forward_with_rss(machine, env=pod)


def test_forwards_with_rss_in_software_without_devx(tmp_path):
    with Machine(tmp_path, "--fault", "no-devx") as machine:
        forward_with_rss(machine)


@pytest.mark.parametrize("allocation", ["anon", "xmem", "xbuf"])
def test_forwards_from_memory_outside_eal(tmp_path, allocation):
    # DPDK locks an anonymous pool, so it must fit an ordinary user's limit of 8 MiB.
    small = "--no-iova-contig", "--total-num-mbufs=1792", "--rxd=256", "--mbcache=32"
    with Machine(tmp_path) as machine:
        forward_with_rss(machine, f"--mp-alloc={allocation}", *small * (allocation == "anon"))


@pytest.mark.parametrize("devargs, fast", [("", True), ("rxq_cqe_comp_en=0,txq_mpw_en=0", False)])
def test_generated_traffic_leaves_whole_and_in_order(tmp_path, devargs, fast):
    with Machine(tmp_path, "--generate=size=100") as machine:
        with Testpmd(machine, devargs=devargs) as pmd:
            assert "Vector" in pmd("show rxq info 0 0")
            pmd("start")
            until(lambda: pmd.stats()["TX-packets"] > 5000, "traffic")
            pmd("stop")
        sent = machine.sent(5000)[:5000]
        assert (machine.counter("rx_compressed") > 0) == fast
        assert (machine.counter("tx_empw_wqes") > 0) == fast
    assert {len(frame) for frame in sent} == {100}
    assert [int.from_bytes(frame[42:50], "big") for frame in sent] == list(range(5000))


def test_every_public_capture_leaves_byte_for_byte(tmp_path, shared):
    with Machine(tmp_path) as machine, Testpmd(machine, *JUMBO) as pmd:
        pmd("start")
        for path in frames.ethernet_captures(shared):
            packets = frames.read(path)
            machine.ctl("replay", path)
            assert packets and machine.sent(len(packets)) == packets, path.name


def test_checksum_mode_corrects_wrong_checksums_and_calls_none_bad(tmp_path):
    def frame(l4, ip_sum=None, l4_sum=None):
        return (frames.ether() / IP(src="192.0.2.1", dst="192.0.2.2", chksum=ip_sum)
                / l4(chksum=l4_sum) / bytes(30))

    with Machine(tmp_path) as machine, Testpmd(machine, "--enable-rx-cksum") as pmd:
        pmd("port stop 0", *(f"csum set {layer} hw 0" for layer in ("ip", "udp", "tcp")),
            "csum mac-swap off 0", "port start 0", "set fwd csum", "start")
        machine.replay([frame(UDP), frame(UDP, l4_sum=1), frame(TCP, l4_sum=1), frame(TCP, 1)])
        assert machine.sent(4) == [bytes(frame(l4)) for l4 in (UDP, UDP, TCP, TCP)]
        assert re.search(r"Bad-ipcsum: 0 +Bad-l4csum: 0 ", pmd("stop"))


@pytest.mark.parametrize("attach", ["verbs", "vfio"])
def test_a_port_can_be_plugged_in_and_out(tmp_path, attach):
    packets = list(map(bytes, frames.flows(20, seed=2)))
    with Machine(tmp_path, attach=attach) as machine:
        with Testpmd(machine, eal=machine.eal(None)) as pmd:
            for _ in range(2):
                assert "Port 0 is attached" in pmd("port attach net_qpmd0,dev=00:10.0")
                pmd("port start 0", "start")
                machine.replay(packets)
                assert machine.sent(len(packets)) == packets
                assert "is detached" in pmd("stop", "port stop 0", "device detach net_qpmd0")
                assert machine.report()["nics"][0]["objects"] == {}
            assert complaints(pmd.output()) == []


def test_rings_lie_on_hugepages(tmp_path):
    def kilobytes():
        status = machine.run(f"cat /proc/{pmd.pid}/status")
        return [int(re.search(rf"{name}:\s+(\d+)", status)[1])
                for name in ("HugetlbPages", "RssAnon")]

    queues, descriptors, wqe_bytes = 16, 16384, 64
    with Machine(tmp_path, attach="vm") as machine, Testpmd(machine) as pmd:
        before = kilobytes()
        pmd("port stop 0", f"port config all txq {queues}", f"port config all txd {descriptors}",
            "port start 0")
        huge, ordinary = (after - was for after, was in zip(kilobytes(), before))
    rings = queues * descriptors * wqe_bytes // 1024
    assert huge > rings // 2 and ordinary < rings // 16
