"""Linux's ib_ipoib, OpenSM and tshark judge the model's InfiniBand."""

import subprocess
import zlib

import pytest

import frames
from harness import BUILD, Machine, until
from simtools import CLIENT, counters, need_guest, separate, sim, transfer_by_tcp

CONTRACT = BUILD / "test/sim/ipoib_contract"
PORT = "/sys/class/infiniband/mlx5_0/ports/1"
ERF_HEADER = 16


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    need_guest()
    with Machine(tmp_path_factory.mktemp("guest"), "--link", "ib", "--ports", 2,
                 attach="vm") as machine:
        separate(machine, "ib")
        yield machine


def ping(guest, address="192.0.2.2", size=56):
    guest.run(f"ping -c 1 -w 60 -M do -s {size} {address}")


def decoded(guest, which, *fields):
    options = [word for field in fields for word in ("-e", field)]
    return subprocess.check_output(["tshark", "-r", guest.tx_pcap, "-Y", which, "-T", "fields",
                                    *options], text=True).splitlines()


def test_ib0_pings_ib1_and_tshark_reads_its_qpn_and_pkey(guest):
    ping(guest, size=2016)
    qpn = "".join(guest.run("cat /sys/class/net/ib0/address").split(":")[1:4])
    lines = decoded(guest, "icmp", "infiniband.deth.srcqp", "infiniband.bth.p_key")
    assert {tuple(int(n, 0) for n in line.split()) for line in lines} == {(int(qpn, 16), 0xffff)}


def test_a_capture_has_the_invariant_crc(guest):
    ping(guest)
    packet = bytearray(frames.read(guest.tx_pcap)[-1][ERF_HEADER:-2])
    packet[0] |= 0xf0  # the virtual lane
    packet[12] = 0xff  # the BTH's reserved byte
    assert zlib.crc32(packet[:-4]) == int.from_bytes(packet[-4:], "little")


def test_tcp_survives_the_kernels_offloads(guest):
    before = counters(guest)
    transfer_by_tcp(guest)
    after = counters(guest)
    packets, wqes = (after[name] - before[name] for name in ("tx_packets", "tx_wqes"))
    assert packets > wqes, "no LSO"


@pytest.mark.parametrize("partition, mtu", [(1, 2044), (2, 4092)])
def test_a_child_has_its_partitions_pkey_and_mtu(guest, partition, mtu):
    for ip, parent, host in ("ip", "ib0", 1), ("ip -n peer", "ib1", 2):
        guest.run(f"{ip} link add link {parent} name c{partition} type ipoib pkey 0x800{partition}")
        guest.run(f"{ip} addr add 10.0.{partition}.{host}/24 dev c{partition}")
        guest.run(f"{ip} link set c{partition} up")
    until(lambda: "LOWER_UP" in guest.run(f"ip link show c{partition}"), "the join")
    assert guest.run(f"cat /sys/class/net/c{partition}/mtu") == f"{mtu}\n"
    ping(guest, f"10.0.{partition}.2", size=2016)  # a child receives into its parent's buffers
    assert set(decoded(guest, f"ip.dst == 10.0.{partition}.2", "infiniband.bth.p_key")) == {
        str(0x8000 + partition)}


def test_a_replayed_packet_with_a_foreign_key_is_counted(guest):
    ping(guest)
    record = bytearray(frames.read(guest.tx_pcap)[-1])
    packet = memoryview(record)[ERF_HEADER:]
    packet[2:4] = packet[6:8]  # to the LID and the QPN that it came from
    packet[13:16] = packet[25:28]
    packet[23] ^= 1
    bad_qkey = bytes(record)
    packet[10:12] = b"\x80\x77"
    with frames.RawPcapWriter(str(guest.folder / "keys.pcap"), linktype=197) as writer:
        writer.write([bad_qkey, bytes(record)])
    guest.ctl("replay", "keys.pcap")
    guest.ctl("wait")
    assert (counters(guest)["rx_bad_qkey"], counters(guest)["rx_bad_pkey"]) == (1, 1)


def test_traffic_resumes_after_each_change_of_the_subnet(guest):
    guest.ctl("sm", "restart", "new-lids")
    assert guest.run(f"cat {PORT}/lid") == "0x20\n"
    ping(guest)
    guest.ctl("sm", "restart", "new-pkeys")
    assert guest.run(f"cat {PORT}/pkeys/3") == "0x8003\n"
    guest.ctl("link", "down")
    until(lambda: "LOWER_UP" not in guest.run("ip link show ib0"), "the carrier to go")
    guest.ctl("link", "up")
    ping(guest)


def test_the_modules_unload_with_no_object_left(guest):
    guest.run("rmmod ib_ipoib mlx5_ib mlx5_core")
    assert [nic["objects"] for nic in guest.report()["nics"]] == [{}, {}]


@pytest.mark.parametrize("attach", ["verbs", "vm"])
def test_ud_and_overlay_qps_behave_alike_on_the_shim_and_the_kernel(attach):
    if attach == "vm":
        need_guest()
    result = sim("--attach", attach, "--link", "ib", "--loopback", "--", CONTRACT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_generator_speaks_ipoib():
    result = sim("--link", "ib", "--generate=peers=3", "--", CONTRACT, "generated")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_whole_subnet_can_have_the_large_mtu(tmp_path):
    need_guest()
    with Machine(tmp_path, "--link", "ib", "--ib-mtu", 4096, "--ports", 2, attach="vm") as machine:
        separate(machine, "ib")
        ping(machine, size=4064)
        assert counters(machine)["tx_bytes"] > 4092


def test_basic_ipoib_pings_and_can_be_connected(tmp_path):
    need_guest()
    with Machine(tmp_path, "--link", "ib", "--ports", 2, "--fault", "basic-ipoib",
                 attach="vm") as machine:
        separate(machine, "ib")
        ping(machine)
        machine.run("echo connected > /sys/class/net/ib0/mode")


def test_vfio_opens_an_infiniband_function_beside_ib1():
    need_guest()
    result = sim("--attach", "vfio", "--link", "ib", "--ports", 2, "--", CLIENT, "vfio",
                 "grep -q 1 /sys/class/net/ib1/carrier", "free", "close")
    assert result.returncode == 0 and result.stdout.count(": ok") == 4, result.stderr


@pytest.mark.long
def test_ethernet_and_infiniband_nics_share_a_guest_but_no_cable(tmp_path):
    with Machine(tmp_path, "--link", "ib,eth,ib,eth", attach="vm") as machine:
        machine.run("ip netns add peer")
        for subnet, (near, far) in enumerate([("ib0", "ib2"), ("eth1", "eth3")]):
            machine.run(f"ip link set {far} netns peer && ip -n peer link set {far} up && "
                        f"ip addr add 10.0.{subnet}.1/24 dev {near} && "
                        f"ip -n peer addr add 10.0.{subnet}.2/24 dev {far}")
            ping(machine, f"10.0.{subnet}.2")
            if near == "ib0":
                assert machine.counter("rx_packets", 1) == machine.counter("rx_unsteered", 1) == 0
