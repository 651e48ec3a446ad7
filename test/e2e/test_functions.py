"""What virtual functions, subfunctions and other firmware forbid is reported, never pretended."""

import json
import re
import shutil
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP

import frames
from harness import BUILD, ENV, PCI, SIM, SUBFUNCTION, Machine, Testpmd, complaints, run, until

INFO = BUILD / "app/info/qpmd-info"
OTHER_MAC, GROUP = "02:00:00:00:00:42", "01:00:5e:01:02:03"
GUESTS = [pytest.param(attach, marks=pytest.mark.long) for attach in ("vm", "vfio")]


def frame(dst=frames.NIC_MAC, size=60):
    return frames.ether(dst) / IP(src="192.0.2.1", dst="192.0.2.2") / UDP() / bytes(size - 42)


def arrives(pmd, packet):
    before = pmd.stats()["RX-packets"]
    pmd.take([packet])
    return pmd.stats()["RX-packets"] > before


def says(output, words):
    return any(words in line for line in complaints(output))


def described(machine, *names):
    output = machine.attempt([INFO, "--json", *names])[1]
    return json.loads(output[output.index("{"):])["devices"]


@pytest.mark.parametrize("attach", ["verbs", *GUESTS])
def test_a_virtual_function_gets_what_its_host_allows_and_says_so(tmp_path, attach):
    with Machine(tmp_path, "--function", "vf", attach=attach) as machine:
        with Testpmd(machine, "--forward-mode=rxonly") as pmd:
            assert says(pmd.banner, "vf N trust on")
            assert says(pmd.banner, "no queue counter") == (attach != "vfio")
            pmd("start")
            until(lambda: arrives(pmd, frame("ff:ff:ff:ff:ff:ff")), "a broadcast")
            assert [arrives(pmd, frame(dst)) for dst in (frames.NIC_MAC, OTHER_MAC, GROUP)] == [
                True, False, False]
            pmd(f"mac_addr add 0 {OTHER_MAC}", f"mcast_addr add 0 {GROUP}")
            for dst in OTHER_MAC, GROUP:
                until(lambda: arrives(pmd, frame(dst)), f"a frame to {dst}")

            assert says(pmd("set link-down port 0"), "cannot take the link down")
            assert says(pmd("set flow_ctrl rx on 0"), "cannot change pause frames")
            assert "Link status: up" in pmd("show port info 0") and arrives(pmd, frame())

            # Frames that fit the physical function's MTU, and not this port's buffers.
            machine.ctl("fault", "pf-mtu=9000")
            machine.ctl("fault", "compress-errors")
            machine.replay([frame(size=4000)] * 16)
            until(lambda: pmd.stats()["RX-errors"] == 16, "the length errors")
            assert arrives(pmd, frame())

            machine.ctl("fault", "none")
            assert says(pmd("stop", "port stop 0", "port config mtu 0 2000", "port start 0",
                            "start"), "at least 2000")
            assert not arrives(pmd, frame(size=2000))
            machine.ctl("fault", "pf-mtu=2000")
            until(lambda: arrives(pmd, frame(size=2000)), "a long frame")
        if attach == "vfio":
            assert "open  largest-mtu" in machine.run([INFO, "--selftest", PCI[0]])


@pytest.mark.parametrize("attach", ["verbs", *GUESTS])
def test_a_trusted_virtual_function_is_promiscuous(tmp_path, attach):
    with Machine(tmp_path, "--function", "trusted-vf", attach=attach) as machine:
        with Testpmd(machine, "--forward-mode=rxonly") as pmd:
            pmd("start")
            until(lambda: arrives(pmd, frame(OTHER_MAC)), "promiscuous mode")
            pmd("set promisc 0 off", "set allmulti 0 on")
            until(lambda: arrives(pmd, frame(GROUP)), "all-multicast mode")
            assert not arrives(pmd, frame(OTHER_MAC))


def test_without_a_queue_counter_a_port_opens_on_a_kernel_that_gives_no_status():
    result = run(SIM, "--function", "vf", "--fault", "old-kernel", "--", INFO)
    assert result.returncode == 0, result.stdout
    assert "verbs with DevX" in result.stdout and "missed-counter" not in result.stdout


def test_a_subfunction_opens_by_each_of_its_names(tmp_path):
    with Machine(tmp_path, "--function", "sf") as machine:
        assert [device["pci"] for device in described(machine)] == [PCI[0], SUBFUNCTION]
        expected = {"pci": SUBFUNCTION, "netdev": "eth0", "rdma": "mlx5_0", "usable": True,
                    "numa_node": 0, "use_with": f"--vdev net_qpmd0,dev={SUBFUNCTION}"}
        for device in described(machine, "eth0", "mlx5_0", SUBFUNCTION):
            assert {key: device[key] for key in expected} == expected
        machine.run([INFO, "--selftest", "eth0"])


@pytest.mark.parametrize("fault", ["none", "no-devx", "old-kernel"])
def test_an_uplink_in_switchdev_mode_is_refused(fault):
    result = run(SIM, "--function", "switchdev", "--fault", fault, "--", INFO)
    assert result.returncode == 1
    assert re.search("problem .*switchdev mode.*use a virtual function or a subfunction",
                     result.stdout)


def test_the_second_port_of_a_bond_and_of_a_socket_direct_card_get_their_causes(tmp_path):
    with Machine(tmp_path, "--ports", 3) as machine:
        sysfs = Path(machine.run("echo $SYSFS_PATH").strip())
        (sysfs / "class/net/bond0/bonding").mkdir(parents=True)
        (sysfs / "class/net/bond0/bonding/miimon").write_text("100\n")
        (sysfs / "class/net/eth1/master").symlink_to(sysfs / "class/net/bond0")
        (sysfs / "class/infiniband/mlx5_1").unlink()
        assert "modprobe mlx5_ib" in described(machine, "eth1")[0]["problem"]
        (sysfs / "class/infiniband/mlx5_bond_0").mkdir()
        assert "while it is in the bond bond0" in described(machine, "eth1")[0]["problem"]
        assert "bond0 is a bond" in machine.attempt([INFO, "bond0"])[1]

        shutil.rmtree((sysfs / "class/net/eth2").resolve())
        assert "on a Socket Direct card" in described(machine, "mlx5_2")[0]["problem"]


def test_a_connectx_7_has_400g_and_timestamps_that_follow_the_clock():
    result = run(SIM, "--profile", "cx7", "--", INFO, "--selftest", PCI[0])
    assert result.returncode == 0 and "pass  timestamps" in result.stdout, result.stdout
    assert "link up, 400000 Mb/s" in run(SIM, "--profile", "cx7", "--", INFO).stdout


@pytest.mark.long
@pytest.mark.parametrize("attach", ["vm", "vfio"])
def test_a_fixed_mtu_is_reported(tmp_path, attach):
    with Machine(tmp_path, "--function", "vf", "--fault", "quirk=fixed-mtu",
                 attach=attach) as machine, Testpmd(machine) as pmd:
        output = pmd("port stop 0", "port config mtu 0 2000")
        assert says(output, "keeps this function's MTU at 1500")
        assert "MTU: 1500" in pmd("show port info 0")


@pytest.mark.long
@pytest.mark.parametrize("attach", ["vm", "vfio"])
def test_800g_is_known(tmp_path, attach):
    with Machine(tmp_path, "--kernel", "6.12", "--fault", "quirk=800g", attach=attach,
                 profile="cx7") as machine:
        assert "link up, 800000 Mb/s" in machine.run([INFO])
        if attach == "vm":
            assert "Speed: 800000Mb/s" in machine.run("ethtool eth0")


@pytest.mark.long
def test_under_vfio_old_firmware_is_named_and_no_l2_table_is_needed(tmp_path):
    with Machine(tmp_path, "--fault", "quirk=no-umem-uid-0", attach="vfio") as machine:
        assert "too old for VFIO: update it" in described(machine)[0]["problem"]
        machine.ctl("fault", "quirk=no-l2-table")
        with Testpmd(machine, "--forward-mode=rxonly") as pmd:
            pmd("set promisc 0 off", f"mac_addr add 0 {OTHER_MAC}", "start")
            assert arrives(pmd, frame(OTHER_MAC))


@pytest.mark.long
@pytest.mark.parametrize("attach, cpu, relaxed", [
    ("vfio", "Skylake-Server", True), ("vfio", "Broadwell", False),
    ("vm", "Skylake-Server", True), ("vm", "Haswell", False)])
def test_relaxed_ordering_is_on_except_on_haswell_and_broadwell(tmp_path, monkeypatch, attach, cpu,
                                                                relaxed):
    monkeypatch.setitem(ENV, "QPMD_QEMU", str(Path(__file__).with_name("qemu-with-cpu.sh")))
    monkeypatch.setitem(ENV, "GUEST_CPU", cpu)
    with Machine(tmp_path, attach=attach, profile="cx6dx") as machine:
        before = machine.counter("relaxed_mkeys")
        machine.run([INFO, *["--selftest", PCI[0]] * (relaxed and attach == "vfio")])
        assert (machine.counter("relaxed_mkeys") > before) == relaxed
