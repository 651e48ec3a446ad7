"""Debian's own kernel judges the model, as a PCI function in QEMU."""

import re

import pytest

import frames
from harness import ENV, SIM, Machine, until
from simtools import (CLIENT, KERNEL_CONTRACT, counters, forward_with_rss, need_guest, separate,
                      sim, stock, transfer_by_tcp, tunnel)


@pytest.fixture(autouse=True, scope="module")
def guest_can_run():
    need_guest()


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """One boot for many tests, with eth1 in a namespace of its own."""
    with Machine(tmp_path_factory.mktemp("guest"), "--ports", 2, attach="vm") as machine:
        separate(machine, "eth")
        yield machine


def test_eth0_pings_eth1(guest):
    assert " 3 received" in guest.run("ping -c 3 -A -w 60 -s 4000 192.0.2.2")


def test_the_kernels_self_test_passes(guest):
    assert re.search(r"Loopback Test\s+0", guest.run("ethtool -t eth0"))


def test_tcp_survives_the_kernels_offloads(guest):
    transfer_by_tcp(guest)
    guest.run("ethtool -S eth0 | grep 'tx_tso_packets: [1-9]'")
    guest.run("ip netns exec peer ethtool -S eth1 | grep 'rx_csum_complete: [1-9]'")


def grows(guest, statistic, action):
    def read():
        both = guest.run("ethtool -S eth0; ip netns exec peer ethtool -S eth1")
        return sum(map(int, re.findall(rf" {statistic}: (\d+)", both)))

    before = read()
    action()
    return read() > before


@pytest.mark.parametrize("kind", ["vxlan id 7 dstport 4789", "vxlan id 7 dstport 8472",
                                  "geneve id 7", "gretap", "ipip"])
def test_tcp_survives_the_kernels_offloads_in_a_tunnel(guest, kind):
    with tunnel(guest, kind):
        assert grows(guest, "tx_tso_inner_packets", lambda: transfer_by_tcp(guest, "198.51.100.2"))
        # The peer's kernel verifies inner checksums unless the NIC vouches for them.
        assert re.search(r"TcpInCsumErrors +0", guest.run("ip netns exec peer nstat -asz"))


def test_tcp_survives_lro(guest):
    guest.run("ip netns exec peer ethtool -K eth1 lro on")
    try:
        assert grows(guest, "rx_lro_packets", lambda: transfer_by_tcp(guest))
    finally:
        guest.run("ip netns exec peer ethtool -K eth1 lro off")


def test_the_guest_has_what_dpdk_wants_and_cannot_write_the_hosts_files(guest):
    guest.run("grep -q avx2 /proc/cpuinfo && test $(nproc) = 2")
    guest.run("grep -q 'HugePages_Total: *512' /proc/meminfo && mountpoint /dev/hugepages")
    assert "Read-only" in guest.attempt("touch /etc/written-by-the-guest")[1]
    shared = guest.folder / "shared"
    for text in ("first", "second"):
        shared.write_text(text)
        assert guest.run("cat shared") == text
    guest.run("echo guest > shared")
    assert shared.read_text() == "second"


def test_stock_forwards_with_rss(guest):
    guest.run("ip -n peer link set eth1 down && ip neigh flush dev eth0")
    guest.sent(0)
    before = counters(guest)["tx_empw_wqes"]
    modes = forward_with_rss(guest)
    assert "Vector SSE" in modes and "Enhanced MPW" in modes
    assert counters(guest)["tx_empw_wqes"] > before
    assert guest.report()["nics"][0]["commands"]["CREATE_UMEM"], "it fell back from DevX to verbs"


def test_the_modules_unload_with_no_object_left(guest):
    assert guest.report()["nics"][0]["objects"]["sq"] > 0
    guest.run("rmmod mlx5_ib mlx5_core")
    assert [nic["objects"] for nic in guest.report()["nics"]] == [{}, {}]
    assert guest.run("cat /proc/sys/kernel/tainted") == "0\n"


@pytest.mark.parametrize("profile", ["cx4lx", "cx6dx"])
def test_the_kernel_keeps_the_contract_that_the_shim_does(profile):
    result = sim("--attach", "vm", "--profile", profile, "--loopback", "--",
                 "sh", "-c", f"{KERNEL_CONTRACT} && rmmod mlx5_ib mlx5_core")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_command_has_its_streams_folder_environment_and_limits(tmp_path):
    script = f'cat; pwd; echo "$WORD" >&2; {CLIENT} verbs raw-qp register; exit 7'
    result = sim("--attach", "vm", "--fault", "no-net-raw", "--fault", "memlock=65536",
                 "--", "sh", "-c", script, input=20000 * "in\n", cwd=tmp_path,
                 env={**ENV, "WORD": "two words"})
    assert (result.returncode, result.stderr) == (7, "two words\n")
    assert result.stdout == (20000 * "in\n" + f"{tmp_path}\n"
                             "open: ok\nraw-qp: EPERM\nregister: ENOMEM\n")


def test_a_capture_waits_for_the_application_rather_than_the_kernel(tmp_path):
    packets = list(map(bytes, frames.flows(200, seed=3)))
    frames.write(tmp_path / "in.pcap", packets)
    with Machine(tmp_path, "--rx-pcap", "in.pcap", attach="vm") as machine, stock(machine) as pmd:
        pmd("start")
        assert machine.sent(len(packets)) == packets


def test_the_kernel_notices_dead_firmware():
    result = sim("--attach", "vm", "--", CLIENT, "verbs", "qpmd-sim ctl fault fatal", "await-fatal")
    assert result.returncode == 0 and "await-fatal: ok" in result.stdout, result.stderr


def test_a_kernel_panic_fails_the_run():
    result = sim("--attach", "vm", "--", "sh", "-c", "echo c > /proc/sysrq-trigger")
    assert result.returncode != 0 and "violation (kernel)" in result.stderr


def test_vfio_opens_closes_and_is_confined_by_the_iommu(tmp_path):
    with pytest.raises(AssertionError, match="ended with 70"):
        with Machine(tmp_path, "--ports", 2, attach="vfio") as machine:
            def violations(*steps):
                assert "open: ok" in machine.run([CLIENT, "vfio", *steps])
                until(lambda: not machine.report()["nics"][0]["objects"], "the reset")
                return [violation["kind"] for violation in machine.report()["violations"]]

            machine.run("test -d /sys/class/net/eth1/device/infiniband/mlx5_1")
            assert violations("register", "free", "close") == []
            assert violations("register") == []
            assert violations("close") == ["leak"]
            assert violations("stray-dma", "register")[:2] == ["leak", "dma"]
    assert "the IOMMU refuses" in machine.log


def test_a_qemu_that_cannot_work_is_refused(tmp_path):
    qemu = tmp_path / "qemu"
    qemu.write_text("#!/bin/sh\necho 'QEMU emulator version 10.0.2'\n")
    qemu.chmod(0o755)
    result = sim("--attach", "vm", "--", SIM, "--version", env={**ENV, "QPMD_QEMU": qemu})
    assert result.returncode == 69 and result.stderr.count("\n") == 1
    assert "QEMU 10.0.2 cannot be used" in result.stderr
